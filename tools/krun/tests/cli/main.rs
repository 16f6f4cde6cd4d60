//! The `krun` command as a user meets it: exit statuses, messages and files.

#![cfg(target_os = "linux")]

mod data;
mod expectations;
mod gradient_checks;
mod gradients;
mod launches;
mod outputs;
mod profile;
mod tune;

use std::fs;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use predicates::str::contains;

/// A scratch folder to run commands in.
struct Folder(tempfile::TempDir);

impl Folder {
    /// It starts with one file.
    fn with(name: &str, contents: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write(name, contents);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Runs a line of bash, in which `krun` is the one under test.
    fn run(&self, line: &str) -> Assert {
        let script = format!("krun() {{ \"$KRUN\" \"$@\"; }}; set -o pipefail; {line}");
        let mut bash = Command::new("bash");
        bash.args(["-c", &script]).env("KRUN", env!("CARGO_BIN_EXE_krun")).current_dir(self.0.path()).assert()
    }

    /// Runs a line that must exit 1 with `words` on stderr, and nothing on stdout.
    fn refuses(&self, line: &str, words: &str) -> Assert {
        self.run(line).code(1).stdout("").stderr(contains(words))
    }
}
