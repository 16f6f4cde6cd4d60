//! What ten times the input costs in each stage.

use std::path::{Path, PathBuf};

use crate::measure::{Bench, Job};
use crate::{gradient_shapes, wgsl_shapes};

pub const HEADER: &str = "[nzsl_version(\"1.1\"), feature(kiln)]";

/// Writes a program of the given size into a folder, and gives its main file.
type Shape = fn(&Bench, &str, usize) -> PathBuf;

/// The jobs on a main file, each with its name.
type Jobs = fn(&Path) -> Vec<(&'static str, Job)>;

/// What grows, and from which size.
const SHAPES: [(&str, usize, Shape, Jobs); 8] = [
    ("statements in one function", 5000, long_function, stage_jobs),
    ("functions", 1000, many_functions, stage_jobs),
    ("modules", 300, many_modules, stage_jobs),
    ("WGSL statements in one function", 5000, wgsl_shapes::long_function, wgsl_jobs),
    ("WGSL functions", 1000, wgsl_shapes::many_functions, wgsl_jobs),
    ("WGSL terms in one sum", 5000, wgsl_shapes::long_sum, wgsl_jobs),
    ("WGSL elements in one constant", 5000, wgsl_shapes::large_constant, wgsl_jobs),
    ("WGSL structs and constants", 1000, wgsl_shapes::reversed_declarations, wgsl_jobs),
];

pub fn table(bench: &Bench) {
    for (index, (what, size, shape, jobs)) in SHAPES.into_iter().enumerate() {
        let [small, large] =
            [size, size * 10].map(|size| jobs(&shape(bench, &format!("shape{index}-{size}"), size)));
        let turns = small.iter().zip(&large).flat_map(|((_, small), (_, large))| [(small, 10), (large, 1)]);
        let costs = bench.measure_repeated(&turns.collect::<Vec<_>>(), bench.few_rounds());
        println!(
            "\n{:<46} {:>8} {:>8} {:>8} {:>8}",
            format!("{size} to {} {what}", size * 10),
            "ms",
            "times",
            "MiB",
            "times"
        );
        for ((name, _), [small, large]) in small.iter().zip(costs.as_chunks().0) {
            let (time, memory) = (large.time_over(small), large.mebibytes / small.mebibytes);
            println!(
                "  {name:<44} {:>8.1} {time:>8.1} {:>8.1} {memory:>8.1}",
                large.milliseconds(),
                large.mebibytes
            );
        }
    }
}

/// The time of `kdiff`, and the bytes that it adds to the binary IR.
pub fn gradient_table(bench: &Bench) {
    println!("\n{:<54} {:>8} {:>8} {:>8} {:>8}", "kdiff", "ms", "times", "KiB", "times");
    for (index, (what, size, shape)) in gradient_shapes::SHAPES.into_iter().enumerate() {
        let modules = [size, size * 10].map(|size| {
            let source = bench.file(&format!("gradient{index}-{size}.nzsl"), &shape(size));
            let module = source.with_extension("module");
            Job::new("kparse -b {} | kresolve -o {}", &[&source, &module]).run();
            module
        });
        for mode in ["reverse", "forward"] {
            let name = format!("{size} to {} {what}, {mode}", size * 10);
            let [small, large] = modules.each_ref().map(|module| {
                let words = format!("kdiff --wrt x --mode {mode} {{}} -o {{}}");
                Job::new(&words, &[module, &module.with_extension(mode)])
            });
            if !small.works() || !large.works() {
                println!("  {name:<52} {:>8}", "FAILED");
                continue;
            }
            let costs = bench.measure_repeated(&[(&small, 10), (&large, 1)], bench.few_rounds());
            let [small_growth, large_growth] =
                modules.each_ref().map(|module| kibibytes(&module.with_extension(mode)) - kibibytes(module));
            println!(
                "  {name:<52} {:>8.1} {:>8.1} {large_growth:>8.0} {:>8.1}",
                costs[1].milliseconds(),
                costs[1].time_over(&costs[0]),
                large_growth / small_growth
            );
        }
    }
}

fn kibibytes(file: &Path) -> f64 {
    file.metadata().expect("a file that a job wrote").len() as f64 / 1024.0
}

/// Each reads what an earlier one wrote.
fn stage_jobs(source: &Path) -> Vec<(&'static str, Job)> {
    let folder = source.parent().expect("a shape's folder");
    let [tree, module, split, optimized] =
        ["tree", "module", "split", "optimized"].map(|name| source.with_extension(name));
    vec![
        ("kparse", Job::new("kparse -b {} -o {}", &[source, &tree])),
        ("kresolve", Job::new("kresolve {} -M {} -o {}", &[&tree, folder, &module])),
        ("ksplit-samplers", Job::new("ksplit-samplers {} -o {}", &[&module, &split])),
        ("kopt", Job::new("kopt {} -o {}", &[&split, &optimized])),
        ("kgen-spirv", Job::new("kgen-spirv {}", &[&optimized])),
        ("kgen-wgsl", Job::new("kgen-wgsl {}", &[&optimized])),
        ("kgen-glsl", Job::new("kgen-glsl {}", &[&optimized])),
        ("kgen-ptx", Job::new("kgen-ptx {}", &[&optimized])),
    ]
}

fn wgsl_jobs(source: &Path) -> Vec<(&'static str, Job)> {
    vec![
        ("kparse", Job::new("kparse -b {}", &[source])),
        ("kiln -O0", Job::new("kiln -O0 {} --emit spirv", &[source])),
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
