//! Judges one slope that a derivative claims, by central differences.
//!
//! A step `h` gives an [`Estimate`] from the four points at `±h` and `±h/2`, with an error of its own. No step suits every
//! function: a long one crosses kinks, and a short one drowns in rounding. So steps are tried until one confirms the claim.

use kiln_ir::Scalar;

use super::experiment::Response;
use super::floats::fraction_bits;

/// How many steps are tried below the first, and at most above it.
const SHORTER_STEPS: i32 = 5;
const LONGER_STEPS: i32 = 6;
/// A step of more than this share of the value may pass over a feature of the function.
const LONG_STEP: f64 = 1.0 / 64.0;
/// The greatest error, as a share of the slope, of an estimate that still confirms it when no step does better.
const ROUGH_SHARE: f64 = 0.05;
/// By how many times its error an estimate must miss the claim to refute it.
const REFUTING_ERRORS: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Precision {
    /// The coarsest float between the input and the outputs.
    pub scalar: Scalar,
    /// As a share of the slope.
    pub tolerance: f64,
}

/// What the derivative says of the loss along a direction.
pub struct Claim {
    pub slope: f64,
    /// The size of such slopes. One that is far smaller need not be as exact.
    pub typical: f64,
    /// The size of the values that move, in units of the direction.
    pub magnitude: f64,
}

pub enum Verdict {
    Agrees,
    /// It is zero, or next to it, and no output moves.
    Idle,
    Differs(Estimate),
    /// The slopes on the two sides differ.
    Kink,
    /// No step gives an estimate that is good enough.
    Unresolved,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub slope: f64,
    pub error: f64,
    step: f64,
    /// By how much the slopes on the two sides differ, beyond what curvature explains.
    bend: f64,
    /// The part of `error` that the rounding of the outputs explains.
    rounding: f64,
    /// A further error, if an output that has not moved depends on the input after all. Most do not.
    hidden: f64,
    /// The size of the terms that the slope is a sum of. They may have cancelled.
    terms: f64,
    /// Whether no output has moved.
    is_flat: bool,
}

impl Precision {
    pub fn new(scalar: Scalar, tolerance: Option<f64>) -> Precision {
        let default = match scalar {
            Scalar::F64 => 1e-6,
            Scalar::F32 => 1e-3,
            Scalar::F16 => 1e-2,
            _ => 5e-2,
        };
        Precision { scalar, tolerance: tolerance.unwrap_or(default) }
    }

    /// First the step that balances rounding against curvature for values of this size, then shorter ones, then longer.
    fn steps(self, magnitude: f64) -> impl Iterator<Item = f64> {
        let bits = fraction_bits(self.scalar);
        // Powers of two add to most values exactly.
        let first = 2f64.powi(magnitude.log2().floor() as i32 - (bits / 4 + 1));
        let ratio = 2f64.powi((bits / 10).max(1));
        let shorter = (0..=SHORTER_STEPS).map(move |count| first / ratio.powi(count));
        let longer = (1..=LONGER_STEPS).map(move |count| first * ratio.powi(count));
        shorter.chain(longer.take_while(move |&step| step <= 2.0 * magnitude.max(1.0)))
    }
}

pub fn judge(claim: &Claim, precision: Precision, respond: impl Fn(f64) -> Option<Response>) -> Verdict {
    let mut trial = Trial { claim, tolerance: precision.tolerance, estimates: Vec::new() };
    for estimate in precision.steps(claim.magnitude).filter_map(|step| Estimate::new(step, &respond)) {
        if trial.miss(&estimate).max(estimate.error) <= trial.allowance(&estimate) {
            return if estimate.is_flat { Verdict::Idle } else { Verdict::Agrees };
        }
        trial.estimates.push(estimate);
    }
    trial.estimates.sort_by(|a, b| a.step.total_cmp(&b.step));
    match trial.refutation() {
        Some(estimate) => Verdict::Differs(estimate),
        None if trial.agrees_roughly() => Verdict::Agrees,
        None if trial.is_at_kink() => Verdict::Kink,
        None => Verdict::Unresolved,
    }
}

/// A claim, and the estimates that have not confirmed it, from the shortest step to the longest.
struct Trial<'a> {
    claim: &'a Claim,
    tolerance: f64,
    estimates: Vec<Estimate>,
}

