//! Entry points. Each varying becomes a parameter, each built-in input an op, and the result a struct.

use kiln_build::extent;
use kiln_ir::{
    Builtin, DepthWrite, EntryPoint, Extent, Interpolation, Layout, Location, Member, Name, Op, Output, Span,
    Stage, Type, Value,
};
use rustc_hash::FxHashSet;

use super::io::Input;
use super::{Code, Io, Phase};
use crate::errors::Result;
use crate::extensions::Extension;
use crate::syntax::{Attribute, Function, Lane};
use crate::types::Ty;

/// A parameter or a result, or one member of either.
struct Field {
    name: Name,
    ty: Ty,
    io: Io,
}

impl<'a> Code<'a> {
    pub(super) fn entry_point(
        &mut self,
        function: &'a Function,
        attributes: &'a [Attribute],
        params: &[Ty],
        result: Option<Ty>,
    ) -> Result<()> {
        let span = function.name.span;
        let mut entry = self.stage(attributes, span)?;
        let mut arguments = Vec::new();
        for (param, &ty) in function.params.iter().zip(params) {
            arguments.push(self.fields(
                self.tree[param.name.symbol].clone(),
                &param.attributes,
                ty,
                param.name.span,
            )?);
        }
        let inputs: Vec<&Field> = arguments.iter().flatten().collect();
        self.check_interface(&inputs, entry.stage, false, span)?;
        let varyings = inputs.iter().filter_map(|field| Some((field.io.location?, field.ty)));
        let mut header = kiln_ir::Function { span, ..kiln_ir::Function::new(self.ir_name(), &[], None) };
        for (location, ty) in varyings {
            entry.inputs.push(varying(location, entry.stage == Stage::Fragment));
            header.params.push(self.ir(ty));
        }
        if let Some(((attributes, expr), ty)) = function.result.as_ref().zip(result) {
            header.result = Some(self.outputs(&mut entry, attributes, ty, self.tree[*expr].span)?);
        }
        let has_position = entry.outputs.iter().any(|output| matches!(output, Output::Position { .. }));
        if entry.stage == Stage::Vertex && !has_position {
            fail!(INVALID, span, "a vertex stage must return a `@builtin(position)`");
        }

        let size = entry.workgroup_size;
        let func = self.b.module.functions.push(kiln_ir::Function { entry: Some(entry), ..header });
        self.body(func, function, params, result, |code| code.gather(&arguments, params, size));
        self.check_static_uses(func)
    }

    fn stage(&mut self, attributes: &'a [Attribute], span: Span) -> Result<EntryPoint> {
        let stages = [Stage::Vertex, Stage::Fragment, Stage::Compute];
        let stages: Vec<_> =
            stages.into_iter().filter(|stage| self.attribute(attributes, stage.name()).is_some()).collect();
        let [stage] = stages[..] else { fail!(INVALID, span, "an entry point has one stage") };
        let mut entry = EntryPoint::new(stage);
        match (self.attribute(attributes, "workgroup_size"), stage) {
            (Some(size), Stage::Compute) => entry.workgroup_size = self.workgroup_size(size)?,
            (None, Stage::Compute) => fail!(INVALID, span, "a compute stage needs a `@workgroup_size`"),
            (Some(size), _) => fail!(INVALID, size.span, "only a compute stage has a `@workgroup_size`"),
            (None, _) => {}
        }
        if let Some(attribute) = self.attribute(attributes, "subgroup_size") {
            entry.subgroup_size = Some(self.subgroup_size(attribute, stage)?);
        }
        if let Some(attribute) = self.attribute(attributes, "early_depth_test") {
            use DepthWrite::*;
            let modes = [
                ("force", Replace),
                ("greater_equal", Greater),
                ("less_equal", Less),
                ("unchanged", Unchanged),
            ];
            entry.depth_write = self.enumerant(attribute.args()[0], "an early depth test", &modes)?;
            entry.early_fragment_tests = entry.depth_write == Replace;
        }
        Ok(entry)
    }

