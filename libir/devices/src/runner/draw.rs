//! From a draw as the user asks for it to the streams and targets that a driver takes.

use kiln_interp::Image;
use kiln_ir::reflect::{DataType, Entry, Varying};
use kiln_ir::{Dimension, Location, Name, Output, Scalar, Stage, TexelFormat, Texture, TextureClass};

use crate::data::layout::{self, Run};
use crate::driver::{Attribute, Pass, Properties, VertexStream};
use crate::error::{self, Result};
use crate::interface::Interface;
use crate::job::{Draw, Job};
use crate::{Data, Value};

/// The names by which the host may also ask for the target at location 0, and for the depths.
const COLOR: &str = "color";
const DEPTH: &str = "depth";
/// What every device has.
const MOST_TARGETS: u32 = 8;
/// The host holds a copy of each.
const MOST_TARGET_BYTES: u64 = 4 << 30;

pub struct Drawing {
    /// Vertex, then fragment.
    pub entries: [usize; 2],
    pub pass: Pass,
    /// The fragment stage's outputs, with their locations.
    outputs: Vec<(Name, usize)>,
}

impl Drawing {
    pub fn new(draw: &Draw, interface: &Interface, properties: &Properties, job: &Job) -> Result<Drawing> {
        let entries = entries(draw, interface)?;
        let [vertex, fragment] = entries.map(|entry| interface.entry(entry));
        check_varyings(vertex, fragment)?;
        let ([width, height], most) = (draw.size, properties.texture_extent[1]);
        if width.max(height) > most {
            return Err(error::past_limit(format!(
                "cannot draw {width}x{height}: the {} device's limit is {most} each way",
                properties.name
            )));
        }

        let streams = streams(draw, vertex, properties.buffer_bytes)?;
        let indices = draw.indices.as_ref().map(|data| indices(data, properties.buffer_bytes)).transpose()?;
        let (vertices, instances) = counts(draw, &streams, indices.as_deref())?;
        let blank = |format| blank_target(format, draw.size);
        let (mut colors, mut outputs) = (Vec::new(), Vec::new());
        for output in &fragment.outputs {
            let Output::Location(Location { location, .. }) = output.slot else { continue };
            for part @ Attribute { location, .. } in attributes(&output.ty, location) {
                if location >= MOST_TARGETS {
                    return Err(error::past_limit(format!(
                        "`{}` is at location {location}, and there are {MOST_TARGETS} targets",
                        output.name
                    )));
                }
                colors.resize(colors.len().max(location as usize + 1), None);
                colors[location as usize] = Some(blank(target_format(job, &output.name, &part)?)?);
                outputs.push((output.name.clone(), location as usize));
            }
        }
        let streams = streams.into_iter().map(|(_, stream)| stream).collect();
        let pass = Pass {
            state: draw.state,
            streams,
            indices,
            vertices,
            instances,
            colors,
            depth: blank(TexelFormat::R32Float)?,
        };
        Ok(Drawing { entries, pass, outputs })
    }

    /// The target of this name, or at this location.
    pub fn value(&self, name: &str) -> Option<Value> {
        let Some((_, location)) =
            self.outputs.iter().rfind(|(output, location)| names_target(name, output, *location as u32))
        else {
            return (name == DEPTH).then(|| {
                Value::Image(Texture::new(Dimension::D2, TextureClass::Depth), self.pass.depth.clone())
            });
        };
        let image = self.pass.colors[*location].clone()?;
        Some(Value::Image(Texture::new(Dimension::D2, TextureClass::Sampled(image.format.scalar())), image))
    }
}

pub fn entries(draw: &Draw, interface: &Interface) -> Result<[usize; 2]> {
    Ok([
        interface.entry_named(Stage::Vertex, draw.vertex_entry.as_deref())?,
        interface.entry_named(Stage::Fragment, draw.fragment_entry.as_deref())?,
    ])
}

fn blank_target(format: TexelFormat, [width, height]: [u32; 2]) -> Result<Image> {
    if u64::from(width) * u64::from(height) * u64::from(format.bytes()) > MOST_TARGET_BYTES {
        let message =
            format!("cannot draw {width}x{height}: a target of {} would take over 4 GiB", format.name());
        return Err(error::past_limit(message));
    }
    Ok(Image::zeroed(format, [width, height, 1], 1))
}

fn names(name: &str, varying: &str, location: u32) -> bool {
    name == varying || name.parse() == Ok(location)
}

fn names_target(name: &str, output: &str, location: u32) -> bool {
    names(name, output, location) || name == COLOR && location == 0
}

/// WebGPU allows a target no more channels than its output has lanes.
fn target_format(
    job: &Job,
    output: &str,
    &Attribute { location, scalar, lanes, .. }: &Attribute,
) -> Result<TexelFormat> {
    use TexelFormat::*;
    let by_lanes = match scalar {
        Scalar::I32 => [R32Sint, Rg32Sint, Rgba32Sint, Rgba32Sint],
        Scalar::U32 => [R32Uint, Rg32Uint, Rgba32Uint, Rgba32Uint],
        _ => [R8Unorm, Rg8Unorm, Rg11b10Ufloat, Rgba8Unorm],
    };
    let usual = by_lanes[usize::from(lanes) - 1];
    let asked = job
        .textures
        .iter()
        .rfind(|(name, _)| names_target(name, output, location))
        .and_then(|(_, settings)| settings.format);
    match asked {
        Some(format) if format.scalar() != usual.scalar() => Err(error::bad_data(format!(
            "`{output}` gives {}, which a target of {} cannot take",
            scalar.name(),
            format.name()
        ))),
        _ => Ok(asked.unwrap_or(usual)),
    }
}

