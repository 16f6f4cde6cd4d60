// `-D` sets the overrides of code from elsewhere, by name or by number, with every spelling that the source takes.
// RUN: kiln %s -o %t/open.spv; for c in vulkan=%t/open.spv webgpu=%s; do krun %s --device ${c/=/ --code } -D count=0x10 -D 7=-2.5 -D flag --bind result=zeros:3 --show result; done
// RUN: krun %s --device vulkan --code %t/open.spv --bind result=zeros:3 --show result
// Here `-D 0` has made the code, in which `count` has the number 0.
// RUN: kiln %s -D 0=true -o %t/made.spv; krun %s --device vulkan --code %t/made.spv -D 0=true --bind result=zeros:3 --show result
// RUN: sed 's/count = 1u/count = true/' %s > %t/other.wgsl; krun %s --device webgpu --code %t/other.wgsl -D count=5 --bind result=zeros:3

@id(0) override flag = false;
override count = 1u;
@id(7) override scale = 1.0;

@group(0) @binding(0) var<storage, read_write> result: array<f32>;

@compute @workgroup_size(1)
fn main() {
    result[0] = f32(count);
    result[1] = scale;
    result[2] = f32(flag);
}
