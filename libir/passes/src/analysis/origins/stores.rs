//! Which stores a load may read.

use std::cell::OnceCell;

use kiln_ir::{Local, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::part::{ANY_INDEX, Indices};
use super::{Choice, Choices, Detail, Frame, Likeness, Origins, Part};

/// A point of the walk.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    /// How many instructions came before.
    pub time: u32,
    pub barriers: u32,
    /// The region, in this frame.
    pub scope: u32,
    /// When the loops round it were entered. 0 if there is none.
    innermost_loop: u32,
    outermost_loop: u32,
}

impl Moment {
    pub fn enter_loop(&mut self) {
        self.innermost_loop = self.time;
        if self.outermost_loop == 0 {
            self.outermost_loop = self.time;
        }
    }

    pub fn leave_loop(&mut self, outer: Moment) {
        (self.innermost_loop, self.outermost_loop) = (outer.innermost_loop, outer.outermost_loop);
    }
}

/// A load or a store.
pub(super) struct Access {
    pointer: Part,
    moment: Moment,
    path: OnceCell<Path>,
}

impl Access {
    pub fn new(pointer: Part, moment: Moment) -> Access {
        Access { pointer, moment, path: OnceCell::new() }
    }
}

struct Store {
    access: Access,
    value: Value,
}

/// A variable in its frame, or a global in the frame of an entry point.
pub(super) type Variable = (Frame, Value);

