//! How values are held, and the ops that build them and take them apart.
//!
//! A value is its scalars, each in a register or a literal. A *large* value would take too many: it is the
//! generic address of a copy in memory, which nothing changes while the value is in use.

use kiln_ir::{ConstId, ConstantKind, Local, Module, Op, Scalar, Type, TypeKind, Types, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::memory::{Address, StateSpace};
use super::{Emitter, Operands, matrices};
use crate::code::Class::{B16, B32, B64, Pred};
use crate::code::{Class, Operand, compute};

/// The most scalars in a value that is held in registers.
const MOST_LEAVES: u64 = 256;
/// The most parts from which a run-time index picks by comparisons, and not through memory.
const MOST_SELECTED: u32 = 8;

/// One scalar of a stored type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leaf {
    pub offset: u32,
    pub scalar: Scalar,
}

pub type Leaves = SmallVec<[Leaf; 8]>;

/// How many scalars each type has for one invocation.
pub struct Shapes(FxHashMap<Type, u64>);

impl Shapes {
    pub fn new(types: &Types) -> Shapes {
        let mut shapes = Shapes(FxHashMap::default());
        for ty in types.interned() {
            let count = match types.kind(ty) {
                TypeKind::Array { element, .. } => {
                    shapes.count(types, element).saturating_mul(types.part_count(ty).unwrap_or(0).into())
                }
                TypeKind::Struct(id) => types[id]
                    .members
                    .iter()
                    .map(|member| shapes.count(types, member.ty))
                    .fold(0, u64::saturating_add),
                TypeKind::CoopMatrix(matrix) => matrices::fragment(matrix).1.into(),
                _ => types.leaves(ty),
            };
            shapes.0.insert(ty, count);
        }
        shapes
    }

    pub fn count(&self, types: &Types, ty: Type) -> u64 {
        if ty.is_builtin() || ty.is_pointer() { types.leaves(ty) } else { self.0[&ty] }
    }

    /// Appends the scalars of a stored type that starts at `start`.
    pub fn add_leaves(&self, types: &Types, ty: Type, start: u32, leaves: &mut Leaves) {
        match types.kind(ty) {
            TypeKind::Scalar(scalar) => leaves.push(Leaf { offset: start, scalar }),
            TypeKind::CoopMatrix(matrix) => {
                let (scalar, count) = matrices::fragment(matrix);
                leaves
                    .extend((0..count).map(|index| Leaf { offset: start + index * scalar.bytes(), scalar }));
            }
            _ if self.count(types, ty) == 0 => {}
            _ => {
                for (part, offset) in (0..).map_while(|index| types.part(ty, index)) {
                    self.add_leaves(types, part, start + offset, leaves);
                }
            }
        }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn leaf_count(&self, ty: Type) -> usize {
        self.unit.shapes.count(&self.module.types, ty) as usize
    }

    pub(super) fn is_large(&self, ty: Type) -> bool {
        self.unit.shapes.count(&self.module.types, ty) > MOST_LEAVES
    }

    pub(super) fn leaves(&self, ty: Type) -> Leaves {
        let mut leaves = Leaves::new();
        self.unit.shapes.add_leaves(&self.module.types, ty, 0, &mut leaves);
        leaves
    }

    pub(super) fn operands(&mut self, value: Value) -> Operands {
        match value {
            Value::Local(local) => Operands::from_slice(&self.values[local]),
            Value::Const(id) if self.is_large(self.type_of(value)) => {
                let table = self.constant_table(id);
                smallvec![self.generic_address(table)]
            }
            Value::Const(id) => {
                let mut operands = Operands::new();
                self.add_constant(id, &mut operands);
                operands
            }
            Value::Global(_) | Value::Override(_) => {
                unreachable!("pointers have paths, and overrides are resolved")
            }
        }
    }

    /// A scalar.
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        match value {
            Value::Local(local) => self.values[local][0],
            _ => self.operands(value)[0],
        }
    }

    pub(super) fn literal(&mut self, scalar: Scalar, bits: u64) -> Operand {
        match scalar {
            Scalar::Bool => compute!(self, Pred, "mov.pred {bits}"),
            Scalar::F32 => Operand::F32(bits as u32),
            Scalar::F64 => Operand::F64(bits),
            _ => match Class::of(scalar) {
                B16 => compute!(self, B16, "mov.b16 {bits:#06x}"),
                B64 => Operand::I64(bits as i64),
                _ => Operand::I32(scalar.integer(bits) as i32),
            },
        }
    }

