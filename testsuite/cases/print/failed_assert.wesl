// An assert without a message quotes its condition.
// fails: i * 2 < 1
// devices: cpu vulkan webgpu opencl cuda
// args: -D Checked

@if(Checked) enable kiln_print;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    @if(Checked) assert(i * 2
        < 1);
}
