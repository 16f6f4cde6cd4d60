//! Lets a loop be left from inside a `switch`, where `break` leaves only the switch.
//!
//! ```text
//! switch x { case 0 { break loop } }     becomes     switch x { case 0 { leave = true; break; } }  if leave { break; }
//! ```

use kiln_ir::Name;

use super::statement::{Block, Statement};
use super::syntax::Expression;

/// Makes each `Break` in a switch set a flag that is tested after it. Whether `block` still has a `Break`.
/// `new_flag` gives a name, and the declaration that makes it false.
pub fn carry_breaks(block: &mut Block, new_flag: &mut dyn FnMut() -> (Name, String)) -> bool {
    let (mut breaks, mut flags) = (false, Vec::new());
    for (position, statement) in block.iter_mut().enumerate() {
        let inside = statement.blocks_mut().fold(false, |any, inner| carry_breaks(inner, new_flag) | any);
        breaks |= matches!(statement, Statement::Break) || inside && !statement.is_loop();
        if inside && matches!(statement, Statement::Switch { .. }) {
            flags.push((position, new_flag()));
        }
    }
    if flags.is_empty() {
        return breaks;
    }
    let mut flags = flags.into_iter().peekable();
    for (position, mut statement) in std::mem::take(block).into_iter().enumerate() {
        let Some((_, (flag, declaration))) = flags.next_if(|&(at, _)| at == position) else {
            block.push(statement);
            continue;
        };
        statement.blocks_mut().for_each(|case| flag_breaks(case, &flag));
        block.push(Statement::Line(declaration));
        block.push(statement);
        block.push(Statement::branch(Expression::atom(flag), vec![Statement::Break], Block::new()));
    }
    breaks
}

fn flag_breaks(block: &mut Block, flag: &str) {
    for mut statement in std::mem::take(block) {
        match statement {
            Statement::Break => {
                block.extend([Statement::Action(format!("{flag} = true")), Statement::LeaveSwitch])
            }
            Statement::If { .. } => {
                statement.blocks_mut().for_each(|arm| flag_breaks(arm, flag));
                block.push(statement);
            }
            _ => block.push(statement),
        }
    }
}
