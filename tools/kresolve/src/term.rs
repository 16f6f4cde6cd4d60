//! What an expression can mean, and the conversions between those meanings.

use kiln_ir::codes::*;
use kiln_ir::{ConstId, Op, PipeId, Scalar, Space, Span, Swizzle, Type, TypeError, Value, Values};
use kiln_syntax::Expr;

use crate::builtins::{Intrinsic, Template};
use crate::literal::Literal;
use crate::resolver::{BlockId, DeclId, ModuleId, Res, Resolver};
use crate::types::Ty;

#[derive(Clone)]
pub enum Term {
    Operand(Operand),
    Place(Place),
    /// The result of a call that has none.
    Nothing,
    Type(Ty),
    Buffer(Buffers),
    /// A type that still needs its `[..]`.
    Template(Template),
    /// With the generic arguments that are spelled out.
    Function(DeclId, Vec<Generic>),
    /// With its name, and the type in its `[..]`.
    Intrinsic(Intrinsic, &'static str, Option<Ty>),
    Module(ModuleId),
    Block(BlockId),
    Pipe(PipeId),
    /// What a name means if its declaration has an error. Using it is no further error.
    Faulty,
}

/// `uniform[S]` and the like, or an array of those.
#[derive(Clone, Copy)]
pub struct Buffers {
    pub space: Space,
    /// What the buffer holds, or the array of that.
    pub ty: Ty,
    pub is_array: bool,
}

/// A value, which may not have its type yet.
#[derive(Clone)]
pub enum Operand {
    Typed(Typed),
    Literal(Literal),
    /// `select` between two literals of one shape, which stays untyped as they are.
    Choice(Typed, Box<[Literal; 2]>),
}

#[derive(Clone, Copy)]
pub struct Typed {
    pub value: Value,
    pub ty: Ty,
    pub known: Known,
}

/// When a value is known. Unless at run time, it is a [`Value::Const`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Known {
    AtRunTime,
    /// Now, but only `feature(kiln)` makes it a constant expression: an intrinsic's result, an array's
    /// element, a matrix, an unrolled loop's counter. Dividing by it keeps its run-time meaning.
    Folded,
    Constant,
}

/// Memory that holds a `ty`, or that holds what `ty` is a `part` of.
#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: Value,
    pub ty: Ty,
    pub part: Option<Part>,
}

/// A part of a value that no pointer leads to.
#[derive(Clone, Copy)]
pub enum Part {
    Lanes(Swizzle),
    /// Of a cooperative matrix, by its `u32` index.
    Element(Value),
}

/// An operand and where it is written.
#[derive(Clone)]
pub struct Arg {
    pub operand: Operand,
    pub span: Span,
}

/// An argument of a generic function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Generic {
    Type(Ty),
    Constant(Ty, ConstId),
    Function(DeclId),
    Intrinsic(Intrinsic, &'static str),
}

impl Typed {
    pub fn at_run_time(value: Value, ty: Ty) -> Typed {
        Typed { value, ty, known: Known::AtRunTime }
    }

    pub fn constant(value: impl Into<Value>, ty: Ty) -> Typed {
        Typed { value: value.into(), ty, known: Known::Constant }
    }

    pub fn retyped(self, ty: Ty) -> Typed {
        Typed { ty, ..self }
    }

    /// The same value, but no constant expression of plain NZSL.
    pub fn folded(self) -> Typed {
        Typed { known: self.known.min(Known::Folded), ..self }
    }
}

impl Place {
    pub fn new(pointer: Value, ty: Ty) -> Place {
        Place { pointer, ty, part: None }
    }
}

impl Operand {
    pub fn ty(&self) -> Option<Ty> {
        if let Operand::Typed(typed) = self { Some(typed.ty) } else { None }
    }

    /// A literal of the shape and the kind of number that an untyped operand has.
    pub fn untyped(&self) -> Option<&Literal> {
        match self {
            Operand::Typed(_) => None,
            Operand::Literal(literal) => Some(literal),
            Operand::Choice(_, arms) => Some(&arms[0]),
        }
    }
}

impl Arg {
    pub fn new(typed: Typed, span: Span) -> Arg {
        Arg { operand: Operand::Typed(typed), span }
    }

