"""Kernels that several tests use."""

HEADER = '[nzsl_version("1.1"), feature(kiln)]\nmodule;\n'
ID = "[builtin(global_invocation_indices)] id: vec3[u32]"


def nzsl(externals, body, parameters="", before="", size="64"):
    """A module whose kernel is `Main`, with the invocation's number in `i`."""
    return f"""{HEADER}{before}
{f"[auto_binding] external {{ {externals} }}" if externals else ""}
[entry(compute), workgroup({size})]
fn Main({ID}{", " if parameters else ""}{parameters}) {{
let i = id.x;
{body}
}}"""


def floats(*names):
    return ", ".join(f"{name}: storage[dyn_array[f32]]" for name in names)


SCALE_WGSL = """
struct Settings { gain: f32, bias: vec2f, count: u32 }
@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(32) fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < settings.count { y[id.x] = x[id.x] * settings.gain + settings.bias[id.x % 2]; }
}"""

SCALE_GLSL = """#version 450
#ifndef SQUARES
#define SQUARES 0
#endif
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) buffer Output { float values[]; } y;
layout(push_constant) uniform Push { float gain; uint count; } p;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.count) return;
#if SQUARES
    y.values[i] = x[i] * x[i];
#else
    y.values[i] = x[i] * p.gain;
#endif
}"""

# A read after a write, which an optimiser may move only if the two buffers are apart.
WRITE_THEN_READ = nzsl(
    "x: storage[dyn_array[f32], readonly], y: storage[dyn_array[f32]]",
    """for k in u32(0) -> y.Size() { y[k] = x[k] + x[k] + f32(x.Size()); }""",
    size="1",
)


def write_then_read(x, y):
    for k in range(len(y)):
        y[k] = x[k] + x[k] + len(x)


VECTORS = nzsl(
    "x: storage[dyn_array[vec4[f32]], readonly], y: storage[dyn_array[vec4[f32]]]",
    "if (i < y.Size()) y[i] = x[i].wzyx + vec4[f32](1.0, 2.0, 3.0, 4.0);",
)

PARTICLES = """
struct Particle { position: vec3f, id: u32, velocity: vec2f, frame: mat3x3f }
@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@compute @workgroup_size(8) fn step(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) { return; }
    let p = &particles[id.x];
    p.position += p.frame[2] + vec3f(p.velocity, f32(p.id));
    p.id += 1;
}"""

ADDRESSES = nzsl(
    "",
    "if (i < n) at[f32](to + i * 4) = at[f32](source + i * 4) * 2.0;",
    "source: address, to: address, n: u32",
)
