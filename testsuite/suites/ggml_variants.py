"""The variants of ggml's Vulkan compute shaders that ggml.tsv lists."""

from __future__ import annotations

import csv
from pathlib import Path

from common import extract, write
from targets import Shader

COMMIT = "d99724f2b141fed9e1a9f402213506c081433465"
ROOT = "src/ggml-vulkan/vulkan-shaders/"


def variants(git_dir: Path, scratch: Path) -> dict[str, Shader]:
    """Each has a copy of its source, so that its outputs have names of their own."""
    extract(git_dir, COMMIT, lambda path: path.startswith(ROOT), scratch)
    found = {}
    with Path(__file__).with_name("ggml.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
            copy = write(scratch / ROOT / f"variant-{row['name']}.comp", (scratch / row["path"]).read_bytes())
            found[row["name"]] = Shader(copy, True, tuple(f"-D{it}" for it in row["defines"].split(";") if it))
    return found
