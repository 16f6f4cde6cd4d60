//! Respells OpenGL's GLSL as a version that glslang can turn into SPIR-V, line for line.
//!
//! That is 310 for ES and 330 on the desktop. WebGL 1 becomes desktop GLSL, since it may overload built-in
//! functions and initialise globals with uniforms, and later ES may not.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::constants::unfolded_constants;
use crate::GlslStage;
use crate::glsl::includes::{MAIN_FILE, NAMED_LINES};
use crate::glsl::version::Version;
use crate::tokens::Tokens;

/// Starts each name that is added or set aside here. It is taken off again in messages and in the module.
pub const PREFIX: &str = "kiln0_";

/// The outputs that old versions have without declaring them.
pub const LEGACY_OUTPUTS: [&str; 2] = ["gl_FragColor", "gl_FragData"];

/// Words that glslang would not let a shader declare, with the first version of ES and of the desktop that takes
/// them from it. A shader may hide the desktop's built-in functions, but not those of ES.
const TAKEN_WORDS: [(&str, u32, u32); 5] = [
    (
        "layout centroid smooth flat noperspective case uint uvec2 uvec3 uvec4 texture textureLod textureProj \
         textureProjLod textureGrad textureProjGrad",
        300,
        130,
    ),
    (
        "buffer shared frexp ldexp bitCount bitfieldExtract bitfieldInsert bitfieldReverse findLSB findMSB \
         uaddCarry usubBorrow umulExtended imulExtended packUnorm4x8 packSnorm4x8 unpackUnorm4x8 unpackSnorm4x8 \
         textureGather textureGatherOffset imageLoad imageStore imageSize memoryBarrier atomicAdd atomicMin \
         atomicMax atomicAnd atomicOr atomicXor atomicExchange atomicCompSwap atomicCounter",
        310,
        430,
    ),
    (
        "precise sample patch fma textureGatherOffsets interpolateAtCentroid interpolateAtSample \
         interpolateAtOffset",
        320,
        400,
    ),
    // No version gives these a meaning, and drivers differ in which they reserve.
    ("resource filter common partition active", u32::MAX, u32::MAX),
    // glslang declares these functions of extensions in every version, whether or not they are enabled.
    (
        "absoluteDifference addSaturate subtractSaturate average averageRounded multiply32x16 countLeadingZeros \
         countTrailingZeros atomicLoad atomicStore controlBarrier pack16 pack32 pack64 unpack8 unpack16 unpack32 \
         packFloat2x16 unpackFloat2x16 packInt2x16 unpackInt2x16 packUint2x16 unpackUint2x16",
        u32::MAX,
        u32::MAX,
    ),
];

/// The desktop's old comparisons, which give a grey colour, and the functions that give its brightness.
const SHADOW_FUNCTIONS: [(&str, &str); 2] = [("shadow2D", "texture"), ("shadow2DProj", "textureProj")];

/// WebGL 1's extensions, which are core on the desktop.
const WEBGL_1_EXTENSIONS: [&str; 4] =
    ["GL_OES_standard_derivatives", "GL_EXT_frag_depth", "GL_EXT_shader_texture_lod", "GL_EXT_draw_buffers"];

