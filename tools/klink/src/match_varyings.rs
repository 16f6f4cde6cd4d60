//! Gives the varyings of OpenGL's stages their locations anew, so that those of one name meet.
//!
//! Two stages that both state a location meet there, whatever the names. So does a stage from another language.

use std::collections::BTreeMap;

use kiln_build::Slots;
use kiln_ir::codes::*;
use kiln_ir::{
    Body, Diagnostic, EntryPoint, FuncId, InstKind, Interpolant, Location, Module, Name, NamedVarying, Op,
    Output, Stage, Type,
};

use crate::match_uniforms::find_word;
use crate::unify::same_bytes;

/// Gives the errors.
pub(crate) fn match_varyings(module: &mut Module) -> Vec<Diagnostic> {
    let of_stage = |stage| -> Vec<FuncId> {
        module.entry_points().filter(|(_, _, entry)| entry.stage == stage).map(|(id, _, _)| id).collect()
    };
    let (vertex, fragment) = (of_stage(Stage::Vertex), of_stage(Stage::Fragment));
    let stages = [&vertex[..], &fragment[..]].concat();
    let is_named = |&func: &FuncId| !entry(module, func).named_varyings.is_empty();
    if !stages.iter().any(is_named)
        || stages.iter().any(|func| !is_named(func) && !slots(module, *func).is_empty())
    {
        return Vec::new();
    }
    let mut errors = Vec::new();
    if let (&[vertex], &[fragment]) = (&vertex[..], &fragment[..]) {
        for input in entry(module, fragment).named_varyings.clone() {
            errors.extend(match_input(module, vertex, fragment, &input).err());
        }
    }
    let locations = choose_locations(module, &stages);
    for func in stages {
        relocate_interpolants(module, func, &locations);
        relocate(module.functions[func].entry.as_mut().expect("an entry point"), &locations);
    }
    errors
}

fn entry(module: &Module, func: FuncId) -> &EntryPoint {
    module.functions[func].entry.as_ref().expect("an entry point")
}

/// The outputs of a vertex stage or the inputs of a fragment stage: their positions, locations and types.
fn slots(module: &Module, func: FuncId) -> Vec<(usize, u32, Type)> {
    let (function, entry) = (&module.functions[func], entry(module, func));
    if entry.stage == Stage::Fragment {
        let inputs = entry.inputs.iter().zip(&function.params).enumerate();
        return inputs.map(|(index, (input, &ty))| (index, input.location, ty)).collect();
    }
    let members =
        function.result.and_then(|ty| module.types.as_struct(ty)).map_or(&[][..], |result| &result.members);
    let mut slots = Vec::new();
    for (index, (output, member)) in entry.outputs.iter().zip(members).enumerate() {
        if let Output::Location(output) = output {
            slots.push((index, output.location, module.types.plain(member.ty)));
        }
    }
    slots
}

fn covers(varying: &NamedVarying, location: u32) -> bool {
    location.checked_sub(varying.location).is_some_and(|offset| offset < varying.count)
}

/// Checks an input against the output of its name. One without an output is removed, if nothing reads it.
fn match_input(
    module: &mut Module,
    vertex: FuncId,
    fragment: FuncId,
    input: &NamedVarying,
) -> Result<(), Diagnostic> {
    let parts = |func, varying: &NamedVarying| {
        let mut parts = slots(module, func);
        parts.retain(|&(_, location, _)| covers(varying, location));
        parts
    };
    let place = |func: FuncId| find_word(module, module.functions[func].span, &input.name);
    let (name, read) = (&input.name, parts(fragment, input));
    let output = entry(module, vertex).named_varyings.iter().find(|output| output.name == *name);
    if input.is_stated && output.is_none_or(|output| output.is_stated) {
        return Ok(());
    }
    let Some(output) = output else {
        let error = Diagnostic::error(
            E0638,
            format!("the vertex stage has no output `{name}`, which this one reads"),
        );
        let error = error.at(place(fragment));
        let params: Vec<usize> = read.iter().map(|&(index, ..)| index).collect();
        return if remove_unread(module, fragment, input, &params) { Ok(()) } else { Err(error) };
    };
    let written = parts(vertex, output);
    let is_alike = written.len() == read.len()
        && written.iter().zip(&read).all(|(written, read)| same_bytes(&module.types, written.2, read.2));
    if is_alike {
        return Ok(());
    }
    let [here, there] = [read, written]
        .map(|parts| parts.iter().map(|&(_, _, ty)| module.types.display(ty)).collect::<Vec<_>>().join(", "));
    Err(Diagnostic::error(
        E0638,
        format!("the varying `{name}` is `{here}`, but `{there}` in the vertex stage"),
    )
    .at(place(fragment))
    .note_at(place(vertex), "this is the output"))
}

