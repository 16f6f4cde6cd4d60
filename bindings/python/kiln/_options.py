"""A module's options, and how Python's values set them."""

import enum
import functools
import json
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ._errors import bad_request

# A string is an expression of the source's language, a sequence is a vector, and `None` leaves the option unset.
OptionValue: TypeAlias = bool | int | float | str | enum.Enum | Sequence[float] | None


@dataclass(frozen=True)
class Option:
    """What a keyword can set: an option, an override, a flag or a macro."""

    name: str
    kind: str
    type: str | None
    default: OptionValue
    variants: tuple[str, ...]


def parse(listed: str) -> dict[str, Option]:
    return {
        it["name"]: Option(it["name"], it["kind"], it["type"], it["default"], tuple(it.get("variants", ())))
        for it in json.loads(listed)
    }


def spell(name: str, type_name: str | None, value: object) -> str | None:
    """The value as `-D` takes it. A macro has no type."""
    match value:
        case enum.Enum():
            return value.name
        case None | str():
            return value
        case bool() | np.bool_():
            # To a preprocessor, `true` is a name like any other, and so zero.
            return str(bool(value)).lower() if type_name else str(int(value))
        case numbers.Integral():
            return str(int(value))
        case numbers.Real() if math.isfinite(value):
            return repr(float(value))
        case list() | tuple() | np.ndarray() if type_name:
            return f"{type_name}({', '.join(str(spell(name, type_name, part)) for part in value)})"
    raise bad_request(f"the option `{name}` cannot be {value!r}")


_parse_values = functools.lru_cache(maxsize=256)(json.loads)


def call_grid(
    grid: Callable[[dict[str, Any]], object], values: str, options: Mapping[str, Any], keywords: Mapping[str, Any]
) -> object:
    """`values` is JSON of what the options have come to. A vector stays as the caller gave it."""
    given = {**options, **keywords}
    for name, value in _parse_values(values).items():
        if given.get(name) is None or isinstance(given[name], str):
            given[name] = value
    return grid(given)
