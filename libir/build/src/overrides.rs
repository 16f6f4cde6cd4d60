//! Expressions outside any function. They are built as ordinary code in a scratch body, and then become
//! constants or derived overrides.

use kiln_ir::{
    Builder, ConstId, Extent, Function, Local, Module, Name, Override, OverrideKind, SideTable, Value, Values,
};

/// A builder whose body belongs to no function, and is never finished.
pub fn scratch_builder(module: &mut Module) -> Builder<'_> {
    let functions = std::mem::take(&mut module.functions);
    let scratch = module.functions.push(Function::new("", &[], None));
    let b = Builder::new(module, scratch);
    b.module.functions = functions;
    b
}

/// What each value of a scratch body has become.
#[derive(Default)]
pub struct Overrides(SideTable<Local, Option<Value>>);

impl Overrides {
    /// `value` as a constant or an override. New overrides are called `name`.
    pub fn derive(&mut self, b: &mut Builder, value: Value, name: &Name) -> Value {
        // A stack of its own, since a sum may be of any length.
        let mut pending = Vec::from_iter(value.as_local().filter(|&local| self.0[local].is_none()));
        while let Some(&local) = pending.last() {
            let inst = b.body.def(local.into()).expect("a scratch body has no parameters");
            if let Some(operand) =
                inst.args.iter().filter_map(|arg| arg.as_local()).find(|&it| self.0[it].is_none())
            {
                pending.push(operand);
                continue;
            }
            let (op, ty, span) =
                (inst.op().expect("a scratch body has only ops"), b.body[local].ty, inst.span);
            let args: Values = inst.args.iter().map(|&arg| self.known(arg)).collect();
            let constants: Option<Vec<ConstId>> = args.iter().map(|arg| arg.as_const()).collect();
            self.0[local] = Some(match constants.and_then(|constants| b.module.fold(op, &constants, ty)) {
                Some(constant) => constant.into(),
                None => b.module.add_override(Override {
                    name: name.clone(),
                    ty,
                    kind: OverrideKind::Derived(op, args),
                    span,
                }),
            });
            pending.pop();
        }
        self.known(value)
    }

    fn known(&self, value: Value) -> Value {
        value.as_local().and_then(|local| self.0[local]).unwrap_or(value)
    }
}

/// A size that is a positive integer constant, or an integer override.
pub fn extent(module: &Module, size: Value) -> Option<Extent> {
    match size {
        Value::Override(id) => {
            module.overrides[id].ty.as_scalar()?.is_integer().then_some(Extent::Override(id))
        }
        _ => {
            let scalar =
                module.constants[size.as_const()?].ty.as_scalar().filter(|scalar| scalar.is_integer())?;
            let count = u32::try_from(scalar.integer(module.as_bits(size)?)).ok()?;
            (count > 0).then_some(Extent::Fixed(count))
        }
    }
}
