//! Gives any bytes to the reader that `KILN_FUZZ_INPUT` names by a file name, and what that accepts to the
//! optimiser and a back end. A panic, or an internal error, is a finding.

#![no_main]

use std::sync::LazyLock;

use kiln::{Compiler, Emit};

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("KILN_FUZZ_INPUT").expect("KILN_FUZZ_INPUT"));

const SETTINGS: [(Emit, &str); 4] =
    [(Emit::Spirv, "--env=vulkan1.2"), (Emit::Spirv, "--env=opencl"), (Emit::Wgsl, "--dialect=wgpu"), (Emit::Ptx, "--arch=sm_90")];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // One back end and one level for each input keeps the runs short; a mutation soon picks the others.
    let choice = bytes.iter().fold(0, |sum: usize, &byte| sum + usize::from(byte));
    let (emit, flag) = SETTINGS[choice / 2 % SETTINGS.len()];
    let compiler = Compiler::new().flags([flag, ["-O0", "-O2"][choice % 2], "--verify-each"]);
    if let Err(error) = compiler.compile_source(&NAME, bytes, emit) {
        assert!(!error.to_string().contains("internal error[E0000]"), "{error}");
    }
});
