//! `interpolateAt..`, whose argument must lead back to an input of the entry point.

use kiln_ir::codes::*;
use kiln_ir::{Interpolant, Op, PixelPoint, Scalar, Value, Values};

use super::Call;
use crate::resolver::{Res, Resolver};
use crate::term::{Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub(super) fn interpolate(&mut self, point: PixelPoint, call: Call<'a, '_>) -> Res<Term> {
        let count = if point == PixelPoint::Centroid { 1 } else { 2 };
        if call.args.len() != count {
            return Err(call.miscounted(count).into());
        }
        let (input, span) = (self.value(&call.args[0], None)?, call.args[0].span());
        let place = match point {
            PixelPoint::Centroid => None,
            PixelPoint::Sample => {
                Some(self.arg(&call.args[1]).and_then(|index| self.count_operand(&index))?.value)
            }
            PixelPoint::Offset => Some(self.value(&call.args[1], Some(Ty::vector(Scalar::F32, 2)))?.value),
        };
        let Some((scalar @ (Scalar::F16 | Scalar::F32), lanes)) = input.ty.as_lanes() else {
            fail!(
                E0351,
                span,
                "`{}` takes a scalar or a vector of `f32` or `f16`, not {}",
                call.name,
                self.show(input.ty)
            );
        };
        self.at(call.span);
        let mut parts = Values::new();
        for lane in 0..lanes {
            let Some(interpolant) =
                self.interpolant(input.value, Vec::from_iter((lanes > 1).then_some(lane.into())))
            else {
                let error = error!(E0352, span, "`{}` takes an input with a `location`", call.name);
                return Err(error
                    .note("it must stand in the entry point itself, which must not assign to the parameter")
                    .into());
            };
            let op = Op::Interpolate(interpolant, point);
            self.note_stages(op, call);
            parts.push(self.b.typed(op, scalar.ty(), place.as_slice()));
        }
        Ok(Typed::at_run_time(self.b.construct(self.b.type_of(input.value), &parts), input.ty).into())
    }

    /// The input that is a scalar of `value`. `path` leads to that scalar, and starts with the innermost part.
    fn interpolant(&self, mut value: Value, mut path: Vec<u32>) -> Option<Interpolant> {
        while let Some((op, args)) = self.b.body.def_op(value) {
            value = match op {
                Op::Extract(index) => {
                    path.push(index);
                    args[0]
                }
                Op::Swizzle(swizzle) => {
                    path[0] = swizzle.lanes()[path[0] as usize].into();
                    args[0]
                }
                Op::Construct | Op::Splat => args[(path.pop()? as usize).min(args.len() - 1)],
                _ => return None,
            };
        }
        let (mut location, types) = (*self.frame.input_locations.get(&value)?, &self.b.module.types);
        let mut ty = self.b.type_of(value);
        while ty.as_lanes().is_none() {
            let index = path.pop()?;
            location += (0..index)
                .filter_map(|earlier| types.part(ty, earlier))
                .map(|(part, _)| types.location_count(part))
                .sum::<u32>();
            (ty, _) = types.part(ty, index)?;
        }
        Some(Interpolant { location: location.try_into().ok()?, lane: path.pop().unwrap_or(0) as u8 })
    }
}
