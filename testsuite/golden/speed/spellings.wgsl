// However a loop is spelled, its range is proven and its loads go ahead; and a histogram's counters get copies.
// RUN: kiln %s --no-merge-invocations --remarks --message-format short -o %t/out.ptx 2>&1 | grep -v 'R004\|R001'
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<atomic<u32>>;
@group(0) @binding(2) var<uniform> n: u32;
var<workgroup> bins: array<atomic<u32>, 512>;

@compute @workgroup_size(64)
fn spellings(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0u;
    for (var i = id.x; i <= n; i += 4096u) { sum += x[i]; }
    for (var i = i32(n - id.x); i >= 0; i -= 4096) { sum += x[i]; }
    for (var i = id.x; i != n; i++) { sum += x[i]; }
    for (var i = id.x; i + 1u < n; i += 2u) { sum += x[i + 1u]; }
    for (var i = id.x; i < n; i += 4096u) { let word = x[i]; if word == 0u { continue; } sum ^= word; }
    var j = id.x;
    loop { sum += x[j]; continuing { j += 4096u; break if j >= n; } }
    for (var i = id.x; i < n; i++) { sum += x[atomicLoad(&sums[i])]; }
    for (var i = id.x; x[i] != 0u; i += x[i]) { sum++; }
    atomicAdd(&sums[id.x], sum);
}

@compute @workgroup_size(256)
fn histogram(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    if id.x < n {
        for (var i = id.x; i < n; i += 65536u) { atomicAdd(&bins[x[i] % 512u], 1u); }
    }
    workgroupBarrier();
    atomicAdd(&sums[t], atomicLoad(&bins[t]));
}
