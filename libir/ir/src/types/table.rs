//! The table of a module's types, and what it knows of each.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::{CoopMatrix, FIRST_INTERNED, Length, Matrix, Scalar, Struct, StructId, Type, TypeKind};
use crate::{Id, OverrideId, Texture};

/// What is worked out once for each interned type, so that no question about a type walks it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Facts {
    plain: Type,
    size: u64,
    leaves: u64,
    depth: u32,
    contents: Contents,
}

impl Facts {
    #[inline]
    fn of_lanes(plain: Type, scalar: Scalar, count: u64) -> Facts {
        let size = u64::from(scalar.bytes()) * count;
        Facts { plain, size, leaves: count, depth: 0, contents: Contents::of(scalar) }
    }
}

/// What a type is, or holds at any depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// A bit for each.
    scalars: u32,
    pub handles: bool,
    pub coop_matrices: bool,
    pub array_or_matrix: bool,
    pub runtime_array: bool,
    pub override_array: bool,
    pub buffer_array: bool,
    /// A struct in which the padding that ends a member is not all its own.
    pub packed_tail: bool,
}

impl Contents {
    pub fn has_floats(self) -> bool {
        self.scalars().any(Scalar::is_float)
    }

    pub fn scalars(self) -> impl Iterator<Item = Scalar> {
        Scalar::ALL.into_iter().filter(move |&scalar| self.has(scalar))
    }

    /// Whether it holds a [narrow](Scalar::is_narrow) scalar.
    pub fn has_narrow(self) -> bool {
        self.scalars().any(Scalar::is_narrow)
    }

    #[inline]
    pub fn has(self, scalar: Scalar) -> bool {
        self.scalars & 1 << scalar as u8 != 0
    }

    #[inline]
    fn of(scalar: Scalar) -> Contents {
        Contents { scalars: 1 << scalar as u8, ..Contents::default() }
    }

    fn union(self, other: Contents) -> Contents {
        Contents {
            scalars: self.scalars | other.scalars,
            handles: self.handles | other.handles,
            coop_matrices: self.coop_matrices | other.coop_matrices,
            array_or_matrix: self.array_or_matrix | other.array_or_matrix,
            runtime_array: self.runtime_array | other.runtime_array,
            override_array: self.override_array | other.override_array,
            buffer_array: self.buffer_array | other.buffer_array,
            packed_tail: self.packed_tail | other.packed_tail,
        }
    }
}

