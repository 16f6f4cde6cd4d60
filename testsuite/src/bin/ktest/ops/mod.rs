//! Runs every op of the IR on edge values, on every device.
//!
//! The ops from values to a value are rows of the tables here, whose expected results come from Rust's own
//! arithmetic and WGSL's accuracy bounds, not from Kiln. The rows of one scalar type make a few kernels.
//! Each other op must be used by a file under `testsuite/cases/`.

mod chains;
mod check;
mod conversions;
mod derivatives;
mod floats;
mod geometry;
mod integers;
mod kernel;
mod storage_floats;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kiln_filter::{Document, Encoding};
use kiln_ir::{Body, Module, Op, Report, Scalar};
use kiln_testsuite::{judges, tools};
use libtest_mimic::{Failed, Trial};

use crate::cases;
use crate::devices::{self, Devices};
use crate::hlsl::{self, Hlsl};
use check::Check;

/// Only a fragment stage runs these, so this file draws with them.
const DRAWN: &str = "testsuite/golden/kgen-spirv/draw_fragment_ops.wgsl";

/// The time that lavapipe takes to compile a kernel grows faster than the kernel does.
const CHECKS_PER_KERNEL: usize = 32;

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let mut trials =
        Vec::from_iter(devices.admit(None, Trial::test("ops::each_has_a_test", each_has_a_test)));
    // The ops on addresses are in `cases/addresses`.
    for scalar in Scalar::ALL.into_iter().filter(|&scalar| scalar != Scalar::Address) {
        let ways = devices::ALL.into_iter().chain(hlsl::is_thorough().then_some(hlsl::NAME));
        // GLSL has no `f16`.
        for device in ways.filter(|&device| device != "opengl" || scalar != Scalar::F16) {
            let needs = Some(if device == hlsl::NAME { "vulkan" } else { device });
            let name = format!("ops/{}::{device}", scalar.name());
            let test = move || on_device(&kernels(scalar, device), device);
            trials.extend(devices.admit(needs, Trial::test(name, test)));
            if scalar.is_integer() {
                let name = format!("ops/{}/chains::{device}", scalar.name());
                let test = move || on_device(&chains::checks(scalar), device);
                trials.extend(devices.admit(needs, Trial::test(name, test)));
            }
        }
        let name = format!("ops/{}::expanded", scalar.name());
        trials.extend(devices.admit(Some("cpu"), Trial::test(name, move || expanded(scalar))));
        let name = format!("ops/{}::through_naga", scalar.name());
        trials.extend(devices.admit(None, Trial::test(name, move || through_naga(scalar))));
    }
    trials.extend(derivatives::trials(devices));
    trials
}

fn checks(scalar: Scalar) -> Vec<Check> {
    let (own, geometry) = match scalar {
        Scalar::Address => return Vec::new(),
        _ if scalar.is_storage_float() => (storage_floats::checks(scalar), Vec::new()),
        _ if scalar.is_float() => (floats::checks(scalar), geometry::checks(scalar)),
        _ => (integers::checks(scalar), geometry::checks(scalar)),
    };
    [own, geometry, conversions::checks(scalar)].into_iter().flatten().collect()
}

fn kernels(scalar: Scalar, device: &str) -> Vec<Vec<Check>> {
    let mut checks = checks(scalar);
    checks.retain(|check| device != "opengl" || !check.uses(&[Scalar::F16]));
    // Intel's OpenCL runtime fails to allocate the registers of a long kernel on bytes.
    let count =
        if (device, scalar) == ("opencl", Scalar::U8) { CHECKS_PER_KERNEL / 4 } else { CHECKS_PER_KERNEL };
    checks.chunks(count).map(Vec::from).collect()
}

