#!/usr/bin/env python3
"""Differentiates llama.cpp's norm, RMS norm, softmax and GELU (ggml-org/ggml), and compares the gradients with NumPy's.

The shaders are unchanged. The widths of the rows reach each of the copies that they make of their loops.
"""

from __future__ import annotations

import json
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
# The blocks that the shaders declare their arrays in.
BLOCKS = {"data_a": "A", "data_b": "B", "data_d": "D"}
SOFT_MAX_BLOCKS = {"data_a": "X", "data_b": "Y", "data_c": "Z", "data_d": "D"}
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


def compiler_flags(case: Case) -> tuple[str, ...]:
    constants = (f"-D{id}={value}" for id, value in case.launch.constants.items())
    return (f"--wrt={','.join(case.gradients)}", *constants)


def steps(case: Case, folder: Path, *, is_last: bool) -> list[str]:
    """For krun: the kernel and its derivative. Their results are saved in `folder`, at the end of the run."""
    launch = case.launch
    results = {launch.output: launch.expected, **{f"{name}_grad": launch.inputs[name] for name in case.gradients}}
    data = {**launch.inputs, f"{launch.output}_grad": case.seed}
    data |= {name: np.zeros_like(like) for name, like in results.items()}
    flags = [f"--set={name}={write(folder / f'{name}.bin', array.tobytes())}" for name, array in data.items()]
    flags += [f"--set=p={json.dumps(launch.parameters)}", f"--launch=main:{launch.workgroups[0]}"]
    for name in results:
        kept = name
        if not is_last:
            # The next case would overwrite it.
            kept = f"{name}_{re.sub(r'[^a-z0-9]+', '_', folder.name)}"
            block = (SOFT_MAX_BLOCKS if launch.variant.startswith("soft_max") else BLOCKS)[name.removesuffix("_grad")]
            block += "_grad" if name.endswith("_grad") else ""
            flags += [f"--buffer={kept}=f32", f"--bind={kept}=zeros:1", f"--swap={block},{kept}"]
        flags.append(f"--save={kept}={folder}/{name}.npy")
    return flags


def compare(case: Case, folder: Path) -> Verdict:
    launch, wrong = case.launch, []
    expected = {launch.output: launch.expected, **{f"{name}_grad": it for name, it in case.gradients.items()}}
    for name, wanted in expected.items():
        off = np.abs(np.load(folder / f"{name}.npy").ravel().astype(np.float64) - wanted.ravel())
        error = np.nan_to_num(off, nan=np.inf).max() / np.abs(wanted).max()
        if error > launch.tolerance:
            wrong.append(f"{name} is off by {error:.2g} of its greatest")
    return Verdict("wrong", ", ".join(wrong)) if wrong else OK


def check(modules: Path, device: str, folder: Path, group: dict[str, Case]) -> dict[str, Verdict]:
    """The cases have one variant and the same flags. They share a run, since a driver may take a minute to compile it."""
    *_, last = group.values()
    command: list[str | Path] = ["krun", modules / f"{last.launch.variant}.kir", "--message-format=short"]
    command.append(f"--device={device}")
    flags = [flag for name, case in group.items() for flag in steps(case, folder / name, is_last=case is last)]
    verdict = kiln_verdict(*run(*command, *compiler_flags(last), *flags, "--timeout=600", timeout=900))
    if verdict == OK:
        return {name: compare(case, folder / name) for name, case in group.items()}
    # A device may lack what the shader itself needs, such as 16-bit floats.
    if re.match(r"error\[E(07|0851)", verdict.detail):
        plain = kiln_verdict(*run(*command, *last.launch.flags(folder / "plain")))
        verdict = NOT_APPLICABLE if plain == verdict else verdict
    return dict.fromkeys(group, verdict)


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

    groups: dict[tuple[str, ...], dict[str, Case]] = {}
    for name, case in ((name, make()) for name, make in cases().items() if re.search(options.only, name)):
        groups.setdefault((case.launch.variant, *compiler_flags(case)), {})[name] = case
    rows: dict[str, Row] = {}
    for device in options.devices:
        work = partial(check, modules, device, options.scratch / "gradients" / device)
        for verdicts in in_parallel(work, groups.values()):
            for name, verdict in verdicts.items():
                rows.setdefault(name, {})[device] = verdict
    report("ggml-gradients", options.scratch, options.devices, rows, {})
    conclude("ggml-gradients", rows, faults(rows, lambda _device, _verdict: False))


if __name__ == "__main__":
    main()
