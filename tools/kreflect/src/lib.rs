//! Describes a module's interface as JSON, Rust or C.
