//! Makes well-typed code.
//!
//! Instructions go to the innermost open region. Closing a region takes its exit and consumes its
//! [`OpenRegion`], so nothing can follow an exit. A call names only its callee, so the two cannot disagree.

use smallvec::SmallVec;

use crate::body::values_of;
use crate::{
    AtomicOp, Body, Builtin, Case, Exit, Flags, FuncId, Inst, InstId, InstKind, Local, LocalData, Locals,
    Module, Name, Op, Ordering, Region, RegionId, SideTable, Space, Span, Swizzle, TextureArgs, TextureOp,
    Type, TypeError, Unroll, Value, Values,
};

/// Holds one function's body while it is made or changed. The module is free to grow meanwhile.
///
/// The methods that do not return a `Result` panic on a type error, which is a bug of the caller's.
pub struct Builder<'m> {
    pub module: &'m mut Module,
    pub body: Body,
    pub func: FuncId,
    /// Given to each new instruction.
    pub span: Span,
    /// Given to each new op, as far as they apply to it.
    pub flags: Flags,
    /// The instructions of each open region, innermost last.
    pub(crate) open: Vec<Vec<InstId>>,
}

/// A region that still takes instructions.
#[must_use]
pub struct OpenRegion {
    pub params: Locals,
    depth: usize,
}

impl OpenRegion {
    pub fn values(&self) -> Values {
        self.params.iter().map(|&param| param.into()).collect()
    }
}

impl<'m> Builder<'m> {
    /// Starts a new body for `func`, with its root region open.
    pub fn new(module: &'m mut Module, func: FuncId) -> Builder<'m> {
        let mut body = Body::default();
        let function = &module.functions[func];
        body[Body::ROOT].params = function
            .params
            .iter()
            .map(|&ty| body.locals.push(LocalData { ty, name: None, def: None }))
            .collect();
        Builder { span: function.span, flags: Flags::NONE, module, body, func, open: vec![Vec::new()] }
    }

    /// Closes the root region and gives the function its body.
    pub fn finish(mut self, exit: Exit) {
        assert_eq!(self.open.len(), 1, "a region is still open");
        self.body[Body::ROOT].insts = self.open.remove(0);
        self.body[Body::ROOT].exit = exit;
        self.module.functions[self.func].body = Some(self.body);
    }

    pub fn param(&self, index: usize) -> Value {
        self.body.params()[index].into()
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.body, value)
    }

    /// What is built from now on does the work of `inst`, and so gets its place in the source and its flags.
    #[inline]
    pub fn stand_in_for(&mut self, inst: InstId) {
        self.span = self.body[inst].span;
        self.flags = self.body[inst].flags.inherited();
    }

    /// Names a local that has no name yet.
    pub fn name(&mut self, value: Value, name: impl Into<Name>) -> Value {
        if let Value::Local(local) = value {
            self.body[local].name.get_or_insert_with(|| name.into());
        }
        value
    }

    /// Appends any op. `ty` is the result type of an op with a [`Signature::Typed`](crate::Signature::Typed).
    pub fn try_op(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Result<Option<Value>, TypeError> {
        let result = self.module.result_type(&self.body, op, args, ty)?;
        // Nearly all code comes this way, so it makes no list of results.
        let id = crate::Id::from_index(self.body.insts.len());
        let local = result.map(|ty| self.new_local(ty, Some(id)));
        let results = local.map_or_else(Locals::new, |local| Locals::from_buf_and_len([local; 4], 1));
        let flags = if self.flags.is_empty() { Flags::NONE } else { self.flags.applicable(op, result) };
        let (kind, args) = (InstKind::Op(op), values_of(args));
        self.body.insts.push(Inst { kind, args, results, flags, span: self.span });
        self.append(id);
        Ok(local.map(Value::Local))
    }

    /// Appends an op that may or may not have a result.
    #[track_caller]
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Option<Value> {
        match self.try_op(op, args, ty) {
            Ok(result) => result,
            Err(TypeError(message)) => panic!("{message}"),
        }
    }

    /// Appends an op whose result type follows from its operands.
    #[track_caller]
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.emit(op, args, None).expect("an op with a result")
    }

    /// Appends `Convert`, `Bitcast`, `Construct`, `Splat`, `Var` or `CoopLoad`.
    #[track_caller]
    pub fn typed(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit(op, args, Some(ty)).expect("an op with a result")
    }

