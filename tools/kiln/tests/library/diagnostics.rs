//! Diagnostics as data, and what keeps a failure from the host.

use std::process::Command;

use kiln::{Compiler, Emit, Library, Severity};
use serde_json::json;

use crate::{assert_fails, import, lib, width};

#[test]
fn an_error_has_its_place_and_its_notes() {
    let source = "// é\r\nfn f() { let café = 1; let x = cafe; }";
    let error =
        Compiler::new().compile_source("a.wgsl", format!("\u{feff}{source}"), Emit::Spirv).unwrap_err();
    let [only] = error.diagnostics() else { panic!("{error}") };
    let place = json!({ "file": "a.wgsl", "line": 2, "column": 32, "end_line": 2, "end_column": 36 });
    assert_eq!(only.severity, Severity::Error);
    assert_eq!(
        serde_json::to_value(only).unwrap(),
        json!({
            "severity": "error", "code": only.code, "message": only.message, "place": place,
            "notes": [{ "severity": "help", "message": "did you mean `café`?", "place": null }],
        })
    );
    assert!(only.to_string().starts_with(&format!("a.wgsl:2:32: error[{}]: ", only.code)), "{only}");
    assert!(error.to_string().contains("let x = cafe;"), "{error}");
}

#[test]
fn each_build_gives_its_warnings() {
    let source = "@if(Wide) const size = 8; @else const size = 2; @compute @workgroup_size(size) fn f() {}";
    let compiler = Compiler::new().define("Wyde", true);
    let program = compiler.parse_source("a.wesl", source).unwrap();
    for _ in 0..2 {
        let output = compiler.build(&program, Emit::Spirv).unwrap();
        let found: Vec<_> = output.diagnostics.iter().map(|it| (it.severity, it.code)).collect();
        assert_eq!(found, [(Severity::Warning, "W0434")]);
        assert!(output.warnings.starts_with("warning[W0434]"), "{}", output.warnings);
    }
    assert_fails(compiler.build_linked(&[], Emit::Spirv), "E0002", "no files");
    assert_fails(compiler.parse_source("a.nzsl", ""), "E0002", "the file is empty");
}

#[test]
fn a_panic_is_an_internal_error_that_names_its_pass() {
    let in_passes =
        |_: &mut _| kiln_ir::as_pass("outer", || kiln_ir::as_pass("inner", || panic!("{} is odd", 1 + 2)));
    let error = kiln::guarded::<()>(in_passes).unwrap_err();
    let [bug] = error.diagnostics() else { panic!("{error}") };
    assert_eq!((bug.severity, bug.code), (Severity::InternalError, "E0000"));
    assert_eq!(bug.message, "the pass `inner` failed: 3 is odd");

    let error = kiln::guarded::<()>(|_| panic!("later")).unwrap_err();
    assert_eq!(error.diagnostics()[0].message, "later");
}

/// A hook belongs to the process, so this runs in one of its own.
#[test]
fn the_hosts_hook_sees_only_the_hosts_panics() {
    const IS_CHILD: &str = "KILN_TEST_HOOK";
    if std::env::var_os(IS_CHILD).is_some() {
        std::panic::set_hook(Box::new(|info| eprintln!("hook: {}", info.payload_as_str().unwrap())));
        assert_fails(kiln::guarded::<()>(|_| panic!("of Kiln")), "E0000", "diagnostics.rs");
        assert!(std::panic::catch_unwind(|| panic!("of the host")).is_err());
        return;
    }
    let this = ["--exact", "diagnostics::the_hosts_hook_sees_only_the_hosts_panics", "--nocapture"];
    let child =
        Command::new(std::env::current_exe().unwrap()).args(this).env(IS_CHILD, "1").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&child.stderr), "hook: of the host\n");
    assert!(child.status.success());
}

#[test]
fn deep_input_needs_no_deep_stack_of_the_host() {
    let work = || {
        let deep = lib(7).replace('7', &format!("{}7", "- ".repeat(900)));
        let compiler = Compiler::new().library(Library::new().source("lib.nzsl", deep.clone()));
        let program = compiler.parse_source("deep.nzsl", deep).unwrap();
        assert_eq!(compiler.options_of(&program).unwrap(), []);
        width(import(&compiler))
    };
    assert_eq!(std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap(), 7);
}
