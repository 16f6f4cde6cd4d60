//! A generated program as a module, with the data that it runs on and the way to read its results.

use std::collections::BTreeMap;
use std::path::Path;

use kiln_devices::{Data, Device, Job, Value};
use kiln_filter::{InputFile, MessageFormat};
use kiln_ir::reflect::{DataType, Line};
use kiln_ir::{Failed, Module, OverrideKind, Report, Space, TypeKind};

use crate::gradients;
use crate::inputs::{Contents, Input};
use crate::program::{Feature, Override, Program, Recipe};

/// The buffer whose address is `base`, the one parameter that a program may have.
const ADDRESSED: &str = "cells";

pub struct Case {
    pub program: Program,
    /// The overrides that are left to the host are still open in it.
    pub module: Module,
    inputs: Vec<Input>,
}

/// What a run leaves.
pub struct Results {
    /// By binding. What the module no longer has is missing, and was never written.
    written: BTreeMap<u32, Vec<u8>>,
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
        let is_early = !program.features.contains(&Feature::OverridesFromHost);
        let defines = if is_early { named_settings(&program) } else { Vec::new() };
        let module = read(&file_name(recipe), program.text.as_bytes(), &defines)?;
        let input = |global| Input::new(recipe.seed, &program, &module, global);
        let mut inputs: Vec<Input> = module.globals.values().filter_map(input).collect();
        // The first view of a buffer stands for all.
        inputs.sort_by_key(|input| input.binding);
        inputs.dedup_by_key(|input| input.binding);
        Ok(Case { inputs, program, module })
    }

    /// The same program, with no override left to the host.
    pub fn with_overrides_set(mut self) -> Result<Case, String> {
        self.module = self.settle(self.module.clone(), |_| true)?;
        self.program.features.remove(&Feature::OverridesFromHost);
        Ok(self)
    }

    /// The overrides that are left to the host.
    pub fn open_overrides(&self) -> &[Override] {
        if self.program.features.contains(&Feature::OverridesFromHost) { &self.program.settings } else { &[] }
    }

    /// Sets those of the open overrides that `module` still has, and that `is_chosen`. They go by their ids.
    pub fn settle(&self, module: Module, is_chosen: impl Fn(&Override) -> bool) -> Result<Module, String> {
        let is_there = |item: &Override| {
            module
                .overrides
                .values()
                .any(|it| matches!(it.kind, OverrideKind::Settable { id, .. } if id == Some(item.id)))
        };
        let chosen = self.open_overrides().iter().filter(|item| is_chosen(item) && is_there(item));
        let defines: Vec<String> = chosen.map(|item| format!("{}={}", item.id, item.value())).collect();
        if defines.is_empty() {
            return Ok(module);
        }
        reported(|report| resolve(kiln::Input::Module(Box::new(module)), &defines, report))
    }

    /// Runs `module`, which is this case's after any journey. `job` holds what is not the program's own.
    pub fn run(
        &self,
        device: &mut Device,
        module: Module,
        options: &kiln::Options,
        job: Job,
    ) -> Result<Results, String> {
        let module = self.settle(module, |_| true)?;
        let mut job = Job { print_buffer_bytes: 1 << 20, always_merged: true, ..job };
        let mut written = Vec::new();
        for input in &self.inputs {
            let mut globals = module.globals.values();
            let Some(global) =
                globals.find(|global| global.binding.is_some_and(|at| at.binding == input.binding))
            else {
                continue;
            };
            job.bindings.extend(
                input.bindings(&module, global).into_iter().map(|(name, contents)| (name, contents.data())),
            );
            if let Some(parameters) = module
                .globals
                .values()
                .find(|it| it.space == Space::PushConstant)
                .filter(|_| input.name == ADDRESSED)
            {
                job = job.bind(&parameters.name, Data::Json(format!("&{}", global.name).into()));
            }
            if let Some(settings) = &input.texture {
                job.textures.push((global.name.to_string(), settings.parse()?));
            }
            if input.is_written {
                job = job.result(&global.name);
                written.push(input.binding);
            }
        }
        if let Some((name, words)) = self.sampler(&module) {
            job.samplers.push((name, kiln_devices::parse_sampler(words)?));
        }
        let entry =
            module.entry_points().next().map(|(_, function, _)| function.name.clone()).unwrap_or_default();
        let job = job.launch(&entry, self.program.plan.launch());
        let mut lines = Vec::new();
        let outcome = reported(|report| {
            device.run(module, options, &job, &mut |line: &Line| lines.push(line.text.clone()), report)
        })?;
        let values = outcome.values.iter().map(|value| value.bytes().to_vec());
        Ok(Results { written: written.into_iter().zip(values).collect(), lines })
    }

    /// The name that the one sampler has in `module`, and its settings.
    fn sampler(&self, module: &Module) -> Option<(String, &'static str)> {
        let is_sampler =
            |ty| matches!(module.types.kind(ty), TypeKind::Sampler { .. } | TypeKind::CombinedSampler(_));
        let global = module.globals.values().find(|global| is_sampler(global.ty))?;
        Some((global.name.to_string(), self.program.plan.textures.as_ref()?.sampler))
    }

    /// What the program is known to leave, if anything but the interpreter can tell.
    pub fn known_results(&self) -> Option<Results> {
        let written: BTreeMap<_, _> =
            (0..).zip(self.program.expectations.iter().map(|[_, after]| after.clone())).collect();
        (!written.is_empty()).then_some(Results { written, lines: Vec::new() })
    }

    /// Says where `found` first differs.
    pub fn compare(&self, expected: &Results, found: &Results) -> Result<(), String> {
        for input in self.inputs.iter().filter(|input| input.is_written) {
            let Contents::Bytes(initial) = &input.contents else { continue };
            let [expected, found] =
                [expected, found].map(|it| it.written.get(&input.binding).unwrap_or(initial));
            if expected == found {
                continue;
            }
            let [expected, found] = [expected, found].map(|bytes| scalars(&input.ty, bytes));
            if let Some((position, expected, found)) = first_difference(&expected, &found) {
                return Err(format!(
                    "results differ\nscalar {position} of `{}` is {found}, not {expected}",
                    input.name
                ));
            }
        }
        match first_difference(&expected.lines, &found.lines) {
            Some((line, expected, found)) => {
                Err(format!("printed lines differ\nline {line} is {found:?}, not {expected:?}"))
            }
            None => Ok(()),
        }
    }
}

