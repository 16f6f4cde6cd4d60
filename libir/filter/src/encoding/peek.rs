//! What a file of IR holds, told from its first bytes, so that a search for a module need not decode each file.

use std::fmt;

use kiln_syntax::Ident;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::{Encoding, binary, encoding_of, text};

/// The kind of a [`Document`](super::Document).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    /// With the name of its module, which is empty if it has none.
    Tree(String),
    Wesl,
    Module,
}

/// `None` if `start` is no IR, is damaged, or ends too early to tell.
pub fn peek(start: &[u8]) -> Option<Contents> {
    let mut found = None;
    let seed = Descent { level: Level::File, found: &mut found };
    // Only an error stops a decoder in the middle, so each ends in one.
    match encoding_of(start)? {
        Encoding::Binary => {
            let mut decoder = rmp_serde::Deserializer::from_read_ref(&start[binary::MAGIC.len()..]);
            decoder.set_max_depth(super::DECODER_DEPTH);
            _ = seed.deserialize(&mut decoder);
        }
        Encoding::Text => {
            let text = start.utf8_chunks().next()?.valid();
            _ = text::options().from_str_seed(text.trim_start_matches('\u{feff}'), seed);
        }
    }
    found
}

/// The structs on the way to a module's name.
#[derive(Clone, Copy)]
enum Level {
    File,
    Tree,
    Module,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Field {
    Tree,
    Wesl,
    Module,
    Name,
    #[serde(other)]
    Other,
}

struct Descent<'a> {
    level: Level,
    found: &'a mut Option<Contents>,
}

impl<'de> DeserializeSeed<'de> for Descent<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, decoder: D) -> Result<(), D::Error> {
        match self.level {
            Level::File => decoder.deserialize_struct("Kiln", &[], self),
            Level::Tree => decoder.deserialize_option(self),
            Level::Module => decoder.deserialize_struct("ModuleDecl", &[], self),
        }
    }
}

impl<'de> Visitor<'de> for Descent<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a struct")
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, decoder: D) -> Result<(), D::Error> {
        decoder.deserialize_struct("SyntaxTree", &[], self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let Descent { level, found } = self;
        let contents = loop {
            match (level, fields.next_key()?) {
                (Level::File, Some(Field::Wesl)) => break Contents::Wesl,
                (Level::File, Some(Field::Module)) => break Contents::Module,
                (Level::File, Some(Field::Tree)) => {
                    fields.next_value_seed(Descent { level: Level::Tree, found })?
                }
                (Level::Tree, Some(Field::Module)) => {
                    fields.next_value_seed(Descent { level: Level::Module, found })?;
                }
                (Level::Module, Some(Field::Name)) => {
                    let name: Option<Ident> = fields.next_value()?;
                    break Contents::Tree(name.map(|name| name.0.into()).unwrap_or_default());
                }
                (Level::Module, None) => break Contents::Tree(String::new()),
                (_, Some(_)) => _ = fields.next_value::<IgnoredAny>()?,
                (_, None) => return Ok(()),
            }
        };
        *found = Some(contents);
        Err(A::Error::custom("the rest is not needed"))
    }
}
