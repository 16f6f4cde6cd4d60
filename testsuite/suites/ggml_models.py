"""Launches of ggml's normalisations, softmax and GELU, each with the result and the gradients of a NumPy model.

Each model's gradients are derived by hand, in float64, for the loss `sum(seed * result)`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ggml_formats import Array
from ggml_launches import HALF_TOLERANCE, SINGLE_TOLERANCE, UNUSED, Launch

ROWS, HEADS, EPSILON = 3, 3, 1e-5
# The invocations of a workgroup, in all but the softmax.
BLOCK = 512


@dataclass
class Case:
    launch: Launch
    # The gradient of the launch's output.
    seed: Array
    # By the names of the inputs.
    gradients: Mapping[str, Array]


def uniform(name: str, *shape: int) -> Array:
    """From -2 to 2. They depend only on the name and the shape."""
    return np.random.default_rng([*name.encode(), *shape]).uniform(-2, 2, shape).astype(np.float32)


def extents(tensor: int, sizes: Sequence[int]) -> dict[str, int]:
    """The sizes and the strides, in elements, of a contiguous tensor. The innermost axis comes first."""
    padded = [*sizes, 1, 1, 1][:4]
    strides = {f"nb{tensor}{axis}": math.prod(padded[:axis]) for axis in range(4)}
    return {f"ne{tensor}{axis}": size for axis, size in enumerate(padded)} | strides


def unary_parameters(width: int, rows: int) -> dict[str, float]:
    """The kernels divide by a multiplier and a shift."""
    divisors = {"012": width * rows, "01": width * rows, "0": width}
    shifts = {axes: (divisor - 1).bit_length() for axes, divisor in divisors.items()}
    parameters: dict[str, float] = {"ne": width * rows, "misalign_offsets": 0, "param1": EPSILON}
    parameters |= {"param2": 0, "param3": 0, "param4": 0}
    for tensor in (0, 1):
        parameters |= extents(tensor, [width, rows])
        parameters[f"ne{tensor}_Ls"] = int.from_bytes(bytes(shifts.values()), "little")
        for axes, divisor in divisors.items():
            parameters[f"ne{tensor}_{axes}mp"] = (((1 << shifts[axes]) - divisor) << 32) // divisor + 1
    return parameters


def gelu(variant: str, width: int) -> Case:
    dtype, tolerance = (np.float16, HALF_TOLERANCE) if variant.endswith("f16") else (np.float32, SINGLE_TOLERANCE)
    given, seed = (3 * uniform("a", ROWS, width)).astype(dtype), uniform("seed", ROWS, width).astype(dtype)
    x, cubic, scale = given.astype(np.float64), 0.044715, math.sqrt(2 / math.pi)
    tanh = np.tanh(scale * (x + cubic * x**3))
    slope = (1 + tanh) / 2 + x / 2 * (1 - tanh**2) * scale * (1 + 3 * cubic * x**2)
    workgroups, result = (-(-x.size // BLOCK),), (x / 2 * (1 + tanh)).astype(dtype)
    launch = Launch(variant, workgroups, unary_parameters(width, ROWS), {"data_a": given}, "data_d", result, tolerance)
    return Case(launch, seed, {"data_a": seed * slope})


def norm(width: int) -> Case:
    given, seed = uniform("a", ROWS, width) + 0.5, uniform("seed", ROWS, width)
    x = given.astype(np.float64)
    scale = 1 / np.sqrt(x.var(axis=1, keepdims=True) + EPSILON)
    y = (x - x.mean(axis=1, keepdims=True)) * scale
    gradient = scale * (seed - seed.mean(axis=1, keepdims=True) - y * (seed * y).mean(axis=1, keepdims=True))
    parameters, result = unary_parameters(width, ROWS), y.astype(np.float32)
    launch = Launch("norm_f32", (ROWS,), parameters, {"data_a": given}, "data_d", result, SINGLE_TOLERANCE)
    return Case(launch, seed, {"data_a": gradient})


def rms_norm(width: int, gains: int = 0) -> Case:
    """With `gains`, each row is multiplied by so many, which repeat along it."""
    given, seed = uniform("a", ROWS, width), uniform("seed", ROWS, width)
    b = uniform("b", gains) if gains else np.ones(1, np.float32)
    x, columns = given.astype(np.float64), np.arange(width) % len(b)
    scale = 1 / np.sqrt((x * x).mean(axis=1, keepdims=True) + EPSILON)
    y, inner = x * scale, seed * b[columns].astype(np.float64)
    gradients = {"data_a": scale * (inner - y * (inner * y).mean(axis=1, keepdims=True))}
    if gains:
        gradients["data_b"] = np.bincount(columns, (seed * y).sum(axis=0))
    parameters = {
        "ne": x.size, **extents(0, [width, ROWS]), **extents(1, [len(b)]), **extents(2, [width, ROWS]),
        "misalign_offsets": 0, "param1": EPSILON, "param2": 0, "param3": 0,
    }  # fmt: skip
    inputs, result = {"data_a": given, "data_b": b}, (y * b[columns]).astype(np.float32)
    launch = Launch("rms_norm_f32", (ROWS,), parameters, inputs, "data_d", result, SINGLE_TOLERANCE)
    return Case(replace(launch, constants={1: int(gains > 0)}), seed, gradients)


def soft_max(
    width: int, mask_type: type[np.generic] | None = None, *, has_extras: bool = False, block: int = 32
) -> Case:
    """The heads share the mask, which hides every fifth column. The extras are ALiBi's slopes, and attention sinks."""
    given, seed = 2 * uniform("a", HEADS, ROWS, width), uniform("seed", HEADS, ROWS, width)
    mask = np.where(np.arange(width) % 5 == 3, -np.inf, uniform("b", ROWS, width)).astype(mask_type or np.float32)
    sinks, scale, m0, m1 = uniform("c", HEADS) + np.float32(math.log(width)), 0.75, 0.5, 0.625
    slopes = np.array([m0, m0**2, m1] if has_extras else [1.0] * HEADS)[:, None, None]
    powers = np.exp(given.astype(np.float64) * scale + (slopes * mask if mask_type else 0))
    sunk = np.exp(sinks.astype(np.float64))[:, None, None] * has_extras
    total = powers.sum(axis=2, keepdims=True) + sunk
    y = powers / total
    mean_seed = (seed * y).sum(axis=2, keepdims=True)
    scores = y * (seed - mean_seed)
    gradients = {"data_a": scale * scores}
    if mask_type is np.float32:
        gradients["data_b"] = (slopes * scores).sum(axis=0)
    if has_extras:
        gradients["data_c"] = -(sunk / total * mean_seed).sum(axis=(1, 2))
    parameters = {
        "KX": width, "KY": ROWS if mask_type else 0, "ne00": width, "ne01": ROWS, "ne02": HEADS, "ne12": 1, "ne13": 1,
        "nb11": width, "nb12": mask.size, "nb13": mask.size, "scale": scale, "max_bias": 8 * has_extras,
        "m0": m0, "m1": m1, "n_head_log2": 2, "nrows_x": HEADS * ROWS, "has_sinks": int(has_extras),
    }  # fmt: skip
    variant = "soft_max_f32_f16" if mask_type is np.float16 else "soft_max_f32"
    inputs = {"data_a": given, "data_b": mask if mask_type else UNUSED, "data_c": sinks if has_extras else UNUSED}
    # The last workgroup has no row, and returns at once.
    workgroups, result = (HEADS * ROWS + 1,), y.astype(np.float32)
    launch = Launch(variant, workgroups, parameters, inputs, "data_d", result, SINGLE_TOLERANCE, {0: block})
    return Case(launch, seed, gradients)
