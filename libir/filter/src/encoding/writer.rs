//! A compacted module's declarations, as the wire types.

use kiln_ir::{
    Body, ConstId, ConstantKind, EntryPoint, Extent, FuncId, GlobalId, Id, Length, Module, Op, OverrideId,
    OverrideKind, PipeId, SideTable, Stage, StructId, Type, TypeKind, Value,
};
use rustc_hash::FxHashSet;

use super::literal;
use super::text::{Operation, Payload};
use super::wire::{self, Word};

/// Makes names unique by a suffix, `#` and a number, which a reader takes off again.
#[derive(Default)]
pub struct Labels<'m> {
    taken: FxHashSet<&'m str>,
    suffixes: u32,
}

impl<'m> Labels<'m> {
    pub fn next(&mut self, name: &'m str) -> String {
        if !name.is_empty() && !name.contains('#') && self.taken.insert(name) {
            return name.into();
        }
        self.suffixes += 1;
        format!("{name}#{}", self.suffixes)
    }

    /// The label of each local. `%` marks one that would otherwise read as another kind of operand.
    pub fn of_locals(body: &Body, count: usize) -> Vec<String> {
        let mut labels = Labels::default();
        let names = body.locals.values().take(count).map(|local| local.name.as_deref().unwrap_or(""));
        names
            .map(|name| labels.next(name))
            .map(
                |label| if is_local(&label) && !label.starts_with('%') { label } else { format!("%{label}") },
            )
            .collect()
    }
}

pub fn is_local(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || "_#%".contains(first))
        && !["true", "false"].contains(&word)
}

fn label_all<'m, I: Id>(names: impl Iterator<Item = (I, &'m str)>) -> SideTable<I, String> {
    let (mut labels, mut table) = (Labels::default(), SideTable::default());
    names.for_each(|(id, name)| table[id] = labels.next(name));
    table
}

pub struct Writer<'m> {
    pub module: &'m Module,
    structs: SideTable<StructId, String>,
    /// Whole operands: literals, and `$` labels.
    constants: SideTable<ConstId, String>,
    overrides: SideTable<OverrideId, String>,
    globals: SideTable<GlobalId, String>,
    pipes: SideTable<PipeId, String>,
    functions: SideTable<FuncId, String>,
}

