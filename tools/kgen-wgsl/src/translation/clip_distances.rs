//! HLSL takes clip distances as one or two scalars or vectors, where WGSL has an array. So they become outputs at
//! [`CLIP_LOCATIONS`], which get their semantics once naga has validated them.
//!
//! ```text
//! @builtin(clip_distances) clip: array<f32, 6>     becomes     clip_0: vec4f, clip_1: vec2f
//! ```

use kiln_ir::{Builder, Exit, FuncId, Layout, Location, Member, Module, Output, Scalar, Type, Value};

/// The locations that stand for `SV_ClipDistance0` and `SV_ClipDistance1`. The source may have none so high.
pub const CLIP_LOCATIONS: [u32; 2] = [65534, 65535];

/// Needs: the reflection is made, and there are at most 8 distances.
pub fn pack_clip_distances(module: &mut Module) {
    for func in module.functions.ids() {
        let entry = module.functions[func].entry.as_ref();
        let clips = entry.and_then(|entry| entry.outputs.iter().position(|&it| it == Output::ClipDistances));
        if let Some(index) = clips {
            pack(module, func, index);
        }
    }
}

fn pack(module: &mut Module, func: FuncId, index: usize) {
    let result = module.functions[func].result.and_then(|ty| module.types.as_struct(ty));
    let mut definition = result.expect("outputs are in a struct").clone();
    let array = definition.members.remove(index);
    let count = module.types.part_count(array.ty).expect("an array with a length") as usize;
    let entry = module.functions[func].entry.as_mut().expect("an entry point");
    entry.outputs.remove(index);
    // Slang takes no vector here, and two need none.
    let lanes = if count <= CLIP_LOCATIONS.len() { 1 } else { 4 };
    for (number, first) in (0..count).step_by(lanes).enumerate() {
        let ty = lanes_type((count - first).min(lanes));
        definition.members.push(Member::new(format!("{}_{number}", array.name), ty));
        entry
            .outputs
            .push(Output::Location(Location { location: CLIP_LOCATIONS[number], ..Location::default() }));
    }
    let result = module.types.lay_out_struct(definition.name, definition.members, Layout::Std430, None);
    module.edit(func, |b| {
        b.rewrite_exits(|b, exit| {
            let Exit::Return(Some(old)) = exit else { return exit };
            let mut members = b.parts(old);
            let distances = b.parts(members.remove(index));
            members.extend(distances.chunks(lanes).map(|group| join(b, group)));
            Exit::Return(Some(b.construct(result, &members)))
        });
    });
    module.functions[func].result = Some(result);
}

fn lanes_type(count: usize) -> Type {
    if count == 1 { Type::F32 } else { Type::vector(Scalar::F32, count as u8) }
}

fn join(b: &mut Builder, lanes: &[Value]) -> Value {
    if let &[only] = lanes { only } else { b.construct(lanes_type(lanes.len()), lanes) }
}
