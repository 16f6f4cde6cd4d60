//! The names that `-D` may set in a WESL program, whatever its flags are.

use std::collections::BTreeSet;

use kiln_ir::{Id, Span};
use rustc_hash::FxHashSet;

use super::Linker;
use super::conditions::add_flags;
use super::files::CONSTANTS;
use super::imports::flatten;
use crate::syntax::{self, ExprKind, Ident, Item, ItemKind, Keyword, Tree};

/// What `-D` may set. One name may be of several kinds.
#[derive(Default)]
pub struct OptionNames {
    /// Those that an `@if` tests.
    pub flags: BTreeSet<String>,
    /// Those of the package `constants`.
    pub constants: BTreeSet<String>,
    pub overrides: BTreeSet<String>,
}

impl OptionNames {
    /// Each once, in order.
    pub fn all(self) -> BTreeSet<String> {
        self.flags.into_iter().chain(self.constants).chain(self.overrides).collect()
    }
}

/// Those of `root` and of all that it may import. Files with errors count as far as they parse.
pub fn option_names(linker: &mut Linker, root: Tree) -> OptionNames {
    let (mut names, mut seen) = (OptionNames::default(), FxHashSet::default());
    let mut pending = vec![(root, linker.home.clone())];
    while let Some((tree, module)) = pending.pop() {
        add_flags(&tree, &mut names.flags);
        add_overrides(&tree, &tree.items, &mut names.overrides);
        for path in paths(&tree) {
            let (last, modules) = path.split_last().expect("a path has a word");
            if matches!(modules, [only] if tree[only.symbol] == CONSTANTS) {
                names.constants.insert(tree[last.symbol].to_string());
            } else if let Ok(used) = linker.module_path(&tree, module.clone(), modules)
                && seen.insert(used.clone())
                && let Ok((_, bytes)) = linker.read(&used, Span::NONE)
            {
                pending
                    .push((syntax::parse(&kiln_filter::decode_text(&bytes), Id::from_index(0)).tree, used));
            }
        }
    }
    names
}

/// The whole path of each import and of each qualified name.
fn paths(tree: &Tree) -> Vec<Vec<Ident>> {
    let imports = tree.items.iter().filter_map(|item| match &item.kind {
        ItemKind::Import(import) => Some(flatten(import)),
        _ => None,
    });
    let imports: Vec<_> = imports.flatten().collect();
    let mut paths: Vec<_> = imports.iter().map(|(_, path)| path.clone()).collect();
    for expr in tree.exprs.values() {
        let ExprKind::Path(path) = &expr.kind else { continue };
        let Some((head, rest)) = path.modules.split_first() else { continue };
        // Under different flags, one name may have several imports.
        let imported =
            imports.iter().filter(|(name, _)| name.symbol == head.symbol).map(|(_, path)| &path[..]);
        paths.extend(imported.chain([&path.modules[..1]]).map(|start| [start, rest, &[path.name]].concat()));
    }
    paths
}

fn add_overrides(tree: &Tree, items: &[Item], names: &mut BTreeSet<String>) {
    for item in items {
        match &item.kind {
            ItemKind::Variable(variable) if variable.keyword == Keyword::Override => {
                names.insert(tree[variable.name.symbol].to_string());
            }
            ItemKind::Group(inner) => add_overrides(tree, inner, names),
            _ => {}
        }
    }
}
