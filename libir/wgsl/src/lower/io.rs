//! The attributes of an entry point's inputs and outputs, and the rules that hold whichever stage has them.

use kiln_ir::{Builtin, DepthWrite, Interpolation, Length, Location, Output, Sampling, Scalar, Span, Stage};
use kiln_syntax::suggest;
use rustc_hash::FxHashMap;

use super::Code;
use crate::errors::Result;
use crate::extensions::Extension;
use crate::syntax::{Attribute, Lane};
use crate::types::Ty;

const MOST_CLIP_DISTANCES: u32 = 8;

/// How a parameter, a result or a member passes between stages.
#[derive(Clone, Copy, Default)]
pub struct Io {
    pub builtin: Option<&'static BuiltinValue>,
    pub location: Option<Location>,
    pub invariant: bool,
    pub depth_write: DepthWrite,
    /// Of the `@builtin` or the `@location`.
    pub span: Span,
}

pub struct BuiltinValue {
    pub name: &'static str,
    pub input: Option<Input>,
    pub output: Option<(Stage, Output)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Of(Builtin),
    /// This vector, counted through the whole grid with x fastest.
    Linear(Builtin),
}

impl Input {
    pub fn exists_in(self, stage: Stage) -> bool {
        let (Input::Of(builtin) | Input::Linear(builtin)) = self;
        builtin.exists_in(stage)
    }
}

const fn input(name: &'static str, builtin: Builtin) -> BuiltinValue {
    BuiltinValue { name, input: Some(Input::Of(builtin)), output: None }
}

const fn linear(name: &'static str, builtin: Builtin) -> BuiltinValue {
    BuiltinValue { name, input: Some(Input::Linear(builtin)), output: None }
}

static BUILTIN_VALUES: [BuiltinValue; 22] = [
    input("vertex_index", Builtin::VertexIndex),
    input("instance_index", Builtin::InstanceIndex),
    input("draw_index", Builtin::DrawIndex),
    input("view_index", Builtin::ViewIndex),
    BuiltinValue {
        output: Some((Stage::Vertex, Output::Position { invariant: false })),
        ..input("position", Builtin::FragCoord)
    },
    BuiltinValue {
        name: "clip_distances",
        input: None,
        output: Some((Stage::Vertex, Output::ClipDistances)),
    },
    input("front_facing", Builtin::FrontFacing),
    input("primitive_index", Builtin::PrimitiveIndex),
    input("sample_index", Builtin::SampleIndex),
    BuiltinValue {
        output: Some((Stage::Fragment, Output::SampleMask)),
        ..input("sample_mask", Builtin::SampleMask)
    },
    BuiltinValue { name: "frag_depth", input: None, output: Some((Stage::Fragment, Output::FragDepth)) },
    input("local_invocation_id", Builtin::LocalInvocationId),
    input("local_invocation_index", Builtin::LocalInvocationIndex),
    input("global_invocation_id", Builtin::GlobalInvocationId),
    linear("global_invocation_index", Builtin::GlobalInvocationId),
    input("workgroup_id", Builtin::WorkgroupId),
    linear("workgroup_index", Builtin::WorkgroupId),
    input("num_workgroups", Builtin::WorkgroupCount),
    input("subgroup_invocation_id", Builtin::SubgroupInvocationIndex),
    input("subgroup_size", Builtin::SubgroupSize),
    input("subgroup_id", Builtin::SubgroupIndex),
    input("num_subgroups", Builtin::SubgroupCount),
];

impl<'a> Code<'a> {
    /// Reads attributes that have been checked. `span` is the name of what has them.
    pub(super) fn io(&mut self, attributes: &'a [Attribute], ty: Ty, span: Span) -> Result<Io> {
        let mut io = Io { span, ..Io::default() };
        if let Some(attribute) = self.attribute(attributes, "builtin") {
            let builtin = self.builtin_value(attribute, ty)?;
            io = Io { builtin: Some(builtin), span: attribute.span, ..io };
            if let Some(&mode) = attribute.args().get(1) {
                if builtin.name != "frag_depth" {
                    fail!(INVALID, self.tree[mode].span, "only `frag_depth` takes a depth mode");
                }
                let modes = [("less", DepthWrite::Less), ("greater", DepthWrite::Greater)];
                io.depth_write = self.enumerant(mode, "a depth mode", &modes)?;
            }
        }
        if let Some(attribute) = self.attribute(attributes, "location") {
            if io.builtin.is_some() {
                fail!(INVALID, attribute.span, "a `@builtin` has no `@location`");
            }
            io = Io {
                location: Some(self.location(attributes, ty, attribute.span)?),
                span: attribute.span,
                ..io
            };
        }
        for name in ["interpolate", "blend_src"] {
            if let (Some(attribute), None) = (self.attribute(attributes, name), io.location) {
                fail!(INVALID, attribute.span, "`@{name}` needs a `@location`");
            }
        }
        if let Some(attribute) = self.attribute(attributes, "invariant") {
            if io.builtin.is_none_or(|builtin| builtin.name != "position") {
                fail!(INVALID, attribute.span, "`@invariant` is for `@builtin(position)`");
            }
            io.invariant = true;
        }
        Ok(io)
    }

