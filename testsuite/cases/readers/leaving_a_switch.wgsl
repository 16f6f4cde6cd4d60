// `break` from deep in a `switch`, and a `continuing` that uses the body's values, pointers and variables.
// src: 0 1 2 3 4 5 6 7
// dst: 585 385 63 561 17 385 507 113 5024009 6013008 5012009 6037016 5024009 6013008 5012009 6037016
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn classify(n: u32) -> u32 {
    var trace = 1u;
    for (var trip = 0u; trip < 3u; trip++) {
        switch n % 3u {
            case 0u: {
                let kept = trace + n;
                if n > 2u {
                    if trip == 1u { break; }
                    trace += 100u;
                }
                let later = kept * 3u;
                if n == 6u {
                    if trip == 2u { continue; }
                    if trip == 0u { break; }
                }
                trace = later + kept;
            }
            case 1u, default: {
                switch trip {
                    case 1u: { if n == 4u { return trace; } else if n == 7u { break; } trace *= 5u; }
                    default: {}
                }
                if n == 2u { break; }
                trace += 7u;
            }
        }
        trace = trace * 2u + 1u;
    }
    return trace;
}

fn sweep(first: u32) -> u32 {
    var cells = array(1u, 2u, 3u, 4u);
    var trips = 0u;
    loop {
        let cell = &cells[(first + trips) % 4u];
        let before = *cell;
        var bonus: u32;
        if before % 2u == 0u { continue; }
        bonus += 10u;
        continuing {
            *cell = before * 2u + bonus + trips % 2u;
            trips++;
            break if before > 11u || trips > 20u;
        }
    }
    return trips * 1000000u + cells[0] * 1000u + cells[3];
}

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) id: u32) {
    dst[id] = classify(src[id]);
    dst[8u + id] = sweep(src[id]);
}
