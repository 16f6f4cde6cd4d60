//! The ops on cooperative matrices. Each case runs on the matrices of a subgroup, and on tiles.

use super::batch::Batch;
use super::case::Case;

/// `$M` is `coop_mat` or `coop_tile`.
const DECLARATIONS: &str = "
alias Wide = $M[f32, 2, 4, acc];
alias Tall = $M[f32, 4, 2, acc];
alias Square = $M[f32, 4, 4, acc];
alias Left = $M[f32, 2, 3, a];
alias Right = $M[f32, 3, 4, b];
workgroup_shared { staged: array[f32, 8] }
fn Shade(row: u32, column: u32, p: f32, q: f32, by: f32) -> f32 { return p * q * by + f32(row + 2 * column) * p; }
fn Union(p: f32, q: f32) -> f32 { return p + q + p * q / 4; }
";

/// `m` and `n` are the first and the second eight inputs. The expression, which may follow statements, is stored.
const OF_TWO: &[&str] = &[
    "m + n",
    "m - n",
    "m * n",
    "-m / (n * n + 1.0)",
    "m * x[src + 9]",
    "m * Wide(x[src + 9])",
    "exp(m / 2.0) * max(m, n)",
    "coopMap(Shade, m, n, x[src + 3])",
    "coopReduce(m * n, rows, add)",
    "coopReduce(m, columns, add) * n",
    "coopReduce(m, rows, mul)",
    "coopReduce(m, rows, max) * coopReduce(n, columns, min)",
    // With no stride, a row's elements are one input. Whichever of them wins the tie, that input's slope is 1.
    "coopReduce(coopLoad[Wide](x[src], 0, column_major), rows, max)",
    "coopReduce(coopLoad[Wide](x[src], 0, row_major), all, min)",
    "coopReduce(m, all, Union)",
    "coopTranspose[Wide](coopLoad[Tall](x[src], 2, row_major)) * n",
    "coopLoad[Wide](x[src + 1], 3, column_major) * m",
    "coopLoad[Wide](x[src], 0, row_major) * n",
    "coopMultiplyAdd(coopLoad[Left](x[src], 3, row_major), coopLoad[Right](x[src + 4], 3, column_major), n)",
    "coopMultiplyAdd(Left(coopLoad[$M[f32, 2, 3, acc]](x[src], 4, row_major) * 2.0), Right(0.5), m)",
    "coopLoad[Wide](x[src], 5, row_major, vec2[u32](3, 4), vec2[i32](2, -1), x[src + 15]) * n",
    "coopLoad[Wide](x[src], 5, row_major, vec2[u32](3, 4), vec2[i32](-1, 2), clamp) * n",
    "for i in 0u -> m.Size() { m[i] = m[i] * m[i] + n[i]; } m",
];

/// A shape and a scalar for the tensor cores. The rows overlap, so there are few inputs.
const HALF_PRODUCT: &str = "
let left = $M[f16, 16, 16, a](coopLoad[$M[f32, 16, 16, acc]](x[src], 3, row_major));
let right = $M[f16, 16, 16, b](coopLoad[$M[f32, 16, 16, acc]](x[src + 18], 2, column_major));
coopStore(coopMultiplyAdd(left, right, $M[f32, 16, 16, acc](0.0)), y[dst], 16, row_major);
";

pub fn batches() -> Vec<Batch> {
    let mut batches = Vec::new();
    for (name, kind) in [("subgroup_matrices", "coop_mat"), ("tiles", "coop_tile")] {
        let batch = Batch {
            declarations: DECLARATIONS.replace("$M", kind),
            invocations: 32,
            ..Batch::in_f32(name, cases(kind))
        };
        // llvmpipe has no subgroups, and lavapipe stops at a subgroup barrier that only one of them reaches.
        batches.push(if kind == "coop_mat" { batch.without("opengl").without("webgpu") } else { batch });

        let product = Case::new("a product of halves", 64, 256, &by_one_holder(kind, HALF_PRODUCT));
        let batch = Batch::in_f32(&format!("half_{name}"), vec![product]).without("opengl");
        batches.push(Batch { invocations: 32, tolerance: 1e-2, ..batch });
    }
    for batch in &mut batches {
        batch.routine = &["vulkan"];
    }
    batches
}

/// `code` for one kind of matrix, run by the first subgroup or by the whole workgroup.
fn by_one_holder(kind: &str, code: &str) -> String {
    let code = code.replace("$M", kind);
    if kind == "coop_mat" { format!("if (subgroup == 0) {{\n{code}\n}}") } else { code }
}

fn cases(kind: &str) -> Vec<Case> {
    let case = |name: &str, outputs: usize, code: &str| {
        let code = format!(
            "let m = coopLoad[Wide](x[src], 4, row_major);\nlet n = coopLoad[Wide](x[src + 8], 4, row_major);\n{code}"
        );
        Case::new(name, 16, outputs, &by_one_holder(kind, &code))
    };
    let stored = |code: &str| {
        let (statements, expression) = code.split_at(code.rfind('}').map_or(0, |end| end + 1));
        case(code, 8, &format!("{statements} coopStore({expression}, y[dst], 4, row_major);"))
    };
    let mut cases: Vec<Case> = OF_TWO.iter().map(|code| stored(code)).collect();
    cases.extend([
        case("a store by columns", 12, "coopStore(m * n, y[dst], 3, column_major);"),
        case(
            "a store to a window",
            6,
            "coopStore(m * n, y[dst], 3, row_major, vec2[u32](2, 3), vec2[i32](1, -1));",
        ),
        case(
            "a reduction of blocks",
            4,
            "let whole = coopLoad[Square](x[src], 4, row_major);
             coopStore(coopReduce(whole, blocks, Union), y[dst], 2, row_major);",
        ),
    ]);
    // Some drivers for the CPU stop at a subgroup's barrier that the other subgroups skip, so all wait.
    let [filling, using] = [
        "coopStore(m * n, staged[0], 2, column_major);",
        "coopStore(coopLoad[Wide](staged[0], 4, row_major) * m, y[dst], 4, row_major);",
    ]
    .map(|code| case("a way through workgroup memory", 8, code));
    cases.push(Case {
        code: format!("{{ {} }} workgroupBarrier(); {{ {} }}", filling.code, using.code),
        ..using
    });
    cases.push(stored("coopReduce(m, rows, mul)").at(&[1.0, 1.0, 0.5, 1.0, 0.0, 2.0, 0.0, 1.5].repeat(2)));
    cases
}
