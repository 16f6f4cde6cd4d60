// Both loops read `x[6]`, in different invocations.
// args: --wrt x --bind x=[1,1,1,1,1,1,1,1] --bind y=zeros:4 --bind x_grad=zeros:8 --bind y_grad=[1,10,100,1000]
// launch: main_backward:1
// show: x_grad [3.0, 30.0, 300.0, 3000.0, 1.0, 10.0, 102.0, 1020.0]

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) me: u32) {
    var sum = 0.0;
    for (var i = me; i < arrayLength(&x); i += 4) {
        sum += x[i];
    }
    for (var i = me; i < arrayLength(&x); i += 6) {
        sum += x[i] * x[i];
    }
    y[me] = sum;
}
