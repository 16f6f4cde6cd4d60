//! The source's view of a module: what its names mean, and which of its resources the generated code's stand for.
//!
//! Data is laid out by the source's types, which a back end may respell but never moves.

use std::fmt;

use kiln_ir::reflect::{DataType, Entry, Pipe, Reflection, Resource};
use kiln_ir::{Access, Body, Builtin, Global, Length, Module, Op, Role, Space, Stage};
use kiln_passes::optimize::{Setting, resolve_overrides};

use crate::data::layout::{self, Run};
use crate::data::record_type;
use crate::driver::Properties;
use crate::error::{self, Result};
use crate::job::Job;

/// The most textures or samplers in an array that declares no length.
const OPEN_ARRAY_HANDLES: u32 = 1 << 16;

/// The most buffers in an array.
const MOST_BUFFERS: u32 = 1 << 10;

pub struct Interface {
    pub reflection: Reflection,
    pub pipes: Vec<Pipe>,
    /// For each entry point.
    pub workgroup_memory_bytes: Vec<u64>,
    /// For each entry point, whether it asks where in the grid it is but not how large that is, and so leaves it
    /// to the launch to cover the data.
    pub needs_a_grid: Vec<bool>,
}

/// A resource, or a part of one.
#[derive(Clone, Debug)]
pub struct Place {
    pub resource: usize,
    /// In bytes; among handles, in elements.
    pub offset: u64,
    pub ty: DataType,
    /// The member of the resource that this is, or is in.
    pub member: Option<usize>,
    /// How many members and indices lead here.
    pub depth: usize,
}

/// What the host puts in a resource of the generated code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// A resource of the source, or one element of it.
    Source(usize, Option<usize>),
    PrintBuffer,
    Ring(usize),
    DrawParameters,
    WorkgroupCounts,
}

impl Interface {
    pub fn new(module: &Module, job: &Job) -> Result<Interface> {
        let mut fixed = std::borrow::Cow::Borrowed(module);
        if !module.overrides.is_empty() {
            resolve_overrides(fixed.to_mut(), |_, _| Setting::Default)?;
        }
        let workgroup_memory = |(entry, _, _)| {
            let globals = fixed.globals_used_by(entry).into_iter().map(|id| &fixed.globals[id]);
            globals
                .filter(|global| global.space == Space::Workgroup)
                .map(|global| fixed.types.size(global.ty))
                .fold(0, u64::saturating_add)
        };
        let needs_a_grid = |(entry, _, _)| {
            let functions = fixed.callees_first([entry]);
            let bodies = || functions.iter().filter_map(|&id| fixed.functions[id].body.as_ref());
            let reads =
                |builtin| bodies().any(|body| body.has_op(Body::ROOT, |op| op == Op::Builtin(builtin)));
            (reads(Builtin::GlobalInvocationId) || reads(Builtin::WorkgroupId))
                && !reads(Builtin::WorkgroupCount)
        };
        let mut reflection = Reflection { pipes: Pipe::list(&fixed), ..Reflection::new(&fixed) };
        kiln_filter::check_reflection_size(&reflection)?;
        let pipes = std::mem::take(&mut reflection.pipes);
        close_handle_arrays(&mut reflection.resources, job);
        split_buffer_arrays(&mut reflection, job)?;
        for (name, spelling) in &job.buffers {
            let misfit =
                |problem| error::bad_request(format!("cannot declare the buffer `{name}`: {problem}"));
            if reflection.resources.iter().flat_map(host_names).any(|taken| taken == name) {
                return Err(misfit("that name is taken".into()));
            }
            reflection
                .resources
                .push(undeclared_buffer(name, record_type::buffer_type(spelling, &fixed).map_err(misfit)?));
        }
        Ok(Interface {
            reflection,
            pipes,
            needs_a_grid: fixed.entry_points().map(needs_a_grid).collect(),
            workgroup_memory_bytes: fixed.entry_points().map(workgroup_memory).collect(),
        })
    }

