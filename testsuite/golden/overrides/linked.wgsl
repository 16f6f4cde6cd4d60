// Linked modules keep their ids. The id sets each override that has it, and a name only its own.
// RUN: sed 's/first/second/g' %s > %t/b.wgsl; kiln %s %t/b.wgsl -o %t/ab.spv --validate; kiln %s %t/b.wgsl -o %t/ab.wgsl --validate
// RUN: for c in vulkan=%t/ab.spv webgpu=%t/ab.wgsl; do krun %s %t/b.wgsl --device ${c/=/ --code } -D 7=9 --launch run_second --bind dst=0 --show dst; done
// RUN: for d in 7=9 first=9 second=9; do klink <(kparse %s) <(kparse %t/b.wgsl) | kresolve -D $d | krun --launch run_second --bind dst=0 --show dst; done
// WGSL has one override for an id. If that cannot stand for both, the host has to name them.
// RUN: sed 's/first/second/g; s/= 4;/= 5;/' %s | kiln %s - --lang wgsl --emit wgsl --message-format short | grep override

@id(7) override first: u32 = 4;
@group(0) @binding(0) var<storage, read_write> dst: u32;

@compute @workgroup_size(1)
fn run_first() {
    dst = first;
}
