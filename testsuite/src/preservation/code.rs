//! Facts about code. Instructions cannot be paired across two optimisers, so they are matched by their kind.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{
    Decoration, ExecutionMode, FPFastMathMode, GlslStd450Op, MemorySemantics as Semantics, Op, Scope,
    StorageClass,
};

use super::index::{Index, class, ids, result};
use super::{Facts, MODULE, resources};

/// From the narrowest. Vulkan's two names for a device are one.
const SCOPES: [&[Scope]; 3] = [&[Scope::Subgroup], &[Scope::Workgroup], &[Scope::Device, Scope::QueueFamily]];

pub fn add_facts(module: &Index, facts: &mut Facts) {
    // To order a kind of memory says nothing if no code names any.
    let named = module.variables().filter(|variable| module.is_named((result(variable), None)));
    let memories = named.filter_map(|variable| resources::memory_of(module, variable)).collect();
    for inst in module.code() {
        add_synchronization(module, inst, memories, facts);
        add_arithmetic(module, inst, facts);
        add_non_uniformity(module, inst, facts);
    }
}

/// Vulkan looks for the mark on a texture or a sampler itself, and on the pointer into a buffer.
fn add_non_uniformity(module: &Index, inst: &Instruction, facts: &mut Facts) {
    let opcode = inst.class.opcode;
    let handle = matches!(opcode, Op::Load | Op::SampledImage | Op::Image).then(|| result(inst));
    let is_access = matches!(opcode, Op::Load | Op::Store) || inst.class.opname.starts_with("Atomic");
    let pointer = ids(inst).next().filter(|_| is_access);
    for (id, is_handle) in [(handle, true), (pointer, false)] {
        let Some(id) = id.filter(|&id| module.has((id, None), Decoration::NonUniform)) else { continue };
        let arrays = module.roots(id).into_iter().filter(|root| {
            is_array(module.pointee(root)) && (class(root) == StorageClass::UniformConstant) == is_handle
        });
        for subject in arrays.filter_map(|root| resources::subject(module, root)) {
            facts.add(&subject, "NonUniform");
        }
    }
}

pub fn preserves_specials(mask: FPFastMathMode) -> bool {
    !mask.contains(FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ)
        && !mask.contains(FPFastMathMode::FAST)
}

fn is_array(ty: &Instruction) -> bool {
    matches!(ty.class.opcode, Op::TypeArray | Op::TypeRuntimeArray)
}

/// Barriers and atomics.
fn add_synchronization(module: &Index, inst: &Instruction, memories: Semantics, facts: &mut Facts) {
    let Some(semantics) = inst.operands.iter().position(|it| matches!(it, Operand::IdMemorySemantics(_)))
    else {
        return;
    };
    let number = |position: usize| inst.operands[position].id_ref_any().and_then(|id| module.constant(id));
    // A scope, and those that it holds.
    let scopes = |position| {
        let scope = number(position).and_then(Scope::from_u32);
        let count = SCOPES
            .iter()
            .position(|names| scope.is_some_and(|it| names.contains(&it)))
            .map_or(0, |at| at + 1);
        SCOPES[..count].iter().map(|names| names[0])
    };
    let (scope, semantics) = (semantics - 1, Semantics::from_bits_retain(number(semantics).unwrap_or(0)));
    if inst.class.opcode == Op::ControlBarrier {
        for scope in scopes(0) {
            facts.add(MODULE, format!("a barrier that waits for the {scope:?}"));
        }
    }
    let (subjects, is_local) = match inst.class.opcode {
        Op::ControlBarrier | Op::MemoryBarrier => (vec![MODULE.to_owned()], false),
        _ => {
            let roots = module.roots(inst.operands[0].unwrap_id_ref());
            let is_local = roots
                .iter()
                .all(|root| resources::memory_of(module, root) == Some(Semantics::WORKGROUP_MEMORY));
            (roots.iter().filter_map(|root| resources::subject(module, root)).collect(), is_local)
        }
    };
    let both = Semantics::ACQUIRE_RELEASE | Semantics::SEQUENTIALLY_CONSISTENT;
    let orders = [("an acquire", both | Semantics::ACQUIRE), ("a release", both | Semantics::RELEASE)];
    for subject in &subjects {
        // Workgroup memory reaches no further than its workgroup.
        for scope in scopes(scope).filter(|&scope| !is_local || scope != Scope::Device) {
            if subject != MODULE {
                facts.add(subject, format!("an atomic for the {scope:?}"));
            }
            let mut ordered = semantics & memories;
            if scope == Scope::Device {
                ordered.remove(Semantics::WORKGROUP_MEMORY);
            }
            for (order, _) in orders.iter().filter(|&&(_, bits)| semantics.intersects(bits)) {
                for (memory, _) in ordered.iter_names() {
                    facts.add(subject, format!("{order} of {memory} for the {scope:?}"));
                }
            }
        }
    }
}

