//! The phases of a resolution, and the rules that only the whole program shows.

use kiln_ir::codes::*;
use kiln_ir::{
    Builder, Diagnostic, Failed, FuncId, Function, FunctionEffects, Module, Report, SideTable, SourceOption,
    Span, Symbol,
};
use kiln_syntax::{SyntaxTree, parse_expression, suggest};

use crate::resolver::{ParsedDefine, Resolver};
use crate::{Define, Library, Resolved};

pub fn resolve(
    tree: &SyntaxTree,
    library: &Library,
    defines: &[Define],
    report: &mut Report,
) -> Result<Resolved, Failed> {
    let mut module = Module::default();
    let defines = parse_defines(defines);
    let mut resolver = start(&mut module, tree, library, &defines);
    resolver.declare_program(tree);
    resolver.check_defines();
    resolver.settle_layouts();
    resolver.lower_functions();
    resolver.assign_bindings();
    resolver.check_pipe_names();
    resolver.check_recursion();
    resolver.check_stages();
    let roots = resolver.roots();
    resolver.expand_derivatives();
    resolver.check_applied_functions();

    let Resolver { diagnostics, errors, dependencies, kept_globals, kept_pipes, options, .. } = resolver;
    diagnostics.into_iter().for_each(|diagnostic| report.add(&module.sources, diagnostic));
    if errors > 0 {
        return Err(Failed);
    }
    module.options = options.into();
    let mut kept_functions = SideTable::<FuncId, bool>::default();
    module.callees_first(roots).into_iter().for_each(|id| kept_functions[id] = true);
    let is_kept = |symbol| match symbol {
        Symbol::Function(id) => kept_functions[id],
        Symbol::Global(id) => kept_globals[id],
        Symbol::Pipe(id) => kept_pipes[id],
        Symbol::Override(_) => true,
    };
    if module.pipes.ids().all(|id| kept_pipes[id]) {
        module.retain_in_place(is_kept);
    } else {
        module.retain(is_kept);
    }
    Ok(Resolved { module, dependencies })
}

pub fn options(
    tree: &SyntaxTree,
    library: &Library,
    defines: &[Define],
    report: &mut Report,
) -> Vec<SourceOption> {
    let mut module = Module::default();
    let defines = parse_defines(defines);
    let mut resolver = start(&mut module, tree, library, &defines);
    resolver.lists_options = true;
    resolver.declare_program(tree);
    let Resolver { diagnostics, options, .. } = resolver;
    diagnostics.into_iter().for_each(|diagnostic| report.add(&module.sources, diagnostic));
    options
}

pub fn option_names(tree: &SyntaxTree, library: &Library) -> Vec<String> {
    let mut module = Module::default();
    let mut resolver = start(&mut module, tree, library, &[]);
    resolver.lists_options = true;
    resolver.declare_program(tree);
    let mut names: Vec<_> = resolver.option_names.into_iter().map(String::from).collect();
    names.sort();
    names
}

fn parse_defines(defines: &[Define]) -> Vec<ParsedDefine<'_>> {
    defines.iter().map(|define| (define, parse_expression(define.expression()))).collect()
}

fn start<'a>(
    module: &'a mut Module,
    tree: &'a SyntaxTree,
    library: &'a Library,
    defines: &'a [ParsedDefine],
) -> Resolver<'a> {
    module.sources = tree.sources.clone();
    // One builder serves every body in turn, so the function that starts it is dropped at once.
    let first = module.functions.push(Function::new("", &[], None));
    let builder = Builder::new(module, first);
    builder.module.functions = Default::default();
    Resolver::new(builder, library, defines)
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Visit {
    #[default]
    New,
    Open,
    Closed,
}

impl<'a> Resolver<'a> {
    /// Declares the items of the root and of all that it imports.
    fn declare_program(&mut self, tree: &'a SyntaxTree) {
        let declared = self.declare_module(&tree.module, tree.module.span.source, true);
        self.recover(declared);
    }

