//! Keeps NVIDIA's driver (580) from taking memory at a constant address for a variable of its own.
//!
//! It then moves a load past a barrier, or past a store; uses an earlier load in place of a later one;
//! and drops a store that only another invocation reads. It does none of that if the address is unknown, or if the
//! access has a branch to itself.
//!
//! It also takes a run-time array to end at the greatest constant index. It then crashes or fails to link if an unrolled loop
//! goes further, and drops a store through an index if later ones seem to cover the array. And for an unrolled loop's
//! index in such an array, it leaves the padding of a struct out of the stride.

use std::collections::BTreeSet;

use kiln_ir::{Body, Builder, FuncId, GlobalId, InstId, Module, Op, Rewrite, SideTable, Space, Type, Value};
use kiln_passes::analysis::{AccessPath, Selector};
use kiln_text::places::Place;
use rustc_hash::FxHashSet;

use super::driver_faults::{Variable, hide, isolate};
use super::knowledge::{Knowledge, array_indices, is_array};

/// `unknown_zero` is [`add_unknown_zero`](super::add_unknown_zero)'s.
///
/// ```text
/// kept = tile[2]      becomes     kept = tile[2 + always_zero]
/// kept = total        becomes     if (always_zero == 0) kept = total
/// ```
pub fn hide_constant_addresses(module: &mut Module, unknown_zero: Value) {
    let knowledge = Knowledge::of_module(module);
    let indexed = Indexed::new(module, &knowledge);
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let exposure = Exposure { module, func, body, known: &knowledge[func], indexed: &indexed };
        let mut exposed = FxHashSet::default();
        body.walk(Body::ROOT, &mut |id, inst| {
            if let Some(op @ (Op::Load | Op::Store | Op::Atomic(..))) = inst.op()
                && exposure.is_exposed(op, inst.args[0])
            {
                exposed.insert(id);
            }
        });
        module.rewrite(func, |b, id| {
            if exposed.contains(&id) { hide_address(b, id, unknown_zero) } else { Rewrite::Keep }
        });
    }
}

/// What is reached through an index that is no constant.
#[derive(Default)]
struct Indexed {
    /// The parts of globals that are written so.
    written: BTreeSet<Place>,
    /// The buffers with such an index in their run-time array, or in a part of it.
    runtime_arrays: FxHashSet<GlobalId>,
    /// The globals that are written, with such an index or without.
    changed: FxHashSet<GlobalId>,
    /// The variables that are written through an index that is never known, and so cannot be in registers.
    variables: FxHashSet<Variable>,
}

impl Indexed {
    fn new(module: &Module, knowledge: &SideTable<FuncId, Knowledge>) -> Indexed {
        let mut indexed = Indexed::default();
        for (func, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                let Some(op @ (Op::Load | Op::Store | Op::Atomic(..))) = inst.op() else { return };
                let path = AccessPath::new(module, body, inst.args[0]);
                indexed.changed.extend(path.root.as_global().filter(|_| op != Op::Load));
                if !path.is_dynamic() {
                    return;
                }
                if runtime_index(module, &path).is_some() {
                    indexed.runtime_arrays.extend(path.root.as_global());
                }
                if op != Op::Load {
                    indexed.written.extend(Place::of(body, inst.args[0]));
                    if !knowledge[func].may_be_constant(&array_indices(module, &path)) {
                        indexed.variables.insert(Variable::new(func, path.root));
                    }
                }
            });
        }
        indexed
    }
}

/// The run-time array on a path, and the index in it, which comes before any other.
fn runtime_index(module: &Module, path: &AccessPath) -> Option<(Type, Value)> {
    let (step, index) = path.indices().next()?;
    module.types.contents(step.whole).runtime_array.then_some((step.whole, index))
}

struct Exposure<'a> {
    module: &'a Module,
    func: FuncId,
    body: &'a Body,
    known: &'a Knowledge,
    indexed: &'a Indexed,
}

impl Exposure<'_> {
    /// Whether the address of this access can mislead the driver.
    fn is_exposed(&self, op: Op, pointer: Value) -> bool {
        let path = AccessPath::new(self.module, self.body, pointer);
        let element = runtime_index(self.module, &path).zip(path.root.as_global());
        if element.is_some_and(|((array, index), buffer)| self.misleads_about_layout(buffer, array, index)) {
            return true;
        }
        let indices = array_indices(self.module, &path);
        let is_at_risk = match (op, self.module.type_of(self.body, pointer).as_pointer()) {
            (Op::Load, Some((Space::Function | Space::Private, loaded))) => {
                let meets_an_array =
                    !indices.is_empty() || self.module.types.contents(loaded).array_or_matrix;
                meets_an_array && self.indexed.variables.contains(&Variable::new(self.func, path.root))
            }
            (Op::Load, Some((Space::Workgroup, _))) => true,
            (Op::Load | Op::Store, Some((Space::Storage(_), _))) => {
                let qualifiers = self.module.qualifiers_of(self.body, pointer);
                let meets_an_index = match element {
                    // Hiding one store's address makes it one through an index, so all the array's accesses go together.
                    Some((_, buffer)) => {
                        self.indexed.runtime_arrays.contains(&buffer)
                            && self.indexed.changed.contains(&buffer)
                    }
                    None => {
                        let place = Place::of(self.body, pointer);
                        op == Op::Load && place.is_some_and(|place| place.overlaps(&self.indexed.written))
                    }
                };
                qualifiers.is_coherent() || qualifiers.aliased || meets_an_index
            }
            _ => false,
        };
        is_at_risk && self.known.may_be_constant(&indices)
    }

    /// Whether this index in the run-time array of `buffer` can give it the wrong length or stride.
    fn misleads_about_layout(&self, buffer: GlobalId, array: Type, index: Value) -> bool {
        let types = &self.module.types;
        match self.module.as_bits(index) {
            Some(constant) => constant > 0 && self.indexed.runtime_arrays.contains(&buffer),
            None => {
                self.known.may_be_constant(&[index])
                    && types.as_struct(types.innermost_element(array)).is_some()
            }
        }
    }
}

fn hide_address(b: &mut Builder, access: InstId, unknown_zero: Value) -> Rewrite {
    let mut path = AccessPath::new(b.module, &b.body, b.body[access].args[0]);
    let element = path.steps.iter_mut().find(|step| is_array(b.module, step.whole));
    let Some(Selector::Index(index)) = element.map(|step| &mut step.selector) else {
        return isolate(b, access, unknown_zero);
    };
    *index = hide(b, *index, unknown_zero);
    b.body[access].args[0] = path.follow(b);
    Rewrite::Keep
}
