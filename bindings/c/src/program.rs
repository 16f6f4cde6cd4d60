//! `kiln_program`.

use kiln::{Compiler, Program};

use crate::arguments::{Text, array, required};
use crate::call::{Out, Status, free, make};
use crate::messages::Messages;

#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_parse_source(
    compiler: Option<&Compiler>,
    name: Text,
    bytes: *const u8,
    size: usize,
    program: Out<Program>,
    messages: Out<Messages>,
) -> Status {
    make(("program", program), messages, || {
        // SAFETY: `kiln.h` has `bytes` hold `size` of them.
        let bytes = unsafe { array("bytes", bytes, size) }?;
        Ok((required("compiler", compiler)?.parse_source(name.read("name")?, bytes)?, None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_parse_file(
    compiler: Option<&Compiler>,
    path: Text,
    program: Out<Program>,
    messages: Out<Messages>,
) -> Status {
    make(("program", program), messages, || {
        Ok((required("compiler", compiler)?.parse(path.read("path")?)?, None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_program_free(program: Option<Box<Program>>) {
    free(program);
}
