//! Rewrites the textures and the texture ops that WGSL lacks as ones that it has.
//!
//! A texture's new type depends on its declaration alone, so that stages compiled apart agree:
//! a 1D array or depth texture is a 2D one of height 1, and a storage cube is an array of its faces.
//! [`unsupported_type`] and [`unsupported_op`] list what has no lowering.

use crate::{Dialect, Language, Options};
use kiln_ir::codes::*;
use kiln_ir::{
    Access, Arena, Axis, Body, Builder, Diagnostic, Dimension, FuncId, GlobalId, Local, LocalData, Module,
    Op, Precision, Rewrite, SampleLevel, Scalar, Space, TexelFormat, Texture, TextureArgs, TextureClass,
    TextureOp, Type, TypeKind, Types, Value,
};
use kiln_passes::lower::is_beyond_images;

use super::integer_samples::sample_integers;
use kiln_text::lower::helpers::Helpers;
use kiln_text::lower::ops::has_usual_offset;

/// The function that rounds the level of a depth sample. Code that has it is right only for a sampler that does not
/// blend levels. WebGPU refuses any other for depths, but wgpu does not.
pub const NEAREST_DEPTH_LEVEL: &str = "nearest_depth_level";

const CUBE_FACES: u32 = 6;

/// Whether the texture of `id` must be held in a buffer.
pub fn lacks_texture(module: &Module, options: &Options, id: GlobalId, texture: Texture) -> bool {
    let is_wide = texture.format().is_some_and(TexelFormat::is_wide);
    // Metal has atomics on textures from 3.1 on.
    let is_for_wgpu = options.dialect == Dialect::Wgpu
        && options.translation.is_none_or(|language| language != Language::Msl && !is_wide);
    let wgpu_has_it = texture.format().map(TexelFormat::wgpu_atomics).is_some_and(|atomics| {
        let is_beyond = |body: &Body| {
            let uses = body.use_counts();
            body.any(Body::ROOT, &mut |inst| match inst.op() {
                Some(Op::Texture(TextureOp::Atomic { op })) if body.root(inst.args[0]) == id.into() => {
                    !atomics.contains(&op) || inst.result().is_some_and(|old| uses[old] > 0)
                }
                _ => false,
            })
        };
        is_for_wgpu
            && !atomics.is_empty()
            && !texture.multisampled
            && texture.dimension != Dimension::Buffer
            && !module.bodies().any(|(_, body)| is_beyond(body))
    });
    is_beyond_images(texture) && !wgpu_has_it
}

/// Gives a warning for each format that it has to choose.
pub fn lower_textures(module: &mut Module) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if !module.types.interned().any(|ty| module.types.as_texture(ty).is_some()) {
        return warnings;
    }
    // Changes a type in place, and gives the texture that it was or pointed at.
    let mut retype = |ty: &mut Type| {
        let (space, handle) = ty.as_pointer().map_or((None, *ty), |(space, handle)| (Some(space), handle));
        let texture = texture_in(&module.types, handle)?;
        let handle = with_texture(&mut module.types, handle, declared_as(texture));
        *ty = space.map_or(handle, |space| handle.pointer(space));
        Some(texture)
    };
    for global in module.globals.values_mut().filter(|global| global.space == Space::Handle) {
        if let Some(Texture { class: TextureClass::Storage(scalar, _, None), .. }) = retype(&mut global.ty) {
            let message = format!(
                "`{}` has no format, so it is declared as {}",
                global.name,
                TexelFormat::widest(scalar).name()
            );
            warnings.push(Diagnostic::warning(W0730, message).at(global.span).note(
                "WGSL needs a storage texture's format, and WebGPU refuses to bind a texture of another",
            ));
        }
    }
    let mut originals = Arena::<FuncId, Arena<Local, Option<Texture>>>::default();
    for function in module.functions.values_mut() {
        function.params.iter_mut().for_each(|ty| _ = retype(ty));
        let locals = function.body.iter_mut().flat_map(|body| body.locals.values_mut());
        originals.push(locals.map(|local: &mut LocalData| retype(&mut local.ty)).collect());
    }
    let mut helpers = Helpers::default();
    module.rewrite_ops(|b, op, args, _| {
        let (Op::Texture(op), Some(handle)) = (op, args.first().and_then(|arg| arg.as_local())) else {
            return Rewrite::Keep;
        };
        let texture = originals[b.func][handle].expect("a texture");
        let args = TextureArgs::decode(op, TypeKind::Texture(texture), args).expect("verified");
        lower_op(&mut helpers, b, texture, op, args).into()
    });
    warnings
}

