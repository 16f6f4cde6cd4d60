//! The codes of this reader's messages, and how an error travels.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, DiagnosticCode, Severity};

pub const MISMATCH: DiagnosticCode = E0401;
pub const SYNTAX: DiagnosticCode = E0410;
/// The source breaks one of WGSL's other rules.
pub const INVALID: DiagnosticCode = E0411;
/// The source may be right, but Kiln lacks the feature.
pub const UNSUPPORTED: DiagnosticCode = E0412;
pub const UNKNOWN_NAME: DiagnosticCode = E0413;
/// A constant expression has no value.
pub const NO_VALUE: DiagnosticCode = E0414;
pub const IMPORT: DiagnosticCode = E0415;
/// The source has a plain meaning, but a browser refuses it.
pub const STRICT: DiagnosticCode = E0416;
/// A collective operation may run in non-uniform control flow, or with a non-uniform argument.
pub const NON_UNIFORM: DiagnosticCode = E0417;
/// The same, where a diagnostic filter has lowered the severity.
pub const NON_UNIFORM_WARNING: DiagnosticCode = W0417;
/// A function reaches one variable by two names, and writes it.
pub const ALIASED: DiagnosticCode = E0418;

/// Past this many errors, the rest are likely to be echoes.
pub const MOST_ERRORS: usize = 50;

/// Why a construct has no meaning.
#[derive(Debug)]
pub struct Fault(Option<Diagnostic>);

impl Fault {
    /// It uses something whose error has been reported.
    pub const ECHO: Fault = Fault(None);
}

impl From<Diagnostic> for Fault {
    fn from(error: Diagnostic) -> Fault {
        Fault(Some(error))
    }
}

pub type Result<T> = std::result::Result<T, Fault>;

/// The errors and warnings of one program.
#[derive(Default)]
pub struct Messages {
    pub all: Vec<Diagnostic>,
    pub errors: usize,
    pub is_strict: bool,
}

impl Messages {
    pub fn add(&mut self, fault: impl Into<Fault>) {
        if let Some(message) = fault.into().0.filter(|_| !self.is_full()) {
            self.errors += usize::from(message.severity >= Severity::Error);
            self.all.push(message);
        }
    }

    /// Keeps the error of `outcome`, if it has one, so that work can go on.
    #[inline]
    pub fn recover<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|fault| self.add(fault)).ok()
    }

    pub fn is_full(&self) -> bool {
        self.errors >= MOST_ERRORS
    }
}

/// An error with a code, a span and a formatted message.
macro_rules! error {
    ($code:ident, $span:expr, $($message:tt)+) => {
        kiln_ir::Diagnostic::error($crate::errors::$code, format!($($message)+)).at($span)
    };
}

/// Ends the construct at hand with an error.
macro_rules! fail {
    ($($error:tt)+) => {
        return Err(error!($($error)+).into())
    };
}

/// An error under `--strict`, and otherwise nothing. Either way work goes on.
macro_rules! strictly {
    ($messages:expr, $span:expr, $($message:tt)+) => {
        if $messages.is_strict {
            let error = error!(STRICT, $span, $($message)+);
            $messages.add(error);
        }
    };
}
