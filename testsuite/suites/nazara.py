#!/usr/bin/env python3
"""Draws the Nazara engine's Phong and PBR materials on every device that draws, and in WebGL 2.

The scene is a tilted, rippled sheet with all of a material's maps, under a directional, a point and a spot light that
cast shadows. Each picture must be within two steps of 255 of Vulkan's.
"""

from __future__ import annotations

import json
import math
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import common

COMMIT = "7c156cc7fedca46aaa7723113d3304abed71466e"
SHADERS = "src/Nazara/Graphics/ShaderArchives/Shaders/"
BROWSE = Path(__file__).resolve().parent.parent / "web" / "browse.js"
SIZE, CELLS, TEXELS = 256, 8, 16
MOST_STEPS, LEAST_COLOURS = 2, 2000
DEVICES = {
    "vulkan": ["--device", "vulkan"],
    "opengl 450": ["--device", "opengl"],
    "opengl 330": ["--device", "opengl", "--glsl-version", "330"],
    "opengl 300es": ["--device", "opengl", "--glsl-version", "300es"],
    "cpu": [],
}
MAPS = {
    "PhongMaterial": ["BaseColor", "Alpha", "Emissive", "Normal", "Specular"],
    "PhysicallyBasedMaterial": ["BaseColor", "Alpha", "Emissive", "Normal", "Metallic", "Roughness"],
}
IDENTITY = [[float(row == column) for row in range(4)] for column in range(4)]
# From (0, 0, 2) along -z, with depths from 0 at 0.5 away to 1 at 10. The sheet more than fills the picture.
VIEW_PROJECTION = [[3.0, 0, 0, 0], [0, 3.0, 0, 0], [0, 0, -1.0526, -1.0], [0, 0, 1.579, 2.0]]
# The sheet's square onto the unit square, at depths round one half.
TO_SHADOW = [[0.45, 0, 0, 0], [0, 0.45, 0, 0], [0, 0, 0.05, 0], [0.5, 0.5, 0.5, 1.0]]
# By the member's name, whatever struct has it. All others are zero.
MEMBERS: dict[str, Any] = {
    "BaseColor": [0.9, 0.8, 0.7, 1],
    "AmbientColor": [0.6, 0.6, 0.7, 1],
    "EmissiveColor": [0.02, 0.0, 0.04, 1],
    "SpecularColor": [0.5, 0.5, 0.4, 1],
    "Shininess": 12,
    "MetallicFactor": 0.6,
    "RoughnessFactor": 0.9,
    "lightCount": 1,
    "cascadeCount": 1,
    "ambientFactor": 0.1,
    "diffuseFactor": 0.6,
    "radius": 4,
    "invRadius": 0.25,
    "innerAngle": 0.95,
    "outerAngle": 0.7,
    "size": [1, 1],
    "sizes": [1, 1],
    "eyePosition": [0, 0, 2],
    "worldMatrix": IDENTITY,
    "invWorldMatrix": IDENTITY,
    "viewProjMatrix": TO_SHADOW,
    "viewProjMatrices": TO_SHADOW,
}
OF_RESOURCE: dict[str, dict[str, Any]] = {
    "Viewer.viewerData": {"viewProjMatrix": VIEW_PROJECTION},
    "Scene.directionalLights": {"color": [0.9, 0.8, 0.6], "direction": [0.36, -0.48, -0.8]},
    "Scene.pointLights": {"color": [0.2, 0.5, 1.0], "position": [-0.4, 0.3, 1.5]},
    "Scene.spotLights": {"color": [1.0, 0.2, 0.2], "position": [0.5, -0.3, 1.0], "direction": [0, 0, -1]},
}


def encode(ty: dict[str, Any], value: Any, members: dict[str, Any], data: bytearray, offset: int) -> None:
    """Writes `value` as the reflected type. Every element of an array gets it, and a run-time array has one."""
    if ty["kind"] == "struct":
        for member in ty["members"]:
            encode(member["type"], members.get(member["name"]), members, data, offset + member["offset"])
    elif ty["kind"] == "array":
        for index in range(ty["length"] or 1):
            encode(ty["element"], value, members, data, offset + index * ty["stride"])
        data.extend(bytes(max(0, offset + (ty["length"] or 1) * ty["stride"] - len(data))))
    else:
        columns = value if ty["kind"] == "matrix" else [value if ty["kind"] == "vector" else [value]]
        for index, column in enumerate(columns if value is not None else []):
            packed = struct.pack(f"<{len(column)}{'f' if ty['scalar'] == 'F32' else 'I'}", *column)
            start = offset + index * ty.get("stride", 0)
            data.extend(bytes(max(0, start + len(packed) - len(data))))
            data[start : start + len(packed)] = packed


