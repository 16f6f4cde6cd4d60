//! Gives each thread of a short kernel several invocations, and so each block as many workgroups along x.
//!
//! One 4-byte load a thread cannot keep the memory busy. The invocations of a thread run in step, an op of each
//! at a time, so their loads are all on their way together, and may merge. That is one of the orders in which
//! they could have run, as long as they never wait for one another.
//!
//! ```text
//! if i < n { out[i] = x[i] }    becomes    if i+3 < n { out[i..i+4] = x[i..i+4] } else { each in turn }
//! ```
//!
//! A test of position that comes before any write, such as `i < n`, is expected to go the same way for all. A
//! thread for which it does not starts again, and runs its invocations in turn.
//!
//! Leaves: in a merged kernel the builtins give the thread and the block, but for the count of workgroups.

use kiln_ir::{
    Body, Builder, Builtin, Effects, Exit, FuncId, InstId, InstKind, Local, Module, Op, Region, RegionId,
    SideTable, Space, Type, Value, Values,
};

use super::Map;
use crate::analysis::{Addresses, Alignment, Dependence, Spread, WIDEST_ACCESS};

/// A longer kernel hides the wait for memory behind its own arithmetic.
const MOST_INSTS: usize = 200;
const MOST_COPIES: u32 = 4;

/// Which invocations a thread takes.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Neighbours along x, whose accesses then merge.
    Adjacent,
    /// The same one of each workgroup, so that a warp's accesses stay side by side.
    Strided,
}

/// Gives how many invocations each thread of `func` now runs, if that has changed.
pub fn merge_invocations(module: &mut Module, func: FuncId) -> Option<u32> {
    let plan = Plan::new(module, func)?;
    let copies = plan.copies;
    module.edit(func, |b| plan.carry_out(b));
    Some(copies)
}

struct Plan {
    copies: u32,
    layout: Layout,
    size: [u32; 3],
    /// The values that depend on the invocation's place along x.
    varying: Dependence,
    /// For each test of position, the answer that all the invocations are expected to give.
    expected: SideTable<InstId, Option<bool>>,
}

/// A load or a store whose address depends on the invocation's place along x.
#[derive(Clone, Copy)]
struct Access {
    pointer: Value,
    bytes: u64,
    is_store: bool,
}

/// What a walk in the order of the text finds.
struct Survey<'a> {
    body: &'a Body,
    varying: &'a Dependence,
    /// The values that may change back and forth from one invocation to the next.
    irregular: Dependence,
    expected: SideTable<InstId, Option<bool>>,
    has_written: bool,
    /// Whether memory is touched in code that each invocation runs by itself.
    has_separate_accesses: bool,
}

impl Plan {
    fn new(module: &Module, func: FuncId) -> Option<Plan> {
        let function = &module.functions[func];
        let (size, body) = (function.entry.as_ref()?.fixed_workgroup_size()?, function.body.as_ref()?);
        if body.count_insts(Body::ROOT) > MOST_INSTS || !is_self_contained(module, body) {
            return None;
        }
        let varying = Dependence::new(body, |op, inst| match op {
            Op::Builtin(builtin) if is_position(builtin) => Spread::Always,
            Op::Extract(1..) if matches!(body.def_op(inst.args[0]), Some((Op::Builtin(_), _))) => {
                Spread::Never
            }
            _ => Spread::Operands,
        });
        let irregular = Dependence::new(body, |op, inst| {
            let is_logic = inst.args.first().is_some_and(|&arg| module.type_of(body, arg) == Type::BOOL);
            let scrambles =
                matches!(op, Op::Load | Op::Texture(_) | Op::Rem | Op::And | Op::Xor) && !is_logic;
            if scrambles && inst.args.iter().any(|&arg| varying.has(arg)) {
                Spread::Always
            } else {
                Spread::Operands
            }
        });
        let mut survey = Survey {
            body,
            varying: &varying,
            irregular,
            expected: SideTable::default(),
            has_written: false,
            has_separate_accesses: false,
        };
        survey.region(Body::ROOT, true)?;
        let Survey { expected, has_separate_accesses, .. } = survey;
        let mut plan = Plan { copies: 0, layout: Layout::Strided, size, varying, expected };
        plan.choose_shape(module, func, body, has_separate_accesses)?;
        Some(plan)
    }

