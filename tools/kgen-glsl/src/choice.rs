//! Which entry points are written. The others stay in the module until the slots are numbered, so that stages agree.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, FuncId, Module, Stage};

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// The only one that fits.
    One { stage: Option<Stage>, name: Option<String> },
    /// For a host in this process: a source for each, one after another in the reflection's order. Each starts with
    /// the only `#version` in it.
    All,
}

impl Default for Choice {
    fn default() -> Choice {
        Choice::One { stage: None, name: None }
    }
}

impl Choice {
    pub(crate) fn includes(&self, own_stage: Stage, own_name: &str) -> bool {
        let Choice::One { stage, name } = self else { return true };
        stage.is_none_or(|stage| stage == own_stage) && name.as_ref().is_none_or(|name| name == own_name)
    }

    pub(crate) fn entries(&self, module: &Module) -> Vec<FuncId> {
        let chosen =
            module.entry_points().filter(|(_, function, entry)| self.includes(entry.stage, &function.name));
        chosen.map(|(id, ..)| id).collect()
    }

    /// Fails unless there is one entry point to write, where one is asked for.
    pub(crate) fn check(&self, module: &Module) -> Result<(), Diagnostic> {
        let Choice::One { stage, name } = self else { return Ok(()) };
        let chosen = self.entries(module);
        let list = |is_listed: &dyn Fn(FuncId) -> bool| {
            let listed = module.entry_points().filter(|&(id, ..)| is_listed(id));
            let names =
                listed.map(|(_, function, entry)| format!("{} ({})", function.name, entry.stage.name()));
            names.collect::<Vec<_>>().join(", ")
        };
        if chosen.len() > 1 {
            let message =
                format!("GLSL holds one entry point, and there are {}", list(&|id| chosen.contains(&id)));
            return Err(Diagnostic::error(E0767, message).help("pick one with `--stage` or `--entry`"));
        }
        if !chosen.is_empty() {
            return Ok(());
        }
        let stage = stage.map(|stage| format!("{} ", stage.name())).unwrap_or_default();
        let name = name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        let message = format!("there is nothing to emit: the module has no {stage}entry point{name}");
        let (error, others) = (Diagnostic::error(E0765, message), list(&|_| true));
        Err(if others.is_empty() { error } else { error.note(format!("it has {others}")) })
    }
}
