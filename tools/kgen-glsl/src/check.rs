//! What a version of GLSL cannot express. Each refusal names the feature and points at its first use.

use std::collections::{BTreeMap, BTreeSet};

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builtin, Diagnostic, Dimension, EntryPoint, Failed, FuncId, GlobalId, Inst, Interpolation,
    Location, Mode, Module, Op, Output, Planes, Precision, Report, Role, SampleLevel, Sampling, Scalar,
    Scope, Space, Span, Stage, TexelFormat, Texture, TextureArgs, TextureClass, TextureOp, Type, TypeKind,
    Value,
};
use kiln_text::lower::handle_arrays::{can_split, is_handle_array};
use kiln_text::lower::ops::has_usual_offset;
use rustc_hash::FxHashSet;

use crate::Options;
use crate::lower::ImageUses;
use crate::version::{Feature, Version};

/// Refuses what the lowerings could not take.
pub fn check_resources(module: &Module, options: &Options, report: &mut Report) -> Result<(), Failed> {
    let mut needs = Needs::new(module);
    for_each_inst(module, options.choice.entries(module), |body, inst, span| {
        let holds_address =
            |&arg: &Value| module.types.contents(module.type_of(body, arg)).has(Scalar::Address);
        needs.add_if(inst.args.iter().any(holds_address), Feature::Addresses, span);
        if let Some(Op::Call(callee)) = inst.op()
            && module.functions[callee].body.is_none()
        {
            needs.add(Feature::Imports, span);
        }
        for id in inst.args.iter().filter_map(|arg| arg.as_global()) {
            if module.types.contents(module.globals[id].ty).buffer_array {
                needs.add(Feature::BufferArrays, span);
            }
            if is_handle_array(module, id) && !can_split(module, id) {
                needs.add(Feature::LongHandleArrays, span);
            }
        }
    });
    needs.settle(options.glsl_version, report);
    report.check()
}

/// Gives the extensions that each entry point needs.
///
/// Needs: lowered code without dead parts, since all that is there counts.
pub fn check_features(
    module: &Module,
    version: Version,
    report: &mut Report,
) -> Result<Vec<BTreeSet<&'static str>>, Failed> {
    let mut extensions = Vec::new();
    for (id, _, entry) in module.entry_points() {
        let mut needs = Needs::new(module);
        needs.images = ImageUses::new(module, id);
        for_each_inst(module, [id], |body, inst, span| needs.inst(body, inst, span));
        needs.entry(id, entry);
        extensions.push(needs.settle(version, report));
        report.check()?;
    }
    Ok(extensions)
}

/// Visits what `entries` run, callers first. What a lowering has added gets the place of a call that leads to it.
fn for_each_inst<'m>(
    module: &'m Module,
    entries: impl IntoIterator<Item = FuncId>,
    mut visit: impl FnMut(&'m Body, &'m Inst, Span),
) {
    let mut calls = kiln_ir::SideTable::<FuncId, Span>::default();
    for id in module.callees_first(entries).into_iter().rev() {
        let function = &module.functions[id];
        let Some(body) = &function.body else { continue };
        let outer = function.span.or(calls[id]);
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::Call(callee)) = inst.op() {
                calls[callee] = calls[callee].or(inst.span).or(outer);
            }
            visit(body, inst, inst.span.or(outer));
        });
    }
}

struct Needs<'m> {
    module: &'m Module,
    images: ImageUses,
    first_uses: BTreeMap<Feature, Span>,
    seen: FxHashSet<Type>,
}

impl<'m> Needs<'m> {
    fn new(module: &'m Module) -> Self {
        Needs {
            module,
            images: ImageUses::default(),
            first_uses: BTreeMap::new(),
            seen: FxHashSet::default(),
        }
    }

    fn add(&mut self, feature: Feature, span: Span) {
        self.first_uses.entry(feature).or_insert(span);
    }

    fn add_if(&mut self, is_needed: bool, feature: Feature, span: Span) {
        if is_needed {
            self.add(feature, span);
        }
    }

