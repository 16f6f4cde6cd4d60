//! Types.
//!
//! Memory holds *stored* types, whose strides and offsets are explicit. Values have *plain* types
//! ([`Types::plain`]), in which arrays and matrices have their natural strides. So a layout matters only
//! behind a pointer, and a load or a store converts. A struct has one layout, and is its own plain type.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::{Id, Name, OverrideId, Texture};

/// In memory a `Bool` is a `u32`, true unless zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    pub const ALL: [Scalar; 8] =
        [Self::Bool, Self::I32, Self::U32, Self::I64, Self::U64, Self::F16, Self::F32, Self::F64];

    pub const fn bytes(self) -> u32 {
        match self {
            Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub const fn bits(self) -> u32 {
        self.bytes() * 8
    }

    /// The bits that a value of this type may set in a `u64`.
    pub const fn mask(self) -> u64 {
        if matches!(self, Self::Bool) { 1 } else { u64::MAX >> (64 - self.bits()) }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub const fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U32 | Self::U64)
    }

    pub const fn name(self) -> &'static str {
        ["bool", "i32", "u32", "i64", "u64", "f16", "f32", "f64"][self as usize]
    }

    pub const fn ty(self) -> Type {
        Type::vector(self, 1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    #[default]
    ReadWrite,
}

/// Where a pointer points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Space {
    /// Made by [`Op::Var`](crate::Op::Var).
    Function,
    /// One copy for each invocation.
    Private,
    Workgroup,
    Uniform,
    /// A writable buffer overlaps no other, and every buffer is 16-byte aligned. `Write` is a promise to
    /// the host alone: the verifier lets such a buffer be read.
    Storage(Access),
    PushConstant,
    /// Textures, samplers and arrays of them. A load gives the handle.
    Handle,
}

impl Space {
    const ALL: [Space; 9] = [
        Self::Function,
        Self::Private,
        Self::Workgroup,
        Self::Uniform,
        Self::Storage(Access::Read),
        Self::Storage(Access::Write),
        Self::Storage(Access::ReadWrite),
        Self::PushConstant,
        Self::Handle,
    ];

    const fn position(self) -> u32 {
        match self {
            Self::Function => 0,
            Self::Private => 1,
            Self::Workgroup => 2,
            Self::Uniform => 3,
            Self::Storage(access) => 4 + access as u32,
            Self::PushConstant => 7,
            Self::Handle => 8,
        }
    }

    /// Memory that is not writable never changes during a launch.
    pub const fn is_writable(self) -> bool {
        !matches!(self, Self::Uniform | Self::Storage(Access::Read) | Self::PushConstant | Self::Handle)
    }

    /// Whether the host sees these bytes, so that offsets and strides must be kept. In the other spaces a
    /// back end may choose any layout.
    pub const fn is_buffer(self) -> bool {
        matches!(self, Self::Uniform | Self::Storage(_) | Self::PushConstant)
    }

    /// Whether another invocation may write this memory.
    pub const fn is_shared(self) -> bool {
        self.is_writable() && matches!(self, Self::Workgroup | Self::Storage(_))
    }
}

/// A size that the program fixes, or leaves to an override.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Fixed(u32),
    Override(OverrideId),
}

/// How many elements an array has. Only a `Fixed` array can be a value; the others are reached by pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    /// At least 1.
    Fixed(u32),
    Override(OverrideId),
    /// As many as the buffer holds: the whole of a storage buffer, or the end of its struct.
    Runtime,
}

/// `columns` vectors of `rows` floats, `stride` bytes apart. A row-major matrix is stored as its transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Matrix {
    pub scalar: Scalar,
    pub columns: u8,
    pub rows: u8,
    pub stride: u32,
}

impl Matrix {
    pub const fn column(self) -> Type {
        Type::vector(self.scalar, self.rows)
    }

    const fn natural(scalar: Scalar, columns: u8, rows: u8) -> Matrix {
        Matrix { scalar, columns, rows, stride: scalar.bytes() * rows.next_power_of_two() as u32 }
    }
}

/// A matrix that the invocations of a subgroup hold together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CoopMatrix {
    pub scalar: Scalar,
    pub rows: u16,
    pub columns: u16,
    pub role: CoopRole,
}

