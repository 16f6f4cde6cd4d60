// Each weight is divided by the sum of its workgroup's, which a tree takes in workgroup memory.
// args: --wrt weights --bind weights=[1,1,2,4,1,1,1,1] --bind shares=zeros:8
// args: --bind weights_grad=zeros:8 --bind shares_grad=[8,0,0,16,4,0,0,0]
// launch: normalise_backward:2
// show: weights_grad [-0.125, -1.125, -1.125, 0.875, 0.75, -0.25, -0.25, -0.25]
// tolerance: 1e-6

@group(0) @binding(0) var<storage> weights: array<f32>;
@group(0) @binding(1) var<storage, read_write> shares: array<f32>;

var<workgroup> sums: array<f32, 4>;

@compute @workgroup_size(4)
fn normalise(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {
    sums[me] = weights[id.x];
    for (var half = 2u; half > 0; half /= 2) {
        workgroupBarrier();
        if me < half {
            sums[me] += sums[me + half];
        }
    }
    shares[id.x] = weights[id.x] / workgroupUniformLoad(&sums[0]);
}
