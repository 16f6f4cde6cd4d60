"""Reads a shader's interface from naga's module, from SPIR-V and from a reflection, into one form that can be compared.

An interface is a set of facts. A buffer is the list of its scalars and vectors, each with its offset and with the
lengths and strides of the arrays and matrices round it, so the names and wrappers that a target needs do not count.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

# What has no fixed shape here: JSON from naga or from Kiln.
Json = Any


@dataclass(frozen=True, order=True)
class Fact:
    """`kind` is entry, input, output or resource."""

    kind: str
    place: str
    words: tuple[str, ...]


def entry_point(name: str, stage: str, workgroup_size: Iterable[object]) -> Fact:
    size = "x".join(map(str, workgroup_size)) if stage == "Compute" else ""
    return Fact("entry", name, (f"{stage} {size}".strip(),))


def varying(kind: str, stage: str, name: str, value: str, slot: dict[str, Json]) -> Fact:
    """`slot` has `location`, `blend_source`, `interpolation` and `sampling`; None stands for the default."""
    words = [value]
    if (stage, kind) in (("Vertex", "output"), ("Fragment", "input")):
        words.append(slot["interpolation"] or ("Perspective" if value.startswith("f") else "Flat"))
        words += [slot["sampling"]] if slot["sampling"] in ("Centroid", "Sample") else []
    second = ", second source" if slot["blend_source"] else ""
    return Fact(kind, f"{stage} {name}, location {slot['location']}{second}", tuple(words))


def built_in_output(stage: str, name: str, built_in: str) -> Fact:
    return Fact("output", f"{stage} {name}", (built_in,))


def resource(binding: Iterable[object] | None, space: str, contents: Iterable[str]) -> Fact:
    return Fact("resource", ".".join(map(str, binding)) if binding else "immediate", (space, *contents))


def texture(dimension: str, arrayed: bool, multisampled: bool, texels: str) -> str:
    return f"{dimension}{' array' * arrayed}{' multisampled' * multisampled} of {texels}"


def repeated(length: object, stride: object = None) -> str:
    """Goes after each part of an array's element. A run-time array has no length; one of resources, no stride."""
    return f"[{length or ''}{f' by {stride}' if stride else ''}]"


def texel_format(name: str) -> str:
    """One spelling for naga's `Rgba16Float`, SPIR-V's `Rgba16f` and WebGPU's `rgba16float`."""
    name = name.lower()
    for long, short in (
        ("rg11b10ufloat", "r11fg11fb10f"),
        ("float", "f"),
        ("uint", "ui"),
        ("sint", "i"),
        ("unorm", ""),
    ):
        name = name.replace(long, short)
    return name


def from_naga(module: Json) -> set[Fact]:
    """`module` is what wesl-reference prints."""
    lanes = {"Bi": 2, "Tri": 3, "Quad": 4}
    letters = {"Float": "f", "Uint": "u", "Sint": "i", "Bool": "b"}

    def inner(handle: int) -> tuple[str, Json]:
        ((kind, fields),) = module["types"][handle]["inner"].items()
        return kind, fields

    def scalar(fields: Json) -> str:
        return f"{letters[fields['kind']]}{fields['width'] * 8}"

    def value(handle: int) -> str:
        kind, fields = inner(handle)
        return f"{scalar(fields['scalar'])}x{lanes[fields['size']]}" if kind == "Vector" else scalar(fields)

    def parts(handle: int, offset: int = 0, arrays: str = "") -> Iterator[str]:
        kind, fields = inner(handle)
        if kind == "Struct":
            for member in fields["members"]:
                yield from parts(member["ty"], offset + member["offset"], arrays)
        elif kind in ("Array", "BindingArray"):
            length = None if fields["size"] == "Dynamic" else fields["size"]["Constant"]
            yield from parts(fields["base"], offset, arrays + repeated(length, fields.get("stride")))
        elif kind == "Matrix":
            rows = lanes[fields["rows"]]
            columns = repeated(lanes[fields["columns"]], fields["scalar"]["width"] * (2 if rows == 2 else 4))
            yield f"{scalar(fields['scalar'])}x{rows}{arrays}{columns} at {offset}"
        elif kind == "Image":
            ((role, details),) = fields["class"].items()
            if role == "Storage":
                texels = f"{texel_format(details['format'])} {access(details['access'])}"
            else:
                texels = "depth" if role == "Depth" else f"{letters[details['kind']]}32"
            yield texture(fields["dim"], fields["arrayed"], details.get("multi", False), texels) + arrays
        elif kind == "Sampler":
            yield f"sampler{' comparison' * fields['comparison']}{arrays}"
        else:
            yield f"{value(handle)}{arrays} at {offset}"

    def access(flags: str) -> str:
        return "Read" * ("LOAD" in flags) + "Write" * ("STORE" in flags)

    def varyings(kind: str, entry: Json, item: Json) -> Iterator[Fact]:
        if not item["binding"]:
            for member in inner(item["ty"])[1]["members"]:
                yield from varyings(kind, entry, member)
        elif slot := item["binding"].get("Location"):
            slot = slot | {"blend_source": slot["blend_src"]}
            yield varying(kind, entry["stage"], entry["name"], value(item["ty"]), slot)
        elif kind == "output":
            yield built_in_output(entry["stage"], entry["name"], variant(item["binding"]["BuiltIn"]))

    facts: set[Fact] = set()
    for entry in module["entry_points"]:
        facts.add(entry_point(entry["name"], entry["stage"], entry["workgroup_size"]))
        for argument in entry["arguments"]:
            facts.update(varyings("input", entry, argument))
        if entry["result"]:
            facts.update(varyings("output", entry, entry["result"]))
    for variable in module["globals"]:
        space, binding = variant(variable["space"]), variable["binding"]
        if space == "Storage":
            space += " " + access(variable["space"]["Storage"]["access"])
        if binding or space == "Immediate":
            facts.add(resource(binding and (binding["group"], binding["binding"]), space, parts(variable["ty"])))
    return facts


