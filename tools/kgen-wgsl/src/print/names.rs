//! Turns any text into a WGSL identifier that nothing else in scope has.

use kiln_ir::Name;
use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

#[derive(Default)]
pub struct Names {
    /// Built-in functions that the output never calls, so that a declaration may hide them.
    uncalled: FxHashSet<&'static str>,
    taken: FxHashSet<Name>,
    last_suffix: FxHashMap<Name, u32>,
}

impl Names {
    pub fn hiding(uncalled: FxHashSet<&'static str>) -> Names {
        Names { uncalled, ..Names::default() }
    }

    /// A name for a declaration, as close to `wanted` as WGSL allows.
    pub fn claim(&mut self, wanted: &str) -> Name {
        let base = identifier(wanted);
        if is_predeclared(&base) && !self.uncalled.contains(base.as_str()) {
            return self.unique(format_smolstr!("{base}_"));
        }
        self.unique(base)
    }

    /// A name for a member, which hides nothing.
    pub fn claim_member(&mut self, wanted: &str) -> Name {
        self.unique(identifier(wanted))
    }

    /// Frees a name whose scope has ended.
    pub fn release(&mut self, name: &Name) {
        self.taken.remove(name);
    }

    /// Takes a released name again.
    pub fn reserve(&mut self, name: Name) {
        self.taken.insert(name);
    }

    pub fn restart_suffixes(&mut self) {
        self.last_suffix = FxHashMap::default();
    }

    fn unique(&mut self, base: Name) -> Name {
        let mut name = base.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.last_suffix.entry(base.clone()).or_default();
            *suffix += 1;
            name = format_smolstr!("{}_{suffix}", base.trim_end_matches('_'));
        }
        name
    }
}

fn identifier(text: &str) -> Name {
    let letters: Name = match text.chars().all(|c| c == '_' || is_identifier_char(c)) {
        true => text.into(),
        false => text.chars().map(|c| if is_identifier_char(c) { c } else { '_' }).collect(),
    };
    match letters.trim_start_matches('_') {
        "" => Name::new_static("unnamed"),
        rest if letters.starts_with("__") || letters.starts_with(|c: char| c.is_ascii_digit()) => {
            format_smolstr!("_{rest}")
        }
        _ if RESERVED_SET.contains(&letters) => format_smolstr!("{letters}_"),
        _ => letters,
    }
}

/// ASCII, and letters that have been `XID_Start` in every Unicode version that a WGSL compiler may know.
fn is_identifier_char(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || matches!(c, 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ɏ' | 'Α'..='Ρ' | 'Σ'..='ώ' | 'Ѐ'..='ҁ')
        || matches!(c, 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '一'..='龥' | '가'..='힣')
}

fn is_predeclared(name: &str) -> bool {
    let is_alias = (name.starts_with("vec") || name.starts_with("mat"))
        && name.strip_suffix(['i', 'u', 'f', 'h']).is_some_and(|stem| BUILTIN_IDENTIFIER_SET.contains(stem));
    is_alias || BUILTIN_IDENTIFIER_SET.contains(name) || matches!(name, "immediate" | "subgroupBarrier")
}
