//! What a host provides, and keeps from one compilation to the next.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use elsa::sync::FrozenMap;
use indexmap::IndexMap;
use kiln_filter::{Location, Search, Store, normalize};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span};
use kiln_wgsl::Trees;

use super::file::ParsedFile;
use super::index::Roots;
use super::{BuiltIn, Origin};

/// What a loader is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request<'a> {
    /// The NZSL module of this name, such as `Engine.Lighting`: its text, or what `kparse` saved of it.
    Module(&'a str),
    /// The WESL module or the GLSL header at this path, such as `noise/perlin.wesl`. It is relative, has no
    /// `..`, and its separator is `/`.
    File(&'a str),
}

/// Gives the bytes, `None` if it has no such thing, or the reason why it cannot.
pub type Loader = dyn Fn(Request) -> Result<Option<Vec<u8>>, String> + Send + Sync;

/// Where a host has its modules and headers. Sources override paths, and of each the later overrides the earlier.
#[derive(Clone, Default)]
pub struct Provisions {
    pub paths: Vec<PathBuf>,
    sources: IndexMap<PathBuf, Arc<[u8]>>,
    /// For what nothing else has.
    pub loader: Option<Arc<Loader>>,
}

/// [`Provisions`], and all that has been read and parsed of them.
pub struct Provided {
    pub(super) roots: Roots,
    pub(super) built_in: BuiltIn,
    pub(crate) trees: Arc<Trees>,
    memory: Store,
    /// For the languages that find files by their paths.
    folders: Vec<Location>,
    loader: Option<Arc<Loader>>,
    loaded: FrozenMap<String, Box<ParsedFile>>,
}

impl Provisions {
    /// Replaces any source of this name.
    pub fn add_source(&mut self, name: &str, bytes: Arc<[u8]>) {
        let path = normalize(name.as_ref());
        self.sources.shift_remove(&path);
        self.sources.insert(path, bytes);
    }

    pub fn source_names(&self) -> impl Iterator<Item = &Path> {
        self.sources.keys().map(PathBuf::as_path)
    }
}

impl Provided {
    pub fn new(Provisions { paths, sources, loader }: &Provisions) -> Provided {
        let snapshot = Store::Snapshot(Arc::default());
        let memory = Store::Memory(Arc::new(sources.clone().into_iter().collect()));
        let on_disk = || paths.iter().map(|path| snapshot.at(path));
        let callback = loader.clone().map(|loader| {
            let read = move |path: &Path| {
                let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
                loader(Request::File(&path)).map_err(io::Error::other)
            };
            Store::Callback(Arc::new(read), Arc::default()).at("")
        });
        Provided {
            roots: Roots::new(on_disk().chain(sources.keys().map(|name| memory.at(name)))),
            built_in: BuiltIn::default(),
            trees: Arc::default(),
            folders: callback.into_iter().chain(on_disk()).chain([memory.at("")]).collect(),
            memory,
            loader: loader.clone(),
            loaded: FrozenMap::new(),
        }
    }

    pub(super) fn has_loader(&self) -> bool {
        self.loader.is_some()
    }

    pub(super) fn search(&self, origin: Origin) -> Search {
        let home = if origin == Origin::Memory { self.memory.clone() } else { Store::Disk };
        Search { home, roots: self.folders.clone() }
    }

    pub(super) fn find(&self, name: &str) -> Option<Result<&ParsedFile, Diagnostic>> {
        self.roots.find(name).or_else(|| self.load(name).transpose())
    }

    /// No lock is held while the loader runs, since it may take the host's locks. So two threads may both ask for
    /// a module, and then both get the first's answer.
    fn load(&self, name: &str) -> Result<Option<&ParsedFile>, Diagnostic> {
        let Some(loader) = &self.loader else { return Ok(None) };
        if let Some(file) = self.loaded.get(name) {
            return Ok(Some(file));
        }
        let bytes = loader(Request::Module(name))
            .map_err(|cause| error!(E0211, Span::NONE, "cannot load module `{name}`: {cause}"))?;
        let Some(bytes) = bytes else { return Ok(None) };
        let file = ParsedFile::of_bytes(name, &bytes)?;
        if let Some(other) = file.declared_name().filter(|&declared| declared != name) {
            let given = if other.is_empty() { "one without a name".into() } else { format!("`{other}`") };
            return Err(error!(
                E0211,
                Span::NONE,
                "the loader was asked for module `{name}`, but gave {given}"
            ));
        }
        Ok(Some(self.loaded.insert(name.into(), Box::new(file))))
    }
}
