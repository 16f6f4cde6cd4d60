//! Where a driver may find that a value comes from, once it has inlined calls, unrolled loops, split vectors and
//! forwarded stores.
//!
//! It errs toward finding too much, so it suits a pass for which a wrong answer costs a little speed. It has one
//! limit: on a program that would take too long it [gives up](Origins::has_given_up), and says so.

mod likeness;
mod part;
mod stores;
mod walk;

use std::cell::{Cell, OnceCell, RefCell};

use kiln_ir::{Body, ConstantKind, FuncId, Id, Inst, InstId, Local, Module, Op, Scalar, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flows::Inflows;
pub use likeness::{Detail, Likeness};
use part::{ANY_INDEX, Indices};
pub use part::{Frame, Part};
use stores::{Loaded, Stores};

/// The steps of work that any module may take, and those that each of its instructions adds.
const LEAST_FUEL: usize = 1 << 21;
const FUEL_PER_INST: usize = 64;

/// An instruction of a module.
pub type Step = (FuncId, InstId);

/// One of the values that a part may have.
#[derive(Clone, Copy)]
pub struct Choice {
    pub part: Part,
    /// Whether it takes an index that is not known here, though it may be in an unrolled loop.
    pub is_guess: bool,
}

pub type Choices = SmallVec<[Choice; 2]>;

struct Call<'m> {
    func: FuncId,
    body: &'m Body,
    caller: Option<(Frame, &'m Inst)>,
    outermost: Frame,
}

pub struct Origins<'m> {
    module: &'m Module,
    /// For each frame.
    calls: Vec<Call<'m>>,
    /// The frame that gives a call's result.
    callees: FxHashMap<(Frame, Local), Frame>,
    stores: Stores,
    /// For each function.
    inflows: Vec<OnceCell<Box<Inflows>>>,
    likenesses: RefCell<FxHashMap<(Detail, Part), Likeness>>,
    depth: Cell<u32>,
    fuel: Cell<usize>,
}

impl<'m> Origins<'m> {
    /// Also gives the wanted ops with a float result, once for each call of their function, in the order of the text.
    pub fn new(
        module: &'m Module,
        is_wanted: impl Fn(Step, Op) -> bool,
    ) -> (Origins<'m>, Vec<(Frame, InstId)>) {
        let size: usize = module.bodies().map(|(_, body)| body.insts.len()).sum();
        let mut origins = Origins {
            module,
            calls: Vec::new(),
            callees: FxHashMap::default(),
            stores: Stores::default(),
            inflows: module.functions.ids().map(|_| OnceCell::new()).collect(),
            likenesses: RefCell::default(),
            depth: Cell::new(0),
            fuel: Cell::new(LEAST_FUEL + FUEL_PER_INST * size),
        };
        let wanted = walk::walk(&mut origins, is_wanted);
        (origins, wanted)
    }

    /// Pays for so many steps of work. False once they have run out.
    #[inline]
    pub fn spend(&self, steps: usize) -> bool {
        self.fuel.update(|fuel| fuel.saturating_sub(steps));
        !self.has_given_up()
    }

    /// If so, its answers may have left something out.
    #[inline]
    pub fn has_given_up(&self) -> bool {
        self.fuel.get() == 0
    }

    fn give_up(&self) {
        self.fuel.set(0);
    }

    /// `part`, followed back through all that only moves it.
    pub fn of(&self, mut part: Part) -> Part {
        while let Some(source) = self.moved_from(part).filter(|_| self.spend(1)) {
            part = source;
        }
        part
    }

