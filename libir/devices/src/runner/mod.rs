//! Takes a machine through the steps of a job.

mod dataflow;
mod draw;
mod full_screen;
mod memory;
mod overrides;
mod pixel;
mod plan;

use std::time::Duration;

use indexmap::IndexMap;
use kiln_ir::codes::*;
use kiln_ir::reflect::{Invocation, Line, MAX_PIPE_CAPACITY, Pipe, Printed};
use kiln_ir::{Diagnostic, Report, Sources, Stage};

use crate::driver::{Properties, Usage};
use crate::error::{self, Result};
use crate::interface::Interface;
use crate::job::{Count, Job, Launch, Step};
use crate::machine::{Dispatch, Machine};
use crate::{Data, KernelCounts, Value};
use draw::Drawing;
pub use full_screen::add_full_screen_triangle;
use memory::Memory;
pub use overrides::drop_idle_overrides;
pub use pixel::keep_prints_of_pixel;
pub use plan::Plan;

/// What a job that ran to its end gives.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// One for each of the job's results, or of `output_names`.
    pub values: Vec<Value>,
    /// What the job may have written; empty unless it asks.
    pub output_names: Vec<String>,
    pub failed_asserts: u64,
    /// One for each entry point, in the order of their first launches; empty unless the job asks.
    pub timings: Vec<Timing>,
    /// Likewise.
    pub kernels: Vec<Launched>,
    /// Likewise.
    pub profile: Vec<KernelCounts>,
}

impl Outcome {
    pub fn check_asserts(&self) -> Result<()> {
        match self.failed_asserts {
            0 => Ok(()),
            1 => Err(error::failed_assert("1 assertion failed")),
            count => Err(error::failed_assert(format!("{count} assertions failed"))),
        }
    }
}

/// The first launch of an entry point.
#[derive(Clone, Copy, Debug)]
pub struct Launched {
    /// Along x, y and z.
    pub invocations: [u64; 3],
    pub usage: Usage,
}

/// The time that all the launches of one entry point take in one run of a job.
#[derive(Clone, Debug)]
pub struct Timing {
    pub name: String,
    pub median: Duration,
    pub least: Duration,
}

struct Runner<'a> {
    memory: Memory<'a>,
    interface: &'a Interface,
    properties: &'a Properties,
    job: &'a Job,
    plan: &'a Plan,
    drawing: Option<Drawing>,
    /// `None` in the runs that are only timed.
    print: Option<&'a mut dyn FnMut(&Line)>,
    failed_asserts: u64,
    dropped_lines: u64,
    /// How many launches this run of the job has made.
    launches: u64,
    /// How many have had their lines shown: more than `launches`, after the job has started again.
    shown_launches: u64,
    /// Whether the run has stopped only to start again with more room to print.
    must_restart: bool,
    times: IndexMap<String, Duration>,
    /// By entry point.
    kernels: IndexMap<usize, Launched>,
}

pub fn run(
    machine: &mut dyn Machine,
    properties: &Properties,
    interface: &Interface,
    job: &Job,
    plan: &Plan,
    print: &mut dyn FnMut(&Line),
    report: &mut Report,
) -> Result<Outcome> {
    let drawing = job.draw.as_ref().map(|draw| Drawing::new(draw, interface, properties, job)).transpose()?;
    let memory = Memory::new(machine, interface, properties, job, drawing.as_ref())?;
    let mut runner = Runner {
        memory,
        interface,
        properties,
        job,
        plan,
        drawing,
        print: Some(print),
        failed_asserts: 0,
        dropped_lines: 0,
        launches: 0,
        shown_launches: 0,
        must_restart: false,
        times: IndexMap::new(),
        kernels: IndexMap::new(),
    };
    let outcome = runner.run();
    report.append(runner.memory.machine.take_warnings());
    if let (Ok(_), Some(hint)) = (&outcome, runner.one_workgroup_hint()) {
        report.add(&Sources::default(), hint);
    }
    if runner.dropped_lines > 0 {
        let message = format!("the print buffer was full, and {} lines were dropped", runner.dropped_lines);
        let help = runner.memory.machine.print_room();
        report.add(&Sources::default(), Diagnostic::warning(W0850, message).help(help));
    }
    outcome
}

