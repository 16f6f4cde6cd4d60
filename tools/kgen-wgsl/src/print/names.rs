//! Turns any text into a WGSL identifier that nothing else in scope has.

use kiln_ir::Name;
use kiln_text::print::Scope;
use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};
use rustc_hash::FxHashSet;
use smol_str::format_smolstr;

pub struct Names {
    /// Built-in functions that the output never calls, so that a declaration may hide them.
    pub uncalled: FxHashSet<&'static str>,
    pub scope: Scope,
}

impl Names {
    /// A name for a declaration, as close to `wanted` as WGSL allows.
    pub fn claim(&mut self, wanted: &str) -> Name {
        let base = identifier(wanted);
        if is_predeclared(&base) && !self.uncalled.contains(base.as_str()) {
            return self.scope.unique(format_smolstr!("{base}_"));
        }
        self.scope.unique(base)
    }
}

/// That is all that a member needs, since it hides nothing.
pub fn identifier(text: &str) -> Name {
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
