//! A module's interface as a host sees it. As JSON, this is what `--reflect` and `kreflect` write.

mod pipe;
mod print;
mod tensor_map;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use pipe::*;
pub use print::*;
pub use tensor_map::*;

use crate::{
    Access, Binding, Extent, GlobalId, Length, Location, Module, Name, Output, OverrideKind, Role, Scalar,
    SourceOption, Space, Stage, Texture, Type, TypeKind,
};

/// Rises only when a program that reads an older reflection would misread this one.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reflection {
    pub version: u32,
    pub entry_points: Vec<Entry>,
    pub resources: Vec<Resource>,
    pub overrides: Vec<Override>,
    /// NZSL's options, and the values that the code was made with.
    #[serde(default)]
    pub options: Arc<[SourceOption]>,
    /// What the records in the print buffer refer to.
    pub print_sites: Vec<PrintSite>,
    pub pipes: Vec<Pipe>,
    /// What the code needs of a device beyond the target's core, in the target's own words.
    pub features: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// In the source.
    pub name: Name,
    /// In the generated code.
    pub symbol: Name,
    pub stage: Stage,
    /// With overrides at their defaults.
    pub workgroup_size: [u32; 3],
    /// Indices into [`Reflection::resources`], in binding order with push constants last.
    pub resources: Vec<usize>,
    pub inputs: Vec<Varying<Location>>,
    pub outputs: Vec<Varying<Output>>,
    /// On PTX and OpenCL, and wherever invocations are merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Kernel>,
    /// In MSL, HLSL and GLSL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<Slot>,
    /// For a kernel whose invocations are merged, the version to launch if that would leave the device idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmerged: Option<Box<Unmerged>>,
}

/// A kernel with a thread for each invocation, beside the merged one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unmerged {
    /// It is the faster if the launch fills fewer blocks of the merged kernel than this.
    pub below_blocks: u32,
    #[serde(flatten)]
    pub entry: Entry,
}

impl Entry {
    /// The version that suits a launch of so many workgroups.
    pub fn version_for(&self, workgroups: [u32; 3]) -> &Entry {
        let (Some(unmerged), Some(kernel)) = (&self.unmerged, &self.kernel) else { return self };
        let along_axes = workgroups.into_iter().zip(kernel.workgroups_per_block);
        let full_blocks = along_axes.fold(1u32, |all, (count, each)| all.saturating_mul(count / each));
        if full_blocks < unmerged.below_blocks { &unmerged.entry } else { self }
    }

    /// What the device is given for a launch of so many workgroups.
    pub fn grid(&self, workgroups: [u32; 3]) -> [u32; 3] {
        let each = self.kernel.as_ref().map_or([1; 3], |kernel| kernel.workgroups_per_block);
        std::array::from_fn(|axis| workgroups[axis].div_ceil(each[axis]))
    }
}

/// Where MSL, HLSL or GLSL takes a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// An index into [`Reflection::resources`]; `None` for one that the translation adds.
    pub resource: Option<usize>,
    /// In GLSL, the sampler that is joined to this texture.
    pub sampler: Option<usize>,
    /// In the code, where the host needs it.
    pub name: String,
    /// One of the target's kinds of place, as its page under `docs/targets` lists them.
    pub class: String,
    pub index: u32,
    pub space: u32,
    /// The length that the host must give an MSL `threadgroup` slot, or a GLSL uniform block that stands for a
    /// buffer with a run-time array.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u32>,
    /// In GLSL, a texture unit whose sampler must compare. That of any other must not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compares: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Varying<Place> {
    pub name: Name,
    pub slot: Place,
    #[serde(rename = "type")]
    pub ty: DataType,
}

/// How to launch a compute entry point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// Empty where resources have bindings.
    pub parameters: Vec<Parameter>,
    /// Threads in a block.
    pub block: [u32; 3],
    /// The grid is the workgroup count divided by this, rounded up.
    pub workgroups_per_block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tensor_maps: Vec<TensorMap>,
    /// On PTX, the bytes of the text that only this kernel needs. Kiln's own host spares the driver those of the others.
    #[serde(skip)]
    pub text: std::ops::Range<usize>,
}

