"""The bar for other people's SPIR-V: valid output, or a refusal that names a feature which Kiln leaves out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from common import Judges, Verdict, beside, conclude, first_error, in_parallel, report, run
from targets import OUTPUT_SUFFIXES, Shader, compile_everywhere, faults, print_refusals

VERTEX, FRAGMENT, COMPUTE = 0, 4, 5
OP_ENTRY_POINT = 15
# The table of refusals in docs/porting.md.
LEFT_OUT = re.compile(
    r"error\[E0421\]: Kiln does not support (mesh shaders|ray queries|tensors|data graphs|sparse textures"
    r"|shading rates|barycentrics|fragment interlock|stencil export|untyped pointers|descriptor heaps"
    r"|a vendor's extension)"
)
# What WGSL or PTX cannot express.
TARGET_LACKS = re.compile(r"error\[E07\d\d\]")


def is_allowed(target: str, verdict: Verdict) -> bool:
    is_named = LEFT_OUT.match(verdict.detail) or target != "spirv" and TARGET_LACKS.match(verdict.detail)
    return verdict.kind == "refused" and bool(is_named)


def stages(module: Path) -> set[int]:
    words = memoryview(module.read_bytes()).cast("I")
    models, at = set(), 5
    while at < len(words):
        if words[at] & 0xFFFF == OP_ENTRY_POINT:
            models.add(words[at + 1])
        at += words[at] >> 16
    return models


def unfitness(module: Path) -> str:
    """Why `module` is no test, if it is none."""
    layouts = ("--scalar-block-layout", "--workgroup-scalar-block-layout")
    status, text = run("spirv-val", "--target-env", "vulkan1.3", *layouts, module)
    if status:
        return first_error(text)
    return "" if stages(module) <= {VERTEX, FRAGMENT, COMPUTE} else "its stage is not vertex, fragment or compute"


def score(suite: str, scratch: Path, names: Sequence[str], module_of: Callable[[str], Path], make: Callable[[str], str]) -> None:
    """`make` writes the module of a name, or says why it cannot."""

    def obstacle(name: str) -> str:
        note = beside(module_of(name), ".unfit")
        if not note.exists():  # The commit is pinned, so this holds from run to run.
            note.write_text(make(name) or unfitness(module_of(name)))
        return note.read_text()

    skipped = {name: why for name, why in zip(names, in_parallel(obstacle, names), strict=True) if why}
    shaders = {name: Shader(module_of(name), COMPUTE in stages(module_of(name))) for name in names if name not in skipped}
    rows = compile_everywhere(shaders, Judges(scratch))
    report(suite, scratch, list(OUTPUT_SUFFIXES), rows, skipped, is_allowed)
    print_refusals(rows, is_allowed)
    conclude(suite, rows, faults(rows, is_allowed))
