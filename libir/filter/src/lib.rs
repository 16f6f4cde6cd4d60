//! What makes a Kiln stage a Unix filter.
