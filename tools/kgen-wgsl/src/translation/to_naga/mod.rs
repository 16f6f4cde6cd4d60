//! Spells a lowered module in naga's IR, as [`print`](crate::print) does in WGSL. Nothing here changes what it means.
//!
//! naga's own reader of WGSL is not used, since its time grows with the square of a function's length.

mod constants;
mod function;
mod interface;
mod ops;
mod textures;
mod types;

use kiln_ir::reflect::Reflection;
use std::collections::BTreeSet;

use kiln_ir::{
    Body, Builtin, ConstId, Diagnostic, FuncId, Global, GlobalId, InstKind, Module, Op, SideTable, Space,
    Type,
};
use kiln_text::places::{AtomicPaths, Atomics, find_atomics};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{GlobalVariable, Handle, ResourceBinding};
use rustc_hash::{FxHashMap, FxHashSet};

use self::function::FunctionBuilder;
use self::types::Declared;
use crate::Language;

const NOWHERE: naga::Span = naga::Span::UNDEFINED;

/// What naga's writers work from.
pub struct NagaModule {
    /// Each resource is in group 0, and its binding is its index among the reflection's resources.
    pub module: naga::Module,
    pub info: ModuleInfo,
    /// In HLSL, the private variables that stand for constant arrays. They have no initial value, so whoever
    /// writes the module must declare them.
    pub tables: Vec<(Handle<GlobalVariable>, ConstId)>,
}

/// A module that has been through all the passes for a [`Language`].
pub struct Lowered<'m> {
    pub module: &'m Module,
    language: Language,
    atomics: Atomics,
    /// The structs whose offsets the host sees.
    laid_out: FxHashSet<Type>,
    /// Each global's index among the resources.
    resources: SideTable<GlobalId, Option<u32>>,
    /// The built-in values that each function's callees use.
    inherited: SideTable<FuncId, BTreeSet<Builtin>>,
    /// The same, with those of the function itself.
    builtins: SideTable<FuncId, BTreeSet<Builtin>>,
    may_loop: SideTable<FuncId, bool>,
}