    fn add_constant(&mut self, id: ConstId, operands: &mut Operands) {
        let constant = &self.module.constants[id];
        match &constant.kind {
            ConstantKind::Scalar(bits) => {
                operands.extend(constant.ty.scalar().map(|scalar| self.literal(scalar, *bits)))
            }
            ConstantKind::Parts(parts) => parts.iter().for_each(|&part| self.add_constant(part, operands)),
            ConstantKind::Zero => {
                operands.extend(self.leaves(constant.ty).iter().map(|leaf| self.literal(leaf.scalar, 0)))
            }
        }
    }

    fn constant_table(&mut self, id: ConstId) -> Address {
        let number = self.unit.constant_tables.get(&id).copied().unwrap_or_else(|| {
            let mut bytes = vec![0; self.module.types.size(self.module.constants[id].ty).max(1) as usize];
            write_constant(self.module, id, self.module.constants[id].ty, &mut bytes);
            self.unit.table(bytes)
        });
        self.unit.constant_tables.insert(id, number);
        Address::new(
            StateSpace::ReadOnly { has_padding: false },
            compute!(self, B64, "mov.u64 $table{number}"),
        )
    }

    /// Where a copy of `value` is, in the layout of its type.
    pub(super) fn in_memory(&mut self, value: Value) -> Address {
        let ty = self.type_of(value);
        match value {
            Value::Const(id) => self.constant_table(id),
            _ if self.is_large(ty) => Address::unaligned(StateSpace::Generic, self.operand(value)),
            _ => self.new_variable(ty, Some(value)),
        }
    }

    /// Whether the room for a value holds two `f16` in each register. To take a loaded word apart is to wait for it.
    fn is_packed(&self, ty: Type) -> bool {
        if !self.module.types.contents(ty).has(Scalar::F16) || self.is_large(ty) {
            return false;
        }
        let leaves = self.leaves(ty);
        leaves.len().is_multiple_of(2) && leaves.iter().all(|leaf| leaf.scalar == Scalar::F16)
    }

    /// Gives `local` registers, or memory, that several places may set.
    pub(super) fn make_room_for(&mut self, local: Local) {
        let ty = self.body[local].ty;
        self.values[local] = if self.is_large(ty) {
            let room = self.local_memory(self.module.types.size(ty));
            smallvec![self.generic_address(room)]
        } else if self.is_packed(ty) {
            (0..self.leaf_count(ty) / 2).map(|_| self.code.register(B32)).collect()
        } else {
            self.leaves(ty).iter().map(|leaf| self.code.register(Class::of(leaf.scalar))).collect()
        };
    }

    /// Makes locals that have room ready for use, where all the places that set them meet.
    pub(super) fn take_from_room(&mut self, locals: &[Local]) {
        for &local in locals {
            if self.is_packed(self.body[local].ty) {
                self.values[local] = self.regroup(&self.values[local].clone(), B16);
            }
        }
    }

    /// Sets locals that have room. No value may share registers with one of them.
    pub(super) fn assign_all(&mut self, locals: &[Local], values: &[Value]) {
        for (&local, &value) in locals.iter().zip(values) {
            let ty = self.body[local].ty;
            if self.is_large(ty) {
                let room = self.in_memory(local.into());
                self.store_value(room, ty, value, None);
                continue;
            }
            let mut both = [self.values[local].clone(), self.operands(value)];
            if self.is_packed(ty) {
                both = both.map(|halves| self.regroup(&halves, B32));
            }
            both[0].iter().zip(&both[1]).for_each(|(&to, &from)| self.code.assign(to, from));
        }
    }

    /// `Construct`, `Splat`, `Extract`, `Insert`, `ExtractDynamic` or `Swizzle`, which gives a `ty`.
    pub(super) fn rearrange(&mut self, op: Op, args: &[Value], ty: Type) -> Operands {
        match op {
            Op::Construct | Op::Insert(_) if self.is_large(ty) => self.build_in_memory(op, args, ty),
            Op::Construct => args.iter().flat_map(|&part| self.operands(part)).collect(),
            Op::Splat => smallvec![self.operand(args[0]); ty.lanes().into()],
            Op::Extract(index) if self.is_large(self.type_of(args[0])) => {
                let (stored, offset) = self.module.types.part(self.type_of(args[0]), index).expect("a part");
                let whole = self.in_memory(args[0]);
                self.load_value(whole.at(offset.into()), stored, None)
            }
            Op::Extract(index) => {
                let start = self.first_leaf(self.type_of(args[0]), index);
                let range = start..start + self.leaf_count(ty);
                match args[0] {
                    Value::Local(local) => self.values[local][range].into(),
                    whole => self.operands(whole)[range].into(),
                }
            }
            Op::Insert(index) => {
                let (mut whole, part) = (self.operands(args[0]), self.operands(args[1]));
                whole[self.first_leaf(ty, index)..][..part.len()].copy_from_slice(&part);
                whole
            }
            Op::Swizzle(swizzle) => {
                let lanes = self.operands(args[0]);
                swizzle.lanes().iter().map(|&lane| lanes[usize::from(lane)]).collect()
            }
            _ => self.extract_dynamic(args[0], args[1]),
        }
    }

