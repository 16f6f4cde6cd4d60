//! Runs both derivatives of a program on a device, and on the interpreter.

use kiln_devices::{Data, DeviceKind, Job};
use kiln_diff::Mode;
use kiln_ir::Scalar;

use super::case::{Case, Way};
use super::expect_same;
use crate::compare::Bench;
use crate::program::{Form, Program, Recipe};

/// The storage blocks that a kernel may have on llvmpipe and on NVIDIA's driver.
const BUFFERS_OF_OPENGL: usize = 16;

const SUBGROUP_SIZE: &str = "
@group(0) @binding(0) var<storage, read_write> size: u32;
@compute @workgroup_size(1) fn main(@builtin(subgroup_size) lanes: u32) { size = lanes; }
";

pub fn can_run(device: DeviceKind, program: &Program, case: &Case) -> bool {
    match device {
        // Its driver chooses a subgroup size for each kernel.
        DeviceKind::OpenCl => !program.forms.contains(&Form::Subgroups),
        DeviceKind::OpenGl => case.point.len() + case.seeds(Mode::Reverse).len() <= BUFFERS_OF_OPENGL,
        _ => true,
    }
}

pub fn check(
    bench: &mut Bench,
    device: DeviceKind,
    recipe: &Recipe,
    program: &Program,
) -> Result<(), String> {
    let plan = program.plan.gradients.as_ref().expect("a differentiable program");
    // Only these are sure to add an `f64` atomically.
    let real = if matches!(device, DeviceKind::Cuda | DeviceKind::OpenCl) { plan.real } else { Scalar::F32 };
    let case = &Case::new(recipe, &program.text, plan, real)?;
    let has_subgroups = program.forms.contains(&Form::Subgroups);
    let subgroup_size = has_subgroups.then(|| subgroup_size(bench, device)).transpose()?;
    let interpreter = Way { device: DeviceKind::Cpu, flags: "-O0", subgroup_size };
    let bounds = if recipe.seed.is_multiple_of(2) { "safe" } else { "unchecked" };
    for mode in [Mode::Forward, Mode::Reverse] {
        let Some(module) = case.differentiate(case.module.clone(), mode)? else { continue };
        let expected = case.run_derivative(bench, interpreter, &module, mode)?;
        for level in bench.levels().to_vec() {
            let flags = &format!("-O{level} --bounds {bounds}");
            let found = case.run_derivative(bench, Way { device, flags, subgroup_size: None }, &module, mode);
            // A device's functions are less exact than its sums.
            found
                .and_then(|found| expect_same(case, mode, &expected, &found, 10.0 * case.tolerance()))
                .map_err(|error| format!("{error}\nin {}, with {flags}", real.name()))?;
        }
    }
    Ok(())
}

fn subgroup_size(bench: &mut Bench, device: DeviceKind) -> Result<u32, String> {
    let module = crate::case::read("size.wgsl", SUBGROUP_SIZE.as_bytes(), &[])?;
    let job = Job::default().bind("size", Data::Bytes(vec![0; 4])).launch("main", [1; 3]).result("size");
    Ok(bench.run_job(device, module, "-O0", &job)?.values[0].words()[0])
}
