//! `--bounds safe`: a stray write is dropped, and a stray read stays inside its array, vector or matrix.
//!
//! Every write is tested, so that it cannot land on another element. A read of something with a known length is
//! clamped, which needs no branch. A run-time array may be empty, so a read of one is tested too, and gives zero.
//!
//! ```text
//! tile[i] = table[j] + data[k]   becomes   x = table[min(j, 15)] + if k < length(data) { data[k] } else { 0 }
//!                                          if i < 256 { tile[i] = x }
//! ```
//!
//! Needs: no function with a body is passed a pointer with a run-time index, since a test cannot travel with it.
//! `specialize_pointer_parameters` sees to that.

use crate::runtime::words::with_constant;
use kiln_ir::{
    Body, Builder, Exit, Extent, Inst, InstId, Length, Local, MatrixOrder, Module, Op, Rewrite, Role, Scalar,
    SideTable, Space, SparseTable, Type, TypeKind, Value, Values,
};

use super::extent_value;
use super::guard_arithmetic::{ArithmeticGuards, edge_of, guard_op};
use super::guard_texels::guard_texel;
use super::split_wide_accesses::part_by_part;
use crate::analysis::{Ranges, is_addressed};

/// What the target does not guard itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoundsGuards {
    /// Reads of values, variables and workgroup memory. Reads of a known length in a buffer, and all writes of a known
    /// length, are always guarded.
    pub outside_buffers: bool,
    /// Reads of arrays of textures and samplers that have a length.
    pub handle_arrays: bool,
    pub runtime_array_reads: RuntimeReads,
    /// False for a device that drops such a write.
    pub runtime_array_writes: bool,
    /// The operands of a fetch or a size query are clamped, for a device on which a stray one is undefined.
    pub texture_reads: bool,
    /// What a stray fetch gives is replaced by zero.
    pub stray_texels: bool,
    pub texture_writes: bool,
}

/// What a read of a run-time array needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeReads {
    Tested,
    /// The device keeps a read inside its buffer, and binds at least one element. So an index is clamped only if
    /// members come before the array, which a huge one could wrap round to.
    ClampedBehindMembers,
    /// The device keeps a read inside its array.
    Unguarded,
}

impl BoundsGuards {
    pub const ALL: BoundsGuards = BoundsGuards {
        outside_buffers: true,
        handle_arrays: true,
        runtime_array_reads: RuntimeReads::Tested,
        runtime_array_writes: true,
        texture_reads: true,
        stray_texels: true,
        texture_writes: true,
    };
}

pub fn guard_bounds(module: &mut Module, guards: BoundsGuards) {
    guard_bounds_and_arithmetic(module, guards, ArithmeticGuards::default());
}

/// Also does [`guard_arithmetic`](super::guard_arithmetic), in the same walk and from the same ranges. For a
/// target that has the ops which the bounds guards make, and so can expand its ops first.
pub fn guard_bounds_and_arithmetic(module: &mut Module, guards: BoundsGuards, arithmetic: ArithmeticGuards) {
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        // Every pointer that may stray comes from an `Index`.
        let may_need_guard = &mut |inst: &Inst| {
            matches!(inst.op(), Some(Op::Index | Op::ExtractDynamic | Op::Texture(_)))
                || edge_of(module, body, inst).is_some()
        };
        if !body.any(Body::ROOT, may_need_guard) {
            continue;
        }
        let mut guard = Guard {
            guards,
            ranges: Ranges::new(module, func, body),
            uses: pointer_uses(body),
            tests: SparseTable::default(),
            unclamped: SparseTable::default(),
        };
        module.rewrite(func, |b, id| match guard.visit(b, id) {
            Rewrite::Keep => guard_op(b, id, arithmetic, &guard.ranges),
            guarded => guarded,
        });
    }
}

/// What is done through a pointer, or through one to a part of it.
#[derive(Clone, Copy, Default)]
struct Uses {
    reads: bool,
    writes: bool,
    /// A wide access needs to know whether each index is in range, since a clamp would move a part.
    is_wide: bool,
}