    fn first_leaf(&self, ty: Type, part: u32) -> usize {
        let types = &self.module.types;
        match (types.element(ty), types.as_struct(ty)) {
            (Some((element, _)), _) => self.leaf_count(element) * part as usize,
            (_, members) => {
                let before = members.map_or(&[][..], |definition| &definition.members[..part as usize]);
                before.iter().map(|member| self.leaf_count(member.ty)).sum()
            }
        }
    }

    fn build_in_memory(&mut self, op: Op, args: &[Value], ty: Type) -> Operands {
        let (room, first, parts) = match op {
            Op::Insert(index) => (self.new_variable(ty, Some(args[0])), index, &args[1..]),
            _ => (self.local_memory(self.module.types.size(ty)), 0, args),
        };
        for (&part, index) in parts.iter().zip(first..) {
            let (stored, offset) = self.module.types.part(ty, index).expect("a part");
            self.store_value(room.at(offset.into()), stored, part, None);
        }
        smallvec![self.generic_address(room)]
    }

    fn extract_dynamic(&mut self, whole: Value, index: Value) -> Operands {
        let ty = self.type_of(whole);
        let (element, stride) = self.module.types.element(ty).expect("an indexable type");
        let (index, width) = (self.operand(index), self.leaf_count(element));
        if self.is_large(ty) || self.module.types.part_count(ty) > Some(MOST_SELECTED) {
            let start = self.in_memory(whole);
            let address = self.advance(start, index, stride);
            return self.load_value(address, element, None);
        }
        let all = self.operands(whole);
        let mut chosen = Operands::from(&all[..width]);
        for (position, part) in all.chunks(width.max(1)).enumerate().skip(1) {
            let is_this = compute!(self, Pred, "setp.eq.u32 {index}, {position}");
            chosen = part.iter().zip(chosen).map(|(&yes, no)| self.select(is_this, yes, no)).collect();
        }
        chosen
    }

    pub(super) fn select_values(&mut self, args: &[Value]) -> Operands {
        let (conditions, yes, no) = (self.operands(args[0]), self.operands(args[1]), self.operands(args[2]));
        (0..yes.len())
            .map(|leaf| self.select(conditions[leaf % conditions.len()], yes[leaf], no[leaf]))
            .collect()
    }

    pub(super) fn select(&mut self, condition: Operand, yes: Operand, no: Operand) -> Operand {
        match yes.class() {
            _ if yes == no => yes,
            Pred => {
                let differ = compute!(self, Pred, "xor.pred {yes}, {no}");
                let flips = compute!(self, Pred, "and.pred {differ}, {condition}");
                compute!(self, Pred, "xor.pred {no}, {flips}")
            }
            class => compute!(self, class, "selp.{class} {yes}, {no}, {condition}"),
        }
    }

    pub(super) fn bool_to_word(&mut self, condition: Operand) -> Operand {
        compute!(self, B32, "selp.b32 1, 0, {condition}")
    }
}

/// Whether a vector's lanes are worked on two to a register.
pub fn has_paired_halves(ty: Type) -> bool {
    matches!(ty.as_lanes(), Some((Scalar::F16, 2 | 4)))
}

/// Writes a constant as the type `stored` lays it out, over zeros.
fn write_constant(module: &Module, id: ConstId, stored: Type, bytes: &mut [u8]) {
    match &module.constants[id].kind {
        ConstantKind::Scalar(bits) => {
            let size = module.types.size(stored) as usize;
            bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        ConstantKind::Parts(parts) => {
            for (&part, index) in parts.iter().zip(0..) {
                let (ty, offset) = module.types.part(stored, index).expect("a part");
                write_constant(module, part, ty, &mut bytes[offset as usize..]);
            }
        }
        ConstantKind::Zero => {}
    }
}
