"""The pictures that bevy.py draws with Bevy's shaders, and their inputs."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

IDENTITY = [[float(row == column) for row in range(4)] for column in range(4)]
FULLSCREEN = "crates/bevy_core_pipeline/src/fullscreen_vertex_shader.wesl"


@dataclass(frozen=True)
class Scene:
    """`binds` and `vertices` hold JSON values, or strings as `krun` takes them. Whole resources come before parts."""

    files: list[str]
    flags: str
    binds: dict[str, object]
    vertices: dict[int, object] = field(default_factory=dict)
    # A vertex stage in WGSL, for a fragment stage that has none beside it.
    vertex_stage: str = ""


def waves(brightness: float = 1) -> object:
    """A texture in which the channels vary apart."""

    def texel(x: int, y: int) -> list[float]:
        phases = (0.5 * x + 0.1 * y, 0.4 * y + 2, 0.3 * (x - y) + 4)
        return [*(round(brightness * (0.52 + 0.48 * math.sin(phase)), 3) for phase in phases), 1]

    return [[texel(x, y) for x in range(16)] for y in range(16)]


def disc() -> object:
    """A texture with jagged edges."""
    return [
        [[1, y / 64, 0.9, 1] if math.hypot(x - 30, y - 34) < 22 else [x / 256, 0.1, y / 256, 1] for x in range(64)]
        for y in range(64)
    ]


QUAD = [(-1, -1), (1, -1), (-1, 1), (-1, 1), (1, -1), (1, 1)]

# A square of 8 by 8 cells, bent into a dome, with the varyings of Bevy's forward pass.
DOME = """
struct Dome {
    @builtin(position) clip: vec4f,
    @location(0) world: vec4f,
    @location(1) normal: vec3f,
    @location(2) uv: vec2f,
    @location(4) tangent: vec4f,
    @location(6) @interpolate(flat) instance: u32,
}