fn pointer_uses(body: &Body) -> SideTable<Local, Uses> {
    let mut uses: SideTable<Local, Uses> = body.locals.side_table();
    let mut note = |mut pointer: Value, new: Uses| {
        while let (Value::Local(local), Some((Op::Member(_) | Op::Index, &[base, ..]))) =
            (pointer, body.def_op(pointer))
        {
            uses[local].reads |= new.reads;
            uses[local].writes |= new.writes;
            uses[local].is_wide |= new.is_wide;
            pointer = base;
        }
    };
    body.walk(Body::ROOT, &mut |_, inst| match inst.op() {
        // These reach past their pointer, or into foreign code, so it is both clamped and tested.
        Some(Op::Call(_) | Op::CopyAsync(_) | Op::CoopStore(_)) => {
            inst.args.iter().for_each(|&arg| note(arg, Uses { reads: true, writes: true, is_wide: false }))
        }
        Some(op @ (Op::LoadWide | Op::StoreWide)) => {
            let reads = op == Op::LoadWide;
            inst.args.iter().for_each(|&arg| note(arg, Uses { reads, writes: !reads, is_wide: true }))
        }
        Some(op) => match (op.row().writes, op.row().reads) {
            (Some(operand), _) => {
                note(behind_handle(body, op, inst.args[operand]), Uses { writes: true, ..Uses::default() })
            }
            (None, Some(operand)) => note(inst.args[operand], Uses { reads: true, ..Uses::default() }),
            (None, None) => {}
        },
        None => {}
    });
    uses
}

/// What a texture op writes is chosen by the pointer that its handle was loaded from.
fn behind_handle(body: &Body, op: Op, operand: Value) -> Value {
    match (op, body.def_op(operand)) {
        (Op::Texture(_), Some((Op::Load, &[pointer]))) => pointer,
        _ => operand,
    }
}

/// What must hold for a pointer to be used. `None` where it always does.
#[derive(Clone, Copy, Default)]
struct Tests {
    read: Option<Value>,
    write: Option<Value>,
}

struct Guard {
    guards: BoundsGuards,
    ranges: Ranges,
    uses: SideTable<Local, Uses>,
    tests: SparseTable<Local, Tests>,
    /// For a pointer whose index is clamped, the index that the program gave.
    unclamped: SparseTable<Local, Option<Value>>,
}

