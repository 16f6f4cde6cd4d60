//! Types and constants. Each struct and each table is declared when it is first named.

use std::fmt::Write;
use std::rc::Rc;

use kiln_ir::{
    Access, ConstId, ConstantKind, Dimension, Length, Name, Scalar, Space, Texture, TextureClass, Type,
    TypeKind, Value,
};

use super::Printer;
use super::interface::output_attributes;
use super::names::identifier;
use kiln_text::places::AtomicPaths;
use kiln_text::print::{Expression, Scope, f32_literal, table, u32_literal};

impl Printer<'_> {
    pub fn ty(&mut self, ty: Type) -> String {
        self.stored_type(ty, None)
    }

    /// The scalars that `atomics` leads to are atomic.
    pub fn stored_type(&mut self, ty: Type, atomics: Option<&AtomicPaths>) -> String {
        match self.module.types.kind(ty) {
            TypeKind::Scalar(scalar) if atomics.is_some() => format!("atomic<{}>", self.scalar(scalar)),
            TypeKind::Scalar(scalar) => self.scalar(scalar).into(),
            TypeKind::Vector(scalar, lanes) => format!("vec{lanes}{}", self.suffix(scalar)),
            TypeKind::Matrix(m) => format!("mat{}x{}{}", m.columns, m.rows, self.suffix(m.scalar)),
            TypeKind::Array { element, length, .. } => {
                let contents = self.module.types.contents(ty);
                let array = if contents.handles || contents.buffer_array { "binding_array" } else { "array" };
                match (self.stored_type(element, atomics_in(atomics, 0)), length) {
                    (element, Length::Fixed(count)) => format!("{array}<{element}, {count}>"),
                    (element, Length::Override(id)) => format!("{array}<{element}, {}>", self.overrides[id]),
                    (element, Length::Runtime) => format!("{array}<{element}>"),
                }
            }
            TypeKind::Struct(_) => self.struct_name(ty, atomics).to_string(),
            TypeKind::Pointer(_, pointee) => format!("ptr<function, {}>", self.ty(pointee)),
            TypeKind::Texture(texture) => texture_type(texture),
            TypeKind::Sampler { comparison } => {
                if comparison { "sampler_comparison" } else { "sampler" }.into()
            }
            TypeKind::CombinedSampler(_) | TypeKind::CoopMatrix(_) => unreachable!("lowered or refused"),
        }
    }

    pub fn member_names(&mut self, ty: Type) -> Rc<[Name]> {
        let names = self.members.entry(ty).or_insert_with(|| {
            let (definition, mut scope) =
                (self.module.types.as_struct(ty).expect("a struct"), Scope::default());
            definition.members.iter().map(|member| scope.unique(identifier(&member.name))).collect()
        });
        names.clone()
    }

    fn struct_name(&mut self, ty: Type, atomics: Option<&AtomicPaths>) -> Name {
        let key = (ty, atomics.cloned());
        if let Some(name) = self.structs.get(&key) {
            return name.clone();
        }
        let types = &self.module.types;
        let definition = types.as_struct(ty).expect("a struct");
        let (name, members) = (self.names.claim(&definition.name), self.member_names(ty));
        let mut text = format!("struct {name} {{\n");
        for (index, member) in definition.members.iter().enumerate() {
            text += "    ";
            if let Some(entry) = self.outputs.get(&ty) {
                text += &output_attributes(entry, index, member.ty);
            }
            if let Some(size) = self.layouts.explicit_size(types, ty, index) {
                _ = write!(text, "@size({size}) ");
            }
            let member_type = self.stored_type(member.ty, atomics_in(atomics, index as u32));
            _ = writeln!(text, "{}: {member_type},", members[index]);
        }
        if definition.members.is_empty() {
            text += "    unused: u32,\n";
        }
        self.type_declarations.push(text + "}\n");
        self.structs.insert(key, name.clone());
        name
    }

    pub fn constant(&mut self, id: ConstId) -> Expression {
        if let Some(name) = self.tables.get(&id) {
            return Expression::atom(name.as_str());
        }
        let module = self.module;
        let constant = &module.constants[id];
        let parts = match (&constant.kind, module.as_splat_bits(Value::Const(id))) {
            (ConstantKind::Scalar(bits), _) => {
                let scalar = constant.ty.as_scalar().expect("a scalar");
                self.scalar(scalar);
                return Expression::atom(literal(scalar, *bits));
            }
            (ConstantKind::Parts(parts), Some(_)) => &parts[..1],
            (ConstantKind::Parts(parts), None) if !module.is_zero(id.into()) => parts,
            _ => &[],
        };
        let parts: Vec<Expression> = parts.iter().map(|&part| self.constant(part)).collect();
        let ty = self.ty(constant.ty);
        if constant.ty.is_builtin() || parts.is_empty() {
            return Expression::call(&ty, &parts);
        }
        let stem = module.types.as_struct(constant.ty).map_or("table", |definition| &definition.name);
        let name = self.names.claim(&stem.to_uppercase());
        self.constant_declarations += &table(&format!("const {name}"), &ty, &parts, true);
        self.tables.insert(id, name.clone());
        Expression::atom(name)
    }

    fn scalar(&mut self, scalar: Scalar) -> &'static str {
        self.scalars.insert(scalar);
        scalar.name()
    }

    fn suffix(&mut self, scalar: Scalar) -> String {
        match self.scalar(scalar) {
            "f16" => "h".into(),
            name @ ("f32" | "i32" | "u32") => name[..1].into(),
            name => format!("<{name}>"),
        }
    }
}

