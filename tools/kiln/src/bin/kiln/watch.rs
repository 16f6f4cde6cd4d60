//! `--watch`. It polls, which also sees editors that save by renaming, and files on shared disks.

use std::io::Write;
use std::time::Duration;

use kiln::Options;
use kiln_ir::{Failed, Report};

const INTERVAL: Duration = Duration::from_millis(100);

/// Calls `compile` again whenever a file changes that it read or looked for. Ends only on a failure that no
/// edit could mend.
pub fn forever(
    options: &Options,
    compile: impl Fn(&mut Report) -> Result<(), Failed>,
    report: &mut Report,
) -> Result<(), Failed> {
    let library = options.library();
    loop {
        // A new file may mend or override an import. The list comes first, so that none is missed meanwhile.
        let modules = library.files();
        let mut latest = Report::default();
        let verdict = if compile(&mut latest).is_ok() { "compiled" } else { "failed" };
        if kiln_filter::has_clashing_outputs(&latest) {
            report.append(latest);
            return Err(Failed);
        }
        let inputs = kiln_filter::take_inputs();
        kiln_filter::show(&latest);
        // With stderr gone there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "kiln: {verdict}; watching for changes");
        while !inputs.has_changed() && library.files() == modules {
            std::thread::sleep(INTERVAL);
        }
    }
}
