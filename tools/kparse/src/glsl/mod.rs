//! Reads GLSL: glslang turns it into SPIR-V with line information, which our SPIR-V reader takes.

mod glslang;
mod guards;
mod includes;
mod library;
mod opengl;
mod version;

use std::path::{Path, PathBuf};

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Module, Severity, Sources, Span};

use crate::defines::{self, Defines};
use crate::language::OTHER_STAGES;
use crate::tokens::Tokens;
use crate::{Api, GlslStage, Language, OptionNames, Options, spirv};
use glslang::Compiled;
use kiln_build::Result;
use version::{Dialect, Version};

/// What reading has found, besides the module.
pub struct Read {
    pub included: Vec<PathBuf>,
    /// See [`Parsed::unused_defines`](crate::Parsed::unused_defines).
    pub unused_defines: Vec<(String, Diagnostic)>,
    pub api: Api,
}

/// Fills `module`. Warnings, and errors but the last, go to `others`.
pub fn read(
    module: &mut Module,
    path: &str,
    text: &str,
    options: &Options,
    others: &mut Vec<Diagnostic>,
) -> Result<Read> {
    let unit = includes::expand(&mut module.sources, path, text, options)?;
    let mut words: Vec<_> = Tokens::new(&unit.text).map(|(_, word)| word).collect();
    let dialects =
        version::dialects(options.lang.unwrap_or(Language::Glsl), &words, !words.contains(&"main"));
    let is_shadertoy = dialects == [Dialect::Shadertoy];
    let is_library = !is_shadertoy && !words.contains(&"main");
    let start = Span::new(unit.files[0].1, 0..0);
    check_main_image(&words, is_shadertoy).map_err(|error| error.at(start))?;
    let stated_version = Version::stated_in(&words);
    let (version, stage) = match is_shadertoy {
        true => (Version::WEBGL_2, GlslStage::Frag),
        false => (stated_version.unwrap_or(Version::WEBGL_1), stage(path, &words, options, is_library)?),
    };
    if let ["#", "version", number, ..] = words[..]
        && !stated_version.is_some_and(Version::exists)
    {
        return Err(unknown_version(number).at(start));
    }
    let site_text = if is_shadertoy { opengl::shadertoy::declarations() } else { String::new() };
    words.extend(Tokens::new(&site_text).map(|(_, word)| word));
    let Defines { settings, macros, mut unused } = Defines::sort(&options.defines, &words, path);

    let shader = |dialect| opengl::Shader {
        dialect,
        version,
        stage,
        flip_y: options.flip_y,
        unit_points: options.unit_points,
    };
    let compile = |dialect, messages: &mut Vec<Diagnostic>| {
        let mut text =
            if dialect == Dialect::Vulkan { unit.text.clone() } else { shader(dialect).source(&unit.text) };
        if is_library {
            text.push_str(library::ENTRY_POINT);
        }
        let job = glslang::Job { text: &text, dialect, stage, macros: &macros, is_library };
        glslang::compile(&job, &unit, &module.sources, messages)
    };
    let (dialect, compiled) = compile_as_any(dialects, compile, others).map_err(|error| {
        let has_version = words.windows(2).any(|pair| pair == ["#", "version"]);
        if !has_version && dialects == [Dialect::OpenGl] && error.code == glslang::REFUSED {
            return error.note("a file without `#version` is WebGL 1, version 100");
        }
        error
    })?;

    let exports = is_library.then(|| library::exports(&compiled.log));
    let context = spirv::Context {
        files: &unit.files,
        settings: &settings,
        exports: exports.as_ref(),
        loose_uniforms: None,
    };
    if dialect == Dialect::Vulkan {
        spirv::read(module, &compiled.spirv, &context)?;
    } else {
        shader(dialect).read(module, &compiled, context)?;
    }
    unused.extend(defines::unused_settings(module, &settings));
    let api = match dialect {
        Dialect::Vulkan if dialects.last() == Some(&Dialect::OpenGl) => Api::Either,
        Dialect::OpenGl if !is_library => Api::OpenGl,
        _ => Api::Other,
    };
    Ok(Read { included: unit.included, unused_defines: unused, api })
}

