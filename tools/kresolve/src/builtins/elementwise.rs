//! Intrinsics and operators that work lane by lane. On cooperative matrices each is a `CoopMap` of a small function.

use kiln_ir::codes::*;
use kiln_ir::{CoopMatrix, FuncId, Op, Span, Value, Values};

use super::maths::alike_operands;
use super::{Call, Intrinsic};
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub(super) fn elementwise_call(&mut self, intrinsic: Intrinsic, call: Call<'a, '_>) -> Res<Term> {
        let args = self.args(call.args)?;
        let Some(matrix) = args.iter().find_map(|arg| self.as_coop(arg.operand.ty()?)) else {
            return self.on_lanes(intrinsic, args, call);
        };
        let alike = if let Intrinsic::Op(op) = intrinsic { alike_operands(op) } else { args.len() };
        let mut operands = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            operands.push(if position < alike {
                self.made_of(arg, matrix.scalar)?
            } else {
                self.concrete(arg)?
            });
        }
        let each = |this: &mut Self, elements| this.on_lanes(intrinsic, elements, call);
        self.map_elements(call.name, &operands, call.span, each).map(Term::from)
    }

    /// Applies an element-wise intrinsic to scalars or vectors.
    pub(super) fn on_lanes(&mut self, intrinsic: Intrinsic, args: Vec<Arg>, call: Call) -> Res<Term> {
        match intrinsic {
            Intrinsic::Op(op) => self.op_intrinsic(op, args, call),
            Intrinsic::Special(function) => self.special(function, args, call),
            _ => self.mix(args, call),
        }
    }

    /// The matrix of what `each` makes of the elements of `operands`, which are matrices and scalars. `name` is that
    /// of the intrinsic or the operator, which does the same for the same types.
    pub fn map_elements(
        &mut self,
        name: &str,
        operands: &[Typed],
        span: Span,
        each: impl FnOnce(&mut Self, Vec<Arg>) -> Res<Term>,
    ) -> Res<Typed> {
        let mut params = vec![Ty::U32; 2];
        params.extend(operands.iter().map(|operand| self.element_or_whole(operand.ty)));
        if let Some(&other) = params.iter().find(|ty| ty.as_scalar().is_none()) {
            fail!(
                E0351,
                span,
                "`{name}` takes scalars beside a cooperative matrix, not {}",
                self.show(other)
            );
        }
        let function =
            self.element_function(name, params, span, |this, args| each(this, args[2..].to_vec()))?;
        let values: Values = operands.iter().map(|operand| operand.value).collect();
        self.map_function(name, function, &values, None, span)
    }

    /// The function of `params` that `each` spells, which is made once for each name and types.
    pub(super) fn element_function(
        &mut self,
        name: &str,
        params: Vec<Ty>,
        span: Span,
        each: impl FnOnce(&mut Self, Vec<Arg>) -> Res<Term>,
    ) -> Res<FuncId> {
        let key = (name.to_string(), params, self.b.flags);
        if let Some(&function) = self.element_functions.get(&key) {
            return Ok(function);
        }
        let title = if name.starts_with(char::is_alphabetic) { name } else { "operator" };
        let function =
            self.make_function(&format!("{title}_of_elements"), &key.1, span, |this, params| {
                let result = each(this, params.into_iter().map(|param| Arg::new(param, span)).collect())?;
                this.read(result, span).and_then(|result| this.concrete(&result))
            })?;
        self.element_functions.insert(key, function);
        Ok(function)
    }

    /// Appends a `CoopMap`. Without `given`, the result is like the first matrix, and holds what `function` gives.
    pub(super) fn map_function(
        &mut self,
        name: &str,
        function: FuncId,
        operands: &[Value],
        given: Option<CoopMatrix>,
        span: Span,
    ) -> Res<Typed> {
        let types = operands.iter().map(|&operand| Ty::from(self.b.type_of(operand)));
        let matrices: Vec<_> = types.filter_map(|ty| Some((ty, self.as_coop(ty)?))).collect();
        let Some(like) = given.or(matrices.first().map(|&(_, matrix)| matrix)) else {
            fail!(
                E0353,
                span,
                "without a matrix operand, `{name}` needs the type of its result: `{name}[T](..)`"
            )
        };
        let element = self.b.module.functions[function].result.and_then(|ty| ty.as_scalar());
        let element = element.filter(|it| (it.is_float() || it.is_integer()) && it.bytes() <= 4);
        let Some(scalar) = element else {
            fail!(E0355, span, "the function of `{name}` must give a number of at most 32 bits")
        };
        let ty = self.coop_type(CoopMatrix { scalar, ..like });
        let form = |matrix: CoopMatrix| (matrix.extents(), matrix.scope);
        if let Some(&(other, _)) = matrices.iter().find(|&&(_, matrix)| form(matrix) != form(like)) {
            let error =
                error!(E0351, span, "`{name}` cannot make {} from {}", self.show(ty), self.show(other));
            return Err(error.note("its matrices all have one shape and one scope").into());
        }
        let (op, call) = (Op::CoopMap(function), Call { name, args: &[], span });
        if self.b.module.result_type(&self.b.body, op, operands, ty.as_ir()).is_err() {
            fail!(E0351, span, "`{name}` takes matrices, and data that holds none");
        }
        Ok(self.run_on_matrices(op, operands, ty, call))
    }

    /// [`Self::run`] for an op that gives a matrix.
    pub(super) fn run_on_matrices(&mut self, op: Op, operands: &[Value], ty: Ty, call: Call) -> Typed {
        self.note_stages(op, call);
        self.at(call.span);
        let ir = self.ir(ty);
        Typed::at_run_time(self.b.typed(op, ir, operands), ty)
    }

    /// What a function of elements is passed for an operand of `ty`.
    pub(super) fn element_or_whole(&self, ty: Ty) -> Ty {
        self.as_coop(ty).map_or(ty, |matrix| matrix.scalar.ty().into())
    }
}
