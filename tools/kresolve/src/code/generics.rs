//! Works out a generic function's arguments at a call, by matching the types of the arguments against the
//! way that the parameters' types are written.

use std::rc::Rc;

use kiln_ir::Span;
use kiln_ir::codes::*;
use kiln_syntax::{Expr, Function, counted};

use super::calls::{Actual, is_buffer_type};
use crate::declare::Signature;
use crate::literal::Literal;
use crate::names::Role;
use crate::resolver::{DeclId, Res, Resolver, Stop};
use crate::term::{Arg, Generic, Operand, Term, Typed};
use crate::types::Ty;

/// A generic argument before a constant's type is known.
#[derive(Clone)]
enum Found {
    Settled(Generic),
    Number(Literal),
}

impl<'a> Resolver<'a> {
    /// `Function[..]`. Arguments that are left out at the end are inferred.
    pub(super) fn give_generics(
        &mut self,
        id: DeclId,
        mut given: Vec<Generic>,
        exprs: &'a [Expr],
        span: Span,
    ) -> Res<Term> {
        let syntax = self.functions[id].syntax;
        if given.len() + exprs.len() > syntax.generics.len() {
            fail!(
                E0344,
                span,
                "`{}` takes {}, not {}",
                syntax.name.0,
                counted(syntax.generics.len(), "generic argument"),
                given.len() + exprs.len()
            );
        }
        for (expr, (_, ty)) in exprs.iter().zip(&syntax.generics[given.len()..]) {
            let generic = match ty {
                Some(ty) => {
                    let ty = self.in_header(id, &given, span, |this| this.constant_type(ty))?;
                    Generic::Constant(ty, self.constant(expr, Some(ty))?.0)
                }
                None => match self.term(expr)? {
                    Term::Function(function, generics) if generics.is_empty() => Generic::Function(function),
                    Term::Intrinsic(intrinsic, name, None) => Generic::Intrinsic(intrinsic, name),
                    term => Generic::Type(self.as_type(term, expr.span())?),
                },
            };
            given.push(generic);
        }
        Ok(Term::Function(id, given))
    }

    /// Completes the generic arguments of a call, and gives the signature that they make.
    pub(super) fn instantiate(
        &mut self,
        id: DeclId,
        given: Vec<Generic>,
        actuals: &[Actual],
        span: Span,
    ) -> Res<(Vec<Generic>, Rc<Signature>)> {
        let syntax = self.functions[id].syntax;
        let mut found: Vec<_> = given.into_iter().map(|generic| Some(Found::Settled(generic))).collect();
        found.resize(syntax.generics.len(), None);
        let pairs = || syntax.params.iter().zip(actuals);
        for (param, ty) in pairs().filter_map(|(param, actual)| Some((param, actual.ty()?))) {
            self.infer(syntax, &param.ty, ty, &mut found);
        }
        // Untyped arguments decide only what no typed one has, and floats before integers.
        let mut untyped: Vec<_> = pairs()
            .filter_map(|(param, actual)| match actual {
                Actual::Value(arg) => Some((param, arg, arg.operand.untyped()?)),
                Actual::Pointer(..) => None,
            })
            .collect();
        untyped.sort_by_key(|(.., literal)| !literal.is_float());
        for (param, arg, literal) in untyped {
            let ty = self.literal_type(literal, self.common_scalar([arg]));
            self.infer(syntax, &param.ty, ty, &mut found);
        }

        let mut generics = Vec::new();
        for ((name, ty), found) in syntax.generics.iter().zip(found) {
            generics.push(match (found, ty) {
                (Some(Found::Settled(generic)), _) => generic,
                (Some(Found::Number(literal)), Some(ty)) => {
                    let ty = self.in_header(id, &generics, span, |this| this.constant_type(ty))?;
                    let typed = self.coerce(&Arg { operand: Operand::Literal(literal), span }, ty)?;
                    Generic::Constant(ty, self.as_constant(typed, span)?)
                }
                _ => {
                    let error = error!(
                        E0344,
                        span, "the arguments of `{}` do not say what `{}` is", syntax.name.0, name.0
                    );
                    let error = error.note_at(self.functions[id].header.span, "it is declared here");
                    return Err(error
                        .help(format!("give it in brackets: `{}[..](..)`", syntax.name.0))
                        .into());
                }
            });
        }
        let signature = self.in_header(id, &generics, span, |this| this.signature(syntax))?;
        Ok((generics, Rc::new(signature)))
    }

