//! The instructions for each op.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::eval::{self, Kernel, Machine};
use kiln_ir::reflect::{End, PrintSite};
use kiln_ir::{
    AtomicOp, Axis, Barrier, Body, CoopMatrix, Diagnostic, Dimension, FormatId, Inst, Op, Ordering,
    Precision, SampleLevel, Scalar, Space, TextureArgs, TextureOp, Type, Value,
};
use smallvec::SmallVec;

use super::values::scalars;
use super::{Compiled, Compiler};
use crate::program::*;
use crate::rows;

/// An op, with what is known of its operands and its result.
struct Use<'b> {
    body: &'b Body,
    op: Op,
    inst: &'b Inst,
    types: SmallVec<[Type; 4]>,
    args: SmallVec<[Rc<[Reg]>; 4]>,
    result: Option<Type>,
}

/// The registers of the result, or `None` if the op is of another kind.
type Lowered = Option<Rc<[Reg]>>;

impl Use<'_> {
    fn pointer(&self, operand: usize) -> (Pointer, Type) {
        as_pointer(&self.args[operand], self.types[operand])
    }
}

pub(super) fn as_pointer(regs: &[Reg], ty: Type) -> (Pointer, Type) {
    let (space, stored) = ty.as_pointer().expect("a pointer, by the op's type");
    (Pointer { address: regs[0], detail: regs[1], space }, stored)
}

