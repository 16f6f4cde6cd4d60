//! Function bodies. A function has one instance for each set of generic arguments and pointer types that it
//! is called with, and each instance is a function of the IR.

mod access;
mod addresses;
mod calls;
mod constructors;
mod custom_derivatives;
mod expressions;
mod generics;
mod loops;
mod made_functions;
mod operators;
mod places;
mod statements;
mod usage;

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Diagnostic, Exit, FuncId, Function, Id, Layout, Member, Op, OpenRegion, Space, Span, Stage, Type,
    Value, Values, limits,
};
use kiln_syntax::{Field, Ident, Mode};

pub use calls::{Actual, passed_as};
pub use loops::Loop;
pub use places::describe_space;
pub use usage::Usage;

use crate::declare::{Entry, FunctionDecl, Input, Parameter, Passing, Signature, Supply};
use crate::names::Role;
use crate::resolver::{DeclId, Res, Resolver};
use crate::term::{Generic, Place, Term, Typed};

/// Of a body's outermost statements, which hold the others.
const INSTS_PER_STATEMENT: usize = 12;
const MOST_EXPECTED_INSTS: usize = 1024;

/// What a form of a generic function costs besides its instructions, as so many of them.
const GENERIC_COST: usize = 64;

pub struct Instance {
    pub decl: DeclId,
    generics: Vec<Generic>,
    pub signature: Rc<Signature>,
    /// The call that first asked for it, and how many generic functions lead to that call.
    pub origin: Option<(FuncId, Span)>,
    depth: usize,
    pub calls: Vec<(FuncId, Span)>,
    /// What its `[derivative(..)]` names.
    pub derivative: Option<FuncId>,
    /// For each stage, the error to give if an entry point of that stage reaches this function.
    pub misfits: [Option<Diagnostic>; 3],
}

#[derive(PartialEq, Eq, Hash)]
pub struct InstanceKey(DeclId, Vec<Generic>, Vec<Type>);

impl<'a> Resolver<'a> {
    /// Lowers the functions that are wanted, and all that they call.
    pub fn lower_functions(&mut self) {
        for decl in std::mem::take(&mut self.wanted) {
            // What is generic, or takes a `ref`, is checked at each use.
            let Some(signature) = self.functions[decl].signature.clone() else { continue };
            let params = signature.params.iter().map(|&param| self.declared_type(param));
            if let Some(params) = params.collect() {
                let made = self.instance(decl, Vec::new(), signature, params, None);
                self.recover(made);
            }
        }
        let mut next = 0;
        while next < self.instances.len() && !self.is_halted {
            let id = FuncId::from_index(next);
            let FunctionDecl { module, derivative, .. } = self.functions[self.instances[id].decl];
            // A function that the resolver makes has its body from the start, and only borrows its declaration.
            if let Some(expr) = derivative.filter(|_| self.b.module.functions[id].body.is_none()) {
                let found = self.inside(module, |this| {
                    let found = this.find_custom_derivative(id, expr);
                    this.recover(found);
                    Ok(())
                });
                self.recover(found);
            }
            let lowered = self.inside(module, |this| {
                this.lower_body(id);
                Ok(())
            });
            self.recover(lowered);
            next += 1;
        }
    }

    /// Records that only `stages` have `what`, which the function at hand uses.
    pub fn needs_stage(&mut self, stages: &[Stage], span: Span, what: impl std::fmt::Display) {
        let span = self.locate(span);
        self.refuse_stages(|stage| {
            (!stages.contains(&stage)).then(|| error!(E0346, span, "a {} stage has no {what}", stage.name()))
        });
    }

    fn refuse_stages(&mut self, misfit: impl Fn(Stage) -> Option<Diagnostic>) {
        let Some(id) = self.frame.function else { return };
        let stages = [Stage::Vertex, Stage::Fragment, Stage::Compute];
        for (slot, stage) in
            self.instances[id].misfits.iter_mut().zip(stages).filter(|(slot, _)| slot.is_none())
        {
            *slot = misfit(stage);
        }
    }

    /// Adds the calls that gave the function at hand its generic arguments and its references.
    pub fn with_uses(&self, diagnostic: Diagnostic) -> Diagnostic {
        const MOST_SHOWN: usize = 4;
        let callers = std::iter::successors(self.frame.function, |&id| Some(self.instances[id].origin?.0));
        let uses = callers.map_while(|id| {
            let Instance { decl, generics, signature, origin, .. } = &self.instances[id];
            let has_forms = !generics.is_empty()
                || signature.params.iter().any(|param| param.passing == Passing::Reference);
            Some((
                origin.filter(|_| has_forms)?.1,
                format!("in `{}`, as it is used here", self.spell_instance(*decl, generics)),
            ))
        });
        uses.take(MOST_SHOWN).fold(diagnostic, |diagnostic, (span, note)| diagnostic.note_at(span, note))
    }

