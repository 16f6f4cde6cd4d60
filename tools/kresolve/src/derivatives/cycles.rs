//! The strongly connected components of the graph of callees, by Kosaraju's method.

use kiln_ir::{FuncId, Module, SideTable};

pub struct Cycles {
    /// The first member of each function's component.
    leaders: SideTable<FuncId, Option<FuncId>>,
    /// The functions of the components that have more than one.
    pub members: Vec<FuncId>,
}

impl Cycles {
    pub fn new(module: &Module) -> Cycles {
        let mut callers = SideTable::<FuncId, Vec<FuncId>>::default();
        for (id, function) in module.functions.iter() {
            for callee in function.callees() {
                callers[callee].push(id);
            }
        }
        let mut cycles = Cycles { leaders: SideTable::default(), members: Vec::new() };
        for leader in module.callees_first(module.functions.ids()).into_iter().rev() {
            let (mut component, mut pending) = (Vec::new(), vec![leader]);
            while let Some(id) = pending.pop() {
                if cycles.leaders[id].is_none() {
                    cycles.leaders[id] = Some(leader);
                    component.push(id);
                    pending.extend(&callers[id]);
                }
            }
            if component.len() > 1 {
                cycles.members.append(&mut component);
            }
        }
        cycles
    }

    /// Whether each of two functions leads to the other.
    pub fn joins(&self, one: FuncId, other: FuncId) -> bool {
        self.leaders[one] == self.leaders[other]
    }
}