impl<'m> Lowered<'m> {
    pub(crate) fn new(module: &'m Module, language: Language, reflection: &Reflection) -> Lowered<'m> {
        let mut lowered = Lowered {
            module,
            language,
            atomics: find_atomics(module, |_| true),
            laid_out: types::structs_in_buffers(module),
            resources: SideTable::default(),
            inherited: SideTable::default(),
            builtins: SideTable::default(),
            may_loop: SideTable::default(),
        };
        let mut reflected = reflection.resources.iter().zip(0..);
        for (id, global) in module.globals.iter().filter(|(_, global)| global.is_resource()) {
            // The views that were merged into another are gone.
            lowered.resources[id] =
                reflected.find(|(it, _)| !it.view || it.name == global.name).map(|(_, index)| index);
        }
        for id in module.callees_first(module.functions.ids()) {
            lowered.survey(id);
        }
        lowered
    }

    /// Each resource that is declared, with its index in the reflection.
    pub fn resources(&self) -> impl Iterator<Item = (usize, &'m Global)> {
        self.module.globals.iter().filter_map(|(id, global)| Some((self.resources[id]? as usize, global)))
    }

    fn survey(&mut self, id: FuncId) {
        let Some(body) = &self.module.functions[id].body else { return };
        let (mut own, mut inherited) = (BTreeSet::new(), BTreeSet::new());
        body.walk(Body::ROOT, &mut |_, inst| match inst.kind {
            InstKind::Op(Op::Builtin(builtin)) => _ = own.insert(builtin),
            InstKind::Op(Op::Call(callee)) => {
                inherited.extend(&self.builtins[callee]);
                self.may_loop[id] |= self.may_loop[callee];
            }
            InstKind::Loop { .. } => self.may_loop[id] = true,
            _ => {}
        });
        self.builtins[id] = &own | &inherited;
        self.inherited[id] = inherited;
    }

    /// These entry points, in this order and under these names, with all that they use. HLSL also declares the
    /// resources that they do not use.
    pub fn to_naga(&self, entries: &[(FuncId, &str)]) -> Result<NagaModule, Diagnostic> {
        let mut builder = ModuleBuilder::new(self);
        if self.language == Language::Hlsl {
            for id in self.module.globals.ids().filter(|&id| self.resources[id].is_some()) {
                builder.global(id);
            }
        }
        let reached = self.module.callees_first(entries.iter().map(|&(id, _)| id));
        // Metal numbers an entry point's workgroup variables in the order of their declarations.
        let mut used = BTreeSet::new();
        for body in reached.iter().filter_map(|&id| self.module.functions[id].body.as_ref()) {
            body.walk_uses(Body::ROOT, &mut |value| used.extend(value.as_global()));
        }
        for id in used {
            builder.global(id);
        }
        for id in reached.into_iter().filter(|&id| self.module.functions[id].entry.is_none()) {
            let function = FunctionBuilder::new(&mut builder, id).build()?;
            let handle = builder.naga.functions.append(function, NOWHERE);
            builder.functions.insert(id, handle);
        }
        for &(id, name) in entries {
            let function = FunctionBuilder::new(&mut builder, id).build()?;
            let entry = self.module.functions[id].entry.as_ref().expect("an entry point");
            builder.naga.entry_points.push(interface::entry_point(entry, name, function));
        }
        // Our own check has judged the barriers, and a derivative may be taken in any control flow.
        let checks = ValidationFlags::all() - ValidationFlags::CONTROL_FLOW_UNIFORMITY;
        let info = Validator::new(checks, Capabilities::all()).validate(&builder.naga).map_err(|error| {
            Diagnostic::bug("naga refuses the generated code").note(format!("{:?}", error.as_inner()))
        })?;
        Ok(NagaModule { module: builder.naga, info, tables: builder.tables })
    }
}

/// Declares each thing when it is first named.
struct ModuleBuilder<'a> {
    source: &'a Lowered<'a>,
    module: &'a Module,
    naga: naga::Module,
    /// A type is declared once for each choice of its scalars that are atomic.
    types: FxHashMap<(Type, Option<AtomicPaths>), Declared>,
    globals: FxHashMap<GlobalId, Handle<GlobalVariable>>,
    functions: FxHashMap<FuncId, Handle<naga::Function>>,
    /// Only an entry point can ask for a built-in value, so it stores those that its callees use.
    builtins: FxHashMap<Builtin, Handle<GlobalVariable>>,
    constants: FxHashMap<ConstId, Handle<naga::Constant>>,
    table_of: FxHashMap<ConstId, Handle<GlobalVariable>>,
    tables: Vec<(Handle<GlobalVariable>, ConstId)>,
}

impl<'a> ModuleBuilder<'a> {
    fn new(source: &'a Lowered<'a>) -> ModuleBuilder<'a> {
        ModuleBuilder {
            source,
            module: source.module,
            naga: naga::Module::default(),
            types: FxHashMap::default(),
            globals: FxHashMap::default(),
            functions: FxHashMap::default(),
            builtins: FxHashMap::default(),
            constants: FxHashMap::default(),
            table_of: FxHashMap::default(),
            tables: Vec::new(),
        }
    }

    fn global(&mut self, id: GlobalId) -> Handle<GlobalVariable> {
        if let Some(&known) = self.globals.get(&id) {
            return known;
        }
        let global = &self.module.globals[id];
        let ty = self.stored_type(global.ty, self.source.atomics[id].as_ref()).handle;
        let initial = global.init.filter(|&value| !self.module.is_zero(value));
        let init = initial.and_then(|value| value.as_const()).map(|value| self.initial_value(value));
        let binding = self.source.resources[id].map(|binding| ResourceBinding { group: 0, binding });
        let variable = GlobalVariable { binding, init, ..variable(&global.name, global.space, ty) };
        let handle = self.naga.global_variables.append(variable, NOWHERE);
        self.globals.insert(id, handle);
        handle
    }

    fn builtin_variable(&mut self, builtin: Builtin, name: &str) -> Handle<GlobalVariable> {
        let ty = self.ty(builtin.ty());
        let declare = || self.naga.global_variables.append(variable(name, Space::Private, ty), NOWHERE);
        *self.builtins.entry(builtin).or_insert_with(declare)
    }
}

fn variable(name: &str, space: Space, ty: Handle<naga::Type>) -> GlobalVariable {
    GlobalVariable {
        name: Some(name.into()),
        space: types::address_space(space),
        binding: None,
        ty,
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    }
}
