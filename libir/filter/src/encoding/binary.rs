//! The binary form: a magic number, then MessagePack. Fields and variants go by name, so adding one leaves
//! old files readable; code is flat, so its depth costs no stack.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::Hash;

use kiln_ir::codes::*;
use kiln_ir::{
    Arena, Body, Case, Diagnostic, Exit, Failed, Flags, Id, Inst, InstId, InstKind, Local, LocalData, Locals,
    Name, Op, Region, Report, Span, Type, Unroll, Value, Values,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Document;
use super::reader::{Places, Reader, Reading};
use super::wire::{self, Word};
use super::writer::Writer;

/// The first byte is no UTF-8, so no text starts like this.
pub const MAGIC: &[u8] = b"\x89KIR";

/// Indices into a function's tables. An operand counts through the locals, and on through `operands`.
type Indices = SmallVec<[u32; 4]>;

/// A table that the reader empties, so that what it builds can take the table's room.
type Movable<T> = RefCell<Vec<T>>;

#[derive(Serialize, Deserialize)]
struct Code<'a> {
    #[serde(borrow)]
    types: Vec<wire::Type<'a>>,
    operands: Vec<Word<'a>>,
    locals: Movable<(u32, Option<Name>)>,
    /// Each has its kind, operands, results and span.
    insts: Movable<(Kind, Indices, Indices, Span)>,
    /// Each has its parameters, instructions, exit and the exit's operands. The first is the root.
    regions: Movable<(Indices, Vec<u32>, ExitKind, Indices)>,
    /// The few instructions that have flags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    flags: Vec<(u32, Flags)>,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Op(Op),
    If(u32, u32),
    Switch(Vec<(Vec<u32>, u32)>, u32),
    Loop(u32, u32, Unroll),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum ExitKind {
    Yield,
    Break,
    Continue,
    Return,
    Discard,
    Unreachable,
}

pub fn write(document: &Document) -> Vec<u8> {
    let mut file = wire::File::default();
    match document {
        Document::Tree(tree) => file.tree = Some(Cow::Borrowed(tree)),
        Document::Wesl(wesl) => file.wesl = Some(Cow::Borrowed(wesl)),
        Document::Module(module) => {
            let writer = Writer::new(module);
            file.module = Some(writer.module(|body| flatten(&writer, body)));
        }
    }
    let mut bytes = MAGIC.to_vec();
    rmp_serde::encode::write_named(&mut bytes, &file).expect("every wire type has an encoding");
    bytes
}

pub fn read(name: &str, bytes: &[u8], report: &mut Report) -> Result<Document, Failed> {
    let unreadable =
        |cause: &str| Diagnostic::error(E0501, format!("cannot read the binary IR in `{name}`: {cause}"));
    let mut rest = rmp_serde::Deserializer::from_read_ref(&bytes[MAGIC.len()..]);
    rest.set_max_depth(super::DECODER_DEPTH);
    let file = wire::File::<Code>::deserialize(&mut rest)
        .map_err(|cause| report.fail_with(unreadable(&cause.to_string())))?;
    match (file.tree, file.wesl, file.module) {
        (Some(tree), None, None) => Ok(Document::Tree(tree.into_owned())),
        (None, Some(wesl), None) => Ok(Document::Wesl(wesl.into_owned())),
        (None, None, Some(wire)) => {
            let module =
                Reader::build(&wire, Places::default(), false, |reader, _, code| unflatten(reader, code))
                    .map_err(|error| report.fail_with(unreadable(&error.message)))?;
            drop(wire);
            module.verify().map_err(|error| report.fail(&module.sources, error))?;
            Ok(Document::Module(module))
        }
        _ => Err(report.fail_with(unreadable(super::ONE_DOCUMENT))),
    }
}

/// Numbers items in the order in which they first come.
struct Table<Key, Item>(FxHashMap<Key, u32>, Vec<Item>);

impl<Key: Eq + Hash, Item> Table<Key, Item> {
    fn index(&mut self, key: Key, item: impl FnOnce() -> Item) -> u32 {
        *self.0.entry(key).or_insert_with(|| {
            self.1.push(item());
            self.1.len() as u32 - 1
        })
    }
}

fn number(id: impl Id) -> u32 {
    id.index() as u32
}

fn id<I: Id>(number: u32) -> I {
    I::from_index(number as usize)
}

fn flatten(writer: &Writer, body: &Body) -> Code<'static> {
    let mut types = Table::<Type, _>(FxHashMap::default(), Vec::new());
    let mut operands = Table::<Value, _>(FxHashMap::default(), Vec::new());
    let mut args = |values: &[Value]| -> Indices {
        let index = |&value: &Value| match value {
            Value::Local(local) => number(local),
            _ => body.locals.len() as u32 + operands.index(value, || writer.operand(value, &[])),
        };
        values.iter().map(index).collect()
    };
    let numbers = |locals: &Locals| locals.iter().copied().map(number).collect();
    let locals =
        body.locals.values().map(|local| (types.index(local.ty, || writer.ty(local.ty)), local.name.clone()));
    let locals = RefCell::new(locals.collect());
    let insts = body.insts.values().map(|inst| {
        let kind = match inst.kind {
            InstKind::Op(op) => Kind::Op(op),
            InstKind::If { then, otherwise } => Kind::If(number(then), number(otherwise)),
            InstKind::Switch { ref cases, default } => Kind::Switch(
                cases.iter().map(|case| (case.values.clone(), number(case.region))).collect(),
                number(default),
            ),
            InstKind::Loop { body, continuing, unroll } => {
                Kind::Loop(number(body), number(continuing), unroll)
            }
        };
        (kind, args(&inst.args), numbers(&inst.results), inst.span)
    });
    let insts = RefCell::new(insts.collect());
    let regions = body.regions.values().map(|region| {
        let exit = match region.exit {
            Exit::Yield(_) => ExitKind::Yield,
            Exit::Break(_) => ExitKind::Break,
            Exit::Continue(_) => ExitKind::Continue,
            Exit::Return(_) => ExitKind::Return,
            Exit::Discard => ExitKind::Discard,
            Exit::Unreachable => ExitKind::Unreachable,
        };
        (
            numbers(&region.params),
            region.insts.iter().copied().map(number).collect(),
            exit,
            args(region.exit.args()),
        )
    });
    let regions = RefCell::new(regions.collect());
    let flagged = body.insts.iter().filter(|(_, inst)| !inst.flags.is_empty());
    let flags = flagged.map(|(id, inst)| (number(id), inst.flags)).collect();
    Code { regions, insts, locals, types: types.1, operands: operands.1, flags }
}

