// The slope of a square needs the value that the kernel overwrites. Forward mode has it at hand, and a linear update
// does not need it.
// RUN: kparse %s | kresolve | kdiff --entry square --wrt values
// RUN: krun %s --entry square --wrt values --mode forward --launch square_forward --bind values=[3,5] --bind values_grad=[1,10] --show values --show values_grad
// RUN: krun %s --entry triple --wrt values --launch triple_backward --bind values=[3,5] --bind values_grad=[1,10] --show values --show values_grad

@group(0) @binding(0) var<storage, read_write> values: array<f32>;

@compute @workgroup_size(2)
fn square(@builtin(global_invocation_id) id: vec3u) {
    let old = values[id.x];
    let squared = old * old;
    values[id.x] = squared;
}

@compute @workgroup_size(2)
fn triple(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] *= 3;
}
