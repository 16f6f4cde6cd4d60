//! Facts about resources, by binding, about workgroup memory as a whole, and about specialisation constants.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, ImageOperands, MemoryAccess, MemorySemantics, Op, StorageClass};

use super::Facts;
use super::index::{Index, Target, class, ids, result};

const QUALIFIERS: [Decoration; 3] = [Decoration::Coherent, Decoration::Volatile, Decoration::Aliased];

pub fn add_facts(module: &Index, facts: &mut Facts) {
    for variable in module.variables() {
        add_variable(module, variable, facts);
    }
    for ((id, member), decoration, operands) in module.all_decorations() {
        if QUALIFIERS.contains(&decoration) && member.is_none() {
            qualify(module, id, decoration, facts);
        } else if decoration == Decoration::SpecId {
            let subject = format!("SpecId {}", operands[0].unwrap_literal_bit32());
            facts.add(&subject, "its constant");
            facts.used.extend(module.is_named((id, None)).then_some(subject));
        }
    }
    for inst in module.code() {
        add_access(module, inst, facts);
    }
}

/// What facts call a variable. An invocation's own memory has none.
pub fn subject(module: &Index, variable: &Instruction) -> Option<String> {
    let number = |decoration| module.number((result(variable), None), decoration);
    Some(match class(variable) {
        StorageClass::Workgroup => "workgroup memory".to_owned(),
        StorageClass::PushConstant => "push constants".to_owned(),
        _ => format!(
            "set {}, binding {}",
            number(Decoration::DescriptorSet).unwrap_or(0),
            number(Decoration::Binding)?
        ),
    })
}

/// The bit of memory semantics that orders this variable, if invocations can write it for each other.
pub fn memory_of(module: &Index, variable: &Instruction) -> Option<MemorySemantics> {
    let mut ty = module.pointee(variable);
    while matches!(ty.class.opcode, Op::TypeArray | Op::TypeRuntimeArray) {
        ty = module.operand(ty, 0);
    }
    let is_storage_image = ty.class.opcode == Op::TypeImage && ty.operands[5].unwrap_literal_bit32() == 2;
    match class(variable) {
        StorageClass::Workgroup => Some(MemorySemantics::WORKGROUP_MEMORY),
        StorageClass::StorageBuffer => Some(MemorySemantics::UNIFORM_MEMORY),
        _ if module.has((result(ty), None), Decoration::BufferBlock) => Some(MemorySemantics::UNIFORM_MEMORY),
        _ => is_storage_image.then_some(MemorySemantics::IMAGE_MEMORY),
    }
}

fn add_variable(module: &Index, variable: &Instruction, facts: &mut Facts) {
    let Some(subject) = subject(module, variable) else { return };
    let (id, ty) = (result(variable), module.pointee(variable));
    if module.is_named((id, None)) {
        facts.used.insert(subject.clone());
    }
    for qualifier in QUALIFIERS.into_iter().filter(|&qualifier| module.any_member_has(ty, qualifier)) {
        qualify(module, id, qualifier, facts);
    }
    if class(variable) == StorageClass::Workgroup {
        return;
    }
    if let Some(index) = module.number((id, None), Decoration::InputAttachmentIndex) {
        facts.add(&subject, format!("InputAttachmentIndex {index}"));
    }
    let members = module.members(ty);
    let is_storage = memory_of(module, variable).is_some();
    facts.add(&subject, if is_storage { "its storage resource" } else { "its read-only resource" });
    let is_read_only = module.has((id, None), Decoration::NonWritable)
        || !members.is_empty()
            && members.iter().all(|&(member, _)| module.has(member, Decoration::NonWritable));
    if is_storage && is_read_only {
        facts.add(&subject, "NonWritable");
    }
    add_layout(module, ty, (id, None), 0, &mut |property| facts.add(&subject, property));
}

/// Gives the place of each scalar. Two elements of an array show its stride. `member` is the innermost around `ty`.
fn add_layout(module: &Index, ty: &Instruction, member: Target, offset: u32, add: &mut impl FnMut(String)) {
    let literal = |ty: &Instruction, position: usize| ty.operands[position].unwrap_literal_bit32();
    let mut repeat = |part, count: u32, stride: u32, start: u32| {
        for position in 0..count {
            add_layout(module, part, member, start + position * stride, add);
        }
    };
    match ty.class.opcode {
        Op::TypeInt | Op::TypeFloat => add(format!("the {}-bit scalar at byte {offset}", literal(ty, 0))),
        Op::TypeVector => {
            let scalar = module.operand(ty, 0);
            repeat(scalar, literal(ty, 1), literal(scalar, 0) / 8, offset);
        }
        Op::TypeMatrix => {
            let column = module.operand(ty, 0);
            let scalar = module.operand(column, 0);
            let (stride, size) =
                (module.number(member, Decoration::MatrixStride).unwrap_or(0), literal(scalar, 0) / 8);
            let (across, down) =
                if module.has(member, Decoration::RowMajor) { (size, stride) } else { (stride, size) };
            for position in 0..literal(ty, 1) {
                repeat(scalar, literal(column, 1), down, offset + position * across);
            }
        }
        Op::TypeArray | Op::TypeRuntimeArray => {
            let length = match ids(ty).nth(1).and_then(|id| module.definition(id).operands.first()) {
                Some(&Operand::LiteralBit32(length)) => length.min(2),
                _ => 2,
            };
            let stride = module.number((result(ty), None), Decoration::ArrayStride).unwrap_or(0);
            repeat(module.operand(ty, 0), length, stride, offset);
        }
        _ => {
            for (member, ty) in module.members(ty) {
                add_layout(
                    module,
                    ty,
                    member,
                    offset + module.number(member, Decoration::Offset).unwrap_or(0),
                    add,
                );
            }
        }
    }
}

/// Vulkan's memory model says on each access what GLSL's says on the variable.
fn add_access(module: &Index, inst: &Instruction, facts: &mut Facts) {
    let (mut is_coherent, mut is_volatile) = (false, false);
    for operand in &inst.operands {
        match *operand {
            Operand::MemoryAccess(mask) => {
                is_coherent |= mask
                    .intersects(MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE);
                is_volatile |= mask.contains(MemoryAccess::VOLATILE);
            }
            Operand::ImageOperands(mask) => {
                is_coherent |=
                    mask.intersects(ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE);
                is_volatile |= mask.contains(ImageOperands::VOLATILE_TEXEL);
            }
            Operand::IdMemorySemantics(id) => {
                is_volatile |= module.constant(id).unwrap_or(0) & MemorySemantics::VOLATILE.bits() != 0;
            }
            _ => {}
        }
    }
    for accessed in ids(inst).take(if inst.class.opcode == Op::CopyMemory { 2 } else { 1 }) {
        if is_coherent {
            qualify(module, accessed, Decoration::Coherent, facts);
        }
        if is_volatile {
            qualify(module, accessed, Decoration::Volatile, facts);
        }
    }
}

/// Gives a qualifier to the variables that a pointer or an image may come from.
fn qualify(module: &Index, accessed: u32, qualifier: Decoration, facts: &mut Facts) {
    for variable in module.roots(accessed) {
        let (Some(subject), Some(memory)) = (subject(module, variable), memory_of(module, variable)) else {
            continue;
        };
        // Workgroup memory is coherent anyway.
        if memory != MemorySemantics::WORKGROUP_MEMORY || qualifier == Decoration::Volatile {
            facts.add(&subject, format!("{qualifier:?}"));
        }
    }
}