    /// Reports what `version` lacks, and gives the extensions for the rest.
    fn settle(self, version: Version, report: &mut Report) -> BTreeSet<&'static str> {
        let (mut extensions, mut refused) = (BTreeSet::new(), BTreeSet::new());
        for (feature, span) in self.first_uses.into_iter().filter(|&(feature, _)| !version.has(feature)) {
            match version.extension_for(feature) {
                Some(extension) => _ = extensions.insert(extension),
                None if refused.insert(feature.name()) => {
                    report.add(&self.module.sources, refusal(version, feature).at(span));
                }
                None => {}
            }
            // All else that a kernel needs would only repeat this.
            if feature == Feature::Compute {
                break;
            }
        }
        extensions
    }

    fn entry(&mut self, id: FuncId, entry: &EntryPoint) {
        let function = &self.module.functions[id];
        let span = function.span;
        self.add_if(entry.stage == Stage::Compute, Feature::Compute, span);
        self.add_if(entry.early_fragment_tests, Feature::EarlyTests, span);
        self.add_if(entry.subgroup_size.is_some(), Feature::SubgroupSize, span);
        for (&location, &ty) in entry.inputs.iter().zip(&function.params) {
            self.varying(location, ty, entry.stage == Stage::Fragment, span);
        }
        for (&output, index) in entry.outputs.iter().zip(0..) {
            let member = function.result.and_then(|result| self.module.types.part(result, index));
            match (output, member) {
                (Output::Location(location), Some((ty, _))) => {
                    self.varying(location, ty, entry.stage == Stage::Vertex, span);
                }
                (Output::ClipDistances, _) => self.add(Feature::ClipDistances, span),
                (Output::CullDistances, _) => self.add(Feature::CullDistances, span),
                (Output::SampleMask, _) => self.add(Feature::SampleMask, span),
                (Output::Layer | Output::ViewportIndex, _) => self.add(Feature::LayerOutput, span),
                (
                    Output::Location(_) | Output::Position { .. } | Output::PointSize | Output::FragDepth,
                    _,
                ) => {}
            }
        }
        for mode in &entry.modes {
            match mode {
                Mode::MaximalReconvergence | Mode::SubgroupUniformControlFlow => {
                    if let Some(&first) = self.first_uses.get(&Feature::Subgroups) {
                        self.add(Feature::Reconvergence, first);
                    }
                }
                Mode::PostDepthCoverage => self.add(Feature::PostDepthCoverage, span),
                Mode::FullQuads | Mode::QuadDerivatives => self.add(Feature::QuadControl, span),
                Mode::DerivativeGroups(_) => self.add(Feature::ComputeDerivatives, span),
                // Passes have seen to these, or they are within GLSL's accuracy.
                Mode::SampleShading | Mode::InvariantBuiltins | Mode::Merged(_) | Mode::RoundToEven(_) => {}
                Mode::PreserveSpecials(_) | Mode::PreserveSubnormals(_) | Mode::FlushSubnormals(_) => {}
            }
        }
    }

    fn varying(&mut self, location: Location, ty: Type, is_interpolated: bool, span: Span) {
        self.ty(ty, span);
        self.add_if(ty.scalar().is_some_and(|scalar| scalar.bits() == 64), Feature::WideVaryings, span);
        self.add_if(location.blend_source.is_some(), Feature::DualSourceBlending, span);
        if is_interpolated {
            self.add_if(location.interpolation == Interpolation::Linear, Feature::LinearInterpolation, span);
            self.add_if(location.sampling == Sampling::Sample, Feature::SampleShading, span);
        }
    }

    fn inst(&mut self, body: &Body, inst: &Inst, span: Span) {
        for &value in &inst.args {
            self.ty(self.module.type_of(body, value), span);
            value.as_global().into_iter().for_each(|id| self.global(id, span));
        }
        inst.results.iter().for_each(|&result| self.ty(body[result].ty, span));
        let Some(op) = inst.op() else { return };
        let last = inst.args.last().map(|&arg| self.module.type_of(body, arg));
        let result = inst.result().map(|result| body[result].ty);
        let is_wide_integer =
            matches!(result.or(last).and_then(Type::scalar), Some(Scalar::I64 | Scalar::U64));
        if let Some(feature) = subgroup_feature(op) {
            self.add(Feature::Subgroups, span);
            self.add(feature, span);
            self.add_if(is_wide_integer, Feature::WideSubgroupValues, span);
        }
        match op {
            Op::Texture(op) => {
                let ty = self.module.type_of(body, inst.args[0]);
                let args = TextureArgs::decode(op, self.module.types.kind(ty), &inst.args).expect("verified");
                self.texture_op(op, self.module.types.as_texture(ty).expect("a texture"), &args, span);
            }
            Op::Atomic(..) => {
                let is_wide = is_wide_integer || result.or(last) == Some(Scalar::F64.ty());
                self.add_if(is_wide, Feature::WideAtomics, span)
            }
            Op::Barrier(_) => self.add(Feature::Fences, span),
            Op::Print(_) => self.add(Feature::NativePrint, span),
            Op::Derivative(_, precision) => {
                self.add_if(precision != Precision::Any, Feature::DerivativeControl, span)
            }
            Op::Pack2x16Float | Op::Unpack2x16Float => self.add(Feature::HalfPacking, span),
            Op::Builtin(Builtin::SampleIndex | Builtin::SamplePosition) => {
                self.add(Feature::SampleShading, span)
            }
            Op::Builtin(Builtin::Layer | Builtin::ViewportIndex) => self.add(Feature::LayerInput, span),
            Op::Builtin(Builtin::FullyCovered) => self.add(Feature::FullCoverage, span),
            Op::IsHelper => self.add(Feature::HelperInvocations, span),
            Op::Interpolate(..) => self.add(Feature::Interpolation, span),
            Op::PlaneDistance(Planes::Clip, _) => self.add(Feature::ClipDistances, span),
            Op::PlaneDistance(Planes::Cull, _) => self.add(Feature::CullDistances, span),
            Op::Clock(Scope::Subgroup) => self.add(Feature::SubgroupClock, span),
            Op::Clock(_) => self.add(Feature::DeviceClock, span),
            Op::Builtin(Builtin::SampleMask) => self.add(Feature::SampleMask, span),
            Op::Builtin(Builtin::PrimitiveIndex) => self.add(Feature::PrimitiveIndex, span),
            Op::Builtin(Builtin::ViewIndex) => self.add(Feature::ViewIndex, span),
            _ => {}
        }
    }

    fn global(&mut self, id: GlobalId, span: Span) {
        let global = &self.module.globals[id];
        match (global.space, self.module.types.as_texture(global.ty)) {
            _ if global.role == Role::PrintBuffer => self.add(Feature::Print, span),
            (Space::Storage(_), _) => self.add(Feature::StorageBuffers, span),
            (Space::Workgroup, _) => {
                self.add_if(global.qualifiers.volatile, Feature::VolatileSharedMemory, span)
            }
            (_, Some(texture)) if texture.is_storage() => self.image(id, texture, span),
            _ => {}
        }
    }

    fn image(&mut self, id: GlobalId, texture: Texture, span: Span) {
        use TexelFormat::*;
        let (is_read, is_written) = (self.images.is_read(id), self.images.is_written(id));
        self.add(Feature::Images, span);
        self.add_if(texture.multisampled, Feature::MultisampledImages, span);
        match texture.format() {
            Some(R32Float | R32Sint | R32Uint) => {}

            Some(Rgba8Unorm | Bgra8Unorm | Rgba8Snorm | Rgba16Float | Rgba32Float)
            | Some(Rgba8Sint | Rgba16Sint | Rgba32Sint | Rgba8Uint | Rgba16Uint | Rgba32Uint) => {
                self.add_if(is_read && is_written, Feature::ReadWriteImages, span);
            }
            format => {
                self.add(Feature::ManyImageFormats, span);
                self.add_if(is_read && format.is_none(), Feature::UnformattedReads, span);
            }
        }
    }

    fn ty(&mut self, ty: Type, span: Span) {
        if !self.seen.insert(ty) {
            return;
        }
        let types = &self.module.types;
        match types.kind(ty) {
            TypeKind::Scalar(scalar)
            | TypeKind::Vector(scalar, _)
            | TypeKind::Matrix(kiln_ir::Matrix { scalar, .. }) => {
                self.add_if(scalar == Scalar::F16, Feature::Float16, span);
                self.add_if(scalar == Scalar::F64, Feature::Float64, span);
                self.add_if(matches!(scalar, Scalar::I64 | Scalar::U64), Feature::Int64, span);
            }
            TypeKind::Array { element, .. } => {
                self.add_if(
                    matches!(types.kind(element), TypeKind::Array { .. }),
                    Feature::NestedArrays,
                    span,
                );
                self.ty(element, span);
            }
            TypeKind::Struct(id) => types[id].members.iter().for_each(|member| self.ty(member.ty, span)),
            TypeKind::Pointer(_, pointee) => self.ty(pointee, span),
            TypeKind::Texture(texture) | TypeKind::CombinedSampler(texture) => self.texture(texture, span),
            TypeKind::Sampler { .. } | TypeKind::CoopMatrix(_) => {}
        }
    }

    fn texture(&mut self, Texture { dimension, class, arrayed, multisampled, .. }: Texture, span: Span) {
        self.add_if(dimension == Dimension::D1, Feature::Textures1D, span);
        self.add_if(dimension == Dimension::Buffer, Feature::TexelBuffers, span);
        self.add_if(dimension == Dimension::Cube && arrayed, Feature::CubeArrays, span);
        self.add_if(multisampled, Feature::Multisampled, span);
        self.add_if(multisampled && arrayed, Feature::MultisampledArrays, span);
        let is_odd = dimension == Dimension::D3 && (arrayed || class == TextureClass::Depth)
            || multisampled && dimension != Dimension::D2;
        self.add_if(is_odd, Feature::OddTextures, span);
    }

    fn texture_op(&mut self, op: TextureOp, texture: Texture, args: &TextureArgs, span: Span) {
        let is_cube = texture.dimension == Dimension::Cube;
        self.add_if(!has_usual_offset(self.module, args), Feature::FarOffsets, span);
        self.add_if(args.least_level.is_some(), Feature::LeastLevels, span);
        match op {
            TextureOp::Sample { compare: true, level, .. } if is_cube => match (level, texture.arrayed) {
                (SampleLevel::Exact, _) | (SampleLevel::Bias, true) => {
                    self.add(Feature::CubeShadowLevels, span)
                }
                (SampleLevel::Gradient, true) => self.add(Feature::CubeArrayShadowGradients, span),
                _ => {}
            },
            TextureOp::Gather { .. } => self.add(Feature::Gather, span),
            TextureOp::Lod { .. } => self.add(Feature::LevelOfDetail, span),
            TextureOp::Fetch => self.add_if(is_cube && !texture.is_storage(), Feature::CubeFetch, span),
            TextureOp::Atomic { .. } => self.add(Feature::ImageAtomics, span),
            _ => {}
        }
    }
}

