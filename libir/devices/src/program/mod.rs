//! Compiling a module for a device, and running jobs with the result.

mod any_driver;

use kiln_ir::reflect::{Line, Reflection};
use kiln_ir::{Diagnostic, Failed, Module, Report, Sources};
use kiln_passes::PrintMode;

pub(crate) use self::any_driver::AnyDriver;
use crate::device::{Device, DeviceKind, Held};
use crate::error;
use crate::interface::Interface;
use crate::job::Job;
use crate::machine::Machine;
use crate::machine::cpu::{self, Cpu};
use crate::machine::gpu::Described;
use crate::profile::Profiler;
use crate::runner::{self, Outcome, Plan};

/// A module, compiled for one device.
pub struct Program {
    pub(crate) device: Device,
    pub(crate) interface: Interface,
    pub(crate) code: Code,
    plan: Plan,
    sources: Sources,
}

pub(crate) enum Code {
    Interpreted { module: Box<Module>, print: PrintMode, profiler: Option<Box<Profiler>> },
    Loaded(Held, Box<Described>),
}

impl Device {
    /// Compiles `module`, and runs `job` with it.
    pub fn run(
        &self,
        module: Module,
        options: &kiln::Options,
        job: &Job,
        print: &mut dyn FnMut(&Line),
        report: &mut Report,
    ) -> Result<Outcome, Failed> {
        let job = &*crate::opengl_inputs::complete(job, &module);
        self.compile(module, options, job, report)?.run(job, print, report)
    }

    /// Optimises and compiles `module` as `options` say, with what the device needs changed. The program runs `job`, and
    /// any other that differs only in its data, its results and its counts of workgroups.
    pub fn compile(
        &self,
        mut module: Module,
        options: &kiln::Options,
        job: &Job,
        report: &mut Report,
    ) -> Result<Program, Failed> {
        let sources = module.sources.clone();
        runner::add_full_screen_triangle(&mut module, job);
        let interface = self
            .check(job)
            .and_then(|()| runner::keep_prints_of_pixel(&mut module, job))
            .and_then(|()| runner::drop_idle_overrides(&mut module, job))
            .and_then(|()| self.fit(&mut module, job))
            .map_err(|error| report.fail(&sources, error))?;
        let plan = Plan::new(job, &interface).map_err(|error| report.fail_with(error))?;
        let request = Request { module, options, job, interface: &interface, plan: &plan, report };
        let code = if self.kind() == DeviceKind::Cpu { request.interpret() } else { request.load(self) };
        let code = code?.map_err(|error| report.fail(&sources, error))?;
        Ok(Program { device: self.clone(), interface, code, plan, sources })
    }

    /// The interface of `module`. Workgroup memory that only dead code names must not count against the device.
    fn fit(&self, module: &mut Module, job: &Job) -> error::Result<Interface> {
        use kiln_passes::optimize::{Pass, clean_up, run_passes};
        let interface = Interface::new(module, job)?;
        if interface
            .workgroup_memory_bytes
            .iter()
            .all(|&bytes| bytes <= self.properties().workgroup_memory_bytes)
        {
            return Ok(interface);
        }
        run_passes(module, &[Pass::InlineCalls]);
        clean_up(module);
        Interface::new(module, job)
    }

    fn check(&self, job: &Job) -> Result<(), Diagnostic> {
        use DeviceKind::*;
        let (kind, name) = (self.kind(), self.kind().name());
        if job.code.is_some() && kind == Cpu {
            return Err(error::bad_request("the cpu device runs no generated code")
                .help("name a device for `--code`"));
        }
        if job.profile && kind != Cpu {
            return Err(error::bad_request(format!("`--profile` counts on the cpu device, not on {name}")));
        }
        if !job.links.is_empty() && !matches!(kind, Cuda | OpenCl) {
            let error = error::unsupported(format!("the {name} device has no linker for `--link`"));
            return Err(error
                .help("use cuda or opencl; source files that are given together are linked on any device"));
        }
        if job.draw.is_some() && matches!(kind, Cuda | OpenCl) {
            return Err(crate::driver::cannot_draw(name));
        }
        let shares_memory = job.bindings.iter().any(|(_, data)| matches!(data, crate::Data::Same(_)));
        if shares_memory && kind == WebGpu {
            return Err(error::unsupported(
                "WebGPU cannot bind one buffer to two resources, as `same:` asks",
            ));
        }
        let Some(size) = job.subgroup_size else { return Ok(()) };
        let error = error::unsupported(format!("the {name} device has no subgroups of {size}"));
        match &self.properties().subgroup_sizes {
            Some(sizes) if sizes.contains(&size) && size.is_power_of_two() => Ok(()),
            Some(sizes) if sizes.start() == sizes.end() => {
                Err(error.note(format!("its size is {}", sizes.start())))
            }
            Some(sizes) => {
                Err(error.note(format!("it has the powers of two from {} to {}", sizes.start(), sizes.end())))
            }
            None => Err(error.note("its driver chooses the size")),
        }
    }
}

