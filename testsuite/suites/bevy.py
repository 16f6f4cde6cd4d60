#!/usr/bin/env python3
"""Compiles Bevy's WESL shaders (bevyengine/bevy) with kiln, with the flags in bevy.tsv, and draws with some.

The reference is the crate `wesl`, with naga reading its output. Each of Kiln's outputs must be valid and have the
reference's interface, and each picture must be the reference's. The first run builds the reference, with cargo.
"""

from __future__ import annotations

import json
import random
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import interfaces
from bevy_scenes import SCENES, Scene
from common import (
    NOT_APPLICABLE,
    OK,
    Judges,
    Row,
    Verdict,
    arguments,
    beside,
    conclude,
    extract,
    first_error,
    has_failed,
    in_parallel,
    kiln,
    kiln_verdict,
    report,
    require,
    run,
    write,
)
from interfaces import Fact, Json

COMMIT = "4805ca792c3e94eef07afd6fa9a2712f388c9a67"
HERE = Path(__file__).resolve().parent
COLUMNS = ("reference", "spirv", "reflection", "wgsl", "wgpu", "picture")
ENTRY_POINT = re.compile(r"@(vertex|fragment|compute|mesh|task)\b")
# By what the reference's output has.
SET_ASIDE = {"ray queries": r"\b(ray_query|acceleration_structure)\b", "mesh stages": r"@(mesh|task)\b"}
ONLY_IN_WGPU = re.compile(r"\b(binding_array|[iuf]64|r64uint|textureAtomic\w+|rg16float, read_write)\b")
# What `--random` may give each constant.
CONSTANTS = {
    "MATERIAL_BIND_GROUP": (2, 3),
    "MAX_CASCADES_PER_LIGHT": (1, 4),
    "MAX_DIRECTIONAL_LIGHTS": (1, 10),
    "MAX_RECT_LIGHTS": (1, 8),
    "PER_OBJECT_BUFFER_BATCH_SIZE": (1, 93),
    "SAMPLES_PER_SLICE_SIDE": (2, 3),
    "SCREEN_SPACE_SPECULAR_TRANSMISSION_BLUR_TAPS": (4, 8, 32),
    "SHADOW_SAMPLES": (1, 4),
    "SLICE_COUNT": (1, 3, 9),
    "SORTED_FRAGMENT_MAX_COUNT": (1, 8),
    "TONEMAPPING_LUT_SAMPLER_BINDING_INDEX": (19, 61),
    "TONEMAPPING_LUT_TEXTURE_BINDING_INDEX": (18, 60),
    "WORLD_CACHE_SIZE": (1024, 1048576),
}
PICTURE_SIZE = "64x64"
# In steps of 255: Kiln may order float arithmetic otherwise than naga does.
TOLERANCE = 1
FEWEST_COLOURS = 500


@dataclass(frozen=True)
class Case:
    """Each flag is `NAME` or `NAME=VALUE`. `label` tells the cases of one file apart."""

    file: str
    flags: tuple[str, ...]
    label: str

    @property
    def name(self) -> str:
        return f"{self.file}:{self.label}"


@dataclass(frozen=True)
class Linked:
    """What the reference made of a case."""

    wgsl: str
    module: Json

    @property
    def program(self) -> tuple[str, ...]:
        """The same for equal programs, whose modules the reference puts in any order."""
        return tuple(sorted(self.wgsl.splitlines()))


def defines(flags: Iterable[str]) -> list[str]:
    return [word for flag in flags for word in ("-D", flag if "=" in flag else f"{flag}=true")]


def without_comments(source: Path) -> str:
    return re.sub(r"//.*", "", source.read_text())


def read_table() -> list[Case]:
    lines = [line.split("\t") for line in (HERE / "bevy.tsv").read_text().splitlines() if not line.startswith("#")]
    return [Case(file, tuple(" ".join(flags).split()), label) for file, label, *flags in lines]


def build_reference(scratch: Path) -> Path:
    manifest, target = HERE / "wesl-reference/Cargo.toml", scratch / "reference"
    # The crate `wesl` asks for a newer Rust than it needs.
    flags = ["--quiet", "--release", "--locked", "--ignore-rust-version"]
    command: list[str | Path] = ["cargo", "build", *flags, "--manifest-path", manifest, "--target-dir", target]
    if subprocess.run(command, check=False).returncode:
        raise SystemExit("cannot build the reference")
    return target / "release/wesl-reference"


def compared(expected: set[Fact], found: set[Fact], may_lack: Callable[[Fact], bool] = lambda _: False) -> Verdict:
    difference = interfaces.difference(expected, found, may_lack)
    return Verdict("wrong", difference) if difference else OK


