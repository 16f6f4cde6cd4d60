// What each target asks of a device for atomics on textures and for `r64uint`, or which buffer holds them there.
// RUN: kiln %s --validate -o %t/a.spv --reflect %t/a.json && sed -n '/"features"/,/]/p' %t/a.json
// RUN: kiln %s --validate --dialect wgpu -o %t/a.wgsl --reflect %t/a.json && grep -i atomic %t/a.wgsl && sed -n '/"features"/,/]/p' %t/a.json
// RUN: kiln %s --entry narrow -o %t/a.comp --emit glsl && glslang %t/a.comp && grep Atomic %t/a.comp
// RUN: kiln %s --entry narrow --emit hlsl | grep Interlocked
// RUN: kiln %s --entry narrow -o %t/a.wgsl
// RUN: for emit in ptx msl 'spirv --env opencl'; do kiln %s --entry narrow -o %t/a --message-format short --emit $emit 2>&1 | grep -v note:; done
// RUN: for emit in wgsl ptx msl hlsl glsl 'spirv --env opencl'; do kiln %s --entry sized -o %t/a --message-format short --emit $emit 2>&1 | grep -v note:; done
// RUN: sed 's/2d<r32sint/2d_array<r32sint/; s/\(Min(lowest.*\));/\1, 0);/' %s | kiln --lang wgsl --entry narrow --emit glsl | grep AtomicMin
// RUN: kiln %s --strict -o %t/a.spv --message-format short
// RUN: sed 's/r32sint, atomic/r32sint, read_write/; s/AtomicMax/AtomicAdd/' %s | kparse --lang wgsl --message-format short
@group(0) @binding(0) var lowest: texture_storage_2d<r32sint, atomic>;
@group(0) @binding(1) var depths: texture_storage_2d<r64uint, atomic>;

@compute @workgroup_size(4)
fn narrow(@builtin(local_invocation_id) id: vec3u) {
    textureAtomicMin(lowest, id.xy, -1);
}

@compute @workgroup_size(4)
fn sized(@builtin(local_invocation_id) id: vec3u) {
    textureAtomicMin(lowest, textureDimensions(depths), 0);
}

@fragment
fn wide(@builtin(position) at: vec4f) {
    textureAtomicMax(depths, vec2u(at.xy), 1);
}
