//! Constants, specialisation constants and their expressions.

use kiln_ir::{Diagnostic, Name, Op, Override, OverrideKind, Scalar, Value};
use rspirv::spirv::{BuiltIn, Decoration, Op as Opcode};

use super::binary::{self, Inst};
use super::{Code, Reader, damaged, unsupported};
use crate::build::{Overrides, Result};

impl Code<'_, '_, '_> {
    pub(super) fn declare_constant(&mut self, inst: &Inst, derived: &mut Overrides) -> Result<Value> {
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
            op => return Err(unsupported(binary::describe(op))),
        };
        let value = self.as_declared(inst, value)?;
        // No constant is a cooperative matrix, unless it is zero; this one is filled where it is used.
        if let Some((Op::Splat, &[lane])) = self.b.body.def_op(value)
            && !self.b.type_of(value).is_vector()
        {
            return Ok(lane);
        }
        let is_size =
            self.reader.outline.number(inst.id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        let name =
            self.reader.outline.name(inst.id).unwrap_or(if is_size { "workgroup_size" } else { "derived" });
        Ok(derived.derive(&mut self.b, value, &name.into()))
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

    fn specialization_constant(&mut self, inst: &Inst) -> Result<Value> {
        let mut default = self.literal(inst)?;
        let Some(name) = self.reader.override_name(inst) else { return Ok(default) };
        let (ty, span) = (self.b.type_of(default), self.b.span);
        let setting = self.reader.context.settings.iter().rfind(|(known, _)| *known == name);
        if let Some((_, text)) = setting {
            let scalar = ty.as_scalar().expect("a literal is a scalar");
            let bits = parse_setting(scalar, text).ok_or_else(|| {
                Diagnostic::error(
                    "E0423",
                    format!("`{name}` is of type {}, and cannot be `{text}`", scalar.name()),
                )
                .at(span)
            })?;
            default = self.b.bits(ty, bits);
        }
        if self.reader.usage.frozen.contains(&inst.id) {
            let warning = Diagnostic::warning("W0424", format!("`{name}` is fixed at its default"))
                .at(span)
                .note("it sizes a varying, a cooperative matrix or an array that is copied whole")
                .help(format!("`kparse -D {name}=VALUE` fixes it at another value"));
            self.reader.warnings.extend(setting.is_none().then_some(warning));
            return Ok(default);
        }
        let id = self.reader.outline.number(inst.id, Decoration::SpecId);
        let kind = OverrideKind::Settable { id, default: Some(default) };
        Ok(Value::Override(self.b.module.overrides.push(Override { name, ty, kind, span })))
    }
}

impl Reader<'_> {
    /// Each setting must have found its constant.
    pub(super) fn check_settings(&self) -> Result<()> {
        let names: Vec<_> =
            self.outline.declarations.iter().filter_map(|inst| self.override_name(inst)).collect();
        match self.context.settings.iter().find(|(name, _)| !names.iter().any(|known| known == name)) {
            Some((name, _)) => {
                let error =
                    Diagnostic::error("E0423", format!("there is no specialisation constant `{name}`"));
                Err(kiln_syntax::suggest(error, name, names.iter().map(Name::as_str)))
            }
            None => Ok(()),
        }
    }

    /// `None` unless the host can set it.
    fn override_name(&self, inst: &Inst) -> Option<Name> {
        let id = self.outline.number(inst.id, Decoration::SpecId)?;
        Some(self.outline.name(inst.id).map_or_else(|| format!("constant_{id}").into(), Name::from))
    }
}

fn parse_setting(scalar: Scalar, text: &str) -> Option<u64> {
    match (scalar, text) {
        (Scalar::Bool, "true" | "1") => Some(1),
        (Scalar::Bool, "false" | "0") => Some(0),
        (Scalar::Bool, _) => None,
        _ if scalar.is_float() => text.parse().ok().map(|number| scalar.encode(number)),
        _ => {
            let number: i128 = text.parse().ok()?;
            let bits = number as u64 & scalar.mask();
            (scalar.integer(bits) == number).then_some(bits)
        }
    }
}
