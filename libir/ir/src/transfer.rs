//! Copies code from one module into another, which also renumbers it.

use std::mem::take;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::arena::Renumbering;
use crate::{
    Arena, Body, ConstId, ConstantKind, Extent, Format, FormatId, FuncId, Function, Global, GlobalId, Id,
    Inst, InstId, InstKind, Length, Local, LocalData, Module, Op, Override, OverrideId, OverrideKind, Pipe,
    PipeId, RegionId, SideTable, Span, Type, TypeKind, Value,
};

/// Anything that a module declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Override(OverrideId),
    Global(GlobalId),
    Pipe(PipeId),
    Function(FuncId),
}

impl Module {
    /// Drops what is unlinked or unused, and numbers the rest in the order of the text. Two modules that
    /// read the same are then equal.
    pub fn compact(&mut self) {
        self.retain(|_| true);
    }

    /// Keeps the symbols that `keep` picks, which must use no other, and compacts. All ids change.
    pub fn retain(&mut self, mut keep: impl FnMut(Symbol) -> bool) {
        let mut source = take(self);
        let bodies: Vec<_> = source.functions.values_mut().map(|function| function.body.take()).collect();
        self.types.reserve_like(&source.types);
        self.constants.reserve_like(&source.constants);
        let mut transfer = Transfer::new(&source, self);
        for (id, index) in source.functions.ids().filter(|&id| keep(Symbol::Function(id))).zip(0..) {
            transfer.functions[id] = Some(FuncId::from_index(index));
        }
        for id in source.overrides.ids().filter(|&id| keep(Symbol::Override(id))) {
            let copy = transfer.copy_override(id);
            transfer.overrides[id] = Some(Value::Override(transfer.target.overrides.push(copy)));
        }
        for id in source.globals.ids().filter(|&id| keep(Symbol::Global(id))) {
            let copy = transfer.copy_global(id);
            transfer.globals[id] = Some(transfer.target.globals.push(copy));
        }
        for id in source.pipes.ids().filter(|&id| keep(Symbol::Pipe(id))) {
            let copy = transfer.copy_pipe(id);
            transfer.pipes[id] = Some(transfer.target.pipes.push(copy));
        }
        for (id, body) in source.functions.ids().zip(bodies) {
            if transfer.functions[id].is_some() {
                let copy = transfer.move_function(id, body);
                transfer.target.functions.push(copy);
            }
        }
    }

    /// [`Module::retain`] for functions and globals alone. It changes only their ids and does not compact, so it costs
    /// far less.
    pub fn retain_in_place(&mut self, keep: impl Fn(Symbol) -> bool) {
        let functions = Renumbering::keeping(&self.functions, |id| keep(Symbol::Function(id)));
        let globals = Renumbering::keeping(&self.globals, |id| keep(Symbol::Global(id)));
        // Gives `None` if it names a symbol that goes. No exit passes a pointer, so none names a global.
        let renumber = |inst: &mut Inst| {
            if let InstKind::Op(op) = &mut inst.kind
                && let Some(id) = op.callee_mut()
            {
                *id = functions.get(*id)?;
            }
            for arg in &mut inst.args {
                if let Value::Global(id) = arg {
                    *id = globals.get(*id)?;
                }
            }
            Some(())
        };
        for (id, function) in self.functions.ids().zip(self.functions.values_mut()) {
            if functions.get(id).is_none() {
                continue;
            }
            if let Some(entry) = &mut function.entry {
                entry.static_uses = entry.static_uses.iter().filter_map(|&id| globals.get(id)).collect();
            }
            for inst in function.body.iter_mut().flat_map(|body| body.insts.values_mut()) {
                // A pass has unlinked it, but a scan of the arena must meet no stale id.
                if renumber(inst).is_none() {
                    inst.kind = InstKind::Op(Op::Construct);
                    inst.args.clear();
                }
            }
        }
        functions.apply(&mut self.functions);
        globals.apply(&mut self.globals);
    }
}

