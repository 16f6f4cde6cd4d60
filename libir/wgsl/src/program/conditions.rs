//! Applies `@if`, `@elif` and `@else` to a tree, before any name is looked at.
//!
//! Braces under a condition are no scope: what they hold joins the list around them.

use std::collections::BTreeSet;
use std::mem::take;

use kiln_ir::Span;

use crate::Defines;
use crate::errors::{Messages, Result};
use crate::syntax::*;

pub fn apply_conditions(tree: &mut Tree, defines: &Defines, messages: &mut Messages) {
    let mut items = take(&mut tree.items);
    Conditions { tree, defines, messages }.items(&mut items);
    tree.items = items;
}

/// Adds each flag that a condition of `tree` tests.
pub fn add_flags(tree: &Tree, flags: &mut BTreeSet<String>) {
    let mut pending = tree.conditions.clone();
    while let Some(condition) = pending.pop() {
        match &tree[condition].kind {
            &ExprKind::Name(symbol) => flags.extend([tree[symbol].to_string()]),
            &ExprKind::Parenthesized(inner) | &ExprKind::Unary(_, inner) => pending.push(inner),
            ExprKind::Chain(first, links) => {
                pending.extend(links.iter().map(|&(_, operand)| operand).chain([*first]))
            }
            _ => {}
        }
    }
}

struct Conditions<'c> {
    tree: &'c Tree,
    defines: &'c Defines,
    messages: &'c mut Messages,
}

/// What a node's condition has decided.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Unconditional,
    Taken,
    Dropped,
}

/// Whether a branch of the chain that the last sibling belongs to was taken. `None` if it is in no chain.
type Chain = Option<bool>;

impl Conditions<'_> {
    fn items(&mut self, items: &mut Vec<Item>) {
        let mut chain = None;
        for mut item in take(items) {
            let verdict = self.decide(&mut item.attributes, &mut chain);
            match &mut item.kind {
                _ if verdict == Verdict::Dropped => continue,
                ItemKind::Group(inner) => {
                    if let Some(other) = item.attributes.first() {
                        self.messages
                            .add(error!(INVALID, other.span, "only a condition can stand before braces"));
                    }
                    self.items(inner);
                    items.append(inner);
                    continue;
                }
                ItemKind::Struct(_, members) => self.retain(members, |member| &mut member.attributes),
                ItemKind::Function(function) => {
                    self.retain(&mut function.params, |param| &mut param.attributes);
                    self.block(&mut function.body);
                }
                _ => {}
            }
            items.push(item);
        }
    }

    fn block(&mut self, block: &mut Block) {
        let mut chain = None;
        for mut statement in take(&mut block.statements) {
            // As in `@if(A) { .. }; @else { .. }`.
            if matches!(statement.kind, StatementKind::Empty) && statement.attributes.is_empty() {
                continue;
            }
            let verdict = self.decide(&mut statement.attributes, &mut chain);
            if verdict == Verdict::Dropped {
                continue;
            }
            self.statement(&mut statement);
            match statement.kind {
                StatementKind::Block(inner)
                    if verdict == Verdict::Taken && statement.attributes.is_empty() =>
                {
                    block.statements.extend(inner.statements)
                }
                _ => block.statements.push(statement),
            }
        }
    }

    fn statement(&mut self, statement: &mut Statement) {
        use StatementKind::*;
        match &mut statement.kind {
            Block(body) | Loop(body) | Continuing(body) | While(_, body) => self.block(body),
            For(header) => self.block(&mut header.body),
            If(branch) => {
                self.block(&mut branch.then);
                if let Some(otherwise) = &mut branch.otherwise {
                    self.statement(otherwise);
                }
            }
            Switch(switch) => {
                self.retain(&mut switch.clauses, |clause| &mut clause.attributes);
                for clause in &mut switch.clauses {
                    self.block(&mut clause.body);
                }
            }
            _ => {}
        }
    }

    fn retain<T>(&mut self, nodes: &mut Vec<T>, attributes_of: fn(&mut T) -> &mut Attributes) {
        let mut chain = None;
        nodes.retain_mut(|node| self.decide(attributes_of(node), &mut chain) != Verdict::Dropped);
    }

    /// Takes the condition out of `attributes`.
    fn decide(&mut self, attributes: &mut Attributes, chain: &mut Chain) -> Verdict {
        let tree = self.tree;
        let is_condition =
            |it: &mut Attribute| matches!(tree[it.name.symbol].as_str(), "if" | "elif" | "else");
        let conditions: Attributes = attributes.extract_if(.., is_condition).collect();
        let outcome = match &conditions[..] {
            [] => {
                *chain = None;
                return Verdict::Unconditional;
            }
            [only] => self.is_taken(only, chain),
            [_, second, ..] => {
                Err(error!(INVALID, second.span, "this is a second condition on one construct")
                    .help("join them with `&&`")
                    .into())
            }
        };
        if self.messages.recover(outcome) == Some(true) { Verdict::Taken } else { Verdict::Dropped }
    }

    fn is_taken(&self, condition: &Attribute, chain: &mut Chain) -> Result<bool> {
        let name = self.tree[condition.name.symbol].as_str();
        let Some(is_decided) = (if name == "if" { Some(false) } else { chain.take() }) else {
            fail!(INVALID, condition.span, "this `@{name}` does not follow an `@if` or an `@elif`");
        };
        if name == "else" {
            return Ok(!is_decided);
        }
        // Should the condition be wrong, the rest of the chain is dropped without more errors.
        *chain = Some(true);
        let &[argument] = condition.args() else {
            fail!(INVALID, condition.span, "`@{name}` takes one condition")
        };
        let holds = self.evaluate(argument)?;
        *chain = Some(is_decided || holds);
        Ok(!is_decided && holds)
    }

    fn evaluate(&self, condition: ExprId) -> Result<bool> {
        let span = self.tree[condition].span;
        match &self.tree[condition].kind {
            &ExprKind::Literal(Lane::BOOL, bits) => Ok(bits != 0),
            &ExprKind::Name(symbol) => self.flag(&self.tree[symbol], span),
            &ExprKind::Parenthesized(inner) => self.evaluate(inner),
            &ExprKind::Unary(UnaryOp::Not, operand) => Ok(!self.evaluate(operand)?),
            ExprKind::Chain(first, links)
                if matches!(links[0].0, BinaryOp::LogicalAnd | BinaryOp::LogicalOr) =>
            {
                let mut holds = self.evaluate(*first)?;
                for &(op, operand) in links {
                    let right = self.evaluate(operand)?;
                    holds = if op == BinaryOp::LogicalAnd { holds && right } else { holds || right };
                }
                Ok(holds)
            }
            _ => fail!(INVALID, span, "a condition has only flags, `true`, `false`, `!`, `&&` and `||`"),
        }
    }

    /// A number counts as in C, so that one `-D` can give a constant and say that it is given.
    fn flag(&self, name: &str, span: Span) -> Result<bool> {
        match self.defines.get(name).map(|value| value.trim()) {
            None | Some("false") => Ok(false),
            Some("true") => Ok(true),
            Some(value) => match value.trim_end_matches(['i', 'u']).parse::<i64>() {
                Ok(number) => Ok(number != 0),
                Err(_) => fail!(
                    INVALID,
                    span,
                    "`{name}` is a flag, so `-D {name}={value}` must give `true` or `false`"
                ),
            },
        }
    }
}
