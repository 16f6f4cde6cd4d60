"""Takes arrays of NumPy, PyTorch, CuPy, JAX and any other producer of DLPack, without a copy."""

import sys
from typing import Any

import numpy as np
import numpy.typing as npt

from ._native import View

DLPACK_CUDA = (2, 13)
# As `__dlpack__` takes them.
NO_SYNCHRONISATION, DEFAULT_STREAM = -1, 1

# Kiln's names for the types that `ml_dtypes` adds to NumPy.
EXTRA_FLOATS = {"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2"}


def element_name(dtype: np.dtype[Any]) -> str:
    """Kiln's name for a scalar, `record`, or else NumPy's own."""
    if dtype.names is not None:
        return "record"
    if dtype.kind in "iuf" and dtype.isnative and dtype.name not in EXTRA_FLOATS and dtype.isbuiltin != 2:
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return EXTRA_FLOATS.get(dtype.name, dtype.name) if dtype.isnative else f"big-endian {dtype.name}"


def view_of_ndarray(array: npt.NDArray[Any]) -> View:
    # Python's objects are never bytes for a kernel.
    return View._of_ndarray(array, "objects" if array.dtype.hasobject else element_name(array.dtype))


def view_of(value: Any) -> View | None:
    """`None` if it is no array."""
    if isinstance(value, np.ndarray | np.void):
        return view_of_ndarray(np.asarray(value))
    if not hasattr(value, "__dlpack__"):
        return None
    library = "torch" if _is_torch(type(value)) else type(value).__module__.partition(".")[0]
    exported = value.detach() if library == "torch" else value
    kind, ordinal = exported.__dlpack_device__()
    if kind not in DLPACK_CUDA:
        return View._of_dlpack(value, _capsule(exported, None), None, library)
    stream = _stream_of(library, ordinal)
    # A producer that names no stream makes the default one wait for its work.
    capsule = _capsule(exported, DEFAULT_STREAM if stream is None else NO_SYNCHRONISATION)
    return View._of_dlpack(value, capsule, stream, library)


def _capsule(value: Any, stream: int | None) -> object:
    try:
        return value.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:
        # It is older than DLPack 1.
        return value.__dlpack__(stream=stream)


def _is_torch(kind: type) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(kind, torch.Tensor)


def torch_exchange(kind: type) -> object:
    """The capsule of DLPack's exchange API, for a plain type of tensor. One that overrides dispatch has no memory."""
    if not _is_torch(kind):
        return None
    plain = sys.modules["torch"].Tensor
    is_plain = getattr(kind, "__torch_dispatch__", None) is plain.__torch_dispatch__
    return getattr(kind, "__dlpack_c_exchange_api__", None) if is_plain else None


def _stream_of(library: str, ordinal: int) -> int | None:
    match library:
        case "torch":
            return int(sys.modules[library].cuda.current_stream(ordinal).cuda_stream)
        case "cupy":
            return int(sys.modules[library].cuda.get_current_stream(ordinal).ptr)
    return None


def current_stream(ordinal: int) -> int:
    """The stream that PyTorch or CuPy has been given on this thread, and else the default one."""
    torch = sys.modules.get("torch")
    of_torch = _stream_of("torch", ordinal) if torch and torch.cuda.is_initialized() else None
    return of_torch or ("cupy" in sys.modules and _stream_of("cupy", ordinal)) or 0
