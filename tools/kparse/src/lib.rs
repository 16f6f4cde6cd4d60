//! The first stage: reads NZSL to a syntax tree, and WGSL, SPIR-V or GLSL to a module. Internal to Kiln.
//!
//! WESL is only checked for its syntax, since `kresolve` has its imports and flags. Nothing here knows a target.

mod defines;
mod glsl;
mod language;
mod spirv;
mod tokens;

use std::path::PathBuf;

use bstr::ByteSlice;
use kiln_filter::{Document, Wesl};
use kiln_ir::{Diagnostic, Failed, Module, Report, limits};

pub use language::{GlslStage, Language};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "kparse")]
pub struct Options {
    /// The input's language [default: by magic number or extension, else NZSL]
    #[arg(long, value_enum)]
    pub lang: Option<Language>,
    /// A GLSL shader's stage [default: by extension]
    #[arg(long, value_enum)]
    pub stage: Option<GlslStage>,
    /// A folder to search for GLSL's `#include` files
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Refuse all the WGSL that a browser would
    #[arg(long)]
    pub strict: bool,
    /// Each as `NAME` or `NAME=VALUE`: GLSL's macros, and new defaults for specialisation constants.
    #[arg(skip)]
    pub defines: Vec<String>,
}

pub struct Parsed {
    /// A module here has been verified.
    pub document: Document,
    /// The other files that were read.
    pub dependencies: Vec<PathBuf>,
    /// Each name among the defines that means nothing to this input, and the message for it. The caller reports
    /// it, unless the name is meant for another input.
    pub unused_defines: Vec<(String, Diagnostic)>,
}

/// Reads `bytes`, which came from `path`.
pub fn parse(path: &str, bytes: &[u8], options: &Options, report: &mut Report) -> Result<Parsed, Failed> {
    let language = Language::of(path, bytes, options);
    check_input(path, bytes, language).map_err(|error| report.fail_with(error))?;
    let text = || bytes.to_str_lossy();
    let (mut module, mut others) = (Module::default(), Vec::new());
    let mut unused_defines = Vec::new();
    let dependencies = match language {
        Language::Nzsl => {
            if let (None, Some((name, flags))) = (options.lang, language::guess(&text())) {
                let message = format!("`{path}` is read as NZSL, but looks like {name}");
                return Err(
                    report.fail_with(Diagnostic::error("E0404", message).help(format!("give {flags}")))
                );
            }
            let tree = kiln_syntax::parse(path, &text(), report)?;
            let document = Document::Tree(tree);
            return Ok(Parsed { document, dependencies: Vec::new(), unused_defines: Vec::new() });
        }
        Language::Wgsl | Language::Wesl => {
            let document = read_wgsl(path, &text(), language, options.strict, report)?;
            return Ok(Parsed { document, dependencies: Vec::new(), unused_defines: Vec::new() });
        }
        Language::Spirv => {
            let settings: Vec<_> = options.defines.iter().map(|define| defines::split(define)).collect();
            let context = spirv::Context { settings: &settings, ..spirv::Context::default() };
            let outcome = spirv::read(&mut module, bytes, &context);
            unused_defines = defines::unused_settings(&module, &settings);
            module.sources.add(path, &kiln_filter::describe_binary(bytes));
            outcome.map(|()| Vec::new())
        }
        Language::Glsl => glsl::read(&mut module, path, &text(), options, &mut others).map(|read| {
            unused_defines = read.unused_defines;
            read.included
        }),
    };
    others.into_iter().for_each(|diagnostic| report.add(&module.sources, diagnostic));
    let verify = || match module.verify() {
        Ok(()) if !options.defines.is_empty() => defines::check_new_defaults(&module),
        verdict => verdict,
    };
    match dependencies.and_then(|dependencies| verify().map(|()| dependencies)) {
        Ok(dependencies) => Ok(Parsed { document: Document::Module(module), dependencies, unused_defines }),
        Err(error) if error.span.is_none() && !error.message.contains(path) => {
            Err(report.fail(&module.sources, error.note(format!("in `{path}`"))))
        }
        Err(error) => Err(report.fail(&module.sources, error)),
    }
}

fn read_wgsl(
    path: &str,
    text: &str,
    language: Language,
    strict: bool,
    report: &mut Report,
) -> Result<Document, Failed> {
    let root = kiln_wgsl::Root::parse(path, text, report)?;
    if root.is_wesl() || language == Language::Wesl {
        let source = root.source().clone();
        return Ok(Document::Wesl(Wesl { source, strict, modules: Vec::new(), defines: Vec::new() }));
    }
    let resolved = root.resolve(&kiln_wgsl::Options { strict, ..Default::default() }, report)?;
    Ok(Document::Module(resolved.module))
}

/// The names that `-D` can set in GLSL or SPIR-V. Of GLSL's macros, these are the ones that a condition tests.
pub fn option_names(path: &str, bytes: &[u8], options: &Options) -> Vec<String> {
    if Language::of(path, bytes, options) == Language::Glsl {
        return glsl::option_names(path, &bytes.to_str_lossy(), options);
    }
    match parse(path, bytes, options, &mut Report::default()).map(|parsed| parsed.document) {
        Ok(Document::Module(module)) => {
            module.named_overrides().map(|(_, item)| item.name.to_string()).collect()
        }
        _ => Vec::new(),
    }
}

fn check_input(path: &str, bytes: &[u8], language: Language) -> Result<(), Diagnostic> {
    if kiln_filter::is_ir(bytes) {
        return Err(Diagnostic::error("E0400", format!("`{path}` is Kiln's IR, which is parsed already"))
            .help("give it to `kresolve`, which takes both syntax trees and modules"));
    }
    if language != Language::Spirv && bytes.len() > limits::SOURCE_BYTES {
        return Err(kiln_syntax::too_large(path));
    }
    Ok(())
}