    #[inline]
    fn moved_from(&self, part: Part) -> Option<Part> {
        part.value.as_local()?;
        let known = part.indices.split().filter(|&(index, _)| index != ANY_INDEX);
        let (value, indices) = match (self.def(part).map(|(_, op, args)| (op, args)), known) {
            (None | Some((Op::Call(_), _)), _) => {
                return self.argument_for(part).or_else(|| match self.inflows_of(part)? {
                    (frame, &[value]) => Some(Part { frame, value, ..part }),
                    _ => None,
                });
            }
            (Some((Op::Load, _)), _) => {
                return if let Loaded::Stored(part) = self.loaded(part) { Some(part) } else { None };
            }
            (Some((Op::Bitcast, &[bits])), _) => return self.before_bitcasts(part, bits),
            (Some((kiln_ir::gradient_op!(), &[value, ..])), _) => (value, part.indices),
            (Some((Op::Extract(index), &[whole])), _) => (whole, self.within(part.indices, index)?),
            (Some((Op::Splat, &[inner])), _) => (inner, part.indices.split()?.1),
            (Some((Op::Insert(position), &[whole, _])), Some((index, _))) if position != index => {
                (whole, part.indices)
            }
            (Some((Op::Insert(_), &[_, inner])), Some((_, rest))) => (inner, rest),
            (Some((Op::Construct, parts)), Some((index, rest))) => (*parts.get(index as usize)?, rest),
            (Some((Op::Swizzle(swizzle), &[whole])), Some((index, rest))) => {
                (whole, rest.within((*swizzle.lanes().get(index as usize)?).into())?)
            }
            (Some((Op::Transpose, &[whole])), _) => {
                let (column, rest) = part.indices.split()?;
                return Some(part.scalar_of(whole, &[rest.split()?.0, column]));
            }
            _ => return None,
        };
        Some(Part { frame: part.frame, value, indices })
    }

    /// The `x` of `bitcast(bitcast(x))`, where `bits` is the inner one.
    fn before_bitcasts(&self, part: Part, bits: Value) -> Option<Part> {
        let has_same_lanes = |one: Part, other| {
            self.type_of(one.frame, one.value).lanes() == self.type_of(one.frame, other).lanes()
        };
        let inner = has_same_lanes(part, bits).then(|| self.of(part.same_lane_of(bits)))?;
        let (_, Op::Bitcast, &[source]) = self.def(inner)? else { return None };
        Some(inner.same_lane_of(source))
            .filter(|&first| has_same_lanes(inner, source) && self.scalar_of(first) == self.scalar_of(part))
    }

    /// For an origin that control flow, a condition or an index picks, what it picks from.
    pub fn choices(&self, part: Part) -> Choices {
        let picked = |frame, value| Choice { part: Part { frame, value, ..part }, is_guess: false };
        let guessed = |value, indices| Choice { part: Part { value, indices, ..part }, is_guess: true };
        if let (Value::Const(id), Some((index, rest))) = (part.value, part.indices.split())
            && let ConstantKind::Parts(parts) = &self.module.constants[id].kind
            && self.number(part).is_none()
        {
            let picked =
                parts.iter().zip(0..).filter(|&(_, position)| index == ANY_INDEX || index == position);
            return picked.map(|(&one, _)| guessed(one.into(), rest)).collect();
        }
        let inner = part.indices.split().map(|(_, rest)| rest);
        match (self.def(part).map(|(_, op, args)| (op, args)), inner) {
            (None | Some((Op::Call(_), _)), _) => {
                let Some((frame, values)) = self.inflows_of(part) else { return Choices::new() };
                values.iter().map(|&value| picked(frame, value)).collect()
            }
            (Some((Op::Load, _)), _) => match self.loaded(part) {
                Loaded::OneOf(choices) => choices,
                Loaded::Stored(_) => Choices::new(),
            },
            (Some((Op::Select, &[_, one, other])), _) => {
                [one, other].map(|value| picked(part.frame, value)).into()
            }
            (Some((Op::ExtractDynamic, &[whole, _])), _) => self
                .within(part.indices, ANY_INDEX)
                .map(|indices| guessed(whole, indices))
                .into_iter()
                .collect(),
            // These are origins only where the index is not known, or strays.
            (Some((Op::Construct, parts)), Some(rest)) => {
                parts.iter().map(|&one| guessed(one, rest)).collect()
            }
            (Some((Op::Insert(_), &[whole, one])), Some(rest)) => {
                [guessed(whole, part.indices), guessed(one, rest)].into()
            }
            (Some((Op::Swizzle(_), &[whole])), Some(_)) => {
                [guessed(whole, part.indices)].into_iter().collect()
            }
            _ => Choices::new(),
        }
    }

