//! The kernel that runs a list of cases, and the Jacobians that the interpreter measures on it.
//!
//! Each case has a run of `x` and one of `y`. Each workgroup has a copy of all the runs, so one launch takes every step
//! of the central differences. Where the cases are divided among the invocations, each invocation's shares lie side by
//! side instead. The backward kernel then needs no atomic, and compiles many times faster.

use std::fs;
use std::ops::Range;
use std::sync::OnceLock;

use kiln_diff::{GRADIENT_BINDING_OFFSET, Mode, Request};
use kiln_filter::{Document, Encoding, InputFile};
use kiln_ir::{Module, Report, Scalar};
use kiln_testsuite::tools;

use super::case::{Case, QUAD, Slope};
use crate::devices;

/// A whole kernel that runs in place of the cases' code, for what NZSL lacks.
#[derive(Clone, Copy)]
pub enum Foreign {
    /// `$REAL` stands for the scalar.
    Wgsl(&'static str),
    Ir(&'static str),
}

pub struct Batch {
    pub name: String,
    pub real: Scalar,
    /// The scalar in which the interpreter measures slopes.
    pub measured_in: Scalar,
    /// Relative to the size of the terms of a derivative, and absolute below 1.
    pub tolerance: f64,
    pub invocations: usize,
    pub devices: Vec<&'static str>,
    /// The software devices that run it unasked. Their compilers take most of the tests' time.
    pub routine: &'static [&'static str],
    /// Functions, textures and workgroup memory.
    pub declarations: String,
    /// For `krun`.
    pub flags: Vec<String>,
    pub foreign: Option<Foreign>,
    pub cases: Vec<Case>,
    pub compiled: OnceLock<Result<Module, String>>,
    pub jacobians: OnceLock<Result<Vec<Vec<Slope>>, String>>,
}

impl Batch {
    pub fn new(name: &str, real: Scalar, cases: Vec<Case>) -> Batch {
        Batch {
            name: format!("{name}/{}", real.name()),
            real,
            measured_in: Scalar::F64,
            tolerance: match real {
                Scalar::F64 => 1e-7,
                Scalar::F32 => 1e-4,
                _ => 2e-2,
            },
            invocations: QUAD,
            // GLSL has no `f16`.
            devices: devices::ALL.into_iter().filter(|&it| it != "opengl" || real != Scalar::F16).collect(),
            routine: if real == Scalar::F32 { &devices::ALL } else { &[] },
            declarations: String::new(),
            flags: Vec::new(),
            foreign: None,
            cases,
            compiled: OnceLock::new(),
            jacobians: OnceLock::new(),
        }
    }

    /// For code that cannot be written in `f64`.
    pub fn in_f32(name: &str, cases: Vec<Case>) -> Batch {
        Batch { measured_in: Scalar::F32, tolerance: 1e-3, ..Batch::new(name, Scalar::F32, cases) }
    }

    pub fn without(mut self, device: &str) -> Batch {
        self.devices.retain(|&it| it != device);
        self
    }

    pub fn inputs(&self) -> Vec<f64> {
        self.cases.iter().flat_map(|case| case.inputs.clone()).collect()
    }

    pub fn outputs(&self) -> usize {
        self.cases.iter().map(|case| case.outputs).sum()
    }

    /// Each case, with its runs of `x` and of `y`.
    pub fn regions(&self) -> impl Iterator<Item = (&Case, Range<usize>, Range<usize>)> {
        self.cases.iter().scan((0, 0), |(src, dst), case| {
            let region = (case, *src..*src + case.inputs.len(), *dst..*dst + case.outputs);
            (*src, *dst) = (region.1.end, region.2.end);
            Some(region)
        })
    }

    fn is_divided(&self) -> bool {
        let is_divided = self.cases[0].is_divided;
        assert!(self.cases.iter().all(|case| case.is_divided == is_divided), "{} has one layout", self.name);
        is_divided
    }

    /// For each scalar of one copy of a buffer, its position in the order of the cases.
    fn layout(&self, buffer: &str) -> Vec<usize> {
        let runs =
            Vec::from_iter(self.regions().map(|(_, x, y)| if buffer.starts_with('x') { x } else { y }));
        let shares = if self.is_divided() { self.invocations } else { 1 };
        let share = |number: usize| {
            runs.iter()
                .flat_map(move |run| run.clone().skip(number * run.len() / shares).take(run.len() / shares))
        };
        (0..shares).flat_map(share).collect()
    }

    pub fn module(&self) -> Result<Module, String> {
        self.compiled.get_or_init(|| self.compile(self.real)).clone()
    }

    pub fn optimized(&self) -> Result<Module, String> {
        decode(tools::run("kopt", ["-b"], &encode(self.module()?))?)
    }

    fn compile(&self, real: Scalar) -> Result<Module, String> {
        let parsed = match self.foreign {
            Some(Foreign::Ir(text)) => text.into(),
            Some(Foreign::Wgsl(text)) => {
                tools::run("kparse", ["-b", "--lang=wgsl"], text.replace("$REAL", real.name()).as_bytes())?
            }
            None => tools::run("kparse", ["-b", "--lang=nzsl"], self.source(real).as_bytes())?,
        };
        decode(tools::run("kresolve", ["-b"], &parsed)?)
    }

