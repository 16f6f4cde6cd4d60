// Every invocation adds to the gradient of `total`, which the first then reads.
// args: --wrt x --bind x=[1,2,3,4] --bind y=zeros:64 --bind total=zeros:1
// args: --bind x_grad=zeros:4 --bind y_grad=[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1] --bind total_grad=zeros:1
// launch: main_backward:1
// show: x_grad [32.0, 48.0, 64.0, 80.0]

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> total: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) me: u32) {
    if me == 0 {
        var sum = 0.0;
        for (var i = 0u; i < arrayLength(&x); i++) {
            sum += x[i] * x[i];
        }
        total[0] = sum / 8;
    }
    storageBarrier();
    y[me] = x[me % 4] + total[0];
}
