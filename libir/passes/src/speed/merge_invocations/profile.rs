//! What one invocation of a kernel does, summed up so that the cost model can weigh many layouts quickly.

use indexmap::IndexMap;
use kiln_ir::{
    Body, Inst, InstId, InstKind, Local, Module, Op, RegionId, Scalar, SideTable, Signature, Space,
    SparseTable, Value,
};
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::affine::{Affine, TRIP, symbol};
use super::sharing::Sharing;
use crate::analysis::{AccessPath, LoopShape, Sources, is_index, locals_defined_in, negated};

/// The trips of a loop whose bounds are not constants.
const UNKNOWN_TRIPS: f32 = 48.0;
const MOST_COUNTED_TRIPS: u32 = 4096;

/// How copies may differ in a piece of work.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Variation {
    /// The coordinates on which the work itself depends.
    pub sources: Sources,
    /// Copies that differ in these run the control flow around it in turn.
    pub in_turn: Sources,
    /// Copies that differ in these do it under masks, even in the interior.
    pub masked: Sources,
}

/// The kernel outside its loops, or one loop outside its inner ones.
#[derive(Default)]
pub(super) struct Level {
    /// How often it runs.
    pub weight: f32,
    pub in_turn: Sources,
    /// Whether it is a loop that `unroll_ahead` can take.
    pub is_unrollable: bool,
    /// Instructions, and what they cost in issue slots.
    pub work: IndexMap<Variation, (f32, f32), FxBuildHasher>,
    /// The longest chain of loads from buffers of which each waits for the one before.
    pub waits: u32,
    pub barriers: u32,
    /// The words that stay in registers through a loop, by their sources.
    pub held: Vec<(Sources, u32)>,
}

/// Accesses of one kind that move alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stream {
    pub level: usize,
    pub root: Value,
    pub is_workgroup: bool,
    pub is_store: bool,
    /// An atomic, or a texel: it is never shared or widened.
    pub is_single: bool,
    pub bytes: u32,
    pub variation: Variation,
    /// In bytes, and without a base.
    pub address: Affine,
}

pub(super) struct Profile {
    pub levels: Vec<Level>,
    /// With the base of each access.
    pub streams: IndexMap<Stream, Vec<i64>, FxBuildHasher>,
    /// The coordinates that the kernel reads.
    pub sources: Sources,
    /// The size and the sources of each workgroup variable.
    pub variables: Vec<(u64, Sources)>,
    /// The coordinates in which the copies of a thread must agree for all its barriers to be run in lockstep.
    pub barriers_in_turn: Sources,
    /// Bytes of arrays that are not in registers.
    pub local_bytes: u64,
}

impl Profile {
    /// `has_round_parameters` says whether pitches are taken for multiples of 16, or for odd.
    pub fn new(
        module: &Module,
        body: &Body,
        size: [u32; 3],
        sharing: &Sharing,
        has_round_parameters: bool,
    ) -> Profile {
        let variables =
            sharing.variables().map(|(id, sources)| (module.types.size(module.globals[id].ty), sources));
        let profile = Profile {
            levels: vec![Level { weight: 1.0, ..Level::default() }],
            streams: IndexMap::default(),
            sources: 0,
            variables: variables.collect(),
            barriers_in_turn: 0,
            local_bytes: 0,
        };
        let mut walk = Walk {
            module,
            body,
            size,
            sharing,
            has_round_parameters,
            profile,
            values: SparseTable::default(),
            waits: SideTable::default(),
            edges: FxHashSet::default(),
            level: 0,
            floor: 0,
            around: Variation::default(),
        };
        walk.region(Body::ROOT);
        walk.profile
    }

    /// Along an axis that the kernel does not read, the launch is taken to have one workgroup.
    pub fn reads_axis(&self, axis: usize) -> bool {
        self.sources & 8 << axis != 0
    }

    pub fn has_long_loop(&self) -> bool {
        self.levels.iter().any(|level| level.weight >= UNKNOWN_TRIPS / 4.0)
    }
}

struct Walk<'a> {
    module: &'a Module,
    body: &'a Body,
    size: [u32; 3],
    sharing: &'a Sharing,
    has_round_parameters: bool,
    profile: Profile,
    /// With the level that defines each.
    values: SparseTable<Local, (Affine, usize)>,
    /// How many loads of its own level each value waits for, one after another.
    waits: SideTable<Local, u32>,
    /// The numbers that positions have been compared with.
    edges: FxHashSet<i64>,
    level: usize,
    /// The waits that are over before anything else starts, since a barrier or a branch came after them.
    floor: u32,
    /// Of the control flow around the walk.
    around: Variation,
}