impl Runner<'_> {
    fn run(&mut self) -> Result<Outcome> {
        let job = self.job;
        for name in job.results.iter().filter(|name| self.target(name).is_none()) {
            self.memory.check_result(name)?;
        }
        while let Err(error) = self.pass(true) {
            if !std::mem::take(&mut self.must_restart) {
                return Err(error);
            }
        }
        let mut values = Vec::<Value>::new();
        let output_names = if job.finds_outputs { self.output_names() } else { Vec::new() };
        let names = if job.finds_outputs { &output_names } else { &job.results };
        for name in names {
            // A pipe can be drained only once.
            let earlier = names[..values.len()].iter().position(|earlier| earlier == name);
            let known = earlier.map(|index| values[index].clone()).or_else(|| self.target(name));
            values.push(known.map_or_else(|| self.memory.value(name), Ok)?);
        }
        Ok(Outcome {
            values,
            output_names,
            failed_asserts: self.failed_asserts,
            timings: self.time()?,
            kernels: self.kernels.values().copied().collect(),
            profile: self.memory.machine.profile(),
        })
    }

    fn output_names(&self) -> Vec<String> {
        let mut names = self.memory.output_names();
        names.extend(self.target("0").map(|_| "0".into()));
        names
    }

    /// Says so if a launch that nobody asked for had fewer invocations than its data has elements.
    fn one_workgroup_hint(&self) -> Option<Diagnostic> {
        let mut steps = self.job.steps.iter().chain(&self.plan.default_launches);
        steps.find_map(|step| {
            let Step::Launch(Launch { entry: name, workgroups }) = step else { return None };
            let entry = self.interface.entry_named(Stage::Compute, Some(name)).ok()?;
            if !workgroups.is_empty() || !self.interface.needs_a_grid[entry] {
                return None;
            }
            let size: u64 = self.interface.entry(entry).workgroup_size.map(u64::from).iter().product();
            let (buffer, length) = self.memory.longest_array(entry).filter(|&(_, length)| length > size)?;
            let message =
                format!("`{name}` ran one workgroup of {size}, and `{buffer}` has {length} elements");
            let help = format!("`--launch {name}:{length}/{size}` runs an invocation for each");
            Some(Diagnostic::warning(W0851, message).help(help))
        })
    }

    fn target(&self, name: &str) -> Option<Value> {
        self.drawing.as_ref().filter(|_| self.interface.places(name).is_err())?.value(name)
    }

    /// One run of the job. The later ones start with the first's parameters and pipes, but keep the buffers.
    fn pass(&mut self, is_first: bool) -> Result<()> {
        for (index, pipe) in self.interface.pipes.iter().enumerate() {
            let capacity = self.capacity(pipe)?;
            self.memory.machine.reset_pipe(index, capacity);
        }
        let (aliases, values): (Vec<_>, Vec<_>) =
            self.job.bindings.iter().partition(|(_, data)| matches!(data, Data::Same(_)));
        for (name, data) in values.into_iter().chain(aliases) {
            match data {
                Data::Same(other) => self.memory.alias(name, other)?,
                _ if is_first || !self.memory.is_kept_between_runs(name) => self.memory.assign(name, data)?,
                _ => {}
            }
        }
        self.memory.resolve_addresses()?;
        self.launches = 0;
        self.times.clear();
        self.steps(&self.job.steps)?;
        self.steps(&self.plan.default_launches)?;
        let Some(drawing) = &mut self.drawing else { return Ok(()) };
        self.memory.require_bound(&drawing.entries)?;
        let mut printed = Vec::new();
        let time = self.memory.machine.draw(drawing.entries, &mut drawing.pass, &mut printed);
        self.record("draw".into(), time, printed)
    }

    fn capacity(&self, pipe: &Pipe) -> Result<u32> {
        /// What stands in for a host that drains all the while, on a device that cannot have one.
        const DRAINED_BYTES: u32 = 16 << 20;
        let name = &pipe.name;
        match self.job.capacities.iter().rfind(|(named, _)| named == name) {
            Some(&(_, asked)) if asked < pipe.properties.min_capacity || asked > MAX_PIPE_CAPACITY => {
                Err(error::bad_request(format!(
                    "the capacity of `{name}` must be from its `min_capacity`, {}, to {MAX_PIPE_CAPACITY}",
                    pipe.properties.min_capacity
                )))
            }
            Some(&(_, asked)) => Ok(asked.next_power_of_two()),
            None if self.job.dataflow && pipe.reader.is_none() && !self.memory.machine.is_concurrent() => {
                Ok(pipe.capacity.max((DRAINED_BYTES / pipe.element_stride.max(1)).next_power_of_two()))
            }
            None => Ok(pipe.capacity),
        }
    }

    fn steps(&mut self, steps: &[Step]) -> Result<()> {
        let is_graph =
            |a: &Step, b: &Step| self.job.dataflow && matches!((a, b), (Step::Launch(_), Step::Launch(_)));
        for group in steps.chunk_by(is_graph) {
            match &group[0] {
                Step::Set(name, data) => {
                    self.memory.assign(name, data).and_then(|()| self.memory.resolve_addresses())?
                }
                Step::Update(name, operator, operand) => self.memory.update(name, *operator, operand)?,
                Step::Swap(first, second) => self.memory.swap(first, second)?,
                Step::Launch(_) => self.launch_all(group)?,
                Step::Repeat(count, steps) => match self.counts(count)?[..] {
                    [rounds] => (0..rounds).try_for_each(|_| self.steps(steps))?,
                    _ => return Err(error::bad_request("`--repeat` takes one number")),
                },
            }
        }
        Ok(())
    }

    fn counts(&mut self, count: &Count) -> Result<Vec<u64>> {
        match count {
            Count::Fixed(count) => Ok(vec![*count]),
            Count::Read { name, divisor } => {
                Ok(self.memory.counts(name)?.iter().map(|count| count.div_ceil(*divisor)).collect())
            }
            Count::PerOption(count, option) => {
                let divisor = self.job.divisor(option)?;
                Ok(self.counts(count)?.iter().map(|count| count.div_ceil(divisor)).collect())
            }
        }
    }

    fn launch_all(&mut self, group: &[Step]) -> Result<()> {
        let mut dispatches = Vec::new();
        for step in group {
            if let Step::Launch(launch) = step {
                dispatches.extend(self.dispatch(launch)?);
            }
        }
        if !self.job.dataflow || dispatches.is_empty() {
            return dispatches.iter().try_for_each(|&dispatch| self.launch(&[dispatch], false));
        }
        if self.memory.machine.is_concurrent() {
            return self.launch(&dispatches, true);
        }
        let device = self.properties.name;
        let ordered = dataflow::writers_first(self.interface, dispatches, device)?;
        ordered
            .into_iter()
            .try_for_each(|dispatch| self.launch(&[dispatch], false))
            .map_err(|error| dataflow::explain(error, device))
    }

    /// `None` for a launch of no workgroups.
    fn dispatch(&mut self, launch: &Launch) -> Result<Option<Dispatch>> {
        let entry = self.interface.entry_named(Stage::Compute, Some(&launch.entry))?;
        let mut counts = Vec::new();
        for count in &launch.workgroups {
            counts.extend(self.counts(count)?);
        }
        if counts.len() > 3 {
            return Err(error::bad_request(format!(
                "the launch of `{}` has {} workgroup counts, and takes up to 3",
                launch.entry,
                counts.len()
            )));
        }
        let counts = std::array::from_fn(|axis| counts.get(axis).copied().unwrap_or(1));
        self.interface.check_limits(entry, counts, self.properties)?;
        self.memory.complete_gradients(entry)?;
        self.memory.require_bound(&[entry])?;
        Ok((!counts.contains(&0)).then_some(Dispatch { entry, workgroups: counts.map(|count| count as u32) }))
    }

    fn launch(&mut self, dispatches: &[Dispatch], together: bool) -> Result<()> {
        let names: Vec<&str> =
            dispatches.iter().map(|dispatch| self.interface.entry(dispatch.entry).name.as_str()).collect();
        let mut printed = Vec::new();
        let time = self.memory.machine.launch(dispatches, together, &mut printed);
        self.record(names.join("+"), time, printed)?;
        dispatches.iter().try_for_each(|dispatch| self.describe(dispatch))
    }

    fn describe(&mut self, dispatch: &Dispatch) -> Result<()> {
        if self.job.describes_kernels && !self.kernels.contains_key(&dispatch.entry) {
            let size = self.interface.entry(dispatch.entry).workgroup_size;
            let invocations =
                [0, 1, 2].map(|axis| u64::from(size[axis]) * u64::from(dispatch.workgroups[axis]));
            let usage = self.memory.machine.usage(dispatch)?;
            self.kernels.insert(dispatch.entry, Launched { invocations, usage });
        }
        Ok(())
    }

    fn record(&mut self, name: String, time: Result<Duration>, printed: Vec<Printed>) -> Result<()> {
        self.launches += 1;
        if let Some(print) = self.print.as_mut().filter(|_| self.launches > self.shown_launches) {
            // The launch has changed the buffers, so only the whole job can be repeated.
            let has_dropped = printed.iter().any(|printed| printed.dropped > 0);
            if has_dropped && time.is_ok() && self.memory.machine.grow_print_room() {
                self.must_restart = true;
                return Err(error::past_limit("the print buffer is full"));
            }
            self.shown_launches = self.launches;
            for Printed { mut lines, dropped, dropped_asserts } in printed {
                if let Some([x, y]) = self.job.draw.as_ref().and_then(|draw| draw.pixel) {
                    lines.retain(|line| line.invocation.is_none_or(|by| by == Invocation::Fragment { y, x }));
                }
                lines.iter().for_each(&mut *print);
                self.failed_asserts += dropped_asserts
                    + lines.iter().filter(|line| line.is_assert && line.invocation.is_some()).count() as u64;
                self.dropped_lines += dropped;
            }
        }
        *self.times.entry(name).or_default() += time?;
        Ok(())
    }

    /// The run that gave the results counts as the first, whether of the warm-up or of those that are measured.
    fn time(&mut self) -> Result<Vec<Timing>> {
        let Some(repetitions) = self.job.timing else { return Ok(Vec::new()) };
        self.print = None;
        let mut samples = IndexMap::<String, Vec<Duration>>::new();
        for run in 0..repetitions.warmup.saturating_add(repetitions.runs) {
            if run > 0 {
                self.pass(false)?;
            }
            for (name, time) in self.times.drain(..).filter(|_| run >= repetitions.warmup) {
                samples.entry(name).or_default().push(time);
            }
        }
        let summarise = |(name, mut times): (String, Vec<Duration>)| {
            times.sort();
            Timing { name, median: times[times.len() / 2], least: times[0] }
        };
        Ok(samples.into_iter().map(summarise).collect())
    }
}
