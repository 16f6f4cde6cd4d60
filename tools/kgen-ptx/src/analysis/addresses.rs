//! Where each pointer points: the steps that compute its address, and how it lies beside other pointers.

use indexmap::IndexSet;
use kiln_ir::{Body, FuncId, InstId, Length, Local, Module, Op, Space, SparseTable, TypeKind, Value};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Alignment, LinearForms};

/// The most bytes that one instruction moves, and the alignment of every buffer and variable.
pub const WIDEST_ACCESS: u32 = 16;

/// The address `root + index * stride + .. + offset`.
#[derive(Clone, Debug)]
pub struct Path {
    /// A global, a variable or a parameter.
    pub root: Value,
    pub steps: SmallVec<[Step; 2]>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub index: Value,
    pub stride: u32,
    /// The `Index`, if it selects from the run-time array of the root. Only the first step can.
    pub in_runtime_array: Option<InstId>,
}

/// A pointer as `unknown + offset` bytes from its root, where `family` stands for the unknown part. Two places
/// of one family are apart by the difference of their offsets.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub family: usize,
    /// Within one window no index wraps, so that one 64-bit address serves all its places.
    pub window: usize,
    pub offset: i64,
    /// Of the unknown part, with the root's address.
    pub alignment: Alignment,
}

impl Place {
    /// Of the whole address.
    pub fn total_alignment(&self) -> Alignment {
        self.alignment.plus(Alignment::of(self.offset as u32))
    }
}

pub struct Addresses<'a> {
    module: &'a Module,
    body: &'a Body,
    pub forms: LinearForms<'a>,
    places: SparseTable<Local, Option<Place>>,
    families: IndexSet<(Value, Terms), FxBuildHasher>,
    /// A family, and the part of each index's constant that may carry.
    windows: IndexSet<(usize, SmallVec<[u32; 2]>), FxBuildHasher>,
}

/// Locals, and the bytes by which each moves an address.
type Terms = SmallVec<[(Local, i64); 4]>;

impl<'a> Addresses<'a> {
    pub fn new(module: &'a Module, func: FuncId, body: &'a Body) -> Addresses<'a> {
        Addresses {
            module,
            body,
            forms: LinearForms::new(module, func, body),
            places: SparseTable::default(),
            families: IndexSet::default(),
            windows: IndexSet::default(),
        }
    }

    pub fn path(&self, pointer: Value) -> Path {
        let def = pointer.as_local().and_then(|local| self.body[local].def);
        let Some((op @ (Op::Member(_) | Op::Index), args)) = self.body.def_op(pointer) else {
            return Path { root: pointer, steps: SmallVec::new(), offset: 0 };
        };
        let mut path = self.path(args[0]);
        let types = &self.module.types;
        let (_, whole) = self.module.type_of(self.body, args[0]).as_pointer().expect("a pointer");
        if let Op::Member(member) = op {
            path.offset += i64::from(types.part(whole, member).map_or(0, |(_, offset)| offset));
            return path;
        }
        let stride = types.element(whole).map_or(0, |(_, stride)| stride);
        let is_runtime = matches!(types.kind(whole), TypeKind::Array { length: Length::Runtime, .. });
        match self.module.as_bits(args[1]).and_then(|index| types.part(whole, index as u32)) {
            Some((_, offset)) => path.offset += i64::from(offset),
            None => {
                path.steps.push(Step { index: args[1], stride, in_runtime_array: def.filter(|_| is_runtime) })
            }
        }
        path
    }

    pub fn place(&mut self, pointer: Value) -> Place {
        if let Some(place) = pointer.as_local().and_then(|local| self.places[local]) {
            return place;
        }
        let Path { root, steps, mut offset } = self.path(pointer);
        let (space, stored) = self.module.type_of(self.body, pointer).as_pointer().expect("a pointer");
        let is_passed = root.as_local().is_some_and(|local| self.body[local].def.is_none());
        // Nothing but its scalars' own alignment is known of memory that the caller or the driver lays out.
        let mut alignment =
            Alignment::of(if is_passed || space == Space::PushConstant { 1 } else { WIDEST_ACCESS });
        let (mut terms, mut carries) = (Terms::new(), SmallVec::new());
        for step in steps {
            let (form, stride) = (self.forms.of(step.index), i64::from(step.stride));
            let of_index = self.forms.alignment_of_terms(&form);
            alignment = alignment.plus(of_index.times(Alignment::of(step.stride)));
            terms
                .extend(form.terms.iter().map(|&(local, factor)| (local, i64::from(factor as i32) * stride)));
            let constant =
                if form.terms.is_empty() { i64::from(form.constant) } else { (form.constant as i32).into() };
            offset = offset.wrapping_add(constant * stride);
            // Addresses in workgroup memory have 32 bits, and wrap as the indices do.
            if (space != Space::Workgroup || is_passed) && !form.terms.is_empty() {
                carries.push(form.constant.checked_shr(of_index.proven.into()).unwrap_or(0));
            }
        }
        if let Some(scalar) = stored.as_scalar() {
            let natural = Alignment::of(scalar.bytes()).proven;
            alignment =
                Alignment { proven: alignment.proven.max(natural), hoped: alignment.hoped.max(natural) };
        }
        terms.sort_unstable();
        let family = self.families.insert_full((root, terms)).0;
        let place =
            Place { family, window: self.windows.insert_full((family, carries)).0, offset, alignment };
        if let Value::Local(local) = pointer {
            self.places[local] = Some(place);
        }
        place
    }

    /// The locals that the places of `family` move with, and by how many bytes.
    pub fn terms(&self, family: usize) -> &[(Local, i64)] {
        &self.families[family].1
    }
}
