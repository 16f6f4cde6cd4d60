//! Giving values to what the source names, and getting them back.

mod addresses;
mod gradients;
mod outputs;
mod sharing;

use std::collections::HashSet;

use kiln_interp::{Handle, Resource, Sampler};
use kiln_ir::reflect::{self, DataType, End};
use kiln_ir::{Role, Scalar, Space};
use serde_json::Number;

use super::draw::Drawing;
use crate::data::layout::{self, handle_count, texture_of};
use crate::data::{self, json, pixels, texture};
use crate::driver::Properties;
use crate::error::{self, Result};
use crate::interface::{Interface, Place};
use crate::job::{Job, Operator};
use crate::machine::Machine;
use crate::{Buffer, Data, Value};

pub struct Memory<'a> {
    pub machine: &'a mut dyn Machine,
    interface: &'a Interface,
    properties: &'a Properties,
    job: &'a Job,
    /// For each resource.
    states: Vec<State>,
    /// The resources and members that have been given a value since the last launch.
    fresh: HashSet<(usize, usize)>,
    /// What was assigned with zeros in place of its addresses.
    unresolved: Vec<(String, Data)>,
}

/// How much of a resource has a value.
#[derive(Clone)]
struct State {
    /// A buffer's bytes, or the number of handles. `None` while the machine has nothing.
    size: Option<u64>,
    /// For each member of a struct, or each handle, or else for the whole.
    given: Vec<bool>,
    /// The buffer whose memory this one shares.
    home: Option<usize>,
    /// Why a part has lost its value.
    misfit: Option<String>,
    /// Once it has been taken.
    address: Option<u64>,
}

