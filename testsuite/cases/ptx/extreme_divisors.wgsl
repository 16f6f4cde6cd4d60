// Divisors whose reciprocals are subnormal or overflow, in `/` and in what is built on it.
// args: --bind pairs=[[2e38,2e38],[1e38,2e38],[2.5e38,-1e38],[2e38,8e37],[3e-38,2e-38],[7e-39,2e-39],[3e20,4e20]]
// args: --bind seen=zeros:7
// show: seen [[1.0,0.785398,0.0,1.0],[0.5,0.463648,0.5,0.5],[-2.5,1.951303,-0.5,1.0],[2.5,1.19029,0.5,1.0],[1.5,0.982794,0.5,1.0],[3.5,1.292497,0.5,1.0],[0.75,0.643501,0.75,0.84375]]
// tolerance: 1e-5
// devices: cpu cuda

@group(0) @binding(0) var<storage> pairs: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> seen: array<vec4f>;

@compute @workgroup_size(7)
fn main(@builtin(local_invocation_index) i: u32) {
    let x = pairs[i].x;
    let y = pairs[i].y;
    seen[i] = vec4(x / y, atan2(x, y), (x % y) / y, smoothstep(0.0, abs(y), x));
}
