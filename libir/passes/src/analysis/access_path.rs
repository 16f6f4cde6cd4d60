//! A pointer as its root and the steps from there.

use kiln_ir::{Body, Builder, InstId, Module, Op, Type, Value};
use smallvec::SmallVec;

/// How a pointer is reached.
#[derive(Clone, Debug)]
pub struct AccessPath {
    /// A global, a variable or a parameter.
    pub root: Value,
    /// From the root on.
    pub steps: SmallVec<[Step; 4]>,
}

/// One `Member` or `Index`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub selector: Selector,
    /// The stored type that it selects from.
    pub whole: Type,
    pub inst: InstId,
}

/// Which part a step takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selector {
    Member(u32),
    Index(Value),
}

/// The bytes from a root: a constant, plus each index times its stride.
pub type ByteOffset = (u64, SmallVec<[(Value, u32); 2]>);

impl AccessPath {
    /// The path of a pointer, or of the pointer that a handle was loaded from.
    pub fn new(module: &Module, body: &Body, pointer: Value) -> AccessPath {
        let mut path = AccessPath { root: pointer, steps: SmallVec::new() };
        while let Some(inst) = path.root.as_local().and_then(|local| body[local].def) {
            let (selector, base) = match (body[inst].op(), &body[inst].args[..]) {
                (Some(Op::Member(member)), &[base]) => (Some(Selector::Member(member)), base),
                (Some(Op::Index), &[base, index]) => (Some(Selector::Index(index)), base),
                (Some(Op::Load), &[base]) => (None, base),
                _ => break,
            };
            if let (Some(selector), Some((_, whole))) = (selector, module.type_of(body, base).as_pointer()) {
                path.steps.push(Step { selector, whole, inst });
            }
            path.root = base;
        }
        path.steps.reverse();
        path
    }

    /// The steps that are an `Index`, each with its index.
    pub fn indices(&self) -> impl DoubleEndedIterator<Item = (&Step, Value)> {
        self.steps.iter().filter_map(|step| match step.selector {
            Selector::Index(index) => Some((step, index)),
            Selector::Member(_) => None,
        })
    }

    /// Whether any index is no constant.
    pub fn is_dynamic(&self) -> bool {
        self.indices().any(|(_, index)| index.as_const().is_none())
    }

    /// Constant indices go into the constant.
    pub fn byte_offset(&self, module: &Module) -> ByteOffset {
        let (mut constant, mut scaled) = (0u64, SmallVec::new());
        for step in &self.steps {
            let bytes = match step.selector {
                Selector::Member(member) => {
                    module.types.part(step.whole, member).map_or(0, |(_, offset)| offset.into())
                }
                Selector::Index(index) => {
                    let (stride, fixed) = (step.stride(module), module.as_bits(index));
                    scaled.extend(fixed.is_none().then_some((index, stride)));
                    fixed.unwrap_or(0) * u64::from(stride)
                }
            };
            constant = constant.wrapping_add(bytes);
        }
        (constant, scaled)
    }

    /// Appends the steps anew, and gives the pointer.
    pub fn follow(&self, b: &mut Builder) -> Value {
        self.steps.iter().fold(self.root, |pointer, step| match step.selector {
            Selector::Member(member) => b.op(Op::Member(member), &[pointer]),
            Selector::Index(index) => b.index(pointer, index),
        })
    }
}

impl Step {
    /// The bytes from one element to the next; 0 in a struct.
    pub fn stride(&self, module: &Module) -> u32 {
        module.types.element(self.whole).map_or(0, |(_, stride)| stride)
    }
}
