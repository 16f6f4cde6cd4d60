//! Turns any text into identifiers that are legal and distinct.

use std::collections::{HashMap, HashSet};

/// Makes a word of ASCII letters, digits and underscores legal in one language.
pub type Legalize = fn(String) -> String;

pub struct Names {
    legalize: Legalize,
    taken: HashSet<String>,
    last_suffix: HashMap<String, u32>,
}

impl Names {
    pub fn new(legalize: Legalize) -> Names {
        Names { legalize, taken: HashSet::new(), last_suffix: HashMap::new() }
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        let word = word(wanted);
        let mut name = (self.legalize)(word.clone());
        while !self.taken.insert(name.clone()) {
            let suffix = self.last_suffix.entry(word.clone()).or_insert(1);
            *suffix += 1;
            name = (self.legalize)(format!("{word}_{suffix}"));
        }
        name
    }

    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.into());
    }
}

/// `viewProj.matrix` becomes `VIEW_PROJ_MATRIX`.
pub fn screaming_case(text: &str) -> String {
    let mut result = String::new();
    let mut follows_lower = false;
    for c in text.chars() {
        if follows_lower && c.is_ascii_uppercase() {
            result.push('_');
        }
        follows_lower = c.is_ascii_lowercase();
        result.push(c.to_ascii_uppercase());
    }
    result
}

/// `light_data.values` becomes `LightDataValues`.
pub fn camel_case(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

fn word(text: &str) -> String {
    let letters: String = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    match letters.trim_start_matches('_') {
        "" => "unnamed".into(),
        _ if letters.starts_with(|c: char| c.is_ascii_digit()) => format!("_{letters}"),
        _ => letters,
    }
}
