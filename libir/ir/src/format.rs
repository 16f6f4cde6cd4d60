//! The format strings of print and assert: Rust's syntax, cut down.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

crate::id!(
    /// A [`Format`] in a module.
    FormatId
);

/// One line of text with places for arguments. It is stored as its format string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Format {
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    Argument(u32, Style),
}

/// How to show each scalar of an argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub width: u8,
    pub zero_fill: bool,
    pub precision: Option<u8>,
    pub notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Notation {
    #[default]
    Plain,
    Hex,
    UpperHex,
    Octal,
    Binary,
    Exponent,
}

const NOTATIONS: [(&str, Notation); 6] = [
    ("", Notation::Plain),
    ("x", Notation::Hex),
    ("X", Notation::UpperHex),
    ("o", Notation::Octal),
    ("b", Notation::Binary),
    ("e", Notation::Exponent),
];

impl Format {
    /// Reads a format string, or says what is wrong with it.
    pub fn parse(mut text: &str) -> Result<Format, String> {
        let mut format = Format::default();
        let mut next_argument = 0..;
        while let Some(brace) = text.find(['{', '}']) {
            let (before, rest) = text.split_at(brace);
            format.push_text(before);
            if rest.starts_with("{{") || rest.starts_with("}}") {
                format.push_text(&rest[..1]);
                text = &rest[2..];
                continue;
            }
            let rest = rest.strip_prefix('{').ok_or("a `}` has no `{`; write `}}` to print one")?;
            let (inside, after) = rest.split_once('}').ok_or("a `{` has no `}`; write `{{` to print one")?;
            let (position, style) = inside.split_once(':').unwrap_or((inside, ""));
            let position = if position.is_empty() { next_argument.next() } else { digits(position) };
            let (position, style) = position.zip(Style::parse(style)).ok_or_else(|| {
                format!("`{{{inside}}}` is no placeholder; the full form is `{{0:08.3e}}`, with `x`, `b` or `e` last")
            })?;
            format.pieces.push(Piece::Argument(position, style));
            text = after;
        }
        format.push_text(text);
        Ok(format)
    }

    pub fn push_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.into())),
        }
    }

    /// Each placeholder's argument and style.
    pub fn placeholders(&self) -> impl Iterator<Item = (u32, Style)> {
        self.pieces.iter().filter_map(|piece| match *piece {
            Piece::Argument(position, style) => Some((position, style)),
            Piece::Text(_) => None,
        })
    }
}

impl Style {
    fn parse(text: &str) -> Option<Style> {
        let (numbers, letter) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let (width, precision) = match numbers.split_once('.') {
            Some((width, precision)) => (width, Some(digits(precision)?)),
            None => (numbers, None),
        };
        Some(Style {
            width: if width.is_empty() { 0 } else { digits(width)? },
            zero_fill: width.len() > 1 && width.starts_with('0'),
            precision,
            notation: NOTATIONS.iter().find(|(name, _)| *name == letter)?.1,
        })
    }
}

fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_order = self.placeholders().zip(0..).all(|((position, _), expected)| position == expected);
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => f.write_str(&text.replace('{', "{{").replace('}', "}}"))?,
                Piece::Argument(_, style) if in_order => write!(f, "{{{style}}}")?,
                Piece::Argument(position, style) => write!(f, "{{{position}{style}}}")?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Style::default() {
            return Ok(());
        }
        f.write_char(':')?;
        if self.zero_fill {
            f.write_char('0')?;
        }
        if self.zero_fill || self.width > 0 {
            write!(f, "{}", self.width)?;
        }
        if let Some(precision) = self.precision {
            write!(f, ".{precision}")?;
        }
        f.write_str(NOTATIONS[self.notation as usize].0)
    }
}

impl TryFrom<String> for Format {
    type Error = String;

    fn try_from(text: String) -> Result<Format, String> {
        Format::parse(&text)
    }
}

impl From<Format> for String {
    fn from(format: Format) -> String {
        format.to_string()
    }
}
