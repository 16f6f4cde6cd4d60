//! The texture ops.

use kiln_ir::{AtomicOp, Dimension, GlobalId, Id, SampleLevel, TextureOp};

use super::ordering::By;
use super::{Executed, Executor};
use crate::program::{Address, Reg, TextureAccess};
use crate::races::Kind;
use crate::sampling::{Level, Lookup};
use crate::state::lanes;
use crate::{Handle, Resource};

impl Executor<'_, '_> {
    pub(super) fn texture(&mut self, access: &TextureAccess) -> Executed {
        for lane in lanes(self.computing()) {
            let result = match access.op {
                TextureOp::Fetch | TextureOp::Write | TextureOp::Atomic { .. } => {
                    self.move_texel(access, lane)?
                }
                _ => self.query(access, lane).map(|lanes| lanes.map(u64::from)),
            };
            for (&reg, bits) in access.out.iter().zip(result.unwrap_or_default()) {
                self.subgroup.registers.set(reg, lane, bits);
            }
        }
        self.charge(16);
        Ok(())
    }

    /// `None` stands for zeros.
    fn query(&self, access: &TextureAccess, lane: usize) -> Option<[u32; 4]> {
        let image = self.handle(access.image, lane)?.image.as_ref()?;
        let floats = |regs: &[Reg]| self.operand::<3>(regs, lane).map(f32::from_bits);
        let gradients = || access.gradients.each_ref().map(|regs| floats(regs));
        let lookup = |compare: bool| {
            let [layer] = self.operand(&access.layer, lane);
            Some(Lookup {
                image,
                sampler: self.handle(access.sampler, lane)?.sampler,
                dimension: access.texture.dimension,
                coordinate: floats(&access.coordinate),
                layer: if access.layer_is_signed { (layer as i32).max(0) as u32 } else { layer },
                offset: self.operand(&access.offset, lane).map(|bits| bits as i32),
                reference: compare.then(|| floats(&access.reference)[0]),
            })
        };
        Some(match access.op {
            TextureOp::Sample { level: SampleLevel::Exact, compare, .. } => {
                lookup(compare)?.sample(Level::Exact(floats(&access.level)[0]))
            }
            TextureOp::Sample { compare, .. } => {
                let least = if access.least_level.is_empty() {
                    f32::NEG_INFINITY
                } else {
                    floats(&access.least_level)[0]
                };
                lookup(compare)?.sample(Level::Gradients {
                    gradients: gradients(),
                    bias: floats(&access.level)[0],
                    least,
                })
            }
            TextureOp::Lod { clamped } => {
                let lookup = lookup(false)?;
                let detail = lookup.detail(gradients());
                [if clamped { lookup.level_at(detail) } else { detail }.to_bits(); 4]
            }
            TextureOp::Gather { component, compare, .. } => lookup(compare)?.gather(component.into()),
            TextureOp::Size => {
                let [level] = self.operand(&access.level, lane);
                let [x, y, z] = image.level_size((level as usize).min(image.levels.len() - 1));
                [x, y, z, 0]
            }
            TextureOp::Layers if access.texture.dimension == Dimension::Cube => [image.layers / 6; 4],
            TextureOp::Layers => [image.layers; 4],
            TextureOp::Levels => [image.levels.len() as u32; 4],
            TextureOp::Samples | TextureOp::Fetch | TextureOp::Write | TextureOp::Atomic { .. } => {
                [image.samples; 4]
            }
        })
    }

    /// Fetches, writes or updates one texel, unless it is out of range.
    fn move_texel(&mut self, access: &TextureAccess, lane: usize) -> Executed<Option<[u64; 4]>> {
        let address = Address(self.subgroup.registers.get(access.image, lane));
        let (mut position, [mut layer], [level]) = (
            self.operand(&access.coordinate, lane),
            self.operand(&access.layer, lane),
            self.operand(&access.level, lane),
        );
        if access.texture.dimension == Dimension::Cube && position[2] < 6 {
            layer = layer.saturating_mul(6).saturating_add(std::mem::take(&mut position[2]));
        }
        let (level, sample) = if access.texture.multisampled { (0, level) } else { (level as usize, 0) };
        let Some(image) = self.handle(access.image, lane).and_then(|handle| handle.image.as_ref()) else {
            return Ok(None);
        };
        let Some(texel) = image.texel_index(level, position, layer, sample) else { return Ok(None) };
        let found = image.wide_texel(level, texel);
        let given =
            |regs: &[Reg], at: usize| regs.get(at).map_or(0, |&reg| self.subgroup.registers.get(reg, lane));
        let mut lanes: [u64; 4] = std::array::from_fn(|at| given(&access.texel, at));
        let kind = match access.op {
            TextureOp::Write => Kind::Write,
            TextureOp::Atomic { op: AtomicOp::Load } => Kind::AtomicRead,
            TextureOp::Atomic { op: AtomicOp::CompareExchange }
                if found[0] != given(&access.reference, 0) =>
            {
                Kind::AtomicRead
            }
            TextureOp::Atomic { .. } => Kind::AtomicWrite,
            _ => Kind::Read,
        };
        if let Some(watch) = self.watch(address).filter(|_| access.texture.is_storage()) {
            let earlier =
                self.handles(address)[..address.offset()].iter().filter_map(|handle| handle.image.as_ref());
            let cell = earlier.map(|image| image.levels[0].len()).sum::<usize>() + texel;
            let visited = match access.op {
                TextureOp::Atomic { op } => self.visit_atomically(watch, cell, op, kind, lane),
                _ => self.visit(watch, cell, kind, By::Lane(lane)),
            };
            if let Err(finding) = visited {
                let name = &self.program.variables[address.variable()].name;
                let place = format!("{name}{:?}", &position[..access.coordinate.len()]);
                return Err(self.culprit(lane).finding(&place, address, kind, finding));
            }
        }
        self.spins += u32::from(kind == Kind::AtomicRead);
        if matches!(kind, Kind::Write | Kind::AtomicWrite) && self.is_live(lane) {
            if let Some(combine) = access.combine {
                lanes[0] = combine.call(&[found[0], lanes[0]]);
            }
            if let Some(Resource::Handles(handles)) =
                self.device.machine.exclusive().resource_mut(GlobalId::from_index(address.variable()))
                && let Some(image) = &mut handles[address.offset()].image
            {
                image.set_wide_texel(texel, lanes);
            }
        }
        Ok(Some(found))
    }

    /// An operand's lanes, with zeros for those that it lacks.
    fn operand<const N: usize>(&self, regs: &[Reg], lane: usize) -> [u32; N] {
        std::array::from_fn(|at| regs.get(at).map_or(0, |&reg| self.subgroup.registers.get(reg, lane) as u32))
    }

    /// `None` for a stray element of an array of handles, which reads as zeros and drops writes.
    fn handle(&self, reg: Reg, lane: usize) -> Option<&Handle> {
        let address = Address(self.subgroup.registers.get(reg, lane));
        self.handles(address).get(address.offset()).filter(|_| !address.is_stray())
    }

    fn handles(&self, address: Address) -> &[Handle] {
        match self.device.machine.resource(GlobalId::from_index(address.variable())) {
            Some(Resource::Handles(handles)) => handles,
            _ => &[],
        }
    }
}
