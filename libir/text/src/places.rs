//! The parts of globals that code reads and writes, with all the elements of an array taken as one.

use std::collections::{BTreeMap, BTreeSet};

use kiln_ir::{Body, FuncId, GlobalId, Inst, Module, Op, Role, SideTable, Type, Value};
use smallvec::SmallVec;

/// A global, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub global: GlobalId,
    /// A member's index, or 0 for any element, column or lane.
    pub path: SmallVec<[u32; 4]>,
}

impl Place {
    /// What a pointer or a texture leads to. `None` for a function's variable or parameter.
    pub fn of(body: &Body, mut pointer: Value) -> Option<Place> {
        let mut path = SmallVec::new();
        while let Some((op, &[base, ..])) = body.def_op(pointer) {
            match op {
                Op::Member(index) => path.push(index),
                Op::Index => path.push(0),
                Op::Load => {}
                _ => return None,
            }
            pointer = base;
        }
        path.reverse();
        Some(Place { global: pointer.as_global()?, path })
    }

    /// Whether this has any byte in common with `places`.
    pub fn overlaps(&self, places: &BTreeSet<Place>) -> bool {
        // In their order, a place's parts come right after it.
        let is_part = |next: &Place| next.global == self.global && next.path.starts_with(&self.path);
        self.is_within(places) || places.range(self..).next().is_some_and(is_part)
    }

    /// Whether this is one of `places`, or a part of one.
    fn is_within(&self, places: &BTreeSet<Place>) -> bool {
        (0..=self.path.len())
            .any(|length| places.contains(&Place { global: self.global, path: self.path[..length].into() }))
    }
}

/// The places that both sets cover.
pub fn overlap<'a>(one: &'a BTreeSet<Place>, other: &'a BTreeSet<Place>) -> impl Iterator<Item = &'a Place> {
    let in_other = one.iter().filter(|place| place.is_within(other));
    in_other.chain(other.iter().filter(|place| place.is_within(one)))
}

/// What an entry point and its callees do to the globals of interest.
#[derive(Default)]
pub struct Accesses {
    pub reads: BTreeSet<Place>,
    pub writes: BTreeSet<Place>,
}

impl Accesses {
    pub fn new(module: &Module, entry: FuncId, is_wanted: impl Fn(GlobalId) -> bool) -> Accesses {
        let mut accesses = Accesses::default();
        for body in bodies_reached_by(module, entry) {
            body.walk(Body::ROOT, &mut |_, inst| {
                let Some(op) = inst.op().filter(|_| !loads_handle(module, body, inst)) else { return };
                let place = |operand: Option<usize>| {
                    Place::of(body, inst.args[operand?]).filter(|place| is_wanted(place.global))
                };
                accesses.reads.extend(place(op.row().reads));
                accesses.writes.extend(place(op.row().writes));
            });
        }
        accesses
    }
}

/// To load a texture reads none of its texels.
pub fn loads_handle(module: &Module, body: &Body, inst: &Inst) -> bool {
    inst.result().is_some_and(|result| module.types.contents(body[result].ty).handles)
}

/// Whether `inst` writes to a resource that the source declares.
pub fn writes_resource(module: &Module, body: &Body, inst: &Inst) -> bool {
    kiln_passes::analysis::written_global(body, inst)
        .is_some_and(|id| module.globals[id].is_resource() && module.globals[id].role != Role::PrintBuffer)
}

/// The bodies of `root` and of all that it calls.
pub fn bodies_reached_by(module: &Module, root: FuncId) -> impl Iterator<Item = &Body> {
    module.callees_first([root]).into_iter().filter_map(|id| module.functions[id].body.as_ref())
}

/// The paths from a type to its atomic scalars, with the keys of [`Place::path`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct AtomicPaths(pub BTreeMap<u32, AtomicPaths>);

/// For each global that has atomic scalars.
pub type Atomics = SideTable<GlobalId, Option<AtomicPaths>>;

impl AtomicPaths {
    /// Adds the path to `place`, and gives its end.
    pub fn reach<'a>(atomics: &'a mut Atomics, place: &Place) -> &'a mut AtomicPaths {
        let root = atomics[place.global].get_or_insert_default();
        place.path.iter().fold(root, |paths, &key| paths.0.entry(key).or_default())
    }
}

/// The scalars that atomic ops use, among those whose type `is_wanted`.
pub fn find_atomics(module: &Module, is_wanted: impl Fn(Type) -> bool) -> Atomics {
    let mut atomics = Atomics::default();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::Atomic(..)) = inst.op()
                && module.type_of(body, inst.args[0]).as_pointer().is_some_and(|(_, ty)| is_wanted(ty))
                && let Some(place) = Place::of(body, inst.args[0])
            {
                AtomicPaths::reach(&mut atomics, &place);
            }
        });
    }
    atomics
}
