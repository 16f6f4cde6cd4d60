//! The rule for function calls: the callee's tags become edges and requirements in the caller's graph.

use kiln_ir::Span;
use smallvec::SmallVec;

use super::expressions::{Memory, Term, View};
use super::failures::{Need, Note, Reason};
use super::graph::{Input, Node};
use super::tags::{Dependencies, Requirement};
use super::{Walk, builtins};
use crate::filters::Level;
use crate::predeclared::Builtin;
use crate::program::DeclId;
use crate::strict::Callee;
use crate::syntax::ExprId;

struct Argument<'a> {
    term: Term<'a>,
    /// What a `function` pointer points at before the call. The standard's rule has the value after it, which
    /// would let a callee hide a non-uniform value by overwriting it.
    contents: Node,
    span: Span,
}

impl<'a> Walk<'a, '_> {
    pub(super) fn call(&mut self, cf: Node, callee: ExprId, args: &[ExprId]) -> Term<'a> {
        let arguments: SmallVec<[_; 4]> = args.iter().map(|&arg| self.argument(cf, arg)).collect();
        let span = self.body.tree[callee].span;
        Term::Value(match self.body.callee(callee) {
            Callee::Function(decl) => self.call_function(cf, decl, &arguments, span),
            Callee::Builtin(Builtin::BufferView { .. }, _)
                if let Term::Pointer(buffer) = arguments[0].term =>
            {
                return Term::Pointer(View {
                    address: self.union_of(cf, &arguments),
                    is_full: false,
                    ..buffer
                });
            }
            Callee::Builtin(builtin, name) => {
                self.require_for_builtin(cf, builtin, name, &arguments, span);
                if builtins::may_return_non_uniform(self.body, builtin, args, self.scope) {
                    self.graph.non_uniform(Note::new(span, Reason::Result(name)))
                } else {
                    self.union_of(cf, &arguments)
                }
            }
            Callee::Constructor => self.union_of(cf, &arguments),
        })
    }

    fn argument(&mut self, cf: Node, expr: ExprId) -> Argument<'a> {
        let (term, span) = (self.loaded(cf, expr), self.body.tree[expr].span);
        let contents = match term {
            Term::Pointer(view) if matches!(view.memory, Memory::Function(..)) => self.load(view, span),
            _ => Node::UNIFORM,
        };
        Argument { term, contents, span }
    }

    fn union_of(&mut self, cf: Node, arguments: &[Argument]) -> Node {
        arguments.iter().fold(cf, |result, argument| self.graph.union(result, argument.term.node()))
    }

    fn require_for_builtin(
        &mut self,
        cf: Node,
        builtin: Builtin,
        name: &'a str,
        arguments: &[Argument],
        span: Span,
    ) {
        let Some(needs) = builtins::needs(builtin, self.scope) else { return };
        let level = if needs.is_filterable { self.level } else { Level::Error };
        if level == Level::Off {
            return;
        }
        let need = Need::new(name, span, self.scope, level, needs.is_filterable);
        self.findings.requirements.push(Requirement { node: cf, need, call: None });
        if let Some((position, parameter)) = needs.parameter {
            let Argument { term, span, .. } = arguments[position];
            let need = need.of_parameter(parameter, span);
            self.findings.requirements.push(Requirement { node: term.node(), need, call: None });
        }
    }

    fn call_function(&mut self, cf: Node, callee: DeclId, arguments: &[Argument<'a>], span: Span) -> Node {
        let (tags, name) = (&self.tags[callee], self.body.program.name(callee));
        for &(input, need) in &tags.required {
            let call = match input {
                Input::ControlFlow => Note::new(span, Reason::Call(name)),
                Input::Parameter(position) => Note::new(arguments[position].span, Reason::Argument(name)),
                Input::Contents(position) => Note::new(arguments[position].span, Reason::Contents(name)),
            };
            let node = given(input, cf, arguments);
            self.findings.requirements.push(Requirement { node, need, call: Some(call) });
        }
        for &(position, ref dependencies) in &tags.contents {
            let Argument { term: Term::Pointer(view), span, .. } = arguments[position] else {
                unreachable!("the parameter is a pointer")
            };
            let mut value = self.instantiate(dependencies, cf, arguments, None);
            // The callee's full assignment is a partial one here, if it has been given only a part.
            if !view.is_full {
                let kept = self.load(view, span);
                value = self.graph.union(value, kept);
            }
            self.store(view, value, span);
        }
        self.instantiate(&tags.result, cf, arguments, Some(Note::new(span, Reason::Result(name))))
    }

    /// The node for something that a callee gives back. `note` is for when the callee makes it non-uniform.
    fn instantiate(
        &mut self,
        dependencies: &Dependencies<'a>,
        cf: Node,
        arguments: &[Argument],
        note: Option<Note<'a>>,
    ) -> Node {
        match dependencies {
            &Dependencies::NonUniform(source) => {
                let source = self.graph.non_uniform(source);
                note.map_or(source, |note| self.graph.noted(source, note))
            }
            Dependencies::Inputs(inputs) => {
                inputs.iter().fold(cf, |node, &input| self.graph.union(node, given(input, cf, arguments)))
            }
        }
    }
}

/// The caller's node for one of the callee's inputs.
fn given(input: Input, cf: Node, arguments: &[Argument]) -> Node {
    match input {
        Input::ControlFlow => cf,
        Input::Parameter(position) => arguments[position].term.node(),
        Input::Contents(position) => arguments[position].contents,
    }
}
