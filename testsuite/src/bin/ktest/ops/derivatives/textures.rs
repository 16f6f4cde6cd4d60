//! Samples, with respect to their coordinates and levels. Every other op on a texture has the derivative zero.

use super::batch::{Batch, Foreign};
use super::case::Shape::Lanes;
use super::case::{Case, Domain, SCALAR};

/// Past both edges, where the address mode decides.
const ACROSS: Domain = -0.4..1.4;
const INSIDE: Domain = 0.15..0.85;
const LEVELS: Domain = 0.05..1.95;

/// A name, its type, its size, and the words of its sampler.
type Texture = (&'static str, &'static str, &'static str, &'static str);

pub fn batches() -> Vec<Batch> {
    // OpenCL has no cubes, mipmaps or comparisons.
    let mut across_faces = batch("seams", LEVELED, "rgba16float,mipmaps", seams());
    across_faces.devices = vec!["cpu"];
    vec![
        batch("textures", FLAT, "rgba16float", flat()),
        batch("levels_and_cubes", LEVELED, "rgba16float,mipmaps", levels_and_cubes()).without("opencl"),
        batch("depths", DEPTHS, "", depths()).without("opencl"),
        across_faces,
        separate_sampler(),
    ]
}

/// In NZSL a texture comes with its sampler.
fn separate_sampler() -> Batch {
    const KERNEL: &str = "
@group(0) @binding(0) var<storage> x: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;
@group(0) @binding(2) var picture: texture_2d<f32>;
@group(0) @binding(3) var filtering: sampler;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
    y[id.x] = textureSampleLevel(picture, filtering, x[id.x], 0);
}";
    let case = Case::of("a separate sampler", &[(Lanes(2), ACROSS)], Lanes(4));
    Batch {
        foreign: Some(Foreign::Wgsl(KERNEL)),
        flags: [
            "--bind=picture=random:4x8",
            "--texture=picture=rgba16float",
            "--sampler=filtering=linear,mirror",
        ]
        .map(String::from)
        .into(),
        ..batch("separate_sampler", &[], "", vec![case])
    }
}

fn batch(name: &str, textures: &[Texture], settings: &str, cases: Vec<Case>) -> Batch {
    let mut batch = Batch::in_f32(name, cases);
    // A device may filter with weights of 8 bits, and NVIDIA rounds their products too in a volume.
    batch.tolerance = 6e-2;
    for (&(name, ty, size, sampler), binding) in textures.iter().zip(2..) {
        if !batch.cases.iter().any(|case| case.code.contains(&format!(" {name}."))) {
            continue;
        }
        batch.declarations += &format!("external {{ [binding({binding})] {name}: {ty}[f32] }}\n");
        batch.flags.extend([format!("--bind={name}=random:{size}"), format!("--sampler={name}={sampler}")]);
        batch.flags.extend((!settings.is_empty()).then(|| format!("--texture={name}={settings}")));
    }
    batch
}

/// The coordinate is `a`, and `b` is a further scalar.
fn sample(code: &str, lanes: usize, domain: Domain) -> Case {
    Case::of(code, &[(Lanes(lanes), domain), (SCALAR, LEVELS)], Lanes(4))
}

const FLAT: &[Texture] = &[
    ("line", "sampler1D", "8", "linear,repeat"),
    ("clamped", "sampler2D", "4x8", "linear,clamp"),
    ("repeated", "sampler2D", "8x4", "linear,repeat"),
    ("mirrored", "sampler2D", "4x4", "linear,mirror"),
    ("blocky", "sampler2D", "4x4", "nearest,repeat"),
    ("layers", "sampler2D_array", "4x4x3", "linear,clamp"),
    ("volume", "sampler3D", "4x2x8", "linear,repeat"),
];

fn flat() -> Vec<Case> {
    vec![
        sample("line.SampleLevel(a, 0.0)", 1, ACROSS),
        sample("clamped.SampleLevel(a, 0.0)", 2, ACROSS),
        sample("repeated.SampleLevel(a, 0.0)", 2, ACROSS),
        sample("mirrored.SampleLevel(a, 0.0)", 2, ACROSS),
        sample("blocky.SampleLevel(a, 0.0) * b", 2, ACROSS),
        sample("repeated.SampleLevel(a, 0.0, vec2[i32](1, -2))", 2, ACROSS),
        sample("layers.SampleLevel(vec3(a, b), 0.0)", 2, INSIDE),
        sample("volume.SampleLevel(a, 0.0)", 3, ACROSS),
        sample("clamped.Fetch(vec2[i32](a * 4), 0) * b", 2, INSIDE),
        sample("clamped.Gather(a, 1) * b", 2, INSIDE),
    ]
}

const LEVELED: &[Texture] = &[
    ("smooth", "sampler2D", "8x8", "linear,repeat"),
    ("stepped", "sampler2D", "8x8", "linear,mip:nearest,clamp"),
    ("blended", "sampler2D", "8x8", "nearest,mip:linear,clamp"),
    ("volume", "sampler3D", "4x4x4", "linear,clamp"),
    ("sky", "sampler_cube", "4x4x6", "linear"),
    ("skies", "sampler_cube_array", "4x4x12", "linear"),
];

fn levels_and_cubes() -> Vec<Case> {
    vec![
        sample("smooth.SampleLevel(a, 1.0)", 2, ACROSS),
        sample("smooth.SampleLevel(a, b)", 2, ACROSS),
        sample("smooth.SampleLevel(a, b + 3.0)", 2, ACROSS),
        sample("stepped.SampleLevel(a, b)", 2, INSIDE),
        sample("blended.SampleLevel(a, b)", 2, INSIDE),
        sample("volume.SampleLevel(a, b)", 3, INSIDE),
        sample("smooth.SampleGrad(a, vec2(0.25, 0.0), vec2(0.0, 0.25))", 2, INSIDE),
        // Each face, away from its edges.
        sample("sky.SampleLevel(a + vec3(2.0 - f32(me % 2 * 4), 0.0, 0.0), 0.0)", 3, -0.7..0.7),
        sample("sky.SampleLevel(a + vec3(0.0, 2.0 - f32(me % 2 * 4), 0.0), 0.0)", 3, -0.7..0.7),
        sample("sky.SampleLevel(a + vec3(0.0, 0.0, 2.0 - f32(me % 2 * 4)), b / 2)", 3, -0.7..0.7),
        sample("skies.SampleLevel(vec4(a + vec3(0.0, 2.0, 0.0), f32(me % 2)), 0.0)", 3, -0.7..0.7),
    ]
}

/// Devices differ where a filter reaches across the edge of a face.
fn seams() -> Vec<Case> {
    vec![sample("sky.SampleLevel(vec3(1.0, 0.8 + a.x / 8, a.y - 0.5), 0.0)", 2, INSIDE)]
}

const DEPTHS: &[Texture] = &[("shadow", "depth_sampler2D", "4x4", "linear,clamp,less")];

fn depths() -> Vec<Case> {
    vec![
        sample("let lit = shadow.SampleDepthCompLevel(a, 0.25 + b / 4); vec4(lit * b)", 2, INSIDE),
        sample("shadow.GatherDepthComp(a, 0.5) * b", 2, INSIDE),
    ]
}
