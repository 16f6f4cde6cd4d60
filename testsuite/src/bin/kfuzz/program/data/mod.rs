//! Programs on the data model: narrow scalars, views, addresses, arrays of buffers and texels that are atomic. Only NZSL
//! has all of these.
//!
//! There is one workgroup. Each invocation owns a record, a texel, and 16 bytes of `cells`, which it reaches through
//! every view and by their address. Between barriers, neighbours share the words of `cells` instead.

mod cooperation;
mod values;

use kiln_ir::Scalar;

use super::site::Site;
use super::{Generator, Textures};
use values::{INTEGERS, Lanes, NARROW};

/// The bytes of `cells` that an invocation owns.
const OWNED: u32 = 16;
pub const TABLES_BINDING: u32 = 20;

pub struct DataPlan {
    pub invocations: u32,
    record: Vec<Lanes>,
    layout: &'static str,
    /// The elements that views of `src` and `cells` may have.
    views: Vec<Lanes>,
    has_addresses: bool,
    has_subgroups: bool,
    has_matrices: bool,
    has_half_word_atomics: bool,
    has_tables: bool,
    /// The extents of `canvas`: one for a texel buffer.
    pub canvas: Option<Vec<u32>>,
}

impl DataPlan {
    pub(super) fn new(site: &mut Site) -> DataPlan {
        let has_matrices = site.chance(6);
        let invocations = if has_matrices { 32 } else { site.pick(&[4, 4, 8, 12, 32, 40]) };
        let view =
            |site: &mut Site| (site.pick(&[&NARROW[..], &INTEGERS].concat()), site.pick(&[1, 1, 1, 2, 4]));
        DataPlan {
            invocations,
            record: (0..site.number(1..=5))
                .map(|_| (site.pick(&NARROW), site.pick(&[1, 1, 2, 3, 4])))
                .collect(),
            layout: site.pick(&["std430", "scalar", "scalar"]),
            views: (0..3).map(|_| view(site)).collect(),
            has_addresses: site.chance(20),
            has_subgroups: site.chance(30),
            has_matrices,
            has_half_word_atomics: site.chance(12),
            has_tables: site.chance(25),
            canvas: site
                .chance(25)
                .then(|| site.pick(&[vec![invocations + 1], vec![2, invocations / 2 + 1]])),
        }
    }
}

struct Writer<'g, 'p> {
    generator: &'g mut Generator<'p>,
    plan: &'p DataPlan,
    /// Those in scope. Each can be assigned.
    variables: Vec<(String, Lanes)>,
}

pub(super) fn module<'p>(generator: &mut Generator<'p>, plan: &'p DataPlan, mut site: Site) -> String {
    let mut writer = Writer { generator, plan, variables: Vec::new() };
    let count = site.number(6..=14);
    let body = writer.block(&mut site, count, 2, true);
    let count = plan.invocations;
    let parameters =
        [("subgroup ==", ", [builtin(subgroup_index)] subgroup: u32"), ("base", ", base: address")];
    let parameters: String =
        parameters.iter().filter(|(name, _)| body.contains(name)).map(|it| it.1).collect();
    let code = format!(
        "[entry(compute), workgroup({count})]\nfn main([builtin(local_invocation_index)] me: u32{parameters})\n{{\n\
         let hash = src[me];\n{body}dst[me] = hash + cells[me * 4];\n}}\n"
    );
    writer.declarations(&code) + &code
}