impl Compiler<'_> {
    pub(super) fn op(&mut self, body: &Body, op: Op, inst: &Inst) -> Compiled {
        let it = Use {
            body,
            op,
            inst,
            types: inst.args.iter().map(|&arg| self.module.type_of(body, arg)).collect(),
            args: self.values(&inst.args)?,
            result: inst.result().map(|result| body[result].ty),
        };
        if let Some(operand) = op.row().writes {
            self.note_write(body, inst.args[operand]);
        }
        let regs = match self.rearrangement(&it)? {
            Some(regs) => regs,
            None => match self.arithmetic(&it) {
                Some(regs) => regs,
                None => self.effect(&it)?,
            },
        };
        if let Some(result) = inst.result() {
            let ty = body[result].ty;
            let regs = if self.program.tracks_nans {
                self.track_op(op, &it.types, &it.args, ty, regs)
            } else {
                regs
            };
            self.temporaries.hold(&regs);
            self.locals[result] = regs;
        }
        Ok(())
    }

    fn note_write(&mut self, body: &Body, target: Value) {
        let space = self.module.type_of(body, target).as_pointer().map_or(Space::Handle, |(space, _)| space);
        if space == Space::Addressed {
            for (id, global) in self.module.globals.iter() {
                self.written[id] |= global.space.is_storage() && global.space.is_writable();
            }
        }
        if !matches!(space, Space::Storage(_) | Space::Handle) {
            return;
        }
        match body.root(target) {
            Value::Global(global) => self.written[global] = true,
            // A parameter may stand for any resource of its space.
            _ => {
                for &global in &self.program.resources {
                    self.written[global] |= self.module.globals[global].space == space;
                }
            }
        }
    }

    /// The ops that need few instructions or none, since they only say which registers to use.
    fn rearrangement(&mut self, it: &Use) -> Compiled<Lowered> {
        let Some(ty) = it.result else { return Ok(None) };
        let (args, count) = (&it.args, self.module.types.leaves(ty));
        Ok(Some(match it.op {
            Op::Construct if args.is_empty() => [self.constant(0)].into(),
            Op::Construct => args.concat().into(),
            Op::Splat => self.count_scalars(count).map(|()| vec![args[0][0]; count as usize].into())?,
            Op::Extract(index) => args[0][self.part(it.types[0], index)].into(),
            Op::Insert(index) => {
                let mut whole = args[0].to_vec();
                whole[self.part(ty, index)].copy_from_slice(&args[1]);
                whole.into()
            }
            // Each invocation holds the whole matrix.
            Op::CoopLength => [self.constant(args[0].len() as u64)].into(),

            Op::Swizzle(swizzle) => swizzle.lanes().iter().map(|&lane| args[0][usize::from(lane)]).collect(),
            Op::Builtin(builtin) => {
                (0..ty.lanes()).map(|lane| self.pin(Pinned::Builtin(builtin, lane))).collect()
            }
            Op::PlaneDistance(planes, index) => [self.pin(Pinned::PlaneDistance(planes, index))].into(),
            Op::Interpolate(..) => {
                let error =
                    Diagnostic::error(E0880, "the interpreter interpolates no input anew").at(self.span);
                return Err(error.help("run the pass `derive_interpolations` first"));
            }
            Op::Dereference(_) => {
                let out = self.fresh(1);
                self.emit(Instr::Dereference { out, address: args[0][0] });
                self.program.reinterprets = true;
                // The second word keeps the address for a message.
                [out, args[0][0]].into()
            }
            Op::Var => {
                let (variable, (space, ty)) =
                    (self.program.variables.len(), ty.as_pointer().expect("a pointer"));
                let name = it.body[it.inst.results[0]].name.clone().unwrap_or("(variable)".into());
                let start = self.place(space, ty)?;
                self.program.variables.push(Variable { name, ty, start, starts_unwritten: false });
                self.initialize(variable, args.first().map(|regs| &regs[..]))?;
                self.pointer_to(variable).into()
            }
            Op::Member(index) => {
                let (pointer, stored) = it.pointer(0);
                let members =
                    self.module.types.as_struct(stored).map_or(&[][..], |definition| &definition.members);
                self.offset(pointer, members[index as usize].offset)
            }
            Op::Index => {
                let element = self.element(it.body, &it.inst.args)?;
                let index = self
                    .as_constant(element.index)
                    .filter(|&index| index < element.length.unwrap_or(0).into());
                match index.and_then(|index| element.stride.checked_mul(index as u32)) {
                    Some(bytes) => self.offset(element.array, bytes),
                    None => {
                        let out = self.fresh(2);
                        self.emit(Instr::Index { out, element });
                        [out, out + 1].into()
                    }
                }
            }
            Op::ArrayLength => {
                let (pointer, array) = it.pointer(0);
                if let Some(length) = self.length(array)? {
                    return Ok(Some([self.constant(length.into())].into()));
                }
                let out = self.fresh(1);
                self.emit(Instr::RuntimeLength {
                    out,
                    array: pointer.address,
                    stride: self.stride(pointer, array),
                });
                [out].into()
            }
            Op::Load if it.pointer(0).0.space == Space::Handle => {
                // A handle is its address. The load only checks that.
                self.emit(Instr::Load(it.pointer(0).0, Box::default()));
                args[0][..1].into()
            }
            _ => return Ok(None),
        }))
    }

    fn arithmetic(&mut self, it: &Use) -> Lowered {
        let ty = it.result?;
        let kernel = match (it.op, it.types.first().and_then(|&first| self.coop(first))) {
            (Op::Select, _) => Kernel::of(Op::Select, Scalar::Bool)?,
            // A device may give fine derivatives for any that are asked for.
            (Op::Derivative(axis, _), _) => {
                return Some(self.derivative(&it.args[0], ty.scalar()?, axis, Precision::Fine));
            }
            (Op::Convert, Some(from)) => Kernel::convert(from.scalar, self.coop(ty)?.scalar),
            (Op::MatScale, Some(matrix)) => Kernel::of(Op::Mul, matrix.scalar)?,
            (op, Some(matrix)) => Kernel::of(op, matrix.scalar)?,
            (op, None) => {
                let operands: SmallVec<[_; 4]> =
                    it.types.iter().zip(&it.args).map(|(&ty, regs)| (ty, &regs[..])).collect();
                return eval::evaluate(self, op, &operands, ty).map(|regs| regs[..].into());
            }
        };
        let each =
            |at: usize| it.args.iter().map(|regs| regs[at % regs.len()]).collect::<SmallVec<[Reg; 4]>>();
        let contents = self.module.types.contents(ty);
        let is_narrow = contents.scalars().all(|scalar| scalar.bytes() <= 4);
        let rows = rows::of(Op::Select, Scalar::Bool).filter(|_| it.op == Op::Select && is_narrow);
        let count = self.module.types.leaves(ty) as usize;
        Some((0..count).map(|at| self.apply_either(rows, kernel, &each(at))).collect())
    }

    /// The remaining ops, which write new registers.
    fn effect(&mut self, it: &Use) -> Compiled<Rc<[Reg]>> {
        let args = &it.args;
        let out = match it.op {
            Op::SubgroupBallot => self.fresh_value(it.result)?,
            _ => self.temporary_value(it.result)?,
        };
        let instr = match it.op {
            Op::ExtractDynamic => Instr::Pick {
                out: out[..].into(),
                whole: args[0][..].into(),
                index: args[1][0],
                is_signed: it.types[1] == Type::I32,
                name: it.inst.args[0].as_local().and_then(|local| it.body[local].name.clone()),
            },
            Op::Load => Instr::Load(it.pointer(0).0, self.leaves(it.pointer(0).1, &out)),
            Op::Store => self.store(it.pointer(0).0, it.pointer(0).1, &args[1]),
            Op::LoadWide | Op::StoreWide => {
                self.wide_access(it, &out);
                return Ok(out);
            }
            Op::Atomic(op, ordering) => self.atomic(it, op, ordering, &out),
            Op::Barrier(barrier) => Instr::Barrier(barrier),
            Op::WorkgroupUniformLoad => {
                self.emit(Instr::Barrier(Barrier::WORKGROUP));
                self.emit(Instr::Load(it.pointer(0).0, self.leaves(it.pointer(0).1, &out)));
                Instr::Barrier(Barrier::WORKGROUP)
            }
            Op::CopyAsync(count) => {
                self.count_scalars(self.module.types.leaves(it.pointer(0).1))?;
                let [to, from] = [0, 1]
                    .map(|operand| scalars(&self.module.types, it.pointer(operand).1).into_iter().flatten());
                let leaves = to.zip(from).map(|((to, scalar), (from, _))| (to, from, scalar)).collect();
                let (to, from) = (self.element_of(it, 0)?, self.element_of(it, 1)?);
                Instr::CopyAsync(Box::new(AsyncCopy { to, from, count, leaves }))
            }
            Op::CopyCommit => Instr::CopyCommit,
            Op::CopyWait(groups) => Instr::CopyWait(groups),
            Op::Call(callee) => {
                let callee = self.callees[callee].clone();
                self.copy(&callee.params, &args.concat(), None);
                self.emit(Instr::Call(callee.start));
                self.copy(&out, &callee.result, None);
                return Ok(out);
            }
            Op::Texture(op) => self.texture(it, op, &out),
            Op::CoopLoad(order) | Op::CoopStore(order) => {
                let is_store = it.result.is_none();
                let matrix = self.coop(it.result.unwrap_or(it.types[0])).expect("a cooperative matrix");
                self.program.reinterprets |=
                    it.pointer(is_store.into()).1.scalar().map(Scalar::bytes) != Some(matrix.scalar.bytes());
                Instr::CoopMove(Box::new(CoopMove {
                    is_store,
                    matrix,
                    order,
                    first: self.element_of(it, is_store.into())?,
                    stride: args[args.len() - 1][0],
                    element_size: self.module.types.size(it.pointer(is_store.into()).1) as u32,
                    regs: if is_store { &args[0] } else { &out }[..].into(),
                }))
            }
            Op::CoopExtract | Op::CoopInsert => Instr::CoopElement(Box::new(CoopElement {
                matrix: args[0][..].into(),
                index: args[1][0],
                new: args.get(2).map(|element| element[0]),
                out: out[..].into(),
            })),
            Op::CoopMultiplyAdd => {
                let [a, b, sum] =
                    [0, 1, 2].map(|operand| self.coop(it.types[operand]).expect("a cooperative matrix"));
                let args = [0, 1, 2].map(|operand| args[operand][..].into());
                Instr::CoopMultiplyAdd(Box::new(CoopProduct { a, b, sum, args, out: out[..].into() }))
            }
            Op::Print(format) | Op::Assert(format) => self.print(it, format)?,
            Op::PipeWrite(_) | Op::PipeRead(_) | Op::PipeTryWrite(_) | Op::PipeTryRead(_) => {
                return self.pipe_access(it, &out).map(|()| out);
            }
            Op::Demote => Instr::Demote,
            Op::IsHelper => Instr::IsHelper(out[0]),
            Op::Clock(_) => Instr::Clock([out[0], out[1]]),
            _ => {
                self.subgroup_op(it, &out);
                return Ok(out);
            }
        };
        self.emit(instr);
        Ok(out)
    }

    /// Goes part by part, after checking what a device would take on trust.
    fn wide_access(&mut self, it: &Use, out: &[Reg]) {
        let last = it.args.len() - 1;
        let (ty, regs) = it.result.map_or((it.types[last], &it.args[last][..]), |ty| (ty, out));
        let offsets = (0..).map_while(|part| self.module.types.part(ty, part)).map(|(_, offset)| offset);
        let parts: Box<[_]> =
            offsets.enumerate().map(|(part, offset)| (it.pointer(part).0, offset)).collect();
        let count = parts.len();
        self.emit(Instr::CheckWide { parts, bytes: self.module.types.size(ty) as u32 });
        for part in 0..count {
            let (pointer, stored) = it.pointer(part);
            let leaves = self.leaves(stored, &regs[self.part(ty, part as u32)]);
            self.emit(if it.result.is_some() {
                Instr::Load(pointer, leaves)
            } else {
                Instr::Store(pointer, leaves)
            });
        }
    }

    fn atomic(&mut self, it: &Use, op: AtomicOp, ordering: Ordering, out: &[Reg]) -> Instr {
        let (pointer, stored) = it.pointer(0);
        let scalar = stored.as_scalar().expect("a scalar, by the op's type");
        let combine = combiner_of(op, scalar);
        let args = [1, 2].map(|operand| it.args[operand.min(it.args.len() - 1)][0]);
        let out = out.first().copied().unwrap_or_else(|| self.fresh(1));
        Instr::Atomic(Box::new(Atomic { op, ordering, pointer, scalar, combine, args, out }))
    }

    fn subgroup_op(&mut self, it: &Use, out: &[Reg]) {
        let scalar = it.types.first().and_then(|ty| ty.scalar()).unwrap_or(Scalar::Bool);
        let selector = it.args.get(1).map_or(out[0], |regs| regs[0]);
        for (&out, &value) in out.iter().zip(it.args.first().map_or(out, |regs| regs)) {
            self.emit(Instr::Subgroup { op: it.op, scalar, out, value, selector });
        }
    }

    fn texture(&mut self, it: &Use, op: TextureOp, out: &[Reg]) -> Instr {
        let types = &self.module.types;
        let args =
            TextureArgs::decode(op, types.kind(it.types[0]), &it.inst.args).expect("the op's operands");
        let texture = types.as_texture(it.types[0]).expect("a texture");
        let layer_is_signed =
            args.layer.is_some_and(|layer| self.module.type_of(it.body, layer) == Type::I32);
        let combine =
            if let TextureOp::Atomic { op } = op { combiner_of(op, texture.scalar()) } else { None };
        let regs = |value: Option<Value>| {
            let position = it.inst.args.iter().position(|&arg| Some(arg) == value);
            position.map_or(Regs::default(), |position| it.args[position][..].into())
        };
        let coordinate = regs(args.coordinate);
        // The pixels of a quad share their level, except on a cube, where they may see different faces.
        let precision =
            if texture.dimension == Dimension::Cube { Precision::Fine } else { Precision::Coarse };
        let gradients = match op {
            TextureOp::Sample { level: SampleLevel::Auto | SampleLevel::Bias, .. }
            | TextureOp::Lod { .. } => [Axis::X, Axis::Y]
                .map(|axis| self.derivative(&coordinate, Scalar::F32, axis, precision)[..].into()),
            _ => args.gradients.map_or([None; 2], |both| both.map(Some)).map(regs),
        };
        Instr::Texture(Box::new(TextureAccess {
            op,
            texture,
            image: it.args[0][0],
            sampler: it.args[usize::from(args.sampler.is_some())][0],
            coordinate,
            layer: regs(args.layer),
            layer_is_signed,
            reference: regs(args.reference),
            level: regs(args.level),
            gradients,
            offset: regs(args.offset),
            least_level: regs(args.least_level),
            texel: regs(args.texel),
            out: out.into(),
            combine,
        }))
    }

    fn print(&mut self, it: &Use, format: FormatId) -> Compiled<Instr> {
        let is_assert = matches!(it.op, Op::Assert(_));
        let (types, args) = (&it.types[is_assert.into()..], &it.args[is_assert.into()..]);
        let site = PrintSite::new(self.module, is_assert, &self.module.formats[format], types, self.span)?;
        let leaves = types.iter().zip(args).flat_map(|(&ty, regs)| self.leaves(ty, regs));
        let scalars = leaves.map(|leaf| leaf.reg).collect();
        let condition = is_assert.then(|| it.args[0][0]);
        Ok(Instr::Print(Box::new(Print { fields: site.fields(), site, condition, scalars })))
    }

    fn pipe_access(&mut self, it: &Use, out: &Rc<[Reg]>) -> Compiled {
        let (pipe, end) = End::of(it.op).expect("a pipe's op");
        let kiln_ir::Pipe { element, properties, .. } = self.module.pipes[pipe];
        let (regs, done, waits) = match it.op {
            Op::PipeWrite(_) => (it.args[0].clone(), self.fresh(1), properties.uses_ready),
            Op::PipeRead(_) => (out.clone(), self.fresh(1), properties.uses_valid),
            Op::PipeTryWrite(_) => (it.args[0].clone(), out[0], false),
            _ => (self.fresh_value(Some(element))?, out[0], false),
        };
        let leaves = self.leaves(element, &regs);
        self.emit(Instr::Pipe(Box::new(PipeAccess { pipe, end, waits, leaves: leaves.clone(), done })));
        if let Op::PipeTryRead(_) = it.op {
            self.emit(Instr::Store(it.pointer(0).0, leaves));
        }
        Ok(())
    }

    fn offset(&mut self, pointer: Pointer, bytes: u32) -> Rc<[Reg]> {
        let address = match self.as_constant(pointer.address) {
            _ if bytes == 0 => pointer.address,
            Some(address) => self.constant(Address(address).plus(bytes.into()).0),
            None => {
                let out = self.fresh(1);
                self.emit(Instr::Offset { out, address: pointer.address, bytes });
                out
            }
        };
        [address, pointer.detail].into()
    }

    /// What an `Index` with these operands points at.
    fn element(&mut self, body: &Body, operands: &[Value]) -> Compiled<Element> {
        let (array, stored) = as_pointer(&self.value(operands[0])?, self.module.type_of(body, operands[0]));
        Ok(Element {
            array,
            index: self.value(operands[1])?[0],
            is_signed: self.module.type_of(body, operands[1]) == Type::I32,
            stride: self.stride(array, stored),
            length: self.length(stored)?,
        })
    }

    fn element_of(&mut self, it: &Use, operand: usize) -> Compiled<Element> {
        let index = it.body.def(it.inst.args[operand]).expect("an `Index`, by the op's type");
        self.element(it.body, &index.args)
    }

    fn stride(&self, pointer: Pointer, array: Type) -> u32 {
        let (element, stride) = self.module.types.element(array).expect("an array, by the op's type");
        if pointer.space == Space::Handle { self.module.types.leaves(element).max(1) as u32 } else { stride }
    }

    fn coop(&self, ty: Type) -> Option<CoopMatrix> {
        self.module.types.as_coop_matrix(ty)
    }
}

/// What makes an atomic's new value of the old one and the operand, if it needs the old one for that.
fn combiner_of(op: AtomicOp, scalar: Scalar) -> Option<Kernel> {
    let combine = op.combiner();
    Kernel::of(combine?, scalar)
}
