//! From a pointer to its address, and to the test that `--bounds safe` asks for.

use kiln_ir::{GlobalId, Local, Role, Space, Type, Value};

use rustc_hash::FxHashMap;

use super::Emitter;
use super::memory::{Address, StateSpace};
use crate::analysis::{Path, WIDEST_ACCESS, is_pinned};
use crate::code::Class::Pred;
use crate::code::{Operand, compute};

/// An instruction's own offset has 24 bits; any that is far beyond goes into the register.
const FARTHEST_OFFSET: i64 = 1 << 30;

/// Where a global is.
#[derive(Clone, Copy)]
pub struct Root {
    pub address: Address,
    /// The number of elements in its run-time array.
    pub length: Option<Operand>,
}

/// The addresses that the code so far has computed on every path, so that their neighbours need only an offset.
#[derive(Default)]
pub struct Anchors {
    /// For each window, an address and the offset of its place.
    known: FxHashMap<usize, (Address, i64)>,
    order: Vec<usize>,
}

impl Emitter<'_, '_> {
    /// Runs `emit` for code that not every path takes.
    pub(super) fn scoped<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.anchors.order.len();
        let result = emit(self);
        for window in self.anchors.order.drain(mark..) {
            self.anchors.known.remove(&window);
        }
        result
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

    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let place = self.addresses.place(pointer);
        let mut address = match self.anchors.known.get(&place.window) {
            Some(&(anchor, offset)) if place.offset.abs_diff(offset) < FARTHEST_OFFSET as u64 => {
                anchor.at(place.offset - offset)
            }
            known => {
                let is_new = known.is_none();
                let address = self.follow(&self.addresses.path(pointer));
                if is_new {
                    self.anchors.known.insert(place.window, (address, place.offset));
                    self.anchors.order.push(place.window);
                }
                address
            }
        };
        if address.offset.abs() > FARTHEST_OFFSET {
            (address.base, address.offset) = (self.flatten(address), 0);
        }
        let is_scattered = matches!(address.space, StateSpace::Parameter | StateSpace::Generic);
        let align = if is_scattered { 1 } else { 1 << place.alignment.proven.min(4) };
        let is_volatile = match address.space {
            StateSpace::Shared => is_pinned(self.module, self.body, pointer),
            StateSpace::Coherent { .. } => self.module.qualifiers_of(self.body, pointer).volatile,
            _ => false,
        };
        Address { align, phase: place.offset as u32, is_volatile, ..address }
    }

    fn follow(&mut self, path: &Path) -> Address {
        let start = match path.root {
            Value::Global(id) => self.root(id).address,
            root => self.start_of_local(root.as_local().expect("a variable or a parameter")),
        };
        path.steps.iter().fold(start.at(path.offset), |address, step| match self.operand(step.index) {
            Operand::I32(index) => address.at(i64::from(index as u32) * i64::from(step.stride)),
            index => self.advance(address, index, step.stride),
        })
    }

    fn start_of_local(&self, local: Local) -> Address {
        let is_variable = self.body[local].def.is_some();
        debug_assert!(!is_variable || matches!(self.body[local].ty.as_pointer(), Some((Space::Function, _))));
        Address::new(if is_variable { StateSpace::Local } else { StateSpace::Generic }, self.values[local][0])
    }

    /// The buffer and the index of an access that may lie beyond a run-time array, if that is to be tested.
    pub(super) fn doubtful_index(&self, pointer: Value) -> Option<(GlobalId, Value)> {
        if !self.unit.settings.checks_bounds {
            return None;
        }
        let path = self.addresses.path(pointer);
        let (Value::Global(id), step) = (path.root, path.steps.first()?) else { return None };
        let is_proven = self.addresses.forms.ranges.is_in_bounds(step.in_runtime_array?);
        (!is_proven).then_some((id, step.index))
    }

    /// Whether `pointer` may be used; `None` if it always may.
    pub(super) fn bounds_test(&mut self, pointer: Value) -> Option<Operand> {
        let (id, index) = self.doubtful_index(pointer)?;
        let (length, index) = (self.root(id).length?, self.operand(index));
        Some(compute!(self, Pred, "setp.lt.u32 {index}, {length}"))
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
