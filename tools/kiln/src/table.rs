//! The table of `kiln --variants` and `krun --tune`: a row a line, each an optional label and then settings.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use kiln_filter::InputFile;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Report, SourceId, Sources, Span};
use kresolve::{Define, Library};

use crate::{Input, Loaded, Options};

/// What a spreadsheet, or a habit from another tool, puts between settings.
const SEPARATORS: [char; 6] = [',', ';', '|', ':', '"', '\''];

/// Rows of settings, and the source that they are for, which is parsed once.
pub struct Table {
    pub rows: Vec<Row>,
    /// What the spans of the rows point into.
    pub sources: Sources,
    inputs: Vec<Input>,
    library: Library,
}

#[derive(Clone)]
pub struct Row {
    /// The first word if it sets nothing, and otherwise the line's number.
    pub label: String,
    /// The settings, as they are written.
    pub words: Vec<String>,
    pub span: Span,
    defines: Vec<Define>,
    /// The box of `--merge=`.
    pub merge: Option<[u32; 3]>,
    /// The value of each `--launch=`, which only `krun` reads.
    pub launches: Vec<String>,
}

impl Table {
    /// Reads the table at `path` and the source in `files`, and reports every row that is malformed.
    pub fn read(
        path: &Path,
        files: &[PathBuf],
        options: &Options,
        report: &mut Report,
    ) -> Result<Table, Failed> {
        let file = InputFile::read(path, report)?;
        let mut sources = Sources::default();
        let id = sources.add(&file.name, &String::from_utf8_lossy(&file.bytes));
        let (inputs, library) = (options.read(files, report)?, options.library());
        library.check_paths(report)?;
        let names = inputs.iter().flat_map(|input| options.option_names(input, &library));
        let names = names.map(|(name, _)| name).collect();
        let rows = read_rows(&sources, id, &names, report)?;
        Ok(Table { rows, sources, inputs, library })
    }

    /// The source as one module, under `options` that a row has been [applied](Row::apply) to.
    pub fn load(&self, options: &Options, report: &mut Report) -> Result<Loaded, Failed> {
        options.resolve_inputs(self.inputs.clone(), &self.library, &options.resolve.defines, report)
    }
}

/// `options` are the names that a row can set.
fn read_rows(
    sources: &Sources,
    id: SourceId,
    options: &HashSet<String>,
    report: &mut Report,
) -> Result<Vec<Row>, Failed> {
    let mut rows = Vec::new();
    let mut labelled = HashMap::new();
    let mut start = 0;
    for (line, number) in sources[id].text.split('\n').zip(1..) {
        let span = Span::new(id, start..start + line.len());
        start += line.len() + 1;
        let words: Vec<&str> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        if words.is_empty() {
            continue;
        }
        match Row::new(&words, number, span, options) {
            Ok(row) => {
                if let Some(earlier) = labelled.insert(row.label.clone(), span) {
                    let error = Diagnostic::error(E0013, format!("two rows have the label `{}`", row.label));
                    report.add(sources, error.at(span).note_at(earlier, "this is the first"));
                }
                rows.push(row);
            }
            Err(error) => report.add(sources, error.at(span)),
        }
    }
    report.check()?;
    if rows.is_empty() {
        return Err(report.fail_with(Diagnostic::error(E0012, format!("`{}` has no rows", sources[id].path))));
    }
    Ok(rows)
}

impl Row {
    fn new(words: &[&str], number: u32, span: Span, options: &HashSet<String>) -> Result<Row, Diagnostic> {
        let (label, settings) = match words {
            [label, settings @ ..] if !label.contains('=') && !label.starts_with("--") => {
                (Some(*label), settings)
            }
            _ => (None, words),
        };
        let mut row = Row {
            label: label.map_or_else(|| number.to_string(), String::from),
            words: settings.iter().map(|&word| word.into()).collect(),
            span,
            defines: Vec::new(),
            merge: None,
            launches: Vec::new(),
        };
        for word in settings {
            if word.starts_with("--") { row.add_flag(word)? } else { row.add_define(word)? }
        }
        if let Some(label) = label {
            check_label(label, &row.defines, options)?;
        }
        Ok(row)
    }

    fn add_define(&mut self, word: &str) -> Result<(), Diagnostic> {
        let define = define(word)?;
        if self.defines.iter().any(|earlier| earlier.name == define.name) {
            return Err(malformed(word, "the row has set this name already"));
        }
        self.defines.push(define);
        Ok(())
    }

    fn add_flag(&mut self, word: &str) -> Result<(), Diagnostic> {
        let refuse = |cause: &str| Diagnostic::error(E0011, format!("`{word}`: {cause}"));
        match word.split_once('=') {
            Some(("--merge", _)) if self.merge.is_some() => return Err(refuse("the row has a box already")),
            Some(("--merge", copies)) => {
                self.merge = Some(kiln_passes::parse_box(copies).map_err(|cause| refuse(&cause))?);
            }
            Some(("--launch", launch)) => self.launches.push(launch.into()),
            _ => return Err(refuse("the flags of a row are `--merge=X,Y,Z` and `--launch=ENTRY:X,Y,Z`")),
        }
        Ok(())
    }

    /// `options`, with this row's settings in place of theirs.
    pub fn apply(&self, options: &Options) -> Options {
        let mut options = options.clone();
        let defines = &mut options.resolve.defines;
        defines.retain(|other| self.defines.iter().all(|own| own.name != other.name));
        defines.extend_from_slice(&self.defines);
        if let Some(copies) = self.merge {
            options.force_box(copies);
        }
        options
    }
}

/// Refuses a label that was meant to set something.
fn check_label(label: &str, defines: &[Define], options: &HashSet<String>) -> Result<(), Diagnostic> {
    if defines.is_empty() && label.contains(SEPARATORS) {
        return Err(malformed(label, "this is a label, so the row sets nothing"));
    }
    if label.starts_with('-') || label.starts_with("//") {
        return Err(malformed(
            label,
            "a label cannot start like a flag or a comment; comments start with `#`",
        ));
    }
    if label.split_once(SEPARATORS).is_some_and(|(name, _)| options.contains(name)) {
        return Err(malformed(label, "this is a label, so it sets nothing"));
    }
    if options.contains(label) && defines.iter().all(|define| define.name != label) {
        let error = Diagnostic::error(E0014, format!("`{label}` is this row's label, but also an option"));
        return Err(error.help(format!("to set it, write `{label}=true`; otherwise choose another label")));
    }
    Ok(())
}

fn define(word: &str) -> Result<Define, Diagnostic> {
    let define: Define = word.parse().map_err(|cause| malformed(word, cause))?;
    // Any text can be a GLSL macro, so the compiler would not object to these.
    let is_bare_value = define.value.is_none() && !word.starts_with(|c: char| c.is_alphabetic() || c == '_');
    if is_bare_value || define.name.contains(SEPARATORS) {
        return Err(malformed(word, "this sets no name"));
    }
    let is_setting = |part: &str| part.split_once('=').is_some_and(|(_, value)| !value.starts_with('='));
    if word.split([',', ';']).skip(1).any(is_setting) || word.ends_with([',', ';']) {
        return Err(malformed(word, "only spaces go between settings"));
    }
    Ok(define)
}

fn malformed(word: &str, cause: &str) -> Diagnostic {
    Diagnostic::error(E0011, format!("`{word}`: {cause}"))
        .help("a row is an optional label and then NAME=VALUE words, as in `high Lights=4 Shadows=true`")
}
