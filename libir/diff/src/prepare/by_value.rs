//! Makes functions take values in place of pointers, and give back what those hold at the end.
//!
//! ```text
//! fn f(p: ptr[T]) -> R    becomes    fn f(p: T) -> (R, T)
//! ```
//!
//! Needs: the pointers lead to variables, and no two of one call to the same.

use kiln_ir::{Body, Exit, FuncId, Layout, Member, Module, Op, Rewrite, SideTable, Type, Value};
use kiln_passes::lower::update_pointers;

/// A function's former signature.
#[derive(Clone, Default)]
struct Former {
    pointers: Vec<usize>,
    has_result: bool,
}

pub(super) fn pass_by_value(module: &mut Module, root: FuncId) {
    let mut formers = SideTable::<FuncId, Former>::default();
    let mut has_changed = false;
    for func in module.callees_first([root]) {
        module.rewrite(func, |b, id| {
            let Some(Op::Call(callee)) = b.body[id].op() else { return Rewrite::Keep };
            let (Former { pointers, has_result }, old) = (&formers[callee], b.body[id].args.clone());
            if pointers.is_empty() {
                return Rewrite::Keep;
            }
            let mut args = old.clone();
            for &position in pointers {
                args[position] = b.load(old[position]);
            }
            let results = b.call(callee, &args).expect("a struct of results");
            for (member, &position) in (u32::from(*has_result)..).zip(pointers) {
                let value = b.extract(results, member);
                b.store(old[position], value);
            }
            has_result.then(|| b.extract(results, 0)).into()
        });
        let function = &module.functions[func];
        let pointers: Vec<usize> =
            (0..function.params.len()).filter(|&at| function.params[at].is_pointer()).collect();
        if function.body.is_some() && !pointers.is_empty() {
            formers[func] = Former { has_result: function.result.is_some(), pointers };
            change_signature(module, func, &formers[func].pointers);
            has_changed = true;
        }
    }
    if has_changed {
        update_pointers(module);
    }
}

fn change_signature(module: &mut Module, func: FuncId, pointers: &[usize]) {
    let function = &module.functions[func];
    let pointee = |position: usize| function.params[position].as_pointer().expect("a pointer").1;
    let stored: Vec<Type> = pointers.iter().map(|&position| pointee(position)).collect();
    let plain: Vec<Type> = stored.iter().map(|&ty| module.types.plain(ty)).collect();
    let members = (0..)
        .zip(function.result.iter().chain(&plain))
        .map(|(at, &ty)| Member::new(format!("value_{at}"), ty));
    let (name, members) = (format!("{}_results", function.name), members.collect());
    let results = module.types.lay_out_struct(name.into(), members, Layout::Std430, None);

    module.edit(func, |b| {
        let users: Vec<_> = b.body.insts.ids().collect();
        let (mut variables, mut replaced) = (Vec::new(), SideTable::default());
        b.prepend(Body::ROOT, |b| {
            for (at, &position) in pointers.iter().enumerate() {
                let (pointer, value) = (b.body.params()[position], b.new_local(plain[at], None));
                b.body[value].name = b.body[pointer].name.clone();
                b.body[Body::ROOT].params[position] = value;
                variables.push(b.var(stored[at], Some(value.into())));
                replaced[pointer] = variables.last().copied();
            }
        });
        for user in users {
            replaced.apply(&mut b.body[user].args);
        }
        b.rewrite_exits(|b, exit| {
            let Exit::Return(result) = exit else { return exit };
            let values: Vec<Value> =
                result.into_iter().chain(variables.iter().map(|&it| b.load(it))).collect();
            Exit::Return(Some(b.construct(results, &values)))
        });
    });
    let function = &mut module.functions[func];
    function.result = Some(results);
    function.effects = None;
    for (&position, ty) in pointers.iter().zip(plain) {
        function.params[position] = ty;
    }
}
