//! A generated program as a module, with the data that it runs on and the way to read its results.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use kiln_filter::{InputFile, MessageFormat};
use kiln_ir::reflect::{DataType, Line};
use kiln_ir::{Binding, Failed, Module, Report, Space, Type};
use krun::{Device, Job, Value};

use crate::program::{Plan, Program, Recipe};

pub struct Case {
    pub program: Program,
    pub module: Module,
    buffers: Vec<Buffer>,
}

struct Buffer {
    name: String,
    binding: Option<Binding>,
    words: Vec<u32>,
    is_written: bool,
}

/// What a run leaves.
pub struct Results {
    buffers: Vec<Value>,
    lines: Vec<String>,
}

impl Results {
    /// For a run that could not print.
    pub fn with_lines_of(self, other: &Results) -> Results {
        Results { lines: other.lines.clone(), ..self }
    }
}

impl Case {
    pub fn new(recipe: &Recipe) -> Result<Case, String> {
        let program = recipe.generate();
        let module = read(&format!("program.{}", recipe.language.extension()), program.text.as_bytes())?;
        let buffers = module.globals.values().filter(|global| global.is_resource()).map(|global| {
            let mut rng =
                Rng::with_seed(recipe.seed ^ u64::from(global.binding.map_or(0, |at| at.binding)) << 48);
            let words = contents(&mut rng, &program.plan, &module, &global.name, global.ty);
            let is_written = matches!(global.space, Space::Storage(_)) && global.space.is_writable();
            Buffer { name: global.name.to_string(), binding: global.binding, words, is_written }
        });
        Ok(Case { buffers: buffers.collect(), program, module })
    }

    /// Runs `module`, which is this case's after any journey, or `code` in its place.
    pub fn run(
        &self,
        device: &mut Device,
        module: Module,
        options: &kiln::Options,
        code: Option<&str>,
    ) -> Result<Results, String> {
        let mut job = Job { code: code.map(Into::into), print_buffer_bytes: 1 << 20, ..Job::default() };
        // A buffer that has gone was never written.
        let mut kept = Vec::new();
        for buffer in &self.buffers {
            let global = module.globals.values().find(|global| global.binding == buffer.binding);
            kept.extend(buffer.is_written.then_some((buffer, global.is_some())));
            let Some(global) = global else { continue };
            job = job.bind(&global.name, &buffer.words[..]);
            job.results.extend(buffer.is_written.then(|| global.name.to_string()));
        }
        let entry =
            module.entry_points().next().map(|(_, function, _)| function.name.clone()).unwrap_or_default();
        let job = job.launch(&entry, [self.program.plan.workgroups, 1, 1]);
        let mut lines = Vec::new();
        let outcome = reported(|report| {
            device.run(module, options, &job, &mut |line: &Line| lines.push(line.text.clone()), report)
        })?;
        let mut values = outcome.values.iter();
        let buffers = kept.into_iter().map(|(buffer, is_present)| {
            let untouched = || buffer.words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let bytes = is_present
                .then(|| values.next())
                .flatten()
                .map_or_else(untouched, |value| value.bytes().to_vec());
            Value::Buffer(self.data_type(buffer), bytes)
        });
        Ok(Results { buffers: buffers.collect(), lines })
    }

    /// Says where `found` first differs. Padding and the sign of a zero do not count.
    pub fn compare(&self, expected: &Results, found: &Results) -> Result<(), String> {
        let names = self.buffers.iter().filter(|buffer| buffer.is_written).map(|buffer| &buffer.name);
        for (name, (expected, found)) in names.zip(expected.buffers.iter().zip(&found.buffers)) {
            if expected.bytes() == found.bytes() {
                continue;
            }
            let [expected, found] = [expected, found].map(|value| value.to_json().replace("-0.0", "0.0"));
            let mut pairs = expected.split(',').zip(found.split(',')).enumerate();
            if let Some((position, (expected, found))) = pairs.find(|(_, (one, other))| one != other) {
                return Err(format!(
                    "results differ\nscalar {position} of `{name}` is {}, not {}",
                    found.trim(),
                    expected.trim()
                ));
            }
        }
        match (0..=expected.lines.len()).find(|&line| expected.lines.get(line) != found.lines.get(line)) {
            Some(line) => Err(format!(
                "printed lines differ\nline {line} is {:?}, not {:?}",
                found.lines.get(line),
                expected.lines.get(line)
            )),
            None => Ok(()),
        }
    }

    fn data_type(&self, buffer: &Buffer) -> DataType {
        let global = self.module.globals.values().find(|global| global.binding == buffer.binding);
        DataType::new(&self.module, global.expect("a buffer of this module").ty)
    }
}

/// Source or SPIR-V, to a verified module.
pub fn read(name: &str, bytes: &[u8]) -> Result<Module, String> {
    let options = kiln::Options::default();
    reported(|report| {
        let input = options.parse_file(InputFile { name: name.into(), bytes: bytes.into() }, report)?;
        Ok(options.resolve_inputs(vec![input], &options.library(), &[], report)?.module)
    })
}

/// Gives the errors of a stage as text, without its warnings.
pub fn reported<T>(stage: impl FnOnce(&mut Report) -> Result<T, Failed>) -> Result<T, String> {
    let mut report = Report::default();
    stage(&mut report).map_err(|Failed| {
        let text = kiln_filter::render(&report, MessageFormat::Human, false);
        text[text.find("error").unwrap_or(0)..].into()
    })
}

fn contents(rng: &mut Rng, plan: &Plan, module: &Module, name: &str, ty: Type) -> Vec<u32> {
    let words = |elements: u32| match module.types.element(ty).filter(|_| module.types.size(ty) == 0) {
        Some((_, stride)) => elements * stride / 4,
        None => module.types.size(ty) as u32 / 4,
    };
    let count = words(match name {
        "src" => plan.source_words(),
        "dst" => plan.invocations() * plan.slots,
        _ => plan.invocations(),
    });
    let mut word = |position: u32| match (name, position) {
        ("config", 0) => plan.count,
        ("config", 1) => rng.u32(0..=3),
        ("config", 2) => rng.i32(-9..=9) as u32,
        // Whatever the layout, each float member gets a small integer.
        ("config" | "records" | "table", _) => (rng.i32(-32..=32) as f32).to_bits(),
        _ => match rng.u32(0..10) {
            0..=3 => rng.u32(0..40),
            4 => [0, 1, u32::MAX, 1 << 31, (1 << 31) - 1][rng.usize(..5)],
            5 => rng.i32(-40..0) as u32,
            _ => rng.u32(..),
        },
    };
    (0..count).map(&mut word).collect()
}

/// Writes the program, its buffers, and a script that runs it and passes its own flags on to `krun`.
pub fn save(recipe: &Recipe, folder: &Path, failure: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let (program, file) = (recipe.generate(), format!("program.{}", recipe.language.extension()));
    std::fs::write(folder.join(&file), program.text)?;
    if !failure.is_empty() {
        std::fs::write(folder.join("failure.txt"), failure)?;
    }
    let mut script =
        format!("cd \"$(dirname \"$0\")\" && krun {file} --launch main:{}", program.plan.workgroups);
    for Buffer { name, words, is_written, .. } in
        Case::new(recipe).map(|case| case.buffers).unwrap_or_default()
    {
        std::fs::write(
            folder.join(format!("{name}.bin")),
            words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
        )?;
        let _ = write!(script, " --bind {name}={name}.bin");
        script.extend(is_written.then(|| format!(" --show {name}")));
    }
    std::fs::write(folder.join("run.sh"), script + " \"$@\"\n")
}
