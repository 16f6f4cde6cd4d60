//! What a global is in GLSL, beyond what the IR can say. The passes record it, and the printer spells it.

use kiln_ir::{FuncId, GlobalId, Layout, Output, SideTable};

/// The ids of globals do not change once this has any.
pub type Declarations = SideTable<GlobalId, Declaration>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Declaration {
    pub slot: Option<Binding>,
    /// Of a block.
    pub layout: Option<Layout>,
    /// The bytes of a uniform block that stands for a buffer with a run-time array.
    pub room: Option<u32>,
    /// A storage block lacks `readonly`, although nothing writes it.
    pub seems_writable: bool,
    /// A private variable stands for a uniform that the host leaves at zero.
    pub is_unset_uniform: bool,
    /// A private variable stands for this output of this entry point.
    pub output: Option<(FuncId, Output)>,
}

/// Where the host puts something, and what. The resources are indices into the reflection's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binding {
    pub class: SlotClass,
    pub index: u32,
    pub resource: usize,
    pub sampler: Option<usize>,
}

/// The `class` of a slot in the reflection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotClass {
    UniformBlock,
    StorageBlock,
    TextureUnit,
    ImageUnit,
    /// A `uint` uniform.
    BaseInstance,
    /// A `uint` uniform, for a version that cannot ask a texture. A private variable stands for it in the IR.
    LevelCount,
    /// Likewise.
    SampleCount,
    /// Likewise, for the run-time array in a uniform block.
    ElementCount,
    /// Likewise: the bytes by which the host has filled up the last word of a buffer.
    Padding,
}

impl SlotClass {
    const NAMES: [(SlotClass, &str); 9] = [
        (SlotClass::UniformBlock, "uniform_block"),
        (SlotClass::StorageBlock, "storage_block"),
        (SlotClass::TextureUnit, "texture_unit"),
        (SlotClass::ImageUnit, "image_unit"),
        (SlotClass::BaseInstance, "uniform"),
        (SlotClass::LevelCount, "level_count"),
        (SlotClass::SampleCount, "sample_count"),
        (SlotClass::ElementCount, "element_count"),
        (SlotClass::Padding, "padding"),
    ];

    pub fn name(self) -> &'static str {
        SlotClass::NAMES[self as usize].1
    }

    pub fn named(name: &str) -> Option<SlotClass> {
        SlotClass::NAMES.iter().find(|&&(_, own)| own == name).map(|&(class, _)| class)
    }
}
