//! Calls of declared functions. `out` and `inout` are copy-in, copy-out: the place is fixed when its
//! argument is evaluated, and written back after the call, from left to right.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{Access, FuncId, Op, Space, Span, Value, Values};
use kiln_syntax::{Expr, Field, Mode, counted};

use super::describe_space;
use crate::declare::{Parameter, Passing, Signature};
use crate::resolver::{DeclId, Res, Resolver, Stop};
use crate::term::{Arg, Generic, Place, Term, Typed, not_constant};
use crate::types::Ty;

/// An argument that is evaluated, but not yet matched with its parameter's type.
pub enum Actual {
    Value(Arg),
    /// The pointer to pass, and where to copy its pointee after the call.
    Pointer(Place, Option<Place>),
}

impl Actual {
    pub fn ty(&self) -> Option<Ty> {
        match self {
            Actual::Value(arg) => arg.operand.ty(),
            Actual::Pointer(place, _) => Some(place.ty),
        }
    }
}

impl<'a> Resolver<'a> {
    pub(super) fn call(&mut self, callee: &'a Expr, args: &'a [Expr], span: Span) -> Res<Term> {
        let term = match callee {
            Expr::Member(base, name, whole) => match self.term(base)? {
                receiver @ (Term::Operand(_) | Term::Place(_) | Term::Pipe(_)) => {
                    return self.method(receiver, name, args, span);
                }
                base => self.member(base, name, *whole)?,
            },
            _ => self.term(callee)?,
        };
        match term {
            Term::Function(id, given) => self.call_function(id, given, args, span),
            Term::Intrinsic(intrinsic, name, ty) => self.call_intrinsic(intrinsic, name, ty, args, span),
            Term::Type(ty) => {
                self.args(args).and_then(|args| self.construct(ty, &args, span)).map(Term::from)
            }
            Term::Template(template) => {
                self.args(args).and_then(|args| self.construct_inferred(template, &args, span))
            }
            other => Err(self.wrong_kind(&other, "a function or a type", callee.span()).into()),
        }
    }

    /// The argument at `position` among `all`, which is `out` or `inout`: the pointer to pass, and the place
    /// to copy back to.
    pub fn copy_argument(
        &mut self,
        mode: Mode,
        expr: &'a Expr,
        position: usize,
        all: &[Expr],
    ) -> Res<(Place, Option<Place>)> {
        let place = self.assignable(expr)?;
        if self.needs_no_copy(place, expr, position, all) {
            return Ok((place, None));
        }
        let initial = (mode == Mode::InOut).then(|| self.load(place, expr.span())).transpose()?;
        let ty = self.ir(place.ty);
        self.at(expr.span());
        Ok((Place::new(self.b.var(ty, initial.map(|typed| typed.value)), place.ty), Some(place)))
    }

    pub fn write_back(&mut self, copy: Place, place: Option<Place>, span: Span) {
        if let Some(place) = place {
            let value = self.b.load(copy.pointer);
            self.store(place, value, span);
        }
    }

    fn call_function(&mut self, id: DeclId, given: Vec<Generic>, args: &'a [Expr], span: Span) -> Res<Term> {
        self.check_callable(id, args.len(), span)?;
        let (syntax, signature) = (self.functions[id].syntax, self.functions[id].signature.clone());
        let actuals = syntax.params.iter().enumerate().map(|(position, param)| {
            let is_resource = match &signature {
                Some(signature) => matches!(signature.params[position].passing, Passing::Resource(_)),
                None => is_buffer_type(&param.ty),
            };
            self.actual(param, is_resource, position, args)
        });
        let actuals = actuals.collect::<Res<Vec<_>>>()?;
        let (callee, values, result) =
            self.callee_for(id, given, &actuals, args.iter().map(Expr::span), span)?;
        let value = self.b.call(callee, &values);
        for (actual, expr) in actuals.into_iter().zip(args) {
            if let Actual::Pointer(copy, place) = actual {
                self.write_back(copy, place, expr.span());
            }
        }
        Ok(value.zip(result).map(|(value, ty)| Typed::at_run_time(value, ty)).into())
    }

    /// Checks that the function at hand can call `id` with `count` arguments.
    pub fn check_callable(&self, id: DeclId, count: usize, span: Span) -> Res<()> {
        self.frame.function.ok_or_else(|| not_constant(span))?;
        let decl = &self.functions[id];
        let (name, params) = (&decl.syntax.name.0, decl.syntax.params.len());
        if decl.entry.is_some() {
            fail!(E0342, span, "`{name}` is an entry point, so it cannot be called");
        }
        if count != params {
            let error = error!(E0340, span, "`{name}` takes {}, not {count}", counted(params, "argument"));
            return Err(error.note_at(decl.header.span, "it is declared here").into());
        }
        Ok(())
    }

    /// The instance of `id` that takes `actuals`, which are written at `spans`; the values to pass; and its result.
    pub fn callee_for(
        &mut self,
        id: DeclId,
        given: Vec<Generic>,
        actuals: &[Actual],
        spans: impl Iterator<Item = Span>,
        span: Span,
    ) -> Res<(FuncId, Values, Option<Ty>)> {
        let caller = self.frame.function.ok_or_else(|| not_constant(span))?;
        let (declared, signature) = (self.functions[id].header.span, self.functions[id].signature.clone());
        let (generics, signature): (_, Rc<Signature>) = match signature {
            Some(signature) => (Vec::new(), signature),
            None => self.instantiate(id, given, actuals, span)?,
        };

        let mut values = Values::new();
        for ((actual, &param), at) in actuals.iter().zip(&signature.params).zip(spans) {
            let value = self.pass(actual, param, at);
            values.push(value.map_err(|stop| {
                Stop(stop.0.map(|error| {
                    error.note_at(declared, format!("this is `{}`", self.spell_instance(id, &generics)))
                }))
            })?);
        }
        let (params, result) =
            (values.iter().map(|&value| self.b.type_of(value)).collect(), signature.result);
        self.at(span);
        let callee = self.instance(id, generics, signature, params, Some((caller, self.b.span)))?;
        self.instances[caller].calls.push((callee, self.b.span));
        Ok((callee, values, result))
    }

