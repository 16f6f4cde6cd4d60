//! Computes derived overrides lane by lane, for a target whose declarations take only scalar ops.
//!
//! ```text
//! Extract(0)(Mul(Construct(x, y, 1), Splat(2)))   becomes   Mul(x, 2)
//! ```
//!
//! Equal expressions become one, so that entry points whose workgroup sizes read the same have the same size.

use kiln_ir::{
    Body, Module, Op, Override, OverrideId, OverrideKind, Scalar, SideTable, Signature, Type, Value, Values,
};
use rustc_hash::FxHashMap;

/// Rewrites the derived overrides that `is_wanted` picks. What it cannot take apart stays as it is.
pub fn scalarize_overrides(module: &mut Module, is_wanted: &SideTable<OverrideId, bool>) {
    let is_derived = |id| matches!(module.overrides[id].kind, OverrideKind::Derived(..));
    if !module.overrides.ids().any(|id| is_wanted[id] && is_derived(id)) {
        return;
    }
    let mut known = FxHashMap::default();
    *module = module.rewrite_overrides(|transfer, id| {
        let copy = transfer.copy_override(id);
        match &copy.kind {
            OverrideKind::Derived(op, args) if is_wanted[id] => {
                let mut lanes = Scalarizer { module: transfer.target, origin: &copy, known: &mut known };
                lanes.take_apart(*op, args).unwrap_or_else(|| lanes.derive(*op, copy.ty, args))
            }
            _ => transfer.target.add_override(copy),
        }
    });
}

fn is_lanewise(op: Op) -> bool {
    use Signature::{Lanes, Measure, Scaled, Test};
    matches!(op.signature(), Lanes(..) | Test(..) | Scaled(..) | Measure(..))
        || matches!(op, Op::Select | Op::Convert | Op::Bitcast)
}

struct Scalarizer<'a> {
    module: &'a mut Module,
    origin: &'a Override,
    known: &'a mut FxHashMap<(Op, Type, Values), Value>,
}

impl Scalarizer<'_> {
    fn take_apart(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let ty = self.origin.ty;
        let parts = match op {
            Op::Extract(index) => return self.parts(args[0])?.get(index as usize).copied(),
            Op::All | Op::Any => return self.reduce(if op == Op::All { Op::And } else { Op::Or }, args[0]),
            // The order and the rounding of a sum of floats are the target's.
            Op::Dot if ty.scalar().is_some_and(Scalar::is_integer) => {
                let products = self.lanewise(Op::Mul, self.type_of(args[0]), args)?;
                return products.into_iter().reduce(|sum, next| self.derive(Op::Add, ty, &[sum, next]));
            }
            Op::Insert(index) => {
                let mut parts = self.parts(args[0])?;
                parts[index as usize] = args[1];
                parts
            }
            Op::Swizzle(swizzle) => {
                let lanes = self.parts(args[0])?;
                swizzle.lanes().iter().map(|&lane| lanes[usize::from(lane)]).collect()
            }
            _ if !ty.is_vector() => return None,
            Op::Splat => Values::from_elem(args[0], ty.lanes().into()),
            _ if is_lanewise(op) => self.lanewise(op, ty, args)?,
            _ => return None,
        };
        Some(self.derive(Op::Construct, ty, &parts))
    }

    /// The lanes of `op`, which gives a `ty`. A scalar operand stands for each lane.
    fn lanewise(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Values> {
        let (scalar, count) = ty.as_lanes()?;
        let mut operands = Vec::new();
        for &arg in args {
            operands.push(match self.type_of(arg).as_lanes()? {
                (_, lanes) if lanes == count && count > 1 => self.parts(arg)?,
                (_, 1) if op != Op::Bitcast => Values::from_elem(arg, count.into()),
                _ => return None,
            });
        }
        let lane = |index: usize| {
            let args: Values = operands.iter().map(|lanes| lanes[index]).collect();
            self.derive(op, scalar.ty(), &args)
        };
        Some((0..count.into()).map(lane).collect())
    }

    fn reduce(&mut self, op: Op, vector: Value) -> Option<Value> {
        self.parts(vector)?.into_iter().reduce(|all, next| self.derive(op, Type::BOOL, &[all, next]))
    }

    /// The parts of a constant, or of what is constructed.
    fn parts(&mut self, whole: Value) -> Option<Values> {
        if let Value::Const(constant) = whole {
            let count = self.module.types.part_count(self.type_of(whole))?;
            return (0..count)
                .map(|index| self.module.const_part(constant, index).map(Value::Const))
                .collect();
        }
        match &self.module.overrides[whole.as_override()?].kind {
            OverrideKind::Derived(Op::Construct, parts) => Some(parts.clone()),
            _ => None,
        }
    }

    fn derive(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let entry = self.known.entry((op, ty, Values::from_slice(args)));
        *entry.or_insert_with(|| self.module.derive(self.origin, op, ty, args))
    }

    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&Body::default(), value)
    }
}
