//! Compiles a shader or kernel for any target, in one process.
