//! Gives each parameter, pointer and handle of a combined sampler a twin for its sampler.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builder, Diagnostic, GlobalId, InstId, Local, Locals, Module, Op, Rewrite, SideTable, Span,
    Texture, TextureClass, TextureOp, Type, TypeKind, Types, Value, Values,
};

use crate::sampler_name;

/// The types that combined samplers split into.
pub(crate) struct Halves {
    /// The depth textures that the code filters without comparing, which need an ordinary sampler.
    uncompared: Vec<Texture>,
}

impl Halves {
    pub(crate) fn new(module: &Module) -> Result<Halves, Diagnostic> {
        let mut uses: Vec<(Texture, bool, Span)> = Vec::new();
        for (_, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                if let Some(Op::Texture(
                    TextureOp::Sample { compare, .. } | TextureOp::Gather { compare, .. },
                )) = inst.op()
                    && let TypeKind::CombinedSampler(texture) =
                        module.types.kind(module.type_of(body, inst.args[0]))
                    && texture.class == TextureClass::Depth
                    && !uses.iter().any(|earlier| (earlier.0, earlier.1) == (texture, compare))
                {
                    uses.push((texture, compare, inst.span));
                }
            });
        }
        let uncompared =
            uses.iter().filter(|(_, compares, _)| !compares).map(|&(texture, _, span)| {
                match uses.iter().find(|other| (other.0, other.1) == (texture, true)) {
                    None => Ok(texture),
                    Some(&(.., comparison)) => Err(Diagnostic::error(
                        E0622,
                        "a separate sampler cannot both compare and not compare",
                    )
                    .at(span)
                    .note_at(comparison, "a depth sampler of the same type compares here")
                    .help("read the depths through an ordinary sampler")),
                }
            });
        Ok(Halves { uncompared: uncompared.collect::<Result<_, _>>()? })
    }

    /// The texture's type and the sampler's, if `ty` is, holds or points at combined samplers.
    pub(crate) fn of(&self, types: &mut Types, ty: Type) -> Option<[Type; 2]> {
        if ty.is_builtin() || !types.contents(ty).handles {
            return None;
        }
        Some(match types.kind(ty) {
            TypeKind::CombinedSampler(texture) => {
                let comparison = texture.class == TextureClass::Depth && !self.uncompared.contains(&texture);
                [TypeKind::Texture(texture), TypeKind::Sampler { comparison }].map(|half| types.intern(half))
            }
            TypeKind::Array { element, length, .. } => {
                self.of(types, element)?.map(|half| types.array(half, length))
            }
            TypeKind::Pointer(space, pointee) => self.of(types, pointee)?.map(|half| half.pointer(space)),
            _ => return None,
        })
    }

    /// A sampler's parameter follows its texture's.
    pub(crate) fn split_functions(
        &self,
        module: &mut Module,
        globals: &SideTable<GlobalId, Option<GlobalId>>,
    ) {
        if !module.types.interned().any(|ty| matches!(module.types.kind(ty), TypeKind::CombinedSampler(_))) {
            return;
        }
        for func in module.functions.ids() {
            let params = std::mem::take(&mut module.functions[func].params).into_iter();
            module.functions[func].params =
                params.flat_map(|ty| self.of(&mut module.types, ty).map_or(vec![ty], Vec::from)).collect();
            let mut twins = Twins { halves: self, globals, locals: SideTable::default() };
            module.edit(func, |b| twins.split_params(b));
            module.rewrite(func, |b, id| twins.split_inst(b, id));
        }
    }
}

struct Twins<'a> {
    halves: &'a Halves,
    globals: &'a SideTable<GlobalId, Option<GlobalId>>,
    locals: SideTable<Local, Option<Value>>,
}

impl Twins<'_> {
    fn split_params(&mut self, b: &mut Builder) {
        let mut params = Locals::new();
        for param in std::mem::take(&mut b.body[Body::ROOT].params) {
            params.push(param);
            if let Some(ty) = self.keep_texture(b, param) {
                let twin = b.new_local(ty, None);
                params.push(twin);
                self.pair(b, param, twin.into());
            }
        }
        b.body[Body::ROOT].params = params;
    }

    fn split_inst(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let inst = &b.body[id];
        match (inst.op(), inst.args.first().and_then(|&first| self.twin(first)), inst.result()) {
            (Some(Op::Call(_) | Op::CustomDerivative(_)), ..) => {
                b.body[id].args =
                    inst.args.iter().flat_map(|&arg| [Some(arg), self.twin(arg)]).flatten().collect();
            }
            (
                Some(Op::Texture(
                    TextureOp::Sample { .. } | TextureOp::Gather { .. } | TextureOp::Lod { .. },
                )),
                Some(sampler),
                _,
            ) => {
                b.body[id].args.insert(1, sampler);
            }
            (Some(op @ (Op::Index | Op::Load)), Some(sampler), Some(result)) => {
                let args: Values = [sampler].into_iter().chain(inst.args[1..].iter().copied()).collect();
                self.keep_texture(b, result);
                let twin = b.op(op, &args);
                self.pair(b, result, twin);
            }
            _ => {}
        }
        Rewrite::Keep
    }

    /// Makes `local` the texture half, and gives the type of the other.
    fn keep_texture(&self, b: &mut Builder, local: Local) -> Option<Type> {
        let [texture, sampler] = self.halves.of(&mut b.module.types, b.body[local].ty)?;
        b.body[local].ty = texture;
        Some(sampler)
    }

    fn pair(&mut self, b: &mut Builder, texture: Local, sampler: Value) {
        self.locals[texture] = Some(sampler);
        if let Some(name) = &b.body[texture].name {
            b.name(sampler, sampler_name(name));
        }
    }

    fn twin(&self, value: Value) -> Option<Value> {
        match value {
            Value::Local(local) => self.locals[local],
            Value::Global(id) => self.globals[id].map(Value::Global),
            _ => None,
        }
    }
}
