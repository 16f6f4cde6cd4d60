//! The values of a [`Compiler`](crate::Compiler)'s settings. The stages have enums of their own, which may change.

/// Declares enums that each convert to a stage's. A variant is followed by its name there.
macro_rules! choices {
    ($($(#[$meta:meta])* $name:ident => $inner:ty {
        $($(#[$variant_meta:meta])* $variant:ident => $inner_variant:ident,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            pub(crate) fn inner(self) -> $inner {
                match self {
                    $($name::$variant => <$inner>::$inner_variant,)*
                }
            }
        }
    )*};
}

choices! {
    /// How much to optimise.
    Level => kopt::Level {
        /// Change nothing.
        O0 => O0,
        /// Simplify each function, and keep every call and loop.
        O1 => O1,
        /// Also inline, unroll and move code. This is the default.
        O2 => O2,
    }

    /// Which derivative of a kernel `E` to add.
    DerivativeMode => kdiff::Mode {
        /// `E_backward`, which reads the gradients of the outputs, and adds into those of the inputs.
        Reverse => Reverse,
        /// `E_forward`, which does all that `E` does, reads the inputs' tangents, and writes the outputs'.
        Forward => Forward,
    }

    /// What an index out of range does.
    Bounds => kiln_passes::Bounds {
        /// A read gives zero or some value of that array, and a write is dropped. This is the default.
        Safe => Safe,
        /// Anything may happen.
        Unchecked => Unchecked,
    }

    /// What becomes of print and assert.
    PrintMode => kiln_passes::PrintMode {
        /// Records in a storage buffer, which the host decodes with the reflection. This is the default.
        Buffer => Buffer,
        /// The target's own printf.
        Native => Native,
        /// Nothing.
        Off => Off,
    }

    /// The language of a source.
    Language => kparse::Language {
        /// NZSL.
        Nzsl => Nzsl,
        /// WGSL, or WESL if it has an import or a condition.
        Wgsl => Wgsl,
        /// WESL.
        Wesl => Wesl,
        /// SPIR-V, as words.
        Spirv => Spirv,
        /// GLSL, for the API that its version and its declarations show.
        Glsl => Glsl,
        /// GLSL for Vulkan.
        VulkanGlsl => Vulkan,
        /// GLSL for OpenGL or WebGL.
        OpenGlGlsl => Opengl,
        /// GLSL that defines `mainImage`.
        Shadertoy => Shadertoy,
    }

    /// The stage of a GLSL source, or of the entry points to write as GLSL, HLSL or MSL.
    Stage => kparse::GlslStage {
        /// A vertex shader.
        Vertex => Vert,
        /// A fragment shader.
        Fragment => Frag,
        /// A compute shader.
        Compute => Comp,
    }

    /// The API that will load the SPIR-V.
    SpirvEnv => kgen_spirv::Env {
        /// Vulkan 1.1.
        Vulkan11 => Vulkan11,
        /// Vulkan 1.2. This is the default.
        Vulkan12 => Vulkan12,
        /// Vulkan 1.3.
        Vulkan13 => Vulkan13,
        /// OpenCL.
        OpenCl => OpenCl,
    }

    /// Whose WGSL to write.
    WgslDialect => kgen_wgsl::Dialect {
        /// What browsers take. This is the default.
        Standard => Standard,
        /// What wgpu takes, with its 64-bit types.
        Wgpu => Wgpu,
    }

    /// Which GLSL to write.
    GlslVersion => kgen_glsl::Version {
        /// OpenGL 3.3.
        Desktop330 => Desktop330,
        /// OpenGL 4.3.
        Desktop430 => Desktop430,
        /// OpenGL 4.5. This is the default.
        Desktop450 => Desktop450,
        /// OpenGL ES 3.0 and WebGL 2.
        Es300 => Es300,
        /// OpenGL ES 3.1.
        Es310 => Es310,
    }
}
