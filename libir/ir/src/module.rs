//! A module: a table of symbols. It is no block, so it has no order of execution and no terminator.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::{
    Arena, Body, Constants, Effects, EntryPoint, Format, FormatId, Id, Name, Op, Override, OverrideId, Pipe,
    PipeId, Referent, SourceOption, Sources, Space, Span, Type, Types, Value,
};

crate::id!(
    /// A [`Function`] in a module.
    FuncId
);
crate::id!(
    /// A [`Global`] in a module.
    GlobalId
);

/// Ops hold these ids, and the binary form holds ops.
macro_rules! encode_as_index {
    ($($id:ty),*) => {$(
        impl Serialize for $id {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u32(self.index() as u32)
            }
        }

        impl<'de> Deserialize<'de> for $id {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                u32::deserialize(deserializer).map(|index| Self::from_index(index as usize))
            }
        }
    )*};
}

encode_as_index!(FuncId, FormatId, PipeId);

/// The order of overrides, globals, pipes and functions is kept from stage to stage. That of types,
/// constants, formats and locals is not, so no output may depend on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub sources: Sources,
    /// No two are equal. Shared, since every compaction hands them on.
    pub options: Arc<[SourceOption]>,
    pub types: Types,
    pub constants: Constants,
    pub formats: Arena<FormatId, Format>,
    pub overrides: Arena<OverrideId, Override>,
    pub globals: Arena<GlobalId, Global>,
    pub pipes: Arena<PipeId, Pipe>,
    pub functions: Arena<FuncId, Function>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Need not be unique.
    pub name: Name,
    /// Plain types, pointers or handles. Two pointer parameters may point to one place.
    pub params: Vec<Type>,
    pub result: Option<Type>,
    /// `None` for an import, and while a [`Builder`](crate::Builder) holds it.
    pub body: Option<Body>,
    pub entry: Option<EntryPoint>,
    /// The symbol under which a function with a body is exported, or one without is imported.
    pub link_name: Option<Name>,
    pub convention: Convention,
    /// What the author promises. An import without it may do anything; a body must keep it.
    pub effects: Option<Effects>,
    pub inline: Inline,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Convention {
    /// Whatever the back end likes.
    #[default]
    Kiln,
    /// The target's device ABI.
    C,
    /// The source language names none, so it fits any import. Otherwise it is as `Kiln`.
    Open,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inline {
    #[default]
    Auto,
    Always,
    Never,
}

impl Function {
    /// A private function that has no body yet.
    pub fn new(name: impl Into<Name>, params: &[Type], result: Option<Type>) -> Function {
        Function {
            name: name.into(),
            params: params.to_vec(),
            result,
            body: None,
            entry: None,
            link_name: None,
            convention: Convention::Kiln,
            effects: None,
            inline: Inline::Auto,
            span: Span::NONE,
        }
    }

    /// Whether something outside the module may run this function.
    pub fn is_root(&self) -> bool {
        self.body.is_some() && (self.entry.is_some() || self.link_name.is_some())
    }

    /// The functions that this one calls, once for each call.
    pub fn callees(&self) -> Vec<FuncId> {
        let mut callees = Vec::new();
        if let Some(body) = self.body.as_ref().filter(|body| body.may_have_op(|op| op.callee().is_some())) {
            body.walk(Body::ROOT, &mut |_, inst| {
                if let Some(callee) = inst.callee() {
                    callees.push(callee);
                }
            });
        }
        callees
    }
}

/// A resource, or a variable outside any function.
#[derive(Clone, Debug, PartialEq)]
pub struct Global {
    /// The host's name for a resource: `Block.name` in a named block.
    pub name: Name,
    pub space: Space,
    /// A stored type; a buffer need not be a struct.
    pub ty: Type,
    /// Every uniform, storage and handle global has one. Two may share it if no entry point uses both, or if both
    /// are [views](Qualifiers::view).
    pub binding: Option<Binding>,
    pub placement: Placement,
    /// A constant or an override. A private global without it starts at zero. Workgroup memory starts
    /// unwritten without it, and can have no other value than zero.
    pub init: Option<Value>,
    pub qualifiers: Qualifiers,
    pub role: Role,
    /// Text for the host's use.
    pub tag: Option<Name>,
    /// The tag of the block that declares it.
    pub block_tag: Option<Name>,
    pub span: Span,
}

/// What holds for every access to a global. They sit on the variable, not on its accesses, so that no
/// rewrite of an access can lose them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    /// Plain accesses must see other workgroups' writes: GLSL's `coherent`.
    pub coherent: bool,
    /// Each access happens as written, and is coherent: none is dropped, merged or moved.
    pub volatile: bool,
    /// It may share memory with any other global that has this.
    pub aliased: bool,
    /// It may share its binding with any other resource that has this, and is then the same buffer or descriptor. If one
    /// view of a buffer is writable, all are aliased.
    pub view: bool,
    /// The source only reads this buffer. A volatile or an aliased one can change all the same, so its space
    /// is writable, and this remembers the promise to the host.
    pub read_only: bool,
}

