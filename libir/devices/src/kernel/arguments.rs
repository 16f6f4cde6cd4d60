//! The values of one launch.

use kiln_interp::Sampler;
use kiln_ir::Scalar;

use super::Memory;
use crate::{Data, Device, TextureSettings};

/// Each has been checked against its type.
#[derive(Default)]
pub struct Arguments {
    /// By resource. Of the views of a binding, one has a value.
    pub buffers: Vec<Option<Argument>>,
    pub textures: Vec<TextureArgument>,
    pub samplers: Vec<(String, Sampler)>,
    /// What the host writes to each pipe.
    pub pipes: Vec<(String, Vec<u8>)>,
}

pub enum Argument {
    Memory(Memory),
    Block(Block),
}

/// A buffer, or push constants, put together from the caller's values.
#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    /// Arrays whose bytes go to these offsets, and come back from there if the buffer is written.
    pub parts: Vec<(usize, Memory)>,
    pub pointees: Vec<Pointee>,
}

/// An array whose address is in a block.
pub struct Pointee {
    pub name: String,
    /// Of the address.
    pub offset: usize,
    pub memory: Memory,
    /// By which its values are compared.
    pub scalar: Scalar,
    pub access: PointeeAccess,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PointeeAccess {
    /// The kernel writes through no address.
    Read,
    Write,
    /// The array is read-only, and only a run can tell whether this is the address that is written through. So it is
    /// always copied, and must come back as it was.
    Guarded,
}

impl Pointee {
    /// Whether a launch on `device` uses the array itself.
    pub(super) fn is_addressed_on(&self, device: &Device) -> bool {
        self.access != PointeeAccess::Guarded && self.memory.is_addressed_on(device)
    }

    /// Puts its own address in its block.
    pub(super) fn store_address(&self, block: &mut [u8]) {
        block[self.offset..][..size_of::<u64>()].copy_from_slice(&self.memory.address.to_le_bytes());
    }
}

pub struct TextureArgument {
    /// With the index, for an element of an array.
    pub name: String,
    pub texels: Data,
    pub settings: TextureSettings,
    /// Where the texels came from, if they go back.
    pub written_to: Option<Memory>,
}

impl Arguments {
    pub(super) fn memories(&self) -> impl Iterator<Item = (usize, &Memory)> + Clone {
        self.buffers.iter().enumerate().filter_map(|(resource, argument)| match argument {
            Some(Argument::Memory(memory)) => Some((resource, memory)),
            _ => None,
        })
    }

    pub(super) fn pointees(&self) -> impl Iterator<Item = &Pointee> {
        self.blocks().flat_map(|(_, block)| &block.pointees)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = (usize, &Block)> + Clone {
        self.buffers.iter().enumerate().filter_map(|(resource, argument)| match argument {
            Some(Argument::Block(block)) => Some((resource, block)),
            _ => None,
        })
    }
}
