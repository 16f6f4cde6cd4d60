//! Indices as polynomials in the invocation's position and the trips of loops, and the tests that guard each instruction.
//!
//! The arithmetic of an index is taken not to wrap.

use kiln_ir::{
    Body, Builtin, Effects, Exit, Extent, FuncId, FunctionEffects, InstId, InstKind, Local, Module, Op,
    OverrideId, OverrideKind, RegionId, SideTable, Value, Values,
};
use kiln_passes::analysis::{Atom, Polynomial, is_index, negated};
use rustc_hash::FxHashMap;

use super::Code;

/// What an atom of a polynomial stands for. The axes count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    LocalId(usize),
    WorkgroupId(usize),
    WorkgroupCount(usize),
    /// How many trips a loop has finished.
    Trip(InstId),
    Opaque(Value),
}

/// What is known to hold when an instruction runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Less(Polynomial, Polynomial),
    Is(Value, bool),
    /// Control has got past a branch that may jump away, on a condition that is not recorded.
    Passed(InstId),
}

pub(crate) struct Indices {
    symbols: Vec<Symbol>,
    atoms: FxHashMap<Symbol, Atom>,
    polynomials: SideTable<Local, Option<Polynomial>>,
    /// The first of the pure ops that compute the same from the same operands.
    leaders: SideTable<Local, Option<Local>>,
    computed: FxHashMap<(Op, Values), Local>,
    is_fixed: SideTable<Local, bool>,
    /// Each fact, and the one that was known before it.
    facts: Vec<(Fact, Option<usize>)>,
    latest_fact: SideTable<InstId, Option<usize>>,
    pub workgroup_size: [Polynomial; 3],
    /// Whether the code tells the workgroups along each axis apart.
    pub reads_workgroup_id: [bool; 3],
}

impl Indices {
    pub fn new(module: &Module, func: FuncId, code: &Code) -> Indices {
        let mut indices = Indices {
            symbols: Vec::new(),
            atoms: FxHashMap::default(),
            polynomials: SideTable::default(),
            leaders: SideTable::default(),
            computed: FxHashMap::default(),
            is_fixed: SideTable::default(),
            facts: Vec::new(),
            latest_fact: SideTable::default(),
            workgroup_size: Default::default(),
            reads_workgroup_id: [false; 3],
        };
        for axis in 0..3 {
            for symbol in [Symbol::LocalId, Symbol::WorkgroupId, Symbol::WorkgroupCount] {
                indices.intern(symbol(axis));
            }
        }
        let size =
            module.functions[func].entry.as_ref().map_or([Extent::Fixed(1); 3], |it| it.workgroup_size);
        indices.workgroup_size = size.map(|extent| match extent {
            Extent::Fixed(size) => Polynomial::constant(size),
            Extent::Override(id) => indices.intern(Symbol::Opaque(Value::Override(id))),
        });
        indices.region(module, code, Body::ROOT, None);
        let is_position = |op| matches!(op, Op::Builtin(Builtin::WorkgroupId | Builtin::GlobalInvocationId));
        let kernel = module.functions[func].entry.as_ref().map(|_| func);
        let mut callees = module.callees_first(kernel).into_iter().filter(|&callee| callee != func);
        if callees.any(|callee| {
            module.functions[callee].body.as_ref().is_none_or(|body| body.has_op(Body::ROOT, is_position))
        }) {
            indices.reads_workgroup_id = [true; 3];
        }
        indices
    }

    /// `index` is an `i32` or a `u32`.
    pub fn of(&self, module: &Module, index: Value) -> Polynomial {
        match (index, module.as_bits(index)) {
            (_, Some(bits)) => Polynomial::constant(bits as u32),
            (Value::Local(local), _) if let Some(polynomial) = &self.polynomials[local] => polynomial.clone(),
            _ => Polynomial::atom(self.atoms[&Symbol::Opaque(index)]),
        }
    }

    pub fn symbol(&self, atom: Atom) -> Symbol {
        self.symbols[atom as usize]
    }

    pub fn atom(&self, symbol: Symbol) -> Atom {
        self.atoms[&symbol]
    }

    /// The value that stands for all that are computed as `value` is.
    pub fn leader(&self, value: Value) -> Value {
        value.as_local().and_then(|local| self.leaders[local]).map_or(value, Value::Local)
    }

    /// Whether `value` is the same for all invocations, at all times.
    pub fn is_fixed(&self, value: Value) -> bool {
        value.as_local().is_none_or(|local| self.is_fixed[local])
    }

    /// Whether `atom` is a count of workgroups, or is set together with the size of one.
    pub fn is_positive(&self, module: &Module, atom: Atom) -> bool {
        let setting = |atom: Atom| match self.symbol(atom) {
            Symbol::Opaque(Value::Override(id)) if module.default_bits(id) != Some(0) => {
                Some(setting_of(module, id))
            }
            _ => None,
        };
        let mut sides = self.workgroup_size.iter().flat_map(Polynomial::atoms);
        matches!(self.symbol(atom), Symbol::WorkgroupCount(_))
            || setting(atom).is_some_and(|own| sides.any(|it| setting(it) == Some(own)))
    }

