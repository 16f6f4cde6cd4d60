//! The functions on memory: lengths, atomics, barriers and wgpu's cooperative matrices.

use kiln_build::Checked;
use kiln_ir::{AtomicOp, Length, Op, Ordering, Scalar, Scope, Space, Stage, Value, Values};

use super::Call;
use crate::errors::{Fault, Result};
use crate::lower::placement::Parts;
use crate::lower::{Code, Operand, Phase, Reference};
use crate::predeclared::Builtin;
use crate::syntax::Lane;
use crate::types::Ty;

impl Code<'_> {
    pub(super) fn on_memory(
        &mut self,
        builtin: Builtin,
        template: Option<Ty>,
        call: &mut Call,
    ) -> Result<Option<Operand>> {
        let (span, place) = (call.span, call.args.first().and_then(|&first| self.pointee(first)));
        self.b.span = span;
        Ok(Some(match builtin {
            Builtin::Atomic(op) => return self.atomic(op, place, call),
            Builtin::Barrier(barrier) => {
                self.exactly(call, &[])?;
                if barrier.scope == Scope::Workgroup {
                    self.restrict(call.name, span, &[Stage::Compute]);
                }
                self.b.effect(Op::Barrier(barrier), &[]);
                return Ok(None);
            }
            Builtin::ArrayLength => match (place, call.args.len()) {
                (Some(Reference { pointer, .. }), 1)
                    if self.b.module.types.contents(self.b.type_of(pointer)).buffer_array =>
                {
                    return Err(self.cannot_take(call, "an array in one buffer, as in `&buffers[0].values`"));
                }
                (Some(Reference { pointer, ty: Ty::Array(id), .. }), 1)
                    if self.tables.types[id].length == Length::Runtime =>
                {
                    let view = self.is_view(pointer).then(|| self.view(pointer));
                    let value = match view {
                        Some(view) => self.view_length(view, Ty::Array(id)),
                        None => self.b.op(Op::ArrayLength, &[pointer]),
                    };
                    Operand { ty: Ty::U32, value, phase: Phase::Runtime, span }
                }
                _ => {
                    return Err(
                        self.cannot_take(call, "a pointer to an array without a length, as in `&values`")
                    );
                }
            },
            Builtin::WorkgroupUniformLoad => {
                let (Some(place @ Reference { pointer, ty, space: Space::Workgroup, .. }), 1) =
                    (place, call.args.len())
                else {
                    return Err(self.cannot_take(call, "a pointer into workgroup memory"));
                };
                let allowed = Parts { atomics: !self.messages.is_strict, ..Parts::NONE };
                self.refuse_parts(ty.loaded(), allowed, "what `workgroupUniformLoad` loads", span)?;
                self.restrict(call.name, span, &[Stage::Compute]);
                match self.is_view(pointer) {
                    true => self.load_view(place, Op::WorkgroupUniformLoad, span),
                    false => self.run(Op::WorkgroupUniformLoad, &[pointer], ty.loaded(), span),
                }
            }
            _ => return self.cooperate(builtin, template, call),
        }))
    }

    fn atomic(
        &mut self,
        mut op: AtomicOp,
        place: Option<Reference>,
        call: &mut Call,
    ) -> Result<Option<Operand>> {
        use AtomicOp::*;
        let Some(Reference { ty: Ty::Atomic(scalar), space, .. }) = place else {
            return Err(self.cannot_take(call, "a pointer to an atomic first, as in `&counter`"));
        };
        let (ty, span) = (Lane::Of(scalar).ty(), call.span);
        let operands = if op == Load { 0 } else { 1 + usize::from(op == CompareExchange) };
        self.exactly(call, &[call.args[0].ty, ty, ty][..=operands])?;
        if op != Load && !space.is_writable() {
            let error = error!(INVALID, span, "`{}` writes, but this buffer is read-only", call.name);
            return Err(error.help("declare it `var<storage, read_write>`").into());
        }
        let mut args: Values = call.args.iter().map(|arg| arg.value).collect();
        match (scalar, op) {
            (Scalar::F32, Sub) => (op, args[1]) = (Add, self.run(Op::Neg, &args[1..], ty, span).value),
            (Scalar::F32, Min | Max | And | Or | Xor | CompareExchange) => {
                return Err(self.cannot_take(call, "an atomic integer"));
            }
            _ => {}
        }
        if op == Store {
            self.b.effect(Op::Atomic(op, Ordering::Relaxed), &args);
            return Ok(None);
        }
        let old = self.run(Op::Atomic(op, Ordering::Relaxed), &args, ty, span);
        if op != CompareExchange {
            return Ok(Some(old));
        }
        let exchanged = self.run(Op::Eq, &[old.value, args[1]], Ty::BOOL, span);
        let result = self.tables.types.result_of(self.b.module, "atomic_compare_exchange", ty);
        self.compose(result, &[old, exchanged], span).map(Some)
    }

    /// The IR has the rules for shapes and scalars.
    fn cooperate(&mut self, builtin: Builtin, template: Option<Ty>, call: &Call) -> Result<Option<Operand>> {
        let (op, args, ty) = match (builtin, template, &call.args[..]) {
            (Builtin::CoopLoad(order), Some(ty), place) if let Some(place) = self.strided(ty, place)? => {
                (Op::CoopLoad(order), place.to_vec(), Some(ty))
            }
            (Builtin::CoopStore(order), _, [matrix, place @ ..])
                if let Some([element, stride]) = self.strided(matrix.ty, place)? =>
            {
                (Op::CoopStore(order), vec![matrix.value, element, stride], None)
            }
            (Builtin::CoopMultiplyAdd, _, [a, b, sum]) => {
                (Op::CoopMultiplyAdd, vec![a.value, b.value, sum.value], Some(sum.ty))
            }
            _ => return Err(self.cannot_cooperate(builtin, call)),
        };
        let ir = ty.map(|ty| self.ir(ty));
        self.b.span = call.span;
        let value = self.b.run(op, &args, ir).map_err(|_| self.cannot_cooperate(builtin, call))?;
        Ok(value.zip(ty).map(|(value, ty)| Operand { ty, value, phase: Phase::Runtime, span: call.span }))
    }

    fn cannot_cooperate(&self, builtin: Builtin, call: &Call) -> Fault {
        self.cannot_take(
            call,
            match builtin {
                Builtin::CoopLoad(_) => {
                    "a pointer to an array's element of the matrix's scalar, and optionally a stride"
                }
                Builtin::CoopStore(_) => {
                    "a cooperative matrix, a pointer to an array's element, and optionally a stride"
                }
                _ => "cooperative matrices of the roles `A`, `B` and `C`, and of one size",
            },
        )
    }

    /// The first element and the stride of a load or a store of `matrix`. Without a stride its rows lie side by side.
    fn strided(&mut self, matrix: Ty, args: &[Operand]) -> Result<Option<[Value; 2]>> {
        Ok(match (matrix, args) {
            (Ty::CoopMatrix(shape), [element]) => Some([element.value, self.b.u32(shape.columns.into())]),
            (Ty::CoopMatrix(_), &[element, stride]) => {
                let stride = self.as_index(stride, "a stride")?;
                Some([element.value, self.cast(stride, Lane::U32, stride.span)?.value])
            }
            _ => None,
        })
    }
}
