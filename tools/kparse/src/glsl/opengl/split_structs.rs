//! Takes the samplers out of structs, since no buffer can hold one.
//!
//! Each becomes a variable or a parameter of its own. Those in an array of structs become an array:
//!
//! ```text
//! struct Light { vec3 color; sampler2D shadow; };     struct Light { vec3 color; };
//! uniform Light lights[4];                            uniform Light lights[4];
//!                                                     uniform sampler2D lights.shadow[4];
//! lights[i].shadow                                    lights.shadow[i]
//! ```

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span};
use rspirv::spirv::{Op as Opcode, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::listing::{Instruction, Listing};
use crate::spirv::binary::Id;
use kiln_build::Result;

const HANDLE_CLASS: u32 = StorageClass::UniformConstant as u32;

/// Leaves no struct that holds a sampler or an image. `locate` finds a line of a file, for an error.
pub fn split_structs(listing: &mut Listing, locate: impl Fn(&str, u32) -> Span) -> Result<()> {
    let mut splitter = Splitter { listing, pointers: FxHashMap::default() };
    splitter.split_variables();
    if splitter.pointers.is_empty()
        && !splitter.listing.code.iter().any(|inst| splitter.mixed_pointee(inst).is_some())
    {
        return Ok(());
    }
    for inst in std::mem::take(&mut splitter.listing.code) {
        if let Err(error) = splitter.split_instruction(inst) {
            let line = listing.last_line().map(|(file, line)| locate(&file, line));
            return Err(error.at(line.unwrap_or_default()));
        }
    }
    splitter.remove_members();
    Ok(())
}

struct Splitter<'l> {
    listing: &'l mut Listing,
    /// The pointers to mixed types: structs that hold a handle, and arrays of those.
    pointers: FxHashMap<Id, Split>,
}

/// What a pointer to a mixed type has become. Its own id goes on pointing at the data, if there is any.
#[derive(Clone)]
struct Split {
    pointee: Id,
    /// A pointer for each of the type's handles, with the members that lead to it.
    handles: Vec<(Vec<u32>, Id)>,
}

/// A sampler or an image in a type.
struct Handle {
    /// The members that lead to it.
    path: Vec<u32>,
    /// Their names, each after a dot.
    suffix: String,
    /// With all the arrays that lie on the way.
    ty: Id,
}

