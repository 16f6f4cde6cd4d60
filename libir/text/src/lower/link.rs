//! Makes a module's vertex and fragment stages agree on their varyings, as WebGPU and OpenGL demand.
//!
//! In Vulkan an output may have more lanes than the input that reads it, the fragment stage alone says how it is
//! interpolated, and an input need not be written. A pair of stages that agrees already is left alone.
//!
//! Needs: each varying is a scalar or a vector.

use std::collections::BTreeMap;

use kiln_ir::{
    Body, FuncId, Interpolation, Location, Member, Module, Output, Sampling, Scalar, SideTable, Stage, Type,
};

use super::interface::{Field, fields_of, return_fields};

/// What both sides of a location must say alike.
#[derive(Clone, Copy, PartialEq)]
struct Varying {
    ty: Type,
    interpolation: Interpolation,
    sampling: Sampling,
}

impl Varying {
    fn new(ty: Type, location: Location) -> Varying {
        let is_flat =
            location.interpolation == Interpolation::Flat || ty.scalar().is_some_and(Scalar::is_integer);
        match location.sampling {
            sampling if !is_flat => Varying { ty, interpolation: location.interpolation, sampling },
            Sampling::Either => {
                Varying { ty, interpolation: Interpolation::Flat, sampling: Sampling::Either }
            }
            _ => Varying { ty, interpolation: Interpolation::Flat, sampling: Sampling::Center },
        }
    }
}

/// By location.
type Varyings = BTreeMap<u32, Varying>;

struct Vertex {
    func: FuncId,
    outputs: Varyings,
    /// The locations on which some fragment stage agrees with it.
    settled: Vec<u32>,
}

impl Vertex {
    fn agrees_with(&self, inputs: &Varyings) -> bool {
        inputs.iter().all(|(location, input)| self.outputs.get(location) == Some(input))
    }

    /// Whether Vulkan would link them. With `may_add`, an output that is missing does not count against that.
    fn can_feed(&self, inputs: &Varyings, may_add: bool) -> bool {
        inputs.iter().all(|(location, input)| {
            let fits = |output: &Varying| {
                output.ty.scalar() == input.ty.scalar() && output.ty.lanes() >= input.ty.lanes()
            };
            self.outputs.get(location).map_or(may_add, fits)
        })
    }
}

pub fn link_stages(module: &mut Module) {
    let of_stage =
        |stage| module.entry_points().filter(move |(.., entry)| entry.stage == stage).map(|(id, ..)| id);
    let vertex = |func| Vertex { func, outputs: outputs_of(module, func), settled: Vec::new() };
    let mut vertices: Vec<Vertex> = of_stage(Stage::Vertex).map(vertex).collect();
    let fragments: Vec<_> = of_stage(Stage::Fragment).map(|func| (func, inputs_of(module, func))).collect();
    for (_, inputs) in &fragments {
        for vertex in vertices.iter_mut().filter(|vertex| vertex.agrees_with(inputs)) {
            vertex.settled.extend(inputs.keys());
        }
    }

    let is_only_fragment = fragments.len() == 1;
    let is_only_pair = is_only_fragment && vertices.len() == 1;
    for (func, inputs) in fragments {
        // Among several pipelines, the other vertex stages may be meant for other fragment stages.
        if !is_only_fragment && vertices.iter().any(|vertex| vertex.agrees_with(&inputs)) {
            continue;
        }
        let mut partners: Vec<_> =
            vertices.iter_mut().filter(|vertex| vertex.can_feed(&inputs, is_only_pair)).collect();
        for (&location, &input) in &inputs {
            let ty = agree(&mut partners, location, input);
            if ty != input.ty {
                widen_input(module, func, location, ty);
            }
        }
    }
    for vertex in vertices {
        if vertex.outputs != outputs_of(module, vertex.func) {
            set_outputs(module, vertex.func, vertex.outputs);
        }
    }
}

