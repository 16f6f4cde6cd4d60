//! WGSL's types, which tell apart what the IR's do not: abstract numbers from 64-bit ones, and atomics from scalars.

mod spelling;

use indexmap::{IndexMap, IndexSet};
use kiln_ir::{Arena, CoopMatrix, Id, Length, Module, Name, Scalar, Space, Texture, Type, TypeKind};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::lower::Io;
use crate::syntax::Lane;
pub use spelling::space_name;

kiln_ir::id!(
    /// An [`Array`] in [`Types`].
    ArrayId
);
kiln_ir::id!(
    /// A [`Struct`] in [`Types`].
    StructId
);
kiln_ir::id!(
    /// A [`Pointer`] in [`Types`].
    PointerId
);

kiln_ir::id!(
    /// The size of a `buffer` in [`Types`].
    BufferId
);

/// Equal types are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// A vector, or for one lane a scalar.
    Lanes(Lane, u8),
    /// Columns, then rows.
    Matrix(Lane, u8, u8),
    Atomic(Scalar),
    /// Also a `binding_array`, whose elements are textures, samplers, or the structs of separate buffers.
    Array(ArrayId),
    Struct(StructId),
    Buffer(BufferId),
    Pointer(PointerId),
    Texture(Texture),
    Sampler {
        comparison: bool,
    },
    CoopMatrix(CoopMatrix),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Array {
    pub element: Ty,
    pub length: Length,
    ir: Type,
    facts: Facts,
}

/// What the IR does not know of an array or a struct.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Facts {
    has_atomics: bool,
    is_abstract: bool,
}

pub struct Struct {
    pub name: Name,
    pub members: Vec<Member>,
    /// For the result of a built-in function, that function's name.
    pub result_of: Option<&'static str>,
    positions: FxHashMap<Name, u32>,
    ir: Type,
    facts: Facts,
}

pub struct Member {
    pub name: Name,
    pub ty: Ty,
    pub io: Io,
}

/// The space includes the access mode.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub space: Space,
    pub pointee: Ty,
}

#[derive(Default)]
pub struct Types {
    arrays: IndexSet<Array, FxBuildHasher>,
    structs: Arena<StructId, Struct>,
    /// The array of words that holds each number of bytes.
    buffers: IndexMap<Length, Type, FxBuildHasher>,
    pointers: IndexSet<Pointer, FxBuildHasher>,
    /// The struct that a built-in function gives, by the type of its first member.
    results: FxHashMap<(&'static str, Ty), Ty>,
}

impl Lane {
    pub fn is_abstract(self) -> bool {
        !matches!(self, Lane::Of(_))
    }

    /// The type that it takes where nothing asks for another.
    pub fn concrete(self) -> Lane {
        match self {
            Lane::AbstractInt => Lane::I32,
            Lane::AbstractFloat => Lane::F32,
            concrete => concrete,
        }
    }

    /// Whether it becomes `other` unasked.
    #[inline]
    pub fn converts_to(self, other: Lane) -> bool {
        match self {
            Lane::AbstractInt => other != Lane::BOOL,
            Lane::AbstractFloat => other.scalar().is_float(),
            concrete => concrete == other,
        }
    }

    /// The one of the two that both convert to.
    #[inline]
    pub fn join(self, other: Lane) -> Option<Lane> {
        if self.converts_to(other) { Some(other) } else { other.converts_to(self).then_some(self) }
    }

    pub const fn ty(self) -> Ty {
        Ty::Lanes(self, 1)
    }
}

impl Ty {
    pub const BOOL: Ty = Lane::BOOL.ty();
    pub const I32: Ty = Lane::I32.ty();
    pub const U32: Ty = Lane::U32.ty();
    pub const F32: Ty = Lane::F32.ty();

    /// For a scalar or a vector of the IR.
    pub fn of_lanes(ty: Type) -> Ty {
        let (scalar, count) = ty.as_lanes().expect("a scalar or a vector");
        Ty::Lanes(Lane::Of(scalar), count)
    }

    /// What a scalar, a vector or a matrix is made of.
    #[inline]
    pub fn lane(self) -> Option<Lane> {
        if let Ty::Lanes(lane, _) | Ty::Matrix(lane, ..) = self { Some(lane) } else { None }
    }

    /// A scalar, a vector or a matrix of the same shape. Any other type stays as it is.
    #[inline]
    pub fn with_lane(self, lane: Lane) -> Ty {
        match self {
            Ty::Lanes(_, count) => Ty::Lanes(lane, count),
            Ty::Matrix(_, columns, rows) => Ty::Matrix(lane, columns, rows),
            other => other,
        }
    }

