//! Describes a module's interface as JSON, Rust or C. Internal to Kiln.

mod c;
mod declarations;
mod names;
mod rust;

use kiln_ir::reflect::{Pipe, Reflection};
use kiln_ir::{Failed, Module, Report};

use crate::declarations::Declarations;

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
pub fn reflect(module: &Module, options: &Options, _: &mut Report) -> Result<String, Failed> {
    Ok(describe(&Reflection { pipes: Pipe::list(module), ..Reflection::new(module) }, options))
}

pub fn describe(reflection: &Reflection, options: &Options) -> String {
    match options.lang {
        Language::Json => serde_json::to_string_pretty(reflection).expect("a reflection is JSON") + "\n",
        Language::Rust => rust::write(
            &Declarations::new(reflection, &options.style.prefix, rust::identifier),
            &options.style.derive,
        ),
        Language::C => c::write(&Declarations::new(reflection, &options.style.prefix, c::identifier)),
    }
}
