//! Sampled textures, through CUDA texture objects.

use kiln_ir::{
    Dimension, Inst, Op, SampleLevel, Scalar, Texture, TextureArgs, TextureClass, TextureOp, Type, Value,
};
use smallvec::smallvec;

use super::inputs::{TextureInput, texture_args, texture_input};
use super::ops::type_name;
use super::{Emitter, Operands};
use crate::code::Class::{B32, Pred};
use crate::code::{List, Operand, compute, emit};

/// The hardware keeps 16 bits of a layer's index.
pub const LAST_LAYER: u32 = 0xffff;
const MOST_LEVELS: i32 = 16;

impl Emitter<'_, '_> {
    pub(super) fn texture(&mut self, inst: &Inst, op: TextureOp) -> Operands {
        let args = texture_args(self.module, self.body, inst);
        let texture = self.module.types.as_texture(self.type_of(args.texture)).expect("a texture");
        let object = self.texture_object(inst);
        let mut result = match op {
            TextureOp::Size => self.size(object, texture, args.level),
            TextureOp::Layers => smallvec![self.layers(object, texture)],
            TextureOp::Levels => smallvec![self.levels(object)],
            // CUDA has no array with more.
            TextureOp::Samples => smallvec![Operand::I32(1)],
            _ if texture.is_storage() => self.surface_access(object, texture, &args),
            TextureOp::Fetch | TextureOp::Write => self.fetch(object, texture, &args),
            TextureOp::Gather { component, .. } => {
                let position = self.operands(args.coordinate.expect("a coordinate"));
                self.gather(object, texture, component, position, &args)
            }
            TextureOp::Sample { compare: true, level, .. }
                if self.can_filter_comparisons(texture, level, &args) =>
            {
                smallvec![self.filtered_comparison(object, texture, &args)]
            }
            TextureOp::Sample { .. } => self.sample(object, texture, &args),
        };
        result.truncate(inst.result().map_or(0, |result| self.body[result].ty.lanes().into()));
        result
    }

    fn texture_object(&mut self, inst: &Inst) -> Operand {
        let (first, index) = texture_input(self.module, self.body, inst);
        let Some(index) = index.map(|index| self.operand(index)) else { return self.textures[&first] };
        let count = self.module.types.part_count(self.module.globals[first.texture].ty).unwrap_or(1);
        (1..count).fold(self.textures[&first], |chosen, element| {
            let is_this = compute!(self, Pred, "setp.eq.u32 {index}, {element}");
            self.select(is_this, self.textures[&TextureInput { element, ..first }], chosen)
        })
    }

    fn size(&mut self, object: Operand, texture: Texture, level: Option<Value>) -> Operands {
        let level = level.filter(|&level| !self.module.is_zero(level)).map(|level| self.operand(level));
        let query = |extent: &&str| match level {
            Some(level) => compute!(self, B32, "txq.level.{extent}.b32 [{object}], {level}"),
            None => compute!(self, B32, "{}.{extent}.b32 [{object}]", query_opcode(texture)),
        };
        ["width", "height", "depth"][..texture.size_lanes().into()].iter().map(query).collect()
    }

    /// A module that asks for `num_mipmap_levels` fails to load. Levels beyond the last have no width.
    fn levels(&mut self, object: Operand) -> Operand {
        (1..MOST_LEVELS).fold(Operand::I32(1), |count, level| {
            let level = self.code.copy(Operand::I32(level));
            let width = compute!(self, B32, "txq.level.width.b32 [{object}], {level}");
            let exists = compute!(self, B32, "min.u32 {width}, 1");
            compute!(self, B32, "add.u32 {count}, {exists}")
        })
    }

    /// `array_size` is a fact that the driver keeps for texture references only. An object's own header has
    /// its layers as its next extent.
    fn layers(&mut self, object: Operand, texture: Texture) -> Operand {
        let extent = if texture.dimension == Dimension::D1 { "height" } else { "depth" };
        let layers = compute!(self, B32, "{}.{extent}.b32 [{object}]", query_opcode(texture));
        let holds_faces = texture.is_storage() && texture.dimension == Dimension::Cube;
        if holds_faces { self.divide_by_constant(layers, 6) } else { layers }
    }

    /// A vector operand: one, two or four registers.
    pub(super) fn padded(&mut self, lanes: impl IntoIterator<Item = Operand>) -> Operands {
        let mut lanes: Operands = lanes.into_iter().map(|lane| self.code.in_register(lane)).collect();
        if let [_, _, last] = lanes[..] {
            lanes.push(last);
        }
        lanes
    }

    /// The layer, if any, and then `position`.
    fn coordinates(&mut self, position: Operands, args: &TextureArgs) -> Operands {
        let layer = args.layer.map(|layer| {
            let mut index = self.operand(layer);
            if self.type_of(layer) == Type::I32 {
                index = compute!(self, B32, "max.s32 {index}, 0");
            }
            compute!(self, B32, "min.u32 {index}, {LAST_LAYER}")
        });
        self.padded(layer.into_iter().chain(position))
    }

    /// `, {a, b}`, or nothing.
    fn further_vector(&mut self, value: Option<Value>) -> String {
        value.map_or(String::new(), |value| {
            let lanes = self.operands(value);
            format!(", {}", List(&self.padded(lanes)))
        })
    }

