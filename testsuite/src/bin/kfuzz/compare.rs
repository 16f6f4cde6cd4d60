//! The ways to run one program. Each must give what the interpreter gives for the module as it was read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use clap::{Parser, ValueEnum};
use kiln::Target;
use kiln_ir::Module;
use kiln_passes::optimize::{self, Level};
use kiln_testsuite::judges;
use krun::{Device, DeviceKind, DeviceOptions};

use crate::case::{self, Case, Results};
use crate::program::{Language, Layout, Recipe};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Comparison {
    /// The interpreter after each pass of -O2
    Passes,
    /// The interpreter at -O1 and -O2, and with every call inlined and arrays in registers
    Levels,
    /// The interpreter on the same program in the other language
    Languages,
    /// The interpreter on our SPIR-V, read back
    Spirv,
    /// The interpreter on our WGSL, read back
    Wgsl,
    /// This and the next three: the device
    Vulkan,
    Webgpu,
    Opencl,
    Cuda,
    /// The original WGSL, compiled by wgpu alone
    Wgpu,
    /// No run: spirv-val and ptxas must take our output, and spirv-val what naga makes of our WGSL
    Judges,
    /// No run: Tint must take our WGSL
    Tint,
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub struct Failure {
    /// `None` if the program did not compile, or did not run on the interpreter.
    pub comparison: Option<Comparison>,
    /// Its first line says what kind of failure it is.
    pub message: String,
}

impl Failure {
    pub fn source(&self) -> String {
        self.comparison.map_or("reference".into(), |comparison| comparison.to_string())
    }

    /// The same for the failures that are likely to have one cause.
    pub fn kind(&self) -> String {
        let first_line = self.message.lines().next().unwrap_or_default();
        let unquoted = first_line.split(['`', '\'']).step_by(2).flat_map(str::chars);
        format!(
            "{}: {}",
            self.source(),
            unquoted.filter(|letter| !letter.is_ascii_digit()).take(72).collect::<String>()
        )
    }
}

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// From now on a panic in a comparison is a failure like any other.
pub fn record_panics() {
    panic::set_hook(Box::new(|info| LAST_PANIC.set(info.to_string())));
}

fn catching<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(LAST_PANIC.take()))
}

/// One thread's devices, each opened at its first use, and its parsed flags.
pub struct Bench {
    levels: Vec<String>,
    devices: HashMap<&'static str, Device>,
    options: HashMap<String, kiln::Options>,
}

impl Bench {
    pub fn new(levels: &[String]) -> Bench {
        Bench { levels: levels.to_vec(), devices: HashMap::new(), options: HashMap::new() }
    }

    /// One outcome for each comparison that applies to the program.
    pub fn check(&mut self, recipe: &Recipe, comparisons: &[Comparison]) -> Vec<Result<Comparison, Failure>> {
        let reference = catching(|| {
            let case = Case::new(recipe)?;
            Ok((self.interpret(&case, case.module.clone())?, case))
        });
        let (expected, case) = match reference {
            Ok(reference) => reference,
            Err(message) => return vec![Err(Failure { comparison: None, message })],
        };
        let applies = |comparison: &&Comparison| match comparison {
            Comparison::Languages => {
                recipe.language == Language::Nzsl && case.program.plan.layout == Layout::Std430
            }
            Comparison::Wgpu => recipe.language == Language::Wgsl,
            Comparison::Tint => !case.program.text.contains("64("),
            _ => true,
        };
        let outcome = |&comparison: &Comparison| match catching(|| {
            self.compare(comparison, recipe, &case, &expected)
        }) {
            Ok(()) => Ok(comparison),
            Err(message) => Err(Failure { comparison: Some(comparison), message }),
        };
        comparisons.iter().filter(applies).map(outcome).collect()
    }

    fn compare(
        &mut self,
        comparison: Comparison,
        recipe: &Recipe,
        case: &Case,
        expected: &Results,
    ) -> Result<(), String> {
        match comparison {
            Comparison::Passes => self.after_each_pass(case, expected),
            Comparison::Levels => self.at_each_level(case, expected),
            Comparison::Languages => {
                let other = Case::new(&Recipe { language: Language::Wgsl, ..recipe.clone() })?;
                let found = self.interpret(case, other.module)?;
                case.compare(expected, &found.with_lines_of(expected))
            }
            Comparison::Wgpu => {
                let found =
                    self.run(DeviceKind::WebGpu, case, case.module.clone(), "-O0", Some(&case.program.text))?;
                case.compare(expected, &found)
            }
            _ => {
                // Guards take paths of their own, so the seeds take turns without them.
                let bounds = ["safe", "unchecked"][recipe.seed as usize % 2];
                self.levels.clone().into_iter().try_for_each(|level| {
                    let flags = format!("-O{level} --bounds {bounds}");
                    self.through_back_end(comparison, case, expected, &flags)
                        .map_err(|error| format!("{error}\nwith {flags}"))
                })
            }
        }
    }