impl Trial<'_> {
    fn size(&self, estimate: &Estimate) -> f64 {
        estimate.slope.abs().max(estimate.terms).max(self.claim.typical)
    }

    fn allowance(&self, estimate: &Estimate) -> f64 {
        self.tolerance * self.size(estimate)
    }

    fn miss(&self, estimate: &Estimate) -> f64 {
        if self.claim.slope.is_finite() { (estimate.slope - self.claim.slope).abs() } else { f64::INFINITY }
    }

    fn admits(&self, estimate: &Estimate, slope: f64) -> bool {
        (estimate.slope - slope).abs() <= self.allowance(estimate) + 2.0 * (estimate.error + estimate.hidden)
    }

    fn refutes(&self, estimate: &Estimate) -> bool {
        self.miss(estimate) > self.allowance(estimate) + REFUTING_ERRORS * (estimate.error + estimate.hidden)
    }

    /// The best estimate that shows the claim to be wrong.
    fn refutation(&self) -> Option<Estimate> {
        let mut evidence = Vec::new();
        // One estimate may have a small error by chance, so it takes two in a row.
        for (index, [short, long]) in self.estimates.array_windows().enumerate() {
            if !self.refutes(short)
                || !self.refutes(long)
                || !self.admits(short, long.slope) && !self.admits(long, short.slope)
            {
                continue;
            }
            // A long step counts only if rounding alone has stopped the shorter ones.
            let is_smooth = |it: &Estimate| self.refutes(it) || it.error <= 4.0 * (it.rounding + it.hidden);
            if long.step <= LONG_STEP * self.claim.magnitude || self.estimates[..index].iter().all(is_smooth)
            {
                evidence.extend([*short, *long]);
            }
        }
        // Ripples that a long step passes over, or a term that a short one loses, can mislead several steps alike.
        let best = evidence.into_iter().min_by(|a, b| a.error.total_cmp(&b.error))?;
        let disputes = |it: &Estimate| self.is_rough_match(it) && !self.admits(it, best.slope);
        (!self.estimates.iter().any(disputes)).then_some(best)
    }

    fn is_rough_match(&self, estimate: &Estimate) -> bool {
        !estimate.is_flat && self.miss(estimate) <= self.allowance(estimate) + estimate.error
    }

    /// Whether the best of the estimates is of some use, and admits the claim.
    fn agrees_roughly(&self) -> bool {
        let share = |it: &Estimate| it.error / self.size(it);
        let best =
            self.estimates.iter().filter(|it| !it.is_flat).min_by(|a, b| share(a).total_cmp(&share(b)));
        best.is_some_and(|best| share(best) <= ROUGH_SHARE.max(self.tolerance) && self.is_rough_match(best))
    }

    /// Curvature fades as the step shrinks. A kink stays, until rounding hides it.
    fn is_at_kink(&self) -> bool {
        let is_clear = |it: &&Estimate| !it.is_flat && it.rounding < ROUGH_SHARE * self.size(it).max(it.bend);
        let shortest = self.estimates.iter().find(is_clear);
        shortest.is_some_and(|it| {
            it.step < self.claim.magnitude / 4.0 && it.bend > 4.0 * ROUGH_SHARE * self.size(it)
        })
    }
}

impl Estimate {
    fn new(step: f64, respond: impl Fn(f64) -> Option<Response>) -> Option<Estimate> {
        let near = [respond(step / 2.0)?, respond(-step / 2.0)?];
        let far = [respond(step)?, respond(-step)?];
        let change = |response: &Response| response.changes.iter().sum::<f64>();
        let central = |[up, down]: &[Response; 2]| (change(up) - change(down)) / (up.step - down.step);
        let gap = |[up, down]: &[Response; 2]| change(up) / up.step - change(down) / down.step;
        // Richardson's extrapolations to a step of zero: the central slope is off by h², and the gap by h.
        let slope = (4.0 * central(&near) - central(&far)) / 3.0;
        let bend = (2.0 * gap(&near) - gap(&far)).abs();
        let noise = |[up, down]: &[Response; 2]| up.rounding.hypot(down.rounding) / (up.step - down.step);
        let rounding = noise(&near).max(noise(&far));
        // For a kink at the point itself, each side's slope is half the bend from the central one.
        let error = (central(&near) - central(&far)).abs() + bend / 2.0 + rounding;
        let hidden = near[0].hidden.max(near[1].hidden) / step;
        let squares = near[0].changes.iter().zip(&near[1].changes).map(|(up, down)| (up - down).powi(2));
        let terms = squares.sum::<f64>().sqrt() / step;
        let is_flat = near.iter().chain(&far).all(|it| it.changes.iter().all(|&change| change == 0.0));
        Some(Estimate { slope, error, step, bend, rounding, hidden, terms, is_flat })
    }
}
