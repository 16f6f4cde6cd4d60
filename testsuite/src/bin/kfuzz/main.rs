//! Generates programs from seeds, runs each in several ways, and shrinks those whose results differ.

mod case;
mod compare;
mod gradients;
mod inputs;
mod output;
mod program;
mod reduce;
mod speed;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use crate::compare::{Bench, Comparison};
use crate::gradients::Verdict;
use crate::output::Output;
use crate::program::{Family, Feature, Form, Language, Recipe};
use crate::speed::Firing;

/// Compares generated programs across passes, languages, back ends and devices
#[derive(Parser)]
#[command(name = "kfuzz", after_help = "Example:\n  kfuzz 0..1000 --compare passes,vulkan --save failures")]
struct Cli {
    /// One seed, or FIRST..END. Each gives a program of each family, in each language that it has
    #[arg(value_parser = parse_seeds, default_value = "0..100")]
    seeds: Range<u64>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "nzsl,wgsl,glsl")]
    languages: Vec<Language>,
    /// By default `gradients` for the comparison of that name, and the rest for any other
    #[arg(long, value_enum, value_delimiter = ',')]
    families: Vec<Family>,
    /// What to compare with the interpreter's results for the unoptimised program
    #[arg(long, value_enum, value_delimiter = ',', default_value = "passes,speed,languages,spirv,wgsl")]
    compare: Vec<Comparison>,
    /// The levels at which back ends are tried
    #[arg(short = 'O', value_delimiter = ',', default_value = "0,2", value_parser = ["0", "1", "2"])]
    levels: Vec<String>,
    /// By default, one for each core
    #[arg(short = 'j', long)]
    threads: Option<NonZeroUsize>,
    /// Start no more programs, and stop shrinking, after this long
    #[arg(long)]
    seconds: Option<u64>,
    /// How many failures of each kind to shrink and show
    #[arg(long, value_name = "COUNT", default_value_t = 2)]
    reduce: usize,
    /// Write each of those, with its inputs and a command that runs it, into this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Only print the programs, and with --save write them all
    #[arg(long)]
    print: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, std::num::ParseIntError> {
    match text.split_once("..") {
        Some((first, end)) => Ok(first.parse()?..end.parse()?),
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1)),
    }
}

#[derive(Default)]
struct Tally {
    programs: u64,
    features: BTreeMap<Feature, u64>,
    forms: BTreeMap<Form, u64>,
    verdicts: BTreeMap<Verdict, u64>,
    agreed: BTreeMap<Comparison, u64>,
    /// By name, for `f16` or subgroups.
    refused: BTreeMap<Comparison, u64>,
    /// How many programs each pass for speed has changed.
    firings: BTreeMap<Firing, u64>,
    /// For each kind of failure, the programs that have it, such as `42.wgsl`.
    failures: BTreeMap<String, Vec<String>>,
}

/// What the threads share.
struct Run {
    cli: Cli,
    deadline: Option<Instant>,
    next_seed: AtomicU64,
    tally: Mutex<Tally>,
    output: Output,
}

