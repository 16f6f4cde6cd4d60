//! Constants. Vectors and matrices are spelled where they are used, and arrays and structs are declared once.
//!
//! In HLSL naga would declare one with a call, and clear an array by a cast, neither of which every compiler takes.
//! So there a struct is spelled where it is used, an array is one of the [`tables`](super::NagaModule::tables), and
//! an array of zeros is taken from a struct of zeros.

use kiln_ir::{ConstId, ConstantKind, Scalar, Space, Type, TypeKind};
use naga::{Arena, Expression, GlobalVariable, Handle, Literal};

use super::types::{Field, vector_size};
use super::{ModuleBuilder, NOWHERE, variable};
use crate::Language;

impl ModuleBuilder<'_> {
    /// Appends a constant to the expressions of a function, or to those of the module.
    pub fn constant(&mut self, arena: &mut Arena<Expression>, id: ConstId) -> Handle<Expression> {
        let constant = &self.module.constants[id];
        if let Some(table) = self.table(id) {
            let pointer = arena.append(Expression::GlobalVariable(table), NOWHERE);
            return arena.append(Expression::Load { pointer }, NOWHERE);
        }
        let expression = match &constant.kind {
            ConstantKind::Scalar(bits) => {
                Expression::Literal(literal(constant.ty.as_scalar().expect("a scalar"), *bits))
            }
            ConstantKind::Parts(lanes)
                if constant.ty.is_vector() && lanes.iter().all(|&it| it == lanes[0]) =>
            {
                Expression::Splat {
                    size: vector_size(constant.ty.lanes()),
                    value: self.constant(arena, lanes[0]),
                }
            }
            ConstantKind::Parts(parts) if constant.ty.is_builtin() => self.compose(arena, constant.ty, parts),
            _ if self.module.is_zero(id.into()) => return self.zero(arena, constant.ty),
            ConstantKind::Parts(parts) if self.source.language == Language::Hlsl => {
                self.compose(arena, constant.ty, parts)
            }
            _ => Expression::Constant(self.declare_constant(id)),
        };
        arena.append(expression, NOWHERE)
    }

    /// The initial value of a global.
    pub fn initial_value(&mut self, id: ConstId) -> Handle<Expression> {
        self.declare_ahead(id);
        let mut arena = self.naga.global_expressions.take();
        let value = self.constant(&mut arena, id);
        self.naga.global_expressions = arena;
        value
    }

    pub fn zero(&mut self, arena: &mut Arena<Expression>, ty: Type) -> Handle<Expression> {
        let own = self.stored_type(ty, None);
        if !self.needs_holder(ty) {
            return arena.append(Expression::ZeroValue(own.handle), NOWHERE);
        }
        let field = Field { name: "elements", ty: own, binding: None, offset: None };
        let holder = self.declare_struct("Array", vec![field], 0).handle;
        let base = arena.append(Expression::ZeroValue(holder), NOWHERE);
        arena.append(Expression::AccessIndex { base, index: 0 }, NOWHERE)
    }

    /// Whether naga must not be left to clear this type.
    pub fn needs_holder(&self, ty: Type) -> bool {
        self.source.language == Language::Hlsl && matches!(self.module.types.kind(ty), TypeKind::Array { .. })
    }

    /// The variable that stands for a constant, if it has one.
    pub fn table(&mut self, id: ConstId) -> Option<Handle<GlobalVariable>> {
        let ty = self.module.constants[id].ty;
        if let Some(&known) = self.table_of.get(&id) {
            return Some(known);
        }
        let is_plain = self.module.types.innermost_element(ty).is_builtin();
        if !self.needs_holder(ty) || !is_plain || self.module.is_zero(id.into()) {
            return None;
        }
        let table = variable("TABLE", Space::Private, self.ty(ty));
        let table = self.naga.global_variables.append(table, NOWHERE);
        self.table_of.insert(id, table);
        self.tables.push((table, id));
        Some(table)
    }

    fn compose(&mut self, arena: &mut Arena<Expression>, ty: Type, parts: &[ConstId]) -> Expression {
        let components = parts.iter().map(|&part| self.constant(arena, part)).collect();
        Expression::Compose { ty: self.ty(ty), components }
    }

    /// Declares `id` if it needs that, which cannot be done while the module's expressions are being added to.
    fn declare_ahead(&mut self, id: ConstId) {
        if !self.module.constants[id].ty.is_builtin() && !self.module.is_zero(id.into()) {
            self.declare_constant(id);
        }
    }

    fn declare_constant(&mut self, id: ConstId) -> Handle<naga::Constant> {
        if let Some(&known) = self.constants.get(&id) {
            return known;
        }
        let constant = &self.module.constants[id];
        let ConstantKind::Parts(parts) = &constant.kind else { unreachable!("zeros are not declared") };
        for &part in parts {
            self.declare_ahead(part);
        }
        let mut arena = self.naga.global_expressions.take();
        let value = self.compose(&mut arena, constant.ty, parts);
        let init = arena.append(value, NOWHERE);
        self.naga.global_expressions = arena;
        let stem = self.module.types.as_struct(constant.ty).map_or("table", |definition| &definition.name);
        let declaration = naga::Constant { name: Some(stem.to_uppercase()), ty: self.ty(constant.ty), init };
        let handle = self.naga.constants.append(declaration, NOWHERE);
        self.constants.insert(id, handle);
        handle
    }
}

fn literal(scalar: Scalar, bits: u64) -> Literal {
    match scalar {
        Scalar::Bool => Literal::Bool(bits != 0),
        Scalar::I32 => Literal::I32(bits as i32),
        Scalar::U32 => Literal::U32(bits as u32),
        Scalar::I64 => Literal::I64(bits as i64),
        Scalar::U64 => Literal::U64(bits),
        Scalar::F16 => Literal::F16(half::f16::from_bits(bits as u16)),
        Scalar::F32 => Literal::F32(f32::from_bits(bits as u32)),
        Scalar::F64 => Literal::F64(f64::from_bits(bits)),
        _ => unreachable!("`widen_scalars` leaves no {}", scalar.name()),
    }
}
