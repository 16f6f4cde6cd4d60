//! From a pointer to its address, and the loads and stores through it.

use kiln_ir::{Body, Flags, GlobalId, InstId, Local, Module, Op, Role, Space, Type, Value};
use kiln_passes::analysis::{AccessPath, Addresses, Selector, WIDEST_ACCESS, is_pinned};
use rustc_hash::FxHashMap;

use super::memory::{Address, StateSpace};
use super::{Emitter, Operands};
use crate::code::Class::{B64, Pred};
use crate::code::{Operand, compute};

/// An instruction's own offset has 24 bits; any that is far beyond goes into the register.
const FARTHEST_OFFSET: i64 = 1 << 30;
/// What may be taken out of an index that is in bounds, and leave an `i32`.
const LARGEST_DISPLACEMENT: i64 = (1 << 31) - kiln_ir::limits::IN_BOUNDS_INDEX as i64;

/// Where a global is.
#[derive(Clone, Copy)]
pub struct Root {
    pub address: Address,
    /// The number of elements in its run-time array, if the code asks.
    pub length: Option<Operand>,
}

/// An index as a register and a constant, which goes into the instruction.
#[derive(Clone, Copy)]
pub struct Displaced {
    pub base: Value,
    constant: i64,
    /// The base may be a little below zero.
    is_signed: bool,
}

impl Displaced {
    /// Splits the index of an `Index` under `root`, where the sum cannot wrap as 32 bits but not as an address.
    pub fn new(module: &Module, body: &Body, root: Value, inst: InstId) -> Displaced {
        let index = body[inst].args[1];
        // Addresses in workgroup memory have 32 bits, and wrap as the indices do.
        let wraps_alike = root.as_global().is_some_and(|id| module.globals[id].space == Space::Workgroup);
        let is_signed = !wraps_alike && body[inst].flags.contains(Flags::IN_BOUNDS);
        let constant = |value| module.as_bits(value).map(|bits| i64::from(bits as i32));
        let split = match body.def_op(index) {
            Some((Op::Add, &[base, addend])) => constant(addend).map(|constant| (base, constant)),
            Some((Op::Sub, &[base, taken])) => constant(taken).map(|constant| (base, -constant)),
            _ => None,
        };
        match split
            .filter(|(base, constant)| base.as_local().is_some() && constant.abs() < LARGEST_DISPLACEMENT)
        {
            Some((base, constant)) if wraps_alike || is_signed => Displaced { base, constant, is_signed },
            _ => Displaced { base: index, constant: 0, is_signed },
        }
    }
}

/// A register, an index, its stride, and whether it is signed.
type Sum = (Operand, Operand, u32, bool);

/// The addresses that the code so far has computed on every path, so that their neighbours need only an offset.
#[derive(Default)]
pub struct Anchors {
    known: FxHashMap<Sum, Operand>,
    order: Vec<Sum>,
}

