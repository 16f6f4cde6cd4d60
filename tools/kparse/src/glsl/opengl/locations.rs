//! Gives locations to the varyings that state none.
//!
//! Those between the stages go in the order of their names, so that two stages agree whatever the order of their
//! declarations. Vertex inputs and fragment outputs meet the host, and go in the order of their declarations.

use kiln_ir::NamedVarying;
use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::Declarations;
use super::listing::{Instruction, Listing};
use super::respell::LEGACY_OUTPUTS;
use crate::GlslStage;
use crate::spirv::binary::{self, Id};
use kiln_build::Slots;

/// Gives the varyings that pass between the stages.
pub fn assign_locations(
    listing: &mut Listing,
    declarations: &Declarations,
    stage: GlslStage,
) -> Vec<NamedVarying> {
    drop_unused_legacy_outputs(listing);
    let mut between_stages = Vec::new();
    for class in [StorageClass::Input, StorageClass::Output] {
        let is_between_stages = (class == StorageClass::Output) == (stage == GlslStage::Vert);
        let mut varyings = varyings(listing, declarations, class);
        if is_between_stages {
            varyings.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
        }
        let mut slots = Slots::default();
        for (_, varying) in varyings.iter().filter(|(_, varying)| varying.is_stated) {
            slots.reserve(varying.location, varying.count);
        }
        for (id, varying) in varyings.iter_mut().filter(|(_, varying)| !varying.is_stated) {
            varying.location = slots.take(0, varying.count);
            listing.globals.retain(|inst| location(inst).is_none_or(|(target, _)| target != *id));
            listing.globals.push(Instruction::decoration(*id, Decoration::Location, varying.location));
        }
        if is_between_stages {
            between_stages.extend(varyings.into_iter().map(|(_, varying)| varying));
        }
    }
    between_stages
}

/// The entry point's variables of one class, but for the built-in ones, in the order of their declarations.
fn varyings(listing: &Listing, declarations: &Declarations, class: StorageClass) -> Vec<(Id, NamedVarying)> {
    let mut locations = FxHashMap::<Id, u32>::default();
    for (target, location) in listing.globals.iter().filter_map(location) {
        locations.entry(target).and_modify(|lowest| *lowest = location.min(*lowest)).or_insert(location);
    }
    let entry = listing.globals.iter().find(|inst| inst.op == Opcode::EntryPoint);
    let interface = entry.map_or(&[][..], |entry| binary::string(&entry.operands[2..]).1);
    let mut variables: Vec<&Instruction> = interface.iter().map(|&id| listing.declaration(id)).collect();
    variables.retain(|variable| variable.class() == Some(class));
    variables.sort_by_key(|variable| declarations.of(listing, variable).position);

    let is_block = |ty: Id| {
        listing
            .globals
            .iter()
            .any(|inst| inst.op == Opcode::Decorate && inst.operands == [ty, Decoration::Block as u32])
    };
    let describe = |variable: &Instruction| {
        let pointee = listing.pointee(variable.ty)?;
        let element = listing.innermost_element(pointee).id;
        let name = listing.name(if is_block(element) { element } else { variable.id }, None);
        let is_legacy = LEGACY_OUTPUTS.contains(&name);
        if name.starts_with("gl_") && !is_legacy {
            return None;
        }
        let location = locations.get(&element).or(locations.get(&variable.id)).copied().unwrap_or(0);
        let is_stated = declarations.of(listing, variable).states_location && !is_legacy;
        Some((
            variable.id,
            NamedVarying { name: name.into(), location, count: location_count(listing, pointee), is_stated },
        ))
    };
    variables.into_iter().filter_map(describe).collect()
}

/// The variable or the block that `inst` gives a location, and the location.
fn location(inst: &Instruction) -> Option<(Id, u32)> {
    match (inst.op, &inst.operands[..]) {
        (Opcode::Decorate, &[target, decoration, location])
        | (Opcode::MemberDecorate, &[target, _, decoration, location])
            if decoration == Decoration::Location as u32 =>
        {
            Some((target, location))
        }
        _ => None,
    }
}

fn location_count(listing: &Listing, ty: Id) -> u32 {
    let declaration = listing.declaration(ty);
    match (declaration.op, &declaration.operands[..]) {
        (Opcode::TypeVector, &[scalar, 3 | 4])
            if listing.declaration(scalar).operands.first() == Some(&64) =>
        {
            2
        }
        (Opcode::TypeMatrix, &[column, columns]) => columns * location_count(listing, column),
        (Opcode::TypeArray, &[element, length]) => {
            let length = listing.declaration(length).operands.first().copied().unwrap_or(1);
            length.saturating_mul(location_count(listing, element))
        }
        (Opcode::TypeStruct, members) => {
            members.iter().map(|&member| location_count(listing, member)).fold(0, u32::saturating_add)
        }
        _ => 1,
    }
}

/// `gl_FragColor` is declared wherever the text mentions it, which may be under a false `#if`.
fn drop_unused_legacy_outputs(listing: &mut Listing) {
    let is_legacy = |inst: &&Instruction| {
        inst.op == Opcode::Variable && LEGACY_OUTPUTS.contains(&listing.name(inst.id, None))
    };
    let mut unused: FxHashSet<Id> = listing.globals.iter().filter(is_legacy).map(|inst| inst.id).collect();
    for inst in &listing.code {
        if matches!(inst.op, Opcode::Load | Opcode::Store | Opcode::AccessChain) {
            unused.remove(&inst.operands[0]);
        }
    }
    for entry in listing.globals.iter_mut().filter(|inst| inst.op == Opcode::EntryPoint) {
        let start = entry.operands.len() - binary::string(&entry.operands[2..]).1.len();
        let mut interface = entry.operands.split_off(start);
        interface.retain(|id| !unused.contains(id));
        entry.operands.extend(interface);
    }
}
