//! What `-D` sets in code from elsewhere. Generated code has those values built in.

use kiln_ir::{Global, Module, Override, OverrideKind, Report, Scalar, Space, Span, Value};

use super::Code;
use crate::error::{self, Result};

impl Code<'_> {
    /// The bits that `-D` gives an override of the code, by its name or by its number.
    pub(super) fn define_for(&self, name: &str, id: Option<u32>, scalar: Scalar) -> Result<Option<u64>> {
        // Where `-D 0=..` has made the code, another override may have been given that number.
        if self.job.code.is_none() || self.reflection.overrides.iter().any(|unset| unset.name == name) {
            return Ok(None);
        }
        let is_meant = |defined: &str| defined == name || id.is_some() && id == defined.parse().ok();
        let Some(define) = self.options.resolve.defines.iter().rfind(|define| is_meant(&define.name)) else {
            return Ok(None);
        };
        let (inputs, defines) = (vec![holder(&define.name, scalar)], std::slice::from_ref(define));
        let loaded =
            self.options.resolve_inputs(inputs, &self.options.library(), defines, &mut Report::default());
        let bits = loaded
            .ok()
            .and_then(|kiln::Loaded { module, .. }| module.as_bits(module.globals.values().next()?.init?));
        bits.map(Some).ok_or_else(|| {
            error::bad_request(format!(
                "`-D {}` gives no `{}`, which the code takes there",
                define.name,
                scalar.name()
            ))
        })
    }
}

/// A module whose one global starts as an override, so that the value is read just as it is for the source.
fn holder(name: &str, scalar: Scalar) -> kiln::Input {
    let (mut module, ty) = (Module::default(), scalar.ty());
    let kind = OverrideKind::Settable { id: None, default: None };
    let id = module.overrides.push(Override { name: name.into(), ty, kind, span: Span::NONE });
    module.globals.push(Global { init: Some(Value::Override(id)), ..Global::new(name, Space::Private, ty) });
    kiln::Input::Module(Box::new(module))
}