    fn after_each_pass(&mut self, case: &Case, expected: &Results) -> Result<(), String> {
        let mut before = case.module.clone();
        optimize::run_pipeline(&mut case.module.clone(), Level::O2.pipeline(), |pass, module| {
            if module.functions == before.functions {
                return Ok(());
            }
            before.clone_from(module);
            kiln_passes::backend::verify_after(pass.name(), module).map_err(|bug| bug.message.clone())?;
            self.interpret(case, module.clone())
                .and_then(|found| case.compare(expected, &found))
                .map_err(|error| format!("after {pass}, {error}"))
        })
    }

    fn at_each_level(&mut self, case: &Case, expected: &Results) -> Result<(), String> {
        let mut inlined = case.module.clone();
        optimize::inline_calls(&mut inlined, |_, _| true).map_err(|error| error.message.clone())?;
        optimize::clean_up(&mut inlined);
        optimize::unroll_for_registers(&mut inlined);
        [(case.module.clone(), "-O1"), (case.module.clone(), "-O2"), (inlined, "-O0")]
            .into_iter()
            .try_for_each(|(module, flags)| {
                let found = self.run(DeviceKind::Cpu, case, module, flags, None);
                found
                    .and_then(|found| case.compare(expected, &found))
                    .map_err(|error| format!("{error}\nwith {flags}"))
            })
    }

    fn through_back_end(
        &mut self,
        comparison: Comparison,
        case: &Case,
        expected: &Results,
        flags: &str,
    ) -> Result<(), String> {
        let mut generate = |target: Target, more: &str| {
            let options = self.options(&format!("{flags} {more}"));
            case::reported(|report| options.generate(case.module.clone(), target, report))
                .map(|generated| generated.code)
        };
        let (name, code) = match comparison {
            Comparison::Spirv => ("ours.spv", generate(Target::Spirv, "--print off")?),
            Comparison::Wgsl => ("ours.wgsl", generate(Target::Wgsl, "--print off --dialect wgpu")?),
            Comparison::Tint => return judges::tint(&[generate(Target::Wgsl, "")?]).remove(0),
            Comparison::Judges => {
                judges::spirv_val(&generate(Target::Spirv, "")?, "vulkan1.2", &["--scalar-block-layout"])?;
                judges::spirv_val(&generate(Target::Spirv, "--env opencl")?, "spv1.3", &[])?;
                judges::naga_to_spirv(&generate(Target::Wgsl, "--dialect wgpu")?)?;
                return judges::ptxas(&generate(Target::Ptx, "")?, "sm_75");
            }
            _ => {
                let device = DeviceKind::from_str(&comparison.to_string(), false)?;
                return case.compare(expected, &self.run(device, case, case.module.clone(), flags, None)?);
            }
        };
        let found = self.interpret(case, case::read(name, &code)?)?;
        case.compare(expected, &found.with_lines_of(expected))
    }

    fn interpret(&mut self, case: &Case, module: Module) -> Result<Results, String> {
        self.run(DeviceKind::Cpu, case, module, "-O0", None)
    }

    fn run(
        &mut self,
        kind: DeviceKind,
        case: &Case,
        module: Module,
        flags: &str,
        code: Option<&str>,
    ) -> Result<Results, String> {
        let options = self.options(flags).clone();
        let device = match self.devices.entry(kind.name()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => closed.insert(
                Device::open(kind, &DeviceOptions::default()).map_err(|error| error.message.clone())?,
            ),
        };
        case.run(device, module, &options, code)
    }

    fn options(&mut self, flags: &str) -> &kiln::Options {
        #[derive(Parser)]
        #[command(no_binary_name = true)]
        struct Flags {
            #[command(flatten)]
            options: kiln::Options,
        }

        self.options
            .entry(flags.into())
            .or_insert_with(|| Flags::parse_from(flags.split_whitespace()).options)
    }
}
