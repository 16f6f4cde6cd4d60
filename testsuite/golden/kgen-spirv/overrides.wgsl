// An override stays a specialisation constant unless a size needs an op that `OpSpecConstantOp` lacks.
// Before Vulkan 1.3, entry points that differ in workgroup size cannot specialise it. With no `@id`, the
// reflection is the host's only way to a number, so there the override just takes its default.
// RUN: kparse %s | kgen-spirv --env vulkan1.3 --validate --asm | grep -E 'Spec|LocalSize' | sed -E 's/%[0-9]+/%n/g; s/^ +//'
// RUN: kparse %s | kgen-spirv --env vulkan1.2 --validate --asm | grep -E 'SpecId|LocalSize' | sed 's/^ *//'
// RUN: kparse %s | kgen-spirv --env opencl --validate --asm | grep -E 'Spec|LocalSize' | sed 's/^ *//'

override width = 8;
@id(0) override gain = 1.5;
override fraction = 0.5;
override follows = gain * 2.0;

var<workgroup> by_integer: array<f32, u32(width) * 2u>;
var<workgroup> by_float: array<f32, u32(fraction * 8.0)>;

@compute @workgroup_size(width)
fn first() {
    by_integer[0] = sin(gain) + follows;
}

@compute @workgroup_size(4, 4)
fn second() {
    by_float[0] = 1.0;
}
