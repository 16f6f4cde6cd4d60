//! Writes the copies of a thread side by side.
//!
//! | In the source | Becomes |
//! |---|---|
//! | An op | one for each class of copies. If it touches memory, each is behind its class's mask |
//! | Control flow on which the copies agree | one, with variables and results for each class |
//! | An `If` on which they may not | both arms, under masks, and a `Select` for each result |
//! | Other control flow | one for each copy, in turn |

use kiln_ir::{
    Body, Builder, Effects, Exit, FuncId, Global, GlobalId, Inst, InstId, InstKind, Length, Local, Module,
    Op, RegionId, SideTable, Space, Type, Value, Values,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::super::LocalMap;
use super::layout::{Arrangement, Layout, unflatten};
use super::masks::Masks;
use super::positions::own_workgroup;
use super::sharing::{Contents, Sharing};
use crate::analysis::Sources;
use crate::optimize::can_speculate;

/// An arm with more instructions is skipped where no copy takes it.
const MOST_UNSKIPPED_INSTS: usize = 12;

/// Gives the `If`s around masked loads. Where its mask is off, such an `If` may give anything.
pub(super) fn run_in_lockstep(
    module: &mut Module,
    func: FuncId,
    layout: &Layout,
    sharing: &Sharing,
) -> Vec<InstId> {
    let Some(source) = module.functions[func].body.take() else { return Vec::new() };
    let mut b = Builder::new(module, func);
    let mut copies = Copies::new(layout, sharing);
    for (axis, &param) in source.params().iter().enumerate() {
        let places: Values = (0..layout.copies[axis]).map(|place| b.u32(place)).collect();
        copies.define(param, &places);
    }
    for (variable, axes) in sharing.variables() {
        let pointers = replicate(&mut b, layout, variable, axes);
        copies.variables.insert(variable, pointers);
    }
    let mut lockstep = Lockstep {
        source: &source,
        copies,
        masks: Masks::default(),
        map: LocalMap::default(),
        masked_loads: Vec::new(),
    };
    let exit = lockstep.region(&mut b, Body::ROOT, &Targets::default());
    b.finish(exit);
    lockstep.masked_loads
}

/// A pointer to each class's own instance of a workgroup variable.
fn replicate(b: &mut Builder, layout: &Layout, variable: GlobalId, axes: Sources) -> Values {
    let global = b.module.globals[variable].clone();
    let name = |suffix: &dyn std::fmt::Display| format!("{}_{suffix}", global.name).into();
    if let Arrangement::Subgroups { .. } = layout.arrangement {
        let ty = b.module.types.array(global.ty, Length::Fixed(layout.workgroups_per_block()[0]));
        let init = global.init.map(|_| b.zero(b.module.types.plain(ty)));
        let all = b.module.globals.push(Global { name: name(&"all"), ty, init, ..global.clone() });
        let own = own_workgroup(b, layout);
        return Values::from_elem(b.index(all.into(), own), 1);
    }
    let others = (1..layout.classes(axes))
        .map(|class| b.module.globals.push(Global { name: name(&class), ..global.clone() }));
    [variable].into_iter().chain(others).map(Value::Global).collect()
}

/// What stands for the source's values in each copy.
pub(super) struct Copies<'a> {
    pub sharing: &'a Sharing,
    /// For each set of axes: the class of each copy, and the first copy of each class.
    classes: [(Vec<usize>, Vec<usize>); 8],
    /// Where the values of a local's classes start in `values`.
    starts: SideTable<Local, usize>,
    values: Vec<Value>,
    variables: FxHashMap<GlobalId, Values>,
    /// For a parameter of a loop's region, the axes of its counterpart in the other.
    paired_axes: SideTable<Local, Sources>,
}

