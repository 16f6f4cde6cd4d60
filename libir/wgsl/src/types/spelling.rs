//! Types in WGSL's own words, for messages.

use kiln_ir::{Access, CoopMatrix, Length, Module, Space, Texture, TextureClass};

use super::{Array, Pointer, Ty, Types};

impl Types {
    /// As the source spells it.
    pub fn spell(&self, module: &Module, ty: Ty) -> String {
        match ty {
            Ty::Lanes(lane, 1) => lane.to_string(),
            Ty::Lanes(lane, count) => format!("vec{count}<{lane}>"),
            Ty::Matrix(lane, columns, rows) => format!("mat{columns}x{rows}<{lane}>"),
            Ty::Atomic(scalar) => format!("atomic<{}>", scalar.name()),
            Ty::Array(id) => {
                let Array { element, length, ir, .. } = self[id];
                let length = match length {
                    Length::Fixed(count) => format!(", {count}"),
                    Length::Override(id) => format!(", {}", module.overrides[id].name),
                    Length::Runtime => String::new(),
                };
                let prefix = if element.is_handle() || module.types.contents(ir).buffer_array {
                    "binding_"
                } else {
                    ""
                };
                format!("{prefix}array<{}{length}>", self.spell(module, element))
            }
            Ty::Struct(id) => self[id].name.to_string(),
            Ty::Buffer(id) => match self.buffer_size(id) {
                Length::Fixed(bytes) => format!("buffer<{bytes}>"),
                Length::Override(id) => format!("buffer<{}>", module.overrides[id].name),
                Length::Runtime => "buffer".into(),
            },
            Ty::Pointer(id) => {
                let Pointer { space, pointee } = self[id];
                let access = if let Space::Storage(access) = space {
                    format!(", {}", access_name(access))
                } else {
                    String::new()
                };
                format!("ptr<{}, {}{access}>", space_name(space), self.spell(module, pointee))
            }
            Ty::Texture(texture) => spell_texture(texture),
            Ty::Sampler { comparison } => if comparison { "sampler_comparison" } else { "sampler" }.into(),
            Ty::CoopMatrix(CoopMatrix { scalar, rows, columns, role, .. }) => {
                format!("coop_mat{columns}x{rows}<{}, {}>", scalar.name(), ["A", "B", "C"][role as usize])
            }
        }
    }
}

pub fn space_name(space: Space) -> &'static str {
    match space {
        Space::Function => "function",
        Space::Private => "private",
        Space::Workgroup => "workgroup",
        Space::Uniform => "uniform",
        Space::Storage(_) | Space::Addressed => "storage",
        Space::PushConstant => "immediate",
        Space::Handle => "handle",
    }
}

fn access_name(access: Access) -> &'static str {
    ["read", "write", "read_write"][access as usize]
}

fn spell_texture(texture: Texture) -> String {
    let shape = format!(
        "{}{}{}",
        if texture.multisampled { "multisampled_" } else { "" },
        ["1d", "2d", "3d", "cube"][texture.dimension as usize],
        if texture.arrayed { "_array" } else { "" }
    );
    match texture.class {
        TextureClass::Sampled(scalar) => format!("texture_{shape}<{}>", scalar.name()),
        TextureClass::Depth => format!("texture_depth_{shape}"),
        TextureClass::External => "texture_external".into(),
        TextureClass::Storage(_, access, format) => {
            let format = format.map(|format| format.name()).unwrap_or_default();
            let access = if texture.atomic { "atomic" } else { access_name(access) };
            format!("texture_storage_{shape}<{format}, {access}>")
        }
    }
}
