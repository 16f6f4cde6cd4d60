//! The ways to check the derivatives of one program.
//!
//! With J the Jacobian, forward mode gives J v for a random direction v, and reverse mode Jᵀ u for random weights u.
//! Central differences check each element of J v, and u · J v = Jᵀ u · v carries that over to reverse mode.

mod buffers;
mod case;
mod devices;

use kiln_devices::DeviceKind;
use kiln_diff::Mode;
use kiln_ir::Scalar;

use self::buffers::Numbers;
pub use self::case::Case;
use self::case::{Results, Way};
use crate::compare::{Bench, Comparison, Failure, catching};
use crate::program::{GradientPlan, Program, Recipe};

/// A shorter step is less likely to cross a kink, and loses more to rounding.
const STEPS: [f64; 3] = [1e-6, 1e-7, 1e-8];
const LONG_STEP: f64 = 1e-4;
/// Where the slopes on the two sides of the point differ by more, there is a kink between the steps.
const GREATEST_BEND: f64 = 1e-5;

/// How far the check of a program that passed could go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Complete,
    AtKink,
    TooNarrow,
    Refused,
}

impl Verdict {
    pub const ALL: [Verdict; 4] = [Verdict::Complete, Verdict::AtKink, Verdict::TooNarrow, Verdict::Refused];

    pub fn description(self) -> &'static str {
        match self {
            Verdict::Complete => "agree in both modes with central differences",
            Verdict::AtKink => "are too near a kink for central differences",
            Verdict::TooNarrow => "are in f32, too narrow for central differences",
            Verdict::Refused => "overwrite a value that reverse mode needs, and have only forward mode",
        }
    }
}

/// One program, and what the interpreter gives for it.
struct Check {
    case: Case,
    interpreter: Way<'static>,
    outputs: Numbers,
}

/// One outcome for each comparison that applies to such a program.
pub fn check(
    bench: &mut Bench,
    recipe: &Recipe,
    comparisons: &[Comparison],
) -> Vec<Result<Comparison, Failure>> {
    let program = recipe.generate();
    let plan = program.plan.gradients.as_ref().expect("a differentiable program");
    let check = match catching(|| Check::new(bench, recipe, &program, plan)) {
        Ok(check) => check,
        Err(message) => return vec![Err(Failure { comparison: None, message })],
    };
    let applies = |&&comparison: &&Comparison| match comparison.device() {
        Some(device) => devices::can_run(device, &program, &check.case),
        None => comparison == Comparison::Gradients,
    };
    let outcome = |&comparison: &Comparison| {
        let outcome = match comparison.device() {
            Some(device) => catching(|| devices::check(bench, device, recipe, &program)),
            None => catching(|| check.on_interpreter(bench)).map(|verdict| bench.verdict = Some(verdict)),
        };
        outcome.map(|()| comparison).map_err(|message| Failure { comparison: Some(comparison), message })
    };
    comparisons.iter().filter(applies).map(outcome).collect()
}

impl Check {
    fn new(
        bench: &mut Bench,
        recipe: &Recipe,
        program: &Program,
        plan: &GradientPlan,
    ) -> Result<Check, String> {
        let case = Case::new(recipe, &program.text, plan, plan.real)?;
        let interpreter =
            Way { device: DeviceKind::Cpu, flags: "-O0", subgroup_size: Some(plan.subgroup_size) };
        let outputs = case.evaluate(bench, interpreter, &case.point)?;
        if !outputs.values().flatten().all(|number| number.is_finite()) {
            return Err("a result is not finite".into());
        }
        Ok(Check { case, interpreter, outputs })
    }

    /// Every run is under the race checker.
    fn on_interpreter(&self, bench: &mut Bench) -> Result<Verdict, String> {
        let case = &self.case;
        let forward = self.derivative(bench, Mode::Forward)?.expect("only reverse mode may be refused");
        expect_near("the forward kernel's results differ", &self.outputs, &forward.values, case.tolerance())?;
        let tangents = pick(&case.direction, &case.earlier);
        expect_near("the forward kernel changes its tangents", &tangents, &forward.gradients, 0.0)?;
        let verdict = self.compare_with_differences(bench, &forward.gradients)?;

        let Some(backward) = self.derivative(bench, Mode::Reverse)? else { return Ok(Verdict::Refused) };
        self.expect_untouched(&backward.values)?;
        self.expect_transposed(&forward.gradients, &backward.gradients)?;
        Ok(verdict)
    }

    /// Runs one derivative, which the optimiser must not change, whether it comes before `kdiff` or after it.
    fn derivative(&self, bench: &mut Bench, mode: Mode) -> Result<Option<Results>, String> {
        let case = &self.case;
        let Some(module) = case.differentiate(case.module.clone(), mode)? else { return Ok(None) };
        let expected = case.run_derivative(bench, self.interpreter, &module, mode)?;
        let variants = [
            (
                "first",
                bench.optimized(case.module.clone()).and_then(|module| case.differentiate(module, mode)),
            ),
            ("last", bench.optimized(module).map(Some)),
        ];
        for (when, variant) in variants {
            let Some(variant) = variant.transpose() else { continue };
            variant
                .and_then(|module| case.run_derivative(bench, self.interpreter, &module, mode))
                .and_then(|found| expect_same(case, mode, &expected, &found, case.tolerance()))
                .map_err(|error| format!("with kopt {when}, {error}"))?;
        }
        Ok(Some(expected))
    }

