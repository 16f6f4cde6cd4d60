//! Reads GLSL: glslang turns it into SPIR-V with line information, which our SPIR-V reader takes.

mod glslang;
mod guards;
mod includes;
mod library;

use std::path::{Path, PathBuf};

use kiln_ir::{Diagnostic, Module, Sources};

use crate::defines::{self, Defines};
use crate::language::OTHER_STAGES;
use crate::tokens::Tokens;
use crate::{GlslStage, Options, spirv};
use kiln_build::Result;

/// What reading has found, besides the module.
pub struct Read {
    pub included: Vec<PathBuf>,
    /// See [`Parsed::unused_defines`](crate::Parsed::unused_defines).
    pub unused_defines: Vec<(String, Diagnostic)>,
}

/// Fills `module`. Warnings, and errors but the last, go to `others`.
pub fn read(
    module: &mut Module,
    path: &str,
    text: &str,
    options: &Options,
    others: &mut Vec<Diagnostic>,
) -> Result<Read> {
    let mut unit = includes::expand(&mut module.sources, path, text, options)?;
    let words: Vec<_> = Tokens::new(&unit.text).map(|(_, word)| word).collect();
    let is_library = !words.contains(&"main");
    let stage = stage(path, &words, options, is_library)?;
    let Defines { settings, macros, mut unused } = Defines::sort(&options.defines, &words, path);
    if is_library {
        unit.text.push_str(library::ENTRY_POINT);
    }
    let compiled = glslang::compile(&unit, &module.sources, stage, &macros, is_library, others)?;
    let exports = is_library.then(|| library::exports(&compiled.log));
    let context = spirv::Context { files: &unit.files, settings: &settings, exports: exports.as_ref() };
    spirv::read(module, &compiled.spirv, &context)?;
    unused.extend(defines::unused_settings(module, &settings));
    Ok(Read { included: unit.included, unused_defines: unused })
}

/// The specialisation constants and the tested macros of a file and of all that it includes.
pub fn option_names(path: &str, text: &str, options: &Options) -> Vec<String> {
    let unit = includes::expand(&mut Sources::default(), path, text, options);
    defines::option_names(unit.as_ref().map_or(text, |unit| &unit.text))
}

/// By the flag, by glslc's `#pragma shader_stage`, or by an extension, as in `sky.frag` and `sky.frag.glsl`.
fn stage(path: &str, words: &[&str], options: &Options, is_library: bool) -> Result<GlslStage> {
    let pragma =
        words.windows(4).find(|words| words[..3] == ["pragma", "shader_stage", "("]).map(|words| words[3]);
    let file_name =
        Path::new(path).file_name().map(|name| name.to_string_lossy().to_lowercase()).unwrap_or_default();
    let hints: Vec<_> = pragma
        .into_iter()
        .chain(file_name.split('.').skip(1).collect::<Vec<_>>().into_iter().rev())
        .collect();
    if let Some(stage) =
        options.stage.or_else(|| hints.iter().find_map(|hint| clap::ValueEnum::from_str(hint, false).ok()))
    {
        return Ok(stage);
    }
    match OTHER_STAGES.iter().find(|(extension, name)| hints.contains(extension) || hints.contains(name)) {
        Some((_, name)) => {
            Err(Diagnostic::error("E0421", format!("Kiln does not support {name} shaders, such as `{path}`"))
                .note("it has vertex, fragment and compute stages"))
        }
        None if is_library => Ok(GlslStage::Comp),
        None => Err(Diagnostic::error("E0430", format!("cannot tell which stage `{path}` is"))
            .help("give `--stage vert`, `--stage frag` or `--stage comp`")),
    }
}