/// `text` as glslang is to read it, after `declarations`. Its lines keep their numbers.
pub fn respell(text: &str, version: Version, stage: GlslStage, declarations: &str) -> String {
    let (starts, words): (Vec<usize>, Vec<&str>) = Tokens::new(text).unzip();
    let own_names = own_names(&words).into_iter().map(|name| (name, is_taken_early(name, version))).collect();
    let speller = Speller { version, stage, own_names };
    let mut respelled = speller.header(&words);
    let _ = writeln!(respelled, "{declarations}\n#line 1 \"{MAIN_FILE}\"");

    let version_words = match words[..] {
        ["#", "version", _, "es" | "core" | "compatibility", ..] => 4,
        ["#", "version", _, ..] => 3,
        _ => 0,
    };
    let dropped = unfolded_constants(text, &starts, &words);
    let needs_line_numbers = words.contains(&"__LINE__");
    let (mut copied, mut is_in_layout, mut string_end) = (0, false, 0);
    for (at, (&start, &word)) in starts.iter().zip(&words).enumerate() {
        if start < string_end {
            continue;
        }
        let before = &words[..at];
        is_in_layout = before.ends_with(&["layout", "("]) || is_in_layout && word != ")";
        let replacement = match word {
            _ if at < version_words || dropped.contains(&at) => Some(String::new()),
            // Messages are to name the lines of the file. Only an include's `#line` has a quoted name.
            "#" if words[at + 1..].starts_with(&["line"]) && words.get(at + 3) != Some(&"\"") => {
                (!needs_line_numbers).then(|| "//".into())
            }
            "\"" => {
                string_end = text[start + 1..].find(['"', '\n']).map_or(text.len(), |end| start + end + 2);
                None
            }
            // OpenGL lets a driver lay these out as it likes.
            "shared" | "packed" if is_in_layout => Some("std140".into()),
            _ if before.ends_with(&["#", "extension"]) => speller.extension(word).map(String::from),
            _ => speller.word(word),
        };
        if let Some(replacement) = replacement {
            respelled.push_str(&text[copied..start]);
            respelled.push_str(&replacement);
            copied = start + word.len();
        }
    }
    respelled + &text[copied..]
}

struct Speller<'t> {
    version: Version,
    stage: GlslStage,
    /// The names that the shader declares, each with whether it must be set aside.
    own_names: FxHashMap<&'t str, bool>,
}

impl Speller<'_> {
    /// Whether the shader has `attribute` and `varying`, and no `in` and `out`.
    fn is_legacy(&self) -> bool {
        self.version.number < 130
    }

    /// Whether glslang reads it as desktop GLSL.
    fn is_desktop(&self) -> bool {
        !self.version.is_es || self.is_legacy()
    }

    fn has_legacy_outputs(&self) -> bool {
        self.is_desktop() && self.stage == GlslStage::Frag
    }

    /// The version, and what stands in for the macros and variables that glslang would lack or get wrong.
    fn header(&self, words: &[&str]) -> String {
        let number = self.version.number;
        let mut header = match self.is_desktop() {
            // Drivers take bindings, locations and continued lines in every version.
            true => format!(
                "#version {}\n#extension GL_ARB_separate_shader_objects : enable\n\
                 #extension GL_ARB_shading_language_420pack : enable\n",
                number.max(330)
            ),
            // For the constants that become variables.
            false => format!(
                "#version {} es\n#extension GL_EXT_shader_non_constant_global_initializers : enable\n",
                number.max(310)
            ),
        };
        let _ = writeln!(header, "{NAMED_LINES}\n#define {PREFIX}VERSION {number}");
        if self.version == Version::WEBGL_1 {
            for name in ["GL_ES", "GL_FRAGMENT_PRECISION_HIGH"].into_iter().chain(WEBGL_1_EXTENSIONS) {
                let _ = writeln!(header, "#define {PREFIX}{name} 1");
            }
        }
        if words.contains(&"gl_DepthRange") {
            let _ = writeln!(
                header,
                "struct {PREFIX}DepthRange {{ highp float near, far, diff; }};\n\
                 const {PREFIX}DepthRange {PREFIX}gl_DepthRange = {PREFIX}DepthRange(0.0, 1.0, 1.0);"
            );
        }
        for (name, function) in SHADOW_FUNCTIONS {
            let _ = writeln!(header, "#define {PREFIX}{name}(map, at) vec4(vec3({function}(map, at)), 1.0)");
        }
        // These locations only keep clear of the shader's own outputs. One that is used gets another.
        if self.has_legacy_outputs() && words.contains(&"gl_FragColor") {
            let _ = writeln!(header, "layout(location = 23) out vec4 {PREFIX}gl_FragColor;");
        }
        if self.has_legacy_outputs() && words.contains(&"gl_FragData") {
            let _ = writeln!(
                header,
                "layout(location = 24) out vec4 {PREFIX}gl_FragData[{}];",
                draw_buffers(words)
            );
        }
        header
    }

    /// glslang's name for an extension of WebGL.
    fn extension(&self, name: &str) -> Option<&'static str> {
        match name {
            "GL_ANGLE_clip_cull_distance" => Some("GL_EXT_clip_cull_distance"),
            "GL_EXT_draw_buffers" => Some(WEBGL_1_EXTENSIONS[0]),
            _ => None,
        }
    }

    fn word(&self, word: &str) -> Option<String> {
        let is_webgl_1 = self.version == Version::WEBGL_1;
        let is_set_aside = match word {
            "__VERSION__" => return Some(format!("{PREFIX}VERSION")),
            "attribute" if self.is_legacy() => return Some("in".into()),
            "varying" if self.is_legacy() => {
                return Some(if self.stage == GlslStage::Vert { "out" } else { "in" }.into());
            }
            "gl_FragDepthEXT" if is_webgl_1 => return Some("gl_FragDepth".into()),
            "GL_SPIRV" | "gl_DepthRange" => true,
            "GL_ES" | "GL_FRAGMENT_PRECISION_HIGH" => is_webgl_1,
            _ if WEBGL_1_EXTENSIONS.contains(&word) => is_webgl_1,
            _ if LEGACY_OUTPUTS.contains(&word) => self.has_legacy_outputs(),
            _ => match self.own_names.get(word) {
                Some(&is_taken) => is_taken,
                None if SHADOW_FUNCTIONS.iter().any(|&(name, _)| name == word) => self.is_desktop(),
                None => return texture_function(word).filter(|_| self.is_desktop()),
            },
        };
        is_set_aside.then(|| format!("{PREFIX}{word}"))
    }
}

