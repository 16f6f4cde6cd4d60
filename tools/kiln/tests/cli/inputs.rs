//! How sources and modules are found and read.

use predicates::prelude::*;
use predicates::str::contains;

use crate::{Folder, IMPORTER, INCLUDER, WGSL, library};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.replace('\n', "\r\n").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn two_modules_of_one_name_are_both_shown() {
    let folder = Folder::new();
    folder.write("lib/Lib.nzsl", library(2));
    folder.write("lib/backup/Lib.nzsl", library(1));
    let both = contains("`lib/Lib.nzsl`").and(contains("`lib/backup/Lib.nzsl`"));
    folder.refuses("kiln main.nzsl -M lib --emit wgsl", "error[E0219]").stderr(both);
    folder.run("kiln main.nzsl -M lib -M lib/Lib.nzsl --emit wgsl").success().stdout(contains("size(2"));
    folder.run("kiln main.nzsl -M lib -M lib/backup --emit wgsl").success().stdout(contains("size(1"));
}

#[test]
fn links_and_equal_copies_are_one_module() {
    let folder = Folder::new();
    folder.write("lib/Lib.nzsl", library(2));
    folder.write("lib/copy/Lib.nzsl", library(2));
    folder.run("ln -s Lib.nzsl lib/link.nzsl; kiln main.nzsl -M lib -o out.wgsl --depfile out.d").success();
    assert!(folder.read("out.d").starts_with("out.wgsl: main.nzsl lib/Lib.nzsl lib/copy/Lib.nzsl\n"));
}

#[test]
fn an_extension_may_be_in_upper_case() {
    let folder = Folder::new();
    folder.write("lib/LIB.NZSL", library(5));
    folder.run("kiln main.nzsl -M lib --emit wgsl").success().stdout(contains("size(5"));
}

#[test]
fn utf16_is_read() {
    let folder = Folder::new();
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let write = |name, text: &str| folder.write(name, utf16(&format!("\u{feff}{text}"), order));
        write("a.wgsl", WGSL);
        write("main.nzsl", IMPORTER);
        write("lib/Lib.nzsl", &library(7));
        write("main.comp", INCLUDER);
        write("size.h", "#define SIZE 7\n");
        for source in ["a.wgsl", "main.nzsl -M lib", "main.comp"] {
            folder.run(&format!("kiln {source} --emit wgsl")).success().stdout(contains("size(7"));
        }
    }
    folder.write("a.wgsl", utf16(WGSL, u16::to_le_bytes));
    folder.refuses("kiln a.wgsl --emit wgsl", "UTF-16 without a byte order mark");
}

#[test]
fn a_nul_byte_is_an_error_at_its_place() {
    let folder = Folder::new();
    let refuses = |source: &str, place: &str| {
        folder.refuses(
            &format!("kiln {source} --emit wgsl --message-format short"),
            &format!("{place}: error[E0009]"),
        );
    };
    folder.write("lib/Lib.nzsl", library(2) + "\0const Lost = 1;");
    refuses("main.nzsl -M lib", "lib/Lib.nzsl:2:1");
    folder.write("main.nzsl", IMPORTER.replace("[entry", "\0[entry"));
    refuses("main.nzsl", "main.nzsl:3:1");
    folder.write("main.comp", INCLUDER);
    folder.write("size.h", "#define SIZE 1\x006\n");
    refuses("main.comp", "size.h:1:15");

    // A C string's end loses nothing.
    folder.write("a.wgsl", format!("{WGSL}\0"));
    folder.run("kiln a.wgsl --emit wgsl").success().stdout(contains("size(7"));
}

#[test]
fn an_interface_of_exponential_size_is_refused_only_where_it_is_spelled_out() {
    let folder = Folder::new();
    let structs: String = (1..=24).map(|n| format!("struct S{n} {{ l: S{0}, r: S{0} }}\n", n - 1)).collect();
    let body = format!("s{}.a = 1;", ".l".repeat(24));
    folder.write(
        "dag.nzsl",
        format!(
            "[nzsl_version(\"1.1\")] module; struct S0 {{ a: u32 }} {structs}
            external {{ [binding(0)] s: storage[S24] }} [entry(compute), workgroup(1, 1, 1)] fn main() {{ {body} }}"
        ),
    );
    folder.run("kiln dag.nzsl -o dag.spv").success();
    for flags in ["-o dag.spv --reflect dag.json", "--emit json", "--emit rust", "--emit c"] {
        folder.refuses(&format!("kiln dag.nzsl {flags}"), "error[E0911]: `s`");
    }
}

#[test]
fn a_broken_override_is_not_passed_over() {
    let folder = Folder::new();
    let build = "kiln main.nzsl -M lib -M later --emit wgsl";
    folder.write("lib/Lib.nzsl", library(2));
    folder.write("later/notes.nzsl", "nothing imports this");
    folder.run(build).success().stdout(contains("size(2"));

    folder.write("later/Mine.nzsl", library(3).replacen(']', "", 1));
    folder.refuses(build, "later/Mine.nzsl:1");
    folder.write("later/Mine.nzsl", format!("// Old line ends.\r{}", library(3)));
    folder.run(build).success().stdout(contains("size(3"));
    folder.refuses(&format!("ln -s gone later/Lib.nzsl; rm later/Mine.nzsl; {build}"), "`later/Lib.nzsl`");
}
