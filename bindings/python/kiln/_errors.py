"""Diagnostics as data, and the exceptions and warnings that carry them."""

import json
import sys
import warnings
from dataclasses import dataclass
from types import FrameType
from typing import Any

# How many failed asserts the text of an exception lists. Its diagnostics have all.
MOST_SHOWN_ASSERTS = 20


@dataclass(frozen=True)
class Place:
    """A range of a source file. Lines and columns count from 1, and the end is just past the last character."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Note:
    """A further fact, if its severity is `note`, or advice, if that is `help`."""

    severity: str
    message: str
    place: Place | None = None


@dataclass(frozen=True)
class Diagnostic:
    """One error, warning or remark. `kiln.explain(code)` says more."""

    severity: str
    code: str
    message: str
    place: Place | None = None
    notes: tuple[Note, ...] = ()


class _Diagnosed(Exception):
    def __init__(self, text: str, diagnostics: tuple[Diagnostic, ...] = ()) -> None:
        super().__init__(text.rstrip())
        self.diagnostics = diagnostics


class Error(_Diagnosed):
    """Any failure of Kiln's. As a string it is what the tools would show, and `diagnostics` has the same as data."""


class CompileError(Error):
    """The source is wrong, or the target cannot express it."""


class RunError(Error):
    """A launch was refused, or has failed."""


class ArgumentError(RunError, TypeError, ValueError):
    """An argument is missing, or does not fit its parameter. Nothing has run."""


class RaceError(RunError):
    """The interpreter has found a data race."""


class AssertError(RunError, AssertionError):
    """Asserts in the kernel have failed. There is a diagnostic for each."""


class DeviceError(RunError):
    """The device is missing, has been lost, or has run out of time."""


class KilnWarning(_Diagnosed, UserWarning):
    """A warning or a remark."""


_CLASSES: dict[str, type[Error]] = {
    **dict.fromkeys(["E0850", "E0852", "E0854", "E0855"], DeviceError),
    **dict.fromkeys(["E0870", "E0871", "E0872", "E0873"], ArgumentError),
    "E0874": AssertError,
    "E0884": RaceError,
}


def error_for(text: str, listed: str) -> Error:
    """`listed` is the diagnostics as JSON. The first error chooses the class."""
    diagnostics = _parse(listed)
    code = next((it.code for it in diagnostics if it.severity.endswith("error")), "")
    return _CLASSES.get(code, RunError if code.startswith("E08") else CompileError)(text, diagnostics)


def misfit(name: str, problem: str) -> ArgumentError:
    return bad_request(f"cannot bind `{name}`: {problem}", "E0872")


def bad_request(message: str, code: str = "E0873") -> ArgumentError:
    return ArgumentError(f"error[{code}]: {message}", (Diagnostic("error", code, message),))


def assert_error(code: str, summary: str, asserts: list[tuple[str, tuple[str, int, int] | None]]) -> AssertError:
    diagnostics = tuple(Diagnostic("error", code, text, Place(*at, *at[1:]) if at else None) for text, at in asserts)
    lines = [f"{it.place}: {it.message}" if it.place else it.message for it in diagnostics[:MOST_SHOWN_ASSERTS]]
    return AssertError("\n".join([f"error[{code}]: {summary}", *lines]), diagnostics)


def warn(text: str, listed: str) -> None:
    warnings.warn(KilnWarning(text, _parse(listed)), stacklevel=_depth_of_caller())


def show(text: str) -> None:
    print(text, end="")


def _depth_of_caller() -> int:
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth


def _parse(listed: str) -> tuple[Diagnostic, ...]:
    def place(item: Any) -> Place | None:
        return Place(**item["place"]) if item["place"] else None

    def notes(item: Any) -> tuple[Note, ...]:
        return tuple(Note(note["severity"], note["message"], place(note)) for note in item["notes"])

    return tuple(
        Diagnostic(it["severity"], it["code"], it["message"], place(it), notes(it)) for it in json.loads(listed)
    )
