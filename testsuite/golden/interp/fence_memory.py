# The race checker's memory does not grow with the number of fences and releases.
# RUN: python3 %s %t
import os
import subprocess
import sys
from pathlib import Path

KERNEL = """
[nzsl_version("1.1"), feature(kiln)]
module;

[auto_binding]
external { d: storage[array[u32, 64]] }

[entry(compute), workgroup(64)]
fn main([builtin(local_invocation_index)] thread: u32)
{
    while (atomicLoad(d[thread]) == 0) { BODY }
}
"""


def peak_memory(body):
    """Runs an endless loop up to its step budget."""
    source = Path(sys.argv[1]) / "endless.nzsl"
    source.write_text(KERNEL.replace("BODY", body))
    command = ["krun", source, "--bind", "d=zeros:1", "--step-budget", "10000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as krun:
        assert "E0889" in krun.stderr.read()
        return os.wait4(krun.pid, 0)[2].ru_maxrss


plain = peak_memory("")
for body in [
    "storageMemoryBarrier();",
    "atomicOr(d[thread % 3], 0, acq_rel);",
    "atomicOr(d[thread % 3], 0); deviceMemoryBarrier(); subgroupBarrier();",
]:
    print(body, "fits" if peak_memory(body) < 1.5 * plain else "grows")
