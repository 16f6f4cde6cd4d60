// A point whose shader gives no size is one pixel on every device.
// RUN: for d in cpu vulkan webgpu opengl; do krun %s --device $d --validate --draw 2x2 --topology points --vertex-count 1 --show color; done

@vertex
fn place() -> @builtin(position) vec4f {
    return vec4f(0.5, 0.5, 0.5, 1);
}

@fragment
fn shade() -> @location(0) f32 {
    return 1;
}
