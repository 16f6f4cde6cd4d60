"""Runs kernels in NZSL, WGSL, GLSL or SPIR-V on NumPy arrays and GPU tensors.

module = kiln.load("saxpy.nzsl")
module.Saxpy.over(len(y))(a=2.0, x=x, y=y)
"""

from ._buffer import Buffer, array, zeros
from ._errors import (
    ArgumentError,
    AssertError,
    CompileError,
    DeviceError,
    Diagnostic,
    Error,
    KilnWarning,
    Note,
    Place,
    RaceError,
    RunError,
)
from ._measure import Counts, LineCounts, Profile, Ranking, Trial
from ._module import Module, Output, compile, load
from ._native import VERSION as __version__
from ._native import Kernel, Launch, devices, explain, synchronize
from ._options import Option
from ._textures import Sampler, Texture

__all__ = [
    "ArgumentError",
    "AssertError",
    "Buffer",
    "CompileError",
    "Counts",
    "DeviceError",
    "Diagnostic",
    "Error",
    "Kernel",
    "KilnWarning",
    "Launch",
    "LineCounts",
    "Module",
    "Note",
    "Option",
    "Output",
    "Place",
    "Profile",
    "RaceError",
    "Ranking",
    "RunError",
    "Sampler",
    "Texture",
    "Trial",
    "__version__",
    "array",
    "compile",
    "devices",
    "explain",
    "load",
    "synchronize",
    "zeros",
]
