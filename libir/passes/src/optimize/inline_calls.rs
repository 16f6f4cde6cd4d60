//! Replaces calls by the bodies of their callees.
//!
//! Sizes are worked out from the leaves up, but bodies are copied from the roots down, so that each
//! instruction is copied once for each place where it ends up, and a chain of calls costs no more than its
//! length. A function that nothing calls any more stays, for `remove_unused_symbols`.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builder, Diagnostic, Exit, FuncId, Inline, InstId, InstKind, Local, Module, Op, Region, RegionId,
    SideTable, Value, limits,
};

use super::merge_returns::merge_returns;

/// The size up to which a function is copied to all of its callers.
const SMALL: usize = 48;
/// The same for a function that takes a pointer, whose caller's variable may then be promoted.
const SMALL_WITH_POINTER: usize = 400;
/// The deepest function that is inlined by choice; WGSL takes only 127 levels.
const DEPTH: usize = 24;
/// How many instructions inlining by choice may add to a module, besides as many as it has.
const GROWTH: usize = 20_000;

/// Inlines every call of the functions that `should_inline` picks, in all the code that an entry point, an
/// export or an uncalled function can reach. Fails, with the meaning intact, past a limit.
///
/// A function that discards stays a call if a loop's `continuing` reaches it, as no exit may stand there.
pub fn inline_calls(
    module: &mut Module,
    should_inline: impl Fn(&Module, FuncId) -> bool,
) -> Result<(), Diagnostic> {
    inline_where(module, |module, id, _| should_inline(module, id))
}

/// Inlines what is called once, is small or asks for it, within a budget.
pub(super) fn inline_within_budget(module: &mut Module) {
    let size: usize = module.bodies().map(|(_, body)| body.count_insts(Body::ROOT)).sum();
    let mut budget = GROWTH + size;
    let mut budget_if_asked = limits::INSTS.saturating_sub(size + budget) / 2;
    // Past a limit nothing is inlined, which is still right.
    let _ = inline_where(module, |module, id, facts| {
        let function = &module.functions[id];
        let takes_pointer = function.params.iter().any(|ty| ty.is_pointer());
        let copies = facts.calls - usize::from(!function.is_root());
        let budget = match function.inline {
            Inline::Never => return false,
            Inline::Always => &mut budget_if_asked,
            Inline::Auto if facts.depth > DEPTH => return false,
            Inline::Auto
                if copies > 0 && facts.size > if takes_pointer { SMALL_WITH_POINTER } else { SMALL } =>
            {
                return false;
            }
            Inline::Auto => &mut budget,
        };
        budget.checked_sub(copies.saturating_mul(facts.size)).map(|left| *budget = left).is_some()
    });
}

#[derive(Clone, Copy, Default)]
struct Facts {
    calls: usize,
    /// Instructions and nesting, with the callees that are inlined.
    size: usize,
    depth: usize,
    /// Whether a loop's `continuing` calls it, directly or not.
    continues_loop: bool,
    /// Whether an op applies it to elements, so that it stays even if every call is inlined.
    is_applied: bool,
    is_inlined: bool,
}

fn inline_where(
    module: &mut Module,
    mut pick: impl FnMut(&Module, FuncId, Facts) -> bool,
) -> Result<(), Diagnostic> {
    let mut facts = SideTable::<FuncId, Facts>::default();
    let order = module.callees_first(module.functions.ids());
    for &id in order.iter().rev() {
        if let Some(body) = &module.functions[id].body {
            count_calls(body, Body::ROOT, facts[id].continues_loop, &mut facts);
        }
    }
    let (mut staying, mut total) = (Vec::new(), 0usize);
    for id in order {
        let Some(body) = &module.functions[id].body else { continue };
        (facts[id].size, facts[id].depth) = measure(body, Body::ROOT, &facts);
        if facts[id].calls > 0 && !(facts[id].continues_loop && discards(body)) && pick(module, id, facts[id])
        {
            facts[id].is_inlined = true;
            (facts[id].size, facts[id].depth) = module
                .edit(id, |b| {
                    merge_returns(b);
                    measure(&b.body, Body::ROOT, &facts)
                })
                .unwrap_or_default();
        }
        if !facts[id].is_inlined || facts[id].is_applied || module.functions[id].is_root() {
            total = total.saturating_add(facts[id].size);
            check_limits(module, id, total, facts[id].depth)?;
            staying.push(id);
        }
    }
    // Callers go first, so that an export that is also inlined is copied as it was.
    let mut inliner = Inliner { facts, maps: SideTable::default(), replaced: SideTable::default() };
    for &id in staying.iter().rev() {
        let inlines = |callee| inliner.facts[callee].is_inlined;
        if module.functions[id].callees().into_iter().any(inlines) {
            inliner.replaced = SideTable::default();
            module.edit(id, |b| {
                // The final size is known, so the arenas need not move as they grow.
                b.body.insts.reserve(inliner.facts[id].size);
                b.body.locals.reserve(inliner.facts[id].size);
                inliner.expand(b, Body::ROOT);
            });
        }
    }
    Ok(())
}

fn count_calls(body: &Body, region: RegionId, continues_loop: bool, facts: &mut SideTable<FuncId, Facts>) {
    for &id in &body[region].insts {
        match body[id].kind {
            InstKind::Op(Op::Call(callee)) => {
                facts[callee].calls += 1;
                facts[callee].continues_loop |= continues_loop;
            }
            InstKind::Op(op) => op.callee().into_iter().for_each(|callee| facts[callee].is_applied = true),
            InstKind::Loop { body: first, continuing, .. } => {
                count_calls(body, first, continues_loop, facts);
                count_calls(body, continuing, true, facts);
            }
            _ => body[id].regions().into_iter().for_each(|arm| count_calls(body, arm, continues_loop, facts)),
        }
    }
}

