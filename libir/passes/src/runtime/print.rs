//! Lowers print and assert as `--print` asks.
//!
//! Needs: nothing. Leaves: no `Assert`; and no `Print` either, unless the mode is native.
//!
//! ```text
//! Print("x = {}", x)   =>   let at = print_record(site, 6); if at != 0 { print_buffer.words[at] = x }
//! ```

use indexmap::IndexMap;
use kiln_ir::codes::*;
use kiln_ir::reflect::PrintSite;
use kiln_ir::{
    Access, AtomicOp, Body, Builder, Builtin, Diagnostic, Failed, Format, FuncId, Global, GlobalId, InstKind,
    Layout, Length, Member, Module, Op, Report, Rewrite, Role, Scalar, SideTable, Space, Span, Stage, Type,
    TypeKind, Types, Value,
};

use super::print_buffer::{HEADER, RECORD_PREFIX, STAGE_SHIFT};
use super::words::{arithmetic, choose, each_index, element, relaxed, to_words, when, with_constant};
use super::{add_aux_buffer, add_function, functions_with, positions, printf};
use crate::{AuxBuffer, PrintMode, TargetOptions};

/// Whether a target's vertex stage can write the print buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VertexPrints {
    Keep,
    /// A print is left out with a warning, since no result depends on it. An assert is an error.
    Drop,
}

/// Gives the sites that the buffer's records refer to.
pub fn lower_print(
    module: &mut Module,
    options: &TargetOptions,
    vertex: VertexPrints,
    report: &mut Report,
) -> Result<Vec<PrintSite>, Failed> {
    if !module.has_op(is_print) {
        return Ok(Vec::new());
    }
    if options.print == PrintMode::Off {
        module.rewrite_ops(|_, op, _, _| if is_print(op) { Rewrite::Remove } else { Rewrite::Keep });
        return Ok(Vec::new());
    }
    let mut stages = SideTable::default();
    if options.print == PrintMode::Buffer {
        stages = specialize_by_stage(module);
        drop_prints(module, &stages, vertex, report);
        report.check()?;
    }
    let sites = Sites::collect(module).map_err(|error| report.fail(&module.sources, error))?;
    if options.print == PrintMode::Native {
        module.rewrite_ops(|b, op, args, _| {
            sites.lower(b, op, args, |b, _, site, args| printf::lower(b, site, args))
        });
        return Ok(Vec::new());
    }
    if sites.0.is_empty() {
        return Ok(Vec::new());
    }
    let buffer = add_buffer(module, options).map_err(|error| report.fail(&module.sources, error))?;
    let mut recorders = [None; 3];
    module.rewrite_ops(|b, op, args, _| {
        let Some(stage) = stages[b.func] else { return Rewrite::Keep };
        sites.lower(b, op, args, |b, index, site, args| {
            let recorder =
                *recorders[stage as usize].get_or_insert_with(|| add_recorder(b.module, buffer, stage));
            append_record(b, buffer, recorder, index, site, args);
        })
    });
    Ok(sites.0.into_values().collect())
}

fn is_print(op: Op) -> bool {
    matches!(op, Op::Print(_) | Op::Assert(_))
}

/// A record names its invocation, which each stage does with built-ins of its own. So this copies the functions
/// that print for several stages, and gives the stage of each. Exported functions count as compute.
fn specialize_by_stage(module: &mut Module) -> SideTable<FuncId, Option<Stage>> {
    let prints = functions_with(module, is_print);
    let mut stages = SideTable::<FuncId, Option<Stage>>::default();
    let mut copies: [SideTable<FuncId, Option<FuncId>>; 3] = Default::default();
    for stage in [Stage::Compute, Stage::Fragment, Stage::Vertex] {
        let roots = module.functions.iter().filter(|(_, function)| {
            function.is_root() && function.entry.as_ref().map_or(Stage::Compute, |entry| entry.stage) == stage
        });
        for mut func in module.callees_first(roots.map(|(id, _)| id)).into_iter().filter(|&func| prints[func])
        {
            if stages[func].is_some() {
                let copy = kiln_ir::Function { link_name: None, ..module.functions[func].clone() };
                func = *copies[stage as usize][func].insert(module.functions.push(copy));
            }
            stages[func] = Some(stage);
        }
    }
    for func in module.functions.ids() {
        let (Some(stage), Some(body)) = (stages[func], &mut module.functions[func].body) else { continue };
        for inst in body.insts.values_mut() {
            if let InstKind::Op(op) = &mut inst.kind
                && let Some(callee) = op.callee_mut()
            {
                *callee = copies[stage as usize][*callee].unwrap_or(*callee);
            }
        }
    }
    stages
}

