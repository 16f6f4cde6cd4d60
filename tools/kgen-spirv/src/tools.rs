//! `--validate` and `--asm`, which run the programs of SPIRV-Tools.

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;
use spirv_tools::assembler::{self, Assembler, DisassembleOptions};
use spirv_tools::val::{self, Validator, ValidatorOptions};
use spirv_tools::{SpirvResult, TargetEnv};

use crate::Env;

pub fn validate(words: &[u32], env: Env, features: &[String]) -> Result<(), Diagnostic> {
    let needs = |name: &str| features.iter().any(|feature| feature == name);
    let env = match env {
        Env::Vulkan11 => TargetEnv::Vulkan_1_1,
        Env::Vulkan12 => TargetEnv::Vulkan_1_2,
        Env::Vulkan13 => TargetEnv::Vulkan_1_3,
        // spirv-val knows no OpenCL with these extensions.
        Env::OpenCl if needs("GroupNonUniform") || needs("Int64Atomics") || needs("AtomicFloat32AddEXT") => {
            TargetEnv::Universal_1_3
        }
        Env::OpenCl => TargetEnv::OpenCL_2_2,
    };
    let options = ValidatorOptions { scalar_block_layout: needs("scalarBlockLayout"), ..Default::default() };
    val::create(Some(env))
        .validate(words, Some(options))
        .map_err(|error| failure("spirv-val", "--validate", error))
}

pub fn disassemble(words: &[u32]) -> Result<String, Diagnostic> {
    let options = DisassembleOptions { comment: false, ..Default::default() };
    let text = assembler::create(Some(TargetEnv::Universal_1_6)).disassemble(words, options);
    text.map(Option::unwrap_or_default).map_err(|error| failure("spirv-dis", "--asm", error))
}

fn failure(program: &str, flag: &str, error: spirv_tools::Error) -> Diagnostic {
    if error.inner == SpirvResult::Unsupported {
        return Diagnostic::error(E0701, format!("`{flag}` needs `{program}`, which is not on the PATH"))
            .help("install SPIRV-Tools; most systems call the package `spirv-tools`");
    }
    let reason = error.diagnostic.map(|said| format!("{} {}", said.message, said.notes));
    Diagnostic::bug(format!("{program} refuses the output: {}", reason.unwrap_or_default().trim()))
}
