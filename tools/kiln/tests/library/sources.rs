//! Modules and headers from memory, from a callback and from paths.

use std::io;
use std::sync::{Arc, Mutex};

use kiln::{Compiler, Emit, Library, Request};

use crate::{Folder, IMPORTER, assert_fails, import, lib, reflection, width};

const WESL: &str = "import package::sizes::rows; import noise::grid::columns;
@compute @workgroup_size(rows * columns) fn main() {}";

const GLSL: &str = "#version 450\n#include \"lib/size.h\"\nlayout(local_size_x = SIZE) in;\nvoid main() {}\n";

fn with(library: Library) -> Compiler {
    Compiler::new().library(library)
}

/// A library whose loader has `files`, and the log of what it is asked for.
fn loading(files: &[(&'static str, &str)]) -> (Library, Arc<Mutex<Vec<String>>>) {
    let files: Vec<_> = files.iter().map(|&(name, text)| (name, text.to_owned())).collect();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let library = Library::new().loader(move |request| {
        log.lock().unwrap().push(format!("{request:?}"));
        let (Request::Module(wanted) | Request::File(wanted)) = request else { return Ok(None) };
        Ok(files.iter().find(|(name, _)| *name == wanted).map(|(_, text)| text.clone().into_bytes()))
    });
    (library, asked)
}

#[test]
fn flags_override_sources_and_those_paths_and_those_the_loader() {
    let folder = Folder::new();
    let library = loading(&[("Lib", &lib(1))]).0;
    assert_eq!(width(import(&with(library.clone()))), 1);
    let library = library.path(folder.write("two/lib.nzsl", lib(2)));
    assert_eq!(width(import(&with(library.clone()))), 2);
    let more = library.clone().source("a", lib(3)).source("b", lib(4)).path(folder.path("two"));
    assert_eq!(width(import(&with(more.clone()))), 4);
    assert_eq!(width(import(&with(more.clone().source("a", lib(5))))), 5);
    assert_eq!(width(import(&with(more).modules(folder.write("six.nzsl", lib(6))))), 6);
    // A clone is not added to.
    assert_eq!(width(import(&with(library))), 2);
}

#[test]
fn a_library_keeps_what_it_has_read_but_modules_are_reloaded() {
    let folder = Folder::new();
    let (main, file) = (folder.write("main.nzsl", IMPORTER), folder.write("lib/lib.nzsl", lib(1)));
    let (keeping, reloading) =
        (with(Library::new().path(folder.path("lib"))), Compiler::new().modules(folder.path("lib")));
    for compiler in [&keeping, &reloading] {
        assert_eq!(compiler.compile(&main, Emit::Spirv).unwrap().dependencies, [main.clone(), file.clone()]);
    }
    folder.write("lib/lib.nzsl", lib(2));
    assert_eq!((width(import(&keeping)), width(import(&reloading))), (1, 2));
    std::fs::remove_dir_all(folder.path("lib")).unwrap();
    assert_eq!(width(import(&keeping)), 1);
    assert_fails(import(&with(Library::new().path(folder.path("lib")))), "E0211", "cannot read");
}

#[test]
fn text_in_memory_may_come_in_any_form() {
    let text = format!("// Größe\n{}", lib(9));
    let build =
        |bytes: Vec<u8>| import(&with(Library::new().source("lib.nzsl", bytes)).debug_info(true)).unwrap();
    let clean = build(text.clone().into());
    assert!(clean.dependencies.is_empty());
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for form in [
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        format!("{text}\0").into(),
        utf16,
    ] {
        assert!(build(form).code == clean.code);
    }
    assert_eq!(build(text.trim_end().into()).reflection, clean.reflection);
}

#[test]
fn the_loader_is_asked_once_and_only_for_what_is_missing() {
    let (library, asked) = loading(&[("Lib", &lib(3)), ("noise/grid.wgsl", "const columns = 5;")]);
    let compiler = with(library.source("sizes.wesl", "const rows = 2;"));
    for _ in 0..2 {
        assert_eq!(width(import(&compiler)), 3);
        assert_eq!(width(compiler.compile_source("main.wesl", WESL, Emit::Spirv)), 10);
    }
    let missing = r#"File("noise/grid.wesl")"#;
    assert_eq!(*asked.lock().unwrap(), [r#"Module("Lib")"#, missing, r#"File("noise/grid.wgsl")"#, missing]);
}

#[test]
fn a_loader_that_fails_fails_the_compilation() {
    assert_fails(import(&with(loading(&[]).0)), "E0210", "the loader was asked");
    let other = lib(1).replace("Lib", "Other");
    assert_fails(import(&with(loading(&[("Lib", &other)]).0)), "E0211", "but gave `Other`");
    let failing = with(Library::new().loader(|_| Err(io::Error::other("the pack is locked"))));
    assert_fails(import(&failing), "E0211", "the pack is locked");
    let error = failing.compile_source("main.wesl", WESL, Emit::Spirv).unwrap_err();
    assert!(error.to_string().contains("cannot read `sizes.wesl`: the pack is locked"), "{error}");
    assert_fails(import(&with(Library::new().loader(|_| panic!("no pack")))), "E0211", "panicked: no pack");
}

#[test]
fn wesl_finds_its_modules_in_memory() {
    let library = Library::new()
        .source("shaders/sizes.wesl", "@if(Tall) const rows = 7; @else const rows = 2;")
        .source("sizes.wesl", "const rows = 100;")
        .source("./noise/grid.wesl", "import super::base::unit; const columns = 3 * unit;")
        .source("noise/base.wgsl", "const unit = 1;");
    let compiler = with(library);
    let program = compiler.parse_source("shaders/main.wesl", WESL).unwrap();
    for (is_tall, expected) in [(false, 6), (true, 21), (false, 6)] {
        assert_eq!(width(compiler.clone().define("Tall", is_tall).build(&program, Emit::Spirv)), expected);
    }
    let error =
        compiler.compile_source("a.wesl", "const a = noise::grit::columns;", Emit::Spirv).unwrap_err();
    assert!(error.to_string().contains("did you mean `grid`?"), "{error}");
}

#[test]
fn a_shared_tree_keeps_its_own_file_in_messages() {
    let library = Library::new().source("a.wesl", "const a = 1;").source("b.wesl", "\nconst b = nothing;");
    for source in
        ["const x = package::b::b;", "const x = package::a::a + package::b::b;", "const x = package::b::b;"]
    {
        let error = with(library.clone()).compile_source("main.wesl", source, Emit::Spirv).unwrap_err();
        let place = error.diagnostics()[0].place.clone().unwrap();
        assert_eq!((&*place.file, place.line, place.column), ("b.wesl", 2, 11));
    }
}

#[test]
fn glsl_finds_its_headers_in_memory_and_by_the_loader() {
    let files =
        [("lib/size.h", "#include \"../base.h\"\n#define SIZE (BASE * 2)\n"), ("base.h", "#define BASE 6")];
    let in_memory = files.iter().fold(Library::new(), |library, &(name, text)| library.source(name, text));
    for library in [in_memory, loading(&files).0] {
        assert_eq!(width(with(library).compile_source("shaders/a.comp", GLSL, Emit::Spirv)), 12);
    }
}

#[test]
fn the_loader_is_asked_beside_a_source_but_never_above_the_top() {
    let (library, asked) =
        loading(&[("shaders/sizes.wesl", "const rows = 3;"), ("lib/size.h", "#define SIZE 4")]);
    let compiler = with(library);
    let wesl = |path| format!("@compute @workgroup_size({path}::sizes::rows) fn main() {{}}");
    assert_eq!(width(compiler.compile_source("shaders/main.wesl", wesl("package"), Emit::Spirv)), 3);
    let glsl = |path| GLSL.replace("lib/", path);
    assert_eq!(width(compiler.compile_source("shaders/a.comp", glsl("../lib/"), Emit::Spirv)), 4);
    assert!(compiler.compile_source("main.wesl", wesl("super::super"), Emit::Spirv).is_err());
    for outside in ["../lib/", "/lib/"] {
        assert_fails(compiler.compile_source("a.comp", glsl(outside), Emit::Spirv), "E0434", "cannot find");
    }
    assert_eq!(*asked.lock().unwrap(), [r#"File("shaders/sizes.wesl")"#, r#"File("lib/size.h")"#]);
}

#[test]
fn a_name_in_memory_leads_to_the_disk_only_without_a_library() {
    let folder = Folder::new();
    let file = folder.write("sizes.wesl", "const rows = 4;");
    let source = "@compute @workgroup_size(package::sizes::rows) fn main() {}";
    let name = folder.path("main.wesl").display().to_string();
    assert_eq!(Compiler::new().compile_source(&name, source, Emit::Spirv).unwrap().dependencies, [file]);
    let error = with(Library::new()).compile_source(&name, source, Emit::Spirv).unwrap_err();
    assert!(error.to_string().contains("there is no module `package::sizes`"), "{error}");
    assert_eq!(width(with(Library::new()).compile(folder.write("main.wesl", source), Emit::Spirv)), 4);
}

#[test]
fn threads_share_a_library_and_a_program() {
    let sizes = "[nzsl_version(\"1.1\")] module Lib; option Rows: u32; [export] const Size = 2 * Rows;";
    let compiler = with(Library::new().source("lib.nzsl", sizes));
    let program = compiler.parse_source("main.nzsl", IMPORTER).unwrap();
    std::thread::scope(|scope| {
        for rows in 1..=4 {
            let (compiler, program) = (compiler.clone().define("Rows", rows), &program);
            scope.spawn(move || assert_eq!(width(compiler.build(program, Emit::Spirv)), 2 * rows));
        }
    });
}

#[test]
fn programs_in_two_languages_are_linked() {
    let compiler = with(Library::new().source("lib.nzsl", lib(3))).define("Width", 5);
    let wgsl = "override Width = 1u; @compute @workgroup_size(Width) fn other() {}";
    let programs = [("a.nzsl", IMPORTER), ("b.wgsl", wgsl)]
        .map(|(name, text)| compiler.parse_source(name, text).unwrap());
    let entries = &reflection(&compiler.build_linked(&programs, Emit::Spirv).unwrap())["entry_points"];
    assert_eq!([&entries[0]["workgroup_size"][0], &entries[1]["workgroup_size"][0]], [3, 5]);
}
