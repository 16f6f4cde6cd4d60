# naga's own errors, with spans that respelling has not moved.
# RUN: printf 'enable subgroups;\nfn f() -> u32 { return missing; }' | kparse --lang wgsl
# RUN: printf 'const a = mix(1.0, 2.0, 0.5) +\n  absent;' | kparse --lang wgsl
# Rules that the conversion checks.
# RUN: echo 'fn f(v: vec2f) { var x = vec3f(); x = v; }' | kparse --lang wgsl
# RUN: echo 'fn f(v: vec2f, w: vec3f) { _ = v < w; }' | kparse --lang wgsl
# RUN: echo 'fn f(x: u32) -> u32 { if x > 1u { return 1u; } }' | kparse --lang wgsl
# RUN: echo 'fn f(x: u32) -> u32 { return; }' | kparse --lang wgsl
# RUN: echo 'fn f(x: u32) { if x {} }' | kparse --lang wgsl
# RUN: echo 'fn f(x: u32) { switch x { case 1u {} } }' | kparse --lang wgsl
# RUN: echo 'fn f() { loop { continuing { if true { break; } } } }' | kparse --lang wgsl
# RUN: echo 'fn f() { var a = array(1, 2); a[2] = 0; }' | kparse --lang wgsl
# RUN: echo '@group(0) @binding(0) var<storage> b: u32; fn f() { b = 1u; }' | kparse --lang wgsl
# RUN: echo '@group(0) @binding(0) var<uniform> b: bool;' | kparse --lang wgsl
# RUN: echo '@id(1) override a = 1; @id(1) override b = 2;' | kparse --lang wgsl
# RUN: echo '@fragment fn f(x: f32) {}' | kparse --lang wgsl
# RUN: echo '@fragment fn f(@location(2) x: u32) {}' | kparse --lang wgsl
# RUN: echo '@compute @workgroup_size(1) fn f() { _ = dpdx(1.0); }' | kparse --lang wgsl
# What the IR lacks.
# RUN: echo 'enable wgpu_ray_query; @group(0) @binding(0) var scene: acceleration_structure;' | kparse --lang wgsl
# RUN: echo 'enable wgpu_int16; var<private> short: i16;' | kparse --lang wgsl
# RUN: echo '@group(0) @binding(0) var t: texture_storage_2d<r32uint, atomic>; fn f() { textureAtomicAdd(t, vec2(0), 1u); }' | kparse --lang wgsl
# RUN: echo 'enable wgpu_debug_printf; fn f() { debugPrintf("%c", 1); }' | kparse --lang wgsl