    /// Whether neighbouring lanes are all but sure to have different values of `index`.
    pub fn follows_lane(&self, index: &Polynomial) -> bool {
        index.atoms().any(|atom| self.symbol(atom) == Symbol::LocalId(0))
    }

    /// The latest first.
    pub fn facts_at(&self, inst: InstId) -> impl Iterator<Item = &Fact> {
        std::iter::successors(self.latest_fact[inst], |&fact| self.facts[fact].1)
            .map(|fact| &self.facts[fact].0)
    }

    /// What follows from `condition` being `holds`.
    pub fn facts_of(&self, module: &Module, body: &Body, condition: Value, holds: bool) -> Vec<Fact> {
        const MOST_FACTS: usize = 8;
        let (mut facts, mut pending) = (Vec::new(), vec![(condition, holds)]);
        while let Some((condition, holds)) = pending.pop() {
            match body.def_op(condition) {
                Some((Op::Not, &[inner])) => pending.push((inner, !holds)),
                Some((op @ (Op::And | Op::Or), &[x, y]))
                    if (op == Op::And) == holds && facts.len() + pending.len() < MOST_FACTS =>
                {
                    pending.extend([(x, holds), (y, holds)]);
                }
                Some((op @ (Op::Lt | Op::Le | Op::Gt | Op::Ge), &[x, y]))
                    if is_index(module.type_of(body, x)) =>
                {
                    let (x, y) = (self.of(module, x), self.of(module, y));
                    facts.push(match if holds { Some(op) } else { negated(op) } {
                        Some(Op::Lt) => Fact::Less(x, y),
                        Some(Op::Le) => Fact::Less(x, y.offset(1)),
                        Some(Op::Gt) => Fact::Less(y, x),
                        _ => Fact::Less(y, x.offset(1)),
                    });
                }
                _ => facts.push(Fact::Is(self.leader(condition), holds)),
            }
        }
        facts
    }

    fn intern(&mut self, symbol: Symbol) -> Polynomial {
        let next = self.symbols.len() as Atom;
        let atom = *self.atoms.entry(symbol).or_insert(next);
        if atom == next {
            self.symbols.push(symbol);
        }
        Polynomial::atom(atom)
    }

    /// Gives whether `region` may jump out of the branch that owns it.
    fn region(&mut self, module: &Module, code: &Code, region: RegionId, mut known: Option<usize>) -> bool {
        let body = &code.body;
        for &param in &body[region].params {
            let counted = code
                .induction(param)
                .filter(|it| it.is_linear() && is_index(body[param].ty))
                .and_then(|induction| {
                    // The step is met here, ahead of the op that uses it.
                    self.note_operands(body, None, &[induction.step]);
                    let trip = self.intern(Symbol::Trip(induction.of_loop));
                    let (initial, moved) =
                        (self.of(module, induction.initial), self.of(module, induction.step).times(&trip)?);
                    if induction.op == Op::Add { initial.plus(&moved) } else { initial.minus(&moved) }
                });
            self.define(body, param, counted);
        }
        let mut may_jump = !matches!(body[region].exit, Exit::Yield(_));
        for &id in &body[region].insts {
            let inst = &body[id];
            self.latest_fact[id] = known;
            self.note_operands(body, inst.op(), &inst.args);
            let mut inner_jumps = Vec::new();
            for (arm, inner) in inst.regions().into_iter().enumerate() {
                let known = match inst.kind {
                    InstKind::If { .. } => self.assume(module, body, inst.args[0], arm == 0, known),
                    _ => self.push_fact(Fact::Passed(id), known),
                };
                if let InstKind::Loop { .. } = inst.kind {
                    self.intern(Symbol::Trip(id));
                    self.region(module, code, inner, self.latest_fact[id]);
                } else {
                    inner_jumps.push(self.region(module, code, inner, known));
                }
            }
            let always_jumps = |arm: usize| !matches!(body[inst.regions()[arm]].exit, Exit::Yield(_));
            match (&inst.kind, &inner_jumps[..]) {
                (InstKind::If { .. }, [true, false]) if always_jumps(0) => {
                    known = self.assume(module, body, inst.args[0], false, known);
                }
                (InstKind::If { .. }, [false, true]) if always_jumps(1) => {
                    known = self.assume(module, body, inst.args[0], true, known);
                }
                _ if inner_jumps.contains(&true) => known = self.push_fact(Fact::Passed(id), known),
                _ => {}
            }
            may_jump |= inner_jumps.contains(&true);
            match (inst.op(), inst.result()) {
                (Some(op), Some(result)) => self.op(module, body, op, &inst.args, result),
                _ => inst.results.iter().for_each(|&result| self.define(body, result, None)),
            }
        }
        self.note_operands(body, None, body[region].exit.args());
        may_jump
    }

