//! `kiln_options`.

use std::ffi::c_char;

use kiln::{Compiler, OptionKind, Program};

use crate::arguments::required;
use crate::call::{Out, Status, make};
use crate::messages::Messages;
use crate::strings::Strings;

struct Options {
    options: Vec<ShaderOption>,
    /// What `options` point into.
    _storage: (Strings, Vec<Vec<*const c_char>>),
}

#[repr(C)]
struct ShaderOption {
    name: *const c_char,
    kind: i32,
    ty: *const c_char,
    default_value: *const c_char,
    variants: *const *const c_char,
    variant_count: usize,
}

impl Options {
    fn new(listed: Vec<kiln::ShaderOption>) -> Options {
        let (mut strings, mut variant_lists) = (Strings::default(), Vec::new());
        let mut options = Vec::new();
        for option in listed {
            let variants: Vec<_> = option.variants.into_iter().map(|variant| strings.add(variant)).collect();
            options.push(ShaderOption {
                name: strings.add(option.name),
                kind: number_of(option.kind),
                ty: strings.add_optional(option.ty),
                default_value: strings.add_optional(option.default.map(|value| value.to_string())),
                variants: variants.as_ptr(),
                variant_count: variants.len(),
            });
            variant_lists.push(variants);
        }
        Options { options, _storage: (strings, variant_lists) }
    }
}

fn number_of(kind: OptionKind) -> i32 {
    match kind {
        OptionKind::Override => 1,
        OptionKind::Flag => 2,
        OptionKind::Constant => 3,
        OptionKind::Macro => 4,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn kiln_list_options(
    compiler: Option<&Compiler>,
    program: Option<&Program>,
    options: Out<Options>,
    messages: Out<Messages>,
) -> Status {
    make(("options", options), messages, || {
        let listed = required("compiler", compiler)?.options_of(required("program", program)?)?;
        Ok((Options::new(listed), None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_options_count(options: Option<&Options>) -> usize {
    options.map_or(0, |options| options.options.len())
}

#[unsafe(no_mangle)]
extern "C" fn kiln_options_get(options: Option<&Options>, index: usize) -> Option<&ShaderOption> {
    options?.options.get(index)
}

#[unsafe(no_mangle)]
extern "C" fn kiln_options_free(_: Option<Box<Options>>) {}
