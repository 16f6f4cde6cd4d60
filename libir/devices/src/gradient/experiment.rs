//! Runs a kernel on the interpreter with its inputs moved, and its derivative on a device.
//!
//! The outputs count as one number, the *loss*: their sum, each times its weight. The weights are the outputs' gradients.

use kdiff::{Derivative, Gradient, Mode};
use kiln_ir::{Failed, Module, Report};

use super::floats::{Floats, spacing};
use crate::data::Random;
use crate::error::{self, Result};
use crate::job::{Count, Job, Launch, Step};
use crate::{Device, DeviceKind, DeviceOptions, Program, Value};

/// The floats of one input that move, each by its index, and how far for a step of 1.
pub type Direction = [(usize, f64)];

pub struct Experiment<'a> {
    pub inputs: Vec<Floats>,
    pub outputs: Vec<Floats>,
    /// For each float of each output.
    weights: Vec<Vec<f64>>,
    derivative: &'a Derivative,
    mode: Mode,
    primal: Subject,
    derived: Subject,
}

/// What a step along a direction has done.
pub struct Response {
    /// The step that was taken, once the inputs were rounded.
    pub step: f64,
    /// The change in each term of the loss.
    pub changes: Vec<f64>,
    /// How much of their sum may be due to the rounding of the outputs that have moved.
    pub rounding: f64,
    /// The greatest change that rounding may have hidden in one that has not.
    pub hidden: f64,
}

impl<'a> Experiment<'a> {
    /// Runs the kernel once as it is, under the race checker.
    pub fn new(
        module: Module,
        derivative: &'a Derivative,
        (device, options, job): (&Device, &kiln::Options, &Job),
        report: &mut Report,
    ) -> Result<Experiment<'a>, Failed> {
        let mut job = crate::opengl_inputs::complete(job, &module).into_owned();
        job.default_to(&derivative.primal);
        let launch = take_launch(&mut job, derivative).map_err(|error| report.fail_with(error))?;
        let interpreter = Device::open(DeviceKind::Cpu, &DeviceOptions::default());
        let interpreter = interpreter.map_err(|error| report.fail_with(error))?;
        // A kernel's results may depend on the size.
        let only_size = device.properties().subgroup_sizes.clone().filter(|it| it.start() == it.end());
        let subgroup_size = job.subgroup_size.or(only_size.map(|sizes| *sizes.start()));
        let interpreted = Job { subgroup_size, code: None, links: Vec::new(), ..job.clone() };
        let named = |entry: &str| Launch { entry: entry.into(), ..launch.clone() };
        let mut primal = Subject::new(
            module.clone(),
            named(&derivative.primal),
            (&interpreter, options, interpreted),
            report,
        )?;

        let is_bound = |gradient: &&Gradient| job.binds(&gradient.name);
        let given: Vec<&Gradient> = derivative.outputs.iter().filter(is_bound).collect();
        let inputs = derivative.inputs.iter().map(|it| &it.of);
        let mut before = primal.values_before(inputs.chain(given.iter().map(|it| &it.name)), report)?;
        let given_weights = before.split_off(derivative.inputs.len());
        let after = primal.run(Vec::new(), derivative.outputs.iter().map(|it| &it.of), report)?;
        // The checker has passed it, and takes most of the time.
        primal.job.ignore_races = true;

        let inputs =
            derivative.inputs.iter().zip(before).map(|(it, value)| Floats::new(&it.of, value)).collect();
        let outputs: Vec<Floats> =
            derivative.outputs.iter().zip(after).map(|(it, value)| Floats::new(&it.of, value)).collect();
        let mut weights = Vec::new();
        for (gradient, output) in derivative.outputs.iter().zip(&outputs) {
            let given =
                given.iter().position(|it| it.name == gradient.name).map(|index| &given_weights[index]);
            weights.push(weights_of(gradient, output, given).map_err(|error| report.fail_with(error))?);
        }
        let derived = Subject::new(module, named(&derivative.entry), (device, options, job), report)?;
        Ok(Experiment {
            inputs,
            outputs,
            weights,
            derivative,
            mode: options.differentiate.mode,
            primal,
            derived,
        })
    }

    /// In reverse mode, the loss's gradient for each input. Forward mode has none.
    pub fn gradients(&self, report: &mut Report) -> Result<Option<Vec<Vec<f64>>>, Failed> {
        if self.mode == Mode::Forward {
            return Ok(None);
        }
        let Derivative { inputs, outputs, .. } = self.derivative;
        let mut settings = zeros(inputs, &self.inputs);
        for ((gradient, output), weights) in outputs.iter().zip(&self.outputs).zip(&self.weights) {
            settings.push(Step::Set(
                gradient.name.to_string(),
                output.gradient(weights.iter().copied().enumerate()),
            ));
        }
        let values = self.derived.run(settings, inputs.iter().map(|it| &it.name), report)?;
        Ok(Some(self.inputs.iter().zip(values).map(|(input, value)| input.read(value.bytes())).collect()))
    }

    /// The loss's slope along `direction`, in forward mode.
    pub fn tangent(&self, input: usize, direction: &Direction, report: &mut Report) -> Result<f64, Failed> {
        let Derivative { inputs, outputs, .. } = self.derivative;
        let mut settings = zeros(outputs, &self.outputs);
        settings.extend(zeros(inputs, &self.inputs));
        let seed = self.inputs[input].gradient(direction.iter().copied());
        settings.push(Step::Set(inputs[input].name.to_string(), seed));
        let values = self.derived.run(settings, outputs.iter().map(|it| &it.name), report)?;
        let mut slope = 0.0;
        for ((output, weights), value) in self.outputs.iter().zip(&self.weights).zip(values) {
            let weighted =
                weights.iter().zip(output.read(value.bytes())).filter(|&(&weight, _)| weight != 0.0);
            slope += weighted.map(|(weight, tangent)| weight * tangent).sum::<f64>();
        }
        Ok(slope)
    }

    /// `None` if the step is too fine for the input's type, or leads to a fault or to a result that is not finite.
    pub fn respond(&self, input: usize, direction: &Direction, step: f64) -> Option<Response> {
        let input = &self.inputs[input];
        let (mut moved, mut along, mut norm) = (Vec::new(), 0.0, 0.0);
        for &(index, reach) in direction {
            let value = input.round(index, input.values[index] + step * reach);
            along += (value - input.values[index]) * reach;
            norm += reach * reach;
            moved.push((index, value));
        }
        let taken = along / norm;
        if !(0.75..1.25).contains(&(taken / step)) {
            return None;
        }
        let setting = Step::Set(input.name.to_string(), input.changed(moved));
        let names = self.outputs.iter().map(|output| &output.name);
        let values = self.primal.run(vec![setting], names, &mut Report::default()).ok()?;

        let (mut changes, mut squares, mut hidden) = (Vec::new(), 0.0, 0.0f64);
        for ((output, weights), value) in self.outputs.iter().zip(&self.weights).zip(values) {
            for (index, after) in output.read(value.bytes()).into_iter().enumerate() {
                let (before, weight) = (output.values[index], weights[index]);
                if weight == 0.0 {
                    continue;
                }
                changes.push(weight * (after - before));
                let grain = weight.abs() * spacing(output.scalar(index), before.abs().max(after.abs())) / 2.0;
                if after == before {
                    hidden = hidden.max(grain);
                } else {
                    squares += grain * grain;
                }
            }
        }
        let is_finite = changes.iter().all(|change| change.is_finite());
        is_finite.then_some(Response { step: taken, changes, rounding: squares.sqrt(), hidden })
    }
}

