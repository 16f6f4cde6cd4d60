//! The verifier. Every stage may rely on these rules, which are checked in this order:
//!
//! 1. Overrides: a settable one is a scalar, and its aliases are as wide; operands are constants or earlier
//!    overrides; ops are pure.
//! 2. Types (`types.rs`): parts lie within their whole, aligned and without overlap, below the limits.
//! 3. Globals and pipes: the type fits the space; exactly the bound resources have bindings.
//! 4. Bodies (`body.rs`): ids exist, regions form a tree, each local is defined once and used in its scope,
//!    ops are well typed, and each exit fits its place.
//! 5. Functions: calls form no cycle, symbols are unique, and a body keeps the effects that it declares.
//! 6. Entry points (`entries.rs`): the interface and all that is reached fit the stage, no two resources
//!    in use share a binding unless they are views, and each end of a pipe has one holder.

mod body;
mod built;
mod entries;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::codes::*;
use crate::{
    Body, Diagnostic, DiagnosticCode, Effects, FuncId, Function, FunctionEffects, Global, Id, Module,
    Override, OverrideId, OverrideKind, Qualifiers, Scalar, SideTable, Space, Span, Type, TypeKind, Value,
};

type Verdict = Result<(), Diagnostic>;

impl Module {
    /// The first rule that the module breaks, if any.
    pub fn verify(&self) -> Result<(), Diagnostic> {
        self.verify_with(Verifier::check_body)
    }

    /// [`Module::verify`] for code that a [`Builder`](crate::Builder) has just made, and so has typed. Of rule 4 it checks
    /// only what a source can break: the limits, and which types a value may have.
    pub fn verify_built(&self) -> Result<(), Diagnostic> {
        self.verify_with(Verifier::check_built_body)
    }

    fn verify_with<'m>(
        &'m self,
        check_body: fn(&mut Verifier<'m>, &Function) -> Result<Needs, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let mut verifier = Verifier {
            module: self,
            sound_types: FxHashSet::default(),
            insts: 0,
            needs: SideTable::default(),
        };
        for (id, item) in self.overrides.iter() {
            verifier.check_override(id, item).map_err(within("override", &item.name, item.span))?;
        }
        for global in self.globals.values() {
            verifier.check_global(global).map_err(within("global", &global.name, global.span))?;
        }
        for pipe in self.pipes.values() {
            verifier.check_element(pipe.element).map_err(within("pipe", &pipe.name, pipe.span))?;
        }
        for function in self.functions.values() {
            verifier.check_signature(function).map_err(within("function", &function.name, function.span))?;
        }
        for (id, function) in self.functions.iter() {
            verifier.needs[id] = check_body(&mut verifier, function).map_err(within(
                "function",
                &function.name,
                function.span,
            ))?;
        }
        let order = self.order_callees_first(self.functions.ids(), |id| verifier.needs[id].callees.clone());
        verifier.check_no_cycle(&order)?;
        verifier.check_symbols()?;
        verifier.check_declared_effects()?;
        verifier.check_entry_points(&order)
    }
}

struct Verifier<'m> {
    module: &'m Module,
    sound_types: FxHashSet<Type>,
    insts: usize,
    needs: SideTable<FuncId, Needs>,
}

/// What a body asks of the rest of the module. It is noted on the way, so that each body is walked once.
#[derive(Default)]
struct Needs {
    callees: Vec<FuncId>,
    misfits: entries::Misfits,
}

fn require(holds: bool, code: DiagnosticCode, message: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(Diagnostic::error(code, message())) }
}

fn within(kind: &str, name: &str, span: Span) -> impl FnOnce(Diagnostic) -> Diagnostic {
    move |error| {
        let span = error.span.or(span);
        error.at(span).note(format!("in {kind} `{name}`"))
    }
}

