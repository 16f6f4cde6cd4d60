//! Refuses what the environment cannot express, at its first use.

use super::layout::packs_into_a_matrix;
use kiln_ir::codes::*;
use kiln_ir::{
    Body, Diagnostic, Dimension, Exit, Failed, Function, Global, Inst, Length, Mode, Module, Op, Report,
    Space, Stage, TextureOp, Type, TypeKind, Value,
};
use kiln_passes::analysis::{Feature, first_uses};

use crate::Env;
use kiln_passes::analysis::communication::{Memory, Synchronization};

pub fn check(module: &Module, env: Env, report: &mut Report) -> Result<(), Failed> {
    let mut refused = Vec::<Diagnostic>::new();
    let linked = module.functions.values().filter(|function| env.is_opencl() && function.link_name.is_some());
    refused.extend(linked.filter_map(|function| in_signature(module, function)));
    refused.extend(narrow_varying(module));
    if env.is_opencl() {
        refused.extend(in_modes(module));
        refused.extend(shared_texture(module));
        refused.extend(
            first_uses(module)
                .into_iter()
                .filter(|&(feature, _)| feature != Feature::Addresses)
                .map(|(feature, span)| lacks(feature.name()).at(span)),
        );
    } else {
        refused.extend(module.globals.values().filter_map(|global| nested_handles(module, global)));
        refused.extend(module.globals.values().filter_map(|global| packed_matrix(module, global)));
    }
    for (_, function, _) in module.entry_points().filter(|(.., entry)| entry.subgroup_size.is_some()) {
        let error = Diagnostic::error(E0706, "a SPIR-V shader cannot set the size of its subgroups")
            .at(function.span);
        refused.push(error.help("take `@subgroup_size` out, and have the host ask for it with the pipeline"));
    }
    for (func, body) in module.bodies() {
        if env.is_opencl() && body[Body::ROOT].exit == Exit::Discard {
            refused.push(lacks("fragment stage").at(module.functions[func].span));
        }
        body.walk(Body::ROOT, &mut |_, inst| {
            let refusal =
                if env.is_opencl() { on_opencl(module, body, inst) } else { on_vulkan(module, inst) };
            if let Some(error) = refusal.or_else(|| on_both(module, body, inst, env))
                && refused.iter().all(|earlier| earlier.message != error.message)
            {
                refused.push(error.at(inst.span));
            }
        });
    }
    finish(module, refused, report)
}

/// On OpenCL a kernel hands its resources and private globals down to its callees; a foreign caller cannot.
/// Beside a kernel, such a function is only not exported. Whether the kernel calls it cannot decide, since
/// inlining changes that.
pub fn check_exports(module: &mut Module, report: &mut Report) -> Result<(), Failed> {
    let has_kernel = module.entry_points().next().is_some();
    let mut refused = Vec::new();
    for func in module.functions.ids() {
        let function = &module.functions[func];
        let used = if function.is_root() && function.entry.is_none() {
            module.globals_used_by(func)
        } else {
            continue;
        };
        let mut globals = used.into_iter().map(|id| &module.globals[id]);
        let Some(global) = globals.find(|global| global.space != Space::Workgroup) else { continue };
        let message = format!("OpenCL cannot export `{}`, which uses `{}`", function.name, global.name);
        let explain =
            |start: Diagnostic| start.at(function.span).note_at(global.span, "only a kernel is given this");
        if has_kernel {
            report.add(&module.sources, explain(Diagnostic::warning(W0712, message)));
            module.functions[func].link_name = None;
        } else {
            refused.push(explain(Diagnostic::error(E0712, message)).help("pass its value as a parameter"));
        }
    }
    finish(module, refused, report)
}

fn finish(module: &Module, refused: Vec<Diagnostic>, report: &mut Report) -> Result<(), Failed> {
    refused.into_iter().map(|error| report.fail(&module.sources, error)).last().map_or(Ok(()), Err)
}

/// OpenCL has a type for an image and for a sampler, but for no pair or array of them.
fn in_signature(module: &Module, function: &Function) -> Option<Diagnostic> {
    let types = &module.types;
    let is_single = |ty| matches!(types.kind(ty), TypeKind::Texture(_) | TypeKind::Sampler { .. });
    let &ty = function.params.iter().find(|&&ty| types.contents(ty).handles && !is_single(ty))?;
    let message = format!("OpenCL cannot link `{}`, which takes {}", function.name, types.display(ty));
    Some(Diagnostic::error(E0713, message).at(function.span).help("pass each texture and sampler on its own"))
}

/// The first kernel with a mode that OpenCL cannot honour. The writer sees to the others.
fn in_modes(module: &Module) -> Option<Diagnostic> {
    let flushes = |mode: &Mode| matches!(mode, Mode::FlushSubnormals(_));
    let (_, kernel, _) = module.entry_points().find(|(.., entry)| entry.modes.iter().any(flushes))?;
    Some(lacks("mode that flushes subnormals").at(kernel.span))
}

