"""What `Launch.tune` and `Launch.profile` give."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ._errors import bad_request
from ._native import Kernel, Launch
from ._options import OptionValue

# The values to try for each option, in every combination; or the combinations themselves.
Choices: TypeAlias = Mapping[str, Iterable[OptionValue]] | Iterable[Mapping[str, OptionValue]]


@dataclass(frozen=True)
class Trial:
    """One choice of options. `launch` and `kernel` have them set, and the box of merged invocations too."""

    options: dict[str, OptionValue]
    merge: tuple[int, int, int] | None
    launch: Launch = field(repr=False)
    kernel: Kernel = field(repr=False)
    seconds: float | None = None
    registers: int | None = None
    local_bytes: int | None = None
    shared_bytes: int | None = None
    occupancy: int | None = None
    error: Exception | None = None
    # It ran, but gave other values than the first, or failed an assert.
    is_wrong: bool = False


@dataclass(frozen=True)
class Ranking:
    """The right trials from the fastest down, and then the others. As a string it is a table."""

    trials: tuple[Trial, ...]

    @property
    def best(self) -> Trial:
        return self.trials[0]

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, rank: int) -> Trial:
        return self.trials[rank]

    def __str__(self) -> str:
        def row(trial: Trial) -> str:
            settings = [f"{name}={value}" for name, value in trial.options.items()]
            settings += [f"merge={trial.merge}"] if trial.merge else []
            if trial.seconds is not None:
                return f"{trial.seconds * 1e3:10.4f} ms  {' '.join(settings)}"
            reason = str(trial.error).partition("\n")[0]
            return f"{'wrong' if trial.is_wrong else 'failed':>13}  {' '.join(settings)}: {reason}"

        return "\n".join(map(row, self.trials))


def rows_of(choices: Choices | None) -> list[dict[str, OptionValue]]:
    if isinstance(choices, Mapping):
        rows = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    else:
        rows = [{}] if choices is None else [dict(row) for row in choices]
    if not rows:
        raise bad_request("there is no choice of options to try")
    return rows


def ranking_of(trials: list[Trial]) -> Ranking:
    """Raises the first one's error if none was right."""
    ranked = sorted(trials, key=lambda trial: (trial.seconds is None, trial.seconds))
    if ranked[0].error:
        raise ranked[0].error
    return Ranking(tuple(ranked))


@dataclass(frozen=True)
class Counts:
    """Sectors of 32 bytes in buffers, passes through workgroup memory, divergent branches and the mean active lanes."""

    loaded: int
    loaded_ideal: int
    stored: int
    stored_ideal: int
    wavefronts: int
    conflicts: int
    divergent: int
    lanes: float


@dataclass(frozen=True)
class LineCounts(Counts):
    file: str | None
    line: int | None
    source: str


@dataclass(frozen=True)
class Profile:
    """The lines that reach memory or diverge. As a string it is the table of `krun --profile`."""

    lines: tuple[LineCounts, ...]
    total: Counts
    table: str = field(repr=False)

    def __str__(self) -> str:
        return self.table


def profile_of(table: str, counted: str) -> Profile:
    def line(place: list[Any] | None, source: str, counts: dict[str, Any]) -> LineCounts:
        file, number = place or (None, None)
        return LineCounts(**counts, file=file, line=number, source=source)

    lines, total = json.loads(counted)
    return Profile(tuple(line(*item) for item in lines), Counts(**total), table)
