//! `--bounds safe`: keeps every access inside its array, vector, matrix or texture.
//!
//! An index into something of a known length is clamped. A run-time array may be empty, so each access to
//! one is tested instead: a stray read gives zero, and a stray write is dropped.
//!
//! ```text
//! tile[i] = data[j]   becomes   tile[min(i, 255)] = if j < length(data) { data[j] } else { 0 }
//! ```
//!
//! Needs: if pointers into run-time arrays are passed to functions, those arrays are not empty, since such a
//! pointer is clamped. `specialize_pointer_parameters` removes them.

use kiln_ir::{
    Body, Builder, Dimension, Exit, Extent, InstId, Length, Local, MatrixOrder, Module, Op, Rewrite, Scalar,
    SideTable, TextureArgs, TextureOp, Type, TypeKind, Value,
};

use super::extent_value;
use super::guard_arithmetic::{ArithmeticGuards, guard_op};
use crate::analysis::Ranges;

/// What the target does not guard itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoundsGuards {
    /// Values, variables, workgroup memory and arrays of handles. Buffers are always guarded.
    pub outside_buffers: bool,
    /// False for a device that keeps each access inside its buffer.
    pub runtime_arrays: bool,
    pub texture_reads: bool,
    pub texture_writes: bool,
}

impl BoundsGuards {
    pub const ALL: BoundsGuards = BoundsGuards {
        outside_buffers: true,
        runtime_arrays: true,
        texture_reads: true,
        texture_writes: true,
    };
}

pub fn guard_bounds(module: &mut Module, guards: BoundsGuards) {
    guard_bounds_and_arithmetic(module, guards, ArithmeticGuards::default());
}

/// Also does [`guard_arithmetic`](super::guard_arithmetic), in the same walk and from the same ranges. For a
/// target that has the ops which the bounds guards make, and so can expand its ops first.
pub fn guard_bounds_and_arithmetic(module: &mut Module, guards: BoundsGuards, arithmetic: ArithmeticGuards) {
    let may_call = module.has_callable_functions();
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let mut guard = Guard {
            guards,
            ranges: Ranges::new(module, func, body),
            is_passed: if may_call { passed_pointers(body) } else { SideTable::default() },
            in_range: SideTable::default(),
            unclamped: SideTable::default(),
        };
        module.rewrite(func, |b, id| match guard.visit(b, id) {
            Rewrite::Keep => guard_op(b, id, arithmetic, &guard.ranges),
            guarded => guarded,
        });
    }
}

/// The pointers that reach a call, themselves or through a part.
fn passed_pointers(body: &Body) -> SideTable<Local, bool> {
    let mut is_passed = SideTable::default();
    body.walk(Body::ROOT, &mut |_, inst| {
        for mut pointer in inst.args.iter().copied().filter(|_| matches!(inst.op(), Some(Op::Call(_)))) {
            while let (Value::Local(local), Some((Op::Member(_) | Op::Index, &[base, ..]))) =
                (pointer, body.def_op(pointer))
            {
                is_passed[local] = true;
                pointer = base;
            }
        }
    });
    is_passed
}

struct Guard {
    guards: BoundsGuards,
    ranges: Ranges,
    is_passed: SideTable<Local, bool>,
    /// For a pointer into a run-time array, whether it may be used.
    in_range: SideTable<Local, Option<Value>>,
    /// For a pointer whose index is clamped, the index that the program gave.
    unclamped: SideTable<Local, Option<Value>>,
}

impl Guard {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let inst = &b.body[id];
        let (Some(op), Some(&first)) = (inst.op(), inst.args.first()) else { return Rewrite::Keep };
        let condition = match op {
            Op::Member(_) | Op::Index => {
                self.in_range[inst.results[0]] = self.condition_of(first);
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
            Op::Load | Op::Store | Op::Atomic(..) => self.condition_of(first),
            Op::CoopLoad(order) => {
                let (stride, matrix) = (inst.args[1], b.body[inst.results[0]].ty);
                Some(self.matrix_fits(b, first, stride, matrix, order))
            }
            Op::CoopStore(order) => {
                let (pointer, stride) = (inst.args[1], inst.args[2]);
                Some(self.matrix_fits(b, pointer, stride, b.type_of(first), order))
            }
            Op::CopyAsync(count) => return self.guard_copy(b, id, count),
            Op::Texture(op) => self.guard_texture(b, id, op),
            _ => None,
        };
        condition.map_or(Rewrite::Keep, |condition| run_if(b, id, condition))
    }

    fn condition_of(&self, pointer: Value) -> Option<Value> {
        self.in_range[pointer.as_local()?]
    }