    /// The IR's type for a parameter; `None` if each call decides it.
    fn declared_type(&mut self, Parameter { passing, ty }: Parameter) -> Option<Type> {
        let ty = self.ir(ty);
        match passing {
            Passing::Value => Some(ty),
            Passing::Copy => Some(ty.pointer(Space::Function)),
            Passing::Resource(space) => Some(ty.pointer(space)),
            Passing::Reference => None,
        }
    }

    fn instance(
        &mut self,
        decl: DeclId,
        generics: Vec<Generic>,
        signature: Rc<Signature>,
        params: Vec<Type>,
        origin: Option<(FuncId, Span)>,
    ) -> Res<FuncId> {
        let key = InstanceKey(decl, generics, params);
        if let Some(&id) = self.instance_ids.get(&key) {
            return Ok(id);
        }
        let mut function = Function {
            params: key.2.clone(),
            result: signature.result.map(|ty| self.ir(ty)),
            ..self.functions[decl].header.clone()
        };
        let mut depth = 0;
        if let Some((caller, span)) = origin {
            // Only the form that the declaration spells out is exported.
            function.link_name = function.link_name.filter(|_| self.functions[decl].syntax.body.is_none());
            if !key.1.is_empty() {
                depth = self.instances[caller].depth + 1;
                self.spend(GENERIC_COST);
            }
            if depth > limits::NESTING {
                fail!(
                    E0901,
                    span,
                    "the forms of `{}` go past the nesting depth limit of {}",
                    function.name,
                    limits::NESTING
                );
            }
        }
        if let Some(entry) = self.functions[decl].entry.clone() {
            function.params = entry.varyings.iter().map(|&(_, ty)| self.ir(ty)).collect();
            function.result = function.result.and_then(|whole| self.output_type(whole, &entry.outputs));
            function.entry = Some(entry.point.clone());
        }
        let id = self.b.module.functions.push(function);
        let (generics, misfits) = (key.1.clone(), Default::default());
        self.instances.push(Instance {
            decl,
            generics,
            signature,
            origin,
            depth,
            calls: Vec::new(),
            derivative: None,
            misfits,
        });
        self.instance_ids.insert(key, id);
        Ok(id)
    }

    /// The struct of those members of `whole` that are outputs.
    fn output_type(&mut self, whole: Type, outputs: &[u32]) -> Option<Type> {
        let types = &mut self.b.module.types;
        let definition = types.as_struct(whole).filter(|_| !outputs.is_empty())?;
        if outputs.len() == definition.members.len() {
            return Some(whole);
        }
        let members = outputs.iter().map(|&index| &definition.members[index as usize]);
        let members =
            members.map(|member| Member::new(member.name.clone(), types.plain(member.ty))).collect();
        Some(types.lay_out_struct(format!("{}Stage", definition.name).into(), members, Layout::Std430, None))
    }

    fn lower_body(&mut self, id: FuncId) {
        let Instance { decl, ref generics, ref signature, .. } = self.instances[id];
        let (generics, signature) = (generics.clone(), signature.clone());
        let (syntax, entry) = (self.functions[decl].syntax, self.functions[decl].entry.clone());
        // A function that the resolver makes has its body from the start.
        let (Some(statements), None) = (&syntax.body, &self.b.module.functions[id].body) else { return };
        (self.b.func, self.b.body) = (id, Body::default());
        // To grow an arena moves it, so it starts with room for what these statements usually come to.
        let expected = (INSTS_PER_STATEMENT * statements.len()).min(MOST_EXPECTED_INSTS);
        self.b.body.insts.reserve(expected);
        self.b.body.locals.reserve(expected);
        self.b.flags = self.functions[decl].flags;
        (self.frame.function, self.frame.usage) = (Some(id), Usage::of(syntax));
        let errors = self.errors;

        let region = self.b.begin_region(&self.b.module.functions[id].params.clone());
        let locations = entry.iter().flat_map(|entry| &entry.point.inputs).map(|input| input.location);
        self.frame.input_locations = region.values().into_iter().zip(locations).collect();
        self.bind_generics(syntax, &generics);
        for (index, (param, &declared)) in syntax.params.iter().zip(&signature.params).enumerate() {
            self.at(param.name.1);
            let term = match &entry {
                Some(entry) => {
                    let input = self.entry_input(entry, &entry.inputs[index], declared, &region.values());
                    self.variable(&param.name, input)
                }
                None => self.bind_parameter(param, declared, region.params[index].into()),
            };
            self.declare_local(&param.name, Ok(term), Role::Variable);
        }
        let exit = self.statements(statements).unwrap_or_else(|| {
            if let (Some(ty), true) = (signature.result, self.errors == errors) {
                let error = error!(
                    E0361,
                    syntax.end,
                    "`{}` can reach its end without returning {}",
                    syntax.name.0,
                    self.show(ty)
                );
                self.report(
                    error.note_at(syntax.name.1, "every path through this function needs a `return`"),
                );
            }
            Exit::Return(None)
        });
        self.finish_body(id, region, exit);
    }