    fn workgroup_size(&mut self, attribute: &Attribute) -> Result<[Extent; 3]> {
        const WHAT: &str = "a workgroup's size";
        let sizes = attribute.args().iter().map(|&size| self.fixed(size, Phase::Override, WHAT));
        let sizes: Vec<_> = sizes.collect::<Result<_>>()?;
        let common = sizes.iter().try_fold(Lane::AbstractInt, |all, size| all.join(size.ty.lane()?));
        let name = format!("{}_workgroup_size", self.program.name(self.decl)).into();
        let mut extents = [Extent::Fixed(1); 3];
        for (axis, size) in sizes.into_iter().enumerate() {
            let size = match common {
                Some(lane) => self.convert(size, lane.ty())?,
                None => size,
            };
            let size = self.as_index(size, WHAT)?;
            let value = self.derived.derive(&mut self.b, size.value, &name);
            let Some(found) = extent(self.b.module, value) else {
                fail!(INVALID, size.span, "{WHAT} is at least 1")
            };
            extents[axis] = found;
        }
        if common.is_none() {
            strictly!(self.messages, attribute.span, "the sizes of a workgroup have one type");
        }
        Ok(extents)
    }

    fn subgroup_size(&mut self, attribute: &Attribute, stage: Stage) -> Result<Extent> {
        const WHAT: &str = "a subgroup's size";
        self.program.extensions.require(Extension::SubgroupSizeControl, "@subgroup_size", attribute.span)?;
        if stage != Stage::Compute {
            fail!(INVALID, attribute.span, "only a compute stage has a `@subgroup_size`");
        }
        let size = self.fixed(attribute.args()[0], Phase::Override, WHAT)?;
        let size = self.as_index(size, WHAT)?;
        let name = format!("{}_subgroup_size", self.program.name(self.decl)).into();
        let value = self.derived.derive(&mut self.b, size.value, &name);
        match extent(self.b.module, value) {
            Some(Extent::Fixed(size)) if size.is_power_of_two() => Ok(Extent::Fixed(size)),
            Some(size @ Extent::Override(_)) => Ok(size),
            _ => fail!(INVALID, size.span, "{WHAT} is a power of two"),
        }
    }

    fn fields(&mut self, name: Name, attributes: &'a [Attribute], ty: Ty, span: Span) -> Result<Vec<Field>> {
        let fields = match ty {
            Ty::Struct(id) if attributes.is_empty() => {
                let members = self.tables.types[id].members.iter();
                members
                    .map(|member| Field { name: member.name.clone(), ty: member.ty, io: member.io })
                    .collect()
            }
            _ => vec![Field { name, ty, io: self.io(attributes, ty, span)? }],
        };
        match fields.iter().find(|field| field.io.builtin.is_none() && field.io.location.is_none()) {
            Some(Field { name, io, .. }) => {
                let what = if name.is_empty() { "the result".into() } else { format!("`{name}`") };
                fail!(
                    INVALID,
                    io.span,
                    "{what} passes between stages, so it needs a `@location` or a `@builtin`"
                )
            }
            None => Ok(fields),
        }
    }

    /// Lists the outputs in `entry`, and gives the struct that holds them.
    fn outputs(
        &mut self,
        entry: &mut EntryPoint,
        attributes: &'a [Attribute],
        ty: Ty,
        span: Span,
    ) -> Result<Type> {
        if entry.stage == Stage::Compute {
            fail!(INVALID, span, "a compute stage returns nothing");
        }
        let fields = self.fields(Name::default(), attributes, ty, span)?;
        self.check_interface(&fields.iter().collect::<Vec<_>>(), entry.stage, true, span)?;
        for Field { io, .. } in &fields {
            entry.outputs.push(match io.builtin.and_then(|builtin| builtin.output) {
                Some((_, Output::Position { .. })) => Output::Position { invariant: io.invariant },
                Some((_, output)) => output,
                None => {
                    Output::Location(varying(io.location.unwrap_or_default(), entry.stage == Stage::Vertex))
                }
            });
            if io.depth_write != DepthWrite::Replace {
                entry.depth_write = io.depth_write;
            }
        }
        if attributes.is_empty() {
            return Ok(self.ir(ty));
        }
        let name = match entry.outputs[0] {
            Output::Position { .. } => "position",
            Output::FragDepth => "depth",
            Output::SampleMask => "mask",
            _ => "color",
        };
        let (members, owner) = (vec![Member::new(name, self.ir(ty))], self.program.name(self.decl));
        Ok(self.b.module.types.lay_out_struct(
            format!("{owner}_output").into(),
            members,
            Layout::Std430,
            None,
        ))
    }

