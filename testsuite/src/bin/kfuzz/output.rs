//! Standard output, whose reader may leave before the run ends.

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

#[derive(Default)]
pub struct Output {
    /// The first write that failed. Nothing is written after it.
    error: OnceLock<io::Error>,
}

impl Output {
    /// Writes `text` and a line end in one piece, whatever other threads write.
    pub fn say(&self, text: &str) {
        if self.is_open()
            && let Err(cause) = writeln!(io::stdout().lock(), "{text}")
        {
            let _ = self.error.set(cause);
        }
    }

    pub fn is_open(&self) -> bool {
        self.error.get().is_none()
    }

    /// Why a write failed, unless its reader had only seen enough.
    pub fn failure(&self) -> Option<&io::Error> {
        self.error.get().filter(|cause| cause.kind() != ErrorKind::BrokenPipe)
    }
}
