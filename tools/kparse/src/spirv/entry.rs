//! Entry points: their signature, and the code that takes varyings in and gives them out.

use super::interpolation::MOST_LOCATIONS;
use smallvec::SmallVec;
use std::collections::BTreeMap;

use kiln_ir::{
    Builder, Function, Interpolation, Layout, Location, Member, Module, Name, Op, Output, Scalar, Space,
    Stage, Type, Types, Value, Values,
};

use super::binary::{self, Id, Inst};
use super::memory::Item;
use super::modes::{Modes, add_mode};
use super::varyings::{Kind, Varying};
use super::{Code, Reader, damaged, unsupported};
use kiln_build::{Checked, Result};

/// One parameter, or one member of the result. Varyings that are packed into one location share a slot.
#[derive(Clone)]
pub struct Slot {
    name: Name,
    ty: Type,
    kind: Kind,
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    /// The variable, and which of its parts this is.
    key: (Id, usize),
    /// Leads from that part to this, if it shares its locations and is taken apart.
    path: SmallVec<[u32; 2]>,
    ty: Type,
    first_lane: u8,
    /// An output's variable.
    pointer: Option<Value>,
}

impl Reader<'_> {
    pub(super) fn entry_point(&mut self, module: &mut Module, inst: &Inst) -> Result<()> {
        let declared = self.outline.function(inst.word(1)?)?;
        let (name, interface) = binary::string(inst.rest(2));
        let span = self.span_of(declared.header);
        let (Modes { mut entry, precise_floats }, inputs, outputs) = self
            .modes(module, inst)
            .and_then(|modes| {
                let stage = modes.entry.stage;
                Ok((
                    modes,
                    self.slots(module, stage, interface, true)?,
                    self.slots(module, stage, interface, false)?,
                ))
            })
            .map_err(|error| if error.span.is_none() { error.at(span) } else { error })?;
        if !declared.params.is_empty() || declared.blocks.is_empty() {
            return Err(damaged("an entry point must have a body and no parameters"));
        }
        for (index, slot) in inputs.iter().chain(&outputs).enumerate() {
            match (slot.kind, index < inputs.len()) {
                (Kind::Located(location, _), true) => entry.inputs.push(location),
                (Kind::Located(location, _), false) => entry.outputs.push(Output::Location(location)),
                (Kind::Output(output), _) => entry.outputs.push(output),
                (Kind::Input(_) | Kind::Unused, _) => {}
            }
        }
        let variables = interface.iter().filter_map(|id| self.varyings.get(id));
        for mode in
            variables.flat_map(|variable| variable.parts.iter().flatten()).filter_map(|part| part.mode)
        {
            add_mode(&mut entry, mode);
        }
        let members: Vec<_> = outputs.iter().map(|slot| Member::new(slot.name.clone(), slot.ty)).collect();
        let result_name = format!("{:?}Output", entry.stage).into();
        let result = (!members.is_empty())
            .then(|| module.types.lay_out_struct(result_name, members, Layout::Std430, None));
        let params: Vec<_> = inputs.iter().map(|slot| slot.ty).collect();
        let func = module.functions.push(Function {
            entry: Some(entry),
            span,
            ..Function::new(name, &params, result)
        });
        self.precise_floats.extend(&precise_floats);
        let mut code = Code::new(self, Builder::new(module, func));
        code.precise_floats = precise_floats;
        code.outputs = outputs;
        code.bind_varyings(interface, &inputs)?;
        code.body(declared)
    }

    /// Built-ins first, then by location.
    fn slots(&self, module: &Module, stage: Stage, interface: &[Id], is_input: bool) -> Result<Vec<Slot>> {
        let mut varyings = Vec::new();
        for &id in interface {
            let declaration = self.outline.definition(id)?;
            let variable = match (self.varyings.get(&id), self.items.get(&id)) {
                (Some(variable), _) if variable.is_input == is_input => variable,
                (None, Some(Item::Refused(error))) if super::is_varying(declaration) => {
                    return Err(error.clone().at(self.span_of(declaration)));
                }
                _ => continue,
            };
            let parts = variable.parts.iter().enumerate();
            varyings.extend(parts.filter_map(|(index, varying)| Some(((id, index), varying.as_ref().ok()?))));
        }
        varyings.sort_by_key(|&(key, _)| key);
        varyings.dedup_by_key(|&mut (key, _)| key);
        let is_packed = |varying: &Varying| matches!(varying.kind, Kind::Located(_, 1..));
        let takes_apart = varyings.iter().any(|(_, varying)| is_packed(varying));
        let mut slots = BTreeMap::<_, Slot>::new();
        for (key, whole) in varyings {
            for (varying, path) in pieces(&module.types, whole, takes_apart) {
                let (order, first_lane) = match varying.kind {
                    Kind::Located(at, lane) => {
                        ((true, at.location, at.blend_source.unwrap_or(0).into()), lane)
                    }
                    // One list may serve the entry points of several stages.
                    Kind::Output(Output::Position { .. }) if stage != Stage::Vertex => continue,
                    Kind::Output(_) => ((false, key.0, key.1), 0),
                    Kind::Input(_) | Kind::Unused => continue,
                };
                let slot = slots.entry(order).or_insert_with(|| new_slot(module, &varying, stage, is_input));
                if let (Kind::Located(shared, _), Kind::Located(own, _)) = (&mut slot.kind, varying.kind) {
                    shared.invariant |= own.invariant;
                    shared.relaxed_precision &= own.relaxed_precision;
                }
                slot.parts.push(Part { key, path, ty: varying.ty, first_lane, pointer: None });
            }
        }
        let mut slots: Vec<_> = slots.into_values().collect();
        slots.iter_mut().try_for_each(Slot::pack)?;
        pair_blend_sources(&mut slots);
        Ok(slots)
    }
}

