//! The declarations that come before naga's HLSL, since it has them only in forms for wgpu and DXC:
//!
//! ```text
//! SamplerState albedo_sampler : register(s100, space1);     not an element of a heap
//! static const float TABLE[2] = {1.0, 2.0};                 not a call
//! ```
//!
//! naga declares no global whose binding it has no register for. It still writes the code that uses one, if it knows
//! the binding as that of an external texture.

use std::fmt::Write;

use kgen_wgsl::{CLIP_LOCATIONS, NagaModule};
use kiln_ir::{ConstId, ConstantKind, Module, Scalar, Type, TypeKind};
use naga::back::hlsl;
use naga::proc::{CaseInsensitiveKeywordSet, KeywordSet, NameKey, Namer};
use naga::{Binding, BuiltIn, ResourceBinding, TypeInner};

/// The group of the bindings that tables are given. Resources are in group 0.
const TABLE_GROUP: u32 = 1;
/// naga puts `gen_` before a name that starts with one of these.
const RESERVED_PREFIXES: [&str; 2] = ["naga_", "LoadedStorageValueFrom"];

/// Gives the declarations, and changes `shader` and `options` so that naga leaves them out.
pub fn take_over(module: &Module, shader: &mut NagaModule, options: &mut hlsl::Options) -> String {
    let mut text = bind_clip_distances(&mut shader.module);
    let mut samplers = Vec::new();
    for (handle, global) in shader.module.global_variables.iter_mut() {
        let TypeInner::Sampler { comparison } = shader.module.types[global.ty].inner else { continue };
        // naga renames a keyword, and only it has their list. None is like this.
        if let Some(name) =
            global.name.as_mut().filter(|name| !name.contains("_sampler") && !name.ends_with("Sampler"))
        {
            name.push_str("_sampler");
        }
        samplers.push((handle, comparison, global.binding.expect("a resource")));
    }
    if samplers.is_empty() && shader.tables.is_empty() {
        return text;
    }
    let mut names = naga::FastHashMap::default();
    let (none, none_in_any_case) = (KeywordSet::empty(), CaseInsensitiveKeywordSet::empty());
    Namer::default().reset(&shader.module, none, none, none_in_any_case, &RESERVED_PREFIXES, &mut names);

    for (handle, comparison, key) in samplers {
        let hlsl::BindTarget { space, register, .. } = options.binding_map.remove(&key).expect("a resource");
        options.external_texture_binding_map.insert(key, Default::default());
        let ty = if comparison { "SamplerComparisonState" } else { "SamplerState" };
        let name = &names[&NameKey::GlobalVariable(handle)];
        _ = writeln!(text, "{ty} {name} : register(s{register}, space{space});");
    }
    for (&(handle, id), binding) in shader.tables.iter().zip(0..) {
        let key = ResourceBinding { group: TABLE_GROUP, binding };
        shader.module.global_variables[handle].binding = Some(key);
        options.external_texture_binding_map.insert(key, Default::default());
        declare_table(&mut text, module, &names[&NameKey::GlobalVariable(handle)], id);
    }
    text + "\n"
}

/// Gives the outputs at [`CLIP_LOCATIONS`] their semantics. naga has no semantic with an index, so the second
/// borrows that of cull distances, which are refused.
fn bind_clip_distances(shader: &mut naga::Module) -> String {
    let mut needs_second = false;
    let results = shader.entry_points.iter().filter_map(|entry| entry.function.result.as_ref());
    for handle in results.map(|result| result.ty) {
        let mut ty = shader.types[handle].clone();
        let TypeInner::Struct { members, .. } = &mut ty.inner else { continue };
        for binding in members.iter_mut().filter_map(|member| member.binding.as_mut()) {
            let Binding::Location { location, .. } = *binding else { continue };
            let Some(index) = CLIP_LOCATIONS.iter().position(|&own| own == location) else { continue };
            *binding = Binding::BuiltIn([BuiltIn::ClipDistances, BuiltIn::CullDistance][index]);
            needs_second |= index == 1;
        }
        if ty != shader.types[handle] {
            shader.types.replace(handle, ty);
        }
    }
    if needs_second { "#define SV_CullDistance SV_ClipDistance1\n\n".into() } else { String::new() }
}

fn declare_table(text: &mut String, module: &Module, name: &str, id: ConstId) {
    let (mut ty, mut lengths) = (module.constants[id].ty, String::new());
    while let TypeKind::Array { element, .. } = module.types.kind(ty) {
        _ = write!(lengths, "[{}]", module.types.part_count(ty).unwrap_or(0));
        ty = element;
    }
    _ = write!(text, "static const {} {name}{lengths} = ", type_name(ty));
    write_value(text, module, module.constants[id].ty, Some(id));
    text.push_str(";\n");
}

/// `None` is zero.
fn write_value(text: &mut String, module: &Module, ty: Type, id: Option<ConstId>) {
    let kind = id.map(|id| &module.constants[id].kind);
    if let Some(scalar) = ty.as_scalar() {
        let bits = if let Some(&ConstantKind::Scalar(bits)) = kind { bits } else { 0 };
        return text.push_str(&literal(scalar, bits));
    }
    let (open, close) = if ty.is_builtin() { (type_name(ty) + "(", ')') } else { ("{".into(), '}') };
    text.push_str(&open);
    let (element, _) = module.types.element(ty).expect("a table holds no struct");
    for index in 0..module.types.part_count(ty).unwrap_or(0) as usize {
        if index > 0 {
            text.push_str(", ");
        }
        let part = if let Some(ConstantKind::Parts(parts)) = kind { Some(parts[index]) } else { None };
        write_value(text, module, module.types.plain(element), part);
    }
    text.push(close);
}

/// Of a scalar, a vector or a matrix. naga makes a matrix's columns HLSL's rows.
fn type_name(ty: Type) -> String {
    let scalar = match ty.scalar().expect("a table holds no struct") {
        Scalar::Bool => "bool",
        Scalar::I32 => "int",
        Scalar::U32 => "uint",
        Scalar::I64 => "int64_t",
        Scalar::U64 => "uint64_t",
        Scalar::F16 => "half",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        scalar => unreachable!("`widen_scalars` leaves no {}", scalar.name()),
    };
    match ty.as_matrix() {
        Some(matrix) => format!("{scalar}{}x{}", matrix.columns, matrix.rows),
        None if ty.is_vector() => format!("{scalar}{}", ty.lanes()),
        None => scalar.into(),
    }
}

/// A finite number. The least integer has no literal, since its minus is an operator.
fn literal(scalar: Scalar, bits: u64) -> String {
    let number = scalar.decode(bits);
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::I32 if bits as i32 == i32::MIN => format!("({} - 1)", i32::MIN + 1),
        Scalar::I32 => (bits as i32).to_string(),
        Scalar::U32 => format!("{bits}u"),
        Scalar::I64 if bits as i64 == i64::MIN => format!("({}LL - 1LL)", i64::MIN + 1),
        Scalar::I64 => format!("{}LL", bits as i64),
        Scalar::U64 => format!("{bits}ULL"),
        Scalar::F16 => format!("{:?}h", number as f32),
        Scalar::F32 => format!("{:?}", number as f32),
        Scalar::F64 => format!("{number:?}L"),
        _ => unreachable!("`widen_scalars` leaves no {}", scalar.name()),
    }
}
