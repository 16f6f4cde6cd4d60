//! The kinds of output.

use std::path::Path;

use kiln_filter::{Document, Encoding};
use kiln_ir::codes::*;
use kiln_ir::reflect::{Pipe, Reflection};
use kiln_ir::{Diagnostic, Failed, Module, Report};
use kiln_passes::Generated;
use kiln_passes::backend::{Again, verify_after};

use crate::{Options, Target, translate};

/// What to compile to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Emit {
    /// SPIR-V, for Vulkan or OpenCL (.spv)
    Spirv,
    /// WGSL, for WebGPU (.wgsl)
    Wgsl,
    /// PTX, for CUDA (.ptx)
    Ptx,
    /// Metal Shading Language (.metal)
    Msl,
    /// HLSL (.hlsl)
    Hlsl,
    /// GLSL for OpenGL and WebGL, the one entry point of --stage or --entry (.glsl)
    Glsl,
    /// The interface, as JSON (.json)
    Json,
    /// The interface, as Rust declarations (.rs)
    Rust,
    /// The interface, as C declarations (.h)
    C,
    /// The optimised module, as RON (.ron)
    Ir,
    /// The optimised module, in binary (.kir)
    BinaryIr,
}

const EXTENSIONS: [(Emit, &str); 11] = [
    (Emit::Spirv, "spv"),
    (Emit::Wgsl, "wgsl"),
    (Emit::Ptx, "ptx"),
    (Emit::Msl, "metal"),
    (Emit::Hlsl, "hlsl"),
    (Emit::Glsl, "glsl"),
    (Emit::Json, "json"),
    (Emit::Rust, "rs"),
    (Emit::C, "h"),
    (Emit::Ir, "ron"),
    (Emit::BinaryIr, "kir"),
];

impl Emit {
    /// The usual extension of such a file, without the dot.
    pub fn extension(self) -> &'static str {
        EXTENSIONS[self as usize].1
    }

    /// The back end that writes this itself.
    #[doc(hidden)]
    pub fn target(self) -> Option<Target> {
        match self {
            Emit::Spirv => Some(Target::Spirv),
            Emit::Wgsl => Some(Target::Wgsl),
            Emit::Ptx => Some(Target::Ptx),
            Emit::Glsl => Some(Target::Glsl),
            _ => None,
        }
    }

    /// What a file of this name would hold.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Emit> {
        let extension = path.as_ref().extension()?;
        EXTENSIONS.iter().find(|(_, known)| extension.eq_ignore_ascii_case(known)).map(|&(emit, _)| emit)
    }
}

impl Options {
    #[doc(hidden)]
    pub fn emit(
        &self,
        mut module: Module,
        again: Again,
        emit: Emit,
        report: &mut Report,
    ) -> Result<Generated, Failed> {
        let is_told = emit.target().is_some() || matches!(emit, Emit::Ir | Emit::BinaryIr);
        if let Some(warning) = self.target.warn_of_merging().filter(|_| !is_told) {
            report.add(&module.sources, warning);
        }
        if cfg!(target_family = "wasm")
            && let Some(what) = self.native_only(emit)
        {
            let error = Diagnostic::error(E0015, format!("the WebAssembly build has no {what}"));
            return Err(report.fail_with(error.help("the `kiln` tool has it")));
        }
        match emit {
            Emit::Spirv => self.generate(module, again, Target::Spirv, report),
            Emit::Wgsl => self.generate(module, again, Target::Wgsl, report),
            Emit::Ptx => self.generate(module, again, Target::Ptx, report),
            Emit::Msl | Emit::Hlsl if cfg!(target_family = "wasm") => unreachable!("these were refused"),
            Emit::Msl => self.translate(module, translate::Language::Msl, report),
            Emit::Hlsl => self.translate(module, translate::Language::Hlsl, report),
            Emit::Glsl => self.generate(module, again, Target::Glsl, report),
            Emit::Json => self.describe(module, kreflect::Language::Json, report),
            Emit::Rust => self.describe(module, kreflect::Language::Rust, report),
            Emit::C => self.describe(module, kreflect::Language::C, report),
            Emit::Ir | Emit::BinaryIr => {
                self.optimize(&mut module, report)?;
                // No back end follows that would notice.
                verify_after("kopt", &module).map_err(|bug| report.fail(&module.sources, bug))?;
                let encoding = if emit == Emit::Ir { Encoding::Text } else { Encoding::Binary };
                let reflection = declared_interface(&module);
                Ok(Generated { code: kiln_filter::encode(Document::Module(module), encoding), reflection })
            }
        }
    }

    /// What is asked for that takes another program, or naga, which is too large for a download.
    fn native_only(&self, emit: Emit) -> Option<&'static str> {
        match emit {
            Emit::Msl => Some("MSL output"),
            Emit::Hlsl => Some("HLSL output"),
            Emit::Spirv | Emit::Wgsl if self.target.validate => Some("`--validate`"),
            Emit::Spirv if self.spirv.asm => Some("`--asm`"),
            _ => None,
        }
    }

    fn translate(
        &self,
        mut module: Module,
        language: translate::Language,
        report: &mut Report,
    ) -> Result<Generated, Failed> {
        self.prepare(&mut module, Target::Wgsl, report)?;
        translate::translate(module, language, self.stage(), &self.target, report)
    }

    /// The optimiser is left out, since it would drop the resources that nothing uses.
    fn describe(
        &self,
        mut module: Module,
        lang: kreflect::Language,
        report: &mut Report,
    ) -> Result<Generated, Failed> {
        let chosen = self.optimizer_options(&module);
        kopt::keep_chosen_entry(&mut module, &chosen, report)?;
        let options = kreflect::Options { lang, style: self.style.clone() };
        let reflection = declared_interface(&module);
        let text = kreflect::describe(&reflection, &options).map_err(|error| report.fail_with(error))?;
        Ok(Generated { code: text.into_bytes(), reflection })
    }
}

fn declared_interface(module: &Module) -> Reflection {
    Reflection { pipes: Pipe::list(module), ..Reflection::new(module) }
}
