//! `Input` and `Output` variables.
//!
//! In the IR varyings are an entry point's parameters and result, and built-in inputs are ops. A varying that
//! only the entry point names stays local to it; one that other functions name passes through a private global.

use super::left_out;
use std::rc::Rc;

use kiln_ir::{
    Builtin, Global, Interpolation, Location, Mode, Name, Op, Output, Planes, Sampling, Space, Type, Value,
};
use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use super::binary::Inst;
use super::interpolation::Inherited;
use super::memory::Item;
use super::outline::Target;
use super::{Code, UNSUPPORTED, damaged, unsupported};
use kiln_build::{Checked, Result};

#[derive(Clone)]
pub struct Variable {
    pub is_input: bool,
    /// Whether it is a struct, whose members are `parts`. Otherwise it is its own only part.
    pub is_block: bool,
    /// A built-in that we lack is an error here, and matters only if it is used.
    pub parts: Rc<[Result<Varying>]>,
}

#[derive(Clone)]
pub struct Varying {
    pub name: Name,
    pub ty: Type,
    pub kind: Kind,
    pub init: Option<Value>,
    /// The private global that it passes through, if any.
    pub global: Option<Value>,
    /// What it asks of an entry point that has it.
    pub mode: Option<Mode>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// With the first lane that it takes.
    Located(Location, u8),
    Input(BuiltIn),
    Output(Output),
    /// A built-in output that nothing writes, as most of `gl_PerVertex`.
    Unused,
}

impl Variable {
    /// What stands for the variable, if something stands for each part.
    pub fn item(&self, part: impl Fn(usize, &Varying) -> Option<Item>) -> Option<Item> {
        let items = self.parts.iter().enumerate().map(|(index, varying)| match varying {
            Ok(varying) => part(index, varying),
            Err(refusal) => Some(Item::Refused(refusal.clone())),
        });
        let items: Rc<[Item]> = items.collect::<Option<_>>()?;
        Some(if self.is_block { Item::Block(items) } else { items[0].clone() })
    }
}

impl Varying {
    /// What stands for it in every function. `None` if each entry point has its own.
    pub fn shared_item(&self) -> Option<Item> {
        match self.kind {
            Kind::Input(builtin) => Some(Item::Builtin(builtin, self.ty)),
            Kind::Unused => {
                Some(Item::Refused(damaged(format!("`{}` is indexed by no constant", self.name))))
            }
            Kind::Located(..) | Kind::Output(_) => self.global.map(Item::Value),
        }
    }
}

