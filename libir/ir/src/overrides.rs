//! Overrides: values that are fixed when a pipeline is made, and what giving them values does to a module.

use crate::codes::*;
use crate::{
    ConstId, Diagnostic, Extent, Id, Module, Name, Op, Scalar, SideTable, Span, Transfer, Type, TypeKind,
    Value, Values,
};

crate::id!(
    /// An [`Override`] in a module.
    OverrideId
);

/// A value that is fixed when a pipeline is made: a WGSL override or a SPIR-V specialisation constant.
/// Its operands are constants and earlier overrides.
#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    pub name: Name,
    pub ty: Type,
    pub kind: OverrideKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OverrideKind {
    /// A scalar that the host, or `-D`, may set. After linking, several may have one id: the id then sets them
    /// all, and a name only its own.
    Settable { id: Option<u32>, default: Option<Value> },
    /// A second constant with the `SpecId` of the settable `of`, and as wide. To set either gives both the same
    /// bits. While neither is set, each has its own default, and both defaults are constants.
    Alias { of: OverrideId, default: Value },
    /// A specialisation constant that the reader had to replace by the constant `value`. Nothing uses it: it is
    /// here so that no setting is ignored. `is_requested` if `-D` chose the value.
    Fixed { id: u32, value: Value, is_requested: bool },
    /// A pure op, for where no instruction can stand: a default, an initial value or a size.
    Derived(Op, Values),
}

impl OverrideKind {
    /// The default, or the op's operands.
    pub fn operands(&self) -> &[Value] {
        match self {
            OverrideKind::Settable { default, .. } => default.as_slice(),
            OverrideKind::Alias { default: value, .. } | OverrideKind::Fixed { value, .. } => {
                std::slice::from_ref(value)
            }
            OverrideKind::Derived(_, args) => args,
        }
    }

    /// The overrides that its value depends on.
    pub fn dependencies(&self) -> impl Iterator<Item = OverrideId> {
        let aliased = if let OverrideKind::Alias { of, .. } = *self { Some(of) } else { None };
        self.operands().iter().filter_map(|operand| operand.as_override()).chain(aliased)
    }
}

impl Override {
    /// What makes an override [`OverrideKind::Fixed`], for messages.
    pub const WHY_FIXED: &str = "its value is needed to read the shader: it sizes a varying, a cooperative matrix or an \
                                 array that is built or returned whole, or it is an operand that must be constant";

    /// The number that `name` gives, if it is spelled `7` or `constant_7`.
    pub fn id_in(name: &str) -> Option<u32> {
        name.strip_prefix("constant_").unwrap_or(name).parse().ok()
    }
}

impl Module {
    /// The number by which the host sets an override.
    pub fn override_id(&self, which: OverrideId) -> Option<u32> {
        match self.overrides[which].kind {
            OverrideKind::Settable { id, .. } => id,
            OverrideKind::Alias { of, .. } => self.override_id(of),
            OverrideKind::Fixed { id, .. } => Some(id),
            OverrideKind::Derived(..) => None,
        }
    }

    /// The overrides that `-D` can name: all but the derived ones.
    pub fn named_overrides(&self) -> impl Iterator<Item = (OverrideId, &Override)> {
        self.overrides.iter().filter(|(_, item)| !matches!(item.kind, OverrideKind::Derived(..)))
    }

    /// The overrides that `-D name` means: those of that name or, if there are none, those of that number.
    pub fn find_overrides(&self, name: &str) -> Vec<OverrideId> {
        // `constant_7` is also the name of a nameless constant, and must reach the others of that number.
        let is_numbered =
            |id| Override::id_in(name).is_some_and(|number| self.override_id(id) == Some(number));
        let is_taken = self.named_overrides().any(|(id, item)| item.name == name && !is_numbered(id));
        let is_meant = |id, item: &Override| item.name == name || !is_taken && is_numbered(id);
        self.named_overrides().filter(|&(id, item)| is_meant(id, item)).map(|(id, _)| id).collect()
    }

    /// `op` on constants and overrides: a constant if it folds, or else a new override with the name and the
    /// place of `origin`.
    pub fn derive(&mut self, origin: &Override, op: Op, ty: Type, args: &[Value]) -> Value {
        let constants: Option<Vec<ConstId>> = args.iter().map(|arg| arg.as_const()).collect();
        if let Some(constants) = constants {
            // Only an index out of range fails to fold, and that gives zero.
            return self.fold(op, &constants, ty).unwrap_or_else(|| self.const_zero(ty)).into();
        }
        let kind = OverrideKind::Derived(op, Values::from_slice(args));
        self.add_override(Override { ty, kind, ..origin.clone() })
    }

    /// Adds `item`, as an operand.
    pub fn add_override(&mut self, item: Override) -> Value {
        Value::Override(self.overrides.push(item))
    }

    /// A copy in which each override is what `replace` gives for it: a constant, or an override that it has added
    /// to the transfer's target. Globals, pipes and functions keep their ids; all other ids may change.
    pub fn rewrite_overrides(&self, mut replace: impl FnMut(&mut Transfer, OverrideId) -> Value) -> Module {
        let mut rewritten = Module::default();
        let mut transfer = Transfer::new(self, &mut rewritten);
        for id in self.overrides.ids() {
            transfer.overrides[id] = Some(replace(&mut transfer, id));
        }
        for id in self.functions.ids() {
            transfer.functions[id] = Some(id);
        }
        for id in self.globals.ids() {
            let copy = transfer.copy_global(id);
            transfer.globals[id] = Some(transfer.target.globals.push(copy));
        }
        for id in self.pipes.ids() {
            let copy = transfer.copy_pipe(id);
            transfer.pipes[id] = Some(transfer.target.pipes.push(copy));
        }
        for id in self.functions.ids() {
            let copy = transfer.copy_function(id);
            transfer.target.functions.push(copy);
        }
        rewritten
    }

