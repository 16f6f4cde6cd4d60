//! Turns a syntax tree into a typed module.
