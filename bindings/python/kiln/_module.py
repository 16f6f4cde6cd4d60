"""Loading a module."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _layout, _options
from ._errors import CompileError, bad_request
from ._native import Kernel, Source
from ._options import Option, OptionValue

Path: TypeAlias = str | os.PathLike[str]
Language: TypeAlias = Literal["nzsl", "wgsl", "wesl", "spirv", "glsl", "vulkan", "opengl", "shadertoy"]


@dataclass(frozen=True)
class Output:
    """Generated code: text, or the bytes of SPIR-V and of binary IR."""

    code: str | bytes
    reflection: dict[str, Any]


class Module:
    """A program with some of its options set. Each compute entry point is an attribute, and `module[name]`."""

    def __init__(self, source: Source, options: Mapping[str, OptionValue]) -> None:
        self._source = source
        self._options = dict(options)
        self._kernels: dict[str, Kernel] | None = None
        try:
            entries = self._reflect()["entry_points"]
        except CompileError:
            # A launch may still give what it lacks.
            listed = _options.parse(source.options).values()
            if any(it.type and it.default is None and self._options.get(it.name) is None for it in listed):
                return
            raise
        names = [entry["name"] for entry in entries if entry["stage"] == "Compute"]
        self._kernels = {name: Kernel(source, name, self._options) for name in names}
        # As plain attributes they cost a launch nothing, and they hide any method of their name.
        vars(self).update({name: kernel for name, kernel in self._kernels.items() if not name.startswith("_")})

    def __getitem__(self, name: str) -> Kernel:
        if self._kernels is None:
            return Kernel(self._source, name, self._options)
        if name not in self._kernels:
            raise KeyError(f"no compute entry point is named {name!r}; the module has {list(self._kernels)}")
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return vars(self).setdefault(name, self[name])  # type: ignore[no-any-return]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __repr__(self) -> str:
        return f"<kiln.Module {', '.join(self._kernels or ())}>"

    def _reflect(self) -> dict[str, Any]:
        reflection: dict[str, Any] = json.loads(self._source.reflect(self._options))
        return reflection

    @cached_property
    def reflection(self) -> dict[str, Any]:
        """The interface as the source declares it, in the form of `kreflect`."""
        return self._reflect()

    @cached_property
    def options(self) -> Mapping[str, Option]:
        """All that a keyword can set."""
        return dict(_options.parse(self._source.options))

    def specialize(self, **options: OptionValue) -> "Module":
        """The same program, with these options set too. What has been read and compiled is shared."""
        return Module(self._source, self._options | options)

    def dtype(self, name: str, length: int | None = None) -> np.dtype[Any]:
        """The structured dtype of a struct, or of the elements of a buffer or a pipe, with the source's offsets.

        `length` is for a struct that ends with a run-time array.
        """
        found = _layout.find_type(self._reflect(), name)
        if found is None:
            raise bad_request(f"no struct, buffer or pipe of the interface is named `{name}`", "E0870")
        return _layout.dtype_of(found, length)

    def generate(self, target: str) -> Output:
        """The code for a target of `kiln --emit`, such as `spirv`, `wgsl`, `glsl` or `ptx`."""
        code, reflection = self._source.generate(self._options, target)
        is_binary = code.startswith(b"\x03\x02\x23\x07") or target == "binary-ir"
        return Output(code if is_binary else code.decode(), json.loads(reflection))


def load(
    *paths: Path,
    device: object = None,
    defines: Mapping[str, OptionValue] | None = None,
    modules: Iterable[Path] | Path = (),
    sources: Mapping[str, str | bytes] | None = None,
    lang: Language | None = None,
    optimize: Literal[0, 1, 2] | None = None,
    bounds: Literal["safe", "unchecked"] | None = None,
    print: Literal["buffer", "native", "off"] | None = None,
    arch: str | None = None,
    flags: Iterable[Path] = (),
    timeout: float | None = None,
    subgroup_size: int | None = None,
    step_budget: int | None = None,
    ignore_races: bool = False,
    print_buffer: int | None = None,
    capacities: Mapping[str, int] | None = None,
    **options: OptionValue,
) -> Module:
    """Reads files of NZSL, WGSL, WESL, GLSL, SPIR-V or IR, and links them. Raises `CompileError`.

    device: `cpu`, `vulkan`, `webgpu`, `cuda`, `cuda:1`, `opencl` or `opengl`. By default it is that of each launch's
        tensors, and `cpu`, the interpreter, for NumPy.
    defines, options: values of options, overrides and macros.
    modules: folders or files to import from. sources: more such files, by their names, from memory.
    flags: any flags of the `kiln` tool. The other keywords mean what the flags of `krun` with their names do.
    """
    return _open(**locals(), texts=[])


def compile(
    source: str | bytes,
    lang: Language | None = None,
    *,
    name: str = "<string>",
    device: object = None,
    defines: Mapping[str, OptionValue] | None = None,
    modules: Iterable[Path] | Path = (),
    sources: Mapping[str, str | bytes] | None = None,
    optimize: Literal[0, 1, 2] | None = None,
    bounds: Literal["safe", "unchecked"] | None = None,
    print: Literal["buffer", "native", "off"] | None = None,
    arch: str | None = None,
    flags: Iterable[Path] = (),
    timeout: float | None = None,
    subgroup_size: int | None = None,
    step_budget: int | None = None,
    ignore_races: bool = False,
    print_buffer: int | None = None,
    capacities: Mapping[str, int] | None = None,
    **options: OptionValue,
) -> Module:
    """As `load`, for text or SPIR-V in memory. `name` is for messages, and without `lang` tells the language."""
    keywords = {key: value for key, value in locals().items() if key not in ("source", "name")}
    return _open(**keywords, paths=(), texts=[(name, _encode(source))])


def _open(*, options: dict[str, OptionValue], defines: Mapping[str, OptionValue] | None, **given: Any) -> Module:
    names = [*map(os.fspath, given["paths"]), *(name for name, _ in given["texts"])]
    if not names:
        raise bad_request("there is no file to load")
    keywords = {"--lang": "lang", "-O": "optimize", "--bounds": "bounds", "--print": "print", "--arch": "arch"}
    flags = [f"{flag}={given[keyword]}" for flag, keyword in keywords.items() if given[keyword] is not None]
    # Only a file's extension tells the stage of GLSL, and what Python runs is a kernel.
    is_glsl = given["lang"] in ("glsl", "vulkan", "opengl") or all(name.endswith(".glsl") for name in names)
    if is_glsl and not any(name.endswith((".vert", ".frag")) for name in names):
        flags.append("--stage=comp")
    request = given | {
        "flags": [*flags, *_listed(given["flags"])],
        "modules": _listed(given["modules"]),
        "sources": [(name, _encode(text)) for name, text in (given["sources"] or {}).items()],
        "capacities": list((given["capacities"] or {}).items()),
        "device": None if given["device"] is None else str(given["device"]),
        "has_level": given["optimize"] is not None,
        "has_safe_bounds": given["bounds"] == "safe",
        "has_arch": given["arch"] is not None,
    }
    return Module(Source(request), {**(defines or {}), **options})


def _listed(paths: Iterable[Path] | Path) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def _encode(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else bytes(memoryview(text))