/// The first read of a texture that relies on another workgroup's write, which OpenCL never shows to a kernel.
fn shared_texture(module: &Module) -> Option<Diagnostic> {
    if !module.globals.values().any(|global| global.space == Space::Handle && global.qualifiers.is_coherent())
    {
        return None;
    }
    let mut synchronization = Synchronization::default();
    let mut reads = Vec::new();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let Some(op) = inst.op() else { return };
            synchronization.note(op);
            if op == Op::Texture(TextureOp::Fetch) {
                reads.push((module.qualifiers_of(body, inst.args[0]), inst.span));
            }
        });
    }
    let is_ordered = synchronization.orders_across_workgroups(module, Memory::Textures);
    let (_, span) = reads.into_iter().find(|(each, _)| each.volatile || each.coherent && is_ordered)?;
    Some(lacks("volatile textures, and none that are coherent between workgroups").at(span))
}

fn narrow_varying(module: &Module) -> Option<Diagnostic> {
    let has_bytes = |&ty: &Type| module.types.contents(ty).scalars().any(|scalar| scalar.bytes() == 1);
    let (_, function, _) =
        module.entry_points().find(|(_, it, _)| it.params.iter().chain(&it.result).any(has_bytes))?;
    Some(
        Diagnostic::error(E0708, "Vulkan has no inputs or outputs of 8 bits")
            .at(function.span)
            .help("pass 16 or 32"),
    )
}

/// A uniform buffer with one is declared as words.
fn packed_matrix(module: &Module, global: &Global) -> Option<Diagnostic> {
    (global.space.is_buffer()
        && global.space != Space::Uniform
        && packs_into_a_matrix(&module.types, global.ty))
    .then(|| {
        let message = format!(
            "a member of `{}` lies in the padding of a matrix, which only a uniform buffer may have",
            global.name
        );
        Diagnostic::error(E0715, message).at(global.span).help("move it past the matrix's last stride")
    })
}

/// A binding of Vulkan holds an array of one dimension.
fn nested_handles(module: &Module, global: &Global) -> Option<Diagnostic> {
    let TypeKind::Array { element, .. } = module.types.kind(global.ty) else { return None };
    let is_nested =
        global.space == Space::Handle && matches!(module.types.kind(element), TypeKind::Array { .. });
    is_nested.then(|| {
        let message =
            format!("Vulkan has no arrays of arrays of textures or samplers, such as `{}`", global.name);
        Diagnostic::error(E0707, message).at(global.span).help("declare one array, and compute its index")
    })
}

fn on_vulkan(module: &Module, inst: &Inst) -> Option<Diagnostic> {
    let Op::Call(callee) = inst.op()? else { return None };
    let import = Some(&module.functions[callee]).filter(|callee| callee.body.is_none())?;
    let error = Diagnostic::error(E0702, format!("`{}` has no body, and Vulkan cannot link", import.name));
    Some(
        error.note_at(import.span, "it is declared here").help("join the module that exports it, with klink"),
    )
}

fn on_opencl(module: &Module, body: &Body, inst: &Inst) -> Option<Diagnostic> {
    let texture = inst.args.first().and_then(|&first| module.types.as_texture(module.type_of(body, first)));
    let discards = inst.regions().into_iter().any(|region| body[region].exit == Exit::Discard);
    let lacking = match (if discards { Op::Demote } else { inst.op()? }, texture) {
        (Op::Builtin(builtin), _) if !builtin.exists_in(Stage::Compute) => "vertex or fragment stage",
        (op, _) if op.needs_fragment_stage() => "fragment stage",
        (Op::Texture(_), Some(texture)) if texture.dimension == Dimension::Cube => "cube textures",
        (Op::Texture(_), Some(texture)) if texture.multisampled => "multisampled textures",
        (
            Op::Texture(TextureOp::Sample { compare: true, .. } | TextureOp::Gather { compare: true, .. }),
            _,
        ) => "depth comparison",
        _ => return None,
    };
    Some(lacks(lacking))
}

fn lacks(what: &str) -> Diagnostic {
    Diagnostic::error(E0710, format!("OpenCL has no {what}"))
}

fn on_both(module: &Module, body: &Body, inst: &Inst, env: Env) -> Option<Diagnostic> {
    let (op, &array) = (inst.op()?, inst.args.first()?);
    if let (Op::Atomic(..), Some((_, place))) = (op, module.type_of(body, array).as_pointer())
        && place.as_scalar()?.is_narrow()
    {
        let api = if env.is_opencl() { "OpenCL" } else { "Vulkan" };
        return Some(Diagnostic::error(E0709, format!("{api} has no atomics on 16-bit integers")));
    }
    let (Space::Handle, pointee) = module.type_of(body, array).as_pointer()? else { return None };
    let is_open = matches!(module.types.kind(pointee), TypeKind::Array { length: Length::Runtime, .. });
    let name = if let Value::Global(id) = body.root(array) { &module.globals[id].name } else { "this array" };
    (is_open && (env.is_opencl() || op == Op::ArrayLength)).then(|| {
        Diagnostic::error(E0703, format!("the number of textures or samplers in `{name}` must be fixed"))
    })
}
