//! The sections of a SPIR-V module while they grow. Knows nothing of the IR but its spans.

use std::borrow::Cow;
use std::collections::BTreeSet;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, DiagnosticCode, Span};
use rspirv::binary::Assemble;
use rspirv::dr::{ModuleHeader, Operand};
use rspirv::spirv::{Capability, Decoration, Op};
use rustc_hash::FxHashMap;

/// An instruction counts its words in 16 bits, and three of them may be no operands.
const MAX_OPERANDS: usize = 0xffff - 3;
const MAX_IDS: u32 = 0x3f_ffff;
/// What fits in an instruction with room to spare.
pub const MAX_STRING_BYTES: usize = 0xff00;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

impl From<Id> for Operand {
    fn from(id: Id) -> Operand {
        Operand::IdRef(id.0)
    }
}

impl From<Id> for u32 {
    fn from(id: Id) -> u32 {
        id.0
    }
}

/// A list of operands from ids, `u32` literals and SPIR-V's enumerants.
macro_rules! operands {
    ($($operand:expr),* $(,)?) => { vec![$(rspirv::dr::Operand::from($operand)),*] };
}
pub(super) use operands;

pub fn id_operands(ids: &[Id]) -> Vec<Operand> {
    ids.iter().map(|&id| id.into()).collect()
}

/// A string operand. It ends at a NUL, so those in `text` are replaced.
pub fn string(text: &str) -> Operand {
    Operand::LiteralString(text[..text.floor_char_boundary(MAX_STRING_BYTES)].replace('\0', " "))
}

/// Encoded instructions. Unlike rspirv's own, they need no allocation each.
#[derive(Default)]
pub struct Words(Vec<u32>);

impl Words {
    pub fn push(&mut self, op: Op, ty: Option<Id>, result: Option<Id>, operands: &[Operand]) {
        let start = self.0.len();
        self.0.push(op as u32);
        self.0.extend(ty.map(|id| id.0));
        self.0.extend(result.map(|id| id.0));
        self.finish(start, operands);
    }

    /// An instruction without a result, whose operands are the words of `head` and then `rest`.
    fn push_after(&mut self, op: Op, head: &[u32], rest: &[Operand]) {
        let start = self.0.len();
        self.0.push(op as u32);
        self.0.extend(head.iter().copied());
        self.finish(start, rest);
    }

    /// Ends the instruction that begins at `start`.
    #[inline]
    fn finish(&mut self, start: usize, operands: &[Operand]) {
        for operand in operands {
            // Most are ids or numbers, which need no call.
            match *operand {
                Operand::IdRef(word) | Operand::LiteralBit32(word) => self.0.push(word),
                _ => operand.assemble_into(&mut self.0),
            }
        }
        self.0[start] |= ((self.0.len() - start) as u32) << 16;
    }

    /// An instruction with a result, whose operands are the words of `head` and then `ids`. Most are such, and
    /// need no [`Operand`]s made and dropped.
    pub fn push_ids(&mut self, op: Op, ty: Id, result: Id, head: &[u32], ids: &[Id]) {
        let count = 3 + head.len() + ids.len();
        self.0.extend([op as u32 | (count as u32) << 16, ty.0, result.0]);
        self.0.extend(head.iter().copied());
        self.0.extend(ids.iter().map(|id| id.0));
    }

    /// An instruction without a result.
    pub fn effect(&mut self, op: Op, operands: &[Operand]) {
        self.push(op, None, None, operands);
    }

    pub fn extend(&mut self, pieces: impl IntoIterator<Item = Words>) {
        pieces.into_iter().for_each(|piece| self.0.extend(piece.0));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Default)]
pub struct Assembly {
    imports: Words,
    pub memory_model: Words,
    pub entry_points: Words,
    pub execution_modes: Words,
    pub sources: Words,
    names: Words,
    decorations: Words,
    declarations: Words,
    pub functions: Vec<Words>,
    /// The place in the source that is being written.
    pub span: Span,
    /// What the device needs that no capability or extension says, by the API's names.
    pub device_features: BTreeSet<Cow<'static, str>>,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    instruction_sets: Vec<(&'static str, Id)>,
    declared: FxHashMap<(Op, Option<Id>, Vec<Operand>), Id>,
    last_id: u32,
    error: Option<Diagnostic>,
}

