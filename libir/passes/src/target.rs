//! What all back ends take and give.

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;
use kiln_ir::reflect::Reflection;

use crate::choice::choices;

/// The options that every back end has.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetOptions {
    pub bounds: Bounds,
    pub print: PrintMode,
    /// The first binding, in set 0, of the buffers that Kiln adds.
    pub aux_binding: u32,
    /// Negate the y of each vertex's position.
    pub flip_y: bool,
    /// Let the two ends of a pipe run at the same time.
    pub concurrent_pipes: bool,
    /// Give each thread several invocations where that pays.
    pub merge_invocations: bool,
    /// Give each thread this box of invocations, at every size of launch.
    pub merge: Option<[u32; 3]>,
    /// Say by source line what was made fast, and what stood in the way.
    pub remarks: bool,
    /// Keep source lines, where the target can.
    pub debug_info: bool,
    /// Show the output to an outside judge, where the target has one.
    pub validate: bool,
    /// Verify the IR after every pass.
    pub verify_each: bool,
}

const DEFAULT_AUX_BINDING: u32 = 200;
/// In the box of `--merge`.
const MOST_COPIES: u32 = 64;

/// One to three numbers; those that are left out are 1.
pub fn parse_box(text: &str) -> Result<[u32; 3], String> {
    let mut copies = [1; 3];
    for (axis, number) in text.split(',').enumerate() {
        let copies = copies.get_mut(axis).ok_or("a box has three axes at the most")?;
        *copies =
            number.parse().ok().filter(|&count| count > 0).ok_or("a box is positive numbers, as in 4,2,1")?;
    }
    let count = copies.into_iter().fold(1, u32::saturating_mul);
    if count <= MOST_COPIES {
        Ok(copies)
    } else {
        Err(format!("a box has {MOST_COPIES} invocations at the most"))
    }
}

impl Default for TargetOptions {
    fn default() -> Self {
        TargetOptions {
            bounds: Bounds::default(),
            print: PrintMode::default(),
            aux_binding: DEFAULT_AUX_BINDING,
            flip_y: false,
            concurrent_pipes: false,
            merge_invocations: false,
            merge: None,
            remarks: false,
            debug_info: false,
            validate: false,
            verify_each: false,
        }
    }
}

/// A buffer that Kiln adds. Each has a fixed binding, so that stages compiled apart agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuxBuffer {
    Print,
    PushConstants,
    DrawParameters,
    WorkgroupCounts,
    /// The ring of the module's pipe of this index.
    Pipe(u32),
}

impl TargetOptions {
    /// Whether the IR is verified after every pass. One check costs a twentieth of a whole compilation, so a
    /// release build makes none unasked.
    pub fn verifies_each(&self) -> bool {
        self.verify_each || self.validate || cfg!(debug_assertions)
    }

    /// Whether the user has asked for merged invocations.
    pub fn merges(&self) -> bool {
        self.merge_invocations || self.merge.is_some()
    }

    /// For an output that cannot have them, if the user has.
    pub fn warn_of_merging(&self) -> Option<Diagnostic> {
        self.merges().then(|| {
            Diagnostic::warning(W0691, "this output knows nothing of merged invocations")
                .note("only SPIR-V, WGSL and PTX are merged, and only `--reflect` says how to launch them")
        })
    }

    pub fn binding_of(&self, buffer: AuxBuffer) -> kiln_ir::Binding {
        let offset = match buffer {
            AuxBuffer::Print => 0,
            AuxBuffer::PushConstants => 1,
            // No stage has both.
            AuxBuffer::DrawParameters | AuxBuffer::WorkgroupCounts => 2,
            AuxBuffer::Pipe(index) => index.saturating_add(3),
        };
        kiln_ir::Binding { set: 0, binding: self.aux_binding.saturating_add(offset) }
    }
}

choices! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub enum Bounds {
        /// A read gives zero or some value of that array; a write is dropped
        #[default]
        Safe "safe",
        /// Anything may happen
        Unchecked "unchecked",
    }
}

choices! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub enum PrintMode {
        /// Records in a storage buffer, which the host decodes with the reflection
        #[default]
        Buffer "buffer",
        /// The target's own printf
        Native "native",
        /// Nothing
        Off "off",
    }
}

/// A back end's product.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    /// SPIR-V words, little-endian, or UTF-8 text.
    pub code: Vec<u8>,
    pub reflection: Reflection,
}
