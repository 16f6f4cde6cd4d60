//! Holds textures in storage buffers, where a target lacks texel buffers, atomics on textures or their formats.
//!
//! Such a buffer has the texels in their format with no gaps, sample by sample and row by row. Unless it is a texel buffer, four
//! `u32` come first: the width, the height, the depth or all the layers and faces, and the samples. The struct's tag
//! names the format. An array of textures becomes an array of buffers.

mod texels;

use kiln_ir::codes::*;
use kiln_ir::{
    Access, AtomicOp, Barrier, Builder, Diagnostic, Dimension, Exit, GlobalId, Layout, Length, Member,
    Module, Op, Ordering, Rewrite, Scalar, SideTable, Space, TexelFormat, Texture, TextureArgs, TextureClass,
    TextureOp, Type, TypeKind, Types, Value,
};

use super::specialize_pointer_parameters;
use crate::analysis::AccessPath;

const CUBE_FACES: f64 = 6.0;

/// Those that only Vulkan has in full.
pub fn is_beyond_images(texture: Texture) -> bool {
    texture.atomic
        || texture.dimension == Dimension::Buffer
        || texture.format().is_some_and(TexelFormat::is_wide)
        || texture.is_storage() && texture.multisampled
}

/// `is_wanted` may hold only for storage textures and texel buffers. Gives a warning for each that code uses.
pub fn hold_textures(
    module: &mut Module,
    is_wanted: impl Fn(&Module, GlobalId, Texture) -> bool,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let wanted = |module: &Module, id: GlobalId| {
        let ty = module.globals[id].ty;
        let texture = module.types.as_texture(module.types.innermost_element(ty));
        texture.filter(|&texture| module.types.depth(ty) <= 1 && is_wanted(module, id, texture))
    };
    if module.globals.ids().all(|id| wanted(module, id).is_none()) {
        return Ok(Vec::new());
    }
    specialize_pointer_parameters(module, |space, _| space != Space::Handle)?;
    let mut held = SideTable::<GlobalId, Option<Texture>>::default();
    module.globals.ids().for_each(|id| held[id] = wanted(module, id));
    let mut stand_ins = SideTable::<GlobalId, Option<GlobalId>>::default();
    for id in module.globals.ids() {
        stand_ins[id] = held[id].map(|texture| declare_buffer(module, id, texture));
    }
    let mut is_used = SideTable::<GlobalId, bool>::default();
    let texture_of = |b: &Builder, args: &[Value]| {
        b.body.root(*args.first()?).as_global().filter(|&id| held[id].is_some())
    };
    module.rewrite_ops(|b, op, args, _| match (op, texture_of(b, args)) {
        (Op::Barrier(barrier), _) if barrier.textures && !barrier.storage => {
            b.emit(Op::Barrier(Barrier { storage: true, ..barrier }), &[], None).into()
        }
        (Op::Texture(op), Some(id)) => {
            is_used[id] = true;
            let mut path = AccessPath::new(b.module, &b.body, args[0]);
            path.root = stand_ins[id].expect("a buffer for each").into();
            let args =
                TextureArgs::decode(op, b.module.types.kind(b.type_of(args[0])), args).expect("verified");
            Holder { buffer: path.follow(b), texture: held[id].expect("it is held") }
                .apply(b, op, &args)
                .into()
        }
        (Op::ArrayLength, Some(id))
            if let Some(count) = b.module.types.part_count(b.module.globals[id].ty) =>
        {
            Rewrite::Replace(b.u32(count))
        }
        _ => Rewrite::Keep,
    });
    module.rewrite_ops(
        |b, _, args, _| if texture_of(b, args).is_some() { Rewrite::Remove } else { Rewrite::Keep },
    );
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        entry.static_uses.iter_mut().for_each(|id| *id = stand_ins[*id].unwrap_or(*id));
    }
    let warnings = module
        .globals
        .ids()
        .filter(|&id| is_used[id])
        .filter_map(|id| Some(warning(module, id, held[id]?)))
        .collect();
    module.retain(|symbol| !matches!(symbol, kiln_ir::Symbol::Global(id) if held[id].is_some()));
    Ok(warnings)
}

/// The format in which a buffer holds the texels of `texture`.
pub fn held_format(texture: Texture) -> TexelFormat {
    texture.format().unwrap_or(TexelFormat::widest(texture.scalar()))
}

fn warning(module: &Module, id: GlobalId, texture: Texture) -> Diagnostic {
    let global = &module.globals[id];
    let message =
        format!("`{}` becomes a storage buffer of {} texels", global.name, held_format(texture).name());
    let warning = Diagnostic::warning(W0731, message).at(global.span);
    match texture.dimension {
        Dimension::Buffer => warning.note("this target has no texel buffers"),
        _ => warning
            .note("this target has no such texture, or not its atomics")
            .note("four `u32` come first: the width, the height, the depth or the layers, and the samples"),
    }
}

