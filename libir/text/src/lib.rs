//! What the back ends for WGSL and GLSL share. Internal to Kiln.
//!
//! Both write source for people and for another compiler: variables in place of SSA, named helper functions, flat
//! varyings, and buffer types whose layout the language works out by rules of its own.

pub mod lower;
pub mod places;
pub mod print;