impl Guard {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let inst = &b.body[id];
        let (Some(op), Some(&first)) = (inst.op(), inst.args.first()) else { return Rewrite::Keep };
        let condition = match op {
            Op::Member(_) | Op::Index => {
                if self.condition_of(first).is_some() {
                    self.tests[inst.results[0]] = self.tests_of(first);
                }
                if op == Op::Index && !self.ranges.is_in_bounds(id) {
                    self.guard_index(b, id);
                }
                None
            }
            Op::ExtractDynamic if self.guards.outside_buffers && !self.ranges.is_in_bounds(id) => {
                let (index, count) = (inst.args[1], b.module.types.part_count(b.type_of(first)));
                let count = b.u32(count.unwrap_or(1));
                b.body[id].args[1] = clamp(b, index, count);
                None
            }
            Op::CoopLoad(_) | Op::CoopStore(_)
                if inst.args.iter().any(|&arg| is_addressed(b.module, &b.body, arg)) =>
            {
                None
            }
            Op::CoopLoad(order) => {
                let (stride, matrix) = (inst.args[1], b.body[inst.results[0]].ty);
                Some(self.matrix_fits(b, first, stride, matrix, order))
            }
            Op::CoopStore(order) => {
                let (pointer, stride) = (inst.args[1], inst.args[2]);
                Some(self.matrix_fits(b, pointer, stride, b.type_of(first), order))
            }
            Op::CopyAsync(count) => return self.guard_copy(b, id, count),
            Op::LoadWide | Op::StoreWide => return self.guard_wide(b, id),
            Op::Call(_) => return self.guard_call(b, id),
            Op::Texture(texture_op) => {
                let handle = op.row().writes.map(|_| behind_handle(&b.body, op, first));
                let is_chosen = handle.and_then(|pointer| self.tests_of(pointer).write);
                return guard_texel(b, id, texture_op, self.guards, is_chosen);
            }
            _ => match (op.row().writes, op.row().reads) {
                (Some(operand), _) => self.tests_of(inst.args[operand]).write,
                (None, Some(operand)) => self.tests_of(inst.args[operand]).read,
                (None, None) => None,
            },
        };
        condition.map_or(Rewrite::Keep, |condition| run_if(b, id, condition))
    }

    fn tests_of(&self, pointer: Value) -> Tests {
        pointer.as_local().map_or(Tests::default(), |local| self.tests[local])
    }

    /// The strictest test of `pointer` that has been made.
    fn condition_of(&self, pointer: Value) -> Option<Value> {
        let tests = self.tests_of(pointer);
        tests.write.or(tests.read)
    }

    fn guard_index(&mut self, b: &mut Builder, id: InstId) {
        let (array, index, result) = (b.body[id].args[0], b.body[id].args[1], b.body[id].results[0]);
        let is_runtime =
            matches!(b.module.types.kind(b.pointee(array)), TypeKind::Array { length: Length::Runtime, .. });
        let Some((space, _)) = b.type_of(array).as_pointer() else { return };
        let uses = self.uses[result];
        let picks_buffer = b.module.types.contents(b.pointee(array)).buffer_array;
        // Only the host knows the length of an open array of handles or of buffers, or of one at an address.
        if is_runtime && (picks_buffer || space == Space::Addressed || !space.is_buffer()) {
            return;
        }
        let tests_reads = is_runtime && uses.reads && self.guards.runtime_array_reads == RuntimeReads::Tested;
        let tests_writes = uses.is_wide
            || uses.writes
                && (space.is_writable() || space == Space::Handle)
                && (!is_runtime || self.guards.runtime_array_writes);
        let clamps = if picks_buffer {
            // The test of a write may ask for the length of an array in this buffer.
            true
        } else if is_runtime {
            uses.reads
                && self.guards.runtime_array_reads == RuntimeReads::ClampedBehindMembers
                && lets_reads_leave_array(b.module, b.body.root(array))
        } else {
            let is_guarded = match space {
                Space::Handle => self.guards.handle_arrays,
                _ => space.is_buffer() || self.guards.outside_buffers,
            };
            // Targets refuse a constant index that is out of range, even where it is never used.
            is_guarded && (uses.reads || index.as_const().is_some())
        };
        if !(tests_reads || tests_writes || clamps) {
            return;
        }
        let length = length_of(b, array);
        if tests_reads || tests_writes {
            let index = as_unsigned(b, index);
            let in_range = b.op(Op::Lt, &[index, length]);
            let tests = &mut self.tests[result];
            if tests_reads {
                tests.read = Some(both(b, tests.read, in_range));
            }
            if tests_writes {
                tests.write = Some(both(b, tests.write, in_range));
            }
        }
        if clamps {
            self.unclamped[result] = Some(index);
            b.body[id].args[1] = clamp(b, index, length);
        }
    }

    /// A wide access with a stray part goes part by part, so that the others still happen.
    fn guard_wide(&self, b: &mut Builder, id: InstId) -> Rewrite {
        let Inst { args, results, .. } = b.body[id].clone();
        let mut tests: Values = args.iter().filter_map(|&arg| self.tests_of(arg).write).collect();
        tests.dedup();
        // Neighbouring elements of one array are in range if the first and the last are.
        let array_of =
            |&arg: &Value| b.body.def_op(arg).filter(|(op, _)| *op == Op::Index).map(|(_, args)| args[0]);
        let pointers = &args[..args.len() - usize::from(results.is_empty())];
        if let [first, _, .., last] = tests[..]
            && tests.len() == pointers.len()
            && pointers
                .iter()
                .all(|pointer| array_of(pointer).is_some() && array_of(pointer) == array_of(&args[0]))
        {
            tests = Values::from_slice(&[first, last]);
        }
        let Some(all_fit) = tests.iter().copied().reduce(|all, test| b.op(Op::And, &[all, test])) else {
            return Rewrite::Keep;
        };
        let ty = results.first().map(|&result| b.body[result].ty);
        let one_by_one = |b: &mut Builder| {
            let whole = part_by_part(b, &args, ty, |b, op, operands| {
                let tests = self.tests_of(operands[0]);
                let Some(fits) = (if op == Op::Load { tests.read } else { tests.write }) else {
                    return b.emit(op, operands, None);
                };
                let zero = (op == Op::Load).then(|| b.zero(b.pointee(operands[0])));
                let access = |b: &mut Builder| Exit::yielding(b.emit(op, operands, None).as_slice());
                b.if_else(fits, access, |_| Exit::yielding(zero.as_slice())).first().copied()
            });
            Exit::yielding(whole.as_slice())
        };
        Rewrite::ReplaceAll(b.if_else(all_fit, |b| Exit::Yield(repeat_op(b, id)), one_by_one))
    }

    /// An import is given a copy of a stray part of a variable, which then does not come back. Other memory
    /// cannot be copied, so there the call is what is dropped.
    fn guard_call(&self, b: &mut Builder, id: InstId) -> Rewrite {
        let (mut copies, mut condition) = (Vec::new(), None);
        for (position, pointer) in b.body[id].args.clone().into_iter().enumerate() {
            let Some(in_range) = self.condition_of(pointer) else { continue };
            match b.type_of(pointer).as_pointer() {
                Some((Space::Function, stored)) if b.module.types.is_data(b.module.types.plain(stored)) => {
                    let value = b.load(pointer);
                    let copy = b.var(stored, Some(value));
                    b.body[id].args[position] = copy;
                    copies.push((pointer, copy, in_range));
                }
                _ => condition = Some(both(b, condition, in_range)),
            }
        }
        if copies.is_empty() && condition.is_none() {
            return Rewrite::Keep;
        }
        let call = match condition {
            Some(condition) => run_if(b, id, condition),
            None => Rewrite::ReplaceAll(repeat_op(b, id)),
        };
        for (pointer, copy, in_range) in copies {
            b.if_then(in_range, |b| {
                let value = b.load(copy);
                b.store(pointer, value);
                Exit::DONE
            });
        }
        call
    }

    /// The array that `element` is in, and its index there as the program gave it.
    fn position(&self, b: &mut Builder, element: Value) -> (Value, Value) {
        let (Some(local), Some((Op::Index, &[array, index]))) = (element.as_local(), b.body.def_op(element))
        else {
            unreachable!("the verifier checks that this pointer comes from `Index`")
        };
        (array, as_unsigned(b, self.unclamped[local].unwrap_or(index)))
    }

    /// Whether `count` elements from `element` on are in its array, and if so how many more follow them.
    fn run_fits(&self, b: &mut Builder, element: Value, count: Value) -> (Value, Value) {
        let (array, index) = self.position(b, element);
        let length = length_of(b, array);
        let last_start = b.op(Op::Sub, &[length, count]);
        let mut fits = b.op(Op::Le, &[index, last_start]);
        let is_long_enough = b.op(Op::Le, &[count, length]);
        for condition in [Some(is_long_enough), self.condition_of(array)].into_iter().flatten() {
            fits = b.op(Op::And, &[fits, condition]);
        }
        (fits, b.op(Op::Sub, &[last_start, index]))
    }

    fn matrix_fits(
        &self,
        b: &mut Builder,
        element: Value,
        stride: Value,
        ty: Type,
        order: MatrixOrder,
    ) -> Value {
        let TypeKind::CoopMatrix(matrix) = b.module.types.kind(ty) else {
            unreachable!("the verifier checks that this is a cooperative matrix")
        };
        let [lines, line_length] = matrix.lines(order).map(|extent| extent_value(b, extent));
        // An array of another type holds the same bytes.
        let element_size = b.module.types.size(b.pointee(element)) as u32;
        let bytes = with_constant(b, Op::Mul, line_length, matrix.scalar.bytes());
        let bytes = with_constant(b, Op::Add, bytes, element_size - 1);
        let line_length = with_constant(b, Op::Div, bytes, element_size);
        let (first_fits, room) = self.run_fits(b, element, line_length);
        let steps = with_constant(b, Op::Sub, lines, 1);
        if b.module.is_zero(steps) {
            return first_fits;
        }
        // Dividing the room cannot overflow, as multiplying the stride could.
        let longest_stride = b.op(Op::Div, &[room, steps]);
        let mut rest_fit = b.op(Op::Le, &[stride, longest_stride]);
        if steps.as_const().is_none() {
            let is_one_line = b.with_number(Op::Eq, steps, 0.0);
            rest_fit = b.op(Op::Or, &[rest_fit, is_one_line]);
        }
        b.op(Op::And, &[first_fits, rest_fit])
    }

    /// A copy that runs off either array goes an element at a time, so that those in range still arrive.
    fn guard_copy(&self, b: &mut Builder, id: InstId, count: u32) -> Rewrite {
        let (to, from) = (b.body[id].args[0], b.body[id].args[1]);
        let length = b.u32(count);
        let fits = [to, from].map(|end| self.run_fits(b, end, length).0);
        let both_fit = b.op(Op::And, &fits);
        let whole = b.region(|b| {
            b.append(id);
            Exit::DONE
        });
        let piecemeal = b.region(|b| {
            let (start, end, step) = (b.u32(0), b.u32(count), b.u32(1));
            b.for_range(start, end, step, |b, offset| {
                let (can_read, from) = self.element_after(b, from, offset);
                let zero = b.zero(b.module.types.plain(b.pointee(from)));
                let value =
                    b.if_else(can_read, |b| Exit::yielding(&[b.load(from)]), |_| Exit::yielding(&[zero]));
                let (can_write, to) = self.element_after(b, to, offset);
                b.if_then(can_write, |b| {
                    b.store(to, value[0]);
                    Exit::DONE
                });
            });
            Exit::DONE
        });
        b.push_if(both_fit, whole, piecemeal);
        Rewrite::Remove
    }

    /// Whether the element `offset` after `element` is in range, and a pointer to it.
    fn element_after(&self, b: &mut Builder, element: Value, offset: Value) -> (Value, Value) {
        let (array, index) = self.position(b, element);
        let (index, length) = (b.op(Op::Add, &[index, offset]), length_of(b, array));
        let in_range = b.op(Op::Lt, &[index, length]);
        (both(b, self.condition_of(array), in_range), b.index(array, index))
    }
}

