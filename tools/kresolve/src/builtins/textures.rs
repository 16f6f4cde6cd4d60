//! The types and the methods of samplers and textures. In NZSL an array's layer is the last lane of a
//! coordinate or a size; the IR keeps it apart.

use kiln_ir::codes::*;
use kiln_ir::{
    Access, AtomicOp, Builtin, Dimension, Op, SampleLevel, Scalar, Span, Stage, TexelFormat, Texture,
    TextureArgs, TextureClass, TextureOp, Type, TypeKind, Value,
};
use kiln_syntax::{Dialect, Expr};

use super::methods::no_method;
use super::{Call, Meaning, Template};
use crate::resolver::{Res, Resolver};
use crate::term::{Term, Typed};
use crate::types::Ty;

/// A format's constant is its position here, from 1. The first is NZSL 1.1's, and those up to the integer
/// ones are 1.2's.
#[rustfmt::skip]
const FORMATS: [(&str, TexelFormat); 40] = {
    use TexelFormat::*;
    [
        ("rgba8", Rgba8Unorm), ("rg8", Rg8Unorm), ("r8", R8Unorm),
        ("rgba8_snorm", Rgba8Snorm), ("rg8_snorm", Rg8Snorm), ("r8_snorm", R8Snorm),
        ("rgba16", Rgba16Unorm), ("rg16", Rg16Unorm), ("r16", R16Unorm),
        ("rgba16_snorm", Rgba16Snorm), ("rg16_snorm", Rg16Snorm), ("r16_snorm", R16Snorm),
        ("rgba16f", Rgba16Float), ("rg16f", Rg16Float), ("r16f", R16Float),
        ("rgba32f", Rgba32Float), ("rg32f", Rg32Float), ("r32f", R32Float),
        ("r11f_g11f_b10f", Rg11b10Ufloat), ("rgb10_a2", Rgb10a2Unorm),
        ("rgba8i", Rgba8Sint), ("rg8i", Rg8Sint), ("r8i", R8Sint),
        ("rgba8ui", Rgba8Uint), ("rg8ui", Rg8Uint), ("r8ui", R8Uint),
        ("rgba16i", Rgba16Sint), ("rg16i", Rg16Sint), ("r16i", R16Sint),
        ("rgba16ui", Rgba16Uint), ("rg16ui", Rg16Uint), ("r16ui", R16Uint),
        ("rgba32i", Rgba32Sint), ("rg32i", Rg32Sint), ("r32i", R32Sint),
        ("rgba32ui", Rgba32Uint), ("rg32ui", Rg32Uint), ("r32ui", R32Uint),
        ("r64i", R64Sint), ("r64ui", R64Uint),
    ]
};

/// The constant of the access `atomic`, which follows those that buffers have too.
pub const ATOMIC: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// With its level, and whether it compares.
    Sample(SampleLevel, bool),
    Gather(bool),
    Fetch,
    Read,
    Write,
    Size,
    Levels,
    Samples,
    /// With whether it is clamped.
    Lod(bool),
    Atomic(AtomicOp),
}

const METHODS: [(&str, Method, Dialect); 27] = [
    ("Sample", Method::Sample(SampleLevel::Auto, false), Dialect::Plain),
    ("SampleDepthComp", Method::Sample(SampleLevel::Auto, true), Dialect::Plain),
    ("Read", Method::Read, Dialect::Plain),
    ("Write", Method::Write, Dialect::Plain),
    ("SampleLevel", Method::Sample(SampleLevel::Exact, false), Dialect::Upstream),
    ("Size", Method::Size, Dialect::Upstream),
    ("SampleBias", Method::Sample(SampleLevel::Bias, false), Dialect::Kiln),
    ("SampleGrad", Method::Sample(SampleLevel::Gradient, false), Dialect::Kiln),
    ("SampleDepthCompLevel", Method::Sample(SampleLevel::Exact, true), Dialect::Kiln),
    ("Gather", Method::Gather(false), Dialect::Kiln),
    ("GatherDepthComp", Method::Gather(true), Dialect::Kiln),
    ("Fetch", Method::Fetch, Dialect::Kiln),
    ("Levels", Method::Levels, Dialect::Kiln),
    ("Samples", Method::Samples, Dialect::Kiln),
    ("Lod", Method::Lod(true), Dialect::Kiln),
    ("LodUnclamped", Method::Lod(false), Dialect::Kiln),
    ("AtomicLoad", Method::Atomic(AtomicOp::Load), Dialect::Kiln),
    ("AtomicStore", Method::Atomic(AtomicOp::Store), Dialect::Kiln),
    ("AtomicExchange", Method::Atomic(AtomicOp::Exchange), Dialect::Kiln),
    ("AtomicCompareExchange", Method::Atomic(AtomicOp::CompareExchange), Dialect::Kiln),
    ("AtomicAdd", Method::Atomic(AtomicOp::Add), Dialect::Kiln),
    ("AtomicSub", Method::Atomic(AtomicOp::Sub), Dialect::Kiln),
    ("AtomicMin", Method::Atomic(AtomicOp::Min), Dialect::Kiln),
    ("AtomicMax", Method::Atomic(AtomicOp::Max), Dialect::Kiln),
    ("AtomicAnd", Method::Atomic(AtomicOp::And), Dialect::Kiln),
    ("AtomicOr", Method::Atomic(AtomicOp::Or), Dialect::Kiln),
    ("AtomicXor", Method::Atomic(AtomicOp::Xor), Dialect::Kiln),
];

