//! Where a module's file is: `package::a::b` is `a/b.wesl`, or `a/b.wgsl`, under the folder of its package.

use std::path::{Path, PathBuf};

use kiln_filter::{Location, Search, Store};
use kiln_ir::{Arena, Name};

use super::files::CONSTANTS;

kiln_ir::id!(
    /// One of [`Packages`].
    PackageId
);

const EXTENSIONS: [&str; 2] = ["wesl", "wgsl"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModulePath {
    pub package: PackageId,
    pub segments: Vec<Name>,
}

pub struct Packages {
    all: Arena<PackageId, Package>,
    /// The `-M` that have no name and then the host's folders, the last first. What they hold are packages too.
    searched: Vec<Location>,
}

struct Package {
    name: Option<Name>,
    /// The first that has a module wins.
    folders: Vec<Location>,
    /// No `-M` has said where it starts, so `super::` may leave its folder.
    is_guessed: bool,
}

/// The name and the folder of `-M NAME=DIR`.
pub fn named_package(flag: &Path) -> Option<(&str, &Path)> {
    let (name, folder) = flag.to_str()?.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(unicode_ident::is_xid_continue);
    (is_name && !flag.exists()).then(|| (name, Path::new(folder)))
}

impl Packages {
    /// The packages that these `-M` and the host give, and the module that the file `root` is among them.
    pub fn new(flags: &[PathBuf], search: &Search, root: &Location) -> (Packages, ModulePath) {
        let mut packages = Packages { all: Arena::default(), searched: Vec::new() };
        for place in search.roots.iter().cloned().chain(flags.iter().map(|flag| Store::Disk.at(flag))).rev() {
            match place.on_disk().and_then(named_package) {
                Some((name, folder)) => packages.add_folder(name, place.store.at(folder)),
                None if place.is_file() => packages
                    .add_folder(&place.path.file_stem().unwrap_or_default().to_string_lossy(), place.clone()),
                None => packages.searched.push(place),
            }
        }
        let home = packages.place(root, search);
        (packages, home)
    }

    pub fn named(&mut self, name: &str) -> Option<PackageId> {
        if self.find(name).is_none() {
            let exists = |base: &Location| {
                // A callback cannot say what it has, so it may have any package but the one that `-D` gives.
                base.is_callback() && name != CONSTANTS
                    || with_extensions(base).chain([base.clone()]).any(|place| place.exists())
            };
            let folder = self.searched.iter().map(|folder| folder.join(name)).find(exists)?;
            self.add_folder(name, folder);
        }
        self.find(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.values().filter_map(|package| package.name.as_deref())
    }

    /// `None` at the top of a package.
    pub fn parent(&self, mut module: ModulePath) -> Option<ModulePath> {
        if module.segments.pop_if(|last| last != "..").is_none() {
            self.all[module.package].is_guessed.then(|| module.segments.push("..".into()))?;
        }
        Some(module)
    }

    /// The files that may hold `module`, the best first.
    pub fn candidates(&self, module: &ModulePath) -> Vec<Location> {
        let Package { name, folders, .. } = &self.all[module.package];
        // The callback is asked for what the package's own folders lack.
        let callback = self.searched.iter().find(|folder| folder.is_callback());
        let callback = callback.filter(|_| !folders.iter().any(Location::is_callback));
        let last_resort = callback.zip(name.as_ref()).map(|(callback, name)| callback.join(name));
        let mut files = Vec::new();
        for folder in folders.iter().chain(&last_resort) {
            let base = module.segments.iter().fold(folder.clone(), |path, segment| path.join(segment));
            if module.segments.is_empty() && base.is_file() {
                files.push(base);
            } else if module.segments.is_empty() {
                files.extend(with_extensions(&base.join("package")).chain(with_extensions(&base)));
            } else {
                files.extend(with_extensions(&base));
            }
        }
        files
    }

    pub fn spell(&self, module: &ModulePath) -> String {
        let package = self.all[module.package].name.as_deref().unwrap_or("package");
        let segments = module.segments.iter().map(|segment| if segment == ".." { "super" } else { segment });
        std::iter::once(package).chain(segments).collect::<Vec<_>>().join("::")
    }

    fn find(&self, name: &str) -> Option<PackageId> {
        self.all.iter().find(|(_, package)| package.name.as_deref() == Some(name)).map(|(id, _)| id)
    }

    fn add_folder(&mut self, name: &str, folder: Location) {
        let new = Package { name: Some(name.into()), folders: Vec::new(), is_guessed: false };
        let package = self.find(name).unwrap_or_else(|| self.all.push(new));
        self.all[package].folders.push(folder);
    }

    /// The root belongs to the innermost `-M` that holds it. Without one, its own folder is its package.
    fn place(&mut self, root: &Location, search: &Search) -> ModulePath {
        let named =
            self.all.iter().flat_map(|(id, package)| package.folders.iter().map(move |it| (Some(id), it)));
        let folders = named.chain(self.searched.iter().map(|folder| (None, folder)));
        let holders = folders.filter_map(|(package, folder)| {
            Some((package, folder, segments_under(folder.on_disk()?, &root.path)?))
        });
        let (first, segments, is_guessed) = match holders.min_by_key(|(_, _, segments)| segments.len()) {
            Some((Some(package), _, segments)) => return ModulePath { package, segments },
            Some((None, folder, segments)) => (folder.clone(), segments, false),
            None => {
                let name = root.path.file_stem().unwrap_or_default().to_string_lossy();
                (root.parent(), vec![name.into()], true)
            }
        };
        let asked_beside = search.callback_beside(&first);
        let (asked, known): (Vec<_>, Vec<_>) = self.searched.iter().cloned().partition(Location::is_callback);
        let folders = std::iter::once(first).chain(known).chain(asked_beside).chain(asked).collect();
        ModulePath { package: self.all.push(Package { name: None, folders, is_guessed }), segments }
    }
}

fn with_extensions(base: &Location) -> impl Iterator<Item = Location> + use<> {
    EXTENSIONS.map(|extension| base.store.at(base.path.with_added_extension(extension))).into_iter()
}

/// The module path of `file` in the package at `folder`, if it lies there.
fn segments_under(folder: &Path, file: &Path) -> Option<Vec<Name>> {
    // The file itself may be a link to anywhere.
    let parent = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
    let inside = parent.strip_prefix(folder.canonicalize().ok()?).ok()?.join(file.file_stem()?);
    let is_top = inside == Path::new("package");
    Some(inside.iter().filter(|_| !is_top).map(|segment| segment.to_string_lossy().into()).collect())
}