def variant(value: Json) -> str:
    """The name of a Rust enum's variant, as serde writes it with or without fields."""
    return value if isinstance(value, str) else str(next(iter(value)))


def from_reflection(reflection: Json) -> set[Fact]:
    def value(ty: Json) -> str:
        return f"{ty['scalar'].lower()}x{ty['lanes']}" if ty["kind"] == "vector" else str(ty["scalar"].lower())

    def parts(ty: Json, offset: int = 0, arrays: str = "") -> Iterator[str]:
        if ty["kind"] == "struct":
            for member in ty["members"]:
                yield from parts(member["type"], offset + member["offset"], arrays)
        elif ty["kind"] == "array":
            yield from parts(ty["element"], offset, arrays + repeated(ty["length"], ty["stride"]))
        elif ty["kind"] == "matrix":
            yield f"{ty['scalar'].lower()}x{ty['rows']}{arrays}{repeated(ty['columns'], ty['stride'])} at {offset}"
        elif ty["kind"] == "texture":
            image, role = ty["texture"], variant(ty["texture"]["class"])
            if role == "Storage":
                _, access, name = image["class"][role]
                texels = f"{texel_format(name)} {access}"
            else:
                texels = image["class"][role].lower() if role == "Sampled" else role.lower()
            yield texture(image["dimension"], image["arrayed"], image["multisampled"], texels) + arrays
        elif ty["kind"] == "sampler":
            yield f"sampler{' comparison' * ty['comparison']}{arrays}"
        else:
            yield f"{value(ty)}{arrays} at {offset}"

    facts: set[Fact] = set()
    for entry in reflection["entry_points"]:
        stage, name = entry["stage"], entry["symbol"]
        facts.add(entry_point(name, stage, entry["workgroup_size"] or ()))
        facts.update(varying("input", stage, name, value(item["type"]), item["slot"]) for item in entry["inputs"])
        for item in entry["outputs"]:
            if (slot := variant(item["slot"])) == "Location":
                facts.add(varying("output", stage, name, value(item["type"]), item["slot"][slot]))
            else:
                facts.add(built_in_output(stage, name, slot))
    for item in reflection["resources"]:
        space, binding = variant(item["space"]).replace("PushConstant", "Immediate"), item["binding"]
        if space == "Storage":
            space += " " + item["space"]["Storage"]
        facts.add(resource(binding and (binding["set"], binding["binding"]), space, parts(item["type"])))
    return facts


