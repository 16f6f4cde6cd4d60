//! Launches on a caller's own arrays, as a binding makes them.
//!
//! A [`Kernel`] keeps a program for each *case* that it has met: a device, and the way in which the arguments lie in
//! memory. On CUDA a launch is queued on the caller's stream if it can be. Otherwise it is a [`Job`], which copies
//! what is not on the device, and waits.

mod arguments;
mod fit;
mod memory;
mod placement;
mod queued;
mod signature;
mod waited;

use std::sync::{Arc, PoisonError, RwLock};

use kiln_ir::reflect::Pipe;
use kiln_ir::{Failed, GlobalId, Module, Name, Op, Report, Stage, Symbol};
use kiln_passes::PrintMode;
use kiln_passes::lower::{BufferPlace, place_buffers};
use kiln_passes::optimize::{Level, Setting, resolve_overrides};

pub use self::arguments::{Argument, Arguments, Block, Pointee, PointeeAccess, TextureArgument};
pub use self::fit::{Fit, fit, holds, only_scalar};
pub use self::memory::Memory;
pub use self::queued::{QueuedKernel, Stream};
pub use self::signature::{Parameter, Signature, Target, Usage};
pub use self::waited::{Purpose, Ran, Run};
use crate::error::{self, Result};
use crate::interface::Interface;
use crate::{Device, DeviceKind, Job, Program, runner};

/// One compute entry point, or several that run together as a graph of pipes.
pub struct Kernel {
    pub signature: Signature,
    /// With only the functions that run, and no overrides.
    module: Module,
    /// For each resource, but the later buffers of an array.
    globals: Vec<GlobalId>,
    interface: Interface,
    /// In the order of the caller's names.
    entries: Vec<usize>,
    settings: Settings,
    /// Whether the host has to read what it prints or asserts.
    prints: bool,
    programs: Cache<waited::Case, Program>,
    queued: Cache<queued::Case, QueuedKernel>,
}

/// How a kernel is compiled and run.
#[derive(Clone, Default)]
pub struct Settings {
    pub options: kiln::Options,
    /// It has no data and no steps.
    pub job: Job,
    /// Whether the interpreter, too, runs optimised code. The optimiser may remove the very access that is at fault.
    pub optimizes_everywhere: bool,
    /// The buffers that a derivative has added. Their members have namesakes in the buffers that they are gradients of.
    pub gradients: Vec<Name>,
}

impl Kernel {
    pub fn new(mut module: Module, names: &[&str], mut settings: Settings) -> Result<Kernel> {
        if let Some(array) = module.globals.values().find(|global| is_open_buffer_array(&module, global.ty)) {
            let message = format!(
                "`{}` is an array of buffers with no length, which a kernel cannot be given",
                array.name
            );
            return Err(error::unsupported(message).at(array.span));
        }
        let pipes = Pipe::list(&module);
        let launches = names.iter().fold(Job::default(), |job, name| job.launch(name, [1; 3]));
        runner::drop_idle_overrides(&mut module, &launches)?;
        resolve_overrides(&mut module, |_, _| Setting::Default)?;

        let is_launched = |name: &str, stage| stage == Stage::Compute && names.contains(&name);
        let launched =
            module.entry_points().filter(|(_, function, entry)| is_launched(&function.name, entry.stage));
        let functions = module.callees_first(launched.map(|(id, ..)| id));
        module.retain(|symbol| !matches!(symbol, Symbol::Function(id) if !functions.contains(&id)));

        let interface = Interface::new(&module, &launches)?;
        let entries: Vec<usize> = names
            .iter()
            .map(|name| interface.entry_named(Stage::Compute, Some(name)))
            .collect::<Result<_>>()?;
        settings.job.dataflow = entries.len() > 1;
        Ok(Kernel {
            signature: Signature::new(&module, &interface, &entries, &pipes, &settings.gradients)?,
            globals: module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect(),
            prints: settings.options.target.print == PrintMode::Buffer
                && module.has_op(|op| matches!(op, Op::Print(_) | Op::Assert(_))),
            module,
            interface,
            entries,
            settings,
            programs: Cache::default(),
            queued: Cache::default(),
        })
    }

    /// Of the entry point at this position among the names.
    pub fn workgroup_size(&self, entry: usize) -> [u32; 3] {
        self.interface.entry(self.entries[entry]).workgroup_size
    }

    /// Compiles for `job`, after `change` has had its way with the placed module.
    fn compile(
        &self,
        (device, job): (&Device, &Job),
        places: &[(usize, BufferPlace)],
        change: impl FnOnce(&mut Module) -> Result<()>,
        report: &mut Report,
    ) -> Result<Program, Failed> {
        let mut module = self.module.clone();
        let places: Vec<_> =
            places.iter().map(|&(resource, place)| (self.globals[resource], place)).collect();
        let placed = if places.is_empty() { Ok(()) } else { place_buffers(&mut module, &places) };
        placed
            .and_then(|()| change(&mut module))
            .and_then(|()| module.verify())
            .map_err(|error| report.fail(&self.module.sources, error))?;
        module.compact();
        let mut options = self.settings.options.clone();
        if device.kind() == DeviceKind::Cpu && !job.profile && !self.settings.optimizes_everywhere {
            options.optimize.level = Level::O0;
        }
        device.compile(module, &options, job, report)
    }
}

fn is_open_buffer_array(module: &Module, ty: kiln_ir::Type) -> bool {
    module.types.buffer_array_block(ty).is_some() && module.types.part_count(ty).is_none()
}

/// What has been compiled, by its case. There are few, and the first is the usual one.
struct Cache<Case, Code>(RwLock<Vec<(Case, Arc<Code>)>>);

impl<Case, Code> Default for Cache<Case, Code> {
    fn default() -> Self {
        Cache(RwLock::default())
    }
}

impl<Case: PartialEq, Code> Cache<Case, Code> {
    /// A case for each offset and length of some view could otherwise fill the memory.
    const MOST_CASES: usize = 64;

    fn find(&self, case: &Case) -> Option<Arc<Code>> {
        let cases = self.0.read().unwrap_or_else(PoisonError::into_inner);
        cases.iter().find(|(known, _)| known == case).map(|(_, code)| code.clone())
    }

    /// Two threads may both compile a new case, so that none waits for another.
    fn get(
        &self,
        case: Case,
        compile: impl FnOnce(&Case) -> Result<Code, Failed>,
    ) -> Result<Arc<Code>, Failed> {
        if let Some(code) = self.find(&case) {
            return Ok(code);
        }
        let code = Arc::new(compile(&case)?);
        let mut cases = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if cases.len() == Self::MOST_CASES {
            cases.remove(Self::MOST_CASES / 2);
        }
        cases.push((case, code.clone()));
        Ok(code)
    }
}
