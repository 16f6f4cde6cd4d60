//! WGSL's and WESL's lexer, parser and tree. Nothing here knows what a name means.

mod lexer;
mod number;
mod parser;
mod templates;
mod tree;

use kiln_ir::{Diagnostic, SourceId};

pub use tree::*;

/// A file's tree, which is whole even if the file has errors: each part that does not parse is an error node.
pub struct Parsed {
    pub tree: Tree,
    /// In the order of the source.
    pub errors: Vec<Diagnostic>,
}

/// Parses text that [`Sources::add`](kiln_ir::Sources::add) has cleaned, and keeps as `source`.
pub fn parse(text: &str, source: SourceId) -> Parsed {
    parser::Parser::new(text, source).file()
}

#[cfg(test)]
mod tests {
    use kiln_ir::Id;

    use super::*;

    #[test]
    fn a_broken_file_keeps_its_other_parts_and_its_comments() {
        let text =
            "// first\nstruct Half { a: }\nfn f() { let a = 1 +; /* second */ let b = a; }\nconst last = 2;";
        let Parsed { tree, errors } = parse(text, SourceId::from_index(0));
        let quote = |span: kiln_ir::Span| &text[span.range()];
        assert_eq!(errors.iter().map(|error| quote(error.span)).collect::<Vec<_>>(), ["}", ";"]);
        assert_eq!(
            tree.comments.iter().map(|&span| quote(span)).collect::<Vec<_>>(),
            ["// first", "/* second */"]
        );

        let names: Vec<_> = tree.items.iter().filter_map(|item| Some(quote(item.name()?.span))).collect();
        assert_eq!(names, ["Half", "f", "last"]);
        let ItemKind::Function(function) = &tree.items[1].kind else { panic!("`f` is no function") };
        let [broken, whole] = &function.body.statements[..] else { panic!("`f` has not two statements") };
        assert!(matches!(broken.kind, StatementKind::Error(Some((name, _))) if quote(name.span) == "a"));
        assert_eq!(quote(whole.span), "let b = a");
    }
}
