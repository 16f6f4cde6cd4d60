//! Spells values, places and ops.

use kiln_ir::{
    Diagnostic, Inst, InstKind, Op, RegionId, SampleLevel, Scalar, TextureArgs, TextureClass, TextureOp,
    Type, Value,
};

use super::builtins::{Spelling, spelling};
use super::function::FunctionPrinter;
use super::plan::{Argument, constructor_arguments};
use super::syntax::Expression;

impl FunctionPrinter<'_, '_> {
    /// A value; for a pointer, its address.
    pub fn value(&mut self, value: Value) -> Expression {
        match value {
            Value::Const(id) => self.printer.constant(id),
            Value::Override(id) => match &self.module.overrides[id].kind {
                kiln_ir::OverrideKind::Derived(op, args) if self.printer.overrides[id].is_empty() => {
                    self.op(*op, args, self.type_of(value))
                }
                _ => Expression::atom(self.printer.overrides[id].as_str()),
            },
            Value::Local(local) if self.body[local].def.is_none() => {
                Expression::atom(self.locals[local].as_str())
            }
            _ if self.type_of(value).is_pointer() => Expression::unary('&', self.place(value)),
            Value::Local(local) if self.plan.is_inlined(local) => {
                self.inst(self.body.def(value).expect("no parameter"))
            }
            Value::Local(local) => Expression::atom(self.locals[local].as_str()),
            Value::Global(_) => unreachable!("a global is a pointer"),
        }
    }

    /// What `pointer` points at.
    pub fn place(&mut self, pointer: Value) -> Expression {
        match (pointer, self.body.def_op(pointer)) {
            (Value::Global(id), _) => Expression::atom(self.printer.globals[id].as_str()),
            (_, Some((Op::Member(index), &[base]))) => {
                let whole = self.place(base);
                self.part(whole, self.pointee(base), index)
            }
            (_, Some((Op::Index, &[base, index]))) => {
                let whole = self.place(base);
                self.element(whole, self.pointee(base), index)
            }
            (Value::Local(variable), Some(_)) => Expression::atom(self.locals[variable].as_str()),
            _ => Expression::unary('*', self.value(pointer)),
        }
    }

    /// What an instruction with a result, or a call, computes.
    pub fn inst(&mut self, inst: &Inst) -> Expression {
        let ty = inst.result().map_or(Type::BOOL, |result| self.body[result].ty);
        match inst.kind {
            InstKind::If { then, otherwise } => self.short_circuit(inst.args[0], then, otherwise),
            InstKind::Op(Op::Construct) if ty.is_vector() => self.vector(inst, ty),
            InstKind::Op(op) => self.op(op, &inst.args, ty),
            InstKind::Switch { .. } | InstKind::Loop { .. } => {
                self.unspellable("a switch or a loop with a result")
            }
        }
    }

    pub fn op(&mut self, op: Op, args: &[Value], ty: Type) -> Expression {
        match spelling(op) {
            Spelling::Operator(operator) => self.binary(op, operator, args[0], args[1]),
            Spelling::Negation => Expression::unary('-', self.value(args[0])),
            Spelling::Complement if ty.scalar() == Some(Scalar::Bool) => self.value(args[0]).negated(),
            Spelling::Complement => Expression::unary('~', self.value(args[0])),
            Spelling::Math(function) => self.call(function, args),
            Spelling::Function(function) => self.call(&function, args),
            Spelling::Select => self.select(args[0], args[1], args[2]),
            Spelling::Frexp(member) => self.call("frexp", args).member(member),
            Spelling::Constructor => {
                let constructor = self.printer.ty(ty);
                self.call(&constructor, args)
            }
            Spelling::Bitcast => {
                let function = format!("bitcast<{}>", self.printer.ty(ty));
                self.call(&function, args)
            }
            Spelling::Part(index) => {
                let whole = self.value(args[0]);
                self.part(whole, self.type_of(args[0]), index)
            }
            Spelling::Element => {
                let whole = self.value(args[0]);
                self.element(whole, self.type_of(args[0]), args[1])
            }
            Spelling::Swizzle(swizzle) => self.swizzle(args[0], swizzle.lanes()),
            Spelling::Load => self.place(args[0]),
            Spelling::Builtin(builtin) => Expression::atom(self.builtins[&builtin].as_str()),
            Spelling::Call(callee) => {
                let mut arguments: Vec<Expression> = args.iter().map(|&arg| self.value(arg)).collect();
                let passed = self.printer.builtins[callee].iter();
                arguments.extend(passed.map(|builtin| Expression::atom(self.builtins[builtin].as_str())));
                Expression::call(&self.printer.functions[callee], &arguments)
            }
            Spelling::Texture(op) => self.texture(op, args),
            Spelling::Elsewhere | Spelling::Lowered => self.unspellable(&format!("the op `{op:?}`")),
        }
    }

