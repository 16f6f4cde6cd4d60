//! The `krun` command: its flags, the files that they name, and its output.

mod flags;
mod steps;

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;
use kiln_filter::{Product, can_reread, check_products, is_same_file, write_products, write_stdout};
use kiln_ir::reflect::Line;
use kiln_ir::{Failed, Report};
use kiln_passes::Bounds;

pub use flags::Cli;
use flags::{Destination, DrawFlags, Named};

use kiln_devices::error::{self, Result};
use kiln_devices::expectation::{Expectation, Wanted};
use kiln_devices::gradient::{Findings, GradientCheck};
use kiln_devices::{Data, Device, DeviceKind, DeviceOptions, Outcome, Value};
use kiln_devices::{Draw, DrawState, Job, Repetitions};

use crate::tune;

pub fn run_command(cli: Cli, report: &mut Report) -> Result<(), Failed> {
    let mut options = cli.checks.apply(cli.compiler.clone());
    let mut device_options = DeviceOptions::default();
    device_options.fit(&options);
    if cli.list_devices {
        let listing: String =
            DeviceKind::value_variants().iter().map(|&kind| Device::probe(kind, &device_options)).collect();
        return write_stdout(listing.as_bytes(), report);
    }
    if options.resolve.depfile.is_some() {
        return Err(report.fail_with(
            error::bad_request("`krun` builds no file for `--depfile` to describe").help("give it to `kiln`"),
        ));
    }
    // The optimiser may remove the very access that is at fault.
    if cli.device == DeviceKind::Cpu && !cli.spelled.level && !cli.profile {
        options.optimize.level = kiln_passes::optimize::Level::O0;
    }
    if !options.differentiate.wrt.is_empty() {
        options.differentiate.kernel = cli.kernel_to_differentiate();
        // The steps may launch other kernels too, such as one that applies the gradient.
        options.optimize.entry.clear();
    }
    if let Some(path) = &cli.tune {
        let table = &kiln::Table::read(path, &cli.files, &options, report)?;
        let (job, expectations) = cli.read_data().map_err(|error| report.fail_with(error))?;
        let request = tune::Request {
            table,
            options: &options,
            job,
            device: (cli.device, device_options),
            expectations,
            tolerance: cli.tolerance,
            can_restart: !cli.files.is_empty() && cli.files.iter().chain([path]).all(|file| can_reread(file)),
        };
        return tune::tune(request, report);
    }

    let kiln::Loaded { module, set_overrides, derivative, .. } = options.load(&cli.files, report)?;
    let (mut job, expectations) = cli.read_data().map_err(|error| report.fail_with(error))?;
    // A wrong path should not wait for the end of a long run.
    check_products(&products(&cli, &[], std::iter::repeat(&[][..])), report)?;
    job.set_overrides = set_overrides;
    kiln_devices::warn_of_missing_overrides(&job, &options.resolve.defines, report);
    let device = Device::open(cli.device, &device_options).map_err(|error| report.fail_with(error))?;
    if let Some(derivative) = &derivative {
        if let Some(sample) = cli.check_gradient {
            let (sample, tolerance) = (sample as usize, cli.tolerance);
            let check = GradientCheck { device: &device, options: &options, job: &job, sample, tolerance };
            let findings = check.run(module, derivative, report);
            exit_if_hung(&device, report);
            return write_findings(&findings?, report);
        }
        job.add_derivative(derivative, options.differentiate.mode);
    }
    let mut printing = Report::default();
    let mut print = |line: &Line| {
        let text = format!("{line}\n").into_bytes();
        if line.is_assert {
            // With stderr gone there is nobody left to tell, and the status says it too.
            let _ = std::io::stderr().write_all(&text);
        } else if printing.check().is_ok() {
            // The report keeps the failure.
            let _ = write_stdout(&text, &mut printing);
        }
    };
    let outcome = device.run(module, &options, &job, &mut print, report);
    report.append(printing);
    exit_if_hung(&device, report);
    report.check()?;
    write_outcome(&cli, &job, &expectations, &outcome?, report)
}

fn exit_if_hung(device: &Device, report: &Report) {
    if device.is_hung() {
        kiln_filter::show(report);
        kiln_devices::exit_at_once();
    }
}

/// A line for each name in `--wrt`, also for one that fails.
fn write_findings(findings: &[Findings], report: &mut Report) -> Result<(), Failed> {
    let lines: String = findings.iter().map(|found| format!("{found}\n")).collect();
    write_stdout(lines.as_bytes(), report)?;
    for error in findings.iter().filter_map(|found| found.check().err()) {
        report.fail_with(error);
    }
    report.check()
}

