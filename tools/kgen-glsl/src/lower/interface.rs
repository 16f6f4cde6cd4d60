//! Gives entry points the outputs that OpenGL takes.

use kiln_ir::{Body, Builtin, Exit, Global, Module, Op, Output, Space, Stage, Type};
use kiln_passes::lower::rewrite_positions;
use kiln_text::lower::interface::{entry_ids, fields_of};

use crate::Version;
use crate::declarations::Declarations;

/// Only WebGPU has automatic layouts.
pub fn drop_static_uses(module: &mut Module) {
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        entry.static_uses.clear();
    }
}

/// Maps depths from `0..w` to `-w..w`. The viewport maps them back, so fragments get the same depths.
pub fn widen_depth_range(module: &mut Module) {
    rewrite_positions(module, |b, position| {
        let (z, w) = (b.extract(position, 2), b.extract(position, 3));
        let doubled = b.with_number(Op::Mul, z, 2.0);
        let z = b.op(Op::Sub, &[doubled, w]);
        b.op(Op::Insert(2), &[position, z])
    });
}

/// Discards a fragment whose sample mask leaves it no sample. OpenGL ignores the mask unless the target is multisampled.
pub fn discard_masked(module: &mut Module) {
    for func in entry_ids(module) {
        let Some(member) =
            fields_of(module, func).iter().position(|field| field.output == Output::SampleMask)
        else {
            continue;
        };
        module.edit(func, |b| {
            b.rewrite_exits(|b, exit| {
                if let Exit::Return(Some(result)) = exit {
                    let masks = [b.extract(result, member as u32), b.builtin(Builtin::SampleMask)];
                    let left = b.op(Op::And, &masks);
                    let is_empty = b.with_number(Op::Eq, left, 0.0);
                    b.if_then(is_empty, |_| Exit::Discard);
                }
                exit
            });
        });
    }
}

/// Turns each member of an entry point's result into a variable, since `main` returns nothing.
///
/// ```text
/// return Out(p, c)     becomes     position = p; color = c; return
/// ```
pub fn store_outputs(module: &mut Module, version: Version, declarations: &mut Declarations) {
    for func in entry_ids(module) {
        let mut declare = |module: &mut Module, name: &str, ty: Type, output: Output| {
            let ty = if matches!(output, Output::SampleMask | Output::Layer | Output::ViewportIndex) {
                Type::I32
            } else {
                module.types.plain(ty)
            };
            let id = module.globals.push(Global::new(name, Space::Private, ty));
            declarations[id].output = Some((func, output));
            id
        };
        let fields = fields_of(module, func);
        let variables: Vec<_> = fields
            .iter()
            .map(|field| declare(module, &field.member.name, field.member.ty, field.output))
            .collect();

        let function = &mut module.functions[func];
        let entry = function.entry.as_mut().expect("an entry point");
        // OpenGL ES leaves the size of a point undefined unless it is written.
        let needs_size =
            version.is_es() && entry.stage == Stage::Vertex && !entry.outputs.contains(&Output::PointSize);
        entry.outputs.clear();
        function.result = None;
        let size = needs_size.then(|| declare(module, "point_size", Type::F32, Output::PointSize));

        module.edit(func, |b| {
            b.rewrite_exits(|b, exit| {
                let Exit::Return(Some(result)) = exit else { return exit };
                for (&variable, index) in variables.iter().zip(0..) {
                    let value = b.extract(result, index);
                    let value = b.bitcast(value, b.pointee(variable.into()));
                    b.store(variable.into(), value);
                }
                Exit::Return(None)
            });
            if let Some(size) = size {
                let one = b.f32(1.0);
                b.prepend(Body::ROOT, |b| b.store(size.into(), one));
            }
        });
    }
}
