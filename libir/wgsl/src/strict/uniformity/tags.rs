//! Explores the graph of a function: reports its uniformity failures, and computes the tags that its callers need.

use std::cmp::Reverse;

use super::failures::{Failures, Need, Note};
use super::graph::{Graph, Input, Node, Visited};

/// The nodes of a function's graph that the tags are about.
pub struct Findings<'a> {
    /// In the order of the walk.
    pub requirements: Vec<Requirement<'a>>,
    /// The standard's `Value_return`.
    pub result: Node,
    /// The standard's `Value_return_i_contents`, after each `i`.
    pub contents: Vec<(usize, Node)>,
}

/// An edge from the standard's `RequiredToBeUniform`.
pub struct Requirement<'a> {
    pub node: Node,
    pub need: Need<'a>,
    /// The call by which the need comes, unless this function calls the built-in function itself.
    pub call: Option<Note<'a>>,
}

#[derive(Default)]
pub struct Tags<'a> {
    /// The call site tag and the parameter tags. A pointer may have a need for its address, and one for its contents.
    pub required: Vec<(Input, Need<'a>)>,
    /// The function tag and the parameter return tags.
    pub result: Dependencies<'a>,
    /// The pointer parameter tags, each after its position.
    pub contents: Vec<(usize, Dependencies<'a>)>,
}

/// When something that a function gives back is uniform.
pub enum Dependencies<'a> {
    /// Never, because of this value.
    NonUniform(Note<'a>),
    /// If all of these are.
    Inputs(Vec<Input>),
}

pub fn solve<'a>(graph: &Graph<'a>, mut findings: Findings<'a>, failures: &mut Failures<'a, '_>) -> Tags<'a> {
    let (causes, mut visited) = (graph.causes(), Visited::default());
    let mut required = Vec::new();
    // A node is visited once, so the greatest severity must get there first.
    findings.requirements.sort_by_key(|requirement| Reverse(requirement.need.level));
    for Requirement { node, need, call } in findings.requirements {
        if causes.may_be_non_uniform(node) {
            // A need that has failed here is not passed on, where it would fail again.
            failures.report(need, call, graph.path(node, &causes), &mut visited);
            continue;
        }
        for (input, condition) in graph.inputs(node, &mut visited) {
            required.push((input, failures.pass_on(need, call.into_iter().chain(condition))));
        }
    }

    let mut dependencies = |node| {
        if let Some(source) = graph.path(node, &causes).filter_map(|(_, note)| note).last() {
            return Dependencies::NonUniform(source);
        }
        visited.clear();
        Dependencies::Inputs(graph.inputs(node, &mut visited).into_iter().map(|(input, _)| input).collect())
    };
    let result = dependencies(findings.result);
    let contents = findings.contents.iter().map(|&(position, node)| (position, dependencies(node))).collect();
    Tags { required, result, contents }
}

impl Default for Findings<'_> {
    fn default() -> Self {
        Findings { requirements: Vec::new(), result: Node::UNIFORM, contents: Vec::new() }
    }
}

impl Default for Dependencies<'_> {
    fn default() -> Self {
        Dependencies::Inputs(Vec::new())
    }
}
