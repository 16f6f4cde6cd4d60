//! The range of every integer in a function, in one forward walk.
//!
//! Ranges start from constants, builtins, an entry's fixed workgroup size and loop counters, and narrow
//! under the conditions that lead to a use. They do not pass through memory or calls, so they say most
//! after `promote_variables` and `inline_calls`.

use kiln_ir::{
    Body, Builtin, ConstantKind, Exit, Flags, FuncId, InstId, InstKind, Local, Module, Op, RegionId, Scalar,
    SideTable, SparseTable, Type, Value,
};
use smallvec::SmallVec;

use super::loops::{mirrored, negated};
use super::{Counter, LoopShape, Range, Update};

/// How deep a condition's `And`, `Or` and `Not` are followed.
const CONDITION_DEPTH: u32 = 6;
const LARGEST_SUBGROUP: i128 = 128;

/// Stays true while a pass adds instructions, and knows nothing of those.
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    /// Runs of one range for each lane. The first entry is for what is unknown.
    lanes: Vec<Lane>,
    /// Where each local's run starts.
    runs: SideTable<Local, u32>,
    /// The runs of an op's first three operands, as narrowed where the op stands.
    operands: SparseTable<InstId, [Run; 3]>,
    in_bounds: SideTable<InstId, bool>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Run {
    start: u32,
    lanes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Lane {
    range: Range,
    /// The value is at most (or, if strict, less than) the length of the run-time array under this root.
    length_of: Option<(Value, bool)>,
}

impl From<Range> for Lane {
    fn from(range: Range) -> Lane {
        Lane { range, length_of: None }
    }
}

impl Ranges {
    /// `body` is that of `func`, which a builder may be holding.
    pub fn new(module: &Module, func: FuncId, body: &Body) -> Ranges {
        let entry = module.functions[func].entry.as_ref();
        let mut walk = Walk {
            module,
            body,
            workgroup_size: entry.and_then(|entry| entry.fixed_workgroup_size()),
            ranges: Ranges {
                lanes: vec![Range::UNKNOWN.into()],
                runs: body.locals.side_table(),
                ..Ranges::default()
            },
            narrowed: Vec::new(),
            counter: None,
            continued: Vec::new(),
        };
        walk.region(Body::ROOT);
        walk.ranges
    }

    /// What holds of every lane of `value`, wherever it is visible.
    pub fn of(&self, module: &Module, body: &Body, value: Value) -> Range {
        let lanes = 0..module.type_of(body, value).lanes();
        lanes
            .map(|lane| self.lane(module, body, value, lane).range)
            .reduce(Range::union)
            .unwrap_or(Range::UNKNOWN)
    }

    /// What holds of every lane of one operand when the op `inst` runs: [`Ranges::of`], narrowed by the
    /// conditions that lead there.
    pub fn of_operand(&self, module: &Module, body: &Body, inst: InstId, operand: usize) -> Range {
        match self.operands[inst].get(operand) {
            Some(&Run { start, lanes }) if start != 0 => self.lanes[start as usize..][..lanes.into()]
                .iter()
                .map(|lane| lane.range)
                .fold(self.lanes[start as usize].range, Range::union),
            _ => self.of(module, body, body[inst].args[operand]),
        }
    }

    /// Whether the index of this `Index` or `ExtractDynamic` is always in range: by its flag, by its bounds, or
    /// because it has been compared with the array's length.
    pub fn is_in_bounds(&self, inst: InstId) -> bool {
        self.in_bounds[inst]
    }

    fn lane(&self, module: &Module, body: &Body, value: Value, lane: u8) -> Lane {
        if let Value::Local(local) = value
            && self.runs[local] != 0
        {
            return self.lanes[self.runs[local] as usize + usize::from(lane)];
        }
        let Some(scalar) = tracked(module.type_of(body, value)) else { return Range::UNKNOWN.into() };
        let bits = value.as_const().and_then(|id| match &module.constants[id].kind {
            ConstantKind::Parts(parts) => module.as_bits(parts[usize::from(lane)].into()),
            _ => module.as_bits(value),
        });
        bits.map_or(Range::full(scalar), |bits| Range::exactly(scalar.integer(bits))).into()
    }
}

/// The scalar of a type whose lanes have ranges.
fn tracked(ty: Type) -> Option<Scalar> {
    ty.as_lanes().map(|(scalar, _)| scalar).filter(|scalar| !scalar.is_float())
}

/// The ranges of a list of values, with all the lanes of each together.
type Joined = Option<SmallVec<[Range; 4]>>;

struct Walk<'a> {
    module: &'a Module,
    body: &'a Body,
    workgroup_size: Option<[u32; 3]>,
    ranges: Ranges,
    /// The runs that conditions have hidden, to put back when their region ends.
    narrowed: Vec<(Local, u32)>,
    /// The counter of the loop that was entered last.
    counter: Option<(Counter, Local)>,
    /// What the `Continue`s of each open loop pass on.
    continued: Vec<Joined>,
}