impl Qualifiers {
    /// Whether another workgroup's write must reach a plain load.
    pub fn is_coherent(self) -> bool {
        self.coherent || self.volatile
    }

    /// For a global that two modules declare.
    pub fn join(self, other: Qualifiers) -> Qualifiers {
        Qualifiers {
            coherent: self.coherent || other.coherent,
            volatile: self.volatile || other.volatile,
            aliased: self.aliased || other.aliased,
            view: self.view || other.view,
            read_only: self.read_only && other.read_only,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
}

/// Who chose a resource's binding, and so whether linking may change it. OpenGL matches resources by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// The source did, for good.
    #[default]
    Fixed,
    /// OpenGL source did. It numbers each kind of resource apart, so the number may be another kind's too.
    PerKind,
    /// The reader did.
    Assigned,
    /// The reader did, for the block in which it has gathered loose uniforms. Linking joins all such blocks.
    DefaultBlock,
}

/// Why a resource exists, which tells the host what to put there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The source declares it.
    #[default]
    Declared,
    /// A struct whose members the host names directly: a kernel's parameters, or a block without a name.
    Parameters,
    /// The sampler half of the combined sampler of this name; the texture half keeps the name.
    SamplerOf(Name),
    /// One element of the array of textures, samplers or buffers of this name. Buffers may share its binding.
    ElementOf(Name, u32),
    PrintBuffer,
    /// The ring of the pipe of this name.
    PipeRing(Name),
    /// Base vertex, base instance and draw index.
    DrawParameters,

    /// Three `u32`: the source's workgroups along each axis, for a merged kernel.
    WorkgroupCounts,
}

impl Global {
    pub fn new(name: impl Into<Name>, space: Space, ty: Type) -> Global {
        Global {
            name: name.into(),
            space,
            ty,
            binding: None,
            placement: Placement::Fixed,
            init: None,
            qualifiers: Qualifiers::default(),
            role: Role::Declared,
            tag: None,
            block_tag: None,
            span: Span::NONE,
        }
    }

    /// Its binding, and which buffer of an array it is there.
    fn place(&self) -> (Option<Binding>, u32) {
        match self.role {
            Role::ElementOf(_, element) if self.space.is_buffer() => (self.binding, element),
            _ => (self.binding, 0),
        }
    }

    /// Whether the host provides it.
    pub fn is_resource(&self) -> bool {
        self.space.is_buffer() || self.space == Space::Handle
    }
}

impl Module {
    /// The type of an operand of `body`.
    #[inline(always)]
    pub fn type_of(&self, body: &Body, value: Value) -> Type {
        match value {
            Value::Local(local) => body[local].ty,
            Value::Const(id) => self.constants[id].ty,
            Value::Global(id) => self.globals[id].ty.pointer(self.globals[id].space),
            Value::Override(id) => self.overrides[id].ty,
        }
    }

    /// The qualifiers of what `access`, a pointer or a texture, leads to. A parameter may lead to any global
    /// of its space.
    pub fn qualifiers_of(&self, body: &Body, access: Value) -> Qualifiers {
        let root = body.root(access);
        if let Value::Global(id) = root {
            return self.globals[id].qualifiers;
        }
        if let Some((Op::Dereference(Referent { coherent, volatile, .. }), _)) = body.def_op(root) {
            return Qualifiers { coherent, volatile, aliased: true, ..Qualifiers::default() };
        }
        let space = self.type_of(body, root).as_pointer().map_or(Space::Handle, |(space, _)| space);
        if !space.is_shared() && space != Space::Handle {
            return Qualifiers::default();
        }
        let candidates = self.globals.values().filter(|global| global.space == space);
        candidates.fold(Qualifiers::default(), |all, global| all.join(global.qualifiers))
    }

