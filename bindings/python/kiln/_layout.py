"""The reflection's types as NumPy's, and copies for arrays that are not laid out as a kernel reads them."""

import functools
import importlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._arrays import EXTRA_FLOATS, element_name, view_of_ndarray
from ._errors import bad_request, misfit
from ._native import View

# A type, as the reflection describes it.
Type: TypeAlias = dict[str, Any]
Array: TypeAlias = npt.NDArray[Any]

# NumPy has nothing like the first two, and the rest are their bits unless `ml_dtypes` is installed.
STAND_INS = {"bool": "u4", "address": "u8", "bf16": "u2", "f8e4m3": "u1", "f8e5m2": "u1"}


def scalar_dtype(scalar: str) -> np.dtype[Any]:
    name = scalar.lower()
    for extra in (extra for extra, own in EXTRA_FLOATS.items() if own == name):
        try:
            ml_dtypes = importlib.import_module("ml_dtypes")
        except ImportError:
            break
        number: type[np.generic] = getattr(ml_dtypes, extra)
        return np.dtype(number)
    return np.dtype(STAND_INS.get(name) or f"{name[0]}{int(name[1:]) // 8}")


def run_of(kind: Type) -> tuple[Type, int | None, int]:
    """The part, the length and the stride of a vector, a matrix or an array."""
    match kind["kind"]:
        case "vector":
            return {"kind": "scalar", "scalar": kind["scalar"]}, kind["lanes"], scalar_dtype(kind["scalar"]).itemsize
        case "matrix":
            return {"kind": "vector", "scalar": kind["scalar"], "lanes": kind["rows"]}, kind["columns"], kind["stride"]
    return kind["element"], kind["length"], kind["stride"]


def dtype_of(kind: Type, length: int | None = None) -> np.dtype[Any]:
    """`length` is that of the run-time array. A subarray cannot skip bytes, so padding there becomes more lanes."""
    if kind["kind"] == "scalar":
        return scalar_dtype(kind["scalar"])
    if kind["kind"] == "struct":
        members = kind["members"]
        formats = [dtype_of(member["type"], length) for member in members]
        end = max((it["offset"] + dtype.itemsize for it, dtype in zip(members, formats, strict=True)), default=0)
        size = end if _runtime_array(kind) else max(kind["size"], end)
        return _record({it["name"]: (dtype, it["offset"]) for it, dtype in zip(members, formats, strict=True)}, size)
    part, count, stride = run_of(kind)
    count = length if count is None else count
    if count is None:
        raise bad_request("the struct ends with a run-time array, so its dtype needs a `length`")
    base, shape = _padded(dtype_of(part), stride)
    return np.dtype((base, (count, *shape)))


