//! Spells ops. Every conversion is written out, since OpenGL ES makes none by itself.

use kiln_ir::{
    ConstId, Diagnostic, GlobalId, Interpolant, Name, Op, OverrideId, PixelPoint, Scalar, Type, Value,
};
use kiln_text::print::{Expression, Expressions, Frame};

use super::builtins::{Spelling, spelling};
use super::function::FunctionPrinter;
use super::types::literal;

impl<'p> Expressions<'p> for FunctionPrinter<'p, '_> {
    fn frame(&self) -> &Frame<'p> {
        &self.frame
    }

    fn frame_mut(&mut self) -> &mut Frame<'p> {
        &mut self.frame
    }

    fn ty(&mut self, ty: Type) -> String {
        self.printer.ty(ty)
    }

    fn member_name(&mut self, ty: Type, index: u32) -> Name {
        self.printer.member_names(ty)[index as usize].clone()
    }

    fn constant(&mut self, id: ConstId) -> Expression {
        self.printer.constant(id)
    }

    fn override_value(&mut self, _: OverrideId) -> Expression {
        self.unspellable("an override")
    }

    fn global(&mut self, id: GlobalId) -> Expression {
        self.printer.globals[id].clone().expect("each global in use is declared")
    }

    fn unspellable(&mut self, what: &str) -> Expression {
        self.printer
            .bug
            .get_or_insert_with(|| Diagnostic::bug(format!("{what} has reached the GLSL printer")));
        Expression::atom("")
    }

    fn op(&mut self, op: Op, args: &[Value], ty: Type) -> Expression {
        let is_logical = ty.scalar() == Some(Scalar::Bool);
        match spelling(op) {
            Spelling::Operator(operator) if is_logical => self.logical(op, operator, args[0], args[1], ty),
            Spelling::Operator(operator) => {
                let (left, right) = self.operands(op, args[0], args[1]);
                Expression::binary(left, operator, right)
            }
            Spelling::Comparison(operator, function) => self.comparison(op, operator, function, args),
            Spelling::Negation => Expression::unary('-', self.value(args[0])),
            Spelling::Complement if ty == Type::BOOL => self.value(args[0]).negated(),
            Spelling::Complement if is_logical => self.call("not", args),
            Spelling::Complement => Expression::unary('~', self.value(args[0])),
            Spelling::Function(function) => self.call(function, args),
            Spelling::Named(function) => self.call(&function, args),
            Spelling::Counting(function) => {
                let count = self.call(function, args);
                self.cast(count, ty.with_scalar(Scalar::I32), ty)
            }
            Spelling::Field(function) => self.call_converting(function, args, 2, Scalar::I32),
            Spelling::Exchange(function) => self.call_converting(function, args, 1, Scalar::U32),
            Spelling::Reduction(function) if self.frame.type_of(args[0]).is_vector() => {
                self.call(function, args)
            }
            Spelling::Reduction(_) => self.value(args[0]),
            Spelling::Saturate => {
                let scalar = ty.scalar().expect("a float");
                let [zero, one] = [0.0, 1.0].map(|bound| literal(scalar, scalar.encode(bound)));
                Expression::call("clamp", &[self.value(args[0]), zero, one])
            }
            Spelling::Select => self.select(args[0], args[1], args[2]),
            Spelling::Constructor => {
                let parts: Vec<Expression> = args.iter().map(|&arg| self.value(arg)).collect();
                self.printer.construct(ty, &parts)
            }
            Spelling::Bitcast => self.bitcast(args[0], ty),
            Spelling::Part(index) => {
                let whole = self.value(args[0]);
                self.part(whole, self.frame.type_of(args[0]), index)
            }
            Spelling::Element => {
                let whole = self.value(args[0]);
                self.element(whole, self.frame.type_of(args[0]), args[1])
            }
            Spelling::Swizzle(swizzle) => self.swizzle(args[0], swizzle.lanes()),
            Spelling::Load => self.place(args[0]),
            Spelling::Length => Expression::call("uint", &[self.place(args[0]).member("length()")]),
            Spelling::Variable(name, true) => Expression::call("uint", &[Expression::atom(name)]),
            Spelling::Variable(name, false) => Expression::atom(name),
            Spelling::InstanceIndex => {
                let base = Expression::atom(self.printer.base_instance.as_str());
                Expression::binary(Expression::atom("uint(gl_InstanceID)"), "+", base)
            }
            Spelling::Interpolation(interpolant, point) => self.interpolation(interpolant, point, args),
            Spelling::PlaneDistance(planes, index) => {
                Expression::atom(format!("gl_{planes:?}Distance[{index}]"))
            }
            Spelling::Call(callee) => self.call(&self.printer.functions[callee].clone(), args),
            Spelling::Texture(op) => self.texture(op, args, ty),
            Spelling::Elsewhere | Spelling::Lowered => self.unspellable(&format!("the op `{op:?}`")),
        }
    }
}

