//! Honours `coherent`, `volatile` and `aliased`, which WGSL lacks.
//!
//! Only an atomic access is sure to see another workgroup's write, or to happen each time. So these places become
//! atomic: all that is used of a volatile global, and what one entry point both reads and writes of a coherent one.
//! No other write can arrive during a launch, so any other `coherent` asks for nothing.
//!
//! WebGPU refuses bindings that overlap if one is writable. wgpu lets two writable ones overlap, so in its dialect
//! aliased buffers are taken as volatile.
//!
//! Needs: no pointer to a global is passed to a function.

use kiln_ir::codes::*;
use kiln_ir::{Access, Diagnostic, Global, Module, Qualifiers, Scalar, Space, Type, Types};
use kiln_text::lower::words::needs_words;

use crate::Dialect;
use kiln_passes::lower::update_pointers;
use kiln_text::lower::layout::is_empty;
use kiln_text::places::{Accesses, AtomicPaths, Atomics, Place, overlap};

/// Gives each buffer the access that it is declared with: an atomic needs a writable buffer, and nothing else can
/// change one that the source only reads.
pub fn settle_read_only_buffers(module: &mut Module) {
    let mut has_moved = false;
    for global in module.globals.values_mut().filter(|global| global.qualifiers.read_only) {
        if global.qualifiers.volatile || global.qualifiers.view {
            global.qualifiers.read_only = false;
        } else if global.space.is_buffer() {
            global.space = Space::Storage(Access::Read);
            global.qualifiers = Qualifiers::default();
            has_moved = true;
        }
    }
    if has_moved {
        update_pointers(module);
    }
}

/// Fails if invocations talk through a volatile place that cannot be atomic.
pub fn check_volatile(module: &Module) -> Result<(), Diagnostic> {
    if !module.globals.values().any(|global| global.qualifiers.volatile) {
        return Ok(());
    }
    for (entry, function, _) in module.entry_points() {
        let accesses = Accesses::new(module, entry, |id| module.globals[id].qualifiers.volatile);
        for place in overlap(&accesses.reads, &accesses.writes) {
            let (global, ty) = (&module.globals[place.global], type_at(module, place));
            if can_be_atomic(&module.types, ty) || needs_words(module)[place.global] {
                continue;
            }
            let message = format!("WGSL has no volatile access to {}", module.types.display(ty));
            return Err(Diagnostic::error(E0748, message)
                .at(global.span)
                .note(format!("`{}` both reads and writes `{}`", function.name, global.name))
                .note("only 32-bit scalars in buffers and workgroup memory can be atomic"));
        }
    }
    Ok(())
}

/// Fails if `place`, which workgroups hand to each other, cannot be atomic.
pub(super) fn check_coherent(module: &Module, place: &Place) -> Result<(), Diagnostic> {
    let (global, ty) = (&module.globals[place.global], type_at(module, place));
    if can_be_atomic(&module.types, ty) || needs_words(module)[place.global] {
        return Ok(());
    }
    Err(Diagnostic::error(E0748, format!("WGSL has no coherent access to {}", module.types.display(ty)))
        .at(global.span)
        .note(format!("one workgroup writes `{}` and sets a flag, and another then reads it", global.name))
        .help("keep it in 32-bit scalars of a buffer; or launch once to write it, and again to read it"))
}

/// Adds the scalars that the qualifiers make atomic.
pub fn add_qualified_places(module: &Module, dialect: Dialect, atomics: &mut Atomics) {
    let aliased =
        module.globals.values().filter(|global| global.qualifiers.aliased && global.space.is_shared());
    let may_overlap = dialect == Dialect::Wgpu && aliased.count() > 1;
    let always = |global: &Global| global.qualifiers.volatile || global.qualifiers.aliased && may_overlap;
    let is_qualified =
        |global: &Global| global.space.is_shared() && (global.qualifiers.coherent || always(global));
    if !module.globals.values().any(is_qualified) {
        return;
    }
    for (entry, ..) in module.entry_points() {
        let Accesses { reads, writes } = Accesses::new(module, entry, |id| is_qualified(&module.globals[id]));
        let volatile = reads.union(&writes).filter(|place| always(&module.globals[place.global]));
        for place in volatile.chain(overlap(&reads, &writes)) {
            let ty = type_at(module, place);
            if can_be_atomic(&module.types, ty) && !is_empty(&module.types, ty) {
                add_all_scalars(&module.types, ty, AtomicPaths::reach(atomics, place));
            }
        }
    }
}

fn type_at(module: &Module, place: &Place) -> Type {
    let types = &module.types;
    place.path.iter().fold(module.globals[place.global].ty, |ty, &key| {
        types.element(ty).or_else(|| types.part(ty, key)).expect("a part").0
    })
}

fn can_be_atomic(types: &Types, ty: Type) -> bool {
    let contents = types.contents(ty);
    !contents.handles && Scalar::ALL.iter().all(|&scalar| scalar.bits() == 32 || !contents.has(scalar))
}

fn add_all_scalars(types: &Types, ty: Type, paths: &mut AtomicPaths) {
    if let Some((element, _)) = types.element(ty) {
        return add_all_scalars(types, element, paths.0.entry(0).or_default());
    }
    let members = types.as_struct(ty).into_iter().flat_map(|definition| &definition.members);
    for (member, index) in members.zip(0..).filter(|(member, _)| !is_empty(types, member.ty)) {
        add_all_scalars(types, member.ty, paths.0.entry(index).or_default());
    }
}