impl<'a> Copies<'a> {
    fn new(layout: &Layout, sharing: &'a Sharing) -> Copies<'a> {
        let classes = std::array::from_fn(|axes| {
            let (mut class_of, mut firsts) = (Vec::new(), Vec::new());
            for copy in 0..layout.copy_count() {
                let place = unflatten(copy, layout.copies);
                let along = (0..3).rev().filter(|axis| axes >> axis & 1 != 0);
                let class = along.fold(0, |class, axis| class * layout.copies[axis] + place[axis]) as usize;
                class_of.push(class);
                firsts.extend((class == firsts.len()).then_some(copy as usize));
            }
            (class_of, firsts)
        });
        Copies {
            sharing,
            classes,
            starts: SideTable::default(),
            values: Vec::new(),
            variables: FxHashMap::default(),
            paired_axes: SideTable::default(),
        }
    }

    /// The axes along which the copies each have their own `value`.
    fn axes_of(&self, value: Value) -> Sources {
        self.sharing.of(value) | value.as_local().map_or(0, |local| self.paired_axes[local])
    }

    /// Both regions of a loop must take the same variables, though one may vary in only one of them: say, if it
    /// starts at `x` and every trip passes on a constant.
    fn pair_variables(&mut self, in_body: &[Local], in_continuing: &[Local]) {
        for (&one, &other) in in_body.iter().zip(in_continuing) {
            self.paired_axes[one] = self.sharing.of(other.into());
            self.paired_axes[other] = self.sharing.of(one.into());
        }
    }

    fn class_of(&self, axes: Sources, copy: usize) -> usize {
        self.classes[usize::from(axes)].0[copy]
    }

    /// A copy of each class.
    fn firsts(&self, axes: Sources) -> SmallVec<[usize; 16]> {
        self.classes[usize::from(axes)].1[..].into()
    }

    /// The copies that agree with `copy` along `axes`; one for each way in which they differ along `others`.
    pub fn members(&self, axes: Sources, copy: usize, others: Sources) -> impl Iterator<Item = usize> {
        let class = self.class_of(axes, copy);
        self.firsts(axes | others).into_iter().filter(move |&member| self.class_of(axes, member) == class)
    }

    pub fn value(&self, value: Value, copy: usize) -> Value {
        let class = || self.class_of(self.axes_of(value), copy);
        match value {
            Value::Local(local) => self.values[self.starts[local] + class()],
            Value::Global(id) => self.variables.get(&id).map_or(value, |pointers| pointers[class()]),
            _ => value,
        }
    }

    fn define(&mut self, local: Local, classes: &[Value]) {
        self.starts[local] = self.values.len();
        self.values.extend_from_slice(classes);
    }

    /// `values` has those of each class, for one local after another.
    fn define_all(&mut self, locals: &[Local], mut values: &[Value]) {
        for &local in locals {
            let (own, rest) = values.split_at(self.firsts(self.axes_of(local.into())).len());
            self.define(local, own);
            values = rest;
        }
    }

    /// Each of `locals` for each of its classes, with a copy of that class.
    fn slots(&self, locals: &[Local]) -> Vec<(usize, usize)> {
        let of_local = |(position, &local): (usize, &Local)| {
            self.firsts(self.axes_of(local.into())).into_iter().map(move |copy| (position, copy))
        };
        locals.iter().enumerate().flat_map(of_local).collect()
    }

    /// What each class of `locals` gets when `values` are passed to them.
    fn passed(&self, values: &[Value], locals: &[Local]) -> Values {
        self.slots(locals).into_iter().map(|(position, copy)| self.value(values[position], copy)).collect()
    }
}

/// Where the exits of a region send their values.
#[derive(Clone, Copy, Default)]
struct Targets<'s> {
    yields: &'s [Local],
    breaks: &'s [Local],
    continues: &'s [Local],
}

struct Lockstep<'s> {
    source: &'s Body,
    copies: Copies<'s>,
    masks: Masks,
    /// For the copies of separate control flow.
    map: LocalMap,
    masked_loads: Vec<InstId>,
}

impl<'s> Lockstep<'s> {
    /// Appends what becomes of `region` to the open one, and gives the exit.
    fn region(&mut self, b: &mut Builder, region: RegionId, targets: &Targets<'s>) -> Exit {
        let (source, sharing) = (self.source, self.copies.sharing);
        for &id in &source[region].insts {
            let inst = &source[id];
            b.span = inst.span;
            match inst.kind {
                InstKind::Op(op) => self.op(b, id, op),
                _ if sharing.is_separate(id) => self.in_turn(b, id),
                InstKind::If { then, otherwise } if sharing.of(inst.args[0]) != 0 => {
                    self.masked(b, inst, [then, otherwise])
                }
                _ => self.together(b, inst, targets),
            }
        }
        match &source[region].exit {
            Exit::Yield(values) => Exit::Yield(self.copies.passed(values, targets.yields)),
            Exit::Break(values) => Exit::Break(self.copies.passed(values, targets.breaks)),
            Exit::Continue(values) => Exit::Continue(self.copies.passed(values, targets.continues)),
            exit => exit.clone(),
        }
    }

