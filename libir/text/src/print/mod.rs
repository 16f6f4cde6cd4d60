//! Prints structured code: nested expressions, the source's names, `for`, `while` and `else if`.
//!
//! A language's printer holds a [`Frame`] for each function, and implements [`Expressions`], [`Statements`] and
//! [`Grammar`] with what is particular to it.

mod expressions;
mod frame;
mod jumps;
mod plan;
mod regions;
mod scope;
mod statement;
mod syntax;
mod values;

pub use expressions::Expressions;
pub use frame::Frame;
pub use jumps::{carry_breaks, carry_continues};
pub use plan::{MAX_DEPTH, Plan};
pub use regions::Statements;
pub use scope::Scope;
pub use statement::{
    Behavior, Block, Grammar, Statement, ends_in_loop, new_line, write_block, write_statement,
};
pub use syntax::Expression;
pub use values::{f32_literal, table, u32_literal};
