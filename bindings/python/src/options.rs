//! Python's values of options, as `-D` spells them.

use kiln::Loaded;
use kiln_ir::OptionValue;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};
use serde_json::json;

use crate::helpers::helper;

/// Names with their values, sorted, and no name twice. A name without a value is left unset.
pub type Defines = Vec<(String, Option<String>)>;

/// `ty` is the option's type as its source spells it, and `None` for a macro of GLSL.
pub fn set(defines: &mut Defines, name: &str, ty: Option<&str>, value: &Bound<PyAny>) -> PyResult<()> {
    let text = if value.is_exact_instance_of::<PyInt>() {
        Some(value.to_string())
    } else if let Ok(truth) = value.cast::<PyBool>() {
        // To a preprocessor, `true` is a name like any other, and so zero.
        Some(if ty.is_some() { truth.is_true().to_string() } else { u8::from(truth.is_true()).to_string() })
    } else {
        helper!(value.py(), "_options", "spell")?.call1((name, ty, value))?.extract()?
    };
    match defines.binary_search_by(|(other, _)| other.as_str().cmp(name)) {
        Ok(index) => defines[index].1 = text,
        Err(index) => defines.insert(index, (name.into(), text)),
    }
    Ok(())
}

/// A JSON object with the value of each option and override in `loaded`.
pub fn values(Loaded { module, set_overrides, .. }: &Loaded) -> String {
    let options = module.options.iter().map(|option| (&option.name, option.value.clone()));
    let set = set_overrides.iter().map(|set| (&set.name, set.ty, Some(set.bits)));
    let unset = module.named_overrides().map(|(id, item)| (&item.name, item.ty, module.default_bits(id)));
    let overrides = set.chain(unset).map(|(name, ty, bits)| {
        (name, ty.as_scalar().zip(bits).map(|(scalar, bits)| OptionValue::of_scalar(scalar, bits)))
    });
    let values = options.chain(overrides).map(|(name, value)| (name.to_string(), json!(value)));
    serde_json::Value::Object(values.collect()).to_string()
}
