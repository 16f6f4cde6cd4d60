//! `enable` and `requires`. Those of every file hold for the whole program.

use kiln_ir::Span;
use kiln_syntax::suggest;

use crate::errors::{Messages, Result};
use crate::syntax::{Ident, ItemKind, Tree};

/// The extensions that change what a program may say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    F16,
    ClipDistances,
    DualSourceBlending,
    Subgroups,
    SubgroupSizeControl,
    PrimitiveIndex,
    Print,
}

const ENABLED_BY: [(&str, Extension); 7] = [
    ("f16", Extension::F16),
    ("clip_distances", Extension::ClipDistances),
    ("dual_source_blending", Extension::DualSourceBlending),
    ("subgroups", Extension::Subgroups),
    ("subgroup_size_control", Extension::SubgroupSizeControl),
    ("primitive_index", Extension::PrimitiveIndex),
    ("kiln_print", Extension::Print),
];

/// What `requires` may name. These are always on.
const LANGUAGE_EXTENSIONS: [&str; 14] = [
    "buffer_view",
    "fragment_depth",
    "immediate_address_space",
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "swizzle_assignment",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

/// What Kiln has of these needs no `enable`, and what it lacks is refused where it is used.
const WGPU_EXTENSIONS: [&str; 11] = [
    "draw_index",
    "wgpu_binding_array",
    "wgpu_cooperative_matrix",
    "wgpu_debug_printf",
    "wgpu_f64",
    "wgpu_mesh_shader",
    "wgpu_per_vertex",
    "wgpu_ray_query",
    "wgpu_ray_query_vertex_return",
    "wgpu_ray_tracing_invocation_reorder",
    "wgpu_ray_tracing_pipeline",
];

/// Proposals that the standard has not taken in. Chromium's own all start with its name.
const DRAFTS: [&str; 7] = [
    "atomic_vec2u_min_max",
    "multisampled_array_textures",
    "resource_table",
    "sized_binding_array",
    "subgroup_matrix",
    "texel_buffers",
    "view_instancing",
];

#[derive(Clone, Copy, Default)]
pub struct Extensions(u8);

impl Extensions {
    /// Takes in the directives of one file.
    pub fn read(&mut self, tree: &Tree, messages: &mut Messages) {
        for item in &tree.items {
            let (names, is_enable) = match &item.kind {
                ItemKind::Enable(names) => (names, true),
                ItemKind::Requires(names) => (names, false),
                _ => continue,
            };
            for &Ident { symbol, span } in names {
                let outcome = self.add(&tree[symbol], is_enable, span, messages);
                messages.recover(outcome);
            }
        }
    }

    pub fn has(self, extension: Extension) -> bool {
        self.0 & 1 << extension as u8 != 0
    }

    /// Fails unless `extension` is enabled. `what` needs it.
    pub fn require(self, extension: Extension, what: &str, span: Span) -> Result<()> {
        if self.has(extension) {
            return Ok(());
        }
        let name = ENABLED_BY[extension as usize].0;
        Err(error!(INVALID, span, "`{what}` needs the extension `{name}`")
            .help(format!("write `enable {name};` before the declarations"))
            .into())
    }

    fn add(&mut self, name: &str, is_enable: bool, span: Span, messages: &mut Messages) -> Result<()> {
        if let Some(&(_, extension)) = ENABLED_BY.iter().find(|(known, _)| *known == name) {
            if !is_enable {
                strictly!(messages, span, "`{name}` is asked for with `enable`, not `requires`");
            }
            self.0 |= 1 << extension as u8;
            self.0 |= u8::from(extension == Extension::SubgroupSizeControl) << Extension::Subgroups as u8;
        } else if LANGUAGE_EXTENSIONS.contains(&name) {
            if is_enable {
                strictly!(messages, span, "`{name}` is asked for with `requires`, not `enable`");
            }
        } else if is_enable && WGPU_EXTENSIONS.contains(&name) {
            strictly!(messages, span, "only wgpu has the extension `{name}`");
        } else if name == "wgpu_int16" {
            fail!(UNSUPPORTED, span, "Kiln does not support 16-bit integers");
        } else if DRAFTS.contains(&name) || name.starts_with("chromium_") {
            fail!(UNSUPPORTED, span, "Kiln does not support the draft extension `{name}`");
        } else {
            let known = ENABLED_BY.map(|(name, _)| name).into_iter().chain(LANGUAGE_EXTENSIONS);
            let error = error!(UNKNOWN_NAME, span, "there is no extension `{name}`");
            return Err(suggest(error, name, known.chain(WGPU_EXTENSIONS)).into());
        }
        Ok(())
    }
}