fn atomics_in(whole: Option<&AtomicPaths>, part: u32) -> Option<&AtomicPaths> {
    whole?.0.get(&part)
}

/// A finite number. `i32` and `f32` need no suffix, since they are what a bare literal becomes.
fn literal(scalar: Scalar, bits: u64) -> String {
    let number = scalar.decode(bits);
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::I32 if bits as i32 == i32::MIN => "i32(-2147483648)".into(),
        Scalar::I32 => (bits as i32).to_string(),
        Scalar::U32 => u32_literal(bits),
        Scalar::I64 if bits as i64 == i64::MIN => "i64(-9223372036854775807 - 1)".into(),
        Scalar::I64 => format!("{}li", bits as i64),
        Scalar::U64 => format!("{bits}lu"),
        Scalar::F16 => format!("{:?}h", number as f32),
        Scalar::F64 => format!("{number:?}lf"),
        Scalar::F32 => f32_literal(number),
        _ => unreachable!("`widen_scalars` leaves no {}", scalar.name()),
    }
}

fn texture_type(texture: Texture) -> String {
    let multisampled = if texture.multisampled { "multisampled_" } else { "" };
    let dimension = match texture.dimension {
        Dimension::D1 => "1d",
        Dimension::D2 => "2d",
        Dimension::D3 => "3d",
        Dimension::Cube => "cube",
        Dimension::Buffer => unreachable!("a storage buffer holds it"),
    };
    let shape = format!("{multisampled}{dimension}{}", if texture.arrayed { "_array" } else { "" });
    match texture.class {
        TextureClass::Sampled(scalar) => format!("texture_{shape}<{}>", scalar.name()),
        TextureClass::Depth => format!("texture_depth_{shape}"),
        TextureClass::External => "texture_external".into(),
        TextureClass::Storage(_, access, format) => {
            let access = match access {
                _ if texture.atomic => "atomic",
                Access::Read => "read",
                Access::Write => "write",
                Access::ReadWrite => "read_write",
            };
            format!("texture_storage_{shape}<{}, {access}>", format.expect("a lowering picks one").name())
        }
    }
}

/// What follows `var`.
pub fn address_space(space: Space) -> &'static str {
    match space {
        Space::Function | Space::Handle => "",
        Space::Private => "<private>",
        Space::Workgroup => "<workgroup>",
        Space::Uniform => "<uniform>",
        Space::Storage(Access::Read) => "<storage, read>",
        Space::Storage(_) => "<storage, read_write>",
        Space::PushConstant => "<immediate>",
        Space::Addressed => unreachable!("refused"),
    }
}