    /// One `bool` may choose between two vectors.
    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Expression {
        let condition = match (condition, self.body.def_op(condition)) {
            (Value::Local(local), Some((Op::Splat, &[lane]))) if self.plan.is_inlined(local) => lane,
            _ => condition,
        };
        self.call("select", &[if_false, if_true, condition])
    }

    /// Records that a pass has left what it should have removed. The text is then thrown away.
    fn unspellable(&mut self, what: &str) -> Expression {
        self.printer
            .bug
            .get_or_insert_with(|| Diagnostic::bug(format!("{what} has reached the WGSL printer")));
        Expression::atom("")
    }

    /// The right side of an arithmetic operator, which may be a scalar where the left is a vector.
    pub fn factor(&mut self, op: Op, value: Value) -> Expression {
        self.splatted_scalar(op, value).unwrap_or_else(|| self.value(value))
    }

    fn binary(&mut self, op: Op, operator: &'static str, left: Value, right: Value) -> Expression {
        let (left_text, right_text) = match self.splatted_scalar(op, left) {
            Some(scalar) => (scalar, self.value(right)),
            None => (self.value(left), self.factor(op, right)),
        };
        let ty = self.type_of(left);
        let is_float = ty.scalar().is_some_and(Scalar::is_float);
        match op {
            // Drivers make `!=` false for NaN.
            Op::Ne if is_float => Expression::binary(left_text, "==", right_text).negated(),
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge if !is_float => {
                Expression::total_comparison(left_text, operator, right_text)
            }
            // With these, `&&` evaluates nothing less, and is what people write.
            Op::And | Op::Or if ty == Type::BOOL && self.is_silent(right) => {
                Expression::binary(left_text, if op == Op::And { "&&" } else { "||" }, right_text)
            }
            _ => Expression::binary(left_text, operator, right_text),
        }
    }

    /// Whether nothing could tell if the expression for `value` were skipped.
    fn is_silent(&self, value: Value) -> bool {
        let inlined = value.as_local().filter(|&local| self.plan.is_inlined(local));
        let Some(inst) = inlined.and_then(|_| self.body.def(value)) else { return true };
        inst.op().is_some_and(|op| !op.effects().writes && !op.effects().convergent)
            && inst.args.iter().all(|&arg| self.is_silent(arg))
    }