fn add_arithmetic(module: &Index, inst: &Instruction, facts: &mut Facts) {
    let Some(width) = inst.result_type.and_then(|ty| float_width(module, module.definition(ty))) else {
        return;
    };
    let target = (result(inst), None);
    if let Some([Operand::FPRoundingMode(mode)]) = module.decoration(target, Decoration::FPRoundingMode) {
        facts.add(MODULE, format!("RoundingMode{mode:?} {width}"));
    }
    let kinds: &[&str] = match inst.class.opcode {
        Op::FAdd | Op::FSub => &["a sum"],
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar | Op::OuterProduct => &["a product"],
        Op::Dot | Op::MatrixTimesVector | Op::VectorTimesMatrix | Op::MatrixTimesMatrix => {
            &["a product", "a sum"]
        }
        Op::FDiv => &["a quotient"],
        Op::ExtInst => return add_nan_rule(module, inst, facts),
        _ => return,
    };
    let fast_math = match module.decoration(target, Decoration::FPFastMathMode) {
        Some([Operand::FPFastMathMode(mask)]) => Some(*mask),
        _ => default_fast_math(module, width),
    };
    if fast_math.is_some_and(preserves_specials) {
        facts.add(MODULE, format!("SignedZeroInfNanPreserve {width}"));
    }
    let may_fuse =
        |mask: FPFastMathMode| mask.intersects(FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::FAST);
    for kind in kinds {
        if module.has(target, Decoration::NoContraction) || !fast_math.is_none_or(may_fuse) {
            facts.add(MODULE, format!("NoContraction on {kind}"));
        }
    }
    if module.has(target, Decoration::RelaxedPrecision) {
        facts.add(MODULE, "RelaxedPrecision on arithmetic");
    }
}

fn add_nan_rule(module: &Index, inst: &Instruction, facts: &mut Facts) {
    if module.operand(inst, 0).operands[0].unwrap_literal_string() != "GLSL.std.450" {
        return;
    }
    let rules: &[&str] = match GlslStd450Op::from_u32(inst.operands[1].unwrap_literal_ext_inst_integer()) {
        Some(GlslStd450Op::NMin) => &["NMin"],
        Some(GlslStd450Op::NMax) => &["NMax"],
        Some(GlslStd450Op::NClamp) => &["NMin", "NMax"],
        _ => &[],
    };
    for rule in rules {
        facts.add(MODULE, rule);
    }
}

/// The mask that an `FPFastMathDefault` gives floats of this width.
fn default_fast_math(module: &Index, width: u32) -> Option<FPFastMathMode> {
    let is_default =
        |mode: &&Instruction| mode.operands[1] == Operand::ExecutionMode(ExecutionMode::FPFastMathDefault);
    let mut defaults = module.execution_modes().filter(is_default);
    let mode = defaults.find(|mode| float_width(module, module.operand(mode, 1)) == Some(width))?;
    module.constant(ids(mode).nth(2)?).map(FPFastMathMode::from_bits_retain)
}

fn float_width(module: &Index, ty: &Instruction) -> Option<u32> {
    match ty.class.opcode {
        Op::TypeFloat => Some(ty.operands[0].unwrap_literal_bit32()),
        Op::TypeVector | Op::TypeMatrix => float_width(module, module.operand(ty, 0)),
        _ => None,
    }
}
