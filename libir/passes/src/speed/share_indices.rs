//! Computes each index once, however it was spelled, and its neighbours by adding a constant. Loads of one place
//! in a buffer that does not change then merge too.
//!
//! ```text
//! a[(y + 1) * w + x - 1]        i = (y + 1) * w + x - 1; v = a[i]
//! a[y * w + (x + w)]     =>     a[i + 1]
//! a[x - 1 + w + y * w]          v
//! ```
//!
//! This is value numbering in which integers are equal if their polynomials are.

use kiln_ir::{
    Body, Builder, Effects, Flags, FuncId, InstId, Local, Module, Op, RegionId, Type, Value, Values,
};

use super::LocalMap;
use super::scoped_map::ScopedMap;
use crate::analysis::{Form, IndexForms, TermsId, Writes, is_index};

/// Gives whether anything has changed.
pub(super) fn share_indices(module: &mut Module, func: FuncId) -> bool {
    let Some(body) = &module.functions[func].body else { return false };
    if !body.has_op(Body::ROOT, |op| op == Op::Index) {
        return false;
    }
    let mut numbering = Numbering {
        writes: Writes::new(module, func),
        forms: IndexForms::default(),
        known: ScopedMap::default(),
        replaced: LocalMap::default(),
        has_changed: false,
    };
    module.edit(func, |b| numbering.region(b, Body::ROOT));
    numbering.has_changed
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Integer(Form, Type),
    Op(Op, Type, Flags, Values),
    /// The index to which those with these terms add their constants.
    Anchor(TermsId),
}

struct Numbering {
    writes: Writes,
    forms: IndexForms,
    known: ScopedMap<Key, Value>,
    replaced: LocalMap,
    has_changed: bool,
}

impl Numbering {
    fn region(&mut self, b: &mut Builder, region: RegionId) {
        let mark = self.known.mark();
        b.refill(region, |b, insts, mut exit| {
            for id in insts {
                self.replaced.apply(&mut b.body[id].args);
                for inner in b.body[id].regions() {
                    self.region(b, inner);
                }
                match self.earlier_twin(b, id) {
                    Some(twin) => {
                        b.replace_results(id, &[twin], &mut self.replaced);
                        self.has_changed = true;
                    }
                    None => b.append(id),
                }
            }
            self.replaced.apply(exit.args_mut());
            exit
        });
        self.known.forget_since(mark);
    }

    fn earlier_twin(&mut self, b: &mut Builder, id: InstId) -> Option<Value> {
        let (op, result) = (b.body[id].op()?, b.body[id].result()?);
        if op == Op::Index {
            b.stand_in_for(id);
            b.body[id].args[1] = self.anchored(b, b.body[id].args[1]);
        }
        let key = self.key(b, id, op, result)?;
        let twin = self.known.get(&key).copied();
        if twin.is_none() {
            self.known.insert(key, result.into());
        }
        twin
    }

    /// `None` for what is left to `simplify`, or may differ each time.
    fn key(&mut self, b: &Builder, id: InstId, op: Op, result: Local) -> Option<Key> {
        let (inst, ty) = (&b.body[id], b.body[result].ty);
        let is_repeatable = match op {
            Op::Load => b
                .body
                .root(inst.args[0])
                .as_global()
                .is_some_and(|id| self.writes.leaves_unchanged(b.module, id)),
            _ => op.effects() == Effects::PURE && (is_index(ty) || ty == Type::BOOL || ty.is_pointer()),
        };
        if !is_repeatable {
            return None;
        }
        if is_index(ty) && self.forms.is_compound(b.module, &b.body, result.into()) {
            return Some(Key::Integer(self.forms.of(b.module, &b.body, result.into()), ty));
        }
        Some(Key::Op(op, ty, inst.flags, inst.args.clone()))
    }

    /// `index`, as the anchor of its terms plus a constant.
    fn anchored(&mut self, b: &mut Builder, index: Value) -> Value {
        if index.as_local().is_none() {
            return index;
        }
        let form = self.forms.of(b.module, &b.body, index);
        let Some(&anchor) = self.known.get(&Key::Anchor(form.terms)) else {
            let base = match b.body.def_op(index) {
                Some((Op::Add | Op::Sub, &[base, Value::Const(_)])) => base,
                _ => index,
            };
            self.known.insert(Key::Anchor(form.terms), base);
            return index;
        };
        let distance = form.constant.wrapping_sub(self.forms.of(b.module, &b.body, anchor).constant);
        let ty = b.type_of(anchor);
        let (op, amount) =
            if (distance as i32) < 0 { (Op::Sub, distance.wrapping_neg()) } else { (Op::Add, distance) };
        let operands = [anchor, b.bits(ty, amount.into())];
        let key = Key::Op(op, ty, Flags::NONE, operands[..].into());
        let shared = match self.known.get(&key) {
            Some(&earlier) => earlier,
            None if distance == 0 => anchor,
            None => {
                let is_anchored = b.body.def_op(index) == Some((op, &operands));
                let sum = if is_anchored { index } else { b.op(op, &operands) };
                self.known.insert(key, sum);
                sum
            }
        };
        self.has_changed |= shared != index;
        shared
    }
}
