//! Where each attribute may stand, and how many arguments it takes.

use std::ops::RangeInclusive;

use kiln_syntax::{counted, quoted_list, suggest};

use super::Code;
use crate::errors::Result;
use crate::filters;
use crate::predeclared::Lack;
use crate::syntax::{Attribute, ExprId};

/// What attributes stand before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Site {
    Function,
    /// A parameter or a result.
    Io,
    Member,
    Variable,
    Override,
    /// A statement that has braces, or those braces.
    Compound,
    Other,
}

struct Rule {
    name: &'static str,
    args: RangeInclusive<usize>,
    sites: &'static [Site],
}

const fn rule(name: &'static str, args: RangeInclusive<usize>, sites: &'static [Site]) -> Rule {
    Rule { name, args, sites }
}

const IO: &[Site] = &[Site::Io, Site::Member];

const STANDARD: [Rule; 17] = [
    rule("align", 1..=1, &[Site::Member]),
    rule("binding", 1..=1, &[Site::Variable]),
    rule("blend_src", 1..=1, &[Site::Member]),
    rule("builtin", 1..=2, IO),
    rule("compute", 0..=0, &[Site::Function]),
    rule("diagnostic", 2..=2, &[Site::Function, Site::Compound]),
    rule("fragment", 0..=0, &[Site::Function]),
    rule("group", 1..=1, &[Site::Variable]),
    rule("id", 1..=1, &[Site::Override]),
    rule("interpolate", 1..=2, IO),
    rule("invariant", 0..=0, IO),
    rule("location", 1..=1, IO),
    rule("must_use", 0..=0, &[Site::Function]),
    rule("size", 1..=1, &[Site::Member]),
    rule("subgroup_size", 1..=1, &[Site::Function]),
    rule("vertex", 0..=0, &[Site::Function]),
    rule("workgroup_size", 1..=3, &[Site::Function]),
];

const WGPU: [Rule; 3] = [
    rule("coherent", 0..=0, &[Site::Variable]),
    rule("early_depth_test", 1..=1, &[Site::Function]),
    rule("volatile", 0..=0, &[Site::Variable]),
];

impl Site {
    fn describe(self) -> &'static str {
        match self {
            Site::Function => "a function",
            Site::Io => "an entry point's parameter or result",
            Site::Member => "a struct's member",
            Site::Variable => "a `var` at module scope",
            Site::Override => "an `override`",
            Site::Compound => "a statement with braces",
            Site::Other => "nothing",
        }
    }
}

impl<'a> Code<'a> {
    #[inline]
    pub(super) fn check_attributes(&mut self, attributes: &[Attribute], site: Site) -> Result<()> {
        if attributes.is_empty() {
            return Ok(());
        }
        let mut seen = Vec::<&Attribute>::new();
        for attribute in attributes {
            let name = self.check_attribute(attribute, site)?;
            if let Some(first) = seen.iter().find(|other| other.name.symbol == attribute.name.symbol) {
                let error = error!(INVALID, attribute.span, "`@{name}` is given twice");
                return Err(error.note_at(first.span, "this is the first").into());
            }
            seen.extend((name != "diagnostic").then_some(attribute));
        }
        filters::check(filters::of_attributes(self.tree, attributes), false, self.messages);
        Ok(())
    }

    fn check_attribute(&mut self, attribute: &Attribute, site: Site) -> Result<&'static str> {
        let (name, span) = (self.tree[attribute.name.symbol].as_str(), attribute.span);
        let Some(rule) = STANDARD.iter().chain(&WGPU).find(|rule| rule.name == name) else {
            let lack = match name {
                "if" | "elif" | "else" => fail!(INVALID, span, "`@{name}` cannot stand here"),
                "const" => fail!(INVALID, span, "only built-in functions are `@const`"),
                "mesh" | "task" | "payload" | "per_primitive" => Lack::MeshStages,
                "ray_generation" | "any_hit" | "closest_hit" | "miss" | "incoming_payload" => {
                    Lack::RayQueries
                }
                _ => {
                    let error = error!(UNKNOWN_NAME, attribute.name.span, "there is no attribute `@{name}`");
                    return Err(suggest(error, name, STANDARD.iter().map(|rule| rule.name)).into());
                }
            };
            fail!(UNSUPPORTED, span, "Kiln does not support {}", lack.describe());
        };
        if WGPU.iter().any(|rule| rule.name == name) {
            strictly!(self.messages, span, "only wgpu has `@{name}`");
        }
        if !rule.sites.contains(&site) {
            let sites: Vec<_> = rule.sites.iter().map(|site| site.describe()).collect();
            let error = error!(INVALID, span, "`@{name}` cannot stand here");
            return Err(error.note(format!("it is for {}", sites.join(", or "))).into());
        }
        match (*rule.args.start(), *rule.args.end()) {
            (0, _) if attribute.args.is_some() => fail!(INVALID, span, "`@{name}` takes no arguments"),
            _ if rule.args.contains(&attribute.args().len()) => Ok(rule.name),
            (least, most) if least == most => {
                fail!(INVALID, span, "`@{name}` takes {}", counted(most, "argument"))
            }
            (least, most) => fail!(INVALID, span, "`@{name}` takes {least} to {most} arguments"),
        }
    }

    pub(super) fn attribute(&self, attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
        attributes.iter().find(|attribute| self.tree[attribute.name.symbol] == name)
    }

    /// The argument of the attribute `name`, if that is there: a constant integer that is not negative.
    pub(super) fn numeric_attribute(
        &mut self,
        attributes: &'a [Attribute],
        name: &str,
    ) -> Result<Option<u32>> {
        let Some(attribute) = self.attribute(attributes, name) else { return Ok(None) };
        let argument = self.value(attribute.args()[0])?;
        let argument = self.as_index(argument, &format!("`@{name}`"))?;
        match self.constant_integer(argument).map(u32::try_from) {
            Some(Ok(number)) => Ok(Some(number)),
            Some(Err(_)) => fail!(INVALID, argument.span, "`@{name}` cannot be negative"),
            None => Err(self.not_fixed(argument, &format!("`@{name}`")).into()),
        }
    }

    /// What the argument `word` stands for among `known`.
    pub(super) fn enumerant<T: Copy>(&self, word: ExprId, what: &str, known: &[(&str, T)]) -> Result<T> {
        let spelling = self.tree.as_word(word).unwrap_or_default();
        if let Some(&(_, meaning)) = known.iter().find(|(name, _)| *name == spelling) {
            return Ok(meaning);
        }
        let names = known.iter().map(|&(name, _)| name);
        let error =
            error!(UNKNOWN_NAME, self.tree[word].span, "{what} is {}", quoted_list(names.clone(), "or"));
        Err(suggest(error, spelling, names).into())
    }
}
