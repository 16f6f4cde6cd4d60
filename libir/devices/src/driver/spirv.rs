//! The little that a driver has to know of a SPIR-V file.

use std::collections::HashMap;

use kiln_ir::Scalar;
use rspirv::spirv::{Capability, Decoration, ExecutionModel, Op};

use super::Code;
use crate::error::{self, Result};

const HEADER_WORDS: usize = 5;

pub struct Spirv {
    pub words: Vec<u32>,
    /// By name.
    pub capabilities: Vec<String>,
    pub entry_points: Vec<(ExecutionModel, String)>,
}

impl Spirv {
    /// Drivers crash on a file that is cut short, so that much is checked.
    pub fn read(code: &[u8]) -> Result<Spirv> {
        let not_spirv = |reason: &str| error::bad_data(format!("the code is not SPIR-V: {reason}"));
        let words = ash::util::read_spv(&mut std::io::Cursor::new(code))
            .map_err(|error| not_spirv(&error.to_string()))?;
        let (mut capabilities, mut entry_points) = (Vec::new(), Vec::new());
        let (mut rest, mut last) = (words.get(HEADER_WORDS..).unwrap_or_default(), None);
        while let Some(&first) = rest.first() {
            let Some(([_, operands @ ..], after)) = rest.split_at_checked(first as usize >> 16) else {
                return Err(not_spirv("an instruction has a wrong length"));
            };
            (rest, last) = (after, Op::from_u32(first & 0xffff));
            match (last, operands) {
                (Some(Op::Capability), &[number]) => {
                    capabilities.extend(Capability::from_u32(number).map(|known| format!("{known:?}")))
                }
                (Some(Op::EntryPoint), [model, _, name @ ..]) => {
                    entry_points.extend(ExecutionModel::from_u32(*model).map(|model| (model, text(name))));
                }
                _ => {}
            }
        }
        if last != Some(Op::FunctionEnd) {
            return Err(not_spirv("it does not end with a function"));
        }
        Ok(Spirv { words, capabilities, entry_points })
    }

    /// Reads `code`, and makes what `-D` says the defaults of its specialisation constants.
    pub fn specialized(code: &Code) -> Result<Spirv> {
        let mut spirv = Spirv::read(code.bytes)?;
        let (mut names, mut numbers, mut types) = (HashMap::new(), HashMap::new(), HashMap::new());
        let mut rest = &mut spirv.words[HEADER_WORDS..];
        while let Some([first, operands @ ..]) =
            rest.first().map(|&first| first as usize >> 16).and_then(|length| rest.split_off_mut(..length))
        {
            match (Op::from_u32(*first & 0xffff), operands) {
                (Some(Op::Name), [id, name @ ..]) => names.extend([(*id, text(name))]),
                (Some(Op::Decorate), &mut [id, decoration, number])
                    if decoration == Decoration::SpecId as u32 =>
                {
                    numbers.insert(id, number);
                }
                (
                    Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse),
                    [ty, id, value @ ..],
                ) => {
                    let (Some(&scalar), Some(&number)) = (types.get(ty), numbers.get(id)) else { continue };
                    let name = names.get(id).map_or("", String::as_str);
                    let Some(bits) = code.define_for(name, Some(number), scalar)? else { continue };
                    if scalar == Scalar::Bool {
                        let op = if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
                        *first = *first & !0xffff | op as u32;
                    }
                    value.iter_mut().zip([bits, bits >> 32]).for_each(|(word, bits)| *word = bits as u32);
                }
                (Some(op), [id, operands @ ..]) => {
                    types.extend(scalar_type(op, operands).map(|scalar| (*id, scalar)))
                }
                _ => {}
            }
        }
        Ok(spirv)
    }
}

fn text(words: &[u32]) -> String {
    std::ffi::CStr::from_bytes_until_nul(bytemuck::cast_slice(words))
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

/// The scalar that an instruction declares, from the operands after its id.
fn scalar_type(op: Op, operands: &[u32]) -> Option<Scalar> {
    Some(match (op, operands) {
        (Op::TypeBool, _) => Scalar::Bool,
        (Op::TypeInt, &[bits, sign]) => Scalar::integer_of(bits, sign != 0)?,

        (Op::TypeFloat, [16]) => Scalar::F16,
        (Op::TypeFloat, [32]) => Scalar::F32,
        (Op::TypeFloat, [64]) => Scalar::F64,
        _ => return None,
    })
}
