//! Fits a function's statements to WGSL's rule that they nest at most 127 deep, where each `else if` counts.
//!
//! ```text
//! if a { A } else if b { B } else { C }      switch 0 { default { if a { A; break; } if b { B; break; } C } }
//! ```

use kiln_ir::Name;

use kiln_text::print::{Behavior, Block, Statement, carry_breaks};

pub const LIMIT: usize = 127;
/// In a function past the limit, a chain of this many `if`s is flattened.
const LONG_CHAIN: usize = 8;

/// Whether the statements now fit. `new_flag` is for [`carry_breaks`].
pub fn fit(body: &mut Block, new_flag: &mut dyn FnMut() -> (Name, String)) -> bool {
    // A flag's `if` may add two levels.
    if depth(body) + 2 > LIMIT {
        flatten_chains(body);
    }
    carry_breaks(body, new_flag);
    depth(body) <= LIMIT
}

/// As Tint counts: a level for each block and each statement.
fn depth(block: &[Statement]) -> usize {
    1 + block.iter().map(statement_depth).max().unwrap_or(0)
}

fn statement_depth(statement: &Statement) -> usize {
    match statement {
        Statement::If { then, otherwise, .. } => match otherwise.as_slice() {
            [chained @ Statement::If { .. }] => 1 + depth(then).max(statement_depth(chained)),
            _ => 1 + depth(then).max(depth(otherwise)),
        },
        Statement::Loop { body, continuing } => 1 + depth(body).max(1 + depth(continuing)),
        Statement::GuardedLoop { body, .. } => 1 + depth(body),
        Statement::Switch { cases, .. } => 2 + cases.iter().map(|(_, block)| depth(block)).max().unwrap_or(0),
        _ => 1,
    }
}

fn flatten_chains(block: &mut Block) {
    for statement in block {
        if chain_length(statement) >= LONG_CHAIN {
            let flat = unchain(std::mem::replace(statement, Statement::Break));
            *statement = Statement::Switch { selector: "0".into(), cases: vec![(Vec::new(), flat)] };
        }
        statement.blocks_mut().for_each(flatten_chains);
    }
}

/// The most `if`s that follow from this one, each at the end of an arm of the one before.
fn chain_length(statement: &Statement) -> usize {
    match statement {
        Statement::If { then, otherwise, .. } => 1 + chain_at_end(then).max(chain_at_end(otherwise)),
        _ => 0,
    }
}

fn chain_at_end(block: &[Statement]) -> usize {
    block.last().map_or(0, chain_length)
}

/// The statements of the longest chain in a row, with each arm that branches off leaving the switch.
fn unchain(first: Statement) -> Block {
    let mut flat = vec![first];
    while let Some(Statement::If { condition, then, otherwise }) = flat.pop_if(|last| chain_length(last) > 1)
    {
        let (condition, mut side, rest) = if chain_at_end(&then) > chain_at_end(&otherwise) {
            (condition.negated(), otherwise, then)
        } else {
            (condition, then, otherwise)
        };
        if Behavior::of(&side).falls_through {
            side.push(Statement::LeaveSwitch);
        }
        flat.push(Statement::branch(condition, side, Block::new()));
        flat.extend(rest);
    }
    flat
}
