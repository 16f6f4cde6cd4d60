//! Writes GLSL for OpenGL, OpenGL ES and WebGL 2: lowers, checks, then prints. Internal to Kiln.

mod check;
mod choice;
mod declarations;
mod lower;
mod passes;
mod print;
mod version;

use kiln_ir::{Failed, Module, Report};
use kiln_passes::{Generated, TargetOptions, backend};

pub use crate::choice::Choice;
pub use crate::declarations::SlotClass;
pub use crate::passes::Glsl;
pub use crate::version::Version;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kgen-glsl")]
pub struct Options {
    /// Which GLSL to write
    #[arg(long, value_enum, default_value_t, value_name = "VERSION")]
    pub glsl_version: Version,
    /// The depths that the host's OpenGL clips to [default: zero-to-one for 450, which has glClipControl; otherwise
    /// minus-one-to-one]
    #[arg(long, value_enum, value_name = "RANGE")]
    pub clip_depth: Option<ClipDepth>,
    /// For 330 and 300es, the most bytes of a uniform block that stands for a storage buffer
    /// [default: 16384, which every device takes]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(16..=1 << 24))]
    pub uniform_block_bytes: Option<u32>,
    #[arg(skip)]
    pub choice: Choice,
}

/// What `z / w` is at the near plane and at the far one. In the IR it runs from zero to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ClipDepth {
    /// The host calls glClipControl with GL_ZERO_TO_ONE
    ZeroToOne,
    /// OpenGL's own: the vertex stage converts its position
    MinusOneToOne,
}

impl Options {
    /// The flag, or else the version's default.
    pub fn clip_depth(&self) -> ClipDepth {
        let has_clip_control = self.glsl_version == Version::Desktop450;
        self.clip_depth.unwrap_or(if has_clip_control {
            ClipDepth::ZeroToOne
        } else {
            ClipDepth::MinusOneToOne
        })
    }
}

/// Writes the chosen entry point of `module` as GLSL, with its reflection.
///
/// `again` gives the same module, for [another try](backend::generate).
pub fn generate(
    module: Module,
    again: backend::Again,
    options: &Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    backend::generate::<Glsl>(module, again, options, target, report)
}
