//! Turns a run-time index into an array of textures or samplers into a switch over its elements, since on
//! OpenCL each is a parameter of its own.

use kiln_ir::{Builder, Case, Exit, Module, Op, Rewrite, Value, Values};
use kiln_passes::analysis::{AccessPath, Selector};

pub fn choose_handles(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| match op {
        Op::Texture(_) if find_choice(b, args).is_some() => Rewrite::ReplaceAll(choose(b, op, args, &[])),
        _ => Rewrite::Keep,
    });
}

/// The first operand with an index that is no constant, its path, that step's position, and the index.
fn find_choice(b: &Builder, args: &[Value]) -> Option<(usize, AccessPath, usize, Value)> {
    let mut handles =
        args.iter().enumerate().filter(|&(_, &arg)| b.module.types.contents(b.type_of(arg)).handles);
    handles.find_map(|(operand, &handle)| {
        let path = AccessPath::new(b.module, &b.body, handle);
        let (position, index) =
            path.steps.iter().enumerate().find_map(|(position, step)| match step.selector {
                Selector::Index(index) if index.as_const().is_none() => Some((position, index)),
                _ => None,
            })?;
        Some((operand, path, position, index))
    })
}

/// `known` has the value of each index that an enclosing switch has tested.
fn choose(b: &mut Builder, op: Op, args: &[Value], known: &[(Value, u32)]) -> Values {
    let Some((operand, mut path, position, index)) = find_choice(b, args) else {
        return b.emit(op, args, None).into_iter().collect();
    };
    let count = b.module.types.part_count(path.steps[position].whole).unwrap_or(1);
    let mut with_element = |b: &mut Builder, element: u32| {
        path.steps[position].selector = Selector::Index(b.u32(element));
        let pointer = path.follow(b);
        let mut args = Values::from(args);
        args[operand] = b.load(pointer);
        choose(b, op, &args, &[known, &[(index, element)]].concat())
    };
    if let Some(&(_, element)) = known.iter().find(|&&(tested, _)| tested == index) {
        return with_element(b, element.min(count - 1));
    }
    let mut arm = |element| b.region(|b| Exit::Yield(with_element(b, element)));
    let cases = (0..count - 1).map(|element| Case { values: vec![element], region: arm(element) }).collect();
    let last = arm(count - 1);
    b.push_switch(index, cases, last)
}
