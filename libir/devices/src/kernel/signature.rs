//! What a caller may pass to a kernel, by which names.

use kiln_ir::reflect::{DataType, Pipe, Resource};
use kiln_ir::{
    Access, Body, GlobalId, Module, Name, Op, Role, Scalar, SideTable, Space, TextureClass, Value,
};
use kiln_passes::analysis::written_globals;
use rustc_hash::FxHashMap;

use crate::data::layout;
use crate::error::{self, Result};
use crate::interface::{Interface, position_on_binding};

pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// For each resource of the interface.
    pub resources: Vec<Usage>,
    /// The pipes that the launch writes to the host, with the type of all that arrives.
    pub results: Vec<(String, DataType)>,
    /// Whether what an address leads to may be written.
    pub writes_by_address: bool,
    /// All that the code takes an address to lead to. Empty if it only hands addresses on.
    pub addressed_scalars: Vec<Scalar>,
    by_name: FxHashMap<String, Vec<usize>>,
}

/// One name that a caller may give a value.
pub struct Parameter {
    pub name: String,
    pub ty: DataType,
    pub target: Target,
    pub is_written: bool,
    /// The parameters that have this give each resource of the launch once. The others are further names for those.
    pub is_canonical: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// All of a buffer, or of the push constants.
    Buffer(usize),
    Member {
        resource: usize,
        member: usize,
    },
    /// Each buffer of an array of them.
    Buffers(Vec<usize>),
    /// A texture or a sampler, or an array of them, by its name in the source.
    Handle(String),
    /// A pipe that the host writes.
    Pipe,
    /// What only other entry points use.
    Unused,
}

/// What the launch does with a resource, or with any view of its binding.
pub struct Usage {
    pub resource: Resource,
    pub is_used: bool,
    pub is_written: bool,
    /// The resources on its binding, itself among them.
    pub views: Vec<usize>,
}

impl Signature {
    /// `module` has only the functions that `entries` run, and `pipes` were listed before it lost the others.
    pub(super) fn new(
        module: &Module,
        interface: &Interface,
        entries: &[usize],
        pipes: &[Pipe],
        gradients: &[Name],
    ) -> Result<Signature> {
        let resources = usages(module, interface, entries);
        let mut signature = Signature {
            parameters: Vec::new(),
            resources,
            results: Vec::new(),
            writes_by_address: writes_by_address(module),
            addressed_scalars: addressed_scalars(module),
            by_name: FxHashMap::default(),
        };
        signature.add_resources(gradients);
        signature
            .add_pipes(pipes, |name| entries.iter().any(|&entry| interface.entry(entry).name == name))?;
        let unused = signature.resources.iter().filter(|usage| !usage.is_used);
        let unused: Vec<_> = unused.flat_map(|usage| names_of(&usage.resource, Target::Buffer(0))).collect();
        for (name, ty, ..) in unused {
            signature.add(Parameter {
                name,
                ty,
                target: Target::Unused,
                is_written: false,
                is_canonical: false,
            });
        }
        Ok(signature)
    }

