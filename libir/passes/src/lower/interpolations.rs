//! Brings each `Interpolate` to where its input is at hand, or does without it.

use kiln_ir::{
    Axis, Body, Builder, Builtin, Diagnostic, FuncId, Interpolant, Interpolation, Mode, Module, Op,
    PixelPoint, Precision, Rewrite, Sampling, Scalar, SideTable, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::optimize::{inline_calls, keep_reachable_functions};

fn is_interpolation(op: Op) -> bool {
    matches!(op, Op::Interpolate(..))
}

/// Leaves: only entry points interpolate.
pub fn inline_interpolations(module: &mut Module) -> Result<(), Diagnostic> {
    if !module.has_callable_functions() || !module.has_op(is_interpolation) {
        return Ok(());
    }
    let mut interpolates = SideTable::<FuncId, bool>::default();
    for func in module.callees_first(module.functions.ids()) {
        let leads_to_one =
            |op| is_interpolation(op) || matches!(op, Op::Call(callee) if interpolates[callee]);
        interpolates[func] =
            module.functions[func].body.as_ref().is_some_and(|body| body.has_op(Body::ROOT, leads_to_one));
    }
    inline_calls(module, |_, func| interpolates[func])?;
    let roots: Vec<FuncId> = module
        .roots()
        .filter(|&func| module.functions[func].entry.is_some() || !interpolates[func])
        .collect();
    keep_reachable_functions(module, roots);
    Ok(())
}

/// Works out each `Interpolate` from the input as the stage is given it, as far as that can be done. With `has_one_sample`,
/// every input is given at the centre of its pixel, where the centroid and the sample are too, and none is left.
///
/// An input times 1/w changes evenly across the screen, as 1/w does, so their derivatives give both at any offset.
pub fn derive_interpolations(module: &mut Module, has_one_sample: bool) -> Result<(), Diagnostic> {
    inline_interpolations(module)?;
    for func in module.functions.ids() {
        let (Some(entry), Some(body)) = (&module.functions[func].entry, &module.functions[func].body) else {
            continue;
        };
        let mut at_offsets = Vec::new();
        body.walk(Body::ROOT, &mut |_, inst| match inst.op() {
            Some(Op::Interpolate(interpolant, PixelPoint::Offset)) if !at_offsets.contains(&interpolant) => {
                at_offsets.push(interpolant)
            }
            _ => {}
        });
        if !body.has_op(Body::ROOT, is_interpolation) {
            continue;
        }
        let runs_for_samples = entry.modes.contains(&Mode::SampleShading)
            || entry.inputs.iter().any(|input| input.sampling == Sampling::Sample)
            || body.has_op(Body::ROOT, |op| op == Op::Builtin(Builtin::SampleIndex));
        at_offsets.retain(|&interpolant| {
            has_one_sample
                || !runs_for_samples
                    && module
                        .input_at(func, interpolant)
                        .is_some_and(|it| it.location.sampling == Sampling::Center)
        });
        let mut planes = FxHashMap::default();
        // Derivatives need every invocation of the quad, which only the start is sure to have.
        module.edit(func, |b| {
            b.prepend(Body::ROOT, |b| planes.extend(at_offsets.iter().map(|&it| (it, Planes::new(b, it)))))
        });
        module.rewrite(func, |b, id| {
            let Some(Op::Interpolate(interpolant, point)) = b.body[id].op() else { return Rewrite::Keep };
            let input = b.module.input_at(func, interpolant).expect("verified");
            let is_as_given = match point {
                _ if input.location.interpolation == Interpolation::Flat => true,
                PixelPoint::Centroid => {
                    has_one_sample || input.location.sampling == Sampling::Centroid && !runs_for_samples
                }
                PixelPoint::Sample => has_one_sample,
                PixelPoint::Offset => false,
            };
            match planes.get(&interpolant) {
                _ if is_as_given => Rewrite::Replace(given(b, interpolant)),
                Some(planes) if point == PixelPoint::Offset => {
                    let value = planes.at(b, b.body[id].args[0]);
                    Rewrite::Replace(b.convert(value, input.scalar.ty()))
                }
                _ => Rewrite::Keep,
            }
        });
    }
    Ok(())
}

fn given(b: &mut Builder, interpolant: Interpolant) -> Value {
    let input = b.module.input_at(b.func, interpolant).expect("verified");
    input.path.iter().fold(b.param(input.parameter), |whole, &part| b.extract(whole, part))
}

/// The weighted input and its weight, as a `vec2[f32]`, with their derivatives.
struct Planes {
    centre: Value,
    slopes: [Value; 2],
}

impl Planes {
    fn new(b: &mut Builder, interpolant: Interpolant) -> Planes {
        let weight = match b.module.input_at(b.func, interpolant).expect("verified").location.interpolation {
            Interpolation::Perspective => {
                let position = b.builtin(Builtin::FragCoord);
                b.extract(position, 3)
            }
            _ => b.f32(1.0),
        };
        let input = given(b, interpolant);
        let factors = [b.convert(input, Type::F32), weight];
        let lanes = [b.op(Op::Mul, &factors), weight];
        let centre = b.construct(Type::vector(Scalar::F32, 2), &lanes);
        Planes {
            centre,
            slopes: [Axis::X, Axis::Y].map(|axis| b.op(Op::Derivative(axis, Precision::Fine), &[centre])),
        }
    }

    fn at(&self, b: &mut Builder, offset: Value) -> Value {
        let moved = (0..).zip(self.slopes).fold(self.centre, |sum, (axis, slope)| {
            let distance = b.swizzle(offset, &[axis, axis]);
            b.op(Op::Fma, &[slope, distance, sum])
        });
        let operands = b.parts(moved);
        b.op(Op::Div, &operands)
    }
}
