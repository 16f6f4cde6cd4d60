//! The texture functions. What each takes follows from the function and from the type of its texture.

use kiln_ir::{
    Access, Dimension, Op, SampleLevel, Stage, TexelFormat, Texture, TextureArgs, TextureClass, TextureOp,
    Value,
};

use super::Call;
use crate::errors::Result;
use crate::lower::{Code, Operand, Phase};
use crate::predeclared::TextureFunction::{self, *};
use crate::syntax::Lane;
use crate::types::Ty;

/// What a parameter is for. The names are the standard's.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Component,
    T,
    S,
    Coords,
    ArrayIndex,
    DepthRef,
    Level,
    SampleIndex,
    Bias,
    Ddx,
    Ddy,
    Offset,
    Value,
}

const ROLE_NAMES: [&str; 13] = [
    "component",
    "t",
    "s",
    "coords",
    "array_index",
    "depth_ref",
    "level",
    "sample_index",
    "bias",
    "ddx",
    "ddy",
    "offset",
    "value",
];

/// Lanes of `i32` in a parameter stand for `u32` too, but for those of an offset and of a texel.
type Param = (Role, Ty);

impl Code<'_> {
    pub(super) fn texture(&mut self, function: TextureFunction, call: &mut Call) -> Result<Option<Operand>> {
        let found = call
            .args
            .iter()
            .take(2)
            .find_map(|arg| if let Ty::Texture(it) = arg.ty { Some(it) } else { None });
        let Some(texture) = found else { return Err(self.cannot_take(call, "a texture")) };
        if let Err(wanted) = admits(function, texture) {
            fail!(
                MISMATCH,
                call.span,
                "`{}` takes {wanted}, not {}",
                call.name,
                self.show(Ty::Texture(texture))
            );
        }
        if !is_standard(function, texture) {
            strictly!(
                self.messages,
                call.span,
                "only wgpu has `{}` of {}",
                call.name,
                self.show(Ty::Texture(texture))
            );
        }
        let params = self.match_params(function, texture, call)?;
        let arg = |role| params.iter().position(|&(own, _)| own == role).map(|position| call.args[position]);
        let value = |role| arg(role).map(|arg| arg.value);
        let mut args = TextureArgs {
            sampler: value(Role::S),
            coordinate: value(Role::Coords),
            layer: value(Role::ArrayIndex),
            reference: value(Role::DepthRef),
            level: value(Role::Level).or(value(Role::SampleIndex)).or(value(Role::Bias)),
            gradients: value(Role::Ddx).zip(value(Role::Ddy)).map(Into::into),
            offset: arg(Role::Offset)
                .map(|offset| self.bounded(offset, "an offset", -8.0..=7.0))
                .transpose()?,
            texel: value(Role::Value),
            ..TextureArgs::new(value(Role::T).expect("each takes a texture"))
        };
        let (compare, offset, span) = (args.reference.is_some(), args.offset.is_some(), call.span);
        let sample = |level| TextureOp::Sample { level, compare, offset, least_level: false };
        self.b.span = span;
        let op = match function {
            Dimensions => return Ok(Some(self.size(texture, args.texture, args.level))),
            NumLayers => TextureOp::Layers,
            NumLevels => TextureOp::Levels,
            NumSamples => TextureOp::Samples,
            Load => TextureOp::Fetch,
            Store => TextureOp::Write,
            Atomic(op) => TextureOp::Atomic { op },
            Gather | GatherCompare => {
                let component =
                    arg(Role::Component).map(|it| self.bounded(it, "a component", 0.0..=3.0)).transpose()?;
                let component = component.and_then(|it| self.b.module.as_bits(it)).unwrap_or(0) as u8;
                TextureOp::Gather { component, compare, offset }
            }
            Sample | SampleCompare | SampleBias => {
                self.restrict(call.name, span, &[Stage::Fragment]);
                sample(if function == SampleBias { SampleLevel::Bias } else { SampleLevel::Auto })
            }
            SampleGrad => sample(SampleLevel::Gradient),
            TextureFunction::SampleLevel | SampleCompareLevel | SampleBaseClampToEdge => {
                // A depth texture's level is an integer.
                let level = arg(Role::Level).map(|level| self.cast(level, Lane::F32, span)).transpose()?;
                args.level = Some(level.map_or_else(|| self.b.f32(0.0), |level| level.value));
                if function == SampleBaseClampToEdge {
                    args.coordinate = args.coordinate.map(|at| self.clamp_to_edge(texture, args.texture, at));
                }
                sample(SampleLevel::Exact)
            }
        };
        let result = self.b.texture(op, &args).filter(|_| !matches!(function, Atomic(_)));
        Ok(result.map(|value| self.lanes_at_run_time(value)))
    }

    /// Converts the arguments, and gives the parameter that each is for.
    fn match_params(
        &mut self,
        function: TextureFunction,
        texture: Texture,
        call: &mut Call,
    ) -> Result<Vec<Param>> {
        let (mut params, optional) = params(function, texture);
        let fitting = |&(role, ty): &Param, arg: &Operand| {
            let unsigned = Some(ty.with_lane(Lane::U32)).filter(|_| is_index(role, ty));
            std::iter::once(ty).chain(unsigned).find(|&ty| self.tables.types.converts(arg.ty, ty))
        };
        let has_optional = call.args.len() > params.len();
        let all: Vec<_> = params.iter().copied().chain(optional).collect();
        params.extend(optional.filter(|_| has_optional));
        let types: Option<Vec<Ty>> =
            params.iter().zip(&call.args).map(|(param, arg)| fitting(param, arg)).collect();
        let Some(types) = types.filter(|_| params.len() == call.args.len()) else {
            let spell = |&(role, ty): &Param| {
                let ty_name = self.tables.types.spell(self.b.module, ty);
                let (open, close) = if optional == Some((role, ty)) { ("[", "]") } else { ("", "") };
                format!("{open}{}: {ty_name}{close}", ROLE_NAMES[role as usize])
            };
            return Err(self
                .cannot_take(call, &format!("({})", all.iter().map(spell).collect::<Vec<_>>().join(", "))));
        };
        self.exactly(call, &types)?;
        Ok(params)
    }

    /// A constant whose lanes all lie in `range`.
    fn bounded(
        &mut self,
        operand: Operand,
        what: &str,
        range: std::ops::RangeInclusive<f64>,
    ) -> Result<Value> {
        if operand.phase != Phase::Const {
            return Err(self.not_fixed(operand, what).into());
        }
        if self.constant_numbers(operand).iter().any(|lane| !range.contains(lane)) {
            fail!(INVALID, operand.span, "{what} is from {} to {}", range.start(), range.end());
        }
        Ok(operand.value)
    }

    fn size(&mut self, texture: Texture, handle: Value, level: Option<Value>) -> Operand {
        let level = level.or_else(|| texture.has_levels().then(|| self.b.u32(0)));
        let size = self.b.texture(TextureOp::Size, &TextureArgs { level, ..TextureArgs::new(handle) });
        self.lanes_at_run_time(size.expect("it has a result"))
    }

    /// Keeps a coordinate half a texel inside the texture.
    fn clamp_to_edge(&mut self, texture: Texture, handle: Value, coordinate: Value) -> Value {
        let (size, ty) = (self.size(texture, handle, None).value, self.b.type_of(coordinate));
        let size = self.b.convert(size, ty);
        let [half, one] = [0.5, 1.0].map(|number| self.b.number(ty, number));
        let low = self.b.op(Op::Div, &[half, size]);
        let high = self.b.op(Op::Sub, &[one, low]);
        self.b.op(Op::Clamp, &[coordinate, low, high])
    }

    fn lanes_at_run_time(&self, value: Value) -> Operand {
        Operand { ty: Ty::of_lanes(self.b.type_of(value)), value, phase: Phase::Runtime, span: self.b.span }
    }
}