def texture(name: str, is_depth: bool) -> bytes:
    """Smooth, since devices filter with weights of eight bits."""
    places = [(x / TEXELS * math.tau, y / TEXELS * math.tau) for y in range(TEXELS) for x in range(TEXELS)]
    if is_depth:
        return b"".join(struct.pack("<f", float(math.sin(x) * math.cos(y) < 0.4)) for x, y in places)
    phase = len(name)

    def paint(x: float, y: float) -> Sequence[float]:
        if name == "Material.normalMap":
            return (0.5 + 0.1 * math.sin(x), 0.5 + 0.1 * math.cos(y), 1, 1)
        if name == "Material.textAtlas":
            return (1, 1, 1, 1)
        return [0.75 + 0.2 * math.sin(x * n + y + phase) for n in (1, -1, 0)] + [1]

    return bytes(round(255 * channel) for x, y in places for channel in paint(x, y))


def sheet() -> tuple[list[list[list[float]]], list[int]]:
    """The values at each location: position, normal, texture coordinate and tangent; and the indices."""
    grid = [(x / CELLS, y / CELLS) for y in range(CELLS + 1) for x in range(CELLS + 1)]
    positions = [[2 * u - 1, 2 * v - 1, 0.3 * (0.5 - v) + 0.05 * math.sin(6 * u)] for u, v in grid]
    normals = [[-0.15 * math.cos(6 * u), 0.15, 1] for u, _ in grid]
    tangents = [[1, 0, 0.15 * math.cos(6 * u)] for u, _ in grid]
    corners = [y * (CELLS + 1) + x for y in range(CELLS) for x in range(CELLS)]
    indices = [first + step for first in corners for step in (0, 1, CELLS + 2, 0, CELLS + 2, CELLS + 1)]
    return [positions, normals, [list(place) for place in grid], tangents], indices


def must(*command: str | Path) -> str:
    status, said = common.run(*command, timeout=600)
    if status:
        raise SystemExit(f"{command[0]} fails: {said}")
    return said


def draw(material: str, shaders: Path, folder: Path) -> dict[str, bytes]:
    """The picture of each device."""
    locations = ["Position", "Normal", "Uv", "Tangent"]
    source = [str(shaders / f"{material}.nzsl"), "-M", str(shaders)]
    source += [f"-DVertex{name}Loc={location}" for location, name in enumerate(locations)]
    source += [f"-DHas{name}Texture=true" for name in MAPS[material]]
    stem = folder / material
    for stage in ("vert", "frag"):
        outputs = ["-o", f"{stem}.{stage}", "--reflect", f"{stem}.{stage}.json"]
        must("kiln", *source, "--emit=glsl", "--glsl-version=300es", "--flip-y", "--stage", stage, *outputs)

    flags, textures = [], {}
    for resource in json.loads(Path(f"{stem}.frag.json").read_text())["resources"]:
        name, ty = resource["name"], resource["type"]
        if "texture" in ty:
            is_depth = ty["texture"]["class"] == "Depth"
            data, textures[name] = bytearray(texture(name, is_depth)), [TEXELS, TEXELS]
            flags += ["--texture", f"{name}={'r32float' if is_depth else 'rgba8unorm'},{TEXELS}x{TEXELS}"]
        else:
            data = bytearray(ty["size"])
            encode(ty, None, MEMBERS | OF_RESOURCE.get(name, {}), data, 0)
        flags += ["--bind", f"{name}={common.write(common.beside(stem, f'.{name}.bin'), bytes(data))}"]
    vertices, indices = sheet()
    flags += [f"--vertex={location}={json.dumps(values)}" for location, values in enumerate(vertices)]
    flags += [f"--indices={json.dumps(indices)}", f"--draw={SIZE}x{SIZE}", "--depth-test", "--cull=back"]
    scene = {"size": [SIZE, SIZE], "vertices": vertices, "indices": indices, "textures": textures}
    common.beside(stem, ".json").write_text(json.dumps(scene))

    pictures, saved = {}, common.beside(stem, ".picture.bin")
    for device, choice in DEVICES.items():
        must("krun", *source, *flags, *choice, "--save", f"color={saved}", "-o", f"{stem} on {device}.png")
        pictures[device] = saved.read_bytes()
    must("node", BROWSE, "webgl", folder, material)
    return pictures | {"WebGL 2": saved.read_bytes()}


def main() -> int:
    options = common.arguments(__doc__).parse_args()
    common.require("kiln", "krun", "node")
    common.extract(options.git_dir, COMMIT, lambda path: path.startswith(SHADERS), options.scratch)
    folder, status = options.scratch / "pictures", 0
    folder.mkdir(exist_ok=True)
    for material in (material for material in MAPS if options.only in material):
        pictures = draw(material, options.scratch / SHADERS, folder)
        expected = pictures.pop("vulkan")
        colours = len({expected[start : start + 4] for start in range(0, len(expected), 4)})
        steps = {name: max(abs(a - b) for a, b in zip(expected, it, strict=True)) for name, it in pictures.items()}
        listed = ", ".join(f"{name} {most}" for name, most in steps.items())
        print(f"{material}: {colours} colours on vulkan; the greatest difference, in steps of 255: {listed}")
        status |= colours < LEAST_COLOURS or max(steps.values()) > MOST_STEPS
    return status


if __name__ == "__main__":
    sys.exit(main())
