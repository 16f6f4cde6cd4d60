//! GPU architectures, and the PTX versions that know them.

use std::fmt;
use std::str::FromStr;

use kiln_passes::tiles::{Cores, TileTarget};

/// A compute capability, as in its name: 90 for `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch {
    number: u32,
    /// Whether the code may use what later architectures lack, as for `sm_90a`.
    is_exact: bool,
}

/// A PTX version: major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u8, pub u8);

/// Each architecture, with the first version that has both it and `activemask`.
const KNOWN: [(Arch, Version); 13] = [
    (Arch::at_least(70), Version(6, 2)),
    (Arch::at_least(72), Version(6, 2)),
    (Arch::at_least(75), Version(6, 3)),
    (Arch::at_least(80), Version(7, 0)),
    (Arch::at_least(86), Version(7, 1)),
    (Arch::at_least(87), Version(7, 4)),
    (Arch::at_least(89), Version(7, 8)),
    (Arch::at_least(90), Version(7, 8)),
    (Arch::at_least(100), Version(8, 6)),
    (Arch::at_least(103), Version(8, 8)),
    (Arch::at_least(110), Version(9, 0)),
    (Arch::at_least(120), Version(8, 7)),
    (Arch::at_least(121), Version(8, 8)),
];

impl Arch {
    /// Code for this runs on all later architectures too.
    const fn at_least(number: u32) -> Arch {
        Arch { number, is_exact: false }
    }

    /// All that Kiln can use of a card with this compute capability.
    pub const fn of_card(number: u32) -> Arch {
        Arch { number, is_exact: number == 90 }
    }

    /// The latest known architecture that is no later than this one.
    pub(crate) fn nearest_known(self) -> (Arch, Version) {
        KNOWN.into_iter().rfind(|&(arch, _)| arch <= self).unwrap_or(KNOWN[0])
    }

    pub(crate) fn has_matrix_instructions(self) -> bool {
        self >= Arch::at_least(75)
    }

    /// `cp.async`, `redux.sync` and `mma.m16n8k16`.
    pub(crate) fn has_ampere_instructions(self) -> bool {
        self >= Arch::at_least(80)
    }

    /// `wgmma`, the tensor copy engine and `setmaxnreg`.
    pub(crate) fn has_warpgroups(self) -> bool {
        self.is_exact
    }

    /// The workgroup memory is the least of all cards that run the code.
    pub(crate) fn tile_target(self) -> TileTarget {
        let (cores, workgroup_bytes) = match self {
            _ if self.has_warpgroups() => (Some(Cores::Hopper), Arch::MOST_SHARED_BYTES as u32),
            _ if self.has_ampere_instructions() => (Some(Cores::Ampere), 99 << 10),
            _ => (self.has_matrix_instructions().then_some(Cores::Turing), 64 << 10),
        };
        TileTarget { cores, workgroup_bytes, keeps_floats: false }
    }

    /// The most workgroup memory that a block can ask for on any card that runs this architecture's code.
    pub(crate) const MOST_SHARED_BYTES: u64 = 227 << 10;
}

impl Default for Arch {
    fn default() -> Arch {
        Arch::at_least(75)
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Kiln uses the own features of `sm_90a` alone, so any other suffix is dropped.
    fn from_str(name: &str) -> Result<Arch, String> {
        let mut known = KNOWN.into_iter().map(|(arch, _)| arch);
        let plain = name.strip_suffix(['a', 'f']).unwrap_or(name);
        let with_suffix = |arch: Arch| if name.ends_with('a') { Arch::of_card(arch.number) } else { arch };
        known.clone().find(|arch| arch.to_string() == plain).map(with_suffix).ok_or_else(|| {
            let names: Vec<String> = known.by_ref().map(|arch| arch.to_string()).collect();
            format!("the architectures are {}, and sm_90a", names.join(", "))
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, if self.is_exact { "a" } else { "" })
    }
}
