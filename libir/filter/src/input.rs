//! Reading a file or stdin.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use kiln_ir::{Diagnostic, Failed, Module, Report, Sources, Span, limits};

use crate::{Document, Encoding, decode};

/// All of one input, which is not empty.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// The path as messages show it, or `<stdin>`.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl InputFile {
    /// `-` is stdin.
    pub fn read(path: &Path, report: &mut Report) -> Result<InputFile, Failed> {
        let is_stdin = path == "-";
        let name = if is_stdin { "<stdin>".into() } else { path.display().to_string() };
        let read =
            if is_stdin { read_past_limit(io::stdin()) } else { File::open(path).and_then(read_past_limit) };
        let error = match read {
            Err(cause) => Diagnostic::error("E0001", format!("cannot read `{name}`: {cause}")),
            Ok(bytes) if bytes.is_empty() && is_stdin => {
                Diagnostic::error("E0002", "the input is empty").note("an earlier stage may have failed")
            }
            Ok(bytes) if bytes.is_empty() => {
                let mut sources = Sources::default();
                let start = Span::new(sources.add(&name, ""), 0..0);
                return Err(report.fail(&sources, Diagnostic::error("E0002", "the file is empty").at(start)));
            }
            Ok(bytes) if bytes.len() > limits::IR_BYTES => Diagnostic::error(
                "E0900",
                format!("`{name}` is past the limit of {} MiB", limits::IR_BYTES >> 20),
            ),
            Ok(bytes) => return Ok(InputFile { name, bytes }),
        };
        Err(report.fail_with(error))
    }

    /// The file as IR of either kind, verified.
    pub fn document(&self, report: &mut Report) -> Result<(Document, Encoding), Failed> {
        decode(&self.name, &self.bytes, report)
    }

    /// The file as a module, verified.
    pub fn module(&self, report: &mut Report) -> Result<(Module, Encoding), Failed> {
        match self.document(report)? {
            (Document::Module(module), encoding) => Ok((module, encoding)),
            (Document::Tree(_), _) => {
                let error =
                    Diagnostic::error("E0004", format!("`{}` is a syntax tree, not a module", self.name));
                Err(report.fail_with(error.help("run it through `kresolve` first")))
            }
        }
    }
}

fn read_past_limit(source: impl Read) -> io::Result<Vec<u8>> {
    // An empty vector would be filled by many small reads.
    let mut bytes = Vec::with_capacity(1 << 16);
    source.take(limits::IR_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