    fn source(&self, real: Scalar) -> String {
        let (holder, shares) = if self.is_divided() { ("id.x", self.invocations) } else { ("group.x", 1) };
        let (inputs, outputs) = (self.inputs().len() / shares, self.outputs() / shares);
        let block = |(case, src, dst): (&Case, Range<usize>, Range<usize>)| {
            let (src, dst, code) = (src.start / shares, dst.start / shares, &case.code);
            format!(
                "{{\nlet src = {holder} * {inputs} + {src};\nlet dst = {holder} * {outputs} + {dst};\n{code}\n}}\n"
            )
        };
        format!(
            "[nzsl_version(\"1.1\"), feature(kiln), feature(float64), feature(texture1D)]
module;
alias real = {};
external {{ [binding(0)] x: storage[dyn_array[real], readonly], [binding(1)] y: storage[dyn_array[real]] }}
{}
[entry(compute), workgroup({})]
fn main([builtin(workgroup_indices)] group: vec3[u32], [builtin(local_invocation_index)] me: u32,
    [builtin(global_invocation_indices)] id: vec3[u32], [builtin(subgroup_index)] subgroup: u32)
{{
{}}}
",
            real.name(),
            self.declarations,
            self.invocations,
            self.regions().map(block).collect::<String>()
        )
    }

    /// One for each case.
    pub fn jacobians(&self) -> Result<&Vec<Vec<Slope>>, String> {
        self.jacobians.get_or_init(|| self.measure()).as_ref().map_err(Clone::clone)
    }

    fn measure(&self) -> Result<Vec<Vec<Slope>>, String> {
        let unstated = self.cases.iter().filter(|case| case.jacobian.is_none());
        let Some(widest) = unstated.map(|case| case.inputs.len()).max() else {
            return Ok(self.cases.iter().filter_map(|case| case.jacobian.clone()).collect());
        };
        let step = 0.5_f64.powi(if self.measured_in == Scalar::F64 { 20 } else { 9 });
        let mut x = Vec::new();
        for (moved, step) in (0..widest).flat_map(|moved| [(moved, step), (moved, -step)]) {
            let inputs = self.cases.iter().flat_map(|case| case.inputs.iter().enumerate());
            x.extend(inputs.map(|(at, input)| if at == moved { input + step } else { *input }));
        }
        let buffers = [("x", &x[..]), ("y", &vec![0.0; 2 * widest * self.outputs()])];
        let launch = format!("--launch=main:{}", 2 * widest);
        let y = self.run(self.compile(self.measured_in)?, self.measured_in, &[&launch], &buffers, "y")?;
        let copies: Vec<&[f64]> = y.chunks(self.outputs()).collect();
        let jacobian = |(case, _, outputs): (&Case, Range<usize>, Range<usize>)| {
            let pairs =
                (0..case.inputs.len()).flat_map(|input| (0..case.outputs).map(move |output| (output, input)));
            let slope = |(output, input): (usize, usize)| {
                let [ahead, behind] = [0, 1].map(|side| copies[2 * input + side][outputs.start + output]);
                (output, input, (ahead - behind) / (2.0 * step))
            };
            case.jacobian
                .clone()
                .unwrap_or_else(|| pairs.map(slope).filter(|&(.., slope)| slope != 0.0).collect())
        };
        Ok(self.regions().map(jacobian).collect())
    }

    /// Gives what forward mode leaves in `y_grad`, or reverse mode in `x_grad`.
    pub fn run_derivative(
        &self,
        mut module: Module,
        mode: Mode,
        device: &str,
        x_grad: &[f64],
        y_grad: &[f64],
    ) -> Result<Vec<f64>, String> {
        let request =
            Request { entry: None, wrt: &["x".into()], mode, binding_offset: GRADIENT_BINDING_OFFSET };
        let derivative =
            kiln_diff::differentiate_kernel(&mut module, &request).map_err(|error| error.message.clone())?;
        let launch = format!("--launch={}", derivative.entry);
        let buffers = [
            ("x", &self.inputs()[..]),
            ("y", &vec![0.0; self.outputs()]),
            ("x_grad", x_grad),
            ("y_grad", y_grad),
        ];
        let result = if mode == Mode::Reverse { "x_grad" } else { "y_grad" };
        self.run(module, self.real, &[&launch, "--device", device], &buffers, result)
    }

    fn run(
        &self,
        module: Module,
        real: Scalar,
        flags: &[&str],
        buffers: &[(&str, &[f64])],
        result: &str,
    ) -> Result<Vec<f64>, String> {
        let scratch = tempfile::tempdir().map_err(|cause| cause.to_string())?;
        let file = |name: &str| scratch.path().join(format!("{name}.bin"));
        let size = real.bytes() as usize;
        let mut arguments = vec![format!("--save={result}={}", file(result).display())];
        for (name, numbers) in buffers {
            let layout = self.layout(name);
            let placed = numbers.chunks(layout.len()).flat_map(|copy| layout.iter().map(|&at| copy[at]));
            let bytes = placed.flat_map(|number| real.encode(number).to_le_bytes().into_iter().take(size));
            fs::write(file(name), bytes.collect::<Vec<u8>>()).map_err(|cause| cause.to_string())?;
            arguments.push(format!("--bind={name}={}", file(name).display()));
        }
        let arguments = arguments.iter().chain(&self.flags).map(String::as_str).chain(flags.iter().copied());
        tools::run("krun", arguments, &encode(module))?;

        let (bytes, layout) =
            (fs::read(file(result)).map_err(|cause| cause.to_string())?, self.layout(result));
        let mut numbers = vec![0.0; bytes.len() / size];
        for (place, bytes) in bytes.chunks(size).enumerate() {
            let bits = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
            numbers[place - place % layout.len() + layout[place % layout.len()]] = real.decode(bits);
        }
        Ok(numbers)
    }
}

fn encode(module: Module) -> Vec<u8> {
    kiln_filter::encode(Document::Module(module), Encoding::Binary)
}

fn decode(bytes: Vec<u8>) -> Result<Module, String> {
    let file = InputFile { name: "the kernel".into(), bytes };
    Ok(file.module(&mut Report::default()).map_err(|_| "the tool wrote no module")?.0)
}
