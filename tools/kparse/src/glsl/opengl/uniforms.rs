//! Finds the resources, and gathers the loose uniforms into one block.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, GlobalId, Member, Module, Op, Placement, Rewrite, SideTable, Symbol, Value};
use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::Declarations;
use super::listing::{Instruction, Listing};
use crate::spirv::binary::Id;
use kiln_build::{Result, default_block};

/// The resource variables of a listing.
pub struct Uniforms {
    /// A loose uniform is a `DefaultBlock` by itself until it is gathered.
    placements: Vec<(Id, Placement)>,
    /// The loose uniforms, and the structs in them.
    pub loose: FxHashSet<Id>,
}

impl Uniforms {
    /// Leaves each with a binding, which makes it a resource to the reader, and without OpenGL's location.
    pub fn find(listing: &mut Listing, declarations: &Declarations) -> Uniforms {
        let mut uniforms = Uniforms { placements: Vec::new(), loose: FxHashSet::default() };
        for variable in &listing.globals {
            let (Some(class), Some(pointee)) = (variable.class(), listing.pointee(variable.ty)) else {
                continue;
            };
            let placement = match class {
                StorageClass::UniformConstant if !listing.is_handle(pointee) => {
                    uniforms.loose.insert(variable.id);
                    uniforms.add_structs(listing, pointee);
                    Placement::DefaultBlock
                }
                StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => {
                    let is_stated = declarations.of(listing, variable).states_binding;
                    if is_stated { Placement::PerKind } else { Placement::Assigned }
                }
                _ => continue,
            };
            uniforms.placements.push((variable.id, placement));
        }

        let placements: FxHashMap<Id, Placement> = uniforms.placements.iter().copied().collect();
        listing.globals.retain(|inst| {
            let (Opcode::Decorate, &[target, decoration, _]) = (inst.op, &inst.operands[..]) else {
                return true;
            };
            match (placements.get(&target), Decoration::from_u32(decoration)) {
                (Some(_), Some(Decoration::Location)) => false,
                (Some(&placement), Some(Decoration::Binding)) => placement == Placement::PerKind,
                _ => true,
            }
        });
        for &(id, _) in uniforms.placements.iter().filter(|(_, placement)| *placement != Placement::PerKind) {
            listing.globals.push(Instruction::decoration(id, Decoration::Binding, 0));
        }
        uniforms
    }

    fn add_structs(&mut self, listing: &Listing, ty: Id) {
        let element = listing.innermost_element(ty);
        if element.op == Opcode::TypeStruct && self.loose.insert(element.id) {
            for &member in &element.operands {
                self.add_structs(listing, member);
            }
        }
    }

    /// Marks the globals that the variables have become.
    pub fn place(&self, module: &mut Module, globals: &FxHashMap<Id, GlobalId>) -> Result<()> {
        for (id, placement) in &self.placements {
            let global = &mut module.globals[globals[id]];
            global.placement = *placement;
            if global.init.is_some() {
                let message =
                    format!("the uniform `{}` has an initialiser, which a buffer cannot have", global.name);
                let error = Diagnostic::error(E0435, message).at(global.span);
                return Err(error.help("have the host set it, or declare it `const`"));
            }
        }
        Ok(())
    }
}

/// Makes the loose uniforms the members of one block.
pub fn gather_uniforms(module: &mut Module) {
    let is_loose = |id: &GlobalId| module.globals[*id].placement == Placement::DefaultBlock;
    let loose: Vec<GlobalId> = module.globals.ids().filter(is_loose).collect();
    let globals = || loose.iter().map(|&id| &module.globals[id]);
    if loose.is_empty() {
        return;
    }
    let span = globals().map(|global| global.span).filter(|span| !span.is_none()).min().unwrap_or_default();
    let members = globals()
        .map(|global| Member { tag: global.tag.clone(), ..Member::new(global.name.clone(), global.ty) });
    let members = members.collect();
    let block = default_block(&mut module.types, members, span);

    let members = &module.types.as_struct(block.ty).expect("a block is a struct").members;
    let by_name: FxHashMap<_, u32> = members.iter().map(|member| &member.name).zip(0..).collect();
    let mut indices = SideTable::<GlobalId, Option<u32>>::default();
    for &id in &loose {
        indices[id] = Some(by_name[&module.globals[id].name]);
    }
    let block = Value::Global(module.globals.push(block));
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            for position in 0..b.body[id].args.len() {
                if let Some(index) = b.body[id].args[position].as_global().and_then(|global| indices[global])
                {
                    b.body[id].args[position] = b.op(Op::Member(index), &[block]);
                }
            }
            Rewrite::Keep
        });
    }
    module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if indices[id].is_some()));
}