/// Removes the prints that nothing runs, and those that cannot reach the buffer.
fn drop_prints(
    module: &mut Module,
    stages: &SideTable<FuncId, Option<Stage>>,
    vertex: VertexPrints,
    report: &mut Report,
) {
    let mut warned = rustc_hash::FxHashSet::default();
    for func in module.functions.ids() {
        let warns = stages[func] == Some(Stage::Vertex) && vertex == VertexPrints::Drop;
        if stages[func].is_some() && !warns {
            continue;
        }
        module.rewrite(func, |b, inst| {
            let Some(op) = b.body[inst].op().filter(|&op| is_print(op)) else { return Rewrite::Keep };
            if warns && warned.insert(b.span) {
                report.add(&b.module.sources, vertex_diagnostic(op, b.span));
            }
            Rewrite::Remove
        });
    }
}

fn vertex_diagnostic(op: Op, span: Span) -> Diagnostic {
    let diagnostic = match op {
        Op::Assert(_) => Diagnostic::error(E0684, "a vertex stage cannot report a failed assert")
            .help("use `--print off`, or `--dialect wgpu` for a native device"),
        _ => Diagnostic::warning(W0680, "this print is dropped from the vertex stage"),
    };
    diagnostic.at(span).note("on this target a vertex stage cannot write buffers")
}

/// The module's sites, in the order of the text. The copies that inlining and unrolling make are one site.
struct Sites(IndexMap<SiteKey, PrintSite, rustc_hash::FxBuildHasher>);

#[derive(PartialEq, Eq, Hash)]
struct SiteKey {
    span: Span,
    is_assert: bool,
    format: Format,
    arguments: Vec<Type>,
}

impl SiteKey {
    fn of(module: &Module, body: &Body, op: Op, args: &[Value], span: Span) -> Option<SiteKey> {
        let (Op::Print(format) | Op::Assert(format)) = op else { return None };
        let is_assert = matches!(op, Op::Assert(_));
        let arguments = args[is_assert.into()..].iter().map(|&arg| module.type_of(body, arg)).collect();
        Some(SiteKey { span, is_assert, format: module.formats[format].clone(), arguments })
    }
}

impl Sites {
    fn collect(module: &Module) -> Result<Sites, Diagnostic> {
        let mut keys = Vec::new();
        for (_, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                keys.extend(inst.op().and_then(|op| SiteKey::of(module, body, op, &inst.args, inst.span)));
            });
        }
        let positions = positions(&module.sources, &keys.iter().map(|key| key.span).collect::<Vec<_>>());
        let mut sites = IndexMap::default();
        for (key, position) in keys.into_iter().zip(positions) {
            let site = PrintSite::new(module, key.is_assert, &key.format, &key.arguments, key.span)?;
            sites.entry(key).or_insert(PrintSite { position, ..site });
        }
        Ok(Sites(sites))
    }

    /// Replaces a print by what `emit` builds from its site and arguments; an assert likewise, where it fails.
    fn lower(
        &self,
        b: &mut Builder,
        op: Op,
        args: &[Value],
        emit: impl FnOnce(&mut Builder, u32, &PrintSite, &[Value]),
    ) -> Rewrite {
        let key = SiteKey::of(b.module, &b.body, op, args, b.span);
        let Some((index, _, site)) = key.and_then(|key| self.0.get_full(&key)) else { return Rewrite::Keep };
        if site.is_assert {
            let failed = b.op(Op::Not, &args[..1]);
            when(b, failed, |b| emit(b, index as u32, site, &args[1..]));
        } else {
            emit(b, index as u32, site, args);
        }
        Rewrite::Remove
    }
}

fn add_buffer(module: &mut Module, options: &TargetOptions) -> Result<GlobalId, Diagnostic> {
    let words = Member::new("words", module.types.array(Type::U32, Length::Runtime));
    let members = HEADER.iter().map(|&name| Member::new(name, Type::U32)).chain([words]).collect();
    let ty = module.types.lay_out_struct("PrintBuffer".into(), members, Layout::Std430, None);
    let global = Global {
        role: Role::PrintBuffer,
        ..Global::new("print_buffer", Space::Storage(Access::ReadWrite), ty)
    };
    add_aux_buffer(module, global, options.binding_of(AuxBuffer::Print))
}

