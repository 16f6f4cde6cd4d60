#!/usr/bin/env python3
"""Compiles the programs of three.js's built-in materials to WGSL, and has Dawn make a pipeline of each.

The npm package `three` is fetched into the scratch folder. Its own renderer expands the shaders: see three_capture.mjs.
"""

from __future__ import annotations

import argparse
import re
import shutil
from pathlib import Path

from common import (
    OK,
    SPIRV_VAL,
    Row,
    Verdict,
    beside,
    conclude,
    has_failed,
    in_parallel,
    judge,
    kiln,
    report,
    require,
    run,
    write,
)

VERSION = "0.188.0"
COLUMNS = ["pipeline", "spirv"]


def capture(scratch: Path) -> list[Path]:
    """Each program's path, without the extensions of its two stages."""
    home = scratch / VERSION
    package = home / "node_modules/three"
    if not package.exists():
        write(home / "package.json", b"{}")
        must_run("npm", "install", "--prefix", home, "--ignore-scripts", "--no-audit", "--no-fund", f"three@{VERSION}")
    folder = scratch / "programs"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    must_run("node", Path(__file__).with_name("three_capture.mjs"), package, folder)
    return [vertex.with_suffix("") for vertex in sorted(folder.glob("*.vert"))]


def must_run(*command: str | Path) -> None:
    status, text = run(*command, timeout=600)
    if status:
        raise SystemExit(f"{command[0]} ended with status {status}: {text[-2000:]}")


def compile_program(program: Path) -> Row:
    """The verdicts before Dawn's."""
    stages = [beside(program, ".vert"), beside(program, ".frag")]
    spirv = beside(program, ".spv")
    # WebGPU's points are one pixel wide, so a shader that sets their size is refused without this.
    flags = ["--unit-points"] if program.name.startswith("points-") else []
    row = {
        "pipeline": kiln(*stages, *flags, "-o", beside(program, ".wgsl"), "--reflect", beside(program, ".json")),
        "spirv": kiln(*stages, "-o", spirv),
    }
    if row["spirv"].good:
        row["spirv"] = judge(*SPIRV_VAL, spirv)
    return row


def make_pipelines(files: list[str]) -> dict[str, Verdict]:
    """Dawn's verdict on each WGSL file, which has its reflection beside it."""
    if not files:
        return {}
    status, text = run("tint-check", "--pipelines", *files, timeout=3600)
    matches = (re.fullmatch(r"ok (.*)|fail (.*?\.wgsl): (.*)", line) for line in text.split("\n"))
    verdicts = {it[1] or it[2]: OK if it[1] else Verdict("invalid", it[3][:300]) for it in matches if it}
    if status not in (0, 1) or verdicts.keys() != set(files):
        raise SystemExit(f"tint-check ended with status {status}: {text[:500]}")
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=lambda text: Path(text).resolve(), help="for the package and the results")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the programs whose name contains this")
    options = parser.parse_args()
    require("kiln", "glslang", "node", "npm", "spirv-val", "tint-check")
    programs = [program for program in capture(options.scratch) if re.search(options.only, program.name)]
    rows = dict(zip((program.name for program in programs), in_parallel(compile_program, programs), strict=True))

    compiled = {f"{program}.wgsl": program.name for program in programs if rows[program.name]["pipeline"].good}
    for file, verdict in make_pipelines(list(compiled)).items():
        rows[compiled[file]]["pipeline"] = verdict

    report("three", options.scratch, COLUMNS, rows, {})
    faults = sum(has_failed(row) for row in rows.values())
    conclude("three", rows, [f"{faults} programs have a fault"] if faults else [])


if __name__ == "__main__":
    main()
