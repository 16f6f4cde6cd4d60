//! `gradient`, `derivative` and `stopGradient`.
//!
//! The first two call a placeholder, which [`crate::derivatives`] fills once every body exists.

use kiln_diff::Mode as Sweep;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Effects, FuncId, Op, Scalar, Span, Values};
use kiln_syntax::{Expr, Mode};

use super::{Call, Intrinsic};
use crate::code::Actual;
use crate::derivatives::Placeholder;
use crate::resolver::{DeclId, Res, Resolver, Stop};
use crate::term::{Arg, Generic, Known, Operand, Term, Typed};
use crate::types::Ty;

const GRADIENT: &str = "a function, and then its arguments";
const DERIVATIVE: &str = "a function, its first argument, a direction, and then its other arguments";
const ONLY_VALUES: &str = "wrap it in a function that takes values, and names any buffer itself";

/// The instance of a function that is differentiated, and its arguments.
struct Primal {
    id: FuncId,
    name: String,
    args: Vec<Typed>,
    result: Option<Ty>,
}

impl<'a> Resolver<'a> {
    pub(super) fn stop_gradient(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [expr] = call.exactly()?;
        let arg = self.arg(expr)?;
        let Operand::Typed(typed @ Typed { known: Known::AtRunTime, .. }) = arg.operand else {
            // Constants, and a choice between literals, have no gradient to stop.
            return Ok(Term::Operand(arg.operand));
        };
        self.check_value_type(typed.ty, arg.span)?;
        self.at(call.span);
        Ok(Typed::at_run_time(self.b.op(Op::StopGradient, &[typed.value]), typed.ty).into())
    }

    pub(super) fn gradient(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [function, _, ..] = call.args else { return Err(call.fits_no_form(GRADIENT).into()) };
        let term = self.term(function)?;
        let args = self.plain_args(&call.args[1..], call)?;
        let primal = self.primal(term, function.span(), args, call)?;
        let scalar = primal.result.and_then(Ty::as_scalar).filter(|scalar| scalar.is_float());
        let Some(result) = scalar.map(Scalar::ty) else {
            let error = self.wrong_result(&primal, "one float", function.span(), call);
            let holds_floats = primal.result.is_some_and(|ty| self.contents(ty).has_floats());
            let help = "for a result of several floats, use `derivative` along each direction";
            return Err(if holds_floats { error.help(help) } else { error }.into());
        };
        let seed = Typed::constant(self.b.number(result, 1.0), result.into());
        let ty = primal.args[0].ty;
        self.call_placeholder(primal, Sweep::Reverse, seed, ty, call)
    }

    pub(super) fn derivative(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [function, _, _, ..] = call.args else { return Err(call.fits_no_form(DERIVATIVE).into()) };
        let term = self.term(function)?;
        let mut args = self.plain_args(&call.args[1..], call)?;
        let direction = args.remove(1);
        let primal = self.primal(term, function.span(), args, call)?;
        let Some(ty) = primal.result.filter(|&ty| self.can_have_tangent(ty)) else {
            return Err(self.wrong_result(&primal, "data that holds floats", function.span(), call).into());
        };
        let direction = self.coerce(&direction, primal.args[0].ty).map_err(|Stop(error)| {
            Stop(error.map(|error| error.note("the direction has the type of the argument before it")))
        })?;
        self.call_placeholder(primal, Sweep::Forward, direction, ty, call)
    }

    /// Whether a derivative can be taken of a value of `ty`, or with respect to one.
    pub fn can_have_tangent(&mut self, ty: Ty) -> bool {
        let contents = self.contents(ty);
        contents.has_floats() && !contents.coop_matrices
    }

