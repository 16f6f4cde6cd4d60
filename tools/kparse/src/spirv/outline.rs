//! Sorts a module's instructions: who defines each id, its name and decorations, and the functions' blocks.

use super::left_out;
use rspirv::spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op as Opcode, StorageClass};
use rustc_hash::FxHashMap;

use super::binary::{self, Id, Inst};
use super::{damaged, hints, unsupported};
use kiln_build::Result;

/// An id, or one member of a struct type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target(pub Id, pub Option<u32>);

impl From<Id> for Target {
    fn from(id: Id) -> Target {
        Target(id, None)
    }
}

#[derive(Default)]
pub struct Outline<'w> {
    definitions: FxHashMap<Id, &'w Inst<'w>>,
    names: FxHashMap<Target, String>,
    /// Each is the decoration's number, and then its operands.
    decorations: FxHashMap<Target, Vec<&'w [u32]>>,
    /// The name of each extended instruction set.
    sets: FxHashMap<Id, String>,
    pub entry_points: Vec<&'w Inst<'w>>,
    /// By the entry point's function.
    pub modes: FxHashMap<Id, Vec<&'w Inst<'w>>>,
    /// Types, constants and global variables.
    pub declarations: Vec<&'w Inst<'w>>,
    /// The width of each float type.
    pub float_widths: Vec<u32>,
    pub functions: Vec<Function<'w>>,
    function_positions: FxHashMap<Id, usize>,
}

pub struct Function<'w> {
    pub header: &'w Inst<'w>,
    pub params: Vec<&'w Inst<'w>>,
    /// The first is where it starts. An import has none.
    pub blocks: Vec<Block<'w>>,
}

pub struct Block<'w> {
    pub id: Id,
    /// Without the merge and the terminator.
    pub insts: &'w [Inst<'w>],
    pub merge: Option<&'w Inst<'w>>,
    pub terminator: &'w Inst<'w>,
}