def _padded(dtype: np.dtype[Any], stride: int) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The base and the shape of `dtype`, made `stride` bytes long."""
    if dtype.itemsize == stride:
        return dtype.base, dtype.shape
    if dtype.base.names is None and len(dtype.shape) <= 1:
        return dtype.base, (stride // dtype.base.itemsize,)
    return _record(dtype.fields or {"value": (dtype, 0)}, stride), ()


def _record(fields: Mapping[str, tuple[Any, ...]], size: int) -> np.dtype[Any]:
    """Each field has a dtype and an offset."""
    formats, offsets = ([field[index] for field in fields.values()] for index in (0, 1))
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def _runtime_array(kind: Type) -> Type | None:
    last = kind["members"][-1]["type"] if kind["kind"] == "struct" and kind["members"] else kind
    return last if last["kind"] == "array" and last["length"] is None else None


def _unwrapped(kind: Type, dtype: np.dtype[Any] | None = None) -> Type:
    """Without the blocks of one member that GLSL and plain NZSL put around an array or a struct, unless `dtype` has them."""
    while kind["kind"] == "struct" and [it["type"]["kind"] for it in kind["members"]] in (["array"], ["struct"]):
        if dtype is not None and dtype.names == (kind["members"][0]["name"],):
            break
        kind = kind["members"][0]["type"]
    return kind


def find_type(reflection: Mapping[str, Any], name: str) -> Type | None:
    """A struct of this name, or else the element of a buffer or a pipe."""
    resources = [it for it in reflection["resources"] if it["space"] != "Handle"]
    named = [(it["name"], it["type"]) for it in resources] + [(it["name"], it["element"]) for it in reflection["pipes"]]
    pending: list[Type] = [kind for _, kind in named]
    while pending:
        kind = pending.pop()
        if kind["kind"] == "struct" and kind["name"] == name:
            return kind
        pending += [kind["element"]] if "element" in kind else [it["type"] for it in kind.get("members", ())]
    named += [(it["name"], it["type"]) for _, kind in named for it in kind.get("members", ())]
    body = next((_unwrapped(kind) for own, kind in named if own == name), None)
    return body["element"] if body and body["kind"] == "array" else body


def from_bytes(described: str, data: bytes) -> Array:
    """A run-time array of the `described` type, without padding lanes."""
    part, _, stride = run_of(json.loads(described))
    base, shape = _padded(dtype_of(part), stride)
    values = np.frombuffer(bytearray(data), base).reshape(len(data) // stride, *shape)
    lanes = part.get("lanes") or part.get("rows")
    return np.ascontiguousarray(values[..., :lanes]) if lanes else values


def plain(value: Any) -> Any:
    """An array, a record or a collection as dictionaries and lists. Anything else stays as it is."""
    if isinstance(value, np.ndarray | np.void) and value.dtype.names is not None:
        if value.ndim == 0:
            return {name: value[name] for name in value.dtype.names}
        return list(np.asarray(value))
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str | bytes) else value


@dataclass(frozen=True)
class Staged:
    """A copy that a kernel can read. `parts` pairs each piece of the user's array with its place in the copy."""

    view: View
    parts: list[tuple[Array, Array]]

    def write_back(self) -> None:
        for original, copy in self.parts:
            original[...] = copy


def stage(name: str, view: View, described: str | None, has_records: bool, is_on_host: bool) -> Staged | None:
    """A contiguous copy of `view`, laid out as the `described` type if there is one. `None` if it is so already."""
    if described is None or (has_records and _has_layout(_records(view).dtype, described)):
        if described and _body(described, _records(view).dtype)["kind"] != "array" and math.prod(view._shape) != 1:
            raise misfit(name, f"expected one record, found the shape {tuple(view._shape)}")
        if not is_on_host or (original := _opaque(view)).flags.c_contiguous:
            return None
        copy = np.ascontiguousarray(original)
        return Staged(view_of_ndarray(copy), [(original, copy)])
    if not is_on_host:
        wanted = "the dtype that `Module.dtype` gives" if has_records else "the padding lanes of its type"
        raise misfit(name, f"an array on a device must have {wanted}")

    original = _records(view) if has_records else _opaque(view)
    kind = _body(described, original.dtype)
    axes = () if has_records else _axes(kind["element"] if kind["kind"] == "array" else kind)
    if original.shape[original.ndim - len(axes) :] != axes:
        raise misfit(name, f"expected a shape that ends with {axes}, found {original.shape}")
    outer = original.shape[: original.ndim - len(axes)]
    count = math.prod(outer)
    if kind["kind"] == "array":
        kind, stride, length = kind["element"], kind["stride"], kind["length"]
    else:
        stride, length = dtype_of(kind, _length_in(original.dtype, kind)).itemsize, 1
    if length not in (None, count):
        raise misfit(name, f"expected {length} elements, found {count}")
    data = np.zeros(count * stride, np.uint8)
    strides = tuple(stride * math.prod(outer[axis + 1 :]) for axis in range(len(outer)))
    parts = list(_pair(name, original, kind, _Slot(data, 0, outer, strides), has_records)) if count else []
    for part, copy in parts:
        copy[...] = part
    return Staged(view_of_ndarray(data), parts)


