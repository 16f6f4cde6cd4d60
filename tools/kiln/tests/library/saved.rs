//! Modules that `kparse` has saved.

use kiln::{Compiler, Emit, Library};
use kiln_filter::Encoding::{Binary, Text};

use crate::{Folder, IMPORTER, assert_fails, import, lib, saved, width};

fn under(folder: &Folder) -> Compiler {
    Compiler::new().modules(folder.path(""))
}

#[test]
fn a_saved_module_gives_the_bytes_of_its_source() {
    let text = format!("[author(\"{}\")]\n{}", "long ".repeat(1000), lib(3));
    let with = |library| import(&Compiler::new().library(library).debug_info(true)).unwrap().code;
    let expected = with(Library::new().source("gone/lib.nzsl", text.clone()));
    for (name, encoding) in [("a/lib.kir", Binary), ("lib.nzslb", Binary), ("lib.ron", Text)] {
        let (folder, bytes) = (Folder::new(), saved("gone/lib.nzsl", &text, encoding));
        let file = folder.write(name, &bytes);
        assert_eq!(import(&under(&folder)).unwrap().dependencies, std::slice::from_ref(&file));
        assert!(with(Library::new().path(folder.path(""))) == expected, "{name}");
        assert!(with(Library::new().path(folder.write("any name", &bytes))) == expected, "{name}");
        assert!(with(Library::new().source("any name", bytes.clone())) == expected, "{name}");
        assert!(with(Library::new().loader(move |_| Ok(Some(bytes.clone())))) == expected, "{name}");
    }
}

#[test]
fn an_error_in_a_saved_module_points_into_its_source() {
    let bytes = saved("gone/lib.nzsl", &format!("\n{}", lib(3).replace('3', "Missing")), Binary);
    let error = import(&Compiler::new().library(Library::new().source("lib.kir", bytes))).unwrap_err();
    let place = error.diagnostics()[0].place.clone().unwrap();
    assert_eq!((&*place.file, place.line, place.column), ("gone/lib.nzsl", 2, 57));
}

#[test]
fn source_overrides_a_stale_copy_beside_it() {
    let folder = Folder::new();
    folder.write("a.kir", saved("lib.nzsl", &lib(1), Binary));
    folder.write("z.ron", saved("lib.nzsl", &lib(1), Text));
    assert_eq!(width(import(&under(&folder))), 1);
    let source = folder.write("lib.nzsl", lib(2));
    assert_eq!(width(import(&under(&folder))), 2);
    assert_eq!(import(&under(&folder)).unwrap().dependencies, [source]);
    assert_eq!(width(import(&under(&folder).modules(folder.path("a.kir")))), 1);

    // A slip in the source's header must not bring the old copy back.
    folder.write("lib.nzsl", lib(2).replace("] module", " module"));
    let error = import(&under(&folder)).unwrap_err();
    assert!(error.diagnostics()[0].place.as_ref().unwrap().file.ends_with("lib.nzsl"), "{error}");
}

#[test]
fn two_saved_modules_of_one_name_must_agree() {
    let folder = Folder::new();
    folder.write("a.kir", saved("lib.nzsl", &lib(1), Binary));
    folder.write("b.kir", saved("lib.nzsl", &lib(2), Binary));
    assert_fails(import(&under(&folder)), "E0219", "b.kir");
}

#[test]
fn other_files_are_passed_over() {
    let folder = Folder::new();
    let resolved = Compiler::new().compile_source("lib.nzsl", lib(1), Emit::BinaryIr).unwrap();
    folder.write("lib.kir", resolved.code);
    folder.write("main.kir", saved("main.nzsl", IMPORTER, Binary));
    folder.write("lib.ron", "Settings(module: Lib)");
    folder.write("lib.nzslb", "NZSL, as another compiler saves it");
    folder.write("empty.kir", "");
    assert_fails(import(&under(&folder)), "E0210", "lib.kir` is IR, but not what `kparse` writes");
    folder.write("saved/lib.kir", saved("lib.nzsl", &lib(4), Binary));
    assert_eq!(width(import(&under(&folder))), 4);
}

#[test]
fn a_damaged_module_is_never_passed_over_for_an_older_one() {
    let (old, new) = (Folder::new(), Folder::new());
    old.write("lib.nzsl", lib(1));
    for (name, encoding) in [("lib.kir", Binary), ("lib.ron", Text)] {
        let bytes = saved("lib.nzsl", &lib(2), encoding);
        // RON is known by its first two lines, and ends in a line break.
        for length in (40..bytes.len() - 1).step_by(13) {
            let file = new.write(name, &bytes[..length]);
            assert_fails(import(&under(&old).modules(new.path(""))), "E0211", "cannot read the saved module");
            let kept = Compiler::new().library(Library::new().path(old.path("")));
            assert_fails(import(&kept.modules(&file)), "E0211", name);
            std::fs::remove_file(file).unwrap();
        }
    }
    let newer =
        String::from_utf8(saved("lib.nzsl", &lib(2), Text)).unwrap().replacen("version: 1", "version: 99", 1);
    new.write("lib.ron", newer);
    assert_fails(import(&under(&new)), "E0211", "newer than this Kiln");
}
