//! Spells a lowered module. Nothing here changes what the module means.

mod builtins;
mod expression;
mod function;
mod interface;
mod layouts;
mod names;
mod nesting;
mod types;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::rc::Rc;

use kiln_ir::{
    Body, Builtin, ConstId, Diagnostic, EntryPoint, FuncId, FunctionEffects, GlobalId, InstKind, Module,
    Name, Op, OverrideId, OverrideKind, Scalar, SideTable, Type, Value,
};
use kiln_text::print::{Expressions, MAX_DEPTH, Scope};
use rustc_hash::{FxHashMap, FxHashSet};

use self::builtins::{Spelling, spelling};
use self::function::FunctionPrinter;
use self::interface::attribute_number;
use self::layouts::Layouts;
use self::names::Names;
use crate::lower::overrides;
use kiln_text::places::{AtomicPaths, Atomics, find_atomics};

pub struct Printed {
    /// Everything but the directives.
    pub text: String,
    pub scalars: BTreeSet<Scalar>,
    pub functions: SideTable<FuncId, Name>,
    pub overrides: SideTable<OverrideId, Name>,
}

struct Printer<'m> {
    module: &'m Module,
    effects: FunctionEffects,
    layouts: Layouts,
    /// The entry point whose outputs each struct holds.
    outputs: FxHashMap<Type, &'m EntryPoint>,
    /// The built-in values that each function or its callees use.
    builtins: SideTable<FuncId, BTreeSet<Builtin>>,
    may_loop: SideTable<FuncId, bool>,

    names: Names,
    functions: SideTable<FuncId, Name>,
    globals: SideTable<GlobalId, Name>,
    /// Empty for one that is spelled out where it is used.
    overrides: SideTable<OverrideId, Name>,
    /// A struct is declared once for each choice of its scalars that are atomic.
    structs: FxHashMap<(Type, Option<AtomicPaths>), Name>,
    members: FxHashMap<Type, Rc<[Name]>>,
    tables: FxHashMap<ConstId, Name>,

    scalars: BTreeSet<Scalar>,
    type_declarations: Vec<String>,
    constant_declarations: String,
    bug: Option<Diagnostic>,
}

