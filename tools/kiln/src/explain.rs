//! What each diagnostic's code means.

/// The explanation of a code such as `E0412`, as Markdown.
pub fn explain(_code: &str) -> Option<&'static str> {
    None
}