/// The steps from a variable to a part of it.
pub(super) type Path = SmallVec<[PathStep; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PathStep {
    /// What only the run knows of an index.
    base: Option<Likeness>,
    offset: u32,
}

impl PathStep {
    fn constant(offset: u32) -> PathStep {
        PathStep { base: None, offset }
    }

    pub fn index(self) -> u32 {
        if self.base.is_some() { ANY_INDEX } else { self.offset }
    }
}

#[derive(Default)]
pub(super) struct Stores {
    into: FxHashMap<Variable, Vec<Store>>,
    /// For the result of each load, its position in `accesses`.
    loads: FxHashMap<(Frame, Local), usize>,
    accesses: Vec<Access>,
    /// The time at which each scope ends.
    scope_ends: Vec<u32>,
    count: usize,
}

impl Stores {
    pub fn open_scope(&mut self) -> u32 {
        self.scope_ends.push(u32::MAX);
        self.scope_ends.len() as u32 - 1
    }

    pub fn close_scope(&mut self, now: Moment) {
        self.scope_ends[now.scope as usize] = now.time;
    }

    pub fn note_store(&mut self, variable: Variable, access: Access, value: Value) {
        self.into.entry(variable).or_default().push(Store { access, value });
        self.count += 1;
    }

    pub fn note_load(&mut self, result: Local, access: Access) {
        self.loads.insert((access.pointer.frame, result), self.accesses.len());
        self.accesses.push(access);
        self.count += 1;
    }

    /// Of loads and stores.
    pub fn count(&self) -> usize {
        self.count
    }
}

/// What a load gives.
pub(super) enum Loaded {
    Stored(Part),
    /// One of these, or what the memory held at first.
    OneOf(Choices),
}

impl Origins<'_> {
    /// `part` is the result of a load.
    pub(super) fn loaded(&self, part: Part) -> Loaded {
        let mut choices = Choices::new();
        let position = part.value.as_local().and_then(|result| self.stores.loads.get(&(part.frame, result)));
        let Some(load) = position.map(|&position| &self.stores.accesses[position]) else {
            return Loaded::OneOf(choices);
        };
        let Some(stores) = self.stores.into.get(&self.variable(load.pointer)) else {
            return Loaded::OneOf(choices);
        };
        let (now, mut path) = (load.moment, Path::from_slice(self.path_of(load)));
        path.extend(part.indices.iter().map(PathStep::constant));
        let is_shared = self
            .type_of(part.frame, load.pointer.value)
            .as_pointer()
            .is_some_and(|(space, _)| space.is_shared());
        // No driver works out what other invocations have stored, which is what a barrier or a loop's trip brings.
        let is_foreign = |choice: &Choice, store: &Store| {
            is_shared
                && choice.is_guess
                && (store.access.moment.barriers != now.barriers || store.access.moment.time > now.time)
        };
        let reads = |store: &Store| self.part_of(store, &path).filter(|choice| !is_foreign(choice, store));

        let (earlier, later) =
            stores.split_at(stores.partition_point(|store| store.access.moment.time < now.time));
        let mut sees_other_trips = now.outermost_loop != 0;
        let mut is_certain = false;
        for store in earlier.iter().rev().take_while(|_| self.spend(1)) {
            let Some(choice) = reads(store) else { continue };
            is_certain =
                !choice.is_guess && now.time <= self.stores.scope_ends[store.access.moment.scope as usize];
            choices.push(choice);
            if is_certain {
                sees_other_trips &= store.access.moment.innermost_loop != now.innermost_loop;
                break;
            }
        }
        let is_in_loop =
            |store: &&Store| sees_other_trips && store.access.moment.outermost_loop == now.outermost_loop;
        choices.extend(later.iter().take_while(is_in_loop).take_while(|_| self.spend(1)).filter_map(reads));
        match choices[..] {
            [only] if is_certain => Loaded::Stored(only.part),
            _ => Loaded::OneOf(choices),
        }
    }

    /// The part of what `store` stores that may lie at `path`.
    fn part_of(&self, store: &Store, path: &[PathStep]) -> Option<Choice> {
        let place = self.path_of(&store.access);
        let (outer, inner) = path.split_at_checked(place.len())?;
        let mut is_guess = inner.iter().any(|step| step.index() == ANY_INDEX);
        for (one, other) in place.iter().zip(outer) {
            if one.base != other.base || *other == PathStep::constant(ANY_INDEX) {
                is_guess = true;
            } else if one.offset != other.offset {
                // One trip's `a[i]` is the next one's `a[i - 1]`.
                one.base.filter(|_| store.access.moment.outermost_loop != 0)?;
                is_guess = true;
            }
        }
        let indices =
            inner.iter().try_rfold(Indices::default(), |rest, step| self.within(rest, step.index()))?;
        Some(Choice {
            part: Part { frame: store.access.pointer.frame, value: store.value, indices },
            is_guess,
        })
    }

    fn path_of<'a>(&self, access: &'a Access) -> &'a Path {
        if let Some(path) = access.path.get() {
            return path;
        }
        // Not within `get_or_init`, since an index may be loaded from the same variable.
        let path = self.path_to(Detail::Time, access.pointer, Indices::default());
        access.path.get_or_init(|| path)
    }

    /// The path to the part at `indices` of what `pointer` points at.
    pub(super) fn path_to(&self, detail: Detail, pointer: Part, indices: Indices) -> Path {
        let (mut path, mut pointer) = (Path::new(), self.of(pointer));
        while let Some((_, op @ (Op::Member(_) | Op::Index), args)) = self.def(pointer) {
            path.push(match op {
                Op::Member(index) => PathStep::constant(index),
                _ if detail == Detail::Shape => PathStep::constant(ANY_INDEX),
                _ => self.step_by(detail, pointer.whole(args[1])),
            });
            pointer = self.of(pointer.whole(args[0]));
        }
        path.reverse();
        path.extend(indices.iter().map(PathStep::constant));
        path
    }

    /// Constants are kept apart from the rest, so that `a[i]` and `a[i + 1]` are known to differ.
    fn step_by(&self, detail: Detail, index: Part) -> PathStep {
        let index = self.of(index);
        let constant = |part: Part| self.number(self.of(part)).map(|number| number as i64 as u32);
        if let Some(offset) = constant(index) {
            return PathStep::constant(offset);
        }
        if let Some((_, Op::Add, &[base, offset])) = self.def(index)
            && let Some(offset) = constant(index.same_lane_of(offset))
        {
            return PathStep { base: Some(self.likeness(detail, index.same_lane_of(base))), offset };
        }
        PathStep { base: Some(self.likeness(detail, index)), offset: 0 }
    }

    /// What `pointer` leads into.
    pub(super) fn variable(&self, mut pointer: Part) -> Variable {
        loop {
            let root = pointer.whole(self.call(pointer.frame).body.root(pointer.value));
            match self.argument_for(root) {
                Some(argument) => pointer = argument,
                None if root.value.as_local().is_some() => return (root.frame, root.value),
                None => return (self.call(root.frame).outermost, root.value),
            }
        }
    }

    pub(super) fn type_in(&self, (frame, root): Variable) -> Option<Type> {
        Some(self.type_of(frame, root).as_pointer()?.1)
    }
}
