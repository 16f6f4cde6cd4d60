//! Looks things up in a valid module.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};

/// An id, or one member of a struct type.
pub type Target = (u32, Option<u32>);

pub struct Index<'m> {
    /// All that stands before the first function.
    globals: &'m [Instruction],
    code: &'m [Instruction],
    definitions: HashMap<u32, &'m Instruction>,
    /// Each is the decoration, and then its operands.
    decorations: BTreeMap<Target, Vec<&'m [Operand]>>,
    /// What calls pass to each parameter.
    arguments: HashMap<u32, Vec<u32>>,
    /// The ids that code names, each with the constant indices that it is accessed by. `None` is any other use.
    named: HashMap<u32, HashSet<Option<u32>>>,
}

impl<'m> Index<'m> {
    pub fn new(insts: &'m [Instruction]) -> Index<'m> {
        let first_function = insts.iter().position(|inst| inst.class.opcode == Op::Function);
        let (globals, code) = insts.split_at(first_function.unwrap_or(insts.len()));
        let mut index = Index {
            globals,
            code,
            definitions: insts.iter().filter_map(|inst| Some((inst.result_id?, inst))).collect(),
            decorations: decorations(globals),
            arguments: HashMap::new(),
            named: HashMap::new(),
        };
        let (mut params, mut function) = (HashMap::<u32, Vec<u32>>::new(), 0);
        for inst in code {
            match inst.class.opcode {
                Op::Function => function = result(inst),
                Op::FunctionParameter => params.entry(function).or_default().push(result(inst)),
                _ => {}
            }
            let is_chain = matches!(inst.class.opcode, Op::AccessChain | Op::InBoundsAccessChain);
            let member = ids(inst).nth(1).filter(|_| is_chain).and_then(|id| index.constant(id));
            for (position, id) in ids(inst).enumerate() {
                index.named.entry(id).or_default().insert(member.filter(|_| position == 0));
            }
        }
        for call in code.iter().filter(|inst| inst.class.opcode == Op::FunctionCall) {
            let params = params.get(&call.operands[0].unwrap_id_ref()).into_iter().flatten();
            for (&param, argument) in params.zip(ids(call).skip(1)) {
                index.arguments.entry(param).or_default().push(argument);
            }
        }
        index
    }

    pub fn definition(&self, id: u32) -> &'m Instruction {
        self.definitions[&id]
    }

