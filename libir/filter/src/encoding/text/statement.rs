//! Code as RON holds it, and how it becomes a body.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Case, Diagnostic, DiagnosticCode, Exit, Flags, Id, Inst, InstId, InstKind, Local, LocalData,
    Locals, Region, RegionId, Span, Unroll, Value, Values,
};
use serde::Deserialize;

use super::Operation;
use crate::encoding::reader::{Labelled, Reader, Reading, local_name_of};
use crate::encoding::wire::{self, Declared, Word};
use crate::encoding::writer::is_local;

type Block<'a> = Vec<Statement<'a>>;

/// An instruction, or as the last of a block its exit. A block without one yields nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Statement<'a> {
    Let(
        #[serde(borrow)] Word<'a>,
        wire::Type<'a>,
        Operation<'a>,
        #[serde(default)] Span,
        #[serde(default)] Flags,
    ),
    Do(Operation<'a>, #[serde(default)] Span),
    If(Word<'a>, Block<'a>, Block<'a>, #[serde(default)] Vec<Declared<'a>>, #[serde(default)] Span),
    Switch(
        Word<'a>,
        Vec<(Vec<u32>, Block<'a>)>,
        Block<'a>,
        #[serde(default)] Vec<Declared<'a>>,
        #[serde(default)] Span,
    ),
    Loop {
        #[serde(default)]
        initial: Vec<Word<'a>>,
        #[serde(default)]
        variables: Vec<Declared<'a>>,
        body: Block<'a>,
        #[serde(default)]
        next: Vec<Declared<'a>>,
        #[serde(default)]
        continuing: Block<'a>,
        #[serde(default)]
        results: Vec<Declared<'a>>,
        #[serde(default)]
        unroll: Unroll,
        #[serde(default)]
        at: Span,
    },
    Yield(Vec<Word<'a>>),
    Break(Vec<Word<'a>>),
    Continue(Vec<Word<'a>>),
    Return(Vec<Word<'a>>),
    Discard,
    Unreachable,
}

impl Statement<'_> {
    /// A word by which to point at the statement.
    fn landmark(&self) -> Option<&str> {
        use Statement::*;
        match self {
            Let(_, _, operation, ..) | Do(operation, _) => Some(operation.name),
            If(word, ..) | Switch(word, ..) => Some(&word.0),
            Loop { initial, body, .. } => {
                initial.first().map(|word| &*word.0).or_else(|| body.first()?.landmark())
            }
            Yield(words) | Break(words) | Continue(words) | Return(words) => {
                words.first().map(|word| &*word.0)
            }
            Discard | Unreachable => None,
        }
    }
}

pub fn read_body<'w>(reader: &mut Reader<'w>, params: &'w [Declared], block: &'w Block) -> Reading<Body> {
    let visible = Labelled::new("value", reader.places);
    let mut builder = BodyReader { reader, body: Body::default(), visible, labels: Vec::new(), landmark: "" };
    builder.body[Body::ROOT] = builder.region(params, block)?;
    Ok(builder.body)
}

struct BodyReader<'r, 'w> {
    reader: &'r mut Reader<'w>,
    body: Body,
    visible: Labelled<'w, Local>,
    /// Those in `visible`, oldest first.
    labels: Vec<&'w str>,
    /// The latest that a statement had.
    landmark: &'w str,
}

/// What a statement turns out to be.
enum Step {
    Inst(InstId),
    Exit(Exit),
}

impl<'w> BodyReader<'_, 'w> {
    fn region(&mut self, params: &'w [Declared], block: &'w [Statement]) -> Reading<Region> {
        let outer_labels = self.labels.len();
        let params = params.iter().map(|(label, ty)| self.define(label, ty, None)).collect::<Reading<_>>()?;
        let (mut insts, mut exit) = (Vec::new(), None);
        for statement in block {
            self.landmark = statement.landmark().unwrap_or(self.landmark);
            if exit.is_some() {
                return Err(self.error(E0507, "nothing can follow a region's exit"));
            }
            match self.statement(statement)? {
                Step::Inst(inst) => insts.push(inst),
                Step::Exit(last) => exit = Some(last),
            }
        }
        for label in self.labels.drain(outer_labels..) {
            self.visible.items.remove(label);
        }
        Ok(Region { params, insts, exit: exit.unwrap_or(Exit::DONE) })
    }

    fn inner(&mut self, params: &'w [Declared], block: &'w [Statement]) -> Reading<RegionId> {
        let region = self.region(params, block)?;
        Ok(self.body.regions.push(region))
    }

    fn statement(&mut self, statement: &'w Statement) -> Reading<Step> {
        use std::slice::from_ref;
        let landmark = self.landmark;
        let (kind, args, results, span): (_, &[Word], &[Declared], _) = match statement {
            Statement::Let(_, _, operation, span, _) | Statement::Do(operation, span) => {
                (InstKind::Op(self.reader.op(operation)?), &operation.args, &[], span)
            }
            Statement::If(condition, then, otherwise, results, span) => {
                let kind =
                    InstKind::If { then: self.inner(&[], then)?, otherwise: self.inner(&[], otherwise)? };
                (kind, from_ref(condition), results, span)
            }
            Statement::Switch(selector, cases, default, results, span) => {
                let case = |(values, block): &'w (Vec<u32>, Block)| {
                    Ok(Case { values: values.clone(), region: self.inner(&[], block)? })
                };
                let cases = cases.iter().map(case).collect::<Reading<_>>()?;
                (
                    InstKind::Switch { cases, default: self.inner(&[], default)? },
                    from_ref(selector),
                    results,
                    span,
                )
            }
            Statement::Loop { initial, variables, body, next, continuing, results, unroll, at } => {
                let (body, continuing) = (self.inner(variables, body)?, self.inner(next, continuing)?);
                (InstKind::Loop { body, continuing, unroll: *unroll }, initial, results, at)
            }
            Statement::Yield(words) => return Ok(Step::Exit(Exit::Yield(self.operands(words)?))),
            Statement::Break(words) => return Ok(Step::Exit(Exit::Break(self.operands(words)?))),
            Statement::Continue(words) => return Ok(Step::Exit(Exit::Continue(self.operands(words)?))),
            Statement::Return(words) if words.len() > 1 => {
                return Err(self.error(E0524, "`Return` takes one value at most"));
            }
            Statement::Return(words) => return Ok(Step::Exit(Exit::Return(self.operands(words)?.pop()))),
            Statement::Discard => return Ok(Step::Exit(Exit::Discard)),
            Statement::Unreachable => return Ok(Step::Exit(Exit::Unreachable)),
        };
        let (args, def) = (self.operands(args)?, Some(InstId::from_index(self.body.insts.len())));
        let results: Locals = match statement {
            Statement::Let(label, ty, ..) => smallvec::smallvec![self.define(label, ty, def)?],
            _ => results.iter().map(|(label, ty)| self.define(label, ty, def)).collect::<Reading<_>>()?,
        };
        Ok(Step::Inst(self.body.insts.push(Inst {
            kind,
            args,
            results,
            flags: if let Statement::Let(.., flags) = statement { *flags } else { Flags::NONE },
            span: self.reader.span(*span, landmark),
        })))
    }

    fn define(&mut self, label: &'w Word, ty: &wire::Type, def: Option<InstId>) -> Reading<Local> {
        let ty = self.reader.ty(ty, &label.0)?;
        let local = self.body.locals.push(LocalData { ty, name: local_name_of(label), def });
        self.labels.push(&label.0);
        self.visible.declare(label, local).map(|()| local)
    }

    fn operands(&mut self, words: &[Word]) -> Reading<Values> {
        let operand = |Word(word): &Word| {
            if is_local(word) { self.visible.find(word).map(Value::Local) } else { self.reader.operand(word) }
        };
        words.iter().map(operand).collect()
    }

    fn error(&self, code: DiagnosticCode, message: &str) -> Diagnostic {
        self.reader.places.error(self.landmark, code, message)
    }
}