    pub fn resource(&self, index: usize) -> &Resource {
        &self.reflection.resources[index]
    }

    pub fn entry(&self, index: usize) -> &Entry {
        &self.reflection.entry_points[index]
    }

    pub fn pipe_named(&self, name: &str) -> Option<usize> {
        self.pipes.iter().position(|pipe| pipe.name == name)
    }

    pub fn entries(&self, stage: Stage) -> impl Iterator<Item = usize> + Clone {
        (0..self.reflection.entry_points.len()).filter(move |&index| self.entry(index).stage == stage)
    }

    /// The entry point of this name or, without a name, the only one of its stage.
    pub fn entry_named(&self, stage: Stage, name: Option<&str>) -> Result<usize> {
        let found: Vec<usize> = self
            .entries(stage)
            .filter(|&index| name.is_none_or(|name| self.entry(index).name == name))
            .collect();
        let names = error::list(self.entries(stage).map(|index| &self.entry(index).name));
        let flag =
            if stage == Stage::Compute { "--launch".into() } else { format!("--{}-entry", stage.name()) };
        match (&found[..], name, stage.name()) {
            (&[only], ..) => Ok(only),
            (_, Some(name), stage) => {
                Err(error::unknown_name(format!("no {stage} entry point is named `{name}`"))
                    .note(format!("the module has {names}")))
            }
            ([], None, "compute")
                if self.entries(Stage::Compute).count() < self.reflection.entry_points.len() =>
            {
                Err(error::bad_request("the module has no compute entry point")
                    .help("`--draw WIDTHxHEIGHT` runs vertex and fragment entries"))
            }
            ([], None, stage) => Err(error::bad_request(format!("the module has no {stage} entry point"))),
            (_, None, stage) => {
                Err(error::bad_request(format!("the module has the {stage} entry points {names}"))
                    .help(format!("choose with `{flag} ENTRY`")))
            }
        }
    }

