//! Replaces a load by the value last stored to or loaded from its place, and drops a store that another
//! overwrites before anything can read it.
//!
//! Needs `simplify` first, which gives equal pointers one name. Barriers, ordered atomics and calls that
//! write end what is known of all memory but the function's own variables.
//!
//! A store at an index out of range is dropped, so its value is forwarded behind a test, which `fold_ranges` drops
//! where it can:
//!
//! ```text
//! a[i] = x; use a[i]    =>    a[i] = x; use select(i < length(a), x, 0)
//! ```

use kiln_ir::{
    Body, Builder, Exit, FunctionEffects, InstId, InstKind, Local, Op, RegionId, SideTable, Type, Value,
};
use smallvec::SmallVec;

use crate::analysis::{Memory, Places, constant_part, is_addressed, may_overlap, may_stray};

/// How many places are remembered, which keeps the pass linear. The oldest goes first.
const REMEMBERED: usize = 24;

pub(super) fn forward_loads(b: &mut Builder, effects: &FunctionEffects) {
    let memory = Memory::new(b.module, &b.body, effects);
    let mut forwarder =
        Forwarder { effects, memory, replaced: SideTable::default(), overwritten: SideTable::default() };
    forwarder.region(b, Body::ROOT, &mut Known::new());
}

#[derive(Clone, Copy)]
struct Content {
    pointer: Value,
    place: Places,
    value: Value,
    /// Whether a store put it there, which may have been dropped. Otherwise a load found it.
    is_stored: bool,
    /// The store that put it there, while nothing can have read it.
    unread_store: Option<InstId>,
}

type Known = SmallVec<[Content; 8]>;

struct Forwarder<'a> {
    effects: &'a FunctionEffects,
    memory: Memory,
    replaced: SideTable<Local, Option<Value>>,
    overwritten: SideTable<InstId, bool>,
}

impl Forwarder<'_> {
    fn region(&mut self, b: &mut Builder, region: RegionId, known: &mut Known) {
        b.refill(region, |b, insts, mut exit| {
            for id in insts {
                self.replaced.apply(&mut b.body[id].args);
                match b.body[id].kind {
                    InstKind::Op(Op::Load) => {
                        if let Some(value) = self.load(b, id, known) {
                            b.replace_results(id, &[value], &mut self.replaced);
                            continue;
                        }
                    }
                    InstKind::Op(Op::Store) => self.store(b, id, known),
                    InstKind::Op(op) => self.other_op(b, id, op, known),
                    _ => self.control(b, id, known),
                }
                b.append(id);
            }
            self.replaced.apply(exit.args_mut());
            exit
        });
        b.body[region].insts.retain(|&id| !self.overwritten[id]);
    }

    fn load(&mut self, b: &mut Builder, id: InstId, known: &mut Known) -> Option<Value> {
        let pointer = b.body[id].args[0];
        if !b.type_of(pointer).as_pointer()?.0.is_writable() {
            return None;
        }
        b.stand_in_for(id);
        if let Some(value) = recall(b, pointer, known) {
            return Some(value);
        }
        let place = self.memory.place(b.module, &b.body, pointer);
        for content in known.iter_mut().filter(|content| content.place.meets(place)) {
            content.unread_store.take_if(|_| may_overlap(b.module, &b.body, content.pointer, pointer));
        }
        let value = b.body[id].results[0].into();
        self.remember(b, known, Content { pointer, place, value, is_stored: false, unread_store: None });
        None
    }

    fn store(&mut self, b: &Builder, id: InstId, known: &mut Known) {
        let (pointer, value) = (b.body[id].args[0], b.body[id].args[1]);
        let place = self.memory.place(b.module, &b.body, pointer);
        known.retain(|content| {
            if let Some(earlier) = content.unread_store.filter(|_| content.pointer == pointer) {
                self.overwritten[earlier] = true;
            }
            !(content.place.meets(place) && may_overlap(b.module, &b.body, content.pointer, pointer))
        });
        self.remember(b, known, Content { pointer, place, value, is_stored: true, unread_store: Some(id) });
    }

    fn other_op(&mut self, b: &Builder, id: InstId, op: Op, known: &mut Known) {
        let inst = &b.body[id];
        if known.is_empty() || op == Op::Var || !self.effects.of_op(b.module, &b.body, op, &inst.args).reads {
            return;
        }
        let changed = self.memory.changed_by_op(b.module, &b.body, self.effects, inst);
        let read = self.memory.reached_by(b.module, &b.body, inst);
        known.retain(|content| {
            content.unread_store.take_if(|_| content.place.meets(read));
            !content.place.meets(changed)
        });
    }

    fn control(&mut self, b: &mut Builder, id: InstId, known: &mut Known) {
        let changed = self.memory.changed_by_loop(id);
        known.retain(|content| {
            content.unread_store = None;
            !content.place.meets(changed)
        });
        let before = known.clone();
        for inner in b.body[id].regions() {
            let mut after = before.clone();
            self.region(b, inner, &mut after);
            if matches!(b.body[inner].exit, Exit::Yield(_)) {
                known.retain(|content| {
                    after.iter().any(|other| (other.pointer, other.value) == (content.pointer, content.value))
                });
            }
        }
    }

    fn remember(&self, b: &Builder, known: &mut Known, content: Content) {
        if b.module.qualifiers_of(&b.body, content.pointer).is_coherent() {
            return;
        }
        if known.len() == REMEMBERED {
            known.remove(0);
        }
        known.push(content);
    }
}

