//! The identifiers that are in scope.

use kiln_ir::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

#[derive(Default)]
pub struct Scope {
    taken: FxHashSet<Name>,
    last_suffix: FxHashMap<Name, u32>,
}

impl Scope {
    /// Frees a name whose scope has ended.
    pub fn release(&mut self, name: &Name) {
        self.taken.remove(name);
    }

    /// Takes a released name again.
    pub fn reserve(&mut self, name: Name) {
        self.taken.insert(name);
    }

    /// Lets the numbers start at 1 again, as at the end of a function.
    pub fn restart_suffixes(&mut self) {
        self.last_suffix = FxHashMap::default();
    }

    /// Takes the identifier `base`, with a number after it if it is taken already.
    pub fn unique(&mut self, base: Name) -> Name {
        let mut name = base.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.last_suffix.entry(base.clone()).or_default();
            *suffix += 1;
            name = format_smolstr!("{}_{suffix}", base.trim_end_matches('_'));
        }
        name
    }
}
