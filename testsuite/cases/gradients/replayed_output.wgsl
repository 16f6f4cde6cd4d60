// The backward kernel stores the running sums again to read them, and must leave `y` as the kernel does.
// args: --wrt x --bind x=[1,2,3,4] --bind y=zeros:4 --bind x_grad=zeros:4 --bind y_grad=[1,1,1,1]
// launch: main_backward:1
// show: y [1.0, 60.0, 6.0, 10.0]
// show: x_grad [19.0, 18.0, 18.0, 7.0]

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    var sum = 0.0;
    for (var i = 0u; i < arrayLength(&x); i++) {
        sum += x[i];
        y[i] = sum;
    }
    y[1] = y[2] * y[3];
}
