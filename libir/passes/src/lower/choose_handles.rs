//! Turns a run-time index into an array of textures or samplers into a switch over its elements, for a target on which
//! each is declared on its own.
//!
//! ```text
//! sample(maps[i], ..)     becomes     switch i { case 0 { sample(maps[0], ..) } default { sample(maps[1], ..) } }
//! ```

use kiln_ir::codes::*;
use kiln_ir::{Body, Builder, Case, Diagnostic, Exit, Module, Op, Rewrite, Space, Value, Values};
use smallvec::SmallVec;

use crate::analysis::{AccessPath, Selector};

/// Indices multiply, so a short program can ask for any number of arms.
const MOST_ARMS: u64 = 200_000;

pub fn choose_handles(module: &mut Module) -> Result<(), Diagnostic> {
    let types = &module.types;
    if !module.globals.values().any(|global| global.space == Space::Handle && types.depth(global.ty) > 0) {
        return Ok(());
    }
    limit_arms(module)?;
    module.rewrite_ops(|b, op, args, _| match choices(b.module, &b.body, args).is_empty() {
        true => Rewrite::Keep,
        false => Rewrite::ReplaceAll(choose(b, op, args, &[])),
    });
    Ok(())
}

/// An index that is no constant, on the way to a handle.
struct Choice {
    operand: usize,
    /// In the operand's path.
    step: usize,
    index: Value,
    /// Of the array.
    length: u32,
}

fn choices(module: &Module, body: &Body, args: &[Value]) -> SmallVec<[Choice; 2]> {
    let mut all = SmallVec::new();
    for (operand, &arg) in args.iter().enumerate() {
        let ty = module.type_of(body, arg);
        if ty.is_pointer() || !module.types.contents(ty).handles {
            continue;
        }
        for (step, taken) in AccessPath::new(module, body, arg).steps.into_iter().enumerate() {
            if let (Selector::Index(index), Some(length)) =
                (taken.selector, module.types.part_count(taken.whole))
                && index.as_const().is_none()
            {
                all.push(Choice { operand, step, index, length });
            }
        }
    }
    all
}

/// `known` has the value of each index that an enclosing switch has tested.
fn choose(b: &mut Builder, op: Op, args: &[Value], known: &[(Value, u32)]) -> Values {
    let Some(&Choice { operand, step, index, length }) = choices(b.module, &b.body, args).first() else {
        return b.emit(op, args, None).into_iter().collect();
    };
    let mut path = AccessPath::new(b.module, &b.body, args[operand]);
    let mut with_element = |b: &mut Builder, element: u32| {
        path.steps[step].selector = Selector::Index(b.u32(element.min(length - 1)));
        let pointer = path.follow(b);
        let mut args = Values::from(args);
        args[operand] = b.load(pointer);
        choose(b, op, &args, &[known, &[(index, element)]].concat())
    };
    if let Some(&(_, element)) = known.iter().find(|&&(tested, _)| tested == index) {
        return with_element(b, element);
    }
    let mut arm = |element| b.region(|b| Exit::Yield(with_element(b, element)));
    let cases = (0..length - 1).map(|element| Case { values: vec![element], region: arm(element) }).collect();
    let last = arm(length - 1);
    b.push_switch(index, cases, last)
}

fn limit_arms(module: &Module) -> Result<(), Diagnostic> {
    let (mut arms, mut too_many) = (0u64, None);
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            arms = arms.saturating_add(arms_for(module, body, &inst.args).saturating_sub(1));
            too_many = too_many.or((arms > MOST_ARMS).then_some((func, inst.span)));
        });
    }
    too_many.map_or(Ok(()), |(func, span)| {
        let name = &module.functions[func].name;
        let message = format!("choosing textures in `{name}` takes the program past {MOST_ARMS} cases");
        Err(Diagnostic::error(E0714, message)
            .at(span)
            .note("this target has no arrays of them, so each use becomes a switch over the elements")
            .help("use the layers of one texture"))
    })
}

/// There is one switch for each distinct index.
fn arms_for(module: &Module, body: &Body, args: &[Value]) -> u64 {
    let all = choices(module, body, args);
    let is_first =
        |&(position, choice): &(usize, &Choice)| all[..position].iter().all(|it| it.index != choice.index);
    all.iter()
        .enumerate()
        .filter(is_first)
        .fold(1, |arms, (_, choice)| arms.saturating_mul(choice.length.into()))
}
