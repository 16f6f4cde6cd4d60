// A backward kernel adds to `x_grad`, which cannot also hold a derivative of that kernel.
// RUN: kparse %s | kdiff --wrt x | kdiff --entry main_backward --wrt x --mode forward

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main() {
    y[0] = x[0] * x[0] * x[0];
}
