//! Makes every address seem to differ between invocations, for lavapipe.
//!
//! It loads from an address that they share even where none of them runs, and so crashes on a null that the code has
//! tested for.

use kiln_ir::{Body, Builtin, Global, Module, Op, Rewrite, Space, Stage, Type};

pub fn vary_addresses(module: &mut Module) {
    if !module.follows_addresses() {
        return;
    }
    let zero = module.globals.push(Global::new("varying_zero", Space::Private, Type::U64)).into();
    module.rewrite_ops(|b, op, args, ty| {
        let Op::Dereference(_) = op else { return Rewrite::Keep };
        let terms = [b.bitcast(args[0], Type::U64), b.load(zero)];
        let sum = b.op(Op::Add, &terms);
        let address = b.bitcast(sum, Type::ADDRESS);
        Rewrite::from(b.emit(op, &[address], ty))
    });
    for (func, stage) in module.entry_points().map(|(func, _, entry)| (func, entry.stage)).collect::<Vec<_>>()
    {
        let small =
            if stage == Stage::Vertex { Builtin::VertexIndex } else { Builtin::SubgroupInvocationIndex };
        module.edit(func, |b| {
            b.prepend(Body::ROOT, |b| {
                let index = b.builtin(small);
                let top = b.with_number(Op::Shr, index, 31.0);
                let wide = b.convert(top, Type::U64);
                b.store(zero, wide);
            })
        });
    }
}
