//! `--check-gradient`: chooses what to compare with central differences, and says what came of it.

use std::fmt;

use indicatif::ProgressBar;
use kdiff::Derivative;
use kiln_ir::{Body, Diagnostic, Failed, Module, Name, Op, Report, Scalar};

use super::differences::{Claim, Estimate, Precision, Verdict, judge};
use super::experiment::{Direction, Experiment};
use super::floats::{Floats, fraction_bits, median_magnitude};
use crate::data::Random;
use crate::{Device, Job, error};

/// How many random directions stand in for the floats that a sample leaves out.
const DIRECTIONS: usize = 4;

pub struct GradientCheck<'a> {
    /// It runs the derivative. The differences are always the interpreter's.
    pub device: &'a Device,
    pub options: &'a kiln::Options,
    pub job: &'a Job,
    /// The most floats of one input that are compared one by one.
    pub sample: usize,
    pub tolerance: Option<f64>,
}

/// What the check has found for one name in `--wrt`.
pub struct Findings {
    name: Name,
    /// How many floats it has.
    total: usize,
    precision: Precision,
    floats: Vec<Compared>,
    directions: Vec<Compared>,
}

struct Compared {
    /// A float's path, or a direction's number.
    label: String,
    claimed: f64,
    verdict: Verdict,
}

impl GradientCheck<'_> {
    /// Fails only if something cannot run. [`Findings::check`] tells whether the derivative is right.
    pub fn run(
        &self,
        module: Module,
        derivative: &Derivative,
        report: &mut Report,
    ) -> Result<Vec<Findings>, Failed> {
        let narrowed = narrowed_floats(&module, &derivative.primal);
        let experiment = Experiment::new(module, derivative, (self.device, self.options, self.job), report)?;
        // The kernel's own run has given the warnings of a launch.
        let mut runs = Report::default();
        let findings = self.compare_inputs(&experiment, &narrowed, &mut runs);
        if findings.is_err() {
            report.append(runs);
        }
        findings
    }

    fn compare_inputs(
        &self,
        experiment: &Experiment,
        narrowed: &[Scalar],
        report: &mut Report,
    ) -> Result<Vec<Findings>, Failed> {
        let gradients = experiment.gradients(report)?;
        let mut findings = Vec::new();
        for (input, floats) in experiment.inputs.iter().enumerate() {
            let buffers = experiment.outputs.iter().chain([floats]);
            let scalars = buffers.flat_map(Floats::scalars).chain(narrowed.iter().copied());
            let coarsest = scalars.min_by_key(|&scalar| fraction_bits(scalar)).unwrap_or(Scalar::F32);
            let comparison = Comparison {
                experiment,
                input,
                gradient: gradients.as_ref().map(|gradients| &gradients[input][..]),
                precision: Precision::new(coarsest, self.tolerance),
            };
            findings.push(comparison.run(self.sample, report)?);
        }
        Ok(findings)
    }
}

/// The floats that the kernel rounds wider ones to.
fn narrowed_floats(module: &Module, kernel: &str) -> Vec<Scalar> {
    let entries = module.entry_points().filter(|(_, function, _)| function.name == kernel);
    let functions = module.callees_first(entries.map(|(id, ..)| id));
    let mut narrowed = Vec::new();
    for body in functions.iter().filter_map(|&id| module.functions[id].body.as_ref()) {
        let float_in = |ty| module.types.contents(ty).scalars().find(|scalar| scalar.is_float());
        body.walk(Body::ROOT, &mut |_, inst| match (inst.op(), inst.result()) {
            (Some(Op::QuantizeToF16), _) => narrowed.push(Scalar::F16),
            (Some(Op::Convert), Some(result)) => {
                let ends = float_in(module.type_of(body, inst.args[0])).zip(float_in(body[result].ty));
                narrowed.extend(
                    ends.filter(|&(from, to)| fraction_bits(to) < fraction_bits(from)).map(|(_, to)| to),
                );
            }
            _ => {}
        });
    }
    narrowed
}

