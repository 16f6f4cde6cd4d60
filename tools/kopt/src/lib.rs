//! Optimises a module.
