//! What each `-D` means to GLSL or SPIR-V: a specialisation constant, a macro, or nothing.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Module, Override, Setting, resolve_overrides};
use kiln_syntax::suggest;

use crate::OptionNames;
use crate::tokens::Tokens;

/// The name and the value of a `-D`.
pub fn split(define: &str) -> (&str, &str) {
    define.split_once('=').unwrap_or((define, "1"))
}

/// An error for each setting that has found no constant in `module`.
pub fn unused_settings(module: &Module, settings: &[(&str, &str)]) -> Vec<(String, Diagnostic)> {
    let unused = settings.iter().filter(|(name, _)| module.find_overrides(name).is_empty());
    let describe = |&(name, _): &(&str, &str)| {
        let error = Diagnostic::error(E0423, format!("there is no specialisation constant `{name}`"));
        (name.into(), suggest(error, name, module.named_overrides().map(|(_, item)| item.name.as_str())))
    };
    unused.map(describe).collect()
}

/// The defaults that `-D` has changed must give arrays that fit where they stand. `module` is verified.
pub fn check_new_defaults(module: &Module) -> Result<(), Diagnostic> {
    if !module.types.interned().any(|ty| module.types.contents(ty).override_array) {
        return Ok(());
    }
    resolve_overrides(&mut module.clone(), |_, _| Setting::Default)
}

/// The defines of one GLSL shader.
#[derive(Default)]
pub struct Defines<'d> {
    /// For specialisation constants. As a macro, the name of one would break its own declaration.
    pub settings: Vec<(&'d str, &'d str)>,
    /// Each as it was given.
    pub macros: Vec<&'d str>,
    /// The macros that can change nothing. They get only a warning, since a build often gives one set of flags
    /// to all its shaders.
    pub unused: Vec<(String, Diagnostic)>,
}

impl<'d> Defines<'d> {
    /// `words` are those of the file at `path` and of all that it includes.
    pub fn sort(defines: &'d [String], words: &[&str], path: &str) -> Defines<'d> {
        let mut sorted = Defines::default();
        if defines.is_empty() {
            return sorted;
        }
        let constants = specialization_constants(words);
        // One macro's value may name another.
        let in_values = defines.iter().flat_map(|define| Tokens::new(split(define).1));
        let mentioned: Vec<&str> = words.iter().copied().chain(in_values.map(|(_, word)| word)).collect();
        for define in defines {
            let (name, value) = split(define);
            let is_id = Override::id_in(name).is_some()
                && (name.starts_with(|first: char| first.is_ascii_digit()) || !words.contains(&name));
            if is_id || constants.contains(&name) {
                sorted.settings.push((name, value));
                continue;
            }
            sorted.macros.push(define);
            let bare_name = name.split('(').next().unwrap_or(name);
            if !may_expand(bare_name, &mentioned) {
                let message = format!("`-D {name}` has no effect: `{path}` never mentions that name");
                let known = constants.iter().copied().chain(macro_names(words));
                sorted
                    .unused
                    .push((name.into(), suggest(Diagnostic::warning(W0434, message), bare_name, known)));
            }
        }
        sorted
    }
}

/// The specialisation constants of GLSL `text`, and the macros that a condition tests.
pub fn option_names(text: &str) -> OptionNames {
    let (starts, words): (Vec<usize>, Vec<&str>) = Tokens::new(text).unzip();
    let mut macros = Vec::new();
    for at in
        (2..words.len()).filter(|&at| matches!(words[at - 2..at], ["#", "if" | "ifdef" | "ifndef" | "elif"]))
    {
        let line = (at..words.len()).take_while(|&next| !text[starts[at]..starts[next]].contains('\n'));
        macros.extend(line.map(|next| words[next]).filter(|&word| is_name(word) && word != "defined"));
    }
    let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
    OptionNames { specialization_constants: owned(specialization_constants(&words)), macros: owned(macros) }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// Whether `name` is among `words`, or `##` might paste it together from them.
fn may_expand(name: &str, words: &[&str]) -> bool {
    let is_end = |piece: &str| !piece.starts_with('#') && (name.starts_with(piece) || name.ends_with(piece));
    words.contains(&name)
        || words
            .windows(4)
            .any(|four| matches!(*four, [left, "#", "#", right] if is_end(left) || is_end(right)))
}

/// The names that are declared as in `layout(constant_id = 0) const int NAME = 1;`.
fn specialization_constants<'t>(words: &[&'t str]) -> Vec<&'t str> {
    let statements = words.split(|&word| word == ";").filter(|statement| statement.contains(&"constant_id"));
    let name = |statement: &[&'t str]| {
        let declaration = &statement[statement.iter().rposition(|&word| word == "const")?..];
        let qualifiers_end =
            declaration.iter().position(|&word| word == "constant_id").map_or(0, |at| at + 1);
        declaration[qualifiers_end..].windows(2).find(|pair| pair[1] == "=").map(|pair| pair[0])
    };
    statements.filter_map(name).collect()
}

/// The names that a directive tests or defines, and those in capitals.
fn macro_names<'t>(words: &[&'t str]) -> impl Iterator<Item = &'t str> {
    let is_macro = |before: &[&str], word: &str| {
        matches!(
            before,
            [.., "if" | "ifdef" | "ifndef" | "elif" | "define" | "defined"] | [.., "defined", "("]
        ) || !word.contains(char::is_lowercase)
    };
    (0..words.len())
        .filter(move |&at| is_name(words[at]) && is_macro(&words[..at], words[at]))
        .map(|at| words[at])
}
