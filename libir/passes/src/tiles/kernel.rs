//! Rewrites one kernel by its plan, and sends each op to the code that lowers it.

use kiln_ir::reflect::TensorMap;
use kiln_ir::{
    Barrier, Body, Builder, Builtin, CoopMatrix, Extent, FuncId, FunctionEffects, GlobalId, InstId, Length,
    Local, Module, Op, Rewrite, Scalar, Type, Value, WarpOp,
};
use rustc_hash::FxHashMap;

use super::factors::Factor;
use super::held::Held;
use super::numbers::{LANES, add_workgroup_array};
use super::pipeline::Pipeline;
use super::plan::Plan;
use super::source::Source;
use super::staged::{Shape, Staged};
use super::staging::Staging;
use super::variation::Variation;
use super::workers::Workers;
use super::{Cores, extents, holds_tile, tile_of};
use crate::lower::{Retyping, retype_function};
use crate::speed::{Speed, Topic};

/// An operand of a product.
#[derive(Clone)]
pub enum Operand {
    Held(Held),
    Staged(Staged),
    /// It is read when it is multiplied.
    Deferred(Source),
}

/// Where a buffer of the plan is.
#[derive(Clone, Copy)]
pub struct Room {
    pub array: Value,
    pub start: u32,
}

pub struct Lowering<'a> {
    pub plan: &'a Plan,
    /// The kernel as it was, with its tiles' types.
    pub old: &'a Body,
    pub effects: &'a FunctionEffects,
    pub speed: &'a mut Speed,
    /// Whether the code for each element is written out.
    pub unrolled: bool,
    pub invocation: Value,
    pub rooms: Vec<Room>,
    variation: Variation,
    pipeline: Option<Pipeline>,
    ready: FxHashMap<Local, Operand>,
    /// The words, and the floats, through which invocations exchange elements, and how many of them are used.
    exchanges: [Option<(GlobalId, u32)>; 2],
}

struct Arrays<'a>(&'a Plan);

impl Retyping for Arrays<'_> {
    fn changes(&self, module: &Module, ty: Type) -> bool {
        holds_tile(module, ty)
    }

    fn leaf(&mut self, module: &mut Module, ty: Type) -> Type {
        let tile = module.types.as_coop_matrix(ty).expect("a tile");
        module.types.array(tile.scalar.ty(), Length::Fixed(self.0.layout(tile).count()))
    }
}

pub fn lower_kernel(
    module: &mut Module,
    func: FuncId,
    plan: &Plan,
    effects: &FunctionEffects,
    speed: &mut Speed,
) -> Vec<TensorMap> {
    let old = &module.functions[func].body.clone().expect("a kernel has a body");
    let (variation, rooms) = (Variation::new(module, old, effects), make_rooms(module, plan));
    retype_function(module, func, &mut Arrays(plan));
    let (mut invocation, mut pipeline, mut maps) = (None, None, Vec::new());
    module.edit(func, |b| {
        b.prepend(Body::ROOT, |b| {
            let index = *invocation.insert(b.builtin(Builtin::LocalInvocationIndex));
            pipeline = plan
                .slice
                .as_ref()
                .map(|slice| Pipeline::start(b, plan, slice, old, &rooms, index, &mut maps));
        });
    });
    let mut lowering = Lowering {
        plan,
        old,
        effects,
        speed,
        unrolled: plan.cores.is_some(),
        invocation: invocation.expect("a kernel has a body"),
        rooms,
        variation,
        pipeline,
        ready: FxHashMap::default(),
        exchanges: [None; 2],
    };
    module.rewrite(
        func,
        |b, id| if old.insts.get(id).is_some() { lowering.visit(b, id) } else { Rewrite::Keep },
    );
    for (id, words) in lowering.exchanges.into_iter().flatten() {
        let held = module.types.innermost_element(module.globals[id].ty);
        module.globals[id].ty = module.types.array(held, Length::Fixed(words));
    }
    if let Some(entry) = module.functions[func].entry.as_mut().filter(|_| plan.cores.is_some()) {
        entry.subgroup_size = Some(Extent::Fixed(LANES));
    }
    maps
}

