//! `--profile`: the interpreter runs the IR that the PTX back end would print, and counts what a GPU would do.

mod assembler;
mod table;
mod warp_ops;

use std::cell::RefCell;

use indexmap::IndexMap;
use kgen_ptx::Ptx;
use kiln_interp::Profile;
use kiln_ir::reflect::{Entry, Reflection};
use kiln_ir::{Failed, Module, Name, Report, Role, Sources, Space};
use kiln_passes::PrintMode;
use kiln_passes::backend::{self, Backend};

use crate::error::{self, Result};
use crate::interface::{Interface, Origin, find_entry};
use crate::job::Job;
pub use table::{KernelCounts, LineCounts};
use warp_ops::Emulation;

/// It has asynchronous copies, and none of the later instructions whose requests are not counted.
const DEFAULT_ARCH: &str = "sm_80";

/// Knows which version of a kernel a GPU would run, and keeps the counts of each.
#[derive(Clone)]
pub struct Profiler {
    /// Of the PTX.
    reflection: Reflection,
    /// The function behind each symbol.
    functions: IndexMap<Name, Name>,
    always_merged: bool,
    emulation: Emulation,
    /// By symbol, in the order of their first launches.
    kernels: IndexMap<Name, KernelProfile>,
}

/// All the launches of one version of a kernel.
#[derive(Clone, Default)]
struct KernelProfile {
    name: Name,
    blocks: u64,
    threads_per_block: u32,
    /// The invocations that each thread runs.
    merged_invocations: u32,
    counts: Profile,
}

impl Profiler {
    /// Takes `module` through the optimiser and all the passes of the PTX back end.
    pub fn lower(
        module: &mut Module,
        options: &kiln::Options,
        job: &Job,
        report: &mut Report,
    ) -> Result<Profiler, Failed> {
        let mut options = options.clone();
        // The counts are for the kernel's own work, and one that prints is never merged.
        options.target.print = PrintMode::Off;
        if !job.keep_arch {
            options.ptx.arch = DEFAULT_ARCH.parse().expect("a known architecture");
        }
        crate::driver::cuda::set_surface_formats(&mut options, job);
        options.optimize(module, report)?;

        let printed = RefCell::new(None);
        let print = |lowered: &Module, job: backend::Job<Ptx>| {
            let generated = Ptx::print(lowered, job)?;
            let symbols = generated.reflection.entry_points.iter().map(|entry| entry.symbol.clone());
            let names = lowered.entry_points().map(|(_, function, _)| function.name.clone());
            printed.replace(Some((lowered.clone(), symbols.zip(names).collect())));
            Ok(generated)
        };
        let again = || Some(module.clone());
        let generated = backend::generate_with::<Ptx>(
            module.clone(),
            &again,
            &options.ptx,
            &options.target,
            report,
            &print,
        )?;
        let (lowered, functions) = printed.into_inner().expect("the code has been printed");
        *module = lowered;
        assembler::join_workgroup_accesses(module);
        Ok(Profiler {
            reflection: generated.reflection,
            functions,
            always_merged: job.always_merged,
            emulation: Emulation::mark(module),
            kernels: IndexMap::new(),
        })
    }

    /// Refuses the resources that the back end has put in place of the source's, which only a device is given.
    pub fn check_resources(&self, interface: &Interface) -> Result<()> {
        for (resource, origin) in self.reflection.resources.iter().zip(interface.origins(&self.reflection)?) {
            let what = match (&resource.role, origin) {
                (Role::PipeRing(name), _) => format!("the pipe `{name}`"),
                (_, Origin::Source(source, _))
                    if interface.resource(source).space == Space::Handle
                        && resource.space != Space::Handle =>
                {
                    format!("`{}`, a texture that PTX holds in a buffer", interface.resource(source).name)
                }
                _ => continue,
            };
            return Err(error::unsupported(format!("`--profile` cannot run a kernel with {what}")));
        }
        Ok(())
    }

    /// The function that runs a launch of `source`.
    pub fn function(&self, source: &Entry, workgroups: [u32; 3]) -> Result<&Name> {
        Ok(&self.functions[&self.version(source, workgroups)?.symbol])
    }

    fn version(&self, source: &Entry, workgroups: [u32; 3]) -> Result<&Entry> {
        let entry = find_entry(&self.reflection, source).ok_or_else(|| error::dropped_entry(&source.name))?;
        Ok(if self.always_merged { entry } else { entry.version_for(workgroups) })
    }

    /// Adds the counts of one launch.
    pub fn record(&mut self, source: &Entry, workgroups: [u32; 3], counts: Profile) -> Result<()> {
        let version = self.version(source, workgroups)?;
        let blocks: u64 = version.grid(workgroups).into_iter().map(u64::from).product();
        let (block, workgroups_per_block) = match &version.kernel {
            Some(kernel) => (kernel.block, kernel.workgroups_per_block),
            None => (source.workgroup_size, [1; 3]),
        };
        let threads_per_block: u32 = block.into_iter().product();
        let invocations: u32 = source.workgroup_size.into_iter().chain(workgroups_per_block).product();

        let kernel = self.kernels.entry(version.symbol.clone()).or_insert_with(|| KernelProfile {
            name: source.name.clone(),
            threads_per_block,
            merged_invocations: invocations / threads_per_block,
            ..KernelProfile::default()
        });
        kernel.blocks += blocks;
        for (span, counts) in counts {
            let (span, counts) = self.emulation.unmask(span, counts);
            *kernel.counts.entry(span).or_default() += counts;
        }
        Ok(())
    }

    /// The counts of each kernel that has run.
    pub fn counts(&self, sources: &Sources) -> Vec<KernelCounts> {
        self.kernels.values().map(|kernel| table::by_line(kernel, sources)).collect()
    }
}
