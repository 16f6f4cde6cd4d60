//! The rules for statements. Each takes `cf`, the node of the control flow before it, and gives the one after it.
//!
//! Control flow is as uniform after an `if`, a `switch` or a loop as before it, if going on is the only way out.
//! Statements that nothing reaches are not analysed.

use super::Walk;
use super::expressions::{Memory, Term, View};
use super::graph::Node;
use super::variables::Join;
use crate::program::Meaning;
use crate::syntax::{Block, ExprId, For, If, Keyword, Statement, StatementKind, Switch, Variable};

/// The ways in which control may leave a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Behavior {
    pub next: bool,
    breaks: bool,
    continues: bool,
    returns: bool,
}

#[derive(Clone, Copy)]
pub struct Exit {
    cf: Node,
    pub behavior: Behavior,
}

/// Any loop, as the `loop` that it desugars to.
struct Loop<'a> {
    condition: Option<ExprId>,
    body: &'a Block,
    /// Those of `body` that come before `continuing`.
    statements: &'a [Statement],
    /// A `continuing`, or the update of a `for`.
    continuing: Option<&'a Statement>,
}

impl<'a> Walk<'a, '_> {
    pub(super) fn block(&mut self, cf: Node, block: &'a Block) -> Exit {
        self.filtered(&block.attributes, |walk| walk.statements(cf, &block.statements))
    }

    fn statements(&mut self, cf: Node, statements: &'a [Statement]) -> Exit {
        let mut exit = Exit::next(cf);
        for statement in statements {
            exit = exit.then(self.filtered(&statement.attributes, |walk| walk.statement(exit.cf, statement)));
            if !exit.behavior.next {
                break;
            }
        }
        exit
    }

    fn statement(&mut self, cf: Node, statement: &'a Statement) -> Exit {
        use StatementKind as S;
        match statement.kind {
            // An invocation that discards goes on as a helper.
            S::Empty | S::Discard | S::ConstAssert(_) | S::Error(_) => {}
            S::Variable(ref variable) => self.declaration(cf, variable),
            S::Assign { target, op, value } => self.assignment(cf, target, op.is_some(), Some(value)),
            S::Step { target, .. } => self.assignment(cf, target, true, None),
            S::Phony(value) | S::Call(value) => _ = self.value(cf, value),
            S::Block(ref block) | S::Continuing(ref block) => return self.block(cf, block),
            S::If(ref branch) => return self.branch(cf, branch),
            S::Switch(ref switch) => return self.switch(cf, switch),
            S::Loop(ref body) => {
                let (continuing, statements) = match body.statements.split_last() {
                    Some((last, others)) if matches!(last.kind, S::Continuing(_)) => (Some(last), others),
                    _ => (None, &body.statements[..]),
                };
                let parts = Loop { condition: None, body, statements, continuing };
                // The filters of the body cover `continuing` too.
                return self.filtered(&body.attributes, |walk| walk.repeat(cf, parts));
            }
            S::For(ref header) => return self.for_loop(cf, header),
            S::While(condition, ref body) => {
                let (condition, statements) = (Some(condition), &body.statements);
                return self.repeat(cf, Loop { condition, body, statements, continuing: None });
            }
            S::BreakIf(condition) => return self.break_if(cf, condition),
            S::Break => {
                self.variables.arrive(innermost(&mut self.breaks), &mut self.graph);
                return Exit { cf, behavior: Behavior { breaks: true, ..Behavior::NONE } };
            }
            S::Continue => {
                self.variables.arrive(innermost(&mut self.continues), &mut self.graph);
                return Exit { cf, behavior: Behavior { continues: true, ..Behavior::NONE } };
            }
            S::Return(value) => {
                if let Some(value) = value {
                    let value = self.value(cf, value);
                    self.findings.result = self.graph.union(self.findings.result, value);
                }
                self.leave_function();
                return Exit { cf, behavior: Behavior { returns: true, ..Behavior::NONE } };
            }
        }
        Exit::next(cf)
    }

    fn declaration(&mut self, cf: Node, variable: &'a Variable) {
        let term = match (variable.keyword, variable.value) {
            (Keyword::Let, Some(value)) => self.loaded(cf, value),
            (Keyword::Var, value) => {
                let value = value.map_or(cf, |value| self.value(cf, value));
                let ty = self.body.type_of(Meaning::Local(variable.local)).expect("it has been lowered");
                let memory = Memory::Function(self.variables.declare(value), ty);
                let root = &self.body.tree[variable.name.symbol];
                Term::Reference(View { root, memory, address: Node::UNIFORM, is_full: true })
            }
            _ => return,
        };
        self.locals.insert(variable.local, term);
    }

    fn assignment(&mut self, cf: Node, target: ExprId, is_compound: bool, value: Option<ExprId>) {
        let Term::Reference(view) = self.term(cf, target) else {
            unreachable!("only a reference is assigned to")
        };
        // The old value is taken before the right side runs, which may change it through a pointer.
        let kept = match view.memory {
            Memory::Function(variable, _) if is_compound || !view.is_full => self.variables.get(variable),
            _ => Node::UNIFORM,
        };
        let value = value.map_or(cf, |value| self.value(cf, value));
        let value = self.graph.union(value, kept);
        self.store(view, value, self.body.tree[target].span);
    }

    fn branch(&mut self, cf: Node, branch: &'a If) -> Exit {
        let inner = self.condition(cf, branch.condition);
        let mut join = self.variables.open();
        let then = self.block(inner, &branch.then);
        self.end_arm(then, &mut join);
        let otherwise = self.statements(inner, branch.otherwise.as_slice());
        self.end_arm(otherwise, &mut join);
        self.variables.close(join, &mut self.graph);
        let behavior = then.behavior.union(otherwise.behavior);
        Exit {
            cf: if behavior == Behavior::NEXT { cf } else { self.graph.union(then.cf, otherwise.cf) },
            behavior,
        }
    }

    fn switch(&mut self, cf: Node, switch: &'a Switch) -> Exit {
        let inner = self.condition(cf, switch.selector);
        let (mut end, mut behavior) = (Node::UNIFORM, Behavior::NONE);
        let mut join = self.variables.open();
        for clause in &switch.clauses {
            self.breaks.push(join);
            let exit = self.filtered(&switch.attributes, |walk| walk.block(inner, &clause.body));
            join = self.breaks.pop().expect("it has been pushed");
            self.end_arm(exit, &mut join);
            end = self.graph.union(end, exit.cf);
            behavior = behavior.union(exit.behavior);
        }
        self.variables.close(join, &mut self.graph);
        let behavior = Behavior { next: behavior.next || behavior.breaks, breaks: false, ..behavior };
        Exit { cf: if behavior == Behavior::NEXT { cf } else { end }, behavior }
    }

    fn end_arm(&mut self, exit: Exit, join: &mut Join) {
        if exit.behavior.next {
            self.variables.arrive(join, &mut self.graph);
        }
        self.variables.rewind(join);
    }

    fn for_loop(&mut self, cf: Node, header: &'a For) -> Exit {
        let For { init, condition, update, body } = header;
        self.statements(cf, init.as_slice());
        let (statements, continuing) = (&body.statements, update.as_ref());
        self.repeat(cf, Loop { condition: *condition, body, statements, continuing })
    }

    fn repeat(&mut self, cf: Node, parts: Loop<'a>) -> Exit {
        let changed = self.accesses.changed_by_loops[&parts.body.span].iter();
        let changed = changed.filter_map(|local| self.locals[local].variable());
        let headers = self.variables.enter_loop(changed, &mut self.graph);
        let start = self.graph.loop_header(cf);
        self.breaks.push(self.variables.open());
        self.continues.push(self.variables.open());

        let test = parts.condition.map_or(Exit::next(start), |condition| self.break_if(start, condition));
        let mut exit = test
            .then(self.filtered(&parts.body.attributes, |walk| walk.statements(test.cf, parts.statements)));
        let mut continues = self.continues.pop().expect("it has been pushed");
        // As in the standard. Chrome lets a `loop` body that ends in `break` or `return` arrive too.
        if exit.behavior.next {
            self.variables.arrive(&mut continues, &mut self.graph);
        }
        if exit.behavior.next || exit.behavior.continues {
            self.variables.close_within_scope(continues, &mut self.graph);
            exit = exit.then(self.statements(exit.cf, parts.continuing.map_or(&[], std::slice::from_ref)));
            self.variables.repeat_loop(headers, &mut self.graph);
            self.graph.back_edge(start, exit.cf);
        }
        let breaks = self.breaks.pop().expect("it has been pushed");
        self.variables.close(breaks, &mut self.graph);

        let Behavior { breaks, returns, .. } = exit.behavior;
        Exit {
            cf: if returns { exit.cf } else { cf },
            behavior: Behavior { next: breaks, returns, ..Behavior::NONE },
        }
    }

    /// Also the test of a `for` or a `while`.
    fn break_if(&mut self, cf: Node, condition: ExprId) -> Exit {
        let cf = self.condition(cf, condition);
        self.variables.arrive(innermost(&mut self.breaks), &mut self.graph);
        Exit { cf, behavior: Behavior { breaks: true, ..Behavior::NEXT } }
    }

    /// The control flow after a branch on `expr`.
    fn condition(&mut self, cf: Node, expr: ExprId) -> Node {
        let value = self.value(cf, expr);
        self.graph.condition(cf, value, self.body.tree[expr].span)
    }
}

fn innermost(joins: &mut [Join]) -> &mut Join {
    joins.last_mut().expect("a stray `break` or `continue` has been refused")
}

impl Behavior {
    const NONE: Behavior = Behavior { next: false, breaks: false, continues: false, returns: false };
    const NEXT: Behavior = Behavior { next: true, ..Behavior::NONE };

    fn union(self, other: Behavior) -> Behavior {
        Behavior {
            next: self.next || other.next,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
            returns: self.returns || other.returns,
        }
    }
}

impl Exit {
    fn next(cf: Node) -> Exit {
        Exit { cf, behavior: Behavior::NEXT }
    }

    /// The exit of two statements in a row.
    fn then(self, second: Exit) -> Exit {
        Exit { cf: second.cf, behavior: Behavior { next: false, ..self.behavior }.union(second.behavior) }
    }
}
