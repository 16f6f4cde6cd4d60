// Vulkan ignores a setting for an id that the module lacks. So an override with an id that has to take its default is an
// error there, at every level. OpenCL's and CUDA's hosts would notice, and `krun` is its own host.
// RUN: kiln %s -o %t/a.spv
// RUN: kiln %s -O0 -D scale=2 -o %t/a.spv
// RUN: kiln %s -D scale=2 -D width=2 -o %t/a.spv --validate && kiln %s -D scale=2 --env vulkan1.3 -o %t/a.spv --validate
// RUN: kiln %s --env opencl -o %t/a.spv --validate && kiln %s -o %t/a.ptx && kiln %s -o %t/a.wgsl --validate
// RUN: krun %s --device vulkan --launch first --bind dst=zeros:1 --show dst

@id(0) override width: u32 = 4;
@id(2) override scale: f32 = 1.0;
var<workgroup> tile: array<u32, u32(scale * 4.0)>;
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(width)
fn first(@builtin(local_invocation_index) index: u32) {
    tile[index] = index;
    workgroupBarrier();
    if index == 0 {
        dst[0] = tile[3];
    }
}

@compute @workgroup_size(1)
fn second() {}
