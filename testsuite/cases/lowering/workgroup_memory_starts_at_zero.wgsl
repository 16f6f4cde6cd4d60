// Every workgroup finds zeros, though the one before it has filled nested and override-sized arrays.
// launch: main:40
// dst: 0 40

override rows = 5u;
struct Tile { count: atomic<u32>, grid: array<array<vec2u, 7>, 11>, last: u32 }

@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;
var<workgroup> tiles: array<Tile, 3>;
var<workgroup> sized: array<array<u32, 19>, rows>;

@compute @workgroup_size(3, 2)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread != 0u { return; }
    var seen = 0u;
    for (var i = 0u; i < 3u * 11u * 7u; i++) {
        let tile = &tiles[i / 77u];
        seen |= (*tile).grid[i / 7u % 11u][i % 7u].y;
        (*tile).grid[i / 7u % 11u][i % 7u] = vec2u(1u);
    }
    for (var i = 0u; i < 3u; i++) {
        seen |= atomicExchange(&tiles[i].count, 2u) | tiles[i].last;
        tiles[i].last = 4u;
    }
    for (var i = 0u; i < rows * 19u; i++) {
        seen |= sized[i / 19u][i % 19u];
        sized[i / 19u][i % 19u] = 8u;
    }
    atomicOr(&dst[0], seen);
    atomicAdd(&dst[1], 1u);
}
