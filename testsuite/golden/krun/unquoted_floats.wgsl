// The floats that JSON lacks need no quotes, and the same words in a string stay as they are.
// RUN: krun %s --bind limits.inf=NaN --bind 'limits.rest=[inf, -inf, -1e-3]' --show limits
// RUN: echo '{"inf": Infinity, "rest": [-Infinity, NaN, "nan"]}' > %t/python.json; krun %s --bind limits=%t/python.json --show limits
// RUN: for v in '[NaN, "\" inf "]' '[NaNa]'; do krun %s --bind "limits.rest=$v" --message-format short; done

struct Limits { inf: f32, rest: array<f32> }

@group(0) @binding(0) var<storage> limits: Limits;

@compute @workgroup_size(1)
fn main() {}
