//! What a define can set in a program.

use kiln_ir::{Failed, Module, OptionValue, Report, SourceOption};
use kresolve::Library;
use serde::Serialize;

use crate::{Compiler, Error, Input, Options, Program, guarded};

/// Something that [`Compiler::define`] can set.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ShaderOption {
    /// What to define.
    pub name: String,
    /// How the source declares it.
    pub kind: OptionKind,
    /// As NZSL spells it: `bool`, `u32`, `vec3[f32]`, or the name of an enum. `None` for a macro, for a WESL constant,
    /// and for an override that the present defines leave out of the program.
    #[serde(rename = "type")]
    pub ty: Option<String>,
    /// The names of the variants, if the type is an enum.
    pub variants: Vec<String>,
    /// The value that it has unless it is set.
    pub default: Option<OptionValue>,
}

/// How a source declares a [`ShaderOption`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OptionKind {
    /// NZSL's `option`.
    Option,
    /// WGSL's `override`, or a specialisation constant. One that is not defined is left for the pipeline to set.
    Override,
    /// A name that WESL's `@if` tests.
    Flag,
    /// WESL's `constants::NAME`.
    Constant,
    /// A name that a condition of GLSL's preprocessor tests.
    Macro,
}

impl Compiler {
    /// Lists what [`Compiler::define`] can set in `program` and in all that it imports. This makes no code.
    ///
    /// NZSL's options come in the order of their declarations, and need no values. A default that depends on another
    /// option follows this compiler's defines. Modules that declare one name with different types or defaults each have
    /// an entry, and a define sets them all.
    pub fn options_of(&self, program: &Program) -> Result<Vec<ShaderOption>, Error> {
        let list = |report: &mut Report| {
            let (options, library) = self.prepare(report)?;
            options.list(program.input(), &library, report)
        };
        guarded(list).map(|(listed, _)| listed)
    }
}

impl Options {
    fn list(
        &self,
        input: &Input,
        library: &Library,
        report: &mut Report,
    ) -> Result<Vec<ShaderOption>, Failed> {
        library.check_paths(report)?;
        if let Input::Tree(tree) = input {
            let declared = library.options(tree, &self.resolve.defines, report);
            return Ok(declared.into_iter().map(ShaderOption::of_nzsl).collect());
        }
        let names = self.option_names(input, library);
        let is_override = |name: &String| names.contains(&(name.clone(), OptionKind::Override));
        // Only the reader knows an override's type. To define one would take it out of the module.
        let module = names.iter().any(|(_, kind)| *kind == OptionKind::Override).then(|| {
            let mut defines = self.resolve.defines.clone();
            defines.retain(|define| {
                !is_override(&define.name) && kiln_ir::Override::id_in(&define.name).is_none()
            });
            self.resolve_inputs(vec![input.clone()], library, &defines, &mut Report::default()).ok()
        });
        let module = module.flatten().map(|loaded| loaded.module);
        Ok(names.into_iter().map(|(name, kind)| ShaderOption::new(name, kind, module.as_ref())).collect())
    }

    /// The names that a define can set in `input`, each once for each of its kinds.
    pub(crate) fn option_names(&self, input: &Input, library: &Library) -> Vec<(String, OptionKind)> {
        let mut all = Vec::new();
        let mut seen = std::collections::HashSet::new();
        let mut add = |names: Vec<String>, kind| {
            all.extend(names.into_iter().map(|name| (name, kind)).filter(|named| seen.insert(named.clone())));
        };
        match input {
            Input::Tree(tree) => add(library.option_names(tree), OptionKind::Option),
            Input::Wesl(file) => {
                let names = library.wesl_option_names(file);
                add(Vec::from_iter(names.flags), OptionKind::Flag);
                add(Vec::from_iter(names.constants), OptionKind::Constant);
                add(Vec::from_iter(names.overrides), OptionKind::Override);
            }
            Input::Module(module) => {
                add(
                    module.named_overrides().map(|(_, item)| item.name.to_string()).collect(),
                    OptionKind::Override,
                );
            }
            Input::Source(file, origin) => {
                let options = kparse::Options { search: library.search(*origin), ..self.parse.clone() };
                let names = kparse::option_names(&file.name, &file.bytes, &options);
                add(names.specialization_constants, OptionKind::Override);
                add(names.macros, OptionKind::Macro);
            }
        }
        all
    }
}

impl ShaderOption {
    fn of_nzsl(option: SourceOption) -> ShaderOption {
        ShaderOption {
            name: option.name.into(),
            kind: OptionKind::Option,
            ty: Some(option.ty.into()),
            variants: option.variants.into_iter().map(String::from).collect(),
            default: option.default,
        }
    }

    /// `module` has the program's overrides, if it could be read.
    fn new(name: String, kind: OptionKind, module: Option<&Module>) -> ShaderOption {
        let mut option = ShaderOption { name, kind, ty: None, variants: Vec::new(), default: None };
        if kind == OptionKind::Flag {
            option.ty = Some("bool".into());
            option.default = Some(OptionValue::Bool(false));
        }
        if let Some(module) = module.filter(|_| kind == OptionKind::Override)
            && let Some((id, item)) = module.named_overrides().find(|(_, item)| item.name == option.name)
            && let Some(scalar) = item.ty.as_scalar()
        {
            option.ty = Some(scalar.name().into());
            option.default = module.default_bits(id).map(|bits| OptionValue::of_scalar(scalar, bits));
        }
        option
    }
}