    /// Refuses a launch of so many workgroups that a device with these `limits` cannot make.
    pub fn check_limits(&self, entry: usize, counts: [u64; 3], limits: &Properties) -> Result<()> {
        let within = |amount: u64, most: u64, what: fmt::Arguments| {
            if amount <= most {
                return Ok(());
            }
            let (name, device) = (&self.entry(entry).name, limits.name);
            Err(error::past_limit(format!(
                "cannot launch `{name}`: it has {amount} {what}, and the {device} device's limit is {most}"
            )))
        };
        let size = self.entry(entry).workgroup_size.map(u64::from);
        let invocations = size.into_iter().fold(1, u64::saturating_mul);
        within(invocations, limits.workgroup_invocations.into(), format_args!("invocations in a workgroup"))?;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (most_size, most_count) = (limits.workgroup_size[axis], limits.workgroup_count[axis]);
            within(size[axis], most_size.into(), format_args!("invocations along {name} in a workgroup"))?;
            within(counts[axis], most_count.into(), format_args!("workgroups along {name}"))?;
            within(counts[axis] * size[axis], 1 << u32::BITS, format_args!("invocations along {name}"))?;
        }
        let bytes = self.workgroup_memory_bytes[entry];
        within(bytes, limits.workgroup_memory_bytes, format_args!("bytes of workgroup memory"))
    }

    /// The bytes that a device gets for a buffer of `size`. A derivative adds to narrow floats by exchanging whole words,
    /// through the view `NAME_grad_words`, so such a buffer must not end inside one.
    pub fn padded_size(&self, resource: usize, size: u64) -> u64 {
        let own = self.resource(resource);
        let is_word_view =
            |it: &Resource| it.view && it.binding == own.binding && it.name.ends_with("_grad_words");
        if own.view && self.reflection.resources.iter().any(is_word_view) {
            size.next_multiple_of(4)
        } else {
            size
        }
    }

    /// A name for exactly this resource, for a caller that goes by indices. No source can spell it.
    pub fn unique_name(resource: usize) -> String {
        format!("#{resource}")
    }

    /// All that `path` names: a resource or a parameter, and then any `.member` and `[index]`. Several kernels may
    /// have a parameter of one name, and linked stages a resource.
    pub fn places(&self, path: &str) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        let mut problem = None;
        for (index, resource) in self.reflection.resources.iter().enumerate() {
            let whole = Place { resource: index, offset: 0, ty: resource.ty.clone(), member: None, depth: 0 };
            if path.strip_prefix('#').is_some_and(|number| number.parse() == Ok(index)) {
                return Ok(vec![whole]);
            }
            let found = match after_name(path, &resource.name) {
                _ if direct_names(resource).any(|name| after_name(path, name).is_some()) => {
                    whole.follow(&format!(".{path}"))
                }
                Some(rest) => whole.follow(rest),
                None => continue,
            };
            match found {
                Ok(place) => places.push(place),
                Err(reason) => problem = Some(error::unknown_name(format!("there is no `{path}`: {reason}"))),
            }
        }
        if !places.is_empty() {
            return Ok(places);
        }
        Err(problem.unwrap_or_else(|| {
            let mut names: Vec<&str> = self.reflection.resources.iter().flat_map(host_names).collect();
            names.extend(self.pipes.iter().map(|pipe| pipe.name.as_str()));
            let names: indexmap::IndexSet<&str> = names.into_iter().collect();
            error::unknown_name(format!("no resource, parameter or pipe is named `{path}`"))
                .note(format!("the module has {}", error::list(names)))
        }))
    }

    /// The origin of each resource of `target`, which was made from this module.
    pub fn origins(&self, target: &Reflection) -> Result<Vec<Origin>> {
        let origin = |(index, resource): (usize, &Resource)| {
            let source =
                |name: &str, element| Some(Origin::Source(self.source_of(name, target, index)?, element));
            let found = match &resource.role {
                // Code that cannot run with such an array may still declare one.
                _ if resource.buffer_array => {
                    source(&format!("{}[0]", resource.name), None).or_else(|| source(&resource.name, Some(0)))
                }
                // Buffers may also hold an array of textures.
                Role::ElementOf(name, element) if resource.space.is_buffer() => {
                    source(&resource.name, None).or_else(|| source(name, Some(*element as usize)))
                }
                Role::PrintBuffer => Some(Origin::PrintBuffer),
                Role::DrawParameters => Some(Origin::DrawParameters),
                Role::WorkgroupCounts => Some(Origin::WorkgroupCounts),
                Role::PipeRing(name) => {
                    self.pipe_named(name).map(Origin::Ring).or_else(|| source(&resource.name, None))
                }
                Role::Declared | Role::Parameters => source(&resource.name, None),
                Role::ElementOf(name, element) => source(name, Some(*element as usize)),
                // The sampler of the element `maps_2` is `maps_sampler_2`.
                Role::SamplerOf(name) => match name.rsplit_once('_') {
                    Some((array, element))
                        if resource.name.ends_with(element) && element.parse::<u32>().is_ok() =>
                    {
                        source(array, element.parse().ok())
                    }
                    _ => source(&resource.name, None).or_else(|| source(name, None)),
                },
            };
            found.ok_or_else(|| {
                kiln_ir::Diagnostic::bug(format!("`{}` is no resource of the source", resource.name))
            })
        };
        target.resources.iter().enumerate().map(origin).collect()
    }

    /// Gives each open array of buffers in `module` the length that the job has given it.
    pub fn close_buffer_arrays(&self, module: &mut Module) {
        for id in module.globals.ids() {
            let Global { name, ty, .. } = &module.globals[id];
            if let (Some(block), None) = (module.types.buffer_array_block(*ty), module.types.part_count(*ty))
            {
                let is_element =
                    |it: &&Resource| matches!(&it.role, Role::ElementOf(array, _) if array == name);
                let length =
                    Length::Fixed(self.reflection.resources.iter().filter(is_element).count() as u32);
                module.globals[id].ty = module.types.buffer_array(block, length);
            }
        }
    }

    /// Adds to `target` what an entry point uses in `declared`, and the optimiser found no use for. Code from
    /// elsewhere may have one. Both were made from this module.
    pub fn restore_dropped_resources(&self, target: &mut Reflection, declared: &Reflection) -> Result<()> {
        // A source's resource, and whether this is the sampler that was split from it.
        let halves = |reflection: &Reflection| -> Result<Vec<_>> {
            let half = |(origin, resource): (Origin, &Resource)| match origin {
                Origin::Source(source, _) => Some((source, matches!(resource.role, Role::SamplerOf(_)))),
                _ => None,
            };
            Ok(self.origins(reflection)?.into_iter().zip(&reflection.resources).map(half).collect())
        };
        let (kept, all) = (halves(target)?, halves(declared)?);
        for entry in target.entry_points.iter_mut().filter(|entry| entry.kernel.is_none()) {
            let mut dropped = find_entry(declared, entry).map_or(Vec::new(), |own| own.resources.clone());
            dropped.retain(|&used| entry.resources.iter().all(|&other| kept[other] != all[used]));
            for used in dropped {
                entry.resources.push(target.resources.len());
                target.resources.push(declared.resources[used].clone());
            }
        }
        Ok(())
    }

    /// Names need not be unique, so the entry points that use the resource tell which it is, and then its binding.
    fn source_of(&self, name: &str, target: &Reflection, resource: usize) -> Option<usize> {
        let users = target.entry_points.iter().filter(|entry| entry.resources.contains(&resource));
        // The unmerged version of a kernel is no entry point of the source.
        let users = users.filter_map(|user| find_entry(&self.reflection, user));
        let is_used_alike = |candidate: usize| users.clone().all(|user| user.resources.contains(&candidate));
        let candidates =
            (0..self.reflection.resources.len()).filter(|&candidate| self.resource(candidate).name == name);
        candidates.min_by_key(|&candidate| {
            (
                !is_used_alike(candidate),
                self.resource(candidate).binding != target.resources[resource].binding,
            )
        })
    }
}

