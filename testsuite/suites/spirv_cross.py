#!/usr/bin/env python3
"""Compiles the vertex, fragment and compute tests of KhronosGroup/SPIRV-Cross with kiln, and has each output judged."""

from __future__ import annotations

import re
from pathlib import Path

from common import arguments, beside, extract, first_error, require, run
from spirv_modules import score

COMMIT = "6c09849fe88c48eaed08413aa022aaa136a3a057"
TESTS = re.compile(r"shaders[^/]*/.*\.(comp|vert|frag)")


def assemble(source: Path) -> str:
    """Makes the SPIR-V of the version that the name asks for, or says why it cannot."""
    version = "1.6" if ".spv16." in source.name else "1.4" if ".spv14." in source.name else "1.3"
    if ".asm." in source.name:
        command = ["spirv-as", "--target-env", f"spv{version}"]
    else:
        environment = {"1.3": "vulkan1.1", "1.4": "spirv1.4", "1.6": "vulkan1.3"}[version]
        command = ["glslang", "-V", "--quiet", "--amb", "--aml", "--target-env", environment]
    status, text = run(*command, source, "-o", beside(source, ".spv"))
    return first_error(text) or "no SPIR-V" if status else ""


def main() -> None:
    options = arguments(__doc__).parse_args()
    require("git", "kiln", "glslang", "spirv-as", "spirv-val")
    folder: Path = options.scratch
    # Many tests stand in the folders of several back ends.
    distinct: dict[bytes, str] = {}
    for name in extract(options.git_dir, COMMIT, TESTS.fullmatch, folder):
        distinct.setdefault((folder / name).read_bytes(), name)
    names = [name for name in distinct.values() if re.search(options.only, name)]
    score(
        "spirv-cross", folder, names, lambda name: beside(folder / name, ".spv"), lambda name: assemble(folder / name)
    )


if __name__ == "__main__":
    main()
