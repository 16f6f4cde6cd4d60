//! The rules of entry points, and of all that they reach.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Verdict, Verifier, require, within};
use crate::codes::*;
use crate::{
    Body, Builtin, Diagnostic, EntryPoint, Extent, FuncId, Function, Global, Inst, Location, Mode, Module,
    Op, Output, Role, Scalar, SideTable, Space, Span, Stage, Type, TypeKind, Value,
};

/// For each of [`KINDS`], the first thing that a function uses and such a stage lacks.
#[derive(Clone, Copy, Default)]
pub(super) struct Misfits([Option<(Feature, Span)>; 4]);

/// Each stage, and then a compute stage with derivatives.
const KINDS: [Stage; 4] = [Stage::Vertex, Stage::Fragment, Stage::Compute, Stage::Compute];
const WITH_DERIVATIVES: usize = 3;

#[derive(Clone, Copy)]
enum Feature {
    Builtin(Builtin),
    Other(&'static str),
}

impl Misfits {
    pub fn note_op(&mut self, module: &Module, op: Op, inst: &Inst) {
        let only = |own| move |stage| stage == own;
        match op {
            Op::Builtin(builtin) => {
                self.note(Feature::Builtin(builtin), inst.span, |stage| builtin.exists_in(stage))
            }
            Op::Demote => self.note_discard(inst.span),
            _ if op.takes_derivatives() => {
                let allowed = self.0[WITH_DERIVATIVES];
                self.note(Feature::Other("implicit derivatives"), inst.span, only(Stage::Fragment));
                self.0[WITH_DERIVATIVES] = allowed;
            }
            _ => match op.row().stage {
                Some(Stage::Compute) => {
                    self.note(Feature::Other("workgroup barrier"), inst.span, only(Stage::Compute))
                }
                Some(stage) => self.note(Feature::Other("pixel"), inst.span, only(stage)),
                None => {}
            },
        }
        if inst
            .args
            .iter()
            .any(|arg| matches!(*arg, Value::Global(id) if module.globals[id].space == Space::Workgroup))
        {
            self.note(Feature::Other("workgroup memory"), inst.span, only(Stage::Compute));
        }
    }

    pub fn note_discard(&mut self, span: Span) {
        self.note(Feature::Other("discard"), span, |stage| stage == Stage::Fragment);
    }

    fn note(&mut self, feature: Feature, span: Span, exists_in: impl Fn(Stage) -> bool) {
        for (misfit, _) in self.0.iter_mut().zip(KINDS).filter(|&(_, stage)| !exists_in(stage)) {
            misfit.get_or_insert((feature, span));
        }
    }

    fn or(self, other: Misfits) -> Misfits {
        Misfits(std::array::from_fn(|stage| self.0[stage].or(other.0[stage])))
    }
}

impl std::fmt::Display for Feature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Feature::Builtin(builtin) => write!(f, "builtin `{builtin:?}`"),
            Feature::Other(name) => f.write_str(name),
        }
    }
}