    /// The definition of one of the ids among the operands of `inst`.
    pub fn operand(&self, inst: &Instruction, position: usize) -> &'m Instruction {
        self.definition(ids(inst).nth(position).expect("an operand that is an id"))
    }

    pub fn type_of(&self, inst: &Instruction) -> &'m Instruction {
        self.definition(inst.result_type.expect("a result"))
    }

    pub fn pointee(&self, variable: &Instruction) -> &'m Instruction {
        self.operand(self.type_of(variable), 0)
    }

    /// The value of a 32-bit `OpConstant`.
    pub fn constant(&self, id: u32) -> Option<u32> {
        let inst = self.definition(id);
        match (inst.class.opcode, &inst.operands[..]) {
            (Op::Constant, &[Operand::LiteralBit32(value)]) => Some(value),
            (Op::ConstantNull, _) => Some(0),
            _ => None,
        }
    }

    /// The instructions of all functions.
    pub fn code(&self) -> impl Iterator<Item = &'m Instruction> + use<'m> {
        self.code.iter()
    }

    /// The instructions outside functions that have one of these opcodes.
    pub fn globals(&self, opcodes: &'static [Op]) -> impl Iterator<Item = &'m Instruction> + use<'m> {
        self.globals.iter().filter(|inst| opcodes.contains(&inst.class.opcode))
    }

    pub fn variables(&self) -> impl Iterator<Item = &'m Instruction> + use<'m> {
        self.globals(&[Op::Variable])
    }

    pub fn execution_modes(&self) -> impl Iterator<Item = &'m Instruction> + use<'m> {
        self.globals(&[Op::ExecutionMode, Op::ExecutionModeId])
    }

    /// Whether code names an id, or may reach this member of it.
    pub fn is_named(&self, (id, member): Target) -> bool {
        self.named
            .get(&id)
            .is_some_and(|uses| member.is_none() || uses.contains(&None) || uses.contains(&member))
    }

    pub fn all_decorations(&self) -> impl Iterator<Item = (Target, Decoration, &'m [Operand])> {
        self.decorations.iter().flat_map(|(&target, all)| {
            all.iter().map(move |operands| (target, operands[0].unwrap_decoration(), &operands[1..]))
        })
    }

    /// The operands of a decoration, if the target has it.
    pub fn decoration(&self, target: Target, decoration: Decoration) -> Option<&'m [Operand]> {
        let all = self.decorations.get(&target)?;
        all.iter().find_map(|operands| operands.strip_prefix(&[Operand::Decoration(decoration)]))
    }

    pub fn has(&self, target: Target, decoration: Decoration) -> bool {
        self.decoration(target, decoration).is_some()
    }

    pub fn number(&self, target: Target, decoration: Decoration) -> Option<u32> {
        Some(self.decoration(target, decoration)?[0].unwrap_literal_bit32())
    }

    /// The members of a struct type, with their types. Another type has none.
    pub fn members(&self, ty: &Instruction) -> Vec<(Target, &'m Instruction)> {
        let types = ids(ty).filter(|_| ty.class.opcode == Op::TypeStruct);
        (0..).zip(types).map(|(member, id)| ((result(ty), Some(member)), self.definition(id))).collect()
    }

    /// Whether a member of `ty`, at any depth, has the decoration.
    pub fn any_member_has(&self, ty: &Instruction, decoration: Decoration) -> bool {
        if matches!(ty.class.opcode, Op::TypeArray | Op::TypeRuntimeArray) {
            return self.any_member_has(self.operand(ty, 0), decoration);
        }
        let members = self.members(ty);
        members
            .iter()
            .any(|&(member, ty)| self.has(member, decoration) || self.any_member_has(ty, decoration))
    }

    /// The variables that a pointer or an image may come from.
    pub fn roots(&self, id: u32) -> Vec<&'m Instruction> {
        let (mut pending, mut seen, mut roots) = (vec![id], BTreeSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let inst = self.definition(id);
            match inst.class.opcode {
                Op::Variable => roots.push(inst),
                Op::FunctionParameter => pending.extend(self.arguments.get(&id).into_iter().flatten()),
                Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::CopyObject
                | Op::Load
                | Op::Image
                | Op::SampledImage => {
                    pending.extend(ids(inst).next());
                }
                _ => {}
            }
        }
        roots
    }
}

pub fn result(inst: &Instruction) -> u32 {
    inst.result_id.expect("a result")
}

/// The operands that are ids, scopes and semantics among them.
pub fn ids(inst: &Instruction) -> impl Iterator<Item = u32> {
    inst.operands.iter().filter_map(Operand::id_ref_any)
}

pub fn class(variable: &Instruction) -> StorageClass {
    variable.operands[0].unwrap_storage_class()
}

fn decorations(globals: &[Instruction]) -> BTreeMap<Target, Vec<&[Operand]>> {
    let mut found = BTreeMap::<Target, Vec<&[Operand]>>::new();
    for inst in globals.iter().filter(|inst| inst.class.opname.contains("Decorate")) {
        let (id, rest) = (inst.operands[0].unwrap_id_ref(), &inst.operands[1..]);
        let targets: Vec<Target> = match (inst.class.opcode, rest) {
            (Op::GroupDecorate, _) => rest.iter().map(|target| (target.unwrap_id_ref(), None)).collect(),
            (Op::GroupMemberDecorate, _) => rest
                .chunks(2)
                .map(|pair| (pair[0].unwrap_id_ref(), Some(pair[1].unwrap_literal_bit32())))
                .collect(),
            (_, [Operand::LiteralBit32(member), decoration @ ..]) => {
                found.entry((id, Some(*member))).or_default().push(decoration);
                continue;
            }
            (_, decoration) => {
                found.entry((id, None)).or_default().push(decoration);
                continue;
            }
        };
        let group = found.get(&(id, None)).cloned().unwrap_or_default();
        for target in targets {
            found.entry(target).or_default().extend(&group);
        }
    }
    found
}
