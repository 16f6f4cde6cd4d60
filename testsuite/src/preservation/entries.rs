//! Facts about entry points: their execution modes, and their varyings by location or built-in.

use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode, Op, StorageClass};

use super::index::{Index, Target, class, ids, result};
use super::{Facts, MODULE, code};

/// A variable, or one member of a block.
struct Varying<'m> {
    variable: &'m Instruction,
    /// What its own decorations stand on.
    target: Target,
    ty: &'m Instruction,
    location: Option<u32>,
}

pub fn add_facts(module: &Index, facts: &mut Facts) {
    for entry in module.globals(&[Op::EntryPoint]) {
        let model = entry.operands[0].unwrap_execution_model();
        let subject = format!("{model:?} `{}`", entry.operands[2].unwrap_literal_string());
        facts.used.insert(subject.clone());
        facts.add(&subject, "its entry point");
        add_modes(module, entry, &subject, facts);
        let interface = ids(entry).skip(1).map(|id| module.definition(id));
        for variable in interface.filter(|it| matches!(class(it), StorageClass::Input | StorageClass::Output))
        {
            for varying in varyings(module, variable) {
                add_varying(module, &varying, model, &subject, facts);
            }
        }
    }
}

fn add_modes(module: &Index, entry: &Instruction, subject: &str, facts: &mut Facts) {
    let mut size = Vec::new();
    for mode in module.execution_modes().filter(|mode| mode.operands[0] == entry.operands[1]) {
        let operands = &mode.operands[2..];
        match mode.operands[1].unwrap_execution_mode() {
            ExecutionMode::LocalSize | ExecutionMode::LocalSizeId => size = operands.to_vec(),
            ExecutionMode::FPFastMathDefault => {
                let mask = FPFastMathMode::from_bits_retain(
                    module.constant(operands[1].unwrap_id_ref()).unwrap_or(0),
                );
                if code::preserves_specials(mask) {
                    let width = &module.definition(operands[0].unwrap_id_ref()).operands[0];
                    facts.add(subject, format!("SignedZeroInfNanPreserve {}", width.disassemble()));
                }
            }
            other => {
                let words: Vec<_> = mode.operands[1..].iter().map(Operand::disassemble).collect();
                facts.add(subject, words.join(" "));
                // These do for each instruction what a decoration would.
                if matches!(other, ExecutionMode::SignedZeroInfNanPreserve | ExecutionMode::RoundingModeRTE) {
                    facts.add(MODULE, words.join(" "));
                }
            }
        }
    }
    let is_size =
        |(_, _, operands): &(_, _, &[Operand])| *operands == [Operand::BuiltIn(BuiltIn::WorkgroupSize)];
    if let Some(((id, _), ..)) = module.all_decorations().find(is_size).filter(|_| !size.is_empty()) {
        size.clone_from(&module.definition(id).operands);
    }
    for (axis, extent) in ["x", "y", "z"].iter().zip(size) {
        let extent = match extent {
            Operand::IdRef(id) => {
                match (module.number((id, None), Decoration::SpecId), module.constant(id)) {
                    (Some(spec_id), _) => format!("SpecId {spec_id}"),
                    (None, Some(fixed)) => fixed.to_string(),
                    // An expression, which either module may have folded.
                    (None, None) => continue,
                }
            }
            literal => literal.disassemble(),
        };
        facts.add(subject, format!("the workgroup size {extent} along {axis}"));
    }
}

fn varyings<'m>(module: &Index<'m>, variable: &'m Instruction) -> Vec<Varying<'m>> {
    let (target, ty) = ((result(variable), None), module.pointee(variable));
    let mut next = module.number(target, Decoration::Location);
    if ty.class.opcode != Op::TypeStruct {
        return vec![Varying { variable, target, ty, location: next }];
    }
    let member = |(target, ty)| {
        let location = module.number(target, Decoration::Location).or(next);
        next = location.map(|location| location + location_count(module, ty));
        Varying { variable, target, ty, location }
    };
    module.members(ty).into_iter().map(member).collect()
}

fn location_count(module: &Index, ty: &Instruction) -> u32 {
    let literal = |ty: &Instruction, position: usize| ty.operands[position].unwrap_literal_bit32();
    match ty.class.opcode {
        Op::TypeStruct => module.members(ty).iter().map(|(_, ty)| location_count(module, ty)).sum(),
        Op::TypeArray => {
            module.constant(result(module.operand(ty, 1))).unwrap_or(1)
                * location_count(module, module.operand(ty, 0))
        }
        Op::TypeMatrix => literal(ty, 1) * location_count(module, module.operand(ty, 0)),
        Op::TypeVector => (literal(module.operand(ty, 0), 0) * literal(ty, 1)).div_ceil(128),
        _ => 1,
    }
}

fn add_varying(module: &Index, varying: &Varying, model: ExecutionModel, entry: &str, facts: &mut Facts) {
    use Decoration::{Centroid, Component, Flat, Invariant, NoPerspective, RelaxedPrecision, Sample};
    let &Varying { variable, target, ty, location } = varying;
    let whole = (result(variable), None);
    let has = |it| module.has(target, it) || module.has(whole, it) || module.any_member_has(ty, it);
    let is_input = class(variable) == StorageClass::Input;
    let is_used = module.is_named((result(variable), target.1));
    let builtin =
        module.decoration(target, Decoration::BuiltIn).map(|operands| operands[0].unwrap_built_in());
    let is_per_sample = matches!(builtin, Some(BuiltIn::SampleId | BuiltIn::SamplePosition));
    if is_input && is_used && (is_per_sample || has(Sample)) {
        facts.add(entry, "sample shading");
    }
    let place = match (builtin, location, module.number(whole, Decoration::Index)) {
        // One built-in input may be computed from others.
        (Some(_), ..) if is_input => return,
        (Some(builtin), ..) => format!("{builtin:?}"),
        (None, location, None | Some(0)) => format!("location {}", location.unwrap_or(0)),
        (None, location, Some(index)) => format!("location {}, index {index}", location.unwrap_or(0)),
    };
    let subject = format!("{entry}, {} {place}", if is_input { "input" } else { "output" });
    facts.used.extend(is_used.then(|| subject.clone()));
    facts.add(&subject, "its varying");
    if !is_input && has(Invariant) {
        facts.add(&subject, "Invariant");
    }
    if builtin.is_some() {
        return;
    }
    let first = module.number(target, Component).unwrap_or(0);
    let lanes = if ty.class.opcode == Op::TypeVector { ty.operands[1].unwrap_literal_bit32() } else { 1 };
    for component in first..first + lanes {
        facts.add(&subject, format!("component {component}"));
    }
    if module.has(target, RelaxedPrecision) && !module.has(target, Component) {
        facts.add(&subject, "RelaxedPrecision");
    }
    // A vertex input and a fragment output are not interpolated, and a flat varying is the same everywhere.
    if is_input == (model == ExecutionModel::Fragment) {
        let interpolation = if has(Flat) { &[Flat][..] } else { &[NoPerspective, Centroid, Sample] };
        for decoration in interpolation.iter().filter(|&&it| has(it)) {
            facts.add(&subject, format!("{decoration:?}"));
        }
    }
}
