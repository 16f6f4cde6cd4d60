//! Finds where a launch's buffers break what generated code takes for granted: that each starts at a multiple of 16
//! bytes, and that one that is written overlaps no other.

use kiln_ir::{Diagnostic, Role};
use kiln_passes::analysis::WIDEST_ACCESS;
use kiln_passes::lower::{BufferPlace, Overlap};

use super::{Arguments, Kernel, Memory, PointeeAccess, fit};
use crate::data::layout;
use crate::error::{self, Result};

const ONLY_STORAGE: &str = "only storage buffers may overlap";

/// Buffers that are bound as one piece of memory. Most have one each.
pub struct Cluster {
    pub memory: Memory,
    /// The address that a copy's first byte stands for. It is a little before the memory if that keeps numbers aligned.
    pub start: u64,
    /// The first is bound, and the others are views of it.
    pub resources: Vec<usize>,
}

/// The bytes from the last aligned address to `memory`.
pub fn misalignment(memory: &Memory) -> u64 {
    if memory.bytes == 0 { 0 } else { memory.address % u64::from(WIDEST_ACCESS) }
}

impl Kernel {
    /// The places that are out of the ordinary, for those `buffers` that the kernel reaches by their addresses.
    pub(super) fn place_addressed<'a>(
        &self,
        buffers: impl Iterator<Item = (usize, &'a Memory)> + Clone,
        arguments: &Arguments,
        places: &mut Vec<(usize, BufferPlace)>,
    ) -> Result<()> {
        for (resource, memory) in buffers.clone() {
            let mut place = BufferPlace { offset: misalignment(memory) as u32, ..BufferPlace::default() };
            for other in buffers.clone() {
                if self.conflict((resource, memory), other)? {
                    place.overlap = Overlap::Aliased;
                }
            }
            let usage = &self.signature.resources[resource];
            for pointee in arguments.pointees().filter(|pointee| pointee.memory.overlaps(memory)) {
                if pointee.access == PointeeAccess::Write && !usage.resource.space.is_storage() {
                    return Err(overlap(&usage.resource.name, &pointee.name).note(ONLY_STORAGE));
                } else if pointee.access == PointeeAccess::Write || usage.is_written {
                    place.overlap = Overlap::Aliased;
                }
            }
            self.add_place(resource, place, places)?;
        }
        Ok(())
    }

    /// Groups the `buffers` that are copied, or bound whole, and places those that share a group.
    pub(super) fn place_clustered(
        &self,
        buffers: &[(usize, &Memory)],
        places: &mut Vec<(usize, BufferPlace)>,
    ) -> Result<Vec<Cluster>> {
        let (mut clusters, mut waiting) = (Vec::new(), buffers.to_vec());
        while let Some(first) = waiting.pop() {
            let (mut members, mut memory, mut next) = (vec![first], first.1.clone(), 0);
            while let Some(&member) = members.get(next) {
                for index in (0..waiting.len()).rev() {
                    if self.conflict(member, waiting[index])? {
                        memory = memory.joined(waiting[index].1);
                        members.push(waiting.remove(index));
                    }
                }
                next += 1;
            }
            members.sort_by_key(|&(resource, _)| resource);
            let resources: Vec<usize> = members.iter().map(|&(resource, _)| resource).collect();
            let mut cluster = Cluster { start: memory.address, memory, resources };
            if members.len() > 1 {
                let alignment =
                    |&resource: &usize| fit::alignment(&self.signature.resources[resource].resource.ty);
                cluster.start -= cluster.start % cluster.resources.iter().map(alignment).fold(1, u64::max);
                for (resource, own) in members {
                    self.add_place(resource, self.place_in(&cluster, resource, own)?, places)?;
                }
            }
            clusters.push(cluster);
        }
        Ok(clusters)
    }

    /// The place of `resource`, whose memory is `own`.
    fn place_in(&self, cluster: &Cluster, resource: usize, own: &Memory) -> Result<BufferPlace> {
        let home = cluster.resources[0];
        let ty = &self.signature.resources[resource].resource.ty;
        let too_large = |_| self.misplaced(resource, "the arrays that it overlaps span 4 GiB or more");
        let ends_early = layout::runtime_array(ty).is_some() && own.end() < cluster.memory.end();
        let length = layout::length_of_bytes(ty, own.bytes).ok().filter(|_| ends_early);
        if length == Some(0) {
            return Err(
                self.misplaced(resource, "it overlaps another array, and so needs at least one element")
            );
        }
        Ok(BufferPlace {
            offset: (own.address - cluster.start).try_into().map_err(too_large)?,
            length: length.map(u32::try_from).transpose().map_err(too_large)?,
            overlap: Overlap::ViewOf(self.globals.get(home).copied().ok_or_else(|| self.in_array(home))?),
        })
    }

