//! The data that a program runs on, which follows from its seed.

use fastrand::Rng;
use kiln_devices::Data;
use kiln_ir::reflect::DataType;
use kiln_ir::{Global, Module, Role, Scalar, Space};
use serde_json::{Value, json};

use crate::program::{BUFFERS, GRID_BUFFERS, Grid, Plan, Program, TABLES_BINDING, Texture, Textures};

/// A buffer or a texture. Its name changes from one language or back end to another, and its binding does not.
pub struct Input {
    pub name: String,
    pub binding: u32,
    pub ty: DataType,
    pub contents: Contents,
    /// For `krun --texture`.
    pub texture: Option<String>,
    pub is_written: bool,
}

#[derive(Clone)]
pub enum Contents {
    Bytes(Vec<u8>),
    Json(Value),
}

impl Contents {
    pub fn data(&self) -> Data {
        match self {
            Contents::Bytes(bytes) => Data::Bytes(bytes.clone()),
            Contents::Json(value) => Data::Json(value.clone()),
        }
    }
}

impl Input {
    /// The name and the data to bind, for each buffer that `global` is.
    pub fn bindings(&self, module: &Module, global: &Global) -> Vec<(String, Contents)> {
        let (Contents::Bytes(bytes), DataType::Array { length: Some(count), stride: 0, .. }) =
            (&self.contents, &self.ty)
        else {
            return vec![(global.name.to_string(), self.contents.clone())];
        };
        // A back end may have split the array, named each buffer as the host does, and dropped the unused.
        let name = if let Role::ElementOf(array, _) = &global.role { array } else { &global.name };
        let parts = bytes.chunks(bytes.len() / *count as usize).zip(0..);
        let is_whole = *name == global.name;
        parts
            .filter(|&(_, index)| {
                is_whole || module.globals.values().any(|it| it.role == Role::ElementOf(name.clone(), index))
            })
            .map(|(part, index)| (format!("{name}[{index}]"), Contents::Bytes(part.into())))
            .collect()
    }

    /// `None` for a sampler, or what is no resource.
    pub fn new(seed: u64, program: &Program, module: &Module, global: &Global) -> Option<Input> {
        let (binding, plan) = (global.binding?.binding, &program.plan);
        let (ty, mut rng) =
            (DataType::new(module, global.ty), Rng::with_seed(seed ^ u64::from(binding) << 48));
        let (contents, texture) = match (binding, &plan.textures) {
            _ if let Some([before, _]) = program.expectations.get(binding as usize) => {
                (Contents::Bytes(before.clone()), None)
            }
            (Textures::PICTURE_BINDING, Some(Textures { picture, .. })) => {
                let levels =
                    (0..picture.levels).map(|level| texels(&mut rng, picture, &picture.extents_at(level)));
                (Contents::Json(json!({ "levels": levels.collect::<Vec<_>>() })), Some(picture.format.name()))
            }
            (Textures::CANVAS_BINDING, Some(Textures { canvas, .. })) => {
                let bytes = canvas.extents.iter().product::<u32>() * canvas.format.bytes();
                let size: Vec<String> = canvas.extents.iter().map(u32::to_string).collect();
                let settings = format!("{},{}", size.join("x"), canvas.format.name());
                (Contents::Bytes((0..bytes).map(|_| rng.u8(..)).collect()), Some(settings))
            }
            _ if let Some(data) = &plan.data => {
                data_contents(&mut rng, plan, data.canvas.as_deref(), binding, &ty)
            }
            _ => {
                let words = match &plan.grid {
                    Some(grid) => {
                        grid_words(&mut rng, program, grid, GRID_BUFFERS.get(binding as usize)?, &ty)
                    }
                    None => words(&mut rng, plan, BUFFERS.get(binding as usize)?, &ty),
                };
                (Contents::Bytes(words.into_iter().flat_map(u32::to_le_bytes).collect()), None)
            }
        };
        let is_written = binding == Textures::CANVAS_BINDING
            || matches!(global.space, Space::Storage(_)) && global.space.is_writable();
        Some(Input { name: global.name.to_string(), binding, ty, contents, texture, is_written })
    }
}