    /// Appends an op for its effect.
    #[track_caller]
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.emit(op, args, None);
    }

    #[track_caller]
    pub fn call(&mut self, callee: FuncId, args: &[Value]) -> Option<Value> {
        self.emit(Op::Call(callee), args, None)
    }

    pub fn begin_region(&mut self, params: &[Type]) -> OpenRegion {
        self.open.push(Vec::new());
        OpenRegion {
            params: params.iter().map(|&ty| self.new_local(ty, None)).collect(),
            depth: self.open.len(),
        }
    }

    /// Closes the innermost region. One instruction may then take it; a region that none takes is dropped.
    pub fn end_region(&mut self, region: OpenRegion, exit: Exit) -> RegionId {
        assert_eq!(region.depth, self.open.len(), "regions close innermost first");
        let insts = self.open.pop().unwrap_or_default();
        self.body.regions.push(Region { params: region.params, insts, exit })
    }

    /// A region without parameters, filled by `fill`.
    pub fn region(&mut self, fill: impl FnOnce(&mut Self) -> Exit) -> RegionId {
        let region = self.begin_region(&[]);
        let exit = fill(self);
        self.end_region(region, exit)
    }

    /// Appends an `If`, whose results have the types that its arms yield.
    pub fn push_if(&mut self, condition: Value, then: RegionId, otherwise: RegionId) -> Values {
        let results = self.yielded_types([then, otherwise]);
        self.push(InstKind::If { then, otherwise }, smallvec::smallvec![condition], &results)
    }

    pub fn push_switch(&mut self, selector: Value, cases: Vec<Case>, default: RegionId) -> Values {
        let results = self.yielded_types(cases.iter().map(|case| case.region).chain([default]));
        self.push(InstKind::Switch { cases: cases.into(), default }, smallvec::smallvec![selector], &results)
    }

    pub fn push_loop(
        &mut self,
        initial: &[Value],
        body: RegionId,
        continuing: RegionId,
        results: &[Type],
        unroll: Unroll,
    ) -> Values {
        self.push(InstKind::Loop { body, continuing, unroll }, initial.into(), results)
    }

    /// Appends an instruction unchecked, with new results of these types.
    pub fn push(&mut self, kind: InstKind, args: Values, results: &[Type]) -> Values {
        let id = crate::Id::from_index(self.body.insts.len());
        let (mut locals, mut values) = (Locals::new(), Values::new());
        for &ty in results {
            let local = self.new_local(ty, Some(id));
            locals.push(local);
            values.push(local.into());
        }
        let flags = match kind {
            InstKind::Op(op) if !self.flags.is_empty() => self.flags.applicable(op, results.first().copied()),
            _ => Flags::NONE,
        };
        self.body.insts.push(Inst { kind, args, results: locals, flags, span: self.span });
        self.append(id);
        values
    }

    /// Appends an existing instruction, which must be in no other region that stays.
    #[inline]
    pub fn append(&mut self, inst: InstId) {
        self.open.last_mut().expect("an open region").push(inst);
    }

    /// Appends copies of the instructions of a region of `source`, and gives the copy of its exit.
    /// `map` holds what stands for the region's parameters, and learns each copied local; other locals stay as
    /// they are. `source` is another function's body, or `None` for this one.
    pub fn append_copy(
        &mut self,
        source: Option<&Body>,
        region: RegionId,
        map: &mut SideTable<Local, Option<Value>>,
    ) -> Exit {
        for position in 0..source.unwrap_or(&self.body)[region].insts.len() {
            self.append_copy_of_inst(source, source.unwrap_or(&self.body)[region].insts[position], map);
        }
        let mut exit = source.unwrap_or(&self.body)[region].exit.clone();
        map.apply(exit.args_mut());
        exit
    }

    /// [`Builder::append_copy`] for one instruction, with all that it owns.
    pub fn append_copy_of_inst(
        &mut self,
        source: Option<&Body>,
        id: InstId,
        map: &mut SideTable<Local, Option<Value>>,
    ) {
        let mut inst = source.unwrap_or(&self.body)[id].clone();
        map.apply(&mut inst.args);
        if inst.op().is_none() {
            inst.kind = inst.kind.map_regions(|inner| {
                let mut copy = self.begin_region(&[]);
                copy.params = source.unwrap_or(&self.body)[inner].params.clone();
                self.copy_locals(source, &mut copy.params, None, map);
                let exit = self.append_copy(source, inner, map);
                self.end_region(copy, exit)
            });
        }
        let copy = crate::Id::from_index(self.body.insts.len());
        self.copy_locals(source, &mut inst.results, Some(copy), map);
        self.body.insts.push(inst);
        self.append(copy);
    }

    #[inline]
    pub fn new_local(&mut self, ty: Type, def: Option<InstId>) -> Local {
        self.body.locals.push(LocalData { ty, name: None, def })
    }

    #[inline]
    fn copy_locals(
        &mut self,
        source: Option<&Body>,
        locals: &mut [Local],
        def: Option<InstId>,
        map: &mut SideTable<Local, Option<Value>>,
    ) {
        for local in locals {
            let data = LocalData { def, ..source.unwrap_or(&self.body)[*local].clone() };
            let copy = self.body.locals.push(data);
            map[std::mem::replace(local, copy)] = Some(copy.into());
        }
    }

    fn yielded_types(&self, regions: impl IntoIterator<Item = RegionId>) -> SmallVec<[Type; 4]> {
        let yielded = regions
            .into_iter()
            .map(|region| &self.body[region].exit)
            .find(|exit| matches!(exit, Exit::Yield(_)));
        yielded.map_or(&[][..], Exit::args).iter().map(|&value| self.type_of(value)).collect()
    }
}

