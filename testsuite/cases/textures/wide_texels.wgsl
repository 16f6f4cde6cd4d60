// `r64uint`: a load sees the invocation's own store and atomic, and all 64 bits take part, without a sign.
// args: --bind depths=[[5,18446744073709551615,0]] --bind copy=zeros:2x1
// show: depths [[13835058055282163712,3,8589934592]]
// show: copy [[4294967303,8589934592]]
// dst: 1 0
// skip: hlsl it takes these textures as buffers, and Vulkan does not
// refused: glsl E0766 atomics of 64 bits
// refused: wgsl E0732 standard WGSL has no u64
@group(0) @binding(0) var depths: texture_storage_2d<r64uint, atomic>;
@group(0) @binding(1) var copy: texture_storage_2d<r64uint, write>;
@group(0) @binding(2) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    textureAtomicMax(depths, vec2u(0, 0), (u64(i) << 62) | u64(3 - i));
    textureAtomicMin(depths, vec2u(1, 0), (u64(i) << 62) | u64(3 - i));
    if i == 0 {
        let own = vec2u(2, 0);
        textureStore(depths, own, vec4(u64(0x100000007)));
        textureStore(copy, vec2u(0, 0), textureLoad(depths, own));
        textureAtomicMax(depths, own, u64(0x200000000));
        let texel = textureLoad(depths, own);
        textureStore(copy, vec2u(1, 0), texel);
        dst[0] = u32(texel.w);
        dst[1] = u32(textureLoad(depths, vec2u(3, 0)).x);
    }
}