/// A cooperative matrix's place in `A * B + Accumulator`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CoopRole {
    A,
    B,
    Accumulator,
}

crate::id!(
    /// A [`Struct`] in [`Types`].
    StructId
);

/// Structs that are equal in all of this, names included, are one type. A struct may have no members.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Struct {
    pub name: Name,
    /// By rising offset, without overlap.
    pub members: Vec<Member>,
    /// With trailing padding. A run-time array counts as empty.
    pub size: u32,
    pub align: u32,
    /// Text for the host's use.
    pub tag: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub name: Name,
    /// A stored type.
    pub ty: Type,
    pub offset: u32,
    pub tag: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Scalar(Scalar),
    /// 2 to 4 lanes.
    Vector(Scalar, u8),
    Matrix(Matrix),
    Array {
        element: Type,
        length: Length,
        stride: u32,
    },
    Struct(StructId),
    /// Pointers and handles are only made by ops and passed to functions: they are never stored, yielded,
    /// selected or returned, so each leads back to one variable, global or parameter.
    Pointer(Space, Type),
    Texture(Texture),
    Sampler {
        comparison: bool,
    },
    /// A texture with its sampler, which compares if the texture holds depth.
    CombinedSampler(Texture),
    CoopMatrix(CoopMatrix),
}

/// An interned type: equal ids are equal types. Scalars, vectors, plain matrices and pointers are encoded
/// in the id, so that making and inspecting them needs no table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);

const FIRST_MATRIX: u32 = 32;
const FIRST_INTERNED: u32 = FIRST_MATRIX + 27;
const SPACE_SHIFT: u32 = 28;

impl Type {
    pub const BOOL: Type = Scalar::Bool.ty();
    pub const I32: Type = Scalar::I32.ty();
    pub const U32: Type = Scalar::U32.ty();
    pub const I64: Type = Scalar::I64.ty();
    pub const U64: Type = Scalar::U64.ty();
    pub const F16: Type = Scalar::F16.ty();
    pub const F32: Type = Scalar::F32.ty();
    pub const F64: Type = Scalar::F64.ty();

    /// A vector, or for one lane the scalar.
    pub const fn vector(scalar: Scalar, lanes: u8) -> Type {
        assert!(matches!(lanes, 1..=4));
        Type(scalar as u32 * 4 + lanes as u32 - 1)
    }

    /// A plain matrix.
    pub const fn matrix(scalar: Scalar, columns: u8, rows: u8) -> Type {
        assert!(scalar.is_float() && matches!((columns, rows), (2..=4, 2..=4)));
        let precision = scalar as u32 - Scalar::F16 as u32;
        Type(FIRST_MATRIX + precision * 9 + (columns as u32 - 2) * 3 + rows as u32 - 2)
    }

    /// A pointer to this type.
    pub const fn pointer(self, space: Space) -> Type {
        assert!(!self.is_pointer());
        Type(self.0 | (space.position() + 1) << SPACE_SHIFT)
    }

    pub const fn is_pointer(self) -> bool {
        self.0 >> SPACE_SHIFT != 0
    }

    pub const fn as_pointer(self) -> Option<(Space, Type)> {
        match self.0 >> SPACE_SHIFT {
            0 => None,
            tag => Some((Space::ALL[tag as usize - 1], Type(self.0 & ((1 << SPACE_SHIFT) - 1)))),
        }
    }

    /// The scalar and the number of lanes, if this is a scalar or a vector.
    pub const fn as_lanes(self) -> Option<(Scalar, u8)> {
        if self.0 < FIRST_MATRIX {
            Some((Scalar::ALL[self.0 as usize / 4], self.0 as u8 % 4 + 1))
        } else {
            None
        }
    }

    pub const fn as_scalar(self) -> Option<Scalar> {
        match self.as_lanes() {
            Some((scalar, 1)) => Some(scalar),
            _ => None,
        }
    }

