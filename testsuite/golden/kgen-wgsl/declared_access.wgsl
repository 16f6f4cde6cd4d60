// The wgpu dialect keeps a storage texture's access, which is part of the layout. The standard dialect cannot.
// RUN: kiln %s --dialect wgpu --validate -o %t/a.wgsl --reflect %t/a.json && grep '^@group' %t/a.wgsl && sed -n '/"features"/,/]/p' %t/a.json
// RUN: kiln %s --emit wgsl | grep '^@group'
@group(0) @binding(0) var written: texture_storage_2d<rg16float, read_write>;
@group(0) @binding(1) var heights: texture_storage_2d<r32float, read_write>;

@compute @workgroup_size(1)
fn clear() {
    textureStore(written, vec2u(), vec4f());
}

@vertex
fn place() -> @builtin(position) vec4f {
    return textureLoad(heights, vec2u());
}
