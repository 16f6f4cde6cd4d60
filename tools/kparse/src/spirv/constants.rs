//! Constants, specialisation constants and their expressions.

use super::left_out;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Name, Op, Override, OverrideKind, Scalar, Type, Value};
use rspirv::spirv::{BuiltIn, Decoration, Op as Opcode};

use super::binary::{Id, Inst};
use super::memory::Item;
use super::{Code, Reader, damaged, unsupported};
use kiln_build::{Checked, Overrides, Result};

impl Code<'_, '_, '_> {
    pub(super) fn declare_constant(&mut self, inst: &Inst, derived: &mut Overrides) -> Result<Item> {
        if let Some(zero) = self.sized_null(inst) {
            return Ok(Item::Value(zero));
        }
        let is_size =
            self.reader.outline.number(inst.id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        // An entry point takes the lanes apart, even if they are all one constant.
        let value = if is_size && inst.op == Opcode::SpecConstantComposite {
            let (ty, lanes) = (self.value_type(inst.ty)?, self.all_values(inst.operands)?);
            let size = self.b.make(Op::Construct, ty, &lanes)?;
            self.as_declared(inst, size)?
        } else {
            self.constant_expression(inst)?
        };
        if value.as_local().is_some() && self.b.module.types.contents(self.b.type_of(value)).coop_matrices {
            return Ok(Item::MadeAtUse);
        }
        let name =
            self.reader.outline.name(inst.id).unwrap_or(if is_size { "workgroup_size" } else { "derived" });
        Ok(Item::Value(derived.derive(&mut self.b, value, &name.into())))
    }

    pub(super) fn constant_expression(&mut self, inst: &Inst) -> Result<Value> {
        use Opcode::*;
        let value = match inst.op {
            ConstantTrue | ConstantFalse | Constant => self.literal(inst)?,
            SpecConstantTrue | SpecConstantFalse | SpecConstant => self.specialization_constant(inst)?,
            ConstantNull | Undef => self.zero(inst)?,
            ConstantComposite | SpecConstantComposite => self.construct(inst)?,
            ConstantCompositeReplicateEXT | SpecConstantCompositeReplicateEXT => self.replicate(inst)?,
            SpecConstantOp => {
                let inner = Inst { op: inst.known(0, Opcode::from_u32)?, operands: inst.rest(1), ..*inst };
                let value = self.pure(&inner)?;
                value
                    .ok_or_else(|| unsupported(format!("`Op{:?}` in a specialisation constant", inner.op)))?
            }
            op => return Err(left_out::instruction(op)),
        };
        self.as_declared(inst, value)
    }

    /// An undefined value, too, is zero.
    pub(super) fn zero(&mut self, inst: &Inst) -> Result<Value> {
        let ty = self.value_type(inst.ty)?;
        Ok(self.b.zero(ty))
    }

    fn literal(&mut self, inst: &Inst) -> Result<Value> {
        let ty = self.value_type(inst.ty)?;
        let bits = match (inst.op, ty.as_scalar(), inst.operands) {
            (Opcode::ConstantTrue | Opcode::SpecConstantTrue, Some(Scalar::Bool), []) => 1,
            (Opcode::ConstantFalse | Opcode::SpecConstantFalse, Some(Scalar::Bool), []) => 0,
            (_, Some(scalar), &[word]) if scalar != Scalar::Bool && scalar.bytes() <= 4 => word.into(),
            (_, Some(scalar), &[low, high]) if scalar.bytes() == 8 => u64::from(high) << 32 | u64::from(low),
            _ => return Err(damaged(format!("this is no constant of {}", self.b.module.types.display(ty)))),
        };
        Ok(self.b.bits(ty, bits))
    }

    /// The constants with one `SpecId` become one override: the first that has a name, and its aliases.
    fn specialization_constant(&mut self, inst: &Inst) -> Result<Value> {
        let (outline, usage) = (self.reader.outline, &self.reader.usage.specialization);
        let Some(id) = outline.number(inst.id, Decoration::SpecId) else { return self.literal(inst) };
        if let Some(&Item::Value(declared)) = self.reader.items.get(&inst.id) {
            return Ok(declared);
        }
        let group = &usage.groups[&id];
        let leader = outline.definition(group.leader)?;
        if leader.id != inst.id && !self.reader.items.contains_key(&leader.id) {
            self.declare_ahead(leader);
        }

        let (name, span) = (self.reader.override_name(inst.id, id), self.reader.span_of(inst));
        let mut default = self.literal(inst)?;
        let ty = self.b.type_of(default);
        let leader = match self.reader.items.get(&leader.id) {
            Some(&Item::Value(Value::Override(leader))) => Some(leader),
            _ => None,
        };
        let setting = self.setting(id, ty).map_err(|error| error.at(span))?;
        if let Some(bits) = setting {
            default = self.b.module.const_setting(ty, bits).into();
        }
        if usage.frozen.contains(&id) {
            let kind = OverrideKind::Fixed { id, value: default, is_requested: setting.is_some() };
            self.b.module.add_override(Override { name, ty, kind, span });
            return Ok(default);
        }
        // No host can set constants of two widths with one value.
        let width = |ty: Type| ty.as_scalar().map(Scalar::bytes);
        let kind = match leader.filter(|&leader| width(self.b.module.overrides[leader].ty) == width(ty)) {
            Some(of) => OverrideKind::Alias { of, default },
            None => OverrideKind::Settable { id: Some(id), default: Some(default) },
        };
        Ok(self.b.module.add_override(Override { name, ty, kind, span }))
    }

    /// Declares a specialisation constant before its turn, at which any fault of its own is reported.
    fn declare_ahead(&mut self, constant: &Inst) {
        if let Ok(declaration) = self.reader.outline.definition(constant.ty)
            && matches!(declaration.op, Opcode::TypeBool | Opcode::TypeInt | Opcode::TypeFloat)
        {
            let ty = self.declare_type(declaration);
            self.reader.types.insert(constant.ty, ty);
        }
        if let Ok(value) = self.specialization_constant(constant) {
            self.reader.items.insert(constant.id, Item::Value(value));
        }
    }

    /// The bits that the last `-D` for `SpecId` `id` gives a constant of type `ty`.
    fn setting(&self, id: u32, ty: Type) -> Result<Option<u64>> {
        let (outline, group) = (self.reader.outline, &self.reader.usage.specialization.groups[&id]);
        for &(name, text) in self.reader.context.settings.iter().rev() {
            let named = group.members.iter().find(|&&member| outline.name(member) == Some(name));
            let Some(&member) = named.or((Override::id_in(name) == Some(id)).then_some(&group.leader)) else {
                continue;
            };
            // The value is of the type of the constant that `-D` names.
            let ty = self.reader.stored_type(outline.definition(member)?.ty).unwrap_or(ty);
            let scalar =
                ty.as_scalar().ok_or_else(|| damaged("a specialisation constant must be a scalar"))?;
            return kiln_syntax::parse_setting(text, scalar).map(Some).ok_or_else(|| {
                let message = format!("`{name}` is of type {}, and cannot be `{text}`", scalar.name());
                Diagnostic::error(E0423, message)
            });
        }
        Ok(None)
    }
}

impl Reader<'_> {
    fn override_name(&self, constant: Id, id: u32) -> Name {
        self.outline.name(constant).map_or_else(|| format!("constant_{id}").into(), Name::from)
    }
}
