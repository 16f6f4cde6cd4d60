//! The resources of WGSL text, as naga lays them out.

use std::collections::BTreeMap;

use naga::{AddressSpace, ArraySize, Module, ScalarKind, TypeInner};

use crate::interface::{Kind, OPEN_ELEMENTS, Resource, Scalar};

pub fn resources(text: &[u8]) -> Result<Vec<Resource>, String> {
    let text = String::from_utf8_lossy(text).replace("enable subgroups;", "");
    let module = naga::front::wgsl::parse_str(&text).map_err(|cause| format!("naga: {cause}"))?;
    let resources = module.global_variables.iter().filter_map(|(_, variable)| {
        let (binding, ty) = (variable.binding?, &module.types[variable.ty].inner);
        let kind = match (variable.space, ty) {
            (AddressSpace::Uniform, _) => Kind::Uniform,
            (AddressSpace::Storage { .. }, _) => Kind::Storage,
            (_, TypeInner::Sampler { .. }) => Kind::Sampler,
            _ => Kind::Texture,
        };
        let mut scalars = BTreeMap::new();
        flatten(&module, ty, 0, &mut Vec::new(), &mut scalars);
        let (name, slot) = (variable.name.clone()?, (binding.group, binding.binding));
        Some(Resource { name, kind, slot, count: 1, scalars, is_used: true })
    });
    Ok(resources.collect())
}

fn flatten(
    module: &Module,
    ty: &TypeInner,
    offset: u32,
    path: &mut Vec<String>,
    scalars: &mut BTreeMap<u32, Scalar>,
) {
    let (part, count, stride) = match *ty {
        TypeInner::Vector { size, scalar } => (&TypeInner::Scalar(scalar), size.into(), scalar.width.into()),
        TypeInner::Matrix { columns, rows, scalar } => {
            let stride = u32::from(rows).next_power_of_two() * u32::from(scalar.width);
            (&TypeInner::Vector { size: rows, scalar }, columns.into(), stride)
        }
        TypeInner::Array { base, size: ArraySize::Constant(count), stride } => {
            (&module.types[base].inner, count.get(), stride)
        }
        TypeInner::Array { base, stride, .. } => (&module.types[base].inner, OPEN_ELEMENTS, stride),
        TypeInner::Struct { ref members, .. } => {
            for member in members {
                path.push(member.name.clone().unwrap_or_default());
                flatten(module, &module.types[member.ty].inner, offset + member.offset, path, scalars);
                path.pop();
            }
            return;
        }
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
            let letter = match scalar.kind {
                ScalarKind::Sint => 'i',
                ScalarKind::Uint => 'u',
                _ => 'f',
            };
            scalars
                .insert(offset, Scalar { ty: format!("{letter}{}", scalar.width * 8), path: path.clone() });
            return;
        }
        _ => return,
    };
    (0..count).for_each(|index| flatten(module, part, offset + index * stride, path, scalars));
}
