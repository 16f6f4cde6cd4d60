//! What a file holds, apart from code. These types are the format: a change to one must leave old files
//! readable, as a defaulted field or a new variant does.

use std::borrow::Cow;
use std::sync::Arc;

use kiln_ir::{
    Binding, Convention, CoopMatrix, DepthWrite, Effects, Format, Inline, Location, Mode, Name, NamedVarying,
    Output, PipeProperties, Placement, Role, SourceOption, Sources, Space, Span, Stage, Texture,
};
use kiln_syntax::SyntaxTree;
use serde::{Deserialize, Serialize};

use super::{FORMAT_VERSION, Wesl};

/// A label or an operand. It borrows from the input where it can, which tells a message where it stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Word<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<T: Into<String>> From<T> for Word<'_> {
    fn from(text: T) -> Self {
        Word(Cow::Owned(text.into()))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Kiln", deny_unknown_fields, bound(deserialize = "Code: Deserialize<'de>"))]
pub struct File<'a, Code> {
    pub version: Version,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Cow<'a, SyntaxTree>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wesl: Option<Cow<'a, Wesl>>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub module: Option<Module<'a, Code>>,
}

impl<Code> Default for File<'_, Code> {
    fn default() -> Self {
        File { version: Version, tree: None, wesl: None, module: None }
    }
}

/// Comes first, so that a newer file is refused before anything in it is misread.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version;

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Version, String> {
        match version {
            0 => Err("there is no format version 0".into()),
            1..=FORMAT_VERSION => Ok(Version),
            _ => Err(format!(
                "format version {version} is newer than this Kiln, which reads up to {FORMAT_VERSION}"
            )),
        }
    }
}

impl From<Version> for u32 {
    fn from(_: Version) -> u32 {
        FORMAT_VERSION
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "Code: Deserialize<'de>"))]
pub struct Module<'a, Code> {
    #[serde(borrow, default)]
    pub structs: Vec<Struct<'a>>,
    #[serde(default)]
    pub constants: Vec<Constant<'a>>,
    #[serde(default)]
    pub overrides: Vec<Override<'a>>,
    #[serde(default)]
    pub globals: Vec<Global<'a>>,
    #[serde(default)]
    pub pipes: Vec<Pipe<'a>>,
    /// Binary only: RON spells a format where it is used.
    #[serde(default)]
    pub formats: Vec<Format>,
    #[serde(default)]
    pub functions: Vec<Function<'a, Code>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub options: Arc<[SourceOption]>,
    #[serde(default)]
    pub sources: Sources,
}

/// A scalar is spelled by its name alone.
macro_rules! declare_type {
    ([$($scalar:ident)*]) => {
        #[derive(Clone, Serialize, Deserialize)]
        pub enum Type<'a> {
            $($scalar,)*
            Vec2(kiln_ir::Scalar),
            Vec3(kiln_ir::Scalar),
            Vec4(kiln_ir::Scalar),
            /// Columns, rows and stride.
            Matrix(kiln_ir::Scalar, u8, u8, u32),
            /// Length and stride.
            Array(Box<Type<'a>>, u32, u32),
            OverrideArray(Box<Type<'a>>, Word<'a>, u32),
            RuntimeArray(Box<Type<'a>>, u32),
            Struct(#[serde(borrow)] Word<'a>),
            Ptr(Space, Box<Type<'a>>),
            Texture(Texture),
            Sampler,
            ComparisonSampler,
            CombinedSampler(Texture),
            CoopMatrix(CoopMatrix),
            /// With the overrides that give its rows and its columns.
            OverrideCoopMatrix(CoopMatrix, Option<Word<'a>>, Option<Word<'a>>),
            /// The same, for a whole workgroup.
            Tile(CoopMatrix, Option<Word<'a>>, Option<Word<'a>>),
        }

        impl Type<'_> {
            pub fn of_scalar(scalar: kiln_ir::Scalar) -> Self {
                match scalar {
                    $(kiln_ir::Scalar::$scalar => Type::$scalar,)*
                }
            }

            pub fn as_scalar(&self) -> Option<kiln_ir::Scalar> {
                match self {
                    $(Type::$scalar => Some(kiln_ir::Scalar::$scalar),)*
                    _ => None,
                }
            }
        }
    };
}

kiln_ir::with_scalar_names!(declare_type!());

/// A local's label and type.
pub type Declared<'a> = (Word<'a>, Type<'a>);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Struct<'a> {
    #[serde(borrow)]
    pub name: Word<'a>,
    pub size: u32,
    pub align: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<Name>,
    pub members: Vec<Member<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member<'a> {
    pub name: Name,
    #[serde(borrow, rename = "type")]
    pub ty: Type<'a>,
    pub offset: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<Name>,
}

/// A constant that no literal spells. Without parts it is zero.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constant<'a> {
    #[serde(borrow)]
    pub name: Word<'a>,
    #[serde(rename = "type")]
    pub ty: Type<'a>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Word<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Override<'a> {
    #[serde(borrow)]
    pub name: Word<'a>,
    #[serde(rename = "type")]
    pub ty: Type<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Word<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived: Option<(kiln_ir::Op, Vec<Word<'a>>)>,
    /// The override whose id this one shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias_of: Option<Word<'a>>,
    /// The reader has built `default` into the code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Fixed>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Span,
}

/// Where the value of a fixed override comes from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fixed {
    ByDefault,
    ByRequest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Global<'a> {
    #[serde(borrow)]
    pub name: Word<'a>,
    pub space: Space,
    #[serde(rename = "type")]
    pub ty: Type<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub binding: Option<Binding>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Placement,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init: Option<Word<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub coherent: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub volatile: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub aliased: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub view: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub block_tag: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Span,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipe<'a> {
    #[serde(borrow)]
    pub name: Word<'a>,
    pub element: Type<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: PipeProperties,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Span,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "Code: Deserialize<'de>"))]
pub struct Function<'a, Code> {
    #[serde(borrow)]
    pub name: Word<'a>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<Declared<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Type<'a>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<EntryPoint<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub link_name: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub convention: Convention,
    #[serde(default, skip_serializing_if = "is_default")]
    pub effects: Option<Effects>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inline: Inline,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Span,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Code>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EntryPoint<'a> {
    pub stage: Stage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Vec<Location>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outputs: Vec<Output>,
    /// Numbers or overrides. The axes that are left out are 1.
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    pub workgroup_size: Vec<Word<'a>>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub subgroup_size: Option<Word<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth_write: DepthWrite,
    #[serde(default, skip_serializing_if = "is_default")]
    pub early_fragment_tests: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub modes: Vec<Mode>,
    /// The labels of globals.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_uses: Vec<Word<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub named_varyings: Vec<NamedVarying>,
}
