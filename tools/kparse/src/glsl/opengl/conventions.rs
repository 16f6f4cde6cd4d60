//! Turns OpenGL's coordinates and built-in variables into the IR's.
//!
//! Both have y up in clip space. OpenGL counts the rows of its window from the bottom, and the IR from the top,
//! unless the positions are flipped: then the rows agree, and the picture's mirror image is what differs.

use kiln_ir::{
    Axis, Body, Builder, Builtin, Exit, FuncId, Global, Module, Op, Output, Placement, Rewrite, Space, Stage,
    Type, Value,
};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op as Opcode};

use super::Shader;
use super::listing::Listing;
use kiln_build::TARGET_HEIGHT;

/// How a shader's built-in variables are to be read.
pub struct Conventions {
    /// Whether the back end negates the y of positions.
    is_flipped: bool,
    /// `layout(origin_upper_left)`.
    is_origin_at_top: bool,
    /// `layout(pixel_center_integer)`.
    has_integer_centers: bool,
    /// Whether a draw can have a base instance, which `gl_InstanceID` leaves out.
    has_base_instance: bool,
    /// See [`Options::unit_points`](crate::Options::unit_points).
    has_unit_points: bool,
}

impl Conventions {
    /// Replaces what only OpenGL's SPIR-V has by the nearest that Vulkan's has. [`Conventions::apply`] makes up
    /// for the difference.
    pub fn take_from(listing: &mut Listing, shader: &Shader) -> Conventions {
        let mut take_mode = |mode: ExecutionMode| {
            let count = listing.globals.len();
            listing
                .globals
                .retain(|inst| inst.op != Opcode::ExecutionMode || inst.operands[1] != mode as u32);
            listing.globals.len() < count
        };
        take_mode(ExecutionMode::OriginLowerLeft);
        let is_origin_at_top = take_mode(ExecutionMode::OriginUpperLeft);
        let has_integer_centers = take_mode(ExecutionMode::PixelCenterInteger);
        for inst in listing.globals.iter_mut().filter(|inst| inst.op == Opcode::Decorate) {
            if let [_, decoration, builtin] = &mut inst.operands[..]
                && *decoration == Decoration::BuiltIn as u32
            {
                match BuiltIn::from_u32(*builtin) {
                    Some(BuiltIn::VertexId) => *builtin = BuiltIn::VertexIndex as u32,
                    Some(BuiltIn::InstanceId) => *builtin = BuiltIn::InstanceIndex as u32,
                    _ => {}
                }
            }
        }
        Conventions {
            is_flipped: shader.flip_y,
            is_origin_at_top,
            has_integer_centers,
            has_base_instance: !shader.version.is_es && shader.version.number >= 420,
            has_unit_points: shader.unit_points,
        }
    }

    /// `resolution` is a loose uniform whose y is the target's height. Without it, one is added where it is needed.
    pub fn apply(&self, module: &mut Module, resolution: Option<Value>) {
        let mirrors_rows = self.is_origin_at_top == self.is_flipped && reads_row(module);
        let height = mirrors_rows.then(|| resolution.unwrap_or_else(|| add_target_height(module)));
        module.rewrite_ops(|b, op, args, _| {
            Rewrite::Replace(match op {
                Op::Builtin(Builtin::FragCoord) if mirrors_rows || self.has_integer_centers => {
                    self.frag_coord(b, height)
                }
                Op::Derivative(Axis::Y, _) if !self.is_flipped => {
                    let downwards = b.op(op, args);
                    b.op(Op::Neg, &[downwards])
                }
                Op::Builtin(Builtin::FrontFacing) if self.is_flipped => {
                    let mirrored = b.op(op, args);
                    b.op(Op::Not, &[mirrored])
                }
                Op::Builtin(Builtin::PointCoord) if self.has_unit_points => {
                    b.number(Builtin::PointCoord.ty(), 0.5)
                }
                Op::Builtin(Builtin::PointCoord) if self.is_flipped => {
                    let (mirrored, one) = (b.op(op, args), b.f32(1.0));
                    mirror_y(b, mirrored, one)
                }
                Op::Builtin(Builtin::InstanceIndex) if self.has_base_instance => {
                    let (index, base) = (b.op(op, args), b.builtin(Builtin::BaseInstance));
                    b.op(Op::Sub, &[index, base])
                }
                _ => return Rewrite::Keep,
            })
        });
        for func in module.functions.ids() {
            self.convert_outputs(module, func);
        }
    }

