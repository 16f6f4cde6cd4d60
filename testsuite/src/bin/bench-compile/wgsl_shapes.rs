//! WGSL programs that grow in one way each, for the scaling table. All that they declare is used.

use std::path::PathBuf;

use crate::measure::Bench;

pub fn long_function(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let statement = |index: usize| match index % 4 {
        0 => format!("let v{index} = x * {index} + data[x & 63];\n"),
        1 => format!("if v{} > {index} {{ x ^= data[{index}]; }}\n", index - 1),
        2 => format!("data[{index}] = x;\n"),
        _ => format!("for (var i = 0u; i < (x & 3); i++) {{ x += v{} >> i; }}\n", index - 3),
    };
    kernel(bench, folder, "", &(0..size).map(statement).collect::<String>())
}

pub fn many_functions(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let (mut functions, mut calls) = (String::new(), String::new());
    for index in 0..size {
        let body = format!("if x > {index} {{ return x * 3 + {index}; }} return x ^ (x >> 2);");
        functions += &format!("fn step{index}(x: u32) -> u32 {{ {body} }}\n");
        calls += &format!("x = step{index}(x);\n");
    }
    kernel(bench, folder, &functions, &calls)
}

pub fn long_sum(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let terms: Vec<String> = (0..size).map(|index| format!("data[{index}]")).collect();
    kernel(bench, folder, "", &format!("x += {};\n", terms.join("\n+ ")))
}

/// SPIR-V takes at most 65,532 elements.
pub fn large_constant(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let elements: String = (0..size).map(|index| format!("{},\n", index * 7)).collect();
    let table = format!("const table = array<u32, {size}>(\n{elements});\n");
    kernel(bench, folder, &table, &format!("x = table[x % {size}];\n"))
}

/// Each declaration needs one that comes after it. The constants are one chain; the structs only pairs, since
/// the nesting of types has a limit.
pub fn reversed_declarations(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let (mut items, mut statements) = (String::new(), String::new());
    for index in 0..size {
        items += &format!("struct Outer{index} {{ inner: Inner{index} }}\n");
        items += &format!("struct Inner{index} {{ value: u32 }}\n");
        items += &format!("const c{index} = c{} + 1;\n", index + 1);
        statements += &format!("x = Outer{index}(Inner{index}(x ^ c{index})).inner.value;\n");
    }
    items += &format!("const c{size} = 0u;\n");
    kernel(bench, folder, &items, &statements)
}

/// A kernel whose `statements` work on `x` and `data`.
fn kernel(bench: &Bench, folder: &str, items: &str, statements: &str) -> PathBuf {
    let buffer = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;";
    let entry =
        format!("@compute @workgroup_size(64)\nfn main() {{\nvar x = data[0];\n{statements}data[1] = x;\n}}");
    bench.file(&format!("{folder}/main.wgsl"), &format!("{entry}\n{buffer}\n{items}"))
}