/// `whole`, or if it is to be taken apart, what lies at each of its locations and the way there.
fn pieces(types: &Types, whole: &Varying, takes_apart: bool) -> Vec<(Varying, SmallVec<[u32; 2]>)> {
    let Kind::Located(first, lane) = whole.kind else { return vec![(whole.clone(), SmallVec::new())] };
    let count = types.location_count(whole.ty);
    if !takes_apart || whole.ty.as_lanes().is_some() || count > MOST_LOCATIONS {
        return vec![(whole.clone(), SmallVec::new())];
    }
    let piece = |offset: u32| {
        let (ty, path) = types.at_location(whole.ty, offset)?;
        let kind = Kind::Located(Location { location: first.location.saturating_add(offset), ..first }, lane);
        Some((Varying { name: format!("{}_{offset}", whole.name).into(), ty, kind, ..whole.clone() }, path))
    };
    (0..count).filter_map(piece).collect()
}

fn new_slot(module: &Module, varying: &Varying, stage: Stage, is_input: bool) -> Slot {
    let mut kind = varying.kind;
    if let Kind::Located(location, _) = &mut kind {
        let contents = module.types.contents(varying.ty);
        let is_interpolated = is_input == (stage == Stage::Fragment);
        // Vulkan asks only the fragment stage to say that integers are flat.
        if is_interpolated
            && Scalar::ALL.into_iter().any(|scalar| scalar.is_integer() && contents.has(scalar))
        {
            (location.interpolation, location.sampling) = (Interpolation::Flat, Default::default());
        }
    }
    let ty = if is_word(kind) { Type::U32 } else { varying.ty };
    Slot { name: varying.name.clone(), ty, kind, parts: Vec::new() }
}

/// Whether this is a `u32` in the IR, whatever the module declares.
fn is_word(kind: Kind) -> bool {
    matches!(kind, Kind::Output(Output::SampleMask | Output::Layer | Output::ViewportIndex))
}

/// SPIR-V may leave out `Index 0`, or give it where nothing is blended with a second source.
fn pair_blend_sources(slots: &mut [Slot]) {
    let is_dual =
        slots.iter().any(|slot| matches!(slot.kind, Kind::Located(at, _) if at.blend_source == Some(1)));
    for slot in slots {
        if let Kind::Located(location, _) = &mut slot.kind {
            location.blend_source = is_dual.then(|| location.blend_source.unwrap_or(0));
        }
    }
}

impl Slot {
    fn is_packed(&self) -> bool {
        self.parts.len() > 1 || self.parts[0].first_lane > 0
    }

    /// Widens a slot whose varyings take single components of it.
    fn pack(&mut self) -> Result<()> {
        if !self.is_packed() {
            return Ok(());
        }
        let scalar = self.ty.as_lanes().map(|(scalar, _)| scalar).filter(|scalar| scalar.bytes() <= 4);
        // Numbers of several kinds pass as their bits.
        let is_mixed = self.parts.iter().any(|part| part.ty.scalar() != scalar);
        let scalar = if is_mixed { scalar.map(Scalar::unsigned) } else { scalar };
        let fits = |part: &Part| {
            part.ty.as_lanes().is_some_and(|(own, lanes)| {
                Some(own.bits()) == scalar.map(Scalar::bits) && part.first_lane + lanes <= 4
            })
        };
        match scalar.filter(|_| self.parts.iter().all(fits)) {
            Some(scalar) => self.ty = Type::vector(scalar, 4),
            None => {
                return Err(unsupported(format!(
                    "packing `{}` into a location with values of 64 bits, or of two widths",
                    self.name
                )));
            }
        }
        Ok(())
    }
}

