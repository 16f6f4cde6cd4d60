//! Turns any text into a GLSL identifier that nothing else in scope has, and that no version reserves.

use std::sync::LazyLock;

use kiln_ir::{Module, Name};
use kiln_text::print::Scope;
use rustc_hash::FxHashSet;
use smol_str::format_smolstr;

/// WebGL's limit is 1,024 characters, for a uniform's whole path.
const LONGEST: usize = 120;

/// But for the types of [`is_numeric_type`] and [`is_handle_type`]. `length` is what an array's method is called.
const KEYWORDS: &str = "active asm atomic_uint attribute bool break buffer case cast centroid class coherent common \
    const continue default defined demote discard do double else enum extern external false filter fixed flat float for \
    goto half highp if in inline inout input int interface invariant layout length long lowp main mediump namespace \
    noinline noperspective out output packed partition patch precise precision public readonly resource restrict \
    return row_major sample shared short sizeof smooth static struct subroutine superp switch template this true \
    typedef uint uniform union unsigned using varying void volatile while writeonly";

/// A declaration would hide these, and OpenGL ES refuses a function of such a name.
const FUNCTIONS: &str = "abs acos acosh all allInvocations allInvocationsEqual any anyInvocation asin asinh atan atanh \
    barrier bitCount bitfieldExtract bitfieldInsert bitfieldReverse ceil clamp cos cosh cross degrees determinant \
    distance dot doubleBitsToInt64 doubleBitsToUint64 equal exp exp2 faceforward findLSB findMSB floatBitsToInt \
    floatBitsToUint floor fma fract frexp ftransform greaterThan greaterThanEqual groupMemoryBarrier imulExtended \
    int64BitsToDouble intBitsToFloat inverse inversesqrt isinf isnan ldexp lessThan lessThanEqual log log2 \
    matrixCompMult max min mix mod modf noise1 noise2 noise3 noise4 normalize not notEqual outerProduct pow radians \
    reflect refract round roundEven sign sin sinh smoothstep sqrt step tan tanh texture transpose trunc uaddCarry \
    uint64BitsToDouble uintBitsToFloat umulExtended usubBorrow";

/// The other built-in functions start with one of these.
const FUNCTION_FAMILIES: &str = "atomicAdd atomicAnd atomicComp atomicCounter atomicExchange atomicLoad atomicMax atomicMin \
    atomicOr atomicStore atomicXor dFd fwidth imageAtomic imageLoad imageSamples imageSize imageStore interpolateAt \
    memoryBarrier packDouble packHalf packInt packSnorm packUint packUnorm shadow1D shadow2D subgroup texelFetch \
    textureGather textureGrad textureLod textureOffset textureProj textureQuery textureSamples textureSize unpackDouble \
    unpackHalf unpackInt unpackSnorm unpackUint unpackUnorm";

pub struct Names {
    pub scope: Scope,
    /// No type may have a member's name, which not every compiler could then tell from it.
    members: FxHashSet<Name>,
}

impl Names {
    pub fn new(module: &Module) -> Names {
        let structs = module.types.interned().filter_map(|ty| module.types.as_struct(ty));
        let members =
            structs.flat_map(|definition| &definition.members).map(|member| identifier(&member.name));
        Names { scope: Scope::default(), members: members.collect() }
    }

    /// A name for a declaration, as close to `wanted` as GLSL allows.
    pub fn claim(&mut self, wanted: &str) -> Name {
        let base = identifier(wanted);
        self.scope.unique(if is_function(&base) && !base.ends_with('_') {
            format_smolstr!("{base}_")
        } else {
            base
        })
    }

    pub fn claim_type(&mut self, wanted: &str) -> Name {
        let is_member = self.members.contains(&identifier(wanted));
        self.claim(&format!("{wanted}{}", if is_member { "_type" } else { "" }))
    }
}

/// That is all that a member needs, since it hides nothing.
pub fn identifier(text: &str) -> Name {
    static RESERVED: LazyLock<FxHashSet<&str>> = LazyLock::new(|| KEYWORDS.split_whitespace().collect());
    let mut letters = String::new();
    for letter in text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(LONGEST) {
        // Two underscores in a row are reserved.
        if letter != '_' || !letters.ends_with('_') {
            letters.push(letter);
        }
    }
    let has_reserved_start =
        ["gl_", "GL_", "webgl_", "_webgl_"].iter().any(|start| letters.starts_with(start));
    match letters.as_str() {
        "" | "_" => Name::new_static("unnamed"),
        // A number after any of these would make a reserved start.
        "gl" | "GL" | "webgl" | "_webgl" => format_smolstr!("x{letters}"),
        _ if has_reserved_start || letters.starts_with(|c: char| c.is_ascii_digit()) => {
            format_smolstr!("x{letters}")
        }
        name if RESERVED.contains(name) || is_numeric_type(name) || is_handle_type(name) => {
            format_smolstr!("{name}_")
        }
        _ => letters.into(),
    }
}

fn is_function(name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| FUNCTIONS.split_whitespace().collect());
    static FAMILIES: LazyLock<Vec<&str>> = LazyLock::new(|| FUNCTION_FAMILIES.split_whitespace().collect());
    NAMES.contains(name) || !name.contains('_') && FAMILIES.iter().any(|family| name.starts_with(family))
}

/// `vec3`, `dmat2x4`, `u64vec2`, `int64_t` and the like.
fn is_numeric_type(name: &str) -> bool {
    let is_width = |digits: &str| matches!(digits, "8" | "16" | "32" | "64");
    if let Some(stem) = name.strip_suffix("_t") {
        return ["int", "uint", "float"].iter().any(|scalar| stem.strip_prefix(scalar).is_some_and(is_width));
    }
    let Some((scalar, shape)) = name.split_once("vec").or_else(|| name.split_once("mat")) else {
        return false;
    };
    let width = scalar.strip_prefix(['b', 'd', 'f', 'h', 'i', 'u']).unwrap_or(scalar);
    let is_shape = matches!(shape.as_bytes(), [b'2'..=b'4'] | [b'2'..=b'4', b'x', b'2'..=b'4']);
    is_shape && (width.is_empty() || is_width(width))
}

/// `sampler`, `isampler2DArray`, `imageCube`, `texture2DLod` and the like, with those that only Vulkan's GLSL has.
fn is_handle_type(name: &str) -> bool {
    let is_shape = |rest: &str| {
        let starts = ["1D", "2D", "3D", "Cube", "Buffer", "Shadow", "External"];
        !rest.contains('_') && starts.iter().any(|start| rest.starts_with(start))
    };
    let stems = [Some(name), name.strip_prefix(['i', 'u'])];
    name == "sampler"
        || stems.into_iter().flatten().any(|stem| {
            matches!(stem, "subpassInput" | "subpassInputMS")
                || ["sampler", "image", "texture"]
                    .iter()
                    .any(|kind| stem.strip_prefix(kind).is_some_and(is_shape))
        })
}
