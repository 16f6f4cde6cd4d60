//! Refuses each decoration that the reader does not carry from where it stands, unless it is a hint.

use super::left_out;
use rspirv::spirv::{Decoration, Op as Opcode};

use super::binary::Inst;
use super::outline::Target;
use super::{Reader, hints, is_varying, unsupported};
use kiln_build::Result;

/// What a decoration stands on.
#[derive(Clone, Copy, PartialEq)]
enum Site {
    Type,
    Member,
    Constant,
    Varying,
    /// Any other variable.
    Variable,
    Function,
    Parameter,
    Instruction,
}

impl Reader<'_> {
    /// Runs last, since a refusal of the feature that a decoration belongs to says more.
    pub(super) fn refuse_other_decorations(&self) -> Result<()> {
        let refused = self.outline.all_decorations().filter_map(|(target, number)| {
            let holder = self.outline.definition(target.0).ok()?;
            // A group has passed its decorations on.
            let is_taken = holder.op == Opcode::DecorationGroup
                || Decoration::from_u32(number).is_some_and(|decoration| {
                    is_carried(decoration, site(holder, target)) || hints::has_decoration(decoration)
                });
            (!is_taken).then_some((holder, target, number))
        });
        let first = refused.min_by_key(|&(holder, target, number)| (holder.offset, target.1, number));
        let Some((holder, target, number)) = first else { return Ok(()) };

        let place = match (self.outline.name(target), target) {
            (Some(name), _) => format!("`{name}`"),
            (None, Target(id, Some(member))) => format!("member {member} of %{id}"),
            (None, Target(id, None)) => format!("%{id}"),
        };
        let mut error = match Decoration::from_u32(number) {
            Some(decoration) => left_out::enumerant("the decoration", decoration),
            None => unsupported(format!("the decoration {number}")),
        };
        error.message += &format!(" on {place}");
        Err(holder.blame(error.at(self.span_of(holder))))
    }
}

/// Each arm names the file that reads these decorations.
fn is_carried(decoration: Decoration, site: Site) -> bool {
    use Decoration::*;
    match decoration {
        // types.rs and layout.rs
        Block | BufferBlock | ArrayStride => site == Site::Type,
        Offset | MatrixStride | RowMajor | ColMajor => site == Site::Member,
        // constants.rs
        SpecId => site == Site::Constant,
        // resources.rs
        Binding | DescriptorSet | InputAttachmentIndex => site == Site::Variable,
        // qualifiers.rs, which follows a pointer to its variable
        Coherent | Volatile | Aliased => !matches!(site, Site::Constant | Site::Function),
        // varyings.rs and interpolation.rs
        Location | Component | Flat | NoPerspective | Centroid | Sample | Invariant => {
            matches!(site, Site::Varying | Site::Member)
        }
        Index => site == Site::Varying,
        // varyings.rs, and modes.rs for the workgroup's size
        BuiltIn => matches!(site, Site::Varying | Site::Member | Site::Constant),
        // function.rs
        LinkageAttributes => site == Site::Function,
        // precision.rs. A call or a variable computes nothing, so these ask nothing of it.
        NoContraction | FPFastMathMode => {
            matches!(site, Site::Instruction | Site::Variable | Site::Parameter)
        }
        FPRoundingMode => site == Site::Instruction,
        // arithmetic.rs
        SaturatedToLargestFloat8NormalConversionEXT => matches!(site, Site::Instruction | Site::Constant),
        _ => false,
    }
}

fn site(holder: &Inst, target: Target) -> Site {
    match holder.op {
        _ if target.1.is_some() => Site::Member,
        Opcode::Variable if is_varying(holder) => Site::Varying,
        Opcode::Variable => Site::Variable,
        Opcode::Function => Site::Function,
        Opcode::FunctionParameter => Site::Parameter,
        op if op.is_type() => Site::Type,
        op if op.is_constant() => Site::Constant,
        _ => Site::Instruction,
    }
}
