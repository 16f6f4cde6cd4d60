//! Kiln's intermediate representation: typed SSA in structured regions.
//!
//! The doc comments here are the IR's specification. Start at [`Module`], then [`Body`] and [`Op`].
//!
//! A stage of your own needs [`Module`], [`Module::rewrite_ops`], [`Builder`], [`Op`], [`Value`] and
//! [`Type`]; those are kept stable. Everything else is internal to Kiln and may change.

mod arena;
mod body;
mod builder;
pub mod codes;
mod constant;
mod diagnostic;
mod effects;
pub mod eval;
mod flags;
pub mod format;
mod interface;
mod layout;
pub mod limits;
mod locations;
mod module;
mod op;
mod options;
mod overrides;
mod pipe;
mod portable_hash;
pub mod reflect;
mod rewrite;
mod source;
mod texture;
mod transfer;
mod types;
mod typing;
mod verify;

pub use arena::{Arena, Id, SideTable, SparseTable};
pub use body::*;
pub use builder::{Builder, OpenRegion};
pub use constant::*;
pub use diagnostic::*;
pub use effects::*;
pub use flags::Flags;
pub use format::{Format, FormatId};
pub use interface::*;
pub use layout::*;
pub use locations::InputLane;
pub use module::*;
pub use op::*;
pub use options::{OptionValue, SourceOption};
pub use overrides::*;
pub use pipe::*;
pub use portable_hash::portable_hash;
pub use rewrite::Rewrite;
pub use source::*;
pub use texture::*;
pub use transfer::{Symbol, Transfer};
pub use types::*;
pub use typing::TypeError;

/// A name from the source. Any text: a back end makes it legal, and unique, for its target.
pub type Name = smol_str::SmolStr;
