//! A module's items, in order: each sees only those before it. Bodies wait until all are declared.

mod bindings;
mod constants;
mod entries;
mod externals;
mod functions;
mod imports;
mod options;
mod pipes;
mod structs;

use kiln_ir::Name;
use kiln_ir::codes::*;
use kiln_syntax::{
    Attribute, Expr, Ident, Item, ItemKind, Language, ModuleDecl, Site, Stmt, check_attributes,
};
use rustc_hash::FxHashMap;

pub use bindings::ExternalBlock;
pub use entries::{Entry, Input, Interface, Supply};
pub use externals::Block;
pub use functions::{FunctionDecl, Parameter, Passing, Signature};

use crate::names::Role;
use crate::resolver::{ModuleId, ModuleScope, Res, Resolver};
use crate::term::{Term, in_range};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub fn declare_module(&mut self, syntax: &'a ModuleDecl, source: u32, is_root: bool) -> Res<ModuleId> {
        let id = self.open_module(syntax, source, is_root)?;
        self.declare_items(id, syntax)
    }

    fn open_module(&mut self, syntax: &'a ModuleDecl, source: u32, is_root: bool) -> Res<ModuleId> {
        // A stored tree may have been edited since the parser checked it.
        check_attributes(&syntax.attributes, Site::Module, Language::FULL)?;
        let name = syntax.name.as_ref().map_or("", |name| &name.0);
        let id = self.modules.push(ModuleScope {
            name,
            language: Language::of(&syntax.attributes, syntax.span)?,
            source,
            symbols: FxHashMap::with_capacity_and_hasher(2 * syntax.items.len(), Default::default()),
            exports: Vec::new(),
            is_root,
            outer: None,
            rank: None,
            is_incomplete: false,
        });
        self.modules_by_name.insert(name, Some(id));
        Ok(id)
    }

    fn declare_items(&mut self, id: ModuleId, syntax: &'a ModuleDecl) -> Res<ModuleId> {
        self.inside(id, |this| {
            for item in &syntax.items {
                let result = this.item(item);
                if this.recover(result).is_none()
                    && let Some(name) = declared_name(&item.kind)
                {
                    this.declare_item(name, Ok(Term::Faulty), Role::Exported);
                }
            }
            Ok(())
        })?;
        self.modules[id].rank = Some(self.finished_modules);
        self.finished_modules += 1;
        Ok(id)
    }

    fn item(&mut self, Item { attributes, kind }: &'a Item) -> Res<()> {
        self.afford(0, declared_name(kind).map(|name| name.1).unwrap_or_default())?;
        if !self.is_enabled(attributes, Site::of(kind))? {
            return Ok(());
        }
        let role =
            if self.flag(attributes, "export")? == Some(true) { Role::Exported } else { Role::Private };
        let (name, term) = match kind {
            ItemKind::ImportModule(path, rename) => return self.import_module(path, rename.as_ref()),
            ItemKind::Import(selections, path) => return self.import_names(selections, path),
            ItemKind::Statement(statement) => return self.item_statement(statement, Some(role)),
            ItemKind::External(name, variables) => {
                return self.external_block(attributes, name.as_ref(), variables);
            }
            ItemKind::WorkgroupShared(name, variables) => {
                return self.workgroup_block(name.as_ref(), variables);
            }
            ItemKind::Function(function) => return self.function(attributes, function, role),
            ItemKind::Module(module) => return self.inline_module(module),
            ItemKind::Option(name, ty, default) => (name, self.option(name, ty, default.as_ref())?),
            ItemKind::Alias(name, target) => (name, self.alias(target)?),
            ItemKind::Struct(name, fields) => (name, self.structure(attributes, name, fields)?),
            ItemKind::Enum(name, ty, variants) => (name, self.enumeration(name, ty.as_ref(), variants)?),
            ItemKind::Pipe(name, element) => (name, self.pipe(attributes, name, element)?),
        };
        self.declare_item(name, Ok(term), role);
        Ok(())
    }

    /// An inline module sees the other inline modules, and nothing else of the outer one.
    fn inline_module(&mut self, syntax: &'a ModuleDecl) -> Res<()> {
        let outer = &self.modules[self.frame.module];
        let id = self.open_module(syntax, outer.source, outer.is_root)?;
        self.modules[id].outer = Some(self.frame.module);
        self.declare_items(id, syntax)?;
        if let Some(path) = &syntax.name {
            self.declare_module_name(id, path, None, Role::Private);
        }
        self.check_features(id, syntax.span)
    }

    fn alias(&mut self, target: &'a Expr) -> Res<Term> {
        let term = self.term(target)?;
        match &term {
            Term::Type(Ty::Struct(_)) | Term::Function(..) | Term::Module(_) => {}
            Term::Type(_) | Term::Buffer(..) | Term::Template(_) | Term::Pipe(_) => {
                self.require_kiln(
                    target.span(),
                    "an alias of anything but a struct, a function or a module",
                )?;
            }
            Term::Intrinsic(_, name, _) => {
                fail!(E0202, target.span(), "the intrinsic `{name}` can have no alias")
            }
            other => {
                return Err(self.wrong_kind(other, "a type, a function or a module", target.span()).into());
            }
        }
        Ok(term)
    }

    /// Checks the attributes of an item or a field, and evaluates its `cond`.
    fn is_enabled(&mut self, attributes: &'a [Attribute], site: Site) -> Res<bool> {
        check_attributes(attributes, site, self.frame.language)?;
        Ok(self.flag(attributes, "cond")?.unwrap_or(true))
    }

    /// The value of an attribute that takes a bool, which is true if it is left out.
    fn flag(&mut self, attributes: &'a [Attribute], name: &str) -> Res<Option<bool>> {
        let Some(Attribute(_, args, _)) = Attribute::find(attributes, name) else { return Ok(None) };
        args.first().map_or(Ok(true), |arg| self.constant_bool(arg)).map(Some)
    }

    /// The value of `set`, `binding` or `location`.
    fn slot(&mut self, attributes: &'a [Attribute], name: &str) -> Res<Option<u32>> {
        let Some(arg) = Attribute::find(attributes, name).and_then(|attribute| attribute.1.first()) else {
            return Ok(None);
        };
        let (number, scalar) = self.constant_integer(arg)?;
        if scalar.is_some_and(|scalar| scalar != kiln_ir::Scalar::U32) && self.frame.language.infers {
            self.require_kiln(arg.span(), format_args!("a `{name}` that is neither a `u32` nor a literal"))?;
        }
        in_range(number, 0..=u32::MAX, name, arg.span()).map(Some)
    }
}

fn word<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a str> {
    Attribute::find(attributes, name)?.word()
}

fn text(attributes: &[Attribute], name: &str) -> Option<Name> {
    Attribute::find(attributes, name)?.text().map(Name::from)
}

/// The one name that an item declares.
fn declared_name(item: &ItemKind) -> Option<&Ident> {
    match item {
        ItemKind::Statement(Stmt::Const(name, ..))
        | ItemKind::Option(name, ..)
        | ItemKind::Alias(name, _) => Some(name),
        ItemKind::Struct(name, _) | ItemKind::Enum(name, ..) | ItemKind::Pipe(name, _) => Some(name),
        ItemKind::External(name, _) | ItemKind::WorkgroupShared(name, _) => name.as_ref(),
        ItemKind::Function(function) => Some(&function.name),
        ItemKind::ImportModule(..) | ItemKind::Import(..) | ItemKind::Statement(_) | ItemKind::Module(_) => {
            None
        }
    }
}