    fn add_place(
        &self,
        resource: usize,
        place: BufferPlace,
        places: &mut Vec<(usize, BufferPlace)>,
    ) -> Result<()> {
        if place == BufferPlace::default() {
            return Ok(());
        }
        for &view in &self.signature.resources[resource].views {
            let declared = &self.signature.resources[view].resource;
            if matches!(declared.role, Role::ElementOf(..)) {
                return Err(self.in_array(resource));
            }
            let alignment = fit::alignment(&declared.ty);
            if !u64::from(place.offset).is_multiple_of(alignment) {
                return Err(self
                    .misplaced(resource, &format!("it does not start at a multiple of {alignment} bytes")));
            }
        }
        places.push((resource, place));
        Ok(())
    }

    /// Whether a write to one of two buffers shows in the other.
    fn conflict(&self, (first, one): (usize, &Memory), (second, other): (usize, &Memory)) -> Result<bool> {
        let usages = [first, second].map(|resource| &self.signature.resources[resource]);
        if first == second || !usages.iter().any(|usage| usage.is_written) || !one.overlaps(other) {
            return Ok(false);
        }
        match usages.iter().position(|usage| !usage.resource.space.is_storage()) {
            None => Ok(true),
            Some(uniform) => Err(overlap(&usages[uniform].resource.name, &usages[1 - uniform].resource.name)
                .note(ONLY_STORAGE)),
        }
    }

    /// Refuses to copy by itself an array that overlaps another, if either is written. `is_in_place` tells the
    /// memory that is not copied.
    pub(super) fn check_copies(
        &self,
        arguments: &Arguments,
        is_in_place: impl Fn(&Memory) -> bool,
    ) -> Result<()> {
        #[derive(PartialEq)]
        enum Kind {
            Buffer,
            Pointee,
            Other,
        }
        let described = |resource: usize, memory, kind| {
            let usage = &self.signature.resources[resource];
            (usage.resource.name.as_str(), memory, usage.is_written, kind)
        };
        let mut all: Vec<(&str, &Memory, bool, Kind)> = arguments
            .memories()
            .map(|(resource, memory)| described(resource, memory, Kind::Buffer))
            .collect();
        for (resource, block) in arguments.blocks() {
            all.extend(block.parts.iter().map(|(_, memory)| described(resource, memory, Kind::Other)));
        }
        for pointee in arguments.pointees() {
            let is_apart = pointee.access == PointeeAccess::Guarded && is_in_place(&pointee.memory);
            let kind = if is_apart { Kind::Other } else { Kind::Pointee };
            all.push((&pointee.name, &pointee.memory, pointee.access == PointeeAccess::Write, kind));
        }
        let written =
            arguments.textures.iter().filter_map(|it| Some((it.name.as_str(), it.written_to.as_ref()?)));
        all.extend(written.map(|(name, memory)| (name, memory, true, Kind::Other)));

        for (index, (name, memory, is_written, kind)) in all.iter().enumerate() {
            for (other_name, other, other_is_written, other_kind) in &all[..index] {
                let are_shared = ![kind, other_kind].contains(&&Kind::Other)
                    && (kind == other_kind || is_in_place(memory));
                if (*is_written || *other_is_written) && !are_shared && memory.overlaps(other) {
                    return Err(
                        overlap(name, other_name).note("they would reach the device as separate copies")
                    );
                }
            }
        }
        Ok(())
    }

    fn in_array(&self, resource: usize) -> Diagnostic {
        self.misplaced(
            resource,
            "in an array of buffers, each must be aligned to 16 bytes and overlap none that is written",
        )
    }

    fn misplaced(&self, resource: usize, problem: &str) -> Diagnostic {
        error::cannot_bind(&self.signature.resources[resource].resource.name, problem)
    }
}

fn overlap(first: &str, second: &str) -> Diagnostic {
    error::cannot_bind(first, format!("it overlaps `{second}`, and the kernel may write one of them"))
}
