// One invocation writes and reads workgroup memory with no barrier, so no other may add to its gradient.
// args: --wrt x --bind x=[1,2,3,4] --bind y=zeros:1 --bind x_grad=zeros:4 --bind y_grad=[1]
// launch: main_backward:1
// show: x_grad [2.0, 8.0, 0.0, 0.0]

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

var<workgroup> squares: array<f32, 4>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) me: u32) {
    if me == 0 {
        for (var i = 0u; i < arrayLength(&x); i++) {
            squares[i] = x[i] * x[i];
        }
    }
    if me < 1 {
        y[0] = squares[0] + 2 * squares[1];
    }
}