/// Fails with the kind of texture that `function` takes, if `texture` is not of it.
fn admits(function: TextureFunction, texture: Texture) -> std::result::Result<(), &'static str> {
    let Texture { class, dimension, arrayed, multisampled, atomic, .. } = texture;
    let (is_depth, holds_floats) = (class == TextureClass::Depth, texture.scalar().is_float());
    let is_flat = matches!(dimension, Dimension::D2 | Dimension::Cube);
    let (fits, wanted) = match function {
        Dimensions => (true, ""),
        NumLayers => (arrayed, "an arrayed texture"),
        NumLevels => (texture.has_levels(), "a texture with mipmap levels"),
        NumSamples => (multisampled, "a multisampled texture"),
        Load if dimension == Dimension::Cube => (false, "any texture but a cube"),
        Load => (!matches!(class, TextureClass::Storage(_, Access::Write, _)), "a texture that can be read"),
        Store => {
            let is_writable = matches!(class, TextureClass::Storage(_, Access::Write | Access::ReadWrite, _));
            (is_writable, "a storage texture that is `write` or `read_write`")
        }
        Atomic(op) => (
            atomic && texture.format().is_some_and(|format| format.wgpu_atomics().contains(&op)),
            if TexelFormat::R64Uint.wgpu_atomics().contains(&op) {
                "an `atomic` storage texture of `r32uint`, `r32sint` or `r64uint`"
            } else {
                "an `atomic` storage texture of `r32uint` or `r32sint`"
            },
        ),
        Gather => (texture.has_levels() && is_flat, "a sampled or a depth texture that is 2D or a cube"),
        GatherCompare | SampleCompare | SampleCompareLevel => {
            (is_depth && !multisampled, "a depth texture of one sample")
        }
        TextureFunction::SampleLevel if class == TextureClass::External => (true, ""),
        Sample | SampleBias | SampleGrad | TextureFunction::SampleLevel => (
            texture.has_levels() && holds_floats,
            "a sampled texture of `f32` or a depth texture, of one sample",
        ),
        SampleBaseClampToEdge => {
            let is_plain = class == TextureClass::Sampled(kiln_ir::Scalar::F32) && !multisampled && !arrayed;
            (
                class == TextureClass::External || is_plain && dimension == Dimension::D2,
                "`texture_2d<f32>` or `texture_external`",
            )
        }
    };
    if fits { Ok(()) } else { Err(wanted) }
}

