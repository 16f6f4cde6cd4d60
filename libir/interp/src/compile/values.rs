//! Where values and variables live.

use std::ops::Range;
use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::eval::{Kernel, Machine};
use kiln_ir::{
    Body, ConstId, ConstantKind, Diagnostic, Id, Length, Local, Module, Op, OverrideId, Scalar, Space, Type,
    TypeKind, Types, Value,
};
use smallvec::SmallVec;

use super::{Compiled, Compiler, MAX_FOOTPRINT};
use crate::execute::write_scalar;
use crate::machine::OverrideValues;
use crate::program::{Address, Instr, Leaf, Pinned, Pointer, Reg};
use crate::rows::{self, RowKernel};

impl Machine for Compiler<'_> {
    type Word = Reg;

    fn constant(&mut self, bits: u64) -> Reg {
        self.pin(Pinned::Constant(bits))
    }

    fn apply(&mut self, kernel: Kernel, args: &[Reg]) -> Reg {
        let out = self.temporary();
        self.emit(Instr::Apply { kernel, out, args: padded(args) });
        out
    }

    fn apply_op(&mut self, op: Op, scalar: Scalar, kernel: Kernel, args: &[Reg]) -> Reg {
        self.apply_either(rows::of(op, scalar), kernel, args)
    }

    fn convert(&mut self, word: Reg, from: Scalar, to: Scalar) -> Reg {
        self.apply_either(rows::convert(from, to), Kernel::convert(from, to), &[word])
    }
}

fn padded<const N: usize>(args: &[Reg]) -> [Reg; N] {
    std::array::from_fn(|at| args[at.min(args.len() - 1)])
}

