//! Spells ops.

use kiln_ir::{
    ConstId, Diagnostic, GlobalId, Name, Op, OverrideId, OverrideKind, SampleLevel, Scalar, TextureArgs,
    TextureClass, TextureOp, Type, Value,
};
use kiln_text::print::{Expression, Expressions, Frame};

use super::builtins::{Spelling, spelling};
use super::function::FunctionPrinter;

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

    fn override_value(&mut self, id: OverrideId) -> Expression {
        let value = &self.frame.module.overrides[id];
        match &value.kind {
            OverrideKind::Derived(op, args) if self.printer.overrides[id].is_empty() => {
                self.op(*op, args, value.ty)
            }
            _ => Expression::atom(self.printer.overrides[id].as_str()),
        }
    }

    fn global(&mut self, id: GlobalId) -> Expression {
        Expression::atom(self.printer.globals[id].as_str())
    }

    fn address_of(place: Expression) -> Expression {
        Expression::unary('&', place)
    }

    fn dereference(parameter: Expression) -> Expression {
        Expression::unary('*', parameter)
    }

    fn unspellable(&mut self, what: &str) -> Expression {
        self.printer
            .bug
            .get_or_insert_with(|| Diagnostic::bug(format!("{what} has reached the WGSL printer")));
        Expression::atom("")
    }

    fn op(&mut self, op: Op, args: &[Value], ty: Type) -> Expression {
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
                self.part(whole, self.frame.type_of(args[0]), index)
            }
            Spelling::Element => {
                let whole = self.value(args[0]);
                self.element(whole, self.frame.type_of(args[0]), args[1])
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
}

impl FunctionPrinter<'_, '_> {
    /// One `bool` may choose between two vectors.
    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Expression {
        let condition = self.frame.inlined_splat(condition).unwrap_or(condition);
        self.call("select", &[if_false, if_true, condition])
    }

    fn binary(&mut self, op: Op, operator: &'static str, left: Value, right: Value) -> Expression {
        let (left_text, right_text) = self.operands(op, left, right);
        let ty = self.frame.type_of(left);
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
        let inlined = value.as_local().filter(|&local| self.frame.plan.is_inlined(local));
        let Some(inst) = inlined.and_then(|_| self.frame.body.def(value)) else { return true };
        inst.op().is_some_and(|op| !op.effects().writes && !op.effects().convergent)
            && inst.args.iter().all(|&arg| self.is_silent(arg))
    }

    fn texture(&mut self, op: TextureOp, operands: &[Value]) -> Expression {
        let ty = self.frame.type_of(operands[0]);
        let mut args = TextureArgs::decode(op, self.frame.module.types.kind(ty), operands).expect("verified");
        let class = self.frame.module.types.as_texture(ty).expect("a texture").class;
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
            TextureOp::Lod { .. } => return self.unspellable("a query for a level of detail"),
            TextureOp::Size => "textureDimensions",
            TextureOp::Layers => "textureNumLayers",
            TextureOp::Levels => "textureNumLevels",
            TextureOp::Samples => "textureNumSamples",
        };
        let implies_level_zero = match op {
            TextureOp::Sample { compare, .. } => compare || class == TextureClass::External,
            _ => op == TextureOp::Size && args.level.is_some_and(|level| self.frame.module.is_zero(level)),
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
}