    /// A region of its own for what becomes of `region`.
    fn nested(&mut self, b: &mut Builder, region: RegionId, targets: &Targets<'s>) -> RegionId {
        let (params, entered) = (&self.source[region].params, self.masks.enter_region());
        let open = b.begin_region(&self.types(params));
        self.copies.define_all(params, &open.values());
        let exit = self.region(b, region, targets);
        self.masks.leave_region(entered);
        b.end_region(open, exit)
    }

    fn types(&self, locals: &[Local]) -> Vec<Type> {
        self.copies.slots(locals).into_iter().map(|(position, _)| self.source[locals[position]].ty).collect()
    }

    fn op(&mut self, b: &mut Builder, id: InstId, op: Op) {
        let inst = &self.source[id];
        let axes = self.copies.sharing.of_op(b.module, self.source, id);
        // Pointers and handles cannot come out of a branch, and the guards of divisions are still to come.
        let is_harmless = matches!(op, Op::Var | Op::Div | Op::Rem | Op::Mod)
            || inst.result().is_some_and(|result| !b.module.types.is_data(self.source[result].ty))
            || op.effects() != Effects::WRITE && can_speculate(b.module, self.source, inst);
        let firsts = self.copies.firsts(axes);
        // All the masks come first, so that `share_masked_loads` may join any of them.
        let mask_of =
            |&copy: &usize| if is_harmless { None } else { self.masks.of_class(b, &self.copies, axes, copy) };
        let masks: SmallVec<[Option<Value>; 16]> = firsts.iter().map(mask_of).collect();
        let (ty, mut results) = (inst.result().map(|result| self.source[result].ty), Values::new());
        for (copy, mask) in firsts.into_iter().zip(masks) {
            let args: Values = inst.args.iter().map(|&arg| self.copies.value(arg, copy)).collect();
            results.extend(self.under(b, mask, ty.as_slice(), op == Op::Load, |b| {
                b.flags = inst.flags;
                let folded = ty.and_then(|ty| fold(b, op, &args, ty));
                let results = folded
                    .map_or_else(|| b.push(InstKind::Op(op), args, ty.as_slice()), |it| [it][..].into());
                b.flags = kiln_ir::Flags::NONE;
                results
            }));
        }
        if let Some(result) = inst.result() {
            for (&value, name) in results.iter().zip(self.source[result].name.iter().cycle()) {
                b.name(value, name.clone());
            }
            self.copies.define(result, &results);
        }
    }

    /// Appends what `build` makes, behind `mask` if there is one. Where that is off the results are zero.
    fn under(
        &mut self,
        b: &mut Builder,
        mask: Option<Value>,
        types: &[Type],
        is_load: bool,
        build: impl FnOnce(&mut Builder) -> Values,
    ) -> Values {
        let Some(mask) = mask else { return build(b) };
        let results = b.if_else(
            mask,
            |b| Exit::Yield(build(b)),
            |b| Exit::Yield(types.iter().map(|&ty| b.zero(ty)).collect()),
        );
        self.masked_loads
            .extend(results.first().filter(|_| is_load).and_then(|result| b.body[result.as_local()?].def));
        results
    }

    /// Control flow on which the copies agree.
    fn together(&mut self, b: &mut Builder, inst: &'s Inst, around: &Targets<'s>) {
        let source = self.source;
        let (args, targets) = match inst.kind {
            InstKind::Loop { body, continuing, .. } => {
                let variables = &source[body].params;
                self.copies.pair_variables(variables, &source[continuing].params);
                let targets = Targets {
                    yields: variables,
                    breaks: &inst.results,
                    continues: &source[continuing].params,
                };
                (self.copies.passed(&inst.args, variables), targets)
            }
            _ => (
                Values::from_elem(self.copies.value(inst.args[0], 0), 1),
                Targets { yields: &inst.results, ..*around },
            ),
        };
        let kind = inst.kind.map_regions(|region| self.nested(b, region, &targets));
        b.span = inst.span;
        let results = b.push(kind, args, &self.types(&inst.results));
        self.copies.define_all(&inst.results, &results);
    }

