//! Entry points: what their stage gives them, and what they give back.

use kiln_ir::codes::*;
use kiln_ir::{
    Builtin, DepthWrite, EntryPoint, Extent, Global, GlobalId, Interpolation, Layout, Location, Mode, Name,
    Output, Planes, Role, Scalar, Space, Span, Stage,
};
use kiln_syntax::{Attribute, Dialect, Field, Function, suggest};
use rustc_hash::FxHashMap;

use super::{Parameter, Passing, Signature, word};
use crate::resolver::{Res, Resolver, StructId};
use crate::types::{FieldDef, StructDef, Ty};

/// The part that a field or a parameter has in a stage's interface.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Interface {
    None,
    /// It has a location that stands for none.
    Absent,
    Location(Location),
    Input(Builtin),
    Output(Output, Stage),
    /// A builtin that one stage gives, and a fragment stage can read.
    Passed(Output, Stage, Supply),
}

pub struct Entry {
    pub point: EntryPoint,
    /// One for each parameter of the source.
    pub inputs: Vec<Input>,
    /// The parameters that the IR's function has.
    pub varyings: Vec<(Name, Ty)>,
    /// Which fields of the result are outputs.
    pub outputs: Vec<u32>,
    /// The push constants that a kernel's parameters make.
    pub parameters: Option<GlobalId>,
}

pub enum Input {
    Whole(Supply),
    Fields(Vec<(Supply, Ty)>),
}

/// Where an input comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Supply {
    Varying(usize),
    Builtin(Builtin),
    Distances(Planes),
    PushConstant(u32),
    /// It is no part of this stage's interface.
    Zero,
}

/// The clip planes, and the cull planes, of any device.
const MOST_PLANES: u32 = 8;

const BUILTINS: [(&str, Interface, Dialect); 28] = {
    use {
        Builtin::*,
        Dialect::*,
        Interface::{Input, Passed},
        Stage::*,
    };
    [
        ("position", Interface::Output(Output::Position { invariant: false }, Stage::Vertex), Plain),
        ("frag_depth", Interface::Output(Output::FragDepth, Stage::Fragment), Plain),
        ("vertex_index", Input(VertexIndex), Plain),
        ("instance_index", Input(InstanceIndex), Plain),
        ("base_vertex", Input(BaseVertex), Plain),
        ("base_instance", Input(BaseInstance), Plain),
        ("draw_index", Input(DrawIndex), Plain),
        ("frag_coord", Input(FragCoord), Plain),
        ("global_invocation_indices", Input(GlobalInvocationId), Plain),
        ("local_invocation_indices", Input(LocalInvocationId), Plain),
        ("local_invocation_index", Input(LocalInvocationIndex), Plain),
        ("workgroup_indices", Input(WorkgroupId), Plain),
        ("workgroup_count", Input(WorkgroupCount), Plain),
        ("front_facing", Input(FrontFacing), Upstream),
        ("subgroup_size", Input(SubgroupSize), Kiln),
        ("subgroup_invocation_index", Input(SubgroupInvocationIndex), Kiln),
        ("subgroup_index", Input(SubgroupIndex), Kiln),
        ("subgroup_count", Input(SubgroupCount), Kiln),
        ("view_index", Input(ViewIndex), Kiln),
        ("primitive_index", Input(PrimitiveIndex), Kiln),
        ("sample_index", Input(SampleIndex), Kiln),
        ("sample_position", Input(SamplePosition), Kiln),
        ("point_size", Interface::Output(Output::PointSize, Vertex), Kiln),
        ("sample_mask", Passed(Output::SampleMask, Fragment, Supply::Builtin(SampleMask)), Kiln),
        ("layer", Passed(Output::Layer, Vertex, Supply::Builtin(Layer)), Kiln),
        ("viewport_index", Passed(Output::ViewportIndex, Vertex, Supply::Builtin(ViewportIndex)), Kiln),
        ("clip_distances", Passed(Output::ClipDistances, Vertex, Supply::Distances(Planes::Clip)), Kiln),
        ("cull_distances", Passed(Output::CullDistances, Vertex, Supply::Distances(Planes::Cull)), Kiln),
    ]
};

