//! The filters, joined in one process. Each step leaves the module as the next filter would read it, so the
//! output has the pipeline's bytes.

use kiln_ir::{Failed, Module, Report};
use kiln_passes::{Generated, TargetOptions};

// The flags of every stage.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "kiln")]
pub struct Options {
    #[command(flatten, next_help_heading = "Reading")]
    pub parse: kparse::Options,
    #[command(flatten)]
    pub resolve: kresolve::Options,
    #[command(flatten, next_help_heading = "Optimising")]
    pub optimize: kopt::Options,
    #[command(flatten, next_help_heading = "Every target")]
    pub target: TargetOptions,
    #[command(flatten, next_help_heading = "SPIR-V")]
    pub spirv: kgen_spirv::Options,
    #[command(flatten, next_help_heading = "WGSL")]
    pub wgsl: kgen_wgsl::Options,
    #[command(flatten)]
    pub split: ksplit_samplers::Options,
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
        options.target.validate = self.validate;
        options.target.debug_info = self.debug_info;
        options.target.verify_each = options.optimize.verify_each;
        options
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Spirv,
    Wgsl,
    Ptx,
}

impl Options {
    pub fn optimize(&self, module: &mut Module, report: &mut Report) -> Result<(), Failed> {
        kopt::optimize(module, &self.optimize, report)?;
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
        if target == Target::Wgsl {
            ksplit_samplers::split_samplers(module, &self.split, report)?;
            hand_on(module, report)?;
        }
        self.optimize(module, report)
    }

    pub fn generate(
        &self,
        mut module: Module,
        target: Target,
        report: &mut Report,
    ) -> Result<Generated, Failed> {
        self.prepare(&mut module, target, report)?;
        match target {
            Target::Spirv => kgen_spirv::generate(module, &self.spirv, &self.target, report),
            Target::Wgsl => kgen_wgsl::generate(module, &self.wgsl, &self.target, report),
            Target::Ptx => kgen_ptx::generate(module, &self.ptx, &self.target, report),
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
