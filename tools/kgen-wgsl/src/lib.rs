//! Writes WGSL.