impl Walk<'_> {
    fn region(&mut self, region: RegionId) {
        self.arm(region, None, &mut None);
    }

    fn arm(&mut self, region: RegionId, condition: Option<(Value, bool)>, yielded: &mut Joined) {
        let (body, mark) = (self.body, self.narrowed.len());
        if let Some((condition, holds)) = condition {
            self.assume(condition, holds, CONDITION_DEPTH);
        }
        for &id in &body[region].insts {
            match body[id].kind {
                InstKind::Op(op) => self.op(id, op),
                InstKind::If { then, otherwise } => self.branch(id, then, otherwise),
                InstKind::Switch { .. } => {
                    let mut yielded = None;
                    body[id].regions().into_iter().for_each(|arm| self.arm(arm, None, &mut yielded));
                    self.define_all(&body[id].results, yielded);
                }
                InstKind::Loop { .. } => self.repeat(id),
            }
        }
        match &body[region].exit {
            Exit::Yield(values) => *yielded = self.join(yielded.take(), values),
            Exit::Continue(values) => {
                let earlier = self.continued.pop().flatten();
                self.continued.push(self.join(earlier, values));
            }
            _ => {}
        }
        for (local, run) in self.narrowed.drain(mark..).rev() {
            self.ranges.runs[local] = run;
        }
    }

    fn branch(&mut self, id: InstId, then: RegionId, otherwise: RegionId) {
        let (body, condition) = (self.body, self.body[id].args[0]);
        let counter = self.counter.take().filter(|(counter, _)| counter.test == id);
        let mut yielded = None;
        self.arm(then, Some((condition, true)), &mut yielded);
        self.arm(otherwise, Some((condition, false)), &mut yielded);
        self.define_all(&body[id].results, yielded);
        let [then_yields, otherwise_yields] =
            [then, otherwise].map(|arm| matches!(body[arm].exit, Exit::Yield(_)));
        if then_yields != otherwise_yields {
            self.assume(condition, then_yields, CONDITION_DEPTH);
        }
        if let Some((counter, local)) = counter {
            self.bound_counter(counter, local);
        }
    }

    fn repeat(&mut self, id: InstId) {
        let Some(shape) = LoopShape::new(self.body, id) else { return };
        for (variable, &initial) in shape.initial.iter().enumerate() {
            let local = shape.local(variable);
            if let Some(scalar) = self.body[local].ty.as_scalar().filter(|scalar| scalar.is_integer())
                && let Some(update) = shape.update(variable)
            {
                let range = self.induction(scalar, self.range(initial), update);
                self.define(local, [range.into()]);
            }
        }
        self.counter = shape.counter().map(|counter| (counter, shape.local(counter.variable)));
        self.continued.push(None);
        self.region(shape.body);
        let continued = self.continued.pop().flatten();
        self.define_all(&self.body[shape.continuing].params, continued);
        self.region(shape.continuing);
    }

    /// What holds of a loop variable on every trip. An operand that the loop computes has no range yet.
    fn induction(&self, scalar: Scalar, initial: Range, update: Update) -> Range {
        let (full, operand) = (Range::full(scalar), self.range(update.operand));
        match update.op {
            Op::Add | Op::Sub => {
                full.with_low_bits(initial.known_bits.min(operand.trailing_zeros()), initial.low_bits)
            }
            Op::Mul | Op::Shl => full.with_low_bits(initial.trailing_zeros(), 0),
            Op::Shr | Op::Div if initial.min >= 0 && operand.min >= 0 => Range::between(0, initial.max),
            _ => full,
        }
        .wrapped(scalar)
    }

    /// Past its test, a counter that cannot wrap has not gone behind where it started.
    fn bound_counter(&mut self, counter: Counter, local: Local) {
        let Some(full) = self.body[local].ty.as_scalar().map(Range::full) else { return };
        let (mut lane, initial) = (self.lane(local.into(), 0), self.range(counter.initial));
        let (now, operand) = (lane.range, self.range(counter.update.operand));
        let (least_step, most_step) = match counter.update.op {
            Op::Add => (operand.min, operand.max),
            Op::Sub => (-operand.max, -operand.min),
            _ => return,
        };
        if least_step >= 0 && now.max + most_step <= full.max {
            lane.range = now.narrowed(initial.min, now.max);
        } else if most_step <= 0 && now.min + least_step >= full.min {
            lane.range = now.narrowed(now.min, initial.max);
        }
        self.narrow(local.into(), lane);
    }

    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        self.narrow(condition, Range::exactly(holds.into()).into());
        let Some((op, args)) = self.body.def_op(condition).filter(|_| depth > 0) else { return };
        match (op, args) {
            (Op::Not, &[inner]) => self.assume(inner, !holds, depth - 1),
            (Op::And | Op::Or, &[left, right]) if holds == (op == Op::And) => {
                self.assume(left, holds, depth - 1);
                self.assume(right, holds, depth - 1);
            }
            (_, &[left, right]) if self.type_of(left).as_scalar().is_some_and(Scalar::is_integer) => {
                let comparison = if holds { Some(op) } else { negated(op) };
                if let Some((comparison, mirror)) = comparison.zip(comparison.and_then(mirrored)) {
                    self.assume_comparison(left, comparison, right);
                    self.assume_comparison(right, mirror, left);
                }
            }
            _ => {}
        }
    }

    fn assume_comparison(&mut self, value: Value, comparison: Op, other: Value) {
        let (mut lane, other) = (self.lane(value, 0), self.lane(other, 0));
        lane.range = lane.range.assuming(comparison, other.range);
        match (comparison, other.length_of) {
            (Op::Lt, Some((root, _))) => lane.length_of = Some((root, true)),
            (Op::Le, Some(_)) => lane.length_of = lane.length_of.or(other.length_of),
            _ => {}
        }
        self.narrow(value, lane);
    }

    /// Until the region ends.
    fn narrow(&mut self, scalar: Value, lane: Lane) {
        if let Value::Local(local) = scalar {
            self.narrowed.push((local, self.ranges.runs[local]));
            self.define(local, [lane]);
        }
    }

    fn op(&mut self, id: InstId, op: Op) {
        let inst = &self.body[id];
        for (position, &arg) in inst.args.iter().take(3).enumerate() {
            if let Value::Local(local) = arg
                && self.ranges.runs[local] != 0
            {
                let run = Run { start: self.ranges.runs[local], lanes: self.body[local].ty.lanes() };
                self.ranges.operands[id][position] = run;
            }
        }
        if let (Op::Index | Op::ExtractDynamic, &[whole, index]) = (op, &inst.args[..]) {
            let index = self.lane(index, 0);
            self.ranges.in_bounds[id] = match self.fixed_length(whole) {
                _ if inst.flags.contains(Flags::IN_BOUNDS) => true,
                Some(count) => index.range.is_below(count.into()),
                None => index.range.min >= 0 && index.length_of == Some((self.array_of(whole), true)),
            };
        }
        if let Some(result) = inst.result()
            && let Some(scalar) = tracked(self.body[result].ty)
        {
            let start = self.ranges.lanes.len();
            for lane in 0..self.body[result].ty.lanes() {
                match self.result_lane(op, &inst.args, scalar, lane) {
                    Some(known) => self.ranges.lanes.push(known),
                    None => return self.ranges.lanes.truncate(start),
                }
            }
            // Most results could be anything, which needs no room.
            if self.ranges.lanes[start..].iter().all(|&lane| lane == Range::full(scalar).into()) {
                return self.ranges.lanes.truncate(start);
            }
            self.ranges.runs[result] = start as u32;
        }
    }

    /// Of a value, or of what a pointer points at.
    fn fixed_length(&self, whole: Value) -> Option<u32> {
        let ty = self.type_of(whole);
        self.module.types.part_count(ty.as_pointer().map_or(ty, |(_, pointee)| pointee))
    }

    /// A name for an array that two pointers to it share: a buffer has one array of no fixed length.
    fn array_of(&self, pointer: Value) -> Value {
        match self.body.def_op(pointer) {
            Some((Op::Member(_), &[buffer]))
                if self.type_of(buffer).as_pointer().is_some_and(|(space, _)| space.is_buffer()) =>
            {
                buffer
            }
            _ => pointer,
        }
    }

    fn result_lane(&self, op: Op, args: &[Value], scalar: Scalar, lane: u8) -> Option<Lane> {
        let is_vector = |value: Value| self.type_of(value).is_vector();
        Some(match (op, args) {
            (Op::Builtin(builtin), _) => self.builtin(builtin, lane)?.wrapped(scalar).into(),
            (Op::Construct, _) => self.lane(args[usize::from(lane)], 0),
            (Op::Splat, &[each]) => self.lane(each, 0),
            (Op::Extract(index), &[whole]) if is_vector(whole) => self.lane(whole, index as u8),
            (Op::Insert(index), &[_, part]) if index == lane.into() => self.lane(part, 0),
            (Op::Insert(_), &[whole, _]) => self.lane(whole, lane),
            (Op::Swizzle(swizzle), &[whole]) => self.lane(whole, swizzle.lanes()[usize::from(lane)]),
            (Op::ArrayLength, &[array]) if self.fixed_length(array).is_some() => return None,
            (Op::ArrayLength, &[array]) => {
                Lane { range: Range::full(Scalar::U32), length_of: Some((self.array_of(array), false)) }
            }
            (Op::Bitcast, &[from]) if self.type_of(from).scalar()?.bits() != scalar.bits() => return None,
            (Op::Unpack4xU8, _) => Range::between(0, 255).into(),
            (Op::Unpack4xI8, _) => Range::between(-128, 127).into(),
            (Op::Call(_), _) => return None,
            _ if args.iter().all(|&arg| tracked(self.type_of(arg)).is_some()) => {
                let (mut ranges, mut first_length) = (SmallVec::<[Range; 4]>::new(), None);
                for &arg in args {
                    let operand = self.lane(arg, lane.min(self.type_of(arg).lanes() - 1));
                    ranges.push(operand.range);
                    first_length = first_length.or(operand.length_of);
                }
                let keeps_length = match op {
                    Op::Convert | Op::Bitcast => ranges[0].min >= 0 && scalar.is_integer(),
                    _ => op == Op::Min,
                };
                Lane {
                    range: Range::apply(op, scalar, &ranges),
                    length_of: first_length.filter(|_| keeps_length),
                }
            }
            _ => return None,
        })
    }

    fn builtin(&self, builtin: Builtin, lane: u8) -> Option<Range> {
        let invocations = || {
            self.workgroup_size.map(|size| size.iter().map(|&extent| i128::from(extent)).product::<i128>())
        };
        let below = |count: i128| Range::between(0, (count - 1).max(0));
        Some(match builtin {
            Builtin::LocalInvocationId => below(self.workgroup_size?[usize::from(lane)].into()),
            Builtin::LocalInvocationIndex | Builtin::SubgroupIndex => below(invocations()?),
            Builtin::SubgroupCount => Range::between(1, invocations()?.max(1)),
            Builtin::SubgroupSize | Builtin::OrderedLanes => Range::between(1, LARGEST_SUBGROUP),
            Builtin::SubgroupInvocationIndex => below(LARGEST_SUBGROUP),
            Builtin::WorkgroupId => below(i32::MAX.into()),
            Builtin::WorkgroupCount => Range::between(1, i32::MAX.into()),
            _ => return None,
        })
    }

    fn join(&self, earlier: Joined, values: &[Value]) -> Joined {
        let ranges = values.iter().map(|&value| self.range(value));
        Some(match earlier {
            Some(earlier) => ranges.zip(earlier).map(|(one, other)| one.union(other)).collect(),
            None => ranges.collect(),
        })
    }

    fn define_all(&mut self, locals: &[Local], ranges: Joined) {
        for (&local, range) in locals.iter().zip(ranges.unwrap_or_default()) {
            let ty = self.body[local].ty;
            if tracked(ty).is_some() {
                self.define(local, (0..ty.lanes()).map(|_| range.into()));
            }
        }
    }

    fn define(&mut self, local: Local, lanes: impl IntoIterator<Item = Lane>) {
        self.ranges.runs[local] = self.ranges.lanes.len() as u32;
        self.ranges.lanes.extend(lanes);
    }

    fn lane(&self, value: Value, lane: u8) -> Lane {
        self.ranges.lane(self.module, self.body, value, lane)
    }

    fn range(&self, value: Value) -> Range {
        self.ranges.of(self.module, self.body, value)
    }

    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }
}
