#!/usr/bin/env python3
"""Compiles variants of llama.cpp's kernels (ggml-org/ggml) with kiln, and has each output judged.

All that do without NVIDIA's second matrix extension must become SPIR-V and PTX. WGSL may refuse what it cannot express.
"""

from __future__ import annotations

import re
from dataclasses import replace

from common import OK, Judges, Verdict, arguments, conclude, report, require
from ggml_variants import variants
from targets import OUTPUT_SUFFIXES, compile_everywhere, faults, print_refusals

LEAST_WGSL = 176


def is_allowed(target: str, verdict: Verdict) -> bool:
    return target == "wgsl" and verdict.kind == "refused" and verdict.detail.startswith("error[E07")


def main() -> None:
    options = arguments(__doc__).parse_args()
    require("git", "kiln", "glslang")
    wanted = {
        name: it for name, it in variants(options.git_dir, options.scratch).items() if re.search(options.only, name)
    }
    skipped = {name: "it needs SPV_NV_cooperative_matrix2" for name in wanted if name.endswith("_cm2")}
    shaders = {
        name: replace(it, flags=(*it.flags, "--arch=sm_90")) for name, it in wanted.items() if name not in skipped
    }
    rows = compile_everywhere(shaders, Judges(options.scratch))
    report("ggml", options.scratch, list(OUTPUT_SUFFIXES), rows, skipped, is_allowed)
    print_refusals(rows, is_allowed)
    misses = faults(rows, is_allowed)
    if not options.only and sum(row["wgsl"] == OK for row in rows.values()) < LEAST_WGSL:
        misses.append(f"fewer than {LEAST_WGSL} become WGSL")
    conclude("ggml", rows, misses)


if __name__ == "__main__":
    main()