/// What is at `pointer`, if it or a whole that holds it is known.
fn recall(b: &mut Builder, pointer: Value, known: &Known) -> Option<Value> {
    if let Some(content) = known.iter().find(|content| content.pointer == pointer) {
        return match content.is_stored && may_stray(b.module, &b.body, pointer) {
            true => unless_dropped(b, pointer, content.value),
            false => Some(content.value),
        };
    }
    let (whole, part, index) = match b.body.def_op(pointer)? {
        (Op::Member(part), &[whole]) => (whole, Some(part), None),
        (Op::Index, &[whole, index]) => (whole, constant_part(b.module, &b.body, whole, index), Some(index)),
        _ => return None,
    };
    match part {
        Some(part) => recall(b, whole, known).map(|whole| b.extract(whole, part)),
        // glslang copies a constant table to a variable in order to index it.
        None => {
            let table = known
                .iter()
                .find(|content| content.pointer == whole && content.value.as_const().is_some())
                .filter(|_| !may_stray(b.module, &b.body, whole))?;
            Some(b.op(Op::ExtractDynamic, &[table.value, index?]))
        }
    }
}

/// `value`, or zero if `pointer` is out of range. `None` where loading it again is the cheaper or the only way.
fn unless_dropped(b: &mut Builder, mut pointer: Value, value: Value) -> Option<Value> {
    let root = b.body.root(pointer);
    let is_parameter = root.as_local().is_some() && b.body.def(root).is_none();
    // A foreign caller passes no length with a run-time array.
    // Nor can code ask for that of an open array of buffers.
    if b.type_of(value).as_lanes().is_none()
        || b.module.buffer_array_of(&b.body, root).is_some()
        || is_addressed(b.module, &b.body, root)
        || is_parameter && b.module.types.contents(b.pointee(root)).runtime_array
    {
        return None;
    }
    let (mut forwarded, zero) = (value, b.zero(b.type_of(value)));
    while let Some((Op::Member(_) | Op::Index, args)) = b.body.def_op(pointer) {
        let (whole, index) = (args[0], args.get(1).copied());
        if let Some(index) = index.filter(|&index| constant_part(b.module, &b.body, whole, index).is_none()) {
            let length = match b.module.types.part_count(b.pointee(whole)) {
                Some(count) => b.u32(count),
                None => b.op(Op::ArrayLength, &[whole]),
            };
            let index = b.bitcast(index, Type::U32);
            let in_range = b.op(Op::Lt, &[index, length]);
            forwarded = b.op(Op::Select, &[in_range, forwarded, zero]);
        }
        pointer = whole;
    }
    Some(forwarded)
}
