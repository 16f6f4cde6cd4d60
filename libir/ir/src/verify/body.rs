//! The rules of a function's code.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Needs, Verdict, Verifier, require};
use crate::codes::*;
use crate::{
    Body, Diagnostic, Exit, Function, Id, Inst, InstId, InstKind, Local, RegionId, Type, Value, limits,
};

type TypeList = SmallVec<[Type; 4]>;

impl Verifier<'_> {
    pub(super) fn check_body(&mut self, function: &Function) -> Result<Needs, Diagnostic> {
        let Some(body) = &function.body else { return Ok(Needs::default()) };
        let mut checker = BodyChecker {
            verifier: self,
            function,
            body,
            needs: Needs::default(),
            locals: vec![Visibility::Undefined; body.locals.len()],
            visible: Vec::with_capacity(body.locals.len()),
            seen_insts: vec![false; body.insts.len()],
            seen_regions: vec![false; body.regions.len()],
        };
        let exits =
            Exits { yields: None, in_loop: None, returns: Some(function.result.as_slice()), depth: 0 };
        checker.check_region(Body::ROOT, &function.params, exits).map(|()| checker.needs)
    }

    #[inline]
    pub(super) fn count_inst(&mut self) -> Verdict {
        self.insts += 1;
        require(self.insts <= limits::INSTS, E0904, || {
            format!("the module is past the limit of {} instructions", limits::INSTS)
        })
    }
}