fn on_device(kernels: &[Vec<Check>], device: &str) -> Result<(), Failed> {
    let fault = |checks: &Vec<Check>| {
        // Of a lone op on loaded values, the optimiser makes the same op: the interpreter is enough to show that.
        let can_simplify = checks.iter().any(|check| check.has_constant || check.then.is_some());
        let levels: &[&str] = if can_simplify || device == "cpu" { &["-O0", "-O2"] } else { &["-O0"] };
        let failed = levels.iter().find_map(|level| run(kernel::build(checks), checks, device, level).err());
        failed.map(|failed| failed.message().unwrap_or_default().to_owned())
    };
    let faults: Vec<String> = kernels.iter().filter_map(fault).collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// lavapipe runs invalid SPIR-V that other drivers refuse, so a run on `webgpu` does not show this.
fn through_naga(scalar: Scalar) -> Result<(), Failed> {
    let module = kiln_filter::encode(Document::Module(kernel::build(&checks(scalar))), Encoding::Binary);
    Ok(judges::naga_to_spirv(&tools::run("kgen-wgsl", ["--dialect=wgpu"], &module)?)?)
}

/// Covers the expansions that no target asks for today.
fn expanded(scalar: Scalar) -> Result<(), Failed> {
    let checks = checks(scalar);
    let mut module = kernel::build(&checks);
    kiln_passes::lower::widen_arithmetic(&mut module, |_, _| false);
    kiln_passes::lower::expand_ops(&mut module, |op, _| op != Op::Bitcast);
    kiln_passes::lower::guard_arithmetic(&mut module, kiln_passes::lower::ArithmeticGuards::ALL);
    run(module, &checks, "cpu", "-O0")
}

fn run(module: Module, checks: &[Check], device: &str, level: &str) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let [src, dst] = ["src.bin", "dst.bin"].map(|name| scratch.path().join(name));
    let (inputs, outputs) = kernel::buffers(checks);
    fs::write(&src, inputs.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
    fs::write(&dst, vec![0; outputs * 4])?;
    let (src, saved) = (src.display(), dst.display());
    let flags = [format!("--bind=src={src}"), format!("--bind=dst={saved}"), format!("--save=dst={saved}")];
    let module = kiln_filter::encode(Document::Module(module), Encoding::Binary);
    let hlsl =
        (device == hlsl::NAME).then(|| Hlsl::compile(Path::new("."), &[level], &module)).transpose()?;
    let code = hlsl.as_ref().map(|hlsl| hlsl.to_spirv(&[])).transpose()?;
    let code = code.map(|file| format!("--code={}", file.display()));
    let device = if code.is_some() { "vulkan" } else { device };
    let flags = flags.iter().chain(&code).map(String::as_str).chain(["--device", device, level]);
    tools::run("krun", flags, &module)?;

    let words: Vec<u32> =
        fs::read(&dst)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let promises_nan = !matches!(device, "vulkan" | "webgpu" | "opengl");
    let faults: Vec<String> = kernel::results(checks, &words)
        .filter_map(|(check, results)| check.first_fault(&results, promises_nan))
        .collect();
    if faults.is_empty() { Ok(()) } else { Err(format!("with {level}:\n{}", faults.join("\n")).into()) }
}

fn each_has_a_test() -> Result<(), Failed> {
    let mut untested: BTreeSet<&str> = Op::NAMES.iter().copied().collect();
    // No source has these. The tests of tiles run them, on the interpreter and on CUDA.
    untested.remove("Warp");
    for check in Scalar::ALL.into_iter().flat_map(checks) {
        untested.remove(check.op.name());
    }
    for path in cases::all().into_iter().map(|case| case.path).chain([DRAWN.into()]) {
        let is_ir = path.extension().is_some_and(|extension| extension == "ron");
        let parsed = if is_ir { Ok(fs::read(&path)?) } else { tools::run("kparse", [&path], &[]) };
        // A case that needs flags to compile adds nothing.
        let Ok(resolved) = parsed.and_then(|tree| tools::run("kresolve", ["-b"], &tree)) else { continue };
        let file = kiln_filter::InputFile { name: path.display().to_string(), bytes: resolved };
        let (module, _) = file.module(&mut Report::default()).map_err(|_| "kresolve wrote no module")?;
        for (_, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                untested.remove(inst.op().map_or("", Op::name));
            });
        }
    }
    if untested.is_empty() { Ok(()) } else { Err(format!("no test runs {untested:?}").into()) }
}
