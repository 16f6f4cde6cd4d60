//! Generates a compute program from a seed: well typed, free of races, and sure to end.
//!
//! One seed gives the same program in NZSL, WGSL and GLSL. Its results are exact on every device:
//!
//! - every float is a small integer, so that neither fusing nor reordering can round, but where `rounding.rs`
//!   forbids both;
//! - an invocation writes only its own places, unless barriers stand on both sides;
//! - what shared atomics and subgroups compute is seen only in ways that order and subgroup size cannot change.

mod cooperation;
mod data;
mod declarations;
mod expressions;
mod features;
mod functions;
mod gradients;
mod grid;
mod loops;
mod memory;
mod merging;
mod module;
mod numbers;
mod overrides;
mod places;
mod plan;
mod rounding;
mod site;
mod spelling;
mod statements;
mod strays;
mod textures;
mod tiles;
mod types;

use std::collections::{BTreeMap, BTreeSet};

pub use data::TABLES_BINDING;
pub use declarations::BUFFERS;
pub use features::Feature;
pub use gradients::{Form, GradientPlan, PARAMETER};
pub use grid::{GRID_BUFFERS, Grid};
pub use merging::Merging;
use overrides::Moment;
pub use overrides::Override;
pub use plan::{Layout, Plan};
use site::Site;
pub use site::{Edit, SiteId};
pub use textures::{Texture, Textures};
pub use tiles::Expectation;
use types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Nzsl,
    Wgsl,
    Glsl,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Language::Nzsl => "nzsl",
            Language::Wgsl => "wgsl",
            Language::Glsl => "comp",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Family {
    /// Programs that use all of a language
    General,
    /// Short kernels over a grid, on which the passes for speed work
    Grid,
    /// Loads and stores that name the same parts of one array in different ways
    Memory,
    /// Narrow scalars, views, addresses and atomic texels; only in NZSL
    Data,
    /// Tiles of any shapes, with known results; only in NZSL
    Tiles,
    /// Differentiable programs; only in NZSL and WGSL
    Gradients,
}

impl Family {
    pub fn has(self, language: Language) -> bool {
        match self {
            Family::Data | Family::Tiles => language == Language::Nzsl,
            Family::Gradients => language != Language::Glsl,
            _ => true,
        }
    }
}

/// Names one program.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub seed: u64,
    pub family: Family,
    pub language: Language,
    pub edits: BTreeMap<SiteId, Edit>,
}

pub struct Program {
    pub text: String,
    pub plan: Plan,
    /// The statements and then the expressions that an edit can simplify, each before its children.
    pub sites: Vec<SiteId>,
    pub features: BTreeSet<Feature>,
    /// The overrides that must be given their values.
    pub settings: Vec<Override>,
    /// For a kernel over a grid, the elements of each run-time array.
    pub lengths: BTreeMap<&'static str, u32>,
    /// For a program with tiles, its buffers by binding.
    pub expectations: Vec<Expectation>,
    /// For a differentiable program, in place of `features`.
    pub forms: BTreeSet<Form>,
}

impl Program {
    /// Whether it has one meaning only under `--bounds safe`.
    pub fn needs_guards(&self) -> bool {
        self.features.contains(&Feature::Strays) || self.features.contains(&Feature::StrayTexels)
    }
}

impl Recipe {
    /// The seed, and the family unless it is the general one.
    pub fn name(&self) -> String {
        match self.family {
            Family::General => self.seed.to_string(),
            Family::Grid => format!("grid{}", self.seed),
            Family::Memory => format!("memory{}", self.seed),
            Family::Data => format!("data{}", self.seed),
            Family::Tiles => format!("tiles{}", self.seed),
            Family::Gradients => format!("gradients{}", self.seed),
        }
    }

