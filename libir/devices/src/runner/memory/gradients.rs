//! Gives a derivative's launch the buffers that can start at zero, and checks the sizes of the others.

use super::Memory;
use crate::Data;
use crate::data::layout;
use crate::error::{self, Result};
use crate::interface::Place;
use crate::job::GradientBuffer;

impl Memory<'_> {
    pub fn complete_gradients(&mut self, entry: usize) -> Result<()> {
        let Some(gradients) = &self.job.gradients else { return Ok(()) };
        if self.interface.entry(entry).name != gradients.entry {
            return Ok(());
        }
        gradients.buffers.iter().try_for_each(|buffer| self.complete_gradient(entry, buffer))
    }

    fn complete_gradient(&mut self, entry: usize, buffer: &GradientBuffer) -> Result<()> {
        let GradientBuffer { name, of, is_seed } = buffer;
        let (wanted, entry) = (self.length_of(of), self.interface.entry(entry));
        match (self.length_of(name), wanted) {
            (Some(found), Some(wanted)) if found != wanted => {
                Err(error::cannot_bind(name, format!("it has {found} elements, and `{of}` has {wanted}")))
            }
            (Some(_), _) => Ok(()),
            // Zeros would replace the members that it has been given.
            (None, _) if self.is_partly_bound(name) => Ok(()),
            (None, _) if *is_seed => {
                let count = wanted.map_or("COUNT".into(), |count| count.to_string());
                let message = format!("`{}` starts from `{name}`, which is not bound", entry.name);
                Err(error::unbound(message).help(format!(
                    "give it a value like that of `{of}`, as in `--bind {name}=random:{count}`"
                )))
            }
            (None, Some(count)) => self.assign(name, &Data::Zeros(vec![count])),
            // Nothing tells its size. The launch reports whichever of the two it needs.
            (None, None) => Ok(()),
        }
    }

    fn is_partly_bound(&self, name: &str) -> bool {
        let is_begun =
            |place: &Place| place.member.is_none() && self.states[place.resource].given.contains(&true);
        self.interface.places(name).is_ok_and(|places| places.iter().any(is_begun))
    }

    /// The `COUNT` of `zeros:COUNT` that has the size of `name`, if that is bound.
    fn length_of(&self, name: &str) -> Option<u64> {
        let place = self.bound_place(name).ok()?;
        if layout::runtime_array(&place.ty).is_none() {
            return Some(1);
        }
        layout::length_of_bytes(&place.ty, self.check_readable(name, &place).ok()?).ok()
    }
}
