//! Alias analysis: no call may let its callee reach one variable by two names, if it writes through either.
//!
//! ```wgsl
//! fn add(sum: ptr<function, i32>, term: ptr<function, i32>) { *sum += *term; }
//! fn twice() { var x = 1; add(&x, &x); }  // refused
//! ```
//!
//! A pointer that the callee neither reads nor writes aliases nothing. The standard's list of errors lacks that
//! exception, but its rule, its conformance tests and browsers have it.

use kiln_ir::{Diagnostic, SideTable, Span};
use rustc_hash::FxHashMap;

use super::Body;
use super::accesses::{Accesses, Call, Mode, PointerArgument, Root};
use crate::errors::Messages;
use crate::program::{DeclId, Program};

/// `functions` has each after those that it calls.
pub(super) fn check(program: &Program, functions: &[(Body, Accesses)], messages: &mut Messages) {
    let mut analysis = Analysis { program, bits: FxHashMap::default(), effects: SideTable::default() };
    let calls = functions.iter().flat_map(|(_, accesses)| &accesses.calls);
    for argument in calls.flat_map(|call| &call.pointers) {
        if let Root::Module(_) = argument.root {
            let next = analysis.bits.len();
            analysis.bits.entry(argument.root).or_insert(next);
        }
    }
    for (body, accesses) in functions {
        for call in &accesses.calls {
            if messages.is_full() {
                return;
            }
            if let Some(error) = analysis.conflict(call) {
                messages.add(error);
            }
        }
        analysis.effects[body.decl] = analysis.summarize(*body, accesses);
    }
}

struct Analysis<'a> {
    program: &'a Program,
    /// Numbers the module-scope variables that are passed by pointer. Only they can alias, so the sets stay small.
    bits: FxHashMap<Root, usize>,
    effects: SideTable<DeclId, Effects<'a>>,
}

/// What a function does to memory, itself or through those that it calls.
#[derive(Default)]
struct Effects<'a> {
    /// For each parameter, a write through it, or else a read.
    params: Vec<Option<Use>>,
    read: BitSet,
    written: BitSet,
    accesses: Option<&'a Accesses>,
}

#[derive(Clone, Copy)]
struct Use {
    mode: Mode,
    span: Span,
}

impl<'a> Analysis<'a> {
    fn summarize(&self, body: Body, accesses: &'a Accesses) -> Effects<'a> {
        let mut effects = Effects { accesses: Some(accesses), ..Effects::default() };
        for call in &accesses.calls {
            effects.read.add_all(&self.effects[call.callee].read);
            effects.written.add_all(&self.effects[call.callee].written);
        }
        let mut strongest = FxHashMap::default();
        for (root, found) in self.uses(accesses) {
            let known = strongest.entry(root).or_insert(found);
            if known.mode == Mode::Read && found.mode == Mode::Write {
                *known = found;
            }
            match (self.bits.get(&root), found.mode) {
                (Some(&bit), Mode::Read) => effects.read.add(bit),
                (Some(&bit), Mode::Write) => effects.written.add(bit),
                (None, _) => {}
            }
        }
        let params = body.function.params.iter();
        effects.params = params.map(|param| strongest.get(&Root::Local(param.local)).copied()).collect();
        effects
    }

    /// What a function does through its own root identifiers.
    fn uses(&self, accesses: &Accesses) -> impl Iterator<Item = (Root, Use)> {
        let direct = accesses.direct.iter().map(|it| (it.root, Use { mode: it.mode, span: it.span }));
        let passed = accesses.calls.iter().flat_map(|call| self.used_pointers(call));
        direct.chain(passed.map(|(argument, found)| (argument.root, found)))
    }

    fn used_pointers<'c>(&self, call: &'c Call) -> impl Iterator<Item = (&'c PointerArgument, Use)> {
        let params = &self.effects[call.callee].params;
        call.pointers.iter().filter_map(|argument| Some((argument, params[argument.position]?)))
    }

    /// The error for the first argument of `call` that aliases something.
    fn conflict(&self, call: &Call) -> Option<Diagnostic> {
        let (name, effects) = (self.program.name(call.callee), &self.effects[call.callee]);
        let mut earlier = FxHashMap::default();
        for (argument, own) in self.used_pointers(call) {
            let own_note = format!("it is {} through this argument here", own.participle());
            if let Some((span, other)) = earlier.insert(argument.root, (argument.span, own))
                && (own.mode == Mode::Write || other.mode == Mode::Write)
            {
                let error = error!(
                    ALIASED,
                    argument.span, "`{name}` is given two pointers into one variable, and writes through one"
                );
                let other_note = format!("it is {} through the other here", other.participle());
                let error = error.note_at(span, "this is the other pointer");
                return Some(error.note_at(own.span, own_note).note_at(other.span, other_note));
            }
            let (Root::Module(variable), Some(&bit)) = (argument.root, self.bits.get(&argument.root)) else {
                continue;
            };
            let (mode, verb) = match own.mode {
                _ if effects.written.has(bit) => (Mode::Write, "writes"),
                Mode::Write if effects.read.has(bit) => (Mode::Read, "reads"),
                _ => continue,
            };
            let variable = self.program.name(variable);
            let error = error!(
                ALIASED,
                argument.span, "`{name}` is given a pointer into `{variable}`, which it also {verb} by name"
            );
            let other = Use { mode, span: self.find(call.callee, argument.root, mode) };
            let other_note = format!("it is {} by name here", other.participle());
            return Some(error.note_at(own.span, own_note).note_at(other.span, other_note));
        }
        None
    }

    /// A place where `function`, or one that it calls, accesses `variable`. There must be one.
    fn find(&self, mut function: DeclId, variable: Root, mode: Mode) -> Span {
        loop {
            let accesses = self.effects[function].accesses.expect("a callee comes before its callers");
            if let Some((_, found)) =
                self.uses(accesses).find(|&(root, it)| root == variable && it.mode == mode)
            {
                return found.span;
            }
            let has_it = |callee: &DeclId| {
                let Effects { read, written, .. } = &self.effects[*callee];
                if mode == Mode::Read { read } else { written }.has(self.bits[&variable])
            };
            function = accesses.calls.iter().map(|call| call.callee).find(has_it).expect("a callee has it");
        }
    }
}

impl Use {
    fn participle(self) -> &'static str {
        if self.mode == Mode::Read { "read" } else { "written" }
    }
}

#[derive(Default)]
struct BitSet(Vec<u64>);

impl BitSet {
    fn has(&self, bit: usize) -> bool {
        self.0.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
    }

    fn add(&mut self, bit: usize) {
        self.0.resize(self.0.len().max(bit / 64 + 1), 0);
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn add_all(&mut self, other: &BitSet) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (word, more) in self.0.iter_mut().zip(&other.0) {
            *word |= more;
        }
    }
}