    /// The type of what a load of it gives.
    pub fn loaded(self) -> Ty {
        if let Ty::Atomic(scalar) = self { Lane::Of(scalar).ty() } else { self }
    }

    pub fn is_handle(self) -> bool {
        matches!(self, Ty::Texture(_) | Ty::Sampler { .. })
    }
}

impl Struct {
    pub fn position(&self, member: &str) -> Option<u32> {
        self.positions.get(member).copied()
    }
}

impl Types {
    pub fn array(&mut self, module: &mut Module, element: Ty, length: Length) -> Ty {
        let ir = self.ir(module, element);
        let array = Array { element, length, ir: module.types.array(ir, length), facts: self.facts(element) };
        Ty::Array(ArrayId::from_index(self.arrays.insert_full(array).0))
    }

    /// A `binding_array` of buffers, each of which holds the struct `element`.
    pub fn buffer_array(&mut self, module: &mut Module, element: Ty, length: Length) -> Ty {
        let block = self.ir(module, element);
        let array = Array {
            element,
            length,
            ir: module.types.buffer_array(block, length),
            facts: self.facts(element),
        };
        Ty::Array(ArrayId::from_index(self.arrays.insert_full(array).0))
    }

    /// A buffer of so many `bytes`. `words` is asked for its length in the IR only once.
    pub fn buffer(
        &mut self,
        module: &mut Module,
        bytes: Length,
        words: impl FnOnce(&mut Module) -> Length,
    ) -> Ty {
        let entry = self.buffers.entry(bytes);
        let id = BufferId::from_index(entry.index());
        entry.or_insert_with(|| {
            let length = words(module);
            module.types.array(Type::U32, length)
        });
        Ty::Buffer(id)
    }

    /// In bytes.
    pub fn buffer_size(&self, id: BufferId) -> Length {
        *self.buffers.get_index(id.index()).expect("a buffer of this program").0
    }

    pub fn pointer(&mut self, space: Space, pointee: Ty) -> Ty {
        Ty::Pointer(PointerId::from_index(self.pointers.insert_full(Pointer { space, pointee }).0))
    }

    /// A new struct, which `ir` lays out.
    pub fn add_struct(
        &mut self,
        name: Name,
        members: Vec<Member>,
        ir: Type,
        result_of: Option<&'static str>,
    ) -> Ty {
        let facts = Facts {
            has_atomics: members.iter().any(|member| self.has_atomics(member.ty)),
            is_abstract: members.iter().any(|member| self.is_abstract(member.ty)),
        };
        let positions = members.iter().map(|member| member.name.clone()).zip(0..).collect();
        Ty::Struct(self.structs.push(Struct { name, members, result_of, positions, ir, facts }))
    }

    /// The struct that `modf`, `frexp` or `atomicCompareExchangeWeak` gives for a `first`.
    pub fn result_of(&mut self, module: &mut Module, function: &'static str, first: Ty) -> Ty {
        if let Some(&known) = self.results.get(&(function, first)) {
            return known;
        }
        let Ty::Lanes(lane, count) = first else { unreachable!("these take scalars and vectors") };
        let exponent = match lane {
            Lane::AbstractFloat => Lane::AbstractInt,
            // As in wgpu.
            Lane::Of(Scalar::F64) => Lane::Of(Scalar::I64),
            _ => Lane::I32,
        };
        let parts = match function {
            "modf" => [("fract", first), ("whole", first)],
            "frexp" => [("fract", first), ("exp", first.with_lane(exponent))],
            _ => [("old_value", first), ("exchanged", Ty::BOOL)],
        };
        let shape = if count > 1 { format!("vec{count}_") } else { String::new() };
        let name = Name::from(format!("{function}_result_{shape}{lane}"));
        let stored = parts.map(|(name, ty)| kiln_ir::Member::new(name, self.ir(module, ty)));
        let ir = module.types.lay_out_struct(name.clone(), stored.into(), kiln_ir::Layout::Std430, None);
        let members = parts.map(|(name, ty)| Member { name: name.into(), ty, io: Io::default() });
        let ty = self.add_struct(name, members.into(), ir, Some(function));
        self.results.insert((function, first), ty);
        ty
    }

