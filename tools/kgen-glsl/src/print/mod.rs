//! Spells one entry point of a lowered module. Nothing here changes what the module means.

mod builtins;
mod expression;
mod function;
mod globals;
mod names;
mod textures;
mod types;

use std::collections::BTreeSet;
use std::rc::Rc;

use kiln_ir::reflect::Slot;
use kiln_ir::{
    ConstId, Diagnostic, EntryPoint, FuncId, FunctionEffects, GlobalId, Module, Name, SideTable, Type,
};
use kiln_text::print::Expression;
use rustc_hash::FxHashMap;

use self::function::FunctionPrinter;
use self::names::Names;
use crate::Version;
use crate::declarations::Declarations;

/// NVIDIA's driver (580) rewrites `a * 0.5 + b * 0.5` on vectors, and takes the factor for zero if the first lane goes unused.
/// The products can be its own, as in `log(a) + log(b)`, so no spelling avoids that. WebGL would warn of the pragma.
const NO_FAST_MATH: &str = "#ifdef GL_NV_gpu_shader5\n#pragma optionNV(fastmath off)\n#endif\n";

pub struct Printed {
    pub text: String,
    pub slots: Vec<Slot>,
}

struct Printer<'m> {
    module: &'m Module,
    function: FuncId,
    entry: &'m EntryPoint,
    version: Version,
    effects: FunctionEffects,

    names: Names,
    functions: SideTable<FuncId, Name>,
    globals: SideTable<GlobalId, Option<Expression>>,
    /// The entry point's parameters.
    inputs: Vec<Name>,
    base_instance: Name,
    structs: FxHashMap<Type, Name>,
    members: FxHashMap<Type, Rc<[Name]>>,
    /// What stands for each constant that is declared on its own.
    tables: FxHashMap<ConstId, Expression>,
    /// The functions that give large arrays of zeros.
    zeros: FxHashMap<Type, Name>,

    type_declarations: Vec<String>,
    constant_declarations: String,
    zero_functions: Vec<String>,
    slots: Vec<Slot>,
    bug: Option<Diagnostic>,
}

pub fn print(
    module: &Module,
    entry: FuncId,
    version: Version,
    declarations: &Declarations,
    extensions: &BTreeSet<&str>,
) -> Result<Printed, Diagnostic> {
    let mut printer = Printer {
        module,
        function: entry,
        entry: module.functions[entry].entry.as_ref().expect("an entry point"),
        version,
        effects: FunctionEffects::of_callable(module),
        names: Names::new(module),
        functions: SideTable::default(),
        globals: SideTable::default(),
        inputs: Vec::new(),
        base_instance: Name::default(),
        structs: FxHashMap::default(),
        members: FxHashMap::default(),
        tables: FxHashMap::default(),
        zeros: FxHashMap::default(),
        type_declarations: Vec::new(),
        constant_declarations: String::new(),
        zero_functions: Vec::new(),
        slots: Vec::new(),
        bug: None,
    };
    let globals = printer.declare_globals(entry, declarations);
    let order = module.callees_first([entry]);
    for &id in &order {
        printer.functions[id] =
            if id == entry { "main".into() } else { printer.names.claim(&module.functions[id].name) };
    }
    let mut functions = Vec::new();
    for id in order {
        let body = module.functions[id].body.as_ref().expect("imports are refused");
        functions.push(FunctionPrinter::new(&mut printer, body).function(id));
    }
    printer.bug.map_or(Ok(()), Err)?;

    let mut head = format!("#version {}\n", version.directive());
    head.extend(extensions.iter().map(|extension| format!("#extension {extension} : require\n")));
    head += NO_FAST_MATH;
    let precision = if version.is_es() { "precision highp float;\nprecision highp int;\n" } else { "" };
    let mut sections = vec![head, precision.into()];
    sections.extend(printer.type_declarations);
    sections.push(printer.constant_declarations);
    sections.extend(globals.into_iter().chain(printer.zero_functions).chain(functions));
    sections.retain(|section| !section.is_empty());
    Ok(Printed { text: sections.join("\n"), slots: printer.slots })
}
