//! Gives each subgroup matrix to the target's hardware, or makes it plain arrays.
//!
//! Matrices that meet in ops form a group ([`groups`]), and [`choice`] decides for each group. The hardware has only
//! loads, stores, products and arithmetic, so the other ops are spelled with those:
//!
//! | Matrices | Windows, maps, reductions, transposition and changes of role |
//! |---|---|
//! | [`plain`] arrays | loops, and shuffles between the lanes ([`gather`]) |
//! | on hardware whose layout is known | registers and shuffles ([`fragments`]) |
//! | on other hardware | by way of workgroup memory ([`scratch`]) |
//!
//! Needs: subgroups of at least four lanes, unless the target states their size. Leaves: only the subgroup matrices and
//! the ops on them that the hardware has, and the same tiles.

mod arrays;
mod choice;
mod fragments;
mod gather;
mod groups;
mod places;
mod plain;
mod scratch;

use kiln_ir::{
    Body, Builder, CoopMatrix, Diagnostic, EntryPoint, FuncId, Inst, InstId, Module, Op, Rewrite, Type,
    TypeKind, Value,
};
pub use plain::Unrolling;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::choice::Choice;
use self::groups::{Groups, Node};
use self::plain::Plain;
use self::scratch::Scratch;
use crate::speed::Speed;

/// What a target's matrix instructions can do.
pub trait MatrixHardware {
    /// The fewest invocations that a subgroup has.
    fn lanes(&self) -> u32;

    /// Whether a lane holds the elements that [`fragments`] describes. Otherwise only the device knows which it holds.
    fn has_fragments(&self) -> bool {
        false
    }

    fn has_matrix(&self, matrix: CoopMatrix) -> bool;

    /// Whether it multiplies an `A` and a `B` into an accumulator of these types.
    fn has_product(&self, operands: [CoopMatrix; 3]) -> bool;

    /// Whether the workgroups of `entry` have only whole subgroups.
    fn fills_subgroups(&self, entry: &EntryPoint) -> bool;

    /// Any other reason why it cannot run an op on matrices.
    fn obstacle(&self, _: &Module, _: &Body, _: &Inst) -> Option<&'static str> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct MatrixTarget<'a> {
    /// Or why there is none.
    pub hardware: Result<&'a dyn MatrixHardware, &'static str>,
    /// How many lanes every subgroup has at least, on a target that also has subgroup barriers.
    pub subgroup_size: Option<u32>,
    pub unrolling: Unrolling,
}

impl MatrixTarget<'_> {
    pub const PLAIN: MatrixTarget<'static> = MatrixTarget {
        hardware: Err("the target has no matrix instructions"),
        subgroup_size: None,
        unrolling: Unrolling::COMPACT,
    };

    /// For WGSL and GLSL.
    pub const TEXT: MatrixTarget<'static> =
        MatrixTarget { unrolling: Unrolling::WITHOUT_HINTS, ..Self::PLAIN };

    /// The interpreter runs the basic ops itself, and checks who takes part. Its subgroups may have any size.
    pub const INTERPRETER: MatrixTarget<'static> =
        MatrixTarget { hardware: Ok(&Interpreter), subgroup_size: Some(1), ..Self::PLAIN };
}

struct Interpreter;

impl MatrixHardware for Interpreter {
    fn lanes(&self) -> u32 {
        1
    }

    fn has_matrix(&self, _: CoopMatrix) -> bool {
        true
    }

    fn has_product(&self, _: [CoopMatrix; 3]) -> bool {
        true
    }

    fn fills_subgroups(&self, _: &EntryPoint) -> bool {
        true
    }

    fn obstacle(&self, module: &Module, body: &Body, inst: &Inst) -> Option<&'static str> {
        MatrixOp::of(module, body, inst)?.is_extended().then_some("the interpreter has only the basic ops")
    }
}

pub fn lower_coop_matrices(
    module: &mut Module,
    target: MatrixTarget,
    speed: &mut Speed,
) -> Result<(), Diagnostic> {
    if !module.types.has_coop_matrices() {
        return Ok(());
    }
    let (groups, ops) = (Groups::new(module), matrix_ops(module));
    let choice = Choice::new(module, target, &groups, &ops, speed)?;
    let is_plain = |func: FuncId, id: InstId| choice.is_plain(groups.of(Node::Inst(func, id)));
    let mut plain = Plain::new(module, target, &ops, is_plain);
    let mut scratch = target.hardware.ok().map(|hardware| Scratch::new(module, hardware));
    let has_fragments = target.hardware.is_ok_and(|hardware| hardware.has_fragments());
    groups.retype(module, |group| choice.is_plain(group), &mut plain);
    for func in module.functions.ids() {
        plain.enter(&module.functions[func]);
        module.rewrite(func, |b, id| {
            let Some(op) = ops.get(&(func, id)) else { return Rewrite::Keep };
            let args = b.body[id].args.clone();
            match &mut scratch {
                Some(_) if !is_plain(func, id) && has_fragments && fragments::can_spell(op) => {
                    fragments::spell(b, op, &args)
                }
                Some(scratch) if !is_plain(func, id) => scratch.spell(b, op, &args),
                _ => plain.lower(b, op, &args),
            }
        });
    }
    Ok(())
}

