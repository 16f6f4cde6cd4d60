// A module of imports.wesl.
import shapes::round::disc::three as passed_on;

@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
