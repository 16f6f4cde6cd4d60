//! Runs the three compute shaders of the NZSL corpus's engine on a device, with data such as a game would give them,
//! and compares the results with the interpreter's.

mod scenes;

use std::path::PathBuf;
use std::process::ExitCode;

use kiln_devices::{Device, DeviceKind, DeviceOptions, Job};
use kiln_filter::{Product, write_products};
use kiln_ir::{Diagnostic, Failed, Report};
use serde_json::Value;

use scenes::Scene;

/// Compares a device with the interpreter on a real engine's compute shaders
#[derive(clap::Parser)]
#[command(name = "corpus-engine", after_help = "Example:\n  corpus-engine corpus --device cuda")]
struct Cli {
    /// The folder that holds `nzsl`
    corpus: PathBuf,
    #[arg(long, value_enum, default_value_t = DeviceKind::Cuda)]
    device: DeviceKind,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let mut open =
            |kind| Device::open(kind, &DeviceOptions::default()).map_err(|error| report.fail_with(error));
        let (mut oracle, mut device) = (open(DeviceKind::Cpu)?, open(cli.device)?);
        let mut table = format!("{}\n", device.description());
        for scene in [scenes::frustum_culling(), scenes::particles(), scenes::sepia()] {
            let mut options = kiln::Options::default();
            options.resolve.modules.push(cli.corpus.join("nzsl/engine/Shaders"));
            let module = options.load(&[cli.corpus.join("nzsl").join(scene.path)], report)?.module;
            let found = numbers(&mut device, &module, &options, &scene.job, report)?;
            options.optimize.level = kiln_passes::optimize::Level::O0;
            let expected = numbers(&mut oracle, &module, &options, &scene.job, report)?;
            let initial = numbers(&mut oracle, &module, &options, &scene.idle, report)?;
            table +=
                &compare(&scene, &initial, &expected, &found).map_err(|error| report.fail_with(error))?;
        }
        write_products(&[Product::new(None, table.as_bytes())], report)
    })
}

/// All the numbers of the job's one result.
fn numbers(
    device: &mut Device,
    module: &kiln_ir::Module,
    options: &kiln::Options,
    job: &Job,
    report: &mut Report,
) -> Result<Vec<f64>, Failed> {
    fn flatten(value: &Value, numbers: &mut Vec<f64>) {
        match value {
            Value::Array(parts) => parts.iter().for_each(|part| flatten(part, numbers)),
            Value::Object(members) => members.values().for_each(|member| flatten(member, numbers)),
            _ => numbers.push(value.as_f64().unwrap_or(f64::NAN)),
        }
    }
    let outcome = device.run(module.clone(), options, job, &mut |_| {}, report)?;
    let mut numbers = Vec::new();
    flatten(&serde_json::from_str(&outcome.values[0].to_json()).expect("krun writes JSON"), &mut numbers);
    Ok(numbers)
}

/// One line of the table. Differences are absolute up to 1, and relative above.
fn compare(scene: &Scene, initial: &[f64], expected: &[f64], found: &[f64]) -> Result<String, Diagnostic> {
    let fail = |problem: String| Err(Diagnostic::bug(format!("{}: {problem}", scene.path)));
    let changed = initial.iter().zip(expected).filter(|(before, after)| before != after).count();
    if changed == 0 || found.len() != expected.len() {
        return fail(format!(
            "the shader changes {changed} of {} numbers, and the device gives {}",
            expected.len(),
            found.len()
        ));
    }
    let mut largest = 0f64;
    for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
        let difference = (expected - found).abs() / expected.abs().max(1.0);
        if difference.is_nan() || difference > scene.tolerance {
            return fail(format!("number {index} is {found}, and the interpreter has {expected}"));
        }
        largest = largest.max(difference);
    }
    let (path, count) = (scene.path, expected.len());
    Ok(format!(
        "{path}: {}; {changed} of {count} numbers change; largest difference {largest:.1e}\n",
        scene.summary
    ))
}