fn words(rng: &mut Rng, plan: &Plan, name: &str, ty: &DataType) -> Vec<u32> {
    let elements = match name {
        "src" => plan.source_words(),
        "dst" => plan.invocations() * plan.slots,
        _ => plan.invocations(),
    };
    let bytes = open_stride(ty).map_or(ty.size() as u32, |stride| elements * stride);
    let word = |position: u32| match (name, position) {
        ("config", 0) => plan.count,
        ("config", 1) => rng.u32(0..=3),
        ("config", 2) => rng.i32(-9..=9) as u32,
        // Whatever the layout, each float member gets a small integer.
        ("config" | "records" | "table", _) => (rng.i32(-32..=32) as f32).to_bits(),
        _ => integer(rng),
    };
    (0..bytes / 4).map(word).collect()
}

/// Any bits will do, and each buffer of an array gets a run of them.
fn data_contents(
    rng: &mut Rng,
    plan: &Plan,
    canvas: Option<&[u32]>,
    binding: u32,
    ty: &DataType,
) -> (Contents, Option<String>) {
    let canvas = canvas.filter(|_| binding == Textures::CANVAS_BINDING);
    let bytes = match (BUFFERS.get(binding as usize), ty, canvas) {
        (.., Some(extents)) => extents.iter().product::<u32>() * 4,
        (_, DataType::Array { element, length: Some(count), .. }, _) if binding == TABLES_BINDING => {
            element.size() as u32 * count
        }
        (Some(&"src"), ..) => (plan.source_words() * 4).next_multiple_of(16),
        (Some(&"cells"), ..) => plan.invocations() * 16,
        _ => open_stride(ty).map_or(ty.size() as u32, |stride| plan.invocations() * stride),
    };
    let words = std::iter::repeat_with(|| if rng.bool() { integer(rng) } else { rng.u32(..) });
    let size = canvas.map(|extents| extents.iter().map(u32::to_string).collect::<Vec<_>>().join("x"));
    (Contents::Bytes(words.flat_map(u32::to_le_bytes).take(bytes as usize).collect()), size)
}

fn grid_words(rng: &mut Rng, program: &Program, grid: &Grid, name: &str, ty: &DataType) -> Vec<u32> {
    let bytes = open_stride(ty).map_or(ty.size() as u32, |stride| program.lengths[name] * stride);
    let word = |position: u32| match name {
        "config" => grid.parameters().get(position as usize).map_or(0, |&(_, value)| value),
        "reals" => (rng.i32(-8..=8) as f32).to_bits(),
        _ => integer(rng),
    };
    (0..bytes / 4).map(word).collect()
}

/// Often small, or at an edge.
fn integer(rng: &mut Rng) -> u32 {
    match rng.u32(0..10) {
        0..=3 => rng.u32(0..40),
        4 => [0, 1, u32::MAX, 1 << 31, (1 << 31) - 1][rng.usize(..5)],
        5 => rng.i32(-40..0) as u32,
        _ => rng.u32(..),
    }
}

/// The stride of a run-time array, bare or alone in a GLSL block.
fn open_stride(ty: &DataType) -> Option<u32> {
    match ty {
        DataType::Array { length: None, stride, .. } => Some(*stride),
        DataType::Struct { members, .. } => open_stride(&members.last()?.ty),
        _ => None,
    }
}

/// Nested arrays of small integers, with the last of `extents` outermost.
fn texels(rng: &mut Rng, texture: &Texture, extents: &[u32]) -> Value {
    if let Some((&count, inner)) = extents.split_last() {
        return (0..count).map(|_| texels(rng, texture, inner)).collect();
    }
    let range = if texture.format.scalar() == Scalar::U32 { 0..=255 } else { -32..=32 };
    texture.format.channel_bits().iter().map(|_| rng.i32(range.clone())).collect()
}