fn discards(body: &Body) -> bool {
    let mut found = false;
    body.walk_regions(Body::ROOT, &mut |_, region| found |= region.exit == Exit::Discard);
    found
}

fn measure(body: &Body, region: RegionId, facts: &SideTable<FuncId, Facts>) -> (usize, usize) {
    let (mut size, mut depth) = (0usize, 0);
    for &id in &body[region].insts {
        size = size.saturating_add(1);
        if let Some(Op::Call(callee)) = body[id].op()
            && facts[callee].is_inlined
        {
            (size, depth) = (size.saturating_add(facts[callee].size), depth.max(facts[callee].depth));
        }
        for inner in body[id].regions() {
            let (inner_size, inner_depth) = measure(body, inner, facts);
            (size, depth) = (size.saturating_add(inner_size), depth.max(inner_depth + 1));
        }
    }
    (size, depth)
}

fn check_limits(module: &Module, id: FuncId, size: usize, depth: usize) -> Result<(), Diagnostic> {
    let (code, limit) = if size > limits::INSTS {
        (E0904, format!("{} instructions", limits::INSTS))
    } else if depth > limits::REGION_NESTING {
        (E0901, format!("{} levels of nesting", limits::REGION_NESTING))
    } else {
        return Ok(());
    };
    let function = &module.functions[id];
    let message = format!("inlining the calls in `{}` passes the limit of {limit}", function.name);
    Err(Diagnostic::error(code, message).at(function.span).note("this target cannot keep them as calls"))
}

type Substitution = SideTable<Local, Option<Value>>;

struct Inliner {
    facts: SideTable<FuncId, Facts>,
    /// What stands for each callee's locals in its latest copy; kept for its memory.
    maps: SideTable<FuncId, Option<Substitution>>,
    /// What stands for the results of the calls that are gone.
    replaced: Substitution,
}

impl Inliner {
    fn expand(&mut self, b: &mut Builder, region: RegionId) {
        b.refill(region, |b, insts, exit| self.fill(b, insts, exit));
    }

    fn fill(&mut self, b: &mut Builder, insts: Vec<InstId>, mut exit: Exit) -> Exit {
        for id in insts {
            self.replaced.apply(&mut b.body[id].args);
            match b.body[id].op() {
                Some(Op::Call(callee)) if self.facts[callee].is_inlined => {
                    let result = self.inline(b, callee, id);
                    b.replace_results(id, result.as_slice(), &mut self.replaced);
                }
                _ => {
                    b.body[id].regions().into_iter().for_each(|inner| self.expand(b, inner));
                    b.append(id);
                }
            }
        }
        self.replaced.apply(exit.args_mut());
        exit
    }

    /// Appends the body of `callee`, with its own calls expanded, and gives its result.
    fn inline(&mut self, b: &mut Builder, callee: FuncId, call: InstId) -> Option<Value> {
        let source = b.module.functions[callee].body.take()?;
        let map = self.maps[callee].get_or_insert_with(|| source.locals.side_table());
        for (position, &param) in source.params().iter().enumerate() {
            let arg = b.body[call].args[position];
            map[param] = Some(arg);
            if let Some(name) = source[param].name.as_ref().filter(|_| !source[param].ty.is_pointer()) {
                b.name(arg, name.clone());
            }
        }
        let copy = b.region(|b| b.append_copy(Some(&source), Body::ROOT, map));
        b.module.functions[callee].body = Some(source);
        let Region { insts, exit, .. } = std::mem::take(&mut b.body[copy]);
        match self.fill(b, insts, exit) {
            Exit::Return(result) => result,
            // What follows the call never runs, but it needs a result, and a region to stand in.
            ending => {
                let always = b.bool(true);
                b.span = b.body[call].span;
                b.if_then(always, |_| ending);
                b.module.functions[callee].result.map(|ty| b.zero(ty))
            }
        }
    }
}

/// Inlines every function that is not `kept`, unless that would make a large program; then only those that are marked
/// `inline(always)`. Drops what is no longer called.
pub fn inline_unless_large(
    module: &mut Module,
    is_kept: impl Fn(&Module, FuncId) -> bool,
) -> Result<(), Diagnostic> {
    const MOST_INSTS: usize = 20_000;
    if !module.has_callable_functions() {
        return Ok(());
    }
    let (mut sizes, mut total) = (SideTable::<FuncId, usize>::default(), 0usize);
    for func in module.callees_first(module.functions.ids()) {
        let function = &module.functions[func];
        let own = function.body.as_ref().map_or(0, |body| body.count_insts(Body::ROOT));
        sizes[func] =
            function.callees().into_iter().map(|callee| sizes[callee]).fold(own, usize::saturating_add);
        total =
            total.saturating_add(if function.is_root() || is_kept(module, func) { sizes[func] } else { 0 });
    }
    // Calls that nest too deeply for one function are refused, and the module is left as it was.
    let inlines_all =
        total <= MOST_INSTS && inline_calls(module, |module, func| !is_kept(module, func)).is_ok();
    if !inlines_all {
        inline_calls(module, |module, func| module.functions[func].inline == Inline::Always)?;
    }
    super::remove_unused_symbols(module);
    Ok(())
}
