//! What `ptxas` changes in a kernel's requests: it joins aligned neighbours in workgroup memory.
//!
//! The back end has joined most, but not those whose indices became constants only after `vectorize_accesses`.

use kgen_ptx::Ptx;
use kiln_ir::Module;
use kiln_passes::backend::Backend;
use kiln_passes::optimize::{Pass, speed_up};
use kiln_passes::speed::Speed;

pub fn join_workgroup_accesses(module: &mut Module) {
    // `ptxas` cannot know how a buffer is aligned, and the pass leaves volatile ones alone.
    let declared: Vec<_> = module.globals.values().map(|global| global.qualifiers).collect();
    for global in module.globals.values_mut().filter(|global| global.space.is_buffer()) {
        global.qualifiers.volatile = true;
    }
    speed_up(module, Pass::VectorizeAccesses, &mut Speed::new(Ptx::tuning(), false));
    for (global, qualifiers) in module.globals.values_mut().zip(declared) {
        global.qualifiers = qualifiers;
    }
}
