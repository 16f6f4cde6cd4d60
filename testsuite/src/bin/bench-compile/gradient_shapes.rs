//! Kernels of any size for `kdiff`, each of which takes the buffer `x` to `y` through the variable `v`.

use crate::scaling::HEADER;

/// Gives a program of the given size.
type Shape = fn(usize) -> String;

/// What grows, and from which size.
pub const SHAPES: [(&str, usize, Shape); 11] = [
    ("statements in a line", 1000, straight_line),
    ("branches", 500, branches),
    ("loops", 100, loops),
    // At two sizes, as a limit on a rewrite can hide how it grows below that limit.
    ("early returns", 40, early_returns),
    ("early returns", 200, early_returns),
    ("exits of one loop", 200, loop_exits),
    ("calls in a chain", 200, call_chain),
    ("levels of two calls, by value", 200, doubling_by_value),
    ("levels of two calls, with inout", 200, doubling_with_inout),
    ("loads and stores", 500, buffer_accesses),
    ("exchanges across barriers", 200, barriers),
];

fn straight_line(size: usize) -> String {
    kernel("", &lines(size, |i| format!("v = sin(v) * w + {i}.0;")))
}

fn branches(size: usize) -> String {
    kernel("", &lines(size, |i| format!("if (v > {i}.0) v = sin(v) * w; else v += cos(v);")))
}

/// Their trips are not known.
fn loops(size: usize) -> String {
    kernel("", &lines(size, |i| format!("for i in 0u -> n + {i} {{ v = sin(v) * w; }}")))
}

fn early_returns(size: usize) -> String {
    let exits = lines(size, |i| format!("v = sin(v) * w; if (v > {i}.0) return v;"));
    kernel(&format!("fn Search(v: f32, w: f32) -> f32\n{{\n{exits}return w;\n}}\n"), "v = Search(v, w);\n")
}

fn loop_exits(size: usize) -> String {
    let exit = |i: usize| format!("v = sin(v) * w; if (v > {i}.0) {};", ["break", "continue"][i % 2]);
    kernel("", &format!("for i in 0u -> n\n{{\n{}}}\n", lines(size, exit)))
}

fn call_chain(size: usize) -> String {
    by_value(size, |i| format!("sin(Level{i}(v)) * v"))
}

/// Inlining would double the code at each level.
fn doubling_by_value(size: usize) -> String {
    by_value(size, |i| format!("Level{i}(Level{i}(v) * v)"))
}

/// `result` gives what the function above level `i` returns.
fn by_value(size: usize, result: fn(usize) -> String) -> String {
    let levels = lines(size, |i| format!("fn Level{}(v: f32) -> f32 {{ return {}; }}", i + 1, result(i)));
    kernel(
        &format!("fn Level0(v: f32) -> f32 {{ return sin(v); }}\n{levels}"),
        &format!("v = Level{size}(v);\n"),
    )
}

fn doubling_with_inout(size: usize) -> String {
    let level = |i: usize| {
        format!("fn Level{}(inout v: f32) {{ Level{i}(inout v); v *= v; Level{i}(inout v); }}", i + 1)
    };
    let items = format!("fn Level0(inout v: f32) {{ v = sin(v); }}\n{}", lines(size, level));
    kernel(&items, &format!("Level{size}(inout v);\n"))
}

fn buffer_accesses(size: usize) -> String {
    let access = |i: usize| format!("v = v * x[id.x + {i}] + x[{i}]; y[(id.x + n) * {size} + {i}] = v;");
    kernel("", &lines(size, access))
}

fn barriers(size: usize) -> String {
    let exchange = |i: usize| {
        let read = format!("v *= scratch[(id.x + {i}) % 64];");
        format!("scratch[id.x % 64] = sin(v); workgroupBarrier(); {read} workgroupBarrier();")
    };
    kernel("workgroup_shared { scratch: array[f32, 64] }\n", &lines(size, exchange))
}

fn lines(size: usize, line: impl Fn(usize) -> String) -> String {
    (0..size).map(|i| line(i) + "\n").collect()
}

fn kernel(items: &str, statements: &str) -> String {
    format!(
        "{HEADER} module;
[auto_binding] external {{ x: storage[dyn_array[f32], readonly], y: storage[dyn_array[f32]] }}
{items}[entry(compute), workgroup(64)]
fn Main([builtin(global_invocation_indices)] id: vec3[u32], n: u32)
{{
let v = x[id.x];
let w = x[0];
{statements}y[id.x] = v;
}}
"
    )
}