    fn guard_index(&mut self, b: &mut Builder, id: InstId) {
        let (array, index, result) = (b.body[id].args[0], b.body[id].args[1], b.body[id].results[0]);
        let is_runtime =
            matches!(b.module.types.kind(b.pointee(array)), TypeKind::Array { length: Length::Runtime, .. });
        let is_buffer = b.type_of(array).as_pointer().is_some_and(|(space, _)| space.is_buffer());
        // Only the host knows the length of an open array of handles.
        let is_guarded = if is_runtime {
            is_buffer && self.guards.runtime_arrays
        } else {
            is_buffer || self.guards.outside_buffers
        };
        if !is_guarded {
            return;
        }
        let length = length_of(b, array);
        if is_runtime && !self.is_passed[result] {
            let index = as_unsigned(b, index);
            self.in_range[result] = Some(b.op(Op::Lt, &[index, length]));
        } else {
            self.unclamped[result] = Some(index);
            b.body[id].args[1] = clamp(b, index, length);
        }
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
    fn run_fits(&self, b: &mut Builder, element: Value, count: u32) -> (Value, Value) {
        let (array, index) = self.position(b, element);
        let (length, count) = (length_of(b, array), b.u32(count));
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
        let (lines, line_length) = match order {
            MatrixOrder::RowMajor => (matrix.rows, matrix.columns),
            MatrixOrder::ColumnMajor => (matrix.columns, matrix.rows),
        };
        let (first_fits, room) = self.run_fits(b, element, line_length.into());
        if lines <= 1 {
            return first_fits;
        }
        // Dividing the room cannot overflow, as multiplying the stride could.
        let steps = b.u32(u32::from(lines) - 1);
        let longest_stride = b.op(Op::Div, &[room, steps]);
        let rest_fit = b.op(Op::Le, &[stride, longest_stride]);
        b.op(Op::And, &[first_fits, rest_fit])
    }

    /// A copy that runs off either array goes an element at a time, so that those in range still arrive.
    fn guard_copy(&self, b: &mut Builder, id: InstId, count: u32) -> Rewrite {
        let (to, from) = (b.body[id].args[0], b.body[id].args[1]);
        let fits = [to, from].map(|end| self.run_fits(b, end, count).0);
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
        let in_range = self.condition_of(array).map_or(in_range, |outer| b.op(Op::And, &[outer, in_range]));
        (in_range, b.index(array, index))
    }

    /// Clamps the operands of a read, and gives the condition for a write.
    fn guard_texture(&self, b: &mut Builder, id: InstId, op: TextureOp) -> Option<Value> {
        let is_guarded = match op {
            TextureOp::Fetch | TextureOp::Size => self.guards.texture_reads,
            TextureOp::Write => self.guards.texture_writes,
            _ => false,
        };
        let ty = b.type_of(b.body[id].args[0]);
        let texture = b.module.types.as_texture(ty).filter(|_| is_guarded)?;
        let mut args = TextureArgs::decode(op, b.module.types.kind(ty), &b.body[id].args)?;
        let whole = TextureArgs::new(args.texture);
        if let Some(level) = args.level.filter(|&level| !b.module.is_zero(level)) {
            let count =
                b.texture(if texture.multisampled { TextureOp::Samples } else { TextureOp::Levels }, &whole)?;
            args.level = Some(clamp_below(b, level, count));
        }
        let mut limits = Vec::new();
        if let Some(coordinate) = &mut args.coordinate {
            let level = args.level.filter(|_| texture.has_levels());
            let mut size = b.texture(TextureOp::Size, &TextureArgs { level, ..whole })?;
            if texture.dimension == Dimension::Cube {
                let lanes = [b.extract(size, 0), b.extract(size, 1), b.u32(6)];
                size = b.construct(Type::vector(Scalar::U32, 3), &lanes);
            }
            limits.push((coordinate, size));
        }
        if let Some(layer) = &mut args.layer {
            limits.push((layer, b.texture(TextureOp::Layers, &whole)?));
        }
        if op == TextureOp::Write {
            let tests: Vec<Value> =
                limits.into_iter().map(|(index, limit)| all_below(b, *index, limit)).collect();
            return tests.into_iter().reduce(|left, right| b.op(Op::And, &[left, right]));
        }
        for (index, limit) in limits {
            *index = clamp_below(b, *index, limit);
        }
        b.body[id].args = args.encode();
        None
    }
}

/// Runs an op only if `condition` holds; its result is otherwise zero.
fn run_if(b: &mut Builder, id: InstId, condition: Value) -> Rewrite {
    let inst = b.body[id].clone();
    let ty = inst.result().map(|result| b.body[result].ty);
    Rewrite::ReplaceAll(b.if_else(
        condition,
        |b| Exit::Yield(b.push(inst.kind, inst.args, ty.as_slice())),
        |b| Exit::Yield(ty.map(|ty| b.zero(ty)).into_iter().collect()),
    ))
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
fn as_unsigned(b: &mut Builder, index: Value) -> Value {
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

fn clamp_below(b: &mut Builder, index: Value, limit: Value) -> Value {
    let one = b.bits(b.type_of(limit), 1);
    let operands = [as_unsigned(b, index), b.op(Op::Sub, &[limit, one])];
    b.op(Op::Min, &operands)
}

fn all_below(b: &mut Builder, index: Value, limit: Value) -> Value {
    let index = as_unsigned(b, index);
    let lanes = b.op(Op::Lt, &[index, limit]);
    if b.type_of(lanes).is_vector() { b.op(Op::All, &[lanes]) } else { lanes }
}
