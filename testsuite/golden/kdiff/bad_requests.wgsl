// A name that is not there or holds no floats, and a gradient whose binding or name is taken.
// RUN: kparse %s | kresolve -b > %t/module.kir
// RUN: kdiff %t/module.kir --entry blend --wrt wieghts
// RUN: kdiff %t/module.kir --entry blend --wrt picks
// RUN: kdiff %t/module.kir --wrt weights
// RUN: kdiff %t/module.kir --entry blned --wrt weights
// RUN: kdiff %t/module.kir --entry shade --wrt weights
// RUN: kdiff %t/module.kir --entry blend --wrt weights
// RUN: kdiff %t/module.kir --entry blend --wrt weights --grad-binding 100 -t | grep -o 'name: "[a-z]*_grad".*binding: [0-9]*'
// RUN: kdiff %t/module.kir --entry descend --wrt bias --grad-binding 100

@group(0) @binding(0) var<storage> weights: array<f32>;
@group(0) @binding(1) var<storage> picks: array<u32>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;
@group(0) @binding(3) var<storage> bias_grad: f32;
@group(0) @binding(50) var<storage> bias: f32;

@compute @workgroup_size(2)
fn blend(@builtin(global_invocation_id) id: vec3u) {
    results[id.x] = weights[picks[id.x]] + bias;
}

@compute @workgroup_size(1)
fn descend() {
    results[0] = bias - bias_grad;
}

@fragment
fn shade() -> @location(0) f32 {
    return weights[0];
}