/// Shorthands.
impl Builder<'_> {
    pub fn bool(&mut self, value: bool) -> Value {
        self.bits(Type::BOOL, value.into())
    }

    pub fn u32(&mut self, value: u32) -> Value {
        self.bits(Type::U32, value.into())
    }

    pub fn i32(&mut self, value: i32) -> Value {
        self.bits(Type::I32, value as u64)
    }

    pub fn f32(&mut self, value: f32) -> Value {
        self.bits(Type::F32, value.to_bits().into())
    }

    /// A constant with `bits` in every lane.
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.module.const_bits(ty, bits).into()
    }

    /// A constant with `number` in every lane.
    pub fn number(&mut self, ty: Type, number: f64) -> Value {
        self.module.const_number(ty, number).into()
    }

    /// Appends `op(x, number)`, with `number` in every lane.
    pub fn with_number(&mut self, op: Op, x: Value, number: f64) -> Value {
        let constant = self.number(self.type_of(x), number);
        self.op(op, &[x, constant])
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.module.const_zero(ty).into()
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.op(Op::Builtin(builtin), &[])
    }

    /// Converts `value`, unless it has the type already.
    #[track_caller]
    pub fn convert(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.typed(Op::Convert, ty, &[value]) }
    }

    /// Reinterprets `value`, unless it has the type already.
    #[track_caller]
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.typed(Op::Bitcast, ty, &[value]) }
    }

    /// Repeats a scalar to fill `ty`; a value of that type stays as it is.
    #[track_caller]
    pub fn splat(&mut self, value: Value, ty: Type) -> Value {
        match self.module.as_bits(value) {
            _ if self.type_of(value) == ty => value,
            Some(bits) if ty.is_vector() && ty.scalar() == self.type_of(value).scalar() => {
                self.bits(ty, bits)
            }
            _ => self.typed(Op::Splat, ty, &[value]),
        }
    }

    /// Builds a value from its parts; a scalar is its own only part.
    #[track_caller]
    pub fn construct(&mut self, ty: Type, parts: &[Value]) -> Value {
        if ty.as_scalar().is_some() { parts[0] } else { self.typed(Op::Construct, ty, parts) }
    }

    /// One part of a value, without an instruction where the part is at hand. A scalar is its own only part.
    #[track_caller]
    pub fn extract(&mut self, value: Value, index: u32) -> Value {
        let at_hand = match (value, self.body.def_op(value)) {
            _ if self.type_of(value).as_scalar().is_some() => Some(value),
            (Value::Const(id), _) => self.module.const_part(id, index).map(Value::Const),
            (_, Some((Op::Construct, parts))) => parts.get(index as usize).copied(),
            (_, Some((Op::Splat, &[lane]))) => Some(lane),
            _ => None,
        };
        at_hand.unwrap_or_else(|| self.op(Op::Extract(index), &[value]))
    }

    /// All the parts of a value.
    pub fn parts(&mut self, value: Value) -> Vec<Value> {
        let count = self.module.types.part_count(self.type_of(value)).unwrap_or(1);
        (0..count).map(|index| self.extract(value, index)).collect()
    }

    /// One to four lanes of a scalar or a vector.
    #[track_caller]
    pub fn swizzle(&mut self, value: Value, lanes: &[u8]) -> Value {
        match (self.type_of(value).as_scalar(), lanes) {
            (Some(scalar), _) => self.splat(value, Type::vector(scalar, lanes.len() as u8)),
            (None, &[lane]) => self.extract(value, lane.into()),
            (None, _) => self.op(Op::Swizzle(Swizzle::new(lanes)), &[value]),
        }
    }

    /// A function variable that starts at `initial`, or at zero.
    #[track_caller]
    pub fn var(&mut self, ty: Type, initial: Option<Value>) -> Value {
        self.typed(Op::Var, ty.pointer(Space::Function), initial.as_slice())
    }

    #[track_caller]
    pub fn load(&mut self, pointer: Value) -> Value {
        self.op(Op::Load, &[pointer])
    }

    #[track_caller]
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.effect(Op::Store, &[pointer, value]);
    }

    #[track_caller]
    pub fn index(&mut self, pointer: Value, index: Value) -> Value {
        self.op(Op::Index, &[pointer, index])
    }

    /// A pointer to a member, an element, a column or a lane.
    #[track_caller]
    pub fn part_pointer(&mut self, pointer: Value, index: u32) -> Value {
        if self.module.types.as_struct(self.pointee(pointer)).is_some() {
            return self.op(Op::Member(index), &[pointer]);
        }
        let index = self.u32(index);
        self.index(pointer, index)
    }

    /// The stored type that `pointer` points at.
    #[track_caller]
    pub fn pointee(&self, pointer: Value) -> Type {
        self.type_of(pointer).as_pointer().expect("a pointer").1
    }

    #[track_caller]
    pub fn texture(&mut self, op: TextureOp, args: &TextureArgs) -> Option<Value> {
        self.emit(Op::Texture(op), &args.encode(), None)
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Exit,
        otherwise: impl FnOnce(&mut Self) -> Exit,
    ) -> Values {
        let (then, otherwise) = (self.region(then), self.region(otherwise));
        self.push_if(condition, then, otherwise)
    }

    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Exit) {
        self.if_else(condition, then, |_| Exit::DONE);
    }

    /// A loop whose `continuing` only passes its variables on.
    pub fn repeat(
        &mut self,
        initial: &[Value],
        results: &[Type],
        body: impl FnOnce(&mut Self, &[Value]) -> Exit,
    ) -> Values {
        let variables: SmallVec<[Type; 4]> = initial.iter().map(|&value| self.type_of(value)).collect();
        let open = self.begin_region(&variables);
        let exit = body(self, &open.values());
        let body = self.end_region(open, exit);
        let open = self.begin_region(&variables);
        let exit = Exit::Yield(open.values());
        let continuing = self.end_region(open, exit);
        self.push_loop(initial, body, continuing, results, Unroll::Auto)
    }

    /// Replaces the integer at `pointer` by what `update` makes of it, in a loop of compare-and-swap. Gives what was there.
    pub fn update_by_exchange(
        &mut self,
        pointer: Value,
        ordering: Ordering,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let first = self.op(Op::Atomic(AtomicOp::Load, Ordering::Relaxed), &[pointer]);
        self.retry_exchange(first, |b, expected| {
            let new = update(b, expected);
            b.op(Op::Atomic(AtomicOp::CompareExchange, ordering), &[pointer, expected, new])
        })
    }

    /// Repeats `exchange`, which is given what it should expect, until that is what it finds. Gives that value.
    pub fn retry_exchange(
        &mut self,
        first: Value,
        exchange: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        self.repeat(&[first], &[self.type_of(first)], |b, variables| {
            let expected = b.name(variables[0], "expected");
            let found = exchange(b, expected);
            let is_done = b.op(Op::Eq, &[found, expected]);
            b.if_then(is_done, |_| Exit::Break(smallvec::smallvec![expected]));
            Exit::Continue(smallvec::smallvec![b.name(found, "found")])
        })[0]
    }

    /// `for (i = start; i < end; i += step) body(i)`.
    pub fn for_range(&mut self, start: Value, end: Value, step: Value, body: impl FnOnce(&mut Self, Value)) {
        self.repeat(&[start], &[], |b, variables| {
            let more = b.op(Op::Lt, &[variables[0], end]);
            b.if_else(more, |_| Exit::DONE, |_| Exit::Break(Values::new()));
            body(b, variables[0]);
            Exit::Continue(smallvec::smallvec![b.op(Op::Add, &[variables[0], step])])
        });
    }
}