impl Walk<'_> {
    fn value(&self, value: Value) -> Affine {
        match value {
            Value::Local(local) => {
                let (affine, level) = self.values[local];
                if level == self.level { affine } else { affine.without_trip() }
            }
            _ => match self.module.as_bits(value) {
                Some(bits) => Affine::constant((bits as i32).into()),
                None => Affine::constant(symbol(value.as_override(), self.has_round_parameters)),
            },
        }
    }

    fn waits_for(&self, values: &[Value]) -> u32 {
        let own = values
            .iter()
            .filter_map(|value| value.as_local())
            .filter(|&local| self.values[local].1 == self.level);
        own.map(|local| self.waits[local]).fold(self.floor, u32::max)
    }

    fn region(&mut self, region: RegionId) {
        let body = self.body;
        for &id in &body[region].insts {
            let inst = &body[id];
            match inst.kind {
                InstKind::Op(op) => self.op(id, op, inst),
                InstKind::Loop { .. } => self.repeat(id),
                _ => self.choice(id, inst),
            }
        }
    }

    fn add_work(&mut self, sources: Sources, slots: f32) {
        let work =
            self.profile.levels[self.level].work.entry(Variation { sources, ..self.around }).or_default();
        *work = (work.0 + 1.0, work.1 + slots);
    }

    fn choice(&mut self, id: InstId, inst: &Inst) {
        let (outer, floor) = (self.around, self.floor);
        let sources = self.value(inst.args[0]).sources() & self.sharing.of(inst.args[0]);
        self.add_work(sources, 1.0);
        self.floor = self.waits_for(&inst.args);
        self.around.masked |= sources;
        if self.sharing.cannot_be_masked(self.body, id) {
            self.around.in_turn |= sources;
        }
        let (mut yielded, mut waits) = (SmallVec::<[Affine; 4]>::new(), self.floor);
        for arm in inst.regions() {
            self.region(arm);
            yielded.extend(self.body[arm].exit.args().iter().map(|&value| self.value(value)));
            waits = waits.max(self.waits_for(self.body[arm].exit.args()));
        }
        self.around = outer;
        self.floor = floor;
        for &result in &inst.results {
            self.values[result] = (Affine::unknown(Op::Select, &yielded), self.level);
            self.waits[result] = waits;
        }
    }

    fn repeat(&mut self, id: InstId) {
        let Some(shape) = LoopShape::new(self.body, id) else { return };
        let counter = shape.counter();
        let trips = counter.and_then(|counter| {
            // Such a loop shares a constant amount out among the workgroup.
            let shared_out = || {
                let [bound, step] = [counter.bound, counter.update.operand].map(|it| self.module.as_bits(it));
                let rises = counter.direction().is_some_and(|direction| direction.rises);
                Some((bound? as u32).div_ceil((step? as u32).max(1)))
                    .filter(|&trips| rises && trips <= MOST_COUNTED_TRIPS)
            };
            counter.trip_count(self.module, MOST_COUNTED_TRIPS).or_else(shared_out)
        });
        let trips = if shape.exits.continues.is_empty() {
            1.0
        } else {
            trips.map_or(UNKNOWN_TRIPS, |trips| trips as f32)
        };
        let inner = locals_defined_in(self.body, id);
        let (outer, outer_level) = (self.around, self.level);
        self.around.in_turn |= self.sharing.of_exits(id);
        let is_plain = |inst: &Inst| {
            !matches!(inst.kind, InstKind::Loop { .. }) && inst.op().is_none_or(|op| !op.effects().convergent)
        };
        let level = Level {
            weight: self.profile.levels[outer_level].weight * trips,
            in_turn: self.around.in_turn,
            is_unrollable: counter.is_some_and(|counter| counter.direction().is_some())
                && shape.exits.breaks.len() == 1
                && !self.body.any(shape.body, &mut |inst| !is_plain(inst)),
            held: self.held(&shape, &inner),
            ..Level::default()
        };
        self.level = self.profile.levels.len();
        for (variable, &initial) in shape.initial.iter().enumerate() {
            let (local, start) = (shape.local(variable), self.value(initial));
            let is_invariant = |value: Value| value.as_local().is_none_or(|local| !inner.contains(&local));
            let step = shape
                .update(variable)
                .filter(|update| matches!(update.op, Op::Add | Op::Sub) && is_invariant(update.operand));
            let mut value = match step {
                Some(_) => start,
                None => {
                    let opaque = self.sharing.of(local.into()) | 1 << TRIP;
                    Affine {
                        base: symbol(id, false),
                        opaque,
                        is_scattered: opaque & 1 != 0,
                        ..Affine::default()
                    }
                }
            };
            value.steps[TRIP] = step.map_or(0, |update| {
                self.value(update.operand).base.wrapping_mul(if update.op == Op::Add { 1 } else { -1 })
            });
            self.values[local] = (value, self.level);
        }
        self.profile.levels.push(level);
        let floor = std::mem::take(&mut self.floor);
        self.region(shape.body);
        let waits = self.profile.levels[outer_level].waits;
        (self.around, self.level, self.floor) = (outer, outer_level, floor.max(waits));
        for &result in &self.body[id].results {
            let opaque = self.sharing.of(result.into());
            self.values[result] = (
                Affine {
                    base: symbol(id, false),
                    opaque,
                    is_scattered: opaque & 1 != 0,
                    ..Affine::default()
                },
                self.level,
            );
        }
    }

    /// A loop's variables and what it uses from outside, but for positions, whose copies differ by constants.
    fn held(&self, shape: &LoopShape, inner: &FxHashSet<Local>) -> Vec<(Sources, u32)> {
        let mut held: FxHashSet<Local> = self.body[shape.body].params.iter().copied().collect();
        self.body.walk_uses(shape.body, &mut |value| {
            held.extend(value.as_local().filter(|local| !inner.contains(local)))
        });
        let describe = |local: Local| {
            let (ty, sources) = (self.body[local].ty, self.sharing.of(local.into()));
            let is_position = is_index(ty) && !inner.contains(&local) && self.values[local].0.opaque == 0;
            (if is_position { 0 } else { sources }, self.module.types.size(ty).div_ceil(4) as u32)
        };
        held.into_iter().map(describe).collect()
    }

    fn op(&mut self, id: InstId, op: Op, inst: &Inst) {
        let sources = self.sharing.of_op(self.module, self.body, id);
        let operands: SmallVec<[Affine; 4]> = inst.args.iter().map(|&arg| self.value(arg)).collect();
        let mut waits = self.waits_for(&inst.args);
        let is_integer = inst.args.iter().all(|&arg| is_index(self.module.type_of(self.body, arg)));
        let wraps_round = operands.get(1).is_some_and(|edge| self.edges.contains(&edge.base));
        let linear = Affine::linear(op, &operands, wraps_round)
            .filter(|_| is_integer && is_index(self.body[inst.results[0]].ty));
        let mut slots = if linear.is_some() { 0.2 } else { self.slots(op, inst) };
        let value = match (op, inst.args.first().and_then(|&arg| self.body.def_op(arg)), &operands[..]) {
            _ if let Some(linear) = linear => linear,
            (Op::Builtin(builtin), ..) if !builtin.ty().is_vector() => self.builtin(builtin, 0),
            (Op::Extract(axis), Some((Op::Builtin(builtin), _)), _) => self.builtin(builtin, axis as usize),
            (Op::Extract(lane), _, &[whole]) if whole.sources() == 0 => {
                whole.loaded(lane, self.has_round_parameters)
            }
            // The interior's version has no test of an edge.
            (_, _, &[position, edge] | &[edge, position])
                if negated(op).is_some()
                    && is_integer
                    && position.is_position()
                    && edge.sources() & !(1 << TRIP) == 0 =>
            {
                self.edges.insert(edge.base);
                slots = 0.0;
                Affine::default()
            }
            (Op::Select, _, &[condition, first, second]) if condition == Affine::default() => {
                if second.is_position() && !first.is_position() { second } else { first }
            }
            (Op::Barrier(_), ..) => {
                let level = &mut self.profile.levels[self.level];
                level.barriers += 1;
                self.floor = level.waits;
                self.profile.barriers_in_turn |= self.around.in_turn;
                Affine::default()
            }
            _ if op.row().reads.or(op.row().writes).is_some() => {
                self.access(op, inst, sources, &operands, &mut waits)
            }
            (Op::Var, ..) => {
                self.profile.local_bytes += self.body[inst.results[0]]
                    .ty
                    .as_pointer()
                    .map_or(0, |(_, ty)| self.module.types.size(ty));
                Affine::default()
            }
            (Op::And | Op::Or | Op::Not, ..)
                if operands.iter().all(|&operand| operand == Affine::default()) =>
            {
                slots = 0.0;
                Affine::default()
            }
            _ => Affine::unknown(op, &operands),
        };
        self.add_work(sources, slots);
        if let Some(result) = inst.result() {
            self.values[result] = (value, self.level);
            self.waits[result] = waits;
        }
    }

    fn builtin(&mut self, builtin: kiln_ir::Builtin, axis: usize) -> Affine {
        let value = Affine::builtin(builtin, axis, self.size);
        self.profile.sources |= value.sources();
        value
    }

    /// Gives what is loaded.
    fn access(
        &mut self,
        op: Op,
        inst: &Inst,
        sources: Sources,
        operands: &[Affine],
        waits: &mut u32,
    ) -> Affine {
        let path = AccessPath::new(self.module, self.body, inst.args[0]);
        let (space, bytes, mut address) = match self.module.type_of(self.body, inst.args[0]).as_pointer() {
            Some((space, stored)) => {
                let (constant, scaled) = path.byte_offset(self.module);
                let steps = scaled.into_iter().map(|(index, stride)| self.value(index).scaled(stride.into()));
                (
                    space,
                    self.module.types.size(stored) as u32,
                    steps.fold(Affine::constant(constant as i64), Affine::plus),
                )
            }
            // A texture keeps neighbouring texels together.
            None => (Space::Storage(kiln_ir::Access::Read), 4, Affine::unknown(op, operands).scaled(4)),
        };
        let loaded = Affine {
            opaque: address.sources() | sources,
            ..address.loaded(path.root.as_global(), self.has_round_parameters)
        };
        let is_parameter = space.is_buffer() && address.sources() == 0 && op == Op::Load;
        if matches!(space, Space::Handle | Space::PushConstant) || is_parameter && space == Space::Uniform {
            return loaded;
        }
        let is_store = op.row().writes.is_some();
        if space.is_buffer() && !is_parameter && (!is_store || inst.result().is_some()) {
            *waits += 1;
            let level = &mut self.profile.levels[self.level];
            level.waits = level.waits.max(*waits);
        }
        let base = std::mem::take(&mut address.base);
        let stream = Stream {
            level: self.level,
            root: path.root,
            is_workgroup: !space.is_buffer(),
            is_store,
            is_single: !matches!(op, Op::Load | Op::Store),
            bytes: bytes.max(1),
            variation: Variation { sources, ..self.around },
            address,
        };
        self.profile.streams.entry(stream).or_default().push(base);
        loaded
    }

    /// What an op costs, where one addition of floats costs 1.
    fn slots(&self, op: Op, inst: &Inst) -> f32 {
        let ty = inst.args.first().map_or(kiln_ir::Type::U32, |&arg| self.module.type_of(self.body, arg));
        let Some(scalar) = ty.scalar() else { return if op.row().moves { 0.0 } else { 1.0 } };
        let is_by_constant = inst.args.get(1).is_some_and(|arg| arg.as_const().is_some());
        let each = match op {
            _ if op.row().moves && op != Op::Select => 0.0,
            Op::Div | Op::Rem | Op::Mod => {
                if is_by_constant {
                    3.0
                } else {
                    10.0
                }
            }
            Op::Sqrt | Op::Rsqrt | Op::Exp | Op::Exp2 | Op::Log | Op::Log2 => 4.0,
            _ if op.is_transcendental() => 14.0,
            Op::SubgroupCombine(..) | Op::SubgroupCombineCluster(_) => 20.0,
            _ if op.effects().convergent || op == Op::Convert => 4.0,
            // Most products fuse with a sum.
            Op::Mul if scalar.is_float() => 0.3,
            _ if matches!(op.signature(), Signature::Vector(..) | Signature::Special) => 2.0,
            _ if scalar.is_float() => 1.0,
            _ => 1.5,
        };
        each * self.module.types.leaves(ty) as f32
            * if scalar.bytes() > Scalar::F32.bytes() { 3.0 } else { 1.0 }
    }
}
