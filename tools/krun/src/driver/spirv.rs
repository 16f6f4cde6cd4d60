//! The little that a driver has to know of a SPIR-V file.

use rspirv::spirv::{Capability, ExecutionModel, Op};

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
                    let name =
                        std::ffi::CStr::from_bytes_until_nul(bytemuck::cast_slice(name)).unwrap_or_default();
                    entry_points.extend(
                        ExecutionModel::from_u32(*model).map(|model| (model, name.to_string_lossy().into())),
                    );
                }
                _ => {}
            }
        }
        if last != Some(Op::FunctionEnd) {
            return Err(not_spirv("it does not end with a function"));
        }
        Ok(Spirv { words, capabilities, entry_points })
    }
}
