//! Literals and tables of constants.

use super::Expression;

/// Tables wrap at this column.
const LINE_WIDTH: usize = 100;

/// In hexadecimal, if it looks more like a mask than a count.
pub fn u32_literal(bits: u64) -> String {
    if bits >= 0xffff && !bits.is_multiple_of(1000) { format!("{bits:#x}u") } else { format!("{bits}u") }
}

/// The shortest text for a finite `f32` that is also right if it is read as an `f64` and rounded again. WGSL does
/// that, and refuses all beyond the largest `f32`.
pub fn f32_literal(number: f64) -> String {
    let shortest = format!("{:?}", number as f32);
    let reads_back = |wide: f64| f64::from(wide as f32) == number && wide.abs() <= f32::MAX.into();
    if shortest.parse().is_ok_and(reads_back) { shortest } else { format!("{number:?}") }
}

/// `declaration = ty(parts..);`, on as many lines as it takes.
pub fn table(declaration: &str, ty: &str, parts: &[Expression], takes_last_comma: bool) -> String {
    let line = format!("{declaration} = {};\n", Expression::call(ty, parts).text);
    if line.len() <= LINE_WIDTH {
        return line;
    }
    let (mut text, mut column) = (format!("{declaration} = {ty}("), LINE_WIDTH);
    for part in parts {
        if column + part.text.len() + 2 > LINE_WIDTH {
            text += "\n   ";
            column = 3;
        }
        text.extend([" ", &part.text, ","]);
        column += part.text.len() + 2;
    }
    if !takes_last_comma {
        text.pop();
    }
    text + "\n);\n"
}