/// Whether `word` is the shader's to use in its version, though glslang takes it.
fn is_taken_early(word: &str, version: Version) -> bool {
    TAKEN_WORDS.into_iter().any(|(words, es, desktop)| {
        let since = if version.is_es { es } else { desktop };
        version.number < since && words.split(' ').any(|taken| taken == word)
    })
}

/// The words that stand where only a variable, or the name of a function or a struct in its declaration, can.
fn own_names<'t>(words: &[&'t str]) -> FxHashSet<&'t str> {
    let is_type = |word: &str| {
        let base = word.trim_end_matches(['2', '3', '4', 'x']);
        matches!(base, "void" | "float" | "int" | "uint" | "bool" | "vec" | "ivec" | "uvec" | "bvec" | "mat")
    };
    let structs: FxHashSet<&str> =
        words.windows(2).filter(|pair| pair[0] == "struct").map(|pair| pair[1]).collect();
    let is_own = |three: &&[&str]| match **three {
        ["struct", ..] | [_, _, ";" | "=" | "," | "[" | ")" | "."] => true,
        [before, _, "("] => is_type(before) || structs.contains(before),
        _ => false,
    };
    words.windows(3).filter(is_own).map(|three| three[1]).collect()
}

/// The overloaded function for one that names its kind of texture: `textureLod` for `texture2DLodEXT`.
fn texture_function(word: &str) -> Option<String> {
    let rest = word.strip_prefix("texture")?;
    let rest = ["1D", "2D", "3D", "Cube"].into_iter().find_map(|kind| rest.strip_prefix(kind))?;
    let variant = rest.strip_suffix("EXT").or(rest.strip_suffix("ARB")).unwrap_or(rest);
    matches!(variant, "" | "Lod" | "Proj" | "ProjLod" | "Grad" | "ProjGrad")
        .then(|| format!("texture{variant}"))
}

/// How many elements of `gl_FragData` the shader may write. An index that is no literal counts as the fourth,
/// which is the last that every OpenGL has.
fn draw_buffers(words: &[&str]) -> u32 {
    let count = |four: &[&str]| match *four {
        ["gl_FragData", "[", index, "]"] => Some(index.parse::<u32>().map_or(4, |index| index.min(7) + 1)),
        ["gl_FragData", ..] => Some(4),
        _ => None,
    };
    words.windows(4).filter_map(count).max().unwrap_or(1)
}