/// Drops the inputs that a fragment stage never reads, so that a vertex stage that is compiled apart need not
/// agree on them. One that is interpolated for each sample stays, since it may make the stage run for each.
pub fn drop_unread_inputs(module: &mut Module) {
    let fragments = module
        .entry_points()
        .filter(|(.., entry)| entry.stage == Stage::Fragment && !entry.inputs.is_empty());
    for func in fragments.map(|(func, ..)| func).collect::<Vec<_>>() {
        let (interpolated, function) = (module.interpolated_inputs(func), &mut module.functions[func]);
        let (Some(entry), Some(body)) = (&mut function.entry, &mut function.body) else { continue };
        let uses = body.use_counts();
        for index in (0..entry.inputs.len()).rev() {
            if uses[body.params()[index]] == 0
                && !interpolated.contains(&index)
                && entry.inputs[index].sampling != Sampling::Sample
            {
                entry.inputs.remove(index);
                function.params.remove(index);
                body[Body::ROOT].params.remove(index);
            }
        }
    }
}

/// Makes the partners' outputs at `location` fit `input`, and gives the type that the input must have.
fn agree(partners: &mut [&mut Vertex], location: u32, input: Varying) -> Type {
    // A settled output keeps its type. Otherwise the widest wins, since another fragment stage may read all of it.
    let outputs = partners.iter().filter_map(|vertex| {
        let ty = vertex.outputs.get(&location)?.ty;
        Some((vertex.settled.contains(&location), ty.lanes(), ty))
    });
    let ty = outputs.max().map_or(input.ty, |(.., ty)| ty);
    for vertex in partners.iter_mut().filter(|vertex| !vertex.settled.contains(&location)) {
        vertex.outputs.insert(location, Varying { ty, ..input });
        vertex.settled.push(location);
    }
    ty
}

fn inputs_of(module: &Module, func: FuncId) -> Varyings {
    let function = &module.functions[func];
    let inputs = function.entry.iter().flat_map(|entry| &entry.inputs).zip(&function.params);
    inputs.map(|(&location, &ty)| (location.location, Varying::new(ty, location))).collect()
}

fn outputs_of(module: &Module, func: FuncId) -> Varyings {
    let located = fields_of(module, func).into_iter().filter_map(|field| {
        let Output::Location(location) = field.output else { return None };
        Some((location.location, Varying::new(field.member.ty, location)))
    });
    located.collect()
}

/// The code goes on reading the lanes that it did.
fn widen_input(module: &mut Module, func: FuncId, location: u32, ty: Type) {
    let function = &mut module.functions[func];
    let mut inputs = function.entry.iter().flat_map(|entry| &entry.inputs);
    let index = inputs.position(|input| input.location == location).expect("an input at this location");
    let lanes: Vec<u8> = (0..function.params[index].lanes()).collect();
    function.params[index] = ty;
    module.edit(func, |b| {
        let (narrow, wide) = (b.body.params()[index], b.new_local(ty, None));
        b.body[wide].name = b.body[narrow].name.take();
        b.body[Body::ROOT].params[index] = wide;
        let mut replaced = SideTable::default();
        b.prepend(Body::ROOT, |b| replaced[narrow] = Some(b.swizzle(wide.into(), &lanes)));
        b.body.insts.values_mut().for_each(|inst| replaced.apply(&mut inst.args));
        b.body.regions.values_mut().for_each(|region| replaced.apply(region.exit.args_mut()));
    });
}

/// What the source does not write is zero.
fn set_outputs(module: &mut Module, func: FuncId, mut wanted: Varyings) {
    let restate = |location: Location, varying: Varying| {
        Output::Location(Location {
            interpolation: varying.interpolation,
            sampling: varying.sampling,
            ..location
        })
    };
    let mut fields = fields_of(module, func);
    for field in &mut fields {
        if let Output::Location(location) = field.output
            && let Some(varying) = wanted.remove(&location.location)
        {
            field.member.ty = varying.ty;
            field.output = restate(location, varying);
        }
    }
    fields.extend(wanted.into_iter().map(|(location, varying)| Field {
        member: Member::new(format!("unwritten_{location}"), varying.ty),
        output: restate(Location { location, ..Location::default() }, varying),
        path: None,
    }));
    return_fields(module, func, None, &fields);
}
