//! The flags of `kgen-spirv` alone.

use std::str::FromStr;

use kiln_ir::Scalar;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kgen-spirv")]
pub struct Options {
    /// The API that will load the SPIR-V
    #[arg(long, value_enum, default_value_t)]
    pub env: Env,
    /// Write SPIR-V as text, through spirv-dis
    #[arg(long)]
    pub asm: bool,
    /// A matrix product that the Vulkan device has, as in 16x16x16:f16:f32; other shapes become plain arithmetic
    #[arg(long = "coop-shape", value_name = "MxNxK:INPUT:SUM", value_delimiter = ',')]
    pub coop_shapes: Vec<CoopShape>,
    /// The invocations in a subgroup of that device, if not 32; a workgroup that does not fill them gets plain arithmetic
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=128))]
    pub coop_lanes: Option<u32>,
    /// A product of which that device has every multiple, by SPV_NV_cooperative_matrix2: for a workgroup of so many invocations, as in 32x16x16:f16:f32:128, or else for a subgroup
    #[arg(long = "coop-granularity", value_name = "MxNxK:INPUT:SUM[:INVOCATIONS]", value_delimiter = ',')]
    pub coop_granularities: Vec<CoopGranularity>,
    /// The most rows or columns of such a matrix, if not 256
    #[arg(long, value_name = "N")]
    pub coop_longest: Option<u32>,
    /// Leave the bounds of run-time arrays to the Vulkan device's robustBufferAccess2
    #[arg(long)]
    pub robust_buffers: bool,
    /// Make the Vulkan device promise, by shaderMaximalReconvergence, that subgroups reconverge
    #[arg(long)]
    pub maximal_reconvergence: bool,
    /// For lavapipe, which otherwise loads through a null address that the code has tested for
    #[arg(long)]
    pub vary_addresses: bool,
    /// For lavapipe and Intel's CPU runtime, which otherwise stop a subgroup that passes more subgroup barriers than another
    #[arg(long)]
    pub lanes_in_step: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Env {
    #[value(name = "vulkan1.1")]
    Vulkan11,
    #[default]
    #[value(name = "vulkan1.2")]
    Vulkan12,
    #[value(name = "vulkan1.3")]
    Vulkan13,
    #[value(name = "opencl")]
    OpenCl,
}

impl Env {
    /// The `x` of SPIR-V 1.x. On OpenCL, subgroup ops raise it to 3.
    pub(crate) fn minor_version(self) -> u8 {
        match self {
            Env::OpenCl => 2,
            Env::Vulkan11 => 3,
            Env::Vulkan12 => 5,
            Env::Vulkan13 => 6,
        }
    }

    pub(crate) fn is_opencl(self) -> bool {
        self == Env::OpenCl
    }
}

/// The product of an `m` by `k` and a `k` by `n` matrix, added to an `m` by `n` one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoopShape {
    pub m: u16,
    pub n: u16,
    pub k: u16,
    pub input: Scalar,
    pub accumulator: Scalar,
}

impl FromStr for CoopShape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<CoopShape, Self::Err> {
        let size = |digits: &str| digits.parse().ok().filter(|&size| size > 0);
        let scalar = |name| Scalar::ALL.into_iter().find(|scalar| scalar.name() == name);
        let parse = || {
            let [m, n, k, input, sum] = text.split(['x', ':']).collect::<Vec<_>>()[..] else { return None };
            Some(CoopShape {
                m: size(m)?,
                n: size(n)?,
                k: size(k)?,
                input: scalar(input)?,
                accumulator: scalar(sum)?,
            })
        };
        parse().ok_or("a shape is three sizes and two types, as in 16x8x16:f16:f32")
    }
}

/// The products whose sizes are multiples of those of `least`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoopGranularity {
    pub least: CoopShape,
    /// Those of the workgroup that holds the matrices, or `None` if a subgroup does.
    pub invocations: Option<u32>,
}

impl FromStr for CoopGranularity {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<CoopGranularity, Self::Err> {
        let counted =
            text.rsplit_once(':').and_then(|(shape, count)| Some((shape, Some(count.parse().ok()?))));
        let (shape, invocations) = counted.unwrap_or((text, None));
        Ok(CoopGranularity { least: shape.parse()?, invocations })
    }
}
