//! Differentiable programs, in NZSL and WGSL. The two languages get different programs from one seed.
//!
//! Their floats round, so results are compared within a tolerance, and must be well conditioned:
//!
//! - an expression takes values within about ±1 to such values, with slopes of about 1 or less;
//! - an assignment in a long loop moves its place only a little, so the first trips still matter at the end;
//! - each function adds what it computes to `total`, so no value is seen only through a long chain;
//! - kinks and thresholds are at odd numbers, which a value meets only by chance.

mod buffers;
mod cooperation;
mod expressions;
mod forms;
mod functions;
mod loops;
mod ownership;
mod plan;
mod statements;
mod types;

use std::collections::BTreeSet;

use self::cooperation::Tile;
pub use self::forms::Form;
pub use self::plan::GradientPlan;
use self::types::Type;
use super::site::{Site, SiteId};
use super::{Generator, Kind, Language};

/// The one parameter that a kernel in NZSL may have.
pub const PARAMETER: &str = "scale";

/// A value or a place that holds floats.
type Variable = super::Variable<Type>;

/// A `u32`. Every function has `me`, `local` and `group`, which number the invocation and its workgroup.
#[derive(Clone)]
struct Integer {
    id: SiteId,
    text: String,
    is_uniform: bool,
    is_mutable: bool,
}

/// What may stand at some place in a function, and what it may name.
#[derive(Clone)]
struct Context {
    /// How many more levels may nest.
    depth: u32,
    /// The most that the trips of further loops may multiply to.
    trips: u32,
    /// In a long loop, the share by which an assignment moves its place.
    rate: Option<f64>,
    /// The whole workgroup gets here together.
    is_uniform: bool,
    may_leave_loop: bool,
    may_return: bool,
    /// Whether anything but the function's own variables may change.
    has_effects: bool,
    /// The functions below this number may be called.
    callable: u32,
    /// `None` in the entry point.
    result: Option<Type>,
    variables: Vec<Variable>,
    integers: Vec<Integer>,
    /// Shared arrays that nothing around uses.
    free_tiles: Vec<Tile>,
    /// Those that all may read, each with how many elements are set.
    filled_tiles: Vec<(Tile, u32)>,
}

impl Context {
    fn new(result: Option<Type>) -> Context {
        let integer = |(text, id): (&str, SiteId)| Integer {
            id,
            text: text.into(),
            is_uniform: text == "group",
            is_mutable: false,
        };
        Context {
            depth: 0,
            trips: 1,
            rate: None,
            is_uniform: false,
            may_leave_loop: false,
            may_return: false,
            has_effects: false,
            callable: 0,
            result,
            variables: Vec::new(),
            integers: ["me", "local", "group"].into_iter().zip(0..).map(integer).collect(),
            free_tiles: Vec::new(),
            filled_tiles: Vec::new(),
        }
    }

    fn know(&mut self, id: SiteId, text: &str, ty: Type, kind: Kind) {
        self.variables.push(Variable { id, text: text.into(), ty, kind });
    }

    /// For code that only some invocations run. It must not leave what the others will meet a barrier in.
    fn divergent(&self) -> Context {
        Context {
            is_uniform: false,
            may_leave_loop: self.may_leave_loop && !self.is_uniform,
            may_return: self.may_return && !self.is_uniform,
            ..self.clone()
        }
    }
}

struct Writer<'g, 'p> {
    generator: &'g mut Generator<'p>,
    plan: &'p GradientPlan,
    forms: BTreeSet<Form>,
}

/// Gives the text, and what it turned out to have.
pub(super) fn module<'p>(
    generator: &mut Generator<'p>,
    plan: &'p GradientPlan,
    mut site: Site,
) -> (String, BTreeSet<Form>) {
    let mut writer = Writer { generator, plan, forms: BTreeSet::new() };
    let entry = writer.entry_point(&mut site);
    let functions: String = writer.generator.functions.iter().map(|(_, text)| format!("{text}\n")).collect();
    let code = functions + &entry;
    let text = writer.generator.finish(&(writer.declarations(&code) + &code));
    if plan.workgroups.iter().filter(|&&count| count > 1).count() > 1 {
        writer.note(Form::SeveralAxes);
    }
    (text.replace("feature(kiln)", "feature(kiln), feature(float64)"), writer.forms)
}

/// Whether `text` has the name `word`.
fn mentions(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|found| found == word)
}

impl Writer<'_, '_> {
    fn note(&mut self, form: Form) {
        self.forms.insert(form);
    }

    fn is_nzsl(&self) -> bool {
        self.generator.language == Language::Nzsl
    }

    fn spelled<T>(&self, nzsl: T, wgsl: T) -> T {
        if self.is_nzsl() { nzsl } else { wgsl }
    }

    /// The keyword that declares a variable which can be assigned.
    fn var(&self) -> &'static str {
        self.spelled("let", "var")
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.generator.fresh_name(stem)
    }
}
