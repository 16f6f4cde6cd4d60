//! What each function needs from outside. PTX has no bindings, so a kernel hands these down as arguments.

use std::collections::BTreeSet;

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Diagnostic, FuncId, Function, GlobalId, Inst, Length, Module, Op, SideTable, Space, TextureArgs,
    TextureClass, TextureOp, TypeKind, Value,
};

use kiln_passes::analysis::carried_globals;

use super::textures::has_near_offset;
use super::unit::{MOST_LOCAL_BYTES, too_much_local_memory};
use crate::divergence::needs_lane_mask;

/// Past this, an array of textures would not fit a kernel's parameters.
const MOST_TEXTURES: u32 = 4000;

/// A CUDA texture or surface object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextureInput {
    pub texture: GlobalId,
    pub element: u32,
    pub sampler: Option<GlobalId>,
}

impl TextureInput {
    /// The sampler that compares, if this object is used for that.
    pub fn comparison(self) -> ComparisonInput {
        match self.sampler {
            Some(sampler) => ComparisonInput { sampler, element: 0 },
            None => ComparisonInput { sampler: self.texture, element: self.element },
        }
    }
}

/// The word that holds the settings of a comparison sampler, separate or combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ComparisonInput {
    pub sampler: GlobalId,
    pub element: u32,
}

/// Of a function with its callees.
#[derive(Clone, Default)]
pub struct Inputs {
    /// Every global but the handles.
    pub memory: BTreeSet<GlobalId>,
    pub textures: BTreeSet<TextureInput>,
    pub comparisons: BTreeSet<ComparisonInput>,
    /// Whether it has to know which lanes run together.
    pub needs_lanes: bool,
    /// Code that Kiln did not write may call it, so it takes none of these as arguments.
    pub is_linked: bool,
    /// The workgroup memory that linked functions name, which is thus at a fixed place.
    pub pinned: BTreeSet<GlobalId>,
}

impl Inputs {
    /// `functions` has callees before their callers.
    pub fn of_all(module: &Module, functions: &[FuncId]) -> Result<SideTable<FuncId, Inputs>, Diagnostic> {
        let mut all = SideTable::<FuncId, Inputs>::default();
        let mut memory = carried_globals(module, |global| global.space != Space::Handle);
        for &func in functions {
            let function = &module.functions[func];
            let (memory, is_linked) = (std::mem::take(&mut memory[func]), function.link_name.is_some());
            let mut inputs = Inputs { memory, is_linked, ..Inputs::default() };
            if inputs.is_linked {
                refuse_unpassable_parameters(module, function)?;
            }
            if let Some(body) = &function.body {
                inputs.gather(module, body, &all)?;
                let bytes = largest_value(module, body);
                if bytes > MOST_LOCAL_BYTES {
                    return Err(too_much_local_memory(module, func, bytes));
                }
            }
            if inputs.is_linked && function.entry.is_none() {
                inputs.refuse_hidden_state(module, func)?;
                inputs.pinned = inputs.memory.clone();
            }
            all[func] = inputs;
        }
        Ok(all)
    }

    /// Whether callers pass the mask of their lanes.
    pub fn takes_lanes(&self) -> bool {
        self.needs_lanes && !self.is_linked
    }

    fn gather(
        &mut self,
        module: &Module,
        body: &Body,
        all: &SideTable<FuncId, Inputs>,
    ) -> Result<(), Diagnostic> {
        let mut result = Ok(());
        body.walk(Body::ROOT, &mut |_, inst| {
            let Some(op) = inst.op() else { return };

            self.needs_lanes |= needs_lane_mask(op, |callee| all[callee].takes_lanes());
            match op {
                Op::Call(callee) => {
                    self.pinned.extend(&all[callee].pinned);
                    self.textures.extend(&all[callee].textures);
                    self.comparisons.extend(&all[callee].comparisons);
                }
                Op::Texture(_) if result.is_ok() => result = self.add_textures(module, body, inst),
                _ => {}
            }
        });
        result
    }

    fn add_textures(&mut self, module: &Module, body: &Body, inst: &Inst) -> Result<(), Diagnostic> {
        let (first, index) = texture_input(module, body, inst);
        let refuse = |id: GlobalId, what: &str| {
            Err(Diagnostic::error(E0775, format!("PTX cannot take `{}`, {what}", module.globals[id].name))
                .at(inst.span)
                .note("each pair of a texture and its sampler is one parameter of the kernel"))
        };
        let element_of = |ty| module.types.element(ty).map(|(element, _)| element);
        if let Some(sampler) = first.sampler.filter(|&id| element_of(module.globals[id].ty).is_some()) {
            return refuse(sampler, "an array of separate samplers");
        }
        let count = match module.types.kind(module.globals[first.texture].ty) {
            TypeKind::Array { element, .. } if element_of(element).is_some() => {
                return refuse(first.texture, "an array of arrays of textures");
            }
            TypeKind::Array { length: Length::Fixed(count @ ..=MOST_TEXTURES), .. } => count,
            TypeKind::Array { .. } => {
                return refuse(first.texture, "an array of textures that has no small, fixed length");
            }
            _ => 1,
        };
        let elements = if index.is_some() { 0..count } else { first.element..first.element + 1 };
        let args = texture_args(module, body, inst);
        for input in elements.map(|element| TextureInput { element, ..first }) {
            self.textures.insert(input);
            self.comparisons.extend(args.reference.map(|_| input.comparison()));
        }
        refuse_unspellable_access(module, body, inst, first.texture)
    }

