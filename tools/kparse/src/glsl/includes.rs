//! Puts included files in place, with `#line` directives that lead back to each.
//!
//! glslang can do this itself, but it stops at a byte order mark in an included file. Conditions and macros
//! are still its work: a file is included here even under a false `#if`, which then skips it.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use kiln_filter::{FileIdentity, Location, Search, Store};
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
    let flags = options.includes.iter().map(|folder| Store::Disk.at(folder));
    let root = options.search.home.at(path);
    let mut expansion = Expansion {
        unit: Unit { files, ..Unit::default() },
        sources,
        search: &options.search,
        folders: flags.chain(options.search.roots.iter().rev().cloned()).collect(),
        guards: Guards::new(options.defines.iter().map(|define| crate::defines::split(define).0)),
        origins: vec![(root.identity(), root)],
        open: Vec::new(),
    };
    expansion.append(0)?;
    Ok(expansion.unit)
}

struct Expansion<'a> {
    unit: Unit,
    sources: &'a mut Sources,
    search: &'a Search,
    /// The first that has a file wins.
    folders: Vec<Location>,
    guards: Guards,
    /// Where each file was first found.
    origins: Vec<(FileIdentity, Location)>,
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
                    let beside = is_local.then(|| self.origins[file].1.parent());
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

    fn include(&mut self, name: &str, beside: Option<Location>, span: Span) -> Result<()> {
        let Some((location, bytes)) = self.find(name, beside).map_err(|error| error.at(span))? else {
            // Only an error if no condition skips it.
            let _ = write!(self.unit.text, "#error {MISSING}");
            return Ok(());
        };
        let file = self.load(location, &bytes)?;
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

    fn find(&self, name: &str, beside: Option<Location>) -> Result<Option<(Location, Arc<[u8]>)>> {
        let asked_beside = beside.as_ref().and_then(|beside| self.search.callback_beside(beside));
        let (asked, known): (Vec<_>, Vec<_>) = self.folders.iter().partition(|folder| folder.is_callback());
        for file in
            beside.iter().chain(known).chain(&asked_beside).chain(asked).map(|folder| folder.join(name))
        {
            let read = file.read(limits::IR_BYTES).map_err(|cause| {
                Diagnostic::error(E0001, format!("cannot read `{}`: {cause}", file.path.display()))
            })?;
            if let Some(bytes) = read {
                return Ok(Some((file, bytes)));
            }
        }
        Ok(None)
    }

    fn load(&mut self, file: Location, bytes: &[u8]) -> Result<usize> {
        let identity = file.identity();
        if let Some(known) = self.origins.iter().position(|(known, _)| *known == identity) {
            return Ok(known);
        }
        let source = self.sources.add(&file.path.to_string_lossy(), &kiln_filter::decode_text(bytes));
        kiln_filter::refuse_nul(&self.sources[source].text, Span::new(source, 0..0))?;
        self.unit.files.push((format!("include{}", self.origins.len()), source));
        self.unit.included.extend(file.on_disk().map(PathBuf::from));
        self.origins.push((identity, file));
        Ok(self.origins.len() - 1)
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