fn unflatten(reader: &mut Reader, code: &Code) -> Reading<Body> {
    let damaged = || Diagnostic::error(E0501, "an index is out of range");
    let types: Vec<Type> = code.types.iter().map(|ty| reader.ty(ty, "")).collect::<Reading<_>>()?;
    let operands: Vec<Value> =
        code.operands.iter().map(|word| reader.operand(&word.0)).collect::<Reading<_>>()?;
    let locals = code.locals.take().into_iter().map(|(ty, name)| {
        Ok(LocalData { ty: *types.get(ty as usize).ok_or_else(damaged)?, name, def: None })
    });
    let mut locals: Arena<Local, LocalData> = locals.collect::<Reading<Vec<_>>>()?.into();

    let local_count = locals.len();
    let values = |indices: Indices| -> Reading<Values> {
        let mut values = Values::new();
        for &index in &indices {
            values.push(match (index as usize).checked_sub(local_count) {
                None => Value::Local(id(index)),
                Some(index) => *operands.get(index).ok_or_else(damaged)?,
            });
        }
        Ok(values)
    };
    let ids = |indices: Indices| indices.iter().copied().map(id).collect::<Locals>();

    let insts = code.insts.take().into_iter().enumerate().map(|(position, (kind, args, results, span))| {
        let kind = match kind {
            Kind::Op(op) => InstKind::Op(op),
            Kind::If(then, otherwise) => InstKind::If { then: id(then), otherwise: id(otherwise) },
            Kind::Switch(cases, default) => InstKind::Switch {
                cases: cases
                    .into_iter()
                    .map(|(values, region)| Case { values, region: id(region) })
                    .collect(),
                default: id(default),
            },
            Kind::Loop(body, continuing, unroll) => {
                InstKind::Loop { body: id(body), continuing: id(continuing), unroll }
            }
        };
        let results = ids(results);
        for &result in &results {
            locals.get(result).ok_or_else(damaged)?;
            locals[result].def = Some(Id::from_index(position));
        }
        Ok(Inst { kind, args: values(args)?, results, flags: Flags::NONE, span })
    });
    let mut insts: Arena<InstId, Inst> = insts.collect::<Reading<Vec<_>>>()?.into();
    for &(inst, flags) in &code.flags {
        insts.get(id(inst)).ok_or_else(damaged)?;
        insts[id(inst)].flags = flags;
    }

    let regions = code.regions.take().into_iter().map(|(params, insts, exit, args)| {
        let exit = match (exit, values(args)?) {
            (ExitKind::Yield, args) => Exit::Yield(args),
            (ExitKind::Break, args) => Exit::Break(args),
            (ExitKind::Continue, args) => Exit::Continue(args),
            (ExitKind::Return, args) => Exit::Return(args.first().copied()),
            (ExitKind::Discard, _) => Exit::Discard,
            (ExitKind::Unreachable, _) => Exit::Unreachable,
        };
        Ok(Region { params: ids(params), insts: insts.into_iter().map(id).collect(), exit })
    });
    Ok(Body { locals, insts, regions: regions.collect::<Reading<Vec<_>>>()?.into() })
}