impl Assembly {
    pub fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.limit(self.last_id as usize, MAX_IDS as usize - 1, "values in a module");
        Id(self.last_id)
    }

    /// Ids are given out in rising order.
    pub fn last_id(&self) -> Id {
        Id(self.last_id)
    }

    /// Makes the output an error if `count` is past one of SPIR-V's limits.
    pub fn limit(&mut self, count: usize, most: usize, what: &str) {
        if count > most {
            self.refuse(E0705, || format!("SPIR-V allows at most {most} {what}"));
        }
    }

    /// Makes the output an error, unless it is one already.
    pub fn refuse(&mut self, code: DiagnosticCode, message: impl FnOnce() -> String) {
        self.fail(|| Diagnostic::error(code, message()));
    }

    /// Keeps the first error, with the place that is being written.
    pub fn fail(&mut self, error: impl FnOnce() -> Diagnostic) {
        self.error.get_or_insert_with(|| error().at(self.span));
    }

    pub fn limit_operands(&mut self, count: usize) {
        self.limit(count, MAX_OPERANDS, "parts in one value or instruction");
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn require_extension(&mut self, name: &'static str) {
        self.extensions.insert(name);
    }

    pub fn instruction_set(&mut self, name: &'static str) -> Id {
        if let Some(&(_, id)) = self.instruction_sets.iter().find(|(known, _)| *known == name) {
            return id;
        }
        let id = self.new_id();
        self.imports.push(Op::ExtInstImport, None, Some(id), &[string(name)]);
        self.instruction_sets.push((name, id));
        id
    }

    /// A type, constant or variable that is distinct from all others.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        self.declare_with(op, ty, &operands)
    }

    fn declare_with(&mut self, op: Op, ty: Option<Id>, operands: &[Operand]) -> Id {
        let id = self.new_id();
        self.limit_operands(operands.len());
        self.declarations.push(op, ty, Some(id), operands);
        id
    }

    /// A type or constant that is declared once, however often it is asked for.
    pub fn intern(&mut self, op: Op, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let key = (op, ty, operands);
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.declare_with(op, ty, &key.2);
        self.declared.insert(key, id);
        id
    }

    pub fn declare_string(&mut self, text: &str) -> Id {
        let id = self.new_id();
        self.sources.push(Op::String, None, Some(id), &[string(text)]);
        id
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, values: &[Operand]) {
        self.decorations.push_after(Op::Decorate, &[target.0, decoration as u32], values);
    }

    pub fn decorate_member(&mut self, target: Id, member: u32, decoration: Decoration, values: &[Operand]) {
        self.decorations.push_after(Op::MemberDecorate, &[target.0, member, decoration as u32], values);
    }

    pub fn name(&mut self, target: Id, name: &str) {
        self.names.push_after(Op::Name, &[target.0], &[string(name)]);
    }

    pub fn name_member(&mut self, target: Id, member: u32, name: &str) {
        self.names.push_after(Op::MemberName, &[target.0, member], &[string(name)]);
    }

    /// All that the module asks of a device.
    pub fn features(&self) -> Vec<String> {
        let capabilities = self.capabilities.iter().filter(|&&capability| capability != Capability::Shader);
        let extensions = self.extensions.iter().map(ToString::to_string);
        let names = extensions.chain(self.device_features.iter().map(ToString::to_string));
        capabilities.map(|capability| format!("{capability:?}")).chain(names).collect()
    }

    pub fn finish(self, minor_version: u8) -> Result<Vec<u32>, Diagnostic> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let mut header = ModuleHeader::new(self.last_id + 1);
        header.set_version(1, minor_version);
        let mut words = Words(header.assemble());
        self.capabilities.iter().for_each(|&each| words.effect(Op::Capability, &[each.into()]));
        self.extensions.iter().for_each(|name| words.effect(Op::Extension, &[string(name)]));
        let head = [words, self.imports, self.memory_model, self.entry_points, self.execution_modes];
        let tables = [self.sources, self.names, self.decorations, self.declarations];
        let sections: Vec<_> =
            head.iter().chain(&tables).chain(&self.functions).map(|it| &it.0[..]).collect();
        Ok(sections.concat())
    }
}
