//! Decides, for one kernel, where each tile is held and who loads it.

use kiln_ir::{
    Body, CoopMatrix, CoopRole, FuncId, FunctionEffects, InstId, Local, MatrixOrder, Module, Op, Scalar,
    SideTable, Space, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::exchange::fewest_exchange_words;
use super::factors::{Factor, Positions, find_factors, staged_shape};
use super::layout::{Layout, Sharing};
use super::numbers::LANES;
use super::slice::Slice;
use super::staged::STAGING_ALIGNMENT;
use super::{Cores, TileTarget, extents, tile_of};

/// The most elements of a tile that one invocation can keep in registers.
const MOST_REGISTERS: u32 = 256;
/// The most that it decodes there, each by a copy of the function.
const MOST_DECODED: u32 = 64;
/// The workgroup memory that is kept for gates and for exchanges, and the most that exchanges take.
const RESERVED_BYTES: u32 = 2 << 10;
const MOST_EXCHANGE_BYTES: u32 = 16 << 10;
/// More stages than this hide no more latency.
const MOST_STAGES: u32 = 8;
/// More than `USUAL_STAGES` are worth only so much memory, which leaves room for a second workgroup.
const USUAL_STAGES: u32 = 4;
const SPARE_BYTES: u32 = 64 << 10;
/// The invocations that are added to load ahead. Registers are handed out to four subgroups at a time.
pub const PRODUCERS: u32 = 4 * LANES;
const MOST_INVOCATIONS: u32 = 1024;

/// Room for one factor at a time, in each of its stages.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub scalar: Scalar,
    /// Of one stage.
    pub bytes: u32,
    pub stages: u32,
    /// Whether producers fill it.
    pub is_ring: bool,
    /// The position from which it is free.
    free_from: u32,
    /// The most loops around any of its loads, and how many of them stand so deep.
    deepest: (u32, u32),
}

pub struct Plan {
    pub invocations: u32,
    /// `None` for compact loops, and then `obstacle` says why.
    pub cores: Option<Cores>,
    pub obstacle: &'static str,
    pub factors: Vec<Factor>,
    pub buffers: Vec<Buffer>,
    /// For a factor's origin, with 0; and for a product, with the operand that it stages from registers.
    pub buffer_of: FxHashMap<(InstId, usize), usize>,
    pub slice: Option<Slice>,
    pub exchange_words: u32,
    pub keeps_floats: bool,
    pub positions: Positions,
    /// Why there can be no producers.
    without_producers: Option<&'static str>,
    sharing: Sharing,
    /// Whether any product suits tensor cores; and the shapes of the sums of those that do not.
    uses_cores: bool,
    plain_shapes: FxHashSet<[u32; 2]>,
}

/// The scalar in which tensor cores sum these staged factors.
pub fn sum_on_cores(cores: Cores, factors: [Scalar; 2]) -> Option<Scalar> {
    match factors {
        [Scalar::F16, Scalar::F16] => Some(Scalar::F32),
        [Scalar::BF16, Scalar::BF16] if cores >= Cores::Ampere => Some(Scalar::F32),
        [Scalar::I8 | Scalar::U8, Scalar::I8 | Scalar::U8] => Some(Scalar::I32),
        _ => None,
    }
}

