//! What the source says of its global variables, where glslang's SPIR-V does not tell.
//!
//! There every variable has a location or a binding, stated or not, and they are in the order of their first use.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

use super::listing::{Instruction, Listing};

/// One global variable.
#[derive(Clone, Copy, Default)]
pub struct Declaration {
    /// Its place among the declarations.
    pub position: usize,
    pub states_location: bool,
    pub states_binding: bool,
}

/// By the variable's name. The members of a block without one are global, so its last stands for it.
pub struct Declarations(FxHashMap<String, Declaration>);

impl Declarations {
    /// Reads the end of the tree that `glslang -i` prints:
    ///
    /// ```text
    /// 0:?   Linker Objects
    /// 0:?     'uv' (layout( location=3) smooth in highp 2-component vector of float)
    /// 0:?     'anon@0' (layout( binding=2 std140) uniform block{layout( std140) uniform highp float gain})
    /// ```
    pub fn read(tree: &str) -> Declarations {
        let objects = tree.rsplit_once("Linker Objects").map_or("", |(_, objects)| objects);
        let mut declarations = FxHashMap::default();
        for (position, line) in objects.lines().enumerate() {
            let Some((name, ty)) = line.split_once('\'').and_then(|(_, rest)| rest.split_once("' (")) else {
                continue;
            };
            let last_member = ty.trim_end().trim_end_matches(['}', ')']).rsplit(' ').next();
            let name = last_member.filter(|_| name.starts_with("anon@")).unwrap_or(name);
            let declaration = Declaration {
                position,
                states_location: ty.contains(" location="),
                states_binding: ty.contains(" binding="),
            };
            declarations.insert(name.into(), declaration);
        }
        Declarations(declarations)
    }

    /// A sampler that was split from a struct states nothing.
    pub fn of(&self, listing: &Listing, variable: &Instruction) -> Declaration {
        let pointee = listing.pointee(variable.ty).map(|ty| listing.declaration(ty));
        let name = match (listing.name(variable.id, None), pointee) {
            ("", Some(block)) if block.op == Opcode::TypeStruct => {
                listing.name(block.id, (block.operands.len() as u32).checked_sub(1))
            }
            (name, _) => name,
        };
        self.0.get(name).copied().unwrap_or_default()
    }
}