/// A texel format, or the name of a type such as `depth_sampler2D_array`.
pub fn find(name: &str) -> Option<(Meaning, Dialect)> {
    // The names of formats start with their first channel, and few others do.
    if name.starts_with(['r', 'b'])
        && let Some(position) = FORMATS.iter().position(|(known, _)| *known == name)
    {
        let later =
            if FORMATS[position].1.scalar() == Scalar::F32 { Dialect::Upstream } else { Dialect::Kiln };
        return Some((
            Meaning::Word(position as u32 + 1),
            if position == 0 { Dialect::Plain } else { later },
        ));
    }
    if let Some(samples @ ("" | "_ms")) = name.strip_prefix("subpass_input") {
        let plain = Texture::new(Dimension::D2, TextureClass::Sampled(Scalar::F32));
        let texture = Texture { multisampled: samples == "_ms", attachment: Some(0), ..plain };
        return Some((Meaning::Template(Template::Image(texture)), Dialect::Kiln));
    }
    let classes = [
        ("sampler", TextureClass::Sampled(Scalar::F32)),
        ("depth_sampler", TextureClass::Depth),
        ("texture", TextureClass::Storage(Scalar::F32, Access::ReadWrite, None)),
    ];
    let (class, shape) =
        classes.into_iter().find_map(|(prefix, class)| Some((class, name.strip_prefix(prefix)?)))?;
    let (shape, arrayed) = shape.strip_suffix("_array").map_or((shape, false), |shape| (shape, true));
    let is_storage = matches!(class, TextureClass::Storage(..));
    let dimension = match shape {
        "1D" => Dimension::D1,
        "2D" | "2D_ms" => Dimension::D2,
        "_buffer" if !arrayed && class != TextureClass::Depth => Dimension::Buffer,
        "3D" if !arrayed && class != TextureClass::Depth => Dimension::D3,
        "_cube" if !(arrayed && is_storage) => Dimension::Cube,
        _ => return None,
    };
    let texture = Texture { arrayed, multisampled: shape == "2D_ms", ..Texture::new(dimension, class) };
    let is_added =
        texture.multisampled || dimension == Dimension::Buffer || arrayed && dimension == Dimension::Cube;
    Some((Meaning::Template(Template::Image(texture)), if is_added { Dialect::Kiln } else { Dialect::Plain }))
}

pub fn common_names<'n>() -> impl Iterator<Item = &'n str> {
    let types = [
        "sampler2D",
        "sampler2D_array",
        "sampler3D",
        "sampler_cube",
        "depth_sampler2D",
        "depth_sampler_cube",
        "texture2D",
        "texture3D",
    ];
    FORMATS.map(|(name, _)| name).into_iter().chain(types)
}

impl Method {
    fn suits(self, texture: Texture) -> bool {
        let is_depth = texture.class == TextureClass::Depth;
        match (self, texture.class) {
            _ if texture.attachment.is_some() => self == Method::Read,
            (Method::Size, _) => true,
            (Method::Atomic(op), _) => {
                texture.atomic && texture.format().is_some_and(|format| format.has_atomic(op))
            }
            (Method::Samples, _) => texture.multisampled,
            (Method::Read, TextureClass::Storage(_, access, _)) => access != Access::Write,
            (Method::Write, TextureClass::Storage(_, access, _)) => access != Access::Read,
            (Method::Read | Method::Write, _) | (_, TextureClass::Storage(..)) => false,
            (Method::Fetch, _) => texture.dimension != Dimension::Cube,
            _ if !texture.can_be_filtered() => false,
            (Method::Sample(_, compares), _) => compares == is_depth && texture.scalar() == Scalar::F32,
            (Method::Gather(compares), _) => {
                compares == is_depth && matches!(texture.dimension, Dimension::D2 | Dimension::Cube)
            }
            (Method::Levels | Method::Lod(_), _) => true,
        }
    }
}

