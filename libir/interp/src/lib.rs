//! The interpreter of Kiln's IR, with its race checker.
