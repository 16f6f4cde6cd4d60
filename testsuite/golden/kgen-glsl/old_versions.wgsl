// 330 and 300es have no compute stage, so a draw shows that what they lack is spelled out right, and that the guards hold.
// RUN: run() { krun %s --bounds safe --draw 8x1 --show color --bind 'v=[4294967289,3,0,33]' --bind 'picture={"levels":[[[1,2],[3,4]],[[9]]]}' "$@"; }; run | tee %t/expected; for version in 330 300es; do run --device opengl --glsl-version $version | diff %t/expected -; done
// RUN: kiln %s --emit glsl --glsl-version 300es --reflect %t/a.json > %t/a.frag && glslang %t/a.frag && grep -B1 level_count %t/a.json
@group(0) @binding(0) var<uniform> v: vec4u;
@group(0) @binding(1) var picture: texture_2d<u32>;
var<private> counts: array<u32, 40>;

fn count(i: u32) -> u32 {
    counts[i] += 1u;
    return counts[i % 40u];
}

@fragment fn main(@builtin(position) at: vec4f) -> @location(0) vec4u {
    let a = i32(v.x);
    var sum = 0u;
    for (var i = 0u; i < 9u; i += 1u + sum % 2u) {
        switch i {
            case 1u, 2u: { continue; }
            case 7u: { sum += 100u; }
            default: { sum += select(count(i), 50u, i == v.y); }
        }
    }
    switch u32(at.x) {
        case 0u: { return vec4u(countOneBits(v.x), firstLeadingBit(v.w), firstTrailingBit(v.z), reverseBits(v.y)); }
        case 1u: { return vec4u(extractBits(v.x, v.y, v.w), insertBits(v.x, v.y, v.y, 4u), countLeadingZeros(v.y), sum); }
        case 2u: { return vec4u(u32(a % i32(v.y)), u32(a / i32(v.z)), v.y << v.w, u32(f32(v.x) * 1e9)); }
        case 3u: { return select(v, v.wzyx, v > vec4u(5u)); }
        case 4u: { return vec4u(unpack4x8unorm(pack4x8unorm(vec4f(v) / 255.0)) * 255.0 + 0.5); }
        case 5u: { return vec4u(u32(ldexp(fma(f32(v.y), 2.0, 1.0), i32(v.y))), u32(frexp(f32(v.w)).exp), count(v.x), counts[0]); }
        case 6u: { return vec4u((v > vec4u(2u)) & !(v == vec4u(3u))); }
        default: {
            let texels = vec3u(textureLoad(picture, vec2u(0u), v.y - 2u).x, textureLoad(picture, vec2u(0u), v.y).x, textureLoad(picture, v.yz, 0).x);
            return vec4u(texels, textureNumLevels(picture));
        }
    }
}
