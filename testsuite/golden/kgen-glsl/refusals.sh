# What a version lacks is refused by name, at its first use.
# RUN: bash %s
refuse() { kiln --lang wgsl --emit glsl --message-format short --glsl-version "${@:2}" <<< "$1"; }
stage() { echo "$1 @fragment fn main(@location(0) at: vec3f) -> @location(0) vec4f { $2 return vec4f(); }"; }
refuse '@compute @workgroup_size(1) fn main() {}' 300es
refuse "$(stage '@group(0) @binding(0) var<storage, read_write> n: u32;' 'n = 1u;')" 330
refuse "$(stage 'enable kiln_print;' 'print("{}", at);')" 300es
refuse "$(stage 'enable kiln_print;' 'print("{}", at);')" 450 --print native
refuse "$(stage '@group(0) @binding(0) var<storage> all: array<vec4f, 2000>;' 'if at.x > 0.0 { return all[i32(at.y)]; }')" 300es
refuse "$(stage 'enable f16;' 'if at.x > 0.0 { return vec4f(vec4h(at.xyzx) * 3h); }')" 450
refuse "$(stage 'enable wgpu_f64;' 'if at.x > 0.0 { return vec4f(f32(sqrt(f64(at.x)))); }')" 310es
refuse "$(stage '' 'let slope = dpdxFine(at); if at.x > 0.0 { return slope.xyzx; }')" 300es
refuse "$(stage '@group(0) @binding(0) var t: texture_1d<f32>;' 'if at.x > 0.0 { return textureLoad(t, 0, 0); }')" 310es
refuse "$(stage '@group(0) @binding(0) var t: texture_storage_2d<rgba8unorm, read_write>;' 'textureStore(t, vec2i(), textureLoad(t, vec2i(1)));')" 310es
refuse "$(stage 'var<private> grid: array<array<f32, 2>, 2>;' 'grid[i32(at.x)][1] = 1.0; if grid[i32(at.y)][1] > 0.0 { discard; }')" 300es