/// The last step, which must be the only launch of the kernel or its derivative. Those before it prepare its inputs.
fn take_launch(job: &mut Job, derivative: &Derivative) -> Result<Launch> {
    let is_checked = |entry: &str| derivative.primal == entry || derivative.entry == entry;
    match job.steps.pop() {
        Some(Step::Launch(launch))
            if is_checked(&launch.entry) && !job.launched_entries().any(is_checked) =>
        {
            Ok(launch)
        }
        _ => Err(error::bad_request(format!(
            "`--check-gradient` needs one launch of `{}`, as the last step",
            derivative.primal
        ))
        .note("the steps before it may prepare its inputs")),
    }
}

/// The user's, or else random ones that are far from zero. An output that is not finite has no slope, and gets none.
fn weights_of(gradient: &Gradient, output: &Floats, given: Option<&Value>) -> Result<Vec<f64>> {
    let count = output.values.len();
    let mut weights = match given {
        Some(value) => Floats::new(&gradient.name, value.clone()).values,
        None => {
            let noise = Random::signed_shares(&gradient.name).take(count).enumerate();
            noise.map(|(index, share)| output.round(index, (share + share.signum()) / 2.0)).collect()
        }
    };
    if weights.len() != count {
        let problem = format!("it has {} floats, and `{}` has {count}", weights.len(), output.name);
        return Err(error::cannot_bind(&gradient.name, problem));
    }
    if let Some(weight) = weights.iter().find(|weight| !weight.is_finite()) {
        return Err(error::cannot_bind(
            &gradient.name,
            format!("it holds {weight}, and a check needs finite weights"),
        ));
    }
    for (weight, _) in weights.iter_mut().zip(&output.values).filter(|(_, value)| !value.is_finite()) {
        *weight = 0.0;
    }
    Ok(weights)
}

fn zeros(gradients: &[Gradient], buffers: &[Floats]) -> Vec<Step> {
    let zero =
        |(gradient, buffer): (&Gradient, &Floats)| Step::Set(gradient.name.to_string(), buffer.gradient([]));
    gradients.iter().zip(buffers).map(zero).collect()
}

/// An entry point, compiled for a device, and the job that leads up to its launch.
struct Subject {
    program: Program,
    job: Job,
    launch: Launch,
}

impl Subject {
    fn new(
        module: Module,
        launch: Launch,
        (device, options, job): (&Device, &kiln::Options, Job),
        report: &mut Report,
    ) -> Result<Subject, Failed> {
        let mut whole = job.clone();
        whole.steps.push(Step::Launch(launch.clone()));
        Ok(Subject { program: device.compile(module, options, &whole, report)?, job, launch })
    }

    /// The values that the launch would find.
    fn values_before(
        &self,
        names: impl Iterator<Item = impl ToString>,
        report: &mut Report,
    ) -> Result<Vec<Value>, Failed> {
        let empty = Launch { workgroups: vec![Count::Fixed(0)], ..self.launch.clone() };
        self.finish(vec![Step::Launch(empty)], names, report)
    }

    fn run(
        &self,
        mut settings: Vec<Step>,
        names: impl Iterator<Item = impl ToString>,
        report: &mut Report,
    ) -> Result<Vec<Value>, Failed> {
        settings.push(Step::Launch(self.launch.clone()));
        self.finish(settings, names, report)
    }

    fn finish(
        &self,
        steps: Vec<Step>,
        names: impl Iterator<Item = impl ToString>,
        report: &mut Report,
    ) -> Result<Vec<Value>, Failed> {
        let mut job = Job { results: names.map(|name| name.to_string()).collect(), ..self.job.clone() };
        job.steps.extend(steps);
        let outcome = self.program.run(&job, &mut |_| {}, report)?;
        outcome.check_asserts().map_err(|error| report.fail_with(error.help("a plain run shows which")))?;
        Ok(outcome.values)
    }
}