/// Types, constants and formats follow on demand. The caller places each symbol, and says in the public
/// tables what stands for it before anything that uses it is copied.
pub struct Transfer<'a> {
    pub source: &'a Module,
    pub target: &'a mut Module,
    /// An override or a constant. A constant also fixes the array lengths and workgroup sizes that use it,
    /// and what holds such an array grows to make room for it.
    pub overrides: SideTable<OverrideId, Option<Value>>,
    pub globals: SideTable<GlobalId, Option<GlobalId>>,
    pub pipes: SideTable<PipeId, Option<PipeId>>,
    pub functions: SideTable<FuncId, Option<FuncId>>,
    sources_before: u32,
    types: FxHashMap<Type, Type>,
    constants: SideTable<ConstId, Option<ConstId>>,
    formats: FxHashMap<&'a Format, FormatId>,
}

const PLACED: &str = "a symbol is placed before its uses are copied";

impl<'a> Transfer<'a> {
    /// Appends the source files and the options of `source` to those of `target`.
    pub fn new(source: &'a Module, target: &'a mut Module) -> Transfer<'a> {
        let sources_before = target.sources.len() as u32;
        if target.sources.is_empty() {
            target.sources = source.sources.clone();
        } else {
            for file in source.sources.iter() {
                target.sources.push(file.clone());
            }
        }
        target.options = if target.options.is_empty() {
            source.options.clone()
        } else {
            let added = source.options.iter().filter(|option| !target.options.contains(option));
            target.options.iter().chain(added).cloned().collect()
        };
        Transfer {
            source,
            target,
            overrides: SideTable::default(),
            globals: SideTable::default(),
            pipes: SideTable::default(),
            functions: SideTable::default(),
            sources_before,
            types: FxHashMap::with_capacity_and_hasher(source.types.interned().count(), Default::default()),
            constants: SideTable::default(),
            formats: FxHashMap::default(),
        }
    }

    pub fn span(&self, span: Span) -> Span {
        if span.is_none() {
            return Span::NONE;
        }
        Span { source: span.source.saturating_add(self.sources_before), ..span }
    }

    #[inline]
    pub fn ty(&mut self, ty: Type) -> Type {
        if ty.is_builtin() { ty } else { self.compound_type(ty) }
    }

    fn compound_type(&mut self, ty: Type) -> Type {
        if let Some((space, pointee)) = ty.as_pointer() {
            return self.ty(pointee).pointer(space);
        }
        if let Some(&copy) = self.types.get(&ty) {
            return copy;
        }
        let copy = match self.source.types.kind(ty) {
            TypeKind::Array { element, length, stride } => {
                let is_open = self.source.types.contents(element).override_array;
                let (element, length) = (self.ty(element), self.length(length));
                let stride = if is_open { self.target.types.widen_stride(stride, element) } else { stride };
                self.target.types.intern(TypeKind::Array { element, length, stride })
            }
            TypeKind::Struct(id) => {
                let mut definition = self.source.types[id].clone();
                definition.members.iter_mut().for_each(|member| member.ty = self.ty(member.ty));
                if self.source.types.contents(ty).override_array {
                    self.target.types.make_room(&mut definition);
                }
                self.target.types.intern_struct(definition)
            }
            TypeKind::CoopMatrix(mut matrix) => {
                for (count, id) in
                    [&mut matrix.rows, &mut matrix.columns].into_iter().zip(&mut matrix.overrides)
                {
                    match id.take().map(|id| self.extent(Extent::Override(id))) {
                        // The verifier refuses a size of zero.
                        Some(Extent::Fixed(fixed)) => *count = fixed.try_into().unwrap_or(0),
                        Some(Extent::Override(copy)) => *id = Some(copy),
                        None => {}
                    }
                }
                self.target.types.intern(TypeKind::CoopMatrix(matrix))
            }
            kind => self.target.types.intern(kind),
        };
        self.types.insert(ty, copy);
        copy
    }

    #[inline]
    pub fn constant(&mut self, id: ConstId) -> ConstId {
        self.constants[id].unwrap_or_else(|| self.copy_constant(id))
    }

    fn copy_constant(&mut self, id: ConstId) -> ConstId {
        let constant = &self.source.constants[id];
        let ty = self.ty(constant.ty);
        let copy = match &constant.kind {
            ConstantKind::Scalar(bits) => self.target.const_bits(ty, *bits),
            ConstantKind::Zero => self.target.const_zero(ty),
            ConstantKind::Parts(parts) => {
                let parts: SmallVec<[ConstId; 4]> = parts.iter().map(|&part| self.constant(part)).collect();
                self.target.const_parts(ty, &parts)
            }
        };
        self.constants[id] = Some(copy);
        copy
    }

    /// A local stays as it is.
    #[inline]
    pub fn value(&mut self, value: Value) -> Value {
        match value {
            Value::Local(_) => value,
            Value::Const(id) => self.constant(id).into(),
            Value::Global(id) => self.globals[id].expect(PLACED).into(),
            Value::Override(id) => self.overrides[id].expect(PLACED),
        }
    }

    pub fn copy_override(&mut self, id: OverrideId) -> Override {
        let original = &self.source.overrides[id];
        let kind = match &original.kind {
            &OverrideKind::Settable { id, default } => {
                OverrideKind::Settable { id, default: default.map(|value| self.value(value)) }
            }
            &OverrideKind::Alias { of, default } => {
                let of = self.value(Value::Override(of)).as_override();
                OverrideKind::Alias {
                    of: of.expect("an alias goes with its override"),
                    default: self.value(default),
                }
            }
            &OverrideKind::Fixed { id, value, is_requested } => {
                OverrideKind::Fixed { id, value: self.value(value), is_requested }
            }
            OverrideKind::Derived(op, args) => {
                OverrideKind::Derived(*op, args.iter().map(|&arg| self.value(arg)).collect())
            }
        };
        Override {
            name: original.name.clone(),
            ty: self.ty(original.ty),
            kind,
            span: self.span(original.span),
        }
    }

    pub fn copy_global(&mut self, id: GlobalId) -> Global {
        let original = &self.source.globals[id];
        Global {
            ty: self.ty(original.ty),
            init: original.init.map(|value| self.value(value)),
            span: self.span(original.span),
            ..original.clone()
        }
    }

    pub fn copy_pipe(&mut self, id: PipeId) -> Pipe {
        let original = &self.source.pipes[id];
        Pipe { element: self.ty(original.element), span: self.span(original.span), ..original.clone() }
    }

    pub fn copy_function(&mut self, id: FuncId) -> Function {
        self.move_function(id, self.source.functions[id].body.clone())
    }

    /// [`Transfer::copy_function`], for a caller that has the function's `body` to give away.
    fn move_function(&mut self, id: FuncId, body: Option<Body>) -> Function {
        let original = &self.source.functions[id];
        let mut entry = original.entry.clone();
        if let Some(entry) = &mut entry {
            entry.workgroup_size = entry.workgroup_size.map(|extent| self.extent(extent));
            entry.subgroup_size = entry.subgroup_size.map(|extent| self.extent(extent));
            entry.static_uses = entry.static_uses.iter().filter_map(|&global| self.globals[global]).collect();
        }
        Function {
            name: original.name.clone(),
            params: original.params.iter().map(|&ty| self.ty(ty)).collect(),
            result: original.result.map(|ty| self.ty(ty)),
            body: body.map(|body| BodyRenumberer::run(self, body)),
            entry,
            link_name: original.link_name.clone(),
            span: self.span(original.span),
            ..*original
        }
    }

    fn extent(&self, extent: Extent) -> Extent {
        let Extent::Override(id) = extent else { return extent };
        match self.overrides[id].expect(PLACED) {
            Value::Override(copy) => Extent::Override(copy),
            value => Extent::Fixed(self.target.as_bits(value).expect("a size is a scalar") as u32),
        }
    }

    fn length(&self, length: Length) -> Length {
        let Length::Override(id) = length else { return length };
        match self.extent(Extent::Override(id)) {
            Extent::Fixed(count) => Length::Fixed(count),
            Extent::Override(copy) => Length::Override(copy),
        }
    }

    fn op(&mut self, mut op: Op) -> Op {
        if let Some(id) = op.callee_mut() {
            *id = self.functions[*id].expect(PLACED);
        }
        match &mut op {
            Op::Print(id) | Op::Assert(id) => {
                let format = &self.source.formats[*id];
                *id = *self.formats.entry(format).or_insert_with(|| self.target.formats.push(format.clone()));
            }
            Op::PipeWrite(id) | Op::PipeRead(id) | Op::PipeTryWrite(id) | Op::PipeTryRead(id) => {
                *id = self.pipes[*id].expect(PLACED);
            }
            _ => {}
        }
        op
    }
}

