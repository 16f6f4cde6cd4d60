// A `min` stands ahead of the loop's test, which depends on it. The trips add 3, 6 and the limit.
// args: --wrt x --bind x=[3,8,16] --bind y=zeros:1 --bind x_grad=zeros:3 --bind y_grad=[1]
// launch: main_backward:1
// show: x_grad [3.0, 1.0, 0.0]

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    let speed = x[0];
    let most = x[1];
    let goal = x[2];
    var sum = 0.0;
    for (var i = 1u; ; i++) {
        let step = min(speed * f32(i), most);
        if sum + step > goal + 4 {
            break;
        }
        sum += step;
    }
    y[0] = sum;
}
