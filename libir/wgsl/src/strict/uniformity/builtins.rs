//! The tags of the built-in functions, and which built-in values are uniform.
//!
//! Most functions need nothing, and give a result that is as uniform as their arguments.

use kiln_ir::{Access, Op, Scan, TextureClass};

use super::Scope;
use crate::predeclared::{Builtin, TextureFunction};
use crate::program::Meaning;
use crate::strict::Body;
use crate::syntax::{ExprId, ExprKind, Field};
use crate::types::Ty;

/// What a function needs that must be called in uniform control flow.
pub struct Needs {
    /// Whether a diagnostic filter can change the severity of a failure.
    pub is_filterable: bool,
    /// The position and the name of a parameter that must be uniform too.
    pub parameter: Option<(usize, &'static str)>,
}

pub fn needs(builtin: Builtin, scope: Scope) -> Option<Needs> {
    let (is_filterable, parameter) = match (scope, builtin) {
        (Scope::WorkgroupOrDraw, Builtin::Barrier(_)) => (false, None),
        (Scope::WorkgroupOrDraw, Builtin::WorkgroupUniformLoad) => (false, Some((0, "pointer"))),
        (Scope::WorkgroupOrDraw, _) if computes_derivative(builtin) => (true, None),
        (Scope::Subgroup, Builtin::Subgroup(op)) => match op {
            Op::SubgroupShuffleUp | Op::SubgroupShuffleDown => (true, Some((1, "delta"))),
            Op::SubgroupShuffleXor => (true, Some((1, "mask"))),
            _ => (true, None),
        },
        _ => return None,
    };
    Some(Needs { is_filterable, parameter })
}

/// Whether the result may be non-uniform although all arguments are uniform.
pub fn may_return_non_uniform(body: Body, builtin: Builtin, args: &[ExprId], scope: Scope) -> bool {
    match builtin {
        // Of the functions that take a pointer, only these give what other invocations may be writing.
        Builtin::Atomic(_) => true,
        Builtin::Texture(TextureFunction::Load) => is_read_write_texture(body, args[0]),
        Builtin::Subgroup(
            Op::SubgroupCombine(_, Scan::All)
            | Op::SubgroupAll
            | Op::SubgroupAny
            | Op::SubgroupBallot
            | Op::SubgroupBroadcast
            | Op::SubgroupBroadcastFirst,
        ) => scope != Scope::Subgroup,
        Builtin::Subgroup(_) => true,
        _ => computes_derivative(builtin),
    }
}

/// Whether a parameter of an entry point is uniform. A struct is only if all of its members are.
pub fn is_uniform_input(body: Body, param: &Field, scope: Scope) -> bool {
    let tree = body.tree;
    let is_uniform = |builtin: Option<&str>| match builtin {
        Some("workgroup_id" | "num_workgroups" | "num_subgroups") => true,
        Some("subgroup_size") => {
            body.attributes.iter().any(|attribute| tree[attribute.name.symbol] == "compute")
        }
        Some("subgroup_id") => scope == Scope::Subgroup,
        _ => false,
    };
    if let Some(Ty::Struct(id)) = body.type_of(Meaning::Local(param.local)) {
        let mut members = body.tables.types[id].members.iter();
        return members.all(|member| is_uniform(member.io.builtin.map(|builtin| builtin.name)));
    }
    let builtin = param.attributes.iter().find(|attribute| tree[attribute.name.symbol] == "builtin");
    is_uniform(builtin.and_then(|attribute| tree.as_word(*attribute.args().first()?)))
}

fn computes_derivative(builtin: Builtin) -> bool {
    use TextureFunction::{Sample, SampleBias, SampleCompare};
    matches!(builtin, Builtin::Derivative(..) | Builtin::Texture(Sample | SampleBias | SampleCompare))
}

/// No operator and no function gives a texture, so `expr` is a name.
fn is_read_write_texture(body: Body, mut expr: ExprId) -> bool {
    while let ExprKind::Parenthesized(inner) = body.tree[expr].kind {
        expr = inner;
    }
    let Some(Ty::Texture(texture)) = body.type_of(body.meanings[expr]) else { return false };
    matches!(texture.class, TextureClass::Storage(_, Access::ReadWrite, _))
}
