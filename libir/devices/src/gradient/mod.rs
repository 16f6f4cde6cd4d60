//! Runs the derivative that `--wrt` has added to a module, and checks it.

mod check;
mod differences;
mod experiment;
mod floats;

use kdiff::{Derivative, Gradient, Mode};

pub use self::check::{Findings, GradientCheck};
use crate::job::{GradientBuffer, Gradients, Job, Launch, Step};

impl Job {
    /// Lets the gradients that `derivative` computes start at zero. Unless the job launches the derivative itself, that
    /// follows each launch of its kernel, or in forward mode replaces it.
    pub fn add_derivative(&mut self, derivative: &Derivative, mode: Mode) {
        self.default_to(&derivative.primal);
        if self.launched_entries().all(|entry| entry != derivative.entry) {
            launch_derivative(&mut self.steps, derivative, mode);
        }
        let (seeds, results) = seeds_and_results(derivative, mode);
        let buffer = |gradient: &Gradient| GradientBuffer {
            name: gradient.name.clone(),
            of: gradient.of.clone(),
            // A buffer that is updated in place is among both.
            is_seed: seeds.iter().any(|seed| seed.name == gradient.name),
        };
        let buffers = seeds.iter().chain(results).map(buffer).collect();
        self.gradients = Some(Gradients { entry: derivative.entry.clone(), buffers });
    }
}

/// The gradients that the derivative reads, and those that it computes.
fn seeds_and_results(derivative: &Derivative, mode: Mode) -> (&[Gradient], &[Gradient]) {
    match mode {
        Mode::Reverse => (&derivative.outputs, &derivative.inputs),
        Mode::Forward => (&derivative.inputs, &derivative.outputs),
    }
}

fn launch_derivative(steps: &mut Vec<Step>, derivative: &Derivative, mode: Mode) {
    for mut step in std::mem::take(steps) {
        match &mut step {
            Step::Launch(launch) if launch.entry == derivative.primal => {
                let added = Launch { entry: derivative.entry.to_string(), ..launch.clone() };
                if mode == Mode::Reverse {
                    steps.push(step);
                }
                steps.push(Step::Launch(added));
            }
            Step::Repeat(_, repeated) => {
                launch_derivative(repeated, derivative, mode);
                steps.push(step);
            }
            _ => steps.push(step),
        }
    }
}