pub(super) fn check_depth(depth: usize) -> Verdict {
    require(depth <= limits::REGION_NESTING, E0901, || {
        format!("control flow is nested past the limit of {} levels", limits::REGION_NESTING)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Undefined,
    Visible,
    Gone,
}

/// The exits that a region may take, each with the types that it must pass.
#[derive(Clone, Copy)]
struct Exits<'t> {
    yields: Option<&'t [Type]>,
    /// The loop's results and its variables.
    in_loop: Option<(&'t [Type], &'t [Type])>,
    returns: Option<&'t [Type]>,
    depth: usize,
}

struct BodyChecker<'a, 'm> {
    verifier: &'a mut Verifier<'m>,
    function: &'a Function,
    body: &'a Body,
    needs: Needs,
    locals: Vec<Visibility>,
    /// The locals of the open regions, in the order of the text.
    visible: Vec<Local>,
    seen_insts: Vec<bool>,
    seen_regions: Vec<bool>,
}

fn visit_once(seen: &mut [bool], id: impl Id, what: &str) -> Verdict {
    let is_new = seen.get_mut(id.index()).is_some_and(|seen| !std::mem::replace(seen, true));
    require(is_new, E0522, || format!("{what} {} is missing, or stands in two places", id.index()))
}

impl BodyChecker<'_, '_> {
    fn check_region(&mut self, id: RegionId, params: &[Type], exits: Exits) -> Verdict {
        visit_once(&mut self.seen_regions, id, "region")?;
        check_depth(exits.depth)?;
        let (region, outer) = (&self.body[id], self.visible.len());
        let found = self.declared_types(&region.params)?;
        self.verifier.check_types("the parameters", &found, params)?;
        self.define(&region.params, None)?;
        for &inst in &region.insts {
            visit_once(&mut self.seen_insts, inst, "instruction")?;
            self.check_inst(inst, exits).map_err(|error| {
                let span = error.span.or(self.body[inst].span);
                error.at(span)
            })?;
        }
        self.check_exit(&region.exit, exits)?;
        if region.exit == Exit::Discard {
            self.needs.misfits.note_discard(self.function.span);
        }
        self.visible.drain(outer..).for_each(|local| self.locals[local.index()] = Visibility::Gone);
        Ok(())
    }

    fn check_inst(&mut self, id: InstId, exits: Exits) -> Verdict {
        self.verifier.count_inst()?;
        let inst = &self.body[id];
        let args = self.operand_types(&inst.args)?;
        let results = self.declared_types(&inst.results)?;
        if let InstKind::Op(op) = inst.kind {
            results.iter().try_for_each(|&ty| self.verifier.check_operand_type(ty))?;
            let expected = self.verifier.module.result_type_from(
                self.body,
                op,
                &inst.args,
                &args,
                results.first().copied(),
            );
            let expected = expected.map_err(|error| Diagnostic::error(E0520, error.0))?;
            self.verifier.check_types("the result", &results, expected.as_slice())?;
            self.needs.misfits.note_op(self.verifier.module, op, inst);
            if let Some(callee) = op.callee() {
                self.needs.callees.push(callee);
            }
        } else {
            args.iter().chain(&results).try_for_each(|&ty| self.verifier.check_value_type(ty))?;
            self.check_regions(inst, &args, &results, exits)?;
        }
        self.define(&inst.results, Some(id))
    }

    fn check_regions(&mut self, inst: &Inst, args: &[Type], results: &[Type], outer: Exits) -> Verdict {
        let arm = Exits { yields: Some(results), depth: outer.depth + 1, ..outer };
        match &inst.kind {
            &InstKind::Loop { body, continuing, .. } => {
                self.check_region(body, args, Exits { yields: None, in_loop: Some((results, args)), ..arm })?;
                let exits = Exits { yields: Some(args), in_loop: None, returns: None, ..arm };
                return self.check_region(continuing, args, exits);
            }
            InstKind::Switch { cases, .. } => {
                if args != [Type::I32] {
                    self.verifier.check_types("the selector", args, &[Type::U32])?;
                }
                let mut seen = FxHashSet::default();
                let is_distinct =
                    |values: &[u32]| !values.is_empty() && values.iter().all(|&value| seen.insert(value));
                require(cases.iter().map(|case| &case.values[..]).all(is_distinct), E0523, || {
                    "each case needs values that no other has".into()
                })?;
            }
            _ => self.verifier.check_types("the condition", args, &[Type::BOOL])?,
        }
        inst.regions().into_iter().try_for_each(|region| self.check_region(region, &[], arm))
    }

    fn check_exit(&mut self, exit: &Exit, exits: Exits) -> Verdict {
        let (name, expected) = match exit {
            Exit::Yield(_) => ("`Yield`", exits.yields),
            Exit::Break(_) => ("`Break`", exits.in_loop.map(|(results, _)| results)),
            Exit::Continue(_) => ("`Continue`", exits.in_loop.map(|(_, variables)| variables)),
            Exit::Return(_) => ("`Return`", exits.returns),
            Exit::Discard => ("`Discard`", exits.returns.map(|_| &[][..])),
            Exit::Unreachable => return Ok(()),
        };
        let expected =
            expected.ok_or_else(|| Diagnostic::error(E0524, format!("{name} cannot end this region")))?;
        let found = self.operand_types(exit.args())?;
        if found[..] == *expected {
            return Ok(());
        }
        self.verifier.check_types(&format!("the operands of {name}"), &found, expected)
    }

    fn operand_types(&mut self, args: &[Value]) -> Result<TypeList, Diagnostic> {
        let module = self.verifier.module;
        let mut types = TypeList::new();
        for &arg in args {
            let exists = match arg {
                Value::Local(local) => self.locals.get(local.index()) == Some(&Visibility::Visible),
                Value::Const(id) => self.verifier.check_value_type(module.constants[id].ty).map(|()| true)?,
                Value::Global(id) => module.globals.get(id).is_some(),
                Value::Override(id) => module.overrides.get(id).is_some(),
            };
            require(exists, E0525, || format!("{} is used where it is not defined", self.describe(arg)))?;
            types.push(module.type_of(self.body, arg));
        }
        Ok(types)
    }

    fn declared_types(&self, locals: &[Local]) -> Result<TypeList, Diagnostic> {
        let mut types = TypeList::new();
        for &local in locals {
            let data =
                self.body.locals.get(local).ok_or_else(|| Diagnostic::error(E0522, "a local is missing"))?;
            types.push(data.ty);
        }
        Ok(types)
    }

    fn define(&mut self, locals: &[Local], def: Option<InstId>) -> Verdict {
        for &local in locals {
            self.visible.push(local);
            let before = std::mem::replace(&mut self.locals[local.index()], Visibility::Visible);
            require(before == Visibility::Undefined && self.body[local].def == def, E0525, || {
                format!(
                    "{} is defined twice, or names another instruction as its own",
                    self.describe(local.into())
                )
            })?;
        }
        Ok(())
    }

    fn describe(&self, value: Value) -> String {
        let name = value.as_local().and_then(|local| self.body.locals.get(local)?.name.as_ref());
        name.map_or_else(|| format!("{value:?}"), |name| format!("`{name}`"))
    }
}
