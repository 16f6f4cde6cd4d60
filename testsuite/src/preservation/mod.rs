//! Checks that SPIR-V from Kiln still says what its input said, but for hints.
//!
//! It uses nothing of Kiln's. Each module is reduced to facts, such as "set 0, binding 1: Volatile", which do not
//! depend on ids or on which of SPIR-V's spellings says them. A stronger fact comes with the weaker ones that it
//! implies, so every fact of the input must be one of the output.

mod code;
mod entries;
mod index;
mod parse;
mod resources;

use std::collections::BTreeSet;

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, ImageOperands, MemoryAccess};

use self::index::Index;
use crate::tools;

/// The decorations that may go. `NonWritable`, `RelaxedPrecision` and `NonUniform` are compared all the same
/// where Kiln promises to keep them.
const HINTS: [Decoration; 14] = {
    use Decoration::*;
    [
        Restrict,
        RestrictPointer,
        AliasedPointer,
        NonWritable,
        NonReadable,
        Uniform,
        UniformId,
        NoSignedWrap,
        NoUnsignedWrap,
        RelaxedPrecision,
        NonUniform,
        UserSemantic,
        UserTypeGOOGLE,
        CounterBuffer,
    ]
};

/// The decorations that the other files turn into facts. Any that is on neither list is a fact by its name.
const COMPARED: [Decoration; 26] = {
    use Decoration::*;
    [
        Block,
        BufferBlock,
        Offset,
        ArrayStride,
        MatrixStride,
        RowMajor,
        ColMajor,
        DescriptorSet,
        Binding,
        InputAttachmentIndex,
        Coherent,
        Volatile,
        Aliased,
        Location,
        Component,
        Index,
        BuiltIn,
        Flat,
        NoPerspective,
        Centroid,
        Sample,
        Invariant,
        SpecId,
        NoContraction,
        FPFastMathMode,
        FPRoundingMode,
    ]
};

/// The subject of facts that are about no one resource, varying or entry point.
const MODULE: &str = "the module";

#[derive(Default)]
struct Facts {
    /// Each is a subject, and what holds for it.
    all: BTreeSet<(String, String)>,
    /// The subjects that code names.
    used: BTreeSet<String>,
}

impl Facts {
    fn add(&mut self, subject: &str, property: impl ToString) {
        self.all.insert((subject.to_owned(), property.to_string()));
    }
}

/// What a comparison found, when nothing but hints is gone.
#[derive(Default)]
pub struct Kept {
    /// How many facts of the input the output has.
    pub facts: usize,
    /// The hints that the input has, and the output has nowhere.
    pub hints_gone: BTreeSet<String>,
}

/// `input` after `spirv-opt -O`, which tells [`compare`] what code is live.
pub fn optimize(input: &[u8]) -> Result<Vec<u8>, String> {
    tools::run("spirv-opt", ["-O", "-", "-o", "-"], input)
}

/// Fails with a line for each fact that is lost. Only what `optimized` still has or names is asked for.
pub fn compare(input: &[u8], optimized: &[u8], output: &[u8]) -> Result<Kept, String> {
    let modules =
        [parse::instructions(input)?, parse::instructions(optimized)?, parse::instructions(output)?];
    let [input, optimized, output] = modules.each_ref().map(|insts| Index::new(insts));

    let used = declared_facts(&optimized).used;
    let mut wanted = declared_facts(&input);
    wanted.all.retain(|(subject, _)| used.contains(subject));
    code::add_facts(&optimized, &mut wanted);
    let mut found = declared_facts(&output);
    code::add_facts(&output, &mut found);

    let lost: Vec<_> = wanted
        .all
        .difference(&found.all)
        .map(|(subject, property)| format!("{subject}: lost {property}"))
        .collect();
    if !lost.is_empty() {
        return Err(lost.join("\n"));
    }
    Ok(Kept { facts: wanted.all.len(), hints_gone: &hints(&input) - &hints(&output) })
}

/// The facts that do not depend on which code is live.
fn declared_facts(module: &Index) -> Facts {
    let mut facts = Facts::default();
    facts.used.insert(MODULE.to_owned());
    for (_, decoration, _) in module.all_decorations() {
        if !HINTS.contains(&decoration) && !COMPARED.contains(&decoration) {
            facts.add(MODULE, format!("{decoration:?}"));
        }
    }
    resources::add_facts(module, &mut facts);
    entries::add_facts(module, &mut facts);
    facts
}

fn hints(module: &Index) -> BTreeSet<String> {
    let decorations = module.all_decorations().map(|(_, decoration, _)| decoration);
    let mut names: BTreeSet<_> =
        decorations.filter(|it| HINTS.contains(it)).map(|it| format!("{it:?}")).collect();
    for operand in module.code().flat_map(|inst| &inst.operands) {
        let (is_aligned, is_nontemporal) = match operand {
            Operand::MemoryAccess(mask) => {
                (mask.contains(MemoryAccess::ALIGNED), mask.contains(MemoryAccess::NONTEMPORAL))
            }
            Operand::ImageOperands(mask) => (false, mask.contains(ImageOperands::NONTEMPORAL)),
            _ => continue,
        };
        names.extend(is_aligned.then(|| "Aligned".to_owned()));
        names.extend(is_nontemporal.then(|| "Nontemporal".to_owned()));
    }
    names
}