/// A module's types. A type's parts are always older than it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Types {
    interned: IndexMap<TypeKind, Facts, FxBuildHasher>,
    structs: IndexSet<Struct, FxBuildHasher>,
    has_coop_matrices: bool,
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
        self.has_coop_matrices |= matches!(kind, TypeKind::CoopMatrix(_));
        let plain = self.plain_kind(kind);
        let plain = (plain != kind).then(|| self.intern(plain));
        let ty = Type(FIRST_INTERNED + self.interned.len() as u32);
        self.interned.insert(kind, self.work_out(kind, plain.unwrap_or(ty)));
        ty
    }

    /// Makes room for as many as `other` has.
    pub(crate) fn reserve_like(&mut self, other: &Types) {
        self.interned.reserve(other.interned.len());
        self.structs.reserve(other.structs.len());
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

    /// An array of buffers on one binding, each of which holds the struct `block`. It is only ever the whole type of a
    /// uniform or storage global, and is never loaded or stored. `Index` picks a buffer. If `length` is
    /// [`Length::Runtime`], only the host knows it: `ArrayLength` cannot ask, and no index is guarded.
    pub fn buffer_array(&mut self, block: Type, length: Length) -> Type {
        self.intern(TypeKind::Array { element: block, length, stride: 0 })
    }

    /// The struct in each buffer, if `ty` is an [array of buffers](Types::buffer_array).
    #[inline]
    pub fn buffer_array_block(&self, ty: Type) -> Option<Type> {
        match self.kind(ty) {
            TypeKind::Array { element, stride, .. } if self.are_buffers(element, stride) => Some(element),
            _ => None,
        }
    }

    /// The type of the one buffer that a global of type `ty` is, or of each in its array.
    pub fn one_buffer(&self, ty: Type) -> Type {
        self.buffer_array_block(ty).unwrap_or(ty)
    }

    #[inline]
    pub fn kind(&self, ty: Type) -> TypeKind {
        ty.builtin_kind().unwrap_or_else(|| *self.entry(ty).0)
    }

    /// The types that are not built in, oldest first.
    pub fn interned(&self) -> impl Iterator<Item = Type> + use<> {
        (FIRST_INTERNED..FIRST_INTERNED + self.interned.len() as u32).map(Type)
    }

    /// Whether any of them is a cooperative matrix.
    #[inline]
    pub fn has_coop_matrices(&self) -> bool {
        self.has_coop_matrices
    }

    /// The overrides that give a size of `ty` itself, not counting its parts.
    pub fn sizing_overrides(&self, ty: Type) -> impl Iterator<Item = OverrideId> + use<> {
        let overrides = match self.kind(ty) {
            TypeKind::Array { length: Length::Override(id), .. } => [Some(id), None],
            TypeKind::CoopMatrix(matrix) => matrix.overrides,
            _ => [None; 2],
        };
        overrides.into_iter().flatten()
    }

    #[inline]
    pub fn as_coop_matrix(&self, ty: Type) -> Option<CoopMatrix> {
        if let TypeKind::CoopMatrix(matrix) = self.kind(ty) { Some(matrix) } else { None }
    }

    #[inline]
    pub fn as_struct(&self, ty: Type) -> Option<&Struct> {
        if ty.is_builtin() || ty.is_pointer() {
            return None;
        }
        match *self.entry(ty).0 {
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

    /// `ty` without the arrays around it.
    pub fn innermost_element(&self, mut ty: Type) -> Type {
        while let TypeKind::Array { element, .. } = self.kind(ty) {
            ty = element;
        }
        ty
    }

    /// The type of the value that a load of `stored` gives.
    #[inline]
    pub fn plain(&self, stored: Type) -> Type {
        if stored.is_builtin() || stored.is_pointer() { stored } else { self.entry(stored).1.plain }
    }

    /// Bytes in memory; saturates. An array of no fixed length counts as empty, and so does a handle.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.facts(ty).size
    }

    /// The bytes up to the end of the last scalar.
    pub fn unpadded_size(&self, mut ty: Type) -> u64 {
        let mut start = 0u64;
        while let Some((last, offset)) =
            self.part_count(ty).and_then(|count| self.part(ty, count.checked_sub(1)?))
        {
            (ty, start) = (last, start + u64::from(offset));
        }
        start.saturating_add(self.size(ty))
    }

    /// How many scalars (and handles, and empty structs) the type holds; saturates.
    #[inline]
    pub fn leaves(&self, ty: Type) -> u64 {
        self.facts(ty).leaves
    }

    /// How deep arrays and structs nest in the type.
    pub fn depth(&self, ty: Type) -> u32 {
        self.facts(ty).depth
    }

    /// For a pointer, what its pointee holds.
    #[inline]
    pub fn contents(&self, ty: Type) -> Contents {
        let ty = ty.as_pointer().map_or(ty, |(_, pointee)| pointee);
        match ty.as_lanes() {
            Some((scalar, _)) => Contents::of(scalar),
            None if ty.is_builtin() || ty.is_pointer() => self.facts(ty).contents,
            None => self.entry(ty).1.contents,
        }
    }

    /// Whether values of this type can be built, stored, yielded and returned.
    #[inline]
    pub fn is_data(&self, ty: Type) -> bool {
        let contents = self.contents(ty);
        let is_bound = contents.handles || contents.buffer_array;
        !(ty.is_pointer() || is_bound || contents.runtime_array || contents.override_array)
    }

    /// How many parts a vector, matrix, fixed array or struct has.
    #[inline]
    pub fn part_count(&self, ty: Type) -> Option<u32> {
        if let Some((_, lanes)) = ty.as_lanes() {
            return (lanes > 1).then_some(lanes.into());
        }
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
    #[inline]
    pub fn element(&self, ty: Type) -> Option<(Type, u32)> {
        match self.kind(ty) {
            TypeKind::Vector(scalar, _) => Some((scalar.ty(), scalar.bytes())),
            TypeKind::Matrix(matrix) => Some((matrix.column(), matrix.stride)),
            TypeKind::Array { element, stride, .. } => Some((element, stride)),
            _ => None,
        }
    }

    /// The stored type and the byte offset of one part.
    #[inline]
    pub fn part(&self, ty: Type, index: u32) -> Option<(Type, u32)> {
        let (count, element, stride) = match self.kind(ty) {
            TypeKind::Struct(id) => {
                return self[id].members.get(index as usize).map(|member| (member.ty, member.offset));
            }
            TypeKind::Vector(scalar, lanes) => (lanes.into(), scalar.ty(), scalar.bytes()),
            TypeKind::Matrix(matrix) => (matrix.columns.into(), matrix.column(), matrix.stride),
            TypeKind::Array { element, length: Length::Fixed(count), stride } => (count, element, stride),
            _ => return None,
        };
        (index < count).then(|| (element, stride.saturating_mul(index)))
    }

    /// The type as a message shows it, in NZSL's spelling.
    pub fn display(&self, ty: Type) -> String {
        match self.kind(ty) {
            TypeKind::Scalar(scalar) => scalar.name().into(),
            TypeKind::Vector(scalar, lanes) => format!("vec{lanes}[{}]", scalar.name()),
            TypeKind::Matrix(m) if m.columns == m.rows => format!("mat{}[{}]", m.rows, m.scalar.name()),
            TypeKind::Matrix(m) => format!("mat{}x{}[{}]", m.columns, m.rows, m.scalar.name()),
            TypeKind::Array { element, length, stride } if self.are_buffers(element, stride) => {
                match length {
                    Length::Fixed(count) => format!("buffers[{}, {count}]", self.display(element)),
                    Length::Override(_) | Length::Runtime => format!("buffers[{}]", self.display(element)),
                }
            }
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
                let name = if m.is_tile() { "coop_tile" } else { "coop_mat" };
                format!("{name}[{}, {}, {}, {role}]", m.scalar.name(), m.rows, m.columns)
            }
        }
    }

    #[inline]
    fn are_buffers(&self, element: Type, stride: u32) -> bool {
        stride == 0
            && self.as_struct(element).is_some_and(|it| it.size > 0 || self.contents(element).runtime_array)
    }

    #[inline]
    fn entry(&self, ty: Type) -> (&TypeKind, &Facts) {
        self.interned.get_index((ty.0 - FIRST_INTERNED) as usize).expect("a type of this module")
    }

    #[inline]
    fn facts(&self, ty: Type) -> Facts {
        if let Some((scalar, lanes)) = ty.as_lanes() {
            return Facts::of_lanes(ty, scalar, lanes.into());
        }
        ty.builtin_kind().map_or_else(|| *self.entry(ty).1, |kind| self.work_out(kind, ty))
    }

    fn plain_kind(&self, kind: TypeKind) -> TypeKind {
        match kind {
            TypeKind::Matrix(m) => TypeKind::Matrix(Matrix::natural(m.scalar, m.columns, m.rows)),
            TypeKind::Array { element, length, stride } if !self.are_buffers(element, stride) => {
                let element = self.plain(element);
                TypeKind::Array { element, length, stride: self.natural_stride(element) }
            }
            _ => kind,
        }
    }

    fn work_out(&self, kind: TypeKind, plain: Type) -> Facts {
        let flat = |size: u64, leaves: u64, contents| Facts { plain, size, leaves, depth: 0, contents };
        let lanes = |scalar, count| Facts::of_lanes(plain, scalar, count);
        match kind {
            TypeKind::Scalar(scalar) => lanes(scalar, 1),
            TypeKind::Vector(scalar, count) => lanes(scalar, count.into()),
            TypeKind::Matrix(m) => Facts {
                size: u64::from(m.stride) * u64::from(m.columns),
                contents: Contents { array_or_matrix: true, ..Contents::of(m.scalar) },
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
                contents.array_or_matrix = true;
                contents.buffer_array |= self.are_buffers(element, stride);
                contents.runtime_array |= length == Length::Runtime;
                contents.override_array |= matches!(length, Length::Override(_));
                let count = if let Length::Fixed(count) = length { count.into() } else { 0 };
                Facts {
                    depth: depth + 1,
                    ..flat(u64::from(stride) * count, leaves.saturating_mul(count), contents)
                }
            }
            TypeKind::Struct(id) => {
                let Struct { members, size, .. } = &self[id];
                let limits = members.iter().skip(1).map(|next| next.offset).chain([*size]);
                let packed_tail = members
                    .iter()
                    .zip(limits)
                    .any(|(member, limit)| self.size(member.ty) > limit.saturating_sub(member.offset).into());
                let own = flat(
                    (*size).into(),
                    members.is_empty().into(),
                    Contents { packed_tail, ..Contents::default() },
                );
                members.iter().map(|member| self.facts(member.ty)).fold(own, |all, member| Facts {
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

    #[inline]
    fn index(&self, id: StructId) -> &Struct {
        &self.structs[id.index()]
    }
}