    /// The functions that something outside the module may run.
    pub fn roots(&self) -> impl Iterator<Item = FuncId> {
        self.functions.iter().filter(|(_, function)| function.is_root()).map(|(id, _)| id)
    }

    pub fn entry_points(&self) -> impl Iterator<Item = (FuncId, &Function, &EntryPoint)> {
        self.functions.iter().filter_map(|(id, function)| Some((id, function, function.entry.as_ref()?)))
    }

    /// The functions that have a body.
    pub fn bodies(&self) -> impl Iterator<Item = (FuncId, &Body)> {
        self.functions.iter().filter_map(|(id, function)| Some((id, function.body.as_ref()?)))
    }

    /// Whether a call is possible: nothing calls an entry point.
    pub fn has_callable_functions(&self) -> bool {
        self.functions.values().any(|function| function.entry.is_none())
    }

    /// The [array of buffers](Types::buffer_array) that `pointer` leads into, if any.
    pub fn buffer_array_of(&self, body: &Body, pointer: Value) -> Option<GlobalId> {
        body.root(pointer).as_global().filter(|&id| self.types.contents(self.globals[id].ty).buffer_array)
    }

    /// The views that have the binding of `id`, itself among them. Empty if it is no view.
    pub fn views_with(&self, id: GlobalId) -> impl Iterator<Item = GlobalId> {
        let own = &self.globals[id];
        let candidates = self.globals.iter().take(if own.qualifiers.view { usize::MAX } else { 0 });
        candidates
            .filter(|(_, other)| other.qualifiers.view && other.place() == own.place())
            .map(|(id, _)| id)
    }

    /// Whether any code reaches memory by an address.
    pub fn follows_addresses(&self) -> bool {
        self.has_op(|op| matches!(op, Op::Dereference(_)))
    }

    pub fn has_buffer_arrays(&self) -> bool {
        self.globals.values().any(|global| self.types.contents(global.ty).buffer_array)
    }

    pub fn has_op(&self, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.bodies().any(|(_, body)| body.may_have_op(&is_wanted) && body.has_op(Body::ROOT, &is_wanted))
    }

    /// `roots` and all that they call, each once, callees before their callers.
    pub fn callees_first(&self, roots: impl IntoIterator<Item = FuncId>) -> Vec<FuncId> {
        self.order_callees_first(roots, |id| self.functions[id].callees())
    }

    /// [`Module::callees_first`] for one who knows the `callees` of each function.
    pub(crate) fn order_callees_first(
        &self,
        roots: impl IntoIterator<Item = FuncId>,
        callees: impl Fn(FuncId) -> Vec<FuncId>,
    ) -> Vec<FuncId> {
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        // A set, since this is asked for each of what may be thousands of entry points.
        let (mut entered, mut others) = (FxHashSet::default(), self.functions.len());
        for root in roots {
            stack.push((root, false));
            while let Some((id, finished)) = stack.pop() {
                if finished {
                    order.push(id);
                } else if entered.insert(id) {
                    stack.push((id, true));
                    others -= 1;
                    // The last function, which is often the only one, can lead to no other.
                    if others > 0 {
                        stack.extend(callees(id).into_iter().rev().map(|callee| (callee, false)));
                    }
                }
            }
        }
        order
    }

    /// The globals that `root` or its callees name, in the module's order.
    pub fn globals_used_by(&self, root: FuncId) -> Vec<GlobalId> {
        let mut used = std::collections::BTreeSet::new();
        for body in self.callees_first([root]).into_iter().filter_map(|id| self.functions[id].body.as_ref()) {
            // No exit passes a pointer, so none names a global.
            body.any(Body::ROOT, &mut |inst| {
                for &arg in &inst.args {
                    if let Value::Global(id) = arg {
                        used.insert(id);
                    }
                }
                used.len() == self.globals.len()
            });
        }
        used.into_iter().collect()
    }
}
