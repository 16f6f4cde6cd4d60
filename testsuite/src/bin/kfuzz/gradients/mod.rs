//! The ways to check the derivatives of one program.
//!
//! With J the Jacobian, forward mode gives J v for a random direction v, and reverse mode Jᵀ u for random weights u.
//! Central differences check each element of J v, and u · J v = Jᵀ u · v carries that over to reverse mode.

mod buffers;
mod case;

use kiln_devices::DeviceKind;
use kiln_diff::Mode;
use kiln_ir::{Module, Scalar};

use self::buffers::Numbers;
pub use self::case::Case;
use self::case::{Results, Way};
use crate::compare::{Bench, Comparison, Failure, catching};
use crate::program::{Form, GradientPlan, Program, Recipe};

const MODES: [Mode; 2] = [Mode::Forward, Mode::Reverse];

/// A shorter step is less likely to cross a kink, and loses more to rounding.
const STEPS: [f64; 3] = [1e-6, 1e-7, 1e-8];
/// Where the slopes on the two sides of the point differ by more, there is a kink between the steps.
const GREATEST_BEND: f64 = 1e-5;

/// What central differences could say of a program that passed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Differences {
    Agree,
    AtKink,
    TooNarrow,
}

impl Differences {
    pub const ALL: [Differences; 3] = [Differences::Agree, Differences::AtKink, Differences::TooNarrow];

    pub fn description(self) -> &'static str {
        match self {
            Differences::Agree => "agree with central differences",
            Differences::AtKink => "are too near a kink for those",
            Differences::TooNarrow => "are in f32, and too coarse for those",
        }
    }
}

/// One program, and what the interpreter gives for it.
struct Check<'a> {
    case: Case,
    program: &'a Program,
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
    let outcome = |&comparison: &Comparison| {
        let outcome = match comparison.device() {
            Some(device) => catching(|| check.on_device(bench, device, recipe.seed)),
            None => catching(|| check.on_interpreter(bench)),
        };
        outcome.map(|()| comparison).map_err(|message| Failure { comparison: Some(comparison), message })
    };
    comparisons.iter().filter(|comparison| comparison.takes(recipe.family)).map(outcome).collect()
}

