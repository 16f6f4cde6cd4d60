// Choosing a device, its limits, timing, and code from elsewhere.
// RUN: krun --list-devices | cut -d: -f1
// RUN: for d in vulkan webgpu; do VK_DRIVER_FILES=%t/none.json VK_ICD_FILENAMES=%t/none.json krun %s --device $d 2>&1 | cut -d'(' -f1; done
// RUN: CUDA_VISIBLE_DEVICES= krun %s --device cuda 2>&1 | cut -d: -f1,2
// RUN: krun %s --bind sum=0
// RUN: krun %s --bind sum=0 --launch ad
// RUN: for l in add:1,70000 add:4294967296 add:2147483647; do krun %s --bind sum=0 --launch $l --message-format short; done
// RUN: for l in add:1,70000000 wide roomy; do krun %s --device vulkan -D Height=64 -D Words=1000000 --bind sum=0 --launch $l 2>&1 | sed 's/limit is .*/limit is N/'; done
// RUN: for f in --launch=add:1,1,1,1 --launch=add:-1 --end --repeat=2 --runs=2 --vertex=0=1; do krun %s $f 2>&1 | head -1; done
// RUN: for f in --code=%s --link=%s --draw=2x2 --subgroup-size=3; do krun %s $f --launch add --message-format short; done
// RUN: for d in cpu vulkan webgpu opencl opengl; do krun %s --device $d --bind sum=0 --launch add:2 --launch add --show sum --time --warmup 1 --runs 3 2>&1 | sed -E 's/[0-9]+\.[0-9]+/T/g'; done
// RUN: kiln %s -D Step=5 -o %t/five.spv && krun %s --device vulkan --code %t/five.spv --bind sum=0 --launch add --show sum
// RUN: krun %s --device webgpu --code %s -D Step=7 --bind sum=0 --launch add --show sum
// RUN: head -c 200 %t/five.spv > %t/cut.spv; for c in %t/cut.spv %s; do krun %s --device vulkan --code $c --bind sum=0 --launch add 2>&1 | cut -d: -f1,2; done
// RUN: sed 's/fn add/fn other/' %s > %t/other.wgsl; krun %s --device webgpu --code %t/other.wgsl --bind sum=0 --launch add
// RUN: sed 's/binding(0)/binding(1)/' %s | kiln --lang wgsl -o %t/moved.spv; KRUN_VALIDATE=1 krun %s --device vulkan --code %t/moved.spv --bind sum=0 --launch add 2>&1 | grep E08

override Step = 1u;
override Height = 1u;
override Words = 1u;

@group(0) @binding(0) var<storage, read_write> sum: atomic<u32>;
var<workgroup> room: array<u32, Words>;

@compute @workgroup_size(4)
fn add() {
    atomicAdd(&sum, Step);
}

@compute @workgroup_size(256, Height)
fn wide() {}

@compute @workgroup_size(1)
fn roomy() {
    atomicAdd(&sum, room[atomicLoad(&sum)]);
}
