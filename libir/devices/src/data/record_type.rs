//! The `TYPE` of `--buffer NAME=TYPE`.

use kiln_ir::reflect::DataType;
use kiln_ir::{Layout, Length, Member, Module, Scalar, Type, Types};

/// A run-time array of what `spelling` names: a scalar, a vector, a struct of `module`, or a std430 struct of
/// `NAME:TYPE` fields.
pub fn buffer_type(spelling: &str, module: &Module) -> Result<DataType, String> {
    let mut scratch = Module { types: module.types.clone(), ..Module::default() };
    let types = &mut scratch.types;
    let element = if spelling.contains(':') {
        let field = |text: &str| {
            let (name, ty) = text.split_once(':').ok_or(format!("`{text}` is not NAME:TYPE"))?;
            Ok(Member::new(name.trim(), named(ty.trim(), types)?))
        };
        let members: Vec<Member> = spelling.split(',').map(field).collect::<Result<_, String>>()?;
        let mut names = std::collections::HashSet::new();
        if let Some(twice) = members.iter().find(|member| !names.insert(&member.name)) {
            return Err(format!("two fields are named `{}`", twice.name));
        }
        types.lay_out_struct("Element".into(), members, Layout::Std430, None)
    } else {
        named(spelling, types)?
    };
    let array = types.array(element, Length::Runtime);
    Ok(DataType::new(&scratch, array))
}

fn named(name: &str, types: &Types) -> Result<Type, String> {
    let numbers = Scalar::ALL.into_iter().filter(|&scalar| scalar != Scalar::Bool);
    let lanes = numbers.flat_map(|scalar| (1..=4).map(move |lanes| Type::vector(scalar, lanes)));
    let structs = types
        .interned()
        .filter(|&ty| types.as_struct(ty).is_some() && types.is_data(ty) && types.size(ty) > 0);
    lanes
        .chain(structs)
        .find(|&ty| types.as_struct(ty).map_or_else(|| types.display(ty), |it| it.name.to_string()) == name)
        .ok_or(format!(
            "`{name}` is no scalar such as `f32`, vector such as `vec4[u8]`, or struct of the module"
        ))
}
