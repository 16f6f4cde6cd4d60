//! glslang's SPIR-V as a list of instructions that can be edited.

use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};
use rustc_hash::FxHashMap;

use super::respell::PREFIX;
use crate::spirv::binary::{self, Id};
use kiln_build::Result;

/// Where the header has the bound of the ids.
const BOUND: usize = 3;

#[derive(Clone)]
pub struct Instruction {
    pub op: Opcode,
    /// The result's type, or 0.
    pub ty: Id,
    /// The result, or 0.
    pub id: Id,
    pub operands: Vec<u32>,
}

impl Instruction {
    /// One without a result.
    pub fn new(op: Opcode, operands: Vec<u32>) -> Instruction {
        Instruction { op, ty: 0, id: 0, operands }
    }

    pub fn decoration(target: Id, decoration: Decoration, number: u32) -> Instruction {
        Instruction::new(Opcode::Decorate, vec![target, decoration as u32, number])
    }

    pub fn name(target: Id, name: &str) -> Instruction {
        Instruction::new(Opcode::Name, [vec![target], string_words(name)].concat())
    }

    /// The storage class, if this is a variable.
    pub fn class(&self) -> Option<StorageClass> {
        (self.op == Opcode::Variable).then(|| StorageClass::from_u32(self.operands[0])).flatten()
    }
}

/// A module. It comes straight from glslang, so its instructions are well formed.
pub struct Listing {
    header: [u32; 5],
    /// All before the first function. The reader needs no order but that an id is declared before its use.
    pub globals: Vec<Instruction>,
    pub code: Vec<Instruction>,
    /// A copy of each of `globals` that has a result, as it was at first.
    declarations: FxHashMap<Id, Instruction>,
    /// Of ids, and of their members.
    names: FxHashMap<(Id, Option<u32>), String>,
}

impl Listing {
    /// Gives each name back the spelling that the source has.
    pub fn decode(bytes: &[u8]) -> Result<Listing> {
        let words = binary::words(bytes)?;
        let own = |inst: &binary::Inst| Instruction {
            op: inst.op,
            ty: inst.ty,
            id: inst.id,
            operands: inst.operands.into(),
        };
        let mut globals: Vec<Instruction> = binary::instructions(&words)?.iter().map(own).collect();
        let first_function = globals.iter().position(|inst| inst.op == Opcode::Function);
        let code = globals.split_off(first_function.unwrap_or(globals.len()));

        let mut names = FxHashMap::default();
        for inst in &mut globals {
            let (member, start) = match inst.op {
                Opcode::Name => (None, 1),
                Opcode::MemberName => (Some(inst.operands[1]), 2),
                _ => continue,
            };
            let name = binary::string(&inst.operands[start..]).0.replace(PREFIX, "");
            inst.operands.splice(start.., string_words(&name));
            names.insert((inst.operands[0], member), name);
        }
        let declarations =
            globals.iter().filter(|inst| inst.id != 0).map(|inst| (inst.id, inst.clone())).collect();
        let header = *words.first_chunk().expect("a module has a header");
        Ok(Listing { header, globals, code, declarations, names })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut words = self.header.to_vec();
        for inst in self.globals.iter().chain(&self.code) {
            let start = words.len();
            words.push(inst.op as u32);
            words.extend([inst.ty, inst.id].into_iter().filter(|&id| id != 0));
            words.extend(&inst.operands);
            words[start] |= ((words.len() - start) as u32) << 16;
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// A type, a constant or a global variable.
    pub fn declaration(&self, id: Id) -> &Instruction {
        &self.declarations[&id]
    }

    /// What the pointer type `ty` points at.
    pub fn pointee(&self, ty: Id) -> Option<Id> {
        let pointer = self.declarations.get(&ty).filter(|it| it.op == Opcode::TypePointer)?;
        Some(pointer.operands[1])
    }

    /// `ty` without the arrays around it.
    pub fn innermost_element(&self, ty: Id) -> &Instruction {
        match self.declaration(ty) {
            array if matches!(array.op, Opcode::TypeArray | Opcode::TypeRuntimeArray) => {
                self.innermost_element(array.operands[0])
            }
            other => other,
        }
    }

    /// Whether `ty` is a sampler or an image, or an array of them.
    pub fn is_handle(&self, ty: Id) -> bool {
        matches!(self.innermost_element(ty).op, Opcode::TypeImage | Opcode::TypeSampledImage)
    }

    /// The name of an id or of its member; empty if there is none.
    pub fn name(&self, id: Id, member: Option<u32>) -> &str {
        self.names.get(&(id, member)).map_or("", String::as_str)
    }

    /// Names an id that has no name.
    pub fn set_name(&mut self, id: Id, name: String) {
        self.globals.push(Instruction::name(id, &name));
        self.names.insert((id, None), name);
    }

    /// The file and the line that the code has come to.
    pub fn last_line(&self) -> Option<(String, u32)> {
        let line = self.code.iter().rfind(|inst| inst.op == Opcode::Line)?;
        Some((binary::string(&self.declaration(line.operands[0]).operands).0, line.operands[1]))
    }

    /// An id that nothing has yet.
    pub fn new_id(&mut self) -> Id {
        self.header[BOUND] += 1;
        self.header[BOUND] - 1
    }

    /// Adds a type, a constant or a global variable.
    pub fn declare(&mut self, op: Opcode, ty: Id, operands: Vec<u32>) -> Id {
        let id = self.new_id();
        let inst = Instruction { op, ty, id, operands };
        self.declarations.insert(id, inst.clone());
        self.globals.push(inst);
        id
    }
}

fn string_words(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}
