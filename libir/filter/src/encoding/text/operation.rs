//! An op and its operands, written as one call: `Gt("a", "b")`, `Extract(2, "v")`, `Call("f", "x")`.

use std::fmt;

use kiln_ir::Op;
use serde::de::value::{BorrowedStrDeserializer, EnumAccessDeserializer};
use serde::de::{self, DeserializeSeed, EnumAccess, SeqAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::encoding::wire::Word;

#[derive(Clone, Debug)]
pub struct Operation<'a> {
    pub name: &'a str,
    pub payload: Payload<'a>,
    pub args: Vec<Word<'a>>,
}

/// What comes before the operands.
#[derive(Clone, Debug)]
pub enum Payload<'a> {
    /// The op's own fields, if it has any.
    Plain(Op),
    /// A function, a pipe or a format, where the op holds an id.
    Symbol(Word<'a>),
}

const OPS_WITH_SYMBOLS: [&str; 12] = [
    "Call",
    "CustomDerivative",
    "CoopMap",
    "CoopReduceRows",
    "CoopReduceColumns",
    "CoopReduceBlocks",
    "Print",
    "Assert",
    "PipeWrite",
    "PipeRead",
    "PipeTryWrite",
    "PipeTryRead",
];

impl<'de: 'a, 'a> Deserialize<'de> for Operation<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_enum("Op", Op::NAMES, CallVisitor(""))
    }
}

#[derive(Deserialize)]
#[serde(field_identifier)]
enum Identifier<'a> {
    Any(&'a str),
}

/// Holds the op's name once it is known.
struct CallVisitor<'de>(&'de str);

impl<'de> Visitor<'de> for CallVisitor<'de> {
    type Value = Operation<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an op with its operands")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Self::Value, A::Error> {
        let (Identifier::Any(name), call) = data.variant()?;
        if !Op::NAMES.contains(&name) {
            let nearest =
                Op::NAMES.iter().min_by_key(|known| strsim::osa_distance(name, known)).unwrap_or(&"");
            return Err(de::Error::custom(format!("there is no op `{name}`; did you mean `{nearest}`?")));
        }
        call.tuple_variant(0, CallVisitor(name))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let name = self.0;
        let payload = if OPS_WITH_SYMBOLS.contains(&name) {
            Payload::Symbol(items.next_element()?.ok_or_else(|| lacks_field(name))?)
        } else {
            Payload::Plain(Op::deserialize(EnumAccessDeserializer::new(Fields { name, items: &mut items }))?)
        };
        let args = std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>()?;
        Ok(Operation { name, payload, args })
    }
}

fn lacks_field<E: de::Error>(name: &str) -> E {
    E::custom(format!("`{name}` needs a field before its operands"))
}

/// Lets `Op` take its fields from the front of a call's items.
struct Fields<'de, Items> {
    name: &'de str,
    items: Items,
}

impl<'de, Items: SeqAccess<'de>> EnumAccess<'de> for Fields<'de, Items> {
    type Error = Items::Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Self::Error> {
        seed.deserialize(BorrowedStrDeserializer::new(self.name)).map(|variant| (variant, self))
    }
}

impl<'de, Items: SeqAccess<'de>> VariantAccess<'de> for Fields<'de, Items> {
    type Error = Items::Error;

    fn unit_variant(self) -> Result<(), Self::Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(mut self, seed: T) -> Result<T::Value, Self::Error> {
        self.items.next_element_seed(seed)?.ok_or_else(|| lacks_field(self.name))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_seq(self.items)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_seq(self.items)
    }
}