impl Program {
    /// `print` gets each line and each failed assert, in order, as its launch ends. It must not use the device.
    pub fn run(
        &self,
        job: &Job,
        print: &mut dyn FnMut(&Line),
        report: &mut Report,
    ) -> Result<Outcome, Failed> {
        let Program { device, interface, plan, .. } = self;
        let mut run = |machine: &mut dyn Machine| {
            runner::run(machine, device.properties(), interface, job, plan, print, report)
        };
        let outcome = match &self.code {
            Code::Interpreted { module, print, profiler } => {
                Cpu::new(module, interface, job, *print, profiler.as_deref().cloned())
                    .and_then(|mut cpu| run(&mut cpu))
            }
            Code::Loaded(program, described) => program
                .with(|driver, program| driver.with_machine((program, described), interface, job, &mut run)),
        };
        outcome.map_err(|error| report.fail(&self.sources, error))
    }
}

/// What one compilation is given.
struct Request<'a> {
    module: Module,
    options: &'a kiln::Options,
    job: &'a Job,
    interface: &'a Interface,
    plan: &'a Plan,
    report: &'a mut Report,
}

/// The outer error is the compiler's, and already in the report.
type Compiled = Result<error::Result<Code>, Failed>;

impl Request<'_> {
    fn interpret(mut self) -> Compiled {
        let mut profiler = None;
        if self.job.profile {
            self.plan.trim(&mut self.module);
            self.interface.close_buffer_arrays(&mut self.module);
            profiler =
                Some(Box::new(Profiler::lower(&mut self.module, self.options, self.job, self.report)?));
        } else {
            self.options.optimize(&mut self.module, self.report)?;
        }
        let checked = profiler.as_ref().map_or(Ok(()), |profiler| profiler.check_resources(self.interface));
        if let Err(error) = checked.and_then(|()| cpu::prepare(&mut self.module, self.interface, self.job)) {
            return Ok(Err(error));
        }
        if self.job.draw.is_some() {
            cpu::prepare_to_draw(&mut self.module, self.options);
        }
        Ok(Ok(Code::Interpreted {
            module: Box::new(self.module),
            print: self.options.target.print,
            profiler,
        }))
    }

    fn load(mut self, device: &Device) -> Compiled {
        // Code from elsewhere was made from the whole module.
        if self.job.code.is_none() {
            self.plan.trim(&mut self.module);
        }
        let mut options = self.options.clone();
        let configured = device.with_driver(|driver| {
            Ok((driver.configure(&mut options, self.job), driver.binds_buffer_arrays()))
        });
        let (target, binds_buffer_arrays) = match configured {
            Ok(configured) => configured,
            Err(error) => return Ok(Err(error)),
        };
        if !binds_buffer_arrays && self.job.code.is_none() && self.module.has_buffer_arrays() {
            self.interface.close_buffer_arrays(&mut self.module);
            // WGSL gives each buffer a binding, which must be free.
            let bindings = self.module.globals.values().filter_map(|global| global.binding);
            options.wgsl.array_binding_step =
                options.wgsl.array_binding_step.or(bindings.map(|at| at.binding.saturating_add(1)).max());
        }
        let imports = self.module.functions.values().filter(|function| function.body.is_none());
        let imports: Vec<_> =
            imports.filter_map(|function| Some((function.span, function.link_name.clone()?))).collect();
        let again = || Some(self.module.clone());
        let mut generated = options.generate(self.module.clone(), &again, target, self.report)?;
        if self.job.code.is_some() {
            options.split_samplers(&mut self.module, target, self.report)?;
            let restored = self
                .interface
                .restore_dropped_resources(&mut generated.reflection, &Reflection::new(&self.module));
            restored.map_err(|error| self.report.fail(&self.module.sources, error))?;
        }
        let loaded = Held::new(device, |driver| driver.load(generated, self.interface, self.job, &options));
        // Not every linker says which symbol it misses.
        let note = |error: Diagnostic, (span, symbol)| {
            error.note_at(
                span,
                format!("`{symbol}` needs exactly one definition, from `--link` or the device"),
            )
        };
        Ok(match loaded {
            Ok((program, described)) => Ok(Code::Loaded(program, Box::new(described))),
            Err(error) => Err(imports.into_iter().fold(error, note)),
        })
    }
}
