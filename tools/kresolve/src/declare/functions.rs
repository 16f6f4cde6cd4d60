//! Function headers.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{Convention, Effects, Flags, Inline, Space, Span};
use kiln_syntax::{Attribute, Expr, Field, Function, Mode, Site, check_attributes};
use rustc_hash::FxHashMap;

use super::{Entry, text, word};
use crate::names::{Role, already_declared};
use crate::resolver::{DeclId, ModuleId, Res, Resolver};
use crate::term::{Buffers, Term};
use crate::types::Ty;

pub struct FunctionDecl<'a> {
    pub syntax: &'a Function,
    pub module: ModuleId,
    pub is_exported: bool,
    /// What each instance starts from: all but its parameters, its result and its body.
    pub header: kiln_ir::Function,
    /// What its own instructions get; those of its callees do not.
    pub flags: Flags,
    /// `None` for a generic function, whose signature each use works out.
    pub signature: Option<Rc<Signature>>,
    pub entry: Option<Rc<Entry>>,
    /// What its `[derivative(..)]` names.
    pub derivative: Option<&'a Expr>,
    /// An earlier entry point of the same name, for another stage.
    pub namesake: Option<DeclId>,
}

pub struct Signature {
    pub params: Vec<Parameter>,
    pub result: Option<Ty>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub passing: Passing,
    pub ty: Ty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Value,
    /// `out` and `inout`: a pointer to a copy that the caller writes back.
    Copy,
    /// `ref`: a pointer into any space. The function gets an instance for each.
    Reference,
    /// A buffer, or an array of textures or samplers: a pointer into this space.
    Resource(Space),
}

impl<'a> Resolver<'a> {
    pub(super) fn function(
        &mut self,
        attributes: &'a [Attribute],
        syntax: &'a Function,
        role: Role<'a>,
    ) -> Res<()> {
        check_parameter_names(syntax)?;
        for param in &syntax.params {
            check_attributes(&param.attributes, Site::Parameter, self.frame.language)?;
        }
        let signature =
            syntax.generics.is_empty().then(|| self.signature(syntax).map(Rc::new)).transpose()?;
        let entry = self.entry(attributes, syntax, signature.as_deref())?.map(Rc::new);
        let (module, is_exported) = (self.frame.module, role == Role::Exported);
        let header = self.header(attributes, syntax, is_exported && entry.is_none())?;
        let flags = match (Attribute::find(attributes, "precise"), &syntax.body) {
            (None, _) => Flags::NONE,
            (Some(_), Some(_)) => Flags::PRECISE,
            (Some(Attribute(.., span)), None) => {
                fail!(E0261, *span, "`precise` is for a function with a body")
            }
        };
        let derivative = Attribute::find(attributes, "derivative").and_then(|attribute| attribute.1.first());
        if let Some(expr) = derivative.filter(|_| entry.is_some()) {
            let error = error!(E0263, expr.span(), "an entry point cannot have a custom derivative");
            return Err(error.help("move the code to a function, and give that the attribute").into());
        }
        let namesake = entry.as_ref().and_then(|entry| self.namesake(&syntax.name.0, entry));
        let id = self.functions.push(FunctionDecl {
            syntax,
            module,
            is_exported,
            header,
            flags,
            signature,
            entry,
            derivative,
            namesake,
        });
        if self.modules[module].is_root {
            self.wanted.push(id);
        }
        let earlier = namesake.and_then(|_| self.modules[module].symbols.remove(syntax.name.0.as_str()));
        let role = earlier.map(|earlier| earlier.role).filter(|&role| role == Role::Exported).unwrap_or(role);
        self.declare_item(&syntax.name, Ok(Term::Function(id, Vec::new())), role);
        Ok(())
    }

    /// Asks for an imported function, and for the exported entry points that share its name.
    pub(super) fn want_exported(&mut self, id: DeclId) {
        let FunctionDecl { namesake, is_exported, .. } = self.functions[id];
        namesake.into_iter().for_each(|earlier| self.want_exported(earlier));
        self.wanted.extend(is_exported.then_some(id));
    }

    pub fn signature(&mut self, syntax: &'a Function) -> Res<Signature> {
        let params = syntax.params.iter().map(|param| self.parameter(param)).collect::<Res<_>>()?;
        let result = syntax.result.as_ref().map(|expr| {
            let ty = self.ty(expr)?;
            self.check_value_type(ty, expr.span()).map(|()| ty)
        });
        Ok(Signature { params, result: result.transpose()? })
    }

