//! `coopMap`, `coopReduce` and `coopTranspose`.

use kiln_ir::codes::*;
use kiln_ir::{CoopMatrix, FuncId, Op, Scalar, Span, Values};
use kiln_syntax::{Expr, Mode};

use super::{Call, Intrinsic, choose};
use crate::code::Actual;
use crate::resolver::{DeclId, Res, Resolver, Stop};
use crate::term::{Arg, Generic, Term, Typed};
use crate::types::Ty;

/// Which elements a reduction combines.
#[derive(Clone, Copy)]
pub enum Direction {
    Rows,
    Columns,
    All,
    Blocks,
}

pub const DIRECTIONS: [(&str, Direction); 4] = [
    ("rows", Direction::Rows),
    ("columns", Direction::Columns),
    ("all", Direction::All),
    ("blocks", Direction::Blocks),
];
pub const COMBINERS: [(&str, Op); 4] =
    [("add", Op::Add), ("mul", Op::Mul), ("min", Op::Min), ("max", Op::Max)];

/// A declared function that is named as an argument.
pub(super) struct Applied {
    id: DeclId,
    generics: Vec<Generic>,
    span: Span,
    /// How the op calls it, for messages.
    form: &'static str,
}

impl<'a> Resolver<'a> {
    pub(super) fn coop_map(&mut self, given: Option<Ty>, call: Call<'a, '_>) -> Res<Term> {
        let [function, exprs @ ..] = call.args else {
            return Err(call.fits_no_form("a function, and then its operands").into());
        };
        let given = given.map(|ty| self.matrix_for(ty, call)).transpose()?;
        let applied = self.applied(function, "`(row: u32, column: u32, operands..)`")?;
        let args = self.args(exprs)?;
        let mut actuals = vec![self.stand_in(Ty::U32, call.span), self.stand_in(Ty::U32, call.span)];
        let mut matrices = vec![None; 2];
        for arg in args {
            let is_matrix = arg.operand.ty().is_some_and(|ty| self.as_coop(ty).is_some());
            let matrix = is_matrix.then(|| self.concrete(&arg)).transpose()?;
            matrices.push(matrix.map(|matrix| matrix.value));
            actuals.push(match matrix {
                Some(matrix) => self.stand_in(self.element_or_whole(matrix.ty), arg.span),
                None => Actual::Value(arg),
            });
        }
        let (function, values) = self.apply_to(applied, &actuals, given.map(|matrix| matrix.scalar))?;
        let operands: Values =
            matrices.iter().zip(values).skip(2).map(|(matrix, value)| matrix.unwrap_or(value)).collect();
        self.map_function(call.name, function, &operands, given, call.span).map(Term::from)
    }

    pub(super) fn coop_reduce(&mut self, given: Option<Ty>, call: Call<'a, '_>) -> Res<Term> {
        let [operand, direction, combiner] = call.exactly()?;
        let operand = self.value(operand, None)?;
        let from = self.matrix_for(operand.ty, call)?;
        let direction = choose(direction, &DIRECTIONS)?;
        let function = self.combiner(combiner, from.scalar)?;
        let to = match (given, direction) {
            (Some(ty), _) => self.matrix_for(ty, call)?,
            (None, Direction::Blocks) => {
                CoopMatrix { rows: from.rows.div_ceil(2), columns: from.columns.div_ceil(2), ..from }
            }
            (None, _) => from,
        };
        let (op, rule) = match direction {
            Direction::Rows => (Op::CoopReduceRows(function), "the scalar, the scope and the number of rows"),
            Direction::Columns => {
                (Op::CoopReduceColumns(function), "the scalar, the scope and the number of columns")
            }
            Direction::All => (Op::CoopReduceColumns(function), "the scalar and the scope"),
            Direction::Blocks => {
                (Op::CoopReduceBlocks(function), "the scalar and the scope, and halves even rows and columns")
            }
        };
        let mut value = operand.value;
        if let Direction::All = direction {
            let of_rows = self.coop_type(CoopMatrix { columns: to.columns, ..from });
            value = self.run_on_matrices(Op::CoopReduceRows(function), &[value], of_rows, call).value;
        }
        self.reshape(op, Typed { value, ..operand }, to, rule, call)
    }

    pub(super) fn coop_transpose(&mut self, given: Option<Ty>, call: Call<'a, '_>) -> Res<Term> {
        let [operand] = call.exactly()?;
        let operand = self.value(operand, None)?;
        let from = self.matrix_for(operand.ty, call)?;
        let to = given.map_or(Ok(transposed(from)), |ty| self.matrix_for(ty, call))?;
        self.reshape(
            Op::CoopTranspose,
            operand,
            to,
            "the scalar and the scope, and swaps rows and columns",
            call,
        )
    }

    pub(super) fn matrix_for(&self, ty: Ty, call: Call) -> Res<CoopMatrix> {
        self.as_coop(ty).ok_or_else(|| {
            error!(
                E0351,
                call.span,
                "`{}` takes a `coop_mat` or a `coop_tile`, not {}",
                call.name,
                self.show(ty)
            )
            .into()
        })
    }

