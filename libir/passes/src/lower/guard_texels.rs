//! `--bounds safe` on textures: a texel outside its texture reads as zero, and a write or an atomic on it is dropped.
//!
//! A fetch from a read-only texture stays out of a branch, so that a driver can still issue several at once:
//!
//! ```text
//! fetch(t, p)   becomes   select(all(p < size(t)), fetch(t, min(p, size(t) - 1)), 0)
//! ```

use kiln_ir::{
    Access, Builder, Dimension, InstId, Op, Rewrite, Scalar, Texture, TextureArgs, TextureClass, TextureOp,
    Type, Value,
};

use super::BoundsGuards;
use super::guard_bounds::{as_unsigned, both, clamp_below, repeat_op, run_if};

/// `is_chosen` holds if the index that picks the texture of a write is in range.
pub(super) fn guard_texel(
    b: &mut Builder,
    id: InstId,
    op: TextureOp,
    guards: BoundsGuards,
    is_chosen: Option<Value>,
) -> Rewrite {
    let (clamps, tests) = match op {
        TextureOp::Fetch => (guards.texture_reads, guards.stray_texels),
        // The size of a level that is not there is that of the last.
        TextureOp::Size => (guards.texture_reads || guards.stray_texels, false),
        TextureOp::Write | TextureOp::Atomic { .. } => (false, guards.texture_writes),
        _ => (false, false),
    };
    let ty = b.type_of(b.body[id].args[0]);
    // A fragment lies within its attachments.
    let texture =
        b.module.types.as_texture(ty).filter(|texture| (clamps || tests) && texture.attachment.is_none());
    let args = TextureArgs::decode(op, b.module.types.kind(ty), &b.body[id].args);
    let (Some(texture), Some(mut args)) = (texture, args) else {
        return is_chosen.map_or(Rewrite::Keep, |is_chosen| run_if(b, id, is_chosen));
    };

    // A clamped fetch would read a texel that another invocation may be writing.
    let is_writable = matches!(texture.class, TextureClass::Storage(_, Access::Write | Access::ReadWrite, _));
    let branches = tests && is_writable;
    let clamps = clamps && !branches;

    let mut inside = is_chosen;
    let mut limit = |b: &mut Builder, index: &mut Value, count: Value| {
        if tests {
            let is_below = all_below(b, *index, count);
            inside = Some(both(b, inside, is_below));
        }
        if clamps {
            *index = clamp_below(b, *index, count);
        }
    };
    let handle = args.texture;
    if let Some(level) = args.level.as_mut().filter(|level| !b.module.is_zero(**level)) {
        let count =
            query(b, if texture.multisampled { TextureOp::Samples } else { TextureOp::Levels }, handle, None);
        limit(b, level, count);
    }
    if let Some(coordinate) = &mut args.coordinate {
        let size = extents(b, texture, handle, args.level.filter(|_| texture.has_levels()));
        limit(b, coordinate, size);
    }
    if let Some(layer) = &mut args.layer {
        let count = query(b, TextureOp::Layers, handle, None);
        limit(b, layer, count);
    }
    b.body[id].args = args.encode();

    let Some(inside) = inside else { return Rewrite::Keep };
    if branches {
        return run_if(b, id, inside);
    }
    // Before SPIR-V 1.4, a vector is selected by a vector.
    let condition = b.splat(inside, texture.texel().with_scalar(Scalar::Bool));
    let operands = [condition, repeat_op(b, id)[0], b.zero(texture.texel())];
    Rewrite::Replace(b.op(Op::Select, &operands))
}

/// One limit for each lane of a texel's coordinate.
fn extents(b: &mut Builder, texture: Texture, handle: Value, level: Option<Value>) -> Value {
    let size = query(b, TextureOp::Size, handle, level);
    if texture.dimension != Dimension::Cube {
        return size;
    }
    let lanes = [b.extract(size, 0), b.extract(size, 1), b.u32(6)];
    b.construct(Type::vector(Scalar::U32, 3), &lanes)
}

fn query(b: &mut Builder, op: TextureOp, handle: Value, level: Option<Value>) -> Value {
    b.texture(op, &TextureArgs { level, ..TextureArgs::new(handle) }).expect("a query has a result")
}

fn all_below(b: &mut Builder, index: Value, limit: Value) -> Value {
    let index = as_unsigned(b, index);
    let lanes = b.op(Op::Lt, &[index, limit]);
    if b.type_of(lanes).is_vector() { b.op(Op::All, &[lanes]) } else { lanes }
}
