//! Joins modules into one.
