//! Calls of types: casts and constructors.

use kiln_ir::codes::*;
use kiln_ir::{Class, CoopMatrix, Matrix, Op, Scalar, Span, Type, TypeKind, Values};
use kiln_syntax::counted;

use crate::builtins::Template;
use crate::literal::{Literal, Shape, has_width_of, holds};
use crate::resolver::{Res, Resolver, Stop};
use crate::term::{Arg, Known, Operand, Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub(super) fn construct(&mut self, ty: Ty, args: &[Arg], span: Span) -> Res<Typed> {
        self.check_value_type(ty, span)?;
        let ir = self.ir(ty);
        let parts = match (ty, self.b.module.types.kind(ir), args) {
            (Ty::Enum(_), TypeKind::Scalar(scalar), [arg]) => return self.enum_from(ty, scalar, arg),
            (_, TypeKind::Scalar(scalar), [arg]) if arg.lanes().is_none_or(|lanes| lanes == 1) => {
                return self.cast(arg, scalar, ty);
            }
            (_, TypeKind::Vector(scalar, lanes), [arg]) if arg.lanes() == Some(lanes) => {
                return self.cast(arg, scalar, ty);
            }
            (_, TypeKind::Vector(scalar, lanes), [arg]) if arg.lanes() == Some(1) => {
                self.require_kiln(span, "filling a vector from one scalar, in place of `x.xxx`,")?;
                return self.coerce(arg, scalar.ty().into()).map(|lane| self.widen(lane, lanes, span));
            }
            (_, TypeKind::Vector(scalar, lanes), _) => self.lanes_from(args, scalar, lanes, ty, span)?,
            (_, TypeKind::Matrix(matrix), _) => self.columns_from(args, matrix, ty, span)?,
            (_, TypeKind::CoopMatrix(matrix), [arg]) => return self.coop_from(arg, matrix, ty, span),
            (Ty::Array(_), ..) if let Some((element, Some(length))) = self.as_array(ty) => {
                self.check_count(ty, length as usize, args.len(), "element", span)?;
                args.iter().map(|arg| self.array_element(arg, element)).collect::<Res<_>>()?
            }
            (Ty::Struct(id), ..) => {
                self.require_kiln(span, "a struct's constructor")?;
                if self.structs[id].is_incomplete {
                    return Err(Stop(None));
                }
                self.check_count(ty, self.structs[id].fields.len(), args.len(), "field", span)?;
                args.iter()
                    .enumerate()
                    .map(|(index, arg)| self.coerce(arg, self.structs[id].fields[index].ty))
                    .collect::<Res<_>>()?
            }
            _ => fail!(E0330, span, "{} cannot be made from {}", self.show(ty), self.describe_all(args)),
        };
        Ok(self.assemble(ty, &parts, span))
    }

    /// A constructor whose `[..]` is missing, or lacks a length.
    pub(super) fn construct_inferred(&mut self, template: Template, args: &[Arg], span: Span) -> Res<Term> {
        if args.is_empty() {
            fail!(E0330, span, "this constructor needs arguments");
        }
        if !matches!(template, Template::ArrayOf(_)) {
            self.require_inference(span, "a constructor without its element type")?;
        }
        if let Some(mut literals) = args.iter().map(|arg| arg.literal().cloned()).collect::<Option<Vec<_>>>()
            && !matches!(template, Template::ArrayOf(_))
        {
            self.unify_literals(&mut literals, span)?;
            if matches!(template, Template::Matrix(..)) && self.is_kiln() {
                literals = literals.iter().map(Literal::promoted).collect::<Res<_>>()?;
            }
            if let (Template::Vector(lanes), [lane @ (Literal::Int(..) | Literal::Float(_))], true) =
                (template, &literals[..], self.is_kiln())
            {
                literals = vec![lane.clone(); lanes.into()];
            }
            if let Some(literal) = untyped(template, literals) {
                return Ok(literal.into());
            }
        }
        let (scalar, length) = (self.common_scalar(args), Some(args.len() as u32));
        let ty = match template {
            Template::Vector(lanes) => Ty::vector(scalar, lanes),
            Template::Matrix(columns, rows) => {
                Type::matrix(if Class::Float.admits(scalar) { scalar } else { Scalar::F32 }, columns, rows)
                    .into()
            }
            Template::ArrayOf(element) => self.array_of(element, length),
            Template::Array => {
                let first = self.made_of(
                    args.iter().find(|arg| arg.operand.ty().is_some()).unwrap_or(&args[0]),
                    scalar,
                )?;
                self.array_of(first.ty, length)
            }
            _ => return Err(self.wrong_kind(&Term::Template(template), "something to call", span).into()),
        };
        self.construct(ty, args, span).map(Term::from)
    }

    /// A value from exactly its parts, which is a constant if they all are.
    pub fn assemble(&mut self, ty: Ty, parts: &[Typed], span: Span) -> Typed {
        let ir = self.ir(ty);
        self.at(span);
        let value = match parts.iter().map(|part| part.value.as_const()).collect::<Option<Vec<_>>>() {
            Some(ids) if ir.as_scalar().is_none() => self.b.module.const_parts(ir, &ids).into(),
            _ => self.b.construct(ir, &parts.iter().map(|part| part.value).collect::<Values>()),
        };
        let typed =
            Typed { value, ty, known: parts.iter().map(|part| part.known).min().unwrap_or(Known::Folded) };
        if ir.as_matrix().is_some() { typed.folded() } else { typed }
    }

    /// The lanes or the columns of a value; a scalar is its own only part.
    pub fn take_apart(&mut self, whole: Typed, span: Span) -> Vec<Typed> {
        let ty = self.element(whole.ty).unwrap_or(whole.ty);
        self.at(span);
        self.b.parts(whole.value).into_iter().map(|value| Typed { value, ty, ..whole }).collect()
    }

    /// Converts lane by lane.
    fn cast(&mut self, arg: &Arg, scalar: Scalar, ty: Ty) -> Res<Typed> {
        let source = self.common_scalar([arg]);
        if source != scalar && [source, scalar].contains(&Scalar::Address) {
            let number = self.made_of(arg, Scalar::U64)?;
            let is_whole = |it: Scalar| it == Scalar::Address || it.is_integer();
            if !is_whole(scalar) || !number.ty.as_lanes().is_some_and(|(own, _)| is_whole(own)) {
                fail!(E0330, arg.span, "an address is cast only to and from an integer");
            }
            return Ok(self.convert(number, scalar, arg.span));
        }
        if let Some(lanes) = arg.literal().and_then(Literal::lanes) {
            let lanes = lanes
                .iter()
                .map(|lane| self.cast_literal(lane, scalar, arg.span))
                .collect::<Res<Vec<_>>>()?;
            return Ok(self.assemble(ty, &lanes, arg.span));
        }
        let is_same_kind = scalar != Scalar::Bool
            && arg.operand.untyped().is_some_and(Literal::is_float) == scalar.is_float();
        let from = if is_same_kind { self.made_of(arg, scalar)? } else { self.concrete(arg)? };
        match (from.ty, from.ty.as_lanes()) {
            (Ty::Enum(_), _) => {}
            (_, Some((source, _))) if (source == Scalar::Bool) == (scalar == Scalar::Bool) => {}
            (_, Some(_)) => self.require_kiln(arg.span, "a cast from or to `bool`")?,
            _ => {
                fail!(E0330, arg.span, "{} cannot be cast to {}", self.describe(&arg.operand), self.show(ty))
            }
        }
        Ok(self.convert(from, scalar, arg.span))
    }

    fn cast_literal(&mut self, literal: &Literal, scalar: Scalar, span: Span) -> Res<Typed> {
        let arg = |literal| Arg { operand: Operand::Literal(literal), span };
        let ty = scalar.ty();
        let direct = match *literal {
            _ if scalar == Scalar::Bool => {
                self.require_kiln(span, "a cast from or to `bool`")?;
                let is_zero = matches!(literal.to_float(), Literal::Float(0.0));
                return Ok(Typed::constant(self.b.bool(!is_zero), Ty::BOOL));
            }
            _ if scalar.is_float() => literal.to_float(),
            // As between `i32` and `u32`, the bits are kept.
            Literal::Int(number, _) if has_width_of(scalar, number) => {
                return Ok(Typed::constant(self.b.bits(ty, number as u64), ty.into()));
            }
            Literal::Float(_) => {
                let float = self.made_of(
                    &arg(literal.clone()),
                    if scalar.bits() == 64 { Scalar::F64 } else { Scalar::F32 },
                )?;
                return Ok(self.convert(float, scalar, span));
            }
            _ => literal.clone(),
        };
        self.coerce(&arg(direct), ty.into())
    }

    fn enum_from(&mut self, ty: Ty, scalar: Scalar, arg: &Arg) -> Res<Typed> {
        let from = self.made_of(arg, scalar)?;
        if from.ty != ty && !from.ty.as_scalar().is_some_and(Scalar::is_integer) {
            fail!(
                E0330,
                arg.span,
                "{} is made from an integer, not from {}",
                self.show(ty),
                self.show(from.ty)
            );
        }
        Ok(self.convert(from, scalar, arg.span).retyped(ty))
    }

    fn lanes_from(&mut self, args: &[Arg], scalar: Scalar, count: u8, ty: Ty, span: Span) -> Res<Vec<Typed>> {
        let mut lanes = Vec::new();
        for arg in args {
            let part = self.coerce(arg, Ty::vector(scalar, arg.lanes().unwrap_or(1)))?;
            lanes.extend(self.take_apart(part, arg.span));
        }
        self.check_count(ty, count.into(), lanes.len(), "lane", span).map(|()| lanes)
    }

    fn columns_from(&mut self, args: &[Arg], matrix: Matrix, ty: Ty, span: Span) -> Res<Vec<Typed>> {
        let Matrix { scalar, columns, rows, .. } = matrix;
        let (columns, rows, column) = (usize::from(columns), usize::from(rows), Ty::from(matrix.column()));
        let [zero, one] =
            [0.0, 1.0].map(|number| Typed::constant(self.b.number(scalar.ty(), number), scalar.ty().into()));
        // What is given, by columns, and what the diagonal is where nothing is.
        let (given, diagonal) = match args {
            [arg] if arg.lanes() == Some(1) => (Vec::new(), self.coerce(arg, zero.ty)?),
            [arg] if arg.lanes().is_none() => {
                let source = self.made_of(arg, scalar)?;
                if source.ty.as_ir().and_then(Type::as_matrix).is_none() {
                    fail!(E0330, arg.span, "{} cannot be made from {}", self.show(ty), self.show(source.ty));
                }
                let given = self.take_apart(source, span).into_iter().take(columns);
                (given.map(|part| self.convert(part, scalar, span)).collect(), one)
            }
            _ if args.len() == columns => return args.iter().map(|arg| self.coerce(arg, column)).collect(),
            _ if args.len() == columns * rows => {
                let cells = args.iter().map(|arg| self.coerce(arg, zero.ty)).collect::<Res<Vec<_>>>()?;
                return Ok(cells.chunks(rows).map(|lanes| self.assemble(column, lanes, span)).collect());
            }
            _ => {
                let error = error!(
                    E0331,
                    span,
                    "{} cannot be made from {}",
                    self.show(ty),
                    counted(args.len(), "argument")
                );
                return Err(error
                    .note(format!(
                        "it takes one scalar, one matrix, {columns} columns or {} scalars",
                        columns * rows
                    ))
                    .into());
            }
        };
        let fill = |index: usize| match given.get(index) {
            Some(&whole) if whole.ty == column => whole,
            part => {
                let known = part.map(|&part| self.take_apart(part, span)).unwrap_or_default();
                let lanes: Vec<_> = (0..rows)
                    .map(|row| known.get(row).copied().unwrap_or(if row == index { diagonal } else { zero }))
                    .collect();
                self.assemble(column, &lanes, span)
            }
        };
        Ok((0..columns).map(fill).collect())
    }

    fn coop_from(&mut self, arg: &Arg, matrix: CoopMatrix, ty: Ty, span: Span) -> Res<Typed> {
        let from = self.made_of(arg, matrix.scalar)?;
        let op = if self.as_coop(from.ty).is_some() { Op::Convert } else { Op::Splat };
        match self.try_compute(op, &[from], ty.as_ir(), span) {
            _ if from.ty == ty => Ok(from),
            Ok(Some(made)) if !matches!(from.ty, Ty::Enum(_)) => Ok(made),
            _ => {
                let error =
                    error!(E0330, span, "{} cannot be made from {}", self.show(ty), self.show(from.ty));
                Err(error
                    .note(format!(
                        "it takes one `{}`, or a matrix of the same shape and scope",
                        matrix.scalar.name()
                    ))
                    .into())
            }
        }
    }

    /// Tables of bit patterns, such as `array[i32](0xDEADBEEF)`, are accepted by NZSL's own compiler.
    fn array_element(&mut self, arg: &Arg, element: Ty) -> Res<Typed> {
        match arg.literal() {
            Some(&Literal::Int(number, _))
                if element == Ty::I32 && !holds(Scalar::I32, number) && has_width_of(Scalar::I32, number) =>
            {
                self.warn(
                    W0301,
                    arg.span,
                    format!("{number} does not fit in `i32`"),
                    &format!("its bits make {}", number as i32),
                );
                Ok(Typed::constant(self.b.i32(number as i32), element))
            }
            _ => self.coerce(arg, element),
        }
    }

    fn check_count(&self, ty: Ty, expected: usize, found: usize, noun: &str, span: Span) -> Res<()> {
        if expected != found {
            fail!(E0331, span, "{} has {}, but is given {found}", self.show(ty), counted(expected, noun));
        }
        Ok(())
    }
}

