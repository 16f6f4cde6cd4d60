//! The buffer `cells`, which a program reaches in one way only. In some ways each element is one invocation's own, so its
//! gradient needs no atomic. The others only look like that, and a plain store there is a race.

use super::types::Type;
use super::{Context, Form, Integer, Kind, Writer};
use crate::program::site::Site;

#[derive(Clone, Copy)]
pub enum Reach {
    /// `$K` is any integer, `$N` the invocations of the launch, and `$W` those of a workgroup.
    Index(&'static str),
    /// The same, with builtins that only the entry point has.
    Builtins(&'static str),
    /// A loop over `$C` below `$COLUMNS`: its start, its step, and the index.
    Sweep(&'static str, &'static str, &'static str),
}

use Reach::*;

pub const REACHES: &[Reach] = &[
    Index("me"),
    Index("me * 3u + $K % 3u"),
    Index("me * 2u + $K % 3u"),
    Index("me * 2u + ($K & 3u)"),
    Index("me * config.count + $K % 2u"),
    Index("me * (config.count / 3u)"),
    Index("me + $K % 3u * $N"),
    Index("me + $K % 2u * ($N - 1u)"),
    Index("me + config.count"),
    Index("me + group % 2u"),
    Index("$N - 1u - me"),
    Index("me ^ 1u"),
    Index("me / 2u"),
    Index("me * 2u % $N"),
    Index("min(me, $N / 2u)"),
    Index("group * $W + local"),
    Index("group * ($W - 1u) + local"),
    Index("group + local"),
    Index("local"),
    Builtins("id.x"),
    Builtins("id.x + id.y + id.z"),
    Builtins("id.y * config.count + id.x"),
    Builtins("block.x * $W + local"),
    Sweep("local", "$W", "group * $COLUMNS + $C"),
    Sweep("local", "$W", "group * $COLUMNS + $C"),
    Sweep("local", "$W", "group * config.count + $C"),
    Sweep("local", "$W", "$C"),
    Sweep("local", "2u", "group * $COLUMNS + $C"),
    Sweep("me", "$N", "$C"),
    Sweep("me", "$W", "$C"),
    Sweep("0u", "1u", "me * $COLUMNS + $C"),
    Sweep("0u", "1u", "$C * $N + me"),
    Sweep("0u", "1u", "me * 3u + $C"),
];

/// No sweep has more.
pub const MOST_COLUMNS: u32 = 13;

impl Writer<'_, '_> {
    fn with_sizes(&self, template: &str) -> String {
        let [all, workgroup] =
            [self.plan.invocations(), self.plan.workgroup_size()].map(|it| format!("{it}u"));
        template.replace("$N", &all).replace("$W", &workgroup)
    }

    pub(super) fn cell(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let template = match self.plan.reach {
            Index(template) => template,
            Builtins(template) if context.result.is_none() => template,
            _ => return None,
        };
        self.note(Form::NearlyOwned);
        Some(format!(
            "cells[{}]",
            self.with_sizes(template).replace("$K", &self.integer(site, context, false))
        ))
    }

    /// A loop along a row, as in a norm or a softmax. It may write a row of `rows` too.
    pub(super) fn sweep(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let Sweep(start, step, index) = self.plan.reach else { return None };
        if context.trips < MOST_COLUMNS / 2 || context.rate.is_some() {
            return None;
        }
        self.note(Form::NearlyOwned);
        let (column, name) = (self.fresh_name("c"), self.fresh_name("v"));
        let columns = site.pick(&["(2u * config.count + 3u)", "(2u * config.count + 3u)", "7u"]);
        let place = |index: &str| self.with_sizes(index).replace("$COLUMNS", columns).replace("$C", &column);
        let read = format!("let {name} = cells[{}];\n", place(index));
        let is_row = (start, step) == ("local", "$W") && columns != "7u" && context.has_effects;
        let written = is_row.then(|| format!("rows[{}]", place("group * $COLUMNS + $C")));
        let head = self.range(&column, start, columns, &self.with_sizes(step));

        let mut inner =
            Context { trips: context.trips / MOST_COLUMNS, may_leave_loop: true, ..context.divergent() };
        inner.integers.push(Integer { id: site.id, text: column, is_uniform: false, is_mutable: false });
        inner.know(site.id, &name, Type::Real, Kind::ReadOnly);
        let used = format!("{name} * {}", self.value(site, &inner, Type::Real));
        let using =
            written.map_or_else(|| Self::observed(&inner, &used), |place| format!("{place} = {used};\n"));
        Some(format!("{head}{read}{using}{}}}\n", self.block(site, 0, &inner)))
    }
}