def _records(view: View) -> Array:
    return np.asarray(view._owner)


@functools.lru_cache(maxsize=256)
def _body(described: str, dtype: np.dtype[Any]) -> Type:
    return _unwrapped(json.loads(described), dtype)


def _opaque(view: View) -> Array:
    return _described(view._interface, view)


def _described(interface: dict[str, Any], owner: object = None) -> Array:
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


@functools.lru_cache(maxsize=256)
def _has_layout(dtype: np.dtype[Any], described: str) -> bool:
    kind = _body(described, dtype)
    if kind["kind"] == "array":
        return dtype == _padded(dtype_of(kind["element"]), kind["stride"])[0]
    return dtype == dtype_of(kind, _length_in(dtype, kind))


def _length_in(dtype: np.dtype[Any], kind: Type) -> int:
    """How many elements a record has for the run-time array that ends `kind`."""
    last = kind["members"][-1]["name"] if kind["kind"] == "struct" and _runtime_array(kind) else None
    return int(dtype[last].shape[0]) if last and last in (dtype.names or ()) and dtype[last].shape else 0


def _axes(kind: Type) -> tuple[int, ...]:
    if kind["kind"] == "scalar":
        return ()
    if kind["kind"] == "struct":
        return _axes(kind["members"][0]["type"])
    part, length, _ = run_of(kind)
    return (length or 0, *_axes(part))


@dataclass(frozen=True)
class _Slot:
    """Where the values of one part of a type are in a buffer."""

    data: Array
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def _pair(path: str, values: Array, kind: Type, slot: _Slot, is_checked: bool) -> Iterator[tuple[Array, Array]]:
    """Each scalar part of `values` with its place. Unless `is_checked`, they are numbers known to fit."""
    if kind["kind"] == "struct":
        members = kind["members"]
        if is_checked and set(values.dtype.names or ()) != {member["name"] for member in members}:
            given = list(values.dtype.names) if values.dtype.names else values.dtype
            raise misfit(path, f"expected the fields {[member['name'] for member in members]}, found {given}")
        for member in members:
            inner = _Slot(slot.data, slot.offset + member["offset"], slot.shape, slot.strides)
            # Plain numbers fit only a struct of one member.
            field = values[member["name"]] if is_checked else values
            yield from _pair(f"{path}.{member['name']}", field, member["type"], inner, is_checked)
    elif kind["kind"] == "scalar":
        scalar, found = kind["scalar"].lower(), element_name(values.dtype)
        dtype = scalar_dtype(scalar) if is_checked else values.dtype
        if is_checked and found not in (scalar, element_name(np.dtype(STAND_INS.get(scalar, dtype)))):
            raise misfit(path, f"expected {scalar}, found {found}")
        if values.shape != slot.shape:
            raise misfit(path, f"expected the shape {slot.shape}, found {values.shape}")
        held = dtype if found == "bool" else values.dtype
        yield values, np.ndarray(slot.shape, held, slot.data, slot.offset, slot.strides)
    else:
        part, length, stride = run_of(kind)
        if length is None:
            length = values.shape[len(slot.shape)] if values.ndim > len(slot.shape) else 0
        if length:
            inner = _Slot(slot.data, slot.offset, (*slot.shape, length), (*slot.strides, stride))
            yield from _pair(path, values, part, inner, is_checked)


def refuse_overlaps(arrays: list[tuple[str, dict[str, Any], bool, bool]]) -> None:
    """Each has a name, NumPy's interface, whether it is written, and whether it is copied.

    A copy would miss the other's writes.
    """
    for index, (name, view, is_written, is_staged) in enumerate(arrays):
        for other_name, other, other_is_written, other_is_staged in arrays[:index]:
            matters = (is_written or other_is_written) and (is_staged or other_is_staged)
            if matters and np.shares_memory(_described(view), _described(other)):
                problem = f"it overlaps `{other_name}`, and one of them is strided or lacks its type's padding"
                raise misfit(name, problem)