    fn refuse_hidden_state(&self, module: &Module, func: FuncId) -> Result<(), Diagnostic> {
        let function = &module.functions[func];
        let memory = self.memory.iter().copied().filter(|&id| module.globals[id].space != Space::Workgroup);
        if let Some(id) = memory.chain(self.textures.iter().map(|input| input.texture)).next() {
            let global = &module.globals[id];
            let message = format!("exported function `{}` uses `{}`", function.name, global.name);
            return Err(Diagnostic::error(E0774, message)
                .at(function.span)
                .note_at(global.span, "on PTX only a kernel has this, and a CUDA caller cannot pass it")
                .help("pass what the function needs as an argument"));
        }
        Ok(())
    }
}

/// In bytes, and apart from scalars and vectors.
fn largest_value(module: &Module, body: &Body) -> u64 {
    let mut largest = 0;
    body.walk_regions(Body::ROOT, &mut |_, region| {
        for &local in region.insts.iter().flat_map(|&id| &body[id].results).chain(&region.params) {
            if body[local].ty.as_lanes().is_none() {
                largest = largest.max(module.types.size(body[local].ty));
            }
        }
    });
    largest
}

fn refuse_unspellable_access(
    module: &Module,
    body: &Body,
    inst: &Inst,
    id: GlobalId,
) -> Result<(), Diagnostic> {
    let (args, global) = (texture_args(module, body, inst), &module.globals[id]);
    let class = module.types.as_texture(module.type_of(body, args.texture)).map(|texture| texture.class);
    match (inst.op(), class) {
        (Some(Op::Texture(TextureOp::Fetch)), Some(TextureClass::Storage(_, _, None))) => {
            Err(Diagnostic::error(E0781, format!("PTX cannot read `{}`, which has no format", global.name))
                .at(inst.span)
                .note_at(global.span, "CUDA reads a storage texture as raw bytes")
                .help(format!("declare its format, or give `--surface-format {}=FORMAT`", global.name)))
        }
        (Some(Op::Texture(TextureOp::Sample { compare: false, .. })), _)
            if !has_near_offset(module, &args) =>
        {
            Err(Diagnostic::error(E0782, "PTX has no sampling offsets outside -8 to 7").at(inst.span))
        }
        _ => Ok(()),
    }
}

fn refuse_unpassable_parameters(module: &Module, function: &Function) -> Result<(), Diagnostic> {
    let mut contents = function.params.iter().map(|&ty| module.types.contents(ty));
    let Some(unpassable) = contents.find(|has| has.handles || has.runtime_array) else { return Ok(()) };
    let what = if unpassable.handles { "a texture or a sampler" } else { "a run-time array" };
    let message = format!("`{}` takes {what}, which CUDA's ABI cannot pass", function.name);
    Err(Diagnostic::error(E0778, message).at(function.span))
}

/// The object that a texture op uses, and the index that picks its element at run time, if one does.
pub fn texture_input(module: &Module, body: &Body, inst: &Inst) -> (TextureInput, Option<Value>) {
    let args = texture_args(module, body, inst);
    let global = |handle| match body.root(handle) {
        Value::Global(id) => id,
        _ => unreachable!("handle parameters have been specialised or refused"),
    };
    let index = match body.def_op(args.texture).and_then(|(_, pointer)| body.def_op(pointer[0])) {
        Some((Op::Index, &[_, index])) => Some(index),
        _ => None,
    };
    let texture = global(args.texture);
    let count = module.types.part_count(module.globals[texture].ty).unwrap_or(1);
    let constant = index.and_then(|index| module.as_bits(index)).map(|bits| (bits as u32).min(count - 1));
    let input = TextureInput { texture, element: constant.unwrap_or(0), sampler: args.sampler.map(global) };
    (input, index.filter(|_| constant.is_none()))
}

pub fn texture_args(module: &Module, body: &Body, inst: &Inst) -> TextureArgs {
    let Some(Op::Texture(op)) = inst.op() else { unreachable!("only called for texture ops") };
    let kind = module.types.kind(module.type_of(body, inst.args[0]));
    TextureArgs::decode(op, kind, &inst.args).expect("the verifier checks the operands")
}
