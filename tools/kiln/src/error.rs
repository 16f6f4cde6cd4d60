//! Why a compilation failed.

use std::fmt;

use kiln_filter::MessageFormat;
use kiln_ir::Report;

use crate::Diagnostic;

/// Why a compilation failed. It displays as the tool's diagnostics, source lines included.
#[derive(Clone)]
pub struct Error {
    text: String,
    diagnostics: Vec<Diagnostic>,
}

impl Error {
    /// At least one error, and any warnings that came with it.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    #[doc(hidden)]
    pub fn from_report(report: &Report) -> Error {
        Error {
            text: kiln_filter::render(report, MessageFormat::Human, false),
            diagnostics: kiln_filter::diagnostics_of(report),
        }
    }

    /// For a binding whose caller has given a wrong argument.
    #[doc(hidden)]
    pub fn of_argument(message: String) -> Error {
        Error::of(kiln_ir::Diagnostic::error(kiln_ir::codes::E0015, message))
    }

    /// For an error that has no place in a source.
    pub(crate) fn of(error: kiln_ir::Diagnostic) -> Error {
        let mut report = Report::default();
        report.fail_with(error);
        Error::from_report(&report)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

/// As `Display`, so that `?` in `main` and `unwrap` show the diagnostics readably.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}