    fn assume(
        &mut self,
        module: &Module,
        body: &Body,
        condition: Value,
        holds: bool,
        known: Option<usize>,
    ) -> Option<usize> {
        let facts = self.facts_of(module, body, condition, holds);
        facts.into_iter().fold(known, |known, fact| self.push_fact(fact, known))
    }

    fn push_fact(&mut self, fact: Fact, known: Option<usize>) -> Option<usize> {
        self.facts.push((fact, known));
        Some(self.facts.len() - 1)
    }

    fn note_operands(&mut self, body: &Body, user: Option<Op>, operands: &[Value]) {
        for &operand in operands {
            if let Value::Override(_) = operand {
                self.intern(Symbol::Opaque(operand));
            }
            if let Some((Op::Builtin(Builtin::WorkgroupId | Builtin::GlobalInvocationId), _)) =
                body.def_op(operand)
            {
                match user {
                    Some(Op::Extract(axis)) => self.reads_workgroup_id[axis as usize] = true,
                    Some(Op::Swizzle(picked)) => {
                        picked
                            .lanes()
                            .iter()
                            .for_each(|&axis| self.reads_workgroup_id[usize::from(axis)] = true);
                    }
                    _ => self.reads_workgroup_id = [true; 3],
                }
            }
        }
    }

    fn op(&mut self, module: &Module, body: &Body, op: Op, args: &[Value], result: Local) {
        if op.callee().is_none() && FunctionEffects::default().of_op(module, body, op, args) == Effects::PURE
        {
            let operands = args.iter().map(|&arg| self.leader(arg)).collect();
            let leader = *self.computed.entry((op, operands)).or_insert(result);
            self.leaders[result] = Some(leader).filter(|&leader| body[leader].ty == body[result].ty);
            let varies = op.reads_stage() && op != Op::Builtin(Builtin::WorkgroupCount);
            self.is_fixed[result] = !varies && args.iter().all(|&arg| self.is_fixed(arg));
        }
        let polynomial = is_index(body[result].ty).then(|| self.expand(module, body, op, args)).flatten();
        self.define(body, result, polynomial);
    }

    fn define(&mut self, body: &Body, local: Local, polynomial: Option<Polynomial>) {
        if is_index(body[local].ty) {
            let opaque = Symbol::Opaque(self.leader(local.into()));
            self.polynomials[local] = Some(polynomial.unwrap_or_else(|| self.intern(opaque)));
        }
    }

    fn expand(&mut self, module: &Module, body: &Body, op: Op, args: &[Value]) -> Option<Polynomial> {
        if op == Op::Builtin(Builtin::LocalInvocationIndex) {
            return (0..3).rev().try_fold(Polynomial::default(), |higher, axis| {
                higher.times(&self.workgroup_size[axis])?.plus(&self.local_id(axis))
            });
        }
        if let Op::Extract(axis) = op {
            let axis = axis as usize;
            return match body.def_op(args[0])?.0 {
                Op::Builtin(Builtin::LocalInvocationId) => Some(self.local_id(axis)),
                Op::Builtin(Builtin::WorkgroupId) => Some(self.intern(Symbol::WorkgroupId(axis))),
                Op::Builtin(Builtin::WorkgroupCount) => Some(self.intern(Symbol::WorkgroupCount(axis))),
                Op::Builtin(Builtin::GlobalInvocationId) => {
                    let first = self.intern(Symbol::WorkgroupId(axis)).times(&self.workgroup_size[axis])?;
                    first.plus(&self.local_id(axis))
                }
                _ => None,
            };
        }
        if !args.iter().all(|&arg| is_index(module.type_of(body, arg))) {
            return None;
        }
        let operand = |position: usize| self.of(module, args[position]);
        match op {
            Op::Convert | Op::Bitcast => Some(operand(0)),
            Op::Neg => Some(operand(0).scaled(u32::MAX)),
            Op::Add => operand(0).plus(&operand(1)),
            Op::Sub => operand(0).minus(&operand(1)),
            Op::Mul => operand(0).times(&operand(1)),
            Op::Shl => Some(operand(0).scaled(1u32.wrapping_shl(operand(1).as_constant()?))),
            _ => None,
        }
    }

    fn local_id(&mut self, axis: usize) -> Polynomial {
        match self.workgroup_size[axis].as_constant() {
            Some(1) => Polynomial::constant(0),
            _ => self.intern(Symbol::LocalId(axis)),
        }
    }
}

/// The override through which the host sets `id`.
pub(crate) fn setting_of(module: &Module, id: OverrideId) -> OverrideId {
    if let OverrideKind::Alias { of, .. } = module.overrides[id].kind { of } else { id }
}
