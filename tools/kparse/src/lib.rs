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
use kiln_filter::{Document, Search, Wesl};
use kiln_ir::codes::*;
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
    /// Make the points of OpenGL's GLSL one pixel wide, as WebGPU's are, with `gl_PointCoord` at their centre
    #[arg(long)]
    pub unit_points: bool,
    /// Refuse all the WGSL that a browser would
    #[arg(long)]
    pub strict: bool,
    /// Each as `NAME` or `NAME=VALUE`: GLSL's macros, and new defaults for specialisation constants.
    #[arg(skip)]
    pub defines: Vec<String>,
    /// Where else GLSL's `#include` files are.
    #[arg(skip)]
    pub search: Search,
    /// Whether the back end will negate y, so that the target's rows are in OpenGL's order.
    #[arg(skip)]
    pub flip_y: bool,
    /// Whether other inputs come with this one. `stage` is then only for a file that does not tell its own.
    #[arg(skip)]
    pub is_one_of_several: bool,
}

pub struct Parsed {
    /// A module here has been verified.
    pub document: Document,
    /// The other files that were read from the disk.
    pub dependencies: Vec<PathBuf>,
    /// Each name among the defines that means nothing to this input, and the message for it. The caller reports
    /// it, unless the name is meant for another input.
    pub unused_defines: Vec<(String, Diagnostic)>,
    pub api: Api,
}

/// What an input tells of the API that it and the stages beside it are written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// It is a stage in OpenGL's GLSL.
    OpenGl,
    /// It was read as Vulkan's GLSL, but has nothing that OpenGL's is known to lack.
    Either,
    /// Anything else.
    Other,
}

/// Reads `bytes`, which came from `path`.
pub fn parse(path: &str, bytes: &[u8], options: &Options, report: &mut Report) -> Result<Parsed, Failed> {
    let language = Language::of(path, bytes, options);
    check_input(path, bytes, language, options).map_err(|error| report.fail_with(error))?;
    let text = || bytes.to_str_lossy();
    let (mut module, mut others) = (Module::default(), Vec::new());
    let mut unused_defines = Vec::new();
    let mut api = Api::Other;
    let dependencies = match language {
        Language::Nzsl => {
            if let (None, Some((name, flags))) = (options.lang, language::guess(&text())) {
                let message = format!("`{path}` is read as NZSL, but looks like {name}");
                return Err(report.fail_with(Diagnostic::error(E0404, message).help(format!("give {flags}"))));
            }
            let tree = kiln_syntax::parse(path, &text(), report)?;
            let document = Document::Tree(tree);
            return Ok(Parsed { document, dependencies: Vec::new(), unused_defines: Vec::new(), api });
        }
        Language::Wgsl | Language::Wesl => {
            let document = read_wgsl(path, &text(), language, options.strict, report)?;
            return Ok(Parsed { document, dependencies: Vec::new(), unused_defines: Vec::new(), api });
        }
        Language::Spirv => {
            let settings: Vec<_> = options.defines.iter().map(|define| defines::split(define)).collect();
            let context = spirv::Context { settings: &settings, ..spirv::Context::default() };
            let outcome = spirv::read(&mut module, bytes, &context);
            unused_defines = defines::unused_settings(&module, &settings);
            module.sources.add(path, &kiln_filter::describe_binary(bytes));
            outcome.map(|_| Vec::new())
        }
        _ if cfg!(target_family = "wasm") => {
            let message = format!("`{path}` is GLSL, which needs glslang, and WebAssembly cannot run that");
            Err(Diagnostic::error(E0431, message)
                .help("compile it to SPIR-V first, with `glslang -V` or `kiln`"))
        }
        Language::Glsl | Language::Vulkan | Language::Opengl | Language::Shadertoy => {
            glsl::read(&mut module, path, &text(), options, &mut others).map(|read| {
                unused_defines = read.unused_defines;
                api = read.api;
                read.included
            })
        }
    };
    others.into_iter().for_each(|diagnostic| report.add(&module.sources, diagnostic));
    let verify = || match module.verify() {
        Ok(()) if !options.defines.is_empty() => defines::check_new_defaults(&module),
        verdict => verdict,
    };
    match dependencies.and_then(|dependencies| verify().map(|()| dependencies)) {
        Ok(dependencies) => {
            Ok(Parsed { document: Document::Module(module), dependencies, unused_defines, api })
        }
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

/// The names that `-D` can set in GLSL or SPIR-V.
#[derive(Default)]
pub struct OptionNames {
    pub specialization_constants: Vec<String>,
    /// Those that a condition tests, as often as one does.
    pub macros: Vec<String>,
}

pub fn option_names(path: &str, bytes: &[u8], options: &Options) -> OptionNames {
    if !cfg!(target_family = "wasm") && Language::of(path, bytes, options).is_glsl() {
        return glsl::option_names(path, &bytes.to_str_lossy(), options);
    }
    match parse(path, bytes, options, &mut Report::default()).map(|parsed| parsed.document) {
        Ok(Document::Module(module)) => OptionNames {
            specialization_constants: module
                .named_overrides()
                .map(|(_, item)| item.name.to_string())
                .collect(),
            macros: Vec::new(),
        },
        _ => OptionNames::default(),
    }
}

fn check_input(path: &str, bytes: &[u8], language: Language, options: &Options) -> Result<(), Diagnostic> {
    if kiln_filter::is_ir(bytes) {
        return Err(Diagnostic::error(E0400, format!("`{path}` is Kiln's IR, which is parsed already"))
            .help("give it to `kresolve`, which takes both syntax trees and modules"));
    }
    if let Some(error) =
        language::needs_spirv(path).filter(|_| language != Language::Spirv && options.lang.is_none())
    {
        return Err(error);
    }
    if language != Language::Spirv && bytes.len() > limits::SOURCE_BYTES {
        return Err(kiln_syntax::too_large(path));
    }
    Ok(())
}
