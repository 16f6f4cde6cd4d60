"""Writes glslang's SPIR-V for each kernel of `wide` and `untuned` into a folder, for the benchmark of compile times."""

import argparse
import sys
from pathlib import Path

import untuned
import wide
from common import require_tools, run_tool
from kernel import Scale


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    require_tools("glslang")
    for make in wide.KERNELS + untuned.KERNELS:
        source = folder / f"{make.__name__}.comp"
        source.write_text(make(Scale(1)).glsl(), encoding="utf-8")
        if run_tool("glslang", "-V", "--target-env", "vulkan1.2", source, "-o", source.with_suffix(".spv")).returncode:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
