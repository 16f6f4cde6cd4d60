//! Resources that have the memory of another: by `same:`, or as views of one binding.

use kiln_ir::reflect::{self, DataType};
use kiln_ir::{Space, Texture, TextureClass};

use super::Memory;
use crate::data::layout::{self, handle_count, texture_of};
use crate::error::{self, Result};
use crate::interface::{Place, position_on_binding};

impl Memory<'_> {
    /// Gives the buffer `name` the memory of the buffer `other`, which has its value.
    pub fn alias(&mut self, name: &str, other: &str) -> Result<()> {
        let misfit = |problem: String| {
            error::bad_request(format!("cannot bind `{name}` to `same:{other}`: {problem}"))
        };
        let shareable = |name: &str, place: &Place| {
            let resource = self.interface.resource(place.resource);
            if place.depth > 0 || !matches!(resource.space, Space::Storage(_)) {
                return Err(misfit(format!("`{name}` is not a whole storage buffer")));
            }
            if !resource.aliased {
                let error = misfit(format!("`{name}` is not declared `Aliased`"));
                return Err(
                    error.note("its code is compiled on the promise that no other buffer overlaps it")
                );
            }
            Ok(place.resource)
        };
        let other = shareable(other, &self.bound_place(other)?)?;
        let home = self.home(other);
        for place in self.interface.places(name)? {
            let resource = shareable(name, &place)?;
            let state = &mut self.states[resource];
            if state.home == Some(home) {
                continue;
            }
            if state.size.is_some() || state.home.is_some() {
                return Err(misfit("it is bound already".into()));
            }
            state.home = Some(home);
            state.given.fill(true);
            self.machine.alias(resource, home)?;
        }
        Ok(())
    }

    /// Gives the other views of a buffer or a texture its memory, once one of them has a value.
    pub(super) fn share_with_views(&mut self, home: usize) -> Result<()> {
        let resources = &self.interface.reflection.resources;
        let is_view = |other: &reflect::Resource| {
            are_views(&resources[home], other) && take_one_value(&resources[home].ty, &other.ty)
        };
        for (view, _) in
            resources.iter().enumerate().filter(|&(index, other)| index != home && is_view(other))
        {
            if self.states[view].home.replace(home).is_none() {
                self.states[view].given.fill(true);
                self.machine.alias(view, home)?;
            }
        }
        Ok(())
    }

    /// The resource by which the machine knows this one's memory.
    pub(super) fn home(&self, resource: usize) -> usize {
        self.states[resource].home.unwrap_or(resource)
    }

    pub(super) fn refuse_alias(&self, name: &str, place: &Place) -> Result<()> {
        let Some(home) = self.states[place.resource].home else { return Ok(()) };
        let home = &self.interface.resource(home).name;
        Err(error::bad_request(format!("`{name}` has the memory of `{home}`"))
            .help(format!("change it as `{home}`")))
    }

    /// Fails if the memory that `resource` shares is not of a size that its own type can have.
    pub(super) fn check_shared_size(&self, resource: usize) -> Result<()> {
        let home = self.states[resource].home.filter(|_| self.interface.resource(resource).space.is_buffer());
        let Some(size) = home.and_then(|home| self.states[home].size) else {
            return Ok(());
        };
        let reflect::Resource { name, ty, view, .. } = self.interface.resource(resource);
        // A view sees as many whole elements as there are.
        if (*view || layout::runtime_array(ty).is_none()) && size >= layout::size_with(ty, 0) {
            return Ok(());
        }
        let checked = layout::length_of_bytes(ty, size);
        checked.map(drop).map_err(|problem| error::cannot_bind(name, problem))
    }

    /// Whether a part of a resource has a value. An element of several kinds of texture needs one only as one of them.
    pub(super) fn is_given(&self, resource: usize, part: usize) -> bool {
        let own = self.interface.resource(resource);
        let is_texture = |it: &reflect::Resource| texture_of(&it.ty).is_some();
        let gives = |(other, state): (&reflect::Resource, &super::State)| {
            are_views(own, other)
                && is_texture(own)
                && is_texture(other)
                && state.home.is_none()
                && state.given.get(part) == Some(&true)
        };
        let is_own = match self.states[resource].home {
            Some(home) if is_texture(own) => self.states[home].given[part],
            _ => self.states[resource].given[part],
        };
        is_own || self.interface.reflection.resources.iter().zip(&self.states).any(gives)
    }
}

fn are_views(a: &reflect::Resource, b: &reflect::Resource) -> bool {
    a.view && b.view && (a.binding, position_on_binding(a)) == (b.binding, position_on_binding(b))
}

/// Whether what is bound to one view is also a value of the other.
fn take_one_value(a: &DataType, b: &DataType) -> bool {
    let shape = |ty: &DataType| {
        texture_of(ty).map(|texture| {
            let class = match texture.class {
                TextureClass::Storage(scalar, _, format) => {
                    TextureClass::Storage(scalar, Default::default(), format)
                }
                class => class,
            };
            (Texture { class, atomic: false, ..texture }, handle_count(ty))
        })
    };
    !layout::is_handle(a) && !layout::is_handle(b) || shape(a).is_some() && shape(a) == shape(b)
}
