// A second loop reads back and overwrites what the first has stored, and both count down.
// args: --wrt x --bind x=[1,1,1,1] --bind y=zeros:4 --bind x_grad=zeros:4 --bind y_grad=[8,0,0,0]
// launch: main_backward:1
// show: x_grad [3.0, -1.0, -1.0, -1.0]
// tolerance: 1e-6

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    let last = i32(arrayLength(&x)) - 1;
    var sum = 0.0;
    for (var i = last; i >= 0; i--) {
        y[i] = x[i] * x[i];
        sum += y[i];
    }
    for (var i = last; i >= 0; i--) {
        y[i] /= sum;
    }
}
