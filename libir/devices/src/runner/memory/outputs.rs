//! Finds what a job may have written, for a caller that names no results.

use kiln_ir::reflect::{DataType, End};

use super::Memory;
use crate::data::layout;

impl Memory<'_> {
    /// The names of the writable buffers and the storage textures that have a value, and of the pipes to the host.
    pub fn output_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for resource in &self.interface.reflection.resources {
            let is_storage_texture =
                layout::texture_of(&resource.ty).is_some_and(|texture| texture.is_storage());
            if is_storage_texture && matches!(resource.ty, DataType::Array { .. }) {
                names.extend(
                    (0..layout::handle_count(&resource.ty)).map(|at| format!("{}[{at}]", resource.name)),
                );
            } else if is_storage_texture || resource.space.is_shared() {
                names.push(resource.name.to_string());
            }
        }
        names.retain(|name| self.bound_place(name).is_ok());
        let pipes = self.interface.pipes.iter().filter(|pipe| self.host_end(&pipe.name, End::Read).is_ok());
        names.extend(pipes.map(|pipe| pipe.name.to_string()));
        names
    }
}
