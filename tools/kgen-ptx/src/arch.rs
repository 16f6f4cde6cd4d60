//! GPU architectures, and the PTX versions that know them.

use std::fmt;
use std::str::FromStr;

/// A compute capability, as in its name: `Arch(90)` is `sm_90`. Code runs on all later ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch(pub u32);

/// A PTX version: major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u8, pub u8);

/// Each architecture, with the first version that has both it and `activemask`.
const KNOWN: [(Arch, Version); 13] = [
    (Arch(70), Version(6, 2)),
    (Arch(72), Version(6, 2)),
    (Arch(75), Version(6, 3)),
    (Arch(80), Version(7, 0)),
    (Arch(86), Version(7, 1)),
    (Arch(87), Version(7, 4)),
    (Arch(89), Version(7, 8)),
    (Arch(90), Version(7, 8)),
    (Arch(100), Version(8, 6)),
    (Arch(103), Version(8, 8)),
    (Arch(110), Version(9, 0)),
    (Arch(120), Version(8, 7)),
    (Arch(121), Version(8, 8)),
];

impl Arch {
    /// The latest known architecture that is no later than this one.
    pub(crate) fn nearest_known(self) -> (Arch, Version) {
        KNOWN.into_iter().rfind(|&(arch, _)| arch <= self).unwrap_or(KNOWN[0])
    }

    pub(crate) fn has_matrix_instructions(self) -> bool {
        self >= Arch(75)
    }

    /// `cp.async`, `redux.sync` and `mma.m16n8k16`.
    pub(crate) fn has_ampere_instructions(self) -> bool {
        self >= Arch(80)
    }

    /// The most workgroup memory that a block can ask for on any card that runs this architecture's code.
    pub(crate) const MOST_SHARED_BYTES: u64 = 227 << 10;
}

impl Default for Arch {
    fn default() -> Arch {
        Arch(75)
    }
}

impl FromStr for Arch {
    type Err = String;

    /// No instruction that Kiln emits needs the features of `sm_90a` and its like, so a suffix is dropped.
    fn from_str(name: &str) -> Result<Arch, String> {
        let mut known = KNOWN.into_iter().map(|(arch, _)| arch);
        let plain = name.strip_suffix(['a', 'f']).unwrap_or(name);
        known.clone().find(|arch| arch.to_string() == plain).ok_or_else(|| {
            let names: Vec<String> = known.by_ref().map(|arch| arch.to_string()).collect();
            format!("the architectures are {}", names.join(", "))
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}