    fn choose_shape(
        &mut self,
        module: &Module,
        func: FuncId,
        body: &Body,
        has_separate_accesses: bool,
    ) -> Option<()> {
        let (mut accesses, mut has_textures) = (Vec::new(), false);
        body.walk(Body::ROOT, &mut |_, inst| match inst.op() {
            Some(Op::Load | Op::Store) if self.varying.has(inst.args[0]) => {
                let pointee = module.type_of(body, inst.args[0]).as_pointer();
                let bytes = pointee.map_or(1, |(_, stored)| module.types.size(stored).max(1));
                accesses.push(Access { pointer: inst.args[0], bytes, is_store: inst.result().is_none() });
            }
            Some(Op::Texture(_)) => has_textures |= inst.args.iter().any(|&arg| self.varying.has(arg)),
            _ => {}
        });
        let mut addresses = Addresses::new(module, func, body);
        // Bytes from one invocation's data to the next one's, where the index is linear, or else the access's own.
        let pitch_of = |addresses: &mut Addresses, &Access { pointer, bytes, .. }: &Access| {
            let family = addresses.place(pointer).family;
            let along_x = addresses.terms(family).iter().filter(|&&(local, _)| is_own_x(body, local));
            along_x.map(|&(_, pitch)| pitch.unsigned_abs()).fold(bytes, u64::max)
        };
        let widest = accesses.iter().map(|access| pitch_of(&mut addresses, access)).max();
        let widest = widest.or(has_textures.then_some(4))?;
        self.copies = match widest {
            ..=2 => 2 * MOST_COPIES,
            3..=4 => MOST_COPIES,
            5..=16 => 2,
            _ => 1,
        };
        let may_be_adjacent =
            self.size[0].is_multiple_of(self.copies) && !has_separate_accesses && !has_textures;
        let mut merges = |&access: &Access| self.merges(&mut addresses, body, access);
        if may_be_adjacent && widest < WIDEST_ACCESS.into() && accesses.iter().all(&mut merges) {
            self.layout = Layout::Adjacent;
        }
        (self.copies > 1).then_some(())
    }

    /// Whether adjacent invocations make up aligned chunks with this access, or scatter it anyway. A load may be
    /// a little off, as in a stencil, since it then shares its chunks with others.
    fn merges(&self, addresses: &mut Addresses, body: &Body, access: Access) -> bool {
        let Access { pointer, bytes, is_store } = access;
        let place = addresses.place(pointer);
        let terms = addresses.terms(place.family).to_vec();
        let is_scattering = |local: Local| {
            matches!(body.def_op(local.into()), Some((Op::Load, _))) && self.varying.has(local.into())
        };
        if terms.iter().any(|&(local, _)| is_scattering(local)) {
            return true;
        }
        let (mut rest, mut is_next_to_neighbour) =
            (Alignment::of(if is_store { place.offset as u32 } else { 0 }), false);
        for (local, pitch) in terms {
            if is_own_x(body, local) && pitch == bytes as i64 && !is_next_to_neighbour {
                is_next_to_neighbour = true;
            } else if self.varying.has(local.into()) && axis_x_of(body, local) != Some(Builtin::WorkgroupId) {
                return false;
            } else {
                rest = rest.plus(addresses.forms.alignment(local.into()).times(Alignment::of(pitch as u32)));
            }
        }
        let chunk = (bytes * u64::from(self.copies)).min(WIDEST_ACCESS.into());
        !is_next_to_neighbour || chunk.is_power_of_two() && 1u64 << rest.hoped >= chunk
    }