    pub(super) fn applied(&mut self, expr: &'a Expr, form: &'static str) -> Res<Applied> {
        match self.term(expr)? {
            Term::Function(id, generics) => Ok(Applied { id, generics, span: expr.span(), form }),
            Term::Intrinsic(_, name, _) => {
                let error =
                    error!(E0355, expr.span(), "expected a declared function, found the intrinsic `{name}`");
                Err(error.note(format!("it is called with {form}")).into())
            }
            other => Err(self.wrong_kind(&other, "a function", expr.span()).into()),
        }
    }

    /// The instance of `applied` that takes `actuals`, and gives `result` if that is known; and the values to pass.
    pub(super) fn apply_to(
        &mut self,
        Applied { id, generics, span, form }: Applied,
        actuals: &[Actual],
        result: Option<Scalar>,
    ) -> Res<(FuncId, Values)> {
        let explain = |Stop(error): Stop| Stop(error.map(|it| it.note(format!("it is called with {form}"))));
        self.check_callable(id, actuals.len(), span).map_err(explain)?;
        let syntax = self.functions[id].syntax;
        for (param, actual) in syntax.params.iter().zip(actuals) {
            match (param.mode.unwrap_or(Mode::In), actual) {
                (Mode::In, _) | (Mode::Ref, Actual::Pointer(..)) => {}
                (mode, _) => {
                    let (name, mode) = (&param.name.0, mode.keyword());
                    fail!(
                        E0355,
                        span,
                        "parameter `{name}` is `{mode}`, which a function of elements cannot take"
                    )
                }
            }
        }
        let spans =
            actuals.iter().map(|actual| if let Actual::Value(arg) = actual { arg.span } else { span });
        let (function, values, given) =
            self.callee_for(id, generics, actuals, spans, span).map_err(explain)?;
        if let Some(scalar) = result.filter(|scalar| given != Some(scalar.ty().into())) {
            let given = given.map_or("nothing".into(), |ty| self.show(ty));
            fail!(E0355, span, "`{}` gives {given}, but the elements are `{}`", syntax.name.0, scalar.name());
        }
        self.applied_functions.push((function, self.locate(span)));
        Ok((function, values))
    }

    /// An argument that only has to have the right type, as the op passes the real one.
    fn stand_in(&mut self, ty: Ty, span: Span) -> Actual {
        let ir = self.ir(ty);
        Actual::Value(Arg::new(Typed::at_run_time(self.b.zero(ir), ty), span))
    }

    /// The function of two elements that `expr` names. A variable does not hide the words for the usual ones.
    fn combiner(&mut self, expr: &'a Expr, scalar: Scalar) -> Res<FuncId> {
        let (element, span) = (scalar.ty().into(), expr.span());
        let symbol = expr.word().and_then(|word| self.symbol(word));
        let is_function =
            symbol.is_some_and(|it| matches!(it.term, Term::Function(..) | Term::Intrinsic(..)));
        let term = match COMBINERS.iter().find(|(word, _)| expr.word() == Some(word)) {
            Some(&(word, op)) if !is_function => Term::Intrinsic(Intrinsic::Op(op), word, None),
            _ => self.term(expr)?,
        };
        match term {
            Term::Intrinsic(intrinsic @ Intrinsic::Op(Op::Add | Op::Mul | Op::Min | Op::Max), name, _) => {
                let call = Call { name, args: &[], span };
                self.element_function(name, vec![element; 2], span, |this, pair| {
                    this.on_lanes(intrinsic, pair, call)
                })
            }
            Term::Function(id, generics) => {
                let pair = [self.stand_in(element, span), self.stand_in(element, span)];
                let applied = Applied { id, generics, span, form: "two elements" };
                self.apply_to(applied, &pair, Some(scalar)).map(|(function, _)| function)
            }
            _ => fail!(
                E0355,
                span,
                "expected `add`, `mul`, `min`, `max` or a declared function of two elements"
            ),
        }
    }

    /// Appends an op that makes a matrix of another shape, if it keeps what `rule` says.
    fn reshape(&mut self, op: Op, operand: Typed, to: CoopMatrix, rule: &str, call: Call) -> Res<Term> {
        let ty = self.coop_type(to);
        if self.b.module.result_type(&self.b.body, op, &[operand.value], ty.as_ir()).is_err() {
            let (to, from) = (self.show(ty), self.show(operand.ty));
            let error = error!(E0351, call.span, "`{}` cannot make {to} from {from}", call.name);
            return Err(error.note(format!("it keeps {rule}")).into());
        }
        Ok(self.run_on_matrices(op, &[operand.value], ty, call).into())
    }
}

pub(super) fn transposed(matrix: CoopMatrix) -> CoopMatrix {
    CoopMatrix { rows: matrix.columns, columns: matrix.rows, ..matrix }
}