    fn masked(&mut self, b: &mut Builder, inst: &'s Inst, arms: [RegionId; 2]) {
        let [if_true, if_false] = [0, 1].map(|arm| self.masked_arm(b, inst, arms[arm], arm == 0));
        b.span = inst.span;
        let mut results = Values::new();
        for (slot, (_, copy)) in self.copies.slots(&inst.results).into_iter().enumerate() {
            results.push(
                b.op(Op::Select, &[self.copies.value(inst.args[0], copy), if_true[slot], if_false[slot]]),
            );
        }
        self.copies.define_all(&inst.results, &results);
    }

    /// Gives what the arm yields.
    fn masked_arm(&mut self, b: &mut Builder, inst: &'s Inst, arm: RegionId, answer: bool) -> Values {
        let mark = self.masks.mark();
        self.masks.narrow(self.source, &self.copies, inst.args[0], answer);
        let targets = Targets { yields: &inst.results, ..Targets::default() };
        let contents = Contents::of(self.source, arm, &mut SideTable::default());
        // What decides the trips of a loop is worthless where no copy has computed it.
        let is_skipped = contents.has_loop || contents.is_convergent || contents.insts > MOST_UNSKIPPED_INSTS;
        b.span = inst.span;
        let any = if is_skipped { self.masks.of_class(b, &self.copies, 0, 0) } else { None };
        let yielded = match any {
            Some(any) => {
                self.masks.note_reached();
                let (then, types) = (self.nested(b, arm, &targets), self.types(&inst.results));
                let otherwise = b.region(|b| Exit::Yield(types.iter().map(|&ty| b.zero(ty)).collect()));
                b.span = inst.span;
                b.push_if(any, then, otherwise)
            }
            None => self.region(b, arm, &targets).args().into(),
        };
        self.masks.restore(mark);
        yielded
    }

    /// Control flow that each copy runs by itself.
    fn in_turn(&mut self, b: &mut Builder, id: InstId) {
        let (source, inst) = (self.source, &self.source[id]);
        let inner = crate::analysis::locals_defined_in(source, id);
        let mut used: Vec<Local> = inst.args.iter().filter_map(|arg| arg.as_local()).collect();
        for region in inst.regions() {
            source.walk_uses(region, &mut |value| {
                used.extend(value.as_local().filter(|local| !inner.contains(local)))
            });
        }
        let types: Vec<Type> = inst.results.iter().map(|&result| source[result].ty).collect();
        let mut by_copy = Vec::new();
        for copy in self.copies.firsts(0b111) {
            for &local in &used {
                self.map[local] = Some(self.copies.value(local.into(), copy));
            }
            let own = b.region(|b| {
                b.append_copy_of_inst(Some(source), id, &mut self.map);
                Exit::DONE
            });
            self.use_own_variables(b, own, copy);
            let results: Values = inst.results.iter().filter_map(|&result| self.map[result]).collect();
            let mask = self.masks.of_class(b, &self.copies, 0b111, copy);
            by_copy.push(self.under(b, mask, &types, false, |b| {
                std::mem::take(&mut b.body[own].insts).into_iter().for_each(|id| b.append(id));
                results
            }));
        }
        for (position, &result) in inst.results.iter().enumerate() {
            let values: Values = by_copy.iter().map(|results| results[position]).collect();
            self.copies.define(result, &values);
        }
    }

    fn use_own_variables(&self, b: &mut Builder, region: RegionId, copy: usize) {
        let is_variable =
            |arg: &Value| arg.as_global().is_some_and(|id| b.module.globals[id].space == Space::Workgroup);
        let mut users = Vec::new();
        b.body.walk(region, &mut |id, inst| users.extend(inst.args.iter().any(is_variable).then_some(id)));
        for id in users {
            for arg in b.body[id].args.iter_mut().filter(|arg| arg.as_global().is_some()) {
                *arg = self.copies.value(*arg, copy);
            }
        }
    }
}

/// What follows from a copy's place alone is folded at once.
fn fold(b: &mut Builder, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    let (&[Value::Const(left), Value::Const(right)], Effects::PURE) = (args, op.effects()) else {
        return None;
    };
    b.module.fold(op, &[left, right], ty).map(Value::Const)
}
