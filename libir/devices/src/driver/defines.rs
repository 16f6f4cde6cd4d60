//! What `-D` sets in code from elsewhere. Generated code has those values built in.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Override, Report, Scalar, Sources};
use kresolve::{Define, SetOverride};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Op};

use super::Code;
use super::spirv::Spirv;
use crate::error::{self, Result};
use crate::job::Job;

impl Code<'_> {
    /// The bits that `-D` gives an override of the code, by its name or by its number.
    pub(super) fn define_for(&self, name: &str, id: Option<u32>, scalar: Scalar) -> Result<Option<u64>> {
        // Where `-D 0=..` has made the code, another override may have been given that number.
        if self.job.code.is_none() || self.reflection.overrides.iter().any(|unset| unset.name == name) {
            return Ok(None);
        }
        let (defines, set) = (&self.options.resolve.defines, &self.job.set_overrides);
        let Some(define) = defines.iter().rfind(|define| reaches(define, set, name, id)) else {
            return Ok(None);
        };
        // Constants that share an id get the same bits, whatever their types.
        let is_same = |it: &&SetOverride| it.defined_as == define.name && it.id == id && it.ty == scalar.ty();
        if let Some(known) = set.iter().rfind(is_same) {
            return Ok(Some(known.bits));
        }
        let bits = kiln_syntax::parse_setting(define.value.as_deref().unwrap_or("true"), scalar);
        bits.map(Some).ok_or_else(|| {
            let message =
                format!("`-D {}` gives no `{}`, which the code takes there", define.name, scalar.name());
            error::bad_request(message)
        })
    }
}

/// Warns of each define that has set an override of the source, and finds none in the job's code.
pub fn warn_of_missing_overrides(job: &Job, defines: &[Define], report: &mut Report) {
    let set = &job.set_overrides;
    let Some(declared) = job.code.as_deref().filter(|_| !set.is_empty()).and_then(declared_overrides) else {
        return;
    };
    for define in defines.iter().filter(|define| set.iter().any(|it| it.defined_as == define.name)) {
        if !declared.iter().any(|(name, id)| reaches(define, set, name, *id)) {
            let message =
                format!("`-D {}` sets nothing in the code, which has no such override", define.name);
            let warning = Diagnostic::warning(W0875, message);
            report.add(
                &Sources::default(),
                warning.note("the code runs with the value that it was built with"),
            );
        }
    }
}

/// Whether `define` is for the code's override of this name and id. The source tells what else `-D` stands for,
/// since the code may have no names, or several constants with one id.
fn reaches(define: &Define, set: &[SetOverride], name: &str, id: Option<u32>) -> bool {
    let is_it = |other_name: &str, other_id| other_name == name || id.is_some() && id == other_id;
    is_it(&define.name, Override::id_in(&define.name))
        || set.iter().any(|it| it.defined_as == define.name && is_it(&it.name, it.id))
}

/// The name and the id of each override in SPIR-V or WGSL. Other code has none. `None` for SPIR-V that only the
/// driver can read.
fn declared_overrides(code: &[u8]) -> Option<Vec<(String, Option<u32>)>> {
    if let Ok(text) = str::from_utf8(code)
        && let Ok(module) = naga::front::wgsl::parse_str(text.trim_start_matches('\u{feff}'))
    {
        let describe =
            |(_, it): (_, &naga::Override)| (it.name.clone().unwrap_or_default(), it.id.map(u32::from));
        return Some(module.overrides.iter().map(describe).collect());
    }
    let Ok(spirv) = Spirv::read(code) else { return Some(Vec::new()) };
    let module = rspirv::dr::load_words(&spirv.words).ok()?;
    let name_of = |constant| {
        let names = module.debug_names.iter().filter(|inst| inst.class.opcode == Op::Name);
        names.filter(|inst| inst.operands.first() == Some(&Operand::IdRef(constant))).find_map(|inst| {
            match inst.operands.get(1) {
                Some(Operand::LiteralString(name)) => Some(name.clone()),
                _ => None,
            }
        })
    };
    let spec_ids = module.annotations.iter().filter_map(|inst| match inst.operands[..] {
        [Operand::IdRef(constant), Operand::Decoration(Decoration::SpecId), Operand::LiteralBit32(id)] => {
            Some((name_of(constant).unwrap_or_default(), Some(id)))
        }
        _ => None,
    });
    Some(spec_ids.collect())
}
