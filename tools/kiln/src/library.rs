//! The modules and headers that a host provides.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use kresolve::{Provided, Provisions};

use crate::Request;
use crate::guard::DeepDrop;

/// What shaders may import and include: NZSL's modules, as text or as `kparse` saved them, WESL's modules, and GLSL's
/// headers.
///
/// Each is read and parsed when a compilation first needs it, and then kept. So a library does not see edits: for hot
/// reload make a new one, or use [`Compiler::modules`](crate::Compiler::modules). Clones share all that is kept, on
/// any number of threads, until one of them is added to.
///
/// Sources override paths, and of two sources or two paths the later overrides the earlier. The loader comes last.
#[derive(Clone, Default)]
pub struct Library(Arc<Shared>);

#[derive(Default)]
struct Shared {
    provisions: Provisions,
    /// From the first compilation on.
    provided: OnceLock<DeepDrop<Arc<Provided>>>,
}

impl Library {
    /// One that has only NZSL's built-in `Kiln.*` modules.
    pub fn new() -> Library {
        Library::default()
    }

    /// Adds a folder or a file, in any form that `-M` takes. A folder also serves GLSL's `#include`, as with `-I`.
    pub fn path(self, path: impl AsRef<Path>) -> Library {
        self.with(|provisions| provisions.paths.push(path.as_ref().into()))
    }

    /// Adds a file from memory, in place of any of that name.
    ///
    /// An NZSL module goes by its `module` line, and `name` is only for messages. For WESL and GLSL, `name` is a
    /// path: `noise/perlin.wesl` is the module `noise::perlin`, and `lib/common.h` is what `#include "lib/common.h"` finds.
    pub fn source(self, name: &str, bytes: impl Into<Vec<u8>>) -> Library {
        self.with(|provisions| provisions.add_source(name, bytes.into().into()))
    }

    /// Sets the callback for what nothing else has. It gives the bytes, or `None` if it has no such thing. Its error,
    /// or its panic, fails the compilation.
    ///
    /// It runs on the thread that compiles, with no lock held. Bytes that it has given are kept, and it is asked for
    /// them again only by a thread that was asking at the same time.
    pub fn loader(
        self,
        loader: impl Fn(Request) -> std::io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Library {
        let load = move |request: Request| match panic::catch_unwind(AssertUnwindSafe(|| loader(request))) {
            Ok(answer) => answer.map_err(|cause| cause.to_string()),
            // It is no bug of Kiln's.
            Err(payload) => Err(format!("the loader panicked: {}", kiln_ir::panic_message(&*payload))),
        };
        self.with(|provisions| provisions.loader = Some(Arc::new(load)))
    }

    fn with(self, change: impl FnOnce(&mut Provisions)) -> Library {
        let mut provisions = match Arc::try_unwrap(self.0) {
            Ok(only) => only.provisions,
            Err(shared) => shared.provisions.clone(),
        };
        change(&mut provisions);
        Library(Arc::new(Shared { provisions, provided: OnceLock::new() }))
    }

    pub(crate) fn provided(&self) -> Arc<Provided> {
        let start = || DeepDrop::new(Arc::new(Provided::new(&self.0.provisions)));
        Arc::clone(self.0.provided.get_or_init(start))
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let provisions = &self.0.provisions;
        f.debug_struct("Library")
            .field("paths", &provisions.paths)
            .field("sources", &provisions.source_names().collect::<Vec<_>>())
            .field("has_loader", &provisions.loader.is_some())
            .finish()
    }
}
