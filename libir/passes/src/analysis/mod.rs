//! Facts about a module, computed where they are used.