fn undeclared_buffer(name: &str, ty: DataType) -> Resource {
    let (space, role) = (Space::Storage(Access::ReadWrite), Role::Declared);
    Resource {
        name: name.into(),
        space,
        role,
        binding: None,
        ty,
        tag: None,
        block_tag: None,
        aliased: false,
        view: false,
        buffer_array: false,
    }
}

/// An open array of textures or samplers ends with the last element that `job` binds, in it or in a view of it.
fn close_handle_arrays(resources: &mut [Resource], job: &Job) {
    for index in 0..resources.len() {
        let last = last_bound_index(&resources[index], resources, job);
        if let Resource { space: Space::Handle, ty: DataType::Array { length: length @ None, .. }, .. } =
            &mut resources[index]
        {
            *length = Some(last.min(OPEN_ARRAY_HANDLES - 1) + 1);
        }
    }
}

fn last_bound_index(array: &Resource, all: &[Resource], job: &Job) -> u32 {
    let views = all.iter().filter(|other| array.view && other.binding == array.binding).chain([array]);
    let name = |it: &'_ Resource| {
        if let Role::ElementOf(name, _) = &it.role { name.clone() } else { it.name.clone() }
    };
    let indices = views
        .map(name)
        .flat_map(|name| job.bound_names().filter_map(move |path| split_index(after_name(path, &name)?)));
    indices.map(|(index, _)| index).fold(0, u32::max)
}

