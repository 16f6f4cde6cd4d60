//! Print in terms of C's `printf`, for the targets that have one.
//!
//! `printf` has no shortest form of a float and no binary: floats get enough digits to read back, and `{:b}`
//! becomes hexadecimal after `0x`.

use std::fmt::Write;

use kiln_ir::format::{Notation, Piece, Style};
use kiln_ir::reflect::{Field, Line, PrintSite};
use kiln_ir::{Builder, Exit, Format, Op, Scalar, Type, Value};

/// CUDA's limit. A line with more is split.
const MAX_ARGUMENTS: usize = 32;
/// Vulkan has no `%s`, so a line is written once for each value of its bools. Past this many they are 1 and 0.
const MAX_BOOLS_AS_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printf {
    Cuda,
    OpenCl,
    Vulkan,
}

/// The C format for a `Print` that the native lowering has left, whose arguments have these types.
pub fn printf_format(format: &Format, arguments: &[Type], dialect: Printf) -> String {
    let mut text = String::new();
    for piece in &format.pieces {
        match *piece {
            Piece::Text(ref literal) => text += &literal.replace('%', "%%").replace('\0', "\\0"),
            Piece::Argument(position, style) => {
                let scalar = arguments[position as usize].as_scalar().expect("a scalar, after the lowering");
                push_specifier(&mut text, scalar, style, dialect).expect("a string takes any text");
            }
        }
    }
    // Vulkan delivers each call as a message of its own.
    text.extend((dialect != Printf::Vulkan).then_some('\n'));
    text
}

fn push_specifier(text: &mut String, scalar: Scalar, style: Style, dialect: Printf) -> std::fmt::Result {
    text.push_str(if style.notation == Notation::Binary { "0x%" } else { "%" });
    if style.width > 0 {
        write!(text, "{}{}", if style.zero_fill { "0" } else { "" }, style.width)?;
    }
    if scalar.is_float() {
        let digits = if scalar == Scalar::F64 { 17 } else { 9 };
        return match (style.notation, style.precision) {
            (Notation::Exponent, precision) => write!(text, ".{}e", precision.unwrap_or(digits - 1)),
            (_, Some(precision)) => write!(text, ".{precision}f"),
            (_, None) => write!(text, ".{digits}g"),
        };
    }
    if scalar.bytes() == 8 {
        text.push_str(if dialect == Printf::Cuda { "ll" } else { "l" });
    }
    text.write_char(match style.notation {
        Notation::Hex | Notation::Binary => 'x',
        Notation::UpperHex => 'X',
        Notation::Octal => 'o',
        Notation::Plain | Notation::Exponent if scalar.is_signed() => 'd',
        Notation::Plain | Notation::Exponent => 'u',
    })
}

/// Builds prints that take only 32-bit and 64-bit numbers, one for each placeholder.
pub(super) fn lower(b: &mut Builder, site: &PrintSite, args: &[Value]) {
    let mut scalars = Vec::new();
    args.iter().for_each(|&arg| flatten(b, arg, &mut scalars));
    let mut fields = site.fields();
    if site.is_assert {
        let heading = Line { text: String::new(), ..Line::of_dropped_assert(site) };
        fields.insert(0, Field::Text(format!("{heading}{}", if fields.is_empty() { "" } else { ": " })));
    }
    let bools =
        fields.iter().filter(|field| matches!(field, Field::Scalar { scalar: Scalar::Bool, .. })).count();
    if bools <= MAX_BOOLS_AS_WORDS {
        spell_bools(b, &mut fields, &scalars)
    } else {
        emit(b, &fields, &scalars)
    }
}

fn flatten(b: &mut Builder, value: Value, scalars: &mut Vec<Value>) {
    match b.type_of(value).as_scalar() {
        Some(_) => scalars.push(value),
        None => b.parts(value).into_iter().for_each(|part| flatten(b, part, scalars)),
    }
}

fn spell_bools(b: &mut Builder, fields: &mut [Field], scalars: &[Value]) {
    let first = fields.iter().enumerate().find_map(|(at, field)| match *field {
        Field::Scalar { index, scalar: Scalar::Bool, style } => Some((at, index, style)),
        _ => None,
    });
    let Some((at, index, style)) = first else { return emit(b, fields, scalars) };
    let [then, otherwise] = [true, false].map(|word| {
        fields[at] = Field::Text(format!("{word:0$}", usize::from(style.width)));
        b.region(|b| {
            spell_bools(b, fields, scalars);
            Exit::DONE
        })
    });
    fields[at] = Field::Scalar { index, scalar: Scalar::Bool, style };
    b.push_if(scalars[index], then, otherwise);
}

fn emit(b: &mut Builder, fields: &[Field], scalars: &[Value]) {
    let mut lines = vec![(Format::default(), Vec::new())];
    for field in fields {
        if matches!(field, Field::Scalar { .. }) && lines[lines.len() - 1].1.len() == MAX_ARGUMENTS {
            lines.push(Default::default());
        }
        let (format, args) = lines.last_mut().expect("the first line");
        match *field {
            Field::Text(ref text) => format.push_text(text),
            Field::Scalar { index, scalar, style } => {
                format.pieces.push(Piece::Argument(args.len() as u32, style));
                args.push(promote(b, scalars[index], scalar, style));
            }
        }
    }
    for (format, args) in lines {
        let format = b.module.formats.push(format);
        b.effect(Op::Print(format), &args);
    }
}

/// `value` in the type that its specifier takes.
fn promote(b: &mut Builder, value: Value, scalar: Scalar, style: Style) -> Value {
    let shows_bits = !matches!(style.notation, Notation::Plain | Notation::Exponent);
    match scalar {
        Scalar::I64 | Scalar::F64 if shows_bits => b.bitcast(value, Type::U64),
        Scalar::U64 | Scalar::Address => b.bitcast(value, Type::U64),
        _ if shows_bits || scalar == Scalar::Bool => super::words::to_words(b, value)[0],
        Scalar::F16 => b.convert(value, Type::F32),
        _ => b.convert(value, scalar.widened().ty()),
    }
}
