//! `kiln_library`, and its loader.

use std::ffi::{CString, c_char, c_void};
use std::io;

use kiln::{Library, Request};

use crate::arguments::{Text, array, required};
use crate::call::{Failure, Status, call, free};

type Load = unsafe extern "C" fn(*mut c_void, i32, *const c_char, &mut Answer);
type Release = unsafe extern "C" fn(*mut c_void);

struct Answer(io::Result<Option<Vec<u8>>>);

struct Loader {
    load: Load,
    user_data: *mut c_void,
    release: Option<Release>,
}

// SAFETY: `kiln.h` says that `release` runs on whichever thread frees the last handle.
unsafe impl Send for Loader {}
// SAFETY: `kiln.h` says that a loader runs on any thread that compiles, and on several at once.
unsafe impl Sync for Loader {}

impl Loader {
    fn ask(&self, request: Request) -> io::Result<Option<Vec<u8>>> {
        let (kind, name) = match request {
            Request::Module(name) => (0, name),
            Request::File(path) => (1, path),
            _ => return Ok(None),
        };
        let (name, mut answer) = (CString::new(name)?, Answer(Ok(None)));
        // SAFETY: the host gave the function and its data together, and has not been told to release them.
        unsafe { (self.load)(self.user_data, kind, name.as_ptr(), &mut answer) };
        answer.0
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the host gave the function and its data together, and this is their last use.
            unsafe { release(self.user_data) };
        }
    }
}

fn change(library: &mut Library, with: impl FnOnce(Library) -> Library) {
    *library = with(std::mem::take(library));
}

#[unsafe(no_mangle)]
extern "C" fn kiln_library_new() -> Box<Library> {
    Box::default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_library_add_source(
    library: Option<&mut Library>,
    name: Text,
    bytes: *const u8,
    size: usize,
) -> Status {
    call(None, || {
        // SAFETY: `kiln.h` has `bytes` hold `size` of them.
        let (name, bytes) = (name.read("name")?, unsafe { array("bytes", bytes, size) }?);
        change(required("library", library)?, |library| library.source(name, bytes));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_library_add_path(library: Option<&mut Library>, path: Text) -> Status {
    call(None, || {
        let path = path.read("path")?;
        change(required("library", library)?, |library| library.path(path));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_library_set_loader(
    library: Option<&mut Library>,
    load: Option<Load>,
    user_data: *mut c_void,
    release: Option<Release>,
) -> Status {
    call(None, || {
        let library = required("library", library)?;
        let loader = Loader { load: required("loader", load)?, user_data, release };
        change(library, |library| library.loader(move |request| loader.ask(request)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kiln_answer_give(answer: Option<&mut Answer>, bytes: *const u8, size: usize) -> Status {
    // SAFETY: `kiln.h` has `bytes` hold `size` of them.
    reply(answer, || Ok(Ok(unsafe { array("bytes", bytes, size) }?.to_vec())))
}

#[unsafe(no_mangle)]
extern "C" fn kiln_answer_fail(answer: Option<&mut Answer>, reason: Text) -> Status {
    reply(answer, || Ok(Err(io::Error::other(reason.read("reason")?))))
}

/// An answer that is malformed fails the compilation too, where to have none would read as "no such thing".
fn reply(answer: Option<&mut Answer>, read: impl FnOnce() -> Result<io::Result<Vec<u8>>, Failure>) -> Status {
    call(None, || {
        let answer = required("answer", answer)?;
        answer.0 = Err(io::Error::other("the loader's answer is malformed"));
        answer.0 = read()?.map(Some);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kiln_library_free(library: Option<Box<Library>>) {
    free(library);
}
