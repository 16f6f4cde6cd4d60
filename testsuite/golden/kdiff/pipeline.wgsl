// kiln gives the pipeline's bytes, and kdiff keeps every entry point.
// RUN: for to in spirv ptx; do kparse %s | kdiff --entry loss --wrt w | kopt --entry loss,loss_backward | kgen-$to | cmp - <(kiln %s --entry loss --wrt w --emit $to); done
// RUN: kparse -b %s | kdiff --entry loss --wrt w --mode forward --grad-binding 9 | ksplit-samplers | kopt --entry loss_forward | kgen-wgsl | cmp - <(kiln %s --entry loss_forward --wrt w --mode forward --grad-binding 9 --emit wgsl)
// RUN: cd $CHECKOUT/pipelines/examples; for level in 0 2; do kparse saxpy.nzsl | kresolve | kdiff --wrt a --wrt x | kopt -O$level | kgen-spirv | cmp - <(kiln saxpy.nzsl --wrt a,x -O$level --emit spirv); done
// RUN: kparse %s | kdiff --entry loss --wrt w | kgen-wgsl | grep -Po '^fn \K(loss|clear)\w*' | sort
// RUN: kparse %s | kdiff 2>&1 | head -n 2
// RUN: kparse %s | kdiff --entry loss_forward --wrt w
// RUN: kdiff --wrt w < /dev/null

@group(0) @binding(0) var<storage> w: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(64)
fn loss(@builtin(global_invocation_id) id: vec3u) {
    out[id.x] = sin(w[id.x]) * w[0];
}

@compute @workgroup_size(1)
fn clear() {
    out[0] = 0;
}
