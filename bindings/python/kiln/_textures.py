"""What an array alone does not say of a texture."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

Filter: TypeAlias = Literal["nearest", "linear"]
Address: TypeAlias = Literal["clamp", "repeat", "mirror"]
Comparison: TypeAlias = Literal[
    "never", "less", "equal", "less-equal", "greater", "not-equal", "greater-equal", "always"
]


@dataclass(frozen=True)
class Sampler:
    """`address` is one mode, or one for each axis. `mip` is the filter between levels, if that differs."""

    filter: Filter = "linear"
    address: Address | tuple[Address, ...] = "clamp"
    _: KW_ONLY
    mip: Filter | None = None
    compare: Comparison = "less-equal"

    def _words(self) -> str:
        by_axis = not isinstance(self.address, str)
        address = (
            [f"{axis}:{mode}" for axis, mode in zip("uvw", self.address, strict=False)] if by_axis else [self.address]
        )
        return ",".join(map(str, [self.filter, f"mip:{self.mip or self.filter}", *address, self.compare]))


@dataclass(frozen=True, eq=False)
class Texture:
    """An array with the axes (slice, row, column, channel), less those that the texture's type lacks.

    By default the format stores the array's numbers as they are. `sampler` is for a texture that has its own.
    """

    texels: object
    _: KW_ONLY
    format: str | None = None
    mipmaps: bool = False
    sampler: Sampler | None = None


def parts(value: object) -> tuple[object, str, str | None]:
    """The texels, and the words of `krun --texture` and `--sampler`."""
    if isinstance(value, Sampler):
        return None, "", value._words()
    if not isinstance(value, Texture):
        return value, "", None
    words = ",".join(filter(None, [value.format, "mipmaps" if value.mipmaps else None]))
    return value.texels, words, value.sampler._words() if value.sampler else None
