//! Takes the derivative of every op on floats, in both modes, on every device.
//!
//! Each case has a Jacobian that owes nothing to `kiln-diff`: it is stated, or it comes from central differences, of
//! Rust's own function or on the interpreter. Forward mode must give its product with random tangents, and reverse mode
//! must add the product of its transpose with random gradients.

mod batch;
mod case;
mod coverage;
mod kinks;
mod matrices;
mod memory;
mod subgroups;
mod textures;
mod values;

use std::sync::Arc;

use kiln_diff::Mode;
use kiln_ir::Module;
use libtest_mimic::{Failed, Trial};

use self::batch::Batch;
use crate::devices::Devices;

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let coverage = Trial::test("ops/derivatives::each_has_a_test", || coverage::check(&batches()));
    let mut trials = Vec::from_iter(devices.admit(None, coverage));
    let is_thorough = std::env::var("KILN_DERIVATIVES").is_ok_and(|value| value == "all");
    for batch in batches().into_iter().map(Arc::new) {
        let is_wanted =
            |device: &&str| is_thorough || ["cpu", "cuda"].contains(device) || batch.routine.contains(device);
        for device in batch.devices.iter().copied().filter(is_wanted) {
            let (name, batch) = (format!("ops/derivatives/{}::{device}", batch.name), batch.clone());
            trials.extend(devices.admit(Some(device), Trial::test(name, move || on_device(&batch, device))));
        }
    }
    trials
}

fn batches() -> Vec<Batch> {
    let tables = [values::batches, subgroups::batches, memory::batches, textures::batches, matrices::batches];
    tables.into_iter().flat_map(|table| table()).collect()
}

fn on_device(batch: &Batch, device: &str) -> Result<(), Failed> {
    let mut modules = vec![("", batch.module()?)];
    // The optimiser makes ops that no source has. Devices run those in the op tests.
    if device == "cpu" {
        modules.push((" after kopt", batch.optimized()?));
    }
    let mut faults = Vec::new();
    for (when, module) in modules {
        for mode in [Mode::Forward, Mode::Reverse] {
            let found = faults_in(batch, module.clone(), mode, device).unwrap_or_else(|error| vec![error]);
            faults.extend(found.iter().map(|fault| format!("{mode:?} mode{when}: {fault}")));
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

fn faults_in(batch: &Batch, module: Module, mode: Mode, device: &str) -> Result<Vec<String>, String> {
    let jacobians = batch.jacobians()?;
    let mut rng = fastrand::Rng::with_seed(1);
    // Far from zero, so that every slope shows, and exact in `f16`.
    let mut seeds = |count| -> Vec<f64> {
        (0..count).map(|_| f64::from(rng.i32(32..64)) / if rng.bool() { 64.0 } else { -64.0 }).collect()
    };
    let x_grad = seeds(batch.inputs().len());
    let y_grad = if mode == Mode::Reverse { seeds(batch.outputs()) } else { vec![0.0; batch.outputs()] };
    let found = batch.run_derivative(module, mode, device, &x_grad, &y_grad)?;

    let (given, earlier) = if mode == Mode::Reverse { (&y_grad, &x_grad) } else { (&x_grad, &y_grad) };
    let mut faults = Vec::new();
    for ((case, inputs, outputs), jacobian) in batch.regions().zip(jacobians) {
        let (from, to) = if mode == Mode::Reverse { (outputs, inputs) } else { (inputs, outputs) };
        let (given, found) = (&given[from], &found[to.clone()]);
        let mut expected = earlier[to].to_vec();
        let mut sizes = vec![1.0; expected.len()];
        for &(output, input, slope) in jacobian {
            let (from, to) = if mode == Mode::Reverse { (output, input) } else { (input, output) };
            expected[to] += slope * given[from];
            sizes[to] += (slope * given[from]).abs();
        }
        let is_right = |at: usize| (found[at] - expected[at]).abs() <= batch.tolerance * sizes[at];
        if let Some(at) = (0..expected.len()).find(|&at| !is_right(at)) {
            faults.push(format!("{}: scalar {at} is {:e}, not {:e}", case.name, found[at], expected[at]));
        }
    }
    Ok(faults)
}
