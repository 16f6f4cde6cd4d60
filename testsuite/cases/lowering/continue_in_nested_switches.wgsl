// A `continue` passes two switches, and a `break` of the inner one only that.
// src: 0 1 2
// dst: 332
@group(0) @binding(0) var<storage> src: array<u32, 3>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32, 1>;

@compute @workgroup_size(1)
fn main() {
    for (var trip = 0u; trip < src[2] + 2; trip++) {
        switch src[0] {
            case 0: {
                switch trip * src[1] {
                    case 1: { dst[0] += 1; continue; }
                    case 2: { dst[0] += 1; break; }
                    default: {}
                }
                dst[0] += 10;
            }
            case 7: { dst[0] = 7; }
            default: {}
        }
        dst[0] += 100;
    }
}
