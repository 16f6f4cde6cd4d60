//! Kiln's tests and benchmarks.