pub fn print(module: &Module) -> Result<Printed, Diagnostic> {
    let order = module.callees_first(module.functions.ids());
    let mut printer = Printer::new(module, &order);
    printer.name_symbols();
    let atomics = find_atomics(module, |_| true);
    let overrides = printer.overrides();
    let (resources, variables) = (printer.globals(&atomics, true), printer.globals(&atomics, false));
    let mut functions = Vec::new();
    for id in order {
        let body = module.functions[id].body.as_ref().expect("imports are refused");
        functions.push(FunctionPrinter::new(&mut printer, body).function(id)?);
    }
    printer.bug.map_or(Ok(()), Err)?;
    let mut sections = printer.type_declarations;
    sections.extend([printer.constant_declarations, overrides, resources, variables]);
    sections.extend(functions);
    sections.retain(|section| !section.is_empty());
    Ok(Printed {
        text: sections.join("\n"),
        scalars: printer.scalars,
        functions: printer.functions,
        overrides: printer.overrides,
    })
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, callees_first: &[FuncId]) -> Printer<'m> {
        let mut uncalled: FxHashSet<&str> = builtins::MATH_FUNCTIONS.iter().copied().collect();
        let mut note_call = |op: Op| {
            if let Spelling::Math(function) = spelling(op) {
                uncalled.remove(function);
            }
        };
        let mut builtins = SideTable::<FuncId, BTreeSet<Builtin>>::default();
        let mut may_loop = SideTable::<FuncId, bool>::default();
        for &id in callees_first {
            let Some(body) = &module.functions[id].body else { continue };
            body.walk(Body::ROOT, &mut |_, inst| match inst.kind {
                InstKind::Op(Op::Builtin(builtin)) => _ = builtins[id].insert(builtin),
                InstKind::Op(Op::Call(callee)) => {
                    let inherited = builtins[callee].clone();
                    builtins[id].extend(inherited);
                    may_loop[id] |= may_loop[callee];
                }
                InstKind::Op(op) => note_call(op),
                InstKind::Loop { .. } => may_loop[id] = true,
                _ => {}
            });
        }
        for value in module.overrides.values() {
            if let OverrideKind::Derived(op, _) = value.kind {
                note_call(op);
            }
        }
        Printer {
            module,
            effects: FunctionEffects::of_callable(module),
            layouts: Layouts::new(module),
            outputs: module.entry_points().filter_map(|(_, f, entry)| Some((f.result?, entry))).collect(),
            builtins,
            may_loop,
            names: Names { uncalled, scope: Scope::default() },
            functions: SideTable::default(),
            globals: SideTable::default(),
            overrides: SideTable::default(),
            structs: FxHashMap::default(),
            members: FxHashMap::default(),
            tables: FxHashMap::default(),
            scalars: BTreeSet::new(),
            type_declarations: Vec::new(),
            constant_declarations: String::new(),
            bug: None,
        }
    }

    /// The names that a host spells come first, so that only other names have to give way.
    fn name_symbols(&mut self) {
        let module = self.module;
        let mut namesakes = FxHashMap::<&Name, u32>::default();
        module.entry_points().for_each(|(_, function, _)| *namesakes.entry(&function.name).or_default() += 1);
        for (id, function, entry) in module.entry_points() {
            self.functions[id] = match namesakes[&function.name] {
                1 => self.names.claim(&function.name),
                _ => self.names.claim(&format!("{}_{}", function.name, entry.stage.name())),
            };
        }
        let declared = declared_overrides(module);
        for is_settable in [true, false] {
            for (id, value) in module.overrides.iter().filter(|&(id, _)| declared[id]) {
                if matches!(value.kind, OverrideKind::Settable { .. }) == is_settable {
                    self.overrides[id] = self.names.claim(&value.name);
                }
            }
        }
        for (id, global) in module.globals.iter() {
            self.globals[id] = self.names.claim(&global.name);
        }
        for (id, function) in module.functions.iter().filter(|(_, function)| function.entry.is_none()) {
            self.functions[id] = self.names.claim(&function.name);
        }
    }

    fn overrides(&mut self) -> String {
        let (mut text, no_body) = (String::new(), Body::default());
        for (id, value) in self.module.overrides.iter() {
            if self.overrides[id].is_empty() {
                continue;
            }
            let initial = match &value.kind {
                OverrideKind::Settable { id, default } => {
                    text.extend(id.map(|id| format!("@id({id}) ")));
                    self.initializer(*default)
                }
                OverrideKind::Derived(op, args) => {
                    format!(" = {}", FunctionPrinter::new(self, &no_body).op(*op, args, value.ty).text)
                }
                OverrideKind::Alias { .. } | OverrideKind::Fixed { .. } => {
                    unreachable!("`lower_overrides` leaves none")
                }
            };
            let ty = self.ty(value.ty);
            _ = writeln!(text, "override {}: {ty}{initial};", self.overrides[id]);
        }
        text
    }

    fn globals(&mut self, atomics: &Atomics, are_resources: bool) -> String {
        let mut text = String::new();
        for (id, global) in
            self.module.globals.iter().filter(|(_, global)| global.is_resource() == are_resources)
        {
            text.extend(global.binding.map(|at| {
                format!("@group({}) @binding({}) ", attribute_number(at.set), attribute_number(at.binding))
            }));
            let ty = self.stored_type(global.ty, atomics[id].as_ref());
            let initial = self.initializer(global.init.filter(|&value| !self.module.is_zero(value)));
            _ = writeln!(
                text,
                "var{} {}: {ty}{initial};",
                types::address_space(global.space),
                self.globals[id]
            );
        }
        text
    }

    fn initializer(&mut self, value: Option<Value>) -> String {
        let spell = |value| format!(" = {}", FunctionPrinter::new(self, &Body::default()).value(value).text);
        value.map(spell).unwrap_or_default()
    }
}

/// The overrides that need a name: those that the host sets, and the scalars that are a size, are used twice, or
/// would make an expression too deep.
fn declared_overrides(module: &Module) -> SideTable<OverrideId, bool> {
    let (mut declared, mut depths) = (SideTable::default(), SideTable::<OverrideId, u32>::default());
    overrides::sizes(module).for_each(|id| declared[id] = true);
    for (id, value) in module.overrides.iter().rev() {
        let is_settable = matches!(value.kind, OverrideKind::Settable { .. });
        declared[id] =
            value.ty.as_scalar().is_some() && (declared[id] || is_settable || depths[id] > MAX_DEPTH);
        for operand in overrides::operands(module, id) {
            declared[operand] |= depths[operand] > 0;
            depths[operand] = if declared[id] { 1 } else { depths[id] + 1 };
        }
    }
    declared
}