impl Interface {
    pub fn exists_in(self, stage: Stage) -> bool {
        match self {
            Interface::None | Interface::Absent | Interface::Location(_) => true,
            Interface::Input(builtin) => builtin.exists_in(stage),
            Interface::Output(_, own) => own == stage,
            Interface::Passed(_, own, _) => own == stage || stage == Stage::Fragment,
        }
    }

    pub fn builtin_name(self) -> Option<&'static str> {
        if matches!(self, Interface::None | Interface::Absent | Interface::Location(_)) {
            return None;
        }
        BUILTINS.iter().find(|(_, known, _)| *known == self).map(|(name, ..)| *name)
    }
}

/// An entry point in the making.
struct Draft {
    entry: Entry,
    /// A kernel's parameters.
    constants: StructDef,
    /// Who has each location or builtin output, on the side that is being read.
    holders: FxHashMap<String, Span>,
}

impl<'a> Resolver<'a> {
    pub(super) fn interface(&mut self, field: &'a Field, ty: Ty) -> Res<Interface> {
        let (attributes, span) = (&field.attributes, field.ty.span());
        match (Attribute::find(attributes, "builtin"), self.slot(attributes, "location")?) {
            (None, None) => Ok(Interface::None),
            (Some(_), Some(_)) => {
                fail!(E0270, field.name.1, "`{}` has both `builtin` and `location`", field.name.0)
            }
            (Some(builtin), None) => self.builtin(builtin, ty, span),
            // Engines default a location's option to this, to say that a mesh lacks the attribute.
            (None, Some(u32::MAX)) => {
                let message = format!("the location of `{}` is `u32.Max`, which no device has", field.name.0);
                self.warn(
                    W0271,
                    field.name.1,
                    message,
                    "it is left out of the interface; as an input it is zero",
                );
                Ok(Interface::Absent)
            }
            (None, Some(location)) => {
                let contents = self.contents(ty);
                if contents.has(Scalar::Bool) || contents.has(Scalar::Address) || contents.coop_matrices {
                    fail!(E0271, span, "a location cannot hold {}", self.show(ty));
                }
                self.check_value_type(ty, span)?;
                let interpolation = match word(attributes, "interp") {
                    Some("flat") => Interpolation::Flat,
                    Some("no_perspective") => Interpolation::Linear,
                    _ => Interpolation::Perspective,
                };
                Ok(Interface::Location(Location { location, interpolation, ..Location::default() }))
            }
        }
    }

    /// `None` for a function that is no entry point.
    pub(super) fn entry(
        &mut self,
        attributes: &'a [Attribute],
        syntax: &'a Function,
        signature: Option<&Signature>,
    ) -> Res<Option<Entry>> {
        let stage = word(attributes, "entry").map(|word| match word {
            "vert" | "vertex" => Stage::Vertex,
            "frag" | "fragment" => Stage::Fragment,
            _ => Stage::Compute,
        });
        check_stage_attributes(attributes, syntax, stage)?;
        let Some(stage) = stage else { return Ok(None) };
        let kiln_syntax::Ident(name, span) = &syntax.name;
        let Some(signature) = signature.filter(|_| syntax.body.is_some()) else {
            fail!(E0272, *span, "entry point `{name}` can be neither generic nor `extern`");
        };
        if syntax.params.len() > 1 {
            self.require_kiln(syntax.params[1].name.1, "a second parameter on an entry point")?;
        }
        let point = self.entry_point(stage, attributes, *span)?;
        let mut draft = Draft {
            entry: Entry {
                point,
                inputs: Vec::new(),
                varyings: Vec::new(),
                outputs: Vec::new(),
                parameters: None,
            },
            constants: StructDef::new(
                format!("{name}Parameters").into(),
                self.locate(*span),
                Some(Layout::Std430),
            ),
            holders: FxHashMap::default(),
        };
        for (param, &Parameter { passing, ty }) in syntax.params.iter().zip(&signature.params) {
            if passing != Passing::Value || self.is_handle(ty) {
                fail!(
                    E0272,
                    param.name.1,
                    "an entry point can take `{}` only as plain data, by value",
                    param.name.0
                );
            }
            let input = self.input(&mut draft, param, ty)?;
            draft.entry.inputs.push(input);
        }
        draft.holders.clear();
        if let (Some(ty), Some(expr)) = (signature.result, &syntax.result) {
            self.outputs(&mut draft, ty, expr.span(), Attribute::find(attributes, "depth_write").is_some())?;
        }
        if !draft.constants.fields.is_empty() {
            draft.entry.parameters = Some(self.kernel_parameters(name, draft.constants)?);
        }
        Ok(Some(draft.entry))
    }