    fn builtin_value(&mut self, attribute: &Attribute, ty: Ty) -> Result<&'static BuiltinValue> {
        let (word, span) = (attribute.args()[0], self.tree[attribute.args()[0]].span);
        let name = self.tree.as_word(word).unwrap_or_default();
        let Some(builtin) = BUILTIN_VALUES.iter().find(|builtin| builtin.name == name) else {
            if name.starts_with("barycentric") {
                fail!(UNSUPPORTED, span, "Kiln does not support barycentric coordinates");
            }
            let error = error!(UNKNOWN_NAME, span, "{} is no built-in value", self.quote(span));
            return Err(suggest(error, name, BUILTIN_VALUES.iter().map(|builtin| builtin.name)).into());
        };
        match name {
            "clip_distances" => self.program.extensions.require(Extension::ClipDistances, name, span)?,
            "primitive_index" => self.program.extensions.require(Extension::PrimitiveIndex, name, span)?,
            "draw_index" | "view_index" => strictly!(self.messages, span, "only wgpu has `{name}`"),
            _ if name.contains("subgroup") => self.require_subgroups(name, span)?,
            _ => {}
        }
        let expected = match (builtin.input, builtin.output) {
            (Some(Input::Of(builtin)), _) => Ty::of_lanes(builtin.ty()),
            (Some(Input::Linear(_)), _) => Ty::U32,
            (_, Some((_, Output::FragDepth))) => Ty::F32,
            _ => match ty {
                Ty::Array(id)
                    if self.tables.types[id].element == Ty::F32
                        && matches!(self.tables.types[id].length, Length::Fixed(..=MOST_CLIP_DISTANCES)) =>
                {
                    ty
                }
                _ => fail!(MISMATCH, span, "`{name}` is an array of at most {MOST_CLIP_DISTANCES} `f32`"),
            },
        };
        if ty != expected {
            fail!(MISMATCH, span, "`{name}` is {}, not {}", self.show(expected), self.show(ty));
        }
        Ok(builtin)
    }

    /// wgpu has subgroups without an `enable`.
    pub(super) fn require_subgroups(&self, what: &str, span: Span) -> Result<()> {
        if self.messages.is_strict {
            self.program.extensions.require(Extension::Subgroups, what, span)
        } else {
            Ok(())
        }
    }

    fn location(&mut self, attributes: &'a [Attribute], ty: Ty, span: Span) -> Result<Location> {
        if !matches!(ty, Ty::Lanes(Lane::Of(scalar), _) if scalar != Scalar::Bool) {
            fail!(
                INVALID,
                span,
                "a `@location` holds a number or a vector of numbers, not {}",
                self.show(ty)
            );
        }
        let number = self.numeric_attribute(attributes, "location")?.unwrap_or_default();
        let mut location = Location { location: number, ..Location::default() };
        if let Some(attribute) = self.attribute(attributes, "interpolate") {
            (location.interpolation, location.sampling) = self.interpolation(attribute)?;
        }
        if let Some(attribute) = self.attribute(attributes, "blend_src") {
            self.program.extensions.require(Extension::DualSourceBlending, "@blend_src", attribute.span)?;
            match self.numeric_attribute(attributes, "blend_src")? {
                Some(source @ (0 | 1)) if number == 0 => location.blend_source = Some(source as u8),
                _ => fail!(INVALID, attribute.span, "`@blend_src` is 0 or 1, and goes with `@location(0)`"),
            }
        }
        Ok(location)
    }

    fn interpolation(&self, attribute: &Attribute) -> Result<(Interpolation, Sampling)> {
        use {Interpolation::*, Sampling::*};
        let kinds = [("perspective", Perspective), ("linear", Linear), ("flat", Flat)];
        let interpolation = self.enumerant(attribute.args()[0], "an interpolation", &kinds)?;
        let Some(&sampling) = attribute.args().get(1) else { return Ok((interpolation, Center)) };
        let sampling = match interpolation {
            Flat => self.enumerant(
                sampling,
                "the sampling of a flat varying",
                &[("first", Center), ("either", Either)],
            ),
            _ => {
                let places = [("center", Center), ("centroid", Centroid), ("sample", Sample)];
                self.enumerant(sampling, "the sampling of an interpolated varying", &places)
            }
        };
        Ok((interpolation, sampling?))
    }

    /// Checks the locations of a struct's members, or of all an entry point's inputs. `span` is their owner.
    pub(super) fn check_locations<'i>(
        &self,
        fields: impl Iterator<Item = (&'i Io, Ty)>,
        span: Span,
    ) -> Result<()> {
        let (mut seen, mut blended) = (FxHashMap::default(), Vec::new());
        for (io, ty) in fields {
            let Some(Location { location, blend_source, .. }) = io.location else { continue };
            if let Some(first) = seen.insert((location, blend_source), io.span) {
                let error = error!(INVALID, io.span, "location {location} is used twice");
                return Err(error.note_at(first, "this is the first").into());
            }
            blended.extend(blend_source.map(|_| ty));
        }
        match blended[..] {
            [] => Ok(()),
            [first, second] if first == second && seen.len() == 2 => Ok(()),
            _ => fail!(
                INVALID,
                span,
                "`@blend_src(0)` and `@blend_src(1)` come together, with one type and no other `@location`"
            ),
        }
    }
}
