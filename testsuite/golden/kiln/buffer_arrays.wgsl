// What each target makes of arrays of buffers and asks of a device for them, or how it refuses them.
// RUN: kiln %s --validate --env vulkan1.1 -o %t/a.spv --reflect %t/a.json && sed -n '/"features"/,/]/p' %t/a.json
// RUN: kiln %s --validate --dialect wgpu -o %t/a.wgsl --reflect %t/a.json && cat %t/a.wgsl && sed -n '/"features"/,/]/p' %t/a.json
// RUN: kiln %s --emit json | grep '"\(buffer_array\|length\|stride\)"'
// RUN: kiln %s --emit c | grep 'COUNT\|^typedef'
// RUN: for emit in wgsl ptx msl hlsl glsl 'spirv --env opencl'; do kiln %s -o %t/a --message-format short --emit $emit; done
// With a length, a target that has no such arrays gets each buffer on its own.
// RUN: sed 's/<List>/<List, 2>/' %s > %t/a.wgsl; cd %t; kiln a.wgsl --emit wgsl --message-format short; kiln a.wgsl --emit wgsl --array-binding-step 2 | grep @binding
// RUN: kiln %s --strict -o %t/a.spv --message-format short
// RUN: sed 's/&lists\[i\].items/\&lists/; s/<Steps, 2>/<u32, 2>/' %s | kparse --lang wgsl --message-format short
// RUN: sed 's/^struct Steps.*/& var<private> own: binding_array<Steps, 2>;/' %s | kparse --lang wgsl --message-format short
// RUN: kparse %s | sed 's/space: Uniform/space: PushConstant/' | kopt --message-format short 2>&1 | grep -o 'error.*'
struct List { count: u32, items: array<f32> }
struct Steps { each: array<f32, 100> }

@group(0) @binding(0) var<storage, read_write> lists: binding_array<List>;
@group(0) @binding(1) var<uniform> steps: binding_array<Steps, 2>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    lists[i].count = arrayLength(&lists[i].items);
    lists[0].items[i] += steps[i].each[5];
}
