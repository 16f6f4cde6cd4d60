//! Takes a loop's jumps out of a `switch`, where `break` leaves only the switch.
//!
//! ```text
//! switch x { case 0 { break loop } }     becomes     switch x { case 0 { leave = true; break; } }  if leave { break; }
//! ```

use std::mem::discriminant;

use kiln_ir::Name;

use super::statement::{Block, Statement};
use super::syntax::Expression;

type NewFlag<'a> = &'a mut dyn FnMut() -> (Name, String);

/// Makes each `Break` in a switch set a flag that is tested after it. `new_flag` gives a name, and the declaration that
/// makes it false.
pub fn carry_breaks(block: &mut Block, new_flag: NewFlag) {
    carry(block, || Statement::Break, new_flag);
}

/// The same for each `Continue`.
pub fn carry_continues(block: &mut Block, new_flag: NewFlag) {
    carry(block, || Statement::Continue, new_flag);
}

/// Whether `block` still has such a `jump`.
fn carry(block: &mut Block, jump: fn() -> Statement, new_flag: NewFlag) -> bool {
    let (mut jumps, mut flags) = (false, Vec::new());
    for (position, statement) in block.iter_mut().enumerate() {
        let inside = statement.blocks_mut().fold(false, |any, inner| carry(inner, jump, new_flag) | any);
        jumps |= discriminant(statement) == discriminant(&jump()) || inside && !statement.is_loop();
        if inside && matches!(statement, Statement::Switch { .. }) {
            flags.push((position, new_flag()));
        }
    }
    if flags.is_empty() {
        return jumps;
    }
    let mut flags = flags.into_iter().peekable();
    for (position, mut statement) in std::mem::take(block).into_iter().enumerate() {
        let Some((_, (flag, declaration))) = flags.next_if(|&(at, _)| at == position) else {
            block.push(statement);
            continue;
        };
        statement.blocks_mut().for_each(|case| flag_jumps(case, jump, &flag));
        block.push(Statement::Line(declaration));
        block.push(statement);
        block.push(Statement::branch(Expression::atom(flag), vec![jump()], Block::new()));
    }
    jumps
}

fn flag_jumps(block: &mut Block, jump: fn() -> Statement, flag: &str) {
    for mut statement in std::mem::take(block) {
        match statement {
            _ if discriminant(&statement) == discriminant(&jump()) => {
                block.extend([Statement::Action(format!("{flag} = true")), Statement::LeaveSwitch])
            }
            Statement::If { .. } => {
                statement.blocks_mut().for_each(|arm| flag_jumps(arm, jump, flag));
                block.push(statement);
            }
            _ => block.push(statement),
        }
    }
}