impl<'w> Outline<'w> {
    pub fn new(insts: &'w [Inst<'w>]) -> Result<Outline<'w>> {
        let mut outline = Outline::default();
        for inst in insts.iter().filter(|inst| inst.id != 0) {
            if outline.definitions.insert(inst.id, inst).is_some() {
                return Err(inst.blame(damaged(format!("%{} is defined twice", inst.id))));
            }
        }
        let mut rest = insts;
        while let Some((inst, after)) = rest.split_first() {
            rest = match inst.op {
                Opcode::Function => outline.add_function(inst, after),
                _ => outline.add(inst).map(|()| after),
            }
            .map_err(|error| inst.blame(error))?;
        }
        if !insts.iter().any(|inst| inst.op == Opcode::MemoryModel) {
            return Err(damaged("it has no `OpMemoryModel`"));
        }
        Ok(outline)
    }

    pub fn definition(&self, id: Id) -> Result<&'w Inst<'w>> {
        self.definitions.get(&id).copied().ok_or_else(|| damaged(format!("%{id} is never defined")))
    }

    pub fn function(&self, id: Id) -> Result<&Function<'w>> {
        let position =
            self.function_positions.get(&id).ok_or_else(|| damaged(format!("%{id} is no function")))?;
        Ok(&self.functions[*position])
    }

    /// The type that a pointer type points at.
    pub fn pointee(&self, ty: Id) -> Result<Id> {
        match self.definition(ty)? {
            pointer if pointer.op == Opcode::TypePointer => pointer.word(1),
            _ => Err(damaged(format!("%{ty} is no pointer type"))),
        }
    }

    /// The storage class, if `ty` is a pointer type.
    pub fn pointer_class(&self, ty: Id) -> Option<StorageClass> {
        let pointer = self.definition(ty).ok().filter(|ty| ty.op == Opcode::TypePointer)?;
        StorageClass::from_u32(pointer.word(0).ok()?)
    }

    pub fn is_address(&self, ty: Id) -> bool {
        self.pointer_class(ty) == Some(StorageClass::PhysicalStorageBuffer)
    }

    /// The type `ty` without the arrays around it.
    pub fn innermost_element(&self, ty: Id) -> Result<&'w Inst<'w>> {
        let mut inner = self.definition(ty)?;
        for _ in 0..kiln_ir::limits::NESTING {
            if !matches!(inner.op, Opcode::TypeArray | Opcode::TypeRuntimeArray) {
                break;
            }
            inner = self.definition(inner.word(0)?)?;
        }
        Ok(inner)
    }

    /// Never empty.
    pub fn name(&self, target: impl Into<Target>) -> Option<&str> {
        self.names.get(&target.into()).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Whether the source declared it without a name, as opposed to names having been stripped.
    pub fn is_anonymous(&self, id: Id) -> bool {
        self.names.get(&id.into()).is_some_and(String::is_empty)
    }

    /// The operands of a decoration, if the target has it.
    pub fn decoration(&self, target: impl Into<Target>, decoration: Decoration) -> Option<&'w [u32]> {
        let all = self.decorations.get(&target.into())?;
        all.iter().find(|words| words[0] == decoration as u32).map(|words| &words[1..])
    }

    pub fn has(&self, target: impl Into<Target>, decoration: Decoration) -> bool {
        self.decoration(target, decoration).is_some()
    }

    pub fn is_decorated(&self, id: Id) -> bool {
        self.decorations.contains_key(&id.into())
    }

    /// The target and the number of every decoration, in no order.
    pub fn all_decorations(&self) -> impl Iterator<Item = (Target, u32)> {
        self.decorations.iter().flat_map(|(&target, all)| all.iter().map(move |words| (target, words[0])))
    }

    /// The name of the set that an `OpExtInst` is from.
    pub fn instruction_set(&self, inst: &Inst) -> Result<&str> {
        let set = inst.word(0)?;
        self.sets
            .get(&set)
            .map(String::as_str)
            .ok_or_else(|| damaged(format!("%{set} is no instruction set")))
    }

    /// The only operand of a decoration.
    pub fn number(&self, target: impl Into<Target>, decoration: Decoration) -> Option<u32> {
        self.decoration(target, decoration)?.first().copied()
    }

    /// The instructions of all blocks, without merges and terminators.
    pub fn code(&self) -> impl Iterator<Item = (&Function<'w>, &'w Inst<'w>)> {
        self.functions.iter().flat_map(|function| function.code().map(move |inst| (function, inst)))
    }

    fn add(&mut self, inst: &'w Inst<'w>) -> Result<()> {
        match inst.op {
            Opcode::Capability if inst.word(0)? == Capability::Kernel as u32 => {
                return Err(unsupported("reading OpenCL's SPIR-V (the `Kernel` capability)"));
            }
            Opcode::MemoryModel => check_memory_model(inst)?,
            Opcode::ExtInstImport => drop(self.sets.insert(inst.id, binary::string(inst.operands).0)),
            Opcode::EntryPoint => self.entry_points.push(inst),
            Opcode::ExecutionMode | Opcode::ExecutionModeId => {
                self.modes.entry(inst.word(0)?).or_default().push(inst)
            }
            Opcode::Name => drop(self.names.insert(inst.word(0)?.into(), binary::string(inst.rest(1)).0)),
            Opcode::MemberName => {
                let [id, member] = inst.words()?;
                self.names.insert(Target(id, Some(member)), binary::string(inst.rest(2)).0);
            }
            Opcode::Decorate | Opcode::DecorateId | Opcode::DecorateString => {
                let [id, _] = inst.words()?;
                self.decorations.entry(id.into()).or_default().push(inst.rest(1));
            }
            Opcode::MemberDecorate | Opcode::MemberDecorateString | Opcode::MemberDecorateIdEXT => {
                let [id, member, _] = inst.words()?;
                self.decorations.entry(Target(id, Some(member))).or_default().push(inst.rest(2));
            }
            Opcode::GroupDecorate => {
                self.apply_group(inst.word(0)?, inst.rest(1).iter().map(|&id| id.into()));
            }
            Opcode::GroupMemberDecorate => {
                let (members, _) = inst.rest(1).as_chunks();
                self.apply_group(inst.word(0)?, members.iter().map(|&[id, member]| Target(id, Some(member))));
            }
            Opcode::Nop
            | Opcode::Capability
            | Opcode::Extension
            | Opcode::String
            | Opcode::Source
            | Opcode::SourceContinued
            | Opcode::SourceExtension
            | Opcode::ModuleProcessed
            | Opcode::Line
            | Opcode::NoLine
            | Opcode::DecorationGroup
            | Opcode::TypeForwardPointer => {}
            Opcode::ExtInst | Opcode::ExtInstWithForwardRefsKHR => self.skip_extended(inst)?,
            Opcode::TypeFloat => {
                // One with an encoding has no arithmetic.
                self.float_widths.extend(Some(inst.word(0)?).filter(|_| inst.operands.len() == 1));
                self.declarations.push(inst);
            }
            op if inst.id != 0 && op != Opcode::Label => self.declarations.push(inst),
            op if format!("{op:?}").contains("Graph") => return Err(left_out::instruction(op)),
            op => return Err(damaged(format!("`Op{op:?}` stands outside any function"))),
        }
        Ok(())
    }

    /// Outside blocks, only what is a hint can be an extended instruction.
    fn skip_extended(&self, inst: &Inst) -> Result<()> {
        match self.instruction_set(inst)? {
            name if hints::has_instruction_set(name) => Ok(()),
            name => Err(unsupported(format!("the instruction set `{name}` outside a block"))),
        }
    }

    fn apply_group(&mut self, group: Id, targets: impl Iterator<Item = Target>) {
        let mut decorations = self.decorations.get(&group.into()).cloned().unwrap_or_default();
        decorations.sort_by_key(|words| words[0]);
        decorations.dedup_by_key(|words| words[0]);
        targets
            .for_each(|target| self.decorations.entry(target).or_default().extend_from_slice(&decorations));
    }

    /// Gives what follows the function.
    fn add_function(&mut self, header: &'w Inst<'w>, mut rest: &'w [Inst<'w>]) -> Result<&'w [Inst<'w>]> {
        let mut function = Function { header, params: Vec::new(), blocks: Vec::new() };
        loop {
            let inst = rest.split_off_first().ok_or_else(|| damaged("the file ends within a function"))?;
            match inst.op {
                Opcode::FunctionEnd => break,
                Opcode::Line | Opcode::NoLine | Opcode::Nop => {}
                Opcode::ExtInst => self.skip_extended(inst)?,
                Opcode::FunctionParameter if function.blocks.is_empty() => function.params.push(inst),
                Opcode::Label => {
                    function.blocks.push(block(inst.id, &mut rest).map_err(|error| inst.blame(error))?)
                }
                op => return Err(inst.blame(damaged(format!("`Op{op:?}` stands outside any block")))),
            }
        }
        self.function_positions.insert(header.id, self.functions.len());
        self.functions.push(function);
        Ok(rest)
    }
}

