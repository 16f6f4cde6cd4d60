//! What is written, and what never is.

use std::os::unix::fs::MetadataExt;

use predicates::prelude::*;
use predicates::str::{contains, ends_with, starts_with};

use crate::{Folder, IMPORTER, INCLUDER, WGSL, library};

#[test]
fn no_output_replaces_the_source() {
    let folder = Folder::new();
    folder.run("mkdir sub; ln -s a.wgsl soft.wgsl; ln a.wgsl hard.wgsl").success();
    for flags in [
        "a.wgsl -o a.wgsl",
        "a.wgsl -o sub/../a.wgsl",
        "a.wgsl -o soft.wgsl",
        "soft.wgsl -o a.wgsl",
        "a.wgsl -o hard.wgsl",
        "a.wgsl -o b.spv --reflect a.wgsl",
        "a.wgsl -o b.spv --depfile a.wgsl",
        "a.wgsl --emit spirv --array c -o a.wgsl",
        "a.wgsl --emit ir -o a.wgsl",
        "a.wgsl -o a.wgsl --watch",
        "--lang wgsl -o a.wgsl < a.wgsl",
        "a.wgsl --emit wgsl >> a.wgsl",
        "a.wgsl --emit ir | kiln -o a.wgsl",
        "--lang wgsl --emit ir < a.wgsl | kiln -o a.wgsl",
    ] {
        folder.refuses(&format!("kiln {flags}"), "error[E0007]");
        assert_eq!(folder.read("a.wgsl"), WGSL, "after {flags}");
    }
    assert!(!folder.path("b.spv").exists());
}

#[test]
fn no_output_replaces_a_module_or_a_header() {
    let folder = Folder::new();
    folder.write("lib/Lib.nzsl", library(2));
    folder.refuses("kiln main.nzsl -M lib --emit wgsl -o lib/Lib.nzsl", "the input `lib/Lib.nzsl`");
    folder.refuses("kiln a.wgsl -M lib/Lib.nzsl --emit wgsl -o lib/Lib.nzsl", "the input `lib/Lib.nzsl`");
    assert_eq!(folder.read("lib/Lib.nzsl"), library(2));

    folder.write("main.comp", INCLUDER);
    folder.write("size.h", "#define SIZE 3\n");
    folder.refuses("kiln main.comp -o size.h", "the input `size.h`");
    assert_eq!(folder.read("size.h"), "#define SIZE 3\n");
}

#[test]
fn piped_ir_remembers_its_spirv() {
    let folder = Folder::new();
    folder.run("kiln a.wgsl -o a.spv && cp a.spv kept.spv").success();
    folder.refuses("kiln a.spv --emit ir | kiln --emit wgsl -o a.spv", "error[E0007]");
    folder.run("cmp a.spv kept.spv && kiln a.spv --emit ir | kiln -o kept.spv").success();
}

#[test]
fn only_ir_replaces_ir() {
    let folder = Folder::new();
    folder.run("kiln a.wgsl -o a.ron && kiln a.ron -b -o a.ron && kiln a.ron -o a.ron").success();
    folder.refuses("kiln a.ron --emit wgsl -o a.ron", "error[E0007]");
    folder.run("kiln a.ron --emit wgsl").success().stdout(contains("@workgroup_size(7"));
}

#[test]
fn stored_ir_may_replace_a_file_that_only_has_its_sources_name() {
    let folder = Folder::new();
    folder
        .run("kiln a.wgsl -o a.ron && mkdir out && cd out && echo old > a.wgsl && kiln ../a.ron -o a.wgsl")
        .success();
    assert!(folder.read("out/a.wgsl").contains("@workgroup_size(7"));
}