    /// An abstract number is held as a 64-bit one, and an atomic as its scalar.
    #[inline]
    pub fn ir(&self, module: &mut Module, ty: Ty) -> Type {
        match ty {
            Ty::Lanes(lane, count) => Type::vector(lane.scalar(), count),
            Ty::Matrix(lane, columns, rows) => Type::matrix(lane.scalar(), columns, rows),
            Ty::Atomic(scalar) => scalar.ty(),
            Ty::Array(id) => self[id].ir,
            Ty::Struct(id) => self[id].ir,
            Ty::Buffer(id) => self.buffers[id.index()],
            Ty::Pointer(id) => self.ir(module, self[id].pointee).pointer(self[id].space),
            Ty::Texture(texture) => module.types.intern(TypeKind::Texture(texture)),
            Ty::Sampler { comparison } => module.types.intern(TypeKind::Sampler { comparison }),
            Ty::CoopMatrix(matrix) => module.types.intern(TypeKind::CoopMatrix(matrix)),
        }
    }

    pub fn has_atomics(&self, ty: Ty) -> bool {
        self.facts(ty).has_atomics
    }

    #[inline]
    pub fn is_abstract(&self, ty: Ty) -> bool {
        self.facts(ty).is_abstract
    }

    /// The type of each lane, column or element, and how many there are, if that is fixed.
    pub fn element(&self, ty: Ty) -> Option<(Ty, Option<u32>)> {
        match ty {
            Ty::Lanes(lane, count @ 2..) => Some((lane.ty(), Some(count.into()))),
            Ty::Matrix(lane, columns, rows) => Some((Ty::Lanes(lane, rows), Some(columns.into()))),
            Ty::Array(id) => Some((
                self[id].element,
                if let Length::Fixed(count) = self[id].length { Some(count) } else { None },
            )),
            _ => None,
        }
    }

    /// Whether a `from` becomes a `to` unasked.
    pub fn converts(&self, from: Ty, to: Ty) -> bool {
        match (from, to) {
            _ if from == to => true,
            (Ty::Array(from), Ty::Array(to)) => {
                self[from].length == self[to].length && self.converts(self[from].element, self[to].element)
            }
            (Ty::Pointer(from), Ty::Pointer(to)) if self[from].space == self[to].space => {
                let (Ty::Buffer(from), Ty::Buffer(to)) = (self[from].pointee, self[to].pointee) else {
                    return false;
                };
                match (self.buffer_size(from), self.buffer_size(to)) {
                    (Length::Fixed(from), Length::Fixed(to)) => to < from,
                    (_, to) => to == Length::Runtime,
                }
            }
            (Ty::Struct(from), Ty::Struct(to)) => {
                self[from].facts.is_abstract
                    && self[from].result_of == self[to].result_of
                    && self.converts(self[from].members[0].ty, self[to].members[0].ty)
            }
            _ => from.lane().zip(to.lane()).is_some_and(|(a, b)| a.converts_to(b) && from.with_lane(b) == to),
        }
    }

    /// The one of the two that both convert to.
    pub fn join(&self, first: Ty, second: Ty) -> Option<Ty> {
        if self.converts(first, second) {
            Some(second)
        } else {
            self.converts(second, first).then_some(first)
        }
    }

    /// The type that a `ty` takes where nothing asks for another.
    pub fn concrete(&mut self, module: &mut Module, ty: Ty) -> Ty {
        match ty {
            _ if !self.is_abstract(ty) => ty,
            Ty::Array(id) => {
                let element = self.concrete(module, self[id].element);
                self.array(module, element, self[id].length)
            }
            Ty::Struct(id) => {
                let first = self.concrete(module, self[id].members[0].ty);
                self.result_of(module, self[id].result_of.expect("no declared struct is abstract"), first)
            }
            _ => ty.lane().map_or(ty, |lane| ty.with_lane(lane.concrete())),
        }
    }

    #[inline]
    fn facts(&self, ty: Ty) -> Facts {
        match ty {
            Ty::Array(id) => self[id].facts,
            Ty::Struct(id) => self[id].facts,
            _ => Facts {
                has_atomics: matches!(ty, Ty::Atomic(_)),
                is_abstract: ty.lane().is_some_and(Lane::is_abstract),
            },
        }
    }
}

impl std::ops::Index<ArrayId> for Types {
    type Output = Array;

    fn index(&self, id: ArrayId) -> &Array {
        &self.arrays[id.index()]
    }
}

impl std::ops::Index<StructId> for Types {
    type Output = Struct;

    fn index(&self, id: StructId) -> &Struct {
        &self.structs[id]
    }
}

impl std::ops::Index<PointerId> for Types {
    type Output = Pointer;

    fn index(&self, id: PointerId) -> &Pointer {
        &self.pointers[id.index()]
    }
}
