//! `--watch`. It polls, which also sees editors that save by renaming, and files on shared disks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use kiln::Options;
use kiln_ir::{Failed, Report};

const INTERVAL: Duration = Duration::from_millis(100);

/// Each watched file that exists, with its time and size.
type Snapshot = BTreeMap<PathBuf, (SystemTime, u64)>;

/// `compile` gives the files that it read, besides `files`.
pub fn forever(
    files: &[PathBuf],
    options: &Options,
    compile: impl Fn(&mut Report) -> Result<Vec<PathBuf>, Failed>,
) -> ! {
    let mut dependencies = BTreeSet::new();
    loop {
        // Taken first, so that an edit during the compilation is not missed.
        let before = snapshot(files, &dependencies, options);
        let mut report = Report::default();
        let outcome = compile(&mut report);
        let verdict = if outcome.is_ok() { "compiled" } else { "failed" };
        match outcome {
            Ok(read) => dependencies = read.into_iter().collect(),
            // The fault may be in a header that no good compilation has read.
            Err(Failed) => {
                let sources = report.iter().flat_map(|(_, sources)| sources.iter());
                dependencies.extend(sources.map(|source| PathBuf::from(&*source.path)));
            }
        }
        let mut compiled = snapshot(files, &dependencies, options);
        compiled.iter_mut().for_each(|(path, state)| *state = before.get(path).copied().unwrap_or(*state));
        kiln_filter::show(&report);
        eprintln!("kiln: {verdict}; watching for changes");
        while snapshot(files, &dependencies, options) == compiled {
            std::thread::sleep(INTERVAL);
        }
    }
}

/// Whole module folders are watched, since a failed import may be mended by a file that was never read.
fn snapshot(files: &[PathBuf], dependencies: &BTreeSet<PathBuf>, options: &Options) -> Snapshot {
    let modules = options.resolve.modules.iter().flat_map(walkdir::WalkDir::new).flatten();
    let modules =
        modules.map(walkdir::DirEntry::into_path).filter(|path| path.extension() == Some("nzsl".as_ref()));
    let state = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((path, (metadata.modified().ok()?, metadata.len())))
    };
    files.iter().chain(dependencies).cloned().chain(modules).filter_map(state).collect()
}
