//! A reflection as the structs, aliases and constants that Rust and C both get.
//!
//! Every byte of a struct belongs to a field, so that neither language adds padding of its own.

use std::collections::HashMap;

use kiln_ir::reflect::{DataType, Entry, Member, Reflection, Resource};
use kiln_ir::{Output, Scalar, Stage};

use crate::names::{Legalize, Names, camel_case, screaming_case};

pub struct Declarations {
    /// Each after those that it holds.
    pub structs: Vec<Struct>,
    pub aliases: Vec<(String, HostType)>,
    /// In groups that belong together.
    pub constants: Vec<Vec<(String, Constant)>>,
}

pub struct Struct {
    pub name: String,
    pub size: u32,
    pub fields: Vec<Field>,
    /// A lower alignment than the fields have, where the size is no multiple of theirs.
    pub packing: Option<u32>,
}

pub struct Field {
    pub name: String,
    pub offset: u32,
    pub ty: HostType,
    pub is_padding: bool,
}

#[derive(Clone)]
pub enum HostType {
    Byte,
    /// A bool is held as a `u32`, and an `f16` as its bits.
    Scalar(Scalar),
    Array(Box<HostType>, u32),
    Struct {
        name: String,
        align: u32,
    },
}

pub enum Constant {
    Number(u32),
    Triple([u32; 3]),
    Text(String),
}

impl HostType {
    fn array(self, length: u32) -> HostType {
        HostType::Array(Box::new(self), length)
    }

    fn align(&self) -> u32 {
        match self {
            HostType::Byte => 1,
            HostType::Scalar(scalar) => scalar.bytes(),
            HostType::Array(element, _) => element.align(),
            HostType::Struct { align, .. } => *align,
        }
    }
}

impl Declarations {
    pub fn new(reflection: &Reflection, prefix: &str, legalize: Legalize) -> Declarations {
        let mut builder = Builder {
            all: Declarations { structs: Vec::new(), aliases: Vec::new(), constants: Vec::new() },
            prefix,
            legalize,
            names: Names::new(legalize),
            known: HashMap::new(),
        };
        reflection.resources.iter().for_each(|resource| builder.resource(resource));
        for pipe in &reflection.pipes {
            builder.elements(&pipe.name, &pipe.element, pipe.element_stride);
            builder.constants(&pipe.name, [("CAPACITY", Some(Constant::Number(pipe.capacity)))]);
        }
        for value in &reflection.overrides {
            builder.constants(&value.name, [("ID", value.id.map(Constant::Number))]);
        }
        let has_namesake = |entry: &Entry| {
            reflection.entry_points.iter().filter(|other| other.name == entry.name).count() > 1
        };
        reflection.entry_points.iter().for_each(|entry| builder.entry(entry, has_namesake(entry)));

        // In C a constant is a macro, so it may share its name with nothing.
        let Builder { mut all, mut names, .. } = builder;
        all.structs.iter().flat_map(|item| &item.fields).for_each(|field| names.reserve(&field.name));
        let prefix =
            if prefix.is_empty() || prefix.ends_with('_') { prefix.into() } else { format!("{prefix}_") };
        for (name, _) in all.constants.iter_mut().flatten() {
            *name = names.claim(&screaming_case(&format!("{prefix}{name}")));
        }
        all
    }
}

struct Builder<'a> {
    all: Declarations,
    prefix: &'a str,
    legalize: Legalize,
    names: Names,
    /// By name, each type that has been declared, with the size that it was padded to.
    known: HashMap<String, Vec<(DataType, u32, Option<HostType>)>>,
}

