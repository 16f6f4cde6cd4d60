//! What each diagnostic's code means.
//!
//! The text is in `codes/`, with a section `## E0412` for each code: a title, a paragraph, and perhaps an example.
//! `tests/codes.rs` says how an example is marked, and compiles it.

const PAGES: [&str; 12] = [
    include_str!("../codes/files.md"),
    include_str!("../codes/syntax.md"),
    include_str!("../codes/declarations.md"),
    include_str!("../codes/code.md"),
    include_str!("../codes/readers.md"),
    include_str!("../codes/ir.md"),
    include_str!("../codes/linking.md"),
    include_str!("../codes/gradients.md"),
    include_str!("../codes/targets.md"),
    include_str!("../codes/running.md"),
    include_str!("../codes/limits.md"),
    include_str!("../codes/remarks.md"),
];

/// The explanation of a code such as `E0412` or `e0412`, as Markdown.
///
/// Its first line is a title, which does not repeat the code, and its last ends with a line break.
pub fn explain(code: &str) -> Option<&'static str> {
    let sections = PAGES.iter().flat_map(|page| page.split("\n## ").skip(1));
    sections
        .filter_map(|section| section.split_once('\n'))
        .find(|(heading, _)| heading.trim_end().eq_ignore_ascii_case(code))
        .map(|(_, text)| text.trim_start())
}
