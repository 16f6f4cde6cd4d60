//! The source's resources on a device. Each stays with the host until a launch uses it.

use std::borrow::Cow;
use std::rc::Rc;

use kiln_interp::{Image, Resource};
use kiln_ir::reflect::{self, DataType};
use kiln_ir::{Dimension, Space, Texture};
use kiln_passes::lower::held_format;

use crate::Buffer;
use crate::data::{layout, texture};
use crate::driver::{Argument, Driver, Handle};
use crate::error::{self, Result};
use crate::interface::Interface;

pub struct Store<'a, D: Driver> {
    driver: &'a D,
    interface: &'a Interface,
    slots: Vec<Slot<D>>,
}

enum Slot<D: Driver> {
    Empty,
    Host(Resource),
    Buffer {
        buffer: Rc<D::Buffer>,
        size: u64,
        /// With the padding that a target may add to a block.
        bound_size: u64,
    },
    Handles(Vec<(kiln_interp::Handle, Option<D::Image>)>),
    /// Textures that the code takes as buffers. Each has its size.
    Texels(Vec<(kiln_interp::Handle, D::Buffer, u64)>),
    /// The memory of another resource.
    Alias(usize),
}

impl<'a, D: Driver> Store<'a, D> {
    pub fn new(driver: &'a D, interface: &'a Interface) -> Self {
        Store {
            driver,
            interface,
            slots: interface.reflection.resources.iter().map(|_| Slot::Empty).collect(),
        }
    }

    pub fn put(&mut self, resource: usize, contents: Resource) {
        self.slots[resource] = Slot::Host(contents);
    }

    pub fn lend(&mut self, resource: usize, lent: &Buffer) -> Result<()> {
        let source = self.interface.resource(resource);
        // Every allocation has room for the padding.
        let size = self.interface.padded_size(resource, lent.size());
        let buffer = lent.on(self.driver).map_err(about(source))?;
        self.slots[resource] =
            Slot::Buffer { buffer, size, bound_size: bound_size(self.interface, source, &source.ty, size) };
        Ok(())
    }

    pub fn alias(&mut self, resource: usize, other: usize) {
        self.slots[resource] = Slot::Alias(other);
    }

    pub fn get(&mut self, resource: usize) -> Result<Resource> {
        let texture = layout::texture_of(&self.interface.resource(resource).ty);
        let is_storage = texture.is_some_and(|texture| texture.is_storage());
        match &mut self.slots[resource] {
            Slot::Empty | Slot::Alias(_) => unreachable!("a resource that was put"),
            Slot::Host(contents) => Ok(contents.clone()),
            Slot::Buffer { buffer, size, .. } => {
                let mut bytes = vec![0; *size as usize];
                self.driver.read_buffer(buffer, 0, &mut bytes)?;
                Ok(Resource::Buffer(bytes))
            }
            Slot::Texels(held) => {
                let texture = texture.expect("a texture");
                for (handle, buffer, size) in held.iter_mut().filter(|_| is_storage) {
                    let Some(image) = &mut handle.image else { continue };
                    let mut bytes = vec![0; *size as usize];
                    self.driver.read_buffer(buffer, 0, &mut bytes)?;
                    let texels = &bytes[held_header(texture, image).len()..];
                    image.levels[0] = texture::convert(texels, held_format(texture), image.format);
                }
                Ok(Resource::Handles(held.iter().map(|(handle, ..)| handle.clone()).collect()))
            }
            Slot::Handles(handles) => {
                for (handle, on_device) in handles.iter_mut().filter(|_| is_storage) {
                    if let (Some(image), Some(source)) = (&mut handle.image, on_device) {
                        self.driver.read_image(source, image)?;
                    }
                }
                Ok(Resource::Handles(handles.iter().map(|(handle, _)| handle.clone()).collect()))
            }
        }
    }

