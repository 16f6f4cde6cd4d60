//! The `kiln` command as a user meets it: exit statuses, messages and files.

#![cfg(target_os = "linux")]

mod blame;
mod flags;
mod gradients;
mod inputs;
mod outputs;
mod variants;
mod watch;

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use predicates::str::contains;

const KILN: &str = env!("CARGO_BIN_EXE_kiln");

const WGSL: &str = "// The source.\n@compute @workgroup_size(7) fn main() {}\n";

/// Its workgroup size is the `Size` of the module `Lib`.
const IMPORTER: &str = r#"[nzsl_version("1.1")] module;
import Size from Lib;
[entry(compute), workgroup(Size, 1, 1)] fn Main() {}
"#;

const INCLUDER: &str = "#version 450\n#include \"size.h\"\nlayout(local_size_x = SIZE) in;\nvoid main() {}\n";

fn library(size: u32) -> String {
    format!("[nzsl_version(\"1.1\")] module Lib; [export] const Size = {size};\n")
}

/// A scratch folder to run commands in. It starts with `a.wgsl` and `main.nzsl`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("a.wgsl", WGSL);
        folder.write("main.nzsl", IMPORTER);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a line of bash, in which `kiln` is the one under test.
    fn run(&self, line: &str) -> Assert {
        let script = format!("kiln() {{ \"$KILN\" \"$@\"; }}; set -o pipefail; {line}");
        Command::new("bash").args(["-c", &script]).env("KILN", KILN).current_dir(self.0.path()).assert()
    }

    /// Runs a line that must exit 1 with `words` on stderr, and nothing on stdout.
    fn refuses(&self, line: &str, words: &str) -> Assert {
        self.run(line).code(1).stdout("").stderr(contains(words))
    }
}
