//! Lays RON out: a declaration or an instruction on each line. The `ron` crate spells what is on a line.

use std::borrow::Cow;

use kiln_ir::{Body, Exit, Id, Inst, InstKind, Local, Module, RegionId, Span, Unroll, Value};
use ron::ser::PrettyConfig;
use serde::Serialize;

use super::{Operation, Payload};
use crate::encoding::writer::{Labels, Writer};
use crate::encoding::{Document, FORMAT_VERSION, wire};

const HEADER: &str = "#![enable(implicit_some)]\nKiln";

/// Deeper code stays at this level, so that a file's size is linear in its code.
const DEEPEST_INDENT: usize = 40;

pub fn write(document: &Document) -> String {
    let mut file = wire::File::<()>::default();
    match document {
        Document::Module(module) => return write_module(module),
        Document::Tree(tree) => file.tree = Some(Cow::Borrowed(tree)),
        Document::Wesl(wesl) => file.wesl = Some(Cow::Borrowed(wesl)),
    }
    format!("{HEADER}{}\n", spell(&file, PrettyConfig::new().indentor(" ").depth_limit(DEEPEST_INDENT)))
}

fn spell(value: &impl Serialize, layout: PrettyConfig) -> String {
    let options = super::options().without_recursion_limit();
    options.to_string_pretty(value, layout.new_line("\n")).expect("every wire type has a spelling")
}

fn inline(value: &impl Serialize) -> String {
    spell(value, PrettyConfig::new().depth_limit(0))
}

/// A struct's spelling without its `)`, so that more fields can follow.
fn unclosed(value: &impl Serialize) -> String {
    let mut text = inline(value);
    text.pop();
    text
}

fn write_module(module: &Module) -> String {
    let writer = Writer::new(module);
    let mut file = writer.module(|_| ());
    let mut page = Page { text: format!("{HEADER}(version: {FORMAT_VERSION}, module: (\n"), depth: 1 };
    page.section("structs", file.structs, |page, mut item| {
        let members = std::mem::take(&mut item.members);
        page.open(unclosed(&item).trim_end_matches(']'));
        members.iter().for_each(|member| page.item(member));
        page.close("]),");
    });
    page.section("constants", file.constants, |page, item| page.item(&item));
    page.section("overrides", file.overrides, |page, item| page.item(&item));
    page.section("globals", file.globals, |page, item| page.item(&item));
    page.section("pipes", file.pipes, |page, item| page.item(&item));
    file.functions.iter_mut().for_each(|function| function.body = None);
    page.section(
        "functions",
        file.functions.iter().zip(module.functions.values()).collect(),
        |page, (head, function)| {
            let Some(body) = &function.body else { return page.item(head) };
            page.open(&format!("{}, body: [", unclosed(head)));
            CodePrinter { page, writer: &writer, body, labels: Labels::of_locals(body, body.locals.len()) }
                .block(Body::ROOT);
            page.close("]),");
        },
    );
    page.section("options", file.options.iter().collect(), |page, item| page.item(item));
    page.section("sources", file.sources.iter().collect(), |page, item| page.item(item));
    page.text + "))\n"
}

struct Page {
    text: String,
    depth: usize,
}

impl Page {
    fn line(&mut self, line: &str) {
        self.text.extend(std::iter::repeat_n("  ", self.depth.min(DEEPEST_INDENT)).chain([line, "\n"]));
    }

    fn item(&mut self, item: &impl Serialize) {
        self.line(&(inline(item) + ","));
    }

    fn open(&mut self, line: &str) {
        self.line(line);
        self.depth += 1;
    }

    fn close(&mut self, line: &str) {
        self.depth -= 1;
        self.line(line);
    }

    /// Closes one list and opens the next.
    fn turn(&mut self, line: &str) {
        self.close(line);
        self.depth += 1;
    }

    fn section<T>(&mut self, name: &str, items: Vec<T>, mut write: impl FnMut(&mut Page, T)) {
        if !items.is_empty() {
            self.open(&format!("{name}: ["));
            items.into_iter().for_each(|item| write(self, item));
            self.close("],");
        }
    }
}