impl<'a> Emitter<'a, '_> {
    /// Runs `emit` for code that not every path takes.
    pub(super) fn scoped<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.anchors.order.len();
        let result = emit(self);
        for sum in self.anchors.order.drain(mark..) {
            self.anchors.known.remove(&sum);
        }
        result
    }

    /// For the instructions that come in several widths.
    pub(super) fn addresses(&mut self) -> &mut Addresses<'a> {
        self.addresses.get_or_insert_with(|| Addresses::new(self.module, self.func, self.body))
    }

    pub(super) fn pointee(&self, pointer: Value) -> Type {
        self.type_of(pointer).as_pointer().expect("a pointer").1
    }

    pub(super) fn root(&self, id: GlobalId) -> Root {
        self.roots[id].expect("a function is given the globals that it uses")
    }

    pub(super) fn buffer_space(&self, id: GlobalId, is_never_written: bool) -> StateSpace {
        let (global, types) = (&self.module.globals[id], &self.module.types);
        if global.qualifiers.is_coherent() {
            return StateSpace::Coherent { with_host: matches!(global.role, Role::PipeRing(_)) };
        }
        if (global.space.is_writable() || global.qualifiers.aliased) && !is_never_written {
            return StateSpace::Global;
        }
        let stride = types.runtime_array(global.ty).and_then(|(_, array)| types.element(array));
        let sizes = [types.size(global.ty), stride.map_or(0, |(_, stride)| stride.into())];
        StateSpace::ReadOnly {
            has_padding: sizes.iter().all(|size| size.is_multiple_of(WIDEST_ACCESS.into())),
        }
    }

    /// A load or a store, plain or wide, or an atomic. If `guard` is false it does nothing, and gives zero.
    pub(super) fn access(&mut self, id: InstId, guard: Option<Operand>) -> Operands {
        let inst = &self.body[id];
        let (pointer, last) = (inst.args[0], inst.args[inst.args.len() - 1]);
        self.locate(inst.span);
        let (mut address, mut stored) = (self.address(pointer), self.pointee(pointer));
        match inst.op() {
            Some(Op::Atomic(op, ordering)) => {
                return self.atomic(inst, op, ordering, address, guard).into_iter().collect();
            }
            Some(Op::LoadWide | Op::StoreWide) => {
                stored = self.type_of(inst.result().map_or(last, Value::Local));
                (address.align, address.phase) = (self.module.types.size(stored) as u32, 0);
            }
            _ => {}
        }
        if matches!(address.space, StateSpace::ReadOnly { .. }) && self.carried_loads.contains(&id) {
            address.space = StateSpace::Global;
        }
        if inst.result().is_some() {
            return self.load_value(address, stored, guard);
        }
        self.store_value(address, stored, last, guard);
        Operands::new()
    }

    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let path = AccessPath::new(self.module, self.body, pointer);
        let mut address = match path.root {
            Value::Global(id) => self.root(id).address,
            root => self.start_of_local(root.as_local().expect("a variable or a parameter")),
        };
        for step in &path.steps {
            let stride = step.stride(self.module);
            address = match step.selector {
                Selector::Member(member) => address.at(self
                    .module
                    .types
                    .part(step.whole, member)
                    .map_or(0, |(_, offset)| offset.into())),
                Selector::Index(_) => {
                    let index = Displaced::new(self.module, self.body, path.root, step.inst);
                    self.element(address, index, stride).at(index.constant * i64::from(stride))
                }
            };
        }
        if address.offset.abs() > FARTHEST_OFFSET {
            (address.base, address.offset) = (self.flatten(address), 0);
        }
        let is_volatile = match address.space {
            StateSpace::Shared => is_pinned(self.module, self.body, pointer),
            StateSpace::Coherent { .. } => self.module.qualifiers_of(self.body, pointer).volatile,
            _ => false,
        };
        let is_scattered = matches!(address.space, StateSpace::Parameter | StateSpace::Generic);
        Address { align: if is_scattered { 1 } else { address.align }, is_volatile, ..address }
    }

    /// `array + index.base * stride`
    fn element(&mut self, array: Address, index: Displaced, stride: u32) -> Address {
        let register = match self.operand(index.base) {
            Operand::I32(number) if index.is_signed => {
                return array.at(i64::from(number) * i64::from(stride));
            }
            Operand::I32(number) => return array.at(i64::from(number as u32) * i64::from(stride)),
            register => register,
        };
        let sum = (array.base, register, stride, index.is_signed);
        let base = self.anchors.known.get(&sum).copied().unwrap_or_else(|| {
            let base = if index.is_signed {
                let (start, bytes) = (
                    self.code.in_register(array.base),
                    compute!(self, B64, "mul.wide.s32 {register}, {stride}"),
                );
                compute!(self, B64, "add.s64 {start}, {bytes}")
            } else {
                self.advance(array, register, stride).base
            };
            self.anchors.known.insert(sum, base);
            self.anchors.order.push(sum);
            base
        });
        Address { base, ..array.stepping_by(stride) }
    }

    fn start_of_local(&mut self, local: Local) -> Address {
        if let Some((Op::Dereference(referent), &[address])) = self.body.def_op(local.into()) {
            let is_coherent = referent.coherent || referent.volatile;
            let space =
                if is_coherent { StateSpace::Coherent { with_host: false } } else { StateSpace::Global };
            // The address of global memory is the same in the generic space.
            let base = self.operand(address);
            let base = self.code.in_register(base);
            return Address {
                align: u32::from(referent.align).min(WIDEST_ACCESS),
                ..Address::new(space, base)
            };
        }
        let is_variable = self.body[local].def.is_some();
        debug_assert!(!is_variable || matches!(self.body[local].ty.as_pointer(), Some((Space::Function, _))));
        Address::new(if is_variable { StateSpace::Local } else { StateSpace::Generic }, self.values[local][0])
    }

    pub(super) fn array_length(&mut self, pointer: Value) -> Operand {
        match (self.module.types.part_count(self.pointee(pointer)), self.body.root(pointer)) {
            (None, Value::Global(id)) => {
                self.root(id).length.expect("a run-time array has been given its length")
            }
            (count, _) => Operand::I32(count.unwrap_or(0) as i32),
        }
    }

    /// Whether the lowest bits of `address` are zero, so that it is a multiple of `bytes`.
    pub(super) fn alignment_test(&mut self, address: Address, bytes: u32) -> Operand {
        let mut flat = self.flatten(address);
        if address.space != StateSpace::Shared {
            flat = self.half_of(flat, false);
        }
        let low = compute!(self, flat.class(), "and.b32 {flat}, {}", bytes - 1);
        compute!(self, Pred, "setp.eq.b32 {low}, 0")
    }

    /// Whether all of `tests` hold; `None` if there are none.
    pub(super) fn all(&mut self, tests: impl IntoIterator<Item = Operand>) -> Option<Operand> {
        tests.into_iter().reduce(|all, test| compute!(self, Pred, "and.pred {all}, {test}"))
    }
}