#[test]
fn two_outputs_share_no_file() {
    let folder = Folder::new();
    folder.run("ln -s new.spv dangling; echo old > old.spv; ln old.spv hard").success();
    for flags in [
        "-o new.spv --reflect ./new.spv",
        "-o new.spv --depfile dangling",
        "-o old.spv --reflect hard",
        "--emit wgsl --reflect old.spv >> old.spv",
    ] {
        folder.refuses(&format!("kiln a.wgsl {flags}"), "error[E0008]");
    }
    assert_eq!(folder.read("old.spv"), "old\n");
    assert!(!folder.path("new.spv").exists());
    folder.run("kiln a.wgsl --emit wgsl -o /dev/null --reflect /dev/null").success();
}

#[test]
fn descriptors_are_appended_to() {
    let folder = Folder::new();
    for (path, descriptor) in
        [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3), ("/proc/self/fd/1", 1)]
    {
        let group = format!("{{ kiln a.wgsl --emit wgsl -o {path}; echo after >&{descriptor}; }}");
        let log = starts_with("before\n").and(contains("@compute")).and(ends_with("after\n"));
        folder.run(&format!("echo before > log; {group} {descriptor}>> log; cat log")).success().stdout(log);
    }
}

#[test]
fn a_fifo_stays_one() {
    let line = "mkfifo fifo; cat fifo & kiln a.wgsl --emit wgsl -o fifo && wait && test -p fifo";
    Folder::new().run(line).success().stdout(contains("@compute"));
}

#[test]
fn links_and_modes_are_kept() {
    let folder = Folder::new();
    folder.run("ln -s new dangling; touch first private; ln first second; chmod 600 private").success();
    folder.run("for o in dangling first private; do kiln a.wgsl --emit wgsl -o $o || exit; done").success();
    assert!(folder.path("dangling").is_symlink());
    for name in ["new", "second", "private"] {
        assert!(folder.read(name).contains("@compute"), "in {name}");
    }
    assert_eq!(folder.path("private").metadata().unwrap().mode() & 0o777, 0o600);
    folder.run("umask 027; kiln a.wgsl -o fresh.spv; stat -c %a fresh.spv").stdout("640\n");
}

#[test]
fn permissions_count_as_for_a_shell() {
    let folder = Folder::new();
    // Root may write anything, unless it gives up that capability.
    let is_root = folder.path("a.wgsl").metadata().unwrap().uid() == 0;
    let kiln = if is_root { "setpriv --bounding-set -dac_override \"$KILN\"" } else { "kiln" };
    folder
        .run("mkdir closed; echo old | tee kept.wgsl > closed/open.wgsl; chmod a-w kept.wgsl closed")
        .success();
    folder.refuses(&format!("{kiln} a.wgsl -o kept.wgsl"), "Permission denied");
    assert_eq!(folder.read("kept.wgsl"), "old\n");
    folder.run(&format!("{kiln} a.wgsl -o closed/open.wgsl && chmod u+w closed")).success();
    assert!(folder.read("closed/open.wgsl").contains("@compute"));
}

#[test]
fn a_kill_during_the_write_leaves_nothing() {
    let folder = Folder::new();
    folder.write("old.spv", "old");
    // The limit on a file's size kills the process at its first byte.
    for output in ["old.spv", "new.spv"] {
        folder.run(&format!("ulimit -c 0 -f 0; kiln a.wgsl -o {output}; kill -l $?")).stdout("XFSZ\n");
    }
    assert_eq!(folder.names(), ["a.wgsl", "main.nzsl", "old.spv"]);
    assert_eq!(folder.read("old.spv"), "old");
}

#[test]
fn a_failed_write_is_a_failed_run() {
    let folder = Folder::new();
    for flags in ["a.wgsl --emit wgsl --reflect a.json", "--help", "--version", "--generate man"] {
        folder.refuses(&format!("kiln {flags} > /dev/full"), "No space left on device");
    }
    folder.refuses("kiln a.wgsl --emit wgsl -o missing/", "error[E0006]");
    assert_eq!(folder.names(), ["a.wgsl", "main.nzsl"]);
    assert_eq!(folder.read("main.nzsl"), IMPORTER);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let line = "exec 3> >(true); wait $!; kiln a.wgsl --emit wgsl >&3 && kiln --help >&3";
    Folder::new().run(line).success().stderr("");
}
