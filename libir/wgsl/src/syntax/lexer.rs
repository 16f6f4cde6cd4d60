//! Text to tokens. It is done whole before parsing, since only later tokens tell whether a `<` opens a template list.

use std::ops::Range;

use super::templates::Templates;
use super::tree::BinaryOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Word,
    Keyword(Word),
    /// A digit and all that clings to it, which may be no number.
    Number,
    Text,
    Binary(BinaryOp),
    /// `=`, or an operator and `=`.
    Assign(Option<BinaryOp>),
    /// `++` or `--`.
    Step(BinaryOp),
    Bang,
    Tilde,
    At,
    Arrow,
    Comma,
    Dot,
    Colon,
    PathSeparator,
    Semicolon,
    Underscore,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    OpenTemplate,
    CloseTemplate,
    /// A character that starts no token.
    Stray,
    UnclosedComment,
    UnclosedText,
    End,
}

macro_rules! keywords {
    ($($name:ident $spelling:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Word {
            $($name,)*
        }

        #[inline]
        fn classify(word: &str) -> Token {
            match word {
                $($spelling => Token::Keyword(Word::$name),)*
                "_" => Token::Underscore,
                _ => Token::Word,
            }
        }
    };
}

keywords! {
    Alias "alias" Break "break" Case "case" Const "const" ConstAssert "const_assert" Continue "continue"
    Continuing "continuing" Default "default" Diagnostic "diagnostic" Discard "discard" Else "else" Enable "enable"
    False "false" Fn "fn" For "for" If "if" Let "let" Loop "loop" Override "override" Requires "requires"
    Return "return" Struct "struct" Switch "switch" True "true" Var "var" While "while"
}

#[derive(Clone, Copy, Debug)]
pub struct Lexeme {
    pub token: Token,
    pub start: u32,
    pub end: u32,
}

/// The tokens, the last of which is [`Token::End`], and where the comments are.
pub fn tokenize(text: &str) -> (Vec<Lexeme>, Vec<Range<usize>>) {
    let (mut lexemes, mut comments) = (Vec::<Lexeme>::with_capacity(text.len() / 4), Vec::new());
    let mut templates = Templates::default();
    let (bytes, mut start) = (text.as_bytes(), 0);
    while let Some(blanks) = bytes[start..].iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r')) {
        start += blanks;
        let (token, length) = match bytes[start..] {
            [b'/', b'/' | b'*', ..] => match comment_length(&text[start..]) {
                Some(length) => {
                    comments.push(start..start + length);
                    start += length;
                    continue;
                }
                None => (Token::UnclosedComment, bytes.len() - start),
            },
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => word(&text[start..]),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Token::Number, number_length(&bytes[start..])),
            [b'"', ..] => quoted(&bytes[start..]),
            [b'>', ..] if let Some(opening) = templates.close() => {
                lexemes[opening].token = Token::OpenTemplate;
                (Token::CloseTemplate, 1)
            }
            [..0x80, ..] => mark(&bytes[start..]),
            _ => match text[start..].chars().next().expect("the text goes on") {
                blank @ ('\u{85}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}') => {
                    start += blank.len_utf8();
                    continue;
                }
                first if unicode_ident::is_xid_start(first) => word(&text[start..]),
                stray => (Token::Stray, stray.len_utf8()),
            },
        };
        let follows_word =
            lexemes.last().is_some_and(|last| matches!(last.token, Token::Word | Token::Keyword(Word::Var)));
        templates.see(token, lexemes.len(), follows_word);
        lexemes.push(Lexeme { token, start: start as u32, end: (start + length) as u32 });
        start += length;
    }
    let end = lexemes.last().map_or(0, |last| last.end);
    lexemes.push(Lexeme { token: Token::End, start: end, end });
    (lexemes, comments)
}

#[inline]
fn word(text: &str) -> (Token, usize) {
    static IS_IN_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    let mut length = text.bytes().position(|byte| !IS_IN_WORD[usize::from(byte)]).unwrap_or(text.len());
    if text.as_bytes().get(length).is_some_and(|byte| !byte.is_ascii()) {
        length = text.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(text.len());
    }
    (classify(&text[..length]), length)
}

