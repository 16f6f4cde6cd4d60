//! Building, and `kiln_output`.

use std::ffi::{CString, c_char};
use std::sync::OnceLock;

use kiln::{Compiler, DeferredReflection, Emit, Program};

use crate::arguments::{array, required};
use crate::call::{Failure, Out, Status, free, make};
use crate::messages::Messages;
use crate::strings::c_string;

/// In the order of `kiln_emit`.
const EMITS: [Emit; 11] = [
    Emit::Spirv,
    Emit::Wgsl,
    Emit::Ptx,
    Emit::Msl,
    Emit::Hlsl,
    Emit::Glsl,
    Emit::Json,
    Emit::Rust,
    Emit::C,
    Emit::Ir,
    Emit::BinaryIr,
];

struct Output {
    /// Words, for their alignment. At least one zero byte follows the code.
    code: Vec<u32>,
    size: usize,
    reflection: DeferredReflection,
    json: OnceLock<CString>,
    dependencies: Vec<CString>,
}

fn build(
    compiler: Option<&Compiler>,
    programs: &[Program],
    emit: i32,
) -> Result<(Output, Option<Messages>), Failure> {
    let known = usize::try_from(emit).ok().and_then(|index| EMITS.get(index));
    let &emit =
        known.ok_or_else(|| Failure::of_argument(Status::OutOfRange, format!("{emit} is no `kiln_emit`")))?;
    let (built, reflection) = required("compiler", compiler)?.build_deferred(programs, emit)?;

    let (words, rest) = built.code.as_chunks();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    let mut code = Vec::with_capacity(words.len() + 1);
    code.extend(words.iter().map(|&word| u32::from_ne_bytes(word)));
    code.push(u32::from_ne_bytes(last));
    let output = Output {
        code,
        size: built.code.len(),
        reflection,
        json: OnceLock::new(),
        dependencies: built.dependencies.iter().map(|path| c_string(path.display().to_string())).collect(),
    };
    let warnings = (!built.diagnostics.is_empty()).then(|| Messages::new(built.warnings, &built.diagnostics));
    Ok((output, warnings))
}

#[unsafe(no_mangle)]
extern "C" fn kiln_build(
    compiler: Option<&Compiler>,
    program: Option<&Program>,
    emit: i32,
    output: Out<Output>,
    messages: Out<Messages>,
) -> Status {
    make(("output", output), messages, || {
        build(compiler, std::slice::from_ref(required("program", program)?), emit)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_build_linked(
    compiler: Option<&Compiler>,
    programs: *const Option<&Program>,
    count: usize,
    emit: i32,
    output: Out<Output>,
    messages: Out<Messages>,
) -> Status {
    make(("output", output), messages, || {
        // SAFETY: `kiln.h` has `programs` hold `count` handles.
        let programs = unsafe { array("programs", programs, count) }?.iter().enumerate();
        let programs =
            programs.map(|(index, program)| required(&format!("programs[{index}]"), program.cloned()));
        build(compiler, &programs.collect::<Result<Vec<_>, _>>()?, emit)
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_output_code(output: Option<&Output>) -> *const u32 {
    output.map_or(&[0][..], |output| &output.code).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn kiln_output_size(output: Option<&Output>) -> usize {
    output.map_or(0, |output| output.size)
}

#[unsafe(no_mangle)]
extern "C" fn kiln_output_reflection(output: Option<&Output>) -> *const c_char {
    let json =
        kiln::guarded(|_| Ok(output.map(|it| it.json.get_or_init(|| c_string(it.reflection.to_json())))));
    json.ok().and_then(|(json, _)| json).map_or(c"", CString::as_c_str).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn kiln_output_dependency_count(output: Option<&Output>) -> usize {
    output.map_or(0, |output| output.dependencies.len())
}

#[unsafe(no_mangle)]
extern "C" fn kiln_output_dependency(output: Option<&Output>, index: usize) -> *const c_char {
    output.and_then(|output| output.dependencies.get(index)).map_or(std::ptr::null(), |path| path.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn kiln_output_free(output: Option<Box<Output>>) {
    free(output);
}
