//! The host's view of the interpreter: resources, pipes and launches.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kiln_ir::codes::*;
use kiln_ir::reflect::{self, MAX_PIPE_CAPACITY, Printed};
use kiln_ir::{
    ConstId, Diagnostic, Dimension, EntryPoint, FuncId, GlobalId, Id, Module, OverrideId, OverrideKind,
    PipeId, SideTable, Space, Stage, Texture, TextureClass, Type, TypeKind, Value,
};

use crate::compile::{Instrumentation, compile, extent};
use crate::program::{Address, Program};
use crate::state::{Kernel, Mask, Queue};
use crate::{Image, Profile, Sampler, schedule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// A power of two, up to 128.
    pub subgroup_size: u32,
    /// How many steps one workgroup may take. A step is about one op by one invocation.
    pub step_budget: u64,
    /// Out of range, a read gives zero and a write is dropped; otherwise each is a fault.
    pub safe_bounds: bool,
    /// Let races and reads of unwritten workgroup memory pass.
    pub ignore_races: bool,
    /// Count what kernels would cost on a GPU, for [`Machine::take_profile`]. Subgroups should have 32 lanes.
    pub profile: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            subgroup_size: 32,
            step_budget: 1_000_000_000,
            safe_bounds: false,
            ignore_races: false,
            profile: false,
        }
    }
}

/// What the host binds to a global.
#[derive(Clone, Debug, PartialEq)]
pub enum Resource {
    /// A storage buffer, a uniform buffer or push constants.
    Buffer(Vec<u8>),
    /// One for each element of an array of textures or samplers, or else just one.
    Handles(Vec<Handle>),
}

/// A texture, a sampler or both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Handle {
    pub image: Option<Image>,
    pub sampler: Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub entry: FuncId,
    pub workgroups: [u32; 3],
}

/// What a launch printed, and what stopped it early. Buffers keep what was written until then.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub printed: Printed,
    pub fault: Option<Diagnostic>,
}

/// Runs the entry points of one module. Resources and the contents of pipes last from launch to launch.
pub struct Machine {
    pub(crate) module: Module,
    pub(crate) options: Options,
    resources: SideTable<GlobalId, Option<Resource>>,
    /// For each global, the one whose resource it uses: itself, unless it is an alias.
    owners: Vec<GlobalId>,
    pub(crate) pipes: Vec<reflect::Pipe>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) overrides: OverrideValues,
    programs: SideTable<FuncId, Option<Arc<Program>>>,
    pub(crate) profile: Profile,
    /// Another thread sets this to end a launch early.
    pub interrupt: Option<Arc<AtomicBool>>,
}

/// Each override's default, or the override without one that it depends on.
pub(crate) type OverrideValues = Vec<Result<ConstId, OverrideId>>;

pub(crate) fn check_subgroup_size(size: u32) -> Result<(), Diagnostic> {
    if !size.is_power_of_two() || size > Mask::BITS {
        return Err(Diagnostic::error(
            E0880,
            format!("a subgroup size is a power of two up to 128, not {size}"),
        ));
    }
    Ok(())
}

impl Machine {
    /// `module` must pass the verifier. Its overrides take their defaults.
    pub fn new(module: &Module, options: Options) -> Result<Machine, Diagnostic> {
        check_subgroup_size(options.subgroup_size)?;
        let mut module = module.clone();
        // This gives arrays their room. A size that it refuses is reported by the launch that needs it.
        _ = kiln_ir::resolve_overrides(&mut module, |module, id| {
            match module.overrides[id].kind.operands() {
                [] => kiln_ir::Setting::Keep,
                _ => kiln_ir::Setting::Default,
            }
        });
        let pipes = reflect::Pipe::list(&module);
        Ok(Machine {
            overrides: evaluate_overrides(&mut module),
            queues: pipes.iter().map(Queue::new).collect(),
            owners: module.globals.ids().collect(),
            module,
            options,
            pipes,
            resources: SideTable::default(),
            programs: SideTable::default(),
            profile: Profile::default(),
            interrupt: None,
        })
    }

    /// Gives `global`, and so each of its aliases, a resource.
    pub fn bind(&mut self, global: GlobalId, resource: Resource) {
        let owner = self.owner(global.index());
        self.resources[owner] = Some(resource);
    }

