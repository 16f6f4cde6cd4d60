//! The resources of a SPIR-V module, by its decorations.

use std::collections::{BTreeMap, HashMap};

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};

use crate::interface::{Kind, OPEN_ELEMENTS, Resource, Scalar};

pub fn resources(bytes: &[u8]) -> Result<Vec<Resource>, String> {
    let module = rspirv::dr::load_bytes(bytes).map_err(|cause| format!("rspirv: {cause}"))?;
    let definitions =
        module.types_global_values.iter().filter_map(|inst| Some((inst.result_id?, inst))).collect();
    let reader = Reader { module: &module, definitions };
    let variables = module.types_global_values.iter().filter(|inst| inst.class.opcode == Op::Variable);
    Ok(variables.filter_map(|variable| reader.resource(variable)).collect())
}

struct Reader<'m> {
    module: &'m Module,
    definitions: HashMap<u32, &'m Instruction>,
}

/// How the matrices in a member are stored.
#[derive(Clone, Copy, Default)]
struct Matrices {
    stride: u32,
    is_row_major: bool,
}

impl<'m> Reader<'m> {
    fn resource(&self, variable: &Instruction) -> Option<Resource> {
        let id = variable.result_id?;
        let (mut ty, mut count) = (self.part(self.definitions[&variable.result_type?], 1), 1);
        if ty.class.opcode == Op::TypeArray {
            (ty, count) = (self.part(ty, 0), self.length(ty));
        }
        let kind = match (variable.operands[0].unwrap_storage_class(), ty.class.opcode) {
            (StorageClass::UniformConstant, Op::TypeSampledImage) => Kind::CombinedSampler,
            (StorageClass::UniformConstant, Op::TypeSampler) => Kind::Sampler,
            (StorageClass::UniformConstant, _) => Kind::Texture,
            (StorageClass::Uniform, _) if self.decoration(ty, None, Decoration::Block).is_some() => {
                Kind::Uniform
            }
            (StorageClass::Uniform | StorageClass::StorageBuffer, _) => Kind::Storage,
            (StorageClass::PushConstant, _) => Kind::PushConstants,
            _ => return None,
        };
        let mut scalars = BTreeMap::new();
        self.flatten(ty, 0, Matrices::default(), &mut Vec::new(), &mut scalars);
        let number = |decoration| self.decoration(variable, None, decoration).unwrap_or(0);
        let mut code = self.module.functions.iter().flat_map(|function| function.all_inst_iter());
        Some(Resource {
            name: self.name(id, None),
            kind,
            slot: (number(Decoration::DescriptorSet), number(Decoration::Binding)),
            count,
            scalars,
            is_used: code.any(|inst| inst.operands.contains(&Operand::IdRef(id))),
        })
    }

    fn flatten(
        &self,
        ty: &Instruction,
        offset: u32,
        matrices: Matrices,
        path: &mut Vec<String>,
        scalars: &mut BTreeMap<u32, Scalar>,
    ) {
        let literal = |index: usize| ty.operands[index].unwrap_literal_bit32();
        let bytes = |scalar: &Instruction| scalar.operands[0].unwrap_literal_bit32() / 8;
        let mut repeat = |part, count: u32, stride: u32, start: u32| {
            (0..count).for_each(|index| self.flatten(part, start + index * stride, matrices, path, scalars));
        };
        match ty.class.opcode {
            Op::TypeVector => repeat(self.part(ty, 0), literal(1), bytes(self.part(ty, 0)), offset),
            Op::TypeMatrix => {
                let (column, scalar) = (self.part(ty, 0), self.part(self.part(ty, 0), 0));
                let steps = (matrices.stride, bytes(scalar));
                let (across, down) = if matrices.is_row_major { (steps.1, steps.0) } else { steps };
                let rows = column.operands[1].unwrap_literal_bit32();
                (0..literal(1)).for_each(|index| repeat(scalar, rows, down, offset + index * across));
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let stride = self.decoration(ty, None, Decoration::ArrayStride).unwrap_or(0);
                repeat(self.part(ty, 0), self.length(ty), stride, offset);
            }
            Op::TypeStruct => {
                for member in 0..ty.operands.len() as u32 {
                    let decoration = |decoration| self.decoration(ty, Some(member), decoration);
                    let stride = decoration(Decoration::MatrixStride).unwrap_or(0);
                    let matrices =
                        Matrices { stride, is_row_major: decoration(Decoration::RowMajor).is_some() };
                    let offset = offset + decoration(Decoration::Offset).unwrap_or(0);
                    path.push(self.name(ty.result_id.unwrap_or(0), Some(member)));
                    self.flatten(self.part(ty, member as usize), offset, matrices, path, scalars);
                    path.pop();
                }
            }
            Op::TypeFloat | Op::TypeInt => {
                let letter =
                    if ty.class.opcode == Op::TypeFloat { 'f' } else { ['u', 'i'][literal(1) as usize] };
                scalars.insert(offset, Scalar { ty: format!("{letter}{}", literal(0)), path: path.clone() });
            }
            _ => {}
        }
    }

    fn part(&self, ty: &Instruction, operand: usize) -> &'m Instruction {
        self.definitions[&ty.operands[operand].unwrap_id_ref()]
    }

    fn length(&self, array: &Instruction) -> u32 {
        match array.operands.get(1).map(|_| &self.part(array, 1).operands[0]) {
            Some(&Operand::LiteralBit32(length)) => length,
            _ => OPEN_ELEMENTS,
        }
    }

    /// The decoration's number, or 0 if it has none.
    fn decoration(&self, target: &Instruction, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        let about = about(&self.module.annotations, target.result_id?, member);
        let found =
            about.into_iter().find(|operands| operands.first() == Some(&Operand::Decoration(decoration)))?;
        Some(found.get(1).map_or(0, Operand::unwrap_literal_bit32))
    }

    fn name(&self, id: u32, member: Option<u32>) -> String {
        let names = about(&self.module.debug_names, id, member);
        let name = names.into_iter().find_map(|operands| match operands {
            [Operand::LiteralString(name)] => Some(name.clone()),
            _ => None,
        });
        name.unwrap_or_default()
    }
}

/// The remaining operands of each instruction that starts with this id and member.
fn about(insts: &[Instruction], id: u32, member: Option<u32>) -> Vec<&[Operand]> {
    let start: Vec<_> = [Operand::IdRef(id)].into_iter().chain(member.map(Operand::LiteralBit32)).collect();
    insts.iter().filter_map(|inst| inst.operands.strip_prefix(&start[..])).collect()
}