/// One array for each scalar.
fn make_rooms(module: &mut Module, plan: &Plan) -> Vec<Room> {
    let mut arrays = FxHashMap::<Scalar, Room>::default();
    let length = |buffer: &super::plan::Buffer| buffer.bytes * buffer.stages / buffer.scalar.bytes();
    let place = |buffer: &super::plan::Buffer| {
        let next = arrays.entry(buffer.scalar).or_insert_with(|| {
            let total = plan.buffers.iter().filter(|other| other.scalar == buffer.scalar).map(length).sum();
            Room { array: add_workgroup_array(module, "factors", buffer.scalar, total).into(), start: 0 }
        });
        std::mem::replace(next, Room { start: next.start + length(buffer), ..*next })
    };
    plan.buffers.iter().map(place).collect()
}

impl Lowering<'_> {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let plan = self.plan;
        if let Some(pipeline) = &self.pipeline {
            let awaited = plan.factors.iter().filter(|it| it.deadline == id && pipeline.loads(it));
            awaited.for_each(|factor| pipeline.await_arrival(b, factor));
        }
        let rewrite = self.lower(b, id);
        let Some(pipeline) = &self.pipeline else { return rewrite };
        let used_up: Vec<&Factor> =
            plan.factors.iter().filter(|it| it.last_user == id && pipeline.loads(it)).collect();
        if used_up.is_empty() {
            return rewrite;
        }
        if rewrite == Rewrite::Keep {
            b.append(id);
        }
        pipeline.release(b, &used_up);
        if rewrite == Rewrite::Keep { Rewrite::Remove } else { rewrite }
    }

    fn lower(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let (inst, plan) = (&self.old[id], self.plan);
        let Some(op) = inst.op() else { return Rewrite::Keep };
        let result = inst.result().and_then(|result| self.tile(b, result.into()));
        let first = inst.args.first().and_then(|&first| self.tile(b, first));
        let Some(tile) = result.or(first) else { return Rewrite::Keep };
        if let Some(factor) = plan.factors.iter().find(|it| it.origin == id || it.links.contains(&id)) {
            if factor.origin == id {
                let operand = self.fetch(b, factor);
                self.ready.insert(factor.value, operand);
            }
            let ty = b.body[inst.results[0]].ty;
            return Rewrite::Replace(b.zero(ty));
        }
        Rewrite::Replace(match op {
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::MatScale
            | Op::Convert
            | Op::Splat
            | Op::CoopMap(_)
            | Op::StopGradient => self.elementwise(b, id, tile),
            Op::CoopLength => plan.layout(tile).places(b, self.invocation).count(b),
            Op::CoopExtract | Op::CoopInsert => self.own_element(b, id, tile),
            Op::CoopLoad(_) | Op::CoopLoadWindow(..) => self.load(b, id, tile),
            Op::CoopStore(_) | Op::CoopStoreWindow(_) => {
                self.store(b, id, tile);
                return Rewrite::Remove;
            }
            Op::CoopReduceRows(function) => self.reduce(b, id, function, 1, tile),
            Op::CoopReduceColumns(function) => self.reduce(b, id, function, 0, tile),
            Op::CoopTranspose | Op::CoopReduceBlocks(_) => self.gather(b, id, tile),
            Op::CoopMultiplyAdd => self.product(b, id),
            _ => return Rewrite::Keep,
        })
    }

    /// The type of a value of the old kernel, if that is a tile.
    pub fn tile(&self, b: &Builder, value: Value) -> Option<CoopMatrix> {
        tile_of(b.module, self.old, value)
    }

    pub fn varies(&self, id: InstId) -> [bool; 2] {
        self.variation.of(self.old[id].results[0].into())
    }

    /// An operand of `id`, if it is a tile.
    pub fn held(&self, b: &Builder, id: InstId, operand: usize) -> Option<Held> {
        let old = self.old[id].args[operand];
        let tile = self.tile(b, old)?;
        let (layout, array) = (self.plan.layout(tile), b.body[id].args[operand]);
        Some(Held { layout, scalar: tile.scalar, varies: self.variation.of(old), array })
    }

    pub fn operand(&self, b: &Builder, id: InstId, operand: usize) -> Operand {
        let ready = self.old[id].args[operand].as_local().and_then(|local| self.ready.get(&local));
        ready.cloned().unwrap_or_else(|| Operand::Held(self.held(b, id, operand).expect("a tile")))
    }

    pub fn workers(&self) -> Workers {
        Workers { index: self.invocation, count: self.plan.invocations }
    }

    /// An array for at least so many of `scalar`, a word each.
    pub fn exchange(&mut self, b: &mut Builder, scalar: Scalar, words: u32) -> Value {
        let holds_floats = self.plan.keeps_floats && scalar.is_float();
        let held = if holds_floats { Scalar::F32 } else { Scalar::U32 };
        let (id, used) = self.exchanges[usize::from(holds_floats)]
            .get_or_insert_with(|| (add_workgroup_array(b.module, "exchange", held, 1), 0));
        *used = words.max(*used);
        (*id).into()
    }

    /// The buffer that the plan has for `key`, with one stage.
    pub fn staged(&self, b: &mut Builder, key: (InstId, usize), shape: Shape) -> Staged {
        let room = self.rooms[self.plan.buffer_of[&key]];
        Staged { shape, array: room.array, start: b.u32(room.start) }
    }

    /// Waits until what all have staged can be multiplied.
    pub fn finish_staging(&self, b: &mut Builder) {
        if self.plan.has_warpgroups() {
            b.effect(Op::Warp(WarpOp::FenceStaging), &[]);
        }
        barrier(b);
    }

    fn fetch(&mut self, b: &mut Builder, factor: &Factor) -> Operand {
        if let Some(pipeline) = self.pipeline.as_mut().filter(|pipeline| pipeline.loads(factor)) {
            self.speed.remarks().done(Topic::Staging, b.span, || pipeline.describe(factor));
            return Operand::Staged(pipeline.take(b, factor));
        }
        let args = b.body[factor.origin].args.clone();
        let source = source_of(b, self.old, factor, &args);
        let Some(cores) = self.plan.cores else { return Operand::Deferred(source) };
        self.speed.remarks().not_done(Topic::Staging, b.span, || self.plan.why_not_ahead(factor).into());
        let (staged, in_background) =
            (self.staged(b, (factor.origin, 0), factor.shape), cores >= Cores::Ampere);
        if !self.has_neighbour(factor, -1) {
            barrier(b);
        }
        Staging { source: &source, staged, workers: self.workers() }.run(b, in_background);
        if !self.has_neighbour(factor, 1) {
            if in_background {
                finish_copies(b);
            }
            self.finish_staging(b);
        }
        Operand::Staged(staged)
    }

    /// Whether the factor before or after this one is staged with only arithmetic between them, so that they can share
    /// their barriers.
    fn has_neighbour(&self, factor: &Factor, step: isize) -> bool {
        let (plan, old) = (self.plan, self.old);
        let insts = &old[plan.positions.of(factor.origin).region.unwrap_or(Body::ROOT)].insts;
        let own = insts.iter().position(|&id| id == factor.origin).expect("an instruction is in its region");
        let mut others = (1..).map_while(|distance| insts.get(own.checked_add_signed(distance * step)?));
        let is_link = |id: &InstId| plan.factors.iter().any(|it| it.links.contains(id));
        let next = others.find(|&id| {
            !is_link(id) && old[*id].op().is_none_or(|op| op.effects() != kiln_ir::Effects::PURE)
        });
        let is_staged_here = |it: &Factor| !self.pipeline.as_ref().is_some_and(|pipeline| pipeline.loads(it));
        next.is_some_and(|&id| plan.factors.iter().any(|it| it.origin == id && is_staged_here(it)))
    }
}

/// `args` stand for those of the factor's origin.
pub fn source_of(b: &mut Builder, old: &Body, factor: &Factor, args: &[Value]) -> Source {
    let inst = &old[factor.origin];
    let tile = tile_of(b.module, old, inst.results[0].into()).expect("a tile");
    Source::new(b, inst.op().expect("an op"), args, extents(tile), factor.matrix.scalar, factor.is_transposed)
}

pub fn barrier(b: &mut Builder) {
    b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
}

pub fn finish_copies(b: &mut Builder) {
    b.effect(Op::CopyCommit, &[]);
    b.effect(Op::CopyWait(0), &[]);
}