impl<'w> Function<'w> {
    pub fn code(&self) -> impl Iterator<Item = &'w Inst<'w>> {
        self.blocks.iter().flat_map(|block| block.insts)
    }
}

/// The IR's memory model is at least as strong as each of those that shaders have.
fn check_memory_model(inst: &Inst) -> Result<()> {
    match inst.known(0, AddressingModel::from_u32)? {
        AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64 => {}
        other => return Err(unsupported(format!("the addressing model `{other:?}`"))),
    }
    match inst.known(1, MemoryModel::from_u32)? {
        MemoryModel::Simple | MemoryModel::GLSL450 | MemoryModel::Vulkan => Ok(()),
        other => Err(unsupported(format!("the memory model `{other:?}`"))),
    }
}

/// Takes a block off the front of `rest`.
fn block<'w>(id: Id, rest: &mut &'w [Inst<'w>]) -> Result<Block<'w>> {
    let is_border = |op| matches!(op, Opcode::Label | Opcode::Function | Opcode::FunctionEnd);
    let end = rest
        .iter()
        .position(|inst| rspirv::grammar::reflect::is_block_terminator(inst.op) || is_border(inst.op));
    let end = end
        .filter(|&end| !is_border(rest[end].op))
        .ok_or_else(|| damaged(format!("block %{id} never ends")))?;
    let (mut insts, terminator) = (&rest[..end], &rest[end]);
    *rest = &rest[end + 1..];
    while let [before @ .., Inst { op: Opcode::Line | Opcode::NoLine, .. }] = insts {
        insts = before;
    }
    let merge = insts.last().filter(|last| matches!(last.op, Opcode::SelectionMerge | Opcode::LoopMerge));
    Ok(Block { id, insts: &insts[..insts.len() - usize::from(merge.is_some())], merge, terminator })
}