    pub fn literal(&self) -> Option<&Literal> {
        if let Operand::Literal(literal) = &self.operand { Some(literal) } else { None }
    }

    /// How many lanes a scalar or a vector has.
    pub fn lanes(&self) -> Option<u8> {
        match self.operand.untyped() {
            Some(literal) => literal.lanes().map(|lanes| lanes.len() as u8),
            None => Some(self.operand.ty()?.as_lanes()?.1),
        }
    }
}

impl From<Typed> for Term {
    fn from(typed: Typed) -> Self {
        Term::Operand(Operand::Typed(typed))
    }
}

impl From<Option<Typed>> for Term {
    fn from(result: Option<Typed>) -> Self {
        result.map_or(Term::Nothing, Term::from)
    }
}

impl From<Literal> for Term {
    fn from(literal: Literal) -> Self {
        Term::Operand(Operand::Literal(literal))
    }
}

impl<'a> Resolver<'a> {
    /// Evaluates `expr` to a value.
    pub fn arg(&mut self, expr: &'a Expr) -> Res<Arg> {
        let term = self.term(expr)?;
        self.read(term, expr.span())
    }

    pub fn args(&mut self, exprs: &'a [Expr]) -> Res<Vec<Arg>> {
        exprs.iter().map(|expr| self.arg(expr)).collect()
    }

    /// Evaluates `expr` to a value of `ty`, or without one, of its own type.
    pub fn value(&mut self, expr: &'a Expr, ty: Option<Ty>) -> Res<Typed> {
        let arg = self.arg(expr)?;
        match ty {
            Some(ty) => self.coerce(&arg, ty),
            None => self.concrete(&arg),
        }
    }

    pub fn read(&mut self, term: Term, span: Span) -> Res<Arg> {
        let operand = match term {
            Term::Operand(operand) => operand,
            Term::Place(place) => Operand::Typed(self.load(place, span)?),
            other => return Err(self.wrong_kind(&other, "a value", span).into()),
        };
        Ok(Arg { operand, span })
    }

    /// Evaluates `expr`, which must be a constant expression.
    pub fn constant(&mut self, expr: &'a Expr, ty: Option<Ty>) -> Res<(ConstId, Ty)> {
        let typed = self.value(expr, ty)?;
        Ok((self.as_constant(typed, expr.span())?, typed.ty))
    }

    pub fn as_constant(&self, typed: Typed, span: Span) -> Res<ConstId> {
        if typed.known == Known::Folded {
            self.require_kiln(span, "taking this as a constant expression")?;
        }
        match typed.value {
            Value::Const(id) if typed.known != Known::AtRunTime => Ok(id),
            _ => Err(not_constant(span).into()),
        }
    }

    pub fn constant_bool(&mut self, expr: &'a Expr) -> Res<bool> {
        let (id, _) = self.constant(expr, Some(Ty::BOOL))?;
        Ok(!self.b.module.is_zero(id.into()))
    }

    /// Evaluates a constant integer of any type, or of none.
    pub fn constant_integer(&mut self, expr: &'a Expr) -> Res<(i128, Option<Scalar>)> {
        let arg = self.arg(expr)?;
        if let Some(&Literal::Int(number, _)) = arg.literal() {
            return Ok((number, None));
        }
        let typed = self.concrete(&arg)?;
        let Some(scalar) = typed.ty.as_scalar().filter(|scalar| scalar.is_integer()) else {
            fail!(E0300, arg.span, "expected an integer, found {}", self.describe(&arg.operand));
        };
        let id = self.as_constant(typed, arg.span)?;
        Ok((self.integer(id.into()).unwrap_or_default(), Some(scalar)))
    }

    /// Evaluates a constant integer that `what` needs to lie in `range`.
    pub fn constant_in(
        &mut self,
        expr: &'a Expr,
        range: std::ops::RangeInclusive<u32>,
        what: &str,
    ) -> Res<u32> {
        let (number, _) = self.constant_integer(expr)?;
        in_range(number, range, what, expr.span())
    }

    /// The number that a constant integer or enum stands for.
    pub fn integer(&self, value: Value) -> Option<i128> {
        let bits = self.b.module.as_bits(value)?;
        Some(self.b.type_of(value).as_scalar()?.integer(bits))
    }

