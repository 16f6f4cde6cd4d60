//! Along which axes the elements of each tile may differ.
//!
//! A row's maximum is a whole tile, and so is what is computed from it. To know that saves the work for all its columns.

use kiln_ir::{Body, Exit, FuncId, FunctionEffects, Module, Op, Value};

use crate::analysis::{Dependence, Rule, Sources};

const ROWS: Sources = 1;
const COLUMNS: Sources = 2;

pub struct Variation(Dependence);

impl Variation {
    pub fn new(module: &Module, body: &Body, effects: &FunctionEffects) -> Variation {
        let holds_tile = |value| module.types.contents(module.type_of(body, value)).coop_matrices;
        Variation(Dependence::new(
            body,
            |_| 0,
            |_, inst| match inst.op() {
                None => Rule::operands_and(0),
                Some(_) if !holds_tile(inst.results[0].into()) => Rule { own: 0, inherited: 0 },
                Some(Op::CoopReduceRows(_)) => Rule { own: 0, inherited: ROWS },
                Some(Op::CoopReduceColumns(_)) => Rule { own: 0, inherited: COLUMNS },
                Some(Op::CoopMap(function)) if !effects.of_function(function).writes => {
                    Rule::operands_and(coordinates_used(module, function))
                }
                Some(
                    Op::Add
                    | Op::Sub
                    | Op::Mul
                    | Op::MatScale
                    | Op::Convert
                    | Op::Splat
                    | Op::Select
                    | Op::StopGradient,
                ) => Rule::operands_and(0),
                Some(_) => Rule::operands_and(ROWS | COLUMNS),
            },
        ))
    }

    /// Whether it may differ from row to row, and from column to column.
    pub fn of(&self, tile: Value) -> [bool; 2] {
        [ROWS, COLUMNS].map(|axis| self.0.of(tile) & axis != 0)
    }
}

fn coordinates_used(module: &Module, function: FuncId) -> Sources {
    let Some(body) = &module.functions[function].body else { return ROWS | COLUMNS };
    let uses = body.use_counts();
    body.params()
        .iter()
        .zip([ROWS, COLUMNS])
        .filter(|&(&param, _)| uses[param] > 0)
        .map(|(_, axis)| axis)
        .sum()
}

/// Whether `function(x, x)` is plainly `x`.
pub fn is_idempotent(module: &Module, function: FuncId) -> bool {
    let Some(body) = &module.functions[function].body else { return false };
    let Exit::Return(Some(result)) = body[Body::ROOT].exit else { return false };
    let is_param = |value: &Value| value.as_local().is_some_and(|local| body.params().contains(&local));
    match body.def_op(result) {
        Some((Op::Min | Op::Max | Op::And | Op::Or, operands)) => {
            body[Body::ROOT].insts.len() == 1 && operands.iter().all(is_param)
        }
        _ => body[Body::ROOT].insts.is_empty() && is_param(&result),
    }
}
