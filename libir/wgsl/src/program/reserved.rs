//! The words that nothing may be called.

use kiln_ir::Span;

use crate::errors::Result;

/// The standard's list.
#[rustfmt::skip]
fn is_reserved(name: &str) -> bool {
    matches!(name,
        "NULL" | "Self" | "abstract" | "active" | "alignas" | "alignof" | "as" | "asm" |
        "asm_fragment" | "async" | "attribute" | "auto" | "await" | "become" | "cast" | "catch" |
        "class" | "co_await" | "co_return" | "co_yield" | "coherent" | "column_major" | "common" |
        "compile" | "compile_fragment" | "concept" | "const_cast" | "consteval" | "constexpr" |
        "constinit" | "crate" | "debugger" | "decltype" | "delete" | "demote" | "demote_to_helper" |
        "do" | "dynamic_cast" | "enum" | "explicit" | "export" | "extends" | "extern" | "external" |
        "fallthrough" | "filter" | "final" | "finally" | "friend" | "from" | "fxgroup" | "get" |
        "goto" | "groupshared" | "highp" | "impl" | "implements" | "import" | "inline" |
        "instanceof" | "interface" | "layout" | "lowp" | "macro" | "macro_rules" | "match" |
        "mediump" | "meta" | "mod" | "module" | "move" | "mut" | "mutable" | "namespace" | "new" |
        "nil" | "noexcept" | "noinline" | "nointerpolation" | "non_coherent" | "noncoherent" |
        "noperspective" | "null" | "nullptr" | "of" | "operator" | "package" | "packoffset" |
        "partition" | "pass" | "patch" | "pixelfragment" | "precise" | "precision" | "premerge" |
        "priv" | "protected" | "pub" | "public" | "readonly" | "ref" | "regardless" | "register" |
        "reinterpret_cast" | "require" | "resource" | "restrict" | "self" | "set" | "shared" |
        "sizeof" | "smooth" | "snorm" | "static" | "static_assert" | "static_cast" | "std" |
        "subroutine" | "super" | "target" | "template" | "this" | "thread_local" | "throw" | "trait" |
        "try" | "type" | "typedef" | "typeid" | "typename" | "typeof" | "union" | "unless" | "unorm" |
        "unsafe" | "unsized" | "use" | "using" | "varying" | "virtual" | "volatile" | "wgsl" |
        "where" | "with" | "writeonly" | "yield"
    )
}

pub fn check_name(name: &str, span: Span) -> Result<()> {
    if name.starts_with("__") {
        fail!(INVALID, span, "a name cannot start with two underscores");
    }
    if is_reserved(name) {
        fail!(INVALID, span, "`{name}` is a reserved word, so it cannot be a name");
    }
    Ok(())
}
