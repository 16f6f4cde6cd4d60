//! Lowerings that several back ends need.