    fn carry_out(self, b: &mut Builder) {
        let builtins = take_out_positions(&mut b.body);
        let original = std::mem::take(&mut b.body[Body::ROOT]);
        let (original, scratch) = (b.body.regions.push(original), b.body.regions.push(Region::default()));
        b.span = b.module.functions[b.func].span;
        b.refill(Body::ROOT, |b, _, _| {
            b.repeat(&[], &[], |b, _| {
                let (maps, exist): (Vec<Map>, Values) = (0..self.copies)
                    .map(|copy| {
                        let copy = b.u32(copy);
                        self.position(b, copy, &builtins)
                    })
                    .unzip();
                expect_all(b, &exist[exist.len() - 1..], true);
                InStep { plan: &self, maps, scratch }.region(b, original)
            });
            let (first, end, step) = (b.u32(0), b.u32(self.copies), b.u32(1));
            let turns = b.region(|b| {
                b.for_range(first, end, step, |b, copy| self.take_turn(b, copy, original, &builtins));
                Exit::DONE
            });
            never_unroll(&mut b.body, turns);
            for id in std::mem::take(&mut b.body[turns].insts) {
                b.append(id);
            }
            Exit::Return(None)
        });
    }

    /// Runs one invocation by itself, in a loop of one trip, which its returns leave.
    fn take_turn(&self, b: &mut Builder, copy: Value, original: RegionId, builtins: &[(Local, Builtin)]) {
        let (mut map, exists) = self.position(b, copy, builtins);
        b.if_else(exists, |_| Exit::DONE, |_| Exit::Return(None));
        b.repeat(&[], &[], |b, _| {
            let own = b.region(|b| b.append_copy(None, original, &mut map));
            let mut returning = Vec::new();
            b.body.walk_regions(own, &mut |id, region| {
                returning.extend((region.exit == Exit::Return(None)).then_some(id));
            });
            for region in returning {
                b.body[region].exit = Exit::Break(Values::new());
            }
            for id in std::mem::take(&mut b.body[own].insts) {
                b.append(id);
            }
            Exit::Break(Values::new())
        });
    }

    /// What the builtins are for one of this thread's invocations, and whether the launch has that invocation.
    fn position(&self, b: &mut Builder, copy: Value, builtins: &[(Local, Builtin)]) -> (Map, Value) {
        let [thread, block, global, count] = [
            Builtin::LocalInvocationId,
            Builtin::WorkgroupId,
            Builtin::GlobalInvocationId,
            Builtin::WorkgroupCount,
        ]
        .map(|builtin| b.builtin(builtin));
        let [thread_x, block_x, global_x, count_x] =
            [thread, block, global, count].map(|vector| b.extract(vector, 0));
        let (copies, width) = (self.copies, self.size[0]);
        let (local_x, workgroup_x, global_x) = match self.layout {
            Layout::Adjacent => {
                let threads = b.u32(width / copies);
                let [workgroup, rank] = [Op::Div, Op::Rem].map(|op| b.op(op, &[thread_x, threads]));
                (
                    scale_and_add(b, rank, copies, copy),
                    scale_and_add(b, block_x, copies, workgroup),
                    scale_and_add(b, global_x, copies, copy),
                )
            }
            Layout::Strided => {
                let workgroup = scale_and_add(b, block_x, copies, copy);
                (thread_x, workgroup, scale_and_add(b, workgroup, width, thread_x))
            }
        };
        let mut map = Map::default();
        for &(result, builtin) in builtins {
            map[result] = Some(match builtin {
                Builtin::LocalInvocationId => b.op(Op::Insert(0), &[thread, local_x]),
                Builtin::WorkgroupId => b.op(Op::Insert(0), &[block, workgroup_x]),
                Builtin::GlobalInvocationId => b.op(Op::Insert(0), &[global, global_x]),
                _ => {
                    let [y, z] = [1, 2].map(|axis| b.extract(thread, axis));
                    let row = scale_and_add(b, z, self.size[1], y);
                    scale_and_add(b, row, width, local_x)
                }
            });
        }
        (map, b.op(Op::Lt, &[workgroup_x, count_x]))
    }
}

