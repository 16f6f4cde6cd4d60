"""Times the twelve kernels of `wide` on Vulkan: glslang's own SPIR-V, and Kiln's with and without merging.

Needs krun and glslang on PATH, and NumPy. Data reaches krun through files, so results are compared at a hundredth of
the size, and the large buffers of the timed runs hold zeros: no branch or address of these kernels depends on them.
Exits 1 at the end if any kernel was wrong.
"""

import argparse
import math
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import wide
from common import agrees, cell, geometric_mean, require_tools, run_tool
from kernel import Buffer, Kernel, Scale

CHECKED_SCALE = Scale(100)
# In a timed run, a longer buffer holds zeros.
MOST_RANDOM_ELEMENTS = 1 << 20
DTYPES = {"float": "float32", "uint": "uint32"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="kernels to run; all by default")
    parser.add_argument("--divisor", type=int, default=1, metavar="N", help="time at one part in N of the full size")
    options = parser.parse_args()
    kernels = [make for make in wide.KERNELS if not options.names or make.__name__ in options.names]
    if unknown := set(options.names) - {make.__name__ for make in kernels}:
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    require_tools("krun", "glslang")

    with tempfile.TemporaryDirectory() as folder:
        races = [Race(Path(folder) / make.__name__, make) for make in kernels]
        with ThreadPoolExecutor(4) as pool:
            right_versions = list(pool.map(Race.check, races))

        print(device_name() + "; times in ms, and speeds over glslang's SPIR-V")
        print(
            f"{'kernel':18}" + "".join(f"{word:>10}" for word in ("glslang", "default", "merged", "default", "merged"))
        )
        speeds: dict[str, list[float]] = {"default": [], "merged": []}
        for race, right in zip(races, right_versions, strict=True):
            times = race.time(Scale(options.divisor), right)
            for version, all_speeds in speeds.items():
                all_speeds.append(times["glslang"] / times[version])
            line = "".join(cell(ms, ".4f") for ms in times.values())
            line += "".join(cell(all_speeds[-1], ".2f", "x") for all_speeds in speeds.values())
            print(f"{race.make.__name__:18}{line}", flush=True)

    means = [geometric_mean(all_speeds) for all_speeds in speeds.values()]
    print(f"{'Geometric mean':48}" + "".join(cell(mean, ".2f", "x") for mean in means))
    return 1 if any(math.isnan(mean) for mean in means) else 0


def device_name() -> str:
    lines = run_tool("krun", "--list-devices").stdout.splitlines()
    return next((" ".join(line.split()) for line in lines if line.startswith("vulkan")), "vulkan")


class Race:
    """One kernel, with a folder for its files."""

    def __init__(self, folder: Path, make: Callable[[Scale], Kernel]) -> None:
        self.folder, self.make = folder, make
        self.source, self.peer = folder / "kernel.comp", folder / "glslang.spv"
        self.versions = {"glslang": ["--code", str(self.peer)], "default": [], "merged": ["--merge-invocations"]}

    def check(self) -> list[str]:
        """Compiles the peer, and gives the versions whose results are the same as its own."""
        kernel = self.make(CHECKED_SCALE)
        self.folder.mkdir()
        self.source.write_text(kernel.glsl(), encoding="utf-8")
        if run_tool("glslang", "-V", "--target-env", "vulkan1.2", self.source, "-o", self.peer).returncode != 0:
            return []
        command = self._command(kernel, math.inf)
        expected = self._results(kernel, command + self.versions["glslang"])
        if expected is None:
            return []

        def is_right(flags: list[str]) -> bool:
            seen = self._results(kernel, command + flags)
            return seen is not None and all(agrees(kernel, *pair) for pair in zip(seen, expected, strict=True))

        # A launch of this size may take the unmerged version, and the timed one either.
        merged = self.versions["merged"]
        verdicts = {"default": is_right([]), "merged": is_right(merged) and is_right([*merged, "--always-merged"])}
        return ["glslang", *(version for version, verdict in verdicts.items() if verdict)]

    def time(self, scale: Scale, right_versions: list[str]) -> dict[str, float]:
        """In ms; NaN for a version that was wrong or does not run."""
        command = self._command(self.make(scale), MOST_RANDOM_ELEMENTS) + ["--time", "--warmup", "10", "--runs", "25"]
        times = dict.fromkeys(self.versions, math.nan)
        for version in right_versions:
            log = run_tool(*command, *self.versions[version]).stderr
            if found := re.search(r"^time: \S+ ([\d.]+) ms", log, re.MULTILINE):
                times[version] = float(found[1])
        return times

    def _command(self, kernel: Kernel, most_random_elements: float) -> list[str]:
        """Also writes the files that it binds."""
        command = ["krun", str(self.source), "--device", "vulkan"]
        generator = np.random.default_rng(0)
        for name, buffer in kernel.buffers().items():
            if buffer.count > most_random_elements:
                command += ["--bind", f"{name}=zeros:{buffer.count}"]
            else:
                random_array(generator, buffer).tofile(self.folder / f"{name}.bin")
                command += ["--bind", f"{name}={self.folder / name}.bin"]
        for name, value in kernel.scalars.items():
            command += ["--bind", f"{name}={value}"]
        return [*command, "--launch", "main:{},{},{}".format(*kernel.workgroups())]

    def _results(self, kernel: Kernel, command: list[str]) -> list[Any] | None:
        files = {name: self.folder / f"{name}.result.bin" for name in kernel.outputs}
        if run_tool(*command, *(f"--save={name}={file}" for name, file in files.items())).returncode != 0:
            return None
        return [np.fromfile(files[name], DTYPES[buffer.scalar]) for name, buffer in kernel.outputs.items()]


def random_array(generator: Any, buffer: Buffer) -> Any:
    if buffer.scalar == "float":
        return generator.random(buffer.count, "float32")
    array = generator.integers(0, buffer.limit, buffer.count, "uint32")
    return np.sort(array) if buffer.is_sorted else array


if __name__ == "__main__":
    sys.exit(main())
