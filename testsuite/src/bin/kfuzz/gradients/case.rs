//! A differentiable program as a module, with the point and the directions at which its derivatives are taken.

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;
use kiln_devices::{Data, DeviceKind, Job};
use kiln_diff::{GRADIENT_BINDING_OFFSET, Mode, Request};
use kiln_ir::reflect::DataType;
use kiln_ir::{Global, Module, Scalar, Space, codes};

use super::buffers::{Layout, Numbers};
use crate::case;
use crate::compare::Bench;
use crate::program::{GradientPlan, PARAMETER, Recipe};

/// Far more than a backward kernel takes, so that an endless loop fails soon.
const MOST_STEPS: u64 = 1_000_000_000;

pub struct Case {
    pub module: Module,
    pub real: Scalar,
    /// Whether reverse mode may refuse it for a value that is overwritten.
    may_be_refused: bool,
    workgroups: [u32; 3],
    layouts: BTreeMap<String, Layout>,
    /// What every buffer starts with.
    pub point: Numbers,
    /// A tangent for each input in `--wrt`.
    pub direction: Numbers,
    /// A gradient for each output.
    pub weights: Numbers,
    /// What the gradients of the inputs start with, and are added to. An input that is also an output has none.
    pub earlier: Numbers,
}

/// Where and how a kernel runs.
#[derive(Clone, Copy)]
pub struct Way<'a> {
    pub device: DeviceKind,
    pub flags: &'a str,
    pub subgroup_size: Option<u32>,
}

/// What a run leaves in the storage buffers, and in their gradients, each under its buffer's name.
pub struct Results {
    pub values: Numbers,
    pub gradients: Numbers,
}

fn host_name(global: &Global) -> &str {
    if global.space == Space::PushConstant { PARAMETER } else { &global.name }
}

fn find<'m>(module: &'m Module, name: &str) -> Option<&'m Global> {
    module.globals.values().find(|global| host_name(global) == name)
}

impl Case {
    /// `real` is the plan's scalar, or `f32`, in which every program can be written.
    pub fn new(recipe: &Recipe, text: &str, plan: &GradientPlan, real: Scalar) -> Result<Case, String> {
        let text = text.replace("real = f64", &format!("real = {}", real.name()));
        let module = case::read(&case::file_name(recipe), text.as_bytes(), &[])?;
        let mut layouts = BTreeMap::new();
        let [mut point, mut direction, mut weights, mut earlier] = [const { Numbers::new() }; 4];
        for global in module.globals.values() {
            if global.binding.is_none() && global.space != Space::PushConstant {
                continue;
            }
            let name = host_name(global);
            let layout = Layout::new(&DataType::new(&module, global.ty), plan.length_of(name));
            // Each buffer keeps its data when the reducer drops another.
            let rng = &mut Rng::with_seed(
                recipe.seed ^ global.binding.map_or(99, |at| u64::from(at.binding)) << 48,
            );
            let (is_varied, is_written) = (plan.wrt.contains(&name), global.space.is_writable());
            point.insert(name.into(), layout.random_values(rng));
            direction.extend(is_varied.then(|| (name.into(), layout.random_direction(rng))));
            weights.extend(is_written.then(|| (name.into(), layout.random_direction(rng))));
            earlier.extend((is_varied && !is_written).then(|| (name.into(), layout.random_direction(rng))));
            layouts.insert(name.into(), layout);
        }
        Ok(Case {
            module,
            real,
            may_be_refused: plan.loses_values,
            workgroups: plan.workgroups,
            layouts,
            point,
            direction,
            weights,
            earlier,
        })
    }

    /// For two ways to sum the same terms, relative to their size.
    pub fn tolerance(&self) -> f64 {
        if self.real == Scalar::F64 { 1e-11 } else { 2e-4 }
    }

