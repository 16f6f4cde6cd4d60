// Standard WGSL that naga alone refuses: directives, `subgroupElect`, a pointer to a buffer as a parameter, and
// constants that it cannot evaluate.
// src: 1
// dst: 0x3f800000 25 3 0xff00ff00 12 7 1 8
// skip: opencl Intel's runtime aborts on an election in a workgroup of one
enable /* not f16 */ subgroups;
requires unrestricted_pointer_parameters, pointer_composite_access;
diagnostic(off, subgroup_uniformity);

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

const scaled = blend * 10.0;
const one = bitcast<u32>(1.0f);
const blend: f32 = mix(array<f32, 2>(1.0, 2.0)[1], mix(2.0, 4.0, 0.5), 0.5);
const turned = transpose(mat2x2(1.0, 2.0, 3.0, 4.0));
@id(4) override power = ldexp(3.0, 2);
var<private> packed = pack4x8unorm(vec4(0.0, 1.0, 0.0, 1.0));

fn fill(words: ptr<storage, array<u32>, read_write>) {
    words[7] = arrayLength(words);
}

@compute @workgroup_size(1)
fn main() {
    const edge = smoothstep(0.0, 1.0, 0.5);
    const tenth = edge * 0.2;
    let three = mix(2.0, 4.0, 0.5);
    dst[0] = one;
    dst[1] = u32(scaled);
    dst[2] = u32(turned[0][src[0]]);
    dst[3] = packed;
    dst[4] = u32(power);
    dst[5] = u32(round(tenth * 40.0) + three);
    @diagnostic(off, derivative_uniformity)
    if subgroupElect() {
        dst[6] = 1u;
    }
    fill(&dst);
}