/// The first of `dialects` that glslang takes. If it takes none, the messages are those of the one that it reads
/// farthest, since the others stop at something that is right in that one.
fn compile_as_any(
    dialects: &[Dialect],
    compile: impl Fn(Dialect, &mut Vec<Diagnostic>) -> Result<Compiled>,
    others: &mut Vec<Diagnostic>,
) -> Result<(Dialect, Compiled)> {
    let mut failures = Vec::new();
    for &dialect in dialects {
        let mut messages = Vec::new();
        match compile(dialect, &mut messages) {
            Ok(compiled) => {
                others.extend(messages);
                return Ok((dialect, compiled));
            }
            Err(error) if error.code != glslang::REFUSED => return Err(error),
            Err(error) => failures.push((messages, error)),
        }
    }
    let reach = |(messages, last): &(Vec<Diagnostic>, Diagnostic)| {
        let first = messages.iter().find(|message| message.severity == Severity::Error).unwrap_or(last);
        // What has no place comes from linking, after the last line. Includes tend to come first.
        (first.span.is_none(), first.span.source == 1, first.span.source, first.span.start)
    };
    // Of equals, this gives the last.
    let (messages, error) = failures.into_iter().rev().max_by_key(reach).expect("there is a dialect");
    others.extend(messages);
    Err(error)
}

/// Shadertoy's source needs its function and its flag.
fn check_main_image(words: &[&str], is_shadertoy: bool) -> Result<()> {
    let has_main_image = words.contains(&"mainImage");
    if is_shadertoy && !has_main_image {
        return Err(Diagnostic::error(E0436, "the file has no `mainImage`")
            .help("define `void mainImage(out vec4 fragColor, in vec2 fragCoord)`"));
    }
    if !is_shadertoy && has_main_image && !words.contains(&"main") && Version::stated_in(words).is_none() {
        return Err(Diagnostic::error(E0436, "the file has a `mainImage`, but no `main` and no `#version`")
            .help("give `--lang shadertoy`"));
    }
    Ok(())
}

fn unknown_version(number: &str) -> Diagnostic {
    Diagnostic::error(glslang::REFUSED, format!("GLSL has no version `{number}` with this profile"))
        .note("it has 100, 110 to 150, 330 and 400 to 460; and `300 es`, `310 es` and `320 es`")
}

/// The specialisation constants and the tested macros of a file and of all that it includes.
pub fn option_names(path: &str, text: &str, options: &Options) -> OptionNames {
    let unit = includes::expand(&mut Sources::default(), path, text, options);
    defines::option_names(unit.as_ref().map_or(text, |unit| &unit.text))
}

/// By the flag, by glslc's `#pragma shader_stage`, or by an extension, as in `sky.frag` and `sky.frag.glsl`.
/// The flag comes last for one of several files.
fn stage(path: &str, words: &[&str], options: &Options, is_library: bool) -> Result<GlslStage> {
    let pragma =
        words.windows(4).find(|words| words[..3] == ["pragma", "shader_stage", "("]).map(|words| words[3]);
    let file_name =
        Path::new(path).file_name().map(|name| name.to_string_lossy().to_lowercase()).unwrap_or_default();
    let hints: Vec<_> = pragma
        .into_iter()
        .chain(file_name.split('.').skip(1).collect::<Vec<_>>().into_iter().rev())
        .collect();
    let own = hints.iter().find_map(|hint| clap::ValueEnum::from_str(hint, false).ok());
    let other =
        OTHER_STAGES.iter().find(|(extension, name)| hints.contains(extension) || hints.contains(name));
    let is_told = own.is_some() || other.is_some();
    if let Some(stage) = options.stage.filter(|_| !(options.is_one_of_several && is_told)).or(own) {
        return Ok(stage);
    }
    match other {
        Some((_, name)) => {
            Err(Diagnostic::error(E0421, format!("Kiln does not support {name} shaders, such as `{path}`"))
                .note("it has vertex, fragment and compute stages"))
        }
        None if is_library && Version::stated_in(words).is_some_and(Version::has_compute) => {
            Ok(GlslStage::Comp)
        }
        None if is_library => Ok(GlslStage::Frag),
        None => Err(Diagnostic::error(E0430, format!("cannot tell which stage `{path}` is"))
            .help("give `--stage vert`, `--stage frag` or `--stage comp`")),
    }
}