/// One kernel parameter. `resource` is an index into [`Reflection::resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Parameter {
    /// A buffer's address.
    Pointer { resource: usize },
    /// A buffer's size, as a `u64`.
    ByteLength { resource: usize },
    /// Push constants, by value.
    Value { resource: usize, size: u32 },
    /// A texture object, which includes its sampler, or a surface object; on OpenCL, an image. `sampler` is
    /// the separate sampler that goes with it.
    Texture { resource: usize, element: u32, sampler: Option<usize> },
    /// An OpenCL sampler: a separate one, or that of a combined sampler.
    Sampler { resource: usize, element: u32 },
    /// On PTX, a `u32` with the settings of a comparison sampler, which a texture object cannot hold.
    Comparison { resource: usize, element: u32 },
    /// The number of workgroups along one axis, as a `u32`.
    WorkgroupCount { axis: u8 },
    /// On `sm_90a`, a `CUtensorMap` of a buffer. `map` is an index into [`Kernel::tensor_maps`].
    TensorMap { resource: usize, map: usize },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub name: Name,
    pub space: Space,
    pub role: Role,
    /// `None` for real push constants. Those that a target keeps in a uniform buffer have one.
    pub binding: Option<Binding>,
    #[serde(rename = "type")]
    pub ty: DataType,
    pub tag: Option<Name>,
    /// The tag of the block that declares it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_tag: Option<Name>,
    /// It may share memory with any other resource that has this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aliased: bool,
    /// It shares its binding with other resources that have this. The host gives them one buffer or descriptor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub view: bool,
    /// Its type is an array with stride 0, and each element is a buffer of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub buffer_array: bool,
}

/// A stored type, spelled out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DataType {
    Scalar {
        scalar: Scalar,
    },
    Vector {
        scalar: Scalar,
        lanes: u8,
    },
    Matrix {
        scalar: Scalar,
        columns: u8,
        rows: u8,
        stride: u32,
    },
    /// Without a length, as long as the buffer allows. An array of textures, samplers or buffers has stride 0.
    Array {
        element: Box<DataType>,
        length: Option<u32>,
        stride: u32,
    },
    Struct {
        name: Name,
        size: u32,
        /// Shared, since structs that hold each other twice over spell out to an exponential size.
        members: Arc<[Member]>,
        tag: Option<Name>,
    },
    Texture {
        texture: Texture,
    },
    Sampler {
        comparison: bool,
    },
    CombinedSampler {
        texture: Texture,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: Name,
    pub offset: u32,
    #[serde(rename = "type")]
    pub ty: DataType,
    pub tag: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub name: Name,
    pub id: Option<u32>,
    pub scalar: Scalar,
    pub required: bool,
}

impl Reflection {
    /// The interface of `module` as it stands. The lowerings and the back end add the print sites, the pipes,
    /// and what they change.
    pub fn new(module: &Module) -> Reflection {
        let resources: Vec<GlobalId> =
            module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
        let entry_points = module.entry_points().map(|(id, function, entry)| {
            let mut used: Vec<usize> = module
                .globals_used_by(id)
                .iter()
                .filter_map(|global| resources.binary_search(global).ok())
                .collect();
            used.sort_by_key(|&index| module.globals[resources[index]].binding.ok_or(()));
            let params =
                function.body.iter().flat_map(|body| body.params().iter().map(|&param| &body[param]));
            let members =
                function.result.and_then(|ty| module.types.as_struct(ty)).map_or(&[][..], |s| &s.members);
            let block = entry.workgroup_size.map(|extent| module.default_extent(extent));
            Entry {
                name: function.name.clone(),
                symbol: function.name.clone(),
                stage: entry.stage,
                workgroup_size: entry.merged().map_or(block, |merged| merged.workgroup_size),
                resources: used,
                inputs: params
                    .zip(&entry.inputs)
                    .map(|(param, &slot)| Varying {
                        name: param.name.clone().unwrap_or_default(),
                        slot,
                        ty: DataType::new(module, param.ty),
                    })
                    .collect(),
                outputs: members
                    .iter()
                    .zip(&entry.outputs)
                    .map(|(member, &slot)| Varying {
                        name: member.name.clone(),
                        slot,
                        ty: DataType::new(module, member.ty),
                    })
                    .collect(),
                kernel: entry.merged().map(|merged| Kernel {
                    parameters: Vec::new(),
                    block,
                    workgroups_per_block: merged.workgroups_per_block,
                    dynamic_shared_bytes: 0,
                    tensor_maps: Vec::new(),
                    text: 0..0,
                }),
                slots: Vec::new(),
                unmerged: None,
            }
        });
        let overrides = module.overrides.values().filter_map(|value| {
            let OverrideKind::Settable { id, default } = value.kind else { return None };
            Some(Override {
                name: value.name.clone(),
                id,
                scalar: value.ty.as_scalar()?,
                required: default.is_none(),
            })
        });
        Reflection {
            version: VERSION,
            entry_points: entry_points.collect(),
            resources: resources.iter().map(|&id| Resource::new(module, id)).collect(),
            overrides: overrides.collect(),
            options: module.options.clone(),
            print_sites: Vec::new(),
            pipes: Vec::new(),
            features: Vec::new(),
        }
    }
}

