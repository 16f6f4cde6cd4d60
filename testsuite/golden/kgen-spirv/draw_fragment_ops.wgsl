// Derivatives still work beside a discarded pixel, whose own later writes are dropped. `--flip-y` mirrors the rows.
// RUN: for device in cpu vulkan webgpu opengl; do krun %s --device $device --draw 2x2 -o %t/out.png --bind pixels=zeros:4 --show pixels; done
// RUN: for device in cpu vulkan opengl; do krun %s --device $device --flip-y --draw 2x2 -o %t/out.png --bind pixels=zeros:4 --show pixels; done

@group(0) @binding(0) var<storage, read_write> pixels: array<vec4i>;

struct Corner { @builtin(position) position: vec4f, @location(0) height: f32 }

@vertex
fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let at = vec2f(f32(index & 1u), f32(index >> 1u)) * 4.0 - 1.0;
    return Corner(vec4f(at, 0.0, 1.0), at.y);
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4f {
    let pixel = vec2u(corner.position.xy);
    if all(pixel == vec2u(1u, 0u)) { discard; }
    let slope = 3.0 * corner.position.x - 5.0 * corner.position.y;
    let results = vec4f(dpdxFine(slope), dpdyCoarse(slope), fwidth(slope), abs(dpdx(slope)) * corner.height * 2.0);
    pixels[pixel.y * 2u + pixel.x] = vec4i(round(results));
    return vec4f(1.0);
}
