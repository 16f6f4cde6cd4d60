//! What WGSL cannot express. Each refusal names the feature and points at its first use.

use kiln_ir::codes::*;
use kiln_ir::{
    Binding, Body, Builtin, Diagnostic, DiagnosticCode, EntryPoint, Exit, FuncId, GlobalId, Length, Mode,
    Module, Op, Ordering, Output, PixelPoint, Role, Scalar, Space, Span, Stage, Texture, TextureArgs,
    TextureClass, TextureOp, Type, TypeKind, Value,
};
use kiln_passes::analysis::{Feature, first_uses};
use kiln_text::lower::handle_arrays::{MAX_SPLIT, can_split, is_handle_array};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::limits::{MAX_ELEMENTS, long_array};
use crate::lower::handle_arrays::{self, Arrays};
use crate::lower::textures;
use crate::uniformity::Uniformity;
use crate::{Dialect, Language, Options, needs_subgroups, translation};
use kiln_text::lower::interface::early_tests_matter;
use kiln_text::places::{bodies_reached_by, writes_resource};

const MAX_CLIP_DISTANCES: u32 = 8;

/// Needs: dead code is gone, since only what is used counts. `widened` has the places of the workgroup barriers
/// that were subgroup barriers.
pub fn refusals(module: &Module, options: &Options, arrays: Arrays, widened: &[Span]) -> Vec<Diagnostic> {
    let mut checker = Checker { module, options, arrays, errors: Vec::new(), seen: FxHashSet::default() };
    for (id, body) in module.bodies() {
        checker.function(id, body);
    }
    for (id, _, entry) in module.entry_points() {
        checker.entry(id, entry);
    }
    // The types of the first two are refused, and a pass sees to the third.
    let is_lacking =
        |feature| !matches!(feature, Feature::Addresses | Feature::BufferArrays | Feature::LeastLevels);
    for (feature, span) in first_uses(module).into_iter().filter(|&(feature, _)| is_lacking(feature)) {
        checker.refuse(Some(lacks(E0739, feature.name())), span);
    }
    let reconverges =
        |mode: &Mode| matches!(mode, Mode::MaximalReconvergence | Mode::SubgroupUniformControlFlow);
    let reconverging: Vec<FuncId> = module
        .entry_points()
        .filter(|(.., entry)| entry.modes.iter().any(reconverges))
        .map(|(id, ..)| id)
        .collect();
    if !reconverging.is_empty() || module.has_op(|op| matches!(op, Op::Barrier(_) | Op::WorkgroupUniformLoad))
    {
        let uniformity = Uniformity::new(module);
        checker.errors.extend(uniformity.barrier_error(widened));
        checker.errors.extend(uniformity.reconvergence_error(&module.callees_first(reconverging)));
    }
    checker.errors
}

/// Why a global cannot be declared. One that nothing uses is then left out.
pub fn undeclarable(module: &Module, options: &Options, arrays: Arrays, id: GlobalId) -> Option<Diagnostic> {
    let global = &module.globals[id];
    if is_handle_array(module, id) && !can_split(module, id) && !handle_arrays::is_kept(module, arrays, id) {
        let feature =
            format!("arrays of textures or samplers that are unbounded or longer than {}", MAX_SPLIT);
        let has_wgpu_form =
            options.dialect == Dialect::Standard && handle_arrays::is_binding_array(module, id);
        return Some(if has_wgpu_form { only_in_wgpu(E0734, &feature) } else { lacks(E0734, &feature) });
    }
    let ty =
        if global.space == Space::Handle { module.types.innermost_element(global.ty) } else { global.ty };
    unsupported_type(module, options, ty.pointer(global.space))
}

/// Fails if one entry point uses two resources on one binding, once Kiln has added and split resources.
pub fn binding_clash(module: &Module) -> Result<(), Diagnostic> {
    let clash = module.entry_points().find_map(|(id, _, entry)| {
        let mut used = module.globals_used_by(id);
        used.extend(&entry.static_uses);
        used.sort_unstable();
        used.dedup();
        let mut owners = FxHashMap::default();
        used.into_iter().map(|id| &module.globals[id]).find_map(|global| {
            let at @ Binding { set, binding } = global.binding?;
            let other = owners.insert(at, global)?;
            if other.qualifiers.view && global.qualifiers.view {
                let error = lacks(E0746, "views of one binding that are not all buffers of one kind")
                    .at(global.span)
                    .note_at(other.span, format!("`{}` has the binding of `{}`", other.name, global.name));
                return (!crate::lower::can_merge(other.space, global.space)).then_some(error);
            }
            let message = format!(
                "`{}` and `{}` would both be at set {set}, binding {binding}",
                other.name, global.name
            );
            let help = if global.space == Space::PushConstant || other.space == Space::PushConstant {
                "move Kiln's buffers with `--aux-binding`"
            } else if [global, other].iter().any(|it| matches!(it.role, Role::SamplerOf(_))) {
                "each element of an array takes a binding: move the samplers further with `--scheme offset:N`"
            } else {
                "each element of an array takes a binding: leave room, or use `--array-binding-step`"
            };
            let error = Diagnostic::error(E0746, message).at(global.span);
            Some(error.note_at(other.span, format!("`{}` is declared here", other.name)).help(help))
        })
    });
    clash.map_or(Ok(()), Err)
}

