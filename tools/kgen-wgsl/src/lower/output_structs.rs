//! Gives entry points whose outputs differ a struct each, since a struct's members carry the outputs' attributes.

use kiln_ir::Module;
use kiln_text::lower::interface::{entry_ids, fields_of, return_fields};
use rustc_hash::FxHashMap;

pub fn separate_output_structs(module: &mut Module) {
    let mut owners = FxHashMap::default();
    for func in entry_ids(module) {
        loop {
            let function = &module.functions[func];
            let (Some(result), Some(entry)) = (function.result, &function.entry) else { break };
            let own = (entry.stage, entry.outputs.clone());
            if *owners.entry(result).or_insert_with(|| own.clone()) == own {
                break;
            }
            let name = format!("{}_{}", module.types.display(result), function.name);
            return_fields(module, func, Some(name.into()), &fields_of(module, func));
        }
    }
}
