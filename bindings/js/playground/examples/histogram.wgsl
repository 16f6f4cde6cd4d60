// Two kernels, which run in turn: one counts, and one reports.
enable kiln_print;

const Bins = 8u;

@group(0) @binding(0) var<storage> samples: array<f32>;
@group(0) @binding(1) var<storage, read_write> counts: array<atomic<u32>, Bins>;

@compute @workgroup_size(64)
fn count(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&samples) {
        let x = samples[id.x];
        assert(0 <= x && x <= 1, "sample {} is {}", id.x, x);
        atomicAdd(&counts[min(u32(x * x * f32(Bins)), Bins - 1)], 1);
    }
}

@compute @workgroup_size(Bins)
fn report(@builtin(local_invocation_index) bin: u32) {
    print("bin {} has {:4}", bin, atomicLoad(&counts[bin]));
}
