// An override whose default depends on another can still be set, to any value, and follows the other until then.
// RUN: ./set-late.sh %t %s 'vulkan webgpu' 4 '' '-D width=3' '-D area=1 -D half=0 -D is_wide=false' '-D width=1 -D half=1 -D is_wide'
// Those with such a default are numbered last.
// RUN: kiln %s -o %t/a.spv --reflect %t/a.json; tr -d ' \n' < %t/a.json | grep -o '"name":"[a-z_]*","id":[0-9]*'

@id(0) override width: u32 = 4;
@id(1) override area: u32 = width * width;
override half = f32(width) / 2;
override is_wide = width > 2;
override plain = 1u;

var<workgroup> tile: array<u32, area + 1>;
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(area)
fn main(@builtin(local_invocation_index) index: u32) {
    tile[index + 1] = index + plain;
    workgroupBarrier();
    if index == 0 {
        dst[0] = area;
        dst[1] = u32(half * 10);
        dst[2] = u32(is_wide);
        dst[3] = tile[area];
    }
}