impl Writer<'_, '_> {
    /// Those that `code` names.
    fn declarations(&self, code: &str) -> String {
        let named = |lines: Vec<(String, String)>, separator: &str| {
            let used = lines.into_iter().filter(|(name, _)| code.contains(name.as_str()));
            used.map(|(_, line)| line).collect::<Vec<_>>().join(separator)
        };
        let external =
            |name: &str, place: String, ty: String| (name.to_owned(), format!("[{place}] {name}: {ty}"));
        let bound = |name, binding: u32, ty: &str| external(name, format!("binding({binding})"), ty.into());
        let mut externals = vec![
            bound("src", 0, "storage[dyn_array[u32], readonly]"),
            bound("dst", 1, "storage[dyn_array[u32]]"),
            bound("records", 2, "storage[dyn_array[Record]]"),
            bound("totals", 4, "storage[Totals]"),
            bound("cells", 5, "storage[dyn_array[u32]]"),
            bound("tables", TABLES_BINDING, "array[storage[Table, readonly], 2]"),
        ];
        for (&ty, view) in self.plan.views.iter().zip(0..) {
            let element = values::spell(ty);
            externals.push(external(
                &format!("src{view}"),
                "view(src)".into(),
                format!("storage[dyn_array[{element}], readonly]"),
            ));
            externals.push(external(
                &format!("cells{view}"),
                "view(cells)".into(),
                format!("storage[dyn_array[{element}]]"),
            ));
        }
        if let Some(extents) = &self.plan.canvas {
            let shape = if extents.len() == 1 { "_buffer" } else { "2D" };
            externals.push(bound(
                "canvas",
                Textures::CANVAS_BINDING,
                &format!("texture{shape}[u32, atomic, r32ui]"),
            ));
        }
        let (count, layout) = (self.plan.invocations, self.plan.layout);
        let shared = self
            .plan
            .views
            .iter()
            .zip(0..)
            .map(|(&ty, view)| (format!("tile{view}"), format!("array[{}, {count}]", values::spell(ty))));
        let others = [
            ("scratch", format!("array[u32, {count}]")),
            ("product", "array[i32, 256]".into()),
            ("ends", "array[f32, 2]".into()),
        ];
        let shared = shared.chain(others.map(|(name, ty)| (name.to_owned(), ty)));
        let shared = shared.map(|(name, ty)| (name.clone(), format!("{name}: {ty}"))).collect();
        let fields: Vec<_> = self
            .plan
            .record
            .iter()
            .zip(0..)
            .map(|(&ty, index)| format!("m{index}: {}", values::spell(ty)))
            .collect();
        format!(
            "[nzsl_version(\"1.1\"), feature(kiln)]\nmodule;\nimport Kiln.Workgroup;\n\
             [layout({layout})] struct Record {{ {} }}\n[layout({layout})] struct Table {{ rows: array[Record, 4] }}\n\
             [layout(std430)] struct Totals {{ unsigned: array[u16, 4], signed: array[i16, 4] }}\n\
             external {{\n{}\n}}\nworkgroup_shared {{ {} }}\n",
            fields.join(", "),
            named(externals, ",\n"),
            named(shared, ", "),
        )
    }

    /// With `is_uniform`, the whole workgroup gets here together.
    fn block(&mut self, site: &mut Site, count: u32, depth: u32, is_uniform: bool) -> String {
        let outer = self.variables.len();
        let text = (0..count).map(|_| self.statement(site.child(), depth, is_uniform)).collect();
        self.variables.truncate(outer);
        text
    }

    fn statement(&mut self, mut site: Site, depth: u32, is_uniform: bool) -> String {
        if !self.generator.is_kept(&site) {
            return String::new();
        }
        let site = &mut site;
        match site.number(0..=19) {
            0..=2 => {
                let (ty, name) = (values::any_type(site), self.generator.fresh_name("v"));
                let line = format!("let {name} = {};\n", self.value(site, ty, 3));
                self.variables.push((name.clone(), ty));
                line + &values::observe(&name, ty)
            }
            3..=7 => {
                let (place, ty) = self.own_place(site);
                let operator = if ty.0.is_integer() { site.pick(&["=", "=", "+=", "^="]) } else { "=" };
                let is_viewed = place.starts_with("cells") || place.starts_with("at[");
                format!(
                    "{place} {operator} {};\n",
                    if is_viewed { self.canonical(site, ty) } else { self.value(site, ty, 2) }
                )
            }
            8 | 9 if depth > 0 => {
                let ty = (site.pick(&INTEGERS), 1);
                let condition = format!("{} < {}", self.value(site, ty, 1), self.value(site, ty, 1));
                format!("if ({condition}) {{\n{}}}\n", self.block(site, 3, depth - 1, false))
            }
            10 if depth > 0 => {
                let step = self.generator.fresh_name("step");
                let (end, is_alike) = site.pick(&[("2u", true), ("src[0] % 3", true), ("me % 3", false)]);
                format!(
                    "for {step} in 0u -> {end} {{\n{}}}\n",
                    self.block(site, 3, depth - 1, is_uniform && is_alike)
                )
            }
            11 => self.copy_record(site),
            12 | 13 if self.plan.canvas.is_some() => self.own_texel(site),
            14..=18 if is_uniform => self.cooperate(site),
            _ => {
                let (place, ty) = self.own_place(site);
                values::observe(&place, ty)
            }
        }
    }

