//! What the test harness, the corpus runs and the benchmarks share.

pub mod corpus;
pub mod judges;
pub mod opengl;
pub mod preservation;
pub mod programs;
pub mod tools;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// The files under `folder`, in a fixed order.
pub fn files_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let entries = entries.map(|entry| entry.expect("a folder that can be listed"));
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// The rows of a tab-separated file, each as a map from the first line's names.
pub fn read_table(path: &Path) -> Vec<std::collections::HashMap<String, String>> {
    let text = std::fs::read_to_string(path)
        .unwrap_or_else(|cause| panic!("cannot read {}: {cause}", path.display()));
    let mut rows = text.lines().map(|line| line.split('\t').map(String::from));
    let names: Vec<String> = rows.next().into_iter().flatten().collect();
    rows.map(|cells| names.iter().cloned().zip(cells).collect()).collect()
}

/// Maps `items` on all cores, and keeps their order.
pub fn map_in_parallel<T: Sync, R: Send>(items: &[T], map: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let next = || queue.lock().expect("no panic under the lock").next();
    let work = || std::iter::from_fn(next).map(|(index, item)| (index, map(item))).collect::<Vec<_>>();
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> =
            (0..cores).map(|_| scope.spawn(|| kiln_filter::with_deep_stack(work))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker that does not panic")).collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
