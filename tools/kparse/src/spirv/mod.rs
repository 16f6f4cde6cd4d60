//! Reads SPIR-V for Vulkan.
//!
//! The input need not have been validated: whatever is wrong with it is a diagnostic. What the IR cannot
//! express is refused where it is first used, so that the message has a place.
//!
//! Nothing is dropped but the [`hints`]. Each match on a decoration, a mode, a mask or an instruction lists what
//! it carries and refuses the rest, so what a later SPIR-V adds is refused too.

mod addresses;
mod arithmetic;
mod arrays;
mod ballot;
pub mod binary;
mod composite;
mod constants;
mod coop;
mod coop_functions;
mod copies;
mod decoders;
mod decorations;
mod dot;
mod entry;
mod extended;
mod flow;
mod function;
mod hints;
mod image;
mod interpolation;
mod layout;
mod left_out;
mod lines;
mod masks;
mod memory;
mod modes;
mod outline;
mod precision;
mod qualifiers;
mod resources;
mod selected;
mod specialization;
mod subgroup;
mod switch;
mod synchronize;
mod tensors;
mod types;
mod usage;
mod varyings;
mod views;

use std::collections::BTreeSet;

use kiln_ir::codes::*;
use kiln_ir::{
    Builder, Diagnostic, DiagnosticCode, FuncId, GlobalId, Mode, Module, Name, OverrideId, Qualifiers,
    Scalar, SourceId, Span, Type, Value,
};
use rspirv::spirv::{Op as Opcode, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use binary::{Id, Inst};
use kiln_build::{Overrides, Result, scratch_builder};
pub use lines::line_spans;
use memory::Item;
use outline::Outline;
use usage::Usage;

/// What the caller knows that the words do not say.
#[derive(Default)]
pub struct Context<'a> {
    /// The sources that file names stand for. Other names are looked up in the module's own debug text.
    pub files: &'a [(String, SourceId)],
    /// New defaults for specialisation constants, by name.
    pub settings: &'a [(&'a str, &'a str)],
    /// Makes a library: ignores the entry point, and exports the functions of these `OpName`s.
    pub exports: Option<&'a FxHashMap<String, Export>>,
    /// OpenGL's uniforms outside blocks, and the structs in them. Each becomes a uniform buffer in std140.
    pub loose_uniforms: Option<&'a FxHashSet<Id>>,
}

impl Context<'_> {
    fn is_loose(&self, id: Id) -> bool {
        self.loose_uniforms.is_some_and(|ids| ids.contains(&id))
    }
}

pub struct Export {
    pub symbol: Name,
    /// For each parameter, whether it is a pointer to a copy, which callers need not see.
    pub is_copied: Vec<bool>,
}

/// Fills `module`, and gives the global that each variable has become.
pub fn read(module: &mut Module, bytes: &[u8], context: &Context) -> Result<FxHashMap<Id, GlobalId>> {
    let words = binary::words(bytes)?;
    let mut insts = binary::instructions(&words)?;
    let declarations = lines::locate(&mut insts, &mut module.sources, context.files);
    let outline = Outline::new(&insts)?;
    let usage = Usage::new(&outline, context.exports.is_some());
    let mut reader = Reader {
        outline: &outline,
        usage: &usage,
        qualifiers: qualifiers::find(&outline, &usage.selection.variables),
        workgroup_size: modes::find_workgroup_size(&outline),
        context,
        declarations,
        types: FxHashMap::default(),
        fields: FxHashMap::default(),
        nonzero_lengths: FxHashMap::default(),
        items: FxHashMap::default(),
        varyings: FxHashMap::default(),
        shapes: selected::Shapes::default(),
        instances: function::Instances::default(),
        accessors: FxHashMap::default(),
        made_views: FxHashMap::default(),
        shared_modes: BTreeSet::new(),
        precise_floats: BTreeSet::new(),
    };
    reader.refuse_other_stages()?;
    // OpenGL numbers each kind of resource apart.
    if context.loose_uniforms.is_none() {
        views::mark(&outline, &mut reader.qualifiers);
    }
    Code::new(&mut reader, scratch_builder(module)).declare_all()?;
    reader.functions(module)?;
    reader.share_modes(module);
    reader.refuse_unused_resources()?;
    reader.refuse_other_decorations()?;
    copies::drop_null_initializers(module);
    let global = |(&id, item): (&Id, &Item)| match *item {
        Item::Value(Value::Global(global)) => Some((id, global)),
        _ => None,
    };
    Ok(reader.items.iter().filter_map(global).collect())
}

/// What each module-level id has become.
struct Reader<'w> {
    outline: &'w Outline<'w>,
    usage: &'w Usage,
    /// Of the variables and parameters that have any.
    qualifiers: FxHashMap<Id, Qualifiers>,
    /// The constant that is the built-in `WorkgroupSize`.
    workgroup_size: Option<Id>,
    context: &'w Context<'w>,
    declarations: lines::Declarations,
    /// Stored types. Pointer, function and void types are not here.
    types: FxHashMap<Id, Result<Type>>,
    /// The members of each struct type.
    fields: FxHashMap<Id, Vec<layout::Field>>,
    /// For each length whose default is zero, the one that arrays get in its place.
    nonzero_lengths: FxHashMap<OverrideId, OverrideId>,
    /// Constants and variables.
    items: FxHashMap<Id, Item>,
    varyings: FxHashMap<Id, varyings::Variable>,
    shapes: selected::Shapes,
    instances: function::Instances,
    accessors: FxHashMap<tensors::Accessor, FuncId>,
    /// By the buffer and the type of their elements.
    made_views: FxHashMap<(GlobalId, Type), GlobalId>,
    /// Modes that single instructions need, and so every entry point gets.
    shared_modes: BTreeSet<Mode>,
    /// The floats that are precise by default in some entry point, and so in every function that is called.
    precise_floats: BTreeSet<Scalar>,
}

