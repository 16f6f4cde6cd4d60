// The loop's step is an override that nothing has used before.
// args: --wrt x --bind x=[1,2,3,4,5] --bind y=zeros:1 --bind x_grad=zeros:5 --bind y_grad=[1]
// launch: main_backward:1
// show: x_grad [2.0, 0.0, 6.0, 0.0, 10.0]

override stride = 2u;

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    var sum = 0.0;
    for (var i = 0u; i < arrayLength(&x); i += stride) {
        sum += x[i] * x[i];
    }
    y[0] = sum;
}
