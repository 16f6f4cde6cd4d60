#!/usr/bin/env python3
"""Compiles the SPIR-V that a collection of Vulkan samples ships, from GLSL, HLSL and Slang, and has each output judged.

The clone is that of SaschaWillems/Vulkan or of KhronosGroup/Vulkan-Samples.
"""

from __future__ import annotations

import re
from pathlib import Path

from common import arguments, extract, require, run
from spirv_modules import score

COMMITS = ["9c8e787f96af0ea3a22791d8f70edb96246efe6c", "e2e4cf2386734a62115c8008dac44a6bb6868792"]


def main() -> None:
    options = arguments(__doc__).parse_args()
    require("git", "kiln", "spirv-val")
    folder: Path = options.scratch
    present = (commit for commit in COMMITS if run("git", "-C", options.git_dir, "cat-file", "-e", commit)[0] == 0)
    paths = extract(options.git_dir, next(present, COMMITS[0]), lambda path: path.endswith(".spv"), folder)
    names = [name for name in paths if re.search(options.only, name)]
    score("vulkan-samples", folder, names, lambda name: folder / name, lambda _: "")


if __name__ == "__main__":
    main()
