//! Gives entry points the inputs and outputs that WGSL allows.
//!
//! Leaves: each varying is a scalar or a vector; a vertex stage has a position and no point size; and no
//! two entry points with different outputs return one struct.

use kiln_ir::{
    Body, Builder, Exit, Layout, Location, Member, Module, Name, Output, Scalar, SideTable, Stage, Type,
    Types, Value,
};
use rustc_hash::FxHashMap;

use super::layout::part_name;
use super::private_tag;

pub fn flatten_interfaces(module: &mut Module) {
    let mut outputs_of = FxHashMap::default();
    for func in module.entry_points().map(|(id, ..)| id).collect::<Vec<_>>() {
        module.edit(func, |b| {
            flatten_inputs(b);
            let function = &b.module.functions[func];
            let entry = function.entry.as_ref().expect("an entry point");
            let own = (entry.stage, entry.outputs.clone());
            let is_shared = *outputs_of.entry(function.result).or_insert_with(|| own.clone()) != own;
            flatten_outputs(b, is_shared && function.result.is_some());
        });
    }
    match_interpolation(module);
}

/// Elsewhere the fragment stage alone says how a varying is interpolated, but WebGPU wants both stages to agree.
fn match_interpolation(module: &mut Module) {
    let fragments: Vec<_> =
        module.entry_points().filter(|(.., entry)| entry.stage == Stage::Fragment).collect();
    let [(_, _, fragment)] = fragments[..] else { return };
    let inputs = fragment.inputs.clone();
    let entries = module.functions.values_mut().filter_map(|function| function.entry.as_mut());
    for output in entries.filter(|entry| entry.stage == Stage::Vertex).flat_map(|entry| &mut entry.outputs) {
        if let Output::Location(own) = output {
            *own = *inputs.iter().find(|input| input.location == own.location).unwrap_or(own);
        }
    }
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

fn flatten_outputs(b: &mut Builder, is_shared: bool) {
    let (function, types) = (&b.module.functions[b.func], &b.module.types);
    let entry = function.entry.as_ref().expect("an entry point");
    let old = function.result.and_then(|ty| types.as_struct(ty));
    // Each new member, with its path in the old result; none for a position that the source lacks.
    let mut new: Vec<(Member, Output, Option<Vec<u32>>)> = Vec::new();
    for ((member, &output), index) in old.iter().flat_map(|old| &old.members).zip(&entry.outputs).zip(0..) {
        match output {
            Output::PointSize | Output::CullDistances => {}
            Output::Location(first) => {
                new.extend(leaves(types, &member.name, member.ty, first).into_iter().map(|leaf| {
                    let path = [&[index], &leaf.path[..]].concat();
                    (Member::new(leaf.name, leaf.ty), Output::Location(leaf.location), Some(path))
                }))
            }
            _ => new.push((member.clone(), output, Some(vec![index]))),
        }
    }
    let position = Type::vector(Scalar::F32, 4);
    let is_unchanged = new.len() == entry.outputs.len()
        && new.is_empty() == old.is_none()
        && new.iter().all(|(.., path)| path.as_ref().is_some_and(|path| path.len() == 1));
    if entry.stage == Stage::Vertex
        && !entry.outputs.iter().any(|output| matches!(output, Output::Position { .. }))
    {
        new.push((Member::new("position", position), Output::Position { invariant: false }, None));
    } else if is_unchanged && !is_shared {
        return;
    }
    let name = old.map_or("Outputs".into(), |old| old.name.clone());
    let tag = private_tag(&format!("outputs of the {} stage `{}`", entry.stage.name(), function.name));
    let members = new.iter().map(|(member, ..)| member.clone()).collect();
    let result = (!new.is_empty()).then(|| b.module.types.lay_out_struct(name, members, Layout::Std430, tag));
    b.rewrite_exits(|b, exit| {
        let Exit::Return(old) = exit else { return exit };
        let parts = new.iter().map(|(.., path)| match path.as_ref().zip(old) {
            Some((path, old)) => path.iter().fold(old, |whole, &index| b.extract(whole, index)),
            None => b.zero(position),
        });
        let parts: Vec<Value> = parts.collect();
        Exit::Return(result.map(|ty| b.construct(ty, &parts)))
    });
    let function = &mut b.module.functions[b.func];
    function.result = result;
    function.entry.as_mut().expect("an entry point").outputs =
        new.iter().map(|&(_, output, _)| output).collect();
}
