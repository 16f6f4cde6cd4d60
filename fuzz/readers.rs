//! Gives any bytes to the reader that `KILN_FUZZ_INPUT` names by a file name, and what that accepts to the
//! optimiser and a back end. A panic, or an internal error, is a finding.

#![no_main]

mod mutate;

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

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let keeps_shape = rng.u8(..4) > 0;
    let reshaped = keeps_shape.then(|| mutate::reshape(&buffer[..length], NAME.ends_with(".spv"), &mut rng));
    match reshaped.flatten().filter(|bytes| bytes.len() <= most) {
        Some(bytes) => {
            buffer[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, length, most),
    }
});
