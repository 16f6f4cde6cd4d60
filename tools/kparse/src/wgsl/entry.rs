//! Entry points. Each varying becomes a parameter, each built-in input an op, and the result a struct.

use kiln_ir::{
    Builder, Builtin, DepthWrite, EntryPoint, Extent, Function, Interpolation, Layout, Location, Member,
    Module, Op, Output, Sampling, Span, Stage, Type, Value, Values,
};
use naga::{Binding, BuiltIn, ConservativeDepth, EarlyDepthTest, Handle, ShaderStage, TypeInner};

use super::{Code, Reader, invalid, rules, unsupported};
use crate::build::{Checked, Result};

/// A parameter or a result, or one member of either.
pub(super) struct Field<'n> {
    pub name: &'n str,
    pub ty: Handle<naga::Type>,
    pub binding: &'n Binding,
}

impl<'n> Reader<'n> {
    pub(super) fn entry_points(&mut self, module: &mut Module) -> Result<()> {
        let naga = self.naga;
        for (index, entry) in naga.entry_points.iter().enumerate() {
            let span = self.entry_span(module, entry);
            let mut function = self.signature(module, entry, self.workgroup_sizes[index], span)?;
            if let Some(own) = &mut function.entry {
                own.static_uses = self.static_uses(module, &entry.function);
            }
            let func = module.functions.push(function);
            let mut code = Code::new(self, Builder::new(module, func), Some(&entry.function));
            code.gather_arguments(&entry.function)?;
            code.body()?;
        }
        Ok(())
    }

    /// naga keeps no span for an entry point, so this looks back from the first place in it that has one.
    fn entry_span(&self, module: &Module, entry: &naga::EntryPoint) -> Span {
        let text = &module.sources[self.spelling.source].text;
        let inside = entry
            .function
            .body
            .span_iter()
            .map(|(_, &span)| self.spelling.span(span))
            .find(|span| !span.is_none());
        let before = inside.and_then(|inside| text.get(..inside.range().start)).unwrap_or(text);
        let mut places = before.rmatch_indices(&entry.name).map(|(start, name)| start..start + name.len());
        let is_header = |place: &std::ops::Range<usize>| {
            text[..place.start].trim_end().ends_with("fn") && text[place.end..].trim_start().starts_with('(')
        };
        places.find(is_header).map_or(Span::NONE, |place| Span::new(self.spelling.source, place))
    }

    fn signature(
        &mut self,
        module: &mut Module,
        declared: &'n naga::EntryPoint,
        workgroup_size: [Extent; 3],
        span: Span,
    ) -> Result<Function> {
        let mut entry = EntryPoint { workgroup_size, ..EntryPoint::new(stage(declared.stage, span)?) };
        match declared.early_depth_test {
            None => {}
            Some(EarlyDepthTest::Force) => entry.early_fragment_tests = true,
            Some(EarlyDepthTest::Allow { conservative }) => {
                entry.depth_write = match conservative {
                    ConservativeDepth::GreaterEqual => DepthWrite::Greater,
                    ConservativeDepth::LessEqual => DepthWrite::Less,
                    ConservativeDepth::Unchanged => DepthWrite::Unchanged,
                }
            }
        }
        let mut function = Function { span, ..Function::new(declared.name.as_str(), &[], None) };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for argument in &declared.function.arguments {
            inputs.extend(self.fields(argument.name.as_deref(), argument.ty, &argument.binding, span)?);
        }
        for field in &inputs {
            if let Some(location) = location(field.binding, entry.stage == Stage::Fragment, span)? {
                entry.inputs.push(location);
                function.params.push(self.ty(module, field.ty, span)?);
            }
        }
        if let Some(result) = &declared.function.result {
            outputs = self.fields(None, result.ty, &result.binding, span)?;
            for field in &outputs {
                entry.outputs.push(output(field.binding, entry.stage, span)?);
            }
            let ty = self.stored_type(module, result.ty, span)?;
            function.result = Some(match &result.binding {
                Some(_) => wrap(module, &declared.name, entry.outputs[0], ty),
                None => ty,
            });
        }
        self.check_interface(&inputs, entry.stage == Stage::Fragment, span)?;
        self.check_interface(&outputs, entry.stage == Stage::Vertex, span)?;
        rules::check_position(entry.stage, &outputs, span)?;
        Ok(Function { entry: Some(entry), ..function })
    }