fn is_standard(function: TextureFunction, texture: Texture) -> bool {
    match function {
        SampleBias | SampleGrad => texture.class != TextureClass::Depth && texture.dimension != Dimension::D1,
        TextureFunction::SampleLevel => texture.class != TextureClass::External,
        _ => true,
    }
}

/// The parameters that must be given, and a last one that may.
fn params(function: TextureFunction, texture: Texture) -> (Vec<Param>, Option<Param>) {
    let (lanes, is_depth) = (texture.coordinate_lanes(), texture.class == TextureClass::Depth);
    let (position, texel) = (Ty::Lanes(Lane::F32, lanes), Ty::Lanes(Lane::I32, lanes));
    let mut params = vec![(Role::T, Ty::Texture(texture))];
    match function {
        Dimensions => return (params, texture.has_levels().then_some((Role::Level, Ty::I32))),
        NumLayers | NumLevels | NumSamples => return (params, None),
        Load | Store | Atomic(_) => params.push((Role::Coords, texel)),
        _ => {
            let comparison = matches!(function, GatherCompare | SampleCompare | SampleCompareLevel);
            params.extend([(Role::S, Ty::Sampler { comparison }), (Role::Coords, position)]);
        }
    }
    params.extend(texture.arrayed.then_some((Role::ArrayIndex, Ty::I32)));
    match function {
        Load if texture.multisampled => params.push((Role::SampleIndex, Ty::I32)),
        Load if texture.has_levels() => params.push((Role::Level, Ty::I32)),
        Store => params.push((Role::Value, Ty::of_lanes(texture.texel()))),
        Atomic(_) => params.push((Role::Value, Ty::of_lanes(texture.scalar().ty()))),
        Gather if !is_depth => params.insert(0, (Role::Component, Ty::I32)),
        GatherCompare | SampleCompare | SampleCompareLevel => params.push((Role::DepthRef, Ty::F32)),
        SampleBias => params.push((Role::Bias, Ty::F32)),
        SampleGrad => params.extend([(Role::Ddx, position), (Role::Ddy, position)]),
        TextureFunction::SampleLevel => params.push((Role::Level, if is_depth { Ty::I32 } else { Ty::F32 })),
        _ => {}
    }
    let takes_offset = !matches!(function, Load | Store | Atomic(_) | SampleBaseClampToEdge)
        && matches!(texture.dimension, Dimension::D2 | Dimension::D3);
    (params, takes_offset.then_some((Role::Offset, texel)))
}

fn is_index(role: Role, ty: Ty) -> bool {
    ty.lane() == Some(Lane::I32) && !matches!(role, Role::Offset | Role::Value)
}