    fn splatted_scalar(&mut self, op: Op, value: Value) -> Option<Expression> {
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem) || !self.type_of(value).is_vector()
        {
            return None;
        }
        match (value, self.body.def_op(value)) {
            (Value::Const(id), _) => match &self.module.constants[id].kind {
                kiln_ir::ConstantKind::Parts(lanes) if self.module.as_splat_bits(value).is_some() => {
                    Some(self.printer.constant(lanes[0]))
                }
                _ => None,
            },
            (Value::Local(local), Some((Op::Splat, &[lane]))) if self.plan.is_inlined(local) => {
                Some(self.value(lane))
            }
            _ => None,
        }
    }

    /// An `If` that has a result has an arm that only yields a constant.
    fn short_circuit(&mut self, condition: Value, then: RegionId, otherwise: RegionId) -> Expression {
        let yielded = |arm: RegionId| self.body[arm].exit.args()[0];
        let constant =
            |arm: RegionId| self.module.as_bits(yielded(arm)).filter(|_| self.body[arm].insts.is_empty());
        let (decides_when_true, result, right) = match (constant(otherwise), constant(then)) {
            (Some(result), _) => (false, result != 0, yielded(then)),
            (_, result) => (true, result != Some(0), yielded(otherwise)),
        };
        let left = self.value(condition);
        let left = if decides_when_true == result { left } else { left.negated() };
        Expression::binary(left, if result { "||" } else { "&&" }, self.value(right))
    }

    fn vector(&mut self, construct: &Inst, ty: Type) -> Expression {
        let runs =
            constructor_arguments(self.body, self.module, construct).into_iter().map(
                |argument| match argument {
                    Argument::Whole(value) => self.value(value),
                    Argument::Lanes(vector, lanes) => self.swizzle(vector, &lanes),
                },
            );
        let mut parts: Vec<Expression> = runs.collect();
        if parts.len() == 1 { parts.remove(0) } else { Expression::call(&self.printer.ty(ty), &parts) }
    }

    fn swizzle(&mut self, vector: Value, lanes: &[u8]) -> Expression {
        let whole = self.value(vector);
        if lanes.iter().copied().eq(0..self.type_of(vector).lanes()) {
            return whole;
        }
        whole.member(&String::from(kiln_ir::Swizzle::new(lanes)))
    }

    fn part(&mut self, whole: Expression, ty: Type, index: u32) -> Expression {
        if self.module.types.as_struct(ty).is_some() {
            whole.member(&self.printer.member_names(ty)[index as usize])
        } else if ty.is_vector() {
            whole.member(["x", "y", "z", "w"][index as usize])
        } else {
            whole.index(&Expression::atom(index.to_string()))
        }
    }

    fn element(&mut self, whole: Expression, ty: Type, index: Value) -> Expression {
        match self.module.as_bits(index) {
            Some(index) => self.part(whole, ty, index as u32),
            None => whole.index(&self.value(index)),
        }
    }

    fn texture(&mut self, op: TextureOp, operands: &[Value]) -> Expression {
        let ty = self.type_of(operands[0]);
        let mut args = TextureArgs::decode(op, self.module.types.kind(ty), operands).expect("verified");
        let class = self.module.types.as_texture(ty).expect("a texture").class;
        let function = match op {
            TextureOp::Sample { .. } if class == TextureClass::External => "textureSampleBaseClampToEdge",
            TextureOp::Sample { compare: true, level: SampleLevel::Auto, .. } => "textureSampleCompare",
            TextureOp::Sample { compare: true, .. } => "textureSampleCompareLevel",
            TextureOp::Sample { level: SampleLevel::Auto, .. } => "textureSample",
            TextureOp::Sample { level: SampleLevel::Bias, .. } => "textureSampleBias",
            TextureOp::Sample { level: SampleLevel::Exact, .. } => "textureSampleLevel",
            TextureOp::Sample { level: SampleLevel::Gradient, .. } => "textureSampleGrad",
            TextureOp::Gather { compare: true, .. } => "textureGatherCompare",
            TextureOp::Gather { .. } => "textureGather",
            TextureOp::Fetch => "textureLoad",
            TextureOp::Write => "textureStore",
            TextureOp::Atomic { op } => &format!("textureAtomic{op:?}"),
            TextureOp::Size => "textureDimensions",
            TextureOp::Layers => "textureNumLayers",
            TextureOp::Levels => "textureNumLevels",
            TextureOp::Samples => "textureNumSamples",
        };
        let implies_level_zero = match op {
            TextureOp::Sample { compare, .. } => compare || class == TextureClass::External,
            _ => op == TextureOp::Size && args.level.is_some_and(|level| self.module.is_zero(level)),
        };
        args.level = args.level.filter(|_| !implies_level_zero);
        let mut arguments: Vec<Expression> = args.encode().iter().map(|&arg| self.value(arg)).collect();
        match (op, class, args.level) {
            (TextureOp::Gather { component, .. }, TextureClass::Sampled(_), _) => {
                arguments.insert(0, Expression::atom(component.to_string()));
            }
            // A depth texture's level is an integer; a lowering has rounded it.
            (TextureOp::Sample { .. }, TextureClass::Depth, Some(_)) => {
                let position = 3 + usize::from(args.layer.is_some());
                arguments[position] = Expression::call("i32", &arguments[position..=position]);
            }
            _ => {}
        }
        Expression::call(function, &arguments)
    }

    fn call(&mut self, function: &str, args: &[Value]) -> Expression {
        let arguments: Vec<Expression> = args.iter().map(|&arg| self.value(arg)).collect();
        Expression::call(function, &arguments)
    }
}