fn subgroup_feature(op: Op) -> Option<Feature> {
    use Builtin::{SubgroupCount, SubgroupIndex, SubgroupInvocationIndex, SubgroupSize};
    Some(match op {
        Op::Builtin(SubgroupSize | SubgroupInvocationIndex | SubgroupIndex | SubgroupCount)
        | Op::SubgroupElect => Feature::Subgroups,
        Op::Barrier(barrier) if barrier.scope == Scope::Subgroup => Feature::Subgroups,
        Op::SubgroupAll | Op::SubgroupAny => Feature::SubgroupVotes,
        Op::SubgroupBallot | Op::SubgroupBroadcast | Op::SubgroupBroadcastFirst => Feature::SubgroupBallots,
        Op::SubgroupCombine(..) => Feature::SubgroupArithmetic,
        Op::SubgroupShuffle | Op::SubgroupShuffleXor | Op::SubgroupCombineCluster(_) => {
            Feature::SubgroupShuffles
        }
        Op::SubgroupShuffleUp | Op::SubgroupShuffleDown => Feature::SubgroupShifts,
        Op::QuadBroadcast | Op::QuadSwapX | Op::QuadSwapY | Op::QuadSwapDiagonal => Feature::Quads,
        _ => return None,
    })
}

fn refusal(version: Version, feature: Feature) -> Diagnostic {
    let others =
        Version::ALL.into_iter().filter(|other| other.has(feature) || other.extension_for(feature).is_some());
    let others: Vec<&str> = others.map(Version::name).collect();
    let error = if others.is_empty() {
        Diagnostic::error(E0766, format!("GLSL has no {}", feature.name()))
    } else {
        Diagnostic::error(E0768, format!("GLSL {} has no {}", version.name(), feature.name()))
            .note(format!("`--glsl-version` has {} for that", others.join(", ")))
    };
    match feature {
        Feature::Print => error.help("`--print off` leaves them out"),
        Feature::NativePrint => error.help("use `--print buffer`"),
        Feature::Imports => error.help("link the definition with `klink`"),
        _ => error,
    }
}
