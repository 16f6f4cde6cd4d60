// Buffers of one type share no Block struct: NVIDIA's driver would take the writable one for read-only too.
// RUN: kparse %s | kgen-spirv --validate --asm | grep -cE 'OpDecorate .* Block$'

struct Counts { all: array<u32> }

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var<storage, read> before: Counts;
@group(0) @binding(3) var<storage, read_write> after: Counts;

@compute @workgroup_size(1)
fn main() {
    dst[0] += src[0];
    after.all[0] += before.all[0];
}
