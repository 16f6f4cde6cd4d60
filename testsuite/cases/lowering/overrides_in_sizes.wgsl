// Overrides that nothing sets decide a workgroup's size, an array's length and a private variable's value.
// dst: 6 7 3 9

override width: i32 = 3;
override scale = 2.5;
override doubled = width * 2;
var<private> start: u32 = u32(scale * 3.0);
var<workgroup> cells: array<u32, max(u32(width) / 2u, 4u) + 5u>;

@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;

@compute @workgroup_size(width, 2)
fn main(@builtin(local_invocation_id) id: vec3u) {
    atomicAdd(&dst[0], 1u);
    atomicMax(&dst[1], start);
    atomicMax(&dst[2], (id.x + 1u) * u32(doubled) / 6u);
    if all(id == vec3u()) {
        cells[8] = 9u;
        atomicStore(&dst[3], cells[8] + cells[0]);
    }
}
