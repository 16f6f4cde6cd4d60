//! Names in PTX. Kernels, imports and exports keep theirs; all else that Kiln names starts with `$`.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, FuncId, Module, SideTable};
use rustc_hash::FxHashMap;

/// Identifiers that `ptxas` takes for something else, and the one import that Kiln adds.
const RESERVED: [&str; 5] = ["_", "WARP_SZ", "function_name", "inlined_at", "vprintf"];

pub struct Symbols(SideTable<FuncId, String>);

impl Symbols {
    pub fn new(module: &Module, functions: &[FuncId]) -> Result<Symbols, Diagnostic> {
        let mut symbols = SideTable::default();
        let mut owners = FxHashMap::default();
        for (position, &func) in functions.iter().enumerate() {
            let function = &module.functions[func];
            let symbol = match &function.link_name {
                _ if function.entry.is_some() => kernel_name(&function.name),
                Some(name) if is_identifier(name) => name.to_string(),
                Some(name) => {
                    return Err(Diagnostic::error(E0776, format!("`{name}` cannot be a symbol in PTX"))
                        .at(function.span)
                        .help("give it a `link_name` of ASCII letters, digits and `_`"));
                }
                None => private_name(&function.name, position),
            };
            if let Some(other) = owners.insert(symbol.clone(), function.span) {
                return Err(Diagnostic::error(
                    E0777,
                    format!("two functions have the symbol `{symbol}` in PTX"),
                )
                .at(function.span)
                .note_at(other, "this is the other"));
            }
            symbols[func] = symbol;
        }
        Ok(Symbols(symbols))
    }

    pub fn of(&self, func: FuncId) -> &str {
        &self.0[func]
    }
}

/// A name that no other `number` gives, and that no source can take.
pub fn private_name(name: &str, number: usize) -> String {
    format!("${}${number}", spell(name))
}

/// `text` as an identifier's tail, with `_u` and the code point for each character that PTX lacks.
pub fn spell(text: &str) -> String {
    let mut spelled = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => spelled.push(character),
            '.' => spelled.push('_'),
            _ => spelled += &format!("_u{:04x}", u32::from(character)),
        }
    }
    spelled
}

fn kernel_name(name: &str) -> String {
    let spelled = spell(name);
    if is_identifier(&spelled) { spelled } else { format!("kernel_{spelled}") }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '$'))
        && !RESERVED.contains(&name)
}