/// `None` for a block comment that never ends. Block comments nest.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        let is_line_break = |c| matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
        // Bytes are quicker to search, and most comments are ASCII.
        let plain = text.bytes().position(|byte| !(b' '..0x80).contains(&byte)).unwrap_or(text.len());
        return Some(text[plain..].find(is_line_break).map_or(text.len(), |rest| plain + rest));
    }
    let (mut length, mut depth) = (2, 1);
    while depth > 0 {
        match text.as_bytes()[length..] {
            [] => return None,
            [b'*', b'/', ..] => (length, depth) = (length + 2, depth - 1),
            [b'/', b'*', ..] => (length, depth) = (length + 2, depth + 1),
            _ => length += 1,
        }
    }
    Some(length)
}

fn number_length(bytes: &[u8]) -> usize {
    let exponent = if matches!(bytes, [b'0', b'x' | b'X', ..]) { b'p' } else { b'e' };
    let (mut length, mut has_point) = (0, false);
    loop {
        match bytes[length..] {
            [letter, b'+' | b'-', b'0'..=b'9', ..] if letter.to_ascii_lowercase() == exponent => length += 3,
            [b'.', ..] if !has_point => (length, has_point) = (length + 1, true),
            [b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => length += 1,
            _ => return length,
        }
    }
}

fn quoted(bytes: &[u8]) -> (Token, usize) {
    let mut length = 1;
    loop {
        match bytes[length..] {
            [b'"', ..] => return (Token::Text, length + 1),
            [] | [b'\n', ..] => return (Token::UnclosedText, length),
            [b'\\', b'"' | b'\\', ..] => length += 2,
            _ => length += 1,
        }
    }
}

#[inline]
fn mark(bytes: &[u8]) -> (Token, usize) {
    use BinaryOp::*;
    let or_assign = |op, length: usize| match bytes.get(length) {
        Some(b'=') => (Token::Assign(Some(op)), length + 1),
        _ => (Token::Binary(op), length),
    };
    match bytes {
        [b'(', ..] => (Token::OpenParen, 1),
        [b')', ..] => (Token::CloseParen, 1),
        [b'[', ..] => (Token::OpenBracket, 1),
        [b']', ..] => (Token::CloseBracket, 1),
        [b'{', ..] => (Token::OpenBrace, 1),
        [b'}', ..] => (Token::CloseBrace, 1),
        [b',', ..] => (Token::Comma, 1),
        [b'.', ..] => (Token::Dot, 1),
        [b';', ..] => (Token::Semicolon, 1),
        [b'@', ..] => (Token::At, 1),
        [b'~', ..] => (Token::Tilde, 1),
        [b':', b':', ..] => (Token::PathSeparator, 2),
        [b':', ..] => (Token::Colon, 1),
        [b'=', b'=', ..] => (Token::Binary(Eq), 2),
        [b'=', ..] => (Token::Assign(None), 1),
        [b'!', b'=', ..] => (Token::Binary(Ne), 2),
        [b'!', ..] => (Token::Bang, 1),
        [b'<', b'<', ..] => or_assign(Shl, 2),
        [b'<', b'=', ..] => (Token::Binary(Le), 2),
        [b'<', ..] => (Token::Binary(Lt), 1),
        [b'>', b'>', ..] => or_assign(Shr, 2),
        [b'>', b'=', ..] => (Token::Binary(Ge), 2),
        [b'>', ..] => (Token::Binary(Gt), 1),
        [b'&', b'&', ..] => (Token::Binary(LogicalAnd), 2),
        [b'&', ..] => or_assign(And, 1),
        [b'|', b'|', ..] => (Token::Binary(LogicalOr), 2),
        [b'|', ..] => or_assign(Or, 1),
        [b'+', b'+', ..] => (Token::Step(Add), 2),
        [b'+', ..] => or_assign(Add, 1),
        [b'-', b'-', ..] => (Token::Step(Sub), 2),
        [b'-', b'>', ..] => (Token::Arrow, 2),
        [b'-', ..] => or_assign(Sub, 1),
        [b'^', ..] => or_assign(Xor, 1),
        [b'*', ..] => or_assign(Mul, 1),
        [b'/', ..] => or_assign(Div, 1),
        [b'%', ..] => or_assign(Rem, 1),
        _ => (Token::Stray, 1),
    }
}