    fn fields(
        &self,
        name: Option<&'n str>,
        ty: Handle<naga::Type>,
        binding: &'n Option<Binding>,
        span: Span,
    ) -> Result<Vec<Field<'n>>> {
        let field = |name: Option<&'n str>, ty, binding: &'n Option<Binding>| match binding {
            Some(binding) => Ok(Field { name: name.unwrap_or(""), ty, binding }),
            None => {
                let what = name.map_or("the result".into(), |name| format!("`{name}`"));
                Err(invalid(format!("{what} needs a `@location` or a `@builtin`"), span))
            }
        };
        match (binding, &self.naga.types[ty].inner) {
            (None, TypeInner::Struct { members, .. }) => members
                .iter()
                .map(|member| field(member.name.as_deref(), member.ty, &member.binding))
                .collect(),
            _ => Ok(vec![field(name, ty, binding)?]),
        }
    }
}

impl<'n> Code<'_, 'n, '_> {
    fn gather_arguments(&mut self, function: &'n naga::Function) -> Result<()> {
        let mut params = 0..;
        for argument in &function.arguments {
            let mut parts = Values::new();
            for field in
                self.reader.fields(argument.name.as_deref(), argument.ty, &argument.binding, self.b.span)?
            {
                let value = match *field.binding {
                    Binding::BuiltIn(builtin) => self.builtin(builtin, &field)?,
                    Binding::Location { .. } => self.b.param(params.next().unwrap_or_default()),
                };
                parts.push(self.b.name(value, field.name));
            }
            let ty = self.ty(argument.ty)?;
            self.arguments.push(self.b.compose(ty, &parts)?);
        }
        Ok(())
    }

    fn builtin(&mut self, builtin: BuiltIn, field: &Field) -> Result<Value> {
        let builtin = input(builtin).ok_or_else(|| match builtin {
            BuiltIn::FragDepth | BuiltIn::ClipDistances => {
                invalid(format!("`{}` has a `@builtin` that is only an output", field.name), self.b.span)
            }
            _ => unsupported(&format!("the built-in input {builtin:?}"), self.b.span),
        })?;
        if self.ty(field.ty)? != builtin.ty() {
            let expected = self.b.module.types.display(builtin.ty());
            return Err(invalid(
                format!("the built-in input `{}` must be {expected}", field.name),
                self.b.span,
            ));
        }
        let entry = self.b.module.functions[self.b.func].entry.as_ref();
        let compute =
            entry.filter(|entry| entry.stage == Stage::Compute && self.reader.spelling.has_linear_indices);
        match (builtin, compute.map(|entry| entry.workgroup_size)) {
            (Builtin::VertexIndex, Some(size)) => self.linear_index(Builtin::GlobalInvocationId, size),
            (Builtin::InstanceIndex, Some(_)) => {
                self.linear_index(Builtin::WorkgroupId, [Extent::Fixed(1); 3])
            }
            _ => Ok(self.b.builtin(builtin)),
        }
    }

    /// Counts `id` through the whole grid, x fastest. `size` is how far it goes within one workgroup.
    fn linear_index(&mut self, id: Builtin, size: [Extent; 3]) -> Result<Value> {
        let (id, workgroups) = (self.b.builtin(id), self.b.builtin(Builtin::WorkgroupCount));
        let mut index = self.b.extract(id, 2);
        for axis in [1, 0] {
            let size = match size[axis as usize] {
                Extent::Fixed(size) => self.b.u32(size),
                Extent::Override(size) => self.b.reinterpret(Value::Override(size), Type::U32)?,
            };
            let (count, own) = (self.b.extract(workgroups, axis), self.b.extract(id, axis));
            let length = self.b.op(Op::Mul, &[count, size]);
            let before = self.b.op(Op::Mul, &[index, length]);
            index = self.b.op(Op::Add, &[before, own]);
        }
        Ok(index)
    }
}

