//! Where the halves are bound.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use kiln_ir::codes::*;
use kiln_ir::{Binding, Diagnostic, Global, GlobalId, Module, TypeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// The sampler goes this far above its texture.
    Offset(u32),
    /// Every binding doubles, and the sampler follows its texture.
    Pairs,
}

impl Default for Scheme {
    fn default() -> Scheme {
        Scheme::Offset(100)
    }
}

impl FromStr for Scheme {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Scheme, Self::Err> {
        match (text, text.strip_prefix("offset:").map(str::parse)) {
            ("pairs", _) => Ok(Scheme::Pairs),
            ("next", _) => Ok(Scheme::Offset(1)),
            (_, Some(Ok(offset @ 1..))) => Ok(Scheme::Offset(offset)),
            _ => Err("a scheme is `offset:N` with N at least 1, `pairs` or `next`"),
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scheme::Offset(1) => f.write_str("next"),
            Scheme::Offset(offset) => write!(f, "offset:{offset}"),
            Scheme::Pairs => f.write_str("pairs"),
        }
    }
}

/// Each sampler that is a view of a texture's binding, after that texture.
pub(crate) fn part_from_textures(module: &mut Module) -> Vec<(GlobalId, GlobalId)> {
    let kind = |id: GlobalId| module.types.kind(module.types.innermost_element(module.globals[id].ty));
    let samplers = module.globals.ids().filter(|&id| matches!(kind(id), TypeKind::Sampler { .. }));
    let texture_of = |sampler| {
        module
            .views_with(sampler)
            .find(|&id| matches!(kind(id), TypeKind::Texture(_) | TypeKind::CombinedSampler(_)))
    };
    let pairs: Vec<_> = samplers.filter_map(|sampler| Some((texture_of(sampler)?, sampler))).collect();
    for &(texture, sampler) in &pairs {
        if module.views_with(texture).count() == 2 {
            [texture, sampler].into_iter().for_each(|id| module.globals[id].qualifiers.view = false);
        }
    }
    pairs
}

/// `samplers` has each texture with its sampler, which so far has the texture's binding.
pub(crate) fn assign(
    module: &mut Module,
    scheme: Scheme,
    samplers: Vec<(GlobalId, GlobalId)>,
) -> Result<(), Diagnostic> {
    let (factor, offset) = match scheme {
        Scheme::Offset(offset) => (1, offset),
        Scheme::Pairs => (2, 1),
    };
    for global in module.globals.values_mut() {
        rebind(global, scheme, |binding| binding.checked_mul(factor))?;
    }
    let declared: BTreeMap<Binding, GlobalId> =
        module.globals.iter().rev().filter_map(|(id, global)| Some((global.binding?, id))).collect();
    for (texture, sampler) in samplers {
        rebind(&mut module.globals[sampler], scheme, |binding| binding.checked_add(offset))?;
        if let Some((place, &holder)) =
            module.globals[sampler].binding.and_then(|place| declared.get_key_value(&place))
        {
            let (texture, holder) = (&module.globals[texture], &module.globals[holder]);
            let message = format!(
                "the sampler of `{}` would take set {}, binding {}, which `{}` has",
                texture.name, place.set, place.binding, holder.name
            );
            return Err(Diagnostic::error(E0620, message)
                .at(texture.span)
                .note_at(holder.span, format!("this is `{}`", holder.name))
                .help(format!("the scheme is `{scheme}`; `--scheme pairs` never collides")));
        }
    }
    Ok(())
}

fn rebind(
    global: &mut Global,
    scheme: Scheme,
    number: impl Fn(u32) -> Option<u32>,
) -> Result<(), Diagnostic> {
    let Some(place) = &mut global.binding else { return Ok(()) };
    place.binding = number(place.binding).ok_or_else(|| {
        let message =
            format!("the scheme `{scheme}` takes the binding of `{}` past {}", global.name, u32::MAX);
        Diagnostic::error(E0621, message).at(global.span)
    })?;
    Ok(())
}
