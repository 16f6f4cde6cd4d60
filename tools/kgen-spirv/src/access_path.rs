//! A pointer as its root and the steps from there.

use kiln_ir::{Body, Module, Op, Type, Value};
use smallvec::SmallVec;

pub struct AccessPath {
    /// A global, a variable or a parameter.
    pub root: Value,
    /// Each step, and the stored type that it goes into.
    pub steps: SmallVec<[(Step, Type); 4]>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Member(u32),
    Index(Value),
}

impl AccessPath {
    /// The path of a pointer, or of the pointer that a handle was loaded from.
    pub fn new(module: &Module, body: &Body, pointer: Value) -> AccessPath {
        let mut path = AccessPath { root: pointer, steps: SmallVec::new() };
        loop {
            let (step, base) = match body.def_op(path.root) {
                Some((Op::Member(member), &[base])) => (Some(Step::Member(member)), base),
                Some((Op::Index, &[base, index])) => (Some(Step::Index(index)), base),
                Some((Op::Load, &[base])) => (None, base),
                _ => break,
            };
            path.steps.extend(step.zip(module.type_of(body, base).as_pointer().map(|(_, whole)| whole)));
            path.root = base;
        }
        path.steps.reverse();
        path
    }

    /// The bytes from the root: a constant, plus each index times its stride.
    pub fn byte_offset(&self, module: &Module) -> (u64, SmallVec<[(Value, u32); 2]>) {
        let (mut constant, mut scaled) = (0u64, SmallVec::new());
        for &(step, whole) in &self.steps {
            let bytes = match step {
                Step::Member(member) => {
                    module.types.part(whole, member).map_or(0, |(_, offset)| offset.into())
                }
                Step::Index(index) => {
                    let stride = module.types.element(whole).map_or(0, |(_, stride)| stride);
                    let fixed = module.as_bits(index);
                    scaled.extend(fixed.is_none().then_some((index, stride)));
                    fixed.unwrap_or(0) * u64::from(stride)
                }
            };
            constant = constant.wrapping_add(bytes);
        }
        (constant, scaled)
    }
}
