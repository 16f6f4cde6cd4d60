"""A kernel whose one body is both GLSL and CUDA C++, so that both compilers get the same text."""

import math
from dataclasses import dataclass
from typing import Literal

CUDA_PRELUDE = """typedef unsigned uint;
#define barrier __syncthreads
#define inversesqrt rsqrtf
__device__ float subgroupAdd(float v) {
  for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  return v;
}
"""


@dataclass(frozen=True)
class Scale:
    """Shrinks a problem to one part in `divisor` of its elements."""

    divisor: int

    def count(self, full: int) -> int:
        """A number of elements."""
        return full // self.divisor

    def side(self, full: int, dimensions: int = 2) -> int:
        """The length of one of so many axes."""
        return round(full / math.pow(self.divisor, 1 / dimensions))


@dataclass(frozen=True)
class Buffer:
    """Random numbers: floats below 1, or integers below `limit`."""

    scalar: Literal["float", "uint"]
    count: int
    limit: int = 2**31 - 1
    is_sorted: bool = False


def floats(count: int) -> Buffer:
    return Buffer("float", count)


def words(count: int, limit: int = 2**31 - 1, *, is_sorted: bool = False) -> Buffer:
    return Buffer("uint", count, limit, is_sorted)


@dataclass(frozen=True)
class Kernel:
    name: str
    workgroup: tuple[int, ...]
    invocations: tuple[int, ...]
    scalars: dict[str, int | float]
    inputs: dict[str, Buffer]
    outputs: dict[str, Buffer]
    # May use GX, LX and BX, the global, local and workgroup index, and the same with Y and Z.
    body: str
    # Declarations of workgroup memory.
    shared: str = ""

    def buffers(self) -> dict[str, Buffer]:
        return self.inputs | self.outputs

    def size(self) -> tuple[int, ...]:
        return (*self.workgroup, 1, 1)[:3]

    def workgroups(self) -> list[int]:
        return [-(-count // size) for count, size in zip((*self.invocations, 1, 1), self.size(), strict=False)]

    def glsl(self) -> str:
        text = "#version 450\n#extension GL_KHR_shader_subgroup_arithmetic : require\n"
        text += "layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n".format(*self.size())
        for binding, (name, buffer) in enumerate(self.buffers().items()):
            access = "readonly " * (name in self.inputs)
            block = f"buffer Buffer_{name} {{ {buffer.scalar} {name}[]; }}"
            text += f"layout(binding = {binding}) restrict {access}{block};\n"
        text += f"layout(push_constant) uniform Scalars {{ {'; '.join(self._parameters())}; }};\n"
        for axis in "xyz":
            for letter, builtin in ("G", "GlobalInvocation"), ("L", "LocalInvocation"), ("B", "WorkGroup"):
                text += f"#define {letter}{axis.upper()} gl_{builtin}ID.{axis}\n"
        return f"{text}{self._declarations('shared')}void main() {{{self.body}\n}}\n"

    def cuda(self) -> str:
        pointers = [
            f"{'const ' * (name in self.inputs)}{buffer.scalar} *__restrict__ {name}"
            for name, buffer in self.buffers().items()
        ]
        indices = "".join(
            f"const uint L{axis.upper()} = threadIdx.{axis}, B{axis.upper()} = blockIdx.{axis}, "
            f"G{axis.upper()} = blockIdx.{axis} * {size} + threadIdx.{axis};\n"
            for axis, size in zip("xyz", self.size(), strict=True)
        )
        return (
            f'{CUDA_PRELUDE}extern "C" __global__ __launch_bounds__({math.prod(self.workgroup)}) '
            f"void kernel({', '.join(pointers + self._parameters())}) {{\n"
            f"{self._declarations('__shared__')}{indices}{self.body}\n}}\n"
        )

    def _declarations(self, qualifier: str) -> str:
        return "".join(f"{qualifier} {item.strip()};\n" for item in self.shared.split(";") if item.strip())

    def _parameters(self) -> list[str]:
        return [f"{'float' if isinstance(value, float) else 'uint'} {name}" for name, value in self.scalars.items()]