fn declare_buffer(module: &mut Module, id: GlobalId, texture: Texture) -> GlobalId {
    let mut global = module.globals[id].clone();
    let block = block_type(&mut module.types, texture);
    global.ty = match module.types.kind(global.ty) {
        TypeKind::Array { length, .. } => module.types.buffer_array(block, length),
        _ => block,
    };
    let qualifiers = &mut global.qualifiers;
    qualifiers.aliased |= qualifiers.view;
    let is_written = matches!(texture.class, TextureClass::Storage(_, Access::Write | Access::ReadWrite, _));
    let can_change = is_written || qualifiers.aliased || qualifiers.volatile;
    qualifiers.read_only = can_change && !is_written;
    global.space = Space::Storage(if can_change { Access::ReadWrite } else { Access::Read });
    module.globals.push(global)
}

fn block_type(types: &mut Types, texture: Texture) -> Type {
    let format = held_format(texture);
    let texels = Member::new("texels", types.array(texels::stored_type(format), Length::Runtime));
    let size =
        (texture.dimension != Dimension::Buffer).then(|| Member::new("size", Type::vector(Scalar::U32, 4)));
    types.lay_out_struct(
        "Texels".into(),
        size.into_iter().chain([texels]).collect(),
        Layout::Std430,
        Some(format.name().into()),
    )
}

/// One texture, in its buffer.
struct Holder {
    buffer: Value,
    texture: Texture,
}

impl Holder {
    fn apply(&self, b: &mut Builder, op: TextureOp, args: &TextureArgs) -> Option<Value> {
        let is_row = self.texture.dimension == Dimension::Buffer;
        let texels = b.op(Op::Member(u32::from(!is_row)), &[self.buffer]);
        let size = if is_row {
            [b.op(Op::ArrayLength, &[texels]), b.u32(1), b.u32(1), b.u32(1)]
        } else {
            let header = b.op(Op::Member(0), &[self.buffer]);
            let lanes = b.load(header);
            [0, 1, 2, 3].map(|lane| b.extract(lanes, lane))
        };
        let format = held_format(self.texture);
        let lanes = self.texture.size_lanes();
        let result = match op {
            TextureOp::Size => {
                return Some(b.construct(Type::vector(Scalar::U32, lanes), &size[..lanes.into()]));
            }
            TextureOp::Layers if self.texture.dimension == Dimension::Cube => {
                return Some(b.with_number(Op::Div, size[2], CUBE_FACES));
            }
            TextureOp::Layers => return Some(size[2]),
            TextureOp::Samples => return Some(size[3]),
            TextureOp::Fetch => Some(self.texture.texel()),
            TextureOp::Write | TextureOp::Atomic { op: AtomicOp::Store } => None,
            TextureOp::Atomic { .. } => Some(format.scalar().ty()),
            TextureOp::Sample { .. }
            | TextureOp::Gather { .. }
            | TextureOp::Lod { .. }
            | TextureOp::Levels => unreachable!("such a texture has neither a filter nor levels"),
        };
        let (index, is_inside) = self.locate(b, args, size);
        let access = |b: &mut Builder| {
            let place = b.index(texels, index);
            let result = match (op, args.texel) {
                (TextureOp::Atomic { op }, operand) => {
                    let operands: Vec<Value> =
                        [place].into_iter().chain(args.reference).chain(operand).collect();
                    b.emit(Op::Atomic(op, Ordering::Relaxed), &operands, None)
                }
                (_, Some(texel)) => {
                    let stored = texels::encode(b, format, texel);
                    b.emit(Op::Store, &[place, stored], None)
                }
                (_, None) => {
                    let stored = b.load(place);
                    Some(texels::decode(b, format, stored))
                }
            };
            Exit::yielding(result.as_slice())
        };
        let zero = result.map(|ty| b.zero(ty));
        b.if_else(is_inside, access, |_| Exit::yielding(zero.as_slice())).first().copied()
    }

    /// The index of a texel, and whether it is in the texture.
    fn locate(
        &self,
        b: &mut Builder,
        args: &TextureArgs,
        [width, height, slices, samples]: [Value; 4],
    ) -> (Value, Value) {
        let coordinate = args.coordinate.expect("a texel has one");
        let lanes = b.parts(coordinate);
        // Each with its base, from the one that changes fastest.
        let mut digits: Vec<(Value, Value)> =
            args.level.map(|sample| (sample, samples)).into_iter().collect();
        if self.texture.dimension == Dimension::Cube {
            digits.extend(lanes.into_iter().zip([width, height, b.number(Type::U32, CUBE_FACES)]));
            digits.extend(args.layer.map(|layer| (layer, b.with_number(Op::Div, slices, CUBE_FACES))));
        } else {
            digits.extend(lanes.into_iter().zip([width, height, slices]));
            digits.extend(args.layer.map(|layer| (layer, slices)));
        }
        let mut located = None;
        for (digit, base) in digits.into_iter().rev() {
            let digit = b.bitcast(digit, Type::U32);
            let fits = b.op(Op::Lt, &[digit, base]);
            located = Some(located.map_or((digit, fits), |(outer, all_fit)| {
                let start = b.op(Op::Mul, &[outer, base]);
                (b.op(Op::Add, &[start, digit]), b.op(Op::And, &[all_fit, fits]))
            }));
        }
        located.expect("a coordinate has a lane")
    }
}
