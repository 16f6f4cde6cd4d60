//! The filters, joined in one process. Each step leaves the module as the next filter would read it, so the
//! output has the pipeline's bytes.

use kgen_glsl::{Choice, Glsl};
use kgen_ptx::Ptx;
use kgen_spirv::Spirv;
use kgen_wgsl::Wgsl;
use kiln_flags::TargetFlags;
use kiln_ir::{Failed, Module, Report, Stage, as_pass};
use kiln_passes::backend::{Again, Backend, lower_until, verify_after};
use kiln_passes::{Generated, TargetOptions};
use kparse::GlslStage;

// The flags of every stage.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "kiln")]
pub struct Options {
    #[command(flatten, next_help_heading = "Reading")]
    pub parse: kparse::Options,
    #[command(flatten)]
    pub resolve: kresolve::Options,
    #[command(flatten, next_help_heading = "Differentiating (the first kernel of --entry, or the only one)")]
    pub differentiate: kdiff::Options,
    #[command(flatten, next_help_heading = "Optimising")]
    pub optimize: kopt::Options,
    #[command(flatten, next_help_heading = "Every target")]
    pub target: TargetFlags,
    #[command(flatten, next_help_heading = "SPIR-V")]
    pub spirv: kgen_spirv::Options,
    #[command(flatten, next_help_heading = "WGSL")]
    pub wgsl: kgen_wgsl::Options,
    #[command(flatten)]
    pub split: ksplit_samplers::Options,
    #[command(flatten, next_help_heading = "GLSL")]
    pub glsl: kgen_glsl::Options,
    #[command(flatten, next_help_heading = "PTX")]
    pub ptx: kgen_ptx::Options,
    #[command(flatten, next_help_heading = "Declarations")]
    pub style: kreflect::Style,
}

// The flags that several back ends have, but not all.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Checking")]
pub struct Checks {
    /// Check SPIR-V with spirv-val, and WGSL with naga
    #[arg(long)]
    validate: bool,
    /// Keep source lines in SPIR-V and PTX
    #[arg(short = 'g', long)]
    debug_info: bool,
}

impl Checks {
    pub fn apply(self, mut options: Options) -> Options {
        options.target.validate |= self.validate;
        options.target.debug_info |= self.debug_info;
        options.target.verify_each = options.optimize.verify_each;
        options.share_speed_flags();
        options
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Spirv,
    Wgsl,
    Ptx,
    Glsl,
}

impl Target {
    /// The names of the back end's passes, in their order.
    pub fn passes(self) -> Vec<&'static str> {
        fn names<B: Backend>() -> Vec<&'static str> {
            B::PASSES.iter().map(|pass| pass.name).collect()
        }
        match self {
            Target::Spirv => names::<Spirv>(),
            Target::Wgsl => names::<Wgsl>(),
            Target::Ptx => names::<Ptx>(),
            Target::Glsl => names::<Glsl>(),
        }
    }
}

impl Options {
    /// The same options, with `--verify-each`.
    pub fn verifying_each(&self) -> Options {
        let mut options = self.clone();
        options.optimize.verify_each = true;
        options.target.verify_each = true;
        options
    }

    /// Sets the box of merged invocations, as `--merge` does.
    pub fn force_box(&mut self, copies: [u32; 3]) {
        self.target.merge = Some(copies);
        self.ptx.no_merge_invocations = false;
        self.share_speed_flags();
    }

    /// Gives `--merge` and `--remarks` to the optimiser too, if `--passes` may name a pass for speed.
    pub(crate) fn share_speed_flags(&mut self) {
        if !self.optimize.passes.is_empty() {
            self.optimize.merge = self.target.merge;
            self.optimize.remarks = self.target.remarks;
        }
    }

    /// The one that `--stage` names.
    pub(crate) fn stage(&self) -> Option<Stage> {
        self.parse.stage.map(|stage| match stage {
            GlslStage::Vert => Stage::Vertex,
            GlslStage::Frag => Stage::Fragment,
            GlslStage::Comp => Stage::Compute,
        })
    }

    fn glsl_options(&self) -> kgen_glsl::Options {
        let mut options = self.glsl.clone();
        if let Choice::One { stage, .. } = &mut options.choice {
            *stage = self.stage();
        }
        options
    }