fn main() -> ExitCode {
    let mut cli = Cli::parse();
    if cli.families.is_empty() {
        // A driver takes seconds to compile a backward kernel, so a device alone does not ask for those.
        let is_wanted = |&family: &Family| {
            cli.compare.iter().any(|&it| (it == Comparison::Gradients) == (family == Family::Gradients))
        };
        cli.families = Family::value_variants().iter().copied().filter(is_wanted).collect();
    }
    let run = Run {
        deadline: cli.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds)),
        next_seed: AtomicU64::new(cli.seeds.start),
        tally: Mutex::default(),
        output: Output::default(),
        cli,
    };
    if run.cli.print {
        for recipe in run.recipes() {
            run.show(&recipe, recipe.language.extension(), "");
        }
    } else {
        run.compare_all();
        run.summarize();
    }
    if let Some(cause) = run.output.failure() {
        eprintln!("cannot write to stdout: {cause}");
        return ExitCode::FAILURE;
    }
    if run.tally().failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl Run {
    fn goes_on(&self) -> bool {
        self.output.is_open() && self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("no panic under the lock")
    }

    /// The programs of the seeds that no other thread has taken.
    fn recipes(&self) -> impl Iterator<Item = Recipe> {
        let take_seed = || {
            let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
            (seed < self.cli.seeds.end && self.goes_on()).then_some(seed)
        };
        std::iter::from_fn(take_seed).flat_map(move |seed| {
            self.cli.families.iter().flat_map(move |&family| {
                let recipe = move |&language| Recipe { seed, family, language, edits: BTreeMap::new() };
                self.cli.languages.iter().filter(move |&&language| family.has(language)).map(recipe)
            })
        })
    }

    fn compare_all(&self) {
        compare::record_panics();
        let work = || {
            let mut bench = Bench::new(&self.cli.levels);
            for recipe in self.recipes() {
                self.try_program(&mut bench, &recipe);
            }
        };
        let threads = self.cli.threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| kiln_filter::with_deep_stack(work));
            }
        });
    }

    fn try_program(&self, bench: &mut Bench, recipe: &Recipe) {
        self.tally().programs += 1;
        let program = recipe.generate();
        for form in program.forms {
            *self.tally().forms.entry(form).or_default() += 1;
        }
        for feature in program.features {
            *self.tally().features.entry(feature).or_default() += 1;
        }
        let outcomes = bench.check(recipe, &self.cli.compare);
        if let Some(verdict) = bench.verdict {
            *self.tally().verdicts.entry(verdict).or_default() += 1;
        }
        for &firing in bench.firings() {
            *self.tally().firings.entry(firing).or_default() += 1;
        }
        for outcome in outcomes {
            let failure = match outcome {
                Ok(comparison) => {
                    *self.tally().agreed.entry(comparison).or_default() += 1;
                    continue;
                }
                Err(failure) => failure,
            };
            if let Some(comparison) = failure.comparison.filter(|_| failure.is_refusal()) {
                *self.tally().refused.entry(comparison).or_default() += 1;
                continue;
            }
            let earlier = {
                let mut tally = self.tally();
                let seeds = tally.failures.entry(failure.kind()).or_default();
                seeds.push(format!("{}.{}", recipe.name(), recipe.language.extension()));
                seeds.len() - 1
            };
            if earlier < self.cli.reduce {
                let (recipe, failure) = reduce::reduce(bench, recipe.clone(), failure, || self.goes_on());
                self.show(&recipe, &failure.source(), &failure.message);
            }
        }
    }

    /// `failure` is empty for a program that is only printed.
    fn show(&self, recipe: &Recipe, label: &str, failure: &str) {
        let (seed, extension) = (recipe.name(), recipe.language.extension());
        let (heading, name) = match failure {
            "" => (String::new(), format!("{label}_{seed}")),
            _ => (format!("seed {seed}, {label}: {failure}\n\n"), format!("{label}_{seed}_{extension}")),
        };
        if let Some(folder) = &self.cli.save
            && let Err(cause) = case::save(recipe, &folder.join(name), failure)
        {
            eprintln!("cannot write into {}: {cause}", folder.display());
        }
        self.output.say(&(heading + &recipe.generate().text));
    }

    fn summarize(&self) {
        let tally = self.tally();
        self.output.say(&format!("{} programs", tally.programs));
        if self.cli.families != [Family::Gradients] {
            for feature in Feature::ALL {
                let count = tally.features.get(&feature).unwrap_or(&0);
                self.output.say(&format!("  {count} with {}", feature.description()));
            }
        }
        if self.cli.families.contains(&Family::Gradients) {
            for form in Form::ALL {
                let count = tally.forms.get(form).unwrap_or(&0);
                self.output.say(&format!("  {count} with {}", form.description()));
            }
        }
        if self.cli.compare.contains(&Comparison::Speed) {
            for firing in Firing::all() {
                let count = tally.firings.get(&firing).unwrap_or(&0);
                self.output.say(&format!("  {count} changed by {firing}"));
            }
        }
        for (comparison, count) in &tally.agreed {
            self.output.say(&format!("{count} agree in {comparison}"));
        }
        if tally.agreed.contains_key(&Comparison::Gradients) {
            for verdict in Verdict::ALL {
                let count = tally.verdicts.get(&verdict).unwrap_or(&0);
                self.output.say(&format!("{count} in gradients {}", verdict.description()));
            }
        }
        for (comparison, count) in &tally.refused {
            self.output.say(&format!("{count} are refused in {comparison}, for f16 or subgroups"));
        }
        for (kind, seeds) in &tally.failures {
            let first = seeds[..seeds.len().min(8)].join(" ");
            self.output.say(&format!("{} fail in {kind}; seeds {first}", seeds.len()));
        }
    }
}
