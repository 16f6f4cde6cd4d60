//! GLSL without `main`, whose functions are exported.
//!
//! In glslang's SPIR-V every parameter is a pointer. Its syntax tree says which are `in`, so that callers in
//! other languages can pass those by value.

use rustc_hash::FxHashMap;

use crate::spirv::Export;

/// glslang needs one. Its `--no-link` does not, but crashes when asked for line information (16.6).
pub const ENTRY_POINT: &str = "\nvoid main() {}\n";

/// Reads the functions from the tree that `glslang -i` prints:
///
/// ```text
/// 0:4  Function Definition: scale(f1;vf2; ( global highp float)
/// 0:4    Function Parameters:
/// 0:4      'x' ( in highp float)
/// 0:4      'y' ( inout highp 2-component vector of float)
/// ```
///
/// A function is exported under its name, or if that is overloaded under the whole of `scale(f1;vf2;`.
pub fn exports(tree: &str) -> FxHashMap<String, Export> {
    let mut functions = FxHashMap::default();
    let mut nodes = tree.lines().filter_map(|line| line.split_once(' ')).map(|(_, node)| node.trim());
    while let Some(definition) = nodes.find_map(|node| node.strip_prefix("Function Definition: ")) {
        let params = nodes.clone().skip(1).map_while(|node| node.strip_prefix('\'')?.split_once("' ("));
        let is_copied =
            params.map(|(_, ty)| !ty.split_whitespace().any(|word| word == "out" || word == "inout"));
        functions.extend(definition.split(' ').next().map(|mangled| (mangled, is_copied.collect())));
    }
    functions.remove("main(");
    let plain = |mangled: &str| mangled.split('(').next().unwrap_or(mangled).to_string();
    let mut overloads = FxHashMap::<String, usize>::default();
    functions.keys().for_each(|mangled| *overloads.entry(plain(mangled)).or_default() += 1);
    let export = |(mangled, is_copied): (&str, Vec<bool>)| {
        let symbol = if overloads[&plain(mangled)] == 1 { plain(mangled).into() } else { mangled.into() };
        (mangled.to_string(), Export { symbol, is_copied })
    };
    functions.into_iter().map(export).collect()
}
