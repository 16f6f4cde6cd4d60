//! Reads the GLSL of OpenGL, WebGL and Shadertoy.
//!
//! glslang compiles it by OpenGL's rules, once it is [respelled](respell) as a version that has SPIR-V. That SPIR-V
//! is edited until our reader takes it, and the module is then given OpenGL's meaning and its bindings.

mod constants;
mod conventions;
mod declarations;
mod listing;
mod locations;
mod respell;
pub mod shadertoy;
mod split_structs;
mod uniforms;

use kiln_ir::Module;

use super::glslang::{Compiled, find_line};
use super::version::{Dialect, Version};
use crate::{GlslStage, spirv};
use conventions::Conventions;
use declarations::Declarations;
use kiln_build::{Result, assign_bindings};
use listing::Listing;
pub use respell::PREFIX;
use uniforms::Uniforms;

/// What is known of a shader before it is compiled.
#[derive(Clone, Copy)]
pub struct Shader {
    pub dialect: Dialect,
    pub version: Version,
    pub stage: GlslStage,
    /// See [`Options::flip_y`](crate::Options::flip_y).
    pub flip_y: bool,
    /// See [`Options::unit_points`](crate::Options::unit_points).
    pub unit_points: bool,
}

impl Shader {
    /// What glslang is to compile for `text`.
    pub fn source(&self, text: &str) -> String {
        if self.dialect != Dialect::Shadertoy {
            return respell::respell(text, self.version, self.stage, "");
        }
        respell::respell(text, self.version, self.stage, &shadertoy::declarations())
            + &shadertoy::entry_point()
    }

    /// Fills `module` from what glslang has made of the [source](Shader::source).
    pub fn read(&self, module: &mut Module, compiled: &Compiled, context: spirv::Context) -> Result<()> {
        let declarations = Declarations::read(&compiled.log);
        let mut listing = Listing::decode(&compiled.spirv)?;
        let locate = |file: &str, line| find_line(context.files, &module.sources, file, line as usize);
        split_structs::split_structs(&mut listing, |file, line| locate(file, line).unwrap_or_default())?;
        let named_varyings = locations::assign_locations(&mut listing, &declarations, self.stage);
        let uniforms = Uniforms::find(&mut listing, &declarations);
        let conventions = Conventions::take_from(&mut listing, self);

        let context = spirv::Context { loose_uniforms: Some(&uniforms.loose), ..context };
        let globals = spirv::read(module, &listing.encode(), &context)?;
        uniforms.place(module, &globals)?;
        for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
            entry.named_varyings.clone_from(&named_varyings);
        }

        let is_shadertoy = self.dialect == Dialect::Shadertoy;
        let resolution = is_shadertoy.then(|| shadertoy::tag_inputs(module)).flatten();
        if is_shadertoy && !self.flip_y {
            shadertoy::flip_channels(module);
        }
        conventions.apply(module, resolution);
        uniforms::gather_uniforms(module);
        assign_bindings(std::slice::from_mut(module));
        Ok(())
    }
}
