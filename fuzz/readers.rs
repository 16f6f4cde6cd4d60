//! Gives any bytes to the reader that `KILN_FUZZ_INPUT` names by a file name, and what that accepts to the
//! optimiser and a back end. A panic, or an internal error, is a finding.

#![no_main]

use std::sync::LazyLock;

use kiln::{Compiler, Emit};

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("KILN_FUZZ_INPUT").expect("KILN_FUZZ_INPUT"));

static COMPILERS: LazyLock<Vec<(Compiler, Emit)>> = LazyLock::new(|| {
    let targets = [
        (Emit::Spirv, "--env=vulkan1.2"),
        (Emit::Spirv, "--env=opencl"),
        (Emit::Wgsl, "--dialect=wgpu"),
        (Emit::Ptx, "--arch=sm_90"),
    ];
    let at_each_level = |(emit, flag)| {
        ["-O0", "-O2"].map(|level| (Compiler::new().flags([flag, level, "--verify-each"]), emit))
    };
    targets.into_iter().flat_map(at_each_level).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // One back end and one level for each input keeps the runs short; a mutation soon picks the others.
    let choice: usize = bytes.iter().copied().map(usize::from).sum();
    let (compiler, emit) = &COMPILERS[choice % COMPILERS.len()];
    if let Err(error) = compiler.compile_source(&NAME, bytes, *emit) {
        assert!(!error.to_string().contains("internal error[E0000]"), "{error}");
    }
});
