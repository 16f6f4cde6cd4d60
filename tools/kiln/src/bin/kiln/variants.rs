//! `--variants`: one source, compiled for each row of a table of options.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use indicatif::ProgressBar;
use kiln::{Emit, Input, Options};
use kiln_filter::InputFile;
use kiln_ir::{Diagnostic, Failed, Report, SourceId, Sources, Span};
use kresolve::{Define, Library};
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
    let table = InputFile::read(table, report)?;
    let mut sources = Sources::default();
    let id = sources.add(&table.name, &String::from_utf8_lossy(&table.bytes));
    let rows = read_rows(&sources, id);
    if rows.is_empty() {
        return Err(report.fail_with(Diagnostic::error("E0012", format!("`{}` has no rows", table.name))));
    }
    let mut labelled = HashMap::new();
    for row in &rows {
        if let Some(earlier) = labelled.insert(&row.label, row.span) {
            let error = Diagnostic::error("E0013", format!("two rows have the label `{}`", row.label));
            return Err(report.fail(&sources, error.at(row.span).note_at(earlier, "this is the first")));
        }
    }
    let inputs = options.read(files, report)?;
    std::fs::create_dir_all(folder).map_err(|cause| {
        report.fail_with(Diagnostic::error("E0006", format!("cannot make `{}`: {cause}", folder.display())))
    })?;

    let job = Job { options, inputs, library: options.library(), emit, folder, stored: Mutex::default() };
    let mut index = String::from("variant\tcode\treflection\toptions\n");
    let mut warned = HashSet::new();
    for (row, (outcome, row_report)) in rows.iter().zip(job.run_all(&rows)) {
        for (diagnostic, sources) in row_report.iter() {
            if outcome.is_err() || warned.insert((diagnostic.message.clone(), diagnostic.span)) {
                report.add(sources, diagnostic.clone());
            }
        }
        let [code, reflection] = outcome.unwrap_or_else(|Failed| {
            report.add(
                &sources,
                Diagnostic::error("E0010", format!("variant `{}` failed", row.label)).at(row.span),
            );
            ["-".into(), "-".into()]
        });
        index += &format!("{}\t{code}\t{reflection}\t{}\n", row.label, row.options.join(" "));
    }
    kiln_filter::write_file(&folder.join("index.tsv"), index.as_bytes(), report)
}

struct Row<'t> {
    /// The first word if it sets nothing, and otherwise the line's number.
    label: String,
    options: Vec<&'t str>,
    span: Span,
}

fn read_rows(sources: &Sources, id: SourceId) -> Vec<Row<'_>> {
    let (mut rows, mut start) = (Vec::new(), 0);
    for (line, number) in sources[id].text.split('\n').zip(1..) {
        let mut words = line.split_whitespace().peekable();
        if words.peek().is_some_and(|first| !first.starts_with('#')) {
            let label =
                words.next_if(|word| !word.contains('=')).map_or_else(|| format!("{number}"), String::from);
            rows.push(Row {
                label,
                options: words.collect(),
                span: Span::new(id, start..start + line.len()),
            });
        }
        start += line.len() + 1;
    }
    rows
}

struct Job<'a> {
    options: &'a Options,
    inputs: Vec<Input>,
    library: Library,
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
        let mut defines = self.options.resolve.defines.clone();
        for word in &row.options {
            let define: Define = word.parse().map_err(|cause| {
                report.fail_with(Diagnostic::error("E0011", format!("`{word}`: {cause}")))
            })?;
            defines.retain(|other| other.name != define.name);
            defines.push(define);
        }
        let loaded = self.options.resolve_inputs(self.inputs.clone(), &self.library, &defines, report)?;
        let emitted = self.options.emit(loaded.module, self.emit, report)?;
        let reflection = kiln_filter::reflection_json(&emitted.reflection);
        Ok([
            self.store(&emitted.code, self.emit.extension(), report)?,
            self.store(reflection.as_bytes(), "json", report)?,
        ])
    }

    fn store(&self, bytes: &[u8], extension: &str, report: &mut Report) -> Result<String, Failed> {
        let name = format!("{:.HASH_DIGITS$x}.{extension}", Sha256::digest(bytes));
        let mut stored = self.stored.lock().expect("no panic under the lock");
        if !stored.contains(&name) {
            kiln_filter::write_file(&self.folder.join(&name), bytes, report)?;
            stored.insert(name.clone());
        }
        Ok(name)
    }
}
