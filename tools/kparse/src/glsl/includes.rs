//! Puts included files in place, with `#line` directives that lead back to each.
//!
//! glslang can do this itself, but it stops at a byte order mark in an included file. Conditions and macros
//! are still its work: a file is included here even under a false `#if`, which then skips it.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, SourceId, Sources, Span, limits};

use super::guards::Guards;
use crate::Options;
use crate::tokens::Tokens;
use kiln_build::Result;

/// The name that glslang gives to the text that it reads.
pub const MAIN_FILE: &str = "stdin";

/// Lets `#line` name a file. glslang 12 has no flag that could add this.
pub const NAMED_LINES: &str = "#extension GL_GOOGLE_cpp_style_line_directive : enable";

/// A shader and all that it includes.
#[derive(Default)]
pub struct Unit {
    pub text: String,
    /// The name by which glslang knows each source.
    pub files: Vec<(String, SourceId)>,
    pub included: Vec<PathBuf>,
}

pub fn expand(sources: &mut Sources, path: &str, text: &str, options: &Options) -> Result<Unit> {
    let files = vec![(MAIN_FILE.into(), sources.add(path, text))];
    let mut expansion = Expansion {
        unit: Unit { files, ..Unit::default() },
        sources,
        folders: &options.includes,
        guards: Guards::new(options.defines.iter().map(|define| crate::defines::split(define).0)),
        identities: Vec::new(),
        open: Vec::new(),
    };
    expansion.identities.push(Path::new(path).canonicalize().unwrap_or_default());
    expansion.append(0)?;
    Ok(expansion.unit)
}

struct Expansion<'a> {
    unit: Unit,
    sources: &'a mut Sources,
    folders: &'a [PathBuf],
    guards: Guards,
    /// The canonical path of each file.
    identities: Vec<PathBuf>,
    /// The files that are being appended, innermost last.
    open: Vec<usize>,
}

impl Expansion<'_> {
    fn append(&mut self, file: usize) -> Result<()> {
        let (name, id) = self.unit.files[file].clone();
        let source = self.sources[id].clone();
        let mut hashes = Tokens::new(&source.text).filter(|&(_, token)| token == "#").peekable();
        let (mut start, mut has_included, mut needs_extension) = (0, false, false);
        self.open.push(file);
        self.guards.enter(file, &source.text);
        for (line, next_number) in source.text.split_inclusive('\n').zip(2..) {
            let hash = start + line.len() - line.trim_start().len();
            while hashes.next_if(|&(offset, _)| offset < hash).is_some() {}
            let directive = hashes
                .peek()
                .filter(|&&(offset, _)| offset == hash)
                .and_then(|_| line.trim().strip_prefix('#'));
            let directive = directive.unwrap_or("").trim_start();
            let span = Span::new(id, hash..start + line.trim_end().len());
            start += line.len();
            self.guards.follow(file, directive);
            if !directive.is_empty() && std::mem::take(&mut needs_extension) {
                let _ = writeln!(self.unit.text, "{NAMED_LINES}\n#line {} \"{name}\"", next_number - 1);
            }
            match included_name(directive) {
                Some((included, is_local)) => {
                    let beside = Path::new(&*source.path).parent().filter(|_| is_local);
                    self.include(included, beside, span)?;
                    has_included = true;
                }
                None if directive.starts_with("version") => {
                    self.unit.text.push_str(line);
                    // It goes before the next directive, which is outside any comment and any condition.
                    needs_extension = true;
                    continue;
                }
                None => {
                    self.unit.text.push_str(line);
                    // A `#line` that a false condition skips is not obeyed, so it is repeated after each branch.
                    let ends_branch = ["el", "endif"].iter().any(|word| directive.starts_with(word));
                    if !(has_included && ends_branch)
                        || line.trim_end().ends_with('\\')
                        || line.contains("/*") && !line.contains("*/")
                    {
                        continue;
                    }
                }
            }
            let _ = write!(self.unit.text, "\n#line {next_number} \"{name}\"\n");
        }
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, name: &str, beside: Option<&Path>, span: Span) -> Result<()> {
        // `--watch` also waits for the places that were tried in vain.
        let mut places = beside
            .into_iter()
            .chain(self.folders.iter().map(PathBuf::as_path))
            .map(|folder| folder.join(name))
            .inspect(|path| kiln_filter::note_input(path));
        let Some(path) = places.find(|path| path.is_file()) else {
            // Only an error if no condition skips it.
            let _ = write!(self.unit.text, "#error {MISSING}");
            return Ok(());
        };
        let file = self.load(path, span)?;
        if self.unit.text.len() > limits::SOURCE_BYTES || self.open.len() > limits::NESTING {
            let message = format!(
                "with its includes, the source is past the limit of {} MiB or {} levels",
                limits::SOURCE_BYTES >> 20,
                limits::NESTING
            );
            return Err(Diagnostic::error(E0910, message).at(span));
        }
        // A file that includes itself has a guard, or it would never end.
        if self.open.contains(&file) || self.guards.skips(file) {
            return Ok(());
        }
        let _ = writeln!(self.unit.text, "#line 1 \"{}\"", self.unit.files[file].0);
        self.append(file)
    }

    fn load(&mut self, path: PathBuf, span: Span) -> Result<usize> {
        let unreadable =
            |cause| Diagnostic::error(E0001, format!("cannot read `{}`: {cause}", path.display())).at(span);
        let identity = path.canonicalize().map_err(unreadable)?;
        if let Some(known) = self.identities.iter().position(|known| *known == identity) {
            return Ok(known);
        }
        let bytes = kiln_filter::read_file(&path, limits::IR_BYTES).map_err(unreadable)?;
        let source = self.sources.add(&path.to_string_lossy(), &kiln_filter::decode_text(&bytes));
        kiln_filter::refuse_nul(&self.sources[source].text, Span::new(source, 0..0))?;
        self.unit.files.push((format!("include{}", self.identities.len()), source));
        self.unit.included.push(path);
        self.identities.push(identity);
        Ok(self.identities.len() - 1)
    }
}

/// The text of the `#error` that stands for a file that was not found.
pub const MISSING: &str = "kiln_missing_include";

/// The file that a directive includes, and whether it is in quotes.
fn included_name(directive: &str) -> Option<(&str, bool)> {
    let rest = directive.strip_prefix("include")?.trim_start();
    let (inside, close) = rest
        .strip_prefix('"')
        .map(|inside| (inside, '"'))
        .or(rest.strip_prefix('<').map(|inside| (inside, '>')))?;
    Some((inside.split_once(close)?.0, close == '"'))
}
