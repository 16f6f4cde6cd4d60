//! Analyses, optimisations and lowerings, a file each. Internal to Kiln.

pub mod analysis;
pub mod backend;
mod choice;
pub mod lower;
pub mod optimize;
pub mod runtime;
pub mod speed;
mod target;
pub mod tiles;

pub use choice::Choice;
pub use target::*;
