//! Follows buffer addresses, and checks each access through one, whatever `--bounds` says: no device guards it.

use kiln_ir::{GlobalId, Id, Scalar};

use super::{Executed, Executor};
use crate::Resource;
use crate::program::{Address, Reg};
use crate::races::Kind;
use crate::state::lanes;

impl Executor<'_, '_> {
    pub(super) fn dereference(&mut self, out: Reg, address: Reg) {
        let machine = &self.device.machine;
        let is_storage = |place: &Address| {
            let id = GlobalId::from_index(place.variable());
            machine.module.globals[id].space.is_storage()
                && matches!(machine.resource(id), Some(Resource::Buffer(_)))
        };
        for lane in lanes(self.computing()) {
            let place = Address::from_device(
                self.subgroup.registers.get(address, lane),
                machine.module.globals.len(),
            );
            self.subgroup.registers.set(out, lane, place.filter(is_storage).unwrap_or(Address::NOWHERE).0);
        }
    }

    /// Whether the `scalar` at `address` can be accessed. If not, only a lane that is no longer live is at no fault.
    #[cold]
    pub(super) fn check_addressed(
        &self,
        address: Address,
        scalar: Scalar,
        kind: Kind,
        lane: usize,
    ) -> Executed<bool> {
        let (id, size) = (GlobalId::from_index(address.variable()), scalar.bytes() as usize);
        let global = &self.device.machine.module.globals[id];
        let Some(Resource::Buffer(bytes)) = self.device.machine.resource(id) else {
            unreachable!("`dereference` checks this")
        };
        let flaw = if address.offset() + size > bytes.len() {
            format!("lies outside `{}`, which has {} bytes", global.name, bytes.len())
        } else if !address.offset().is_multiple_of(size) {
            format!("is not aligned in `{}`", global.name)
        } else if kind == Kind::Write && !global.space.is_writable() {
            format!("is written, but `{}` is read-only", global.name)
        } else {
            return Ok(true);
        };
        let message = format!("the {} at byte {} {flaw}", scalar.name(), address.offset());
        if self.is_live(lane) { Err(self.culprit(lane).bad_address(message)) } else { Ok(false) }
    }
}