impl FunctionPrinter<'_, '_> {
    /// Only an entry point has this op, and its inputs are scalars and vectors.
    fn interpolation(&mut self, interpolant: Interpolant, point: PixelPoint, args: &[Value]) -> Expression {
        let module = self.frame.module;
        let input = module.input_at(self.printer.function, interpolant).expect("verified");
        let mut arguments = vec![Expression::atom(self.printer.inputs[input.parameter].as_str())];
        arguments.extend(args.iter().map(|&arg| {
            if point == PixelPoint::Sample { self.converted(arg, Scalar::I32) } else { self.value(arg) }
        }));
        let call = Expression::call(&format!("interpolateAt{point:?}"), &arguments);
        if input.path.is_empty() {
            call
        } else {
            call.member(["x", "y", "z", "w"][usize::from(interpolant.lane)])
        }
    }

    /// `value`, with lanes of `scalar`.
    pub fn converted(&mut self, value: Value, scalar: Scalar) -> Expression {
        let ty = self.frame.type_of(value);
        match self.frame.module.as_bits(value).zip(ty.scalar()) {
            Some((bits, own)) if own.is_integer() && bits <= i32::MAX as u64 => {
                literal(scalar, scalar.encode(bits as f64))
            }
            _ => {
                let text = self.value(value);
                self.cast(text, ty, ty.with_scalar(scalar))
            }
        }
    }

    pub fn cast(&mut self, value: Expression, from: Type, to: Type) -> Expression {
        if from == to { value } else { Expression::call(&self.ty(to), &[value]) }
    }

    /// A call whose last `count` arguments get lanes of `scalar`.
    fn call_converting(
        &mut self,
        function: &str,
        args: &[Value],
        count: usize,
        scalar: Scalar,
    ) -> Expression {
        let (first, last) = args.split_at(args.len() - count);
        let mut arguments: Vec<Expression> = first.iter().map(|&arg| self.value(arg)).collect();
        arguments.extend(last.iter().map(|&arg| self.converted(arg, scalar)));
        Expression::call(function, &arguments)
    }

    /// `And`, `Or` or `Xor` on bools. Vectors of them have no operators.
    fn logical(&mut self, op: Op, operator: &'static str, left: Value, right: Value, ty: Type) -> Expression {
        match (op, ty.is_vector()) {
            (Op::Xor, _) => self.op(Op::Ne, &[left, right], ty),
            (_, false) => Expression::binary(
                self.value(left),
                if op == Op::And { "&&" } else { "||" },
                self.value(right),
            ),
            (_, true) => {
                let [left, right] = [left, right].map(|side| self.converted(side, Scalar::U32));
                self.cast(Expression::binary(left, operator, right), ty.with_scalar(Scalar::U32), ty)
            }
        }
    }

    fn comparison(&mut self, op: Op, operator: &'static str, function: &str, args: &[Value]) -> Expression {
        let ty = self.frame.type_of(args[0]);
        if ty.is_vector() {
            return self.call(function, args);
        }
        let (left, right) = self.operands(op, args[0], args[1]);
        if ty.scalar().is_some_and(Scalar::is_float) {
            Expression::binary(left, operator, right)
        } else {
            Expression::total_comparison(left, operator, right)
        }
    }

    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Expression {
        let condition = self.frame.inlined_splat(condition).unwrap_or(condition);
        if self.frame.type_of(condition).is_vector() {
            return self.call("mix", &[if_false, if_true, condition]);
        }
        Expression::conditional(self.value(condition), self.value(if_true), self.value(if_false))
    }

    fn bitcast(&mut self, value: Value, ty: Type) -> Expression {
        let (from, words) = (self.frame.type_of(value), Type::vector(Scalar::U32, 2));
        let function = match (from.scalar(), ty.scalar()) {
            _ if (from, ty) == (Type::F64, words) => "unpackDouble2x32",
            _ if (from, ty) == (words, Type::F64) => "packDouble2x32",
            _ if from.lanes() != ty.lanes() => return self.unspellable("a cast to another number of lanes"),
            (Some(Scalar::F32), Some(Scalar::I32)) => "floatBitsToInt",
            (Some(Scalar::F32), Some(Scalar::U32)) => "floatBitsToUint",
            (Some(Scalar::I32), Some(Scalar::F32)) => "intBitsToFloat",
            (Some(Scalar::U32), Some(Scalar::F32)) => "uintBitsToFloat",
            (Some(Scalar::F64), Some(Scalar::I64)) => "doubleBitsToInt64",
            (Some(Scalar::F64), Some(Scalar::U64)) => "doubleBitsToUint64",
            (Some(Scalar::I64), Some(Scalar::F64)) => "int64BitsToDouble",
            (Some(Scalar::U64), Some(Scalar::F64)) => "uint64BitsToDouble",
            // A conversion between integers of one width keeps the bits.
            _ => &self.ty(ty),
        };
        self.call(function, &[value])
    }
}
