// Two invocations store the two halves of each word of a buffer, and neither disturbs the other.
// src: 1073757184 1140867584
// dst: 1140867072 1207977472
// refused: glsl E0766 f16

enable f16;

@group(0) @binding(0) var<storage, read> src: buffer;
@group(0) @binding(1) var<storage, read_write> dst: buffer;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    bufferView<array<f16>>(&dst, 0)[i] = 2 * *bufferView<f16>(&src, 2 * i);
}
