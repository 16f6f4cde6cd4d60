//! The modules that a request brings.

use std::cell::RefCell;

use kiln::Library;

use crate::abi;

/// A name, and the bytes.
pub type File = (String, Vec<u8>);

thread_local! {
    /// A host that compiles variants gives the same modules each time, and so has them parsed once with no handle to free.
    static LATEST: RefCell<(Vec<File>, Library)> = RefCell::default();
}

pub fn library(modules: Vec<File>, has_loader: bool) -> Library {
    let of = |modules: &[File]| {
        modules.iter().fold(Library::new(), |library, (name, bytes)| library.source(name, bytes.clone()))
    };
    // A library keeps what its loader gave, and the next request's may answer otherwise.
    if has_loader {
        return of(&modules).loader(|request| Ok(abi::ask_loader(request)));
    }
    LATEST.with_borrow_mut(|(latest, library)| {
        if *latest != modules {
            *library = of(&modules);
            *latest = modules;
        }
        library.clone()
    })
}
