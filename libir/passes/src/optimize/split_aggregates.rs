//! Splits struct, array and matrix variables into a variable for each part, as deep as every index is a
//! constant, so that `promote_variables` can take the parts.
//!
//! ```text
//! var ray: Ray; ray.t = 1    =>    var ray_origin; var ray_t; ray_t = 1
//! ```

use std::ops::Range;

use kiln_ir::{
    Body, Builder, FuncId, InstId, Local, Module, Name, Op, Rewrite, SideTable, Space, Type, Value, limits,
};

use crate::analysis::constant_part;

/// The most parts, at all depths, that one variable is split into.
pub(super) const PARTS: usize = 512;
/// To declare, load or store a whole takes an instruction or two for each piece. This many pieces are free, and
/// the rest count towards a limit for the module.
const FREE_PIECES: usize = 16;
const MOVED_PIECES: usize = limits::INSTS / 8;

/// `moved`: the pieces that have counted so far.
pub(super) fn split_aggregates(module: &mut Module, func: FuncId, moved: &mut usize) {
    let Some(body) = &module.functions[func].body else { return };
    let is_aggregate =
        |local: Local| body[local].ty.as_pointer().is_some_and(|(_, ty)| ty.as_lanes().is_none());
    if !body.insts.values().any(|inst| matches!(inst.op(), Some(Op::Var)) && is_aggregate(inst.results[0])) {
        return;
    }
    let mut splitter = Splitter { nodes: Vec::new(), pointers: body.locals.side_table() };
    body.walk(Body::ROOT, &mut |id, _| splitter.survey(module, body, id));
    splitter.pin_costly_variables(moved);
    if splitter.nodes.iter().enumerate().any(|(index, node)| node.variable == index && node.is_splittable()) {
        module.rewrite(func, |b, id| splitter.rewrite(b, id));
    }
}

/// A variable, or a part of one.
struct Node {
    ty: Type,
    /// The node of the whole variable.
    variable: usize,
    /// In that node: how many parts the variable has so far.
    all_parts: usize,
    /// Empty until something points at one.
    parts: Range<usize>,
    /// Something needs it in one piece: a call, or an index that is no constant.
    is_pinned: bool,
    /// How many instructions declare, load or store it whole.
    moves: usize,
    fate: Fate,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Fate {
    /// It stays where it is, in a variable that is not split this far.
    #[default]
    Untouched,
    Split,
    Variable(Value),
}

impl Node {
    fn new(ty: Type, variable: usize) -> Node {
        Node { ty, variable, all_parts: 0, parts: 0..0, is_pinned: false, moves: 0, fate: Fate::Untouched }
    }

    fn is_splittable(&self) -> bool {
        !self.parts.is_empty() && !self.is_pinned
    }
}

struct Splitter {
    nodes: Vec<Node>,
    pointers: SideTable<Local, Option<usize>>,
}

impl Splitter {
    #[inline]
    fn survey(&mut self, module: &Module, body: &Body, id: InstId) {
        let inst = &body[id];
        // Most instructions have nothing to do with an aggregate.
        if matches!(inst.op(), Some(Op::Var)) || inst.args.iter().any(|&arg| self.node_of(arg).is_some()) {
            self.survey_use(module, body, id);
        }
    }

    fn survey_use(&mut self, module: &Module, body: &Body, id: InstId) {
        let inst = &body[id];
        let base = inst.args.first().and_then(|&pointer| self.node_of(pointer));
        let part = match (inst.op(), base) {
            (Some(Op::Var), _) => {
                if let Some((_, ty)) =
                    body[inst.results[0]].ty.as_pointer().filter(|(_, ty)| ty.as_lanes().is_none())
                {
                    self.pointers[inst.results[0]] = Some(self.nodes.len());
                    self.nodes.push(Node { moves: 1, ..Node::new(ty, self.nodes.len()) });
                }
                return;
            }
            (Some(Op::Load | Op::Store) | None, _) => {
                return base.into_iter().for_each(|node| self.nodes[node].moves += 1);
            }
            (Some(Op::Member(index)), Some(base)) => self.part(module, base, index),
            (Some(Op::Index), Some(base)) => constant_part(module, body, inst.args[0], inst.args[1])
                .and_then(|index| self.part(module, base, index)),
            _ => None,
        };
        match part {
            Some(part) => self.pointers[inst.results[0]] = Some(part),
            None => {
                for &arg in &inst.args {
                    self.node_of(arg).into_iter().for_each(|node| self.nodes[node].is_pinned = true);
                }
            }
        }
    }