    /// The constant that the host's `bits` give an override of type `ty`. Any word but zero is true.
    pub fn const_setting(&mut self, ty: Type, bits: u64) -> ConstId {
        let is_bool = ty.as_scalar() == Some(Scalar::Bool);
        self.const_bits(ty, if is_bool { u64::from(bits != 0) } else { bits })
    }
}

/// What becomes of one settable override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Keep,
    /// An error if it has none.
    Default,
    Bits(u64),
}

/// Gives overrides their values: in code, initial values, array lengths and workgroup sizes.
///
/// `value_of` is asked about each settable and each fixed override; an alias follows its settable. A derived
/// override goes once all that it needs is constant. What uses a value is left for `simplify`.
///
/// Globals, pipes and functions keep their ids; all other ids may change. Fails, with the module as it was, on a
/// missing default or a size out of range.
pub fn resolve_overrides(
    module: &mut Module,
    value_of: impl Fn(&Module, OverrideId) -> Setting,
) -> Result<(), Diagnostic> {
    let setting_of = |id| match module.overrides[id].kind {
        OverrideKind::Settable { .. } | OverrideKind::Fixed { .. } => value_of(module, id),
        OverrideKind::Alias { of, .. } => value_of(module, of),
        OverrideKind::Derived(..) => Setting::Keep,
    };
    if module.overrides.ids().all(|id| setting_of(id) == Setting::Keep) {
        return Ok(());
    }
    for (id, item) in module.overrides.iter() {
        if item.kind.operands().is_empty() && setting_of(id) == Setting::Default {
            let message = format!("the override `{}` needs a value, and has no default", item.name);
            let error = Diagnostic::error(E0610, message).at(item.span);
            return Err(error.help(format!("set it with `-D {}=VALUE`", item.name)));
        }
    }
    let resolved = module.rewrite_overrides(|transfer, id| match setting_of(id) {
        Setting::Bits(bits) => transfer.target.const_setting(module.overrides[id].ty, bits).into(),
        Setting::Default => transfer.value(module.overrides[id].kind.operands()[0]),
        Setting::Keep => {
            let copy = transfer.copy_override(id);
            match &copy.kind {
                OverrideKind::Derived(op, args) => transfer.target.derive(&copy, *op, copy.ty, args),
                _ => transfer.target.add_override(copy),
            }
        }
    });
    resolved.verify().map_err(|error| error.note("an override's value gives this size"))?;
    check_buffer_layouts(module, &resolved)?;
    *module = resolved;
    Ok(())
}

/// An array that grows pushes on what follows it, but in a buffer the offsets are the source's.
fn check_buffer_layouts(before: &Module, after: &Module) -> Result<(), Diagnostic> {
    for (id, global) in before.globals.iter().filter(|(_, global)| global.space.is_buffer()) {
        let mut pending = vec![(global.ty, after.globals[id].ty, &global.name)];
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some((old, new, name)) = pending.pop() {
            if !before.types.contents(old).override_array || !seen.insert(old) {
                continue;
            }
            let overrun = |what: String| {
                Diagnostic::error(E0612, format!("with these overrides, {what} in `{}`", global.name))
                    .at(global.span)
                    .note("a block keeps the offsets that the defaults give, so only an array at its end can grow")
                    .help("make the array the last member, or raise the default in the source")
            };
            match (before.types.kind(old), after.types.kind(new)) {
                (TypeKind::Struct(old), TypeKind::Struct(new)) => {
                    let mut previous = name;
                    for (old, new) in before.types[old].members.iter().zip(&after.types[new].members) {
                        if old.offset != new.offset {
                            return Err(overrun(format!("`{previous}` runs into `{}`", old.name)));
                        }
                        pending.push((old.ty, new.ty, &old.name));
                        previous = &old.name;
                    }
                }
                (
                    TypeKind::Array { element, stride, .. },
                    TypeKind::Array { element: new, stride: grown, .. },
                ) => {
                    if stride != grown {
                        return Err(overrun(format!("the elements of `{name}` overlap")));
                    }
                    pending.push((element, new, name));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

impl Module {
    /// A size with the overrides at their defaults; 0 if the host has to say.
    pub fn default_extent(&self, extent: Extent) -> u32 {
        match extent {
            Extent::Fixed(size) => size,
            Extent::Override(id) => self.default_bits(id).unwrap_or(0) as u32,
        }
    }

    /// The bits of a scalar override while none is set; `None` if the host has to say.
    pub fn default_bits(&self, wanted: OverrideId) -> Option<u64> {
        let mut scratch =
            Module { types: self.types.clone(), constants: self.constants.clone(), ..Module::default() };
        let mut defaults = SideTable::<OverrideId, Option<ConstId>>::default();
        for (id, item) in self.overrides.iter().take(wanted.index() + 1) {
            let known = |value: &Value| {
                if let Value::Override(earlier) = *value { defaults[earlier] } else { value.as_const() }
            };
            defaults[id] = match &item.kind {
                OverrideKind::Derived(op, args) => {
                    let args: Option<Vec<ConstId>> = args.iter().map(known).collect();
                    args.and_then(|args| scratch.fold(*op, &args, item.ty))
                }
                kind => kind.operands().first().and_then(known),
            };
        }
        defaults[wanted].and_then(|id| scratch.as_bits(id.into()))
    }
}
