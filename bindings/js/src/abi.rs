//! What crosses the boundary: byte strings, in both directions.
//!
//! The host writes a request and its files, each into a buffer from [`kiln_input`], and calls [`kiln_run`]. The reply
//! comes back through calls of its own functions, which copy it. So the host never owns memory here.
//!
//! Only WebAssembly exports these functions: a native build has no host to link with, and serves the lints.

#![allow(unsafe_code)]

use std::cell::RefCell;

use crate::request;

// SAFETY: the host's functions have these signatures. They only read the bytes that they are shown, and write only to
// buffers from `kiln_input`.
#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Takes the next part of the reply.
    safe fn reply(start: *const u8, length: usize);
    /// Asks for a module or a file by name. The host answers with one input, or none if it has no such thing.
    safe fn load(is_module: bool, name: *const u8, length: usize);
    /// Takes the message of a panic. A trap follows, after which the host drops the instance.
    safe fn panicked(message: *const u8, length: usize);
}

thread_local! {
    static INPUTS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Adds an input, which the host must fill before it next calls or returns to this module.
// SAFETY: no other symbol has this name.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn kiln_input(length: usize) -> *mut u8 {
    INPUTS.with_borrow_mut(|inputs| inputs.push_mut(vec![0; length]).as_mut_ptr())
}

/// Answers the request in the first input, with two parts: JSON, and then the product.
// SAFETY: no other symbol has this name.
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub extern "C" fn kiln_run() {
    std::panic::set_hook(Box::new(|info| {
        let bug = kiln_ir::panic_as_bug(info.payload(), info.location());
        let text =
            bug.notes.iter().fold(bug.message.clone(), |text, note| format!("{text}; {}", note.message));
        panicked(text.as_ptr(), text.len());
    }));
    for part in request::answer(INPUTS.take()) {
        reply(part.as_ptr(), part.len());
    }
}

pub(crate) fn ask_loader(request: kiln::Request) -> Option<Vec<u8>> {
    match request {
        kiln::Request::Module(name) => load(true, name.as_ptr(), name.len()),
        kiln::Request::File(path) => load(false, path.as_ptr(), path.len()),
        _ => {}
    }
    INPUTS.take().pop()
}