    /// Gives an untyped operand the type `ty`; a typed one must have it.
    pub fn coerce(&mut self, arg: &Arg, ty: Ty) -> Res<Typed> {
        let coerced = match &arg.operand {
            Operand::Typed(typed) => (typed.ty == ty).then_some(*typed),
            Operand::Literal(literal) => self.literal_as(literal, ty, arg.span)?,
            Operand::Choice(condition, arms) => {
                match (self.literal_as(&arms[0], ty, arg.span)?, self.literal_as(&arms[1], ty, arg.span)?) {
                    (Some(a), Some(b)) => {
                        Some(self.compute(Op::Select, &[*condition, a, b], arg.span).retyped(ty).folded())
                    }
                    _ => None,
                }
            }
        };
        coerced.ok_or_else(|| self.mismatch(&arg.operand, ty, arg.span).into())
    }

    /// Gives an untyped operand the type that it has without a context.
    pub fn concrete(&mut self, arg: &Arg) -> Res<Typed> {
        self.made_of(arg, self.common_scalar([arg]))
    }

    /// Makes an untyped operand one of `scalar`s, in its own shape. A typed one stays as it is.
    pub fn made_of(&mut self, arg: &Arg, scalar: Scalar) -> Res<Typed> {
        let ty = match &arg.operand {
            Operand::Typed(typed) => return Ok(*typed),
            Operand::Literal(literal) => self.literal_type(literal, scalar),
            Operand::Choice(_, arms) => self.literal_type(&arms[0], scalar),
        };
        self.coerce(arg, ty)
    }

