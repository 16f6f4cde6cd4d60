//! Pipes, and the checks of their properties.

use kiln_ir::codes::*;
use kiln_ir::{Pipe, PipeProperties, Protocol, Span, limits};
use kiln_syntax::{Attribute, Expr, Ident};
use rustc_hash::FxHashMap;

use super::word;
use crate::resolver::{Res, Resolver};
use crate::term::Term;

/// The properties that describe Avalon's wires, which AXI lacks.
const AVALON_ONLY: [&str; 5] =
    ["uses_valid", "uses_ready", "ready_latency", "bits_per_symbol", "first_symbol_in_high_order_bits"];

impl<'a> Resolver<'a> {
    pub(super) fn pipe(
        &mut self,
        attributes: &'a [Attribute],
        name: &'a Ident,
        element: &'a Expr,
    ) -> Res<Term> {
        let ty = self.ty(element)?;
        self.check_shareable(ty, "a pipe", element.span())?;
        let ir = self.ir(ty);
        let bytes = self.b.module.types.size(ir);
        if bytes == 0 || self.contents(ty).runtime_array {
            fail!(E0250, element.span(), "a pipe cannot hold {}, which has no size", self.show(ty));
        }
        self.check_value_type(ty, element.span())?;
        let properties = self.pipe_properties(attributes)?;
        check_properties(attributes, properties, bytes, element.span())?;
        let id = self.b.module.pipes.push(Pipe {
            name: name.0.clone(),
            element: ir,
            properties,
            span: self.locate(name.1),
        });
        self.pipe_elements.push(ty);
        self.kept_pipes[id] = self.modules[self.frame.module].is_root;
        Ok(Term::Pipe(id))
    }

    /// The host and the linker know a pipe by its name.
    pub fn check_pipe_names(&mut self) {
        let mut names = FxHashMap::default();
        for id in self.b.module.pipes.ids() {
            let Pipe { name, span, .. } = self.b.module.pipes[id].clone();
            if self.kept_pipes[id]
                && let Some(first) = names.insert(name.clone(), span)
            {
                let error = error!(E0201, span, "two pipes of this program are named `{name}`");
                self.report(error.note_at(first, "this is the other"));
            }
        }
    }

    fn pipe_properties(&mut self, attributes: &'a [Attribute]) -> Res<PipeProperties> {
        let default = PipeProperties::default();
        let mut number = |name: &str, least: u32| {
            let arg = Attribute::find(attributes, name).and_then(|attribute| attribute.1.first());
            arg.map(|arg| self.constant_in(arg, least..=u32::MAX, &format!("`{name}`"))).transpose()
        };
        Ok(PipeProperties {
            // A capacity is a lower bound, and no ring has less than one slot.
            min_capacity: number("min_capacity", 0)?.unwrap_or(default.min_capacity).max(1),
            ready_latency: number("ready_latency", 0)?.unwrap_or(default.ready_latency),
            bits_per_symbol: number("bits_per_symbol", 1)?.unwrap_or(default.bits_per_symbol),
            uses_valid: self.flag(attributes, "uses_valid")?.unwrap_or(default.uses_valid),
            uses_ready: self.flag(attributes, "uses_ready")?.unwrap_or(default.uses_ready),
            first_symbol_in_high_order_bits: self.flag(attributes, "first_symbol_in_high_order_bits")?
                == Some(true),
            protocol: if word(attributes, "protocol") == Some("axi") {
                Protocol::Axi
            } else {
                Protocol::Avalon
            },
        })
    }
}

fn check_properties(
    attributes: &[Attribute],
    properties: PipeProperties,
    bytes: u64,
    element: Span,
) -> Res<()> {
    let place = |name| Attribute::find(attributes, name).map_or(element, |attribute| attribute.2);
    let PipeProperties { min_capacity, bits_per_symbol, .. } = properties;
    let avalon_only = attributes.iter().find(|attribute| AVALON_ONLY.contains(&attribute.0.as_str()));
    let error = if let (Protocol::Axi, Some(Attribute(name, _, span))) = (properties.protocol, avalon_only) {
        error!(E0280, *span, "`{name}` belongs to the Avalon protocol")
            .note_at(place("protocol"), "this pipe's is AXI")
    } else if properties.ready_latency > 0 && !properties.uses_ready {
        error!(E0280, place("ready_latency"), "`ready_latency` needs a ready signal")
            .note_at(place("uses_ready"), "this pipe has none")
    } else if !(bytes * 8).is_multiple_of(bits_per_symbol.into()) {
        error!(
            E0281,
            place("bits_per_symbol"),
            "`bits_per_symbol` is {bits_per_symbol}, which does not divide the element's size"
        )
        .note_at(element, format!("the element has {} bits", bytes * 8))
    } else if bytes * u64::from(min_capacity) > limits::TYPE_BYTES {
        error!(
            E0903,
            place("min_capacity"),
            "a pipe of {min_capacity} elements is past the size limit of {} bytes",
            limits::TYPE_BYTES
        )
        .note_at(element, format!("the element has {bytes} bytes"))
    } else {
        return Ok(());
    };
    Err(error.into())
}
