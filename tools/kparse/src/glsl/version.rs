//! A shader's `#version`, and whether it is written for Vulkan or for OpenGL.

use crate::Language;

/// What a `#version` directive says.
#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    pub number: u32,
    pub is_es: bool,
}

impl Version {
    /// Also that of a shader without the directive.
    pub const WEBGL_1: Version = Version { number: 100, is_es: true };
    pub const WEBGL_2: Version = Version { number: 300, is_es: true };

    /// The version that `words` start with.
    pub fn stated_in(words: &[&str]) -> Option<Version> {
        let ["#", "version", number, rest @ ..] = words else { return None };
        let number = number.parse().ok()?;
        Some(Version { number, is_es: number == 100 || rest.first() == Some(&"es") })
    }

    /// Whether glslang takes a compute stage of this version.
    pub fn has_compute(self) -> bool {
        self.number >= if self.is_es { 310 } else { 420 }
    }

    /// Whether the language has this version.
    pub fn exists(self) -> bool {
        match self.is_es {
            true => matches!(self.number, 100 | 300 | 310 | 320),
            false => matches!(
                self.number,
                110 | 120 | 130 | 140 | 150 | 330 | 400 | 410 | 420 | 430 | 440 | 450 | 460
            ),
        }
    }
}

/// The API that a shader is written for.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Vulkan,
    OpenGl,
    /// WebGL 2, with what the site puts around `mainImage`.
    Shadertoy,
}

/// The dialects that a shader of these `words` may be in. It is in the first that glslang takes.
pub fn dialects(language: Language, words: &[&str], is_library: bool) -> &'static [Dialect] {
    use Dialect::*;
    let version = Version::stated_in(words);
    match language {
        Language::Vulkan => return &[Vulkan],
        Language::Opengl => return &[OpenGl],
        // A whole stage may come along, such as a vertex stage.
        Language::Shadertoy if version.is_none() || words.contains(&"mainImage") => return &[Shadertoy],
        _ => {}
    }
    let Version { number, is_es } = version.unwrap_or(Version::WEBGL_1);
    let is_too_old_for_vulkan = number < if is_es { 310 } else { 140 };
    // Vulkan needs bindings and locations, for which old versions need these.
    let can_place = is_es
        || number >= 400
        || words.contains(&"GL_ARB_separate_shader_objects")
        || words.contains(&"GL_ARB_shading_language_420pack");
    match uses_vulkan(words) {
        true if version.is_none() => &[Vulkan],
        _ if is_too_old_for_vulkan || words.get(3) == Some(&"compatibility") => &[OpenGl],
        true if !words.contains(&"VULKAN") => &[Vulkan],
        false if !can_place && !is_library => &[OpenGl, Vulkan],
        _ => &[Vulkan, OpenGl],
    }
}

/// Whether `words` have something that only Vulkan's GLSL has.
fn uses_vulkan(words: &[&str]) -> bool {
    let is_vulkans =
        |word: &&str| matches!(*word, "set" | "push_constant" | "constant_id" | "input_attachment_index");
    let has_qualifier = |at: usize| {
        let mut qualifiers = words[at..].iter().take_while(|&&word| word != ")");
        words[at..].starts_with(&["layout", "("]) && qualifiers.any(is_vulkans)
    };
    words.contains(&"gl_VertexIndex")
        || words.contains(&"gl_InstanceIndex")
        || (0..words.len()).any(has_qualifier)
}
