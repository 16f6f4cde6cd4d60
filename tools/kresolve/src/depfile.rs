//! Dependency rules for make, Ninja and CMake.

use std::path::PathBuf;

/// A rule that makes `target` depend on `files`. Each file after the first also gets an empty rule, so that
/// make goes on when an import has been deleted.
pub fn depfile(target: &str, files: &[PathBuf]) -> String {
    let files: Vec<String> = files.iter().map(|file| escape(&file.to_string_lossy())).collect();
    // Only in a target is `%` a pattern.
    let as_target = |name: &str| name.replace('%', "\\%");
    let mut rule = as_target(&escape(target)) + ":";
    rule.extend(files.iter().map(|file| format!(" {file}")));
    rule.push('\n');
    rule.extend(files.iter().skip(1).map(|file| format!("{}:\n", as_target(file))));
    rule
}

fn escape(path: &str) -> String {
    let mut escaped = String::new();
    let mut backslashes = 0;
    for character in path.chars() {
        match character {
            // Make halves the backslashes that stand before a character which needs one.
            ' ' | '\t' | '#' | ':' | '*' | '?' | '[' => escaped.push_str(&"\\".repeat(backslashes + 1)),
            '$' => escaped.push('$'),
            _ => {}
        }
        escaped.push(character);
        backslashes = if character == '\\' { backslashes + 1 } else { 0 };
    }
    escaped
}