    fn part(&mut self, module: &Module, base: usize, index: u32) -> Option<usize> {
        let Node { ty, variable, .. } = self.nodes[base];
        if self.nodes[base].parts.is_empty() {
            let count =
                module.types.part_count(ty).filter(|_| !ty.is_vector() && module.types.is_data(ty))?;
            self.nodes[variable].all_parts =
                Some(self.nodes[variable].all_parts + count as usize).filter(|&all| all <= PARTS)?;
            self.nodes[base].parts = self.nodes.len()..self.nodes.len() + count as usize;
            let parts = (0..count).filter_map(|index| module.types.part(ty, index));
            self.nodes.extend(parts.map(|(part, _)| Node::new(part, variable)));
        }
        Some(self.nodes[base].parts.start + index as usize)
    }

    fn pin_costly_variables(&mut self, moved: &mut usize) {
        // A node's parts come after it.
        let (mut pieces, mut costs) = (vec![1usize; self.nodes.len()], vec![0; self.nodes.len()]);
        for (index, node) in self.nodes.iter().enumerate().rev().filter(|(_, node)| node.is_splittable()) {
            pieces[index] = pieces[node.parts.clone()].iter().sum();
            costs[index] = node.moves * pieces[index].saturating_sub(FREE_PIECES)
                + costs[node.parts.clone()].iter().sum::<usize>();
        }
        for (index, node) in self.nodes.iter_mut().enumerate().filter(|(index, node)| node.variable == *index)
        {
            if *moved + costs[index] <= MOVED_PIECES {
                *moved += costs[index];
            } else {
                node.is_pinned = true;
            }
        }
    }

    fn node_of(&self, pointer: Value) -> Option<usize> {
        self.pointers[pointer.as_local()?]
    }

    fn rewrite(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        let inst = &b.body[id];
        let made = inst.result().and_then(|result| self.pointers[result]);
        let used = inst
            .args
            .first()
            .and_then(|&pointer| self.node_of(pointer))
            .filter(|&node| self.nodes[node].fate == Fate::Split);
        match (inst.op(), made, used) {
            (Some(Op::Var), Some(node), _) if self.nodes[node].is_splittable() => {
                let (initial, name) = (inst.args.first().copied(), b.body[inst.results[0]].name.clone());
                if inst.is_unset_variable() {
                    b.flags |= kiln_ir::Flags::WRITTEN_FIRST;
                }
                self.declare(b, node, initial, name);
                Rewrite::Remove
            }
            (_, Some(part), Some(_)) => match self.nodes[part].fate {
                Fate::Variable(pointer) => Rewrite::Replace(pointer),
                _ => Rewrite::Remove,
            },
            (Some(Op::Load), _, Some(node)) => Rewrite::Replace(self.load(b, node)),
            (Some(Op::Store), _, Some(node)) => {
                self.store(b, node, inst.args[1]);
                Rewrite::Remove
            }
            _ => Rewrite::Keep,
        }
    }

    fn declare(&mut self, b: &mut Builder, node: usize, initial: Option<Value>, name: Option<Name>) {
        let ty = self.nodes[node].ty;
        if !self.nodes[node].is_splittable() {
            let pointer = b.typed(Op::Var, ty.pointer(Space::Function), initial.as_slice());
            self.nodes[node].fate = Fate::Variable(name.map_or(pointer, |name| b.name(pointer, name)));
            return;
        }
        self.nodes[node].fate = Fate::Split;
        for (part, index) in self.nodes[node].parts.clone().zip(0..) {
            let initial = initial.map(|whole| b.extract(whole, index));
            let name = name.as_ref().map(|whole| match b.module.types.as_struct(ty) {
                Some(definition) => format!("{whole}_{}", definition.members[index as usize].name).into(),
                None => format!("{whole}_{index}").into(),
            });
            self.declare(b, part, initial, name);
        }
    }

    fn load(&self, b: &mut Builder, node: usize) -> Value {
        if let Fate::Variable(pointer) = self.nodes[node].fate {
            return b.load(pointer);
        }
        let parts: Vec<Value> = self.nodes[node].parts.clone().map(|part| self.load(b, part)).collect();
        b.construct(b.module.types.plain(self.nodes[node].ty), &parts)
    }

    fn store(&self, b: &mut Builder, node: usize, value: Value) {
        if let Fate::Variable(pointer) = self.nodes[node].fate {
            return b.store(pointer, value);
        }
        for (part, index) in self.nodes[node].parts.clone().zip(0..) {
            let piece = b.extract(value, index);
            self.store(b, part, piece);
        }
    }
}