impl Verifier<'_> {
    pub(super) fn check_entry_points(&self, callees_first: &[FuncId]) -> Verdict {
        let mut misfits = SideTable::<FuncId, Misfits>::default();
        for &id in callees_first {
            let own = &self.needs[id];
            misfits[id] = own.callees.iter().fold(own.misfits, |all, &callee| all.or(misfits[callee]));
        }
        for (id, function, entry) in self.module.entry_points() {
            let context = || within("entry point", &function.name, function.span);
            let has_derivatives = entry.modes.iter().any(|mode| matches!(mode, Mode::DerivativeGroups(_)));
            let kind = if has_derivatives { WITH_DERIVATIVES } else { entry.stage as usize };
            if let Some((what, span)) = misfits[id].0[kind] {
                let message = format!("a {} stage has no {what}", entry.stage.name());
                return Err(context()(Diagnostic::error(E0530, message).at(span)));
            }
            self.check_interface(function, entry).map_err(context())?;
            self.check_interpolants(id).map_err(context())?;
        }
        self.check_bindings()?;
        self.check_pipe_ends()
    }

    fn check_interface(&self, function: &Function, entry: &EntryPoint) -> Verdict {
        let flaw = |holds, message: &str| require(holds, E0531, || message.into());
        let members = match function.result {
            Some(ty) => self.module.types.as_struct(ty).map(|definition| &definition.members[..]),
            None => Some(&[][..]),
        };
        let members = members.ok_or_else(|| Diagnostic::error(E0531, "an entry point returns a struct"))?;
        flaw(entry.inputs.len() == function.params.len(), "each parameter needs one location")?;
        flaw(entry.outputs.len() == members.len(), "each member of the result needs one output")?;
        let is_compute = entry.stage == Stage::Compute;
        flaw(
            !is_compute || entry.inputs.is_empty() && members.is_empty(),
            "a compute stage has no varyings",
        )?;
        let is_valid = |extent| match extent {
            Extent::Fixed(size) => size == 1 || is_compute && size > 1,
            Extent::Override(id) => is_compute && self.is_size(id),
        };
        flaw(
            entry.workgroup_size.into_iter().all(is_valid),
            "a workgroup size is at least 1, and only for compute",
        )?;
        let is_subgroup_size = |size| {
            is_compute && is_valid(size) && !matches!(size, Extent::Fixed(size) if !size.is_power_of_two())
        };
        flaw(
            entry.subgroup_size.is_none_or(is_subgroup_size),
            "a subgroup size is a power of two, and only for compute",
        )?;
        let invocations =
            entry.fixed_workgroup_size().unwrap_or([1; 3]).into_iter().try_fold(1, u32::checked_mul);
        flaw(invocations.is_some(), "a workgroup has fewer than 2^32 invocations")?;

        let fits = |mode: &Mode| match *mode {
            Mode::SampleShading | Mode::PostDepthCoverage | Mode::FullQuads => entry.stage == Stage::Fragment,
            Mode::QuadDerivatives => entry.stage != Stage::Vertex,
            Mode::DerivativeGroups(_) => is_compute,
            Mode::MaximalReconvergence | Mode::SubgroupUniformControlFlow | Mode::InvariantBuiltins => true,
            Mode::Merged(merged) => {
                let mut sizes = merged.workgroup_size.into_iter().chain(merged.workgroups_per_block);
                let is_fixed = entry.fixed_workgroup_size().is_some();
                is_compute && is_fixed && entry.merged() == Some(merged) && sizes.all(|size| size > 0)
            }
            Mode::PreserveSubnormals(scalar) => {
                scalar.is_float() && !entry.modes.contains(&Mode::FlushSubnormals(scalar))
            }
            Mode::PreserveSpecials(scalar) | Mode::FlushSubnormals(scalar) | Mode::RoundToEven(scalar) => {
                scalar.is_float()
            }
        };
        for (index, mode) in entry.modes.iter().enumerate() {
            require(fits(mode) && !entry.modes[..index].contains(mode), E0531, || {
                format!("the mode `{mode:?}` does not fit this stage or its other modes")
            })?;
        }
        let is_resource = |&id| self.module.globals.get(id).is_some_and(|global| global.is_resource());
        flaw(entry.static_uses.iter().all(is_resource), "only a resource can be a static use")?;

        let mut located = Vec::new();
        for (index, (&output, member)) in entry.outputs.iter().zip(members).enumerate() {
            if let Output::Location(location) = output {
                located.push((location, member.ty));
                continue;
            }
            let is_same = |other: &Output| std::mem::discriminant(other) == std::mem::discriminant(&output);
            let fits = self.fits_builtin_output(entry.stage, output, member.ty);
            require(fits && !entry.outputs[..index].iter().any(is_same), E0531, || {
                format!("`{}` cannot be the output `{output:?}`, or is its second", member.name)
            })?;
        }
        self.check_locations(entry.inputs.iter().copied().zip(function.params.iter().copied()))?;
        self.check_locations(located)
    }

    fn check_interpolants(&self, entry: FuncId) -> Verdict {
        let module = self.module;
        if module.functions[entry].entry.as_ref().is_none_or(|it| it.stage != Stage::Fragment) {
            return Ok(());
        }
        let mut stray = None;
        for body in
            module.callees_first([entry]).into_iter().filter_map(|id| module.functions[id].body.as_ref())
        {
            body.walk(Body::ROOT, &mut |_, inst| {
                if let Some(Op::Interpolate(interpolant, _)) = inst.op()
                    && module
                        .input_at(entry, interpolant)
                        .is_none_or(|input| input.scalar.ty() != body[inst.results[0]].ty)
                {
                    stray.get_or_insert((interpolant.location, inst.span));
                }
            });
        }
        stray.map_or(Ok(()), |(location, span)| {
            Err(Diagnostic::error(E0531, format!("location {location} has no such input to interpolate"))
                .at(span))
        })
    }

    fn fits_builtin_output(&self, stage: Stage, output: Output, ty: Type) -> bool {
        match (stage, output) {
            (Stage::Vertex, Output::Position { .. }) => ty == Type::vector(Scalar::F32, 4),
            (Stage::Vertex, Output::PointSize) | (Stage::Fragment, Output::FragDepth) => ty == Type::F32,
            (Stage::Vertex, Output::ClipDistances | Output::CullDistances) => {
                matches!(self.module.types.kind(ty), TypeKind::Array { element: Type::F32, .. })
            }
            (Stage::Fragment, Output::SampleMask)
            | (Stage::Vertex, Output::Layer | Output::ViewportIndex) => ty == Type::U32,
            _ => false,
        }
    }

    fn check_locations(&self, varyings: impl IntoIterator<Item = (Location, Type)>) -> Verdict {
        let types = &self.module.types;
        let mut counts = BTreeMap::new();
        for (slot, ty) in varyings {
            let contents = types.contents(ty);
            let is_numeric = types.is_data(ty) && !contents.has(Scalar::Bool) && !contents.coop_matrices;
            require(is_numeric, E0532, || format!("{} cannot be a varying", types.display(ty)))?;
            let count = types.location_count(ty);
            require(slot.location.checked_add(count).is_some(), E0532, || "a location is too large".into())?;
            if counts.insert((slot.blend_source, slot.location), count).is_some() {
                return Err(location_taken(slot.location));
            }
        }
        for ((&(source, start), &count), &(next_source, next)) in counts.iter().zip(counts.keys().skip(1)) {
            if source == next_source && start + count > next {
                return Err(location_taken(next));
            }
        }
        Ok(())
    }

    /// Push constants count as one more binding.
    fn check_bindings(&self) -> Verdict {
        let first_clash = |globals: &mut dyn Iterator<Item = crate::GlobalId>| {
            let mut holders = FxHashMap::default();
            let mut resources =
                globals.map(|id| &self.module.globals[id]).filter(|global| global.is_resource());
            resources.find_map(|global| {
                let first = *holders.entry(global.binding).or_insert(global);
                (!std::ptr::eq(first, global) && !are_views(first, global)).then_some((first, global))
            })
        };
        if first_clash(&mut self.module.globals.ids()).is_none() {
            return Ok(());
        }
        for (id, function, _) in self.module.entry_points() {
            if let Some((first, second)) = first_clash(&mut self.module.globals_used_by(id).into_iter()) {
                let place = match first.binding {
                    Some(at) => format!("share set {}, binding {}", at.set, at.binding),
                    None => "are both push constants".into(),
                };
                return Err(Diagnostic::error(
                    E0533,
                    format!("`{}` and `{}` {place}", first.name, second.name),
                )
                .at(second.span)
                .note_at(first.span, format!("this is `{}`", first.name))
                .note(format!("entry point `{}` uses both", function.name)));
            }
        }
        Ok(())
    }

    fn check_pipe_ends(&self) -> Verdict {
        if self.module.pipes.is_empty() {
            return Ok(());
        }
        let mut holders = FxHashMap::default();
        for (entry, function, _) in self.module.entry_points() {
            let mut accesses = Vec::new();
            for id in self.module.callees_first([entry]) {
                let Some(body) = &self.module.functions[id].body else { continue };
                body.walk(Body::ROOT, &mut |_, inst| match inst.op() {
                    Some(Op::PipeWrite(pipe) | Op::PipeTryWrite(pipe)) => {
                        accesses.push((pipe, "write", inst.span))
                    }
                    Some(Op::PipeRead(pipe) | Op::PipeTryRead(pipe)) => {
                        accesses.push((pipe, "read", inst.span))
                    }
                    _ => {}
                });
            }
            for (pipe, verb, span) in accesses {
                let (holder, first) = *holders.entry((pipe, verb)).or_insert((entry, span));
                if holder != entry {
                    let (pipe, other) = (&self.module.pipes[pipe].name, &self.module.functions[holder].name);
                    let message = format!("`{}` is a second kernel to {verb} pipe `{pipe}`", function.name);
                    return Err(Diagnostic::error(E0534, message)
                        .at(span)
                        .note_at(first, format!("`{other}` {verb}s it here")));
                }
            }
        }
        Ok(())
    }
}

fn location_taken(location: u32) -> Diagnostic {
    Diagnostic::error(E0532, format!("two varyings use location {location}"))
}

/// Whether two resources may share a binding.
fn are_views(first: &Global, second: &Global) -> bool {
    if let (Role::ElementOf(array, _), Role::ElementOf(other, _)) = (&first.role, &second.role)
        && first.space.is_buffer()
        && (array == other || first.qualifiers.view && second.qualifiers.view)
    {
        return true;
    }
    let both = [first, second];
    let are_buffers = both.iter().all(|global| matches!(global.space, Space::Storage(_)));
    let can_change = are_buffers && both.iter().any(|global| global.space.is_writable());
    both.iter().all(|global| global.qualifiers.view && global.binding.is_some())
        && (!can_change || both.iter().all(|global| global.qualifiers.aliased))
}