    /// There is more than one if kernels that run together each have a parameter of this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Parameter> {
        self.by_name.get(name).into_iter().flatten().map(|&index| &self.parameters[index])
    }

    /// What is in use hides what is not.
    fn add(&mut self, parameter: Parameter) {
        let namesakes = self.by_name.entry(parameter.name.clone()).or_default();
        if namesakes.is_empty() || parameter.target != Target::Unused {
            namesakes.push(self.parameters.len());
            self.parameters.push(parameter);
        }
    }

    /// Each resource goes by its name in the source. The members of a block go by theirs too, and `Block.name` by
    /// `name`, unless two would share one. The members of `gradients` leave their names to those that they belong to.
    fn add_resources(&mut self, gradients: &[Name]) {
        let (mut own, mut short) = (Vec::new(), Vec::new());
        for (index, usage) in self.resources.iter().enumerate().filter(|(_, usage)| usage.is_used) {
            let resource = &usage.resource;
            let target = match &resource.role {
                Role::ElementOf(array, 0) if resource.space.is_buffer() => {
                    let is_element = |&other: &usize| matches!(&self.resources[other].resource.role, Role::ElementOf(it, _) if it == array);
                    Target::Buffers((0..self.resources.len()).filter(is_element).collect())
                }
                Role::ElementOf(..) if resource.space.is_buffer() => continue,
                _ if resource.space == Space::Handle => Target::Handle(resource.name.to_string()),
                _ => Target::Buffer(index),
            };
            for (name, ty, target, is_own) in names_of(resource, target) {
                if !is_own
                    && gradients.contains(&resource.name)
                    && !resource.name.ends_with(&format!(".{name}"))
                {
                    continue;
                }
                let parameter =
                    Parameter { name, ty, target, is_written: usage.is_written, is_canonical: false };
                if is_own { own.push((index, parameter)) } else { short.push((index, parameter)) }
            }
        }
        let mut counts = FxHashMap::<String, u32>::default();
        for (_, parameter) in own.iter().chain(&short) {
            *counts.entry(parameter.name.clone()).or_default() += 1;
        }
        short.retain(|(_, parameter)| counts[&parameter.name] == 1);

        let mut all: Vec<_> = own.into_iter().chain(short).collect();
        all.sort_by_key(|&(resource, _)| resource);
        for group in all.chunk_by_mut(|a, b| a.0 == b.0) {
            let usage = &self.resources[group[0].0];
            if usage.views[0] == group[0].0 {
                mark_canonical(&usage.resource, group);
            }
        }
        all.into_iter().for_each(|(_, parameter)| self.add(parameter));
    }

    fn add_pipes(&mut self, pipes: &[Pipe], is_launched: impl Fn(&str) -> bool) -> Result<()> {
        for pipe in pipes {
            let (name, ty) = (pipe.name.to_string(), layout::array_of(&pipe.element, pipe.element_stride));
            let ends = [&pipe.writer, &pipe.reader]
                .map(|end| end.as_deref().map(|entry| (entry, is_launched(entry))));
            match ends {
                [None, Some((_, true))] => self.add(Parameter {
                    name,
                    ty,
                    target: Target::Pipe,
                    is_written: false,
                    is_canonical: true,
                }),
                [Some((_, true)), None] => self.results.push((name, ty)),
                [Some((inside, true)), Some((outside, false))]
                | [Some((outside, false)), Some((inside, true))] => {
                    let message = format!(
                        "`{inside}` shares the pipe `{name}` with `{outside}`, which is not launched"
                    );
                    return Err(error::bad_request(message)
                        .help("a pipe lasts for one launch, so launch both together"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Chooses among the names of one resource: its members' if it is a block of values and all have one, and else one
/// for the whole.
fn mark_canonical(resource: &Resource, names: &mut [(usize, Parameter)]) {
    let is_member = |parameter: &Parameter| matches!(parameter.target, Target::Member { .. });
    let named_members = names.iter().filter(|(_, parameter)| is_member(parameter)).count();
    let is_complete =
        matches!(&resource.ty, DataType::Struct { members, .. } if members.len() == named_members);
    let parameters = names.iter_mut().map(|(_, parameter)| parameter);
    if is_complete && (!resource.space.is_storage() || resource.role == Role::Parameters) {
        parameters
            .filter(|parameter| is_member(parameter))
            .for_each(|parameter| parameter.is_canonical = true);
        return;
    }
    // The source's own name comes first, but one with a dot is no keyword.
    let wholes = parameters.filter(|parameter| !is_member(parameter));
    if let Some(first) = wholes.min_by_key(|parameter| parameter.name.contains('.')) {
        first.is_canonical = true;
    }
}

/// Each name, its type and its target, and whether it is the source's own.
fn names_of(resource: &Resource, whole: Target) -> Vec<(String, DataType, Target, bool)> {
    let name = match &resource.role {
        Role::ElementOf(array, _) if resource.space.is_buffer() => array,
        _ => &resource.name,
    };
    let is_anonymous = resource.role == Role::Parameters;
    let mut names = vec![(name.to_string(), resource.ty.clone(), whole.clone(), !is_anonymous)];
    if let Some((_, last)) = name.rsplit_once('.') {
        names.push((last.into(), resource.ty.clone(), whole.clone(), false));
    }
    let (DataType::Struct { members, .. }, Target::Buffer(index)) = (&resource.ty, &whole) else {
        return names;
    };
    for (member, declared) in members.iter().enumerate() {
        let name = declared.name.to_string();
        names.push(if members.len() == 1 && declared.offset == 0 && resource.space.is_storage() {
            (name, resource.ty.clone(), whole.clone(), is_anonymous)
        } else {
            (name, declared.ty.clone(), Target::Member { resource: *index, member }, is_anonymous)
        });
    }
    names
}

fn usages(module: &Module, interface: &Interface, entries: &[usize]) -> Vec<Usage> {
    let globals: Vec<GlobalId> =
        module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
    let written = maybe_written(module);
    let all = &interface.reflection.resources;
    let is_used =
        |index: &usize| entries.iter().any(|&entry| interface.entry(entry).resources.contains(index));
    let is_written = |&index: &usize| {
        let resource = &all[index];
        match layout::texture_of(&resource.ty) {
            Some(texture) => {
                matches!(texture.class, TextureClass::Storage(_, access, _) if access != Access::Read)
            }
            // The later buffers of an array have no global of their own.
            None if matches!(resource.role, Role::ElementOf(..)) => resource.space.is_shared(),
            None => resource.space.is_shared() && written[globals[index]],
        }
    };
    let usage = |(index, resource): (usize, &Resource)| {
        let place = |resource: &Resource| (resource.binding, position_on_binding(resource));
        let is_view = |&other: &usize| {
            other == index || resource.view && all[other].view && place(&all[other]) == place(resource)
        };
        let views: Vec<usize> = (0..all.len()).filter(is_view).collect();
        let used = || views.iter().filter(|&view| is_used(view));
        Usage {
            resource: resource.clone(),
            is_used: used().next().is_some(),
            is_written: used().any(is_written),
            views,
        }
    };
    all.iter().enumerate().map(usage).collect()
}

/// What the code writes, or lends to a function.
fn maybe_written(module: &Module) -> SideTable<GlobalId, bool> {
    let mut written = written_globals(module.bodies().map(|(_, body)| body));
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let lent = inst
                .args
                .iter()
                .filter(|&&arg| inst.callee().is_some() && module.type_of(body, arg).is_pointer());
            lent.filter_map(|&arg| body.root(arg).as_global()).for_each(|id| written[id] = true);
        });
    }
    written
}

fn writes_by_address(module: &Module) -> bool {
    let mut writes = false;
    for (_, body) in module.bodies() {
        let is_addressed =
            |&arg: &Value| matches!(module.type_of(body, arg).as_pointer(), Some((Space::Addressed, _)));
        body.walk(Body::ROOT, &mut |_, inst| {
            let written = inst.op().and_then(|op| op.row().writes).map(|operand| &inst.args[operand]);
            let is_foreign = inst.callee().is_some_and(|callee| module.functions[callee].body.is_none())
                && !matches!(inst.op(), Some(Op::CustomDerivative(_)));
            writes |= is_foreign || written.is_some_and(is_addressed);
        });
    }
    writes
}

fn addressed_scalars(module: &Module) -> Vec<Scalar> {
    let mut scalars = Vec::new();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let (Some(Op::Dereference(_)), Some(result)) = (inst.op(), inst.result()) {
                let (_, referent) = body[result].ty.as_pointer().expect("a pointer");
                scalars.extend(module.types.contents(referent).scalars());
            }
        });
    }
    scalars.sort();
    scalars.dedup();
    scalars
}