impl Splitter<'_> {
    fn split_variables(&mut self) {
        let mixed = self.listing.globals.iter().filter_map(|inst| Some((inst.id, self.mixed_pointee(inst)?)));
        let mut emptied = FxHashSet::default();
        for (variable, pointee) in mixed.collect::<Vec<_>>() {
            self.split_pointer(variable, pointee, |listing, _, ty| {
                listing.declare(Opcode::Variable, ty, vec![HANDLE_CLASS])
            });
            if !self.has_data(pointee) {
                emptied.insert(variable);
            }
        }
        self.listing.globals.retain(|inst| {
            let is_about = matches!(inst.op, Opcode::Name | Opcode::Decorate);
            !emptied.contains(if is_about { &inst.operands[0] } else { &inst.id })
        });
    }

    /// Has `make` give a pointer for each handle in `pointee`, from its position and the pointer's type.
    fn split_pointer(&mut self, id: Id, pointee: Id, mut make: impl FnMut(&mut Listing, usize, Id) -> Id) {
        let mut handles = Vec::new();
        for (position, handle) in self.handles(pointee).into_iter().enumerate() {
            let ty = self.listing.declare(Opcode::TypePointer, 0, vec![HANDLE_CLASS, handle.ty]);
            let pointer = make(self.listing, position, ty);
            let name = self.listing.name(id, None);
            if !name.is_empty() {
                self.listing.set_name(pointer, format!("{name}{}", handle.suffix));
            }
            handles.push((handle.path, pointer));
        }
        self.pointers.insert(id, Split { pointee, handles });
    }

    /// Appends what stands for `inst` to the code.
    fn split_instruction(&mut self, mut inst: Instruction) -> Result<()> {
        let base = inst.operands.first().and_then(|id| self.pointers.get(id)).cloned();
        match (inst.op, base, self.mixed_pointee(&inst)) {
            (Opcode::FunctionParameter, _, Some(pointee)) => {
                let id = inst.id;
                if self.has_data(pointee) {
                    self.listing.code.push(inst);
                }
                self.split_pointer(id, pointee, |listing, _, ty| {
                    append(listing, Opcode::FunctionParameter, ty, Vec::new())
                });
            }
            (Opcode::AccessChain, Some(base), _) => self.split_chain(inst, &base),
            (Opcode::FunctionCall, ..) => {
                inst.operands = inst.operands.iter().flat_map(|&id| self.arguments(id)).collect();
                self.listing.code.push(inst);
            }
            (Opcode::Load, Some(base), _) => {
                let name = self.listing.name(self.listing.innermost_element(base.pointee).id, None);
                let message = format!("`{name}` holds a sampler, so it cannot be copied or compared");
                return Err(Diagnostic::error(E0421, message));
            }
            _ => self.listing.code.push(inst),
        }
        Ok(())
    }

    fn arguments(&self, id: Id) -> Vec<Id> {
        let Some(split) = self.pointers.get(&id) else { return vec![id] };
        let data = self.has_data(split.pointee).then_some(id);
        data.into_iter().chain(split.handles.iter().map(|&(_, pointer)| pointer)).collect()
    }

    /// The data takes all the indices, with its members renumbered. A handle takes those of the arrays.
    fn split_chain(&mut self, mut chain: Instruction, base: &Split) {
        let (mut path, mut elements) = (Vec::new(), Vec::new());
        let mut ty = base.pointee;
        for index in &mut chain.operands[1..] {
            let whole = self.listing.declaration(ty).clone();
            if whole.op != Opcode::TypeStruct {
                elements.push(*index);
                ty = whole.operands[0];
                continue;
            }
            let constant = self.listing.declaration(*index).clone();
            let member = constant.operands[0];
            *index =
                self.listing.declare(Opcode::Constant, constant.ty, vec![self.data_index(&whole, member)]);
            path.push(member);
            ty = whole.operands[member as usize];
        }

        let reached = base.handles.iter().filter(|(members, _)| members.starts_with(&path));
        let chains: Vec<Vec<u32>> =
            reached.map(|&(_, pointer)| [&[pointer], &elements[..]].concat()).collect();
        if self.listing.is_handle(ty) {
            self.listing.code.push(Instruction { operands: chains[0].clone(), ..chain });
            return;
        }
        if !chains.is_empty() {
            self.split_pointer(chain.id, ty, |listing, position, ty| {
                append(listing, Opcode::AccessChain, ty, chains[position].clone())
            });
        }
        if self.has_data(ty) {
            self.listing.code.push(chain);
        }
    }

    /// Leaves each struct only its data.
    fn remove_members(&mut self) {
        let mut globals = std::mem::take(&mut self.listing.globals);
        globals.retain_mut(|inst| match inst.op {
            Opcode::TypeStruct => {
                inst.operands.retain(|&member| self.has_data(member));
                true
            }
            Opcode::MemberName | Opcode::MemberDecorate => {
                let (whole, member) = (self.listing.declaration(inst.operands[0]), inst.operands[1]);
                inst.operands[1] = self.data_index(whole, member);
                self.has_data(whole.operands[member as usize])
            }
            _ => true,
        });
        self.listing.globals = globals;
    }

    /// Where a member lies once the struct has only its data.
    fn data_index(&self, whole: &Instruction, member: u32) -> u32 {
        whole.operands[..member as usize].iter().filter(|&&earlier| self.has_data(earlier)).count() as u32
    }

    /// What the result of `inst` points at, if that is a mixed type.
    fn mixed_pointee(&self, inst: &Instruction) -> Option<Id> {
        let pointee = self.listing.pointee(inst.ty)?;
        (!self.listing.is_handle(pointee) && self.has_leaf(pointee, true)).then_some(pointee)
    }

    fn has_data(&self, ty: Id) -> bool {
        self.has_leaf(ty, false)
    }

    fn has_leaf(&self, ty: Id, is_handle: bool) -> bool {
        match self.listing.innermost_element(ty) {
            whole if whole.op == Opcode::TypeStruct => {
                whole.operands.iter().any(|&member| self.has_leaf(member, is_handle))
            }
            _ => self.listing.is_handle(ty) == is_handle,
        }
    }

    /// In the order of their declarations.
    fn handles(&mut self, ty: Id) -> Vec<Handle> {
        if self.listing.is_handle(ty) {
            return vec![Handle { path: Vec::new(), suffix: String::new(), ty }];
        }
        let whole = self.listing.declaration(ty).clone();
        let mut handles = Vec::new();
        match whole.op {
            Opcode::TypeArray => {
                for handle in self.handles(whole.operands[0]) {
                    let ty = self.listing.declare(Opcode::TypeArray, 0, vec![handle.ty, whole.operands[1]]);
                    handles.push(Handle { ty, ..handle });
                }
            }
            Opcode::TypeStruct => {
                for (member, &part) in (0..).zip(&whole.operands) {
                    for mut handle in self.handles(part) {
                        handle.path.insert(0, member);
                        handle.suffix = format!(".{}{}", self.listing.name(ty, Some(member)), handle.suffix);
                        handles.push(handle);
                    }
                }
            }
            _ => {}
        }
        handles
    }
}

/// Appends an instruction to the code, and gives its result.
fn append(listing: &mut Listing, op: Opcode, ty: Id, operands: Vec<u32>) -> Id {
    let id = listing.new_id();
    listing.code.push(Instruction { op, ty, id, operands });
    id
}
