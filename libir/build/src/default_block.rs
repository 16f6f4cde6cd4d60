//! The block that holds OpenGL's loose uniforms.

use kiln_ir::{Global, Layout, Member, Placement, Role, Space, Span, Types};

/// The member that the reader adds for a stage that needs the height of its target, in pixels. It is an `f32`.
pub const TARGET_HEIGHT: &str = "kiln_TargetHeight";

/// The tag of each uniform that Shadertoy declares, which tells a host to fill it as the site does.
pub const SHADERTOY_TAG: &str = "shadertoy";

/// A block of `members` in std140, which has no binding yet.
///
/// They lie in the order of their names, so that their offsets do not depend on the order of the declarations.
/// [`TARGET_HEIGHT`] is last, since it alone is there only if the code needs it.
pub fn default_block(types: &mut Types, mut members: Vec<Member>, span: Span) -> Global {
    members.sort_by_key(|member| (member.name == TARGET_HEIGHT, member.name.clone()));
    let ty = types.lay_out_struct("DefaultUniforms".into(), members, Layout::Std140, None);
    Global {
        placement: Placement::DefaultBlock,
        role: Role::Parameters,
        span,
        ..Global::new("default_uniforms", Space::Uniform, ty)
    }
}