impl<'a> Memory<'a> {
    pub fn new(
        machine: &'a mut dyn Machine,
        interface: &'a Interface,
        properties: &'a Properties,
        job: &'a Job,
        drawing: Option<&Drawing>,
    ) -> Result<Memory<'a>> {
        let state = |resource: &reflect::Resource| {
            let parts = match &resource.ty {
                DataType::Struct { members, .. } => members.len().max(1),
                ty if layout::is_handle(ty) => handle_count(ty),
                _ => 1,
            };
            State { size: None, given: vec![false; parts], home: None, misfit: None, address: None }
        };
        let states = interface.reflection.resources.iter().map(state).collect();
        let mut memory = Memory {
            machine,
            interface,
            properties,
            job,
            states,
            fresh: HashSet::new(),
            unresolved: Vec::new(),
        };
        memory.check_settings(drawing)?;
        for (index, resource) in interface.reflection.resources.iter().enumerate() {
            if layout::is_handle(&resource.ty) && texture_of(&resource.ty).is_none() {
                memory.put_handles(index, 0..handle_count(&resource.ty), None)?;
            } else if resource.view && resource.space == Space::Handle {
                // Another view may give all its elements.
                memory.put_handles(index, 0..0, None)?;
            }
        }
        Ok(memory)
    }

    fn check_settings(&self, drawing: Option<&Drawing>) -> Result<()> {
        let check = |name: &str, noun: &str, fits: fn(&DataType) -> bool| match self
            .interface
            .places(name)?
            .iter()
            .find(|place| !fits(&place.ty))
        {
            Some(other) => {
                Err(error::bad_request(format!("`{name}` is no {noun}, but {}", layout::display(&other.ty))))
            }
            None => Ok(()),
        };
        for (name, settings) in self
            .job
            .textures
            .iter()
            .filter(|(name, _)| drawing.is_none_or(|drawing| drawing.value(name).is_none()))
        {
            if settings.format.is_none() && !settings.mipmaps {
                check(name, "picture", |ty| texture_of(ty).is_some() || pixels::pixel_format(ty).is_ok())?;
            } else {
                check(name, "texture", |ty| texture_of(ty).is_some())?;
            }
        }
        self.job.samplers.iter().try_for_each(|(name, _)| check(name, "sampler", layout::is_handle))?;
        match self.job.capacities.iter().find(|(name, _)| self.interface.pipe_named(name).is_none()) {
            Some((name, _)) => Err(error::unknown_name(format!("no pipe is named `{name}`")).note(format!(
                "the module has {}",
                error::list(self.interface.pipes.iter().map(|pipe| &pipe.name))
            ))),
            None => Ok(()),
        }
    }

    pub fn is_kept_between_runs(&self, name: &str) -> bool {
        let is_kept = |place: &Place| self.interface.resource(place.resource).space != Space::PushConstant;
        self.interface.places(name).is_ok_and(|places| places.iter().all(is_kept))
    }

    /// Gives `data` to each place of this name that it fits, or writes it to a pipe.
    fn assign_plain(&mut self, name: &str, data: &Data) -> Result<()> {
        let misfit = |problem: String| error::cannot_bind(name, problem);
        if let Some((pipe, ty)) = self.host_end(name, End::Write)? {
            self.machine.feed(pipe, &data.to_bytes(&ty, u32::MAX.into()).map_err(misfit)?);
            return Ok(());
        }
        let mut results = Vec::new();
        for place in self.interface.places(name)? {
            let resource = self.interface.resource(place.resource);
            results.push(match texture_of(&place.ty) {
                Some(texture) => {
                    let settings = self
                        .setting(&self.job.textures, resource, place.offset as usize)
                        .cloned()
                        .unwrap_or_default();
                    let elements = place.offset as usize..place.offset as usize + handle_count(&place.ty);
                    let image = texture::to_image(data, texture, &settings, self.properties.buffer_bytes)
                        .map_err(misfit);
                    image
                        .and_then(|image| self.put_handles(self.home(place.resource), elements, Some(image)))
                        .and_then(|()| self.share_with_views(self.home(place.resource)))
                }
                None if layout::is_handle(&place.ty) => Err(misfit("a sampler takes no data".into())
                    .help(format!("use `--sampler {name}=nearest,repeat`"))),
                None if let Data::Lent(buffer) = data => self.lend(name, place.resource, buffer),
                None => match data.to_bytes(&place.ty, self.limit(resource)) {
                    Ok(bytes) => {
                        self.store(name, &place, bytes).and_then(|()| self.share_with_views(place.resource))
                    }
                    Err(problem) => {
                        self.forget_stale(&place, &problem);
                        Err(misfit(problem))
                    }
                },
            });
        }
        results.into_iter().reduce(Result::or).unwrap_or(Ok(()))
    }

    fn lend(&mut self, name: &str, resource: usize, buffer: &Buffer) -> Result<()> {
        let limit = self.limit(self.interface.resource(resource));
        if buffer.size() > limit {
            return Err(error::past_limit(format!(
                "cannot bind `{name}`: {}",
                data::past_limit(buffer.size(), limit)
            )));
        }
        self.machine.lend(resource, buffer)?;
        self.states[resource].size = Some(buffer.size());
        self.states[resource].given.fill(true);
        self.share_with_views(resource)
    }

    /// A kernel that a new value does not fit must not run on with the one from an earlier launch.
    fn forget_stale(&mut self, place: &Place, problem: &str) {
        let (state, part) = (&mut self.states[place.resource], place.member.unwrap_or(0));
        let is_whole_part = place.depth <= usize::from(place.member.is_some());
        if is_whole_part && state.given[part] && !self.fresh.contains(&(place.resource, part)) {
            state.given[part] = false;
            state.misfit = Some(problem.into());
        }
    }

    /// The longest run-time array that `entry` uses: its buffer's name, and its length.
    pub fn longest_array(&self, entry: usize) -> Option<(&str, u64)> {
        let length = |&index: &usize| {
            let resource = self.interface.resource(index);
            let size = self.states[self.home(index)].size.filter(|_| resource.space.is_buffer())?;
            Some((resource.name.as_str(), layout::length_of_bytes(&resource.ty, size).ok()?))
        };
        self.interface.entry(entry).resources.iter().filter_map(length).max_by_key(|&(_, length)| length)
    }

    /// The pipe of this name, if there is one, and the type of what crosses the host's `end`.
    fn host_end(&self, name: &str, end: End) -> Result<Option<(usize, DataType)>> {
        let Some(index) = self.interface.pipe_named(name) else { return Ok(None) };
        let pipe = &self.interface.pipes[index];
        let verb = if end == End::Write { "write" } else { "read" };
        match (pipe.holder(end), &pipe.writer, &pipe.reader) {
            (Some(kernel), ..) => Err(error::bad_request(format!(
                "the host cannot {verb} pipe `{name}`: `{kernel}` {verb}s it"
            ))),
            (_, None, None) => Err(error::bad_request(format!(
                "the host cannot {verb} pipe `{name}`: no kernel holds its other end"
            ))),
            _ => Ok(Some((index, layout::array_of(&pipe.element, pipe.element_stride)))),
        }
    }

    fn limit(&self, resource: &reflect::Resource) -> u64 {
        match resource.space {
            Space::Uniform => self.properties.uniform_bytes,
            Space::PushConstant => self.properties.push_constant_bytes,
            _ => self.properties.buffer_bytes,
        }
    }

    /// The last of `settings` that is for this resource, or for this element of it.
    fn setting<'s, T>(
        &self,
        settings: &'s [(String, T)],
        resource: &reflect::Resource,
        element: usize,
    ) -> Option<&'s T> {
        let names = |name: &str, resource: &str| {
            name.strip_prefix(resource).is_some_and(|rest| rest.is_empty() || rest == format!("[{element}]"))
        };
        let combined = if let Role::SamplerOf(combined) = &resource.role { combined } else { &resource.name };
        settings
            .iter()
            .rfind(|(name, _)| names(name, &resource.name) || names(name, combined))
            .map(|(_, setting)| setting)
    }

    fn put_handles(
        &mut self,
        index: usize,
        elements: std::ops::Range<usize>,
        image: Option<kiln_interp::Image>,
    ) -> Result<()> {
        let resource = self.interface.resource(index);
        let count = handle_count(&resource.ty);
        let keeps_others = self.states[index].size.is_some() && elements.len() < count;
        let mut handles = if keeps_others { self.handles(index)? } else { vec![Handle::default(); count] };
        for (element, image) in elements.clone().zip(std::iter::repeat_n(image, elements.len())) {
            handles[element] = Handle { image, sampler: self.sampler(resource, element) };
        }
        self.machine.put(index, Resource::Handles(handles));
        self.states[index].size = Some(count as u64);
        self.states[index].given[elements].fill(true);
        Ok(())
    }

    fn sampler(&self, resource: &reflect::Resource, element: usize) -> Sampler {
        let mut sampler = self.setting(&self.job.samplers, resource, element).copied().unwrap_or_default();
        // No device filters integers.
        if texture_of(&resource.ty).is_some_and(|texture| texture.scalar() != Scalar::F32) {
            [sampler.mag, sampler.min, sampler.mip] = [kiln_interp::Filter::Nearest; 3];
        }
        sampler
    }

    fn store(&mut self, name: &str, place: &Place, bytes: Vec<u8>) -> Result<()> {
        let resource = self.interface.resource(place.resource);
        self.refuse_alias(name, place)?;
        self.fresh.insert((place.resource, place.member.unwrap_or(0)));
        let state = &mut self.states[place.resource];
        let is_tail = layout::runtime_array(&place.ty).is_some();
        if place.depth == 0 {
            state.given.fill(true);
            return self.put_buffer(place.resource, bytes);
        }
        if place.depth > usize::from(place.member.is_some()) {
            self.check_readable(name, place)?;
        } else if is_tail || state.size.is_none() {
            // The other members keep their values.
            let size =
                if is_tail { place.offset + bytes.len() as u64 } else { layout::size_with(&resource.ty, 0) };
            let limit = self.limit(resource);
            if size > limit {
                return Err(error::past_limit(format!(
                    "cannot bind `{name}`: `{}` needs {size} bytes, and the device's limit is {limit}",
                    resource.name
                )));
            }
            let mut whole = vec![0; size as usize];
            if self.states[place.resource].size.is_some() {
                self.machine.read(place.resource, 0, &mut whole[..place.offset as usize])?;
            }
            self.put_buffer(place.resource, whole)?;
        }
        self.states[place.resource].given[place.member.unwrap_or(0)] = true;
        // HLSL may put the next member in this one's last padding.
        let end = if is_tail { bytes.len() } else { layout::unpadded_size(&place.ty) as usize };
        self.machine.write(place.resource, place.offset, &bytes[..end])
    }

    /// Fails unless every resource that these entry points use has a value.
    pub fn require_bound(&mut self, entries: &[usize]) -> Result<()> {
        self.fresh.clear();
        let used = || {
            entries.iter().flat_map(|&entry| {
                self.interface.entry(entry).resources.iter().map(move |&index| (entry, index))
            })
        };
        used().try_for_each(|(_, index)| self.check_shared_size(index))?;
        let lacking_part =
            |index: usize| (0..self.states[index].given.len()).find(|&part| !self.is_given(index, part));
        let is_complete = |index: usize| lacking_part(index).is_none();
        for (entry, index) in used().filter(|&(_, index)| !is_complete(index)) {
            let (resource, state) = (self.interface.resource(index), &self.states[index]);
            // Two stages may each declare what is at one binding.
            let stands_in = |(_, other)| {
                resource.binding.is_some()
                    && self.interface.resource(other).binding == resource.binding
                    && is_complete(other)
            };
            if state.size.is_none() && used().any(stands_in) {
                continue;
            }
            let part = lacking_part(index).unwrap_or(0);
            let (name, ty) = match &resource.ty {
                DataType::Struct { members, .. }
                    if resource.role == Role::Parameters && !members.is_empty() =>
                {
                    (members[part].name.to_string(), &members[part].ty)
                }
                ty if state.size.is_none() || handle_count(ty) == 1 && layout::is_handle(ty) => {
                    (resource.name.to_string(), ty)
                }
                DataType::Struct { members, .. } => {
                    (format!("{}.{}", resource.name, members[part].name), &members[part].ty)
                }
                ty => (format!("{}[{part}]", resource.name), layout::handle_type(ty)),
            };
            let (entry, ty) = (&self.interface.entry(entry).name, layout::display(ty));
            let error = error::unbound(format!("`{entry}` uses `{name}`, of type {ty}, which is not bound"));
            return Err(match &state.misfit {
                Some(problem) => error.note(format!("its latest value fits only other kernels: {problem}")),
                None => error.help(format!("add `--bind {name}=VALUE`")),
            });
        }
        Ok(())
    }

    /// The place's size in bytes.
    fn check_readable(&self, name: &str, place: &Place) -> Result<u64> {
        let state = &self.states[place.resource];
        let is_handle = layout::is_handle(&place.ty);
        let is_given = match place.member {
            _ if is_handle => self.states[self.home(place.resource)].given[place.offset as usize],
            Some(member) => state.given[member],
            None => !state.given.contains(&false),
        };
        let Some(size) = self.states[self.home(place.resource)].size.filter(|_| is_given) else {
            return Err(error::unbound(format!("`{name}` is not bound")));
        };
        if !is_handle && place.offset + layout::unpadded_size(&place.ty) > size {
            return Err(error::bad_request(format!(
                "`{name}` lies past the end of its buffer, which has {size} bytes"
            )));
        }
        if is_handle {
            return Ok(0);
        }
        Ok(if layout::runtime_array(&place.ty).is_some() {
            size - place.offset
        } else {
            place.ty.size().min(size - place.offset)
        })
    }

    /// The first place of this name that has a value.
    fn bound_place(&self, name: &str) -> Result<Place> {
        let checked = self
            .interface
            .places(name)?
            .into_iter()
            .map(|place| self.check_readable(name, &place).map(|_| place));
        checked.reduce(Result::or).expect("a name has a place")
    }

    fn read(&mut self, name: &str, place: &Place) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.check_readable(name, place)? as usize];
        self.machine.read(self.home(place.resource), place.offset, &mut bytes)?;
        Ok(bytes)
    }

    /// What can be known before the run of whether `value` will succeed.
    pub fn check_result(&self, name: &str) -> Result<()> {
        if self.host_end(name, End::Read)?.is_some() {
            return Ok(());
        }
        match &self.interface.places(name)?[0].ty {
            ty @ DataType::Array { .. } if texture_of(ty).is_some() => {
                Err(error::bad_request(format!("`{name}` is many textures"))
                    .help(format!("name one, as `{name}[0]`")))
            }
            ty if layout::is_handle(ty) && texture_of(ty).is_none() => {
                Err(error::bad_request(format!("`{name}` is a sampler, and has no value")))
            }
            _ => Ok(()),
        }
    }

    pub fn value(&mut self, name: &str) -> Result<Value> {
        if let Some((pipe, ty)) = self.host_end(name, End::Read)? {
            return Ok(Value::Buffer(ty, self.machine.drain(pipe)?));
        }
        let place = self.bound_place(name)?;
        let Some(texture) = texture_of(&place.ty) else {
            return self.read(name, &place).map(|bytes| Value::Buffer(place.ty, bytes));
        };
        let handle = self.handles(self.home(place.resource))?.swap_remove(place.offset as usize);
        Ok(Value::Image(texture, handle.image.expect("a bound texture")))
    }

    /// The number of elements in a pipe, or the integers at a place.
    pub fn counts(&mut self, name: &str) -> Result<Vec<u64>> {
        if let Some(pipe) = self.interface.pipe_named(name) {
            return Ok(vec![self.machine.pipe_length(pipe)?]);
        }
        let place = self.bound_place(name)?;
        let not_counts = |found: String| {
            error::bad_request(format!(
                "`{name}` gives no count: expected up to 3 integers, none negative, found {found}"
            ))
        };
        if layout::is_handle(&place.ty) || self.check_readable(name, &place)? > 64 {
            return Err(
                not_counts(layout::display(&place.ty)).help(format!("name one element, as `{name}[0]`"))
            );
        }
        let bytes = self.read(name, &place)?;
        let mut counts = Vec::new();
        layout::visit_scalars(&place.ty, 0, bytes.len(), &mut |scalar, offset| {
            let bits = json::load_bits(scalar, &bytes[offset..]);
            counts.push(scalar.is_integer().then(|| u64::try_from(scalar.integer(bits)).ok()).flatten());
        });
        let counts: Option<Vec<u64>> = counts.into_iter().collect();
        counts
            .filter(|counts| matches!(counts.len(), 1..=3))
            .ok_or_else(|| not_counts(json::decode(&place.ty, &bytes)))
    }

    pub fn update(&mut self, name: &str, operator: Operator, operand: &Number) -> Result<()> {
        let place = self.bound_place(name)?;
        let failure = |problem: String| error::bad_data(format!("cannot change `{name}`: {problem}"));
        let scalar = match place.ty {
            DataType::Scalar { scalar } if scalar != Scalar::Bool => scalar,
            ref ty => return Err(failure(format!("expected a number, found {}", layout::display(ty)))),
        };
        let bits = json::load_bits(scalar, &self.read(name, &place)?);
        let result = if scalar.is_float() {
            let (a, b) = (scalar.decode(bits), operand.as_f64().unwrap_or(f64::NAN));
            Number::from_f64([a + b, a - b, a * b, a / b][operator as usize])
        } else {
            let b =
                operand.as_i128().ok_or_else(|| failure(format!("expected an integer, found {operand}")))?;
            let a = scalar.integer(bits);
            [a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b)][operator as usize]
                .and_then(Number::from_i128)
        };
        let result = result.ok_or_else(|| failure(format!("the result is no {}", scalar.name())))?;
        self.assign_plain(name, &Data::Json(result.into()))
    }

    pub fn swap(&mut self, first: &str, second: &str) -> Result<()> {
        let [a, b] = [self.bound_place(first)?, self.bound_place(second)?];
        if a.depth > 0 || b.depth > 0 {
            return Err(error::bad_request(format!(
                "cannot swap `{first}` and `{second}`: only whole resources can be swapped"
            )));
        }
        let is_shared = |place: &Place| self.states.iter().any(|state| state.home == Some(place.resource));
        if [&a, &b].into_iter().any(|place| is_shared(place) || self.states[place.resource].home.is_some()) {
            return Err(error::bad_request(format!(
                "cannot swap `{first}` and `{second}`: one shares its memory"
            )));
        }
        if [&a, &b].into_iter().any(|place| self.states[place.resource].address.is_some()) {
            return Err(error::bad_request(format!(
                "cannot swap `{first}` and `{second}`: the address of one is in use"
            ))
            .help("swap the places that hold their addresses, with `--set`"));
        }
        if !layout::hold_alike(&a.ty, &b.ty) {
            let [a, b] = [a, b].map(|place| layout::display(&place.ty));
            return Err(error::bad_request(format!(
                "cannot swap `{first}`, of type {a}, and `{second}`, of type {b}"
            )));
        }
        if texture_of(&a.ty).is_some() {
            self.states.swap(a.resource, b.resource);
            return self.swap_images(a.resource, b.resource);
        }
        // Both are given in full, but one may wrap the other in a struct, and so have other members.
        let sizes = (self.states[b.resource].size, self.states[a.resource].size);
        (self.states[a.resource].size, self.states[b.resource].size) = sizes;
        self.machine.swap(a.resource, b.resource)
    }

    /// The settings of a combined sampler stay with its name.
    fn swap_images(&mut self, first: usize, second: usize) -> Result<()> {
        let (mut a, mut b) = (self.handles(first)?, self.handles(second)?);
        a.iter_mut().zip(&mut b).for_each(|(a, b)| std::mem::swap(&mut a.image, &mut b.image));
        self.machine.put(first, Resource::Handles(a));
        self.machine.put(second, Resource::Handles(b));
        Ok(())
    }

    fn handles(&mut self, resource: usize) -> Result<Vec<Handle>> {
        let Resource::Handles(handles) = self.machine.get(resource)? else {
            unreachable!("a texture or a sampler")
        };
        Ok(handles)
    }
}