/// Works in place, since a second copy of a body is most of what a short run would touch.
struct BodyRenumberer<'t, 'a> {
    transfer: &'t mut Transfer<'a>,
    body: Body,
    locals: Renumbering<Local>,
    insts: Renumbering<InstId>,
    regions: Renumbering<RegionId>,
}

impl<'t, 'a> BodyRenumberer<'t, 'a> {
    fn run(transfer: &'t mut Transfer<'a>, body: Body) -> Body {
        let (locals, insts, regions) =
            (Renumbering::of(&body.locals), Renumbering::of(&body.insts), Renumbering::of(&body.regions));
        let mut this = BodyRenumberer { transfer, body, locals, insts, regions };
        this.region(Body::ROOT);
        this.locals.apply(&mut this.body.locals);
        this.insts.apply(&mut this.body.insts);
        this.regions.apply(&mut this.body.regions);
        this.body
    }

    fn region(&mut self, id: RegionId) -> RegionId {
        let new = self.regions.next(id);
        let Body { locals, regions, .. } = &mut self.body;
        self.transfer.define(&mut regions[id].params, None, locals, &mut self.locals);
        let mut insts = take(&mut regions[id].insts);
        insts.iter_mut().for_each(|inst| *inst = self.inst(*inst));
        let region = &mut self.body[id];
        region.insts = insts;
        self.transfer.map_args(region.exit.args_mut(), &self.locals);
        new
    }

