//! The selector of a `switch` and the values of its cases, which all take one type.

use kiln_ir::{Span, Value};
use rustc_hash::FxHashMap;

use super::attributes::Site;
use super::{Code, Phase};
use crate::errors::Result;
use crate::syntax::{Selector, Switch};
use crate::types::Ty;

impl Code<'_> {
    /// The selector, and the values of each clause; none for the clause that has the `default`.
    pub(super) fn case_values(
        &mut self,
        switch: &Switch,
        span: Span,
    ) -> Result<(Value, Vec<Option<Vec<u32>>>)> {
        self.check_attributes(&switch.attributes, Site::Compound)?;
        let selector = self.value(switch.selector)?;
        let (mut ty, mut cases, mut default) = (selector.ty, Vec::new(), None);
        for (position, clause) in switch.clauses.iter().enumerate() {
            self.check_attributes(&clause.attributes, Site::Other)?;
            for &case in &clause.selectors {
                match case {
                    Selector::Value(expr) => {
                        let value = self.fixed(expr, Phase::Const, "a `case`")?;
                        ty = self
                            .tables
                            .types
                            .join(ty, value.ty)
                            .filter(|_| !is_float(value.ty))
                            .unwrap_or(ty);
                        cases.push((position, value));
                    }
                    Selector::Default(span) if let Some((_, first)) = default => {
                        let error = error!(INVALID, span, "this `switch` has two defaults");
                        return Err(error.note_at(first, "this is the first").into());
                    }
                    Selector::Default(span) => default = Some((position, span)),
                }
            }
        }
        let selector = self.convert(selector, ty)?;
        let selector = self.as_index(selector, "a `switch`'s selector")?;
        let (mut values, mut seen) = (vec![Some(Vec::new()); switch.clauses.len()], FxHashMap::default());
        for (position, value) in cases {
            let value = self.convert(value, selector.ty)?;
            let number = self.constant_integer(value).expect("a constant integer");
            if let Some(first) = seen.insert(number, value.span) {
                let error = error!(INVALID, value.span, "this `switch` has two cases for {number}");
                return Err(error.note_at(first, "this is the first").into());
            }
            values[position].get_or_insert_default().push(number as u32);
        }
        let Some((position, _)) = default else {
            fail!(INVALID, Span { end: selector.span.end, ..span }, "this `switch` has no `default`")
        };
        values[position] = None;
        Ok((selector.value, values))
    }
}

fn is_float(ty: Ty) -> bool {
    ty.lane().is_some_and(|lane| lane.scalar().is_float())
}