fn input(builtin: BuiltIn) -> Option<Builtin> {
    Some(match builtin {
        BuiltIn::Position { .. } => Builtin::FragCoord,
        BuiltIn::PrimitiveIndex => Builtin::PrimitiveIndex,
        BuiltIn::ViewIndex => Builtin::ViewIndex,
        BuiltIn::BaseInstance => Builtin::BaseInstance,
        BuiltIn::BaseVertex => Builtin::BaseVertex,
        BuiltIn::InstanceIndex => Builtin::InstanceIndex,
        BuiltIn::VertexIndex => Builtin::VertexIndex,
        BuiltIn::DrawIndex => Builtin::DrawIndex,
        BuiltIn::PointCoord => Builtin::PointCoord,
        BuiltIn::FrontFacing => Builtin::FrontFacing,
        BuiltIn::SampleIndex => Builtin::SampleIndex,
        BuiltIn::SampleMask => Builtin::SampleMask,
        BuiltIn::GlobalInvocationId => Builtin::GlobalInvocationId,
        BuiltIn::LocalInvocationId => Builtin::LocalInvocationId,
        BuiltIn::LocalInvocationIndex => Builtin::LocalInvocationIndex,
        BuiltIn::WorkGroupId => Builtin::WorkgroupId,
        BuiltIn::NumWorkGroups => Builtin::WorkgroupCount,
        BuiltIn::NumSubgroups => Builtin::SubgroupCount,
        BuiltIn::SubgroupId => Builtin::SubgroupIndex,
        BuiltIn::SubgroupSize => Builtin::SubgroupSize,
        BuiltIn::SubgroupInvocationId => Builtin::SubgroupInvocationIndex,
        _ => return None,
    })
}

fn stage(stage: ShaderStage, span: Span) -> Result<Stage> {
    match stage {
        ShaderStage::Vertex => Ok(Stage::Vertex),
        ShaderStage::Fragment => Ok(Stage::Fragment),
        ShaderStage::Compute => Ok(Stage::Compute),
        _ => Err(unsupported(&format!("the {stage:?} stage"), span)),
    }
}

/// naga fills in an interpolation even where nothing is interpolated.
fn location(binding: &Binding, is_interpolated: bool, span: Span) -> Result<Option<Location>> {
    let &Binding::Location { location, interpolation, sampling, blend_src, per_primitive } = binding else {
        return Ok(None);
    };
    if per_primitive {
        return Err(unsupported("per-primitive varyings", span));
    }
    let interpolation = match interpolation.filter(|_| is_interpolated) {
        None | Some(naga::Interpolation::Perspective) => Interpolation::Perspective,
        Some(naga::Interpolation::Linear) => Interpolation::Linear,
        Some(naga::Interpolation::Flat) => Interpolation::Flat,
        Some(naga::Interpolation::PerVertex) => return Err(unsupported("per-vertex varyings", span)),
    };
    let sampling = match sampling.filter(|_| is_interpolated) {
        None | Some(naga::Sampling::Center | naga::Sampling::First) => Sampling::Center,
        Some(naga::Sampling::Centroid) => Sampling::Centroid,
        Some(naga::Sampling::Sample) => Sampling::Sample,
        Some(naga::Sampling::Either) => Sampling::Either,
    };
    let blend_source = blend_src.map(|source| u8::try_from(source).unwrap_or(u8::MAX));
    Ok(Some(Location { location, interpolation, sampling, blend_source, ..Location::default() }))
}

fn output(binding: &Binding, stage: Stage, span: Span) -> Result<Output> {
    Ok(match *binding {
        Binding::BuiltIn(BuiltIn::Position { invariant }) => Output::Position { invariant },
        Binding::BuiltIn(BuiltIn::PointSize) => Output::PointSize,
        Binding::BuiltIn(BuiltIn::ClipDistances) => Output::ClipDistances,
        Binding::BuiltIn(BuiltIn::CullDistance) => Output::CullDistances,
        Binding::BuiltIn(BuiltIn::FragDepth) => Output::FragDepth,
        Binding::BuiltIn(BuiltIn::SampleMask) => Output::SampleMask,
        Binding::BuiltIn(other) if input(other).is_some() => {
            return Err(invalid("the result has a `@builtin` that is only an input", span));
        }
        Binding::BuiltIn(other) => return Err(unsupported(&format!("the built-in output {other:?}"), span)),
        Binding::Location { .. } => {
            Output::Location(location(binding, stage == Stage::Vertex, span)?.unwrap_or_default())
        }
    })
}

/// The struct that holds an entry point's only output.
fn wrap(module: &mut Module, entry: &str, output: Output, ty: Type) -> Type {
    let name = match output {
        Output::Position { .. } => "position",
        Output::FragDepth => "depth",
        Output::SampleMask => "mask",
        _ => "color",
    };
    module.types.lay_out_struct(
        format!("{entry}_output").into(),
        vec![Member::new(name, ty)],
        Layout::Std430,
        None,
    )
}