/// What a constructor makes of `literals`, if they are exactly its parts. Any other use goes the typed way,
/// which has the messages.
fn untyped(template: Template, literals: Vec<Literal>) -> Option<Literal> {
    let all_have = |count: u8| {
        literals.iter().all(|literal| literal.lanes().is_some_and(|lanes| lanes.len() == usize::from(count)))
    };
    match template {
        Template::Matrix(..) if !literals.iter().all(Literal::is_float) => None,
        Template::Vector(count) => {
            let lanes = literals.iter().map(Literal::lanes).collect::<Option<Vec<_>>>()?.concat();
            (lanes.len() == usize::from(count)).then(|| Literal::from_lanes(lanes))
        }
        Template::Matrix(columns, rows) if literals.len() == usize::from(columns) && all_have(rows) => {
            Some(Literal::Many(Shape::Matrix, literals.into()))
        }
        Template::Matrix(columns, rows) if literals.len() == usize::from(columns * rows) && all_have(1) => {
            Some(Literal::Many(
                Shape::Matrix,
                literals.chunks(rows.into()).map(|lanes| Literal::from_lanes(lanes.to_vec())).collect(),
            ))
        }
        Template::Array if literals.iter().all(|literal| literal.has_shape_of(&literals[0])) => {
            Some(Literal::Many(Shape::Array, literals.into()))
        }
        _ => None,
    }
}
