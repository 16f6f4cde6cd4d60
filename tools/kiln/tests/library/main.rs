//! The `kiln` crate as a host meets it.

mod diagnostics;
mod options;
mod saved;
mod settings;
mod sources;

use std::fs;
use std::path::PathBuf;

use kiln::{Compiler, Emit, Error, Output};
use kiln_filter::{Document, Encoding};

/// Its workgroup size is the `Size` of the module `Lib`.
const IMPORTER: &str = r#"[nzsl_version("1.1")] module;
import Size from Lib;
[entry(compute), workgroup(Size, 1, 1)] fn Main() {}
"#;

fn lib(size: u32) -> String {
    format!("[nzsl_version(\"1.1\")] module Lib; [export] const Size = {size};\n")
}

/// What `kparse` writes for `text`, which it has read from `name`.
fn saved(name: &str, text: &str, encoding: Encoding) -> Vec<u8> {
    let tree = kiln_syntax::parse(name, text, &mut kiln_ir::Report::default()).unwrap();
    kiln_filter::encode(Document::Tree(tree), encoding)
}

fn reflection(output: &Output) -> serde_json::Value {
    serde_json::from_str(&output.reflection).unwrap()
}

/// The width of the first entry point's workgroup.
fn width(output: Result<Output, Error>) -> u64 {
    reflection(&output.unwrap())["entry_points"][0]["workgroup_size"][0].as_u64().unwrap()
}

fn import(compiler: &Compiler) -> Result<Output, Error> {
    compiler.compile_source("main.nzsl", IMPORTER, Emit::Spirv)
}

/// Checks the first diagnostic's code, and that the text has `words`.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, Error>, code: &str, words: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.diagnostics()[0].code, code, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }
}
