//! Makes each large constant that holds a struct the initial value of a private variable. HLSL builds a struct where it
//! is used, and this way a large one is built once.
//!
//! ```text
//! LIGHTS[i]     becomes     var<private> table = LIGHTS;     table[i]
//! ```

use kiln_ir::{Builder, ConstId, Global, GlobalId, Module, Op, Rewrite, Space, Value};
use rustc_hash::FxHashMap;

/// A constant with no more scalars is built at each use.
const MAX_REPEATED: u64 = 16;

pub fn store_struct_constants(module: &mut Module) {
    let mut variables = FxHashMap::<ConstId, GlobalId>::default();
    let mut variable_for = |b: &mut Builder, value: Value| {
        let ty = b.type_of(value);
        let id = holding_struct(b.module, value).filter(|_| b.module.types.leaves(ty) > MAX_REPEATED)?;
        let declare = || {
            b.module.globals.push(Global { init: Some(value), ..Global::new("table", Space::Private, ty) })
        };
        Some(Value::Global(*variables.entry(id).or_insert_with(declare)))
    };
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            if let (Some(Op::ExtractDynamic), &[table, index]) = (b.body[id].op(), b.body[id].args.as_slice())
                && let Some(variable) = variable_for(b, table)
            {
                let element = b.index(variable, index);
                return Rewrite::Replace(b.load(element));
            }
            Rewrite::Keep
        });
    }
    replace_operands(module, |b, value| variable_for(b, value).map_or(value, |variable| b.load(variable)));
}

fn holding_struct(module: &Module, value: Value) -> Option<ConstId> {
    let id = value.as_const().filter(|_| !module.is_zero(value))?;
    module.types.as_struct(module.types.innermost_element(module.constants[id].ty)).and(Some(id))
}

/// Offers `replace` each operand of an instruction or an exit.
fn replace_operands(module: &mut Module, mut replace: impl FnMut(&mut Builder, Value) -> Value) {
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            for index in 0..b.body[id].args.len() {
                b.body[id].args[index] = replace(b, b.body[id].args[index]);
            }
            Rewrite::Keep
        });
        module.edit(func, |b| {
            b.rewrite_exits(|b, mut exit| {
                for arg in exit.args_mut() {
                    *arg = replace(b, *arg);
                }
                exit
            });
        });
    }
}