    /// Gives `id` the body at hand, with `region` as its root.
    fn finish_body(&mut self, id: FuncId, region: OpenRegion, exit: Exit) {
        let root = self.b.end_region(region, exit);
        let mut body = std::mem::take(&mut self.b.body);
        body[Body::ROOT] = std::mem::take(&mut body[root]);
        self.spend(body.insts.len());
        self.b.module.functions[id].body = Some(body);
    }

    fn bind_parameter(&mut self, param: &Field, Parameter { passing, ty }: Parameter, value: Value) -> Term {
        self.b.name(value, param.name.0.clone());
        if param.mode == Some(Mode::Out) {
            // The caller may pass its own variable in place of a fresh copy.
            let zero = self.b.zero(self.b.pointee(value));
            self.b.store(value, zero);
        }
        match passing {
            Passing::Value => self.variable(&param.name, Typed::at_run_time(value, ty)),
            Passing::Reference if self.b.type_of(value) == Type::ADDRESS => {
                let stored = self.ir(ty);
                Term::Place(Place::new(self.dereference(value, stored, 1), ty))
            }
            _ => Term::Place(Place::new(value, ty)),
        }
    }

    /// Gives `initial` a name: as a plain value, unless it is assigned or indexed at run time.
    fn variable(&mut self, name: &Ident, initial: Typed) -> Term {
        let usage = self.frame.usage.of_variable(name);
        let is_spilt = usage.is_indexed && initial.value.as_const().is_none() && initial.ty.as_ir().is_none();
        if self.is_handle(initial.ty) || !(usage.is_assigned || is_spilt) {
            return Typed::at_run_time(self.b.name(initial.value, name.0.clone()), initial.ty).into();
        }
        self.at(name.1);
        let ty = self.b.type_of(initial.value);
        let pointer = self
            .b
            .var(ty, Some(initial.value).filter(|&value| ty.is_builtin() || !self.b.module.is_zero(value)));
        Term::Place(Place::new(self.b.name(pointer, name.0.clone()), initial.ty))
    }

    fn entry_input(
        &mut self,
        entry: &Entry,
        input: &Input,
        Parameter { ty, .. }: Parameter,
        varyings: &[Value],
    ) -> Typed {
        let mut supply = |supply: Supply, ty| {
            let ty = self.ir(ty);
            match (supply, entry.parameters) {
                (Supply::Varying(index), _) => self.b.name(varyings[index], entry.varyings[index].0.clone()),
                (Supply::Builtin(builtin), _) => {
                    let value = self.b.builtin(builtin);
                    self.b.convert(value, ty)
                }
                (Supply::Distances(planes), _) => {
                    let count = self.b.module.types.part_count(ty).unwrap_or(0) as u8;
                    let distances: Values =
                        (0..count).map(|plane| self.b.op(Op::PlaneDistance(planes, plane), &[])).collect();
                    self.b.construct(ty, &distances)
                }
                (Supply::PushConstant(index), Some(global)) => {
                    self.kept_globals[global] = true;
                    let member = self.b.part_pointer(global.into(), index);
                    self.b.load(member)
                }
                _ => self.b.zero(ty),
            }
        };
        let value = match input {
            Input::Whole(whole) => supply(*whole, ty),
            Input::Fields(fields) => {
                let parts: Values = fields.iter().map(|&(field, ty)| supply(field, ty)).collect();
                let ty = self.ir(ty);
                if parts.is_empty() { self.b.zero(ty) } else { self.b.construct(ty, &parts) }
            }
        };
        Typed::at_run_time(value, ty)
    }

    /// What the IR's function returns for `value`: for an entry point, only the outputs.
    fn returned(&mut self, id: FuncId, value: Value) -> Option<Value> {
        let result = self.b.module.functions[id].result?;
        match self.functions[self.instances[id].decl].entry.clone() {
            Some(entry) if self.b.type_of(value) != result => {
                let parts: Values = entry.outputs.iter().map(|&index| self.b.extract(value, index)).collect();
                Some(self.b.construct(result, &parts))
            }
            _ => Some(value),
        }
    }
}