/// The check of one input.
struct Comparison<'a> {
    experiment: &'a Experiment<'a>,
    input: usize,
    /// In reverse mode.
    gradient: Option<&'a [f64]>,
    precision: Precision,
}

impl Comparison<'_> {
    fn run(&self, most: usize, report: &mut Report) -> Result<Findings, Failed> {
        let floats = &self.experiment.inputs[self.input];
        let total = floats.values.len();
        let usual_magnitude = median_magnitude(&floats.values).unwrap_or(1.0);
        let magnitude = |index: usize| floats.values[index].abs().max(usual_magnitude);
        // An infinity, such as a mask has, cannot be moved.
        let finite: Vec<usize> = (0..total).filter(|&index| floats.values[index].is_finite()).collect();
        let sample = choose(&finite, most, &floats.name);
        let direction_count = if sample.len() < finite.len() { DIRECTIONS } else { 0 };
        let progress = ProgressBar::new((sample.len() + direction_count) as u64);

        let slopes: Vec<f64> =
            sample.iter().map(|&index| self.slope(&[(index, 1.0)], report)).collect::<Result<_, _>>()?;
        let typical = median_magnitude(&slopes).unwrap_or(0.0);
        let mut findings = Findings {
            name: floats.name.clone(),
            total,
            precision: self.precision,
            floats: Vec::new(),
            directions: Vec::new(),
        };
        for (&index, slope) in sample.iter().zip(slopes) {
            let claim = Claim { slope, typical, magnitude: magnitude(index) };
            findings.floats.push(self.compare(floats.path(index), &[(index, 1.0)], &claim));
            progress.inc(1);
        }

        // A float at a kink would spoil every direction.
        let is_at_kink = |(_, compared): &(&usize, &Compared)| matches!(compared.verdict, Verdict::Kink);
        let kinks: Vec<f64> = sample
            .iter()
            .zip(&findings.floats)
            .filter(is_at_kink)
            .map(|(&at, _)| floats.values[at])
            .collect();
        let smooth = finite.iter().filter(|&&index| !kinks.contains(&floats.values[index]));
        let mut noise = Random::signed_shares(&floats.name);
        for number in 1..=direction_count {
            let reach = |(&index, share): (&usize, f64)| {
                (index, share.signum() * magnitude(index).log2().floor().exp2())
            };
            let direction: Vec<(usize, f64)> = smooth.clone().zip(&mut noise).map(reach).collect();
            let claim = Claim { slope: self.slope(&direction, report)?, typical: 0.0, magnitude: 1.0 };
            findings.directions.push(self.compare(number.to_string(), &direction, &claim));
            progress.inc(1);
        }
        progress.finish_and_clear();
        Ok(findings)
    }

    /// What the derivative gives for the loss along `direction`.
    fn slope(&self, direction: &Direction, report: &mut Report) -> Result<f64, Failed> {
        match self.gradient {
            Some(gradient) => Ok(direction.iter().map(|&(index, reach)| gradient[index] * reach).sum()),
            None => self.experiment.tangent(self.input, direction, report),
        }
    }

    fn compare(&self, label: String, direction: &Direction, claim: &Claim) -> Compared {
        let verdict =
            judge(claim, self.precision, |step| self.experiment.respond(self.input, direction, step));
        Compared { label, claimed: claim.slope, verdict }
    }
}

/// At most `most` of `indices`: the first, the last, and a random one from each of the equal runs between them.
fn choose(indices: &[usize], most: usize, seed: &str) -> Vec<usize> {
    if indices.len() <= most {
        return indices.to_vec();
    }
    let pick = |(run, share): (usize, f64)| {
        let run_of = &indices[run * indices.len() / most..(run + 1) * indices.len() / most];
        match run {
            0 => run_of[0],
            _ if run == most - 1 => run_of[run_of.len() - 1],
            _ => run_of[(share.abs() * run_of.len() as f64) as usize % run_of.len()],
        }
    };
    Random::signed_shares(seed).take(most).enumerate().map(pick).collect()
}

