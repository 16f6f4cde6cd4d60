//! Holds the explanations in `codes/` to the table of codes, and their examples to the compiler.
//!
//! An example is a fenced block. Its info string is the file's extension and then `kiln`'s flags, with `--emit spirv`
//! by default. If `krun` follows the extension, the flags are `krun`'s, and only a run raises the code: here such an
//! example must just compile.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clap::ValueEnum;
use kiln::{Compiler, Emit, explain};
use kiln_ir::codes::{ALL, W0700};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// All of the text is linked into every build of the library, the one for WebAssembly too.
const MOST_BYTES: usize = 100_000;

fn explanations() -> impl Iterator<Item = (&'static str, &'static str)> {
    ALL.iter().map(|code| {
        (code.as_str(), explain(code.as_str()).unwrap_or_else(|| panic!("{code} has no explanation")))
    })
}

#[test]
fn codes_and_sections_match_one_to_one() {
    let mut headings = Vec::new();
    for entry in fs::read_dir(Path::new(PACKAGE).join("codes")).unwrap() {
        let page = fs::read_to_string(entry.unwrap().path()).unwrap();
        headings.extend(page.lines().filter_map(|line| line.strip_prefix("## ")).map(String::from));
    }
    headings.sort();
    let mut codes: Vec<_> = explanations().map(|(code, _)| code).collect();
    codes.sort();
    assert_eq!(headings, codes);
}

#[test]
fn a_code_is_found_whole_and_in_either_case() {
    let text = explain("E0412").unwrap();
    assert!(text.starts_with("Kiln lacks this feature of WGSL.\n"), "{text}");
    assert!(text.ends_with("enable wgpu_int16;\n```\n"), "{text}");
    assert_eq!(explain("e0412"), Some(text));
    for unknown in ["", "E", "E041", "0412", "E04120", "E9999", "W0412", "## E0412", "É0412"] {
        assert_eq!(explain(unknown), None, "{unknown}");
    }
}

#[test]
fn each_section_has_a_title_and_a_paragraph() {
    for (code, text) in explanations() {
        let lines: Vec<_> = text.lines().collect();
        let has_both = matches!(lines[..], [_, "", first, ..] if !first.starts_with("```"));
        assert!(has_both && text.ends_with('\n'), "{code}:\n{text}");
    }
}

#[test]
fn the_pages_and_headings_that_are_named_exist() {
    let docs = Path::new(PACKAGE).join("../../docs");
    for (code, text) in explanations() {
        let text = text.replace('\n', " ");
        for (end, extension) in text.match_indices(".md") {
            let (before, name) = text[..end + extension.len()].rsplit_once(' ').unwrap();
            let page = fs::read_to_string(docs.join(name)).unwrap_or_else(|_| panic!("{code} names {name}"));
            // As in `See "Outputs" in tools.md`.
            if let Some((_, heading)) = before.strip_suffix("\" in").and_then(|rest| rest.rsplit_once('"')) {
                assert!(page.contains(&format!("# {heading}")), "{code} names \"{heading}\" in {name}");
            }
        }
    }
}

#[test]
fn the_text_stays_small() {
    let bytes: usize = explanations().map(|(_, text)| text.len()).sum();
    assert!(bytes < MOST_BYTES, "the explanations take {bytes} bytes");
}

#[test]
fn each_example_raises_its_code_and_no_other() {
    let (mut count, mut failures) = (0, Vec::new());
    for (code, text) in explanations() {
        for block in text.split("```").skip(1).step_by(2) {
            count += 1;
            failures.extend(check_example(code, block).err());
        }
    }
    assert!(count > 0, "no example was found");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// `block` is what stands between the fences.
fn check_example(code: &str, block: &str) -> Result<(), String> {
    let (info, source) = block.split_once('\n').unwrap();
    let mut flags: Vec<_> = info.split_whitespace().collect();
    let name = format!("example.{}", flags.remove(0));
    let needs_a_run = flags.first() == Some(&"krun");
    if needs_a_run {
        flags.clear();
    }
    let mut emit = Emit::Spirv;
    if let Some(at) = flags.iter().position(|&flag| flag == "--emit") {
        emit = Emit::from_str(flags[at + 1], false).unwrap();
        flags.drain(at..at + 2);
    }

    let (has_compiled, messages) = match Compiler::new().flags(flags).compile_source(&name, source, emit) {
        Ok(output) => (true, output.warnings),
        Err(error) => (false, error.to_string()),
    };
    let mut raised: BTreeSet<_> =
        ALL.iter().map(|code| code.as_str()).filter(|code| messages.contains(&format!("[{code}]"))).collect();
    // Most examples are too short to have an entry point.
    if code != W0700.as_str() {
        raised.remove(W0700.as_str());
    }
    let expected = BTreeSet::from_iter((!needs_a_run).then_some(code));
    let should_compile = needs_a_run || !code.starts_with('E');
    if raised == expected && has_compiled == should_compile {
        return Ok(());
    }
    Err(format!("the example of {code} raises {raised:?}:\n{source}{messages}"))
}