/// The texture that `ty` is, or is an array of.
pub fn texture_in(types: &Types, ty: Type) -> Option<Texture> {
    if let TypeKind::Texture(texture) = types.kind(types.innermost_element(ty)) {
        Some(texture)
    } else {
        None
    }
}

/// `ty`, a texture or an array of them, with `texture` in the place of its own.
pub fn with_texture(types: &mut Types, ty: Type, texture: Texture) -> Type {
    match types.kind(ty) {
        TypeKind::Array { element, length, .. } => {
            let element = with_texture(types, element, texture);
            types.array(element, length)
        }
        _ => types.intern(TypeKind::Texture(texture)),
    }
}

/// Why WGSL cannot declare this texture.
pub fn unsupported_type(texture: Texture) -> Option<&'static str> {
    match (texture.dimension, texture.class) {
        _ if texture.multisampled && texture.arrayed => Some("multisampled array textures"),
        (dimension, _) if texture.multisampled && dimension != Dimension::D2 => {
            Some("multisampled textures but 2D")
        }
        (Dimension::D3, _) if texture.arrayed => Some("3D array textures"),
        (Dimension::D3, TextureClass::Depth) => Some("3D depth textures"),
        _ => None,
    }
}

/// Why WGSL cannot express this op.
pub fn unsupported_op(
    module: &Module,
    texture: Texture,
    op: TextureOp,
    args: &TextureArgs,
) -> Option<&'static str> {
    use {SampleLevel::*, TextureOp::*};
    let is_level_zero =
        args.level.iter().chain(args.gradients.iter().flatten()).all(|&value| module.is_zero(value));
    Some(match (op, texture.class, texture.dimension) {
        (Sample { compare: true, .. }, ..) if !is_level_zero || args.least_level.is_some() => {
            "depth comparison at a chosen level, bias or gradient"
        }
        (Sample { .. }, TextureClass::Sampled(Scalar::I32 | Scalar::U32), dimension)
            if dimension != Dimension::D2 =>
        {
            "sampling of integer textures but 2D"
        }
        (Sample { .. }, TextureClass::Sampled(Scalar::I32 | Scalar::U32), _) => return None,
        (Sample { .. }, _, Dimension::D2 | Dimension::D3) if !has_usual_offset(module, args) => {
            "sampling offsets outside -8 to 7"
        }
        (Sample { offset: true, .. } | Gather { .. }, TextureClass::External, _) => {
            "offsets or gathers on external textures"
        }
        (Sample { level: Bias | Gradient, compare: false, .. }, TextureClass::Depth, Dimension::Cube) => {
            "bias or gradients on depth cube textures"
        }
        (Fetch, TextureClass::Storage(_, Access::Write, _), _) => "reads of write-only textures",
        _ => return None,
    })
}

fn declared_as(texture: Texture) -> Texture {
    let class = match texture.class {
        TextureClass::Storage(scalar, access, None) => {
            TextureClass::Storage(scalar, access, Some(TexelFormat::widest(scalar)))
        }
        class => class,
    };
    match texture.dimension {
        Dimension::D1 if texture.arrayed || class == TextureClass::Depth => {
            Texture { dimension: Dimension::D2, class, ..texture }
        }
        Dimension::Cube if texture.is_storage() => {
            Texture { dimension: Dimension::D2, class, arrayed: true, ..texture }
        }
        _ => Texture { class, ..texture },
    }
}

