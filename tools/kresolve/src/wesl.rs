//! WESL: each `-D` is a flag, a value for `constants::NAME`, the setting of an override, or several of those.

use std::path::PathBuf;
use std::sync::OnceLock;

use kiln_filter::Wesl;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Module, Report, Sources};
use kiln_syntax::suggest;
use kiln_wgsl::{OptionNames, Root};

use crate::{Define, Library, Options, Origin, SetOverride, define};

/// The file at which a WESL program starts. It is parsed once, however often it is resolved.
pub struct WeslFile {
    pub wesl: Wesl,
    origin: Origin,
    root: OnceLock<Root>,
}

impl WeslFile {
    pub fn new(wesl: Wesl, origin: Origin) -> WeslFile {
        WeslFile { wesl, origin, root: OnceLock::new() }
    }

    fn root(&self, report: &mut Report) -> Result<Root, Failed> {
        if let Some(root) = self.root.get() {
            return Ok(root.clone());
        }
        let root = Root::parse(&self.wesl.source.path, &self.wesl.source.text, report)?;
        Ok(self.root.get_or_init(|| root.into_wesl()).clone())
    }
}

pub struct ResolvedWesl {
    pub module: Module,
    /// The files of the imported modules.
    pub dependencies: Vec<PathBuf>,
    pub set_overrides: Vec<SetOverride>,
}

impl Library {
    /// The flags that `wesl` brings count as if they stood before this library's and before `defines`.
    pub fn resolve_wesl(
        &self,
        file: &WeslFile,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<ResolvedWesl, Failed> {
        let wesl = &file.wesl;
        Library::new(&wesl.modules, None).check_paths(report)?;
        self.check_paths(report)?;
        let earlier: Result<Vec<Define>, _> = wesl.defines.iter().map(|text| text.parse()).collect();
        let earlier = earlier
            .map_err(|flaw| report.fail_with(Diagnostic::error(E0403, format!("in a `-D`, {flaw}"))))?;
        let defines = [&earlier, defines].concat();
        let options = kiln_wgsl::Options {
            defines: defines.iter().map(|define| (define.name.clone(), define.expression().into())).collect(),
            ..self.wesl_options(file)
        };
        let kiln_wgsl::Resolved { mut module, dependencies, unmentioned } =
            file.root(report)?.resolve(&options, report)?;

        let (settings, others): (Vec<_>, Vec<_>) =
            defines.into_iter().partition(|define| !module.find_overrides(&define.name).is_empty());
        let set_overrides =
            define(&mut module, &Options { defines: settings, ..Options::default() }, report)?;
        self.warn_of_unused(
            file,
            unmentioned.iter().filter(|&name| others.iter().any(|it| it.name == *name)),
            report,
        );
        Ok(ResolvedWesl { module, dependencies, set_overrides })
    }

    /// The names that `-D` may set in this program.
    pub fn wesl_option_names(&self, file: &WeslFile) -> OptionNames {
        let root = file.root(&mut Report::default());
        root.map(|root| root.option_names(&self.wesl_options(file))).unwrap_or_default()
    }

    /// Only a warning, since a build often gives one set of flags to all its shaders. A name that these flags have
    /// no use for may have one under others.
    fn warn_of_unused<'n>(
        &self,
        file: &WeslFile,
        names: impl Iterator<Item = &'n String>,
        report: &mut Report,
    ) {
        let known = std::cell::LazyCell::new(|| self.wesl_option_names(file).all());
        for name in names.filter(|name| !known.contains(*name)) {
            let message = format!(
                "`-D {name}` has no effect: neither `{}` nor its imports use that name",
                file.wesl.source.path
            );
            let warning =
                suggest(Diagnostic::warning(W0434, message), name, known.iter().map(String::as_str));
            report.add(&Sources::default(), warning);
        }
    }

    /// Without defines.
    fn wesl_options(&self, WeslFile { wesl, origin, .. }: &WeslFile) -> kiln_wgsl::Options {
        kiln_wgsl::Options {
            strict: wesl.strict,
            modules: [&wesl.modules[..], &self.flags].concat(),
            search: self.search(*origin),
            trees: self.provided.as_ref().map(|provided| provided.trees.clone()).unwrap_or_default(),
            defines: kiln_wgsl::Defines::new(),
        }
    }
}
