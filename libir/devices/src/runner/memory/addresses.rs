//! Values that hold the addresses of buffers, as `&NAME`.
//!
//! Buffers may point at each other, so such a value is first stored with zeros, and again once all have their sizes.

use kiln_ir::Space;

use super::Memory;
use crate::Data;
use crate::error::{self, Result};

impl Memory<'_> {
    /// Gives their addresses to the values that were assigned since the last call.
    pub fn resolve_addresses(&mut self) -> Result<()> {
        for (name, data) in std::mem::take(&mut self.unresolved) {
            let resolved = data.with_addresses(&mut |target| self.address(&name, target))?;
            self.assign_plain(&name, &resolved)?;
        }
        Ok(())
    }

    /// As [`Memory::assign_plain`], but any addresses in `data` wait for [`Memory::resolve_addresses`].
    pub fn assign(&mut self, name: &str, data: &Data) -> Result<()> {
        if !data.has_addresses() {
            self.unresolved.retain(|(earlier, _)| earlier != name);
            return self.assign_plain(name, data);
        }
        self.unresolved.push((name.into(), data.clone()));
        match self.interface.pipe_named(name) {
            Some(_) => Ok(()),
            None => self.assign_plain(name, &data.with_addresses(&mut |_| Ok(0))?),
        }
    }

    /// The address of `target`, for the value of `holder`.
    fn address(&mut self, holder: &str, target: &str) -> Result<u64> {
        let about = |mut error: kiln_ir::Diagnostic| {
            error.message = format!("cannot bind `{holder}` to `&{target}`: {}", error.message);
            error
        };
        if let Err(error) = self.interface.places(target) {
            return Err(
                about(error).help("`--buffer NAME=TYPE` declares a buffer that only addresses lead to")
            );
        }
        let place = self.bound_place(target).map_err(about)?;
        if !matches!(self.interface.resource(place.resource).space, Space::Storage(_)) {
            return Err(about(error::bad_request("only a storage buffer has an address")));
        }
        let home = self.home(place.resource);
        let start = match self.states[home].address {
            Some(known) => known,
            None => self.machine.address(home).map_err(about)?,
        };
        self.states[home].address = Some(start);
        Ok(start + place.offset)
    }

    /// Makes `bytes` the whole of a buffer. One whose address is taken stays where it is.
    pub(super) fn put_buffer(&mut self, resource: usize, mut bytes: Vec<u8>) -> Result<()> {
        let state = &mut self.states[resource];
        match (state.address, state.size.replace(bytes.len() as u64)) {
            (Some(_), Some(size)) if size == bytes.len() as u64 => self.machine.write(resource, 0, &bytes),
            (Some(_), _) => {
                let name = &self.interface.resource(resource).name;
                Err(error::bad_request(format!(
                    "`{name}` cannot change its size, since its address is in use"
                )))
            }
            (None, _) => {
                bytes.resize(self.interface.padded_size(resource, bytes.len() as u64) as usize, 0);
                self.machine.put(resource, kiln_interp::Resource::Buffer(bytes));
                Ok(())
            }
        }
    }
}