class Suite:
    def __init__(self, git_dir: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.tree = scratch / "tree"
        self.files = extract(git_dir, COMMIT, lambda path: path.endswith(".wesl"), self.tree)
        # Bevy pastes a format into this one before it links it.
        template = self.tree / "crates/bevy_core_pipeline/src/mip_generation/downsample.wesl"
        template.write_text(template.read_text().replace("##TEXTURE_FORMAT##", "rgba16float"))
        crates = sorted({file.split("/")[1] for file in self.files if file.startswith("crates/")})
        packages = [str(self.tree / "assets"), *(f"{crate}={self.tree}/crates/{crate}/src" for crate in crates)]
        self.packages = [word for package in packages for word in ("-M", package)]
        self.reference = build_reference(scratch)

    def output(self, case: Case, suffix: str) -> Path:
        path = beside(self.scratch / "out" / case.file, f".{case.label}{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def inputs(self, case: Case) -> list[str]:
        """The same for Kiln and for the reference."""
        return [str(self.tree / case.file), *self.packages, *defines(case.flags)]

    def link(self, case: Case) -> Linked | Verdict:
        wgsl = self.output(case, ".reference.wgsl")
        status, text = run(self.reference, *self.inputs(case), "-o", wgsl)
        if status:
            return Verdict("refused", first_error(text))
        module = json.loads(text)
        return Linked(wgsl.read_text(), module) if module["entry_points"] else Verdict("refused", "no entry point")

    def vary(self, known: dict[Case, Linked], tries: int, seed: int) -> list[Case]:
        """Cases made from the known ones of each file, by turning on or off the flags that its modules mention."""
        cases: list[Case] = []
        for file in sorted({case.file for case in known}):
            bases = [case for case in known if case.file == file]
            sources = {source for case in bases for source in known[case].module["sources"]}
            text = "".join(without_comments(Path(source)) for source in sources)
            conditions = " ".join(re.findall(r"@(?:el)?if\s*\(([\w\s!&|()]*)\)", text))
            switches = set(re.findall(r"\b[A-Z]\w*", conditions))
            needed = set(re.findall(r"\bconstants::(\w+)", text)) - switches
            generator = random.Random(f"{seed} {file}")
            seen = {case.flags for case in bases}
            for number in range(tries):
                names = {flag.partition("=")[0] for flag in generator.choice(bases).flags}
                # Few sets that are wholly random make a valid program of a large shader.
                chance = generator.choice((0.05, 0.15, 0.5))
                names ^= {name for name in sorted(switches) if generator.random() < chance}
                flags = tuple(
                    f"{name}={generator.choice(CONSTANTS[name])}" if name in CONSTANTS else name
                    for name in sorted(names | needed)
                )
                if flags not in seen:
                    seen.add(flags)
                    cases.append(Case(file, flags, f"random-{seed}-{number}"))
        return cases

    def compile(self, case: Case, linked: Linked) -> Row:
        """Leaves spirv-val and Tint for later, as they are run for many files at once."""
        expected = interfaces.from_naga(linked.module)
        inputs = self.inputs(case)
        row = {"reference": OK}

        # The SPIR-V, and so its reflection, may lack a resource that only dead code uses. The WGSL keeps it.
        spirv, reflection = self.output(case, ".spv"), self.output(case, ".json")
        row["spirv"] = kiln(*inputs, "-o", spirv, "--reflect", reflection)
        if row["spirv"] == OK:
            found = interfaces.from_spirv(run("spirv-dis", "--raw-id", "--no-color", spirv)[1])
            row["spirv"] = compared(interfaces.without_comparisons(expected), found, lambda it: it.kind == "resource")
            described = interfaces.from_reflection(json.loads(reflection.read_text()))
            places = {fact.place for fact in found}
            row["reflection"] = compared(expected, described, lambda it: it.place not in places)

        def wgsl(suffix: str, dialect: str, may_lack: Callable[[Fact], bool]) -> Verdict:
            output = self.output(case, suffix)
            verdict = kiln(*inputs, "-o", output, "--dialect", dialect, "--push-constants", "immediate")
            if verdict != OK:
                return verdict
            # naga has subgroups without being asked, and refuses to be asked.
            for_naga = write(beside(output, ".naga.wgsl"), output.read_bytes().replace(b"enable subgroups;", b""))
            status, text = run(self.reference, for_naga)
            if status:
                return Verdict("invalid", f"naga: {first_error(text)}")
            return compared(expected, interfaces.from_naga(json.loads(text)), may_lack)

        row["wgpu"] = wgsl(".wgpu.wgsl", "wgpu", lambda _: False)
        if not ONLY_IN_WGPU.search(linked.wgsl):
            # The standard dialect leaves out the inputs that a fragment stage never reads.
            row["wgsl"] = wgsl(".wgsl", "standard", lambda it: it.kind == "input" and it.place.startswith("Fragment"))
        return row

    def judge(self, rows: dict[Case, Row]) -> None:
        judges = Judges(self.scratch)
        for column, suffix in (("spirv", ".spv"), ("wgsl", ".wgsl")):
            outputs = {self.output(case, suffix): row for case, row in rows.items() if row.get(column) == OK}
            for file, complaint in judges.complaints(column, list(outputs)).items():
                if complaint:
                    outputs[file][column] = Verdict("invalid", complaint)

    def draw(self, name: str, scene: Scene) -> Row:
        """Kiln's code draws on wgpu and on Vulkan; the reference's WGSL, as it is, on wgpu."""
        folder = self.scratch / "pictures" / name
        sources = [self.tree / file for file in scene.files]
        if scene.vertex_stage:
            sources.insert(0, write(folder / "vertex.wgsl", scene.vertex_stage.encode()))
        code = scene.vertex_stage
        for file in scene.files:
            linked = self.link(Case(file, tuple(scene.flags.split()), f"picture-{name}"))
            if isinstance(linked, Verdict):
                return {"reference": linked}
            code += linked.wgsl
        reference = write(folder / "reference.wgsl", code.encode())

        command: list[str | Path] = ["krun", *sources, *self.packages, *defines(scene.flags.split())]
        command += ["--message-format", "short", "--draw", PICTURE_SIZE, "--blend", "--show", "color"]
        for flag, values in (("--bind", scene.binds), ("--vertex", scene.vertices)):
            for target, value in values.items():
                data = value if isinstance(value, str) else write(folder / f"{target}.json", json.dumps(value).encode())
                command += [flag, f"{target}={data}"]

        pictures: dict[str, list[tuple[int, ...]]] = {}
        devices: dict[str, Sequence[str | Path]] = {
            "reference": ("webgpu", "--code", reference),
            "webgpu": ("webgpu",),
            "vulkan": ("vulkan",),
        }
        for drawer, device in devices.items():
            status, text = run(*command, "--device", *device, "-o", folder / f"{drawer}.png", timeout=300)
            if (verdict := kiln_verdict(status, text)) != OK:
                return {"reference": OK, "picture": Verdict(verdict.kind, f"{drawer}: {verdict.detail}")}
            lines = json.loads(text.splitlines()[-1])
            pictures[drawer] = [tuple(round(channel * 255) for channel in pixel) for line in lines for pixel in line]

        expected = pictures.pop("reference")
        if (colours := len(set(expected))) < FEWEST_COLOURS:
            return {"reference": Verdict("wrong", f"the picture has only {colours} colours")}
        for drawer, picture in pictures.items():
            pairs = zip(picture, expected, strict=True)
            error = max(abs(a - b) for ours, theirs in pairs for a, b in zip(ours, theirs, strict=True))
            if error > TOLERANCE:
                return {"reference": OK, "picture": Verdict("wrong", f"{drawer} is off by {error} of 255")}
        return {"reference": OK, "picture": OK}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--random", type=int, default=0, metavar="N", help="also try N random sets of flags a file")
    parser.add_argument("--seed", type=int, default=0, help="for --random")
    options = parser.parse_args()
    require("cargo", "kiln", "krun", "spirv-dis", "spirv-val", "tint-check")
    suite = Suite(options.git_dir, options.scratch)

    table = [case for case in read_table() if re.search(options.only, case.name)]
    links = dict(zip(table, in_parallel(suite.link, table), strict=True))
    rows = {case: {"reference": link} for case, link in links.items() if isinstance(link, Verdict)}
    taken = {case: link for case, link in links.items() if isinstance(link, Linked)}

    if options.random:
        tried = suite.vary(taken, options.random, options.seed)
        programs = {link.program for link in taken.values()}
        for case, link in zip(tried, in_parallel(suite.link, tried), strict=True):
            if isinstance(link, Linked) and link.program not in programs:
                programs.add(link.program)
                taken[case] = link
        print(f"# of {len(tried)} random sets, the reference makes a new program of {len(taken.keys() - table)}")

    skipped: dict[str, str] = {}
    for reason, pattern in SET_ASIDE.items():
        aside = [case for case, link in taken.items() if re.search(pattern, link.wgsl)]
        skipped |= {case.name: reason for case in aside}
        taken = {case: link for case, link in taken.items() if case not in aside}
        for file in sorted({case.file for case in aside}):
            print(f"# set aside for {reason}: {file}")

    rows |= zip(taken, in_parallel(lambda case: suite.compile(case, taken[case]), taken), strict=True)
    suite.judge(rows)
    for case in filter(lambda case: has_failed(rows[case]), rows):
        write(suite.output(case, ".command"), " ".join(["kiln", *suite.inputs(case)]).encode() + b"\n")

    results = {case.name: row for case, row in rows.items()}
    for name, scene in SCENES.items():
        if re.search(options.only, test := f"{scene.files[-1]}:picture"):
            results[test] = suite.draw(name, scene)
    results = {test: dict.fromkeys(COLUMNS, NOT_APPLICABLE) | row for test, row in results.items()}
    report("bevy", options.scratch, COLUMNS, results, skipped)

    shaders = {file for file in suite.files if ENTRY_POINT.search(without_comments(suite.tree / file))}
    misses = [f"bevy.tsv lacks {file}" for file in sorted(shaders - {case.file for case in read_table()})]
    if failed := sum(map(has_failed, results.values())):
        misses.append(f"{failed} failed")
    conclude("bevy", results, misses)


if __name__ == "__main__":
    main()
