//! Gives entry points the inputs and outputs that shading languages allow.
//!
//! Leaves: each varying is a scalar or a vector, and a vertex stage has a position.

use kiln_ir::{
    Body, Builder, Exit, FuncId, Layout, Location, Member, Module, Name, Op, Output, Scalar, SideTable,
    Stage, Type, Types, Value,
};

use super::layout::part_name;
use crate::places::{bodies_reached_by, writes_resource};

/// `has_output` says which outputs the language has. The others are left out.
pub fn flatten_interfaces(module: &mut Module, has_output: fn(Output) -> bool) {
    for func in entry_ids(module) {
        module.edit(func, flatten_inputs);
        flatten_outputs(module, func, has_output);
    }
}

/// Leaves out the early fragment tests on which no result depends.
pub fn drop_idle_early_tests(module: &mut Module) {
    for func in entry_ids(module) {
        if module.functions[func].entry.as_ref().is_some_and(|entry| entry.early_fragment_tests) {
            let matter = early_tests_matter(module, func);
            module.functions[func].entry.iter_mut().for_each(|entry| entry.early_fragment_tests = matter);
        }
    }
}

/// Whether testing depth and stencil before the fragment stage runs could change what is drawn or stored.
pub fn early_tests_matter(module: &Module, id: FuncId) -> bool {
    let outputs = module.functions[id].entry.iter().flat_map(|entry| &entry.outputs);
    let mut matters =
        outputs.into_iter().any(|output| matches!(output, Output::FragDepth | Output::SampleMask));
    for body in bodies_reached_by(module, id) {
        body.walk_regions(Body::ROOT, &mut |_, region| matters |= region.exit == Exit::Discard);
        body.walk(Body::ROOT, &mut |_, inst| {
            matters |= inst.op() == Some(Op::Demote) || writes_resource(module, body, inst)
        });
    }
    matters
}

pub fn entry_ids(module: &Module) -> Vec<FuncId> {
    module.entry_points().map(|(id, ..)| id).collect()
}

/// A vector or scalar in a varying.
struct Leaf {
    name: Name,
    ty: Type,
    location: Location,
    path: Vec<u32>,
}

fn leaves(types: &Types, name: &str, ty: Type, first: Location) -> Vec<Leaf> {
    fn visit(
        types: &Types,
        name: &str,
        ty: Type,
        path: Vec<u32>,
        next: &mut Location,
        found: &mut Vec<Leaf>,
    ) {
        if ty.as_lanes().is_some() {
            found.push(Leaf { name: name.into(), ty, location: *next, path });
            next.location = next.location.saturating_add(1);
            return;
        }
        for index in 0..types.part_count(ty).unwrap_or(0) {
            let (part, _) = types.part(ty, index).expect("a part");
            visit(
                types,
                &part_name(types, name, ty, index),
                part,
                [&path[..], &[index]].concat(),
                next,
                found,
            );
        }
    }
    let mut found = Vec::new();
    visit(types, name, ty, Vec::new(), &mut { first }, &mut found);
    found
}

fn flatten_inputs(b: &mut Builder) {
    let old = b.body[Body::ROOT].params.clone();
    if old.iter().all(|&param| b.body[param].ty.as_lanes().is_some()) {
        return;
    }
    let entry = b.module.functions[b.func].entry.as_mut().expect("an entry point");
    let locations = std::mem::take(&mut entry.inputs);
    let (mut params, mut inputs, mut rebuilt) = (Vec::new(), Vec::new(), SideTable::default());
    b.prepend(Body::ROOT, |b| {
        for (&param, location) in old.iter().zip(locations) {
            let (name, ty) = (b.body[param].name.clone().unwrap_or("input".into()), b.body[param].ty);
            let first = params.len();
            for leaf in leaves(&b.module.types, &name, ty, location) {
                params.push(b.new_local(leaf.ty, None));
                b.name(params[params.len() - 1].into(), leaf.name);
                inputs.push(leaf.location);
            }
            let whole = assemble(b, ty, &mut params[first..].iter().map(|&part| part.into()));
            rebuilt[param] = Some(b.name(whole, name));
        }
    });
    b.body.insts.values_mut().for_each(|inst| rebuilt.apply(&mut inst.args));
    b.body.regions.values_mut().for_each(|region| rebuilt.apply(region.exit.args_mut()));
    let function = &mut b.module.functions[b.func];
    function.params = params.iter().map(|&param| b.body[param].ty).collect();
    function.entry.as_mut().expect("an entry point").inputs = inputs;
    b.body[Body::ROOT].params = params.into();
}

