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
    /// Each case has its values, and the default none.
    Switch {
        selector: String,
        cases: Vec<(Vec<String>, Block)>,
    },
    Loop {
        body: Block,
        continuing: Block,
    },
    /// A `for`, or without an update a `while`.
    GuardedLoop {
        /// Of the counter, or empty.
        declaration: String,
        condition: String,
        update: Option<String>,
        body: Block,
    },
    /// Leaves the innermost loop, as in the IR. [`carry_breaks`](super::carry_breaks) takes it out of switches.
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

/// Whether a loop is the last thing on some path through `block`.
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

/// What languages lay out differently.
pub trait Grammar {
    /// What opens and closes the condition of an `if`, a `while` or a `switch`.
    const AROUND_CONDITION: [&str; 2];

    /// What comes before the block of a case with these values; of the default, if there are none.
    fn label(values: &[String]) -> String;

    /// Writes a [`Statement::Loop`].
    fn write_loop(out: &mut String, body: &Block, continuing: &Block, depth: usize);
}

/// Writes `{`, the statements one level deeper than `depth`, and `}`.
pub fn write_block<G: Grammar>(out: &mut String, block: &[Statement], depth: usize) {
    out.push('{');
    block.iter().for_each(|statement| write_statement::<G>(out, statement, depth + 1));
    if !block.is_empty() {
        new_line(out, depth);
    }
    out.push('}');
}

/// Writes a statement on a new line.
pub fn write_statement<G: Grammar>(out: &mut String, statement: &Statement, depth: usize) {
    new_line(out, depth);
    match statement {
        Statement::Line(text) | Statement::Action(text) => out.extend([text, ";"]),
        Statement::If { condition, then, otherwise } => write_if::<G>(out, condition, then, otherwise, depth),
        Statement::Switch { selector, cases } => {
            write_head::<G>(out, "switch", selector);
            out.push('{');
            for (values, block) in cases {
                new_line(out, depth + 1);
                out.extend([&G::label(values), " "]);
                write_block::<G>(out, block, depth + 1);
            }
            new_line(out, depth);
            out.push('}');
        }
        Statement::Loop { body, continuing } => G::write_loop(out, body, continuing, depth),
        Statement::GuardedLoop { declaration, condition, update, body } => {
            match update {
                Some(update) => out.extend(["for (", declaration, "; ", condition, "; ", update, ") "]),
                None => write_head::<G>(out, "while", condition),
            }
            write_block::<G>(out, body, depth);
        }
        Statement::Break | Statement::LeaveSwitch => out.push_str("break;"),
        Statement::Continue => out.push_str("continue;"),
        Statement::Return(None) => out.push_str("return;"),
        Statement::Return(Some(value)) => out.extend(["return ", value, ";"]),
    }
}

fn write_head<G: Grammar>(out: &mut String, keyword: &str, condition: &str) {
    let [open, close] = G::AROUND_CONDITION;
    out.extend([keyword, " ", open, condition, close, " "]);
}

fn write_if<G: Grammar>(
    out: &mut String,
    condition: &Expression,
    then: &Block,
    otherwise: &Block,
    depth: usize,
) {
    write_head::<G>(out, "if", &condition.text);
    write_block::<G>(out, then, depth);
    match otherwise.as_slice() {
        [] => {}
        [Statement::If { condition, then, otherwise }] => {
            out.push_str(" else ");
            write_if::<G>(out, condition, then, otherwise, depth);
        }
        _ => {
            out.push_str(" else ");
            write_block::<G>(out, otherwise, depth);
        }
    }
}

/// Starts a line that is indented by `depth` levels.
pub fn new_line(out: &mut String, depth: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n("    ", depth));
}