    fn plain_args(&mut self, exprs: &'a [Expr], call: Call) -> Res<Vec<Arg>> {
        let plain = |expr: &'a Expr| match expr {
            Expr::Passed(Mode::In, inner, _) => self.arg(inner),
            Expr::Passed(mode, ..) => {
                let error =
                    error!(E0357, expr.span(), "`{}` passes no `{}` argument", call.name, mode.keyword());
                Err(error.help(ONLY_VALUES).into())
            }
            _ => self.arg(expr),
        };
        exprs.iter().map(plain).collect()
    }

    /// The function that `term`, at `span`, names for `args`, of which there is at least one.
    fn primal(&mut self, term: Term, span: Span, args: Vec<Arg>, call: Call) -> Res<Primal> {
        let spans: Vec<Span> = args.iter().map(|arg| arg.span).collect();
        let primal = match term {
            Term::Function(id, generics) => self.declared_primal(id, generics, span, args, call)?,
            Term::Intrinsic(intrinsic, name, _) => {
                // Messages count these.
                let exprs = &call.args[..args.len()];
                self.intrinsic_primal(intrinsic, args, Call { name, args: exprs, span })?
            }
            other => return Err(self.wrong_kind(&other, "a function", span).into()),
        };
        for (arg, &span) in primal.args.iter().zip(&spans) {
            if self.contents(arg.ty).coop_matrices {
                let error = error!(E0357, span, "`{}` passes no cooperative matrix", call.name);
                return Err(error.help("call it in a function of elements, for `coopMap`").into());
            }
        }
        let ty = primal.args[0].ty;
        if !self.can_have_tangent(ty) {
            let error = error!(E0357, spans[0], "{} holds no float, so it has no derivative", self.show(ty));
            let note = format!("`{}` varies the first parameter of `{}`", call.name, primal.name);
            return Err(error.note(note).into());
        }
        Ok(primal)
    }

    fn declared_primal(
        &mut self,
        id: DeclId,
        generics: Vec<Generic>,
        span: Span,
        args: Vec<Arg>,
        call: Call,
    ) -> Res<Primal> {
        let (syntax, declared) = (self.functions[id].syntax, self.functions[id].header.span);
        let name = &syntax.name.0;
        let form = if call.args.len() == args.len() + 1 { GRADIENT } else { DERIVATIVE };
        self.check_callable(id, args.len(), span).map_err(|stop| match stop {
            Stop(Some(error)) if error.code == E0340 => {
                error.note(format!("`{}` takes {form}", call.name)).into()
            }
            other => other,
        })?;
        if let Some(param) = self.first_pointer_parameter(id) {
            let error =
                error!(E0357, span, "`{name}` takes `{param}` as a place, which `{}` cannot pass", call.name);
            return Err(error.note_at(declared, "it is declared here").help(ONLY_VALUES).into());
        }
        if syntax.body.is_none() && self.functions[id].derivative.is_none() {
            let error = error!(E0357, span, "`{name}` has no body to differentiate");
            let error = error.note_at(declared, "it is declared here");
            return Err(error.help("name its derivative there, with `[derivative(Function)]`").into());
        }
        let spans: Vec<Span> = args.iter().map(|arg| arg.span).collect();
        let actuals: Vec<Actual> = args.into_iter().map(Actual::Value).collect();
        let (id, values, result) = self.callee_for(id, generics, &actuals, spans.into_iter(), span)?;
        let params = &self.instances[id].signature.params;
        let args = values.into_iter().zip(params).map(|(value, param)| Typed::at_run_time(value, param.ty));
        Ok(Primal { id, name: name.to_string(), args: args.collect(), result })
    }

    /// A function that only applies the intrinsic.
    fn intrinsic_primal(&mut self, intrinsic: Intrinsic, args: Vec<Arg>, call: Call) -> Res<Primal> {
        let Call { name, span, .. } = call;
        let is_pure = matches!(intrinsic, Intrinsic::Op(op) if op.effects() == Effects::PURE);
        if !is_pure && !intrinsic.is_elementwise() {
            let error = error!(E0357, span, "the intrinsic `{name}` cannot be differentiated by name");
            return Err(error.help("call it in a function of your own, and name that").into());
        }
        let scalar = Some(self.common_scalar(&args)).filter(|it| it.is_float()).unwrap_or(Scalar::F32);
        let args = args.iter().map(|arg| self.made_of(arg, scalar)).collect::<Res<Vec<_>>>()?;
        let params = args.iter().map(|arg| arg.ty).collect();
        let id =
            self.element_function(name, params, span, |this, args| this.on_lanes(intrinsic, args, call))?;
        let result = self.b.module.functions[id].result.map(Ty::from);
        Ok(Primal { id, name: name.into(), args, result })
    }

    fn wrong_result(&self, primal: &Primal, wanted: &str, span: Span, call: Call) -> Diagnostic {
        let given = primal.result.map_or("nothing".into(), |ty| self.show(ty));
        error!(
            E0357,
            span, "`{}` needs a function that gives {wanted}, but `{}` gives {given}", call.name, primal.name
        )
    }

    /// Calls the derivative of `primal`, which takes `seed` after its arguments and gives `result`.
    fn call_placeholder(
        &mut self,
        primal: Primal,
        sweep: Sweep,
        seed: Typed,
        result: Ty,
        call: Call,
    ) -> Res<Term> {
        let args: Vec<Typed> = primal.args.into_iter().chain([seed]).collect();
        let key = (primal.id, sweep == Sweep::Reverse);
        if !self.placeholders.contains_key(&key) {
            let (name, params) = (format!("{}_{}", primal.name, call.name), args.iter().map(|arg| arg.ty));
            // Its call of the primal puts it in order among the other functions.
            let id = self.make_function(&name, &Vec::from_iter(params), call.span, |this, params| {
                let values: Values = params[..params.len() - 1].iter().map(|param| param.value).collect();
                this.b.call(primal.id, &values);
                let ty = this.ir(result);
                Ok(Typed::at_run_time(this.b.zero(ty), result))
            })?;
            self.placeholders.insert(key, Placeholder { id, primal: primal.id, sweep });
        }
        let values: Values = args.iter().map(|arg| arg.value).collect();
        self.at(call.span);
        Ok(Typed::at_run_time(self.b.op(Op::Call(self.placeholders[&key].id), &values), result).into())
    }
}