impl Cli {
    fn read_data(&self) -> Result<(Job, Vec<Expectation>)> {
        let mut job = job(self)?;
        if let Some(entry) = self.compiler.optimize.entry.first() {
            job.default_to(entry);
        }
        let expectation = |Named { name, value }: &Named<String>| {
            let data = Data::parse_for(name, value).map_err(|problem| {
                error::bad_data(format!("cannot take the expected value of `{name}`: {problem}"))
            })?;
            Ok(Expectation { name: name.clone(), wanted: Wanted::Data(data) })
        };
        Ok((job, self.expect.iter().map(expectation).collect::<Result<_>>()?))
    }

    /// That of `--entry`; or else the one whose derivative is launched; or else the only one that is launched.
    fn kernel_to_differentiate(&self) -> Option<String> {
        let suffix = kdiff::suffix(self.compiler.differentiate.mode);
        let launched: Vec<&String> = self.steps.launched_entries().collect();
        let derivative = launched.iter().find(|name| name.ends_with(suffix));
        let only = launched.first().filter(|&first| launched.iter().all(|name| name == first));
        self.compiler.optimize.entry.first().or(derivative.or(only).copied()).cloned()
    }

    /// What is shown, then what is saved, then what is checked.
    fn results(&self) -> Vec<String> {
        let mut names = self.show.clone();
        names.extend(saved(self).map(|(name, _)| name.into()));
        names.extend(self.expect.iter().map(|named| named.name.clone()));
        names.extend_from_slice(&self.compare);
        names
    }

    fn repetitions(&self) -> Option<Repetitions> {
        let Repetitions { warmup, runs } = match self.tune {
            Some(_) => Repetitions::for_tuning(self.device),
            None => Repetitions { warmup: 0, runs: 1 },
        };
        (self.time || self.tune.is_some())
            .then(|| Repetitions { warmup: self.warmup.unwrap_or(warmup), runs: self.runs.unwrap_or(runs) })
    }
}

fn job(cli: &Cli) -> Result<Job> {
    let link = |path: &std::path::PathBuf| Ok((path.display().to_string(), read(path)?));
    let pairs = |named: &Named<_>| (named.name.clone(), named.value);
    Ok(Job {
        bindings: read_all(&cli.bind)?,
        buffers: cli.buffer.iter().map(|named| (named.name.clone(), named.value.clone())).collect(),
        gradients: None,
        steps: cli.steps.read()?,
        draw: cli.draw.read()?,
        results: cli.results(),
        finds_outputs: false,
        textures: cli.texture.iter().map(|named| (named.name.clone(), named.value.clone())).collect(),
        samplers: cli.sampler.iter().map(|named| (named.name.clone(), named.value.0)).collect(),
        capacities: cli.capacity.iter().map(pairs).collect(),
        code: cli.code.as_deref().map(read).transpose()?,
        set_overrides: Vec::new(),
        defines: cli.compiler.resolve.defines.clone(),
        links: cli.link.iter().map(link).collect::<Result<_>>()?,
        dataflow: cli.dataflow,
        timing: cli.repetitions(),
        describes_kernels: cli.tune.is_some(),
        profile: cli.profile,
        subgroup_size: cli.subgroup_size,
        step_budget: cli.step_budget,
        safe_bounds: (cli.spelled.bounds || cli.profile) && cli.compiler.target.bounds == Bounds::Safe,
        ignore_races: cli.ignore_races,
        always_merged: cli.always_merged,
        keep_arch: cli.spelled.arch,
        print_buffer_bytes: cli.print_buffer.unwrap_or(Job::PRINT_BUFFER_BYTES),
        grows_print_buffer: cli.print_buffer.is_none(),
        timeout: Duration::from_secs(cli.timeout),
        interrupt: None,
    })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    kiln_filter::read_file(path, usize::MAX)
        .map_err(|cause| error::bad_data(format!("cannot read `{}`: {cause}", path.display())))
}

fn read_data(name: &str, text: &str) -> Result<Data> {
    Data::parse_for(name, text).map_err(|problem| error::cannot_bind(name, problem))
}

fn read_all(flags: &[Named<String>]) -> Result<Vec<(String, Data)>> {
    flags.iter().map(|Named { name, value }| Ok((name.clone(), read_data(name, value)?))).collect()
}