impl Resource {
    pub fn new(module: &Module, id: GlobalId) -> Resource {
        let global = &module.globals[id];
        Resource {
            name: global.name.clone(),
            space: if global.qualifiers.read_only { Space::Storage(Access::Read) } else { global.space },
            role: global.role.clone(),
            binding: global.binding,
            ty: DataType::new(module, global.ty),
            tag: global.tag.clone(),
            block_tag: global.block_tag.clone(),
            aliased: global.qualifiers.aliased,
            view: global.qualifiers.view,
            buffer_array: module.types.contents(global.ty).buffer_array,
        }
    }
}

impl DataType {
    /// `ty` must be one that a host can see: no pointer and no cooperative matrix.
    pub fn new(module: &Module, ty: Type) -> DataType {
        DataType::sharing(module, ty, &mut FxHashMap::default())
    }

    fn sharing(module: &Module, ty: Type, structs: &mut FxHashMap<Type, DataType>) -> DataType {
        if let Some(known) = structs.get(&ty) {
            return known.clone();
        }
        match module.types.kind(ty) {
            TypeKind::Scalar(scalar) => DataType::Scalar { scalar },
            TypeKind::Vector(scalar, lanes) => DataType::Vector { scalar, lanes },
            TypeKind::Matrix(m) => {
                DataType::Matrix { scalar: m.scalar, columns: m.columns, rows: m.rows, stride: m.stride }
            }
            TypeKind::Array { element, length, stride } => {
                let length = match length {
                    Length::Fixed(count) => Some(count),
                    Length::Override(id) => Some(module.default_extent(Extent::Override(id))),
                    Length::Runtime => None,
                };
                DataType::Array {
                    element: Box::new(DataType::sharing(module, element, structs)),
                    length,
                    stride,
                }
            }
            TypeKind::Struct(id) => {
                let definition = &module.types[id];
                let members = definition.members.iter().map(|member| Member {
                    name: member.name.clone(),
                    offset: member.offset,
                    ty: DataType::sharing(module, member.ty, structs),
                    tag: member.tag.clone(),
                });
                let members: Arc<[Member]> = members.collect();
                // The definition counts an array whose length is an override as empty.
                let end = members.last().map_or(0, |last| u64::from(last.offset) + last.ty.size());
                let size = match module.types.runtime_array(ty) {
                    None if end > definition.size.into() => end.next_multiple_of(definition.align.into()),
                    _ => definition.size.into(),
                };
                let described = DataType::Struct {
                    name: definition.name.clone(),
                    size: size.try_into().unwrap_or(u32::MAX),
                    members,
                    tag: definition.tag.clone(),
                };
                structs.entry(ty).or_insert(described).clone()
            }
            TypeKind::Texture(texture) => DataType::Texture { texture },
            TypeKind::Sampler { comparison } => DataType::Sampler { comparison },
            TypeKind::CombinedSampler(texture) => DataType::CombinedSampler { texture },
            TypeKind::Pointer(..) | TypeKind::CoopMatrix(_) => {
                unreachable!("the verifier keeps these from the host")
            }
        }
    }

    /// Bytes in memory. A run-time array counts as empty.
    pub fn size(&self) -> u64 {
        match *self {
            DataType::Scalar { scalar } => scalar.bytes().into(),
            DataType::Vector { scalar, lanes } => u64::from(scalar.bytes()) * u64::from(lanes),
            DataType::Matrix { columns, stride, .. } => u64::from(stride) * u64::from(columns),
            DataType::Array { length, stride, .. } => u64::from(stride) * u64::from(length.unwrap_or(0)),
            DataType::Struct { size, .. } => size.into(),
            DataType::Texture { .. } | DataType::Sampler { .. } | DataType::CombinedSampler { .. } => 0,
        }
    }
}