fn lacks(code: DiagnosticCode, feature: &str) -> Diagnostic {
    Diagnostic::error(code, format!("WGSL has no {feature}"))
}

fn only_in_wgpu(code: DiagnosticCode, feature: &str) -> Diagnostic {
    lacks(code, feature).help("wgpu on a native device takes `--dialect wgpu`")
}

/// Refuses `feature`, unless the output is for wgpu itself.
fn only_wgpu_has(code: DiagnosticCode, feature: Feature, options: &Options) -> Option<Diagnostic> {
    match options.translation {
        Some(language) => Some(translation::refuse(language, feature.name())),
        None => (options.dialect == Dialect::Standard).then(|| only_in_wgpu(code, feature.name())),
    }
}

fn unsupported_type(module: &Module, options: &Options, ty: Type) -> Option<Diagnostic> {
    let (contents, is_standard) = (module.types.contents(ty), options.dialect == Dialect::Standard);
    let (space, ty) = ty.as_pointer().unwrap_or((Space::Function, ty));
    match module.types.kind(ty) {
        _ if contents.has(Scalar::Address) => Some(lacks(E0753, "buffer addresses")),
        _ if contents.buffer_array => only_wgpu_has(E0734, Feature::BufferArrays, options),
        TypeKind::CombinedSampler(_) => {
            Some(lacks(E0730, "combined samplers").help("run `ksplit-samplers` first"))
        }
        _ if is_standard && contents.has(Scalar::F64) => Some(only_in_wgpu(E0731, "64-bit floats (f64)")),
        _ if options.translation == Some(Language::Msl) && contents.has(Scalar::F64) => {
            Some(translation::refuse(Language::Msl, "64-bit floats (f64)"))
        }
        _ if is_standard && (contents.has(Scalar::I64) || contents.has(Scalar::U64)) => {
            Some(only_in_wgpu(E0732, "64-bit integers (i64, u64)"))
        }

        // naga spreads one over three textures and a buffer that only wgpu knows how to fill.
        TypeKind::Texture(Texture { class: TextureClass::External, .. }) => {
            let error = translation::refuse(options.translation?, "external textures");
            Some(error.help("declare it as a `texture_2d<f32>`"))
        }

        TypeKind::Texture(texture) => {
            textures::unsupported_type(texture).map(|feature| lacks(E0733, feature))
        }
        TypeKind::Array { length: Length::Fixed(count), .. }
            if is_standard && count > MAX_ELEMENTS && !matches!(space, Space::Storage(_)) =>
        {
            Some(long_array())
        }
        _ => None,
    }
}

fn is_open_handle_array(module: &Module, pointer: Type) -> bool {
    let contents = module.types.contents(pointer);
    contents.handles && contents.runtime_array
}

struct Checker<'m> {
    module: &'m Module,
    options: &'m Options,
    arrays: Arrays,
    errors: Vec<Diagnostic>,
    seen: FxHashSet<String>,
}

