// A resource is `Coherent`, or on OpenCL not `NoAlias`, just if a barrier orders its writes with another use of it.
// RUN: for entry in across apart in_a_loop in_a_call shared_only counters texels; do echo $entry: $(kiln %s --entry $entry --emit spirv --validate --asm | grep -oP '%\K\w+(?= Coherent)'); done
// RUN: kiln %s --entry across --emit spirv --env opencl --validate --asm | grep -oE '%[a-z]+ FuncParamAttr.*'
// RUN: for device in vulkan opencl; do krun %s --launch across:1 --device $device --bind 'src=[1,2,3,4]' --bind data=zeros:4 --bind dst=zeros:4 --show dst; done

@group(0) @binding(0) var<storage, read_write> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> data: array<u32>;
@group(0) @binding(2) var<storage, read_write> dst: array<u32>;
@group(0) @binding(3) var<storage, read_write> count: atomic<u32>;
@group(0) @binding(4) var picture: texture_storage_2d<r32uint, read_write>;

@compute @workgroup_size(4)
fn across(@builtin(local_invocation_index) i: u32) {
    data[i] = src[i];
    storageBarrier();
    dst[i] = data[3 - i] * 10 + src[i];
}

@compute @workgroup_size(4)
fn apart(@builtin(local_invocation_index) i: u32) {
    data[i] += 1;
    storageBarrier();
    dst[i] += 1;
}

@compute @workgroup_size(4)
fn in_a_loop(@builtin(local_invocation_index) i: u32) {
    for (var step = 0u; step < arrayLength(&src); step++) {
        data[(i + step) % 4] += src[step];
        storageBarrier();
    }
}

fn wait() { storageBarrier(); }

@compute @workgroup_size(4)
fn in_a_call(@builtin(local_invocation_index) i: u32) {
    dst[i] = 1;
    wait();
    dst[3 - i] = 2;
}

@compute @workgroup_size(4)
fn shared_only(@builtin(local_invocation_index) i: u32) {
    data[i] = 1;
    workgroupBarrier();
    data[i] += 1;
}

@compute @workgroup_size(4)
fn counters(@builtin(local_invocation_index) i: u32) {
    atomicAdd(&count, 1);
    storageBarrier();
    dst[i] = atomicLoad(&count);
}

@compute @workgroup_size(4)
fn texels(@builtin(local_invocation_index) i: u32) {
    data[i] = i;
    textureStore(picture, vec2u(i, 0), vec4u(i));
    textureBarrier();
    data[i] = textureLoad(picture, vec2u(3 - i, 0)).x;
}
