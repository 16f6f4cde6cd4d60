// Vectors of bools are addressed lane by lane, in each address space that may hold them.
// src: 1 2
// dst: 2 5 1 6

struct Flags { one: bool, lanes: vec3<bool>, many: array<vec2<bool>, 2> }

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> own = Flags(true, vec3(true, false, false), array(vec2(false), vec2(false, true)));
var<workgroup> common_flags: Flags;

fn number(lanes: vec3<bool>) -> u32 {
    return dot(vec3u(lanes), vec3u(1u, 2u, 4u));
}

@compute @workgroup_size(1)
fn main() {
    var lanes = vec3(false, false, src[0] == 0u);
    lanes[src[0]] = true;
    dst[0] = number(lanes);
    own.lanes[src[1]] = own.one;
    dst[1] = number(own.lanes);
    common_flags = own;
    dst[2] = u32(common_flags.many[src[0]][src[0]]);
    var copy = common_flags;
    copy.lanes[src[0]] = true;
    copy.lanes.x = false;
    dst[3] = number(copy.lanes);
}