    fn parameter(&mut self, param: &'a Field) -> Res<Parameter> {
        let span = param.ty.span();
        let (resource, ty) = match self.term(&param.ty)? {
            Term::Buffer(Buffers { is_array: true, .. }) => {
                fail!(E0260, span, "an array of buffers cannot be passed; pass one of them")
            }
            Term::Buffer(Buffers { space, ty, .. }) => (Some(space), ty),
            term => (None, self.as_type(term, span)?),
        };
        let is_handle_array = self.contents(ty).handles && !self.is_handle(ty);
        let passing = match (param.mode.unwrap_or(Mode::In), resource) {
            (Mode::In | Mode::Ref, Some(space)) => Passing::Resource(space),
            (_, Some(_)) => {
                fail!(E0260, span, "a buffer is passed as itself, so it is neither `out` nor `inout`")
            }
            (Mode::In, _) if is_handle_array => Passing::Resource(Space::Handle),
            (Mode::In, _) => Passing::Value,
            (Mode::Out | Mode::InOut, _) => Passing::Copy,
            (Mode::Ref, _) => Passing::Reference,
        };
        if passing == Passing::Copy || passing == Passing::Value && !self.is_handle(ty) {
            self.check_value_type(ty, span)?;
        }
        Ok(Parameter { passing, ty })
    }

    fn header(
        &self,
        attributes: &[Attribute],
        syntax: &Function,
        is_exported: bool,
    ) -> Res<kiln_ir::Function> {
        let kiln_syntax::Ident(name, span) = &syntax.name;
        let mut header =
            kiln_ir::Function { span: self.locate(*span), ..kiln_ir::Function::new(name.clone(), &[], None) };
        header.convention =
            if word(attributes, "callconv") == Some("c") { Convention::C } else { Convention::Kiln };
        header.effects = Attribute::find(attributes, "effects").map(effects).transpose()?;
        header.inline =
            Attribute::find(attributes, "inline").map_or(Inline::Auto, |attribute| match attribute.word() {
                Some("never") => Inline::Never,
                _ => Inline::Always,
            });
        let link_name = text(attributes, "link_name");
        let is_extern = syntax.body.is_none();
        let has_forms =
            !syntax.generics.is_empty() || syntax.params.iter().any(|param| param.mode == Some(Mode::Ref));
        if has_forms && (is_extern || link_name.is_some() || header.convention == Convention::C) {
            let error = error!(E0261, *span, "`{name}` is generic or takes a `ref`, so it cannot be linked");
            return Err(error
                .note("such a function has a form for each use, and a symbol names only one")
                .into());
        }
        if link_name.is_some() && !is_extern && !is_exported {
            fail!(
                E0261,
                *span,
                "`link_name` is for an `extern fn`, or an `[export]` function that is no entry point"
            );
        }
        if link_name.as_ref().is_some_and(|name| name.is_empty()) {
            fail!(E0261, *span, "the `link_name` of `{name}` is empty");
        }
        // What an imported module exports is for its importer, not for the linker.
        if is_extern || is_exported && !has_forms && self.modules[self.frame.module].is_root {
            header.link_name = link_name.or(Some(name.clone()));
        }
        Ok(header)
    }

    /// The entry point that has `name`, if no entry of that name has the stage of `entry`.
    fn namesake(&self, name: &str, entry: &Entry) -> Option<DeclId> {
        let symbol = self.symbol(name).filter(|symbol| !matches!(symbol.role, Role::Imported(..)))?;
        let Term::Function(last, _) = symbol.term else { return None };
        let mut earlier = std::iter::successors(Some(last), |&id| self.functions[id].namesake);
        let differs = |id: DeclId| {
            self.functions[id].entry.as_ref().is_some_and(|other| other.point.stage != entry.point.stage)
        };
        earlier.all(differs).then_some(last)
    }
}

fn check_parameter_names(syntax: &Function) -> Res<()> {
    let mut seen = FxHashMap::<&str, Span>::default();
    for name in
        syntax.generics.iter().map(|(name, _)| name).chain(syntax.params.iter().map(|param| &param.name))
    {
        if let Some(first) = seen.insert(&name.0, name.1) {
            return Err(already_declared(&name.0, name.1, first).into());
        }
    }
    Ok(())
}

fn effects(Attribute(_, words, span): &Attribute) -> Res<Effects> {
    words.iter().try_fold(Effects::PURE, |effects, word| match word.word() {
        Some("read") => Ok(effects.union(Effects::READ)),
        Some("write") => Ok(effects.union(Effects::WRITE)),
        Some("convergent") => Ok(effects.union(Effects::CONVERGENT)),
        _ if words.iter().any(|other| matches!(other.word(), Some("read" | "write"))) => {
            fail!(E0262, *span, "the effect `none` contradicts `read` and `write`")
        }
        _ => Ok(effects),
    })
}
