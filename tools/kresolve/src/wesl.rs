//! WESL: each `-D` is a flag, a value for `constants::NAME`, the setting of an override, or several of those.

use std::path::PathBuf;

use kiln_filter::Wesl;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Module, Report, Sources};
use kiln_syntax::suggest;
use kiln_wgsl::Root;

use crate::{Define, Library, Options, SetOverride, define};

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
        wesl: &Wesl,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<ResolvedWesl, Failed> {
        let library = self.after(wesl);
        library.check_paths(report)?;
        let earlier: Result<Vec<Define>, _> = wesl.defines.iter().map(|text| text.parse()).collect();
        let earlier = earlier
            .map_err(|flaw| report.fail_with(Diagnostic::error(E0403, format!("in a `-D`, {flaw}"))))?;
        let defines = [&earlier, defines].concat();
        let options = kiln_wgsl::Options {
            strict: wesl.strict,
            modules: library.flags,
            defines: defines.iter().map(|define| (define.name.clone(), define.expression().into())).collect(),
        };
        let kiln_wgsl::Resolved { mut module, dependencies, unmentioned } =
            parse(wesl, report)?.resolve(&options, report)?;

        let (settings, others): (Vec<_>, Vec<_>) =
            defines.into_iter().partition(|define| !module.find_overrides(&define.name).is_empty());
        let set_overrides =
            define(&mut module, &Options { defines: settings, ..Options::default() }, report)?;
        self.warn_of_unused(
            wesl,
            unmentioned.iter().filter(|&name| others.iter().any(|it| it.name == *name)),
            report,
        );
        Ok(ResolvedWesl { module, dependencies, set_overrides })
    }

    /// The names that `-D` may set in this program, sorted.
    pub fn wesl_option_names(&self, wesl: &Wesl) -> Vec<String> {
        let root = parse(wesl, &mut Report::default());
        root.into_iter().flat_map(|root| root.option_names(&self.after(wesl).flags)).collect()
    }

    /// Only a warning, since a build often gives one set of flags to all its shaders. A name that these flags have
    /// no use for may have one under others.
    fn warn_of_unused<'n>(&self, wesl: &Wesl, names: impl Iterator<Item = &'n String>, report: &mut Report) {
        let known = std::cell::LazyCell::new(|| self.wesl_option_names(wesl));
        for name in names.filter(|name| !known.contains(name)) {
            let message = format!(
                "`-D {name}` has no effect: neither `{}` nor its imports use that name",
                wesl.source.path
            );
            let warning =
                suggest(Diagnostic::warning(W0434, message), name, known.iter().map(String::as_str));
            report.add(&Sources::default(), warning);
        }
    }

    fn after(&self, wesl: &Wesl) -> Library {
        Library::new(&[&wesl.modules[..], &self.flags].concat())
    }
}

fn parse(wesl: &Wesl, report: &mut Report) -> Result<Root, Failed> {
    Root::parse(&wesl.source.path, &wesl.source.text, report).map(Root::into_wesl)
}
