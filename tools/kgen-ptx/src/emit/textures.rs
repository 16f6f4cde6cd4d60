//! Sampled textures, through CUDA texture objects.

use kiln_ir::{
    ConstantKind, Dimension, Inst, Module, Op, Scalar, Texture, TextureArgs, TextureOp, Type, Value,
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
        let object = self.chosen_input(inst, |this, input| this.textures[&input]);
        let lookup = args.reference.map(|_| {
            let settings = self.chosen_input(inst, |this, input| this.comparisons[&input.comparison()]);
            self.lookup(object, settings, texture, &args)
        });
        let mut result = match (op, lookup) {
            (TextureOp::Size, _) => {
                let level = args.level.filter(|&level| !self.module.is_zero(level));
                let level = level.map(|level| self.operand(level));
                self.size(object, texture, level)
            }
            (TextureOp::Layers, _) => smallvec![self.layers(object, texture)],
            (TextureOp::Levels, _) => smallvec![self.levels(object)],
            // CUDA has no array with more.
            (TextureOp::Samples, _) => smallvec![Operand::I32(1)],
            (TextureOp::Fetch, _) if texture.is_storage() => self.read_surface(object, texture, &args),
            (TextureOp::Fetch, _) => self.fetch(object, texture, &args),
            (TextureOp::Write, _) => {
                self.write_surface(object, texture, &args);
                Operands::new()
            }
            (TextureOp::Atomic { .. } | TextureOp::Lod { .. }, _) => {
                unreachable!("the first passes remove or refuse it")
            }
            (TextureOp::Gather { .. }, Some(lookup)) => self.gather_comparisons(&lookup),
            (TextureOp::Gather { component, .. }, None) => {
                let position = self.operands(args.coordinate.expect("a coordinate"));
                self.gather(object, texture, component, position, &args)
            }
            (TextureOp::Sample { .. }, Some(lookup)) => smallvec![self.sample_comparison(&lookup)],
            (TextureOp::Sample { .. }, None) => self.sample(object, texture, &args),
        };
        result.truncate(inst.result().map_or(0, |result| self.body[result].ty.lanes().into()));
        result
    }

    /// What `of_input` gives for the element that a texture op uses.
    fn chosen_input(&mut self, inst: &Inst, of_input: impl Fn(&Self, TextureInput) -> Operand) -> Operand {
        let (first, index) = texture_input(self.module, self.body, inst);
        let Some(index) = index.map(|index| self.operand(index)) else { return of_input(self, first) };
        let count = self.module.types.part_count(self.module.globals[first.texture].ty).unwrap_or(1);
        (1..count).fold(of_input(self, first), |chosen, element| {
            let is_this = compute!(self, Pred, "setp.eq.u32 {index}, {element}");
            self.select(is_this, of_input(self, TextureInput { element, ..first }), chosen)
        })
    }

    pub(super) fn size(&mut self, object: Operand, texture: Texture, level: Option<Operand>) -> Operands {
        let query = |extent: &&str| match level {
            Some(level) => compute!(self, B32, "txq.level.{extent}.b32 [{object}], {level}"),
            None => compute!(self, B32, "{}.{extent}.b32 [{object}]", query_opcode(texture)),
        };
        ["width", "height", "depth"][..texture.size_lanes().into()].iter().map(query).collect()
    }

    /// A module that asks for `num_mipmap_levels` fails to load. Levels beyond the last have no width.
    pub(super) fn levels(&mut self, object: Operand) -> Operand {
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
        if holds_faces { compute!(self, B32, "div.u32 {layers}, 6") } else { layers }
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
    pub(super) fn coordinates(&mut self, position: Operands, args: &TextureArgs) -> Operands {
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
        let offset = self.further_vector(args.offset);
        self.tex(object, texture, mode, &coordinates, &(detail + &offset))
    }

    /// `rest` is the operands after the coordinates, each with its comma.
    pub(super) fn tex(
        &mut self,
        object: Operand,
        texture: Texture,
        mode: &str,
        coordinates: &[Operand],
        rest: &str,
    ) -> Operands {
        let (texel, shape, ty) = (self.texel_registers(), geometry(texture), type_name(texture.scalar()));
        emit!(
            self,
            "tex.{mode}.{shape}.v4.{ty}.f32 {}, [{object}, {}]{rest}",
            List(&texel),
            List(coordinates)
        );
        texel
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

    pub(super) fn gather(
        &mut self,
        object: Operand,
        texture: Texture,
        component: u8,
        mut position: Operands,
        args: &TextureArgs,
    ) -> Operands {
        let mut offset = args.offset;
        if let Some(far) = offset.take_if(|_| !has_near_offset(self.module, args)) {
            let (steps, size) = (self.operands(far), self.size(object, texture, None));
            for (axis, position) in position.iter_mut().enumerate() {
                let step = self.convert(steps[axis], Scalar::I32, Scalar::F32);
                let extent = self.convert(size[axis], Scalar::U32, Scalar::F32);
                let shift = self.divide_by_moderate(step, extent);
                *position = self.f32_op(Op::Add, &[*position, shift]);
            }
        }
        let (coordinates, offset) = (self.coordinates(position, args), self.further_vector(offset));
        let (texels, channel) = (self.texel_registers(), ['r', 'g', 'b', 'a'][usize::from(component)]);
        let (shape, ty) = (geometry(texture), type_name(texture.scalar()));
        emit!(
            self,
            "tld4.{channel}.{shape}.v4.{ty}.f32 {}, [{object}, {}]{offset}",
            List(&texels),
            List(&coordinates)
        );
        texels
    }
}

/// Whether an instruction can hold the offset, if there is one.
pub fn has_near_offset(module: &Module, args: &TextureArgs) -> bool {
    let Some(ConstantKind::Parts(lanes)) =
        args.offset.and_then(Value::as_const).map(|id| &module.constants[id].kind)
    else {
        return args.offset.and_then(|offset| module.as_bits(offset)).is_none_or(is_near);
    };
    lanes.iter().filter_map(|&lane| module.as_bits(lane.into())).all(is_near)
}

fn is_near(offset: u64) -> bool {
    (-8..8).contains(&(offset as i32))
}

fn query_opcode(texture: Texture) -> &'static str {
    if texture.is_storage() { "suq" } else { "txq" }
}

pub fn geometry(texture: Texture) -> String {
    let layered = if texture.arrayed { "a" } else { "" };
    format!("{layered}{}", ["1d", "2d", "3d", "cube"][texture.dimension as usize])
}
