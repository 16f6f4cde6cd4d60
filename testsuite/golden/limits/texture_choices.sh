# Where a target has no arrays of textures, one index needs a case for each element, and two need one for each pair.
# RUN: bash %s 100 i | kiln --lang wgsl --emit wgsl 2> /dev/null | grep -c textureSampleLevel
# RUN: bash %s 100 i | kiln --lang wgsl --emit spirv --env opencl --bounds unchecked | spirv-dis - | grep -c OpImageSample
# RUN: bash %s 500 j | kiln --lang wgsl --emit wgsl --message-format short
# RUN: bash %s 900000 i | kiln --lang wgsl --emit spirv --env opencl --message-format short
cat <<END
enable wgpu_binding_array;
@group(0) @binding(0) var<storage, read_write> out: vec4f;
@group(1) @binding(0) var maps: binding_array<texture_2d<f32>, $1>;
@group(2) @binding(0) var filters: binding_array<sampler, $1>;
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u) {
    let i = group.x;
    let j = group.y;
    out = textureSampleLevel(maps[i], filters[$2], vec2f(), 0);
}
END
