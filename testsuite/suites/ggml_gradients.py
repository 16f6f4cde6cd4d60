#!/usr/bin/env python3
"""Differentiates llama.cpp's norm, RMS norm, softmax and GELU (ggml-org/ggml), and compares the gradients with NumPy's.

The shaders are unchanged. The widths of the rows reach each of the copies that they make of their loops.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from common import (
    NOT_APPLICABLE,
    OK,
    Row,
    Verdict,
    arguments,
    conclude,
    in_parallel,
    kiln_verdict,
    report,
    require,
    run,
    write,
)
from ggml_models import Case, gelu, norm, rms_norm, soft_max
from ggml_variants import variants
from targets import faults

VARIANTS = ("gelu_f32", "gelu_f16", "norm_f32", "rms_norm_f32", "soft_max_f32", "soft_max_f32_f16")
# In blocks of 512, these are 1, 2, 3, 4, 5, 9, 11, 14, 18 and 33.
RMS_NORM_WIDTHS = (7, 600, 1100, 2048, 2500, 4500, 5500, 7000, 9000, 16500)
# In blocks of 32: 1, 2, 3, 4, 7, 13, 32 and 35. Past 16 blocks, the kernel keeps its powers in the output.
SOFT_MAX_WIDTHS = (7, 33, 70, 128, 200, 400, 1000, 1100)


def cases() -> dict[str, Callable[[], Case]]:
    found: dict[str, Callable[[], Case]] = {name: partial(gelu, name, 333) for name in ("gelu_f32", "gelu_f16")}
    for width in (7, 512, 1300, 16500):
        found[f"norm, {width}"] = partial(norm, width)
    for width in RMS_NORM_WIDTHS:
        found[f"rms_norm, {width}"] = partial(rms_norm, width)
    for width, gains in ((7, 7), (1100, 1100), (1100, 100), (16500, 16500), (16500, 128)):
        found[f"rms_norm, {width}, {gains} gains"] = partial(rms_norm, width, gains)
    for width in SOFT_MAX_WIDTHS:
        found[f"soft_max, {width}"] = partial(soft_max, width)
        found[f"soft_max, {width}, mask"] = partial(soft_max, width, np.float32)
    for width in (70, 1100):
        found[f"soft_max, {width}, f16 mask"] = partial(soft_max, width, np.float16)
        found[f"soft_max, {width}, mask, slopes, sinks"] = partial(soft_max, width, np.float32, has_extras=True)
    found["soft_max, 17000, mask, blocks of 512"] = partial(soft_max, 17000, np.float32, block=512)
    return found


def prepare(git_dir: Path, scratch: Path, folder: Path) -> None:
    """Writes each variant as IR, which needs neither git nor glslang."""
    require("git", "kparse", "glslang")
    shaders = variants(git_dir, scratch)
    folder.mkdir(parents=True, exist_ok=True)
    for name in VARIANTS:
        status, text = run("kparse", "--binary", shaders[name].path, *shaders[name].flags, "-o", folder / f"{name}.kir")
        if status:
            raise SystemExit(text)


def check(case: Case, module: Path, device: str, folder: Path) -> Verdict:
    launch = case.launch
    plain: list[str | Path] = [module, "--message-format=short", f"--device={device}", *launch.flags(folder)]
    seed = write(folder / "seed.bin", case.seed.tobytes())
    flags = [f"--wrt={','.join(case.gradients)}", f"--bind={launch.output}_grad={seed}"]
    flags += [f"--save={name}_grad={folder}/{name}_grad.npy" for name in case.gradients]
    verdict = kiln_verdict(*run("krun", *plain, *flags, timeout=600))
    if verdict != OK:
        # A device may lack what the shader itself needs, such as 16-bit floats.
        is_lacking = re.match(r"error\[E(07|0851)", verdict.detail) and kiln_verdict(*run("krun", *plain)) == verdict
        return NOT_APPLICABLE if is_lacking else verdict
    errors = {launch.output: launch.error(folder)}
    for name, expected in case.gradients.items():
        off = np.abs(np.load(folder / f"{name}_grad.npy").ravel() - expected.ravel())
        errors[f"{name}_grad"] = np.nan_to_num(off, nan=np.inf).max() / np.abs(expected).max()
    wrong = [
        f"{name} is off by {error:.2g} of its greatest" for name, error in errors.items() if error > launch.tolerance
    ]
    return Verdict("wrong", ", ".join(wrong)) if wrong else OK


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--devices", nargs="+", default=["cpu", "vulkan", "webgpu", "opencl", "opengl"])
    parser.add_argument(
        "--prepared", type=Path, help="the folder gradients/ir of an earlier run, in place of the clone"
    )
    options = parser.parse_args()
    require("krun")
    modules = options.prepared or options.scratch / "gradients" / "ir"
    if not options.prepared:
        prepare(options.git_dir, options.scratch, modules)

    def run_case(device: str, named: tuple[str, Callable[[], Case]]) -> Verdict:
        case, folder = named[1](), options.scratch / "gradients" / device / named[0]
        return check(case, modules / f"{case.launch.variant}.kir", device, folder)

    rows: dict[str, Row] = {}
    chosen = [it for it in cases().items() if re.search(options.only, it[0])]
    for device in options.devices:
        for (name, _), verdict in zip(chosen, in_parallel(partial(run_case, device), chosen), strict=True):
            rows.setdefault(name, {})[device] = verdict
    report("ggml-gradients", options.scratch, options.devices, rows, {})
    conclude("ggml-gradients", rows, faults(rows, lambda _device, _verdict: False))


if __name__ == "__main__":
    main()
