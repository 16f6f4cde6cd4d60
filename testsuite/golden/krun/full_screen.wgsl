// A fragment stage alone gets a full-screen triangle. Its inputs get (u, v, 0, 1), from the top left.
// RUN: echo 'for d in cpu vulkan webgpu opengl; do krun %s --device $d --draw 2x2 --texture color=rgba16float --show color --message-format short "$@" 2>&1; done | sort | uniq -c' > %t/draw
// RUN: bash %t/draw --fragment-entry coordinates --cull back --depth-test=greater
// RUN: bash %t/draw --entry coordinates --flip-y
// RUN: bash %t/draw --fragment-entry others
// RUN: bash %t/draw
// Vertex data shows that a vertex stage was meant.
// RUN: bash %t/draw --fragment-entry coordinates --vertex '0=[1,2,3]'

@fragment
fn coordinates(@location(0) uv: vec2f, @builtin(position) at: vec4f) -> @location(0) vec4f {
    return vec4(uv, at.zw);
}

@fragment
fn others(
    @location(1) u: f32,
    @location(3) wide: vec4f,
    @location(4) @interpolate(flat) id: u32,
    @location(5) @interpolate(flat) level: vec4f,
) -> @location(0) vec4f {
    return vec4(u, wide.y + wide.z + wide.w, f32(id), dot(level, vec4(1)));
}
