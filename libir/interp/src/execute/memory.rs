//! Pointers, loads, stores, atomics and asynchronous copies.

use kiln_ir::{AtomicOp, GlobalId, Id, Scalar, Space};

use super::ordering::By;
use super::{Executed, Executor};
use crate::Resource;
use crate::program::{Address, AsyncCopy, Atomic, Element, Leaf, Pointer, Reg};
use crate::races::Kind;
use crate::state::{extent, lanes};

/// An address, and what a stray one needs for its message.
pub type Target = (Address, u64);

#[inline]
pub fn read_scalar(bytes: &[u8], scalar: Scalar) -> u64 {
    const WHOLE: &str = "a scalar lies within its variable";
    match scalar.bytes() {
        1 => bytes[0].into(),
        2 => u16::from_le_bytes(*bytes.first_chunk().expect(WHOLE)).into(),
        8 => u64::from_le_bytes(*bytes.first_chunk().expect(WHOLE)),
        _ if scalar == Scalar::Bool => (bytes[..4] != [0; 4]).into(),
        _ => u32::from_le_bytes(*bytes.first_chunk().expect(WHOLE)).into(),
    }
}

#[inline]
pub fn write_scalar(bytes: &mut [u8], scalar: Scalar, bits: u64) {
    match scalar.bytes() {
        1 => bytes[0] = bits as u8,
        2 => bytes[..2].copy_from_slice(&(bits as u16).to_le_bytes()),
        4 => bytes[..4].copy_from_slice(&(bits as u32).to_le_bytes()),
        _ => bytes[..8].copy_from_slice(&bits.to_le_bytes()),
    }
}

impl Executor<'_, '_> {
    pub(super) fn offset(&mut self, out: Reg, address: Reg, bytes: u32) {
        if let Some(address) = self.uniform(address) {
            return self.fill(out, Address(address).plus(bytes.into()).0);
        }
        for lane in lanes(self.computing()) {
            let address = Address(self.subgroup.registers.get(address, lane));
            self.subgroup.registers.set(out, lane, address.plus(bytes.into()).0);
        }
    }

    /// The value that all lanes from the first to the last active quad share, if they do.
    fn uniform(&self, reg: Reg) -> Option<u64> {
        let active = self.subgroup.active;
        (active != 0).then(|| self.subgroup.registers.uniform(reg, extent(active)))?
    }

    fn fill(&mut self, out: Reg, bits: u64) {
        self.subgroup.registers.fill(out, extent(self.subgroup.active), bits);
    }

    pub(super) fn index(&mut self, out: Reg, element: &Element) {
        if self.uniform(element.index).is_some() && self.uniform(element.array.address).is_some() {
            let (address, detail) = self.locate(element, self.subgroup.first_active(), 0);
            // Strays may differ in their details.
            if !address.is_stray() {
                self.fill(out, address.0);
                return self.fill(out + 1, detail);
            }
        }
        for lane in lanes(self.computing()) {
            let (address, detail) = self.locate(element, lane, 0);
            self.subgroup.registers.set(out, lane, address.0);
            self.subgroup.registers.set(out + 1, lane, detail);
        }
    }

    /// The element that lies `further` past `element`.
    #[inline]
    pub(super) fn locate(&self, element: &Element, lane: usize, further: u32) -> Target {
        let (array, detail) = self.target(element.array, lane);
        if array.is_stray() {
            return (array, detail);
        }
        let index = (self.subgroup.registers.get(element.index, lane) as u32).wrapping_add(further);
        if element.array.space == Space::Addressed && element.length.is_none() {
            let bytes = u64::from(index) * u64::from(element.stride);
            let is_near = array.offset() as u64 + bytes <= u32::MAX.into();
            return (
                if is_near { array.plus(bytes) } else { Address::NOWHERE },
                array.on_device().wrapping_add(bytes),
            );
        }
        let length = element.length.unwrap_or_else(|| self.elements_from(array, element.stride));
        if index < length {
            (array.plus(u64::from(index) * u64::from(element.stride)), 0)
        } else {
            (array.stray(element), u64::from(length) << 32 | u64::from(index))
        }
    }

    pub(super) fn runtime_length(&mut self, out: Reg, array: Reg, stride: u32) {
        for lane in lanes(self.computing()) {
            let length = self.elements_from(Address(self.subgroup.registers.get(array, lane)), stride);
            self.subgroup.registers.set(out, lane, length.into());
        }
    }

    /// How many elements fit between `array` and the end of its resource.
    fn elements_from(&self, array: Address, stride: u32) -> u32 {
        let size = match self.device.machine.resource(GlobalId::from_index(array.variable())) {
            Some(Resource::Buffer(bytes)) => bytes.len(),
            Some(Resource::Handles(handles)) => handles.len(),
            None => 0,
        };
        size.saturating_sub(array.offset()) as u32 / stride
    }