impl Code<'_, '_, '_> {
    fn bind_varyings(&mut self, interface: &[Id], inputs: &[Slot]) -> Result<()> {
        let (mut own, mut given) = (BTreeMap::new(), BTreeMap::new());
        for (index, slot) in inputs.iter().enumerate() {
            let param = self.b.name(self.b.param(index), slot.name.clone());
            for part in &slot.parts {
                let lanes: Vec<_> = (part.first_lane..part.first_lane + part.ty.lanes()).collect();
                let value = if slot.is_packed() { self.b.pick(param, &lanes)? } else { param };
                let value = self.b.reinterpret(value, part.ty)?;
                let whole = given.remove(&part.key).unwrap_or_else(|| self.b.zero(self.part(part).ty));
                given.insert(part.key, self.with_part(whole, &part.path, value)?);
            }
        }
        for (key, value) in given {
            match self.reader.varyings[&key.0].parts[key.1].as_ref().ok().and_then(|varying| varying.global) {
                Some(global) => self.b.store(global, value),
                None => drop(own.insert(key, Item::ReadOnly(value))),
            }
        }
        let mut outputs = std::mem::take(&mut self.outputs);
        for part in outputs.iter_mut().flat_map(|slot| &mut slot.parts) {
            let Varying { name, ty, init, global, .. } = self.part(part);
            let pointer = match (global, own.get(&part.key)) {
                (Some(pointer), _) | (_, Some(&Item::Value(pointer))) => pointer,
                _ => self.b.make(Op::Var, ty.pointer(Space::Function), init.as_slice())?,
            };
            part.pointer = Some(self.b.name(pointer, name));
            own.insert(part.key, Item::Value(pointer));
        }
        self.outputs = outputs;
        for &id in interface {
            let Some(variable) = self.reader.varyings.get(&id) else { continue };
            let item =
                variable.item(|index, part| own.get(&(id, index)).cloned().or_else(|| part.shared_item()));
            self.items.extend(item.map(|item| (id, item)));
        }
        Ok(())
    }

    fn with_part(&mut self, whole: Value, path: &[u32], part: Value) -> Result<Value> {
        let Some((&index, rest)) = path.split_first() else { return Ok(part) };
        let old = self.b.part(whole, index)?;
        let new = self.with_part(old, rest, part)?;
        self.b.apply(Op::Insert(index), &[whole, new])
    }

    fn part(&self, part: &Part) -> Varying {
        self.reader.varyings[&part.key.0].parts[part.key.1].clone().expect("a slot holds no refused varying")
    }

    /// What an entry point returns here; `None` in other functions.
    pub(super) fn gather_outputs(&mut self) -> Result<Option<Value>> {
        let function = &self.b.module.functions[self.b.func];
        let Some(ty) = function.result.filter(|_| function.entry.is_some()) else { return Ok(None) };
        let members =
            self.outputs.clone().iter().map(|slot| self.gather(slot)).collect::<Result<Values>>()?;
        self.b.compose(ty, &members).map(Some)
    }

    fn gather(&mut self, slot: &Slot) -> Result<Value> {
        let mut values = Values::new();
        for part in &slot.parts {
            let whole = self.b.load(part.pointer.expect("an output has a variable"));
            values.push(part.path.iter().try_fold(whole, |whole, &index| self.b.part(whole, index))?);
        }
        if is_word(slot.kind) {
            let word =
                if self.b.type_of(values[0]).is_builtin() { values[0] } else { self.b.part(values[0], 0)? };
            return self.b.reinterpret(word, Type::U32);
        }
        if !slot.is_packed() {
            return Ok(values[0]);
        }
        let zero = self.b.zero(slot.ty);
        let mut lanes = self.b.parts(zero);
        for (part, value) in slot.parts.iter().zip(values) {
            let first = usize::from(part.first_lane);
            let value = self.b.reinterpret(value, Type::vector(self.b.lanes_of(zero)?.0, part.ty.lanes()))?;
            lanes.splice(first..first + usize::from(part.ty.lanes()), self.b.parts(value));
        }
        self.b.compose(slot.ty, &lanes)
    }
}
