//! One module's file: NZSL, or the tree that `kparse` saved.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use kiln_filter::{Document, Location, decode_text, is_ir};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Report, Source, Sources, Span, limits};
use kiln_syntax::{ModuleDecl, SyntaxTree};

/// The file of every span in an imported tree. Programs share the tree, and each gives the file a number.
pub const THIS_FILE: u32 = u32::MAX;

pub struct ParsedFile {
    /// `None` unless it is on disk.
    pub path: Option<PathBuf>,
    pub source: Source,
    pub module: Result<ModuleDecl, Vec<Diagnostic>>,
}

impl ParsedFile {
    pub fn read(file: &Location) -> Result<ParsedFile, Diagnostic> {
        let bytes = file.read(limits::IR_BYTES).and_then(|bytes| bytes.ok_or(io::ErrorKind::NotFound.into()));
        let bytes = bytes.map_err(|cause| unreadable(&file.path, &cause))?;
        let parsed = ParsedFile::of_bytes(&file.path.to_string_lossy(), &bytes)?;
        Ok(ParsedFile { path: file.on_disk().map(PathBuf::from), ..parsed })
    }

    /// `name` is for messages.
    pub fn of_bytes(name: &str, bytes: &[u8]) -> Result<ParsedFile, Diagnostic> {
        match &*in_utf8(bytes) {
            bytes if is_ir(bytes) => ParsedFile::of_saved(name, bytes),
            _ => Ok(ParsedFile::of_text(name, &decode_text(bytes))),
        }
    }

    pub fn of_text(name: &str, text: &str) -> ParsedFile {
        let mut sources = Sources::default();
        let id = sources.add(name, text);
        let source = sources[id].clone();
        let module = kiln_filter::refuse_nul(&source.text, Span { source: THIS_FILE, ..Span::NONE })
            .map_err(|error| vec![error])
            .and_then(|()| kiln_syntax::parse_module(name, &source.text, THIS_FILE));
        ParsedFile { path: None, module, source }
    }

    /// Messages name the source, whose text the tree has with it.
    fn of_saved(name: &str, bytes: &[u8]) -> Result<ParsedFile, Diagnostic> {
        let mut report = Report::default();
        let SyntaxTree { mut module, sources } = match kiln_filter::decode(name, bytes, &mut report) {
            Ok((Document::Tree(tree), _)) => tree,
            Ok(_) => return Err(error!(E0211, Span::NONE, "{}", no_tree(name))),
            Err(_) => {
                let error = error!(E0211, Span::NONE, "cannot read the saved module `{name}`");
                let causes =
                    kiln_filter::diagnostics_of(&report).into_iter().map(|cause| match cause.place {
                        Some(place) => format!("at line {}: {}", place.line, cause.message),
                        None => cause.message,
                    });
                return Err(causes.fold(error, Diagnostic::note).help("save it again with `kparse`"));
            }
        };
        let source = sources.iter().next().cloned();
        // Only an edit can have given the tree a second file.
        module.change_spans(&|span| {
            *span = if span.source == 1 { Span { source: THIS_FILE, ..*span } } else { Span::NONE };
        });
        let source = source.unwrap_or_else(|| Source { path: name.into(), text: "".into() });
        Ok(ParsedFile { path: None, source, module: Ok(module) })
    }

    /// The name in its `module` line, if it parses.
    pub fn declared_name(&self) -> Option<&str> {
        Some(self.module.as_ref().ok()?.name.as_ref().map_or("", |name| &name.0))
    }

    /// Whether it makes no difference which of the two is imported.
    pub fn is_copy_of(&self, other: &ParsedFile) -> bool {
        match (&self.module, &other.module) {
            (Ok(own), Ok(others)) => own == others,
            _ => self.source.text == other.source.text,
        }
    }
}

/// RON too may have come through Windows PowerShell's `>`, as UTF-16.
pub fn in_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => decode_text(bytes).into_owned().into_bytes().into(),
        _ => bytes.into(),
    }
}

/// Why the IR in `name` cannot be imported.
pub fn no_tree(name: &str) -> String {
    format!("`{name}` is IR, but not what `kparse` writes for NZSL, so it cannot be imported")
}

pub fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    error!(E0211, Span::NONE, "cannot read `{}`: {cause}", path.display())
}
