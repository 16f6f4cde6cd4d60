//! The ways in which a run fails, each with its stable code.

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

macro_rules! errors {
    ($($(#[$doc:meta])* $name:ident $code:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(message: impl Into<String>) -> Diagnostic {
            Diagnostic::error($code, message)
        }
    )*};
}

errors! {
    /// The device's library or driver is missing.
    unavailable E0850;
    /// The device lacks a feature.
    unsupported E0851;
    /// The driver refused something, or the code crashed on it.
    device E0852;
    past_limit E0853;
    timed_out E0854;
    /// The Vulkan validation layer objects.
    invalid E0855;
    /// No resource, pipe or entry point has the name.
    unknown_name E0870;
    unbound E0871;
    /// Data of the wrong size, type or shape.
    bad_data E0872;
    /// The launches or the draw, as asked for, make no sense.
    bad_request E0873;
    failed_assert E0874;
    /// A result is not what was expected.
    mismatch E0876;
    no_right_row E0877;
    /// A derivative differs from central differences.
    wrong_gradient E0878;
    /// Central differences could confirm nothing of it.
    unchecked_gradient E0879;
}

/// "`a`, `b` and `c`".
pub fn list(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let mut names: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.pop() {
        None => "none".into(),
        Some(last) if names.is_empty() => last,
        Some(last) => format!("{} and {last}", names.join(", ")),
    }
}

/// Whether the device may still be running what failed.
pub fn is_timeout(error: &Diagnostic) -> bool {
    error.code == timed_out("").code
}

/// Whether the device may be of no use after it.
pub fn may_break_device(error: &Diagnostic) -> bool {
    is_timeout(error) || error.code == device("").code
}

pub fn dropped_entry(name: &str) -> Diagnostic {
    unknown_name(format!("`--entry` has dropped the entry point `{name}`"))
}

/// A value that does not fit the resource or parameter `name`.
pub fn cannot_bind(name: &str, problem: impl std::fmt::Display) -> Diagnostic {
    bad_data(format!("cannot bind `{name}`: {problem}"))
}
