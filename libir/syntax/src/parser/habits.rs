//! Advice for the syntax errors that come from writing C, GLSL or WGSL.

use kiln_ir::Diagnostic;
use logos::Logos;

use super::Parser;
use crate::lexer::Token;

impl Parser<'_> {
    /// Adds advice to an error at the token at hand, if what leads up to it is another language's.
    pub(super) fn advise(&self, error: Diagnostic) -> Diagnostic {
        let passed = &self.text[self.start..self.span.start as usize];
        let words: Vec<_> = Token::lexer(passed).spanned().map(|(_, range)| &passed[range]).collect();
        let is_name = self.token == Token::Name;
        let help = match (&words[..], self.slice(), &self.text[self.following.1.range()]) {
            ([], "var" | "let" | "uniform" | "layout" | "buffer" | "shared", _) => {
                "NZSL has no global variables; see `external { .. }` and `workgroup_shared { .. }`"
            }
            ([], "override", _) => "a constant that the host sets is an `option`",
            ([], ";", _) => "remove it; no `;` follows a closing brace, and none stands alone",
            ([], ..) if is_name && self.following.0 == Token::Name => {
                "types follow names, as in `fn Name(x: f32) -> f32` and `const Name: f32 = ..`"
            }
            (["var"], ..) => "declare it with `let`; every variable can be assigned",
            (["for"], "(", _) => RANGE,
            (["for", .., last, "."], ..) if last.ends_with('.') => RANGE,
            (["for", .., "."], ".", _) => RANGE,
            (["switch", ..], "{", _) => "write `match (x) { 0: {..} _: {..} }`, which needs `feature(kiln)`",
            (["do" | "loop"], "{", _) => "write `while (true)`, and leave it with `break`",
            ([.., "+", "+"], ..) | ([], "+", "+") => "NZSL has no `++`; write `i += 1;`",
            ([.., "-", "-"], ..) | ([], "-", "-") => "NZSL has no `--`; write `i -= 1;`",
            _ if words.windows(2).any(|pair| takes_types(pair[0]) && pair[1] == "<") => {
                "a type takes its arguments in square brackets, as in `vec3[f32]`"
            }
            ([first, ..], "as", _) if *first != "import" => "a cast is written as a call: `f32(x)`",
            (_, ".", _) if self.following.0 == Token::Number => "a number starts with a digit, as in `0.5`",
            (["const", _] | ["fn" | "struct" | "external", .., "(" | "{" | "," | "]", _], ..) if is_name => {
                "the type follows the name, as in `x: f32`"
            }
            ([ty] | [ty, "[", .., "]"], _, "=" | ";" | "[" | ",") if is_name && !is_keyword(ty) => {
                "a variable is declared as `let x = ..;` or `let x: f32;`"
            }
            _ => return error,
        };
        error.help(help)
    }
}

const RANGE: &str = "a counting loop is written `for i in 0 -> count`, with `: step` if that is not 1";

fn takes_types(name: &str) -> bool {
    let stem = name.trim_end_matches(['2', '3', '4', 'x']);
    matches!(name, "array" | "dyn_array" | "bitcast") || stem != name && matches!(stem, "vec" | "mat")
}

fn is_keyword(word: &str) -> bool {
    Token::lexer(word).next() != Some(Ok(Token::Name))
}
