//! A tool's input: a file or stdin.

use std::path::Path;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Module, Report, Sources, Span, limits};

use crate::inputs::{STDIN, note_sources, read_stdin};
use crate::text::is_binary;
use crate::{Document, Encoding, decode, decode_text, read_file, refuse_nul};

/// All of one input.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// The path as messages show it, or `<stdin>`.
    pub name: String,
    /// Text is in UTF-8.
    pub bytes: Vec<u8>,
}

impl InputFile {
    /// `-` is stdin.
    pub fn read(path: &Path, report: &mut Report) -> Result<InputFile, Failed> {
        let is_stdin = path == "-";
        let name = if is_stdin { STDIN.into() } else { path.display().to_string() };
        let most = limits::IR_BYTES + 1;
        let error = match if is_stdin { read_stdin(most) } else { read_file(path, most) } {
            Err(cause) => Diagnostic::error(E0001, format!("cannot read `{name}`: {cause}")),
            Ok(bytes) if bytes.is_empty() && is_stdin => {
                Diagnostic::error(E0002, "the input is empty").note("an earlier stage may have failed")
            }
            Ok(bytes) if bytes.len() > limits::IR_BYTES => Diagnostic::error(
                E0900,
                format!("`{name}` is past the limit of {} MiB", limits::IR_BYTES >> 20),
            ),
            Ok(bytes) => return InputFile::new(name, bytes, report),
        };
        Err(report.fail_with(error))
    }

    /// An input from the bytes of a file, whose text may be in any encoding that [`decode_text`] takes. An empty one
    /// is an error, unless it is WGSL: that language allows it.
    pub fn new(name: String, bytes: Vec<u8>, report: &mut Report) -> Result<InputFile, Failed> {
        if bytes.is_empty() && Path::new(&name).extension().is_none_or(|it| it != "wgsl" && it != "wesl") {
            let mut sources = Sources::default();
            let start = Span::new(sources.add(&name, ""), 0..0);
            return Err(report.fail(&sources, Diagnostic::error(E0002, "the file is empty").at(start)));
        }
        // UTF-16 has NUL bytes too, in every ASCII character.
        if is_binary(&bytes) || !bytes.contains(&0) {
            return Ok(InputFile { name, bytes });
        }
        let mut sources = Sources::default();
        let id = sources.add(&name, &decode_text(&bytes));
        let text = &sources[id].text;
        refuse_nul(text, Span::new(id, 0..0)).map_err(|error| report.fail(&sources, error))?;
        Ok(InputFile { name, bytes: text.as_bytes().into() })
    }

    /// The file as IR of either kind, verified.
    pub fn document(&self, report: &mut Report) -> Result<(Document, Encoding), Failed> {
        let (document, encoding) = decode(&self.name, &self.bytes, report)?;
        note_sources(match &document {
            Document::Tree(tree) => tree.sources.iter(),
            Document::Wesl(wesl) => std::slice::from_ref(&wesl.source).iter(),
            Document::Module(module) => module.sources.iter(),
        });
        Ok((document, encoding))
    }

    /// The file as a module, verified.
    pub fn module(&self, report: &mut Report) -> Result<(Module, Encoding), Failed> {
        match self.document(report)? {
            (Document::Module(module), encoding) => Ok((module, encoding)),
            (unresolved, _) => {
                let what = if matches!(unresolved, Document::Tree(_)) {
                    "a syntax tree"
                } else {
                    "WESL with its imports unread"
                };
                let error = Diagnostic::error(E0004, format!("`{}` is {what}, not a module", self.name));
                Err(report.fail_with(error.help("run it through `kresolve` first")))
            }
        }
    }
}