    fn builtin(&mut self, attribute: &Attribute, ty: Ty, span: Span) -> Res<Interface> {
        let name = attribute.word().unwrap_or_default();
        let Some(&(_, interface, dialect)) = BUILTINS.iter().find(|(known, ..)| *known == name) else {
            let error = error!(E0124, attribute.2, "unknown builtin `{name}`");
            return Err(suggest(error, name, BUILTINS.map(|(name, ..)| name)).into());
        };
        self.require(dialect, attribute.2, format_args!("the builtin `{name}`"))?;
        let expected = match interface {
            // NZSL has made these `i32`, and may make them `u32`.
            Interface::Input(builtin)
                if builtin.exists_in(Stage::Vertex) && dialect == Dialect::Plain && ty != Ty::U32 =>
            {
                Ty::I32
            }
            Interface::Input(builtin) => builtin.ty().into(),
            Interface::Output(Output::FragDepth | Output::PointSize, _) => Ty::F32,
            Interface::Passed(.., Supply::Distances(_)) => match self.as_array(ty) {
                Some((Ty::F32, Some(..=MOST_PLANES))) => ty,
                _ => fail!(
                    E0271,
                    span,
                    "the builtin `{name}` is an array of at most {MOST_PLANES} `f32`, not {}",
                    self.show(ty)
                ),
            },
            Interface::Passed(..) => Ty::U32,
            _ => Ty::vector(Scalar::F32, 4),
        };
        if ty != expected {
            fail!(E0271, span, "the builtin `{name}` is {}, not {}", self.show(expected), self.show(ty));
        }
        Ok(interface)
    }

    fn entry_point(&mut self, stage: Stage, attributes: &'a [Attribute], span: Span) -> Res<EntryPoint> {
        let mut point = EntryPoint::new(stage);
        point.early_fragment_tests = self.flag(attributes, "early_fragment_tests")? == Some(true);
        point.depth_write = match word(attributes, "depth_write") {
            Some("greater") => DepthWrite::Greater,
            Some("less") => DepthWrite::Less,
            Some("unchanged") => DepthWrite::Unchanged,
            _ => DepthWrite::Replace,
        };
        point.modes = subnormal_modes(attributes)?;
        match Attribute::find(attributes, "workgroup") {
            Some(Attribute(_, sizes, _)) => {
                for (extent, size) in point.workgroup_size.iter_mut().zip(sizes) {
                    *extent = Extent::Fixed(self.constant_in(size, 1..=u32::MAX, "a workgroup size")?);
                }
            }
            None if stage == Stage::Compute => {
                return Err(error!(E0273, span, "a compute entry needs its workgroup size")
                    .help("add `[workgroup(64, 1, 1)]`")
                    .into());
            }
            None => {}
        }
        Ok(point)
    }