    fn check_defines(&mut self) {
        // A module that failed to load may be the one with the option.
        if self.modules.is_empty() || self.modules_by_name.values().any(Option::is_none) {
            return;
        }
        for (Define { name, .. }, _) in self.defines {
            if !self.option_names.contains(name.as_str()) {
                let error = error!(E0223, Span::NONE, "`-D {name}` names no option of this program");
                self.report(suggest(error, name, self.option_names.iter().copied()));
            }
        }
    }

    fn check_recursion(&mut self) {
        let mut visits = SideTable::<FuncId, Visit>::default();
        for root in self.instances.ids() {
            // Each open function, and how many of its calls have been followed.
            let mut path = if visits[root] == Visit::New { vec![(root, 0)] } else { Vec::new() };
            while let Some((caller, followed)) = path.pop() {
                let Some(&(callee, span)) = self.instances[caller].calls.get(followed) else {
                    visits[caller] = Visit::Closed;
                    continue;
                };
                visits[caller] = Visit::Open;
                path.push((caller, followed + 1));
                match visits[callee] {
                    Visit::New => path.push((callee, 0)),
                    Visit::Open if !self.is_halted => self.report(self.recursion_error(&path, callee, span)),
                    _ => {}
                }
            }
        }
    }

    fn recursion_error(&self, path: &[(FuncId, usize)], callee: FuncId, span: Span) -> Diagnostic {
        let name = |id: FuncId| &self.b.module.functions[id].name;
        let error = error!(E0345, span, "this call makes `{}` recursive", name(callee));
        let cycle = path[..path.len() - 1].iter().skip_while(|(id, _)| *id != callee).take(4);
        let error = cycle.fold(error, |error, &(caller, followed)| {
            let (next, span) = self.instances[caller].calls[followed - 1];
            error.note_at(span, format!("`{}` calls `{}` here", name(caller), name(next)))
        });
        error.help("a GPU program has no call stack; use a loop")
    }

    /// Reports what an entry point reaches and its stage lacks.
    fn check_stages(&mut self) {
        let mut seen = SideTable::<FuncId, [bool; 3]>::default();
        for entry in self.instances.ids() {
            let function = &self.b.module.functions[entry];
            let Some(stage) = function.entry.as_ref().map(|entry| entry.stage) else { continue };
            let (span, note) =
                (function.span, format!("it is reached from {} entry `{}`", stage.name(), function.name));
            let mut pending = vec![entry];
            while let Some(id) = pending.pop() {
                if std::mem::replace(&mut seen[id][stage as usize], true) {
                    continue;
                }
                pending.extend(self.instances[id].calls.iter().map(|&(callee, _)| callee));
                pending.extend(self.instances[id].derivative);
                if let Some(error) = self.instances[id].misfits[stage as usize].take() {
                    self.report(error.note_at(span, &note));
                }
            }
        }
    }

    /// Invocations hold different numbers of elements, so they do not all make the same calls.
    fn check_applied_functions(&mut self) {
        if self.errors > 0 || self.applied_functions.is_empty() {
            return;
        }
        let effects = FunctionEffects::of_callable(self.b.module);
        for (id, span) in std::mem::take(&mut self.applied_functions) {
            if effects.of_function(id).convergent {
                let Function { name, span: declared, .. } = &self.b.module.functions[id];
                let error = error!(
                    E0356,
                    span, "`{name}` needs other invocations, so it cannot be applied to elements"
                );
                let note =
                    "it or a function that it calls has a barrier, a subgroup op or an op on a whole matrix";
                self.report(error.note_at(*declared, note));
            }
        }
    }

    /// The root's own functions, and the entry points. The output keeps these, and all that they call.
    fn roots(&self) -> Vec<FuncId> {
        let module = &self.b.module;
        let roots = module.functions.iter().filter(|&(id, function)| {
            let instance = &self.instances[id];
            let is_own =
                self.modules[self.functions[instance.decl].module].is_root && instance.origin.is_none();
            function.body.is_some() && (function.entry.is_some() || is_own)
        });
        roots.map(|(id, _)| id).collect()
    }
}
