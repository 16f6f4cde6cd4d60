"""Arrays that stay on a device between launches."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from ._arrays import DLPACK_CUDA, NO_SYNCHRONISATION, element_name, view_of_ndarray
from ._errors import bad_request
from ._native import View, synchronize


class Buffer(View):
    """An array on a device, which `kiln.zeros` and `kiln.array` make. A launch with one runs on its device."""

    device: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __new__(cls, shape: int | Iterable[int], dtype: npt.DTypeLike = np.float32, device: object = "cpu") -> Self:
        # An empty array has NumPy move the axes of a subarray's dtype into the shape.
        like = np.empty(0, dtype)
        if like.dtype.hasobject:
            raise bad_request("a buffer cannot hold Python's objects")
        shape = (*map(int, shape if isinstance(shape, Iterable) else [shape]), *like.shape[1:])
        if min(shape, default=0) < 0:
            raise bad_request(f"a buffer cannot have the shape {shape}")
        if str(device) == "cpu":
            view = view_of_ndarray(np.zeros(shape, like.dtype))
        else:
            view = View._allocate(like, element_name(like.dtype), shape, str(device))
        buffer = super().__new__(cls, view)
        buffer.device, buffer.shape, buffer.dtype = str(device), shape, like.dtype
        return buffer

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def numpy(self) -> npt.NDArray[Any]:
        """A copy of the contents, once the device has finished its work."""
        values = np.empty(self.shape, self.dtype)
        view_of_ndarray(values)._copy_from(self)
        return values

    def write(self, values: npt.ArrayLike) -> None:
        """Replaces the contents, as an assignment to a NumPy array would, but fields go by their names."""
        staged = np.zeros(self.shape, self.dtype)
        _assign(staged, values)
        self._copy_from(view_of_ndarray(staged))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a kiln.Buffer reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, ordinal = self.device.partition(":")
        if kind not in ("cpu", "cuda"):
            raise BufferError(f"DLPack cannot share a buffer of the {kind} device")
        return (DLPACK_CUDA[0] if kind == "cuda" else 1), int(ordinal or 0)

    def __dlpack__(self, *, stream: int | None = None, copy: bool | None = None, **keywords: Any) -> object:
        if self.device == "cpu":
            return self._owner.__dlpack__(stream=stream, copy=copy, **keywords)
        if copy or keywords.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError("a kiln.Buffer is shared only in place")
        if stream != NO_SYNCHRONISATION:
            synchronize()
        if (capsule := self._export()) is None:
            raise BufferError(f"DLPack cannot share a buffer of {self.dtype} on {self.device}")
        return capsule

    def __repr__(self) -> str:
        return f"<kiln.Buffer {self.shape} of {self.dtype} on {self.device}>"


def zeros(shape: int | Iterable[int], dtype: npt.DTypeLike = np.float32, device: object = "cpu") -> Buffer:
    """A buffer of zeros on `device`."""
    return Buffer(shape, dtype, device)


def array(values: npt.ArrayLike, dtype: npt.DTypeLike | None = None, device: object = "cpu") -> Buffer:
    """A buffer on `device`, with a copy of `values`."""
    wanted = None if dtype is None else np.dtype(dtype)
    # NumPy would match fields by their position, and repeat each number to fill a subarray.
    has_records = isinstance(values, np.ndarray | np.void) and values.dtype.names is not None
    given = np.asarray(values, None if has_records or wanted is None else wanted.base)
    if wanted is not None and given.shape[given.ndim - wanted.ndim :] != wanted.shape:
        raise bad_request(f"expected a shape that ends with {wanted.shape}, found {given.shape}")
    buffer = Buffer(given.shape, given.dtype if wanted is None else wanted.base, device)
    buffer.write(given)
    return buffer


def _assign(target: npt.NDArray[Any], values: Any) -> None:
    """Fields go by their names, and may lack the target's padding lanes."""
    names = values.dtype.names if isinstance(values, np.ndarray | np.void) else None
    if names is None:
        target[...] = values
        return
    if set(names) != set(target.dtype.names or ()):
        raise bad_request(f"expected the fields {target.dtype.names}, found {names}")
    for name in names:
        field, axes = target[name], values.dtype[name].shape
        if axes[-1:] == (3,) and target.dtype[name].shape == (*axes[:-1], 4) and len(axes) > 1:
            field = field[..., :3]
        elif axes != target.dtype[name].shape:
            raise bad_request(f"expected the shape {target.dtype[name].shape} for `{name}`, found {axes}")
        _assign(field, values[name])
