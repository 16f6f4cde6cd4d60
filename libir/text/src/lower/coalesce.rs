//! Chooses a variable for each value that a branch or a loop yields. A value moves into a variable only where
//! the value that it holds is not used again, so that `a` and its successor `a + 1` can be one variable.

use kiln_ir::{Arena, Body, Exit, Inst, InstId, InstKind, Local, Name, RegionId, SideTable, Value};
use smallvec::SmallVec;

kiln_ir::id!(VariableId);

/// How many instructions to look through for the value that a result succeeds.
const SEARCH_STEPS: u32 = 32;

#[derive(Default)]
pub struct Assignment {
    pub variables: SideTable<Local, Option<VariableId>>,
    pub names: Arena<VariableId, Option<Name>>,
    /// For a result whose variable is set before the branch, the empty arm that would have set it.
    pub set_ahead_from: SideTable<Local, Option<RegionId>>,
    places: Places,
}

impl Assignment {
    pub fn new(body: &Body, short_circuits: &SideTable<InstId, bool>) -> Assignment {
        let mut assignment = Assignment::default();
        assignment.places.number(body, Body::ROOT, 0, &mut 0);
        let mut chooser = Chooser {
            body,
            short_circuits,
            assignment,
            open: Vec::new(),
            occupants: SideTable::default(),
            evicted: Vec::new(),
            wanted: SideTable::default(),
        };
        chooser.region(Body::ROOT, None, &[], &[]);
        chooser.assignment
    }

    /// Orders values by their definitions, with constants last.
    pub fn position_of(&self, value: Value) -> u32 {
        value.as_local().map_or(u32::MAX, |local| self.places.definitions[local].0)
    }
}

/// Positions in the order of the text.
#[derive(Default)]
struct Places {
    /// The position of each local's definition, and the depth of its region.
    definitions: SideTable<Local, (u32, usize)>,
    uses: SideTable<Local, SmallVec<[u32; 4]>>,
    /// Where each instruction reads its operands, and where its last region ends.
    insts: SideTable<InstId, (u32, u32)>,
    exits: SideTable<RegionId, u32>,
}

impl Places {
    fn number(&mut self, body: &Body, region: RegionId, depth: usize, position: &mut u32) {
        body[region].params.iter().for_each(|&param| self.definitions[param] = (*position, depth));
        for &id in &body[region].insts {
            let start = self.add_uses(&body[id].args, position);
            body[id].regions().into_iter().for_each(|inner| self.number(body, inner, depth + 1, position));
            self.insts[id] = (start, *position);
            body[id].results.iter().for_each(|&result| self.definitions[result] = (*position, depth));
        }
        self.exits[region] = self.add_uses(body[region].exit.args(), position);
    }

    fn add_uses(&mut self, values: &[Value], position: &mut u32) -> u32 {
        *position += 1;
        values.iter().filter_map(|value| value.as_local()).for_each(|local| self.uses[local].push(*position));
        *position
    }
}

struct Chooser<'a> {
    body: &'a Body,
    short_circuits: &'a SideTable<InstId, bool>,
    assignment: Assignment,
    /// The open regions, outermost first, each with the instruction that owns it.
    open: Vec<(RegionId, Option<InstId>)>,
    /// What each variable holds at this point, and what it held before each change in the open regions.
    occupants: SideTable<VariableId, Option<Local>>,
    evicted: Vec<(VariableId, Option<Local>)>,
    /// The variable that the exit of a local's region copies it to.
    wanted: SideTable<Local, Option<VariableId>>,
}