    /// `module`, which is this case's after any journey, with the derivative added. `None` for a refusal that is meant.
    pub fn differentiate(&self, mut module: Module, mode: Mode) -> Result<Option<Module>, String> {
        // The optimiser may have dropped an input.
        let wrt: Vec<String> =
            self.direction.keys().filter(|name| find(&module, name).is_some()).cloned().collect();
        let request = Request { entry: None, wrt: &wrt, mode, binding_offset: GRADIENT_BINDING_OFFSET };
        if let Err(error) = kiln_diff::differentiate_kernel(&mut module, &request) {
            if self.may_be_refused && mode == Mode::Reverse && error.code == codes::E0651 {
                return Ok(None);
            }
            return Err(format!("kdiff refuses: {}\nin {mode:?} mode", error.message));
        }
        kiln_passes::backend::verify_after("kdiff", &module)
            .map_err(|bug| format!("{}\nin {mode:?} mode", bug.message))?;
        Ok(Some(module))
    }

    /// What the gradient buffers hold before a launch of the derivative.
    pub fn seeds(&self, mode: Mode) -> Numbers {
        match mode {
            Mode::Reverse => self.earlier.clone().into_iter().chain(self.weights.clone()).collect(),
            Mode::Forward => {
                let zeros = self.weights.keys().map(|name| (name.clone(), self.layouts[name].zeros()));
                zeros.chain(self.direction.clone()).collect()
            }
        }
    }

    /// Runs the program itself, from `point`.
    pub fn evaluate(&self, bench: &mut Bench, way: Way, point: &Numbers) -> Result<Numbers, String> {
        let start = Results { values: point.clone(), gradients: Numbers::new() };
        Ok(self.run(bench, way, self.module.clone(), "main", start)?.values)
    }

    /// Runs the derivative that `module` has.
    pub fn run_derivative(
        &self,
        bench: &mut Bench,
        way: Way,
        module: &Module,
        mode: Mode,
    ) -> Result<Results, String> {
        let entry = if mode == Mode::Reverse { "main_backward" } else { "main_forward" };
        let start = Results { values: self.point.clone(), gradients: self.seeds(mode) };
        self.run(bench, way, module.clone(), entry, start).map_err(|error| format!("{error}\nin {entry}"))
    }

    /// What `module` lacks stays as it is in `state`.
    fn run(
        &self,
        bench: &mut Bench,
        way: Way,
        module: Module,
        entry: &str,
        mut state: Results,
    ) -> Result<Results, String> {
        let is_interpreted = way.device == DeviceKind::Cpu;
        let job = Job {
            subgroup_size: way.subgroup_size,
            step_budget: is_interpreted.then_some(MOST_STEPS),
            ..Job::default()
        };
        let mut job = job.launch(entry, self.workgroups);
        let mut fetched = Vec::new();
        for (suffix, buffers) in [("", &mut state.values), ("_grad", &mut state.gradients)] {
            for (name, numbers) in buffers {
                let Some(global) = find(&module, &format!("{name}{suffix}")) else { continue };
                let layout = &self.layouts[name];
                job = job.bind(&global.name, Data::Bytes(layout.encode(numbers)));
                if matches!(global.space, Space::Storage(_)) {
                    job = job.result(&global.name);
                    fetched.push((layout, numbers, suffix));
                }
            }
        }
        let outcome = bench.run_job(way.device, module, way.flags, &job)?;
        for ((layout, numbers, suffix), value) in fetched.into_iter().zip(outcome.values) {
            let found = layout.decode(value.bytes());
            *numbers = if suffix.is_empty() { found } else { layout.floats_of(found) };
        }
        Ok(state)
    }

    /// Writes the inputs, and gives the command that runs the backward kernel of `file` on them.
    pub fn save(&self, folder: &Path, file: &str, subgroup_size: u32) -> std::io::Result<String> {
        let wrt = Vec::from_iter(self.direction.keys().map(String::as_str)).join(",");
        let [x, y, z] = self.workgroups;
        let mut command = format!(
            "kparse {file} | kresolve | kdiff --wrt {wrt} | krun --launch main_backward:{x},{y},{z} --subgroup-size {subgroup_size}"
        );
        for (suffix, buffers) in [("", &self.point), ("_grad", &self.seeds(Mode::Reverse))] {
            for (name, numbers) in buffers {
                std::fs::write(
                    folder.join(format!("{name}{suffix}.bin")),
                    self.layouts[name].encode(numbers),
                )?;
                command += &format!(" --bind {name}{suffix}={name}{suffix}.bin");
            }
        }
        Ok(command + &self.direction.keys().map(|name| format!(" --show {name}_grad")).collect::<String>())
    }
}
