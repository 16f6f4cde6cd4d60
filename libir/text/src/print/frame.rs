//! What is known of the function that is being printed.

use kiln_ir::{Body, InstId, Local, Module, Name, Op, SideTable, Type, Value};

use super::Plan;

pub struct Frame<'a> {
    pub module: &'a Module,
    pub body: &'a Body,
    pub plan: Plan,
    /// The identifier of each local that has been declared.
    pub locals: SideTable<Local, Name>,
    /// The names of the open scopes, innermost last.
    pub(super) in_scope: Vec<Name>,
    pub(super) out_of_scope: Vec<Name>,
}

impl<'a> Frame<'a> {
    pub fn new(module: &'a Module, body: &'a Body, plan: Plan) -> Self {
        let locals = body.locals.side_table();
        Frame { module, body, plan, locals, in_scope: Vec::new(), out_of_scope: Vec::new() }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    pub fn pointee(&self, pointer: Value) -> Type {
        self.type_of(pointer).as_pointer().expect("a pointer").1
    }

    /// The scalar that `value` repeats, if that is written where `value` is used.
    pub fn inlined_splat(&self, value: Value) -> Option<Value> {
        match (value, self.body.def_op(value)) {
            (Value::Local(local), Some((Op::Splat, &[lane]))) if self.plan.is_inlined(local) => Some(lane),
            _ => None,
        }
    }

    pub(super) fn is_inlined(&self, id: InstId) -> bool {
        self.body[id].result().is_some_and(|result| self.plan.is_inlined(result))
    }

    /// A name for a value that has none in the source.
    pub(super) fn describe(&self, value: Value) -> Name {
        let member = |ty: Type, index: u32| {
            self.module.types.as_struct(ty).map(|definition| definition.members[index as usize].name.clone())
        };
        let described = match (value, self.body.def_op(value)) {
            (Value::Global(id), _) => Some(self.module.globals[id].name.clone()),
            (Value::Local(local), _) if self.body[local].name.is_some() => self.body[local].name.clone(),
            (_, Some((Op::Member(index), &[base]))) => member(self.pointee(base), index),
            (_, Some((Op::Extract(index), &[whole]))) => member(self.type_of(whole), index),
            (_, Some((Op::Load | Op::Index, &[base, ..]))) => Some(self.describe(base)),
            (_, Some((Op::Atomic(..), _))) => Some("old".into()),
            (_, Some((Op::Texture(_), _))) => Some("texel".into()),
            _ => None,
        };
        described.unwrap_or_else(|| {
            Name::new_static(if self.type_of(value) == Type::BOOL { "holds" } else { "t" })
        })
    }
}
