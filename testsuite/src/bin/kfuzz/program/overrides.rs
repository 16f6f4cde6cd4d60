//! Values that are settled late: WGSL's overrides, GLSL's specialisation constants and NZSL's options.
//!
//! The plan holds the values that the program runs with. Where they are to be set, the text declares other defaults.

use kiln_ir::Scalar;

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Language};

/// When the overrides get their values.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Default,
    Compilation,
    /// As the host makes the pipeline, where the language and the device have that.
    Pipeline,
}

#[derive(Clone)]
pub struct Override {
    pub name: &'static str,
    pub id: u32,
    scalar: Scalar,
    value: i64,
    default: i64,
}

pub struct Overrides {
    pub moment: Moment,
    pub(super) sizes_workgroup: bool,
    all: Vec<Override>,
}

impl Override {
    /// The one that sizes an array in a function, which WGSL cannot leave to the host.
    pub const LENGTH: &str = "Length";

    /// As `-D` takes it.
    pub fn value(&self) -> String {
        match self.scalar {
            Scalar::Bool => (self.value != 0).to_string(),
            Scalar::F32 => format!("{}.0", self.value),
            _ => self.value.to_string(),
        }
    }
}

impl Overrides {
    pub(super) fn new(site: &mut Site, width: u32) -> Overrides {
        let moment = site.pick(&[Moment::Default, Moment::Compilation, Moment::Pipeline, Moment::Pipeline]);
        let width = i64::from(width);
        // No number is zero, so that each can stand where a literal divisor can.
        let values = [
            ("Width", Scalar::U32, width, site.pick(&[1, width / 2, width * 2])),
            ("Factor", Scalar::U32, site.number(1..=4).into(), 5),
            ("Shift", Scalar::I32, site.pick(&[-3, -1, 1, 2, 8]), 4),
            ("Gain", Scalar::F32, site.pick(&[-2, 1, 3]), 2),
            (Override::LENGTH, Scalar::U32, site.pick(&[1, 3, 4, 7]), 2),
        ];
        let flag = i64::from(site.chance(50));
        let all = values.into_iter().chain([("Flag", Scalar::Bool, flag, 1 - flag)]).zip(0..);
        let all = all.map(|((name, scalar, value, other), id)| Override {
            name,
            id,
            scalar,
            value,
            default: if moment == Moment::Default { value } else { other },
        });
        Overrides { moment, all: all.collect(), sizes_workgroup: site.chance(60) }
    }

    /// Those that `text` names.
    pub(super) fn used_by(&self, text: &str) -> Vec<Override> {
        // WGSL's `arrayLength` only ends in one's name, and GLSL sizes a workgroup by an id.
        let text = text.replace("arrayLength", "").replace("local_size_x_id", "Width");
        self.all.iter().filter(|item| text.contains(item.name)).cloned().collect()
    }

    fn named(&self, name: &str) -> &Override {
        self.all.iter().find(|item| item.name == name).expect("one of the overrides above")
    }
}

impl Generator<'_> {
    /// An override in every lane, to stand for a literal that is no zero.
    pub(super) fn override_operand(&self, site: &mut Site, scalar: Scalar, lanes: u32) -> Option<String> {
        self.plan.overrides.as_ref()?;
        let name = match scalar {
            Scalar::U32 => site.pick(&["Factor", "Derived"]),
            Scalar::I32 => "Shift",
            Scalar::F32 => "Gain",
            _ => return None,
        };
        Some(if lanes == 1 {
            name.into()
        } else {
            format!("{}({name})", self.spell(&Type::Lanes(scalar, lanes)))
        })
    }

    /// The invocations of a workgroup times `factor`, as a constant or an expression of overrides.
    pub(super) fn per_invocation(&self, factor: u32) -> String {
        match &self.plan.overrides {
            Some(overrides) if overrides.sizes_workgroup => {
                format!("Width * {}u", self.plan.workgroup[1] * factor)
            }
            _ => format!("{}u", self.plan.workgroup_size() * factor),
        }
    }

    /// The attributes or the line that give the workgroup its size.
    pub(super) fn workgroup_declaration(&self) -> String {
        let [x, y] = self.plan.workgroup;
        let sizing = self.plan.overrides.as_ref().filter(|overrides| overrides.sizes_workgroup);
        let (x, glsl_x) = match sizing {
            // This makes a second constant with the id of `Width`.
            Some(overrides) => {
                ("Width".into(), format!("{}, local_size_x_id = 0", overrides.named("Width").default))
            }
            None => (x.to_string(), x.to_string()),
        };
        self.by_language(
            format!("[entry(compute), workgroup({x}, {y})]\n"),
            format!("@compute @workgroup_size({x}, {y})\n"),
            format!("layout(local_size_x = {glsl_x}, local_size_y = {y}) in;\n"),
        )
    }

    /// A `u32` that went through an array whose length is an override.
    pub(super) fn through_sized_array(
        &mut self,
        site: &mut Site,
        context: &Context,
        depth: u32,
    ) -> Option<String> {
        let fixed = format!("{}u", self.plan.overrides.as_ref()?.named(Override::LENGTH).value);
        let length = self.by_language(Override::LENGTH, &fixed, Override::LENGTH);
        let declared = self.by_language(
            format!("let items: array[u32, {length}];\n"),
            format!("var items: array<u32, {length}>;\n"),
            format!("u32 items[{length}];\n"),
        );
        let filled = self.range("item", &Type::U32, ["0u", length, "1u"], "items[item] = a * item + b;\n");
        let body = format!(
            "{declared}{filled}items[a % {length}] ^= b;\nreturn items[b % {length}] + items[{length} - 1u];\n"
        );
        let name = self.helper("shuffled", &["a", "b"], &Type::U32, &Type::U32, &body);
        let [a, b] =
            [site.child(), site.child()].map(|child| self.expression(child, context, &Type::U32, depth));
        Some(format!("{name}({a}, {b})"))
    }

    /// Declares those that `code` uses.
    pub(super) fn override_declarations(&self, code: &str) -> String {
        let Some(overrides) = &self.plan.overrides else { return String::new() };
        let mut derived = String::new();
        if code.contains("Derived") {
            let keyword = if self.language == Language::Wgsl { "override" } else { "const" };
            derived = format!("{keyword} {} = Factor * 2u + 1u;\n", self.typed("Derived", &Type::U32));
        }
        let declare = |Override { name, id, scalar, default, .. }| {
            let head = self.by_language(
                "option".into(),
                format!("@id({id}) override"),
                format!("layout(constant_id = {id}) const"),
            );
            format!(
                "{head} {} = {};\n",
                self.typed(name, &Type::Lanes(scalar, 1)),
                self.literal(scalar, 1, default)
            )
        };
        overrides.used_by(&format!("{code}{derived}")).into_iter().map(declare).collect::<String>() + &derived
    }
}
