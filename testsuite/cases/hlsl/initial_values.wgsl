// Tables, structs and long arrays of zeros, as constants and as the initial values of variables.
// src: 1
// dst: 6 40 3 0 0 7 8 2147483648 0 1
struct Light { power: u32, colour: vec3u, steps: array<u32, 2> }

const LIGHTS = array(
    Light(1, vec3u(2), array(3, 4)), Light(5, vec3u(6), array<u32, 2>()), Light(9, vec3u(10), array(11, 12)),
);
const GRID = array(array(10u, 20u), array(30u, 40u), array<u32, 2>());
const EDGES = array(1i, i32(-2147483648));

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> first = LIGHTS[0];
var<private> counts: array<u32, 2048>;
var<private> seeds = array(7u, 8u);

@compute @workgroup_size(1)
fn main() {
    let i = src[0];
    first.power++;
    counts[i] = 1;
    dst[0] = LIGHTS[i].colour.y;
    dst[1] = GRID[i][i];
    dst[2] = first.steps[i - 1];
    dst[3] = counts[i + 1];
    dst[4] = GRID[i + 1][i];
    dst[5] = seeds[i - 1];
    seeds[0] = 0;
    dst[6] = seeds[i];
    dst[7] = u32(EDGES[i]);
    for (var trip = 0u; trip <= i; trip++) {
        var fresh: array<u32, 3>;
        dst[8] += fresh[i];
        fresh[i] = 1;
        dst[9] = fresh[src[0]];
    }
}