@vertex
fn dome(@location(0) at: vec2f) -> Dome {
    let world = vec3f(at, 0.5 - 0.2 * dot(at, at));
    let normal = normalize(vec3f(at, 1.0));
    let tangent = normalize(cross(vec3f(0.0, 1.0, 0.0), normal));
    return Dome(vec4f(world, 1.0), vec4f(world, 1.0), normal, at * 0.5 + 0.5, vec4f(tangent, 1.0), 0u);
}
"""
CELLS = [[(2 * i - 7 + x) / 8, (2 * j - 7 + y) / 8] for i in range(8) for j in range(8) for x, y in QUAD]

SCENES = {
    "tonemapping": Scene(
        [FULLSCREEN, "crates/bevy_core_pipeline/src/tonemapping/tonemapping_frag.wesl"],
        "TONEMAP_METHOD_ACES_FITTED HUE_ROTATE WHITE_BALANCE SECTIONAL_COLOR_GRADING DEBAND_DITHER",
        {
            "view": "zeros:1",
            "view.color_grading": {
                "balance": [[1.1, 0.02, 0], [0, 1, 0.03], [0.01, 0, 0.85]],
                "saturation": [0.9, 1.1, 1],
                "contrast": [1, 1.1, 0.95],
                "gamma": [1.1, 1, 0.9],
                "gain": [1, 1.05, 0.9],
                "lift": [0.02, 0, 0.01],
                "midtone_range": [0.2, 0.7],
                "exposure": 0.25,
                "hue": 0.6,
                "post_saturation": 0.9,
            },
            "hdr_texture": waves(brightness=2),
        },
    ),
    "fxaa": Scene(
        [FULLSCREEN, "crates/bevy_anti_alias/src/fxaa/fxaa.wesl"],
        "EDGE_THRESH_HIGH EDGE_THRESH_MIN_HIGH",
        {"screenTexture": disc()},
    ),
    "ui": Scene(
        ["crates/bevy_ui_render/src/ui.wesl"],
        "ANTI_ALIAS",
        {"view": "zeros:1", "view.clip_from_world": IDENTITY, "sprite_texture": waves()},
        # A textured box with round corners, and its border above it.
        {
            0: [[0.9 * x, 0.8 * y, 0] for x, y in QUAD] * 2,
            1: [[(x + 1) / 2, (y + 1) / 2] for x, y in QUAD] * 2,
            2: [[1, 1, 1, 1]] * 6 + [[1, 0.5 + 0.4 * x, 0.5 + 0.4 * y, 1] for x, y in QUAD],
            3: [1] * 6 + [0xF00] * 6,
            4: [[20, 6, 14, 10]] * 12,
            5: [[12, 6, 18, 10]] * 12,
            6: [[3, 5, 7, 4]] * 12,
            7: [[58, 52]] * 12,
            8: [[29 * x, 26 * y] for x, y in QUAD] * 2,
        },
    ),
    # The standard material with a texture, a normal map and a clear coat, under the sun, a point light and fog.
    "pbr": Scene(
        ["crates/bevy_pbr/src/render/pbr.wesl"],
        "MATERIAL_BIND_GROUP=3 MAX_CASCADES_PER_LIGHT=4 MAX_DIRECTIONAL_LIGHTS=10 MAX_RECT_LIGHTS=8"
        " AVAILABLE_STORAGE_BUFFER_BINDINGS__GE_3 VERTEX_OUTPUT_INSTANCE_INDEX VERTEX_UVS VERTEX_UVS_A VERTEX_TANGENTS"
        " STANDARD_MATERIAL_NORMAL_MAP STANDARD_MATERIAL_CLEARCOAT SHADOW_FILTER_METHOD_HARDWARE_2X2 DISTANCE_FOG"
        " TONEMAP_IN_SHADER TONEMAP_METHOD_REINHARD_LUMINANCE",
        {
            **dict.fromkeys(("view", "globals", "mesh", "material", "lights", "fog", "clustered_lights"), "zeros:1"),
            **dict.fromkeys(("emissive_texture", "metallic_roughness_texture", "occlusion_texture"), "zeros:1x1"),
            "depth_map_texture": "zeros:1x1",
            "point_shadow_textures": "zeros:1x1x6",
            "directional_shadow_textures": "zeros:1x1x1",
            "base_color_texture": waves(),
            "normal_map_texture": [[[0.4, 0.55, 1, 1], [0.6, 0.5, 1, 1]], [[0.5, 0.4, 1, 1], [0.55, 0.6, 1, 1]]],
            "cluster_offsets_and_counts": [[[0, 1, 0, 0], [0, 0, 0, 0]]],
            "clusterable_object_index_lists": [0],
            "clustered_lights.data[0].position_radius": [-0.6, -0.4, 1.2, 0.05],
            "clustered_lights.data[0].color_inverse_square_range": [1.5, 0.8, 0.3, 0.01],
            **{f"view.{matrix}": IDENTITY for matrix in ("clip_from_world", "view_from_world", "world_from_view")},
            "view.world_position": [0, 0, 3],
            "view.viewport": [0, 0, 64, 64],
            "view.exposure": 1,
            "view.color_grading.post_saturation": 1,
            "lights.ambient_color": [0.05, 0.05, 0.08, 1],
            "lights.cluster_dimensions": [1, 1, 1, 1],
            "lights.n_directional_lights": 1,
            "lights.directional_lights[0].color": [3, 3, 2.5, 1],
            "lights.directional_lights[0].direction_to_light": [0.48, 0.6, 0.64],
            "fog.mode": 1,
            "fog.base_color": [0.3, 0.4, 0.6, 0.5],
            "fog.be": [2.4, 4, 0],
            "material.base_color": [1, 0.9, 0.8, 1],
            "material.uv_transform": [column[:3] for column in IDENTITY[:3]],
            "material.reflectance": [0.5, 0.5, 0.5],
            "material.perceptual_roughness": 0.45,
            "material.metallic": 0.3,
            "material.clearcoat": 0.6,
            "material.clearcoat_perceptual_roughness": 0.3,
            "material.ior": 1.5,
            # The base colour's texture, and fog.
            "material.flags": 1 | 1 << 8,
        },
        {0: CELLS},
        DOME,
    ),
}