def from_spirv(assembly: str) -> set[Fact]:
    """`assembly` is from `spirv-dis --raw-id`."""
    definitions: dict[str, list[str]] = {}
    # By id, or by a struct's id and a member's number.
    decorations: dict[str | tuple[str, int], dict[str, str]] = defaultdict(dict)
    entries: list[list[str]] = []
    sizes: dict[str, list[str]] = {}
    for line in assembly.partition(" = OpFunction ")[0].splitlines():
        match line.split():
            case [result, "=", *definition]:
                definitions[result] = definition
            case ["OpDecorate", target, name, *values]:
                decorations[target][name] = " ".join(values)
            case ["OpMemberDecorate", target, member, name, *values]:
                decorations[target, int(member)][name] = " ".join(values)
            case ["OpEntryPoint", *operands]:
                entries.append(operands)
            case ["OpExecutionMode", function, "LocalSize", *size]:
                sizes[function] = size

    def value(ty: str) -> str:
        match definitions[ty]:
            case ["OpTypeVector", scalar, lanes]:
                return f"{value(scalar)}x{lanes}"
            case ["OpTypeInt", bits, signed]:
                return f"{'ui'[int(signed)]}{bits}"
            case ["OpTypeFloat", bits]:
                return f"f{bits}"
        return " ".join(definitions[ty])

    def parts(ty: str, outer: dict[str, str], offset: int = 0, arrays: str = "") -> Iterator[str]:
        """`outer` has the decorations of the member or variable that has this type."""
        match definitions[ty]:
            case ["OpTypeStruct", *members]:
                for index, member in enumerate(members):
                    own = decorations[ty, index]
                    yield from parts(member, own, offset + int(own["Offset"]), arrays)
            case ["OpTypeArray" | "OpTypeRuntimeArray", element, *length]:
                array = repeated(length and definitions[length[0]][2], decorations[ty].get("ArrayStride"))
                yield from parts(element, outer, offset, arrays + array)
            case ["OpTypeMatrix", column, columns]:
                order = " by rows" * ("RowMajor" in outer)
                yield f"{value(column)}{arrays}{repeated(columns, outer['MatrixStride'])}{order} at {offset}"
            case ["OpTypeImage", scalar, dimension, depth, arrayed, multisampled, sampled, name]:
                if sampled == "2":
                    texels = f"{texel_format(name)} {access(outer)}"
                else:
                    texels = "depth" if depth == "1" else value(scalar)
                yield texture(re.sub(r"(\d)D", r"D\1", dimension), arrayed == "1", multisampled == "1", texels) + arrays
            case ["OpTypeSampler"]:
                yield "sampler" + arrays
            case _:
                yield f"{value(ty)}{arrays} at {offset}"

    def access(own: dict[str, str]) -> str:
        return "Read" * ("NonReadable" not in own) + "Write" * ("NonWritable" not in own)

    def chosen(own: dict[str, str], **meanings: str) -> str | None:
        return next((meaning for name, meaning in meanings.items() if name in own), None)

    facts: set[Fact] = set()
    for model, function, quoted, *variables in entries:
        stage, name = model.removeprefix("GL"), quoted.strip('"')
        facts.add(entry_point(name, stage, sizes.get(function, ())))
        for variable in variables:
            _, space, ty = definitions[definitions[variable][1]]
            own = decorations[variable]
            if "Location" in own:
                slot = {
                    "location": own["Location"],
                    "blend_source": own.get("Index") == "1",
                    "interpolation": chosen(own, Flat="Flat", NoPerspective="Linear"),
                    "sampling": chosen(own, Centroid="Centroid", Sample="Sample"),
                }
                facts.add(varying(space.lower(), stage, name, value(ty), slot))
            elif space == "Output":
                facts.add(built_in_output(stage, name, own["BuiltIn"]))
            elif space == "PushConstant":
                facts.add(resource(None, "Immediate", parts(ty, own)))
            elif "Binding" in own:
                space = {"UniformConstant": "Handle", "StorageBuffer": f"Storage {access(own)}"}.get(space, space)
                facts.add(resource((own["DescriptorSet"], own["Binding"]), space, parts(ty, own)))
    return facts


def without_comparisons(facts: set[Fact]) -> set[Fact]:
    """SPIR-V has one type for both kinds of sampler."""
    return {
        Fact(fact.kind, fact.place, tuple(word.replace(" comparison", "") for word in fact.words)) for fact in facts
    }


def difference(expected: set[Fact], found: set[Fact], may_lack: Callable[[Fact], bool] = lambda _: False) -> str:
    """The first way in which `found` is not `expected`; empty if there is none."""
    missing = sorted(expected - found)
    for fact in sorted(found - expected):
        for other in missing:
            if (other.kind, other.place) == (fact.kind, fact.place):
                pairs = zip((*fact.words, "nothing more"), (*other.words, "nothing more"), strict=False)
                has, wanted = next(pair for pair in pairs if pair[0] != pair[1])
                return f"{fact.kind} {fact.place} has {has}, not {wanted}"
        return f"{fact.kind} {fact.place} is new: {fact.words[0]}"
    return next((f"{fact.kind} {fact.place} is lost: {fact.words[0]}" for fact in missing if not may_lack(fact)), "")
