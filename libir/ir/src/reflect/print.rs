//! Print and assert as the host sees them. Every device's output goes through here, so all give the same text.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::DataType;
use crate::codes::*;
use crate::format::{Notation, Piece, Style};
use crate::{Diagnostic, Format, Module, Position, Scalar, Span, Type};

/// The most scalars that one line may show.
const LINE_SCALARS: u64 = 65_536;

/// One `print` or `assert` in the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrintSite {
    pub is_assert: bool,
    pub format: Format,
    pub arguments: Vec<DataType>,
    pub position: Option<Position>,
}

/// A piece of a line, once vectors, matrices, arrays and structs are spelled out.
#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Text(String),
    /// `index` counts the scalars of all the arguments, in order.
    Scalar {
        index: usize,
        scalar: Scalar,
        style: Style,
    },
}

/// What one launch printed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Printed {
    /// By invocation, then in program order.
    pub lines: Vec<Line>,
    /// Lines that found the buffer full, failed asserts among them.
    pub dropped: u64,
    pub dropped_asserts: u64,
}

/// A printed line or a failed assert. Displays as what the user should see.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub text: String,
    pub is_assert: bool,
    /// Given for asserts.
    pub position: Option<Position>,
    /// `None` for an assert whose record was dropped.
    pub invocation: Option<Invocation>,
}

/// Who printed a line. Lines come out in this type's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Invocation {
    Vertex {
        instance: u32,
        vertex: u32,
    },
    Fragment {
        y: u32,
        x: u32,
    },
    /// The workgroup's coordinates, and the invocation's index in it.
    Compute {
        z: u32,
        y: u32,
        x: u32,
        index: u32,
    },
}

impl PrintSite {
    /// A site without its position, which takes time to find. Fails if it would show too much.
    pub fn new(
        module: &Module,
        is_assert: bool,
        format: &Format,
        arguments: &[Type],
        span: Span,
    ) -> Result<PrintSite, Diagnostic> {
        let scalars = arguments.iter().fold(0u64, |sum, &ty| sum.saturating_add(module.types.leaves(ty)));
        if scalars > LINE_SCALARS {
            let message = format!("this line would show {scalars} numbers, and the limit is {LINE_SCALARS}");
            return Err(Diagnostic::error(E0680, message).at(span).help("print the elements in a loop"));
        }
        let arguments = arguments.iter().map(|&ty| DataType::new(module, ty)).collect();
        Ok(PrintSite { is_assert, format: format.clone(), arguments, position: None })
    }

    /// The type of each scalar of the arguments, in order.
    pub fn scalars(&self) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        for argument in &self.arguments {
            spell(argument, &mut |part| scalars.extend(part.ok()));
        }
        scalars
    }

    pub fn fields(&self) -> Vec<Field> {
        let mut starts = vec![0];
        for argument in &self.arguments {
            let mut end = starts[starts.len() - 1];
            spell(argument, &mut |part| end += usize::from(part.is_ok()));
            starts.push(end);
        }
        let mut fields = Vec::new();
        for piece in &self.format.pieces {
            match *piece {
                Piece::Text(ref text) => fields.push(Field::Text(text.clone())),
                Piece::Argument(position, style) => {
                    let Some(argument) = self.arguments.get(position as usize) else { continue };
                    let mut index = starts[position as usize];
                    spell(argument, &mut |part| {
                        fields.push(part.map_or_else(
                            |text| Field::Text(text.into()),
                            |scalar| Field::Scalar { index, scalar, style },
                        ));
                        index += usize::from(part.is_ok());
                    });
                }
            }
        }
        fields
    }

    /// The line for this site's [`fields`](Self::fields), given the bits of its [`scalars`](Self::scalars).
    pub fn line(&self, fields: &[Field], bits: &[u64], invocation: Invocation) -> Line {
        let mut text = String::new();
        for field in fields {
            match *field {
                Field::Text(ref literal) => text += literal,
                Field::Scalar { index, scalar, style } => text += &show(scalar, bits[index], style),
            }
        }
        let position = self.position.clone().filter(|_| self.is_assert);
        Line { text, is_assert: self.is_assert, position, invocation: Some(invocation) }
    }
}

