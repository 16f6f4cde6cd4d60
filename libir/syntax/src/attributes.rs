//! The table of attributes: where each may stand, and what it takes.

use std::ops::RangeInclusive;

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;

use crate::{Attribute, Dialect, Expr, ItemKind, Language, Stmt, counted, quoted_list, suggest};

/// What a list of attributes is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Module,
    Import,
    Const,
    Option,
    Alias,
    Struct,
    Field,
    Enum,
    ExternalBlock,
    ExternalVariable,
    SharedBlock,
    SharedVariable,
    Pipe,
    Function,
    Parameter,
    Loop,
    Statement,
}

impl Site {
    pub fn of(item: &ItemKind) -> Site {
        match item {
            ItemKind::ImportModule(..) | ItemKind::Import(..) => Site::Import,
            ItemKind::Statement(Stmt::Const(..)) => Site::Const,
            ItemKind::Statement(_) => Site::Statement,
            ItemKind::Option(..) => Site::Option,
            ItemKind::Alias(..) => Site::Alias,
            ItemKind::Struct(..) => Site::Struct,
            ItemKind::Enum(..) => Site::Enum,
            ItemKind::External(..) => Site::ExternalBlock,
            ItemKind::WorkgroupShared(..) => Site::SharedBlock,
            ItemKind::Pipe(..) => Site::Pipe,
            ItemKind::Function(_) => Site::Function,
            ItemKind::Module(_) => Site::Module,
        }
    }

    fn description(self) -> &'static str {
        match self {
            Site::Module => "a module",
            Site::Import => "an import",
            Site::Const => "a constant",
            Site::Option => "an option",
            Site::Alias => "an alias",
            Site::Struct => "a struct",
            Site::Field => "a field",
            Site::Enum => "an enum",
            Site::ExternalBlock => "an external block",
            Site::ExternalVariable => "an external variable",
            Site::SharedBlock => "a workgroup block",
            Site::SharedVariable => "a workgroup variable",
            Site::Pipe => "a pipe",
            Site::Function => "a function",
            Site::Parameter => "a parameter",
            Site::Loop => "a loop",
            Site::Statement => "this statement",
        }
    }
}

enum Takes {
    Constants,
    Text,
    /// Bare words, from this list.
    Words(&'static [&'static str]),
    /// A bare word that `kresolve` looks up.
    AnyWord,
}

struct Rule {
    name: &'static str,
    sites: &'static [Site],
    count: RangeInclusive<usize>,
    takes: Takes,
    dialect: Dialect,
}

macro_rules! rules {
    ($($dialect:ident $name:literal $count:expr, $takes:expr, $($site:ident)+;)*) => {
        const RULES: &[Rule] = {
            use Takes::*;
            &[$(Rule {
                name: $name,
                sites: &[$(Site::$site),+],
                count: $count,
                takes: $takes,
                dialect: Dialect::$dialect,
            }),*]
        };
    };
}

rules! {
    Plain "cond" 1..=1, Constants, Const Alias Struct Field Enum ExternalBlock SharedBlock Pipe Function;
    Plain "export" 0..=1, Constants, Const Struct Enum Pipe Function;
    Plain "location" 1..=1, Constants, Field Parameter;
    Plain "builtin" 1..=1, AnyWord, Field Parameter;
    Plain "interp" 1..=1, Words(&["flat", "no_perspective", "smooth"]), Field Parameter;
    Plain "tag" 1..=1, Text, Struct Field ExternalBlock ExternalVariable SharedBlock SharedVariable;
    Plain "layout" 1..=1, Words(&["std140", "std430", "scalar"]), Struct;
    Plain "set" 1..=1, Constants, ExternalBlock ExternalVariable;
    Plain "binding" 1..=1, Constants, ExternalVariable;
    Plain "auto_binding" 0..=1, Constants, ExternalBlock;
    Plain "entry" 1..=1, Words(&["vert", "vertex", "frag", "fragment", "comp", "compute"]), Function;
    Plain "workgroup" 3..=3, Constants, Function;
    Plain "depth_write" 1..=1, Words(&["replace", "greater", "less", "unchanged"]), Function;
    Plain "early_fragment_tests" 1..=1, Constants, Function;
    Plain "unroll" 0..=1, Words(&["always", "hint", "never"]), Loop;
    Plain "nzsl_version" 1..=1, Text, Module;
    Plain "nzsl" 1..=1, Text, Module;
    Plain "author" 1..=1, Text, Module;
    Plain "desc" 1..=1, Text, Module;
    Plain "license" 1..=1, Text, Module;
    Plain "feature" 1..=1, Words(&["float64", "primitive_externals", "texture1D", "kiln"]), Module;
    Kiln "export" 0..=1, Constants, Alias;
    Kiln "workgroup" 1..=3, Constants, Function;
    Kiln "callconv" 1..=1, Words(&["c", "kiln"]), Function;
    Kiln "link_name" 1..=1, Text, Function;
    Kiln "effects" 1..=3, Words(&["none", "read", "write", "convergent"]), Function;
    Kiln "inline" 0..=1, Words(&["always", "never"]), Function;
    Kiln "derivative" 1..=1, Constants, Function;
    Kiln "precise" 0..=0, Constants, Function;
    Kiln "preserve_subnormals" 1..=3, Words(&["f16", "f32", "f64"]), Function;
    Kiln "flush_subnormals" 1..=3, Words(&["f16", "f32", "f64"]), Function;
    Kiln "view" 1..=1, AnyWord, ExternalVariable;
    Kiln "min_capacity" 1..=1, Constants, Pipe;
    Kiln "uses_valid" 0..=1, Constants, Pipe;
    Kiln "uses_ready" 0..=1, Constants, Pipe;
    Kiln "ready_latency" 1..=1, Constants, Pipe;
    Kiln "bits_per_symbol" 1..=1, Constants, Pipe;
    Kiln "first_symbol_in_high_order_bits" 0..=1, Constants, Pipe;
    Kiln "protocol" 1..=1, Words(&["avalon", "axi"]), Pipe;
}

