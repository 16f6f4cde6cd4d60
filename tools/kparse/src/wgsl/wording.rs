//! Puts the IR's messages in WGSL's words. The IR names its own ops, and shows a type as NZSL spells it.

use kiln_ir::{Diagnostic, Sources};

const TYPES: [(&str, &str); 12] = [
    ("dyn_array[", "array["),
    ("mat2[", "mat2x2["),
    ("mat3[", "mat3x3["),
    ("mat4[", "mat4x4["),
    ("depth_texture2D", "texture_depth_2d"),
    ("depth_texture_cube", "texture_depth_cube"),
    ("texture1D", "texture_1d"),
    ("texture2D", "texture_2d"),
    ("texture3D", "texture_3d"),
    ("comparison_sampler", "sampler_comparison"),
    ("[", "<"),
    ("]", ">"),
];

#[rustfmt::skip]
const OPERATORS: [(&str, &str); 20] = [
    ("Add", "+"), ("Sub", "-"), ("Mul", "*"), ("MatMul", "*"), ("MatScale", "*"), ("Div", "/"), ("Rem", "%"),
    ("And", "&"), ("Or", "|"), ("Xor", "^"), ("Shl", "<<"), ("Shr", ">>"),
    ("Eq", "=="), ("Ne", "!="), ("Lt", "<"), ("Le", "<="), ("Gt", ">"), ("Ge", ">="),
    ("Index", "[..]"), ("ExtractDynamic", "[..]"),
];

pub fn reword(mut error: Diagnostic, sources: &Sources) -> Diagnostic {
    error.message = TYPES.iter().fold(error.message.clone(), |message, (ir, wgsl)| message.replace(ir, wgsl));
    let refusal = error.message.strip_prefix('`').and_then(|rest| rest.split_once("` cannot "));
    let Some((op, rest)) = refusal.filter(|_| error.code == "E0401") else { return error };
    let written = sources.find(error.span).map_or("", |(source, range)| &source.text[range]);
    let callee = written.split(|c: char| !c.is_ascii_alphanumeric()).next().filter(|name| !name.is_empty());
    error.message = match OPERATORS.iter().find(|(name, _)| *name == op) {
        Some((_, symbol)) => format!("`{symbol}` cannot {rest}"),
        None if op == "Load" => "this has no fixed size, so it cannot be copied".into(),
        None if rest.starts_with("make") => format!("cannot {rest}"),
        None => format!("`{}` cannot {rest}", callee.unwrap_or(op)),
    };
    error
}
