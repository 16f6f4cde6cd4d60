//! Makes precise arithmetic round as written, which WGSL and GLSL ES have no means to ask for.
//!
//! A driver may fuse or reassociate float ops that it sees together. So a precise op's operands and result pass
//! through a function that gives its argument's bits back, by a route that an optimiser cannot shorten:
//!
//! ```text
//! b - (s - a)     becomes     rounded_f32(b - rounded_f32(s - a))
//!
//! fn rounded_f32(x: f32) -> f32 {
//!     let bits = bitcast<u32>(x);
//!     return bitcast<f32>(bits ^ u32(bits * bits == 5u));
//! }
//! ```
//!
//! No square is 5 modulo 8, which neither ranges nor known bits reveal. The function reads nothing but its argument,
//! so it needs no binding, works in every stage, and gives a uniform result for a uniform value.
//!
//! Needs: precise ops on matrices, and those of several roundings, are expanded.

use kiln_ir::{
    Body, Builder, Flags, GlobalId, InstId, Local, Mode, Module, Op, Rewrite, Scalar, SideTable, Type, Value,
};

use super::helpers::{Helpers, spell};
use super::modes::functions_under;

/// What no integer's square is, at any width.
const NO_SQUARE: f64 = 5.0;

/// `unknown_zero` is a `u32` that holds zero, as no compiler can know, if the language has one. It then takes the place of
/// the square, and also keeps a compiler from folding constants with a rounding of its own.
pub fn protect_roundings(module: &mut Module, unknown_zero: Option<GlobalId>) {
    let keeps_specials = functions_under(module, |mode| matches!(mode, Mode::PreserveSpecials(_)));
    let mut helpers = Helpers::default();
    for func in module.functions.ids() {
        if !module.functions[func].body.as_ref().is_some_and(Body::may_be_precise) {
            continue;
        }
        let mut protector = Protector {
            helpers: &mut helpers,
            unknown_zero,
            keeps_specials: keeps_specials[func],
            is_rounded: SideTable::default(),
        };
        module.rewrite(func, |b, id| protector.visit(b, id));
    }
}

struct Protector<'a> {
    helpers: &'a mut Helpers,
    unknown_zero: Option<GlobalId>,
    keeps_specials: bool,
    /// The values behind which a driver finds no arithmetic.
    is_rounded: SideTable<Local, bool>,
}

impl Protector<'_> {
    fn visit(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let (Some(op), Some(result)) = (b.body[id].op(), b.body[id].result()) else { return Rewrite::Keep };
        let mut args = b.body[id].args.clone();
        if op == Op::Load {
            // A driver can forward a store to a load of any other memory.
            self.is_rounded[result] =
                b.type_of(args[0]).as_pointer().is_some_and(|(space, _)| !space.is_writable());
            return Rewrite::Keep;
        }
        if op.row().moves || matches!(op, Op::Neg | Op::Abs) {
            self.is_rounded[result] = args.iter().all(|&arg| self.is_rounded(arg));
            return Rewrite::Keep;
        }
        let ty = b.body[result].ty;
        if !b.flags.contains(Flags::PRECISE) || !is_float_lanes(ty) {
            return Rewrite::Keep;
        }

        for index in 0..args.len() {
            let (arg, neighbour) = (args[index], args[(index + 1) % args.len()]);
            if !is_float_lanes(b.type_of(arg)) {
                continue;
            }
            if self.keeps_specials && args.len() > 1 && b.type_of(neighbour) == b.type_of(arg) {
                // Neither `x * 0.0` nor `x - x` can be folded if each side may depend on the other.
                args[index] = disguise(
                    self.helpers,
                    b,
                    self.unknown_zero,
                    "opaque",
                    &[("x", arg), ("seed", neighbour)],
                );
            } else if !self.is_rounded(arg) {
                args[index] = disguise(self.helpers, b, self.unknown_zero, "rounded", &[("x", arg)]);
            }
        }
        let unrounded = b.typed(op, ty, &args);
        let rounded = disguise(self.helpers, b, self.unknown_zero, "rounded", &[("x", unrounded)]);
        if let Value::Local(local) = rounded {
            self.is_rounded[local] = true;
        }
        Rewrite::Replace(rounded)
    }

    fn is_rounded(&self, value: Value) -> bool {
        value.as_local().is_none_or(|local| self.is_rounded[local])
    }
}

fn is_float_lanes(ty: Type) -> bool {
    ty.as_lanes().is_some_and(|(scalar, _)| scalar.is_float())
}

/// A call that gives its first argument, and that seems to depend on the bits of its last.
fn disguise(
    helpers: &mut Helpers,
    b: &mut Builder,
    unknown_zero: Option<GlobalId>,
    stem: &str,
    args: &[(&str, Value)],
) -> Value {
    let ty = b.type_of(args[0].1);
    let name = format!("{stem}_{}", spell(b, ty));
    helpers.call(b, name, args, ty, |_, b, params| {
        // No integer has 16 bits, and every `f16` is an `f32`.
        let (float, integer) = match ty.scalar() {
            Some(Scalar::F64) => (ty, ty.with_scalar(Scalar::U64)),
            _ => (ty.with_scalar(Scalar::F32), ty.with_scalar(Scalar::U32)),
        };
        let bits_of = |b: &mut Builder, value: Value| {
            let wide = b.convert(value, float);
            b.bitcast(wide, integer)
        };
        let seed = bits_of(b, params[params.len() - 1]);
        b.name(seed, "bits");
        let square = b.op(Op::Mul, &[seed, seed]);
        let never = b.with_number(Op::Eq, square, NO_SQUARE);
        let bits = match *params {
            // A driver may take `f32(f16(x))` for `x`, but not with a product in between.
            [x, ..] if ty != float => {
                let always = b.op(Op::Not, &[never]);
                let factors = [x, b.convert(always, ty)];
                let product = b.op(Op::Mul, &factors);
                bits_of(b, product)
            }
            [x, _] => bits_of(b, x),
            _ => seed,
        };
        let mut same = bits;
        if unknown_zero.is_none() || params.len() > 1 {
            let zero = b.convert(never, integer);
            same = b.op(Op::Xor, &[same, zero]);
        }
        if let Some(global) = unknown_zero {
            let word = b.load(global.into());
            let words = b.splat(word, integer.with_scalar(Scalar::U32));
            // Two of these may meet, and an exclusive one would undo itself.
            let operands = [same, b.convert(words, integer)];
            same = b.op(Op::Or, &operands);
        }
        let wide = b.bitcast(same, float);
        b.convert(wide, ty)
    })
}