/// Kiln's own buffers do not count, since they are only indexed within their bounds.
fn lets_reads_leave_array(module: &Module, root: Value) -> bool {
    let Value::Global(id) = root else { return false };
    let global = &module.globals[id];
    // Held as words, each of which is kept in the buffer by itself, it would mix its elements.
    let may_be_words = global.qualifiers.view || module.types.contents(global.ty).has_narrow();
    let runtime_array = module.types.runtime_array(module.types.one_buffer(global.ty));
    matches!(global.role, Role::Declared | Role::Parameters)
        && runtime_array.is_some_and(|(offset, _)| offset > 0 || may_be_words)
}

/// Runs an op only if `condition` holds; its result is otherwise zero.
pub(super) fn run_if(b: &mut Builder, id: InstId, condition: Value) -> Rewrite {
    let ty = b.body[id].result().map(|result| b.body[result].ty);
    Rewrite::ReplaceAll(b.if_else(
        condition,
        |b| Exit::Yield(repeat_op(b, id)),
        |b| Exit::Yield(ty.map(|ty| b.zero(ty)).into_iter().collect()),
    ))
}

/// Appends the op `id` anew, with all its flags.
pub(super) fn repeat_op(b: &mut Builder, id: InstId) -> Values {
    let inst = b.body[id].clone();
    let ty = inst.result().map(|result| b.body[result].ty);
    let inherited = std::mem::replace(&mut b.flags, inst.flags);
    let results = b.push(inst.kind, inst.args, ty.as_slice());
    b.flags = inherited;
    results
}

