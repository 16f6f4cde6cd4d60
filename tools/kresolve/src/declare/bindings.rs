//! Gives externals their sets and bindings, once it is known which of the imported ones are in use.

use std::collections::BTreeMap;

use kiln_ir::codes::*;
use kiln_ir::{Binding, GlobalId, Space};
use rustc_hash::FxHashMap;

use crate::resolver::{ModuleId, Res, Resolver};

pub struct ExternalBlock {
    pub module: ModuleId,
    pub externals: Vec<External>,
}

pub struct External {
    pub global: GlobalId,
    pub set: u32,
    pub binding: Option<u32>,
    /// An array takes a number for each element.
    pub count: u32,
    /// The variables that share its binding.
    pub views: Vec<GlobalId>,
}

/// The numbers that are taken in one set.
#[derive(Default)]
struct Set {
    /// From the first number of each run to its end and its holder.
    runs: BTreeMap<u64, (u64, GlobalId)>,
    /// No number below this is free.
    filled: u64,
}

impl Set {
    /// A run that has one of the `count` numbers from `first`.
    fn clash(&self, first: u64, count: u64) -> Option<(u64, GlobalId)> {
        self.runs.range(..first + count).next_back().map(|(_, &run)| run).filter(|&(end, _)| end > first)
    }

    fn lowest_free(&mut self, count: u64) -> u64 {
        while let Some((end, _)) = self.clash(self.filled, 1) {
            self.filled = end;
        }
        let mut first = self.filled;
        while let Some((end, _)) = self.clash(first, count) {
            first = end;
        }
        first
    }
}

impl Resolver<'_> {
    /// Takes blocks one at a time, imported modules first, and in a block the explicit bindings first.
    pub fn assign_bindings(&mut self) {
        let mut blocks = std::mem::take(&mut self.externals);
        blocks.sort_by_key(|block| self.modules[block.module].rank);
        let mut sets = FxHashMap::<u32, Set>::default();
        let mut names = FxHashMap::default();
        let mut push_constant = None;
        for ExternalBlock { mut externals, .. } in blocks {
            externals.retain(|external| {
                external.views.iter().chain([&external.global]).any(|&id| self.kept_globals[id])
            });
            externals.sort_by_key(|external| external.binding.is_none());
            for external in externals {
                let global = &self.b.module.globals[external.global];
                let result = if let Some(first) = names.insert(global.name.replace('.', "_"), global.span) {
                    let error = error!(
                        E0201,
                        global.span, "two externals of this program are named `{}`", global.name
                    );
                    Err(error.note_at(first, "this is the other").into())
                } else if global.space != Space::PushConstant {
                    self.bind(&external, sets.entry(external.set).or_default())
                } else if let Some(first) = push_constant.replace(global.span) {
                    Err(error!(E0253, global.span, "a program has only one push constant")
                        .note_at(first, "this is the other")
                        .into())
                } else {
                    Ok(())
                };
                self.recover(result);
            }
        }
    }

    fn bind(&mut self, external: &External, set: &mut Set) -> Res<()> {
        let globals = &mut self.b.module.globals;
        let (count, span) = (external.count.into(), globals[external.global].span);
        let first = external.binding.map_or_else(|| set.lowest_free(count), u64::from);
        if let Some((_, holder)) = set.clash(first, count) {
            let holder = &globals[holder];
            let taken = holder.binding.map_or(first, |at| first.max(at.binding.into()));
            let error = error!(E0254, span, "set {}, binding {taken} is already taken", external.set);
            return Err(error.note_at(holder.span, format!("`{}` has it", holder.name)).into());
        }
        if first + count > 1 << 32 {
            fail!(E0254, span, "this needs a binding past {}", u32::MAX);
        }
        set.runs.insert(first, (first + count, external.global));
        for &id in external.views.iter().chain([&external.global]) {
            globals[id].binding = Some(Binding { set: external.set, binding: first as u32 });
        }
        Ok(())
    }
}
