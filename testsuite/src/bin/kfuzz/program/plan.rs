//! What a seed decides for the whole program: its launch, its buffers and the features that it may use.

use super::data::DataPlan;
use kiln_ir::Scalar;

use super::gradients::GradientPlan;
use super::grid::Grid;
use super::memory::{ELEMENTS, element_types};
use super::merging::Merging;
use super::overrides::{Moment, Overrides};
use super::site::Site;
use super::textures::Textures;
use super::tiles::{self, TilePlan};
use super::types::{Struct, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Std430,
    /// WGSL has neither this nor `Scalar`, and pads members with attributes in their place.
    Std140,
    Scalar,
}

impl Layout {
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub struct Plan {
    pub workgroup: [u32; 2],
    pub workgroups: u32,
    /// `config.count`: the invocations from here on stop at once, if the kernel streams.
    pub count: u32,
    /// A short kernel over many elements, with no cooperation: the kind whose invocations a back end merges.
    pub streams: bool,
    /// How many words of `dst` each invocation owns: a power of two.
    pub slots: u32,
    /// Whether those are neighbours, as vectors are made of, or lie a whole launch apart.
    pub slots_adjoin: bool,
    pub layout: Layout,
    pub(super) structs: Vec<Type>,
    pub has_64_bits: bool,
    pub(super) has_f16: bool,
    pub(super) has_subgroups: bool,
    pub(super) has_print: bool,
    pub(super) has_strays: bool,
    pub has_rounding: bool,
    /// Whether `state` is in workgroup memory even where the language has private globals.
    pub(super) shares_state: bool,
    pub textures: Option<Textures>,
    pub overrides: Option<Overrides>,
    pub merging: Merging,
    /// A kernel over a grid follows this, and of the other fields only `merging`.
    pub grid: Option<Grid>,
    /// Likewise, and the launch.
    pub data: Option<DataPlan>,
    pub tiles: Option<TilePlan>,
    /// A differentiable program follows only this.
    pub gradients: Option<GradientPlan>,
}

impl Plan {
    /// The elements of `table`.
    pub const TABLE: u32 = 3;

    pub(super) fn new(site: &mut Site) -> Plan {
        let streams = site.chance(30);
        let workgroup = if streams {
            [site.pick(&[16, 32, 64, 64, 128]), 1]
        } else {
            site.pick(&[[4, 1], [8, 1], [8, 1], [4, 2], [6, 1], [16, 1], [32, 1], [8, 8]])
        };
        let workgroups = if workgroup[0] * workgroup[1] <= 8 || streams { site.number(1..=3) } else { 1 };
        let mut structs = Vec::new();
        for number in 0..site.number(1..=3) {
            let mut members: Vec<Type> =
                (0..site.number(1..=4)).map(|_| Type::storable(site, &structs, 1)).collect();
            if streams && site.chance(60) {
                members = vec![
                    Type::Lanes(site.pick(&[Scalar::F32, Scalar::U32]), site.pick(&[1, 1, 2, 4]));
                    members.len()
                ];
            }
            structs.push(Type::Struct(Struct { name: format!("Record{number}"), members }.into()));
        }
        let invocations = workgroup[0] * workgroup[1] * workgroups;
        let overrides = site.chance(35).then(|| Overrides::new(site, workgroup[0]));
        // Code that is compiled apart from its launch has no print buffer.
        let may_print = overrides.as_ref().is_none_or(|overrides| overrides.moment != Moment::Pipeline);
        Plan {
            workgroup,
            workgroups,
            count: invocations - site.number(0..=3),
            streams,
            slots: if streams { site.pick(&[1, 1, 2, 4]) } else { site.pick(&[4, 8]) },
            slots_adjoin: site.chance(50),
            layout: site.pick(&[Layout::Std430, Layout::Std430, Layout::Std140, Layout::Scalar]),
            structs,
            has_64_bits: site.chance(15),
            has_f16: site.chance(10),
            has_subgroups: !streams && site.chance(35),
            has_print: site.chance(8) && may_print,
            has_strays: site.chance(30),
            has_rounding: site.chance(35),
            shares_state: site.chance(40),
            textures: site.chance(30).then(|| Textures::new(site, invocations)),
            overrides,
            merging: Merging::new(site, workgroup[0] * workgroup[1], [invocations, workgroup[1], 1]),
            grid: None,
            data: None,
            tiles: None,
            gradients: None,
        }
    }

    pub(super) fn over_grid(site: &mut Site) -> Plan {
        let grid = Grid::new(site);
        let launch = std::array::from_fn(|axis| grid.workgroup[axis] * grid.workgroups[axis]);
        Plan {
            merging: Merging::new(site, grid.workgroup_size(), launch),
            grid: Some(grid),
            has_64_bits: false,
            textures: None,
            overrides: None,
            ..Plan::new(site)
        }
    }

    pub(super) fn around_array(site: &mut Site) -> Plan {
        Plan {
            workgroup: [ELEMENTS, 1],
            workgroups: 1,
            count: 1,
            slots: 1,
            layout: Layout::Std430,
            structs: element_types(site),
            merging: Merging::UNASKED,
            has_64_bits: false,
            textures: None,
            overrides: None,
            ..Plan::new(site)
        }
    }

    pub(super) fn on_data(site: &mut Site) -> Plan {
        let data = DataPlan::new(site);
        Plan {
            workgroup: [data.invocations, 1],
            workgroups: 1,
            slots: 1,
            merging: Merging::new(site, data.invocations, [data.invocations, 1, 1]),
            data: Some(data),
            has_64_bits: false,
            textures: None,
            overrides: None,
            ..Plan::new(site)
        }
    }

    pub(super) fn with_tiles(site: &mut Site) -> Plan {
        let tiles = TilePlan::new(site);
        Plan {
            workgroup: tiles.workgroup,
            workgroups: tiles::WORKGROUPS,
            merging: Merging::UNASKED,
            tiles: Some(tiles),
            has_64_bits: false,
            has_strays: false,
            has_rounding: false,
            textures: None,
            overrides: None,
            ..Plan::new(site)
        }
    }

    pub(super) fn differentiable(site: &mut Site) -> Plan {
        Plan { gradients: Some(GradientPlan::new(site)), textures: None, overrides: None, ..Plan::new(site) }
    }

    /// The workgroups along each axis.
    pub fn launch(&self) -> [u32; 3] {
        self.grid.as_ref().map_or([self.workgroups, 1, 1], |grid| grid.workgroups)
    }

    pub fn workgroup_size(&self) -> u32 {
        self.workgroup[0] * self.workgroup[1]
    }

    pub fn invocations(&self) -> u32 {
        self.workgroup_size() * self.workgroups
    }

    /// The words of `src`: enough for `me * 4 + 63`, and no multiple of anything.
    pub fn source_words(&self) -> u32 {
        self.invocations() * 4 + 67
    }

    /// The type of each invocation's global variable.
    pub(super) fn state() -> Type {
        Type::Array(Type::U32.into(), 2)
    }

    /// The type of `records` and `table`.
    pub(super) fn record(&self) -> Type {
        self.structs[self.structs.len() - 1].clone()
    }
}
