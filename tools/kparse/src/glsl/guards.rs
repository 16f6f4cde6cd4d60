//! Knows when an include guard is sure to skip a file, so that it need not be put in place again. Without
//! this, headers that include each other grow exponentially.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::tokens::Tokens;

#[derive(Default)]
pub struct Guards {
    /// The guarded files that glslang has been through whenever it reads the line at hand.
    read: Vec<usize>,
    /// For each open condition, the length of `read` before it; `None` for a guard that only its file defines.
    conditions: Vec<Option<usize>>,
    /// Whether the next condition is such a guard.
    expects_guard: bool,
    /// The file that defines each macro; `None` if several do, or a flag.
    definers: FxHashMap<String, Option<usize>>,
    names: FxHashSet<String>,
    /// Set once some guard's macro is undefined.
    is_unsure: bool,
}

impl Guards {
    pub fn new<'m>(macros: impl Iterator<Item = &'m str>) -> Guards {
        Guards { definers: macros.map(|name| (name.into(), None)).collect(), ..Guards::default() }
    }

    pub fn skips(&self, file: usize) -> bool {
        !self.is_unsure && self.read.contains(&file)
    }

    /// Due before the first directive of `file`.
    pub fn enter(&mut self, file: usize, text: &str) {
        let Some(name) = guard(text) else { return };
        self.read.push(file);
        self.names.insert(name.into());
        self.expects_guard = self.definers.get(name).is_none_or(|&definer| definer == Some(file));
    }

    /// `directive` is what follows a `#` in `file`.
    pub fn follow(&mut self, file: usize, directive: &str) {
        let mut words = Tokens::new(directive).map(|(_, word)| word);
        match (words.next().unwrap_or(""), words.next()) {
            ("if" | "ifdef" | "ifndef", _) => {
                let is_guard = std::mem::take(&mut self.expects_guard);
                self.conditions.push((!is_guard).then_some(self.read.len()));
            }
            (word @ ("else" | "elif" | "endif"), _) => {
                if let Some(&Some(length)) = self.conditions.last() {
                    self.read.truncate(length);
                }
                self.conditions.pop_if(|_| word == "endif");
            }
            ("define", Some(name)) => {
                let definer = self.definers.entry(name.into()).or_insert(Some(file));
                *definer = definer.filter(|&first| first == file);
            }
            ("undef", Some(name)) => self.is_unsure |= self.names.contains(name),
            _ => {}
        }
    }
}

/// `NAME`, if all of `text` is `#ifndef NAME`, `#define NAME` and more, and `#endif`.
fn guard(text: &str) -> Option<&str> {
    let words: Vec<_> = Tokens::new(text).map(|(_, word)| word).collect();
    let ["#", "ifndef", name, "#", "define", defined, ref inside @ .., "#", "endif"] = words[..] else {
        return None;
    };
    let mut depth = 0usize;
    for pair in inside.windows(2) {
        match pair {
            ["#", "if" | "ifdef" | "ifndef"] => depth += 1,
            ["#", "else" | "elif" | "endif"] if depth == 0 => return None,
            ["#", "endif"] => depth -= 1,
            _ => {}
        }
    }
    (name == defined).then_some(name)
}
