//! The interpreter of Kiln's IR, with its race checker. Internal to Kiln.

mod image;

pub use image::*;
