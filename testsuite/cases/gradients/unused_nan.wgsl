// `0 * log(0)` is NaN. It stays unused in a vector, an array and a loop of no trips, and so does an overflow's slope.
// args: --wrt x --bind x=[1,0,1,0,0,-100,2] --bind y=zeros:4 --bind x_grad=zeros:7 --bind y_grad=[1,1,1,1]
// launch: main_backward:1
// show: x_grad [1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]
// tolerance: 1e-6

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    let pair = vec2(x[0], x[1]);
    let products = pair * log(pair);
    var of_vector = products.x;
    if pair.y > 0 {
        of_vector += products.y;
    }
    y[0] = of_vector;

    let count = arrayLength(&x) - 5;
    var table: array<f32, 16>;
    for (var i = 0u; i < count; i++) {
        table[i] = x[2 + i] * log(x[2 + i]);
    }
    var of_array = 0.0;
    for (var i = 0u; i < count; i++) {
        if x[2 + i] > 0 {
            of_array += table[i];
        }
    }
    y[1] = of_array;

    let term = x[4] * log(x[4]);
    var of_loop = 0.0;
    for (var i = 0u; i < u32(x[4]); i++) {
        of_loop = of_loop / 2 + term;
    }
    y[2] = of_loop;

    y[3] = 1 / (1 + x[6] * exp(-x[5]));
}
