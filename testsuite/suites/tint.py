#!/usr/bin/env python3
"""Compiles Tint's end-to-end WGSL tests (google/dawn) with kiln, and has each output judged.

No output may be invalid, nothing may crash, and only draft extensions and what a target cannot express may be refused.
"""

from __future__ import annotations

import re
import zlib
from collections import defaultdict

from common import (
    NOT_APPLICABLE,
    Judges,
    Verdict,
    add_failed_option,
    arguments,
    conclude,
    extract,
    read_results,
    report,
    require,
)
from targets import OUTPUT_SUFFIXES, Shader, compile_and_judge, faults, print_refusals

COMMIT = "1e975e28f98a0285e44150a7f64b3bb89f27c719"
ROOT = "test/tint/"
# The first holds findings of Chromium's fuzzers; the second, translations of the amber suite.
LEFT_OUT = (ROOT + "bug/chromium/", ROOT + "vk-gl-cts/")
# These families are generated, and their members much alike: how many the sample takes from each of their folders.
QUOTAS = {
    r"builtins/gen/literal/[^/]*": 1,
    r"builtins/gen/var/texture[^/]*": 4,
    r"builtins/gen/var/[^/]*": 1,
    r"builtins/subgroupMatrix[^/]*": 1,
    r"buffer/(storage|uniform/[^/]*/[^/]*)": 4,
    r"expressions/[^/]*": 8,
    r"ptr_ref/[^/]*": 15,
}
COMPUTE = re.compile(rb"@\s*compute\b")
# A draft extension; what a target cannot express; a stated limit.
ALLOWED_REFUSAL = re.compile(r"error\[E(0412|0[67]\d\d|09\d\d)\]")


def is_test(path: str) -> bool:
    return (
        path.startswith(ROOT) and path.endswith(".wgsl") and ".expected." not in path and not path.startswith(LEFT_OUT)
    )


def sample(names: list[str]) -> list[str]:
    folders: dict[tuple[str, int], list[str]] = defaultdict(list)
    for name in sorted(names, key=lambda name: zlib.crc32(name.encode())):
        matches = ((match[0], quota) for family, quota in QUOTAS.items() if (match := re.match(family + "/", name)))
        folders[next(matches, ("", len(names)))].append(name)
    return sorted(name for (_, quota), members in folders.items() for name in members[:quota])


def is_allowed(_target: str, verdict: Verdict) -> bool:
    return verdict.kind == "refused" and ALLOWED_REFUSAL.match(verdict.detail) is not None


def main() -> None:
    parser = arguments(__doc__)
    add_failed_option(parser)
    parser.add_argument("--all", action="store_true", help="every test, in place of a fixed sample")
    parser.add_argument("--targets", nargs="+", choices=list(OUTPUT_SUFFIXES), default=list(OUTPUT_SUFFIXES))
    options = parser.parse_args()
    require("git", "kiln")
    folder, judges = options.scratch / ROOT, Judges(options.scratch)
    names = [path.removeprefix(ROOT) for path in extract(options.git_dir, COMMIT, is_test, options.scratch)]
    if not options.all and not options.failed:
        names = sample(names)
    names = [name for name in names if re.search(options.only, name)]
    if options.failed:
        rows, skipped = read_results("tint", options.scratch)
    else:
        complaints = judges.complaints("wgsl", [folder / name for name in names])
        rows, skipped = {}, {name: complaint for name in names if (complaint := complaints[folder / name])}

    for target in options.targets:
        if options.failed:
            due = [name for name in names if name in rows and not rows[name][target].good]
        else:
            due = [name for name in names if name not in skipped]
        shaders = [Shader(folder / name, bool(COMPUTE.search((folder / name).read_bytes()))) for name in due]
        for name, verdict in zip(due, compile_and_judge(shaders, target, judges), strict=True):
            rows.setdefault(name, dict.fromkeys(OUTPUT_SUFFIXES, NOT_APPLICABLE))[target] = verdict

    report("tint", options.scratch, list(OUTPUT_SUFFIXES), rows, skipped, is_allowed)
    print_refusals(rows, is_allowed)
    conclude("tint", rows, faults(rows, is_allowed))


if __name__ == "__main__":
    main()
