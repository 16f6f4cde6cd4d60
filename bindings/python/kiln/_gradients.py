"""The tensors that a derivative takes for its gradients, and how they map to those of PyTorch's autograd."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from ._errors import bad_request
from ._layout import Type, dtype_of, run_of, scalar_dtype

DTYPE_NAMES = {"BF16": "bfloat16", "F8E4M3": "float8_e4m3fn", "F8E5M2": "float8_e5m2", "BOOL": "int32"}


@dataclass(frozen=True)
class Parameter:
    """One keyword of a launch."""

    name: str
    type: Type
    # An `array` is a storage buffer, and a `value` goes with the launch.
    kind: str
    is_written: bool
    # What the derivative is taken with respect to, which for a member may be its whole block; and its offset there.
    wrt: str
    offset: int

    @staticmethod
    def parse(described: dict[str, Any]) -> "Parameter":
        wrt = described["wrt"]
        return Parameter(
            described["name"], described["type"], described["kind"], described["is_written"], wrt["name"], wrt["offset"]
        )


def only_dtype(kind: Type) -> Any:
    """PyTorch's type for all the numbers of `kind`, or `None` if they have several."""
    scalars = set(_scalars(kind))
    if len(scalars) != 1:
        return None
    scalar = scalars.pop()
    # Few of PyTorch's operators take unsigned integers.
    return getattr(torch, DTYPE_NAMES.get(scalar.upper()) or scalar_dtype(scalar).name.replace("uint32", "int32"))


def zeros_for_value(kind: Type, device: Any) -> Any:
    """A gradient of a type of fixed size, with its padding, in a shape that a launch takes as it is."""
    while kind["kind"] == "struct" and len(kind["members"]) == 1:
        kind = kind["members"][0]["type"]
    whole = dtype_of(kind)
    if whole.base.names is not None:
        return torch.zeros(whole.itemsize, dtype=torch.uint8, device=device)
    return torch.zeros(whole.shape or (1,), dtype=only_dtype(kind), device=device)


def read_value(gradient: Any, parameter: Parameter, like: Any) -> Any:
    """The part of `gradient` that belongs to `parameter`, as a tensor `like` its argument."""
    numbers, places = _places(gradient, parameter, like)
    return numbers[places].reshape(like.shape).to(like.device, like.dtype)


def write_value(gradient: Any, parameter: Parameter, tangent: Any) -> None:
    numbers, places = _places(gradient, parameter, tangent)
    numbers[places] = tangent.reshape(-1).to(numbers.device, numbers.dtype)


def _places(gradient: Any, parameter: Parameter, argument: Any) -> tuple[Any, slice | list[int]]:
    """All of `gradient` as numbers of the parameter's type, and where among them the argument's are."""
    dtype = only_dtype(parameter.type)
    if dtype is None:
        raise bad_request(f"`{parameter.name}` holds numbers of several types, so one tensor cannot be its gradient")
    numbers, first = gradient.view(-1).view(dtype), parameter.offset // dtype.itemsize
    places = [first + offset // dtype.itemsize for offset in _offsets(parameter.type)]
    # A list of indices would have to be copied to the device. An argument with more numbers has the padding too.
    if len(places) < argument.numel() or places[-1] - first + 1 == len(places):
        return numbers, slice(first, first + argument.numel())
    return numbers, places


def _scalars(kind: Type) -> Iterator[str]:
    if "scalar" in kind:
        yield kind["scalar"]
    for part in [kind["element"]] if "element" in kind else [it["type"] for it in kind.get("members", ())]:
        yield from _scalars(part)


def _offsets(kind: Type, start: int = 0) -> Iterator[int]:
    """Of each number, in bytes."""
    if kind["kind"] == "scalar":
        yield start
    elif kind["kind"] == "struct":
        for member in kind["members"]:
            yield from _offsets(member["type"], start + member["offset"])
    else:
        part, length, stride = run_of(kind)
        for index in range(length or 0):
            yield from _offsets(part, start + index * stride)
