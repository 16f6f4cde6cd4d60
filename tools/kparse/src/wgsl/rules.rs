//! WGSL's rules on declarations that neither naga's parser nor the IR's verifier keeps.

use kiln_ir::{Length, Module, Span, Stage};
use naga::{AddressSpace, Binding, BuiltIn, Interpolation, Sampling, ScalarKind, StorageAccess, TypeInner};

use super::declarations::name_of;
use super::entry::Field;
use super::{Reader, invalid};
use crate::build::Result;

/// What a type is or holds that keeps it from being a plain value.
#[derive(Clone, Copy, Default)]
struct Holds {
    atomic: bool,
    handle: bool,
    runtime_array: bool,
    override_array: bool,
}

impl Holds {
    fn and(self, other: Holds) -> Holds {
        Holds {
            atomic: self.atomic || other.atomic,
            handle: self.handle || other.handle,
            runtime_array: self.runtime_array || other.runtime_array,
            override_array: self.override_array || other.override_array,
        }
    }

    fn describe(self) -> Option<&'static str> {
        let parts = [
            (self.atomic, "an atomic"),
            (self.handle, "a texture or a sampler"),
            (self.runtime_array, "an array without a length"),
            (self.override_array, "an array whose length is an override"),
        ];
        parts.into_iter().find(|&(is_held, _)| is_held).map(|(_, name)| name)
    }

    /// Fails if there is any such part.
    fn refuse(self, holder: &str, span: Span) -> Result<()> {
        self.describe().map_or(Ok(()), |part| Err(invalid(format!("{holder} cannot hold {part}"), span)))
    }
}

impl Reader<'_> {
    /// Checks types, variables and signatures, used or not.
    pub(super) fn check_declarations(&self, module: &Module) -> Result<()> {
        let (naga, holds) = (self.naga, self.check_types(module)?);
        for (handle, variable) in naga.global_variables.iter() {
            let span = self.spelling.span(naga.global_variables.get_span(handle));
            check_global(variable, holds[variable.ty.index()], span)?;
        }
        for (handle, function) in naga.functions.iter() {
            let span = self.header_span(module, handle);
            let arguments = function.arguments.iter().map(|argument| (argument.ty, &argument.binding));
            for (ty, binding) in arguments.chain(function.result.iter().map(|it| (it.ty, &it.binding))) {
                if binding.is_some() {
                    return Err(invalid("`@location` and `@builtin` are for entry points", span));
                }
                Holds { handle: false, ..holds[ty.index()] }.refuse("a parameter or a result", span)?;
            }
        }
        let entries = naga.entry_points.iter().map(|entry| &entry.function);
        for function in naga.functions.iter().map(|(_, function)| function).chain(entries) {
            for (handle, variable) in function.local_variables.iter() {
                let span = self.spelling.span(function.local_variables.get_span(handle));
                holds[variable.ty.index()].refuse("a local variable", span)?;
            }
        }
        Ok(())
    }

    /// Checks the inputs, or the outputs, of the entry point at `span`.
    pub(super) fn check_interface(&self, fields: &[Field], is_interpolated: bool, span: Span) -> Result<()> {
        let mut builtins = Vec::new();
        for &Field { name, ty, binding } in fields {
            let problem = match (binding, &self.naga.types[ty].inner) {
                (Binding::BuiltIn(builtin), _) if builtins.contains(&builtin) => "repeats a `@builtin`",
                (Binding::BuiltIn(builtin), _) => {
                    builtins.push(builtin);
                    continue;
                }
                (
                    &Binding::Location { interpolation, sampling, .. },
                    TypeInner::Scalar(scalar) | TypeInner::Vector { scalar, .. },
                ) => {
                    let is_flat = interpolation == Some(Interpolation::Flat);
                    let is_integer = matches!(scalar.kind, ScalarKind::Sint | ScalarKind::Uint);
                    match sampling {
                        _ if !is_interpolated => continue,
                        _ if is_integer && !is_flat => "holds integers, so it needs `@interpolate(flat)`",
                        Some(Sampling::First | Sampling::Either) if !is_flat => {
                            "is sampled as `first` or `either`, so it must be `flat`"
                        }
                        Some(Sampling::Center | Sampling::Centroid | Sampling::Sample) if is_flat => {
                            "is `flat`, so it can only be sampled as `first` or `either`"
                        }
                        _ => continue,
                    }
                }
                _ => "has a `@location`, so it must be a scalar or a vector",
            };
            let what = if name.is_empty() { "the result".into() } else { format!("`{name}`") };
            return Err(invalid(format!("{what} {problem}"), span));
        }
        Ok(())
    }

    /// What each type holds. naga lists a type after its parts.
    fn check_types(&self, module: &Module) -> Result<Vec<Holds>> {
        let (mut all, plain) = (Vec::<Holds>::new(), Holds::default());
        for (handle, ty) in self.naga.types.iter() {
            let span = self.spelling.span(self.naga.types.get_span(handle));
            all.push(match ty.inner {
                TypeInner::Atomic(_) => Holds { atomic: true, ..plain },
                TypeInner::Image { .. } | TypeInner::Sampler { .. } | TypeInner::BindingArray { .. } => {
                    Holds { handle: true, ..plain }
                }
                TypeInner::Array { base, size, .. } => {
                    let length = self.length(module, size, span)?;
                    let override_array = matches!(length, Length::Override(_));
                    all[base.index()].and(Holds {
                        runtime_array: length == Length::Runtime,
                        override_array,
                        ..plain
                    })
                }
                TypeInner::Struct { ref members, .. } => {
                    let (last, others) =
                        members.split_last().ok_or_else(|| invalid("a struct needs a member", span))?;
                    let before = others.iter().fold(plain, |holds, member| holds.and(all[member.ty.index()]));
                    Holds { runtime_array: before.runtime_array, ..plain }
                        .refuse("a member that is not its struct's last", span)?;
                    let holds = before.and(all[last.ty.index()]);
                    Holds { atomic: false, runtime_array: false, ..holds }.refuse("a struct", span)?;
                    holds
                }
                _ => plain,
            });
        }
        Ok(all)
    }
}

pub(super) fn check_position(stage: Stage, outputs: &[Field], span: Span) -> Result<()> {
    let is_position = |field: &Field| matches!(field.binding, Binding::BuiltIn(BuiltIn::Position { .. }));
    if stage == Stage::Vertex && !outputs.iter().any(is_position) {
        return Err(invalid("a vertex stage must return a `@builtin(position)`", span));
    }
    Ok(())
}

fn check_global(variable: &naga::GlobalVariable, holds: Holds, span: Span) -> Result<()> {
    match variable.space {
        AddressSpace::Handle if !holds.handle => {
            Err(invalid(format!("`{}` needs an address space", name_of(&variable.name)), span)
                .help("write `var<private>`, `var<workgroup>`, `var<uniform>` or `var<storage>`"))
        }
        AddressSpace::Handle => Ok(()),
        AddressSpace::Storage { access } if !access.contains(StorageAccess::LOAD) => {
            Err(invalid("a buffer is `read` or `read_write`", span))
        }
        AddressSpace::Storage { .. } => {
            Holds { atomic: false, runtime_array: false, ..holds }.refuse("a storage buffer", span)
        }
        AddressSpace::WorkGroup => {
            Holds { atomic: false, override_array: false, ..holds }.refuse("workgroup memory", span)
        }
        AddressSpace::Uniform => holds.refuse("a uniform buffer", span),
        _ => holds.refuse("this address space", span),
    }
}