fn assemble(b: &mut Builder, ty: Type, leaves: &mut dyn Iterator<Item = Value>) -> Value {
    if ty.as_lanes().is_some() {
        return leaves.next().expect("a value for each leaf");
    }
    let parts = (0..b.module.types.part_count(ty).unwrap_or(0)).map(|index| {
        let (part, _) = b.module.types.part(ty, index).expect("a part");
        assemble(b, b.module.types.plain(part), leaves)
    });
    let parts: Vec<Value> = parts.collect();
    b.construct(ty, &parts)
}

/// A member of an entry point's result.
#[derive(PartialEq)]
pub struct Field {
    pub member: Member,
    pub output: Output,
    /// Where the present result has its value. `None` for zero.
    pub path: Option<Vec<u32>>,
}

/// The members of an entry point's result, as they stand.
pub fn fields_of(module: &Module, func: FuncId) -> Vec<Field> {
    let function = &module.functions[func];
    let definition = function.result.and_then(|ty| module.types.as_struct(ty));
    let members = definition.into_iter().flat_map(|definition| &definition.members);
    let outputs = function.entry.iter().flat_map(|entry| &entry.outputs);
    let fields = members.zip(outputs).zip(0..);
    fields
        .map(|((member, &output), index)| Field { member: member.clone(), output, path: Some(vec![index]) })
        .collect()
}

fn flatten_outputs(module: &mut Module, func: FuncId, has_output: fn(Output) -> bool) {
    let mut fields = Vec::new();
    for (field, index) in fields_of(module, func).into_iter().zip(0..) {
        match field.output {
            output if !has_output(output) => {}
            Output::Location(first) if field.member.ty.as_lanes().is_none() => {
                let parts = leaves(&module.types, &field.member.name, field.member.ty, first);
                fields.extend(parts.into_iter().map(|leaf| Field {
                    member: Member::new(leaf.name, leaf.ty),
                    output: Output::Location(leaf.location),
                    path: Some([&[index], &leaf.path[..]].concat()),
                }));
            }
            _ => fields.push(field),
        }
    }
    let function = &module.functions[func];
    let is_vertex = function.entry.as_ref().is_some_and(|entry| entry.stage == Stage::Vertex);
    if is_vertex && !fields.iter().any(|field| matches!(field.output, Output::Position { .. })) {
        let member = Member::new("position", Type::vector(Scalar::F32, 4));
        fields.push(Field { member, output: Output::Position { invariant: false }, path: None });
    }
    let returns_empty_struct = fields.is_empty() && function.result.is_some();
    if returns_empty_struct || fields != fields_of(module, func) {
        return_fields(module, func, None, &fields);
    }
}

/// Makes an entry point return `fields`, in a struct of this name or of the old one.
pub fn return_fields(module: &mut Module, func: FuncId, name: Option<Name>, fields: &[Field]) {
    let old = module.functions[func].result.and_then(|ty| module.types.as_struct(ty));
    let name = name.or_else(|| Some(old?.name.clone())).unwrap_or("Outputs".into());
    let members = fields.iter().map(|field| field.member.clone()).collect();
    let result =
        (!fields.is_empty()).then(|| module.types.lay_out_struct(name, members, Layout::Std430, None));
    module.edit(func, |b| {
        b.rewrite_exits(|b, exit| {
            let Exit::Return(old) = exit else { return exit };
            let parts: Vec<Value> = fields.iter().map(|field| value_of(b, field, old)).collect();
            Exit::Return(result.map(|ty| b.construct(ty, &parts)))
        });
    });
    let function = &mut module.functions[func];
    function.result = result;
    function.entry.as_mut().expect("an entry point").outputs =
        fields.iter().map(|field| field.output).collect();
}

/// A field with other lanes than the old value drops the last ones, or adds zeros.
fn value_of(b: &mut Builder, field: &Field, old: Option<Value>) -> Value {
    let ty = b.module.types.plain(field.member.ty);
    let Some((path, old)) = field.path.as_ref().zip(old) else { return b.zero(ty) };
    let value = path.iter().fold(old, |whole, &index| b.extract(whole, index));
    let Some((scalar, lanes)) = ty.as_lanes().filter(|_| b.type_of(value) != ty) else { return value };
    let mut parts = b.parts(value);
    parts.resize(lanes.into(), b.zero(scalar.ty()));
    b.construct(ty, &parts)
}
