//! Addresses: their arithmetic, and the way between an address and the place there.

use kiln_ir::codes::*;
use kiln_ir::{Layout, Op, Referent, Scalar, Space, Span, Type, Value};
use kiln_syntax::BinaryOp;

use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Operand, Place};
use crate::types::Ty;

impl Resolver<'_> {
    /// The `ty` at `address`.
    pub fn place_at(&mut self, address: Value, ty: Ty, span: Span) -> Res<Place> {
        if let Ty::Struct(id) = self.innermost(ty)
            && self.structs[id].layout.is_none()
        {
            let error = error!(
                E0250,
                span,
                "{} needs a stated layout to be at an address",
                self.show(Ty::Struct(id))
            );
            return Err(error
                .note_at(self.structs[id].span, "give it `[layout(std430)]`, or another")
                .into());
        }
        self.check_shareable(ty, "addressed memory", span)?;
        let stored = self.ir(ty);
        let align = self.b.module.types.align(stored, Layout::Std430).min(Referent::MOST_ALIGNMENT);
        self.at(span);
        Ok(Place::new(self.dereference(address, stored, align as u8), ty))
    }

    pub(super) fn dereference(&mut self, address: Value, stored: Type, align: u8) -> Value {
        let referent = Referent { align, coherent: false, volatile: false };
        self.b.typed(Op::Dereference(referent), stored.pointer(Space::Addressed), &[address])
    }

    /// The address of a pointer into addressed memory.
    pub fn address_of(&mut self, pointer: Value) -> Value {
        let (op, args) = self.b.body.def_op(pointer).expect("a path from an address");
        let (whole, index) = (args[0], args.get(1).copied());
        if matches!(op, Op::Dereference(_)) {
            return whole;
        }
        let (types, stored) = (&self.b.module.types, self.b.pointee(whole));
        let offset = match (op, index) {
            (Op::Member(member), _) => {
                self.b.bits(Type::U64, types.part(stored, member).expect("a member").1.into())
            }
            (_, index) => {
                let (_, stride) = types.element(stored).expect("an element");
                let count = self.b.convert(index.expect("an index"), Type::U64);
                self.b.with_number(Op::Mul, count, stride.into())
            }
        };
        let start = self.address_of(whole);
        let start = self.b.bitcast(start, Type::U64);
        let sum = self.b.op(Op::Add, &[start, offset]);
        self.b.bitcast(sum, Type::ADDRESS)
    }

    /// `None` if `op` does not take these, of which one is an address.
    pub(super) fn address_operation(
        &mut self,
        op: BinaryOp,
        sides: [&Arg; 2],
        span: Span,
    ) -> Res<Option<Operand>> {
        let is_address = sides.map(|arg| arg.operand.ty() == Some(Ty::ADDRESS));
        let result = match (op, is_address) {
            (BinaryOp::Add, [true, false] | [false, true]) | (BinaryOp::Sub, [true, false]) => {
                Scalar::Address
            }
            (BinaryOp::Sub, [true, true]) => Scalar::I64,
            (_, [true, true]) if op.is_comparison() => Scalar::Bool,
            _ => return Ok(None),
        };
        let mut numbers = Vec::new();
        for (arg, is_address) in sides.into_iter().zip(is_address) {
            let typed = self.made_of(arg, Scalar::I64)?;
            if !is_address && !typed.ty.as_scalar().is_some_and(Scalar::is_integer) {
                return Ok(None);
            }
            numbers.push(Arg::new(self.convert(typed, Scalar::U64, span), arg.span));
        }
        let operand = self.binary(op, &numbers[0], &numbers[1], span)?;
        let number = self.concrete(&Arg { operand, span })?;
        Ok(Some(Operand::Typed(self.convert(number, result, span))))
    }
}
