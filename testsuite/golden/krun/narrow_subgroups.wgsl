// lavapipe has subgroups of four where the processor's vectors have 128 bits.
// RUN: LP_NATIVE_VECTOR_WIDTH=128 krun %s --device webgpu --bind 'numbers=[1, 2, 3]' --show numbers
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;

@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) thread: u32) {
    numbers[thread] *= 7;
}