/// The numbers in a buffer, without its padding and the signs of its zeros; or the words of a texture.
fn scalars(ty: &DataType, bytes: &[u8]) -> Vec<String> {
    if let DataType::Texture { .. } = ty {
        return bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).to_string()).collect();
    }
    let json = Value::Buffer(ty.clone(), bytes.into()).to_json();
    let numbers = json.split(',').map(|item| item.rsplit([':', '[']).next().unwrap_or(item));
    let numbers = numbers.map(|number| number.trim_end_matches([']', '}', '\n']));
    numbers.map(|number| if number == "-0.0" { "0.0" } else { number }.into()).collect()
}

fn first_difference<'a>(expected: &'a [String], found: &'a [String]) -> Option<(usize, &'a str, &'a str)> {
    let position = (0..expected.len().max(found.len())).find(|&at| expected.get(at) != found.get(at))?;
    let [expected, found] =
        [expected, found].map(|items| items.get(position).map_or("missing", String::as_str));
    Some((position, expected, found))
}

pub fn file_name(recipe: &Recipe) -> String {
    format!("program.{}", recipe.language.extension())
}

fn named_settings(program: &Program) -> Vec<String> {
    program.settings.iter().map(|item| format!("{}={}", item.name, item.value())).collect()
}

/// Source or SPIR-V, to a verified module. Each of `defines` is what follows a `-D`.
pub fn read(name: &str, bytes: &[u8], defines: &[String]) -> Result<Module, String> {
    reported(|report| {
        let file = InputFile { name: name.into(), bytes: bytes.into() };
        resolve(kiln::Options::default().parse_file(file, report)?, defines, report)
    })
}

fn resolve(input: kiln::Input, defines: &[String], report: &mut Report) -> Result<Module, Failed> {
    let defines: Vec<_> = defines.iter().map(|define| define.parse().expect("a name and a value")).collect();
    let options = kiln::Options::default();
    Ok(options.resolve_inputs(vec![input], &options.library(), &defines, report)?.module)
}

/// Gives the errors of a stage as text, without its warnings.
pub fn reported<T>(stage: impl FnOnce(&mut Report) -> Result<T, Failed>) -> Result<T, String> {
    let mut report = Report::default();
    stage(&mut report).map_err(|Failed| {
        let text = kiln_filter::render(&report, MessageFormat::Human, false);
        text[text.find("error").unwrap_or(0)..].into()
    })
}

/// Writes the program, its inputs, and a script that runs it and passes its own flags on to `krun`.
pub fn save(recipe: &Recipe, folder: &Path, failure: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let (program, file) = (recipe.generate(), file_name(recipe));
    std::fs::write(folder.join(&file), &program.text)?;
    if !failure.is_empty() {
        std::fs::write(folder.join("failure.txt"), failure)?;
    }
    let write_script = |command: String| {
        std::fs::write(folder.join("run.sh"), format!("cd \"$(dirname \"$0\")\" && {command} \"$@\"\n"))
    };
    if let Some(plan) = &program.plan.gradients {
        let Ok(case) = gradients::Case::new(recipe, &program.text, plan, plan.real) else { return Ok(()) };
        return write_script(case.save(folder, &file, plan.subgroup_size)?);
    }
    let [x, y, z] = program.plan.launch();
    let mut flags = vec![format!("--launch main:{x},{y},{z} --always-merged")];
    flags.extend(program.needs_guards().then(|| "--bounds safe".into()));
    flags.extend(named_settings(&program).iter().map(|define| format!("-D {define}")));
    // A program that does not compile has no inputs.
    if let Ok(case) = Case::new(recipe) {
        flags.extend(
            program.features.contains(&Feature::Addresses).then(|| format!("--bind 'base=&{ADDRESSED}'")),
        );
        for input @ Input { name, texture, is_written, .. } in &case.inputs {
            let global =
                case.module.globals.values().find(|global| global.name == *name).expect("an input's global");
            for (name, contents) in input.bindings(&case.module, global) {
                let (data, bytes) = match contents {
                    Contents::Bytes(bytes) => (format!("{name}.bin"), bytes),
                    Contents::Json(value) => (format!("{name}.json"), value.to_string().into_bytes()),
                };
                std::fs::write(folder.join(&data), bytes)?;
                flags.push(format!("--bind '{name}={data}'"));
            }
            flags.extend(texture.as_ref().map(|settings| format!("--texture {name}={settings}")));
            flags.extend(is_written.then(|| format!("--show {name}")));
        }
        flags.extend(case.sampler(&case.module).map(|(name, words)| format!("--sampler {name}={words}")));
    }
    write_script(format!("krun {file} {}", flags.join(" ")))
}
