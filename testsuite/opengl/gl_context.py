"""An OpenGL 4.5 context without a window, through EGL."""

import ctypes
import sys
from enum import IntEnum
from typing import Any


class GL(IntEnum):
    ACTIVE_RESOURCES = 0x92F5
    ARRAY_SIZE = 0x92FB
    ARRAY_STRIDE = 0x92FE
    BLOCK_INDEX = 0x92FD
    BUFFER_BINDING = 0x9302
    BUFFER_VARIABLE = 0x92E5
    COMPILE_STATUS = 0x8B81
    COMPUTE_SHADER = 0x91B9
    FRAGMENT_SHADER = 0x8B30
    LINK_STATUS = 0x8B82
    MATRIX_STRIDE = 0x92FF
    OFFSET = 0x92FC
    PROGRAM_SEPARABLE = 0x8258
    SHADER_STORAGE_BLOCK = 0x92E6
    TOP_LEVEL_ARRAY_SIZE = 0x930C
    TOP_LEVEL_ARRAY_STRIDE = 0x930D
    TYPE = 0x92FA
    UNIFORM = 0x92E1
    UNIFORM_BLOCK = 0x92E2
    VERTEX_SHADER = 0x8B31


class EGL(IntEnum):
    CONTEXT_MAJOR_VERSION = 0x3098
    CONTEXT_MINOR_VERSION = 0x30FB
    NONE = 0x3038
    OPENGL_API = 0x30A2
    PLATFORM_DEVICE = 0x313F


class Gl:
    """Has each of OpenGL's functions, without the `gl` in front."""

    def __init__(self) -> None:
        self.egl = ctypes.CDLL("libEGL.so.1")
        for function in (self.egl.eglGetProcAddress, self.egl.eglGetPlatformDisplay, self.egl.eglCreateContext):
            function.restype = ctypes.c_void_p
        devices, count = (ctypes.c_void_p * 32)(), ctypes.c_int()
        self.function("eglQueryDevicesEXT")(len(devices), devices, ctypes.byref(count))
        if not any(self.open(ctypes.c_void_p(devices[index])) for index in range(count.value)):
            sys.exit("EGL has no device with OpenGL 4.5")

    def open(self, device: ctypes.c_void_p) -> bool:
        egl = self.egl
        display = ctypes.c_void_p(egl.eglGetPlatformDisplay(EGL.PLATFORM_DEVICE, device, None))
        if not egl.eglInitialize(display, None, None) or not egl.eglBindAPI(EGL.OPENGL_API):
            return False
        version = (ctypes.c_int * 5)(EGL.CONTEXT_MAJOR_VERSION, 4, EGL.CONTEXT_MINOR_VERSION, 5, EGL.NONE)
        context = egl.eglCreateContext(display, None, None, version)
        return bool(context and egl.eglMakeCurrent(display, None, None, ctypes.c_void_p(context)))

    def function(self, name: str) -> Any:
        return ctypes.CFUNCTYPE(ctypes.c_int)(self.egl.eglGetProcAddress(name.encode()))

    def __getattr__(self, name: str) -> Any:
        function = self.function("gl" + name)
        setattr(self, name, function)
        return function

    def integer(self, name: str, *arguments: int) -> int:
        """What a function gives through its last argument."""
        value = ctypes.c_int()
        getattr(self, name)(*arguments, ctypes.byref(value))
        return value.value
