//! Splits text into tokens. The words that extensions add are plain names here, so they stay free for use.

use logos::{FilterResult, Lexer, Logos};

use crate::BinaryOp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LexError {
    #[default]
    StrayCharacter,
    UnfinishedComment,
    UnfinishedString,
}

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(error = LexError, skip r"[ \t\r\n]+")]
#[rustfmt::skip]
pub enum Token {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")] Name,
    /// Anything that starts with a digit; `literal::number` reads it.
    #[regex("[0-9]", number)] Number,
    #[token("\"", string)] Text,
    /// Never produced.
    #[token("//", line_comment)] #[token("/*", block_comment)] Comment,

    #[token("alias")] Alias,
    #[token("as")] As,
    #[token("break")] Break,
    #[token("const")] Const,
    #[token("const_select")] ConstSelect,
    #[token("continue")] Continue,
    #[token("discard")] Discard,
    #[token("else")] Else,
    #[token("external")] External,
    #[token("false")] False,
    #[token("fn")] Fn,
    #[token("for")] For,
    #[token("from")] From,
    #[token("if")] If,
    #[token("import")] Import,
    #[token("in")] In,
    #[token("inout")] InOut,
    #[token("let")] Let,
    #[token("module")] Module,
    #[token("option")] Option,
    #[token("out")] Out,
    #[token("return")] Return,
    #[token("struct")] Struct,
    #[token("true")] True,
    #[token("while")] While,

    #[token("+", |_| BinaryOp::Add)] #[token("-", |_| BinaryOp::Sub)]
    #[token("*", |_| BinaryOp::Mul)] #[token("/", |_| BinaryOp::Div)] #[token("%", |_| BinaryOp::Mod)]
    #[token("&", |_| BinaryOp::And)] #[token("|", |_| BinaryOp::Or)] #[token("^", |_| BinaryOp::Xor)]
    #[token("<<", |_| BinaryOp::Shl)] #[token(">>", |_| BinaryOp::Shr)]
    #[token("==", |_| BinaryOp::Eq)] #[token("!=", |_| BinaryOp::Ne)]
    #[token("<", |_| BinaryOp::Lt)] #[token("<=", |_| BinaryOp::Le)]
    #[token(">", |_| BinaryOp::Gt)] #[token(">=", |_| BinaryOp::Ge)]
    #[token("&&", |_| BinaryOp::AndAlso)] #[token("||", |_| BinaryOp::OrElse)]
    Operator(BinaryOp),

    #[token("+=", |_| BinaryOp::Add)] #[token("-=", |_| BinaryOp::Sub)]
    #[token("*=", |_| BinaryOp::Mul)] #[token("/=", |_| BinaryOp::Div)] #[token("%=", |_| BinaryOp::Mod)]
    #[token("&=", |_| BinaryOp::And)] #[token("|=", |_| BinaryOp::Or)] #[token("^=", |_| BinaryOp::Xor)]
    #[token("<<=", |_| BinaryOp::Shl)] #[token(">>=", |_| BinaryOp::Shr)]
    #[token("&&=", |_| BinaryOp::AndAlso)] #[token("||=", |_| BinaryOp::OrElse)]
    Compound(BinaryOp),

    #[token("=")] Equals,
    #[token("!")] Bang,
    #[token("~")] Tilde,
    #[token("->")] Arrow,
    #[token(":")] Colon,
    #[token(";")] Semicolon,
    #[token(",")] Comma,
    #[token(".")] Dot,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,

    /// Text that the lexer has reported.
    Faulty,
    /// NUL ends the input, as in NZSL's own compiler.
    #[token("\0")] End,
}

/// The name that the module in `text` declares, empty if it has none, read without looking past its header.
/// `None` if the text does not start with a whole header.
pub fn scan_module_name(text: &str) -> Option<String> {
    let mut lexer = Token::lexer(text.strip_prefix('\u{feff}').unwrap_or(text));
    let mut token = lexer.next()?;
    while token == Ok(Token::OpenBracket) {
        lexer.find(|token| *token == Ok(Token::CloseBracket))?.ok();
        token = lexer.next()?;
    }
    if token != Ok(Token::Module) {
        return None;
    }
    let mut name = String::new();
    loop {
        match lexer.next()?.ok()? {
            Token::Name | Token::Dot => name.push_str(lexer.slice()),
            _ => return Some(name),
        }
    }
}

/// Takes letters too, so that `1x42` is one bad number, and at most one dot, so that `2.0.xx` is a swizzle.
fn number(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder().as_bytes();
    let is_hex = matches!(rest.first(), Some(b'x' | b'X'));
    let (mut length, mut has_dot) = (0, false);
    loop {
        match rest[length..] {
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] if !is_hex => length += 2,
            [b'.', ..] if !has_dot => (length, has_dot) = (length + 1, true),
            [byte, ..] if byte.is_ascii_alphanumeric() || byte == b'_' => length += 1,
            _ => return lexer.bump(length),
        }
    }
}

fn string(lexer: &mut Lexer<Token>) -> Result<(), LexError> {
    let rest = lexer.remainder().as_bytes();
    let mut length = 0;
    let result = loop {
        match rest[length..] {
            [] | [b'\n', ..] => break Err(LexError::UnfinishedString),
            [b'\\', b'"' | b'\\', ..] => length += 2,
            [b'"', ..] => break Ok(()),
            _ => length += 1,
        }
    };
    lexer.bump(length + usize::from(result.is_ok()));
    result
}

fn line_comment(lexer: &mut Lexer<Token>) -> logos::Skip {
    let rest = lexer.remainder();
    lexer.bump(rest.find('\n').unwrap_or(rest.len()));
    logos::Skip
}

fn block_comment(lexer: &mut Lexer<Token>) -> FilterResult<(), LexError> {
    let rest = lexer.remainder().as_bytes();
    let (mut length, mut depth) = (0, 1usize);
    while depth > 0 && length < rest.len() {
        match rest[length..] {
            [b'/', b'*', ..] => (length, depth) = (length + 2, depth + 1),
            [b'*', b'/', ..] => (length, depth) = (length + 2, depth - 1),
            _ => length += 1,
        }
    }
    lexer.bump(length);
    if depth == 0 { FilterResult::Skip } else { FilterResult::Error(LexError::UnfinishedComment) }
}