    fn check_interface(&self, fields: &[&Field], stage: Stage, is_output: bool, span: Span) -> Result<()> {
        let (direction, stage_name) = (if is_output { "output" } else { "input" }, stage.name());
        let mut seen = FxHashSet::default();
        for &&Field { ty, io, .. } in fields {
            if let Some(builtin) = io.builtin {
                let fits = match is_output {
                    true => builtin.output.is_some_and(|(own, _)| own == stage),
                    false => builtin.input.is_some_and(|input| input.exists_in(stage)),
                };
                if !fits {
                    fail!(INVALID, io.span, "`{}` is no {direction} of a {stage_name} stage", builtin.name);
                }
                if !seen.insert(builtin.name) {
                    fail!(INVALID, io.span, "`{}` is an {direction} twice", builtin.name);
                }
            }
            let Some(location) = io.location else { continue };
            let is_integer = ty.lane().is_some_and(|lane| lane.scalar().is_integer());
            let is_interpolated = stage == if is_output { Stage::Vertex } else { Stage::Fragment };
            if stage == Stage::Compute {
                fail!(INVALID, io.span, "a compute stage has no `@location`");
            }
            if is_interpolated && is_integer && location.interpolation != Interpolation::Flat {
                fail!(INVALID, io.span, "this holds integers, so it needs `@interpolate(flat)`");
            }
            if location.blend_source.is_some() && (stage, is_output) != (Stage::Fragment, true) {
                fail!(INVALID, io.span, "`@blend_src` is for the outputs of a fragment stage");
            }
        }
        self.check_locations(fields.iter().map(|field| (&field.io, field.ty)), span)
    }

    /// Puts each parameter of the source together from its fields.
    fn gather(&mut self, arguments: &[Vec<Field>], params: &[Ty], workgroup_size: [Extent; 3]) -> Vec<Value> {
        let (mut values, mut varyings) = (Vec::new(), 0);
        for (fields, &ty) in arguments.iter().zip(params) {
            let mut parts = Vec::new();
            for field in fields {
                let value = match field.io.builtin.and_then(|builtin| builtin.input) {
                    Some(Input::Of(builtin)) => self.b.builtin(builtin),
                    Some(Input::Linear(id @ Builtin::WorkgroupId)) => {
                        self.linear_index(id, [Extent::Fixed(1); 3])
                    }
                    Some(Input::Linear(id)) => self.linear_index(id, workgroup_size),
                    None => {
                        varyings += 1;
                        self.b.param(varyings - 1)
                    }
                };
                parts.push(self.b.name(value, field.name.clone()));
            }
            let ir = self.ir(ty);
            values.push(if matches!(ty, Ty::Struct(_)) { self.b.construct(ir, &parts) } else { parts[0] });
        }
        values
    }

    /// Counts `id` through the whole grid, x fastest. `size` is how far it goes within one workgroup.
    fn linear_index(&mut self, id: Builtin, size: [Extent; 3]) -> Value {
        let (id, workgroups) = (self.b.builtin(id), self.b.builtin(Builtin::WorkgroupCount));
        let mut index = self.b.extract(id, 2);
        for axis in [1, 0] {
            let size = match size[axis as usize] {
                Extent::Fixed(size) => self.b.u32(size),
                Extent::Override(size) => self.b.bitcast(Value::Override(size), Type::U32),
            };
            let (count, own) = (self.b.extract(workgroups, axis), self.b.extract(id, axis));
            let length = self.b.op(Op::Mul, &[count, size]);
            let before = self.b.op(Op::Mul, &[index, length]);
            index = self.b.op(Op::Add, &[before, own]);
        }
        index
    }
}

/// Interpolation means nothing for a vertex's inputs and a fragment's outputs.
fn varying(location: Location, is_interpolated: bool) -> Location {
    let Location { location: number, blend_source, .. } = location;
    if is_interpolated {
        location
    } else {
        Location { location: number, blend_source, ..Location::default() }
    }
}