/// Adds the function that makes room for a record and starts it. It gives the index for the first argument, or 0
/// if the buffer is full.
fn add_recorder(module: &mut Module, buffer: GlobalId, stage: Stage) -> FuncId {
    let params = [("site", Type::U32), ("size", Type::U32), ("is_assert", Type::BOOL)];
    add_function(module, format!("print_record_{}", stage.name()), &params, Type::U32, |b| {
        let (site, size, is_assert) = (b.param(0), b.param(1), b.param(2));
        let [used, dropped, dropped_asserts, dropped_site, words] =
            [0, 1, 2, 3, 4].map(|index| b.part_pointer(buffer.into(), index));
        let capacity = b.op(Op::ArrayLength, &[words]);
        // Adding to a full buffer's count would in the end wrap it around.
        let so_far = b.op(relaxed(AtomicOp::Load), &[used]);
        let has_room = b.op(Op::Lt, &[so_far, capacity]);
        let start = choose(b, has_room, |b| b.op(relaxed(AtomicOp::Add), &[used, size]), capacity);
        let starts_inside = b.op(Op::Lt, &[start, capacity]);
        when(b, starts_inside, |b| {
            let first = with_constant(b, Op::Or, site, (stage as u32) << STAGE_SHIFT);
            store_word(b, words, start, 0, first);
        });
        let end = b.op(Op::Add, &[start, size]);
        let overflows = b.op(Op::Gt, &[end, capacity]);
        b.if_then(overflows, |b| {
            let one = b.u32(1);
            b.effect(relaxed(AtomicOp::Add), &[dropped, one]);
            when(b, is_assert, |b| {
                let mark = b.op(Op::Add, &[site, one]);
                b.effect(relaxed(AtomicOp::Add), &[dropped_asserts, one]);
                b.effect(relaxed(AtomicOp::Max), &[dropped_site, mark]);
            });
            kiln_ir::Exit::Return(Some(b.u32(0)))
        });
        for (word, offset) in invocation_words(b, stage).into_iter().zip(1..) {
            store_word(b, words, start, offset, word);
        }
        with_constant(b, Op::Add, start, RECORD_PREFIX)
    })
}

/// The fields of an [`Invocation`](kiln_ir::reflect::Invocation).
fn invocation_words(b: &mut Builder, stage: Stage) -> Vec<Value> {
    match stage {
        Stage::Vertex => vec![b.builtin(Builtin::InstanceIndex), b.builtin(Builtin::VertexIndex)],
        Stage::Fragment => {
            let position = b.builtin(Builtin::FragCoord);
            let position = b.swizzle(position, &[1, 0]);
            let pixel = b.convert(position, Type::vector(Scalar::U32, 2));
            b.parts(pixel)
        }
        Stage::Compute => {
            let workgroup = b.builtin(Builtin::WorkgroupId);
            b.parts(workgroup).into_iter().rev().chain([b.builtin(Builtin::LocalInvocationIndex)]).collect()
        }
    }
}

fn append_record(
    b: &mut Builder,
    buffer: GlobalId,
    recorder: FuncId,
    index: u32,
    site: &PrintSite,
    args: &[Value],
) {
    let size = args.iter().map(|&arg| word_count(&b.module.types, b.type_of(arg))).sum::<u32>();
    let record = [b.u32(index), b.u32(RECORD_PREFIX + size), b.bool(site.is_assert)];
    let start = b.op(Op::Call(recorder), &record);
    if size > 0 {
        let dropped = b.u32(0);
        let has_room = b.op(Op::Ne, &[start, dropped]);
        when(b, has_room, |b| {
            let words = b.part_pointer(buffer.into(), HEADER.len() as u32);
            args.iter().fold(0, |offset, &arg| store_value(b, words, start, offset, arg));
        });
    }
}

/// Stores the scalars of `value` from `start + offset` on, and gives the offset after them.
fn store_value(b: &mut Builder, words: Value, start: Value, offset: u32, value: Value) -> u32 {
    let ty = b.type_of(value);
    match b.module.types.kind(ty) {
        TypeKind::Scalar(_) => to_words(b, value).into_iter().fold(offset, |offset, word| {
            store_word(b, words, start, offset, word);
            offset + 1
        }),
        TypeKind::Array { element: part, length: Length::Fixed(count @ 9..), .. } => {
            let stride = word_count(&b.module.types, part);
            each_index(b, count, false, |b, index| {
                let skipped = with_constant(b, Op::Mul, index, stride);
                let (start, part) = (arithmetic(b, Op::Add, start, skipped), element(b, value, index));
                store_value(b, words, start, offset, part);
            });
            offset + stride * count
        }
        _ => {
            b.parts(value).into_iter().fold(offset, |offset, part| store_value(b, words, start, offset, part))
        }
    }
}

fn store_word(b: &mut Builder, words: Value, start: Value, offset: u32, word: Value) {
    let index = with_constant(b, Op::Add, start, offset);
    let place = b.index(words, index);
    b.store(place, word);
}

fn word_count(types: &Types, ty: Type) -> u32 {
    match (types.as_struct(ty), types.element(ty)) {
        (Some(definition), _) => definition.members.iter().map(|member| word_count(types, member.ty)).sum(),
        (_, Some((part, _))) => word_count(types, part) * types.part_count(ty).unwrap_or(0),
        _ => types.size(ty).div_ceil(4) as u32,
    }
}