impl Builder<'_> {
    fn resource(&mut self, resource: &Resource) {
        let Resource { name, binding, ty, tag, block_tag, .. } = resource;
        let number = |number: Option<u32>| number.map(Constant::Number);
        let is_buffer = resource.space.is_buffer();
        let count = if let DataType::Array { length, .. } = ty {
            length.filter(|_| !is_buffer || resource.buffer_array)
        } else {
            None
        };
        self.constants(
            name,
            [
                ("SET", number(binding.map(|at| at.set))),
                ("BINDING", number(binding.map(|at| at.binding))),
                ("COUNT", number(count)),
                ("TAG", text(tag.as_deref())),
                ("BLOCK_TAG", text(block_tag.as_deref())),
            ],
        );
        match ty {
            _ if !is_buffer => {}
            DataType::Array { element, .. } if resource.buffer_array => _ = self.host_type(element),
            DataType::Array { element, length: None, stride } => self.elements(name, element, *stride),
            DataType::Struct { .. } => _ = self.host_type(ty),
            _ => {
                let host = self.host_type(ty);
                self.alias(&camel_case(name), host);
            }
        }
    }

    fn entry(&mut self, entry: &Entry, has_namesake: bool) {
        let name = if has_namesake {
            format!("{}_{}", entry.name, entry.stage.name())
        } else {
            entry.name.to_string()
        };
        let size = (entry.stage == Stage::Compute).then_some(Constant::Triple(entry.workgroup_size));
        let mut constants =
            vec![("ENTRY".into(), text(Some(&entry.symbol))), ("WORKGROUP_SIZE".into(), size)];
        // The host feeds a vertex stage and takes from a fragment stage; the other varyings stay on the device.
        let inputs = entry
            .inputs
            .iter()
            .filter(|_| entry.stage == Stage::Vertex)
            .map(|input| (&input.name, input.slot));
        let outputs = entry.outputs.iter().filter_map(|output| match output.slot {
            Output::Location(location) if entry.stage == Stage::Fragment => Some((&output.name, location)),
            _ => None,
        });
        constants.extend(
            inputs
                .chain(outputs)
                .map(|(name, at)| (format!("{name}_LOCATION"), Some(Constant::Number(at.location)))),
        );
        self.constants::<String>(&name, constants);
    }

    /// Declares what a sequence of any length is made of.
    fn elements(&mut self, name: &str, element: &DataType, stride: u32) {
        if let Some(host) = self.padded(element, stride) {
            self.alias(&format!("{}Element", camel_case(name)), Some(host));
        }
        self.constants(name, [("STRIDE", Some(Constant::Number(stride)))]);
    }

    /// `None` for a type that takes no bytes, which C cannot declare.
    fn host_type(&mut self, ty: &DataType) -> Option<HostType> {
        match ty {
            &DataType::Scalar { scalar } => Some(HostType::Scalar(scalar)),
            &DataType::Vector { scalar, lanes } => Some(HostType::Scalar(scalar).array(lanes.into())),
            &DataType::Matrix { scalar, columns, stride, .. } => {
                Some(HostType::Scalar(scalar).array(stride / scalar.bytes()).array(columns.into()))
            }
            DataType::Array { element, length, stride } => {
                Some(self.padded(element, *stride)?.array((*length)?))
            }
            DataType::Struct { name, size, members, tag } => self.once(name, ty, *size, |this| {
                let tags = members
                    .iter()
                    .map(|member| (format!("{}_TAG", member.name), text(member.tag.as_deref())));
                this.constants::<String>(
                    name,
                    [("TAG".into(), text(tag.as_deref()))].into_iter().chain(tags),
                );
                this.declare(name, *size, members)
            }),
            DataType::Texture { .. } | DataType::Sampler { .. } | DataType::CombinedSampler { .. } => None,
        }
    }

    /// An array's element, in a struct of its own if the stride leaves a gap.
    fn padded(&mut self, element: &DataType, stride: u32) -> Option<HostType> {
        if element.size() == u64::from(stride) {
            return self.host_type(element);
        }
        let name = format!("{}In{stride}", camel_case(&describe(element)));
        let value = Member { name: "value".into(), offset: 0, ty: element.clone(), tag: None };
        self.once(&name, element, stride, |this| this.declare(&name, stride, &[value]))
    }

    fn once(
        &mut self,
        name: &str,
        ty: &DataType,
        size: u32,
        declare: impl FnOnce(&mut Self) -> Option<HostType>,
    ) -> Option<HostType> {
        let mut namesakes = self.known.get(name).into_iter().flatten();
        if let Some((.., host)) = namesakes.find(|(other, other_size, _)| other == ty && *other_size == size)
        {
            return host.clone();
        }
        let host = declare(self);
        self.known.entry(name.into()).or_default().push((ty.clone(), size, host.clone()));
        host
    }

    fn declare(&mut self, name: &str, size: u32, members: &[Member]) -> Option<HostType> {
        let mut names = Names::new(self.legalize);
        let mut fields = Vec::new();
        // The members have the first pick of names.
        let member_names: Vec<String> = members.iter().map(|member| names.claim(&member.name)).collect();
        let mut pad = |fields: &mut Vec<Field>, from: u32, to: u32| {
            if to > from {
                let name = names.claim(&format!("_pad{from}"));
                fields.push(Field {
                    name,
                    offset: from,
                    ty: HostType::Byte.array(to - from),
                    is_padding: true,
                });
            }
        };
        let mut end = 0;
        for (member, field) in members.iter().zip(member_names) {
            if let DataType::Array { element, length: None, stride } = &member.ty {
                let tail = format!("{name}_{}", member.name);
                self.elements(&tail, element, *stride);
                self.constants(&tail, [("OFFSET", Some(Constant::Number(member.offset)))]);
            } else if let Some(ty) = self.host_type(&member.ty) {
                pad(&mut fields, end, member.offset);
                fields.push(Field { name: field, offset: member.offset, ty, is_padding: false });
                end = member.offset + member.ty.size() as u32;
            }
        }
        pad(&mut fields, end, size);
        let natural = fields.iter().map(|field| field.ty.align()).max()?;
        let offsets = fields
            .iter()
            .filter(|field| !field.offset.is_multiple_of(field.ty.align()))
            .map(|field| field.offset);
        let align =
            offsets.chain([size]).fold(natural, |align, bytes| align.min(1 << bytes.trailing_zeros()));
        let name = self.names.claim(&format!("{}{name}", self.prefix));
        self.all.structs.push(Struct {
            name: name.clone(),
            size,
            fields,
            packing: (align < natural).then_some(align),
        });
        Some(HostType::Struct { name, align })
    }

    fn alias(&mut self, name: &str, ty: Option<HostType>) {
        self.all.aliases.extend(ty.map(|ty| (self.names.claim(&format!("{}{name}", self.prefix)), ty)));
    }

    fn constants<Suffix: AsRef<str>>(
        &mut self,
        owner: &str,
        values: impl IntoIterator<Item = (Suffix, Option<Constant>)>,
    ) {
        let group = values
            .into_iter()
            .filter_map(|(suffix, value)| Some((format!("{owner}_{}", suffix.as_ref()), value?)));
        let group: Vec<_> = group.collect();
        self.all.constants.extend((!group.is_empty()).then_some(group));
    }
}

fn text(text: Option<&str>) -> Option<Constant> {
    text.map(|text| Constant::Text(text.into()))
}

/// A few words for a type, to name the struct that pads it.
fn describe(ty: &DataType) -> String {
    match ty {
        DataType::Scalar { scalar } => scalar.name().into(),
        DataType::Vector { scalar, lanes } => format!("vec{lanes} {}", scalar.name()),
        DataType::Matrix { scalar, columns, rows, .. } => format!("mat{columns}x{rows} {}", scalar.name()),
        DataType::Array { element, .. } => describe(element) + " array",
        DataType::Struct { name, .. } => name.to_string(),
        DataType::Texture { .. } | DataType::Sampler { .. } | DataType::CombinedSampler { .. } => {
            String::new()
        }
    }
}