    fn inst(&mut self, id: InstId) -> InstId {
        let inst = &mut self.body[id];
        inst.span = self.transfer.span(inst.span);
        self.transfer.map_args(&mut inst.args, &self.locals);
        match &mut inst.kind {
            InstKind::Op(op) => *op = self.transfer.op(*op),
            kind => self.body[id].kind = kind.clone().map_regions(|inner| self.region(inner)),
        }
        let new = self.insts.next(id);
        let Body { locals, insts, .. } = &mut self.body;
        self.transfer.define(&mut insts[id].results, Some(new), locals, &mut self.locals);
        new
    }
}

impl Transfer<'_> {
    #[inline(always)]
    fn define(
        &mut self,
        defined: &mut [Local],
        def: Option<InstId>,
        locals: &mut Arena<Local, LocalData>,
        numbers: &mut Renumbering<Local>,
    ) {
        for local in defined {
            let data = &mut locals[*local];
            (data.ty, data.def) = (self.ty(data.ty), def);
            data.name.take_if(|name| name.is_empty());
            *local = numbers.next(*local);
        }
    }

    #[inline(always)]
    fn map_args(&mut self, args: &mut [Value], numbers: &Renumbering<Local>) {
        for arg in args {
            *arg = match *arg {
                Value::Local(local) => numbers.get(local).expect("a local is defined before its uses").into(),
                other => self.value(other),
            };
        }
    }
}