impl Chooser<'_> {
    /// `yielded` and `carried` are the variables that `Yield` and `Continue` set. A region's parameters are
    /// in `carried`.
    fn region(
        &mut self,
        id: RegionId,
        owner: Option<InstId>,
        yielded: &[VariableId],
        carried: &[VariableId],
    ) {
        let (region, changes) = (&self.body[id], self.evicted.len());
        self.open.push((id, owner));
        region.params.iter().zip(carried).for_each(|(&param, &variable)| self.occupy(variable, param));
        let targets = match region.exit {
            Exit::Yield(_) => yielded,
            Exit::Continue(_) => carried,
            _ => &[],
        };
        for (value, &variable) in region.exit.args().iter().zip(targets) {
            if let Some(local) = value.as_local().filter(|&local| self.depth_of(local) == self.open.len() - 1)
            {
                self.wanted[local].get_or_insert(variable);
            }
        }
        for &inst in &region.insts {
            self.inst(inst, carried);
        }
        self.open.pop();
        for (variable, occupant) in self.evicted.drain(changes..).rev() {
            self.occupants[variable] = occupant;
        }
    }

    fn inst(&mut self, id: InstId, carried: &[VariableId]) {
        let inst = &self.body[id];
        let end = self.assignment.places.insts[id].1;
        let chosen = match inst.kind {
            _ if inst.op().is_some() || self.short_circuits[id] => {
                inst.result().and_then(|result| self.free_wanted(result, end)).into_iter().collect()
            }
            InstKind::Loop { body, continuing, .. } => self.repeat(id, body, continuing),
            _ => self.branch(id, carried),
        };
        inst.results.iter().zip(chosen).for_each(|(&result, variable)| self.occupy(variable, result));
    }

    fn branch(&mut self, id: InstId, carried: &[VariableId]) -> Vec<VariableId> {
        let (body, inst) = (self.body, &self.body[id]);
        let (start, end) = self.assignment.places.insts[id];
        let mut chosen = Vec::new();
        for &result in &inst.results {
            let reused = self.free_wanted(result, end).filter(|variable| !chosen.contains(variable));
            let reused = reused.or_else(|| {
                let earlier = self.predecessor(result, result.into(), start, &mut { SEARCH_STEPS })?;
                self.take_over(earlier, result, end, &chosen)
            });
            if reused.is_none() {
                let is_default =
                    |&arm: &RegionId| body[arm].insts.is_empty() && matches!(body[arm].exit, Exit::Yield(_));
                self.assignment.set_ahead_from[result] = inst.regions().last().copied().filter(is_default);
            }
            let variable = reused.unwrap_or_else(|| self.assignment.names.push(None));
            self.name_after(variable, result);
            chosen.push(variable);
        }
        inst.regions().into_iter().for_each(|arm| self.region(arm, Some(id), &chosen, carried));
        chosen
    }

    fn repeat(&mut self, id: InstId, body: RegionId, continuing: RegionId) -> Vec<VariableId> {
        let (inst, start) = (&self.body[id], self.assignment.places.insts[id].0);
        let mut carried = Vec::new();
        for (&param, initial) in self.body[body].params.iter().zip(&inst.args) {
            let is_worth_it = |&local: &Local| {
                self.assignment.variables[local].is_some() || self.assignment.places.uses[local].len() > 1
            };
            let earlier = initial.as_local().filter(is_worth_it);
            let reused = earlier.and_then(|earlier| self.take_over(earlier, param, start, &carried));
            carried.push(reused.unwrap_or_else(|| self.assignment.names.push(None)));
        }
        self.region(body, Some(id), &[], &carried);
        self.region(continuing, Some(id), &carried, &carried);

        // Once the loop is left, any of its variables is free.
        let mut breaks = Vec::new();
        collect_breaks(self.body, body, &mut breaks);
        let mut chosen = Vec::new();
        for index in 0..inst.results.len() {
            let mut sources =
                breaks.iter().filter_map(|values| self.assignment.variables[values[index].as_local()?]);
            let shared = sources.find(|variable| carried.contains(variable) && !chosen.contains(variable));
            chosen.push(shared.unwrap_or_else(|| self.assignment.names.push(None)));
        }
        chosen
    }

    /// A value from before `start` that `value` is, or is computed from, and that `result` might continue.
    fn predecessor(&self, result: Local, value: Value, start: u32, steps: &mut u32) -> Option<Local> {
        let local = value.as_local()?;
        *steps = steps.checked_sub(1)?;
        if self.assignment.places.definitions[local].0 < start {
            return self.may_share(local, result).then_some(local);
        }
        let inst = self.body.def(value)?;
        let index = inst.results.iter().position(|&other| other == local)?;
        let sources: SmallVec<[Value; 4]> = match inst.kind {
            InstKind::Op(_) if self.body[result].name.is_none() => return None,
            InstKind::Op(_) | InstKind::Loop { .. } => {
                let is_namesake = |arg: &&Value| {
                    arg.as_local().is_some_and(|arg| self.body[arg].name == self.body[result].name)
                };
                inst.args.iter().filter(is_namesake).copied().collect()
            }
            _ => yielded(self.body, inst, index).rev().collect(),
        };
        sources.into_iter().find_map(|source| self.predecessor(result, source, start, steps))
    }

    /// The variable of `earlier`, which gets one if it has none, provided that `later` can have it from
    /// `position` on.
    fn take_over(
        &mut self,
        earlier: Local,
        later: Local,
        position: u32,
        taken: &[VariableId],
    ) -> Option<VariableId> {
        if !self.may_share(earlier, later) || self.is_live(earlier, position) {
            return None;
        }
        if let Some(variable) = self.assignment.variables[earlier] {
            return (!taken.contains(&variable)).then_some(variable);
        }
        self.body[earlier].def?;
        let variable = self.assignment.names.push(None);
        self.assignment.variables[earlier] = Some(variable);
        self.name_after(variable, earlier);
        // It has been there since its definition, so no open region undoes this.
        self.occupants[variable] = Some(earlier);
        Some(variable)
    }

    fn free_wanted(&self, local: Local, position: u32) -> Option<VariableId> {
        let variable = self.wanted[local]?;
        let is_free = self.occupants[variable].is_none_or(|occupant| !self.is_live(occupant, position));
        (is_free && are_compatible(&self.assignment.names[variable], &self.body[local].name))
            .then_some(variable)
    }

    fn may_share(&self, earlier: Local, later: Local) -> bool {
        let (earlier, later) = (&self.body[earlier], &self.body[later]);
        earlier.ty == later.ty && are_compatible(&earlier.name, &later.name)
    }

    /// Whether `local` may be used after `position`, which is in the innermost open region.
    fn is_live(&self, local: Local, mut position: u32) -> bool {
        let places = &self.assignment.places;
        let uses = &places.uses[local];
        for (depth, &(region, owner)) in self.open.iter().enumerate().rev() {
            let next_use = uses.get(uses.partition_point(|&used| used <= position));
            if next_use.is_some_and(|&used| used <= places.exits[region]) {
                return true;
            }
            let Some(owner) = owner.filter(|_| depth > self.depth_of(local)) else { break };
            if matches!(self.body[owner].kind, InstKind::Loop { .. }) {
                return true;
            }
            position = places.insts[owner].1;
        }
        false
    }

    fn depth_of(&self, local: Local) -> usize {
        self.assignment.places.definitions[local].1
    }

    fn occupy(&mut self, variable: VariableId, local: Local) {
        self.assignment.variables[local] = Some(variable);
        self.name_after(variable, local);
        self.evicted.push((variable, self.occupants[variable].replace(local)));
    }

    fn name_after(&mut self, variable: VariableId, local: Local) {
        if self.assignment.names[variable].is_none() {
            self.assignment.names[variable] = self.body[local].name.clone();
        }
    }
}

/// Values with different names are different things to a reader, and stay apart.
fn are_compatible(a: &Option<Name>, b: &Option<Name>) -> bool {
    a.is_none() || b.is_none() || a == b
}

fn yielded(body: &Body, inst: &Inst, index: usize) -> impl DoubleEndedIterator<Item = Value> {
    inst.regions().into_iter().filter_map(move |arm| match &body[arm].exit {
        Exit::Yield(values) => Some(values[index]),
        _ => None,
    })
}

/// The values of each `Break` that leaves the loop whose body holds `region`.
fn collect_breaks<'b>(body: &'b Body, region: RegionId, breaks: &mut Vec<&'b [Value]>) {
    for &id in &body[region].insts {
        if !matches!(body[id].kind, InstKind::Loop { .. }) {
            body[id].regions().into_iter().for_each(|inner| collect_breaks(body, inner, breaks));
        }
    }
    if let Exit::Break(values) = &body[region].exit {
        breaks.push(values);
    }
}
