//! Small functions that lowerings add, so that the output names a step where it would otherwise spell it out.

use kiln_ir::{Builder, Exit, FuncId, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

/// The functions that one pass has added, by name and parameter types.
#[derive(Default)]
pub struct Helpers(FxHashMap<(String, Vec<Type>), FuncId>);

impl Helpers {
    /// Calls the function `name` with these named arguments. The first call adds it, with what `build` computes
    /// from its parameters.
    pub fn call(
        &mut self,
        b: &mut Builder,
        name: String,
        args: &[(&str, Value)],
        result: Type,
        build: impl FnOnce(&mut Helpers, &mut Builder, &[Value]) -> Value,
    ) -> Value {
        let values: Vec<Value> = args.iter().map(|&(_, value)| value).collect();
        let key = (name, values.iter().map(|&value| b.type_of(value)).collect::<Vec<_>>());
        if let Some(&func) = self.0.get(&key) {
            return b.op(Op::Call(func), &values);
        }
        let func = b.module.functions.push(Function::new(key.0.as_str(), &key.1, Some(result)));
        let mut inner = Builder::new(b.module, func);
        let names = args.iter().enumerate();
        let params: Vec<Value> =
            names.map(|(index, &(name, _))| inner.name(inner.param(index), name)).collect();
        let value = build(self, &mut inner, &params);
        inner.finish(Exit::Return(Some(value)));
        self.0.insert(key, func);
        b.op(Op::Call(func), &values)
    }
}

/// A type as part of a function's name, such as `vec3f32`.
pub fn spell(b: &Builder, ty: Type) -> String {
    b.module.types.display(ty).replace(['[', ']'], "")
}