/// Checks that `list` may stand at `site`, and that each attribute has arguments of the right form.
pub fn check_attributes(list: &[Attribute], site: Site, language: Language) -> Result<(), Diagnostic> {
    for (index, attribute) in list.iter().enumerate() {
        let Attribute(name, args, span) = attribute;
        let rule = find_rule(attribute, site, language).map_err(|error| error.at(*span))?;
        if let Some(first) = list[..index].iter().find(|earlier| repeats(attribute, earlier)) {
            return Err(Diagnostic::error(E0123, format!("attribute `{name}` is given twice"))
                .at(*span)
                .note_at(first.2, "it is first given here"));
        }
        args.iter().try_for_each(|arg| check_argument(rule, arg).map_err(|error| error.at(arg.span())))?;
    }
    Ok(())
}

fn find_rule(attribute: &Attribute, site: Site, language: Language) -> Result<&'static Rule, Diagnostic> {
    let Attribute(name, args, _) = attribute;
    let at_site = RULES.iter().filter(|rule| rule.sites.contains(&site));
    let mut named = at_site.clone().filter(|rule| name == rule.name);
    if let Some(rule) = named.clone().find(|rule| rule.count.contains(&args.len())) {
        let place = site.description();
        language.require(rule.dialect, format_args!("this `{name}` attribute on {place}"))?;
        return Ok(rule);
    }
    if let Some(rule) = named.rfind(|rule| rule.dialect <= language.dialect) {
        let expected = match (*rule.count.start(), *rule.count.end()) {
            (least, most) if least == most => counted(most, "argument"),
            (0, most) => format!("at most {}", counted(most, "argument")),
            (least, most) => format!("{least} to {most} arguments"),
        };
        let message = format!("attribute `{name}` takes {expected}, not {}", args.len());
        return Err(Diagnostic::error(E0122, message));
    }
    if RULES.iter().any(|rule| name == rule.name) {
        let message = format!("attribute `{name}` cannot stand on {}", site.description());
        return Err(Diagnostic::error(E0121, message));
    }
    let error = Diagnostic::error(E0120, format!("unknown attribute `{name}`"));
    Err(suggest(error, name, at_site.map(|rule| rule.name)))
}

fn repeats(attribute: &Attribute, earlier: &Attribute) -> bool {
    match (attribute.0.as_str(), earlier.0.as_str()) {
        ("feature", "feature") => attribute.word() == earlier.word(),
        ("nzsl", "nzsl_version") | ("nzsl_version", "nzsl") => true,
        (name, earlier) => name == earlier,
    }
}

fn check_argument(rule: &Rule, arg: &Expr) -> Result<(), Diagnostic> {
    let expected = match (&rule.takes, arg) {
        (Takes::Constants, _) | (Takes::Text, Expr::Text(..)) | (Takes::AnyWord, Expr::Name(..)) => {
            return Ok(());
        }
        (Takes::Words(words), Expr::Name(word, _)) if words.contains(&word.as_str()) => return Ok(()),
        (Takes::Words(words), _) => quoted_list(words.iter().copied(), "or"),
        (Takes::Text, _) => "a string".into(),
        (Takes::AnyWord, _) => "a name".into(),
    };
    Err(Diagnostic::error(E0124, format!("attribute `{}` takes {expected}", rule.name)))
}
