// Values that share a variable in the output, or must not; and breaks that have to get out of a switch.
// src: 5 3 1
// dst: 3 5 8 5 21 12 112 7 4 2 36 9

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> calls: u32;

fn counted(x: u32) -> u32 {
    calls += 1u;
    return x;
}

fn double(place: ptr<function, u32>) -> u32 {
    *place *= 2u;
    return 1u;
}

@compute @workgroup_size(1)
fn main() {
    var a = src[0];
    var b = src[1];
    if src[2] == 1u { let kept = a; a = b; b = kept; }
    dst[0] = a;
    dst[1] = b;

    // The last value is wanted after the next one is made.
    var newer = 1u;
    var older = 0u;
    for (var i = 0u; i < src[0]; i++) { let sum = newer + older; older = newer; newer = sum; }
    dst[2] = newer;
    dst[3] = older;

    var total = 0u;
    var before = 0u;
    loop {
        before = total;
        total += 9u;
        switch total % 4u {
            case 1u: { total += src[1]; }
            case 2u: { continue; }
            default: { }
        }
        switch before {
            case 12u: { total -= src[1]; }
            default: { continue; }
        }
        break;
    }
    dst[4] = total;
    dst[5] = before;

    // The inner loop starts from a value that the outer one needs again.
    var grand = 100u;
    let start = src[2];
    for (var i = 0u; i < src[1]; i++) {
        var part = start;
        for (var j = 0u; j < src[1]; j++) { part += 1u; }
        grand += part;
    }
    dst[6] = grand;

    // A read before a call that writes, and calls that short-circuiting skips.
    var x = src[1];
    dst[7] = x + double(&x) + x - src[1];
    dst[8] = calls + counted(4u);
    if (src[2] == 0u && counted(1u) == 1u) || counted(0u) == 0u || counted(1u) == 1u { dst[9] = calls; }
    var cells = array(4u, 5u, 6u);
    cells[counted(src[2]) + 1u] *= x;
    dst[10] = cells[2];
    dst[11] = calls * src[1];
}
