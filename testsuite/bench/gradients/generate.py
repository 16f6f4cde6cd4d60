#!/usr/bin/env python3
"""Writes the derivatives that race.py times into a folder: Kiln's as PTX, and Slang's as CUDA.

Needs kiln and slangc on PATH, and no GPU.
"""

import argparse
import os
import shlex
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "plain"))
from common import require_tools, run_tool

KERNELS = Path(__file__).resolve().parent / "kernels"
EXAMPLES = {"gaussians": KERNELS.parents[3] / "pipelines/examples/fitting/gaussians.nzsl"}
WRT = {
    "gaussians": ["centres", "shapes", "colors"],
    "shading": ["normals", "albedos", "lights"],
    "layer_norm": ["x", "weight", "bias"],
    "swiglu": ["gate", "up"],
    "orbits": ["first", "mass", "drag"],
}
# kernels/common.slang explains the macros.
SLANG_BUILDS = {
    "atomics_kept": ["-DWAVE_SUMS=0", "-DRECOMPUTE=0"],
    "atomics_recomputed": ["-DWAVE_SUMS=0", "-DRECOMPUTE=1"],
    "sums_kept": ["-DWAVE_SUMS=1", "-DRECOMPUTE=0"],
    "sums_recomputed": ["-DWAVE_SUMS=1", "-DRECOMPUTE=1"],
}

Command = list[str | Path]


def generate(folder: Path, names: list[str], kiln_flags: list[str]) -> bool:
    require_tools("kiln", "slangc")
    folder.mkdir(parents=True, exist_ok=True)
    commands: list[Command] = []
    for name in names:
        source, ptx = EXAMPLES.get(name, KERNELS / f"{name}.nzsl"), folder / f"{name}.ptx"
        # Old code must not stand in for what now fails to compile.
        for old in folder.glob(f"{name}.*"):
            old.unlink()
        wrt = ",".join(WRT[name])
        commands.append(["kiln", source, "--wrt", wrt, *kiln_flags, "--reflect", ptx.with_suffix(".json"), "-o", ptx])
        slangc: Command = ["slangc", KERNELS / f"{name}.slang", "-entry", "backward", "-target", "cuda", "-O3"]
        commands += [[*slangc, *macros, "-o", folder / f"{name}.{build}.cu"] for build, macros in SLANG_BUILDS.items()]
    return run_all(commands)


def run_all(commands: Iterable[Command]) -> bool:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda command: run_tool(*command), commands))
    return all(result.returncode == 0 for result in results)


def parse_with_kernels(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that choose the kernels and Kiln's flags."""
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(WRT)}; by default all")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more for kiln, as in --flags='--arch sm_90'")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WRT):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    options.names = options.names or list(WRT)
    return options


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    options = parse_with_kernels(parser)
    return 0 if generate(options.folder, options.names, options.flags) else 1


if __name__ == "__main__":
    sys.exit(main())