    /// Does nothing without `--wrt`.
    pub fn differentiate(
        &self,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<Option<kdiff::Derivative>, Failed> {
        let kernel = self.differentiate.kernel.as_ref().or(self.optimize.entry.first()).cloned();
        let options = kdiff::Options { kernel, ..self.differentiate.clone() };
        let derivative = as_pass("kdiff", || kdiff::differentiate(module, &options, report))?;
        if derivative.is_some() {
            verify_after("kdiff", module).map_err(|bug| report.fail(&module.sources, bug))?;
            module.compact();
        }
        Ok(derivative)
    }

    /// The optimiser's options, in which `--entry` keeps a kernel's new derivative along with the kernel.
    pub(crate) fn optimizer_options(&self, module: &Module) -> kopt::Options {
        let mut options = self.optimize.clone();
        if let Some(kernel) = options.entry.first().filter(|_| !self.differentiate.wrt.is_empty()) {
            let derivative = format!("{kernel}{}", kdiff::suffix(self.differentiate.mode));
            if module.entry_points().any(|(_, function, _)| function.name == derivative) {
                options.entry.push(derivative);
            }
        }
        options
    }

    pub fn optimize(&self, module: &mut Module, report: &mut Report) -> Result<(), Failed> {
        kopt::optimize(module, &self.optimizer_options(module), report)?;
        if self.optimize != (kopt::Options { level: kopt::Level::O0, ..Default::default() }) {
            // Only a bug of ours could break the module here, and `--verify-each` looks for that.
            module.compact();
        }
        Ok(())
    }

    /// Splits samplers if `target` needs it, and optimises.
    pub(crate) fn prepare(
        &self,
        module: &mut Module,
        target: Target,
        report: &mut Report,
    ) -> Result<(), Failed> {
        self.split_samplers(module, target, report)?;
        self.optimize(module, report)
    }

    /// Does nothing for a target that has combined samplers.
    pub fn split_samplers(
        &self,
        module: &mut Module,
        target: Target,
        report: &mut Report,
    ) -> Result<(), Failed> {
        if target != Target::Wgsl {
            return Ok(());
        }
        ksplit_samplers::split_samplers(module, &self.split, report)?;
        hand_on(module, report)
    }

    pub fn generate(
        &self,
        mut module: Module,
        again: Again,
        target: Target,
        report: &mut Report,
    ) -> Result<Generated, Failed> {
        self.prepare(&mut module, target, report)?;
        let again = &|| {
            let mut module = again()?;
            self.prepare(&mut module, target, &mut Report::default()).ok().map(|()| module)
        };
        match target {
            Target::Spirv => kgen_spirv::generate(module, again, &self.spirv, &self.target, report),
            Target::Wgsl => kgen_wgsl::generate(module, again, &self.wgsl, &self.target, report),
            Target::Ptx => kgen_ptx::generate(module, again, &self.ptx, &self.target, report),
            Target::Glsl => kgen_glsl::generate(module, again, &self.glsl_options(), &self.target, report),
        }
    }

    /// The module as the pass `last` of `target` leaves it.
    pub fn lower_until(
        &self,
        mut module: Module,
        target: Target,
        last: &str,
        report: &mut Report,
    ) -> Result<Module, Failed> {
        self.prepare(&mut module, target, report)?;
        let common = &TargetOptions { verify_each: true, ..self.target.0.clone() };
        match target {
            Target::Spirv => lower_until::<Spirv>(module, last, &self.spirv, common, report),
            Target::Wgsl => lower_until::<Wgsl>(module, last, &self.wgsl, common, report),
            Target::Ptx => lower_until::<Ptx>(module, last, &self.ptx, common, report),
            Target::Glsl => lower_until::<Glsl>(module, last, &self.glsl_options(), common, report),
        }
    }
}

/// What writing a module and reading it back would do.
pub(crate) fn hand_on(module: &mut Module, report: &mut Report) -> Result<(), Failed> {
    report.check()?;
    module.verify().map_err(|error| report.fail(&module.sources, error))?;
    module.compact();
    Ok(())
}
