//! A row's `--launch=ENTRY:X,Y,Z`, which stands in for each launch of that entry point.

use kiln::{Row, Table};
use kiln_ir::{Failed, Report};

use kiln_devices::error::{self, Result};
use kiln_devices::{Job, Launch, Step};

/// The steps that each row runs. Reports every row whose launches make no sense, so that none waits for a long run.
pub fn steps_of_rows(table: &Table, job: &Job, report: &mut Report) -> Result<Vec<Vec<Step>>, Failed> {
    let mut all = Vec::new();
    for row in &table.rows {
        match steps_of(row, job) {
            Ok(steps) => all.push(steps),
            Err(error) => report.add(&table.sources, error.at(row.span)),
        }
    }
    report.check().map(|()| all)
}

fn steps_of(row: &Row, job: &Job) -> Result<Vec<Step>> {
    let (mut steps, mut replaced) = (job.steps.clone(), Vec::new());
    for text in &row.launches {
        let refuse = |cause: String| error::bad_request(format!("`--launch={text}`: {cause}"));
        let launch: Launch = text.parse().map_err(refuse)?;
        if job.launched_entries().next().is_none() {
            steps.push(Step::Launch(launch));
        } else if replaced.contains(&launch.entry) {
            return Err(refuse(format!("the row has replaced the launches of `{}` already", launch.entry)));
        } else if job.launched_entries().any(|entry| entry == launch.entry) {
            replace(&mut steps, &launch);
            replaced.push(launch.entry);
        } else {
            let launched = error::list(job.launched_entries().collect::<indexmap::IndexSet<_>>());
            return Err(refuse(format!("the command line launches only {launched}")));
        }
    }
    Ok(steps)
}

fn replace(steps: &mut [Step], new: &Launch) {
    for step in steps {
        match step {
            Step::Launch(launch) if launch.entry == new.entry => launch.clone_from(new),
            Step::Repeat(_, steps) => replace(steps, new),
            _ => {}
        }
    }
}