    /// What the untyped ones of `args` become: what the first typed one is made of, or else `f32` or `i32`.
    pub fn common_scalar<'s>(&self, args: impl IntoIterator<Item = &'s Arg>) -> Scalar {
        let mut default = Scalar::I32;
        for Arg { operand, .. } in args {
            match operand.ty().and_then(|ty| self.innermost_scalar(ty)) {
                Some(scalar) => return scalar,
                None if operand.untyped().is_some_and(Literal::is_float) => default = Scalar::F32,
                None => {}
            }
        }
        default
    }

    /// Folds an op if its operands are known, and appends it otherwise. `None` if it has no result.
    pub fn try_compute(
        &mut self,
        op: Op,
        args: &[Typed],
        ty: Option<Type>,
        span: Span,
    ) -> Result<Option<Typed>, TypeError> {
        let values: Values = args.iter().map(|arg| arg.value).collect();
        let known = args.iter().map(|arg| arg.known).min().unwrap_or(Known::AtRunTime);
        if known != Known::AtRunTime
            && let Some(result) = self.b.module.result_type(&self.b.body, op, &values, ty)?
            && let Some(ids) = values.iter().map(|value| value.as_const()).collect::<Option<Vec<_>>>()
            && let Some(id) = self.b.module.fold(op, &ids, result)
        {
            return Ok(Some(Typed { value: id.into(), ty: result.into(), known }));
        }
        self.at(span);
        Ok(self
            .b
            .try_op(op, &values, ty)?
            .map(|value| Typed::at_run_time(value, self.b.type_of(value).into())))
    }

    /// [`Self::try_compute`] for operands that are checked. The caller retypes an array, a struct or an enum.
    pub fn compute(&mut self, op: Op, args: &[Typed], span: Span) -> Typed {
        self.compute_as(op, args, None, span)
    }

    pub fn compute_as(&mut self, op: Op, args: &[Typed], ty: Option<Type>, span: Span) -> Typed {
        self.try_compute(op, args, ty, span).expect("checked operands").expect("an op with a result")
    }

    /// Converts a scalar, a vector or an enum to as many lanes of `scalar`.
    pub fn convert(&mut self, typed: Typed, scalar: Scalar, span: Span) -> Typed {
        let from = self.b.type_of(typed.value);
        let to = from.with_scalar(scalar);
        let bits = from.with_scalar(Scalar::U64);
        match (from.scalar(), scalar) {
            _ if from == to => typed.retyped(to.into()),
            (Some(Scalar::Address), _) => {
                let number = self.compute_as(Op::Bitcast, &[typed], Some(bits), span);
                self.convert(number, scalar, span)
            }
            (_, Scalar::Address) => {
                let number = self.convert(typed, Scalar::U64, span);
                self.compute_as(Op::Bitcast, &[number], Some(to), span)
            }
            _ => self.compute_as(Op::Convert, &[typed], Some(to), span),
        }
    }

    /// Repeats a scalar to fill `lanes`; a vector stays as it is.
    pub fn widen(&mut self, typed: Typed, lanes: u8, span: Span) -> Typed {
        let Some(scalar) = typed.ty.as_scalar() else { return typed };
        self.at(span);
        let ty = Type::vector(scalar, lanes);
        Typed { value: self.b.splat(typed.value, ty), ty: ty.into(), ..typed }
    }

    /// "`vec3[f32]`", "an untyped integer".
    pub fn describe(&self, operand: &Operand) -> String {
        match (operand.ty(), operand.untyped()) {
            (Some(ty), _) => self.show(ty),
            (_, literal) => literal.map(Literal::describe).unwrap_or_default(),
        }
    }

    /// "(`f32`, an untyped integer)".
    pub fn describe_all(&self, args: &[Arg]) -> String {
        let described: Vec<_> = args.iter().map(|arg| self.describe(&arg.operand)).collect();
        format!("({})", described.join(", "))
    }

    pub fn wrong_kind(&self, found: &Term, expected: &str, span: Span) -> kiln_ir::Diagnostic {
        let found = match found {
            Term::Operand(_) => "a value".into(),
            Term::Place(_) => "a variable".into(),
            Term::Nothing | Term::Faulty => "a call without a result".into(),
            Term::Type(ty) => format!("the type {}", self.show(*ty)),
            Term::Buffer(..) => "a buffer type, which only externals and parameters can have".into(),
            Term::Template(_) => "a type without its `[..]`".into(),
            Term::Function(..) | Term::Intrinsic(..) => "a function".into(),
            Term::Module(_) => "a module".into(),
            Term::Block(_) => "the name of a block".into(),
            Term::Pipe(_) => "a pipe".into(),
        };
        error!(E0202, span, "expected {expected}, found {found}")
    }

    /// Adds what to do, if one of `args` is a float that has no arithmetic.
    pub fn with_storage_float_help<'s>(
        &self,
        error: kiln_ir::Diagnostic,
        args: impl IntoIterator<Item = &'s Arg>,
    ) -> kiln_ir::Diagnostic {
        let mut scalars = args.into_iter().filter_map(|arg| self.innermost_scalar(arg.operand.ty()?));
        match scalars.find(|scalar| scalar.is_storage_float()) {
            Some(scalar) => {
                error.help(format!("`{}` has no arithmetic; convert it to `f32` first", scalar.name()))
            }
            None => error,
        }
    }

    pub fn mismatch(&self, found: &Operand, expected: Ty, span: Span) -> kiln_ir::Diagnostic {
        let error = error!(E0300, span, "expected {}, found {}", self.show(expected), self.describe(found));
        let Some((scalar, lanes)) = expected.as_lanes() else { return error };
        match (found.ty().and_then(Ty::as_lanes), found.untyped()) {
            (Some((_, found)), _) if found == lanes && scalar != Scalar::Bool => {
                error.help(format!("nothing converts by itself; write `{}(..)`", self.spell(expected)))
            }
            (_, Some(literal)) if !literal.is_float() && scalar.is_float() && !self.is_kiln() => {
                error.help("write a float with its dot, or add the line `[feature(kiln)]` before `module`")
            }
            _ => error,
        }
    }
}

pub fn not_constant(span: Span) -> kiln_ir::Diagnostic {
    error!(E0220, span, "expected a constant expression").note("this is not known until the program runs")
}

pub fn in_range(number: i128, range: std::ops::RangeInclusive<u32>, what: &str, span: Span) -> Res<u32> {
    match u32::try_from(number) {
        Ok(number) if range.contains(&number) => Ok(number),
        _ if number < (*range.start()).into() => {
            fail!(E0301, span, "{what} must be at least {}, not {number}", range.start())
        }
        _ => fail!(E0301, span, "{what} must be at most {}, not {number}", range.end()),
    }
}
