//! `f16` in a module that only stores it.
//!
//! The 16-bit storage capabilities allow a load, a store and a change of width, but no constant, phi, variable or
//! composite, which guards and copies make. So a module that computes nothing in `f16` holds each such value as
//! the `f32` that equals it, and needs no `Float16`.

use kiln_ir::{Body, ConstId, ConstantKind, Inst, Module, Op as IrOp, Scalar, Space, Type};
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, GlslStd450Op, Op, StorageClass};

use super::Writer;
use super::arithmetic::GLSL_STD;
use super::assembly::{Id, id_operands, operands};
use super::types::Form;

const STORAGE_CAPABILITIES: [Capability; 4] = [
    Capability::StorageBuffer16BitAccess,
    Capability::UniformAndStorageBuffer16BitAccess,
    Capability::StoragePushConstant16,
    Capability::StorageInputOutput16,
];

/// Whether a buffer, an input or an output holds an `f16`.
pub fn interface_has_halves(module: &Module) -> bool {
    let buffers = module.globals.values().filter(|global| global.space.is_buffer()).map(|global| &global.ty);
    let varyings =
        module.entry_points().flat_map(|(_, function, _)| function.params.iter().chain(&function.result));
    buffers.chain(varyings).any(|&ty| module.types.contents(ty).has(Scalar::F16))
}

/// Whether the module does more with `f16` than to move it and to change its width.
pub fn needs_float16(module: &Module) -> bool {
    let has_halves = |ty| module.types.contents(ty).has(Scalar::F16);
    // Widened, workgroup memory would take twice the room.
    module.globals.values().any(|global| global.space == Space::Workgroup && has_halves(global.ty))
        || module.overrides.values().any(|value| has_halves(value.ty))
        || module.bodies().any(|(_, body)| body.any(Body::ROOT, &mut |inst| computes(module, body, inst)))
}

fn computes(module: &Module, body: &Body, inst: &Inst) -> bool {
    let Some(op) = inst.op() else { return false };
    let values = inst.args.iter().copied().chain(inst.result().map(Into::into));
    let mut types = values.map(|value| module.type_of(body, value));
    if !types.clone().any(|ty| ty.scalar() == Some(Scalar::F16)) {
        return false;
    }
    match op {
        IrOp::Convert => !types.all(|ty| ty.scalar().is_some_and(Scalar::is_float)),
        IrOp::Bitcast => types.next() != Some(Type::U32),
        IrOp::Var | IrOp::Load | IrOp::Store | IrOp::Call(_) => false,
        _ => !op.row().moves,
    }
}

/// Memory that holds real halves: a part of a buffer, an input or an output.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub pointer: Id,
    pub class: StorageClass,
    pub form: Form,
    pub ty: Type,
    /// The memory operands of each access.
    pub access: &'a [Operand],
}

impl Writer<'_> {
    /// Whether values of this type hold `f32` in place of `f16`.
    pub(super) fn is_widened(&self, ty: Type) -> bool {
        self.widens_halves && self.module.types.contents(ty).has(Scalar::F16)
    }

    /// The type of a real half, which one of several capabilities must allow.
    pub(super) fn half_type(&mut self) -> Id {
        self.has_half_type = true;
        self.out.intern(Op::TypeFloat, None, operands![Scalar::F16.bits()])
    }

    /// Asks for `Float16`, unless halves are only stored and a storage capability allows their type.
    pub(super) fn require_halves(&mut self) {
        let is_allowed = self.widens_halves && STORAGE_CAPABILITIES.iter().any(|&each| self.out.has(each));
        if self.has_half_type && !is_allowed {
            self.out.require(Capability::Float16);
        }
    }

    /// A constant as an operand.
    pub(super) fn constant_value(&mut self, constant: ConstId) -> Id {
        let kiln_ir::Constant { ty, kind } = &self.module.constants[constant];
        if !self.is_widened(*ty) || self.constants[constant].is_some() {
            return self.constant(constant);
        }
        match kind {
            ConstantKind::Scalar(bits) => {
                let wide = self.bits(Type::F32, Scalar::F32.encode(Scalar::F16.decode(*bits)));
                self.constants[constant] = Some(wide);
            }
            ConstantKind::Parts(parts) => {
                for &part in parts.iter() {
                    self.constant_value(part);
                }
            }
            ConstantKind::Zero => {}
        }
        self.constant(constant)
    }

    /// `Convert` to widened halves.
    pub(super) fn round_to_halves(&mut self, value: Id, ty: Type) -> Id {
        let halves = self.narrow(value, ty);
        self.widen(halves, ty)
    }

    /// `Bitcast` of a word to two widened halves.
    pub(super) fn unpack_halves(&mut self, word: Id, ty: Type) -> Id {
        let ty = self.ty(ty);
        self.extended(GLSL_STD, GlslStd450Op::UnpackHalf2x16 as u32, ty, &[word])
    }

    fn widen(&mut self, halves: Id, ty: Type) -> Id {
        let wide = self.op(Op::FConvert, ty, &[halves]);
        self.current.halves.insert(wide, halves);
        wide
    }

    fn narrow(&mut self, value: Id, ty: Type) -> Id {
        if let Some(&halves) = self.current.halves.get(&value) {
            return halves;
        }
        let ty = self.type_in(ty, Form::LaidOut);
        self.narrow_float(value, ty)
    }

    /// Loads a value, and widens the halves in it.
    pub(super) fn load_from(&mut self, place: Place) -> Id {
        let is_widened = self.is_widened(place.ty);
        if is_widened && place.ty.as_lanes().is_none() {
            let parts: Vec<Id> = self.parts_of(place).into_iter().map(|part| self.load_from(part)).collect();
            return self.op_with(Op::CompositeConstruct, place.ty, id_operands(&parts));
        }
        let ty = self.type_in(place.ty, place.form);
        let loaded = self.emit(Op::Load, ty, [operands![place.pointer], place.access.to_vec()].concat());
        if is_widened { self.widen(loaded, place.ty) } else { loaded }
    }

    /// Stores a value, and narrows the halves in it.
    pub(super) fn store_to(&mut self, place: Place, value: Id) {
        let is_widened = self.is_widened(place.ty);
        if is_widened && place.ty.as_lanes().is_none() {
            for (part, index) in self.parts_of(place).into_iter().zip(0..) {
                let value = self.extract(value, index, part.ty);
                self.store_to(part, value);
            }
            return;
        }
        let value = if is_widened { self.narrow(value, place.ty) } else { value };
        self.effect(Op::Store, [operands![place.pointer, value], place.access.to_vec()].concat());
    }

    fn parts_of<'a>(&mut self, whole: Place<'a>) -> Vec<Place<'a>> {
        let types = &self.module.types;
        let mut parts = Vec::new();
        for index in 0..types.part_count(whole.ty).unwrap_or(0) {
            let (ty, _) = types.part(whole.ty, index).expect("a part for each index");
            let pointee = self.type_in(ty, whole.form);
            let (pointer, index) = (self.pointer_type(whole.class, pointee), self.u32(index));
            let pointer = self.emit(Op::AccessChain, pointer, operands![whole.pointer, index]);
            if self.non_uniform.contains(&whole.pointer) {
                self.out.decorate(pointer, rspirv::spirv::Decoration::NonUniform, &[]);
                self.non_uniform.insert(pointer);
            }
            parts.push(Place { pointer, ty, ..whole });
        }
        parts
    }
}
