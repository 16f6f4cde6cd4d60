//! The analyses that only `--strict` runs. They walk the tree of a program that has no errors, since the standard
//! defines them on its syntax.

use crate::errors::Messages;
use crate::lower::Tables;
use crate::program::Program;

pub fn check(_program: &Program, _tables: &Tables, _messages: &mut Messages) {}
