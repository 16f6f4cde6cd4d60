//! What a module's header turns on.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span};

use crate::Attribute;

/// A body of constructs. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// NZSL 1.0 and 1.1.
    Plain,
    /// What NZSL 1.2 adds.
    Upstream,
    Kiln,
}

/// A feature that a program's root must enable if any of its modules does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Float64,
    PrimitiveExternals,
    Texture1D,
}

impl Feature {
    pub const ALL: [Feature; 3] = [Feature::Float64, Feature::PrimitiveExternals, Feature::Texture1D];

    pub fn name(self) -> &'static str {
        ["float64", "primitive_externals", "texture1D"][self as usize]
    }
}

/// The language of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language {
    pub dialect: Dialect,
    /// From 1.1 on: untyped literals, inferred constructors and type constants.
    pub infers: bool,
    features: [bool; 3],
}

impl Language {
    /// Everything on: for text that has no header, or a faulty one.
    pub const FULL: Language = Language { dialect: Dialect::Kiln, infers: true, features: [true; 3] };

    /// Reads the attributes of the `module` keyword at `span`.
    pub fn of(attributes: &[Attribute], span: Span) -> Result<Language, Diagnostic> {
        let version = Attribute::find(attributes, "nzsl_version").or(Attribute::find(attributes, "nzsl"));
        let version = version.ok_or_else(|| {
            Diagnostic::error(E0130, "this module has no version")
                .at(span)
                .help("write `[nzsl_version(\"1.1\")]` before `module`")
        })?;
        let text = version.text().unwrap_or_default();
        let number = parse_version(text).ok_or_else(|| {
            Diagnostic::error(E0131, format!("`{}` is not a version", text.escape_debug()))
                .at(version.2)
                .help("write it as `1.1`")
        })?;
        if number > [1, 1, 0] && number != [1, 2, 0] {
            return Err(Diagnostic::error(E0131, format!("NZSL {text} is not supported"))
                .at(version.2)
                .note("the versions are 1.0, 1.1 and 1.2"));
        }
        let enables =
            |name| attributes.iter().any(|found| found.0 == "feature" && found.word() == Some(name));
        let dialect = match number {
            _ if enables("kiln") => Dialect::Kiln,
            [1, 2, _] => Dialect::Upstream,
            _ => Dialect::Plain,
        };
        let features = Feature::ALL.map(|feature| enables(feature.name()));
        Ok(Language { dialect, infers: number >= [1, 1, 0], features })
    }

    pub fn has(self, feature: Feature) -> bool {
        self.features[feature as usize]
    }

    /// Fails unless the module may use `what`, which belongs to `dialect`.
    pub fn require(self, dialect: Dialect, what: impl std::fmt::Display) -> Result<(), Diagnostic> {
        if self.dialect >= dialect {
            return Ok(());
        }
        let (origin, other_way) = match dialect {
            Dialect::Upstream => ("is from NZSL 1.2", ", or make the version \"1.2\""),
            _ => ("is a Kiln extension", ""),
        };
        Err(Diagnostic::error(E0132, format!("{what} {origin}"))
            .help(format!("add the line `[feature(kiln)]` before `module`{other_way}")))
    }
}

/// `major[.minor[.patch]]`.
fn parse_version(text: &str) -> Option<[u32; 3]> {
    let mut number = [0; 3];
    for (index, part) in text.split('.').enumerate() {
        *number.get_mut(index)? = part.parse().ok().filter(|_| !part.starts_with('+'))?;
    }
    Some(number)
}