impl DrawFlags {
    fn read(&self) -> Result<Option<Draw>> {
        let Some(size) = self.draw else { return Ok(None) };
        Ok(Some(Draw {
            size,
            vertex_entry: self.vertex_entry.clone(),
            fragment_entry: self.fragment_entry.clone(),
            vertex_data: read_all(&self.vertex)?,
            instance_data: read_all(&self.instance)?,
            indices: self.indices.as_deref().map(|text| read_data("--indices", text)).transpose()?,
            vertices: self.vertex_count,
            instances: self.instance_count,
            pixel: self.pixel,
            state: DrawState {
                topology: self.topology.unwrap_or_default(),
                cull: self.cull.unwrap_or_default(),
                depth_test: self.depth_test,
                blend: self.blend,
                clear: self.clear.unwrap_or([0.0, 0.0, 0.0, 1.0]),
            },
        }))
    }
}

/// What to save, and where.
fn saved(cli: &Cli) -> impl Iterator<Item = (&str, &Destination)> {
    let picture = cli.draw.output.iter().map(|file| ("0", file));
    cli.save.iter().map(|named| (named.name.as_str(), &named.value)).chain(picture)
}

/// The text that is `shown`, and the `files` in the order of [`saved`]. A buffer may go back to the file that
/// it was bound from.
fn products<'a>(cli: &'a Cli, shown: &'a [u8], files: impl Iterator<Item = &'a [u8]>) -> Vec<Product<'a>> {
    let mut products = vec![Product::new(None, shown)];
    for ((name, destination), bytes) in saved(cli).zip(files) {
        // A member of a GLSL block goes by two names.
        let is_in = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|block| block.is_empty() || block.ends_with('.'))
        };
        let own = cli
            .bind
            .iter()
            .chain(cli.steps.settings())
            .filter(|bound| is_in(&bound.name, name) || is_in(name, &bound.name));
        let bound_from =
            own.map(|bound| Path::new(&bound.value)).find(|file| is_same_file(file, &destination.path));
        products.push(Product::new(Some(&destination.path), bytes).updating(bound_from));
    }
    products
}

/// What a buffer's size as a picture may be: what `--texture` says, or else that of a PNG that was bound, its own first.
fn picture_sizes(job: &Job, name: &str) -> Vec<[u64; 2]> {
    if let Some((_, settings)) = job.textures.iter().rfind(|(named, _)| named == name) {
        return settings.size.iter().filter_map(|size| size[..].try_into().ok()).collect();
    }
    let own = job.bindings.iter().filter(|(named, _)| named == name);
    own.chain(&job.bindings).filter_map(|(_, data)| data.picture_size()).collect()
}

/// A run with a failed assert or a wrong result still shows its values, but saves none.
fn write_outcome(
    cli: &Cli,
    job: &Job,
    expectations: &[Expectation],
    outcome: &Outcome,
    report: &mut Report,
) -> Result<(), Failed> {
    for timing in &outcome.timings {
        let [median, least] = [timing.median, timing.least].map(|time| time.as_secs_f64() * 1e3);
        let spread = match cli.runs {
            Some(runs @ 2..) => format!(" (median of {runs}, least {least:.4} ms)"),
            _ => String::new(),
        };
        let _ = writeln!(std::io::stderr(), "time: {} {median:.4} ms{spread}", timing.name);
    }
    let (shown, others) = outcome.values.split_at(cli.show.len());
    let (to_save, to_check) = others.split_at(others.len() - expectations.len());
    let tables: Vec<String> = outcome.profile.iter().map(ToString::to_string).collect();
    let shown = shown.iter().map(Value::to_json).collect::<String>() + &tables.join("\n");
    let checks =
        expectations.iter().zip(to_check).map(|(expectation, value)| expectation.check(value, cli.tolerance));
    let errors: Vec<_> =
        [outcome.check_asserts()].into_iter().chain(checks).filter_map(Result::err).collect();
    if !errors.is_empty() {
        write_stdout(shown.as_bytes(), report)?;
        for error in errors {
            report.fail_with(error);
        }
        return Err(Failed);
    }

    let encode = |((name, file), value): ((&str, &Destination), &Value)| {
        let bytes = value.to_file(file.format, &picture_sizes(job, name));
        bytes.map_err(|problem| error::bad_data(format!("cannot save `{name}`: {problem}")))
    };
    let files: Vec<Vec<u8>> = saved(cli)
        .zip(to_save)
        .map(encode)
        .collect::<Result<_>>()
        .map_err(|error| report.fail_with(error))?;
    write_products(&products(cli, shown.as_bytes(), files.iter().map(Vec::as_slice)), report)
}