fn lower_op(
    helpers: &mut Helpers,
    b: &mut Builder,
    texture: Texture,
    mut op: TextureOp,
    mut args: TextureArgs,
) -> Option<Value> {
    if let (TextureOp::Sample { level, compare, offset, .. }, Some(least)) = (op, args.least_level.take()) {
        let sample = |level| TextureOp::Sample { level, compare, offset, least_level: false };
        let floored = TextureArgs { level: Some(least), gradients: None, ..args };
        let detail = level_of_detail(b, &args);
        let choice = [
            b.op(Op::Lt, &[detail, least]),
            lower_op(helpers, b, texture, sample(SampleLevel::Exact), floored)?,
            lower_op(helpers, b, texture, sample(level), args)?,
        ];
        return Some(b.op(Op::Select, &choice));
    }
    let declared = declared_as(texture);
    match (texture.dimension, declared.dimension) {
        (Dimension::D1, Dimension::D2) => add_row(b, &mut args),
        (Dimension::Cube, Dimension::D2) => face_to_layer(b, &mut args),
        _ => {}
    }
    if let TextureOp::Lod { .. } = op {
        return Some(level_of_detail(b, &args));
    }
    if let TextureOp::Sample { level, .. } = op
        && declared.scalar() != Scalar::F32
    {
        let is_base = level == SampleLevel::Exact && args.level.is_some_and(|level| b.module.is_zero(level));
        let level = (!is_base).then(|| {
            let exact = exact_level(b, level, &args);
            nearest_level(b, exact)
        });
        return Some(sample_integers(helpers, b, args, level));
    }
    if declared.dimension == Dimension::D1 || !has_usual_offset(b.module, &args) {
        offset_to_coordinate(b, &mut op, &mut args);
    }
    if let TextureOp::Sample { level, compare, .. } = &mut op {
        *level = pick_level(helpers, b, declared, *level, *compare, &mut args);
    }
    let result = b.texture(op, &args)?;
    Some(match (op, texture.dimension) {
        _ if texture.dimension == declared.dimension => result,
        (TextureOp::Size, Dimension::D1) => b.extract(result, 0),
        (TextureOp::Layers, Dimension::Cube) => {
            let faces = b.u32(CUBE_FACES);
            b.op(Op::Div, &[result, faces])
        }
        _ => result,
    })
}

fn add_row(b: &mut Builder, args: &mut TextureArgs) {
    let mut widen = |x: Value, y: f64| {
        let ty = b.type_of(x);
        let parts = [x, b.number(ty, y)];
        let pair = Type::vector(ty.scalar().expect("a scalar"), 2);
        match parts.map(Value::as_const) {
            [Some(x), Some(y)] => b.module.const_parts(pair, &[x, y]).into(),
            _ => b.construct(pair, &parts),
        }
    };
    // The middle of the only row: as an integer, that is 0.
    args.coordinate = args.coordinate.map(|x| widen(x, 0.5));
    args.offset = args.offset.map(|x| widen(x, 0.0));
    args.gradients = args.gradients.map(|both| both.map(|x| widen(x, 0.0)));
}

fn face_to_layer(b: &mut Builder, args: &mut TextureArgs) {
    let Some(coordinate) = args.coordinate else { return };
    let mut layer = b.extract(coordinate, 2);
    if let Some(cube) = args.layer {
        let ty = b.type_of(layer);
        let operands = [b.convert(cube, ty), b.bits(ty, CUBE_FACES.into())];
        let first = b.op(Op::Mul, &operands);
        layer = b.op(Op::Add, &[first, layer]);
    }
    (args.coordinate, args.layer) = (Some(b.swizzle(coordinate, &[0, 1])), Some(layer));
}

/// Exact where only level 0 is read: in a gather, and in a 1D texture, which has no other.
fn offset_to_coordinate(b: &mut Builder, op: &mut TextureOp, args: &mut TextureArgs) {
    let (Some(texels), Some(coordinate)) = (args.offset.take(), args.coordinate) else { return };
    let operands = [b.convert(texels, b.type_of(coordinate)), size_of(b, args.texture, None)];
    let shift = b.op(Op::Div, &operands);
    args.coordinate = Some(b.op(Op::Add, &[coordinate, shift]));
    if let TextureOp::Sample { offset, .. } | TextureOp::Gather { offset, .. } = op {
        *offset = false;
    }
}

/// The size of a level, or of level 0, in floats.
pub fn size_of(b: &mut Builder, texture: Value, level: Option<Value>) -> Value {
    let args = TextureArgs { level: Some(level.unwrap_or_else(|| b.u32(0))), ..TextureArgs::new(texture) };
    let size = b.texture(TextureOp::Size, &args).expect("a size");
    b.convert(size, b.type_of(size).with_scalar(Scalar::F32))
}

