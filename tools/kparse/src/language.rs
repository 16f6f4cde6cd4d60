//! Tells an input's language, and a GLSL shader's stage.

use std::path::Path;

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;

use crate::Options;
use crate::tokens::Tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Nzsl,
    Wgsl,
    Wesl,
    #[value(alias = "spv")]
    Spirv,
    /// GLSL, for the API that its version and its declarations show
    Glsl,
    /// GLSL for Vulkan
    Vulkan,
    /// GLSL for OpenGL or WebGL
    Opengl,
    /// GLSL that defines `mainImage`
    Shadertoy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum GlslStage {
    #[value(alias = "vertex")]
    Vert,
    #[value(alias = "fragment")]
    Frag,
    #[value(alias = "compute")]
    Comp,
}

/// The extensions that glslang gives to the stages that Kiln lacks.
pub(crate) const OTHER_STAGES: [(&str, &str); 11] = [
    ("geom", "geometry"),
    ("tesc", "tessellation control"),
    ("tese", "tessellation evaluation"),
    ("task", "task"),
    ("mesh", "mesh"),
    ("rgen", "ray generation"),
    ("rint", "intersection"),
    ("rahit", "any-hit"),
    ("rchit", "closest-hit"),
    ("rmiss", "miss"),
    ("rcall", "callable"),
];

/// For text that has no NZSL header, the language that it seems to be in, and the flags that say so.
pub(crate) fn guess(text: &str) -> Option<(&'static str, &'static str)> {
    let words = || Tokens::new(text).map(|(_, word)| word);
    if kiln_syntax::scan_module_name(text).is_some() || words().any(|word| word == "nzsl_version") {
        return None;
    }
    words().collect::<Vec<_>>().windows(2).find_map(|pair| match pair {
        ["void", "mainImage"] => Some(("Shadertoy's GLSL", "`--lang shadertoy`")),
        ["#", "version"] | ["void", _] => {
            Some(("GLSL", "`--lang glsl`, or `--stage vert`, `frag` or `comp`"))
        }
        ["@", _] | ["var" | "enable" | "override", _] | ["vec2f" | "vec3f" | "vec4f", _] => {
            Some(("WGSL", "`--lang wgsl`"))
        }
        _ => None,
    })
}

/// For a file in a language that Kiln reads only as SPIR-V, the error that says how to get that.
pub(crate) fn needs_spirv(path: &str) -> Option<Diagnostic> {
    let extension = Path::new(path).extension()?.to_str()?.to_ascii_lowercase();
    let output = Path::new(path).with_extension("spv");
    let output = output.display();
    let slangc = format!("slangc {path} -target spirv -entry main -stage fragment -o {output}");
    let (language, commands) = match extension.as_str() {
        "hlsl" | "hlsli" | "fx" => {
            let dxc = format!("dxc -spirv -T ps_6_0 -E main {path} -Fo {output}");
            let glslang = format!("glslang -D -V -S frag -e main {path} -o {output}");
            ("HLSL", vec![dxc, glslang, slangc])
        }
        "slang" => ("Slang", vec![slangc]),
        "spvasm" => {
            let message = format!("`{path}` is SPIR-V as text, which Kiln reads once it is assembled");
            return Some(
                Diagnostic::error(E0405, message).help(format!("run `spirv-as {path} -o {output}`")),
            );
        }
        _ => return None,
    };
    let message = format!("`{path}` is {language}, which Kiln reads once it is compiled to SPIR-V");
    let error = Diagnostic::error(E0405, message);
    let error = commands.iter().fold(error, |error, command| error.help(format!("run `{command}`")));
    Some(error.note(format!("that is for a fragment stage called `main`; then give Kiln `{output}`")))
}

impl Language {
    /// Whether this is GLSL, in any dialect.
    pub fn is_glsl(self) -> bool {
        matches!(self, Language::Glsl | Language::Vulkan | Language::Opengl | Language::Shadertoy)
    }

    /// The language in which [`parse`](crate::parse) reads this input.
    pub fn of(path: &str, bytes: &[u8], options: &Options) -> Language {
        let magic = rspirv::spirv::MAGIC_NUMBER;
        let has_magic = bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes());
        let fallback = if options.stage.is_some() { Language::Glsl } else { Language::Nzsl };
        options
            .lang
            .or(has_magic.then_some(Language::Spirv))
            .or(Language::by_extension(path))
            .unwrap_or(fallback)
    }

    pub fn by_extension(path: &str) -> Option<Language> {
        let extension = Path::new(path).extension()?.to_str()?.to_ascii_lowercase();
        Some(match extension.as_str() {
            "nzsl" => Language::Nzsl,
            "wgsl" => Language::Wgsl,
            "wesl" => Language::Wesl,
            "spv" | "spirv" => Language::Spirv,
            "glsl" | "vert" | "frag" | "comp" => Language::Glsl,
            other => OTHER_STAGES.iter().find(|(known, _)| *known == other).map(|_| Language::Glsl)?,
        })
    }
}