    pub fn read(&self, resource: usize, offset: u64, bytes: &mut [u8]) -> Result<()> {
        match &self.slots[resource] {
            Slot::Host(Resource::Buffer(whole)) => {
                bytes.copy_from_slice(&whole[offset as usize..][..bytes.len()])
            }
            Slot::Buffer { buffer, .. } => self.driver.read_buffer(buffer, offset, bytes)?,
            _ => unreachable!("a range of a buffer"),
        }
        Ok(())
    }

    pub fn write(&mut self, resource: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        match &mut self.slots[resource] {
            Slot::Host(Resource::Buffer(whole)) => {
                whole[offset as usize..][..bytes.len()].copy_from_slice(bytes)
            }
            Slot::Buffer { buffer, .. } => self.driver.write_buffer(buffer, offset, bytes)?,
            _ => unreachable!("a range of a buffer"),
        }
        Ok(())
    }

    pub fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        // Push constants never leave the host.
        if [first, second]
            .iter()
            .any(|&resource| self.interface.resource(resource).space == Space::PushConstant)
        {
            for resource in [first, second] {
                self.slots[resource] = Slot::Host(self.get(resource)?);
            }
        }
        self.slots.swap(first, second);
        Ok(())
    }

    /// Moves a storage buffer to memory that has an address.
    pub fn address(&mut self, resource: usize) -> Result<u64> {
        let Resource::Buffer(bytes) = self.get(resource)? else { unreachable!("a buffer") };
        let source = self.interface.resource(resource);
        let (size, bound_size) =
            (bytes.len() as u64, bound_size(self.interface, source, &source.ty, bytes.len() as u64));
        let (buffer, address) =
            self.driver.create_addressed_buffer(bound_size.max(1).next_multiple_of(16), &bytes)?;
        self.slots[resource] = Slot::Buffer { buffer: buffer.into(), size, bound_size };
        Ok(address)
    }

    /// Moves a resource to the device, where the code sees it as `target`.
    pub fn upload(&mut self, resource: usize, target: &reflect::Resource) -> Result<()> {
        let source = self.interface.resource(resource);
        self.slots[resource] = match &mut self.slots[resource] {
            Slot::Host(Resource::Buffer(bytes)) if source.space != Space::PushConstant => {
                let size = bytes.len() as u64;
                let bound_size = bound_size(self.interface, source, &target.ty, size);
                // Another resource may see the same memory as a block.
                let room =
                    if source.aliased || source.view { bound_size.next_multiple_of(16) } else { bound_size };
                Slot::Buffer {
                    buffer: self.driver.create_buffer(room, bytes).map_err(about(source))?.into(),
                    size,
                    bound_size,
                }
            }
            Slot::Host(Resource::Handles(handles)) if target.space.is_buffer() => {
                let texture = layout::texture_of(&source.ty).expect("no buffer holds a sampler");
                let hold = |handle: kiln_interp::Handle| {
                    let image = handle.image.clone().unwrap_or_else(|| texture::blank(texture));
                    let mut bytes = held_header(texture, &image);
                    bytes.extend(texture::convert(&image.levels[0], image.format, held_format(texture)));
                    let size = bytes.len() as u64;
                    Ok((handle, self.driver.create_buffer(size, &bytes).map_err(about(source))?, size))
                };
                Slot::Texels(std::mem::take(handles).into_iter().map(hold).collect::<Result<_>>()?)
            }
            Slot::Host(Resource::Handles(handles)) => {
                // WGSL declares some textures with another dimension, and the same texels.
                let reshape = |own: Texture| {
                    let Texture { dimension, arrayed, attachment, .. } =
                        layout::texture_of(&target.ty).unwrap_or(own);
                    Texture { dimension, arrayed, attachment, ..own }
                };
                let (driver, texture) = (self.driver, layout::texture_of(&source.ty).map(reshape));
                let upload = |handle: kiln_interp::Handle| {
                    let image = texture.map(|texture| {
                        let image = handle
                            .image
                            .as_ref()
                            .map_or_else(|| Cow::Owned(texture::blank(texture)), Cow::Borrowed);
                        check_image(driver, texture.dimension, &image)
                            .and_then(|()| driver.create_image(texture, &image))
                    });
                    Ok((handle, image.transpose().map_err(about(source))?))
                };
                Slot::Handles(std::mem::take(handles).into_iter().map(upload).collect::<Result<_>>()?)
            }
            &mut Slot::Alias(other) => return self.upload(other, target),
            _ => return Ok(()),
        };
        Ok(())
    }

    /// What a call passes for an uploaded resource, or for one of its elements. `None` if it has no value.
    pub fn argument(
        &self,
        resource: usize,
        element: Option<usize>,
        target: &DataType,
    ) -> Option<Argument<'_, D>> {
        Some(match &self.slots[resource] {
            Slot::Buffer { buffer, bound_size, .. } => Argument::Buffer(&**buffer, *bound_size),
            Slot::Host(Resource::Buffer(bytes)) => {
                let mut padded = bytes.clone();
                padded.resize(bytes.len().max(target.size() as usize).max(1).next_multiple_of(4), 0);
                Argument::Bytes(padded)
            }
            Slot::Handles(handles) => {
                let chosen = element.map_or(&handles[..], |element| &handles[element..=element]);
                Argument::Handles(
                    chosen
                        .iter()
                        .map(|(handle, image)| Handle {
                            image: image.as_ref(),
                            sampler: handle.sampler,
                            is_blank: image.is_some() && handle.image.is_none(),
                        })
                        .collect(),
                )
            }
            Slot::Texels(held) => {
                let (_, buffer, size) = held.get(element.unwrap_or(0))?;
                Argument::Buffer(buffer, *size)
            }
            &Slot::Alias(other) => {
                let Slot::Buffer { buffer, size, .. } = &self.slots[other] else {
                    return self.argument(other, element, target);
                };
                let is_block = is_block(self.interface, self.interface.resource(resource));
                Argument::Buffer(&**buffer, if is_block { size.next_multiple_of(16) } else { *size })
            }
            Slot::Empty | Slot::Host(_) => return None,
        })
    }
}