    fn convert_outputs(&self, module: &mut Module, func: FuncId) {
        let function = &module.functions[func];
        let Some(entry) = function.entry.as_ref().filter(|entry| entry.stage == Stage::Vertex) else {
            return;
        };
        let (outputs, span) = (entry.outputs.clone(), function.span);
        module.edit(func, |b| {
            b.span = span;
            b.rewrite_exits(|b, exit| {
                let Exit::Return(Some(result)) = exit else { return exit };
                let mut members = b.parts(result);
                for (member, output) in members.iter_mut().zip(&outputs) {
                    match output {
                        Output::Position { .. } => *member = remap_depth(b, *member),
                        Output::PointSize if self.has_unit_points => *member = b.f32(1.0),
                        _ => {}
                    }
                }
                Exit::Return(Some(b.construct(b.type_of(result), &members)))
            });
        });
    }

    fn frag_coord(&self, b: &mut Builder, height: Option<Value>) -> Value {
        let mut position = b.builtin(Builtin::FragCoord);
        if let Some(uniform) = height {
            let size = b.load(uniform);
            let height = b.extract(size, 1);
            position = mirror_y(b, position, height);
        }
        if self.has_integer_centers {
            for lane in 0..2 {
                let center = b.extract(position, lane);
                let corner = b.with_number(Op::Sub, center, 0.5);
                position = b.op(Op::Insert(lane), &[position, corner]);
            }
        }
        position
    }
}

/// `vector` with `extent - y` for its y.
pub fn mirror_y(b: &mut Builder, vector: Value, extent: Value) -> Value {
    let y = b.extract(vector, 1);
    let y = b.op(Op::Sub, &[extent, y]);
    b.op(Op::Insert(1), &[vector, y])
}

/// Whether the code takes more from the fragment's position than single lanes other than y.
fn reads_row(module: &Module) -> bool {
    module.bodies().any(|(_, body)| {
        let is_position = |value| matches!(body.def_op(value), Some((Op::Builtin(Builtin::FragCoord), _)));
        let (mut uses, mut other_lanes) = (0, 0);
        body.walk_uses(Body::ROOT, &mut |value| uses += usize::from(is_position(value)));
        body.walk(Body::ROOT, &mut |_, inst| {
            other_lanes +=
                usize::from(matches!(inst.op(), Some(Op::Extract(0 | 2 | 3))) && is_position(inst.args[0]));
        });
        uses > other_lanes
    })
}

/// GLSL that Kiln has written declares it already.
fn add_target_height(module: &mut Module) -> Value {
    let height = Global {
        placement: Placement::DefaultBlock,
        ..Global::new(TARGET_HEIGHT, Space::Uniform, Type::F32)
    };
    let is_same = |global: &Global| (&global.name, global.placement) == (&height.name, height.placement);
    let declared = module.globals.iter().find(|(_, global)| is_same(global)).map(|(id, _)| id);
    declared.unwrap_or_else(|| module.globals.push(height)).into()
}

/// OpenGL clips z to -w..w, and the IR to 0..w. The depth of a fragment is then the same in both.
fn remap_depth(b: &mut Builder, position: Value) -> Value {
    let (z, w) = (b.extract(position, 2), b.extract(position, 3));
    let sum = b.op(Op::Add, &[z, w]);
    let z = b.with_number(Op::Mul, sum, 0.5);
    b.op(Op::Insert(2), &[position, z])
}