/// Converts one function, or the constants outside all functions.
struct Code<'r, 'w, 'm> {
    reader: &'r mut Reader<'w>,
    b: Builder<'m>,
    items: FxHashMap<Id, Item>,
    flow: flow::Flow<'w>,
    /// What an entry point returns: the variables of each member.
    outputs: Vec<entry::Slot>,
    /// The floats whose arithmetic is precise unless an instruction says otherwise.
    precise_floats: Vec<Scalar>,
    /// In a [decoder](decoders), the buffer that addresses are offsets into.
    decoded: Option<GlobalId>,
}

impl<'r, 'w, 'm> Code<'r, 'w, 'm> {
    fn new(reader: &'r mut Reader<'w>, b: Builder<'m>) -> Self {
        let precise_floats = reader.precise_floats.iter().copied().collect();
        Code {
            reader,
            b,
            items: FxHashMap::default(),
            flow: flow::Flow::default(),
            outputs: Vec::new(),
            precise_floats,
            decoded: None,
        }
    }

    fn declare_all(mut self) -> Result<()> {
        let mut derived = Overrides::default();
        for inst in &self.reader.outline.declarations {
            self.b.span = self.reader.span_of(inst);
            if inst.op.is_type() {
                let ty = self.declare_type(inst);
                self.reader.types.insert(inst.id, ty);
                continue;
            }
            let item = match inst.op {
                Opcode::Variable if is_varying(inst) => self.declare_varying(inst),
                Opcode::Variable => self.declare_global(inst).map(Some),
                _ => self.declare_constant(inst, &mut derived).map(Some),
            };
            let item = match item {
                Err(error) if error.code == UNSUPPORTED => Some(Item::Refused(error)),
                other => other.map_err(|error| inst.blame(error))?,
            };
            self.reader.items.extend(item.map(|item| (inst.id, item)));
        }
        Ok(())
    }

    /// Converts an instruction that is neither a phi nor the end of a block.
    fn instruction(&mut self, inst: &Inst) -> Result<()> {
        let first = self.b.body.insts.len();
        if self.decoded.is_some() {
            self.admit_in_decoder(inst)?;
        }
        self.with_places(inst, 0)?;
        self.apply_precision(inst, first)
    }

    /// Converts `inst` while its pointer operands, from the `next`th on, stand for places of the IR.
    fn with_places(&mut self, inst: &Inst, next: usize) -> Result<()> {
        let Some(&id) = memory::accessed_pointers(inst).get(next) else { return self.build_ops(inst) };
        let mut access = |code: &mut Self, place: Item| {
            let own = code.items.insert(id, place);
            let result = code.with_places(inst, next + 1);
            match own {
                Some(own) => code.items.insert(id, own),
                None => code.items.remove(&id),
            };
            result
        };
        if self.reader.usage.has_addresses && self.reader.outline.is_address(self.type_id(id)?) {
            let place = self.dereference(id, inst)?;
            access(self, place)
        } else if self.is_selected(id) {
            self.access_selected(id, inst, &mut access)
        } else {
            self.with_places(inst, next + 1)
        }
    }

    fn build_ops(&mut self, inst: &Inst) -> Result<()> {
        if self.on_addresses(inst)? || self.on_selected(inst)? || self.copy_sized(inst)? {
            return Ok(());
        }
        if let Some(value) = self.pure(inst)? {
            return self.define(inst, value);
        }
        if self.memory(inst)?
            || self.image(inst)?
            || self.synchronize(inst)?
            || self.cooperative(inst)?
            || self.on_tensors(inst)?
        {
            return Ok(());
        }
        match (self.subgroup(inst)?, inst.op) {
            (Some(value), _) => self.define(inst, value),
            (None, Opcode::FunctionCall) => self.call(inst),
            (None, Opcode::ExtInst | Opcode::ExtInstWithForwardRefsKHR) => self.extended(inst),
            (None, op) if hints::has_instruction(op) => Ok(()),
            (None, op) => Err(left_out::instruction(op)),
        }
    }

    /// The result of an instruction that a specialisation constant could hold, if this is one.
    fn pure(&mut self, inst: &Inst) -> Result<Option<Value>> {
        match self.arithmetic(inst)? {
            None => self.composite(inst),
            result => Ok(result),
        }
    }
}

impl Reader<'_> {
    /// Where something is declared: by its line, or else by its name.
    fn span_of(&self, inst: &Inst) -> Span {
        let named =
            self.outline.name(inst.id).or_else(|| self.outline.name(self.outline.pointee(inst.ty).ok()?));
        let found = named.map_or(Span::NONE, |name| self.declarations.find(name));
        if inst.op == Opcode::Function { inst.span.or(found) } else { found.or(inst.span) }
    }
}

fn is_varying(variable: &Inst) -> bool {
    matches!(variable.known(0, StorageClass::from_u32), Ok(StorageClass::Input | StorageClass::Output))
}

const DAMAGED: DiagnosticCode = E0420;
const UNSUPPORTED: DiagnosticCode = E0421;

/// The words break one of SPIR-V's rules.
fn damaged(message: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(DAMAGED, format!("invalid SPIR-V: {message}"))
}

/// The SPIR-V may be right, but the IR cannot hold it.
fn unsupported(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(UNSUPPORTED, format!("Kiln does not support {what}"))
}