    /// Only the program's own results decide whether there is a kink, so a wrong tangent cannot pass for one.
    fn compare_with_differences(&self, bench: &mut Bench, tangents: &Numbers) -> Result<Verdict, String> {
        if self.case.real != Scalar::F64 {
            return Ok(Verdict::TooNarrow);
        }
        for step in STEPS {
            let (ahead, behind) = (self.outputs_at(bench, step)?, self.outputs_at(bench, -step)?);
            let mut fault = None;
            let mut is_smooth = true;
            for name in self.case.weights.keys() {
                for (at, &here) in self.outputs[name].iter().enumerate() {
                    let (right, left) = ((ahead[name][at] - here) / step, (here - behind[name][at]) / step);
                    let (slope, bend, found) =
                        ((right + left) / 2.0, (right - left).abs(), tangents[name][at]);
                    let size = 1.0 + here.abs() + slope.abs();
                    is_smooth &= bend <= GREATEST_BEND * size;
                    if !is_within(found, slope, bend + size * 1e-13 / step) {
                        fault.get_or_insert(format!(
                            "scalar {at} of `{name}` has the tangent {found:e}, not {slope:e}"
                        ));
                    }
                }
            }
            match fault {
                _ if !is_smooth => {}
                Some(fault) if !self.agrees_over_long_step(bench, tangents)? => {
                    return Err(format!("forward mode and central differences disagree\n{fault}"));
                }
                _ => return Ok(Verdict::Complete),
            }
        }
        Ok(Verdict::AtKink)
    }

    /// Thousands of equal terms all round the same way, which can outweigh a short step.
    fn agrees_over_long_step(&self, bench: &mut Bench, tangents: &Numbers) -> Result<bool, String> {
        let (ahead, behind) = (self.outputs_at(bench, LONG_STEP)?, self.outputs_at(bench, -LONG_STEP)?);
        Ok(self.case.weights.keys().all(|name| {
            self.outputs[name].iter().enumerate().all(|(at, here)| {
                let slope = (ahead[name][at] - behind[name][at]) / (2.0 * LONG_STEP);
                is_within(tangents[name][at], slope, (1.0 + here.abs() + slope.abs()) * 1e-7)
            })
        }))
    }

    fn outputs_at(&self, bench: &mut Bench, step: f64) -> Result<Numbers, String> {
        let mut point = self.case.point.clone();
        for (name, direction) in &self.case.direction {
            for (number, slope) in point.get_mut(name).expect("an input").iter_mut().zip(direction) {
                *number += step * slope;
            }
        }
        self.case.evaluate(bench, self.interpreter, &point)
    }

    /// The gradients start at random, so this also fails if one is overwritten.
    fn expect_transposed(&self, tangents: &Numbers, gradients: &Numbers) -> Result<(), String> {
        let mut sums = [0.0; 2];
        let mut squares = 1.0;
        let mut add = |side: usize, term: f64| {
            sums[side] += term;
            squares += term * term;
        };
        for (name, weights) in &self.case.weights {
            for (weight, tangent) in weights.iter().zip(&tangents[name]) {
                add(0, weight * tangent);
            }
        }
        for (name, direction) in &self.case.direction {
            for (at, slope) in direction.iter().enumerate() {
                let earlier = self.case.earlier.get(name).map_or(0.0, |earlier| earlier[at]);
                add(1, slope * (gradients[name][at] - earlier));
            }
        }
        let [forward, reverse] = sums;
        if squares.is_finite() && is_within(reverse, forward, self.case.tolerance() * squares.sqrt()) {
            return Ok(());
        }
        Err(format!("reverse and forward mode disagree\nthey give {reverse:e} and {forward:e}"))
    }

    /// A backward kernel leaves each scalar as it was, or writes what the program would.
    fn expect_untouched(&self, values: &Numbers) -> Result<(), String> {
        for (name, found) in values {
            let (before, after) = (&self.case.point[name], &self.outputs[name]);
            let is_wrong = |&at: &usize| {
                found[at] != before[at] && !is_within(found[at], after[at], self.case.tolerance())
            };
            if let Some(at) = (0..found.len()).find(is_wrong) {
                let (found, before, after) = (found[at], before[at], after[at]);
                return Err(format!(
                    "the backward kernel changes a buffer\nscalar {at} of `{name}` is {found:e}, not {before:e} or {after:e}"
                ));
            }
        }
        Ok(())
    }
}

fn expect_same(
    case: &Case,
    mode: Mode,
    expected: &Results,
    found: &Results,
    tolerance: f64,
) -> Result<(), String> {
    // In reverse mode, the gradient of an output is working memory.
    let (what, wanted) = match mode {
        Mode::Forward => ("tangents differ", &case.weights),
        Mode::Reverse => ("gradients differ", &case.direction),
    };
    expect_near(what, &pick(&expected.gradients, wanted), &found.gradients, tolerance)
}

/// `tolerance` is relative to the greatest number of a buffer, since a sum may cancel.
fn expect_near(what: &str, expected: &Numbers, found: &Numbers, tolerance: f64) -> Result<(), String> {
    for (name, expected) in expected {
        let slack = tolerance * expected.iter().fold(1.0, |size: f64, number| size.max(number.abs()));
        let found = &found[name];
        if let Some(at) = (0..expected.len()).find(|&at| !is_within(found[at], expected[at], slack)) {
            return Err(format!(
                "{what}\nscalar {at} for `{name}` is {:e}, not {:e}",
                found[at], expected[at]
            ));
        }
    }
    Ok(())
}

/// False for NaN.
fn is_within(found: f64, expected: f64, slack: f64) -> bool {
    (found - expected).abs() <= slack
}

/// Those of `all` whose names `wanted` has.
fn pick(all: &Numbers, wanted: &Numbers) -> Numbers {
    wanted.keys().map(|name| (name.clone(), all[name].clone())).collect()
}
