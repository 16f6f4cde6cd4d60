//! Statements as a tree whose leaves are text, and how they are laid out on lines.

use super::syntax::Expression;

pub type Block = Vec<Statement>;

#[derive(Debug)]
pub enum Statement {
    /// A declaration or `discard`, without its semicolon.
    Line(String),
    /// An assignment or a call: what a `for` can take as its update.
    Action(String),
    If {
        condition: Expression,
        then: Block,
        otherwise: Block,
    },
    /// Each case has its label, `default` or `case 1, 2`.
    Switch {
        selector: String,
        cases: Vec<(String, Block)>,
    },
    Loop {
        body: Block,
        continuing: Block,
    },
    /// With its header: `while x` or `for (..)`.
    GuardedLoop {
        header: String,
        body: Block,
    },
    /// Leaves the innermost loop, as in the IR. [`nesting`](super::nesting) takes it out of switches.
    Break,
    LeaveSwitch,
    Continue,
    Return(Option<String>),
}

/// The ways in which statements can end, as WGSL's behaviour analysis counts them.
#[derive(Clone, Copy, Default)]
pub struct Behavior {
    pub falls_through: bool,
    pub breaks: bool,
    pub continues: bool,
    pub returns: bool,
    leaves_switch: bool,
}

impl Behavior {
    pub fn of(block: &[Statement]) -> Behavior {
        let mut all = Behavior { falls_through: true, ..Behavior::default() };
        for statement in block {
            if all.falls_through {
                all = Behavior { falls_through: false, ..all }.or(Behavior::of_statement(statement));
            }
        }
        all
    }

    fn of_statement(statement: &Statement) -> Behavior {
        let none = Behavior::default();
        let inner = statement.blocks().map(|block| Behavior::of(block)).fold(none, Behavior::or);
        match statement {
            Statement::Line(_) | Statement::Action(_) => Behavior { falls_through: true, ..none },
            Statement::If { .. } => inner,
            Statement::Switch { .. } => Behavior {
                falls_through: inner.falls_through | inner.leaves_switch,
                leaves_switch: false,
                ..inner
            },
            Statement::Loop { .. } => {
                Behavior { falls_through: inner.breaks, returns: inner.returns, ..none }
            }
            Statement::GuardedLoop { .. } => Behavior { falls_through: true, returns: inner.returns, ..none },
            Statement::Break => Behavior { breaks: true, ..none },
            Statement::LeaveSwitch => Behavior { leaves_switch: true, ..none },
            Statement::Continue => Behavior { continues: true, ..none },
            Statement::Return(_) => Behavior { returns: true, ..none },
        }
    }

    fn or(self, other: Behavior) -> Behavior {
        Behavior {
            falls_through: self.falls_through | other.falls_through,
            breaks: self.breaks | other.breaks,
            continues: self.continues | other.continues,
            returns: self.returns | other.returns,
            leaves_switch: self.leaves_switch | other.leaves_switch,
        }
    }
}

/// The blocks in a statement, borrowed in the way that the statement is.
macro_rules! blocks_of {
    ($statement:expr) => {{
        let (pair, cases) = match $statement {
            Statement::If { then: first, otherwise: second, .. }
            | Statement::Loop { body: first, continuing: second } => ([Some(first), Some(second)], None),
            Statement::GuardedLoop { body, .. } => ([Some(body), None], None),
            Statement::Switch { cases, .. } => ([None, None], Some(cases)),
            _ => ([None, None], None),
        };
        pair.into_iter().flatten().chain(cases.into_iter().flatten().map(|(_, block)| block))
    }};
}

impl Statement {
    /// An `if` whose first arm is not empty, unless both are.
    pub fn branch(condition: Expression, then: Block, otherwise: Block) -> Statement {
        if then.is_empty() && !otherwise.is_empty() {
            return Statement::If { condition: condition.negated(), then: otherwise, otherwise: then };
        }
        Statement::If { condition, then, otherwise }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        blocks_of!(self)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        blocks_of!(self)
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Statement::Loop { .. } | Statement::GuardedLoop { .. })
    }
}

pub fn ends_in_loop(block: &Block) -> bool {
    block.last().is_some_and(|last| last.is_loop() || last.blocks().any(ends_in_loop))
}

/// Drops each jump at the end of `block` that only goes where control would go anyway.
pub fn drop_final_jumps(block: &mut Block, is_needless: fn(&Statement) -> bool) {
    match block.pop() {
        Some(last) if is_needless(&last) => drop_final_jumps(block, is_needless),
        Some(mut last) => {
            if !last.is_loop() {
                last.blocks_mut().for_each(|inner| drop_final_jumps(inner, is_needless));
            }
            block.push(match last {
                Statement::If { condition, then, otherwise } => Statement::branch(condition, then, otherwise),
                other => other,
            });
        }
        None => {}
    }
}

/// Writes `{`, the statements one level deeper than `depth`, and `}`.
pub fn write_block(out: &mut String, block: &[Statement], depth: usize) {
    out.push('{');
    block.iter().for_each(|statement| write_statement(out, statement, depth + 1));
    if !block.is_empty() {
        new_line(out, depth);
    }
    out.push('}');
}

fn write_statement(out: &mut String, statement: &Statement, depth: usize) {
    new_line(out, depth);
    match statement {
        Statement::Line(text) | Statement::Action(text) => out.extend([text, ";"]),
        Statement::If { condition, then, otherwise } => write_if(out, condition, then, otherwise, depth),
        Statement::Switch { selector, cases } => {
            out.extend(["switch ", selector, " {"]);
            for (label, block) in cases {
                new_line(out, depth + 1);
                out.extend([label, " "]);
                write_block(out, block, depth + 1);
            }
            new_line(out, depth);
            out.push('}');
        }
        Statement::Loop { body, continuing } => {
            out.push_str("loop {");
            body.iter().for_each(|statement| write_statement(out, statement, depth + 1));
            if !continuing.is_empty() {
                new_line(out, depth + 1);
                out.push_str("continuing ");
                write_block(out, continuing, depth + 1);
            }
            new_line(out, depth);
            out.push('}');
        }
        Statement::GuardedLoop { header, body } => {
            out.extend([header, " "]);
            write_block(out, body, depth);
        }
        Statement::Break | Statement::LeaveSwitch => out.push_str("break;"),
        Statement::Continue => out.push_str("continue;"),
        Statement::Return(None) => out.push_str("return;"),
        Statement::Return(Some(value)) => out.extend(["return ", value, ";"]),
    }
}

fn write_if(out: &mut String, condition: &Expression, then: &Block, otherwise: &Block, depth: usize) {
    out.extend(["if ", &condition.text, " "]);
    write_block(out, then, depth);
    match otherwise.as_slice() {
        [] => {}
        [Statement::If { condition, then, otherwise }] => {
            out.push_str(" else ");
            write_if(out, condition, then, otherwise, depth);
        }
        _ => {
            out.push_str(" else ");
            write_block(out, otherwise, depth);
        }
    }
}

fn new_line(out: &mut String, depth: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n("    ", depth));
}