impl Checker<'_> {
    fn refuse(&mut self, error: Option<Diagnostic>, span: Span) {
        if let Some(error) = error.filter(|error| self.seen.insert(error.message.clone())) {
            self.errors.push(error.at(span));
        }
    }

    fn function(&mut self, id: FuncId, body: &Body) {
        let (module, function) = (self.module, &self.module.functions[id]);
        let mut sound = FxHashSet::default();
        let mut check_type = |this: &mut Self, ty: Type, span: Span| {
            if ty.as_lanes().is_none_or(|(scalar, _)| scalar.bits() == 64) && sound.insert(ty) {
                this.refuse(unsupported_type(module, this.options, ty), span);
            }
        };
        body.walk(Body::ROOT, &mut |_, inst| {
            let span = inst.span.or(function.span);
            for value in inst.args.iter().copied().chain(inst.results.iter().map(|&result| result.into())) {
                match value {
                    Value::Global(id) => {
                        self.refuse(undeclarable(module, self.options, self.arrays, id), span)
                    }
                    _ => check_type(self, module.type_of(body, value), span),
                }
            }
            self.refuse(inst.op().and_then(|op| self.unsupported_op(body, op, &inst.args)), span);
        });
        function.params.iter().chain(&function.result).for_each(|&ty| check_type(self, ty, function.span));
    }

    fn unsupported_op(&self, body: &Body, op: Op, args: &[Value]) -> Option<Diagnostic> {
        let module = self.module;
        Some(match op {
            Op::Call(callee) if module.functions[callee].body.is_none() => {
                let message =
                    format!("`{}` is not defined, and WGSL cannot import it", module.functions[callee].name);
                Diagnostic::error(E0736, message).help("join the module that defines it with `klink`")
            }
            Op::ArrayLength
                if self.arrays == Arrays::Kept
                    && is_open_handle_array(module, module.type_of(body, args[0])) =>
            {
                lacks(E0734, "length for an unbounded array of textures or samplers")
            }
            Op::Print(_) => lacks(E0737, "native print").help("use `--print buffer` or `--print off`"),
            Op::Atomic(_, ordering) if ordering != Ordering::Relaxed => {
                lacks(E0738, "atomics that acquire or release")
            }
            Op::Atomic(..) if module.type_of(body, args[0]).as_pointer()?.1 == Scalar::F64.ty() => {
                lacks(E0738, "atomics on `f64`")
            }
            Op::Interpolate(_, PixelPoint::Offset) => {
                lacks(E0739, "interpolation at an offset, where the input is not given at the pixel's centre")
            }
            Op::Interpolate(_, PixelPoint::Centroid) => {
                lacks(E0739, "interpolation at the centroid, but of an input that is declared so")
                    .help("declare the input `centroid`")
            }
            Op::Interpolate(_, PixelPoint::Sample) => lacks(E0739, "interpolation at a chosen sample"),
            Op::Texture(TextureOp::Lod { clamped: true }) => {
                lacks(E0740, "query for the level that a sampler reads")
                    .help("take the level of detail, which is `.y` of `textureQueryLod`, and clamp it")
            }
            Op::Builtin(Builtin::PointCoord) => lacks(E0739, "point coordinate"),
            Op::Builtin(Builtin::ViewIndex) if self.options.dialect == Dialect::Standard => {
                only_in_wgpu(E0739, "view index")
            }
            Op::Texture(op) => {
                let ty = module.type_of(body, args[0]);
                let named = TextureArgs::decode(op, module.types.kind(ty), args)?;
                lacks(E0740, textures::unsupported_op(module, module.types.as_texture(ty)?, op, &named)?)
            }
            _ => return None,
        })
    }

    fn entry(&mut self, id: FuncId, entry: &EntryPoint) {
        let (module, function) = (self.module, &self.module.functions[id]);
        let members =
            function.result.and_then(|ty| module.types.as_struct(ty)).map_or(&[][..], |s| &s.members);
        let mut varyings = function.params.iter().copied().chain(members.iter().map(|member| member.ty));
        if varyings.any(|ty| {
            [Scalar::F64, Scalar::I64, Scalar::U64].iter().any(|&s| module.types.contents(ty).has(s))
        }) {
            self.refuse(Some(lacks(E0741, "64-bit inputs or outputs")), function.span);
        }
        for (index, (output, member)) in entry.outputs.iter().zip(members).enumerate() {
            let feature = match output {
                Output::PointSize if !self.always_returns(id, index, 1.0) => "point size but 1",
                Output::CullDistances if !self.always_returns(id, index, 0.0) => "cull distances",
                Output::ClipDistances if module.types.part_count(member.ty) > Some(MAX_CLIP_DISTANCES) => {
                    "more than 8 clip distances"
                }
                _ => continue,
            };
            self.refuse(
                Some(lacks(E0742, feature).note(format!("`{}` sets `{}`", function.name, member.name))),
                function.span,
            );
        }
        if entry.early_fragment_tests
            && self.options.dialect == Dialect::Standard
            && early_tests_matter(module, id)
        {
            let error = only_in_wgpu(E0743, "early fragment tests");
            self.refuse(
                Some(error.note("they matter here, since the stage discards, stores or sets depth")),
                function.span,
            );
        }
        if entry.subgroup_size.is_some() && self.options.dialect != Dialect::Standard {
            self.refuse(Some(Diagnostic::error(E0743, "wgpu has no `@subgroup_size`")), function.span);
        }
        for body in bodies_reached_by(module, id).filter(|_| entry.stage == Stage::Vertex) {
            body.walk(Body::ROOT, &mut |_, inst| {
                if writes_resource(module, body, inst) {
                    self.refuse(
                        Some(lacks(E0744, "writes to storage in a vertex stage")),
                        inst.span.or(function.span),
                    );
                }
                if self.options.dialect == Dialect::Standard && inst.op().is_some_and(needs_subgroups) {
                    let error = only_in_wgpu(E0744, "subgroups in a vertex stage");
                    self.refuse(Some(error), inst.span.or(function.span));
                }
            });
        }
    }

    /// Whether an output is always `number`, or never set, and so can be left out.
    fn always_returns(&self, id: FuncId, index: usize, number: f64) -> bool {
        let Some(body) = &self.module.functions[id].body else { return true };
        let is_right = |value: Value| {
            self.module.is_zero(value) || self.module.as_bits(value) == Some(Scalar::F32.encode(number))
        };
        let mut always = true;
        body.walk_regions(Body::ROOT, &mut |_, region| {
            let Exit::Return(Some(result)) = region.exit else { return };
            always &= match (result.as_const().map(|id| &self.module.constants[id].kind), body.def_op(result))
            {
                (Some(kiln_ir::ConstantKind::Parts(parts)), _) => is_right(parts[index].into()),
                (_, Some((Op::Construct, parts))) => is_right(parts[index]),
                (constant, _) => constant.is_some(),
            };
        });
        always
    }
}