impl Plan {
    pub fn new(
        module: &Module,
        func: FuncId,
        size: [u32; 3],
        target: &TileTarget,
        effects: &FunctionEffects,
    ) -> Plan {
        let body = module.functions[func].body.as_ref().expect("a kernel has a body");
        let globals = module.globals_used_by(func).into_iter().map(|id| &module.globals[id]);
        let own = globals
            .filter(|it| it.space == Space::Workgroup)
            .map(|it| module.types.size(it.ty).next_multiple_of(16));
        let room = u64::from(target.workgroup_bytes).saturating_sub(own.sum()) as u32;
        let positions = Positions::new(body);
        let mut plan = Plan {
            invocations: size.iter().product(),
            cores: target.cores,
            obstacle: "the target has no instructions for tiles",
            factors: find_factors(module, func, body, &positions, effects),
            buffers: Vec::new(),
            buffer_of: FxHashMap::default(),
            slice: None,
            exchange_words: 0,
            keeps_floats: target.keeps_floats,
            positions,
            without_producers: None,
            sharing: Sharing::Square,
            uses_cores: false,
            plain_shapes: FxHashSet::default(),
        };
        let reserved = RESERVED_BYTES.max(RESERVED_BYTES / 2 + 4 * fewest_exchange_words(module, body));
        if let Some(cores) = target.cores
            && let Err(obstacle) =
                plan.use_registers(module, body, cores, size, room.saturating_sub(reserved))
        {
            (plan.cores, plan.obstacle, plan.uses_cores, plan.slice) = (None, obstacle, false, None);
            plan.buffers.clear();
        }
        if plan.cores.is_none() {
            // Loops read a factor piece by piece, when it is multiplied.
            plan.factors.retain(|factor| factor.is_constant);
        }
        let left = room
            .saturating_sub(plan.staged_bytes() + if plan.slice.is_some() { RESERVED_BYTES / 2 } else { 0 });
        plan.exchange_words = left.clamp(RESERVED_BYTES / 2, MOST_EXCHANGE_BYTES) / 4;
        plan
    }

    pub fn layout(&self, matrix: CoopMatrix) -> Layout {
        let shape = extents(matrix);
        let suits_cores = self.uses_cores && !self.plain_shapes.contains(&shape);
        let sharing =
            if self.has_warpgroups() && shape[0].is_multiple_of(64) { Sharing::Rows } else { self.sharing };
        let for_cores = suits_cores.then(|| Layout::for_cores(shape, self.invocations, sharing)).flatten();
        for_cores.unwrap_or_else(|| Layout::for_arithmetic(shape, self.invocations))
    }

    pub fn has_warpgroups(&self) -> bool {
        self.cores == Some(Cores::Hopper) && self.invocations.is_multiple_of(4 * LANES)
    }

    pub fn factor(&self, value: Value) -> Option<&Factor> {
        self.factors.iter().find(|factor| Value::from(factor.value) == value)
    }

    /// Whether tensor cores can take the first operand of a product from the registers where it is.
    pub fn multiplies_in_place(&self, [a, b, sum]: [CoopMatrix; 3]) -> bool {
        let (left, sums) = (self.layout(a), self.layout(sum));
        let scalars = [a.scalar, staged_shape(b, MatrixOrder::RowMajor).scalar];
        self.cores.is_some_and(|cores| sum_on_cores(cores, scalars) == Some(Scalar::F32))
            && left.warps.is_some_and(|[_, across]| across == 1)
            && left.warps == sums.warps
            && a.columns.is_multiple_of(16)
            && sum.columns.is_multiple_of(16)
    }

