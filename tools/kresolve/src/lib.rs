//! Turns a syntax tree into a typed module: imports, options, names, types and bindings. Internal to Kiln.
//!
//! One walk checks and lowers. Items are declared in order (`declare`); then the bodies of the functions that
//! the program asks for are lowered from a queue (`code`), a generic one once for each set of arguments.
//! Derivatives are made last (`derivatives`). That is for NZSL. WESL goes to `kiln-wgsl` (`wesl`).

/// Ends the construct at hand with an error.
macro_rules! fail {
    ($code:ident, $span:expr, $($message:tt)+) => {
        return Err(error!($code, $span, $($message)+).into())
    };
}

macro_rules! error {
    ($code:ident, $span:expr, $($message:tt)+) => {
        kiln_ir::Diagnostic::error($code, format!($($message)+)).at($span)
    };
}

mod builtins;
mod code;
mod declare;
mod depfile;
mod derivatives;
mod library;
mod literal;
mod names;
mod overrides;
mod program;
mod resolver;
mod term;
mod types;
mod wesl;

use std::path::PathBuf;
use std::str::FromStr;

use kiln_ir::Module;

pub use depfile::depfile;
pub use library::{Library, Loader, Origin, Provided, Provisions, Request};
pub use overrides::{SetOverride, define};
pub use wesl::{ResolvedWesl, WeslFile};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "kresolve")]
pub struct Options {
    /// Look for imported modules in this file, or under this folder; with a name, it is that WESL package
    #[arg(short = 'M', long = "module", value_name = "[NAME=]DIR|FILE")]
    pub modules: Vec<PathBuf>,

    /// Set an option, an override, or a WESL flag or constant; `-D NAME` means `NAME=true`
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE")]
    pub defines: Vec<Define>,

    /// Write a make rule that lists the source and all that it imports
    #[arg(long, value_name = "FILE")]
    pub depfile: Option<PathBuf>,

    /// The target of that rule [default: the output file]
    #[arg(long, value_name = "NAME", requires = "depfile")]
    pub dep_target: Option<String>,
}

/// A value for an option or an override. Of two with one name, the later counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Define {
    pub name: String,
    /// A constant expression; `None` for a bare `-D NAME`.
    pub value: Option<String>,
}

impl Define {
    fn expression(&self) -> &str {
        self.value.as_deref().unwrap_or("true")
    }
}

impl FromStr for Define {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Define, Self::Err> {
        match text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))) {
            ("", _) => Err("the name before `=` is missing"),
            (name, value) => Ok(Define { name: name.trim().into(), value: value.map(String::from) }),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Resolved {
    /// Still to be compacted and verified, as every stage's output is. The rules that linking can break too are left to
    /// that: a pipe's ends, declared effects, link names.
    pub module: Module,
    /// The files of the imported modules.
    pub dependencies: Vec<PathBuf>,
}
