//! Keeps WGSL from evaluating early what it would refuse.
//!
//! WGSL works out an expression of constants and overrides when the shader or the pipeline is made, and there
//! a zero divisor, an index out of range, an infinity or a NaN is an error. At run time each has our meaning.
//! So such an operand passes through a function, whose result is never a constant:
//!
//! ```text
//! x / 0     becomes     x / at_run_time(0)
//! ```
//!
//! Nothing may fold constants after this.

use kiln_ir::{
    Builder, ConstantKind, Effects, Exit, FuncId, Function, InstId, Local, Module, Op, Rewrite, Scalar,
    SideTable, Type, Value, Values,
};
use rustc_hash::FxHashMap;

use super::ops::MAX_SUBGROUP_SIZE;

pub fn hide_constants(module: &mut Module) {
    let mut hider = Hider { identities: Identities::default(), phases: SideTable::default() };
    let functions = module.functions.ids();
    super::literals::build_unspellable(module, &mut hider.identities);
    for func in functions {
        hider.phases = SideTable::default();
        module.rewrite(func, |b, id| hider.visit(b, id));
    }
}

/// A function for each type that returns its argument.
#[derive(Default)]
pub struct Identities(FxHashMap<Type, FuncId>);

impl Identities {
    pub fn hide(&mut self, b: &mut Builder, value: Value) -> Value {
        let ty = b.type_of(value);
        let identity = *self.0.entry(ty).or_insert_with(|| {
            let func = b.module.functions.push(Function::new("at_run_time", &[ty], Some(ty)));
            let identity = Builder::new(b.module, func);
            let result = identity.param(0);
            identity.finish(Exit::Return(Some(result)));
            func
        });
        b.op(Op::Call(identity), &[value])
    }
}

/// When WGSL evaluates an expression.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Shader,
    Pipeline,
    #[default]
    Run,
}

struct Hider {
    identities: Identities,
    phases: SideTable<Local, Phase>,
}

impl Hider {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let (Some(op), Some(result)) = (b.body[id].op(), b.body[id].result()) else { return Rewrite::Keep };
        let args = Values::from_slice(&b.body[id].args);
        let is_pure = op.effects() == Effects::PURE;
        let mut phase =
            args.iter().map(|&arg| self.phase(arg)).max().filter(|_| is_pure).unwrap_or(Phase::Run);
        let hidden = match self.refused_operand(b, op, &args) {
            None if phase != Phase::Run && may_fail(op, b.body[result].ty, phase) => Some(0),
            hidden => hidden,
        };
        if let Some(index) = hidden {
            b.body[id].args[index] = self.identities.hide(b, args[index]);
            phase = Phase::Run;
        }
        if phase != Phase::Run {
            self.phases[result] = phase;
        }
        Rewrite::Keep
    }

    /// An operand that WGSL checks early, whatever the others are, and might refuse.
    fn refused_operand(&self, b: &Builder, op: Op, args: &[Value]) -> Option<usize> {
        let scalar = b.type_of(*args.first()?).scalar();
        let is_early = |index: usize| self.phase(args[index]) != Phase::Run;
        let lanes = |index: usize| literal_lanes(b.module, args[index]);
        let breaks = |index: usize, is_fine: &dyn Fn(u64) -> bool| {
            let may_break = |&value: &Value| {
                self.phase(value) != Phase::Run
                    && !literal_lanes(b.module, value).is_some_and(|lanes| lanes.into_iter().all(is_fine))
            };
            // naga checks each early lane of a vector, even if the others are not.
            let checked = match b.body.def_op(args[index]) {
                Some((Op::Construct, parts)) => parts,
                _ => &args[index..=index],
            };
            checked.iter().any(may_break).then_some(index)
        };
        let pair_breaks = |first: usize, is_fine: &dyn Fn(u64, u64) -> bool| {
            let both = lanes(first).zip(lanes(first + 1));
            let is_known_fine = both.is_some_and(|(a, b)| a.into_iter().zip(b).all(|(a, b)| is_fine(a, b)));
            (is_early(first) && is_early(first + 1) && !is_known_fine).then_some(first)
        };
        match op {
            Op::Div | Op::Rem if scalar?.is_integer() => breaks(1, &|divisor| divisor != 0),
            Op::Shl | Op::Shr => {
                breaks(1, &|count| scalar.is_some_and(|scalar| count < scalar.bits().into()))
            }
            Op::Ldexp => {
                breaks(1, &|power| power as i32 <= if scalar == Some(Scalar::F16) { 16 } else { 128 })
            }
            Op::Index | Op::ExtractDynamic => {
                let whole = b.type_of(args[0]);
                let count =
                    b.module.types.part_count(whole.as_pointer().map_or(whole, |(_, pointee)| pointee));
                breaks(1, &|index| index < count.unwrap_or(i32::MAX as u32).into())
            }
            Op::SubgroupShuffle
            | Op::SubgroupShuffleXor
            | Op::SubgroupShuffleUp
            | Op::SubgroupShuffleDown => breaks(1, &|lane| lane < MAX_SUBGROUP_SIZE),
            Op::ExtractBits | Op::InsertBits => {
                pair_breaks(args.len() - 2, &|offset, count| offset + count <= 32)
            }
            Op::SmoothStep => {
                pair_breaks(0, &|from, to| scalar.is_some_and(|s| s.decode(from) != s.decode(to)))
            }
            // Literal bounds that cross have become `min` and `max`.
            Op::Clamp => pair_breaks(1, &|_, _| true),
            _ => None,
        }
    }

    fn phase(&self, value: Value) -> Phase {
        match value {
            Value::Const(_) => Phase::Shader,
            Value::Override(_) => Phase::Pipeline,
            Value::Local(local) => self.phases[local],
            Value::Global(_) => Phase::Run,
        }
    }
}

/// Whether evaluating `op` early might be an error, as an overflow to infinity is.
fn may_fail(op: Op, result: Type, phase: Phase) -> bool {
    use Op::*;
    match op {
        Construct | Splat | Extract(_) | ExtractDynamic | Swizzle(_) => false,
        _ if phase == Phase::Shader => true,
        Eq | Ne | Lt | Le | Gt | Ge | And | Or | Xor | Not | Select | Min | Max | Neg | Shr => false,
        Add | Sub | Mul | Div | Rem => !result.scalar().is_some_and(Scalar::is_integer),
        Convert => result.scalar() == Some(Scalar::F16),
        _ => true,
    }
}

fn literal_lanes(module: &Module, value: Value) -> Option<Vec<u64>> {
    match &module.constants[value.as_const()?].kind {
        ConstantKind::Parts(lanes) => lanes.iter().map(|&lane| module.as_bits(lane.into())).collect(),
        _ => Some(vec![module.as_bits(value)?]),
    }
}