/// Vulkan would draw garbage.
fn check_varyings(vertex: &Entry, fragment: &Entry) -> Result<()> {
    let written = vertex.outputs.iter().flat_map(|output| match output.slot {
        Output::Location(slot) => attributes(&output.ty, slot.location),
        _ => Vec::new(),
    });
    let written: Vec<Attribute> = written.collect();
    for input in &fragment.inputs {
        for read in attributes(&input.ty, input.slot.location) {
            if !written.iter().any(|part| {
                (part.location, part.scalar) == (read.location, read.scalar) && part.lanes >= read.lanes
            }) {
                let (name, ty, location) = (&input.name, layout::display(&input.ty), read.location);
                return Err(error::bad_request(format!(
                    "the fragment stage reads `{name}`, of type {ty}, at location {location}, and the vertex stage writes no such value there"
                )));
            }
        }
    }
    Ok(())
}

/// The vectors that a varying is made of, each at a location of its own.
fn attributes(ty: &DataType, first_location: u32) -> Vec<Attribute> {
    fn collect(ty: &DataType, offset: u32, location: u32, all: &mut Vec<Attribute>) {
        let mut add = |scalar, lanes| {
            all.push(Attribute { location: location.saturating_add(all.len() as u32), offset, scalar, lanes })
        };
        match (ty, Run::of(ty)) {
            (DataType::Scalar { scalar }, _) => add(*scalar, 1),
            (DataType::Vector { scalar, lanes }, _) => add(*scalar, *lanes),
            (DataType::Struct { members, .. }, _) => {
                members.iter().for_each(|member| collect(&member.ty, offset + member.offset, location, all))
            }
            (_, Some(run)) => (0..run.length.unwrap_or(0))
                .for_each(|index| collect(&run.part, offset + index * run.stride as u32, location, all)),
            _ => {}
        }
    }
    let mut all = Vec::new();
    collect(ty, 0, first_location, &mut all);
    all
}

fn streams<'a>(draw: &Draw, vertex: &'a Entry, limit: u64) -> Result<Vec<(&'a str, VertexStream)>> {
    let given = || {
        draw.vertex_data
            .iter()
            .map(|given| (given, false))
            .chain(draw.instance_data.iter().map(|given| (given, true)))
    };
    let is_for = |name: &str, input: &Varying<Location>| names(name, &input.name, input.slot.location);
    if let Some(((name, _), _)) =
        given().find(|((name, _), _)| !vertex.inputs.iter().any(|input| is_for(name, input)))
    {
        let inputs =
            error::list(vertex.inputs.iter().map(|input| format!("{}: {}", input.slot.location, input.name)));
        return Err(error::unknown_name(format!("the vertex stage has no input `{name}`"))
            .note(format!("it has {inputs}")));
    }
    let stream = |input: &'a Varying<Location>| {
        let (name, location) = (input.name.as_str(), input.slot.location);
        let ((_, data), per_instance) =
            given().rfind(|((name, _), _)| is_for(name, input)).ok_or_else(|| {
                let ty = layout::display(&input.ty);
                error::unbound(format!("the vertex stage reads `{name}`, of type {ty}, which has no data"))
                    .help(format!("add `--vertex {location}=VALUE`"))
            })?;
        let stride = input.ty.size().next_multiple_of(4) as u32;
        let bytes = data.to_bytes(&layout::array_of(&input.ty, stride), limit);
        let bytes = bytes.map_err(|problem| {
            error::bad_data(format!("cannot bind the vertex input `{name}`: {problem}"))
        })?;
        Ok((name, VertexStream { bytes, stride, per_instance, attributes: attributes(&input.ty, location) }))
    };
    vertex.inputs.iter().map(stream).collect()
}

fn indices(data: &Data, limit: u64) -> Result<Vec<u32>> {
    let ty = layout::array_of(&DataType::Scalar { scalar: Scalar::U32 }, 4);
    let bytes = data
        .to_bytes(&ty, limit)
        .map_err(|problem| error::bad_data(format!("cannot bind the indices: {problem}")))?;
    Ok(Value::Buffer(ty, bytes).words())
}

/// How many vertices and instances to draw. The data must reach that far.
fn counts(draw: &Draw, streams: &[(&str, VertexStream)], indices: Option<&[u32]>) -> Result<(u32, u32)> {
    let lengths = |per_instance: bool| {
        let chosen = streams.iter().filter(move |(_, stream)| stream.per_instance == per_instance);
        chosen.map(|(name, stream)| (*name, (stream.bytes.len() / stream.stride.max(1) as usize) as u32))
    };
    let longest = |per_instance| lengths(per_instance).map(|(_, length)| length).max();
    let vertices =
        draw.vertices.or(indices.map(|indices| indices.len() as u32)).or(longest(false)).unwrap_or(3);
    let instances = draw.instances.or(longest(true)).unwrap_or(1);
    let reach = match indices {
        None => vertices.into(),
        Some(indices) => {
            let too_few = || error::bad_data(format!("expected {vertices} indices, found {}", indices.len()));
            indices
                .get(..vertices as usize)
                .ok_or_else(too_few)?
                .iter()
                .max()
                .map_or(0, |&last| u64::from(last) + 1)
        }
    };
    for (per_instance, needed) in [(false, reach), (true, instances.into())] {
        if let Some((name, length)) = lengths(per_instance).find(|&(_, length)| u64::from(length) < needed) {
            return Err(error::bad_data(format!(
                "cannot bind the vertex input `{name}`: expected {needed} values, found {length}"
            )));
        }
    }
    Ok((vertices, instances))
}
