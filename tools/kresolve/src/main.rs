use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use kiln_filter::{DepfileFlags, Document, Input, IrOutput, Product};

/// Turns a syntax tree, or WESL, into a module: imports, options, types and bindings
///
/// A module passes through, with `-D` applied to its overrides.
#[derive(Parser)]
#[command(
    name = "kresolve",
    after_help = "Example:\n  kparse blur.nzsl | kresolve -M lib -D Radius=4 | kopt | kgen-spirv -o blur.spv"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kresolve::Options,
    #[command(flatten)]
    depfile: DepfileFlags,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|Cli { input, options, depfile, output }, report| {
        let target = options.dep_target.as_deref().map(Path::new).or(output.output.path.as_deref());
        if options.depfile.is_some() && target.is_none() {
            clap::Error::raw(
                ErrorKind::MissingRequiredArgument,
                "`--depfile` needs `--dep-target` or `-o`, to name its target\n",
            )
            .exit();
        }
        let (document, encoding) = input.read_document(report)?;
        let (module, files) = match document {
            Document::Tree(tree) => {
                let library = kresolve::Library::new(&options.modules, None);
                let resolved = library.resolve(&tree, &options.defines, report)?;
                let outputs: Vec<&Path> = target.into_iter().chain(options.depfile.as_deref()).collect();
                let rivals = library.rivals_of(&resolved.dependencies, &outputs);
                (resolved.module, [files_of(&tree.sources), resolved.dependencies, rivals].concat())
            }
            Document::Wesl(wesl) => {
                let library = kresolve::Library::new(&options.modules, None);
                let file = kresolve::WeslFile::new(wesl, kresolve::Origin::Disk);
                let resolved = library.resolve_wesl(&file, &options.defines, report)?;
                let files = files_of(&resolved.module.sources);
                (resolved.module, files)
            }
            Document::Module(mut module) => {
                kresolve::define(&mut module, &options, report)?;
                let files = files_of(&module.sources);
                (module, files)
            }
        };
        let bytes = output.encode(Document::Module(module), encoding, report)?;
        let rule = options
            .depfile
            .as_deref()
            .zip(target.map(|target| kresolve::depfile(target, &files, depfile.format)));
        let rule = rule.as_ref().map(|(path, rule)| Product::new(Some(path), rule));
        output.output.write(&bytes, rule.as_slice(), report)
    })
}

/// Those of `sources` that are files, and not stdin or the built-in library.
fn files_of(sources: &kiln_ir::Sources) -> Vec<PathBuf> {
    sources.iter().map(|source| PathBuf::from(&*source.path)).filter(|path| path.is_file()).collect()
}