    /// From now on `global` is another name for the resource of `other`, and races are found across the two.
    /// Both should be [aliased](kiln_ir::Qualifiers::aliased), or the optimiser may have taken them to be apart.
    pub fn alias(&mut self, global: GlobalId, other: GlobalId) {
        let (old, new) = (self.owner(global.index()), self.owner(other.index()));
        for owner in self.owners.iter_mut().filter(|owner| **owner == old) {
            *owner = new;
        }
    }

    #[inline]
    pub fn resource(&self, global: GlobalId) -> Option<&Resource> {
        self.resources[self.owner(global.index())].as_ref()
    }

    #[inline]
    pub fn resource_mut(&mut self, global: GlobalId) -> Option<&mut Resource> {
        let owner = self.owner(global.index());
        self.resources[owner].as_mut()
    }

    /// What a kernel takes for the address of a storage buffer. It lasts when the buffer is bound anew.
    pub fn address(&self, global: GlobalId) -> u64 {
        Address::new(global.index(), 0).on_device()
    }

    #[inline]
    pub(crate) fn owner(&self, global: usize) -> GlobalId {
        self.owners[global]
    }

    /// Makes room for at least this many elements.
    pub fn set_capacity(&mut self, pipe: PipeId, capacity: u32) {
        self.queues[pipe.index()].capacity = capacity.min(MAX_PIPE_CAPACITY).next_power_of_two();
    }

    /// Writes elements to a pipe, whatever its capacity.
    pub fn feed(&mut self, pipe: PipeId, elements: &[u8]) {
        let queue = &mut self.queues[pipe.index()];
        elements.chunks_exact(queue.stride.max(1)).for_each(|element| queue.push(element));
    }

    /// Takes all that a pipe holds.
    pub fn drain(&mut self, pipe: PipeId) -> Vec<u8> {
        self.queues[pipe.index()].drain()
    }

    pub fn pipe_len(&self, pipe: PipeId) -> usize {
        self.queues[pipe.index()].len()
    }

    /// The counts of the launches since the last call.
    pub fn take_profile(&mut self) -> Profile {
        std::mem::take(&mut self.profile)
    }

    /// Runs one kernel to its end.
    pub fn launch(&mut self, launch: Launch) -> Outcome {
        self.run(&[launch], false)
    }

    /// Runs kernels side by side until all have ended. The host takes whatever they write to it at once, so those
    /// pipes never fill.
    pub fn run_together(&mut self, launches: &[Launch]) -> Outcome {
        self.run(launches, true)
    }

    fn run(&mut self, launches: &[Launch], together: bool) -> Outcome {
        let mut invocations = 0;
        match launches
            .iter()
            .map(|&launch| self.prepare(launch, &mut invocations))
            .collect::<Result<Vec<_>, _>>()
        {
            Ok(kernels) => schedule::run(self, &kernels, together),
            Err(error) => Outcome { printed: Printed::default(), fault: Some(error) },
        }
    }

    /// `invocations` counts those of all the kernels that will run together, which gives each its own number.
    fn prepare(&mut self, launch: Launch, invocations: &mut u32) -> Result<Kernel, Diagnostic> {
        let program = self.program(launch.entry, Stage::Compute)?;
        let first = *invocations;
        let merged = self.module.functions[launch.entry].entry.as_ref().and_then(EntryPoint::merged);
        let workgroups = merged.map_or(launch.workgroups, |merged| merged.blocks(launch.workgroups));
        let count = workgroups.into_iter().try_fold(program.invocations(), u32::checked_mul);
        *invocations = count.and_then(|count| count.checked_add(first)).ok_or_else(|| {
            let [x, y, z] = launch.workgroups;
            let message =
                format!("{x} x {y} x {z} workgroups of `{}` are too many for the interpreter", program.name);
            Diagnostic::error(E0881, message).note("it runs fewer than 2^32 invocations at a time")
        })?;
        Ok(Kernel {
            program,
            workgroups,
            workgroup_count: launch.workgroups,
            invocations: first..*invocations,
        })
    }