impl<'a> Resolver<'a> {
    /// `None` if there are too few arguments, or too many.
    pub(super) fn image_type(&mut self, shape: Texture, args: &'a [Expr]) -> Res<Option<Ty>> {
        let Some((first, rest)) = args.split_first() else { return Ok(None) };
        let scalar = match shape.class {
            TextureClass::Depth => {
                self.scalar(first, "a depth is an `f32`", |scalar| scalar == Scalar::F32)?
            }
            _ => self.scalar(first, "a texel is made of `f32`, `i32` or `u32`", |scalar| {
                // Only a format gives integers of 64 bits.
                matches!(scalar, Scalar::F32 | Scalar::I32 | Scalar::U32)
                    || matches!(scalar, Scalar::I64 | Scalar::U64) && rest.len() == 2
            })?,
        };
        if scalar != Scalar::F32 {
            self.require_kiln(first.span(), "a texture of integers")?;
        }
        let sampled = Texture { class: TextureClass::Sampled(scalar), ..shape };
        let kind = match (shape.class, rest) {
            (TextureClass::Depth, []) => TypeKind::CombinedSampler(shape),
            (TextureClass::Sampled(_), [index]) if shape.attachment.is_some() => {
                let index =
                    self.constant_in(index, 0..=u16::MAX.into(), "the index of an input attachment")?;
                TypeKind::Texture(Texture { attachment: Some(index as u16), ..sampled })
            }
            (TextureClass::Sampled(_), []) if shape.dimension == Dimension::Buffer => {
                TypeKind::Texture(sampled)
            }
            (TextureClass::Sampled(_), []) if shape.attachment.is_none() => {
                TypeKind::CombinedSampler(sampled)
            }
            (TextureClass::Storage(..), [word] | [word, _]) => {
                let (number, _) = self.constant(word, Some(Ty::U32))?;
                let atomic = self.is_kiln() && self.integer(number.into()) == Some(ATOMIC.into());
                let access = if atomic { Access::ReadWrite } else { self.access(word)? };
                let format = rest.get(1).map(|format| self.texel_format(format, scalar)).transpose()?;
                if atomic && !format.is_some_and(|format| format.has_atomic(AtomicOp::Load)) {
                    fail!(
                        E0233,
                        word.span(),
                        "an `atomic` texture has a format with one channel of 32 or 64 bits, such as `r32ui`"
                    );
                }
                TypeKind::Texture(Texture {
                    class: TextureClass::Storage(scalar, access, format),
                    atomic,
                    ..shape
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(self.b.module.types.intern(kind).into()))
    }

    pub(super) fn texture_method(&mut self, handle: Typed, call: Call<'a, '_>, place: Span) -> Res<Term> {
        let texture = self.b.module.types.as_texture(self.b.type_of(handle.value)).expect("a handle");
        let suited = METHODS.into_iter().filter(|(_, method, _)| method.suits(texture));
        let Some((_, method, dialect)) = suited.clone().find(|(name, ..)| *name == call.name) else {
            let own = self.frame.language.dialect;
            let is_atomic = |(name, method, _)| name == call.name && matches!(method, Method::Atomic(_));
            if matches!(texture.class, TextureClass::Storage(..))
                && !texture.atomic
                && METHODS.into_iter().any(is_atomic)
            {
                return Err(error!(
                    E0203,
                    place,
                    "`{}` needs a texture with the access `atomic`, not {}",
                    call.name,
                    self.show(handle.ty)
                )
                .into());
            }
            return Err(no_method(
                self.show(handle.ty),
                call.name,
                place,
                suited.filter(move |(.., dialect)| *dialect <= own).map(|(name, ..)| name),
            ));
        };
        self.require(dialect, place, format_args!("`{}`", call.name))?;
        let mut args = TextureArgs::new(handle.value);
        let (op, result) = match method {
            Method::Sample(level, compare) => {
                (self.sample(texture, level, compare, &mut args, call)?, texture.texel().into())
            }
            Method::Gather(compare) => {
                (self.gather(texture, compare, &mut args, call)?, Ty::vector(texture.scalar(), 4))
            }
            Method::Fetch | Method::Read => {
                (self.on_texel(texture, TextureOp::Fetch, &mut args, call)?, texture.texel().into())
            }
            Method::Write => {
                (self.on_texel(texture, TextureOp::Write, &mut args, call)?, texture.texel().into())
            }
            Method::Atomic(op) => (
                self.on_texel(texture, TextureOp::Atomic { op }, &mut args, call)?,
                texture.scalar().ty().into(),
            ),
            Method::Lod(clamped) => {
                let [position] = call.exactly()?;
                self.coordinate(Texture { arrayed: false, ..texture }, Scalar::F32, position, &mut args)?;
                (TextureOp::Lod { clamped }, Ty::F32)
            }
            Method::Size => return self.size(texture, args, call),
            Method::Levels | Method::Samples => {
                call.exactly::<0>()?;
                let count = self.query(
                    if method == Method::Levels { TextureOp::Levels } else { TextureOp::Samples },
                    &args,
                    call.span,
                );
                return Ok(count.into());
            }
        };
        Ok(self.run(Op::Texture(op), &args.encode(), result, call))
    }

    /// The arguments are the coordinate, the level or the sample if there is a choice, and what is written.
    fn on_texel(
        &mut self,
        texture: Texture,
        op: TextureOp,
        args: &mut TextureArgs,
        call: Call<'a, '_>,
    ) -> Res<TextureOp> {
        let (written, ty) = match op {
            TextureOp::Fetch | TextureOp::Atomic { op: AtomicOp::Load } => (0, texture.texel()),
            TextureOp::Atomic { op } => {
                (1 + usize::from(op == AtomicOp::CompareExchange), texture.scalar().ty())
            }
            _ => (1, texture.texel()),
        };
        let (is_located, is_leveled) =
            (texture.attachment.is_none(), texture.has_levels() || texture.multisampled);
        let count = usize::from(is_located) + usize::from(is_leveled) + written;
        if call.args.len() != count {
            return Err(call.miscounted(count).into());
        }
        let (place, values) = call.args.split_at(count - written);
        if is_located {
            self.coordinate(texture, Scalar::I32, &place[0], args)?;
        } else {
            self.needs_stage(&[Stage::Fragment], call.span, "subpass input");
            self.at(call.span);
            let position = self.b.builtin(Builtin::FragCoord);
            let pixel = self.b.swizzle(position, &[0, 1]);
            args.coordinate = Some(self.b.convert(pixel, Type::vector(Scalar::I32, 2)));
        }
        args.level = place
            .last()
            .filter(|_| is_leveled)
            .map(|level| self.indices(level, 1))
            .transpose()?
            .map(|level| level.value);
        let mut values = values
            .iter()
            .map(|expr| Ok(self.value(expr, Some(ty.into()))?.value))
            .collect::<Res<Vec<_>>>()?;
        (args.texel, args.reference) = (values.pop(), values.pop());
        Ok(op)
    }

    fn texel_format(&mut self, expr: &'a Expr, scalar: Scalar) -> Res<TexelFormat> {
        let (id, _) = self.constant(expr, Some(Ty::U32))?;
        match self.integer(id.into()).and_then(|number| FORMATS.get((number as usize).checked_sub(1)?)) {
            Some(&(_, format)) if format.scalar() == scalar => Ok(format),
            Some((name, format)) => fail!(
                E0233,
                expr.span(),
                "`{name}` holds `{}`, not `{}`",
                format.scalar().name(),
                scalar.name()
            ),
            None => fail!(E0233, expr.span(), "expected a texel format, such as `rgba8`"),
        }
    }

    fn sample(
        &mut self,
        texture: Texture,
        level: SampleLevel,
        compare: bool,
        args: &mut TextureArgs,
        call: Call<'a, '_>,
    ) -> Res<TextureOp> {
        // A comparison outside a fragment stage reads level 0, as in WGSL.
        let count = 1 + match level {
            SampleLevel::Auto => usize::from(compare),
            SampleLevel::Bias | SampleLevel::Exact => 1,
            SampleLevel::Gradient => 2,
        };
        let exprs = call.args.get(..count).ok_or_else(|| call.miscounted(count))?;
        self.coordinate(texture, Scalar::F32, &exprs[0], args)?;
        let lanes = if level == SampleLevel::Gradient { texture.coordinate_lanes() } else { 1 };
        let values =
            exprs[1..].iter().map(|expr| Ok(self.value(expr, Some(Ty::vector(Scalar::F32, lanes)))?.value));
        match values.collect::<Res<Vec<Value>>>()?[..] {
            [reference] if compare => {
                (args.reference, args.level) =
                    (Some(reference), (level == SampleLevel::Exact).then(|| self.b.f32(0.0)))
            }
            [amount] => args.level = Some(amount),
            [dx, dy] => args.gradients = Some([dx, dy]),
            _ => {}
        }
        args.offset = self.offset(texture, count, call)?;
        Ok(TextureOp::Sample { level, compare, offset: args.offset.is_some(), least_level: false })
    }

    /// `Gather(p)`, `Gather(p, component)` or `GatherDepthComp(p, reference)`.
    fn gather(
        &mut self,
        texture: Texture,
        compare: bool,
        args: &mut TextureArgs,
        call: Call<'a, '_>,
    ) -> Res<TextureOp> {
        let (position, second) = match call.args {
            [position] if !compare => (position, None),
            // WGSL's order.
            [component @ (Expr::Int(..) | Expr::Suffixed(..)), position, ..] if !compare => {
                (position, Some(component))
            }
            [position, second, ..] => (position, Some(second)),
            _ => return Err(call.miscounted(2).into()),
        };
        self.coordinate(texture, Scalar::F32, position, args)?;
        let mut component = 0;
        match second {
            Some(reference) if compare => args.reference = Some(self.value(reference, Some(Ty::F32))?.value),
            Some(expr) => component = self.constant_in(expr, 0..=3, "the component")? as u8,
            None => {}
        }
        args.offset = self.offset(texture, call.args.len().min(2), call)?;
        Ok(TextureOp::Gather { component, compare, offset: args.offset.is_some() })
    }

    /// The constant offset in texels that may follow the `count` other arguments.
    fn offset(&mut self, texture: Texture, count: usize, call: Call<'a, '_>) -> Res<Option<Value>> {
        let expr = match &call.args[count..] {
            [] => return Ok(None),
            [expr] if self.is_kiln() && texture.dimension != Dimension::Cube => expr,
            _ => return Err(call.miscounted(count).into()),
        };
        let (id, _) = self.constant(expr, Some(Ty::vector(Scalar::I32, texture.coordinate_lanes())))?;
        if self.b.module.const_words(id).into_iter().flatten().any(|lane| !(-8..=7).contains(&(lane as i32)))
        {
            fail!(E0301, expr.span(), "an offset is from -8 to 7 texels");
        }
        Ok(Some(id.into()))
    }

    fn size(&mut self, texture: Texture, mut args: TextureArgs, call: Call<'a, '_>) -> Res<Term> {
        args.level = match (call.args, texture.has_levels()) {
            ([], false) => None,
            ([], true) => Some(self.b.i32(0)),
            ([level], true) => Some(self.indices(level, 1)?.value),
            (_, has_levels) => return Err(call.miscounted(has_levels.into()).into()),
        };
        let size = self.query(TextureOp::Size, &args, call.span);
        if !texture.arrayed {
            return Ok(size.into());
        }
        let mut lanes = self.take_apart(size, call.span);
        lanes.push(self.query(TextureOp::Layers, &TextureArgs::new(args.texture), call.span));
        Ok(self.assemble(Ty::vector(Scalar::I32, lanes.len() as u8), &lanes, call.span).into())
    }

    /// A size or a count, as `i32` lanes.
    fn query(&mut self, op: TextureOp, args: &TextureArgs, span: Span) -> Typed {
        self.at(span);
        let value = self.b.op(Op::Texture(op), &args.encode());
        self.convert(Typed::at_run_time(value, self.b.type_of(value).into()), Scalar::I32, span)
    }

    /// Lanes of `i32`, or with `feature(kiln)` of `u32`.
    fn indices(&mut self, expr: &'a Expr, lanes: u8) -> Res<Typed> {
        let arg = self.arg(expr)?;
        let is_unsigned = self.is_kiln() && self.common_scalar([&arg]) == Scalar::U32;
        self.coerce(&arg, Ty::vector(if is_unsigned { Scalar::U32 } else { Scalar::I32 }, lanes))
    }

    fn coordinate(
        &mut self,
        texture: Texture,
        scalar: Scalar,
        expr: &'a Expr,
        args: &mut TextureArgs,
    ) -> Res<()> {
        let (count, span) = (texture.coordinate_lanes(), expr.span());
        let whole = match (scalar, count + u8::from(texture.arrayed)) {
            (Scalar::F32, lanes) => self.value(expr, Some(Ty::vector(scalar, lanes)))?,
            (_, lanes) => self.indices(expr, lanes)?,
        };
        if !texture.arrayed {
            args.coordinate = Some(whole.value);
            return Ok(());
        }
        self.at(span);
        args.coordinate = Some(self.b.swizzle(whole.value, &[0, 1, 2][..count.into()]));
        let layer = self.b.extract(whole.value, count.into());
        args.layer = Some(if scalar == Scalar::F32 {
            let nearest = self.b.op(Op::Round, &[layer]);
            self.b.convert(nearest, kiln_ir::Type::I32)
        } else {
            layer
        });
        Ok(())
    }
}