pub(super) fn both(b: &mut Builder, first: Option<Value>, second: Value) -> Value {
    first.map_or(second, |first| b.op(Op::And, &[first, second]))
}

/// How many parts the array, matrix or vector behind `pointer` has.
fn length_of(b: &mut Builder, pointer: Value) -> Value {
    let ty = b.pointee(pointer);
    match (b.module.types.part_count(ty), b.module.types.kind(ty)) {
        (Some(count), _) => b.u32(count),
        (_, TypeKind::Array { length: Length::Override(id), .. }) => extent_value(b, Extent::Override(id)),
        _ => b.op(Op::ArrayLength, &[pointer]),
    }
}

/// A negative index becomes a huge one, so that one comparison covers both ends.
pub(super) fn as_unsigned(b: &mut Builder, index: Value) -> Value {
    let ty = b.type_of(index).with_scalar(Scalar::U32);
    match b.module.as_splat_bits(index) {
        Some(bits) => b.bits(ty, bits),
        None => b.bitcast(index, ty),
    }
}

/// An index below `length`: `index` itself, if it is.
fn clamp(b: &mut Builder, index: Value, length: Value) -> Value {
    match (b.module.as_bits(index), b.module.as_bits(length)) {
        (Some(index), Some(length)) => b.bits(Type::U32, index.min(length - 1)),
        (_, Some(length)) => {
            let operands = [as_unsigned(b, index), b.bits(Type::U32, length - 1)];
            b.op(Op::Min, &operands)
        }
        _ => clamp_below(b, index, length),
    }
}

pub(super) fn clamp_below(b: &mut Builder, index: Value, limit: Value) -> Value {
    let one = b.bits(b.type_of(limit), 1);
    let operands = [as_unsigned(b, index), b.op(Op::Sub, &[limit, one])];
    b.op(Op::Min, &operands)
}