/// Changes how a sample picks its level to a way that WGSL has for this texture.
fn pick_level(
    helpers: &mut Helpers,
    b: &mut Builder,
    texture: Texture,
    level: SampleLevel,
    compare: bool,
    args: &mut TextureArgs,
) -> SampleLevel {
    let exact = match level {
        SampleLevel::Auto => return level,
        SampleLevel::Bias if compare || texture.dimension == Dimension::D1 => {
            args.level = None;
            return SampleLevel::Auto;
        }
        _ if compare || texture.dimension == Dimension::D1 => b.f32(0.0),
        _ if texture.class != TextureClass::Depth => return level,
        // WebGPU lets no sampler filter depths without comparing them, so none blends two levels.
        _ => match exact_level(b, level, args) {
            whole if is_whole(b, whole) => whole,
            exact => {
                helpers.call(b, NEAREST_DEPTH_LEVEL.into(), &[("level", exact)], Type::F32, |_, b, params| {
                    nearest_level(b, params[0])
                })
            }
        },
    };
    (args.level, args.gradients) = (Some(exact), None);
    SampleLevel::Exact
}

fn is_whole(b: &Builder, level: Value) -> bool {
    match b.body.def_op(level) {
        Some((Op::Floor | Op::Ceil | Op::Trunc | Op::Round, _)) => true,
        Some((Op::Convert, &[source])) => !b.type_of(source).scalar().is_some_and(Scalar::is_float),
        _ => b.module.as_bits(level).is_some_and(|bits| Scalar::F32.decode(bits).fract() == 0.0),
    }
}

fn exact_level(b: &mut Builder, level: SampleLevel, args: &TextureArgs) -> Value {
    args.level.filter(|_| level == SampleLevel::Exact).unwrap_or_else(|| {
        let detail = level_of_detail(b, args);
        b.with_number(Op::Max, detail, 0.0)
    })
}

/// The whole level that a sampler without a mipmap filter reads. A tie goes to the lower.
fn nearest_level(b: &mut Builder, exact: Value) -> Value {
    let lowered = b.with_number(Op::Sub, exact, 0.5);
    b.op(Op::Ceil, &[lowered])
}

/// The level that gradients, or the coordinate's derivatives and a bias, select.
fn level_of_detail(b: &mut Builder, args: &TextureArgs) -> Value {
    let derive =
        |b: &mut Builder, axis| b.op(Op::Derivative(axis, Precision::Any), args.coordinate.as_slice());
    let gradients = args.gradients.unwrap_or_else(|| [Axis::X, Axis::Y].map(|axis| derive(b, axis)));
    let size = size_of(b, args.texture, None);
    let is_cube =
        b.module.types.as_texture(b.type_of(args.texture)).is_some_and(|it| it.dimension == Dimension::Cube);
    let footprints = gradients.map(|gradient| {
        let step = args
            .coordinate
            .filter(|_| is_cube)
            .map_or(gradient, |direction| step_on_face(b, direction, gradient));
        let size = if b.type_of(size) == b.type_of(step) {
            size
        } else {
            b.swizzle(size, &[0, 0, 0][..b.type_of(step).lanes().into()])
        };
        let texels = b.op(Op::Mul, &[step, size]);
        b.op(if b.type_of(texels).is_vector() { Op::Length } else { Op::Abs }, &[texels])
    });
    let longest = b.op(Op::Max, &footprints);
    let level = b.op(Op::Log2, &[longest]);
    args.level.map_or(level, |bias| b.op(Op::Add, &[level, bias]))
}

/// How far a step of a cube's direction moves on its face, whose side is 1. The lane across the face is zero.
fn step_on_face(b: &mut Builder, direction: Value, step: Value) -> Value {
    let (lanes, steps) = (b.parts(direction), b.parts(step));
    let mut major = [lanes[0], steps[0]];
    for axis in 1..3 {
        let sizes = [lanes[axis], major[0]].map(|lane| b.op(Op::Abs, &[lane]));
        let is_greater = b.op(Op::Ge, &sizes);
        major = [(lanes[axis], major[0]), (steps[axis], major[1])]
            .map(|(new, old)| b.op(Op::Select, &[is_greater, new, old]));
    }
    let [normal, change] = major.map(|lane| b.splat(lane, b.type_of(direction)));
    let growth = b.op(Op::Div, &[change, normal]);
    let radial = b.op(Op::Mul, &[direction, growth]);
    let operands = [b.op(Op::Sub, &[step, radial]), b.with_number(Op::Mul, normal, 2.0)];
    b.op(Op::Div, &operands)
}