    /// The shape, if this is a plain matrix.
    pub const fn as_matrix(self) -> Option<Matrix> {
        if self.0 < FIRST_MATRIX || self.0 >= FIRST_INTERNED {
            return None;
        }
        let index = (self.0 - FIRST_MATRIX) as u8;
        let scalar = Scalar::ALL[Scalar::F16 as usize + index as usize / 9];
        Some(Matrix::natural(scalar, index % 9 / 3 + 2, index % 3 + 2))
    }

    /// What a scalar, a vector or a plain matrix is made of.
    pub const fn scalar(self) -> Option<Scalar> {
        match (self.as_lanes(), self.as_matrix()) {
            (Some((scalar, _)), _) | (_, Some(Matrix { scalar, .. })) => Some(scalar),
            _ => None,
        }
    }

    /// 2 to 4 for a vector, and 1 for any other type.
    pub const fn lanes(self) -> u8 {
        if self.0 < FIRST_MATRIX { self.0 as u8 % 4 + 1 } else { 1 }
    }

    pub const fn is_vector(self) -> bool {
        self.lanes() > 1
    }

    /// As many lanes of another scalar.
    pub const fn with_scalar(self, scalar: Scalar) -> Type {
        Type::vector(scalar, self.lanes())
    }

    /// Whether this id means the same in every module.
    pub const fn is_builtin(self) -> bool {
        self.0 < FIRST_INTERNED
    }

    fn builtin_kind(self) -> Option<TypeKind> {
        Some(match (self.as_lanes(), self.as_pointer()) {
            (Some((scalar, 1)), _) => TypeKind::Scalar(scalar),
            (Some((scalar, lanes)), _) => TypeKind::Vector(scalar, lanes),
            (_, Some((space, pointee))) => TypeKind::Pointer(space, pointee),
            _ => TypeKind::Matrix(self.as_matrix()?),
        })
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.builtin_kind() {
            Some(kind) => kind.fmt(f),
            None => write!(f, "Type({})", self.0),
        }
    }
}

/// What is worked out once for each interned type, so that no question about a type walks it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Facts {
    plain: Type,
    size: u64,
    leaves: u64,
    depth: u32,
    contents: Contents,
}

/// What a type is, or holds at any depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    scalars: u8,
    pub handles: bool,
    pub coop_matrices: bool,
    pub runtime_array: bool,
    pub override_array: bool,
}

impl Contents {
    pub fn has(self, scalar: Scalar) -> bool {
        self.scalars & 1 << scalar as u8 != 0
    }

    fn of(scalar: Scalar) -> Contents {
        Contents { scalars: 1 << scalar as u8, ..Contents::default() }
    }

    fn union(self, other: Contents) -> Contents {
        Contents {
            scalars: self.scalars | other.scalars,
            handles: self.handles | other.handles,
            coop_matrices: self.coop_matrices | other.coop_matrices,
            runtime_array: self.runtime_array | other.runtime_array,
            override_array: self.override_array | other.override_array,
        }
    }
}

/// A module's types. A type's parts are always older than it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Types {
    interned: IndexMap<TypeKind, Facts, FxBuildHasher>,
    structs: IndexSet<Struct, FxBuildHasher>,
}