/// Makes a resource of each buffer in an array: `name[0]` takes the array's place, and the others follow all the rest.
/// They share its binding. An open array ends with the last element that `job` binds.
pub fn split_buffer_arrays(reflection: &mut Reflection, job: &Job) -> Result<()> {
    for index in 0..reflection.resources.len() {
        let array = reflection.resources[index].clone();
        let (DataType::Array { element, length, .. }, true) = (&array.ty, array.buffer_array) else {
            continue;
        };
        let count =
            length.unwrap_or_else(|| last_bound_index(&array, &reflection.resources, job).saturating_add(1));
        if count > MOST_BUFFERS
            && reflection.entry_points.iter().any(|entry| entry.resources.contains(&index))
        {
            let message =
                format!("`{}` has {count} buffers, and krun binds at most {MOST_BUFFERS}", array.name);
            return Err(error::past_limit(message));
        }
        let buffer = |position: u32| Resource {
            name: format!("{}[{position}]", array.name).into(),
            role: Role::ElementOf(array.name.clone(), position),
            ty: (**element).clone(),
            buffer_array: false,
            ..array.clone()
        };
        let mut buffers = (0..count.min(MOST_BUFFERS)).map(buffer);
        reflection.resources[index] = buffers.next().expect("no array is empty");
        let second = reflection.resources.len();
        reflection.resources.extend(buffers);
        for entry in &mut reflection.entry_points {
            if let Some(first) = entry.resources.iter().position(|&used| used == index) {
                entry.resources.splice(first + 1..first + 1, second..reflection.resources.len());
            }
        }
    }
    Ok(())
}

/// Which element of its binding a resource is. Only the buffers of an array are any but the first.
pub fn position_on_binding(resource: &Resource) -> u32 {
    match resource.role {
        Role::ElementOf(_, position) if resource.space.is_buffer() => position,
        _ => 0,
    }
}

/// The `[index]` that `path` starts with, and the rest.
fn split_index(path: &str) -> Option<(u32, &str)> {
    let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
    Some((index.parse().ok()?, rest))
}

/// What stands in `reflection` for an entry point of the same module at another stage.
pub fn find_entry<'a>(reflection: &'a Reflection, entry: &Entry) -> Option<&'a Entry> {
    reflection.entry_points.iter().find(|other| (&other.name, other.stage) == (&entry.name, entry.stage))
}

/// The members that the host names without their block.
fn direct_names(resource: &Resource) -> impl Iterator<Item = &str> {
    let members = match &resource.ty {
        DataType::Struct { members, .. } if resource.role == Role::Parameters => &members[..],
        _ => &[],
    };
    members.iter().map(|member| member.name.as_str())
}

fn host_names(resource: &Resource) -> impl Iterator<Item = &str> {
    direct_names(resource).chain((resource.role != Role::Parameters).then_some(resource.name.as_str()))
}

/// The members and indices that follow `name` in `path`, if that starts with it.
pub fn after_name<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    path.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

impl Place {
    fn follow(mut self, mut path: &str) -> Result<Place, String> {
        while !path.is_empty() {
            let ty = layout::display(&self.ty);
            if let Some(rest) = path.strip_prefix('.') {
                let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                let members =
                    if let DataType::Struct { members, .. } = &self.ty { &members[..] } else { &[] };
                let index = members
                    .iter()
                    .position(|member| member.name == name)
                    .ok_or(format!("{ty} has no member `{name}`"))?;
                self.member = self.member.or((self.depth == 0).then_some(index));
                (self.offset, self.ty, path) =
                    (self.offset + u64::from(members[index].offset), members[index].ty.clone(), rest);
            } else {
                let (index, rest) = split_index(path).ok_or("expected `[INDEX]`")?;
                let run = Run::of(&self.ty).filter(|run| run.length.is_none_or(|length| index < length));
                let run = run.ok_or(format!("{ty} has no element {index}"))?;
                let stride =
                    if layout::is_handle(&run.part) { layout::handle_count(&run.part) } else { run.stride };
                (self.offset, self.ty, path) =
                    (self.offset + u64::from(index) * stride as u64, run.part.into_owned(), rest);
            }
            self.depth += 1;
        }
        Ok(self)
    }
}