/// A block gets the padding that a target may add.
fn bound_size(interface: &Interface, source: &reflect::Resource, target: &DataType, size: u64) -> u64 {
    if is_block(interface, source) { size.max(target.size()).max(1).next_multiple_of(16) } else { size }
}

/// Whether nothing on its binding has a run-time array, to whose length padding would add.
fn is_block(interface: &Interface, source: &reflect::Resource) -> bool {
    let resources = &interface.reflection.resources;
    let views = resources.iter().filter(|other| source.view && other.view && other.binding == source.binding);
    views.chain([source]).all(|view| layout::runtime_array(&view.ty).is_none())
}

/// What comes before the texels, in a buffer that holds a texture.
fn held_header(texture: Texture, image: &Image) -> Vec<u8> {
    let [width, height, depth] = image.size;
    let size = [width, height, depth * image.layers, image.samples];
    if texture.dimension == Dimension::Buffer { Vec::new() } else { bytemuck::cast_slice(&size).to_vec() }
}

fn about(resource: &reflect::Resource) -> impl Fn(kiln_ir::Diagnostic) -> kiln_ir::Diagnostic {
    |mut error| {
        error.message = format!("cannot bind `{}`: {}", resource.name, error.message);
        error
    }
}

pub fn check_image(driver: &impl Driver, dimension: Dimension, image: &Image) -> Result<()> {
    let limits = driver.properties();
    let most = match dimension {
        Dimension::Buffer => limits.texel_buffer_length,
        Dimension::Cube => limits.texture_extent[1],
        _ => limits.texture_extent[dimension as usize],
    };
    let largest = image.size.into_iter().fold(1, u32::max);
    let excess = if largest > most {
        format!("{largest} texels along one axis are more than the {} device's {most}", limits.name)
    } else if image.layers > limits.texture_layers {
        format!(
            "{} layers are more than the {} device's {}",
            image.layers, limits.name, limits.texture_layers
        )
    } else {
        return Ok(());
    };
    Err(error::past_limit(excess))
}
