//! The ways to run one program. Each must give what the interpreter gives for the module as it was read.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use clap::{Parser, ValueEnum};
use kiln::Target;
use kiln_devices::{Device, DeviceKind, DeviceOptions, Job, Outcome};
use kiln_ir::Module;
use kiln_passes::Choice;
use kiln_passes::optimize::{self, Level};
use kiln_testsuite::judges::{self, Shader};

use crate::case::{self, Case, Results};
use crate::gradients::{self, Verdict};
use crate::program::{Family, Feature, Language, Layout, Merging, Override, Program, Recipe};
use crate::speed::{Firing, PassList, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Comparison {
    /// The interpreter after each pass of -O2
    Passes,
    /// The interpreter at -O1 and -O2, and with every call inlined and arrays in registers
    Levels,
    /// The interpreter after the passes for speed, with a chosen box and with a forced one
    Speed,
    /// The interpreter on the same program in NZSL
    Languages,
    /// The interpreter on our SPIR-V, read back
    Spirv,
    /// The interpreter on our WGSL, read back
    Wgsl,
    /// This and the next four: the device
    Vulkan,
    Webgpu,
    Opencl,
    Opengl,
    Cuda,
    /// The original WGSL, compiled by wgpu alone
    Wgpu,
    /// No run: spirv-val and ptxas must take our output, and spirv-val what naga makes of our WGSL
    Judges,
    /// No run: Tint must take our WGSL, and Dawn make its pipeline
    Tint,
    /// Reverse mode, forward mode and central differences, on the family of the same name
    Gradients,
}

impl Comparison {
    pub fn device(self) -> Option<DeviceKind> {
        DeviceKind::from_str(&self.to_string(), false).ok()
    }

    fn applies_to(self, language: Language, program: &Program) -> bool {
        let has = |feature| program.features.contains(&feature);
        let plan = &program.plan;
        match self {
            Comparison::Webgpu | Comparison::Opengl | Comparison::Wgsl | Comparison::Tint
                if has(Feature::Addresses) =>
            {
                false
            }
            Comparison::Vulkan | Comparison::Opencl | Comparison::Spirv | Comparison::Speed
                if has(Feature::HalfWordAtomics) =>
            {
                false
            }
            // Once they are lowered, such a texture is a buffer with a header, and a matrix needs its target's subgroups.
            Comparison::Speed | Comparison::Wgsl
                if has(Feature::AtomicTexels) || has(Feature::MatrixElements) =>
            {
                false
            }
            // Signed `%` floors in NZSL, and truncates in WGSL.
            Comparison::Languages if has(Feature::Grid) => false,
            Comparison::Vulkan
            | Comparison::Webgpu
            | Comparison::Opencl
            | Comparison::Opengl
            | Comparison::Wgpu
                if has(Feature::Warps) =>
            {
                false
            }
            // WGSL has neither the other layouts nor `precise`.
            Comparison::Languages if language == Language::Wgsl => {
                plan.layout == Layout::Std430 && !plan.has_rounding
            }
            Comparison::Languages => language == Language::Glsl,
            // These have a meaning in Kiln that WebGPU does not promise.
            Comparison::Wgpu => {
                language == Language::Wgsl && !program.needs_guards() && !has(Feature::CompensatedSums)
            }
            // OpenCL's images have one level.
            Comparison::Opencl => {
                !has(Feature::Textures) || plan.textures.as_ref().is_some_and(|it| it.picture.levels == 1)
            }
            Comparison::Gradients => false,
            Comparison::Tint => !plan.has_64_bits,
            _ => true,
        }
    }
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

    /// Whether OpenGL has refused, by name, the two things that a program may have and it may lack.
    pub fn is_refusal(&self) -> bool {
        [judges::OPENGL_WITHOUT_SUBGROUPS, "error[E0766]: GLSL has no 16-bit floats"]
            .iter()
            .any(|it| self.message.contains(it))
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

pub fn catching<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(LAST_PANIC.take()))
}

/// Far more than a program takes, so that a loop which a pass has made endless fails soon.
const MOST_STEPS: u64 = 50_000_000;
const STEPS_OF_PRODUCTS: u64 = 2_000_000_000;

/// Each lowers tiles in a way of its own.
const TILE_ARCHITECTURES: [&str; 3] = ["sm_75", "sm_80", "sm_90a"];

/// Devices open and close one at a time, since that loads and unloads their drivers.
static LOADER: Mutex<()> = Mutex::new(());

/// One thread's devices, each opened at its first use, and its parsed flags.
pub struct Bench {
    levels: Vec<String>,
    devices: HashMap<&'static str, Device>,
    options: HashMap<String, kiln::Options>,
    firings: BTreeSet<Firing>,
    /// Of the program which was checked last, if its gradients passed.
    pub verdict: Option<Verdict>,
}

impl Bench {
    pub fn new(levels: &[String]) -> Bench {
        Bench {
            levels: levels.to_vec(),
            devices: HashMap::new(),
            options: HashMap::new(),
            firings: BTreeSet::new(),
            verdict: None,
        }
    }

    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// The passes for speed that changed the program which was checked last.
    pub fn firings(&self) -> &BTreeSet<Firing> {
        &self.firings
    }

    /// One outcome for each comparison that applies to the program.
    pub fn check(&mut self, recipe: &Recipe, comparisons: &[Comparison]) -> Vec<Result<Comparison, Failure>> {
        self.firings.clear();
        self.verdict = None;
        if recipe.family == Family::Gradients {
            return gradients::check(self, recipe, comparisons);
        }
        let reference = catching(|| {
            let case = Case::new(recipe)?;
            let results = self.interpret(&case, case.module.clone())?;
            case.known_results().map_or(Ok(()), |known| case.compare(&known, &results))?;
            Ok((results, case))
        });
        let (expected, case) = match reference {
            Ok(reference) => reference,
            Err(message) => return vec![Err(Failure { comparison: None, message })],
        };
        let applies = |comparison: &&Comparison| comparison.applies_to(recipe.language, &case.program);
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
        // Guards take paths of their own, so the seeds that can take turns without them.
        let is_safe = recipe.seed.is_multiple_of(2) || case.program.needs_guards();
        let bounds = if is_safe { "safe" } else { "unchecked" };
        match comparison {
            Comparison::Speed if !case.open_overrides().is_empty() => {
                // PTX would give them their defaults.
                self.compare(comparison, recipe, &Case::new(recipe)?.with_overrides_set()?, expected)
            }
            Comparison::Speed => {
                let level = &self.levels[(recipe.seed / 2) as usize % self.levels.len()];
                self.after_passes_for_speed(
                    case,
                    expected,
                    &format!("-O{level} --bounds {bounds} --print off"),
                )
            }
            Comparison::Passes => self.after_each_pass(case, expected),
            Comparison::Levels => self.at_each_level(case, expected),
            Comparison::Languages => {
                let other = Case::new(&Recipe { language: Language::Nzsl, ..recipe.clone() })?;
                let found = self.interpret(&other, other.module.clone())?;
                case.compare(expected, &found.with_lines_of(expected))
            }
            Comparison::Wgpu => {
                let found = self.run_code(DeviceKind::WebGpu, case, case.program.text.clone().into())?;
                case.compare(expected, &found)
            }
            _ => {
                // Code that is read back, or that the host specialises, is launched without our reflection.
                let is_read_back = matches!(comparison, Comparison::Spirv | Comparison::Wgsl);
                let may_merge = !is_read_back && case.open_overrides().is_empty();
                let merging = if may_merge { case.program.plan.merging.requested() } else { String::new() };
                self.levels.clone().into_iter().try_for_each(|level| {
                    let flags = format!("-O{level} --bounds {bounds} {merging}");
                    self.through_back_end(comparison, case, expected, &flags)
                        .map_err(|error| format!("{error}\nwith {flags}"))
                })
            }
        }
    }

    fn after_each_pass(&mut self, case: &Case, expected: &Results) -> Result<(), String> {
        let mut before = case.module.clone();
        optimize::run_pipeline(
            &mut case.module.clone(),
            Level::O2.pipeline(),
            &mut Default::default(),
            |pass, module| {
                if module.functions == before.functions {
                    return Ok(());
                }
                before.clone_from(module);
                kiln_passes::backend::verify_after(pass.name(), module).map_err(|bug| bug.message.clone())?;
                self.interpret(case, module.clone())
                    .and_then(|found| case.compare(expected, &found))
                    .map_err(|error| format!("after {pass}, {error}"))
            },
        )
    }

    fn at_each_level(&mut self, case: &Case, expected: &Results) -> Result<(), String> {
        let mut inlined = case.module.clone();
        optimize::inline_calls(&mut inlined, |_, _| true).map_err(|error| error.message.clone())?;
        optimize::clean_up(&mut inlined);
        optimize::unroll_for_registers(&mut inlined);
        [(case.module.clone(), "-O1"), (case.module.clone(), "-O2"), (inlined, "-O0")]
            .into_iter()
            .try_for_each(|(module, flags)| {
                let found = self.run(DeviceKind::Cpu, case, module, flags, job_for(case));
                found
                    .and_then(|found| case.compare(expected, &found))
                    .map_err(|error| format!("{error}\nwith {flags}"))
            })
    }

    fn after_passes_for_speed(&mut self, case: &Case, expected: &Results, flags: &str) -> Result<(), String> {
        let mut module = case.module.clone();
        case::reported(|report| self.options(flags).optimize(&mut module, report))?;
        if case.program.plan.tiles.is_some() {
            return TILE_ARCHITECTURES.into_iter().try_for_each(|arch| {
                self.after_pass_list(
                    case,
                    expected,
                    &module,
                    PassList::Ptx,
                    &format!("{flags} --arch {arch}"),
                )
                .map_err(|error| format!("{error}\nwith {flags} --arch {arch}"))
            });
        }
        for list in [PassList::Ptx, PassList::Portable] {
            for merging in [Merging::CHOSEN, &case.program.plan.merging.forced()] {
                let flags = format!("{flags} {merging}");
                self.after_pass_list(case, expected, &module, list, &flags)
                    .map_err(|error| format!("{error}\nfor {list}, with {flags}"))?;
            }
        }
        Ok(())
    }

    /// Runs what the last pass leaves, and the earlier stages only to find the pass to blame.
    fn after_pass_list(
        &mut self,
        case: &Case,
        expected: &Results,
        module: &Module,
        list: PassList,
        flags: &str,
    ) -> Result<(), String> {
        let options = self.options(flags).clone();
        let stages = list.stages(module, &options)?;
        self.firings.extend(stages.iter().filter_map(|stage| list.firing(stage, &options)));
        let mut check = |stage: &Stage| {
            // Behind the guards a stray access is a fault, as where an index is wrongly marked in bounds. PTX leaves
            // textures to the hardware.
            let has_stray_texels = case.program.features.contains(&Feature::StrayTexels);
            let job = if stage.is_guarded && !has_stray_texels { Job::default() } else { job_for(case) };
            let products = if case.program.plan.tiles.is_some() { STEPS_OF_PRODUCTS } else { 0 };
            let job = Job { step_budget: Some(MOST_STEPS + products), ..job };
            self.run(DeviceKind::Cpu, case, stage.module.clone(), "-O0", job)
                .and_then(|found| case.compare(expected, &found.with_lines_of(expected)))
                .map_err(|error| format!("after {}, {error}", stage.pass))
        };
        match stages.last().map(&mut check) {
            Some(Err(_)) => stages.iter().try_for_each(check),
            _ => Ok(()),
        }
    }

    fn through_back_end(
        &mut self,
        comparison: Comparison,
        case: &Case,
        expected: &Results,
        flags: &str,
    ) -> Result<(), String> {
        // Only Vulkan's host can size an array in a function.
        let is_early = |item: &Override| item.name == Override::LENGTH && comparison != Comparison::Vulkan;
        let module = case.settle(case.module.clone(), is_early)?;
        let mut generate = |target: Target, more: &str| {
            let options = self.options(&format!("{flags} {more}"));
            case::reported(|report| {
                options.generate(module.clone(), &|| Some(module.clone()), target, report)
            })
        };
        let is_set_by_host = !case.open_overrides().is_empty();
        let found = match comparison {
            Comparison::Spirv => {
                let module = case::read("ours.spv", &generate(Target::Spirv, "--print off")?.code, &[])?;
                // The code has its own guards, so a stray access that is left is a fault.
                self.run(DeviceKind::Cpu, case, module, "-O0", Job::default())?.with_lines_of(expected)
            }
            Comparison::Wgsl => {
                let code = generate(Target::Wgsl, "--print off --dialect wgpu")?.code;
                self.interpret(case, case::read("ours.wgsl", &code, &[])?)?.with_lines_of(expected)
            }
            Comparison::Tint => {
                let generated = generate(Target::Wgsl, "")?;
                let reflection =
                    serde_json::to_vec(&generated.reflection).map_err(|cause| cause.to_string())?;
                return judges::dawn(&[[Shader { code: generated.code, reflection }]]).remove(0);
            }
            Comparison::Judges => {
                let has = |feature| case.program.features.contains(&feature);
                if !has(Feature::HalfWordAtomics) {
                    judges::spirv_val(
                        &generate(Target::Spirv, "")?.code,
                        "vulkan1.2",
                        &["--scalar-block-layout"],
                    )?;
                    judges::spirv_val(&generate(Target::Spirv, "--env opencl")?.code, "spv1.3", &[])?;
                }
                if !has(Feature::Addresses) {
                    judges::naga_to_spirv(&generate(Target::Wgsl, "--dialect wgpu")?.code)?;
                }
                let count = if case.program.plan.tiles.is_some() { TILE_ARCHITECTURES.len() } else { 1 };
                return TILE_ARCHITECTURES[..count].iter().try_for_each(|arch| {
                    judges::ptxas(&generate(Target::Ptx, &format!("--arch {arch}"))?.code, arch)
                });
            }
            Comparison::Vulkan if is_set_by_host => {
                let code = generate(Target::Spirv, "")?.code;
                self.run_code(DeviceKind::Vulkan, case, code)?
            }
            Comparison::Webgpu if is_set_by_host => {
                let code = generate(Target::Wgsl, "--dialect wgpu")?.code;
                self.run_code(DeviceKind::WebGpu, case, code)?
            }
            // -O0 takes the card's own architecture, and other levels one of the older ones.
            Comparison::Cuda if case.program.plan.tiles.is_some() && !flags.starts_with("-O0") => {
                let arch = TILE_ARCHITECTURES[case.program.text.len() % 2];
                self.run(
                    DeviceKind::Cuda,
                    case,
                    module,
                    &format!("{flags} --arch {arch}"),
                    Job { keep_arch: true, ..Job::default() },
                )?
            }
            _ => {
                let device = comparison.device().expect("a comparison with a device");
                self.run(device, case, module, flags, Job::default())?
            }
        };
        case.compare(expected, &found)
    }

    fn interpret(&mut self, case: &Case, module: Module) -> Result<Results, String> {
        self.run(DeviceKind::Cpu, case, module, "-O0", job_for(case))
    }

    /// Runs code that still has its overrides, and sets them through the device's API.
    fn run_code(&mut self, kind: DeviceKind, case: &Case, code: Vec<u8>) -> Result<Results, String> {
        let defines = case.program.settings.iter().map(|item| format!(" -D{}={}", item.id, item.value()));
        let flags = format!("-O0{}", defines.collect::<String>());
        self.run(kind, case, case.module.clone(), &flags, Job { code: Some(code), ..Job::default() })
    }

    fn run(
        &mut self,
        kind: DeviceKind,
        case: &Case,
        module: Module,
        flags: &str,
        job: Job,
    ) -> Result<Results, String> {
        let options = self.options(flags).clone();
        case.run(self.device(kind)?, module, &options, job)
    }

    pub fn run_job(
        &mut self,
        kind: DeviceKind,
        module: Module,
        flags: &str,
        job: &Job,
    ) -> Result<Outcome, String> {
        let options = self.options(flags).clone();
        let device = self.device(kind)?;
        case::reported(|report| device.run(module, &options, job, &mut |_| {}, report))
    }

    /// What `kopt` makes of `module`.
    pub fn optimized(&mut self, mut module: Module) -> Result<Module, String> {
        case::reported(|report| self.options("-O2").optimize(&mut module, report))?;
        Ok(module)
    }

    fn device(&mut self, kind: DeviceKind) -> Result<&mut Device, String> {
        Ok(match self.devices.entry(kind.name()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => {
                let _alone = LOADER.lock();
                closed.insert(
                    Device::open(kind, &DeviceOptions::default()).map_err(|error| error.message.clone())?,
                )
            }
        })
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

impl Drop for Bench {
    fn drop(&mut self) {
        let _alone = LOADER.lock();
        self.devices.clear();
    }
}

/// For the interpreter, which otherwise reports a stray index as a fault.
fn job_for(case: &Case) -> Job {
    Job { safe_bounds: case.program.needs_guards(), ..Job::default() }
}
