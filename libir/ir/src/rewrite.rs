//! The shape of most passes: a forward walk that rebuilds each region through a substitution map.

use crate::{
    Body, Builder, Exit, Flags, FuncId, InstId, Local, Module, Op, RegionId, SideTable, Span, Type, Value,
    Values, values_of,
};

/// What becomes of an instruction. What the visitor has built comes before it, or stands in its place.
#[derive(Clone, Debug, PartialEq)]
pub enum Rewrite {
    Keep,
    /// Drops an instruction whose results are not used.
    Remove,
    /// Drops an op; this stands for its result.
    Replace(Value),
    /// Drops an instruction; these stand for its results.
    ReplaceAll(Values),
}

impl From<Option<Value>> for Rewrite {
    /// Drops an op in favour of the result, if any, of another.
    fn from(result: Option<Value>) -> Rewrite {
        result.map_or(Rewrite::Remove, Rewrite::Replace)
    }
}

impl Module {
    /// Offers every op of every function to `visit`, with its operands and its result type.
    pub fn rewrite_ops(
        &mut self,
        mut visit: impl FnMut(&mut Builder, Op, &[Value], Option<Type>) -> Rewrite,
    ) {
        for func in self.functions.ids() {
            self.rewrite(func, |b, id| {
                let inst = &b.body[id];
                let Some(op) = inst.op() else { return Rewrite::Keep };
                let (args, ty) = (values_of(&inst.args), inst.result().map(|result| b.body[result].ty));
                visit(b, op, &args, ty)
            });
        }
    }

    /// Offers every instruction of `func` to `visit` in the order of the text, after those that it owns, and
    /// with earlier replacements applied to its operands. What `visit` builds is not offered again.
    pub fn rewrite(&mut self, func: FuncId, mut visit: impl FnMut(&mut Builder, InstId) -> Rewrite) {
        self.edit(func, |b| b.rewrite_region(Body::ROOT, &mut SideTable::default(), &mut visit));
    }

    /// Lends the body of `func`, if it has one, to a builder with no open region. For a pass with a walk of
    /// its own, which calls [`Builder::refill`].
    pub fn edit<T>(&mut self, func: FuncId, edit: impl FnOnce(&mut Builder) -> T) -> Option<T> {
        let body = self.functions[func].body.take()?;
        let mut builder =
            Builder { module: self, body, func, span: Span::NONE, flags: Flags::NONE, open: Vec::new() };
        let result = edit(&mut builder);
        self.functions[func].body = Some(builder.body);
        Some(result)
    }
}

impl Builder<'_> {
    /// Empties `region` and opens it again. `fill` gets its old instructions and exit, appends those that stay
    /// and whatever is new, and gives the exit.
    pub fn refill(&mut self, region: RegionId, fill: impl FnOnce(&mut Self, Vec<InstId>, Exit) -> Exit) {
        let old = &mut self.body[region];
        let (insts, exit) = (std::mem::take(&mut old.insts), std::mem::take(&mut old.exit));
        self.open.push(Vec::with_capacity(insts.len()));
        self.body[region].exit = fill(self, insts, exit);
        self.body[region].insts = self.open.pop().unwrap_or_default();
    }

    /// Puts what `fill` builds at the start of `region`.
    pub fn prepend(&mut self, region: RegionId, fill: impl FnOnce(&mut Self)) {
        self.refill(region, |b, insts, exit| {
            fill(b);
            insts.into_iter().for_each(|id| b.append(id));
            exit
        });
    }

    /// Offers every exit of the function to `visit`, which may build instructions before it.
    pub fn rewrite_exits(&mut self, mut visit: impl FnMut(&mut Self, Exit) -> Exit) {
        let mut regions = Vec::new();
        self.body.walk_regions(Body::ROOT, &mut |id, _| regions.push(id));
        for region in regions {
            self.refill(region, |b, insts, exit| {
                insts.into_iter().for_each(|id| b.append(id));
                visit(b, exit)
            });
        }
    }

    /// Most passes leave most instructions alone, so those are copied in runs, and only if their region changes.
    fn rewrite_region(
        &mut self,
        region: RegionId,
        replaced: &mut SideTable<Local, Option<Value>>,
        visit: &mut impl FnMut(&mut Builder, InstId) -> Rewrite,
    ) {
        let old = std::mem::take(&mut self.body[region].insts);
        let (mut new, mut settled) = (Vec::new(), 0);
        self.open.push(Vec::new());
        for (position, &id) in old.iter().enumerate() {
            let inst = &mut self.body[id];
            if !replaced.is_unwritten() {
                replaced.apply(&mut inst.args);
            }
            if inst.op().is_none() {
                for inner in inst.regions() {
                    self.rewrite_region(inner, replaced, visit);
                }
            }
            self.stand_in_for(id);
            let rewrite = visit(self, id);
            let built = self.open.last_mut().expect("an open region");
            let is_kept = matches!(rewrite, Rewrite::Keep);
            if is_kept && built.is_empty() {
                continue;
            }
            new.reserve(old.len() - settled + built.len());
            new.extend_from_slice(&old[settled..position]);
            new.append(built);
            settled = position + usize::from(!is_kept);
            match rewrite {
                Rewrite::Keep | Rewrite::Remove => {}
                Rewrite::Replace(value) => self.replace_results(id, &[value], replaced),
                Rewrite::ReplaceAll(values) => self.replace_results(id, &values, replaced),
            }
        }
        self.open.pop();
        replaced.apply(self.body[region].exit.args_mut());
        self.body[region].insts = if new.is_empty() && settled == 0 {
            old
        } else {
            new.extend_from_slice(&old[settled..]);
            new
        };
    }

    /// Records that `values` stand for the results of `inst`, and hands the results' names on to them.
    #[inline]
    pub fn replace_results(
        &mut self,
        inst: InstId,
        values: &[Value],
        replaced: &mut SideTable<Local, Option<Value>>,
    ) {
        for (index, &value) in values.iter().enumerate() {
            let result = self.body[inst].results[index];
            replaced[result] = Some(value);
            if let Some(name) = self.body[result].name.take() {
                self.name(value, name);
            }
        }
    }
}

impl SideTable<Local, Option<Value>> {
    /// Replaces each local that the table maps.
    #[inline]
    pub fn apply(&self, values: &mut [Value]) {
        if self.is_unwritten() {
            return;
        }
        for value in values {
            if let Some(replacement) = value.as_local().and_then(|local| self[local]) {
                *value = replacement;
            }
        }
    }
}