impl Survey<'_> {
    /// `None` if an invocation may return alone, and cannot start again. `is_last` says that the kernel ends
    /// with the region.
    fn region(&mut self, region: RegionId, is_last: bool) -> Option<()> {
        let body = self.body;
        for (position, &id) in body[region].insts.iter().enumerate() {
            let is_last = is_last && position + 1 == body[region].insts.len();
            match body[id].kind {
                InstKind::Op(op) => self.has_written |= op.effects().writes,
                _ if !self.varying.has(body[id].args[0]) => {
                    body[id].regions().into_iter().try_for_each(|arm| self.region(arm, is_last))?;
                }
                InstKind::If { then, otherwise } if let Some(expected) = self.expectation(id, is_last) => {
                    self.expected[id] = Some(expected);
                    self.region(if expected { then } else { otherwise }, is_last)?;
                }
                _ => body[id].regions().into_iter().try_for_each(|arm| self.separate(arm))?,
            }
        }
        Some(())
    }

    /// Which way an `If` goes for all but a few invocations: into the rest of the kernel.
    fn expectation(&self, id: InstId, is_last: bool) -> Option<bool> {
        let (body, inst) = (self.body, &self.body[id]);
        if self.has_written || self.irregular.has(inst.args[0]) {
            return None;
        }
        let ends =
            |arm: &RegionId| body[*arm].exit == Exit::Return(None) || is_last && body[*arm].insts.is_empty();
        match [0, 1].map(|arm| ends(&inst.regions()[arm])) {
            [false, true] => Some(true),
            [true, false] => Some(false),
            _ => None,
        }
    }

    fn separate(&mut self, arm: RegionId) -> Option<()> {
        let mut returns = false;
        self.body.walk_regions(arm, &mut |_, region| returns |= !matches!(region.exit, Exit::Yield(_)));
        self.body.walk(arm, &mut |_, inst| {
            let effects = inst.op().map_or(Effects::PURE, Op::effects);
            self.has_written |= effects.writes;
            self.has_separate_accesses |= effects.reads;
        });
        (!returns).then_some(())
    }
}

/// Writes the invocations of a thread side by side.
struct InStep<'p> {
    plan: &'p Plan,
    maps: Vec<Map>,
    /// Holds one instruction at a time, for [`Builder::append_copy`].
    scratch: RegionId,
}

impl InStep<'_> {
    /// A `Yield` gives the values of each invocation in turn.
    fn region(&mut self, b: &mut Builder, region: RegionId) -> Exit {
        for id in b.body[region].insts.clone() {
            let inst = b.body[id].clone();
            let is_shared = !inst.args.iter().any(|&arg| self.plan.varying.has(arg));
            b.span = inst.span;
            let results = match (self.plan.expected[id], inst.op()) {
                (Some(expected), _) => {
                    expect_all(b, &self.for_each_copy(&inst.args), expected);
                    match self.region(b, inst.regions()[usize::from(!expected)]) {
                        Exit::Yield(results) => results,
                        exit => return exit,
                    }
                }
                (None, None) if is_shared => {
                    let kind = inst.kind.map_regions(|arm| b.region(|b| self.region(b, arm)));
                    let types: Vec<Type> = inst.results.iter().map(|&result| b.body[result].ty).collect();
                    b.push(kind, self.for_each_copy(&inst.args)[..1].into(), &types.repeat(self.maps.len()))
                }
                _ => {
                    b.body[self.scratch].insts = vec![id];
                    let count = if is_shared { 1 } else { self.maps.len() };
                    self.maps[..count]
                        .iter_mut()
                        .for_each(|map| drop(b.append_copy(None, self.scratch, map)));
                    let Some(result) = inst.result().filter(|_| is_shared) else { continue };
                    self.maps[0][result].into_iter().cycle().take(self.maps.len()).collect()
                }
            };
            for (map, own) in self.maps.iter_mut().zip(results.chunks(inst.results.len().max(1))) {
                inst.results.iter().zip(own).for_each(|(&result, &value)| map[result] = Some(value));
            }
        }
        match &b.body[region].exit {
            Exit::Yield(values) => Exit::Yield(self.for_each_copy(values)),
            exit => exit.clone(),
        }
    }

    fn for_each_copy(&self, values: &[Value]) -> Values {
        let mut all = Values::new();
        for map in &self.maps {
            let start = all.len();
            all.extend_from_slice(values);
            map.apply(&mut all[start..]);
        }
        all
    }
}

