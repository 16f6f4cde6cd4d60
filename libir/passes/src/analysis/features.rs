//! What only some targets have, and where a module first uses each.

use kiln_ir::{Body, Builtin, Inst, Mode, Module, Op, Output, Span, TextureOp};

/// Something that a target has in full, or refuses by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Addresses,
    /// Those that [`split_buffer_arrays`](crate::lower::split_buffer_arrays) leaves.
    BufferArrays,
    Clocks,
    ComputeDerivatives,
    FullCoverage,
    HelperInvocations,
    Layers,
    LeastLevels,
    PlaneDistances,
    PostDepthCoverage,
    QuadControl,
    SamplePositions,
    Viewports,
}

impl Feature {
    /// As it follows "has no" in a message.
    pub fn name(self) -> &'static str {
        match self {
            Feature::Addresses => "buffer addresses",
            Feature::BufferArrays => "arrays of buffers that are unbounded or longer than 1000",
            Feature::Clocks => "shader clocks",
            Feature::ComputeDerivatives => "derivatives in a compute stage",
            Feature::FullCoverage => "test for a fully covered pixel",
            Feature::HelperInvocations => "test for a helper invocation",
            Feature::Layers => "layer that a vertex stage picks",
            Feature::LeastLevels => "samples with a least level of detail",
            Feature::PlaneDistances => "clip or cull distances as inputs",
            Feature::PostDepthCoverage => "sample mask after the depth test",
            Feature::QuadControl => "modes that control quads",
            Feature::SamplePositions => "sample positions",
            Feature::Viewports => "viewport that a vertex stage picks",
        }
    }

    fn of(module: &Module, body: &Body, inst: &Inst) -> Option<Feature> {
        Some(match inst.op()? {
            Op::Index if module.types.contents(module.type_of(body, inst.args[0])).buffer_array => {
                Feature::BufferArrays
            }
            Op::Dereference(_) => Feature::Addresses,
            Op::Clock(_) => Feature::Clocks,
            Op::IsHelper => Feature::HelperInvocations,
            Op::PlaneDistance(..) => Feature::PlaneDistances,
            Op::Texture(TextureOp::Sample { least_level: true, .. }) => Feature::LeastLevels,
            Op::Builtin(Builtin::FullyCovered) => Feature::FullCoverage,
            Op::Builtin(Builtin::Layer) => Feature::Layers,
            Op::Builtin(Builtin::SamplePosition) => Feature::SamplePositions,
            Op::Builtin(Builtin::ViewportIndex) => Feature::Viewports,
            _ => return None,
        })
    }
}

/// Each feature that the code uses, with the first instruction or entry point that does.
pub fn first_uses(module: &Module) -> Vec<(Feature, Span)> {
    let mut uses = Vec::new();
    let mut note = |feature: Option<Feature>, span| {
        if let Some(feature) = feature.filter(|&new| uses.iter().all(|&(known, _)| known != new)) {
            uses.push((feature, span));
        }
    };
    for (_, function, entry) in module.entry_points() {
        for mode in &entry.modes {
            let feature = match mode {
                Mode::DerivativeGroups(_) => Some(Feature::ComputeDerivatives),
                Mode::PostDepthCoverage => Some(Feature::PostDepthCoverage),
                Mode::FullQuads | Mode::QuadDerivatives => Some(Feature::QuadControl),
                _ => None,
            };
            note(feature, function.span);
        }
        note(entry.outputs.contains(&Output::Layer).then_some(Feature::Layers), function.span);
        note(entry.outputs.contains(&Output::ViewportIndex).then_some(Feature::Viewports), function.span);
    }
    for (func, body) in module.bodies() {
        let outer = module.functions[func].span;
        body.walk(Body::ROOT, &mut |_, inst| note(Feature::of(module, body, inst), inst.span.or(outer)));
    }
    uses
}
