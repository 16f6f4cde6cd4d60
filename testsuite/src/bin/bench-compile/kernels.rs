//! The kernels of the GPU benchmark, each compiled to PTX within this process.

use std::path::PathBuf;

use kiln::{Compiler, Emit};
use kiln_testsuite::files_under;

use crate::measure::{Bench, Job, median, milliseconds};

/// How many of the slowest are listed.
const LISTED: usize = 5;

pub fn table(bench: &Bench) {
    let mut sources = files_under("testsuite/bench/kernels");
    // glslang is a process of its own, so those in GLSL start from its SPIR-V.
    let folder = bench.file("plain/empty", "").with_file_name("");
    if Job::new("python3 -B testsuite/bench/plain/spirv.py {}", &[&folder]).works() {
        let is_spirv = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "spv");
        sources.extend(files_under(&folder).into_iter().filter(is_spirv));
    } else {
        println!("\nThe kernels in GLSL are left out: they need python3 and glslang");
    }
    let compiler = Compiler::new();
    let time = |source: &PathBuf| {
        let compile = || drop(compiler.compile(source, Emit::Ptx).expect("a benchmark kernel compiles"));
        median((0..bench.rounds).map(|_| milliseconds(compile)).collect())
    };
    let mut times: Vec<(f64, &PathBuf)> = sources.iter().map(|source| (time(source), source)).collect();
    times.sort_by(|one, other| other.0.total_cmp(&one.0));
    println!("\n{:<40} {:>8} {:>8}", format!("{} kernels to PTX, in process", times.len()), "ms", "MiB");
    for (time, source) in times.iter().take(LISTED) {
        let alone = &bench.measure(&[Job::new("kiln {} --emit ptx", &[source])], 1)[0];
        let name = source.file_stem().unwrap_or_default().to_string_lossy();
        println!("  {name:<38} {time:>8.1} {:>8.1}", alone.mebibytes);
    }
    println!("  {:<38} {:>8.1}", "the median", median(times.iter().map(|&(time, _)| time).collect()));
}