    /// For a function's parameter, what the call passes.
    fn argument_for(&self, part: Part) -> Option<Part> {
        let call = self.call(part.frame);
        let (frame, inst) = call.caller?;
        let position = call.body.params().iter().position(|&param| part.value == param.into())?;
        Some(Part { frame, value: inst.args[position], ..part })
    }

    /// What may arrive in a region's parameter, or in the result of a construct or a call; and in which frame.
    fn inflows_of(&self, part: Part) -> Option<(Frame, &[Value])> {
        let local = part.value.as_local()?;
        let inflows = |frame| {
            let call = self.call(frame);
            self.inflows[call.func.index()].get_or_init(|| Box::new(Inflows::new(call.body)))
        };
        match self.def(part) {
            Some(_) => {
                self.callees.get(&(part.frame, local)).map(|&frame| (frame, inflows(frame).returned()))
            }
            None => Some((part.frame, inflows(part.frame).arriving_in(local))),
        }
    }

    fn within(&self, indices: Indices, outer: u32) -> Option<Indices> {
        let longer = indices.within(outer);
        if longer.is_none() {
            self.give_up();
        }
        longer
    }

    /// The instruction that gives `part`, with its op and its operands.
    #[inline]
    pub fn def(&self, part: Part) -> Option<(Step, Op, &'m [Value])> {
        let local = part.value.as_local()?;
        let Call { func, body, .. } = *self.call(part.frame);
        let id = body[local].def?;
        Some(((func, id), body[id].op()?, &body[id].args))
    }

    /// An instruction of `frame`, and each scalar of its result.
    #[inline]
    pub fn inst(&self, frame: Frame, id: InstId) -> (&'m Inst, impl Iterator<Item = Part> + use<>) {
        let body = self.call(frame).body;
        let result = body[id].results[0];
        (&body[id], Part::scalars(frame, result.into(), body[result].ty))
    }

    /// The type of an operand of the op that gives `part`.
    pub fn operand_type(&self, part: Part, operand: Value) -> Type {
        self.type_of(part.frame, operand)
    }

    #[inline]
    fn type_of(&self, frame: Frame, value: Value) -> Type {
        self.module.type_of(self.call(frame).body, value)
    }

    pub fn scalar_of(&self, part: Part) -> Option<Scalar> {
        self.type_of(part.frame, part.value).scalar()
    }

    /// The value of a part of a constant, if all its lanes have one.
    #[inline]
    pub fn number(&self, part: Part) -> Option<f64> {
        let mut id = part.value.as_const()?;
        for index in part.indices.iter() {
            match &self.module.constants[id].kind {
                ConstantKind::Parts(parts) => {
                    id = *parts.get(index as usize).filter(|_| index != ANY_INDEX)?
                }
                ConstantKind::Zero | ConstantKind::Scalar(_) => return Some(0.0),
            }
        }
        Some(self.module.constants[id].ty.scalar()?.decode(self.module.as_splat_bits(id.into())?))
    }

    #[inline]
    fn is_writable(&self, frame: Frame, pointer: Value) -> bool {
        self.type_of(frame, pointer).as_pointer().is_some_and(|(space, _)| space.is_writable())
    }

    /// Whether `value` holds a float, or points at one.
    #[inline]
    fn has_floats(&self, frame: Frame, value: Value) -> bool {
        self.module.types.contents(self.type_of(frame, value)).has_floats()
    }

    #[inline]
    fn call(&self, frame: Frame) -> &Call<'m> {
        &self.calls[frame.0 as usize]
    }
}
