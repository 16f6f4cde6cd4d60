//! The judge of `bevy.py`, which shares no code with Kiln.
//!
//! `wesl-reference FILE.wesl -o LINKED.wgsl [-M [NAME=]DIR].. [-D NAME=VALUE]..` links with the crate `wesl`,
//! and has naga validate the result. `wesl-reference FILE.wgsl` only validates. Both print the interface that
//! naga read, as JSON. The first adds the `sources` that it linked.

use std::borrow::Cow;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use naga::valid::{Capabilities, ValidationFlags, Validator};
use serde_json::{Value, json};
use wesl::error::ResolveError;
use wesl::syntax::{ModulePath, PathOrigin};
use wesl::{CompileOptions, Resolver};

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Packages {
    folders: Vec<(PathOrigin, PathBuf)>,
    /// The source of the package `constants`.
    constants: String,
}

impl Packages {
    fn module_of(&self, file: &Path) -> Option<ModulePath> {
        self.folders.iter().find_map(|(origin, folder)| {
            let inside = file.strip_prefix(folder).ok()?.with_extension("");
            let components = inside.iter().map(|part| part.to_string_lossy().into_owned()).collect();
            Some(ModulePath::new(origin.clone(), components))
        })
    }

    fn file_of(&self, module: &ModulePath) -> Option<PathBuf> {
        let (_, folder) = self.folders.iter().find(|(origin, _)| *origin == module.origin)?;
        Some(folder.join(module.components.join("/")).with_extension("wesl"))
    }
}

impl Resolver for Packages {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        if path.origin == PathOrigin::Package("constants".into()) && path.components.is_empty() {
            return Ok(Cow::Borrowed(&self.constants));
        }
        self.file_of(path)
            .and_then(|file| fs::read_to_string(file).ok())
            .map(Cow::Owned)
            .ok_or_else(|| ResolveError::ModuleNotFound(path.clone(), "no such file".into()))
    }

    /// The crate names a package `a/b` when `a` imports it. Here there is one `b`, whoever asks.
    fn canonical_path(&self, path: &ModulePath) -> ModulePath {
        let mut path = path.clone();
        if let PathOrigin::Package(name) = &mut path.origin
            && let Some((_, last)) = name.rsplit_once('/')
        {
            *name = last.to_owned();
        }
        path
    }
}

fn interface(wgsl: &str) -> Fallible<Value> {
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))?;
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&module)
        .map_err(|error| error.emit_to_string(wgsl))?;
    let entry_points = module.entry_points.iter().map(|entry| {
        json!({
            "name": entry.name,
            "stage": entry.stage,
            "workgroup_size": entry.workgroup_size,
            "arguments": entry.function.arguments,
            "result": entry.function.result,
        })
    });
    Ok(json!({
        "types": module.types,
        "globals": module.global_variables,
        "entry_points": entry_points.collect::<Value>(),
    }))
}

fn run() -> Fallible<Value> {
    let mut arguments = env::args().skip(1);
    let file = PathBuf::from(arguments.next().ok_or("no file is given")?);
    if file.extension().is_some_and(|extension| extension == "wgsl") {
        return interface(&fs::read_to_string(file)?);
    }

    // Bevy's shaders are older than `public`, and import unmarked items from other packages.
    let mut options = CompileOptions { visibility: false, ..CompileOptions::default() };
    let mut packages = Packages::default();
    let mut output = None;
    while let Some(flag) = arguments.next() {
        let value = arguments.next().ok_or_else(|| format!("`{flag}` needs a value"))?;
        match (flag.as_str(), value.split_once('=')) {
            ("-o", _) => output = Some(value),
            ("-M", None) => packages.folders.push((PathOrigin::Absolute, value.into())),
            ("-M", Some((name, folder))) => {
                packages.folders.push((PathOrigin::Package(name.into()), folder.into()));
            }
            ("-D", Some((name, value))) => {
                options.features.set(name, value != "false");
                packages.constants += &format!("const {name} = {value};\n");
            }
            _ => return Err(format!("`{flag} {value}` is not understood").into()),
        }
    }

    let root = packages.module_of(&file).ok_or("no `-M` folder holds the file")?;
    let linked = wesl::compile(&root, &options, &packages).map_err(|error| error.to_string())?;
    let wgsl = linked.to_string();
    fs::write(output.ok_or("no `-o` is given")?, &wgsl)?;
    let mut interface = interface(&wgsl)?;
    let sources: Vec<_> = linked.modules.iter().filter_map(|module| packages.file_of(&module.path)).collect();
    interface["sources"] = json!(sources);
    Ok(interface)
}

fn main() -> ExitCode {
    match run() {
        Ok(interface) => {
            println!("{interface}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