    /// One that no other invocation uses meanwhile.
    fn own_place(&mut self, site: &mut Site) -> (String, Lanes) {
        let (place, ty) = match site.number(0..=9) {
            0 | 1 if !self.variables.is_empty() => site.pick(&self.variables),
            2..=4 => {
                let member = site.number(0..=self.plan.record.len() as u32 - 1);
                (format!("records[me].m{member}"), self.plan.record[member as usize])
            }
            5 => (format!("cells[me * 4 + {}]", self.index(site, 4)), (Scalar::U32, 1)),
            _ => {
                let view = site.number(0..=2);
                let ty = self.plan.views[view as usize];
                let (size, count) = (values::size(ty), OWNED / values::size(ty));
                let (index, element) = (self.index(site, count), values::spell(ty));
                let place = match site.number(0..=2) {
                    0 if self.plan.has_addresses => {
                        format!("at[{element}](base + me * {OWNED} + {index} * {size})")
                    }
                    1 if self.plan.has_addresses => format!(
                        "at[dyn_array[{element}]](addressOf(at[array[vec4[u32], 64]](base)[me]))[{index}]"
                    ),
                    _ => format!("cells{view}[me * {count} + {index}]"),
                };
                (place, ty)
            }
        };
        match ty {
            (scalar, lanes @ 2..) if site.chance(40) => {
                (format!("{place}[{}]", self.index(site, lanes.into())), (scalar, 1))
            }
            _ => (place, ty),
        }
    }

    /// A `u32` below `count`.
    fn index(&mut self, site: &mut Site, count: u32) -> String {
        match site.number(0..=2) {
            0 => format!("{}u", site.number(0..=count - 1)),
            1 => format!("((me + {}) % {count})", site.number(0..=9)),
            _ => format!("(hash % {count})"),
        }
    }

    fn copy_record(&mut self, site: &mut Site) -> String {
        if self.plan.has_tables {
            return format!("records[me] = tables[{}].rows[{}];\n", self.index(site, 2), self.index(site, 4));
        }
        let member = site.number(0..=self.plan.record.len() as u32 - 1);
        let (copy, value) =
            (self.generator.fresh_name("copy"), self.value(site, self.plan.record[member as usize], 1));
        format!("let {copy} = records[me];\n{copy}.m{member} = {value};\nrecords[me] = {copy};\n")
    }

    /// The last texel is everyone's, and is only added to.
    fn own_texel(&mut self, site: &mut Site) -> String {
        let (count, value) = (self.plan.invocations, self.value(site, (Scalar::U32, 1), 1));
        let texel = |number: &str| match self.plan.canvas.as_deref() {
            Some([_]) => number.to_owned(),
            _ => format!("vec2({number} % 2, {number} / 2)"),
        };
        let (own, last) = (texel("me"), texel(&format!("{count}u")));
        let result = match site.number(0..=5) {
            0 => return format!("canvas.AtomicAdd({last}, {value});\n"),
            1 => return format!("canvas.AtomicStore({own}, {value});\n"),
            2 => format!("canvas.AtomicCompareExchange({own}, canvas.AtomicLoad({own}) + me % 2, {value})"),
            _ => format!(
                "canvas.Atomic{}({own}, {value})",
                site.pick(&["Add", "Sub", "Min", "Max", "And", "Or", "Xor", "Exchange"])
            ),
        };
        values::observe(&result, (Scalar::U32, 1))
    }
}
