//! The table of `--variants`: a row a line, each an optional label and then settings.

use std::collections::{HashMap, HashSet};

use kiln_ir::{Diagnostic, Failed, Report, SourceId, Sources, Span};
use kresolve::Define;

/// What a spreadsheet, or a habit from another tool, puts between settings.
const SEPARATORS: [char; 6] = [',', ';', '|', ':', '"', '\''];

pub struct Row<'t> {
    /// The first word if it sets nothing, and otherwise the line's number.
    pub label: String,
    /// The settings, as they are written.
    pub words: Vec<&'t str>,
    pub span: Span,
}

/// Reads the table `id`, and reports every row that is malformed. `options` are the names that a row can set.
pub fn read<'t>(
    sources: &'t Sources,
    id: SourceId,
    options: &HashSet<String>,
    report: &mut Report,
) -> Result<Vec<Row<'t>>, Failed> {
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
                    let error =
                        Diagnostic::error("E0013", format!("two rows have the label `{}`", row.label));
                    report.add(sources, error.at(span).note_at(earlier, "this is the first"));
                }
                rows.push(row);
            }
            Err(error) => report.add(sources, error.at(span)),
        }
    }
    report.check()?;
    if rows.is_empty() {
        return Err(
            report.fail_with(Diagnostic::error("E0012", format!("`{}` has no rows", sources[id].path)))
        );
    }
    Ok(rows)
}

impl<'t> Row<'t> {
    fn new(
        words: &[&'t str],
        number: u32,
        span: Span,
        options: &HashSet<String>,
    ) -> Result<Row<'t>, Diagnostic> {
        let (label, settings) = match words {
            [label, settings @ ..] if !label.contains('=') => (Some(*label), settings),
            _ => (None, words),
        };
        let defines: Vec<Define> = settings.iter().map(|word| define(word)).collect::<Result<_, _>>()?;
        let mut names = HashSet::new();
        if let Some((word, _)) = settings.iter().zip(&defines).find(|(_, define)| !names.insert(&define.name))
        {
            return Err(malformed(word, "the row has set this name already"));
        }
        if let Some(label) = label {
            check_label(label, &defines, options)?;
        }
        Ok(Row {
            label: label.map_or_else(|| number.to_string(), String::from),
            words: settings.into(),
            span,
        })
    }

    pub fn defines(&self) -> impl Iterator<Item = Define> {
        self.words.iter().map(|word| word.parse().expect("a setting that has been checked"))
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
        let error = Diagnostic::error("E0014", format!("`{label}` is this row's label, but also an option"));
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
    Diagnostic::error("E0011", format!("`{word}`: {cause}"))
        .help("a row is an optional label and then NAME=VALUE words, as in `high Lights=4 Shadows=true`")
}