impl<'m> Writer<'m> {
    pub fn new(module: &'m Module) -> Writer<'m> {
        let (mut constants, mut listed) = (SideTable::default(), 0);
        for id in module.constants.ids() {
            constants[id] = literal::spell(module, id).unwrap_or_else(|| {
                listed += 1;
                format!("${listed}")
            });
        }
        Writer {
            module,
            structs: label_all(struct_ids(module).map(|id| (id, &*module.types[id].name))),
            constants,
            overrides: label_all(module.overrides.iter().map(|(id, item)| (id, &*item.name))),
            globals: label_all(module.globals.iter().map(|(id, item)| (id, &*item.name))),
            pipes: label_all(module.pipes.iter().map(|(id, item)| (id, &*item.name))),
            functions: label_all(module.functions.iter().map(|(id, item)| (id, &*item.name))),
        }
    }

    pub fn module<Code>(&self, mut code: impl FnMut(&'m Body) -> Code) -> wire::Module<'static, Code> {
        let module = self.module;
        wire::Module {
            structs: struct_ids(module).map(|id| self.definition(id)).collect(),
            constants: module.constants.ids().filter_map(|id| self.listed_constant(id)).collect(),
            overrides: module.overrides.ids().map(|id| self.override_value(id)).collect(),
            globals: module.globals.ids().map(|id| self.global(id)).collect(),
            pipes: module.pipes.ids().map(|id| self.pipe(id)).collect(),
            formats: module.formats.values().cloned().collect(),
            functions: module.functions.ids().map(|id| self.function(id, &mut code)).collect(),
            options: module.options.clone(),
            sources: module.sources.clone(),
        }
    }

    pub fn ty(&self, ty: Type) -> wire::Type<'static> {
        use wire::Type as Wire;
        match self.module.types.kind(ty) {
            TypeKind::Scalar(scalar) => Wire::of_scalar(scalar),
            TypeKind::Vector(scalar, 2) => Wire::Vec2(scalar),
            TypeKind::Vector(scalar, 3) => Wire::Vec3(scalar),
            TypeKind::Vector(scalar, _) => Wire::Vec4(scalar),
            TypeKind::Matrix(m) => Wire::Matrix(m.scalar, m.columns, m.rows, m.stride),
            TypeKind::Array { element, length, stride } => match (Box::new(self.ty(element)), length) {
                (element, Length::Fixed(count)) => Wire::Array(element, count, stride),
                (element, Length::Override(id)) => {
                    Wire::OverrideArray(element, self.operand(Value::Override(id), &[]), stride)
                }
                (element, Length::Runtime) => Wire::RuntimeArray(element, stride),
            },
            TypeKind::Struct(id) => Wire::Struct((&self.structs[id]).into()),
            TypeKind::Pointer(space, pointee) => Wire::Ptr(space, Box::new(self.ty(pointee))),
            TypeKind::Texture(texture) => Wire::Texture(texture),
            TypeKind::Sampler { comparison: false } => Wire::Sampler,
            TypeKind::Sampler { comparison: true } => Wire::ComparisonSampler,
            TypeKind::CombinedSampler(texture) => Wire::CombinedSampler(texture),
            TypeKind::CoopMatrix(matrix) => {
                match matrix.overrides.map(|id| Some(self.operand(Value::Override(id?), &[]))) {
                    [rows, columns] if matrix.is_tile() => Wire::Tile(matrix, rows, columns),
                    [None, None] => Wire::CoopMatrix(matrix),
                    [rows, columns] => Wire::OverrideCoopMatrix(matrix, rows, columns),
                }
            }
        }
    }

    /// `locals` holds the labels of the function that `value` is in.
    pub fn operand(&self, value: Value, locals: &[String]) -> Word<'static> {
        match value {
            Value::Local(local) => (&locals[local.index()]).into(),
            Value::Const(id) => (&self.constants[id]).into(),
            Value::Global(id) => format!("@{}", self.globals[id]).into(),
            Value::Override(id) => format!("?{}", self.overrides[id]).into(),
        }
    }

    pub fn operation(&self, op: Op, args: &[Value], locals: &[String]) -> Operation<'static> {
        let payload = match op {
            _ if let Some(id) = op.callee() => Payload::Symbol((&self.functions[id]).into()),
            Op::Print(id) | Op::Assert(id) => Payload::Symbol(self.module.formats[id].to_string().into()),
            Op::PipeWrite(id) | Op::PipeRead(id) | Op::PipeTryWrite(id) | Op::PipeTryRead(id) => {
                Payload::Symbol((&self.pipes[id]).into())
            }
            _ => Payload::Plain(op),
        };
        Operation {
            name: op.name(),
            payload,
            args: args.iter().map(|&arg| self.operand(arg, locals)).collect(),
        }
    }

