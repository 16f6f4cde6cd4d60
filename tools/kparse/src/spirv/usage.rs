//! What must be known of an id's uses before it can be declared.

use super::selected::Selection;
use rspirv::spirv::{Op as Opcode, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::binary::{Id, Inst};
use super::outline::Outline;
use super::specialization::Specialization;

#[derive(Default)]
pub struct Usage {
    /// Textures and samplers that reach a depth comparison. SPIR-V's types need not say so; the IR's do.
    pub compared: FxHashSet<Id>,
    /// Those that reach a sample or a gather that does not compare.
    pub filtered: FxHashSet<Id>,
    /// Textures that reach an atomic.
    pub atomic: FxHashSet<Id>,
    pub has_addresses: bool,
    pub selection: Selection,
    /// What becomes of specialisation constants, and of the arrays that they size.
    pub specialization: Specialization,
    /// Variables that some function other than an entry point names.
    pub shared: FxHashSet<Id>,
    /// Pointers that are used whole, and the indices that others are first accessed by.
    accessed: FxHashSet<(Id, Option<u32>)>,
    /// Pointer parameters that could as well be values: nothing can write what they point at during the call.
    pub unwritten: FxHashSet<Id>,
    /// The fewest bytes that a type is given in a struct or an array.
    pub room: FxHashMap<Id, u32>,
}

impl Usage {
    pub fn new(outline: &Outline, is_library: bool) -> Usage {
        let mut usage = Usage { room: super::layout::rooms(outline), ..Usage::default() };
        usage.has_addresses = outline
            .declarations
            .iter()
            .any(|inst| inst.op == Opcode::TypePointer && outline.is_address(inst.id));
        usage.selection = Selection::new(outline);
        usage.find_sampling(outline);
        usage.specialization = Specialization::new(outline, is_library);
        usage.find_accesses(outline);
        usage.find_unwritten(outline);
        usage
    }

    /// Whether any code names a variable, or one member of it.
    pub fn touches(&self, variable: Id, member: u32) -> bool {
        self.accessed.contains(&(variable, None)) || self.accessed.contains(&(variable, Some(member)))
    }

    fn find_sampling(&mut self, outline: &Outline) {
        use Opcode::*;
        let mut arguments = FxHashMap::<Id, Vec<Id>>::default();
        let (mut compared, mut filtered, mut atomic) = (Vec::new(), Vec::new(), Vec::new());
        for (_, inst) in outline.code() {
            match (inst.op, inst.operands) {
                (FunctionCall, &[callee, ref passed @ ..]) => {
                    for (param, &argument) in
                        outline.function(callee).iter().flat_map(|f| &f.params).zip(passed)
                    {
                        arguments.entry(param.id).or_default().push(argument);
                    }
                }
                (
                    ImageSampleDrefImplicitLod
                    | ImageSampleDrefExplicitLod
                    | ImageSampleProjDrefImplicitLod
                    | ImageSampleProjDrefExplicitLod
                    | ImageDrefGather,
                    &[image, ..],
                ) => compared.push(image),
                (
                    ImageSampleImplicitLod
                    | ImageSampleExplicitLod
                    | ImageSampleProjImplicitLod
                    | ImageSampleProjExplicitLod
                    | ImageGather,
                    &[image, ..],
                ) => filtered.push(image),
                (ImageTexelPointer, &[image, ..]) => atomic.push(image),
                _ => {}
            }
        }
        self.compared = origins(outline, &arguments, compared);
        self.filtered = origins(outline, &arguments, filtered);
        self.atomic = origins(outline, &arguments, atomic);
    }

    fn find_accesses(&mut self, outline: &Outline) {
        let entries: FxHashSet<Id> = outline.entry_points.iter().flat_map(|entry| entry.word(1)).collect();
        for (function, inst) in outline.code() {
            let first_index = is_chain(inst).then(|| outline.definition(inst.word(1).ok()?).ok()).flatten();
            let member =
                first_index.filter(|index| index.op == Opcode::Constant).and_then(|index| index.word(0).ok());
            for &pointer in pointers(inst) {
                self.accessed.insert((pointer, member));
                if !entries.contains(&function.header.id) {
                    self.shared.insert(pointer);
                }
            }
        }
    }

    /// glslang passes every parameter by a pointer to a copy.
    fn find_unwritten(&mut self, outline: &Outline) {
        let is_own_pointer = |ty: Id| {
            outline.definition(ty).is_ok_and(|ty| {
                ty.op == Opcode::TypePointer && ty.operands.first() == Some(&(StorageClass::Function as u32))
            })
        };
        let params = outline.functions.iter().filter(|function| !function.blocks.is_empty());
        // An array whose length may change is no value.
        let can_be_value =
            |ty| outline.pointee(ty).is_ok_and(|pointee| !self.specialization.is_sized(pointee));
        let params = params.flat_map(|f| &f.params).filter(|p| is_own_pointer(p.ty) && can_be_value(p.ty));
        self.unwritten = params.map(|p| p.id).collect();
        let mut roots: FxHashMap<Id, Id> = self.unwritten.iter().map(|&param| (param, param)).collect();
        for (_, inst) in outline.code() {
            for root in
                pointers(inst).iter().filter_map(|pointer| roots.get(pointer).copied()).collect::<Vec<_>>()
            {
                if is_chain(inst) {
                    roots.insert(inst.id, root);
                } else if inst.op != Opcode::Load {
                    self.unwritten.remove(&root);
                }
            }
            // Distinct variables cannot alias, so a write through one parameter does not show in another.
            if let (Opcode::FunctionCall, &[callee, ref passed @ ..]) = (inst.op, inst.operands) {
                let mut seen = FxHashSet::default();
                let mut own =
                    passed.iter().flat_map(|&id| outline.definition(id)).filter(|it| is_own_pointer(it.ty));
                if !own.all(|pointer| pointer.op == Opcode::Variable && seen.insert(pointer.id)) {
                    for param in outline.function(callee).iter().flat_map(|callee| &callee.params) {
                        self.unwritten.remove(&param.id);
                    }
                }
            }
        }
    }
}

fn is_chain(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::AccessChain | Opcode::InBoundsAccessChain)
}

/// The operands that may point into an invocation's own memory.
fn pointers<'w>(inst: &Inst<'w>) -> &'w [u32] {
    let (start, count) = match inst.op {
        Opcode::AccessChain
        | Opcode::InBoundsAccessChain
        | Opcode::Load
        | Opcode::Store
        | Opcode::CopyObject => (0, 1),
        Opcode::CopyMemory => (0, 2),
        Opcode::FunctionCall => (1, usize::MAX),
        Opcode::ExtInst => (2, usize::MAX),
        _ => (0, 0),
    };
    let operands = inst.rest(start);
    &operands[..count.min(operands.len())]
}

/// `pending`, and all the handles and pointers that those came from.
fn origins(outline: &Outline, arguments: &FxHashMap<Id, Vec<Id>>, mut pending: Vec<Id>) -> FxHashSet<Id> {
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        let Some(inst) = outline.definition(id).ok().filter(|_| found.insert(id)) else { continue };
        match inst.op {
            Opcode::FunctionParameter => pending.extend(arguments.get(&id).into_iter().flatten()),
            Opcode::SampledImage => pending.extend(inst.operands),
            Opcode::Image => pending.extend(inst.word(0)),
            _ => pending.extend(pointers(inst)),
        }
    }
    found
}
