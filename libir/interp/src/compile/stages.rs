//! What only vertex and fragment stages need: varyings and derivatives.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::eval::{Kernel, Machine};
use kiln_ir::{
    Axis, Body, Builtin, Diagnostic, FuncId, Location, Name, Op, Output, Precision, Scalar, Stage, Type,
};

use super::{Compiled, Compiler};
use crate::nans::Cause;
use crate::program::{Instr, Reg, Varying};

impl Compiler<'_> {
    /// Notes how the invocations of a stage depend on each other, and refuses what only a kernel can do.
    pub(super) fn survey_stage(&mut self, entry: FuncId) -> Compiled {
        let module = self.module;
        let (program, mut misfit) = (&mut self.program, None);
        let functions = module.callees_first([entry]);
        for body in functions.into_iter().filter_map(|id| module.functions[id].body.as_ref()) {
            body.walk(Body::ROOT, &mut |_, inst| match inst.op() {
                Some(Op::PipeWrite(_) | Op::PipeRead(_) | Op::PipeTryWrite(_) | Op::PipeTryRead(_)) => {
                    misfit.get_or_insert(("a pipe", inst.span));
                }
                Some(Op::CoopLoad(_) | Op::CoopStore(_) | Op::CoopMultiplyAdd) => {
                    misfit.get_or_insert(("a cooperative matrix", inst.span));
                }
                Some(Op::QuadBroadcast | Op::QuadSwapX | Op::QuadSwapY | Op::QuadSwapDiagonal) => {
                    program.has_quads |= program.stage == Stage::Fragment;
                }
                Some(Op::Builtin(Builtin::SubgroupSize | Builtin::SubgroupInvocationIndex)) => {
                    program.sees_subgroups = true;
                }
                None | Some(Op::Call(_) | Op::Barrier(_)) => {}
                Some(op) if op.effects().convergent && op.needs_fragment_stage() => program.has_quads = true,
                Some(op) => program.sees_subgroups |= op.effects().convergent,
            });
        }
        let Some((what, span)) = misfit else { return Ok(()) };
        let message =
            format!("{} stage `{}` uses {what}, which only kernels can", program.stage.name(), program.name);
        Err(Diagnostic::error(E0880, message).at(span))
    }

    /// Lists the inputs and outputs of `entry`, which is compiled.
    pub(super) fn list_varyings(&mut self, entry: FuncId) {
        let (function, callee) = (&self.module.functions[entry], self.callees[entry].clone());
        let (Some(interface), Some(body)) = (&function.entry, &function.body) else { return };
        let (mut inputs, mut regs) = (Vec::new(), &callee.params[..]);
        for (&slot, &param) in interface.inputs.iter().zip(body.params()) {
            let name =
                body[param].name.clone().unwrap_or_else(|| format!("location {}", slot.location).into());
            self.split_varying(&name, &mut Output::Location(slot), body[param].ty, &mut regs, &mut inputs);
        }
        let (mut outputs, mut regs) = (Vec::new(), &callee.result[..]);
        let result = function.result.and_then(|ty| self.module.types.as_struct(ty));
        for (&slot, member) in interface.outputs.iter().zip(result.iter().flat_map(|result| &result.members))
        {
            self.split_varying(&member.name, &mut { slot }, member.ty, &mut regs, &mut outputs);
        }
        if self.program.tracks_nans {
            self.span = function.span;
            for Varying { name, scalar, regs, .. } in &inputs {
                for &reg in regs {
                    self.tag_nan(reg, reg, *scalar, Cause::Input(name.clone()), Vec::new());
                }
            }
        }
        self.program.inputs = inputs;
        self.program.outputs = outputs;
    }

    /// Adds the vectors of a `ty`, and moves `slot` and `regs` past them.
    fn split_varying(
        &self,
        name: &Name,
        slot: &mut Output,
        ty: Type,
        regs: &mut &[Reg],
        found: &mut Vec<Varying>,
    ) {
        let types = &self.module.types;
        let Some((scalar, lanes)) = ty.as_lanes() else {
            match types.part_count(ty) {
                None | Some(0) => *regs = &regs[types.leaves(ty) as usize..],
                Some(count) => {
                    for (part, _) in (0..count).filter_map(|index| types.part(ty, index)) {
                        self.split_varying(name, slot, part, regs, found);
                    }
                }
            }
            return;
        };
        let (own, rest) = regs.split_at(lanes.into());
        found.push(Varying { name: name.clone(), slot: *slot, scalar, regs: own.into() });
        *regs = rest;
        if let Output::Location(Location { location, .. }) = slot {
            *location += 1;
        }
    }

    pub(super) fn derivative(
        &mut self,
        regs: &[Reg],
        scalar: Scalar,
        axis: Axis,
        precision: Precision,
    ) -> Rc<[Reg]> {
        regs.iter().map(|&reg| self.difference(reg, scalar, axis, precision)).collect()
    }

    /// The lanes of a quad are its top left, top right, bottom left and bottom right pixels.
    fn difference(&mut self, value: Reg, scalar: Scalar, axis: Axis, precision: Precision) -> Reg {
        let apply = |compiler: &mut Self, op, args: &[Reg]| {
            let out = compiler.apply_op(op, scalar, Kernel::of(op, scalar).expect("an op on floats"), args);
            // Here a NaN may come from a neighbour.
            if compiler.program.tracks_nans {
                let operands = args.iter().map(|&arg| (scalar, [arg].into())).collect();
                compiler.tag_nan(out, out, scalar, Cause::Op(Op::Derivative(axis, precision)), operands);
            }
            out
        };
        let ends = match (axis, precision) {
            (Axis::X, Precision::Coarse) => [[1; 4], [0; 4]],
            (Axis::Y, Precision::Coarse) => [[2; 4], [0; 4]],
            (Axis::X, _) => [[1, 1, 3, 3], [0, 0, 2, 2]],
            (Axis::Y, _) => [[2, 3, 2, 3], [0, 1, 0, 1]],
            (Axis::Width, _) => {
                let sizes = [Axis::X, Axis::Y].map(|axis| {
                    let along = self.difference(value, scalar, axis, precision);
                    apply(self, Op::Abs, &[along])
                });
                return apply(self, Op::Add, &sizes);
            }
        };
        let ends = ends.map(|sources| {
            let out = self.temporary();
            self.emit(Instr::QuadShuffle { out, value, sources });
            out
        });
        apply(self, Op::Sub, &ends)
    }
}