struct CodePrinter<'p> {
    page: &'p mut Page,
    writer: &'p Writer<'p>,
    body: &'p Body,
    labels: Vec<String>,
}

impl CodePrinter<'_> {
    fn block(&mut self, region: RegionId) {
        let region = &self.body[region];
        region.insts.iter().for_each(|&id| self.inst(&self.body[id]));
        let operands = self.operands(region.exit.args());
        match region.exit {
            Exit::Yield(ref values) if values.is_empty() => {}
            Exit::Yield(_) => self.page.line(&format!("Yield({operands}),")),
            Exit::Break(_) => self.page.line(&format!("Break({operands}),")),
            Exit::Continue(_) => self.page.line(&format!("Continue({operands}),")),
            Exit::Return(_) => self.page.line(&format!("Return({operands}),")),
            Exit::Discard => self.page.line("Discard,"),
            Exit::Unreachable => self.page.line("Unreachable,"),
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let span = |field: &str| match inst.span {
            Span { source: 0, .. } => String::new(),
            Span { source, start, end } => format!(", {field}({source}, {start}, {end})"),
        };
        let first = || inline(&self.writer.operand(inst.args[0], &self.labels));
        let results = || self.declared(&inst.results);
        match inst.kind {
            InstKind::Op(op) => {
                let call = call(&self.writer.operation(op, &inst.args, &self.labels));
                // Flags follow the span, which is then written even if there is none.
                let Span { source, start, end } = inst.span;
                let tail = match inst.flags.is_empty() {
                    true => span(""),
                    false => format!(", ({source}, {start}, {end}), {}", inline(&inst.flags)),
                };
                self.page.line(&match inst.result() {
                    Some(local) => format!("Let{}, {call}{tail}),", unclosed(&self.declaration(local))),
                    None => format!("Do({call}{}),", span("")),
                });
            }
            InstKind::If { then, otherwise } => {
                let end = format!("], {}{}),", results(), span(""));
                self.page.open(&format!("If({}, [", first()));
                self.block(then);
                self.page.turn("], [");
                self.block(otherwise);
                self.page.close(&end);
            }
            InstKind::Switch { ref cases, default } => {
                let end = format!("], {}{}),", results(), span(""));
                self.page.open(&format!("Switch({}, [", first()));
                for case in cases {
                    self.page.open(&format!("({}, [", inline(&case.values)));
                    self.block(case.region);
                    self.page.close("]),");
                }
                self.page.turn("], [");
                self.block(default);
                self.page.close(&end);
            }
            InstKind::Loop { body, continuing, unroll } => {
                let unroll = if unroll == Unroll::Auto {
                    String::new()
                } else {
                    format!(", unroll: {}", inline(&unroll))
                };
                let end = format!("], results: {}{unroll}{}),", results(), span("at: "));
                let (initial, variables) =
                    (self.operands(&inst.args), self.declared(&self.body[body].params));
                self.page.open(&format!("Loop(initial: {initial}, variables: {variables}, body: ["));
                self.block(body);
                self.page.turn(&format!(
                    "], next: {}, continuing: [",
                    self.declared(&self.body[continuing].params)
                ));
                self.block(continuing);
                self.page.close(&end);
            }
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        inline(&values.iter().map(|&value| self.writer.operand(value, &self.labels)).collect::<Vec<_>>())
    }

    fn declaration(&self, local: Local) -> (&str, wire::Type<'static>) {
        (&self.labels[local.index()], self.writer.ty(self.body[local].ty))
    }

    fn declared(&self, locals: &[Local]) -> String {
        inline(&locals.iter().map(|&local| self.declaration(local)).collect::<Vec<_>>())
    }
}

fn call(operation: &Operation) -> String {
    let fields = match &operation.payload {
        Payload::Symbol(symbol) => Some(inline(symbol)),
        Payload::Plain(op) => unclosed(op).split_once('(').map(|(_, fields)| fields.to_owned()),
    };
    let items: Vec<String> = fields.into_iter().chain(operation.args.iter().map(inline)).collect();
    format!("{}({})", operation.name, items.join(", "))
}