impl Verifier<'_> {
    fn check_override(&mut self, id: OverrideId, item: &Override) -> Verdict {
        self.check_value_type(item.ty)?;
        match &item.kind {
            OverrideKind::Settable { default, .. } => {
                require(item.ty.as_scalar().is_some(), E0510, || "a settable override is a scalar".into())?;
                default.map_or(Ok(()), |value| self.check_initial_value(value, item.ty, id.index()))
            }
            &OverrideKind::Alias { of, default } => {
                self.fixed_value_type(Value::Override(of), id.index())?;
                let original = &self.module.overrides[of];
                let has_constant =
                    matches!(original.kind, OverrideKind::Settable { default: Some(Value::Const(_)), .. });
                let width = |ty: Type| ty.as_scalar().map(Scalar::bytes);
                require(has_constant && width(item.ty) == width(original.ty), E0510, || {
                    "an alias needs a settable override of its width, whose default is a constant".into()
                })?;
                self.check_initial_value(default, item.ty, 0)
            }
            &OverrideKind::Fixed { value, .. } => {
                require(item.ty.as_scalar().is_some(), E0510, || "a fixed override is a scalar".into())?;
                self.check_initial_value(value, item.ty, 0)
            }
            OverrideKind::Derived(op, args) => {
                let is_pure =
                    op.effects() == Effects::PURE && !op.reads_stage() && *op != crate::Op::StopGradient;
                require(is_pure, E0510, || format!("`{}` cannot compute an override", op.name()))?;
                for &arg in args {
                    self.fixed_value_type(arg, id.index())?;
                }
                let result = self.module.result_type(&Body::default(), *op, args, Some(item.ty));
                let result = result.map_err(|error| Diagnostic::error(E0520, error.0))?;
                self.check_types("its result", result.as_slice(), &[item.ty])
            }
        }
    }

    /// The type of a constant, or of one of the first `overrides` overrides.
    fn fixed_value_type(&mut self, value: Value, overrides: usize) -> Result<Type, Diagnostic> {
        let ty = match value {
            Value::Const(id) => self.module.constants[id].ty,
            Value::Override(id) if id.index() < overrides => self.module.overrides[id].ty,
            _ => {
                return Err(Diagnostic::error(
                    E0510,
                    "only a constant or an earlier override can stand here",
                ));
            }
        };
        self.check_value_type(ty).map(|()| ty)
    }

    fn check_initial_value(&mut self, value: Value, ty: Type, overrides: usize) -> Verdict {
        let found = self.fixed_value_type(value, overrides)?;
        self.check_types("the initial value", &[found], &[self.module.types.plain(ty)])
    }

    fn check_global(&mut self, global: &Global) -> Verdict {
        require(global.space != Space::Function, E0511, || "a global cannot be in function memory".into())?;
        require(global.space != Space::Addressed, E0511, || {
            "only an address leads to addressed memory".into()
        })?;
        self.check_global_type(global.space, global.ty)?;
        let is_bound = global.is_resource() && global.space != Space::PushConstant;
        require(global.binding.is_some() == is_bound, E0511, || {
            if is_bound { "a resource needs a binding" } else { "only a bound resource has a binding" }.into()
        })?;
        let Qualifiers { volatile, aliased, .. } = global.qualifiers;
        let can_change = global.space.is_shared() || global.space == Space::Handle;
        require(can_change || !(volatile || aliased), E0511, || {
            "only a writable buffer, workgroup memory or a texture can be volatile or aliased".into()
        })?;
        match (global.space, global.init) {
            (_, None) => Ok(()),
            (Space::Private, Some(value)) => {
                self.check_initial_value(value, global.ty, self.module.overrides.len())
            }
            (Space::Workgroup, Some(value)) => require(self.module.is_zero(value), E0511, || {
                "workgroup memory can only start at zero".into()
            }),
            _ => Err(Diagnostic::error(E0511, "a resource cannot have an initial value")),
        }
    }

    fn check_element(&mut self, ty: Type) -> Verdict {
        self.check_value_type(ty)?;
        require(!self.module.types.contents(ty).coop_matrices, E0512, || {
            "a pipe cannot carry cooperative matrices".into()
        })
    }

    fn check_signature(&mut self, function: &Function) -> Verdict {
        function.params.iter().try_for_each(|&ty| self.check_operand_type(ty))?;
        let is_addressed = |ty: &Type| matches!(ty.as_pointer(), Some((Space::Addressed, _)));
        require(!function.params.iter().any(is_addressed), E0517, || {
            "a function takes an address, and no pointer made of one".into()
        })?;
        function.result.map_or(Ok(()), |ty| self.check_value_type(ty))?;
        let is_import = function.link_name.is_some() && function.entry.is_none();
        require(function.body.is_some() || is_import, E0513, || {
            "only an import, which has a link name, can lack a body".into()
        })
    }

    /// In `order` a callee comes before its caller, unless it is part of a cycle.
    fn check_no_cycle(&self, order: &[FuncId]) -> Verdict {
        let mut finished = SideTable::<FuncId, bool>::default();
        for &id in order {
            let caller = &self.module.functions[id];
            if let Some(callee) = self.needs[id].callees.iter().copied().find(|&callee| !finished[callee]) {
                let callee = &self.module.functions[callee];
                return Err(Diagnostic::error(
                    E0514,
                    format!("`{}` is part of a cycle of calls", caller.name),
                )
                .at(caller.span)
                .note_at(callee.span, format!("it calls `{}`, which leads back to it", callee.name)));
            }
            finished[id] = true;
        }
        Ok(())
    }

    fn check_symbols(&self) -> Verdict {
        let mut seen = FxHashMap::default();
        for function in self.module.functions.values() {
            let entry = function.entry.as_ref().map(|entry| (Some(entry.stage), &function.name));
            let export = function.link_name.as_ref().filter(|_| function.body.is_some());
            for (stage, name) in entry.into_iter().chain(export.map(|name| (None, name))) {
                if let Some(first) = seen.insert((stage, name), function.span) {
                    return Err(Diagnostic::error(E0515, format!("`{name}` is defined twice"))
                        .at(function.span)
                        .note_at(first, "this is the first"));
                }
            }
        }
        Ok(())
    }

    fn check_declared_effects(&self) -> Verdict {
        let mut effects = None;
        for (id, function) in self.module.functions.iter().filter(|(_, function)| function.body.is_some()) {
            let Some(declared) = function.effects else { continue };
            let real = effects.get_or_insert_with(|| FunctionEffects::new(self.module)).of_function(id);
            require(declared.allows(real), E0516, || {
                format!("`{}` declares the effects `{declared}`, but has `{real}`", function.name)
            })
            .map_err(|error| error.at(function.span))?;
        }
        Ok(())
    }

    fn check_types(&self, what: &str, found: &[Type], expected: &[Type]) -> Verdict {
        let list = |types: &[Type]| match types {
            [] => "nothing".to_string(),
            _ => types.iter().map(|&ty| self.module.types.display(ty)).collect::<Vec<_>>().join(", "),
        };
        require(found == expected, E0521, || {
            format!("{what} should be {}, not {}", list(expected), list(found))
        })
    }

    fn is_size(&self, id: OverrideId) -> bool {
        let scalar = self.module.overrides.get(id).map(|item| self.module.types.kind(item.ty));
        matches!(scalar, Some(TypeKind::Scalar(Scalar::I32 | Scalar::U32)))
    }
}