impl Compiler<'_> {
    /// Applies `rows` if there is that kernel, and else the one for single lanes.
    pub(super) fn apply_either(&mut self, rows: Option<RowKernel>, kernel: Kernel, args: &[Reg]) -> Reg {
        let Some(kernel) = rows else { return self.apply(kernel, args) };
        let out = self.temporary();
        self.emit(Instr::ApplyToRows { kernel, out, args: padded(args) });
        out
    }

    pub(super) fn value(&mut self, value: Value) -> Compiled<Rc<[Reg]>> {
        let regs = match value {
            Value::Local(local) => self.locals[local].clone(),
            Value::Const(id) => self.use_constant(id),
            Value::Override(id) => self.use_constant(value_of_override(self.module, self.overrides, id)?),
            Value::Global(id) => self.pointer_to(id.index()).into(),
        };
        self.count_scalars(regs.len() as u64).map(|()| regs)
    }

    pub(super) fn values(&mut self, values: &[Value]) -> Compiled<SmallVec<[Rc<[Reg]>; 4]>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn use_constant(&mut self, id: ConstId) -> Rc<[Reg]> {
        let regs = self.constant_value(id);
        if self.program.tracks_nans { self.track_constant(self.module.constants[id].ty, regs) } else { regs }
    }

    fn constant_value(&mut self, id: ConstId) -> Rc<[Reg]> {
        if let Some(regs) = self.constants.get(&id) {
            return regs.clone();
        }
        let constant = &self.module.constants[id];
        let regs: Rc<[Reg]> = match &constant.kind {
            ConstantKind::Scalar(bits) => [self.constant(*bits)].into(),
            ConstantKind::Zero => {
                vec![self.constant(0); self.module.types.leaves(constant.ty) as usize].into()
            }
            ConstantKind::Parts(parts) => {
                parts.iter().map(|&part| self.constant_value(part)).collect::<Vec<_>>().concat().into()
            }
        };
        self.constants.insert(id, regs.clone());
        regs
    }

    pub(super) fn pin(&mut self, pinned: Pinned) -> Reg {
        *self.pinned.entry(pinned).or_insert_with(|| {
            self.program.pinned.push(pinned);
            -(self.program.pinned.len() as Reg)
        })
    }

    pub(super) fn as_constant(&self, reg: Reg) -> Option<u64> {
        match self.program.pinned[usize::try_from(-1 - reg).ok()?] {
            Pinned::Constant(bits) => Some(bits),
            Pinned::Builtin(..) | Pinned::PlaneDistance(..) => None,
        }
    }

    /// The first of `count` registers in a row.
    pub(super) fn fresh(&mut self, count: u32) -> Reg {
        self.used.registers += count;
        self.program.frame.registers = self.program.frame.registers.max(self.used.registers);
        (self.used.registers - count) as Reg
    }

    pub(super) fn fresh_value(&mut self, ty: Option<Type>) -> Compiled<Rc<[Reg]>> {
        let count = self.register_count(ty)?;
        Ok((self.fresh(count)..).take(count as usize).collect())
    }

    /// For an op's result, in registers that need not be in a row.
    pub(super) fn temporary_value(&mut self, ty: Option<Type>) -> Compiled<Rc<[Reg]>> {
        Ok((0..self.register_count(ty)?).map(|_| self.temporary()).collect())
    }

    fn register_count(&mut self, ty: Option<Type>) -> Compiled<u32> {
        let count = ty.map_or(0, |ty| if ty.is_pointer() { 2 } else { self.module.types.leaves(ty) });
        self.count_scalars(count).map(|()| count as u32)
    }

    /// Gives each local new registers, and returns them all.
    pub(super) fn define(&mut self, body: &Body, locals: &[Local]) -> Compiled<Rc<[Reg]>> {
        let first = self.used.registers as Reg;
        for &local in locals {
            self.locals[local] = self.fresh_value(Some(body[local].ty))?;
        }
        Ok((first..self.used.registers as Reg).collect())
    }

    /// Makes room for a variable in the workgroup's memory or the invocation's, and gives its start.
    pub(super) fn place(&mut self, space: Space, ty: Type) -> Compiled<u64> {
        let bytes = extent(self.module, self.overrides, ty)?.min(MAX_FOOTPRINT).next_multiple_of(8);
        let used = if space == Space::Workgroup {
            &mut self.program.workgroup_bytes
        } else {
            &mut self.used.own_bytes
        };
        let start = std::mem::replace(used, *used + bytes);
        self.program.frame.own_bytes = self.program.frame.own_bytes.max(self.used.own_bytes);
        if start + bytes >= MAX_FOOTPRINT { Err(self.too_large()) } else { Ok(start) }
    }

    pub(super) fn pointer_to(&mut self, variable: usize) -> [Reg; 2] {
        [self.constant(Address::new(variable, self.program.variables[variable].start).0), self.constant(0)]
    }

    /// Starts a function or private variable at `initial`, or at zero.
    pub(super) fn initialize(&mut self, variable: usize, initial: Option<&[Reg]>) -> Compiled {
        let (ty, start) = (self.program.variables[variable].ty, self.program.variables[variable].start);
        let [address, detail] = self.pointer_to(variable);
        self.emit(match initial {
            Some(regs) => self.store(Pointer { address, detail, space: Space::Function }, ty, regs),
            None => Instr::Clear { start, bytes: extent(self.module, self.overrides, ty)? },
        });
        Ok(())
    }

    /// The instruction that stores a value in a `stored`. A constant, such as a lookup table, is laid out only once.
    pub(super) fn store(&self, pointer: Pointer, stored: Type, regs: &[Reg]) -> Instr {
        let leaves = self.leaves(stored, regs);
        let preset = || {
            let address = self.as_constant(pointer.address).map(Address)?;
            let end = leaves.iter().map(|leaf| leaf.offset + leaf.scalar.bytes()).max()?;
            let values: Vec<u64> =
                leaves.iter().map(|leaf| self.as_constant(leaf.reg)).collect::<Option<_>>()?;
            let mut bytes = vec![0; end as usize];
            for (leaf, bits) in leaves.iter().zip(values) {
                write_scalar(&mut bytes[leaf.offset as usize..], leaf.scalar, bits);
            }
            Some(Instr::Preset { start: address.offset() as u64, bytes: bytes.into() })
        };
        // Nothing can see the padding of an invocation's own memory.
        let is_own = matches!(pointer.space, Space::Function | Space::Private);
        is_own.then(preset).flatten().unwrap_or(Instr::Store(pointer, leaves))
    }

    /// Pairs a value's registers with its scalars in a `stored`.
    pub(super) fn leaves(&self, stored: Type, regs: &[Reg]) -> Box<[Leaf]> {
        let scalars = scalars(&self.module.types, stored).into_iter().zip(regs);
        scalars
            .filter_map(|(scalar, &reg)| scalar.map(|(offset, scalar)| Leaf { offset, scalar, reg }))
            .collect()
    }

    /// Which of a value's registers hold one of its parts.
    pub(super) fn part(&self, whole: Type, index: u32) -> Range<usize> {
        let types = &self.module.types;
        let size = |ty| types.leaves(ty) as usize;
        let own = types.part(whole, index).map_or(0, |(part, _)| size(part));
        let start = match types.as_struct(whole) {
            Some(definition) => {
                definition.members[..index as usize].iter().map(|member| size(member.ty)).sum()
            }
            None => own * index as usize,
        };
        start..start + own
    }

    /// `None` for a run-time array.
    pub(super) fn length(&self, ty: Type) -> Compiled<Option<u32>> {
        match self.module.types.kind(ty) {
            TypeKind::Array { length: Length::Override(id), .. } => {
                size_of_override(self.module, self.overrides, id).map(Some)
            }
            _ => Ok(self.module.types.part_count(ty)),
        }
    }
}

