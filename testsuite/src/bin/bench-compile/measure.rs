//! The time and memory of a command.

use std::path::Path;
use std::time::Instant;

use kiln_testsuite::tools;

pub struct Bench<'a> {
    pub scratch: &'a Path,
    pub rounds: usize,
}

/// Programs joined by pipes, each with its arguments.
#[derive(Clone)]
pub struct Job(pub Vec<Vec<String>>);

pub struct Cost {
    /// The milliseconds of each round.
    turns: Vec<f64>,
    /// Of the hungriest process.
    pub mebibytes: f64,
}

impl Cost {
    pub fn milliseconds(&self) -> f64 {
        median(self.turns.clone())
    }

    /// How many times as long as `other` this takes. Each round gives a ratio of its own: on a machine that
    /// switches between two speeds, the two jobs' medians may be from different ones.
    pub fn time_over(&self, other: &Cost) -> f64 {
        median(self.turns.iter().zip(&other.turns).map(|(own, other)| own / other).collect())
    }
}

impl Job {
    /// `words` are separated by spaces and `|`. Each `{}` among them takes the next of `paths`.
    pub fn new(words: &str, paths: &[&Path]) -> Job {
        let mut paths = paths.iter().map(|path| path.display().to_string());
        let mut argument =
            |word: &str| if word == "{}" { paths.next().expect("a path for each {}") } else { word.into() };
        Job(words.split('|').map(|stage| stage.split_whitespace().map(&mut argument).collect()).collect())
    }

    /// Whether its programs start, whatever then comes of them.
    pub fn is_installed(&self) -> bool {
        self.expression(&[]).unchecked().run().is_ok()
    }

    /// Whether its programs are installed, and it succeeds.
    pub fn works(&self) -> bool {
        self.expression(&[]).run().is_ok()
    }

    pub fn run(&self) {
        self.expression(&[]).run().unwrap_or_else(|cause| panic!("{cause}"));
    }

    fn expression(&self, wrapper: &[&str]) -> duct::Expression {
        let stages = self.0.iter().map(|words| {
            let own = tools::folder().join(&words[0]);
            let program = if own.exists() { own.display().to_string() } else { words[0].clone() };
            let mut words =
                wrapper.iter().copied().chain([&*program]).chain(words[1..].iter().map(String::as_str));
            duct::cmd(words.next().expect("a program"), words)
        });
        stages.reduce(|left, right| left.pipe(right)).expect("a stage").stdout_null().stderr_null()
    }
}

impl Bench<'_> {
    pub fn file(&self, name: &str, text: &str) -> std::path::PathBuf {
        let path = self.scratch.join(name);
        std::fs::create_dir_all(path.with_file_name("")).expect("a scratch folder");
        std::fs::write(&path, text).expect("a scratch file");
        path
    }

    /// For a job that takes a tenth of a second or more.
    pub fn few_rounds(&self) -> usize {
        self.rounds.div_ceil(8)
    }

    /// The jobs take turns, so that a change in the machine's load touches all alike.
    pub fn measure(&self, jobs: &[Job], rounds: usize) -> Vec<Cost> {
        self.measure_repeated(&jobs.iter().map(|job| (job, 1)).collect::<Vec<_>>(), rounds)
    }

    /// Each turn of a job is the mean of as many runs as stand beside it. A short run can slip between the bursts
    /// of load that a long one always meets, so jobs that are compared should take about as long a turn.
    pub fn measure_repeated(&self, jobs: &[(&Job, u32)], rounds: usize) -> Vec<Cost> {
        let memories: Vec<f64> = jobs.iter().map(|(job, _)| self.peak_mebibytes(job)).collect();
        let mut times = vec![Vec::new(); jobs.len()];
        for _ in 0..rounds {
            for (&(job, runs), times) in jobs.iter().zip(&mut times) {
                times.push(milliseconds(|| (0..runs).for_each(|_| job.run())) / f64::from(runs));
            }
        }
        times.into_iter().zip(memories).map(|(turns, mebibytes)| Cost { turns, mebibytes }).collect()
    }

    fn peak_mebibytes(&self, job: &Job) -> f64 {
        let log = self.file("memory", "");
        let wrapper = ["time", "--format=%M", "--append", "--output", log.to_str().expect("a UTF-8 path")];
        job.expression(&wrapper).run().unwrap_or_else(|cause| panic!("under GNU time: {cause}"));
        let kibibytes = std::fs::read_to_string(log).expect("GNU time's log");
        kibibytes.lines().filter_map(|line| line.parse().ok()).fold(0.0, f64::max) / 1024.0
    }
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