    fn texel_registers(&mut self) -> Operands {
        (0..4).map(|_| self.code.register(B32)).collect()
    }

    fn sample(&mut self, object: Operand, texture: Texture, args: &TextureArgs) -> Operands {
        let position = self.operands(args.coordinate.expect("a coordinate"));
        let coordinates = self.coordinates(position, args);
        let (mode, detail) = match (args.gradients, args.level) {
            (Some(gradients), _) => {
                ("grad", gradients.map(|gradient| self.further_vector(Some(gradient))).concat())
            }
            (_, level) => {
                ("level", format!(", {}", level.map_or(Operand::f32(0.0), |level| self.operand(level))))
            }
        };
        let (offset, texel) = (self.further_vector(args.offset), self.texel_registers());
        let (shape, ty) = (geometry(texture), type_name(texture.scalar()));
        emit!(
            self,
            "tex.{mode}.{shape}.v4.{ty}.f32 {}, [{object}, {}]{detail}{offset}",
            List(&texel),
            List(&coordinates)
        );
        self.compared(texel, args)
    }

    fn fetch(&mut self, object: Operand, mut texture: Texture, args: &TextureArgs) -> Operands {
        let mut position = self.operands(args.coordinate.expect("a coordinate"));
        // A fetch in one dimension is for linear memory. CUDA's 1D arrays are 2D ones with one row.
        if (texture.dimension, texture.arrayed) == (Dimension::D1, false) {
            texture.dimension = Dimension::D2;
            position.push(Operand::I32(0));
        }
        let mut coordinates = self.coordinates(position, args);
        let level = args.level.map_or(Operand::I32(0), |level| self.operand(level));
        let (texel, shape, ty) = (self.texel_registers(), geometry(texture), type_name(texture.scalar()));
        if texture.multisampled {
            coordinates = self.padded([level].into_iter().chain(coordinates).take(4));
            emit!(self, "tex.{shape}ms.v4.{ty}.s32 {}, [{object}, {}]", List(&texel), List(&coordinates));
        } else {
            let level = self.code.in_register(level);
            emit!(
                self,
                "tex.level.{shape}.v4.{ty}.s32 {}, [{object}, {}], {level}",
                List(&texel),
                List(&coordinates)
            );
        }
        texel
    }

    fn gather(
        &mut self,
        object: Operand,
        texture: Texture,
        component: u8,
        position: Operands,
        args: &TextureArgs,
    ) -> Operands {
        let (coordinates, offset) = (self.coordinates(position, args), self.further_vector(args.offset));
        let (texels, channel) = (self.texel_registers(), ['r', 'g', 'b', 'a'][usize::from(component)]);
        let (shape, ty) = (geometry(texture), type_name(texture.scalar()));
        emit!(
            self,
            "tld4.{channel}.{shape}.v4.{ty}.f32 {}, [{object}, {}]{offset}",
            List(&texels),
            List(&coordinates)
        );
        self.compared(texels, args)
    }

    /// A texture object has no comparison of its own, so each is "less or equal".
    fn compared(&mut self, depths: Operands, args: &TextureArgs) -> Operands {
        let Some(reference) = args.reference.map(|reference| self.operand(reference)) else { return depths };
        depths.iter().map(|depth| compute!(self, B32, "set.le.f32.f32 {reference}, {depth}")).collect()
    }

    /// A gather reaches only the first level of a flat texture.
    fn can_filter_comparisons(&self, texture: Texture, level: SampleLevel, args: &TextureArgs) -> bool {
        (texture.dimension, texture.class, level) == (Dimension::D2, TextureClass::Depth, SampleLevel::Exact)
            && args.level.is_none_or(|level| self.module.is_zero(level))
    }

    /// Compares four texels, and weighs the answers as a bilinear filter would.
    fn filtered_comparison(&mut self, object: Operand, texture: Texture, args: &TextureArgs) -> Operand {
        let (position, size) =
            (self.operands(args.coordinate.expect("a coordinate")), self.size(object, texture, None));
        let [(across, corner_x), (down, corner_y)] = [0, 1].map(|axis| {
            let extent = self.convert(size[axis], Scalar::U32, Scalar::F32);
            let texels = self.float_op(Op::Fma, Scalar::F32, &[position[axis], extent, Operand::f32(0.5)]);
            let corner = self.float_op(Op::Floor, Scalar::F32, &[texels]);
            // Gathering at the corner itself keeps the hardware's rounding from picking other texels.
            (self.float_op(Op::Sub, Scalar::F32, &[texels, corner]), self.divide_f32(corner, extent))
        });
        let passes = self.gather(object, texture, 0, smallvec![corner_x, corner_y], args);
        let mut mix = |from, to, weight| {
            let change = self.float_op(Op::Sub, Scalar::F32, &[to, from]);
            self.float_op(Op::Fma, Scalar::F32, &[change, weight, from])
        };
        let (top, bottom) = (mix(passes[3], passes[2], across), mix(passes[0], passes[1], across));
        mix(top, bottom, down)
    }
}

fn query_opcode(texture: Texture) -> &'static str {
    if texture.is_storage() { "suq" } else { "txq" }
}

pub fn geometry(texture: Texture) -> String {
    let layered = if texture.arrayed { "a" } else { "" };
    format!("{layered}{}", ["1d", "2d", "3d", "cube"][texture.dimension as usize])
}
