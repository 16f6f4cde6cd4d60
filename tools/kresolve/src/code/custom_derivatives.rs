//! `[derivative(Slope)]`: finds the instance of `Slope` for each instance of the function that has the attribute.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, FuncId, Span};
use kiln_syntax::{Expr, Mode};

use super::Actual;
use super::calls::is_buffer_type;
use crate::declare::Passing;
use crate::resolver::{DeclId, Res, Resolver, Stop};
use crate::term::{Arg, Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    /// The name is looked up as in the body of `id`, so it may come later, and use the generic arguments.
    pub(super) fn find_custom_derivative(&mut self, id: FuncId, expr: &'a Expr) -> Res<()> {
        let (decl, span) = (self.instances[id].decl, expr.span());
        self.frame.function = Some(id);
        self.bind_generics(self.functions[decl].syntax, &self.instances[id].generics.clone());
        let (params, result) = self.derivative_signature(id, span)?;
        let (slope, given) = match self.term(expr)? {
            Term::Function(slope, given) => (slope, given),
            Term::Intrinsic(_, name, _) => {
                fail!(E0263, span, "a custom derivative is a declared function, not the intrinsic `{name}`")
            }
            other => return Err(self.wrong_kind(&other, "a function", span).into()),
        };
        let misfit = self.wrong_signature(decl, slope, &params, result, span);
        if self.functions[slope].syntax.params.len() != params.len()
            || self.first_pointer_parameter(slope).is_some()
        {
            return Err(misfit.into());
        }
        self.check_callable(slope, params.len(), span)?;
        let actuals: Vec<Actual> = params.iter().map(|&(_, ty)| self.value_of_type(ty, span)).collect();
        let slope = match self.callee_for(slope, given, &actuals, std::iter::repeat(span), span) {
            Ok((slope, _, found)) if found == Some(result) => slope,
            Err(Stop(error)) if error.as_ref().is_none_or(|error| error.code != E0300) => {
                return Err(Stop(error));
            }
            _ => return Err(misfit.into()),
        };
        // This is no call, so the derivative may itself call the function.
        self.instances[id].calls.pop();
        self.instances[id].derivative = Some(slope);
        Ok(())
    }

    /// The name of the first parameter of `id` that is a place, and not a value.
    pub fn first_pointer_parameter(&self, id: DeclId) -> Option<&'a str> {
        let decl = &self.functions[id];
        let params = &decl.syntax.params;
        let position = match &decl.signature {
            Some(signature) => signature.params.iter().position(|param| param.passing != Passing::Value),
            None => params
                .iter()
                .position(|it| it.mode.is_some_and(|mode| mode != Mode::In) || is_buffer_type(&it.ty)),
        };
        position.map(|position| params[position].name.0.as_str())
    }

    /// The parameters and the result that the derivative of `id` must have.
    fn derivative_signature(&mut self, id: FuncId, span: Span) -> Res<(Vec<(String, Ty)>, Ty)> {
        let signature = self.instances[id].signature.clone();
        let syntax = self.functions[self.instances[id].decl].syntax;
        let refusal = |reason: String| {
            error!(E0263, span, "`{}` {reason}, so it cannot have a custom derivative", syntax.name.0)
        };
        let (mut params, mut tangents) = (Vec::new(), Vec::new());
        for (param, declared) in signature.params.iter().zip(&syntax.params) {
            let (name, contents) = (&declared.name.0, self.contents(param.ty));
            if param.passing != Passing::Value {
                let error = refusal(format!("takes `{name}` as a place"));
                return Err(error.help("pass values, and return a struct for several results").into());
            }
            if contents.coop_matrices {
                return Err(refusal("takes a cooperative matrix".into()).into());
            }
            params.push((name.to_string(), param.ty));
            tangents.extend(contents.has_floats().then(|| (format!("d{name}"), param.ty)));
        }
        let Some(result) = signature.result.filter(|&ty| self.can_have_tangent(ty)) else {
            let given = signature.result.map_or("nothing".into(), |ty| self.show(ty));
            let error = refusal(format!("gives {given}"));
            return Err(error.note("the result must hold floats, and no cooperative matrix").into());
        };
        if tangents.is_empty() {
            return Err(refusal("takes no floats".into()).into());
        }
        params.append(&mut tangents);
        Ok((params, result))
    }

    fn wrong_signature(
        &self,
        function: DeclId,
        slope: DeclId,
        params: &[(String, Ty)],
        result: Ty,
        span: Span,
    ) -> Diagnostic {
        let [function, name] = [function, slope].map(|id| &self.functions[id].syntax.name.0);
        let params: Vec<String> =
            params.iter().map(|(name, ty)| format!("{name}: {}", self.spell(*ty))).collect();
        let expected = format!("fn {name}({}) -> {}", params.join(", "), self.spell(result));
        error!(E0263, span, "the derivative of `{function}` must be declared as `{expected}`")
            .note_at(self.functions[slope].header.span, format!("this is `{name}`"))
            .note("it takes the arguments, and then a tangent for each that holds floats; it gives the result's tangent")
    }

    /// An argument that is only matched with a parameter. It is a local, since no constant is a texture.
    fn value_of_type(&mut self, ty: Ty, span: Span) -> Actual {
        let ir = self.ir(ty);
        Actual::Value(Arg::new(Typed::at_run_time(self.b.new_local(ir, None).into(), ty), span))
    }
}
