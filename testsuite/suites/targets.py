"""Takes shaders to SPIR-V, WGSL and PTX, and has each output judged."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import NOT_APPLICABLE, OK, Judges, Row, Verdict, beside, in_parallel, kiln

OUTPUT_SUFFIXES = {"spirv": ".out.spv", "wgsl": ".out.wgsl", "ptx": ".out.ptx"}
# Whether a verdict on a target is within a suite's bar.
Allowance = Callable[[str, Verdict], bool]


@dataclass(frozen=True)
class Shader:
    path: Path
    has_compute: bool
    flags: tuple[str, ...] = ()


def compile_and_judge(shaders: Sequence[Shader], target: str, judges: Judges) -> list[Verdict]:
    outputs = {shader: beside(shader.path, OUTPUT_SUFFIXES[target]) for shader in shaders}

    def emit(shader: Shader) -> Verdict:
        if target == "ptx" and not shader.has_compute:
            return NOT_APPLICABLE
        return kiln(shader.path, *shader.flags, "-o", outputs[shader])

    verdicts = dict(zip(outputs.values(), in_parallel(emit, shaders), strict=True))
    complaints = judges.complaints(target, [output for output, verdict in verdicts.items() if verdict == OK])
    verdicts |= {output: Verdict("invalid", complaint) for output, complaint in complaints.items() if complaint}
    return list(verdicts.values())


def compile_everywhere(shaders: Mapping[str, Shader], judges: Judges) -> dict[str, Row]:
    columns = {target: compile_and_judge(list(shaders.values()), target, judges) for target in OUTPUT_SUFFIXES}
    return {name: {target: cells[at] for target, cells in columns.items()} for at, name in enumerate(shaders)}


def print_refusals(rows: dict[str, Row], is_allowed: Allowance) -> None:
    """By message, where all quoted names count as one unless they name a feature."""
    groups: dict[tuple[bool, str], list[tuple[str, str]]] = defaultdict(list)
    for name, row in sorted(rows.items()):
        for target, verdict in row.items():
            if verdict.kind == "refused":
                names_feature = re.search(r"\[E04(12|21)\]", verdict.detail)
                message = verdict.detail if names_feature else re.sub(r"`[^`]*`", "`_`", verdict.detail)
                groups[is_allowed(target, verdict), message].append((name, target))
    for (allowed, message), members in sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1]))):
        names, targets = {name for name, _ in members}, dict.fromkeys(target for _, target in members)
        label = "allowed" if allowed else "NOT ALLOWED"
        print(f"# {len(names):5} {label} [{','.join(targets)}] {message} (such as {min(names)})")


def faults(rows: dict[str, Row], is_allowed: Allowance) -> list[str]:
    """How many verdicts of each kind miss the bar."""
    cells = (cell for row in rows.values() for cell in row.items())
    counts = Counter(verdict.kind for target, verdict in cells if not verdict.good and not is_allowed(target, verdict))
    return [f"{count} {kind}" for kind, count in sorted(counts.items())]
