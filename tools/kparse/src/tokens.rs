//! Splits GLSL, or text in a language not yet known, into words and single marks, skipping comments. Enough to find things, not to parse.

pub struct Tokens<'t> {
    text: &'t str,
    offset: usize,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Self {
        Tokens { text, offset: 0 }
    }
}

impl<'t> Iterator for Tokens<'t> {
    /// A token, and its offset.
    type Item = (usize, &'t str);

    fn next(&mut self) -> Option<Self::Item> {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        loop {
            let rest = self.text[self.offset..].trim_start();
            let (start, first) = (self.text.len() - rest.len(), rest.chars().next()?);
            let (length, is_comment) = match rest.as_bytes() {
                [b'/', b'/', ..] => (rest.find('\n').unwrap_or(rest.len()), true),
                [b'/', b'*', ..] => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), true),
                _ if is_in_word(first) => (rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()), false),
                _ => (first.len_utf8(), false),
            };
            self.offset = start + length;
            if !is_comment {
                return Some((start, &rest[..length]));
            }
        }
    }
}