impl Types {
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        match kind {
            TypeKind::Scalar(scalar) => return scalar.ty(),
            TypeKind::Vector(scalar, lanes) => return Type::vector(scalar, lanes),
            TypeKind::Pointer(space, pointee) => return pointee.pointer(space),
            TypeKind::Matrix(m) if m == Matrix::natural(m.scalar, m.columns, m.rows) => {
                return Type::matrix(m.scalar, m.columns, m.rows);
            }
            _ => {}
        }
        if let Some(index) = self.interned.get_index_of(&kind) {
            return Type(FIRST_INTERNED + index as u32);
        }
        let plain = self.plain_kind(kind);
        let plain = (plain != kind).then(|| self.intern(plain));
        let ty = Type(FIRST_INTERNED + self.interned.len() as u32);
        self.interned.insert(kind, self.work_out(kind, plain.unwrap_or(ty)));
        ty
    }

    /// Interns a struct whose offsets are known. [`Types::lay_out_struct`] works them out.
    pub fn intern_struct(&mut self, definition: Struct) -> Type {
        let id = StructId::from_index(self.structs.insert_full(definition).0);
        self.intern(TypeKind::Struct(id))
    }

    /// An array with the natural stride.
    pub fn array(&mut self, element: Type, length: Length) -> Type {
        self.intern(TypeKind::Array { element, length, stride: self.natural_stride(element) })
    }

    pub fn kind(&self, ty: Type) -> TypeKind {
        ty.builtin_kind().unwrap_or_else(|| *self.entry(ty).0)
    }

    /// The types that are not built in, oldest first.
    pub fn interned(&self) -> impl Iterator<Item = Type> + use<> {
        (FIRST_INTERNED..FIRST_INTERNED + self.interned.len() as u32).map(Type)
    }

    pub fn as_struct(&self, ty: Type) -> Option<&Struct> {
        match self.kind(ty) {
            TypeKind::Struct(id) => Some(&self[id]),
            _ => None,
        }
    }

    /// The texture of a texture or of a combined sampler.
    pub fn as_texture(&self, ty: Type) -> Option<Texture> {
        match self.kind(ty) {
            TypeKind::Texture(texture) | TypeKind::CombinedSampler(texture) => Some(texture),
            _ => None,
        }
    }

    /// The type of the value that a load of `stored` gives.
    pub fn plain(&self, stored: Type) -> Type {
        if stored.is_builtin() || stored.is_pointer() { stored } else { self.entry(stored).1.plain }
    }

    /// Bytes in memory; saturates. An array of no fixed length counts as empty, and so does a handle.
    pub fn size(&self, ty: Type) -> u64 {
        self.facts(ty).size
    }

    /// How many scalars (and handles, and empty structs) the type holds; saturates.
    pub fn leaves(&self, ty: Type) -> u64 {
        self.facts(ty).leaves
    }

    /// How deep arrays and structs nest in the type.
    pub fn depth(&self, ty: Type) -> u32 {
        self.facts(ty).depth
    }

    /// For a pointer, what its pointee holds.
    pub fn contents(&self, ty: Type) -> Contents {
        self.facts(ty).contents
    }

    /// Whether values of this type can be built, stored, yielded and returned.
    pub fn is_data(&self, ty: Type) -> bool {
        let contents = self.contents(ty);
        !(ty.is_pointer() || contents.handles || contents.runtime_array || contents.override_array)
    }

    /// How many parts a vector, matrix, fixed array or struct has.
    pub fn part_count(&self, ty: Type) -> Option<u32> {
        match self.kind(ty) {
            TypeKind::Vector(_, count) | TypeKind::Matrix(Matrix { columns: count, .. }) => {
                Some(count.into())
            }
            TypeKind::Array { length: Length::Fixed(count), .. } => Some(count),
            TypeKind::Struct(id) => Some(self[id].members.len() as u32),
            _ => None,
        }
    }

    /// The stored type of a lane, a column or an element, and the bytes from one to the next.
    pub fn element(&self, ty: Type) -> Option<(Type, u32)> {
        match self.kind(ty) {
            TypeKind::Vector(scalar, _) => Some((scalar.ty(), scalar.bytes())),
            TypeKind::Matrix(matrix) => Some((matrix.column(), matrix.stride)),
            TypeKind::Array { element, stride, .. } => Some((element, stride)),
            _ => None,
        }
    }

    /// The stored type and the byte offset of one part.
    pub fn part(&self, ty: Type, index: u32) -> Option<(Type, u32)> {
        if index >= self.part_count(ty)? {
            return None;
        }
        match self.as_struct(ty) {
            Some(definition) => {
                definition.members.get(index as usize).map(|member| (member.ty, member.offset))
            }
            None => self.element(ty).map(|(element, stride)| (element, stride.saturating_mul(index))),
        }
    }

    /// The type as a message shows it, in NZSL's spelling.
    pub fn display(&self, ty: Type) -> String {
        match self.kind(ty) {
            TypeKind::Scalar(scalar) => scalar.name().into(),
            TypeKind::Vector(scalar, lanes) => format!("vec{lanes}[{}]", scalar.name()),
            TypeKind::Matrix(m) if m.columns == m.rows => format!("mat{}[{}]", m.rows, m.scalar.name()),
            TypeKind::Matrix(m) => format!("mat{}x{}[{}]", m.columns, m.rows, m.scalar.name()),
            TypeKind::Array { element, length, .. } => match (self.display(element), length) {
                (element, Length::Fixed(count)) => format!("array[{element}, {count}]"),
                (element, Length::Override(_)) => format!("array[{element}, override]"),
                (element, Length::Runtime) => format!("dyn_array[{element}]"),
            },
            TypeKind::Struct(id) => self[id].name.to_string(),
            TypeKind::Pointer(space, pointee) => format!("ptr[{space:?}, {}]", self.display(pointee)),
            TypeKind::Texture(texture) => texture.display("texture"),
            TypeKind::CombinedSampler(texture) => texture.display("sampler"),
            TypeKind::Sampler { comparison } => {
                if comparison { "comparison_sampler" } else { "sampler" }.into()
            }
            TypeKind::CoopMatrix(m) => {
                let role = ["a", "b", "acc"][m.role as usize];
                format!("coop_mat[{}, {}, {}, {role}]", m.scalar.name(), m.rows, m.columns)
            }
        }
    }

    fn entry(&self, ty: Type) -> (&TypeKind, &Facts) {
        self.interned.get_index((ty.0 - FIRST_INTERNED) as usize).expect("a type of this module")
    }

    fn facts(&self, ty: Type) -> Facts {
        ty.builtin_kind().map_or_else(|| *self.entry(ty).1, |kind| self.work_out(kind, ty))
    }

    fn plain_kind(&self, kind: TypeKind) -> TypeKind {
        match kind {
            TypeKind::Matrix(m) => TypeKind::Matrix(Matrix::natural(m.scalar, m.columns, m.rows)),
            TypeKind::Array { element, length, .. } => {
                let element = self.plain(element);
                TypeKind::Array { element, length, stride: self.natural_stride(element) }
            }
            _ => kind,
        }
    }

    fn work_out(&self, kind: TypeKind, plain: Type) -> Facts {
        let flat = |size: u64, leaves: u64, contents| Facts { plain, size, leaves, depth: 0, contents };
        let lanes =
            |scalar: Scalar, count: u64| flat(u64::from(scalar.bytes()) * count, count, Contents::of(scalar));
        match kind {
            TypeKind::Scalar(scalar) => lanes(scalar, 1),
            TypeKind::Vector(scalar, count) => lanes(scalar, count.into()),
            TypeKind::Matrix(m) => Facts {
                size: u64::from(m.stride) * u64::from(m.columns),
                ..lanes(m.scalar, (m.columns * m.rows).into())
            },
            TypeKind::CoopMatrix(m) => {
                let mut facts = lanes(m.scalar, u64::from(m.rows) * u64::from(m.columns));
                facts.contents.coop_matrices = true;
                facts
            }
            TypeKind::Pointer(_, pointee) => flat(0, 1, self.contents(pointee)),
            TypeKind::Texture(_) | TypeKind::Sampler { .. } | TypeKind::CombinedSampler(_) => {
                flat(0, 1, Contents { handles: true, ..Contents::default() })
            }
            TypeKind::Array { element, length, stride } => {
                let Facts { leaves, depth, mut contents, .. } = self.facts(element);
                contents.runtime_array |= length == Length::Runtime;
                contents.override_array |= matches!(length, Length::Override(_));
                let count = if let Length::Fixed(count) = length { count.into() } else { 0 };
                Facts {
                    depth: depth + 1,
                    ..flat(u64::from(stride) * count, leaves.saturating_mul(count), contents)
                }
            }
            TypeKind::Struct(id) => {
                let own = flat(self[id].size.into(), self[id].members.is_empty().into(), Contents::default());
                self[id].members.iter().map(|member| self.facts(member.ty)).fold(own, |all, member| Facts {
                    leaves: all.leaves.saturating_add(member.leaves),
                    depth: all.depth.max(member.depth + 1),
                    contents: all.contents.union(member.contents),
                    ..all
                })
            }
        }
    }
}

impl std::ops::Index<StructId> for Types {
    type Output = Struct;

    fn index(&self, id: StructId) -> &Struct {
        &self.structs[id.index()]
    }
}
