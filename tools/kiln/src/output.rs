//! The product of a compilation.

use std::path::PathBuf;

use kiln_ir::reflect::Reflection;

use crate::Diagnostic;
use crate::guard::DeepDrop;

/// The product of one compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// SPIR-V words in little-endian order, or UTF-8 text.
    pub code: Vec<u8>,
    /// The interface of `code`, as the JSON that `--reflect` writes.
    pub reflection: String,
    /// Every file on disk that it was made from. The output is stale once one of them changes.
    pub dependencies: Vec<PathBuf>,
    /// The warnings and remarks as the tool would show them; empty if there are none.
    pub warnings: String,
    /// The same, as data.
    pub diagnostics: Vec<Diagnostic>,
    /// Where a module could appear that overrides one of the dependencies.
    pub(crate) rivals: Vec<PathBuf>,
}

impl Output {
    /// The code, unless it is binary.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.code).ok().filter(|text| !text.contains('\0'))
    }

    /// In a `build.rs`: has cargo run it again when a dependency changes, and show the warnings.
    pub fn tell_cargo(&self) {
        for path in self.dependencies.iter().chain(&self.rivals) {
            // Cargo reads a directive to the end of its line, and reruns for a path that is missing.
            println!("cargo::rerun-if-changed={}", path.display().to_string().replace('\n', " "));
        }
        self.warnings.lines().for_each(|line| println!("cargo::warning={line}"));
    }
}

/// A reflection that is not yet JSON, which takes a twentieth of a compilation to write.
pub struct DeferredReflection(DeepDrop<Reflection>);

impl DeferredReflection {
    /// Fails now if it is too large to write.
    pub(crate) fn new(reflection: Reflection) -> Result<DeferredReflection, kiln_ir::Diagnostic> {
        kiln_filter::check_reflection_size(&reflection)
            .map(|()| DeferredReflection(DeepDrop::new(reflection)))
    }

    /// What [`Output::reflection`] holds.
    pub fn to_json(&self) -> String {
        kiln_filter::with_deep_stack(|| kiln_filter::reflection_json(&self.0)).expect("its size is checked")
    }
}
