//! Textures and samplers.

use kiln_devices::data::{NdArray, Number, layout, texture};
use kiln_devices::kernel::{Parameter, TextureArgument};
use kiln_devices::{Data, parse_sampler};
use kiln_ir::reflect::DataType;
use pyo3::prelude::*;

use super::arrays::{as_array, element_name};
use super::{Binder, elements};
use crate::failure::{Failure, Result};
use crate::helpers::helper;
use crate::pack::describe;
use crate::view::Element;

impl<'a> Binder<'a> {
    pub(super) fn bind_handle(
        &mut self,
        parameter: &'a Parameter,
        path: String,
        ty: &DataType,
        value: &Bound<PyAny>,
    ) -> Result<()> {
        if let DataType::Array { element, length, .. } = ty {
            for (index, value) in
                elements(&path, value, length.map(|length| length as usize))?.iter().enumerate()
            {
                self.bind_handle(parameter, format!("{path}[{index}]"), element, value)?;
            }
            return Ok(());
        }
        let parts = helper!(value.py(), "_textures", "parts")?.call1((value,))?;
        let (texels, settings, sampler): (Bound<PyAny>, String, Option<String>) = parts.extract()?;
        let misfit = |problem: String| Failure::misfit(&path, problem);
        let kind = layout::texture_of(ty);
        if let Some(words) = &sampler {
            if matches!(ty, DataType::Texture { .. }) {
                return Err(misfit(
                    "this texture has no sampler of its own, so give the `Sampler` by its name".into(),
                ));
            }
            self.arguments.samplers.push((path.clone(), parse_sampler(words).map_err(misfit)?));
        }
        let Some(kind) = kind else {
            let is_sampler = sampler.is_some() && texels.is_none();
            return if is_sampler {
                Ok(())
            } else {
                Err(misfit(format!("expected a `Sampler`, found {}", describe(value))))
            };
        };

        let expected = || misfit(format!("expected an array or a `Texture`, found {}", describe(value)));
        let array = as_array(&path, &texels)?.ok_or_else(expected)?;
        let number = match &array.element {
            &Element::Scalar(scalar)
                if !scalar.is_float() || scalar.float_format().is_some_and(|it| it.has_arithmetic) =>
            {
                Number::of(scalar)
            }
            other => return Err(misfit(format!("a texture cannot be made of {}", element_name(other)))),
        };
        if parameter.is_written && !texture::holds_texels(number, kind.scalar()) {
            return Err(misfit(format!(
                "the kernel writes texels of {}, which {number} cannot take",
                kind.scalar().name()
            )));
        }
        let array = self.stage(&parameter.name, array, None, parameter.is_written)?;
        self.arguments.textures.push(TextureArgument {
            texels: Data::Array(NdArray::new(array.shape.to_vec(), number, array.memory.read()?)),
            settings: if settings.is_empty() {
                Default::default()
            } else {
                settings.parse().map_err(misfit)?
            },
            written_to: parameter.is_written.then(|| array.memory.clone()),
            name: path,
        });
        Ok(())
    }
}
