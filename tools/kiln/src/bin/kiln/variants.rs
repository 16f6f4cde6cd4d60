//! `--variants`: one source, compiled for each row of a table of options.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use indicatif::ProgressBar;
use kiln::{Emit, Options, Row, Table};
use kiln_filter::Product;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Report};
use sha2::{Digest, Sha256};

/// Of a content hash, in a file's name: enough that two different outputs never share one.
const HASH_DIGITS: usize = 24;

/// Writes each distinct output and reflection once, named by its content, and then `index.tsv`.
pub fn compile(
    table: &Path,
    files: &[PathBuf],
    options: &Options,
    emit: Emit,
    folder: &Path,
    report: &mut Report,
) -> Result<(), Failed> {
    let table = Table::read(table, files, options, report)?;
    std::fs::create_dir_all(folder).map_err(|cause| {
        report.fail_with(Diagnostic::error(E0006, format!("cannot make `{}`: {cause}", folder.display())))
    })?;

    let index_path = folder.join("index.tsv");
    kiln_filter::check_products(&[Product::new(Some(&index_path), &[])], report)?;

    let job = Job { options, table: &table, emit, folder, stored: Mutex::default() };
    let mut index = String::from("variant\tcode\treflection\toptions\n");
    let mut warned = HashSet::new();
    for (row, (outcome, row_report)) in table.rows.iter().zip(job.run_all(&table.rows)) {
        for (diagnostic, sources) in row_report.iter() {
            if outcome.is_err() || warned.insert((diagnostic.message.clone(), diagnostic.span)) {
                report.add(sources, diagnostic.clone());
            }
        }
        let [code, reflection] = outcome.unwrap_or_else(|Failed| {
            report.add(
                &table.sources,
                Diagnostic::error(E0010, format!("variant `{}` failed", row.label)).at(row.span),
            );
            ["-".into(), "-".into()]
        });
        index += &format!("{}\t{code}\t{reflection}\t{}\n", row.label, row.words.join(" "));
    }
    kiln_filter::write_file(&index_path, index.as_bytes(), report)
}

struct Job<'a> {
    options: &'a Options,
    table: &'a Table,
    emit: Emit,
    folder: &'a Path,
    stored: Mutex<HashSet<String>>,
}

/// The names of a row's code and reflection.
type Outcome = Result<[String; 2], Failed>;

impl Job<'_> {
    fn run_all(&self, rows: &[Row]) -> Vec<(Outcome, Report)> {
        let progress = ProgressBar::new(rows.len() as u64);
        let results: Vec<OnceLock<_>> = rows.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < rows.len()
            {
                let mut report = Report::default();
                results[index].get_or_init(|| (self.run(&rows[index], &mut report), report));
                progress.inc(1);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| kiln_filter::with_deep_stack(work));
            }
        });
        progress.finish_and_clear();
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    fn run(&self, row: &Row, report: &mut Report) -> Outcome {
        let options = row.apply(self.options);
        let load = |report: &mut Report| self.table.load(&options, report).map(|loaded| loaded.module);
        let emitted =
            options.emit(load(report)?, &|| load(&mut Report::default()).ok(), self.emit, report)?;
        let reflection =
            kiln_filter::reflection_json(&emitted.reflection).map_err(|error| report.fail_with(error))?;
        Ok([
            self.store(&emitted.code, self.emit.extension(), report)?,
            self.store(reflection.as_bytes(), "json", report)?,
        ])
    }

    fn store(&self, bytes: &[u8], extension: &str, report: &mut Report) -> Result<String, Failed> {
        let name = format!("{:.HASH_DIGITS$x}.{extension}", Sha256::digest(bytes));
        let stored = || self.stored.lock().expect("no panic under the lock");
        // Outside the lock, since the other threads would wait for the disk. Two may write one file, with the same bytes.
        if !stored().contains(&name) {
            kiln_filter::write_file(&self.folder.join(&name), bytes, report)?;
            stored().insert(name.clone());
        }
        Ok(name)
    }
}
