//! The command line of `kiln-devices`: flags, data files and tables in, and values and rankings out. Internal to Kiln.

mod command;
mod tune;

pub use command::{Cli, run_command};