    /// For a remark on a factor that the kernel's own invocations stage.
    pub fn why_not_ahead(&self, factor: &Factor) -> &'static str {
        match self.without_producers {
            _ if !factor.is_copy => "it is computed or converted on its way",
            _ if !factor.is_constant => "its buffer may change; declare that `readonly`",
            Some(reason) => reason,
            None => {
                "its place, or whether it is loaded or used, depends on a tile, an invocation or memory that changes"
            }
        }
    }

    fn staged_bytes(&self) -> u32 {
        self.buffers.iter().map(|buffer| buffer.bytes * buffer.stages).sum()
    }

    /// Plans for tiles in registers and whole factors in workgroup memory.
    fn use_registers(
        &mut self,
        module: &Module,
        body: &Body,
        cores: Cores,
        size: [u32; 3],
        room: u32,
    ) -> Result<(), &'static str> {
        if !self.invocations.is_multiple_of(LANES) {
            return Err("the workgroup is no multiple of 32 invocations");
        }
        let products = products(module, body);
        self.choose_layouts(body, cores, &products);
        self.decode_in_place(body, &products);
        let mut is_staged = SideTable::<Local, bool>::default();
        for factor in &self.factors {
            factor.links.iter().chain([&factor.origin]).for_each(|&id| is_staged[body[id].results[0]] = true);
        }
        let results = |inst: &kiln_ir::Inst| {
            inst.results.iter().filter(|&&it| !is_staged[it]).map(|&it| it.into()).collect::<Vec<Value>>()
        };
        let is_large =
            |value| tile_of(module, body, value).is_some_and(|it| self.layout(it).count() > MOST_REGISTERS);
        if body.any(Body::ROOT, &mut |inst| results(inst).into_iter().any(is_large)) {
            return Err("a tile has more than 256 elements for each invocation");
        }
        self.without_producers = match () {
            _ if cores < Cores::Ampere => Some("that needs `--arch sm_80` or later"),
            _ if size[1..] != [1, 1] => Some("the workgroup has more than one dimension"),
            _ if self.invocations + PRODUCERS > MOST_INVOCATIONS => {
                Some("the workgroup has no room for producers")
            }
            _ if body.has_op(Body::ROOT, |op| matches!(op, Op::Call(_))) => {
                Some("the kernel calls an import")
            }
            _ => None,
        };
        if self.without_producers.is_none() {
            self.slice = Slice::new(module, body, &self.positions, &self.factors);
        }
        if self.slice.is_some() {
            self.assign_buffers(body, &products);
            if self.deepen_rings(room) {
                return Ok(());
            }
            self.slice = None;
            self.without_producers = Some("no loop has room for a second stage");
        }
        self.assign_buffers(body, &products);
        if self.staged_bytes() > room {
            // A first factor that outlasts a loop can wait in registers.
            let may_wait = |it: &Factor| it.matrix.role == CoopRole::A && body[it.last_user].op().is_none();
            let stays = |it: &&Factor| !may_wait(it) || self.layout(it.matrix).count() > MOST_REGISTERS;
            self.factors = self.factors.iter().filter(stays).cloned().collect();
            self.assign_buffers(body, &products);
        }
        if self.staged_bytes() > room { Err("its factors do not fit in workgroup memory") } else { Ok(()) }
    }

    fn choose_layouts(&mut self, body: &Body, cores: Cores, products: &[(InstId, [CoopMatrix; 3])]) {
        let suits = |[a, b, _]: [CoopMatrix; 3]| {
            sum_on_cores(cores, [a, b].map(|it| staged_shape(it, MatrixOrder::RowMajor).scalar)).is_some()
        };
        let shapes = |wanted| {
            products.iter().filter(move |(_, it)| suits(*it) == wanted).map(|(_, it)| extents(it[2]))
        };
        self.uses_cores = shapes(true).next().is_some();
        self.plain_shapes = shapes(false).filter(|&shape| shapes(true).all(|other| other != shape)).collect();
        let computes_factor = products.iter().any(|&(id, _)| self.factor(body[id].args[0]).is_none());
        if computes_factor || body.has_op(Body::ROOT, |op| matches!(op, Op::CoopReduceRows(_))) {
            self.sharing = Sharing::Rows;
        }
    }

    /// A first factor that a function gives goes straight to the registers that `wgmma` reads. With no barrier, one warpgroup
    /// then decodes while another multiplies.
    fn decode_in_place(&mut self, body: &Body, products: &[(InstId, [CoopMatrix; 3])]) {
        let is_in_place = |factor: &Factor| {
            let mut uses = products.iter().filter(|&&(id, _)| body[id].args[0] == factor.value.into());
            self.has_warpgroups()
                && body[factor.origin].callee().is_some()
                && factor.matrix.role == CoopRole::A
                && !factor.is_transposed
                && self.layout(factor.matrix).count() <= MOST_DECODED
                && uses.all(|&(_, matrices)| self.multiplies_in_place(matrices))
        };
        self.factors = self.factors.iter().filter(|it| !is_in_place(it)).cloned().collect();
    }

    /// Factors that are never needed at one time share a buffer.
    fn assign_buffers(&mut self, body: &Body, products: &[(InstId, [CoopMatrix; 3])]) {
        let mut needs: Vec<_> =
            self.factors.iter().map(|it| ((it.origin, 0), it.shape, it.last_user)).collect();
        for &(id, matrices) in products {
            let is_held = |&operand: &usize| self.factor(body[id].args[operand]).is_none();
            let operands = (usize::from(self.multiplies_in_place(matrices))..2).filter(is_held);
            needs.extend(
                operands.map(|operand| {
                    ((id, operand), staged_shape(matrices[operand], MatrixOrder::RowMajor), id)
                }),
            );
        }
        needs.sort_by_key(|&((id, operand), ..)| (self.positions.of(id).span, operand));
        self.buffers.clear();
        for (key, shape, last_user) in needs {
            let (position, bytes) =
                (self.positions.of(key.0), shape.bytes().next_multiple_of(STAGING_ALIGNMENT));
            let is_ring = self.slice.as_ref().is_some_and(|slice| slice.loads(key.0));
            let is_free = |buffer: &Buffer| {
                (buffer.scalar, buffer.is_ring) == (shape.scalar, is_ring)
                    && buffer.free_from <= position.span[0]
            };
            let free = (0..self.buffers.len()).filter(|&index| is_free(&self.buffers[index]));
            let index =
                free.min_by_key(|&index| self.buffers[index].bytes.abs_diff(bytes)).unwrap_or_else(|| {
                    self.buffers.push(Buffer {
                        scalar: shape.scalar,
                        bytes,
                        stages: 1,
                        is_ring,
                        free_from: 0,
                        deepest: (0, 0),
                    });
                    self.buffers.len() - 1
                });
            let buffer = &mut self.buffers[index];
            buffer.bytes = buffer.bytes.max(bytes);
            buffer.free_from = self.positions.of(last_user).span[1] + 1;
            buffer.deepest = buffer.deepest.max((position.loops, 0));
            buffer.deepest.1 += u32::from(buffer.deepest.0 == position.loops);
            self.buffer_of.insert(key, index);
        }
    }

    /// Gives the rings of the innermost loops their stages. False if there is no room to load ahead.
    fn deepen_rings(&mut self, room: u32) -> bool {
        let loops = self.buffers.iter().filter(|it| it.is_ring).map(|it| it.deepest.0).max().unwrap_or(0);
        let is_hot = |buffer: &Buffer| buffer.is_ring && buffer.deepest.0 == loops;
        let hot = || self.buffers.iter().filter(|it| is_hot(it));
        let bytes: u32 = hot().map(|it| it.bytes).sum();
        let Some(left) = room.checked_sub(self.staged_bytes()).filter(|_| loops > 0) else { return false };
        let turns = hot().map(|it| it.deepest.1).max().unwrap_or(1);
        let wanted = (USUAL_STAGES * turns).max(SPARE_BYTES / bytes).min(MOST_STAGES);
        let stages = wanted.min(1 + left / bytes);
        self.buffers.iter_mut().filter(|it| is_hot(it)).for_each(|it| it.stages = stages);
        stages > 1
    }
}

fn products(module: &Module, body: &Body) -> Vec<(InstId, [CoopMatrix; 3])> {
    let mut found = Vec::new();
    body.walk(Body::ROOT, &mut |id, inst| {
        if inst.op() == Some(Op::CoopMultiplyAdd)
            && let [Some(a), Some(b), Some(sum)] =
                [0, 1, 2].map(|operand| tile_of(module, body, inst.args[operand]))
        {
            found.push((id, [a, b, sum]));
        }
    });
    found
}