impl Code<'_, '_, '_> {
    pub(super) fn declare_varying(&mut self, inst: &Inst) -> Result<Option<Item>> {
        let (outline, pointee) = (self.reader.outline, self.reader.outline.pointee(inst.ty)?);
        let ty = self.value_type(pointee)?;
        let init = inst.operands.get(1).map(|&init| self.value(init)).transpose()?;
        let is_block = self.b.module.types.as_struct(ty).is_some();
        let targets: Vec<_> =
            if is_block { self.reader.members(pointee).collect() } else { vec![inst.id.into()] };
        let mut next_location = outline.number(inst.id, Decoration::Location);
        let mut parts = Vec::new();
        for target in targets {
            let (ty, init) = match target {
                Target(_, Some(index)) => (
                    self.value_type(self.reader.field(pointee, index)?.ty)?,
                    init.map(|init| self.part_of_constant(init, index)).transpose()?,
                ),
                Target(_, None) => (ty, init),
            };
            let location = outline.number(target, Decoration::Location).or(next_location);
            next_location =
                location.map(|location| location.saturating_add(self.b.module.types.location_count(ty)));
            parts.push(match self.varying(inst, target, ty, init, location) {
                Err(error) if error.code != UNSUPPORTED || location.is_some() => return Err(error),
                part => part,
            });
        }
        let is_input = inst.word(0)? == StorageClass::Input as u32;
        let variable = Variable { is_input, is_block, parts: parts.into() };
        let item = variable.item(|_, part| part.shared_item());
        self.reader.varyings.insert(inst.id, variable);
        Ok(item)
    }

    fn part_of_constant(&mut self, whole: Value, index: u32) -> Result<Value> {
        match whole {
            Value::Const(_) => self.b.part(whole, index),
            _ => Err(unsupported("an output block whose initial value is a specialisation constant")),
        }
    }

    fn varying(
        &mut self,
        inst: &Inst,
        target: Target,
        ty: Type,
        init: Option<Value>,
        location: Option<u32>,
    ) -> Result<Varying> {
        let (outline, usage) = (self.reader.outline, self.reader.usage);
        let is_input = inst.word(0)? == StorageClass::Input as u32;
        let builtin = outline.number(target, Decoration::BuiltIn);
        let builtin = builtin.map(|number| {
            BuiltIn::from_u32(number).ok_or_else(|| unsupported(format!("the built-in {number}")))
        });
        let builtin = builtin.transpose()?;
        let is_used = match target {
            Target(_, Some(member)) => usage.touches(inst.id, member),
            Target(_, None) => {
                let parts = self.b.module.types.part_count(ty).unwrap_or(1);
                init.is_some() || (0..parts).any(|part| usage.touches(inst.id, part))
            }
        };
        let inherited = self.reader.inherited(inst, target)?;
        let kind = match (builtin, location) {
            (Some(builtin), _) if is_input => Kind::Input(builtin),
            (Some(BuiltIn::Position), _) => {
                Kind::Output(Output::Position { invariant: inherited.is_invariant })
            }
            (Some(_), _) if !is_used => Kind::Unused,
            (Some(builtin), _) => Kind::Output(builtin_output(builtin)?),
            (None, Some(location)) => self.located(inst, target, location, inherited)?,
            (None, None) => return Err(damaged("a varying has no location")),
        };
        let name = match (outline.name(target), builtin) {
            (Some(name), _) => name.into(),
            (None, Some(builtin)) => format!("{builtin:?}").to_lowercase().into(),
            (None, None) => {
                format!("{}_{}", if is_input { "in" } else { "out" }, location.unwrap_or(0)).into()
            }
        };
        let mode = match kind {
            // It is the static use that counts, though an optimiser may remove it.
            Kind::Input(BuiltIn::SampleId | BuiltIn::SamplePosition) if is_used => Some(Mode::SampleShading),
            _ if is_input && is_used && inherited.sampling == Sampling::Sample => Some(Mode::SampleShading),
            Kind::Output(Output::Position { .. }) => None,
            Kind::Output(_) if inherited.is_invariant => Some(Mode::InvariantBuiltins),
            _ => None,
        };
        let mut varying = Varying { name, ty, kind, init, global: None, mode };
        if usage.shared.contains(&inst.id) && matches!(kind, Kind::Located(..) | Kind::Output(_)) {
            let global =
                Global { init, span: self.b.span, ..Global::new(varying.name.clone(), Space::Private, ty) };
            varying.global = Some(self.b.module.globals.push(global).into());
        }
        Ok(varying)
    }

    fn located(&self, inst: &Inst, target: Target, location: u32, inherited: Inherited) -> Result<Kind> {
        use Decoration::*;
        let outline = self.reader.outline;
        let has = |decoration| outline.has(target, decoration) || outline.has(inst.id, decoration);
        if let Some(other) =
            [PerVertexKHR, PerPrimitiveEXT, ExplicitInterpAMD, Patch].into_iter().find(|&it| has(it))
        {
            return Err(left_out::enumerant("a varying that is", other));
        }
        let is_flat = inherited.interpolation == Interpolation::Flat;
        let location = kiln_ir::Location {
            location,
            interpolation: inherited.interpolation,
            sampling: if is_flat { Sampling::Center } else { inherited.sampling },
            blend_source: outline.number(inst.id, Index).map(|index| u8::from(index != 0)),
            // An input is as invariant as the output that feeds it.
            invariant: inherited.is_invariant && inst.word(0)? == StorageClass::Output as u32,
            relaxed_precision: has(RelaxedPrecision),
        };
        match outline.number(target, Component).unwrap_or(0) {
            lane @ 0..4 => Ok(Kind::Located(location, lane as u8)),
            _ => Err(damaged("a location has four components")),
        }
    }

    /// A built-in input, as the type that the module declares for it.
    pub(super) fn builtin_input(&mut self, builtin: BuiltIn, ty: Type) -> Result<Value> {
        if matches!(builtin, BuiltIn::ClipDistance | BuiltIn::CullDistance) {
            let planes = if builtin == BuiltIn::ClipDistance { Planes::Clip } else { Planes::Cull };
            let count =
                self.b.module.types.part_count(ty).and_then(|count| u8::try_from(count).ok()).unwrap_or(0);
            let distances: Vec<_> =
                (0..count).map(|index| self.b.op(Op::PlaneDistance(planes, index), &[])).collect();
            return self.b.compose(ty, &distances);
        }
        let value = match self.subgroup_mask(builtin) {
            Some(mask) => mask,
            None if builtin == BuiltIn::HelperInvocation => self.b.op(Op::IsHelper, &[]),
            None => self.b.builtin(builtin_input(builtin)?),
        };
        match self.b.module.types.element(ty) {
            Some((word, _)) if builtin == BuiltIn::SampleMask => {
                let word = self.b.reinterpret(value, word)?;
                self.b.compose(ty, &[word])
            }
            _ => self.b.reinterpret(value, ty),
        }
    }
}