    fn actual(&mut self, param: &Field, is_resource: bool, position: usize, all: &'a [Expr]) -> Res<Actual> {
        let expected = param.mode.unwrap_or(Mode::In);
        let expr = passed_as(&all[position], expected, &param.name.0)?;
        if matches!(expected, Mode::Out | Mode::InOut) {
            return self
                .copy_argument(expected, expr, position, all)
                .map(|(copy, place)| Actual::Pointer(copy, place));
        }
        match self.term(expr)? {
            Term::Place(place)
                if place.part.is_none()
                    && (expected == Mode::Ref
                        || is_resource
                        || self.contents(place.ty).handles && !self.is_handle(place.ty)) =>
            {
                Ok(Actual::Pointer(place, None))
            }
            _ if expected == Mode::Ref => {
                let error = error!(
                    E0341,
                    expr.span(),
                    "a `ref` argument is a variable, or a field or an element of one"
                );
                Err(error.into())
            }
            Term::Place(place)
                if self.space(place).is_buffer()
                    && matches!(self.innermost(place.ty), Ty::Struct(_))
                    && !self.is_kiln() =>
            {
                let error = error!(
                    E0343,
                    expr.span(),
                    "NZSL passes no {} straight from a buffer",
                    self.show(place.ty)
                );
                Err(error
                    .help("copy it with `let` first, or add the line `[feature(kiln)]` before `module`")
                    .into())
            }
            term => self.read(term, expr.span()).map(Actual::Value),
        }
    }

    fn pass(&mut self, actual: &Actual, Parameter { passing, ty }: Parameter, span: Span) -> Res<Value> {
        let place = match (actual, passing) {
            (Actual::Value(arg), Passing::Resource(space)) => fail!(
                E0300,
                span,
                "expected {}, found a value of {}",
                describe_space(space),
                self.describe(&arg.operand)
            ),
            (Actual::Value(arg), _) => return self.coerce(arg, ty).map(|typed| typed.value),
            (Actual::Pointer(place, _), _) => *place,
        };
        if place.ty != ty {
            fail!(E0300, span, "expected {}, found {}", self.show(ty), self.show(place.ty));
        }
        self.check_one_buffer(place, span)?;
        match (passing, self.space(place)) {
            (Passing::Reference, Space::Addressed) => {
                // No function takes such a pointer, so the callee makes its own, from the type alone.
                if self.b.pointee(place.pointer) != self.ir(ty) {
                    fail!(
                        E0341,
                        span,
                        "the layout of its struct keeps this {} from being passed by `ref`",
                        self.show(ty)
                    );
                }
                Ok(self.address_of(place.pointer))
            }
            (Passing::Resource(Space::Storage(_)), Space::Storage(Access::ReadWrite)) => Ok(place.pointer),
            (Passing::Resource(expected), found) if expected != found => {
                fail!(E0300, span, "expected {}, found {}", describe_space(expected), describe_space(found))
            }
            (Passing::Value, _) => self.load(place, span).map(|typed| typed.value),
            _ => Ok(place.pointer),
        }
    }

    /// A whole local variable can stand for its own copy, unless another argument may reach it.
    fn needs_no_copy(&self, place: Place, expr: &Expr, position: usize, all: &[Expr]) -> bool {
        fn passes(expr: &Expr, name: &str) -> bool {
            fn mentions(expr: &Expr, name: &str) -> bool {
                expr.word() == Some(name) || expr.operands().any(|operand| mentions(operand, name))
            }
            matches!(expr, Expr::Passed(..)) && mentions(expr, name)
                || expr.operands().any(|operand| passes(operand, name))
        }
        let is_own = matches!(self.b.body.def_op(place.pointer), Some((Op::Var, _)));
        let others = || all.iter().enumerate().filter(|(other, _)| *other != position);
        is_own && expr.word().is_some_and(|name| !others().any(|(_, other)| passes(other, name)))
    }
}

/// Whether a type is written as a buffer's, which is all that a generic function's header shows.
pub fn is_buffer_type(ty: &Expr) -> bool {
    matches!(ty, Expr::Index(head, ..) if matches!(head.word(), Some("uniform" | "storage" | "push_constant")))
}

/// The expression of an argument, which must repeat its parameter's mode.
pub fn passed_as<'e>(arg: &'e Expr, expected: Mode, parameter: &str) -> Res<&'e Expr> {
    let (mode, expr) = match arg {
        Expr::Passed(mode, expr, _) => (*mode, &**expr),
        _ => (Mode::In, arg),
    };
    if mode == expected {
        return Ok(expr);
    }
    let error = error!(
        E0341,
        arg.span(),
        "parameter `{parameter}` is `{}`, but this is passed as `{}`",
        expected.keyword(),
        mode.keyword()
    );
    Err(if mode == Mode::In {
        error.help(format!("write `{}` before the argument", expected.keyword()))
    } else {
        error
    }
    .into())
}