    fn definition(&self, id: StructId) -> wire::Struct<'static> {
        let item = &self.module.types[id];
        let members = item.members.iter().map(|member| wire::Member {
            name: member.name.clone(),
            ty: self.ty(member.ty),
            offset: member.offset,
            tag: member.tag.clone(),
        });
        let (name, tag) = ((&self.structs[id]).into(), item.tag.clone());
        wire::Struct { name, size: item.size, align: item.align, tag, members: members.collect() }
    }

    fn listed_constant(&self, id: ConstId) -> Option<wire::Constant<'static>> {
        let name = self.constants[id].strip_prefix('$')?.into();
        let constant = &self.module.constants[id];
        let parts = if let ConstantKind::Parts(parts) = &constant.kind { &parts[..] } else { &[] };
        let parts = parts.iter().map(|&part| self.operand(part.into(), &[])).collect();
        Some(wire::Constant { name, ty: self.ty(constant.ty), parts })
    }

    fn override_value(&self, id: OverrideId) -> wire::Override<'static> {
        let item = &self.module.overrides[id];
        let (name, ty, at) = ((&self.overrides[id]).into(), self.ty(item.ty), item.span);
        let spell = |value| self.operand(value, &[]);
        let mut written = wire::Override {
            name,
            ty,
            id: None,
            default: None,
            derived: None,
            alias_of: None,
            fixed: None,
            at,
        };
        match item.kind {
            OverrideKind::Settable { id, default } => {
                written.id = id;
                written.default = default.map(spell);
            }
            OverrideKind::Alias { of, default } => {
                written.alias_of = Some(spell(Value::Override(of)));
                written.default = Some(spell(default));
            }
            OverrideKind::Fixed { id, value, is_requested } => {
                written.id = Some(id);
                written.default = Some(spell(value));
                written.fixed =
                    Some(if is_requested { wire::Fixed::ByRequest } else { wire::Fixed::ByDefault });
            }
            OverrideKind::Derived(op, ref args) => {
                written.derived = Some((op, args.iter().copied().map(spell).collect()));
            }
        }
        written
    }

    fn global(&self, id: GlobalId) -> wire::Global<'static> {
        let item = &self.module.globals[id];
        wire::Global {
            name: (&self.globals[id]).into(),
            space: item.space,
            ty: self.ty(item.ty),
            binding: item.binding,
            placement: item.placement,
            init: item.init.map(|value| self.operand(value, &[])),
            coherent: item.qualifiers.coherent,
            volatile: item.qualifiers.volatile,
            aliased: item.qualifiers.aliased,
            view: item.qualifiers.view,
            read_only: item.qualifiers.read_only,
            role: item.role.clone(),
            tag: item.tag.clone(),
            block_tag: item.block_tag.clone(),
            at: item.span,
        }
    }

    fn pipe(&self, id: PipeId) -> wire::Pipe<'static> {
        let item = &self.module.pipes[id];
        let name = (&self.pipes[id]).into();
        wire::Pipe { name, element: self.ty(item.element), properties: item.properties, at: item.span }
    }

    fn function<Code>(
        &self,
        id: FuncId,
        code: impl FnOnce(&'m Body) -> Code,
    ) -> wire::Function<'static, Code> {
        let item = &self.module.functions[id];
        let labels = match &item.body {
            Some(body) => Labels::of_locals(body, item.params.len()),
            None => (1..=item.params.len()).map(|number| format!("#{number}")).collect(),
        };
        wire::Function {
            name: (&self.functions[id]).into(),
            params: labels
                .into_iter()
                .zip(&item.params)
                .map(|(label, &ty)| (label.into(), self.ty(ty)))
                .collect(),
            result: item.result.map(|ty| self.ty(ty)),
            entry: item.entry.as_ref().map(|entry| self.entry_point(entry)),
            link_name: item.link_name.clone(),
            convention: item.convention,
            effects: item.effects,
            inline: item.inline,
            at: item.span,
            body: item.body.as_ref().map(code),
        }
    }

    fn entry_point(&self, entry: &EntryPoint) -> wire::EntryPoint<'static> {
        let spell = |size| match size {
            Extent::Fixed(count) => count.to_string().into(),
            Extent::Override(id) => self.operand(Value::Override(id), &[]),
        };
        let sizes = entry.workgroup_size.into_iter().filter(|_| entry.stage == Stage::Compute);
        wire::EntryPoint {
            stage: entry.stage,
            inputs: entry.inputs.clone(),
            outputs: entry.outputs.clone(),
            workgroup_size: sizes.map(spell).collect(),
            subgroup_size: entry.subgroup_size.map(spell),
            depth_write: entry.depth_write,
            early_fragment_tests: entry.early_fragment_tests,
            modes: entry.modes.clone(),
            named_varyings: entry.named_varyings.clone(),
            static_uses: entry.static_uses.iter().map(|&id| (&self.globals[id]).into()).collect(),
        }
    }
}

fn struct_ids(module: &Module) -> impl Iterator<Item = StructId> {
    module
        .types
        .interned()
        .filter_map(|ty| if let TypeKind::Struct(id) = module.types.kind(ty) { Some(id) } else { None })
}