fn builtin_input(builtin: BuiltIn) -> Result<Builtin> {
    Ok(match builtin {
        BuiltIn::VertexIndex => Builtin::VertexIndex,
        BuiltIn::InstanceIndex => Builtin::InstanceIndex,
        BuiltIn::BaseVertex => Builtin::BaseVertex,
        BuiltIn::BaseInstance => Builtin::BaseInstance,
        BuiltIn::DrawIndex => Builtin::DrawIndex,
        BuiltIn::ViewIndex => Builtin::ViewIndex,
        BuiltIn::FragCoord => Builtin::FragCoord,
        BuiltIn::FrontFacing => Builtin::FrontFacing,
        BuiltIn::SampleId => Builtin::SampleIndex,
        BuiltIn::SampleMask => Builtin::SampleMask,
        BuiltIn::PrimitiveId => Builtin::PrimitiveIndex,
        BuiltIn::PointCoord => Builtin::PointCoord,
        BuiltIn::SamplePosition => Builtin::SamplePosition,
        BuiltIn::Layer => Builtin::Layer,
        BuiltIn::ViewportIndex => Builtin::ViewportIndex,
        BuiltIn::FullyCoveredEXT => Builtin::FullyCovered,
        BuiltIn::DeviceIndex => Builtin::DeviceIndex,
        BuiltIn::GlobalInvocationId => Builtin::GlobalInvocationId,
        BuiltIn::LocalInvocationId => Builtin::LocalInvocationId,
        BuiltIn::LocalInvocationIndex => Builtin::LocalInvocationIndex,
        BuiltIn::WorkgroupId => Builtin::WorkgroupId,
        BuiltIn::NumWorkgroups => Builtin::WorkgroupCount,
        BuiltIn::SubgroupSize => Builtin::SubgroupSize,
        BuiltIn::SubgroupLocalInvocationId => Builtin::SubgroupInvocationIndex,
        BuiltIn::SubgroupId => Builtin::SubgroupIndex,
        BuiltIn::NumSubgroups => Builtin::SubgroupCount,
        _ => return Err(left_out::enumerant("the built-in input", builtin)),
    })
}

fn builtin_output(builtin: BuiltIn) -> Result<Output> {
    Ok(match builtin {
        BuiltIn::PointSize => Output::PointSize,
        BuiltIn::ClipDistance => Output::ClipDistances,
        BuiltIn::CullDistance => Output::CullDistances,
        BuiltIn::FragDepth => Output::FragDepth,
        BuiltIn::Layer => Output::Layer,
        BuiltIn::ViewportIndex => Output::ViewportIndex,
        BuiltIn::SampleMask => Output::SampleMask,
        _ => return Err(left_out::enumerant("the built-in output", builtin)),
    })
}
