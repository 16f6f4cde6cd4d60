//! Which entry points a job runs.

use kiln_ir::{Module, Stage};

use crate::error::Result;
use crate::interface::Interface;
use crate::job::{Job, Launch, Step};

pub struct Plan {
    /// What runs after the steps, if they launch nothing.
    pub default_launches: Vec<Step>,
    entries: Vec<usize>,
}

impl Plan {
    /// Fails on a wrong name, so that a slip in the last launch does not wait for all the others.
    pub fn new(job: &Job, interface: &Interface) -> Result<Plan> {
        let launched = job.launched_entries().map(|name| interface.entry_named(Stage::Compute, Some(name)));
        let mut entries: Vec<usize> = launched.collect::<Result<_>>()?;
        if let Some(draw) = &job.draw {
            entries.extend(super::draw::entries(draw, interface)?);
        }
        if !entries.is_empty() {
            return Ok(Plan { default_launches: Vec::new(), entries });
        }
        entries.extend(interface.entries(Stage::Compute).filter(|_| job.dataflow));
        if entries.is_empty() {
            entries.push(interface.entry_named(Stage::Compute, None)?);
        }
        let launch = |&entry| {
            Step::Launch(Launch { entry: interface.entry(entry).name.to_string(), workgroups: Vec::new() })
        };
        Ok(Plan { default_launches: entries.iter().map(launch).collect(), entries })
    }

    /// Drops the entry points that do not run, which may need what the device lacks.
    pub fn trim(&self, module: &mut Module) {
        let idle = module.entry_points().enumerate().filter(|(index, _)| !self.entries.contains(index));
        let idle: Vec<_> = idle.map(|(_, (id, ..))| id).collect();
        if !idle.is_empty() {
            let roots: Vec<_> = module.roots().filter(|id| !idle.contains(id)).collect();
            kiln_passes::optimize::keep_reachable(module, roots);
        }
    }
}
