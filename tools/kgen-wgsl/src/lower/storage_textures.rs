//! Narrows each read-write storage texture to the access that the code makes.
//!
//! WebGPU reads and writes one texture only if it has a single 32-bit channel, or with an optional feature for some
//! other formats. GLSL's default is to allow both, whatever the shader does.
//!
//! Needs: no handle is passed to a function.

use kiln_ir::codes::*;
use kiln_ir::{Access, Diagnostic, FuncId, GlobalId, Module, TexelFormat, Texture, TextureClass};

use super::resources::make_read_only;
use super::textures::{texture_in, with_texture};
use crate::Dialect;
use kiln_passes::lower::update_pointers;
use kiln_text::places::Accesses;

/// What WebGPU needs to read and write a format in one binding.
#[derive(PartialEq)]
enum ReadWrite {
    Core,
    Tier2,
    Never,
}

/// The entry points that use a texture.
#[derive(Default)]
struct Users {
    readers: Vec<FuncId>,
    writers: Vec<FuncId>,
}

pub fn narrow_storage_textures(module: &mut Module, dialect: Dialect) -> Result<(), Diagnostic> {
    if module.entry_points().next().is_none() {
        return Ok(());
    }
    let mut has_narrowed = false;
    for id in module.globals.ids() {
        let Some(texture) = texture_in(&module.types, module.globals[id].ty) else { continue };
        let TextureClass::Storage(scalar, Access::ReadWrite, format) = texture.class else { continue };
        let support = read_write_support(format);
        let can_keep = support == ReadWrite::Tier2 || dialect == Dialect::Wgpu;
        if texture.atomic || support == ReadWrite::Core || can_keep && is_chosen(module, id) {
            continue;
        }
        let Users { readers, writers } = users_of(module, id);
        let access = if readers.is_empty() {
            Access::Write
        } else if writers.is_empty() {
            Access::Read
        } else if can_keep {
            continue;
        } else if let Some(&both) = readers.iter().find(|reader| writers.contains(reader)) {
            return Err(refusal(module, id, both, format));
        } else {
            make_read_only(module, &readers, |_, own| own == id);
            Access::Write
        };
        let class = TextureClass::Storage(scalar, access, format);
        module.globals[id].ty =
            with_texture(&mut module.types, module.globals[id].ty, Texture { class, ..texture });
        has_narrowed = true;
        // The copies that the readers now call have left the originals behind.
        super::drop_unreached_functions(module);
    }
    if has_narrowed {
        update_pointers(module);
    }
    Ok(())
}

/// Whether WGSL source declares this resource, and so has chosen the layout that its host gives.
pub fn is_chosen(module: &Module, id: GlobalId) -> bool {
    module.entry_points().any(|(.., entry)| entry.static_uses.contains(&id))
}

/// Whether WebGPU can read and write this format in one binding, if need be with a feature.
pub fn has_read_write(format: TexelFormat) -> bool {
    read_write_support(Some(format)) != ReadWrite::Never
}

/// A texture without a format gets four 32-bit channels.
fn read_write_support(format: Option<TexelFormat>) -> ReadWrite {
    use TexelFormat::*;
    match format {
        Some(R32Uint | R32Sint | R32Float) => ReadWrite::Core,
        Some(R8Unorm | R8Uint | R8Sint | Rgba8Unorm | Rgba8Uint | Rgba8Sint) => ReadWrite::Tier2,
        Some(R16Uint | R16Sint | R16Float | Rgba16Uint | Rgba16Sint | Rgba16Float) => ReadWrite::Tier2,
        Some(Rgba32Uint | Rgba32Sint | Rgba32Float) | None => ReadWrite::Tier2,
        Some(_) => ReadWrite::Never,
    }
}

fn users_of(module: &Module, texture: GlobalId) -> Users {
    let mut users = Users::default();
    for (entry, ..) in module.entry_points() {
        let accesses = Accesses::new(module, entry, |id| id == texture);
        if !accesses.reads.is_empty() {
            users.readers.push(entry);
        }
        if !accesses.writes.is_empty() {
            users.writers.push(entry);
        }
    }
    users
}

fn refusal(module: &Module, texture: GlobalId, entry: FuncId, format: Option<TexelFormat>) -> Diagnostic {
    let (global, format) = (&module.globals[texture], format.map(TexelFormat::name).unwrap_or_default());
    Diagnostic::error(E0733, format!("WGSL has no read-write storage textures of {format}"))
        .at(global.span)
        .note(format!("`{}` both reads and writes `{}`", module.functions[entry].name, global.name))
        .help("read one texture and write another, or use a format with one or four channels, such as rgba32float")
}
