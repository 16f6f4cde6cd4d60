//! What a program turned out to have, so that a run can say what it has covered.

use std::collections::BTreeSet;

use super::overrides::Moment;
use super::{Language, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Strays,
    Textures,
    StrayTexels,
    Precise,
    CompensatedSums,
    Overrides,
    OverridesFromHost,
    Glsl,
    Grid,
    Warps,
    Views,
    Addresses,
    BufferArrays,
    AtomicTexels,
    HalfWordAtomics,
    Clusters,
    MatrixElements,
}

impl Feature {
    pub const ALL: [Feature; 17] = {
        use Feature::*;
        [
            Strays,
            Textures,
            StrayTexels,
            Precise,
            CompensatedSums,
            Overrides,
            OverridesFromHost,
            Glsl,
            Grid,
            Warps,
            Views,
            Addresses,
            BufferArrays,
            AtomicTexels,
            HalfWordAtomics,
            Clusters,
            MatrixElements,
        ]
    };

    pub fn description(self) -> &'static str {
        match self {
            Feature::Strays => "stray indices",
            Feature::Textures => "textures",
            Feature::StrayTexels => "coordinates that may be outside",
            Feature::Precise => "precise arithmetic",
            Feature::CompensatedSums => "compensated sums",
            Feature::Overrides => "overrides or options",
            Feature::OverridesFromHost => "overrides left to the host",
            Feature::Glsl => "GLSL as their language",
            Feature::Grid => "a kernel over a grid",
            Feature::Warps => "results that need subgroups of 32",
            Feature::Views => "views of a buffer",
            Feature::Addresses => "addresses",
            Feature::BufferArrays => "an array of buffers",
            Feature::AtomicTexels => "atomics on texels",
            Feature::HalfWordAtomics => "atomics of 16 bits",
            Feature::Clusters => "clusters",
            Feature::MatrixElements => "elements of a cooperative matrix",
        }
    }

    /// The plan only allows a feature. The names in the text show which it has.
    pub(super) fn all_in(text: &str, language: Language, plan: &Plan) -> BTreeSet<Feature> {
        let textures = plan.textures.as_ref().filter(|_| text.contains("picture") || text.contains("canvas"));
        let overrides = plan.overrides.as_ref().filter(|overrides| !overrides.used_by(text).is_empty());
        let is_present = |feature: &Feature| match feature {
            Feature::Strays => text.contains("stray") || plan.grid.as_ref().is_some_and(|grid| grid.strays),
            Feature::Textures => textures.is_some(),
            Feature::StrayTexels => textures.is_some_and(|textures| textures.strays),
            Feature::Precise => text.contains("precise"),
            Feature::CompensatedSums => text.contains("compensated"),
            Feature::Overrides => overrides.is_some(),
            Feature::OverridesFromHost => {
                language != Language::Nzsl
                    && overrides.is_some_and(|overrides| overrides.moment == Moment::Pipeline)
            }
            Feature::Glsl => language == Language::Glsl,
            Feature::Grid => plan.grid.is_some(),
            Feature::Warps => text.contains("of_warp"),
            Feature::Views => plan.data.is_some() && text.contains("view("),
            Feature::Addresses => plan.data.is_some() && text.contains("base"),
            Feature::BufferArrays => plan.data.is_some() && text.contains("tables"),
            Feature::AtomicTexels => plan.data.is_some() && text.contains("canvas.Atomic"),
            Feature::HalfWordAtomics => plan.data.is_some() && text.contains("totals."),
            Feature::Clusters => plan.data.is_some() && text.contains("subgroupClustered"),
            Feature::MatrixElements => plan.data.is_some() && text.contains("coopLoad"),
        };
        Feature::ALL.into_iter().filter(is_present).collect()
    }
}
