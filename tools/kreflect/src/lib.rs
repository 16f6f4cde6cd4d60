//! Describes a module's interface as JSON, Rust or C. Internal to Kiln.

mod c;
mod declarations;
mod names;
mod rust;

use kiln_ir::reflect::{Pipe, Reflection};
use kiln_ir::{Diagnostic, Failed, Module, Report};

use crate::declarations::Declarations;
pub use {c::is_taken as is_taken_in_c, rust::is_keyword as is_rust_keyword};

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kreflect")]
pub struct Options {
    /// What to write
    #[arg(long, value_enum, default_value_t)]
    pub lang: Language,
    #[command(flatten)]
    pub style: Style,
}

/// How Rust and C declarations look.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kreflect-style")]
pub struct Style {
    /// More traits for each Rust struct to derive, such as `bytemuck::Pod,bytemuck::Zeroable`
    #[arg(long, value_name = "TRAITS", value_delimiter = ',', value_parser = rust::trait_path)]
    pub derive: Vec<String>,
    /// Start the name of each type and constant with this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub prefix: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    #[default]
    Json,
    Rust,
    /// A header for C11 and C++11
    C,
}

/// The interface as the source declares it, before any back end.
pub fn reflect(module: &Module, options: &Options, report: &mut Report) -> Result<String, Failed> {
    let reflection = Reflection { pipes: Pipe::list(module), ..Reflection::new(module) };
    describe(&reflection, options).map_err(|error| report.fail_with(error))
}

/// Fails only on an interface that is past the limit on its size.
pub fn describe(reflection: &Reflection, options: &Options) -> Result<String, Diagnostic> {
    let declare = |legalize| {
        kiln_filter::check_reflection_size(reflection)
            .map(|()| Declarations::new(reflection, &options.style.prefix, legalize))
    };
    match options.lang {
        Language::Json => kiln_filter::reflection_json(reflection),
        Language::Rust => Ok(rust::write(&declare(rust::identifier)?, &options.style.derive)),
        Language::C => Ok(c::write(&declare(c::identifier)?)),
    }
}
