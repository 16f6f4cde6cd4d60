//! Where NaNs arise.
//!
//! A program that is compiled to track them puts a *tag* in the payload of each: the number of its origin. An op whose
//! operand is a NaN passes the tag on. All else that a value goes through, such as calls, variables and varyings, keeps
//! its bits, and so its tag.

use kiln_ir::reflect::Invocation;
use kiln_ir::{Name, Op, Scalar, Span};
use rustc_hash::FxHashMap;

/// The origins that are told apart by their operands and invocations. Later ones go only by their place.
const DETAILED: usize = 256;
/// What the payload of an `f16` has room for.
const MOST: usize = 500;
/// The payloads below this are no tags: 0 is that of the evaluator's NaN, and 1 a common one in data.
const FIRST_TAG: u64 = 2;

/// How a NaN comes to be in a register.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cause {
    Op(Op),
    Constant,
    Buffer,
    Texture,
    Input(Name),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub span: Span,
    pub cause: Cause,
    /// Who met it, and the op's operands as text.
    pub details: Option<(Invocation, String)>,
}

#[derive(Default)]
pub struct Origins {
    all: Vec<Origin>,
    numbers: FxHashMap<Origin, usize>,
}

impl Origins {
    /// Lists `origin`, and gives its number if there is room.
    pub fn add(&mut self, mut origin: Origin) -> Option<usize> {
        if self.all.len() >= DETAILED && !self.numbers.contains_key(&origin) {
            origin.details = None;
        }
        if let Some(&number) = self.numbers.get(&origin) {
            return Some(number);
        }
        (self.all.len() < MOST).then(|| {
            self.numbers.insert(origin.clone(), self.all.len());
            self.all.push(origin);
            self.all.len() - 1
        })
    }

    /// The number of the origin that a NaN is tagged with.
    pub fn number(&self, scalar: Scalar, bits: u64) -> Option<usize> {
        let quiet = quiet_nan(scalar);
        let payload = bits & ((1 << quiet.trailing_zeros()) - 1);
        payload.checked_sub(FIRST_TAG).map(|number| number as usize).filter(|&number| number < self.all.len())
    }

    pub fn of(&self, scalar: Scalar, bits: u64) -> Option<&Origin> {
        self.number(scalar, bits).map(|number| &self.all[number])
    }
}

/// The NaN with the tag of this origin, or with none.
pub fn tagged(scalar: Scalar, number: Option<usize>) -> u64 {
    quiet_nan(scalar) | number.map_or(0, |number| number as u64 + FIRST_TAG)
}

fn quiet_nan(scalar: Scalar) -> u64 {
    scalar.float_format().map_or(0, |format| format.nan())
}

impl Origin {
    /// A note for the origin's span.
    pub fn describe(&self) -> String {
        let place =
            self.details.as_ref().map_or(String::new(), |(invocation, _)| format!(", in {invocation}"));
        match (&self.cause, &self.details) {
            (Cause::Op(op), Some((_, operands))) if !operands.is_empty() => {
                format!("it arises here{place}, as `{}({operands})`", op.name())
            }
            (Cause::Op(op), _) => format!("it arises here{place}, from `{}`", op.name()),
            (Cause::Constant, _) => "it is a constant here".into(),
            (Cause::Buffer, _) => format!("it is read from a buffer here{place}"),
            (Cause::Texture, _) => format!("it is read from a texture here{place}"),
            (Cause::Input(name), Some((Invocation::Vertex { .. }, _))) => {
                format!("it is in the data of the input `{name}`{place}")
            }
            (Cause::Input(name), _) => format!("it comes with the input `{name}`{place}"),
        }
    }
}
