//! Tells the brackets of a template list from comparisons, as the standard's "template list discovery" does.
//!
//! A `<` after a word opens a list if a `>` follows within the same brackets, before anything that no template
//! argument can hold. So `a<b>(c)` is a call, and `a < b || c > d` is not.

use super::lexer::Token;
use super::tree::BinaryOp;

#[derive(Default)]
pub struct Templates {
    /// Each `<` that may yet open a list: its place among the tokens, and its depth of brackets.
    candidates: Vec<(usize, u32)>,
    depth: u32,
}

impl Templates {
    /// Takes note of the token at `position`.
    #[inline]
    pub fn see(&mut self, token: Token, position: usize, follows_word: bool) {
        match token {
            Token::Binary(BinaryOp::Lt) if follows_word => self.candidates.push((position, self.depth)),
            Token::OpenParen | Token::OpenBracket => self.depth += 1,
            Token::CloseParen | Token::CloseBracket => {
                self.drop_innermost();
                self.depth = self.depth.saturating_sub(1);
            }
            Token::Binary(BinaryOp::LogicalAnd | BinaryOp::LogicalOr) => self.drop_innermost(),
            Token::Semicolon | Token::OpenBrace | Token::Colon | Token::Assign(_) => {
                self.candidates.clear();
                self.depth = 0;
            }
            _ => {}
        }
    }

    /// The place of the `<` that a `>` here would close.
    pub fn close(&mut self) -> Option<usize> {
        self.candidates.pop_if(|&mut (_, depth)| depth == self.depth).map(|(position, _)| position)
    }

    fn drop_innermost(&mut self) {
        while self.close().is_some() {}
    }
}
