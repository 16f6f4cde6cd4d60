//! `--watch` recovers from whatever was missing.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::{Folder, INCLUDER, KILN, WGSL, library};

struct Watcher {
    folder: Folder,
    child: Child,
    lines: Receiver<String>,
}

impl Watcher {
    fn start(folder: Folder, flags: &str) -> Watcher {
        let mut command = Command::new(KILN);
        command.args(flags.split(' ')).args(["-o", "out.wgsl", "--watch"]).current_dir(folder.path(""));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Watcher { folder, child, lines }
    }

    fn wait_for(&self, verdict: &str) {
        // The limit only ends a test that would hang.
        while !self.lines.recv_timeout(Duration::from_secs(60)).unwrap().starts_with(verdict) {}
    }

    /// Saves a file in one step, and waits for an output with this workgroup size.
    fn save(&self, name: &str, text: &str, size: u32) {
        self.folder.write(&format!("{name}.new"), text);
        std::fs::rename(self.folder.path(&format!("{name}.new")), self.folder.path(name)).unwrap();
        self.wait_for("kiln: compiled");
        while !self.folder.read("out.wgsl").contains(&format!("size({size}")) {
            self.wait_for("kiln: compiled");
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn a_header_may_come_late_and_then_be_shadowed() {
    let folder = Folder::new();
    folder.write("main.comp", INCLUDER);
    let watcher = Watcher::start(folder, "main.comp -I headers");
    watcher.wait_for("kiln: failed");
    watcher.save("headers/size.h", "#define SIZE 3\n", 3);
    watcher.save("size.h", "#define SIZE 4\n", 4);
}

#[test]
fn a_folder_of_modules_may_come_late() {
    let watcher = Watcher::start(Folder::new(), "main.nzsl -M lib");
    watcher.wait_for("kiln: failed");
    watcher.save("lib/deep/LIB.NZSL", &library(3), 3);
}

#[test]
fn the_source_may_come_late() {
    let watcher = Watcher::start(Folder::new(), "late.wgsl");
    watcher.wait_for("kiln: failed");
    watcher.save("late.wgsl", WGSL, 7);
}

#[test]
fn a_saved_module_may_come_late_and_then_its_source() {
    let folder = Folder::new();
    folder.write("lib/notes.ron", "Notes()");
    let watcher = Watcher::start(folder, "main.nzsl -M lib");
    watcher.wait_for("kiln: failed");
    for size in [3, 4] {
        let tree = kiln_syntax::parse("lib.nzsl", &library(size), &mut Default::default()).unwrap();
        let saved = kiln_filter::encode(kiln_filter::Document::Tree(tree), kiln_filter::Encoding::Text);
        watcher.save("lib/lib.ron", str::from_utf8(&saved).unwrap(), size);
    }
    watcher.save("lib/lib.nzsl", &library(5), 5);
}