    fn input(&mut self, draft: &mut Draft, param: &'a Field, ty: Ty) -> Res<Input> {
        let (stage, name, span) = (draft.entry.point.stage, &param.name.0, self.locate(param.name.1));
        let interface = self.interface(param, ty)?;
        if let (false, Some(builtin)) = (interface.exists_in(stage), interface.builtin_name()) {
            fail!(E0274, span, "a {} stage has no builtin `{builtin}`", stage.name());
        }
        if interface != Interface::None {
            return self
                .supply(draft, name, &FieldDef { interface, ..FieldDef::new(ty, span) })
                .map(Input::Whole);
        }
        if let Ty::Struct(id) = ty {
            let fields = self.structs[id].fields.clone();
            let is_data =
                !fields.is_empty() && fields.values().all(|field| field.interface == Interface::None);
            if !(is_data && stage == Stage::Compute && self.is_kiln()) {
                self.note_left_out(id, &format!("as an input of a {} stage it is always zero", stage.name()));
                let supplies =
                    fields.iter().map(|(name, field)| Ok((self.supply(draft, name, field)?, field.ty)));
                return supplies.collect::<Res<_>>().map(Input::Fields);
            }
        }
        if stage != Stage::Compute {
            let error = error!(E0272, span, "`{name}` is no struct, and has no `builtin` or `location`");
            return Err(error
                .note("only a compute entry takes its other parameters as push constants")
                .into());
        }
        self.require_kiln(span, "an entry point's parameter that is no struct")?;
        if self.contents(ty).coop_matrices {
            fail!(E0250, span, "a push constant cannot hold {}", self.show(ty));
        }
        let (index, _) = draft.constants.fields.insert_full(name.clone(), FieldDef::new(ty, span));
        Ok(Input::Whole(Supply::PushConstant(index as u32)))
    }

    /// Prepares a warning for each use of the fields that have no part in the interface.
    fn note_left_out(&mut self, id: StructId, outcome: &str) {
        for field in self.structs[id].fields.values_mut().filter(|field| field.interface == Interface::None) {
            field.left_out.get_or_insert_with(|| outcome.into());
        }
    }

    fn supply(&mut self, draft: &mut Draft, name: &Name, field: &FieldDef) -> Res<Supply> {
        let stage = draft.entry.point.stage;
        Ok(match field.interface {
            Interface::None | Interface::Absent => Supply::Zero,
            other if !other.exists_in(stage) => Supply::Zero,
            Interface::Input(builtin) => Supply::Builtin(builtin),
            Interface::Passed(.., supply) if stage == Stage::Fragment => supply,
            Interface::Output(..) | Interface::Passed(..) => {
                fail!(E0275, field.span, "`{name}` is an output of a {} stage, not an input", stage.name())
            }
            Interface::Location(location) => {
                let location = self.location(draft, name, field, location, stage == Stage::Fragment)?;
                draft.entry.point.inputs.push(location);
                draft.entry.varyings.push((name.clone(), field.ty));
                Supply::Varying(draft.entry.varyings.len() - 1)
            }
        })
    }

    fn outputs(&mut self, draft: &mut Draft, ty: Ty, span: Span, has_depth_write: bool) -> Res<()> {
        let stage = draft.entry.point.stage;
        let Ty::Struct(id) = ty else {
            fail!(E0272, span, "an entry point returns a struct or nothing, not {}", self.show(ty));
        };
        self.note_left_out(id, &format!("a {} stage does not pass it on", stage.name()));
        for ((name, field), index) in self.structs[id].fields.clone().iter().zip(0..) {
            let output = match field.interface {
                Interface::None | Interface::Absent => continue,
                other if !other.exists_in(stage) => continue,
                Interface::Passed(_, own, _) if own != stage => continue,
                Interface::Input(_) => fail!(
                    E0275,
                    field.span,
                    "`{name}` is an input of a {} stage, not an output",
                    stage.name()
                ),
                Interface::Location(location) => {
                    Output::Location(self.location(draft, name, field, location, stage == Stage::Vertex)?)
                }
                Interface::Output(output, _) | Interface::Passed(output, ..) => {
                    draft.claim(
                        format!("the builtin `{}`", field.interface.builtin_name().unwrap_or_default()),
                        field.span,
                    )?;
                    output
                }
            };
            if output == Output::FragDepth && !has_depth_write {
                let message =
                    format!("`{name}` is the fragment's depth, but the entry point has no `depth_write`");
                self.warn(W0276, field.span, message, "`[depth_write(replace)]` is assumed");
            }
            draft.entry.point.outputs.push(output);
            draft.entry.outputs.push(index);
        }
        Ok(())
    }

