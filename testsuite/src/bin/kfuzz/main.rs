//! Generates programs from seeds, runs each in several ways, and shrinks those whose results differ.

mod case;
mod compare;
mod program;
mod reduce;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use clap::Parser;

use crate::compare::{Bench, Comparison};
use crate::program::{Language, Recipe};

/// Compares generated programs across passes, languages, back ends and devices
#[derive(Parser)]
#[command(name = "kfuzz", after_help = "Example:\n  kfuzz 0..1000 --compare passes,vulkan --save failures")]
struct Cli {
    /// One seed, or FIRST..END. Each gives a program in each language
    #[arg(value_parser = parse_seeds, default_value = "0..100")]
    seeds: Range<u64>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "nzsl,wgsl")]
    languages: Vec<Language>,
    /// What to compare with the interpreter's results for the unoptimised program
    #[arg(long, value_enum, value_delimiter = ',', default_value = "passes,languages,spirv,wgsl")]
    compare: Vec<Comparison>,
    /// The levels at which back ends are tried
    #[arg(short = 'O', value_delimiter = ',', default_value = "0,2", value_parser = ["0", "1", "2"])]
    levels: Vec<String>,
    /// By default, one for each core
    #[arg(short = 'j', long)]
    threads: Option<usize>,
    /// Start no more programs after this long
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
    agreed: BTreeMap<Comparison, u64>,
    /// The seeds of each kind of failure.
    failures: BTreeMap<String, Vec<u64>>,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let recipes =
        |seed| cli.languages.iter().map(move |&language| Recipe { seed, language, edits: BTreeMap::new() });
    if cli.print {
        for recipe in cli.seeds.clone().flat_map(recipes) {
            show(&cli, &recipe, recipe.language.extension(), "");
        }
        return ExitCode::SUCCESS;
    }
    compare::record_panics();
    let deadline = cli.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (next, tally) = (AtomicU64::new(cli.seeds.start), Mutex::new(Tally::default()));
    let take_seed = || {
        let seed = next.fetch_add(1, Ordering::Relaxed);
        (seed < cli.seeds.end && deadline.is_none_or(|deadline| Instant::now() < deadline)).then_some(seed)
    };
    let work = || {
        let mut bench = Bench::new(&cli.levels);
        std::iter::from_fn(take_seed)
            .flat_map(recipes)
            .for_each(|recipe| try_program(&cli, &mut bench, &recipe, &tally));
    };
    std::thread::scope(|scope| {
        for _ in 0..cli.threads.unwrap_or(std::thread::available_parallelism().map_or(1, usize::from)) {
            scope.spawn(|| kiln_filter::with_deep_stack(work));
        }
    });
    summarize(&tally.into_inner().expect("no panic under the lock"))
}

fn try_program(cli: &Cli, bench: &mut Bench, recipe: &Recipe, tally: &Mutex<Tally>) {
    let lock = || tally.lock().expect("no panic under the lock");
    lock().programs += 1;
    for outcome in bench.check(recipe, &cli.compare) {
        let failure = match outcome {
            Ok(comparison) => {
                *lock().agreed.entry(comparison).or_default() += 1;
                continue;
            }
            Err(failure) => failure,
        };
        let earlier = {
            let mut tally = lock();
            let seeds = tally.failures.entry(failure.kind()).or_default();
            seeds.push(recipe.seed);
            seeds.len() - 1
        };
        if earlier < cli.reduce {
            let (recipe, failure) = reduce::reduce(bench, recipe.clone(), failure);
            println!("seed {}, {}: {}\n", recipe.seed, failure.source(), failure.message);
            show(cli, &recipe, &failure.source(), &failure.message);
        }
    }
}

fn show(cli: &Cli, recipe: &Recipe, label: &str, failure: &str) {
    println!("{}", recipe.generate().text);
    if let Some(folder) = &cli.save
        && let Err(cause) = case::save(recipe, &folder.join(format!("{label}_{}", recipe.seed)), failure)
    {
        eprintln!("cannot write into {}: {cause}", folder.display());
    }
}

fn summarize(tally: &Tally) -> ExitCode {
    println!("{} programs", tally.programs);
    for (comparison, count) in &tally.agreed {
        println!("{count} agree in {comparison}");
    }
    for (kind, seeds) in &tally.failures {
        println!("{} fail in {kind}; seeds {:?}", seeds.len(), &seeds[..seeds.len().min(8)]);
    }
    if tally.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
