//! `kiln_compiler`.

use kiln::{Compiler, Library};

use crate::arguments::{Text, array, required};
use crate::call::{Failure, Out, Status, call, free};
use crate::messages::Messages;

/// Leaves `compiler` as it was if the setting is wrong.
fn change(compiler: Option<&mut Compiler>, with: impl FnOnce(Compiler) -> Compiler) -> Result<(), Failure> {
    let compiler = required("compiler", compiler)?;
    let changed = with(compiler.clone());
    changed.check()?;
    *compiler = changed;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn kiln_compiler_new() -> Box<Compiler> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn kiln_compiler_clone(compiler: Option<&Compiler>) -> Option<Box<Compiler>> {
    compiler.cloned().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn kiln_compiler_set_library(
    compiler: Option<&mut Compiler>,
    library: Option<&Library>,
) -> Status {
    call(None, || {
        let library = required("library", library)?;
        change(compiler, |compiler| compiler.library(library.clone()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_compiler_define(compiler: Option<&mut Compiler>, name: Text, value: Text) -> Status {
    call(None, || {
        let (name, value) = (name.read("name")?, value.read("value")?);
        let compiler = required("compiler", compiler)?;
        // Whether a define is well formed depends on nothing else, so this needs no copy to go back to.
        Compiler::new().define(name, value).check()?;
        *compiler = std::mem::take(compiler).define(name, value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_compiler_add_flags(
    compiler: Option<&mut Compiler>,
    flags: *const Text,
    count: usize,
    messages: Out<Messages>,
) -> Status {
    call(messages, || {
        // SAFETY: `kiln.h` has `flags` hold `count` strings.
        let flags = unsafe { array("flags", flags, count) }?;
        let words = flags.iter().enumerate().map(|(index, flag)| flag.read(&format!("flags[{index}]")));
        let words: Vec<&str> = words.collect::<Result<_, _>>()?;
        change(compiler, |compiler| compiler.flags(words))
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_compiler_free(compiler: Option<Box<Compiler>>) {
    free(compiler);
}