/// Removes `input`, which is these parameters in rising order, unless the code uses one.
fn remove_unread(module: &mut Module, fragment: FuncId, input: &NamedVarying, params: &[usize]) -> bool {
    let interpolated = module.interpolated_inputs(fragment);
    let function = &mut module.functions[fragment];
    let (Some(body), Some(entry)) = (&mut function.body, &mut function.entry) else { return false };
    let uses = body.use_counts();
    if params.iter().any(|&index| uses[body.params()[index]] > 0 || interpolated.contains(&index)) {
        return false;
    }
    for &index in params.iter().rev() {
        body[Body::ROOT].params.remove(index);
        function.params.remove(index);
        entry.inputs.remove(index);
    }
    entry.named_varyings.retain(|other| other != input);
    true
}

/// The location of each name: one that a stage states, or else the first that is free, in the order of the names.
fn choose_locations(module: &Module, stages: &[FuncId]) -> BTreeMap<Name, u32> {
    let (mut locations, mut counts) = (BTreeMap::new(), BTreeMap::<&Name, u32>::new());
    let mut slots = Slots::default();
    for varying in stages.iter().flat_map(|&func| &entry(module, func).named_varyings) {
        let count = counts.entry(&varying.name).or_default();
        *count = varying.count.max(*count);
        if varying.is_stated {
            slots.reserve(varying.location, varying.count);
            locations.entry(varying.name.clone()).or_insert(varying.location);
        }
    }
    for (name, count) in counts {
        locations.entry(name.clone()).or_insert_with(|| slots.take(0, count));
    }
    locations
}

fn relocate(entry: &mut EntryPoint, locations: &BTreeMap<Name, u32>) {
    let mut slots: Vec<&mut Location> = Vec::new();
    if entry.stage == Stage::Fragment {
        slots.extend(&mut entry.inputs);
    } else {
        for output in &mut entry.outputs {
            if let Output::Location(slot) = output {
                slots.push(slot);
            }
        }
    }
    for slot in slots {
        slot.location = moved(&entry.named_varyings, locations, slot.location);
    }
    for varying in entry.named_varyings.iter_mut().filter(|varying| !varying.is_stated) {
        varying.location = locations[&varying.name];
    }
}

fn moved(varyings: &[NamedVarying], locations: &BTreeMap<Name, u32>, location: u32) -> u32 {
    let varying = varyings.iter().find(|varying| !varying.is_stated && covers(varying, location));
    varying.map_or(location, |varying| locations[&varying.name].saturating_add(location - varying.location))
}

/// A function that interpolates comes from the file of its stage, so no other stage calls it.
fn relocate_interpolants(module: &mut Module, stage: FuncId, locations: &BTreeMap<Name, u32>) {
    let varyings = entry(module, stage).named_varyings.clone();
    for func in module.callees_first([stage]) {
        for inst in module.functions[func].body.iter_mut().flat_map(|body| body.insts.values_mut()) {
            if let InstKind::Op(Op::Interpolate(Interpolant { location, .. }, _)) = &mut inst.kind {
                *location = moved(&varyings, locations, (*location).into()).try_into().unwrap_or(u16::MAX);
            }
        }
    }
}
