//! Uniformity analysis: proves that barriers, derivatives and subgroup functions run in uniform control flow.
//!
//! Each function is analysed after those that it calls, once for each uniformity scope. A [`Walk`] over its syntax
//! builds a graph of what depends on what, and lists the nodes that are required to be uniform. One that reaches
//! a non-uniform value is a failure. What the others reach becomes the function's tags, for its callers.
//!
//! | File | The standard's section |
//! |---|---|
//! | `tags` | Analyzing the Uniformity Requirements of a Function |
//! | `variables` | Function-scope Variable Value Analysis |
//! | `statements` | Uniformity Rules for Statements; Statements Behavior Analysis |
//! | `calls`, `builtins` | Uniformity Rules for Function Calls |
//! | `expressions` | Uniformity Rules for Expressions; Pointer Desugaring |

mod builtins;
mod calls;
mod expressions;
mod failures;
mod graph;
mod statements;
mod tags;
mod variables;

use kiln_ir::{SideTable, Space};
use rustc_hash::FxHashMap;

use super::Body;
use super::accesses::Accesses;
use crate::errors::{Messages, Result};
use crate::extensions::Extension;
use crate::filters::{self, Filter, Level};
use crate::program::{DeclId, FileId, Program};
use crate::syntax::{Attribute, LocalId};
use expressions::{Memory, Term, View};
use failures::{Failures, Note, Reason};
use graph::{Graph, Input, Node};
use tags::{Findings, Tags};
use variables::{Join, VariableId, Variables};

/// The invocations that must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// A workgroup in a compute shader, and a draw in the other stages.
    WorkgroupOrDraw,
    Subgroup,
}

/// `functions` has each after those that it calls.
pub(super) fn check<'a>(program: &Program, functions: &'a [(Body<'a>, Accesses)], messages: &mut Messages) {
    let mut failures = Failures::new(messages);
    for scope in [Scope::WorkgroupOrDraw, Scope::Subgroup] {
        if scope == Scope::Subgroup && !program.extensions.has(Extension::Subgroups) {
            continue;
        }
        let mut levels: FxHashMap<FileId, Level> = FxHashMap::default();
        let mut tags = SideTable::default();
        for &(body, ref accesses) in functions {
            let of_file = || scope.level(filters::of_file(body.tree)).unwrap_or(Level::Error);
            let level = *levels.entry(body.file).or_insert_with(of_file);
            let (graph, findings) = Walk::new(body, accesses, scope, level, &tags).function();
            tags[body.decl] = tags::solve(&graph, findings, &mut failures);
        }
    }
}

impl Scope {
    /// The severity that `filters` give to this scope's triggering rule.
    fn level(self, filters: impl Iterator<Item = Result<Filter>>) -> Option<Level> {
        let rule = match self {
            Scope::WorkgroupOrDraw => filters::DERIVATIVE_UNIFORMITY,
            Scope::Subgroup => filters::SUBGROUP_UNIFORMITY,
        };
        filters.flatten().find(|filter| filter.rule == rule).map(|filter| filter.level)
    }
}

/// Builds the graph of one function.
struct Walk<'a, 't> {
    body: Body<'a>,
    accesses: &'a Accesses,
    scope: Scope,
    /// The severity of the nearest enclosing diagnostic filter.
    level: Level,
    tags: &'t SideTable<DeclId, Tags<'a>>,
    graph: Graph<'a>,
    variables: Variables,
    /// What each name stands for, but for constants.
    locals: FxHashMap<LocalId, Term<'a>>,
    /// The variable that stands for the contents of each `function` pointer parameter, after its position.
    pointees: Vec<(usize, VariableId)>,
    /// Where a `break` goes, with the innermost last.
    breaks: Vec<Join>,
    continues: Vec<Join>,
    findings: Findings<'a>,
}

impl<'a, 't> Walk<'a, 't> {
    fn new(
        body: Body<'a>,
        accesses: &'a Accesses,
        scope: Scope,
        level: Level,
        tags: &'t SideTable<DeclId, Tags<'a>>,
    ) -> Self {
        Walk {
            body,
            accesses,
            scope,
            level,
            tags,
            graph: Graph::new(body.function.params.len()),
            variables: Variables::default(),
            locals: FxHashMap::default(),
            pointees: Vec::new(),
            breaks: Vec::new(),
            continues: Vec::new(),
            findings: Findings::default(),
        }
    }

    fn function(mut self) -> (Graph<'a>, Findings<'a>) {
        self.parameters();
        let start = Node::of(Input::ControlFlow);
        let exit = self.filtered(self.body.attributes, |walk| walk.block(start, &walk.body.function.body));
        if exit.behavior.next {
            self.leave_function();
        }
        (self.graph, self.findings)
    }

    fn parameters(&mut self) {
        let is_entry_point = self.body.program.has_stage(self.body.decl);
        for (position, param) in self.body.function.params.iter().enumerate() {
            let (name, node) =
                (self.body.tree[param.name.symbol].as_str(), Node::of(Input::Parameter(position)));
            let term = match self.body.pointer(param.local) {
                Some(pointer) => {
                    let memory = if pointer.space == Space::Function {
                        let contents = Node::of(Input::Contents(position));
                        let variable = self.variables.declare(contents);
                        self.pointees.push((position, variable));
                        Memory::Function(variable, pointer.pointee)
                    } else {
                        Memory::Module(pointer.space)
                    };
                    Term::Pointer(View { root: name, memory, address: node, is_full: true })
                }
                None if is_entry_point && !builtins::is_uniform_input(self.body, param, self.scope) => {
                    Term::Value(self.graph.non_uniform(Note::new(param.name.span, Reason::Input(name))))
                }
                None => Term::Value(node),
            };
            self.locals.insert(param.local, term);
        }
        self.findings.contents =
            self.pointees.iter().map(|&(position, _)| (position, Node::UNIFORM)).collect();
    }

    /// Notes what the caller finds behind its pointers.
    fn leave_function(&mut self) {
        for (&(_, variable), (_, contents)) in self.pointees.iter().zip(&mut self.findings.contents) {
            *contents = self.graph.union(*contents, self.variables.get(variable));
        }
    }

    /// Walks the affected range of the diagnostic filters among `attributes`.
    fn filtered<T>(&mut self, attributes: &[Attribute], walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.level;
        self.level = self.scope.level(filters::of_attributes(self.body.tree, attributes)).unwrap_or(outer);
        let outcome = walk(self);
        self.level = outer;
        outcome
    }
}
