//! Kiln's compiler as a C library. `include/kiln.h` documents each function.
//!
//! That header is also the contract on which every `unsafe` here rests: a pointer is null or valid, a handle is live,
//! and one that is not `const` is the call's alone. A handle crosses as `Option<&T>`, `Option<&mut T>` or
//! `Option<Box<T>>`, which C passes as a pointer that may be null.

#![allow(unsafe_code, reason = "this is the boundary with C")]

// A debug build uses the host's `malloc`, where leak checkers can see it.
#[cfg(not(debug_assertions))]
mod allocator;
mod arguments;
mod call;
mod compiler;
mod library;
mod messages;
mod options;
mod output;
mod program;
mod strings;

use std::ffi::c_char;

#[unsafe(no_mangle)]
extern "C" fn kiln_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