    pub fn generate(&self) -> Program {
        let mut root = Site::new(self.seed);
        if self.family == Family::Gradients {
            root = root.child_at(self.language as u64);
        }
        let plan = match self.family {
            Family::General => Plan::new(&mut root.child()),
            Family::Grid => Plan::over_grid(&mut root.child()),
            Family::Memory => Plan::around_array(&mut root.child()),
            Family::Data => Plan::on_data(&mut root.child()),
            Family::Tiles => Plan::with_tiles(&mut root.child()),
            Family::Gradients => Plan::differentiable(&mut root.child()),
        };
        let mut generator = Generator {
            language: self.language,
            plan: &plan,
            edits: &self.edits,
            statements: Vec::new(),
            expressions: Vec::new(),
            variables: Vec::new(),
            names: 0,
            functions: Vec::new(),
            function_sites: root.child(),
        };
        let mut expectations = Vec::new();
        let mut forms = BTreeSet::new();
        let (text, lengths) = match (&plan.grid, &plan.data) {
            _ if let Some(tiles) = &plan.tiles => {
                let text;
                (text, expectations) = tiles::module(&mut generator, tiles, root.child());
                (text, BTreeMap::new())
            }
            _ if let Some(plan) = &plan.gradients => {
                let text;
                (text, forms) = gradients::module(&mut generator, plan, root.child());
                (text, BTreeMap::new())
            }
            (Some(grid), _) => grid::module(&mut generator, grid, root.child()),
            (_, Some(data)) => (data::module(&mut generator, data, root.child()), BTreeMap::new()),
            _ => (generator.module(self.family, root.child()), BTreeMap::new()),
        };
        let sites = [generator.statements, generator.expressions].concat();
        let features = Feature::all_in(&text, self.language, &plan);
        let set = plan.overrides.as_ref().filter(|overrides| overrides.moment != Moment::Default);
        let settings = set.map(|overrides| overrides.used_by(&text)).unwrap_or_default();
        Program { text, plan, sites, features, settings, lengths, expectations, forms }
    }
}

/// Something that code can name. `me` and `hash` are in every function: the invocation's number, and what
/// it has observed so far.
#[derive(Clone)]
struct Variable<T = Type> {
    id: SiteId,
    text: String,
    ty: T,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    ReadOnly,
    Local,
    /// This invocation's own, but outside function memory.
    Owned,
}

/// What may stand at some place in a function.
#[derive(Clone)]
struct Context {
    /// How many more levels may nest.
    depth: u32,
    loops: u32,
    /// The text that leaves the innermost loop, where that is allowed.
    leave_loop: Option<String>,
    may_return: bool,
    /// False in a texel's coordinates, which would otherwise nest without end.
    may_fetch: bool,
    /// The whole workgroup gets here together.
    is_uniform: bool,
    /// Whether anything but the function's own variables may change.
    has_effects: bool,
    /// The functions below this number may be called.
    callable: u32,
    /// `None` in the entry point.
    result: Option<Type>,
}

struct Generator<'a> {
    language: Language,
    plan: &'a Plan,
    edits: &'a BTreeMap<SiteId, Edit>,
    statements: Vec<SiteId>,
    expressions: Vec<SiteId>,
    /// Those in scope.
    variables: Vec<Variable>,
    names: u32,
    /// The name and text of each function that is called, callees first.
    functions: Vec<(String, String)>,
    function_sites: Site,
}

impl Generator<'_> {
    fn fresh_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Brings a variable into scope.
    fn know(&mut self, id: SiteId, text: &str, ty: Type, kind: Kind) {
        self.variables.push(Variable { id, text: text.into(), ty, kind });
    }

    /// Declares a new variable, which stays in scope.
    fn declare(&mut self, site: &Site, ty: Type, kind: Kind, value: Option<&str>) -> String {
        let name = self.fresh_name("v");
        let keyword = self.by_language("let ", if kind == Kind::Local { "var " } else { "let " }, "");
        // In a loop, a GLSL variable without a value keeps that of the last trip.
        let zero = (value.is_none() && self.is_glsl()).then(|| self.zero(&ty));
        let value = value.or(zero.as_deref()).map(|value| format!(" = {value}")).unwrap_or_default();
        let line = format!("{keyword}{}{value};\n", self.typed(&name, &ty));
        self.know(site.id, &name, ty, kind);
        line
    }

    /// Runs `fill`, whose variables then go out of scope.
    fn scoped(&mut self, fill: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.variables.len();
        let text = fill(self);
        self.variables.truncate(outer);
        text
    }

    /// Defines a function at its first use, and gives its name back.
    fn define(&mut self, name: String, text: impl FnOnce(&mut Self, &str) -> String) -> String {
        if self.functions.iter().all(|(known, _)| *known != name) {
            let text = text(self, &name);
            self.functions.push((name.clone(), text));
        }
        name
    }
}