    pub(super) fn clear(&mut self, start: usize, bytes: usize) {
        for lane in lanes(self.subgroup.active) {
            self.bytes_mut(Space::Function, Address::new(0, start as u64), lane)[..bytes].fill(0);
        }
        self.charge(bytes / 64);
    }

    pub(super) fn preset(&mut self, start: u64, bytes: &[u8]) {
        for lane in lanes(self.subgroup.active) {
            self.bytes_mut(Space::Function, Address::new(0, start), lane)[..bytes.len()]
                .copy_from_slice(bytes);
        }
        self.charge(bytes.len() / 64);
    }

    pub(super) fn load(&mut self, pointer: Pointer, leaves: &[Leaf]) -> Executed {
        self.charge(leaves.len());
        // Where no race is possible, one read serves all lanes.
        if pointer.space.is_buffer()
            && pointer.space != Space::Addressed
            && let Some(address) = self.uniform(pointer.address).map(Address)
            && !address.is_stray()
            && self.watch(address).is_none()
        {
            for leaf in leaves {
                let bytes = self.bytes(pointer.space, address.plus(leaf.offset.into()), 0);
                self.fill(leaf.reg, read_scalar(bytes, leaf.scalar));
            }
            return Ok(());
        }
        for lane in lanes(self.computing()) {
            let address = self.usable(self.target(pointer, lane), lane)?;
            for leaf in leaves {
                let at = address.map(|address| address.plus(leaf.offset.into()));
                let bits = self.read(pointer.space, at, leaf.scalar, By::Lane(lane))?;
                self.subgroup.registers.set(leaf.reg, lane, bits);
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, pointer: Pointer, leaves: &[Leaf]) -> Executed {
        let storing = if pointer.space.is_shared() { self.subgroup.live() } else { self.subgroup.active };
        for lane in lanes(storing) {
            let Some(address) = self.usable(self.target(pointer, lane), lane)? else { continue };
            for leaf in leaves {
                let bits = self.subgroup.registers.get(leaf.reg, lane);
                self.write(
                    pointer.space,
                    address.plus(leaf.offset.into()),
                    leaf.scalar,
                    bits,
                    By::Lane(lane),
                )?;
            }
        }
        self.charge(leaves.len());
        Ok(())
    }

    pub(super) fn check_wide(&self, parts: &[(Pointer, u32)], bytes: u32) -> Executed {
        for lane in lanes(self.subgroup.live()) {
            let address_of = |pointer| self.target(pointer, lane).0;
            // The access itself reports a stray part.
            if parts.iter().any(|&(pointer, _)| address_of(pointer).is_stray()) {
                continue;
            }
            let first = address_of(parts[0].0);
            let start = self.program.variables[first.variable()].start;
            let is_aligned = (first.offset() as u64 - start).is_multiple_of(bytes.into());
            let is_whole =
                parts.iter().all(|&(pointer, offset)| address_of(pointer) == first.plus(offset.into()));
            if !(is_aligned && is_whole) {
                return Err(self.culprit(lane).misplaced_wide_access(bytes));
            }
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic) -> Executed {
        let Atomic { op, pointer, scalar, .. } = *atomic;
        let mut has_changed = false;
        for lane in lanes(self.computing()) {
            let mut address = self.usable(self.target(pointer, lane), lane)?;
            if let Some(place) = address.filter(|_| pointer.space == Space::Addressed) {
                let kind = if op == AtomicOp::Load { Kind::Read } else { Kind::Write };
                address = self.check_addressed(place, scalar, kind, lane)?.then_some(place);
            }
            let Some(address) = address else {
                self.subgroup.registers.set(atomic.out, lane, 0);
                continue;
            };
            let old = read_scalar(self.bytes(pointer.space, address, lane), scalar);
            let [operand, replacement] = atomic.args.map(|arg| self.subgroup.registers.get(arg, lane));
            let new = match op {
                _ if !self.is_live(lane) => None,
                AtomicOp::Load => None,
                AtomicOp::CompareExchange => (old == operand).then_some(replacement),
                _ => Some(atomic.combine.map_or(operand, |kernel| kernel.call(&[old, operand]))),
            };
            if let Some(new) = new {
                write_scalar(self.bytes_mut(pointer.space, address, lane), scalar, new);
            }
            has_changed |= new.is_some_and(|new| new != old);
            self.subgroup.registers.set(atomic.out, lane, old);
            self.order_atomic(atomic, address, new.is_some(), lane)?;
        }
        self.end_atomic(atomic);
        self.spins += u32::from(!has_changed);
        Ok(())
    }

    /// Copies at once, but for the race checker the reads and writes last until the copy is waited for.
    pub(super) fn copy_async(&mut self, copy: &AsyncCopy) -> Executed {
        for lane in lanes(self.subgroup.active) {
            for further in 0..copy.count {
                let from = self.usable(self.locate(&copy.from, lane, further), lane)?;
                let Some(to) = self.usable(self.locate(&copy.to, lane, further), lane)? else { continue };
                for &(to_offset, from_offset, scalar) in &copy.leaves {
                    let (to, from) =
                        (to.plus(to_offset.into()), from.map(|from| from.plus(from_offset.into())));
                    let bits = self.read(copy.from.array.space, from, scalar, By::Lane(lane))?;
                    self.write(Space::Workgroup, to, scalar, bits, By::Lane(lane))?;
                    self.start_copy(to, scalar, Kind::Write, lane);
                    if let Some(from) = from {
                        self.start_copy(from, scalar, Kind::Read, lane);
                    }
                }
            }
        }
        self.charge(copy.count as usize * copy.leaves.len());
        Ok(())
    }

    pub(super) fn commit_copies(&mut self) {
        lanes(self.subgroup.active).for_each(|lane| self.subgroup.copies[lane].committed += 1);
    }

    pub(super) fn wait_for_copies(&mut self, unfinished: u32) -> Executed {
        for lane in lanes(self.subgroup.active) {
            let finished = self.subgroup.copies[lane].committed.saturating_sub(unfinished);
            while let Some(copied) =
                self.subgroup.copies[lane].in_flight.pop_front_if(|copied| copied.group < finished)
            {
                self.finish_copy(copied, lane)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn target(&self, pointer: Pointer, lane: usize) -> Target {
        let registers = &self.subgroup.registers;
        (Address(registers.get(pointer.address, lane)), registers.get(pointer.detail, lane))
    }

    /// `None` for a stray pointer, where that is no fault.
    #[inline]
    pub(super) fn usable(&self, (address, detail): Target, lane: usize) -> Executed<Option<Address>> {
        match address.is_stray() {
            false => Ok(Some(address)),
            true if !self.is_live(lane) => Ok(None),
            true if address == Address::NOWHERE => {
                Err(self.culprit(lane).bad_address(format!("the address {detail:#x} is in no buffer")))
            }
            true if self.device.machine.options.safe_bounds => Ok(None),
            true => Err(self.culprit(lane).stray(address, detail)),
        }
    }

    #[inline]
    pub(super) fn read(
        &mut self,
        space: Space,
        address: Option<Address>,
        scalar: Scalar,
        by: By,
    ) -> Executed<u64> {
        let Some(address) = address else { return Ok(0) };
        if space.is_shared() {
            if space == Space::Addressed && !self.check_addressed(address, scalar, Kind::Read, by.lane())? {
                return Ok(0);
            }
            self.check_access(address, scalar, Kind::Read, true, by)?;
        }
        Ok(read_scalar(self.bytes(space, address, by.lane()), scalar))
    }

    #[inline]
    pub(super) fn write(
        &mut self,
        space: Space,
        address: Address,
        scalar: Scalar,
        bits: u64,
        by: By,
    ) -> Executed {
        if space.is_shared() {
            if space == Space::Addressed && !self.check_addressed(address, scalar, Kind::Write, by.lane())? {
                return Ok(());
            }
            self.check_access(address, scalar, Kind::Write, false, by)?;
        }
        write_scalar(self.bytes_mut(space, address, by.lane()), scalar, bits);
        Ok(())
    }

    /// The memory from `address` on.
    #[inline]
    fn bytes(&self, space: Space, address: Address, lane: usize) -> &[u8] {
        let memory = match space {
            Space::Function | Space::Private => {
                &self.subgroup.memory[lane * self.program.frame.own_bytes as usize..]
            }
            Space::Workgroup => &self.workgroup.memory[..],
            _ => match self.device.machine.resource(GlobalId::from_index(address.variable())) {
                Some(Resource::Buffer(bytes)) => &bytes[..],
                _ => unreachable!("a launch checks its resources"),
            },
        };
        &memory[address.offset()..]
    }

    #[inline]
    fn bytes_mut(&mut self, space: Space, address: Address, lane: usize) -> &mut [u8] {
        let memory = match space {
            Space::Function | Space::Private => {
                &mut self.subgroup.memory[lane * self.program.frame.own_bytes as usize..]
            }
            Space::Workgroup => &mut self.workgroup.memory[..],
            _ => match self.device.machine.exclusive().resource_mut(GlobalId::from_index(address.variable()))
            {
                Some(Resource::Buffer(bytes)) => &mut bytes[..],
                _ => unreachable!("a launch checks its resources"),
            },
        };
        &mut memory[address.offset()..]
    }
}