/// Why some matrices of `func` would not be on the hardware.
pub(crate) fn first_obstacle(module: &Module, hardware: &dyn MatrixHardware, func: FuncId) -> Option<String> {
    let target = MatrixTarget { hardware: Ok(hardware), ..MatrixTarget::PLAIN };
    let (groups, body) = (Groups::new(module), module.functions[func].body.as_ref()?);
    let choice = Choice::new(module, target, &groups, &matrix_ops(module), &mut Speed::default()).ok()?;
    body.insts.ids().find_map(|id| choice.reason(groups.of(Node::Inst(func, id))?)).map(String::from)
}

/// Whether the function of a map may look at its row or its column.
pub(crate) fn uses_place(module: &Module, function: FuncId) -> bool {
    module.functions[function].body.as_ref().is_none_or(|body| {
        let uses = body.use_counts();
        body.params()[..2].iter().any(|&param| uses[param] > 0)
    })
}

type MatrixOps = FxHashMap<(FuncId, InstId), MatrixOp>;

fn matrix_ops(module: &Module) -> MatrixOps {
    let mut ops = MatrixOps::default();
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |id, inst| {
            ops.extend(MatrixOp::of(module, body, inst).map(|op| ((func, id), op)))
        });
    }
    ops
}

/// An op that computes with subgroup matrices, and their types, which its values may lose.
struct MatrixOp {
    op: Op,
    /// For each operand.
    operands: SmallVec<[Option<CoopMatrix>; 4]>,
    /// The result, if that is a matrix, or else the first operand.
    matrix: CoopMatrix,
}

impl MatrixOp {
    fn of(module: &Module, body: &Body, inst: &Inst) -> Option<MatrixOp> {
        use Op::*;
        let op @ (Splat
        | Convert
        | MatScale
        | Add
        | Sub
        | Mul
        | StopGradient
        | CoopLength
        | CoopExtract
        | CoopInsert
        | CoopLoad(_)
        | CoopStore(_)
        | CoopMultiplyAdd
        | kiln_ir::extended_matrix_op!()) = inst.op()?
        else {
            return None;
        };
        let matrix_of = |value: Value| {
            module.types.as_coop_matrix(module.type_of(body, value)).filter(|it| !it.is_tile())
        };
        let matrix = inst.result().and_then(|result| matrix_of(result.into()));
        let matrix = matrix.or_else(|| matrix_of(*inst.args.first()?))?;
        Some(MatrixOp { op, operands: inst.args.iter().map(|&arg| matrix_of(arg)).collect(), matrix })
    }

    /// The operand at `position`, which is a matrix.
    fn operand(&self, position: usize) -> CoopMatrix {
        self.operands[position].expect("the verifier asks for a matrix")
    }

    fn matrices(&self) -> impl Iterator<Item = CoopMatrix> {
        self.operands.iter().flatten().copied()
    }

    /// Whether `SPV_KHR_cooperative_matrix` lacks it.
    fn is_extended(&self) -> bool {
        matches!(self.op, kiln_ir::extended_matrix_op!())
            || self.op == Op::Convert && self.operand(0).role != self.matrix.role
    }

    /// One element of the result of an element-wise op, from its operands' elements. `place` is its row and column.
    fn apply(&self, b: &mut Builder, place: [Value; 2], elements: &[Value]) -> Value {
        match self.op {
            Op::CoopMap(function) => b.op(Op::Call(function), &[&place, elements].concat()),
            Op::Splat | Op::Convert => b.convert(elements[0], self.matrix.scalar.ty()),
            Op::MatScale => b.op(Op::Mul, elements),
            op => b.op(op, elements),
        }
    }
}

fn sides(matrix: CoopMatrix) -> [u32; 2] {
    [matrix.rows.into(), matrix.columns.into()]
}

fn type_of(module: &mut Module, matrix: CoopMatrix) -> Type {
    module.types.intern(TypeKind::CoopMatrix(matrix))
}