impl<'a> Check<'a> {
    fn new(
        bench: &mut Bench,
        recipe: &Recipe,
        program: &'a Program,
        plan: &GradientPlan,
    ) -> Result<Check<'a>, String> {
        let case = Case::new(recipe, &program.text, plan)?;
        let interpreter =
            Way { device: DeviceKind::Cpu, flags: "-O0", subgroup_size: Some(plan.subgroup_size) };
        let outputs = case.evaluate(bench, interpreter, &case.point)?;
        if !outputs.values().flatten().all(|number| number.is_finite()) {
            return Err("a result is not finite".into());
        }
        Ok(Check { case, program, interpreter, outputs })
    }

    /// For two ways to sum the same terms, relative to their size.
    fn tolerance(&self) -> f64 {
        if self.case.real == Scalar::F64 { 1e-11 } else { 2e-4 }
    }

    /// Every run is under the race checker.
    fn on_interpreter(&self, bench: &mut Bench) -> Result<(), String> {
        let case = &self.case;
        let (forward_module, forward) = self.derivative(bench, case.module.clone(), Mode::Forward)?;
        expect_near("the forward kernel's results differ", &self.outputs, &forward.values, self.tolerance())?;
        let tangents = pick(&case.direction, &case.earlier);
        expect_near("the forward kernel changes its tangents", &tangents, &forward.gradients, 0.0)?;
        let differences = self.compare_with_differences(bench, &forward.gradients)?;

        let (backward_module, backward) = self.derivative(bench, case.module.clone(), Mode::Reverse)?;
        self.expect_untouched(&backward.values)?;
        self.expect_transposed(&forward.gradients, &backward.gradients)?;

        let optimized = bench.optimized(case.module.clone())?;
        for (mode, module, expected) in
            [(Mode::Forward, forward_module, forward), (Mode::Reverse, backward_module, backward)]
        {
            let found = self.derivative(bench, optimized.clone(), mode);
            found
                .and_then(|(_, found)| self.expect_same(mode, &expected, &found, self.tolerance()))
                .map_err(|error| format!("with kopt first, {error}"))?;
            let found = bench
                .optimized(module)
                .and_then(|module| case.run_derivative(bench, self.interpreter, &module, mode));
            found
                .and_then(|found| self.expect_same(mode, &expected, &found, self.tolerance()))
                .map_err(|error| format!("with kopt last, {error}"))?;
        }
        bench.differences = Some(differences);
        Ok(())
    }

    fn derivative(&self, bench: &mut Bench, module: Module, mode: Mode) -> Result<(Module, Results), String> {
        let module = self.case.differentiate(module, mode)?;
        let results = self.case.run_derivative(bench, self.interpreter, &module, mode)?;
        Ok((module, results))
    }

    fn on_device(&self, bench: &mut Bench, device: DeviceKind, seed: u64) -> Result<(), String> {
        let size = if device == DeviceKind::Cuda { 32 } else { 8 };
        let subgroup_size = self.program.forms.contains(&Form::Subgroups).then_some(size);
        let bounds = if seed.is_multiple_of(2) { "safe" } else { "unchecked" };
        for mode in MODES {
            let module = self.case.differentiate(self.case.module.clone(), mode)?;
            let expected =
                self.case.run_derivative(bench, Way { subgroup_size, ..self.interpreter }, &module, mode)?;
            for level in bench.levels().to_vec() {
                let flags = &format!("-O{level} --bounds {bounds}");
                let found =
                    self.case.run_derivative(bench, Way { device, flags, subgroup_size }, &module, mode);
                // A device's functions are less exact than its sums.
                found
                    .and_then(|found| self.expect_same(mode, &expected, &found, 50.0 * self.tolerance()))
                    .map_err(|error| format!("{error}\nwith {flags}"))?;
            }
        }
        Ok(())
    }

    /// Only the program's own results decide whether there is a kink, so a wrong tangent cannot pass for one.
    fn compare_with_differences(&self, bench: &mut Bench, tangents: &Numbers) -> Result<Differences, String> {
        if self.case.real != Scalar::F64 {
            return Ok(Differences::TooNarrow);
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
            if is_smooth {
                return fault.map_or(Ok(Differences::Agree), |fault| {
                    Err(format!("forward mode and central differences disagree\n{fault}"))
                });
            }
        }
        Ok(Differences::AtKink)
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
        if squares.is_finite() && is_within(reverse, forward, self.tolerance() * squares.sqrt()) {
            return Ok(());
        }
        Err(format!("reverse and forward mode disagree\nthey give {reverse:e} and {forward:e}"))
    }

    /// A backward kernel leaves each scalar as it was, or writes what the program would.
    fn expect_untouched(&self, values: &Numbers) -> Result<(), String> {
        for (name, found) in values {
            let (before, after) = (&self.case.point[name], &self.outputs[name]);
            let is_wrong =
                |&at: &usize| found[at] != before[at] && !is_within(found[at], after[at], self.tolerance());
            if let Some(at) = (0..found.len()).find(is_wrong) {
                let (found, before, after) = (found[at], before[at], after[at]);
                return Err(format!(
                    "the backward kernel changes a buffer\nscalar {at} of `{name}` is {found:e}, not {before:e} or {after:e}"
                ));
            }
        }
        Ok(())
    }

    fn expect_same(
        &self,
        mode: Mode,
        expected: &Results,
        found: &Results,
        tolerance: f64,
    ) -> Result<(), String> {
        // In reverse mode, the gradient of an output is working memory.
        let (what, wanted) = match mode {
            Mode::Forward => ("tangents differ", &self.case.weights),
            Mode::Reverse => ("gradients differ", &self.case.direction),
        };
        expect_near(what, &pick(&expected.gradients, wanted), &found.gradients, tolerance)
    }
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
