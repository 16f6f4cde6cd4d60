//! Keeps only the prints and asserts of one pixel, so that the others cannot fill the print buffer.
//!
//! ```text
//! Print(x)   =>   if is_chosen_pixel { Print(x) }
//! ```
//!
//! The operands stay where they are, so derivatives keep their quads. The fragment stage sets the flag, a private
//! global, which so stays false where another stage runs the same function.

use std::collections::HashSet;

use kiln_ir::{Body, Builtin, Exit, Global, Module, Op, Rewrite, Scalar, Space, Stage, Type};

use crate::error::{self, Result};
use crate::job::Job;

/// Does nothing unless `job` names a pixel, and fails if that lies outside the targets.
pub fn keep_prints_of_pixel(module: &mut Module, job: &Job) -> Result<()> {
    let Some((draw, pixel @ [x, y])) = job.draw.as_ref().and_then(|draw| Some((draw, draw.pixel?))) else {
        return Ok(());
    };
    let [width, height] = draw.size;
    if x >= width || y >= height {
        let message = format!("pixel ({x}, {y}) lies outside the picture, which is {width}x{height}");
        let note = format!("its pixels run from 0,0 at the top left to {},{}", width - 1, height - 1);
        return Err(error::bad_request(message).note(note));
    }
    // Code from elsewhere numbers its print sites as the whole module does. The runner picks from its lines.
    if job.code.is_none() && module.has_op(is_print) {
        predicate_prints(module, pixel);
    }
    Ok(())
}

fn is_print(op: Op) -> bool {
    matches!(op, Op::Print(_) | Op::Assert(_))
}

fn predicate_prints(module: &mut Module, pixel: [u32; 2]) {
    let flag = module.globals.push(Global::new("is_chosen_pixel", Space::Private, Type::BOOL));
    let fragments = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Fragment);
    let fragments: Vec<_> = fragments.map(|(func, ..)| func).collect();
    let shading: HashSet<_> = module.callees_first(fragments.iter().copied()).into_iter().collect();
    module.rewrite_ops(|b, op, args, _| {
        if !is_print(op) {
            return Rewrite::Keep;
        }
        if shading.contains(&b.func) {
            let is_chosen = b.load(flag.into());
            b.if_then(is_chosen, |b| {
                b.effect(op, args);
                Exit::DONE
            });
        }
        Rewrite::Remove
    });
    for func in fragments {
        module.edit(func, |b| {
            b.prepend(Body::ROOT, |b| {
                let pair = Type::vector(Scalar::U32, 2);
                let position = b.builtin(Builtin::FragCoord);
                let position = b.swizzle(position, &[0, 1]);
                let own = b.convert(position, pair);
                let chosen = pixel.map(|coordinate| b.u32(coordinate));
                let chosen = b.construct(pair, &chosen);
                let matches = b.op(Op::Eq, &[own, chosen]);
                let is_chosen = b.op(Op::All, &[matches]);
                b.store(flag.into(), is_chosen);
            });
        });
    }
}