    /// The code of an entry point of this stage, if all that it uses is bound.
    pub(crate) fn program(&mut self, entry: FuncId, stage: Stage) -> Result<Arc<Program>, Diagnostic> {
        let function = &self.module.functions[entry];
        if function.entry.as_ref().is_none_or(|entry| entry.stage != stage) {
            let message = format!("`{}` is no {} entry", function.name, stage.name());
            return Err(Diagnostic::error(E0880, message).at(function.span));
        }
        let is_profiled = self.options.profile && stage == Stage::Compute;
        let instrumentation = if is_profiled { Instrumentation::Probes } else { Instrumentation::None };
        let program = match &self.programs[entry] {
            Some(program) => program.clone(),
            None => Arc::new(compile(&self.module, &self.overrides, entry, instrumentation)?),
        };
        self.programs[entry] = Some(program.clone());
        program.resources.iter().try_for_each(|&global| self.check_resource(global))?;
        Ok(program)
    }

    fn check_resource(&self, id: GlobalId) -> Result<(), Diagnostic> {
        let global = &self.module.globals[id];
        let needed = extent(&self.module, &self.overrides, global.ty)?;
        let flaw = match (self.resource(id), global.space) {
            (Some(Resource::Handles(handles)), Space::Handle) => self.flaw_in_handles(global.ty, handles),
            (Some(Resource::Buffer(bytes)), space) if space.is_buffer() => match bytes.len() as u64 {
                size if size < needed => Some(format!("has {size} bytes, but its type takes {needed}")),
                size if size > u32::MAX.into() => Some("is 4 GiB or larger".into()),
                _ => None,
            },
            (Some(_), _) => Some("is bound to a resource of another kind".into()),
            (None, _) => Some("is not bound".into()),
        };
        flaw.map_or(Ok(()), |flaw| {
            Err(Diagnostic::error(E0882, format!("`{}` {flaw}", global.name)).at(global.span))
        })
    }

    fn flaw_in_handles(&self, mut ty: Type, handles: &[Handle]) -> Option<String> {
        let types = &self.module.types;
        let needed = types.leaves(ty);
        if (handles.len() as u64) < needed {
            return Some(format!("has {needed} elements, but only {} are bound", handles.len()));
        }
        while let TypeKind::Array { element, .. } = types.kind(ty) {
            ty = element;
        }
        let texture = types.as_texture(ty)?;
        handles.iter().find_map(|handle| {
            handle.image.as_ref().map_or(Some("has no image".into()), |image| flaw_in_image(texture, image))
        })
    }
}

fn flaw_in_image(texture: Texture, image: &Image) -> Option<String> {
    let is_whole = !image.levels.is_empty()
        && image.size.iter().chain([&image.layers, &image.samples]).all(|&count| count > 0)
        && image.levels.iter().enumerate().all(|(level, bytes)| bytes.len() == image.level_bytes(level));
    let format = image.format.name();
    match texture.class {
        _ if !is_whole => Some("has an image whose texels do not match its size".into()),
        TextureClass::Storage(.., Some(declared)) if declared != image.format => {
            Some(format!("is declared {}, but its image is {format}", declared.name()))
        }
        _ if image.format.scalar() != texture.scalar() => {
            Some(format!("holds {}, but its image is {format}", texture.scalar().name()))
        }
        _ if texture.dimension == Dimension::Cube && !image.layers.is_multiple_of(6) => {
            Some(format!("needs six layers for each cube, but its image has {}", image.layers))
        }
        _ => None,
    }
}

fn evaluate_overrides(module: &mut Module) -> OverrideValues {
    let mut values = OverrideValues::new();
    for id in module.overrides.ids() {
        let constant = |value: &Value| match *value {
            Value::Override(earlier) => values[earlier.index()],
            value => value.as_const().ok_or(id),
        };
        let kiln_ir::Override { ty, kind, .. } = module.overrides[id].clone();
        let value = match kind {
            OverrideKind::Derived(op, args) => {
                args.iter().map(constant).collect::<Result<Vec<_>, _>>().map(|args| {
                    // Only an index out of range keeps a pure op from folding.
                    module.fold(op, &args, ty).unwrap_or_else(|| module.const_zero(ty))
                })
            }
            kind => kind.operands().first().map_or(Err(id), constant),
        };
        values.push(value);
    }
    values
}