    pub(super) fn bind_generics(&mut self, syntax: &'a Function, generics: &[Generic]) {
        for ((name, _), generic) in syntax.generics.iter().zip(generics) {
            let term = match *generic {
                Generic::Type(ty) => Term::Type(ty),
                Generic::Constant(ty, id) => Typed::constant(id, ty).into(),
                Generic::Function(id) => Term::Function(id, Vec::new()),
                Generic::Intrinsic(intrinsic, name) => Term::Intrinsic(intrinsic, name, None),
            };
            self.declare_local(name, Ok(term), Role::Private);
        }
    }

    /// `Total[f32, 2]`.
    pub(super) fn spell_instance(&self, id: DeclId, generics: &[Generic]) -> String {
        let name = |id: DeclId| self.functions[id].syntax.name.0.to_string();
        let spell = |generic: &Generic| match *generic {
            Generic::Type(ty) => self.spell(ty),
            Generic::Function(id) => name(id),
            Generic::Intrinsic(_, name) => name.into(),
            Generic::Constant(Ty::BOOL, id) => (!self.b.module.is_zero(id.into())).to_string(),
            Generic::Constant(_, id) => match self.untype(id) {
                Some(Literal::Int(number, _)) => number.to_string(),
                Some(Literal::Float(number)) => format!("{number:?}"),
                _ => "..".into(),
            },
        };
        let spelt: Vec<_> = generics.iter().map(spell).collect();
        if spelt.is_empty() { name(id) } else { format!("{}[{}]", name(id), spelt.join(", ")) }
    }

    /// Runs `work` where the header of a function stands, with `generics` in scope, for the call at `span`.
    fn in_header<T>(
        &mut self,
        id: DeclId,
        generics: &[Generic],
        span: Span,
        work: impl FnOnce(&mut Self) -> Res<T>,
    ) -> Res<T> {
        let result = self.inside(self.functions[id].module, |this| {
            this.bind_generics(this.functions[id].syntax, generics);
            work(this)
        });
        let note = || format!("in `{}`, as it is used here", self.spell_instance(id, generics));
        result.map_err(|Stop(error)| Stop(error.map(|error| error.note_at(span, note()))))
    }

    /// Fills what is still open in `found`. A mismatch is left for the check of the argument to report.
    fn infer(&self, syntax: &Function, pattern: &Expr, ty: Ty, found: &mut [Option<Found>]) {
        let slot = |pattern: &Expr, is_constant: bool| {
            syntax
                .generics
                .iter()
                .position(|(name, ty)| pattern.word() == Some(&name.0) && ty.is_some() == is_constant)
        };
        if let Some(position) = slot(pattern, false) {
            found[position].get_or_insert(Found::Settled(Generic::Type(ty)));
        }
        let Expr::Index(_, patterns, _) = pattern else { return };
        let texture = ty.as_ir().and_then(|ty| self.b.module.types.as_texture(ty));
        let (inner, numbers) = match (is_buffer_type(pattern), self.as_array(ty), self.as_coop(ty)) {
            (true, ..) => (Some(ty), Vec::new()),
            (_, Some((element, length)), _) => (Some(element), Vec::from_iter(length)),
            (_, _, Some(matrix)) => {
                (Some(matrix.scalar.ty().into()), vec![matrix.rows.into(), matrix.columns.into()])
            }
            _ => (
                self.innermost_scalar(ty)
                    .or(texture.map(|texture| texture.scalar()))
                    .map(|scalar| scalar.ty().into()),
                Vec::new(),
            ),
        };
        if let (Some(inner), Some(first)) = (inner, patterns.first()) {
            self.infer(syntax, first, inner, found);
        }
        for (pattern, number) in patterns.iter().skip(1).zip(numbers) {
            if let Some(position) = slot(pattern, true) {
                found[position].get_or_insert(Found::Number(Literal::Int(number.into(), None)));
            }
        }
    }
}
