//! Typed queues between kernels, or between a kernel and the host.

use serde::{Deserialize, Serialize};

use crate::{Name, Span, Type};

crate::id!(
    /// A [`Pipe`] in a module.
    PipeId
);

/// At most one entry point writes a pipe and at most one reads it; an end that none holds is the host's.
/// Linking joins pipes of one name.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipe {
    pub name: Name,
    /// A plain type.
    pub element: Type,
    pub properties: PipeProperties,
    pub span: Span,
}

/// The properties of SYCL's dataflow pipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PipeProperties {
    pub min_capacity: u32,
    /// If false, a read does not wait: an empty pipe gives zero.
    pub uses_valid: bool,
    /// If false, a write does not wait: a full pipe drops it.
    pub uses_ready: bool,
    pub ready_latency: u32,
    pub bits_per_symbol: u32,
    pub first_symbol_in_high_order_bits: bool,
    pub protocol: Protocol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    Avalon,
    Axi,
}

impl Default for PipeProperties {
    fn default() -> Self {
        PipeProperties {
            min_capacity: 1024,
            uses_valid: true,
            uses_ready: true,
            ready_latency: 0,
            bits_per_symbol: 8,
            first_symbol_in_high_order_bits: false,
            protocol: Protocol::Avalon,
        }
    }
}
