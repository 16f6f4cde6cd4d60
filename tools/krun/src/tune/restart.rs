//! Carries on after a trial that has cost the process its device.
//!
//! CUDA refuses a process all work once a kernel has crashed, and only the end of a process stops a kernel that hangs.
//! So `krun` starts again in its own place, and tells its successor which trials to leave out.

use std::collections::BTreeMap;

use kiln::Row;
use kiln_ir::Diagnostic;

use kiln_devices::error;

const VARIABLE: &str = "KRUN_FATAL_TRIALS";

/// By trial, whether it ran out of time, and the message of its error.
pub struct FatalTrials(BTreeMap<String, (bool, String)>);

impl FatalTrials {
    /// Those that the earlier processes have met.
    pub fn inherit() -> FatalTrials {
        FatalTrials(
            std::env::var(VARIABLE)
                .ok()
                .and_then(|json| serde_json::from_str(&json).ok())
                .unwrap_or_default(),
        )
    }

    pub fn error_of(&self, row: &Row) -> Option<Diagnostic> {
        let (is_timeout, message) = self.0.get(&key(row))?;
        Some(if *is_timeout { error::timed_out(message) } else { error::device(message) })
    }

    /// Returns only if the process cannot be replaced.
    pub fn restart_without(&mut self, row: &Row, cause: &Diagnostic) {
        self.0.insert(key(row), (error::is_timeout(cause), cause.message.clone()));
        #[cfg(unix)]
        if let (Ok(krun), Ok(json)) = (std::env::current_exe(), serde_json::to_string(&self.0)) {
            use std::os::unix::process::CommandExt;
            _ = std::process::Command::new(krun).args(std::env::args_os().skip(1)).env(VARIABLE, json).exec();
        }
    }
}

/// The trials of one row differ in their boxes.
fn key(row: &Row) -> String {
    format!("{} {:?}", row.label, row.merge)
}