fn never_unroll(body: &mut Body, region: RegionId) {
    let mut insts = Vec::new();
    body.walk(region, &mut |id, _| insts.push(id));
    for id in insts {
        if let InstKind::Loop { unroll, .. } = &mut body[id].kind {
            *unroll = kiln_ir::Unroll::Never;
        }
    }
}

/// Gives up running in step, unless every condition is as expected.
fn expect_all(b: &mut Builder, conditions: &[Value], expected: bool) {
    let op = if expected { Op::And } else { Op::Or };
    let joint = conditions[1..].iter().fold(conditions[0], |joint, &condition| b.op(op, &[joint, condition]));
    let exit_if = |answer: bool| {
        move |_: &mut Builder| if answer == expected { Exit::DONE } else { Exit::Break(Values::new()) }
    };
    b.if_else(joint, exit_if(true), exit_if(false));
}

fn scale_and_add(b: &mut Builder, value: Value, factor: u32, addend: Value) -> Value {
    let factor = b.u32(factor);
    let scaled = b.op(Op::Mul, &[value, factor]);
    b.op(Op::Add, &[scaled, addend])
}

fn is_position(builtin: Builtin) -> bool {
    use Builtin::*;
    matches!(builtin, GlobalInvocationId | LocalInvocationId | LocalInvocationIndex | WorkgroupId)
}

/// The builtin whose x, or whose only lane, `local` is.
fn axis_x_of(body: &Body, local: Local) -> Option<Builtin> {
    match body.def_op(local.into())? {
        (Op::Builtin(builtin), _) => Some(builtin),
        (Op::Extract(0), &[Value::Local(vector)]) => axis_x_of(body, vector),
        _ => None,
    }
}

/// Whether `local` goes up by one from an invocation to its neighbour along x.
fn is_own_x(body: &Body, local: Local) -> bool {
    axis_x_of(body, local).is_some_and(|builtin| is_position(builtin) && builtin != Builtin::WorkgroupId)
}

/// Whether the kernel has no loop, and its invocations share nothing but buffers and textures.
fn is_self_contained(module: &Module, body: &Body) -> bool {
    let mut is_simple = true;
    body.walk(Body::ROOT, &mut |_, inst| {
        is_simple &= match inst.op() {
            None => !matches!(inst.kind, InstKind::Loop { .. }),
            Some(Op::Builtin(builtin)) => is_position(builtin) || builtin == Builtin::WorkgroupCount,
            Some(Op::Atomic(..) | Op::CopyAsync(_)) => false,
            Some(op) if op.row().reads.or(op.row().writes).is_some() => !op.effects().convergent,
            Some(op) => op.effects() == Effects::PURE,
        };
    });
    body.walk_uses(Body::ROOT, &mut |value| {
        if let Value::Global(id) = value {
            let global = &module.globals[id];
            is_simple &= !global.qualifiers.is_coherent()
                && !matches!(global.space, Space::Workgroup | Space::Private);
        }
    });
    is_simple
}

/// Unlinks the builtins that differ between a thread's invocations, and gives their results.
fn take_out_positions(body: &mut Body) -> Vec<(Local, Builtin)> {
    let (mut regions, mut taken) = (Vec::new(), Vec::new());
    body.walk_regions(Body::ROOT, &mut |region, _| regions.push(region));
    for region in regions {
        body.regions[region].insts.retain(|&id| match body.insts[id].op() {
            Some(Op::Builtin(builtin)) if is_position(builtin) => {
                taken.push((body.insts[id].results[0], builtin));
                false
            }
            _ => true,
        });
    }
    taken
}