/// The offset and type of the scalar in each of a value's registers. A handle or an empty struct has a register
/// but no scalar.
pub(super) fn scalars(types: &Types, stored: Type) -> Vec<Option<(u32, Scalar)>> {
    fn collect(types: &Types, ty: Type, offset: u32, found: &mut Vec<Option<(u32, Scalar)>>) {
        match (types.kind(ty), types.part_count(ty)) {
            (TypeKind::Scalar(scalar), _) => found.push(Some((offset, scalar))),
            (TypeKind::CoopMatrix(matrix), _) => {
                let offsets =
                    (0..types.leaves(ty) as u32).map(|index| offset + index * matrix.scalar.bytes());
                found.extend(offsets.map(|offset| Some((offset, matrix.scalar))));
            }
            (_, None | Some(0)) => found.push(None),
            (_, Some(count)) => {
                for (part, within) in (0..count).filter_map(|index| types.part(ty, index)) {
                    collect(types, part, offset + within, found);
                }
            }
        }
    }
    let mut found = Vec::new();
    collect(types, stored, 0, &mut found);
    found
}

/// [`Types::size`], with the lengths that overrides give.
pub fn extent(module: &Module, overrides: &OverrideValues, ty: Type) -> Compiled<u64> {
    let size = module.types.size(ty);
    if !module.types.contents(ty).override_array {
        return Ok(size);
    }
    match module.types.kind(ty) {
        TypeKind::Array { element, length, stride } => {
            let count = match length {
                Length::Fixed(count) => count,
                Length::Override(id) => size_of_override(module, overrides, id)?,
                Length::Runtime => 1,
            };
            let last = extent(module, overrides, element)?.max(stride.into());
            Ok(last.saturating_add(u64::from(stride) * u64::from(count - 1)))
        }
        TypeKind::Struct(id) => module.types[id].members.iter().try_fold(size, |size, member| {
            Ok(size.max(extent(module, overrides, member.ty)?.saturating_add(member.offset.into())))
        }),
        _ => Ok(size),
    }
}

pub(super) fn size_of_override(module: &Module, overrides: &OverrideValues, id: OverrideId) -> Compiled<u32> {
    let size = module.as_bits(value_of_override(module, overrides, id)?.into()).unwrap_or(0) as i32;
    let item = &module.overrides[id];
    u32::try_from(size).ok().filter(|&size| size > 0).ok_or_else(|| {
        Diagnostic::error(E0880, format!("`{}` is a size, so it cannot be {size}", item.name)).at(item.span)
    })
}

fn value_of_override(module: &Module, overrides: &OverrideValues, id: OverrideId) -> Compiled<ConstId> {
    overrides[id.index()].map_err(|unset| {
        let kiln_ir::Override { name, span, .. } = &module.overrides[unset];
        let error = Diagnostic::error(E0880, format!("override `{name}` has no value")).at(*span);
        error.help(format!("give it one with `-D {name}=VALUE`"))
    })
}
