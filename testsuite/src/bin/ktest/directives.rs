//! The comment lines by which a test file says what to do: `// KEY: VALUE`.

const MARKERS: [&str; 3] = ["//", "#", ";"];

/// What follows `KEY:` on each comment line that starts with it.
pub fn values<'t>(text: &'t str, key: &str) -> Vec<&'t str> {
    text.lines().filter_map(|line| value(line, key)).collect()
}

fn value<'t>(line: &'t str, key: &str) -> Option<&'t str> {
    let value = comment(line)?.strip_prefix(' ')?.strip_prefix(key)?.strip_prefix(':')?;
    Some(value.strip_prefix(' ').unwrap_or(value))
}

fn comment(line: &str) -> Option<&str> {
    MARKERS.iter().find_map(|marker| line.strip_prefix(marker))
}

/// Refuses a line that looks like a directive and is none of `keys`, as it would be ignored. Such a line starts
/// with a colon after one word, which is a key in any case or is made of `letters`.
pub fn check_spelling(text: &str, keys: &[&str], letters: fn(&char) -> bool) -> Result<(), String> {
    for (line, number) in text.lines().zip(1..) {
        let Some((word, rest)) = comment(line).and_then(|comment| comment.split_once(':')) else { continue };
        let word = word.trim();
        let is_key = keys.iter().any(|key| key.eq_ignore_ascii_case(word));
        let is_like_one = word.len() > 1 && word.chars().all(|it| letters(&it) || it == '-' || it == '_');
        let is_address_or_path = rest.starts_with("//") || rest.starts_with(':');
        if (is_key || is_like_one) && !is_address_or_path && keys.iter().all(|key| value(line, key).is_none())
        {
            return Err(format!(
                "line {number} is no directive: `{line}`; expected `// KEY:` with one of {keys:?}"
            ));
        }
    }
    Ok(())
}