/// Visits each scalar of `ty` as `Ok`, and the punctuation around them as `Err`.
fn spell(ty: &DataType, visit: &mut dyn FnMut(Result<Scalar, &str>)) {
    let mut list = |open, count: u32, part: &DataType, close| {
        visit(Err(open));
        for index in 0..count {
            if index > 0 {
                visit(Err(", "));
            }
            spell(part, visit);
        }
        visit(Err(close));
    };
    match *ty {
        DataType::Vector { scalar, lanes } => list("(", lanes.into(), &DataType::Scalar { scalar }, ")"),
        DataType::Matrix { scalar, columns, rows, .. } => {
            list("(", columns.into(), &DataType::Vector { scalar, lanes: rows }, ")");
        }
        DataType::Array { ref element, length, .. } => list("[", length.unwrap_or(0), element, "]"),
        DataType::Scalar { scalar } => visit(Ok(scalar)),
        DataType::Struct { ref name, ref members, .. } => {
            visit(Err(name));
            for (index, member) in members.iter().enumerate() {
                visit(Err(&format!("{} {}: ", if index == 0 { " {" } else { "," }, member.name)));
                spell(&member.ty, visit);
            }
            visit(Err(if members.is_empty() { "" } else { " }" }));
        }
        DataType::Texture { .. } | DataType::Sampler { .. } | DataType::CombinedSampler { .. } => {}
    }
}

/// One scalar as Rust would show it. Hexadecimal, octal and binary show a float's bits.
fn show(scalar: Scalar, bits: u64, style: Style) -> String {
    let (width, precision) = (usize::from(style.width), style.precision.map(usize::from));
    let digits = match (scalar, style.notation) {
        (Scalar::Bool, _) => return format!("{:width$}", bits != 0),
        (_, Notation::Hex) => format!("{bits:x}"),
        (_, Notation::UpperHex) => format!("{bits:X}"),
        (_, Notation::Octal) => format!("{bits:o}"),
        (_, Notation::Binary) => format!("{bits:b}"),
        (Scalar::Address, _) => format!("{bits:#x}"),
        (Scalar::F64, notation) => decimal(f64::from_bits(bits), notation, precision),
        (_, notation) if scalar.is_float() => match precision {
            None if scalar == Scalar::F16 => decimal(shortest(scalar, bits), notation, None),
            _ => decimal(scalar.decode(bits) as f32, notation, precision),
        },
        (_, Notation::Exponent) => decimal(scalar.integer(bits), Notation::Exponent, precision),
        (_, Notation::Plain) => scalar.integer(bits).to_string(),
    };
    match digits.strip_prefix('-') {
        _ if !style.zero_fill => format!("{digits:>width$}"),
        Some(magnitude) => format!("-{magnitude:0>0$}", width.saturating_sub(1)),
        None => format!("{digits:0>width$}"),
    }
}

fn decimal(number: impl fmt::Debug + fmt::LowerExp, notation: Notation, precision: Option<usize>) -> String {
    match (notation, precision) {
        (Notation::Exponent, Some(precision)) => format!("{number:.precision$e}"),
        (Notation::Exponent, None) => format!("{number:e}"),
        (_, Some(precision)) => format!("{number:.precision$?}"),
        (_, None) => format!("{number:?}"),
    }
}

/// The number with the fewest digits that reads back as this float.
fn shortest(scalar: Scalar, bits: u64) -> f32 {
    let exact = scalar.decode(bits) as f32;
    let mut roundings = (0..5).filter_map(|precision| format!("{exact:.precision$e}").parse::<f32>().ok());
    roundings.find(|&rounded| scalar.encode(rounded.into()) == bits).unwrap_or(exact)
}

impl Line {
    /// What is known of a failed assert whose record found no room.
    pub fn of_dropped_assert(site: &PrintSite) -> Line {
        Line {
            text: site.format.to_string(),
            is_assert: true,
            position: site.position.clone(),
            invocation: None,
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_assert {
            return f.write_str(&self.text);
        }
        if let Some(position) = &self.position {
            write!(f, "{position}: ")?;
        }
        write!(f, "assertion failed{}{}", if self.text.is_empty() { "" } else { ": " }, self.text)?;
        self.invocation.map_or(Ok(()), |invocation| write!(f, " ({invocation})"))
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Invocation::Vertex { instance, vertex } => write!(f, "vertex {vertex} of instance {instance}"),
            Invocation::Fragment { y, x } => write!(f, "pixel ({x}, {y})"),
            Invocation::Compute { z: 0, y: 0, x, index } => write!(f, "invocation {index} of workgroup {x}"),
            Invocation::Compute { z, y, x, index } => {
                write!(f, "invocation {index} of workgroup ({x}, {y}, {z})")
            }
        }
    }
}
