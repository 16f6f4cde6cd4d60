//! What ten times the input costs in each stage.

use std::path::PathBuf;

use crate::measure::{Bench, Job};

const HEADER: &str = "[nzsl_version(\"1.1\"), feature(kiln)]";
const STAGES: [&str; 7] =
    ["kparse", "kresolve", "ksplit-samplers", "kopt", "kgen-spirv", "kgen-wgsl", "kgen-ptx"];

/// Writes a program of the given size into a folder, and gives its main file.
type Shape = fn(&Bench, &str, usize) -> PathBuf;

pub fn table(bench: &Bench) {
    let shapes: [(&str, Shape, usize); 3] = [
        ("statements in one function", long_function, 5000),
        ("functions", many_functions, 1000),
        ("modules", many_modules, 300),
    ];
    for (index, (what, shape, size)) in shapes.into_iter().enumerate() {
        let [small, large] =
            [size, size * 10].map(|size| stage_jobs(bench, shape, &format!("shape{index}-{size}"), size));
        let turns = small.iter().zip(&large).flat_map(|(small, large)| [(small, 10), (large, 1)]);
        let costs = bench.measure_repeated(&turns.collect::<Vec<_>>(), bench.few_rounds());
        println!(
            "\n{:<40} {:>8} {:>8} {:>8} {:>8}",
            format!("{size} to {} {what}", size * 10),
            "ms",
            "times",
            "MiB",
            "times"
        );
        for (stage, [small, large]) in STAGES.iter().zip(costs.as_chunks().0) {
            let (time, memory) = (large.time_over(small), large.mebibytes / small.mebibytes);
            println!(
                "  {stage:<38} {:>8.1} {time:>8.1} {:>8.1} {memory:>8.1}",
                large.milliseconds(),
                large.mebibytes
            );
        }
    }
}

/// In the order of [`STAGES`]; each reads what an earlier one wrote.
fn stage_jobs(bench: &Bench, shape: Shape, folder: &str, size: usize) -> [Job; STAGES.len()] {
    let source = shape(bench, folder, size);
    let [tree, module, split, optimized] =
        ["tree", "module", "split", "optimized"].map(|name| source.with_extension(name));
    [
        Job::new("kparse -b {} -o {}", &[&source, &tree]),
        Job::new("kresolve {} -M {} -o {}", &[&tree, &bench.scratch.join(folder), &module]),
        Job::new("ksplit-samplers {} -o {}", &[&module, &split]),
        Job::new("kopt {} -o {}", &[&split, &optimized]),
        Job::new("kgen-spirv {}", &[&optimized]),
        Job::new("kgen-wgsl {}", &[&optimized]),
        Job::new("kgen-ptx {}", &[&optimized]),
    ]
}

fn kernel(bench: &Bench, folder: &str, items: &str, statements: &str) -> PathBuf {
    let buffer = "external { [binding(0)] data: storage[dyn_array[u32]] }";
    let entry = format!(
        "[entry(compute), workgroup(64)]\nfn Main()\n{{\nlet x = data[0];\n{statements}data[1] = x;\n}}"
    );
    bench.file(&format!("{folder}/main.nzsl"), &format!("{HEADER} module;\n{items}{buffer}\n{entry}\n"))
}

fn step(index: usize) -> String {
    format!(
        "fn Step{index}(x: u32) -> u32 {{ if (x > {index}) return x * 3 + {index}; return x ^ (x >> 2); }}\n"
    )
}

fn calls(size: usize) -> String {
    (0..size).map(|index| format!("x = Step{index}(x);\n")).collect()
}

fn long_function(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let statement = |index: usize| match index % 4 {
        0 => format!("let v{index} = x * {index} + data[x & 63];\n"),
        1 => format!("if (v{} > {index}) x ^= data[{index}];\n", index - 1),
        2 => format!("data[{index}] = x;\n"),
        _ => format!("for i in 0u -> (x & 3) {{ x += v{} >> i; }}\n", index - 3),
    };
    kernel(bench, folder, "", &(0..size).map(statement).collect::<String>())
}

fn many_functions(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    kernel(bench, folder, &(0..size).map(step).collect::<String>(), &calls(size))
}

fn many_modules(bench: &Bench, folder: &str, size: usize) -> PathBuf {
    let import = |index: usize| {
        bench.file(
            &format!("{folder}/Part{index}.nzsl"),
            &format!("{HEADER} module Part{index};\n[export] {}", step(index)),
        );
        format!("import Step{index} from Part{index};\n")
    };
    kernel(bench, folder, &(0..size).map(import).collect::<String>(), &calls(size))
}
