//! Where a driver may find that a value comes from, once it has inlined calls, split vectors and forwarded stores.
//!
//! This is a guess: it ignores conditions, and stores that only may overlap. It suits a pass for which a wrong
//! answer costs a little speed.

use kiln_ir::{
    Body, ConstantKind, Effects, Exit, FuncId, Inst, InstId, InstKind, Local, Module, Op, Scalar, SideTable,
    Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How deep two values are compared, which is enough for a load of `a[i + 1].b[j]`.
const LIKENESS_DEPTH: u32 = 6;
/// How many stores into one variable are remembered.
const REMEMBERED: usize = 8;
/// How many moves a value is followed through.
const MOST_MOVES: usize = 32;
/// How often a walk enters one function, so that it stays linear where calls multiply.
const MOST_VISITS: u32 = 16;

/// An instruction of a module.
pub type Step = (FuncId, InstId);

/// One call of a function, in a walk over the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame(u32);

/// A value in a frame, or a member, an element or a lane of it.
#[derive(Clone, Copy)]
pub struct Part {
    frame: Frame,
    value: Value,
    indices: Indices,
}

/// The indices that lead to a part, as a stack of bytes with the outermost lowest, each one more than its index.
#[derive(Clone, Copy, Default, PartialEq)]
struct Indices(u32);

impl Indices {
    /// `None` if there is no room, or if `outer` is too large.
    fn within(self, outer: u32) -> Option<Indices> {
        let byte = u8::try_from(outer).ok()?.checked_add(1)?;
        Some(Indices(self.0.checked_mul(0x100)? | u32::from(byte)))
    }

    fn within_all(self, outer: Indices) -> Option<Indices> {
        let Some((outermost, rest)) = outer.split() else { return Some(self) };
        self.within_all(rest)?.within(outermost)
    }

    /// The outermost, and the others.
    fn split(self) -> Option<(u32, Indices)> {
        Some(((self.0 & 0xff).checked_sub(1)?, Indices(self.0 >> 8)))
    }
}

impl Part {
    pub fn new(frame: Frame, value: Value) -> Part {
        Part { frame, value, indices: Indices::default() }
    }

    /// Each lane of a vector, or else the whole.
    pub fn lanes(frame: Frame, value: Value, ty: Type) -> impl Iterator<Item = Part> {
        let indices = if ty.is_vector() { 1..u32::from(ty.lanes()) + 1 } else { 0..1 };
        indices.map(move |index| Part { frame, value, indices: Indices(index) })
    }

    /// What an `operand` of the lane-wise op that gives this part brings to it.
    pub fn same_lane_of(self, operand: Value) -> Part {
        Part { value: operand, ..self }
    }

    /// Whether a driver knows its value when it compiles.
    pub fn is_constant(self) -> bool {
        matches!(self.value, Value::Const(_) | Value::Override(_))
    }

    fn whole(self, value: Value) -> Part {
        Part::new(self.frame, value)
    }

    /// Only a local differs from frame to frame.
    fn key(self) -> (Option<Frame>, Value) {
        (self.value.as_local().map(|_| self.frame), self.value)
    }
}

/// A pointer, and what was stored there.
type Stored = (Part, Value);

pub struct Origins<'m> {
    module: &'m Module,
    frames: Vec<(FuncId, &'m Body)>,
    /// For each variable or global, the latest stores into it.
    stores: FxHashMap<(Option<Frame>, Value), SmallVec<[Stored; 2]>>,
    /// What a parameter, a load or a call gives.
    known: FxHashMap<(Frame, Local), Part>,
    /// What the previous trip of a loop has left in its variable.
    carried: FxHashMap<(Frame, Local), Value>,
}

impl<'m> Origins<'m> {
    /// Shows `visit` each op of the program in the order of the text, and those of a callee after its call.
    pub fn walk(module: &'m Module, mut visit: impl FnMut(&Origins<'m>, Frame, Step, &'m Inst)) {
        let mut visits = SideTable::<FuncId, u32>::default();
        // Entry points and exports come first, so that their callees are seen with arguments.
        for is_root in [true, false] {
            for (func, body) in
                module.bodies().filter(|&(func, _)| module.functions[func].is_root() == is_root)
            {
                if visits[func] == 0 {
                    let (stores, known, carried) = Default::default();
                    let mut origins = Origins { module, frames: vec![(func, body)], stores, known, carried };
                    origins.walk_frame(Frame(0), &mut visits, &mut visit);
                }
            }
        }
    }

    fn walk_frame(
        &mut self,
        frame: Frame,
        visits: &mut SideTable<FuncId, u32>,
        visit: &mut impl FnMut(&Origins<'m>, Frame, Step, &'m Inst),
    ) {
        let (func, body) = self.frames[frame.0 as usize];
        visits[func] += 1;
        body.walk(Body::ROOT, &mut |id, inst| {
            visit(self, frame, (func, id), inst);
            let InstKind::Op(Op::Call(callee)) = inst.kind else { return self.note(frame, inst) };
            let mut passed = inst.args.iter().copied().chain(inst.result().map(Value::from));
            let is_new = visits[callee] == 0 || passed.any(|value| self.has_floats(frame, value));
            let code = self.module.functions[callee].body.as_ref();
            if let Some(code) = code.filter(|_| is_new && visits[callee] < MOST_VISITS) {
                let inner = self.enter(frame, inst, callee, code);
                self.walk_frame(inner, visits, visit);
            }
        });
    }

    fn enter(&mut self, caller: Frame, call: &Inst, callee: FuncId, body: &'m Body) -> Frame {
        let frame = Frame(self.frames.len() as u32);
        self.frames.push((callee, body));
        for (&param, &arg) in body.params().iter().zip(&call.args) {
            self.known.insert((frame, param), Part::new(caller, arg));
        }
        if let (Some(result), Exit::Return(Some(value))) = (call.result(), &body[Body::ROOT].exit) {
            self.known.insert((caller, result), Part::new(frame, *value));
        }
        frame
    }

    #[inline]
    fn note(&mut self, frame: Frame, inst: &Inst) {
        match inst.kind {
            InstKind::Op(Op::Store) => self.store(Part::new(frame, inst.args[0]), inst.args[1]),
            InstKind::Op(Op::Var) if !inst.args.is_empty() => {
                self.store(Part::new(frame, inst.results[0].into()), inst.args[0])
            }
            InstKind::Op(Op::Load) if !self.stores.is_empty() => {
                self.load(Part::new(frame, inst.args[0]), inst.results[0])
            }
            InstKind::Loop { body, continuing, .. } => {
                let code = self.body(frame);
                let (body, continuing) = (&code[body], &code[continuing]);
                if let Exit::Continue(values) = &body.exit {
                    for (&param, &value) in continuing.params.iter().zip(values) {
                        self.known.insert((frame, param), Part::new(frame, value));
                    }
                }
                let variables = body.params.iter().map(|&param| (frame, param));
                self.carried.extend(variables.zip(continuing.exit.args().iter().copied()));
            }
            _ => {}
        }
    }

    /// `part`, followed back through all that only moves it.
    pub fn of(&self, mut part: Part) -> Part {
        for _ in 0..MOST_MOVES {
            let Some(source) = self.moved_from(part) else { break };
            part = source;
        }
        part
    }

    #[inline]
    fn moved_from(&self, part: Part) -> Option<Part> {
        let local = part.value.as_local()?;
        let (value, indices) = match (self.body(part.frame).def_op(part.value), part.indices.split()) {
            (None | Some((Op::Load | Op::Call(_), _)), _) => {
                let known = *self.known.get(&(part.frame, local))?;
                return Some(Part { indices: part.indices.within_all(known.indices)?, ..known });
            }
            (Some((Op::Extract(index), &[whole])), _) => (whole, part.indices.within(index)?),
            (Some((Op::Insert(position), &[whole, _])), Some((index, _))) if position != index => {
                (whole, part.indices)
            }
            (Some((Op::Insert(_), &[_, inner]) | (Op::Splat, &[inner])), Some((_, rest))) => (inner, rest),
            (Some((Op::Construct, parts)), Some((index, rest))) => (parts[index as usize], rest),
            (Some((Op::Swizzle(swizzle), &[whole])), Some((index, rest))) => {
                (whole, rest.within(swizzle.lanes()[index as usize].into())?)
            }
            _ => return None,
        };
        Some(Part { frame: part.frame, value, indices })
    }

    /// For a loop's variable, the origin of what the previous trip has left in it.
    #[inline]
    pub fn on_previous_trip(&self, part: Part) -> Option<Part> {
        let local = part.value.as_local().filter(|&local| self.body(part.frame)[local].def.is_none())?;
        self.carried.get(&(part.frame, local)).map(|&value| self.of(part.same_lane_of(value)))
    }

    /// The instruction that gives `part`, with its op and its operands.
    #[inline]
    pub fn def(&self, part: Part) -> Option<(Step, Op, &'m [Value])> {
        let local = part.value.as_local()?;
        let (func, body) = self.frames[part.frame.0 as usize];
        let id = body[local].def?;
        Some(((func, id), body[id].op()?, &body[id].args))
    }

    #[inline]
    pub fn type_of(&self, frame: Frame, value: Value) -> Type {
        self.module.type_of(self.body(frame), value)
    }

    pub fn scalar_of(&self, part: Part) -> Option<Scalar> {
        self.type_of(part.frame, part.value).scalar()
    }

    /// The value of a part of a constant, if all its lanes have one.
    #[inline]
    pub fn number(&self, part: Part) -> Option<f64> {
        let (mut id, mut indices) = (part.value.as_const()?, part.indices);
        while let (Some((index, rest)), ConstantKind::Parts(parts)) =
            (indices.split(), &self.module.constants[id].kind)
        {
            (id, indices) = (*parts.get(index as usize)?, rest);
        }
        Some(self.module.constants[id].ty.scalar()?.decode(self.module.as_splat_bits(id.into())?))
    }

    /// Whether a driver may find that these are one value.
    pub fn are_alike(&self, one: Part, other: Part) -> bool {
        self.are_alike_to(LIKENESS_DEPTH, one, other)
    }

    fn are_alike_to(&self, depth: u32, one: Part, other: Part) -> bool {
        let (one, other) = (self.of(one), self.of(other));
        if one.indices != other.indices {
            return false;
        }
        if one.key() == other.key() {
            return true;
        }
        let (Some((_, op, args)), Some((_, other_op, other_args))) = (self.def(one), self.def(other)) else {
            return false;
        };
        let are_alike =
            |(&a, &b): (&Value, &Value)| self.are_alike_to(depth - 1, one.whole(a), other.whole(b));
        depth > 0
            && op == other_op
            && (op == Op::Load || op.effects() == Effects::PURE)
            && args.len() == other_args.len()
            && args.len() <= 4
            && args.iter().zip(other_args).all(are_alike)
    }

    fn store(&mut self, pointer: Part, value: Value) {
        if !self.has_floats(pointer.frame, value) {
            return;
        }
        let stores = self.stores.entry(self.root(pointer)).or_default();
        if stores.len() == REMEMBERED {
            stores.remove(0);
        }
        stores.push((pointer, value));
    }

    fn load(&mut self, pointer: Part, result: Local) {
        if !self.has_floats(pointer.frame, result.into()) {
            return;
        }
        let stores = self.stores.get(&self.root(pointer)).into_iter().flatten();
        let latest = stores.rev().find_map(|&(place, value)| {
            Some(Part { frame: place.frame, value, indices: self.indices_within(place, pointer)? })
        });
        if let Some(part) = latest {
            self.known.insert((pointer.frame, result), part);
        }
    }

    /// The constant steps from `place` to `pointer`.
    fn indices_within(&self, place: Part, pointer: Part) -> Option<Indices> {
        let (mut pointer, mut indices) = (self.of(pointer), Indices::default());
        while !self.are_alike(place, pointer) {
            let (index, whole) = match self.def(pointer)? {
                (_, Op::Member(index), &[whole]) => (index, whole),
                (_, Op::Index, &[whole, index]) => {
                    let pointee = self.type_of(pointer.frame, whole).as_pointer()?.1;
                    let count = self.module.types.part_count(pointee)?;
                    (self.module.as_bits(index).filter(|&index| index < count.into())? as u32, whole)
                }
                _ => return None,
            };
            indices = indices.within(index)?;
            pointer = self.of(pointer.whole(whole));
        }
        Some(indices)
    }

    /// The variable or global that `pointer` leads into.
    fn root(&self, pointer: Part) -> (Option<Frame>, Value) {
        let root = pointer.whole(self.body(pointer.frame).root(pointer.value));
        match root.value.as_local().and_then(|local| self.known.get(&(root.frame, local))) {
            Some(&argument) => self.root(argument),
            None => root.key(),
        }
    }

    /// Whether `value` holds a float, or points at one.
    fn has_floats(&self, frame: Frame, value: Value) -> bool {
        let contents = self.module.types.contents(self.type_of(frame, value));
        [Scalar::F32, Scalar::F16, Scalar::F64].into_iter().any(|float| contents.has(float))
    }

    fn body(&self, frame: Frame) -> &'m Body {
        self.frames[frame.0 as usize].1
    }
}
