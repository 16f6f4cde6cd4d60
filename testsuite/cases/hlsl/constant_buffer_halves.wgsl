// Gaps of two and of six bytes.
// args: --bind u={"a":1,"pair":[2,3],"b":4,"c":5,"m":[[6,7],[8,9]],"d":10}
// dst: 1 3 4 5 8 10
// devices: cpu vulkan webgpu
enable f16;

struct Uniforms { a: f16, pair: vec2h, @size(8) b: f16, c: f16, m: mat2x2h, d: f32 }

@group(0) @binding(1) var<storage, read_write> dst: array<u32, 6>;
@group(0) @binding(2) var<uniform> u: Uniforms;

@compute @workgroup_size(1)
fn main() {
    dst = array(u32(u.a), u32(u.pair.y), u32(u.b), u32(u.c), u32(u.m[1].x), u32(u.d));
}
