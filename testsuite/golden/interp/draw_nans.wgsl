// A NaN that reaches an output is traced to its line. One that `max` swallows is none of the user's concern.
// RUN: echo 'krun %s --draw 4x12 --vertex "0=[1,1,1]" --vertex "1=[1,1,1]" --bind count=0 --bind "weights=[0,NaN]" --bind "picture=[[0.5]]" --message-format short "$@"' > %t/draw
// RUN: bash %t/draw --fragment-entry through_memory --message-format human -o %t/drawn.png && test -s %t/drawn.png
// RUN: for pixel in 2,9 3,9; do bash %t/draw --fragment-entry through_memory --pixel $pixel; done
// RUN: for data in 0=[1,1,1] 0=[1,-4,1] 0=[1,NaN,1] 1=[1,0,1]; do bash %t/draw --fragment-entry through_varying --vertex "$data"; done
// RUN: bash %t/draw --fragment-entry through_neighbour --pixel 2,5
// The replay starts from the buffers as they were, and leaves no trace in them.
// RUN: bash %t/draw --fragment-entry after_writes --show count
// RUN: for texel in 0.5 NaN; do bash %t/draw --fragment-entry from_data --bind "picture=[[$texel]]" --depth-test; done

enable f16;
struct Between { @builtin(position) position: vec4f, @location(0) length: f32 }
@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
@group(0) @binding(1) var<storage> weights: array<f32>;
@group(0) @binding(2) var picture: texture_2d<f32>;
var<private> kept: array<vec2f, 2>;

@vertex
fn place(@builtin(vertex_index) index: u32, @location(0) square: f32, @location(1) w: f32) -> Between {
    let at = vec2f(f32(index & 1), f32(index >> 1)) * 4 - 1;
    return Between(
        vec4(at, 0, w / w),
        sqrt(square),
    );
}

fn direction(offset: vec2f) -> vec2f {
    let harmless = max(log(-1 - offset.x * offset.x), 0);
    return normalize(offset) + harmless;
}

@fragment
fn through_memory(@builtin(position) at: vec4f) -> @location(0) vec4f {
    kept[u32(at.y) % 2] = direction(at.xy - vec2(2.5, 9.5));
    var sum = 0.0;
    for (var i = 0; i < 2; i++) {
        sum += abs(kept[i].y);
    }
    return vec4(0, f32(f16(sum) * 2), 0, 1);
}

@fragment
fn through_varying(between: Between) -> @location(0) vec4f {
    return vec4(between.length + 1);
}

@fragment
fn through_neighbour(@builtin(position) at: vec4f) -> @location(0) f32 {
    let root = sqrt(3 - at.x);
    return dpdx(root);
}

@fragment
fn after_writes() -> @location(0) f32 {
    let turn = f32(atomicAdd(&count, 1)) - 5;
    return turn / turn;
}

@fragment
fn from_data(@builtin(position) at: vec4f) -> @builtin(frag_depth) f32 {
    let weight = weights[u32(at.x) % 2];
    return weight + textureLoad(picture, vec2(0), 0).x;
}