    fn location(
        &mut self,
        draft: &mut Draft,
        name: &Name,
        field: &FieldDef,
        mut location: Location,
        is_interpolated: bool,
    ) -> Res<Location> {
        let stage = draft.entry.point.stage;
        if stage == Stage::Compute {
            fail!(E0274, field.span, "`{name}` has a location, and a compute stage has none");
        }
        draft.claim(format!("location {}", location.location), field.span)?;
        let contents = self.contents(field.ty);
        let must_be_flat = Scalar::ALL
            .into_iter()
            .any(|scalar| contents.has(scalar) && (scalar.is_integer() || scalar == Scalar::F64));
        if !is_interpolated {
            location.interpolation = Interpolation::default();
        } else if must_be_flat && location.interpolation != Interpolation::Flat {
            location.interpolation = Interpolation::Flat;
            if stage == Stage::Fragment {
                let message = format!("`{name}` is {}, which cannot be interpolated", self.show(field.ty));
                self.warn(W0277, field.span, message, "`[interp(flat)]` is assumed");
            }
        }
        Ok(location)
    }

    fn kernel_parameters(&mut self, kernel: &str, definition: StructDef) -> Res<GlobalId> {
        let span = definition.span;
        let ty = self.add_struct(definition);
        self.share(ty);
        let stored = self.ir(ty);
        self.check_size(stored, span)?;
        let global = Global::new(format!("{kernel}_parameters"), Space::PushConstant, stored);
        Ok(self.b.module.globals.push(Global { role: Role::Parameters, span, ..global }))
    }
}

impl Draft {
    fn claim(&mut self, slot: String, span: Span) -> Res<()> {
        let Some(first) = self.holders.insert(slot.clone(), span) else { return Ok(()) };
        Err(error!(E0276, span, "{slot} is used twice").note_at(first, "this has it too").into())
    }
}

fn subnormal_modes(attributes: &[Attribute]) -> Res<Vec<Mode>> {
    let mut modes = Vec::new();
    for scalar in [Scalar::F16, Scalar::F32, Scalar::F64] {
        let listing = |name| {
            Attribute::find(attributes, name)
                .filter(|it| it.1.iter().any(|word| word.word() == Some(scalar.name())))
        };
        match (listing("preserve_subnormals"), listing("flush_subnormals")) {
            (Some(_), Some(flush)) => fail!(
                E0273,
                flush.2,
                "the subnormals of `{}` cannot be both preserved and flushed",
                scalar.name()
            ),
            (Some(_), None) => modes.push(Mode::PreserveSubnormals(scalar)),
            (None, Some(_)) => modes.push(Mode::FlushSubnormals(scalar)),
            (None, None) => {}
        }
    }
    Ok(modes)
}

fn check_stage_attributes(attributes: &[Attribute], syntax: &Function, stage: Option<Stage>) -> Res<()> {
    for Attribute(name, _, span) in attributes {
        let own = match name.as_str() {
            "workgroup" => Stage::Compute,
            "depth_write" | "early_fragment_tests" => Stage::Fragment,
            "preserve_subnormals" | "flush_subnormals" if stage.is_none() => {
                fail!(E0273, *span, "`{name}` is for an entry point")
            }
            "callconv" | "effects" | "inline" if stage.is_some() => {
                fail!(E0273, *span, "nothing calls an entry point, so it has no `{name}`")
            }
            _ => continue,
        };
        if stage != Some(own) {
            fail!(E0273, *span, "`{name}` is for a {} entry point", own.name());
        }
    }
    match syntax.params.iter().find_map(|param| param.attributes.first()) {
        Some(Attribute(name, _, span)) if stage.is_none() => {
            fail!(E0273, *span, "`{name}` is for the parameters of an entry point")
        }
        _ => Ok(()),
    }
}
