//! What an op holds besides its operands.

use serde::{Deserialize, Serialize};

use super::Op;

/// Which lanes to pick. Spelled as in the source: `"zyx"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Swizzle {
    lanes: [u8; 4],
    count: u8,
}

impl Swizzle {
    pub fn new(picked: &[u8]) -> Swizzle {
        let mut lanes = [0; 4];
        lanes[..picked.len()].copy_from_slice(picked);
        Swizzle { lanes, count: picked.len() as u8 }
    }

    pub fn lanes(&self) -> &[u8] {
        &self.lanes[..self.count.into()]
    }
}

impl From<Swizzle> for String {
    fn from(swizzle: Swizzle) -> String {
        swizzle.lanes().iter().map(|&lane| ['x', 'y', 'z', 'w'][usize::from(lane)]).collect()
    }
}

impl TryFrom<String> for Swizzle {
    type Error = &'static str;

    fn try_from(letters: String) -> Result<Swizzle, Self::Error> {
        let lanes: Option<Vec<u8>> =
            letters.chars().map(|letter| "xyzw".find(letter).map(|lane| lane as u8)).collect();
        lanes
            .filter(|lanes| lanes.len() <= 4)
            .map(|lanes| Swizzle::new(&lanes))
            .ok_or("a swizzle is up to four of x, y, z and w")
    }
}

/// On 32-bit and 64-bit integers; `Load`, `Store`, `Exchange` and `Add` also on `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    /// No operand.
    Load,
    /// No result.
    Store,
    Exchange,
    /// `(expected, new)`. Never fails spuriously.
    CompareExchange,
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// What an atomic orders besides itself. Its scope is the device, or the workgroup for workgroup memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
}

/// Waits for the invocations of `scope`, orders memory among them, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Barrier {
    pub scope: Scope,
    /// False for a fence, and always for `Scope::Device`. A fence and then a barrier that waits order what
    /// both name.
    pub waits: bool,
    #[serde(default)]
    pub workgroup_memory: bool,
    #[serde(default)]
    pub storage: bool,
    #[serde(default)]
    pub textures: bool,
}

impl Barrier {
    /// WGSL's `workgroupBarrier`.
    pub const WORKGROUP: Barrier = Barrier {
        scope: Scope::Workgroup,
        waits: true,
        workgroup_memory: true,
        storage: false,
        textures: false,
    };
    /// Waits for the subgroup, and orders all its memory.
    pub const SUBGROUP: Barrier = Barrier {
        scope: Scope::Subgroup,
        waits: true,
        workgroup_memory: true,
        storage: true,
        textures: true,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    Subgroup,
    Workgroup,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Axis {
    X,
    Y,
    /// `abs(dx) + abs(dy)`.
    Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Precision {
    Any,
    Coarse,
    Fine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combiner {
    Add,
    Mul,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Combiner {
    pub fn op(self) -> Op {
        [Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor][self as usize]
    }
}

/// Whose values an invocation's result combines, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scan {
    All,
    /// Its own and those of lower lanes. `Add` and `Mul` only.
    Inclusive,
    /// Those of lower lanes. `Add` and `Mul` only.
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MatrixOrder {
    RowMajor,
    ColumnMajor,
}
