//! Splits WGSL or GLSL into words and single marks, skipping comments. Enough to find things, not to parse.

pub struct Tokens<'t> {
    text: &'t str,
    offset: usize,
    comments_nest: bool,
}

impl<'t> Tokens<'t> {
    /// With WGSL's block comments.
    pub fn nesting_comments(text: &'t str) -> Self {
        Tokens { text, offset: 0, comments_nest: true }
    }

    /// With C's block comments.
    pub fn flat_comments(text: &'t str) -> Self {
        Tokens { text, offset: 0, comments_nest: false }
    }

    fn block_comment_length(&self, comment: &[u8]) -> usize {
        let (mut length, mut depth) = (2, 1);
        while depth > 0 && length < comment.len() {
            let (step, change) = match comment[length..] {
                [b'*', b'/', ..] => (2, -1),
                [b'/', b'*', ..] if self.comments_nest => (2, 1),
                _ => (1, 0),
            };
            length += step;
            depth += change;
        }
        length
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
                comment @ [b'/', b'*', ..] => (self.block_comment_length(comment), true),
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