impl Findings {
    /// Fails if a slope differs, or if none has been confirmed.
    pub fn check(&self) -> error::Result<()> {
        let name = &self.name;
        if let Some((float, estimate)) = first_difference(&self.floats) {
            return Err(self.difference(&format!("`{}`", float.label), float, estimate));
        }
        if let Some((direction, estimate)) = first_difference(&self.directions) {
            let error = self.difference(&format!("`{name}` along a random direction"), direction, estimate);
            return Err(
                error.help(format!("`--check-gradient={}` compares each float by itself", self.total))
            );
        }
        let verdicts = || self.floats.iter().chain(&self.directions).map(|compared| &compared.verdict);
        if verdicts().any(|verdict| matches!(verdict, Verdict::Agrees)) {
            return Ok(());
        }
        let error =
            error::unchecked_gradient(format!("nothing of the gradient of `{name}` could be compared"));
        Err(if self.floats.is_empty() {
            error.note("it has no finite value")
        } else if verdicts().all(|verdict| matches!(verdict, Verdict::Idle)) {
            error.note("no output moves with it").help(
                "check the launch's counts and the other values, and that no output's gradient is all zeros",
            )
        } else {
            error.help(format!(
                "bind values at which the kernel is smooth and finite, such as `{name}=random:COUNT:0.5..1`"
            ))
        })
    }

    fn difference(&self, what: &str, compared: &Compared, estimate: &Estimate) -> Diagnostic {
        let [claimed, found] = [compared.claimed, estimate.slope].map(|slope| self.shorten(slope));
        let Precision { scalar, tolerance } = self.precision;
        error::wrong_gradient(format!("the derivative with respect to {what} is {claimed:?}, and central differences give {found:?}"))
            .note(format!(
                "their own error is about {:.0e}, and the tolerance for {} is {tolerance:e}; `--tolerance` sets it",
                estimate.error,
                scalar.name()
            ))
    }

    /// To the digits that the check can tell apart, and two more.
    fn shorten(&self, slope: f64) -> f64 {
        let decimals = (1.0 - self.precision.tolerance.log10()).clamp(3.0, 16.0) as usize;
        format!("{slope:.decimals$e}").parse().unwrap_or(slope)
    }
}

fn first_difference(compared: &[Compared]) -> Option<(&Compared, &Estimate)> {
    compared
        .iter()
        .find_map(|it| if let Verdict::Differs(estimate) = &it.verdict { Some((it, estimate)) } else { None })
}

/// A line such as `w: of 12 floats, 11 agree, 1 skipped at a kink (w[3])`.
impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Findings { name, total, floats, directions, .. } = self;
        let noun = if *total == 1 { "float" } else { "floats" };
        match floats.len() {
            count if count == *total => write!(f, "{name}: of {total} {noun}")?,
            count if directions.is_empty() => {
                write!(f, "{name}: of the {count} finite among {total} {noun}")?
            }
            count => write!(f, "{name}: of a sample of {count} among {total} {noun}")?,
        }
        write_tally(f, floats, true)?;
        if !directions.is_empty() {
            write!(f, "; of {} random directions", directions.len())?;
            write_tally(f, directions, false)?;
        }
        Ok(())
    }
}

fn write_tally(f: &mut fmt::Formatter<'_>, compared: &[Compared], names_first: bool) -> fmt::Result {
    let words = |verdict: &Verdict| match verdict {
        Verdict::Agrees => "right",
        Verdict::Idle => "without effect",
        Verdict::Differs(_) => "wrong",
        Verdict::Kink => "skipped at a kink",
        Verdict::Unresolved => "skipped for want of precision",
    };
    let mut groups = indexmap::IndexMap::<&str, Vec<&Compared>>::new();
    for it in compared {
        groups.entry(words(&it.verdict)).or_default().push(it);
    }
    groups.sort_by_key(|words, _| (*words != "right", *words));
    for (words, group) in groups {
        write!(f, ", {} {words}", group.len())?;
        if names_first && !matches!(group[0].verdict, Verdict::Agrees | Verdict::Idle) {
            write!(f, " ({}{})", group[0].label, if group.len() > 1 { ", .." } else { "" })?;
        }
    }
    Ok(())
}
