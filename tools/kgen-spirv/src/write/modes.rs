//! The declaration of each entry point, with its execution modes.

use kiln_ir::{Access, DepthWrite, DerivativeGroup, EntryPoint, FuncId, Mode, Output, Scalar, Stage, Type};
use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op};

use super::Writer;
use super::assembly::{Id, id_operands, operands, string};
use crate::Env;

impl Writer<'_> {
    pub(super) fn declare_entry_points(&mut self, must_reconverge: bool) {
        let mut has_module_size = false;
        for (func, function, entry) in self.module.entry_points() {
            let model = match entry.stage {
                _ if self.env.is_opencl() => ExecutionModel::Kernel,
                Stage::Vertex => ExecutionModel::Vertex,
                Stage::Fragment => ExecutionModel::Fragment,
                Stage::Compute => ExecutionModel::GLCompute,
            };
            let written = &self.functions[func];
            let id = written.id;
            // From SPIR-V 1.4 on, the interface is every variable in use.
            let listed =
                written.variables.iter().filter(|&&(_, is_stage)| is_stage || self.env.minor_version() >= 4);
            let mut operands = operands![model, id, string(&function.name)];
            operands.extend(listed.map(|&(variable, _)| Operand::from(variable)));
            self.out.limit_operands(operands.len());
            self.out.entry_points.effect(Op::EntryPoint, &operands);
            if self.functions[func].is_precise {
                self.declare_mode(Op::ExecutionMode, id, ExecutionMode::ContractionOff, Vec::new());
            }
            let asked = Some(Mode::MaximalReconvergence)
                .filter(|mode| must_reconverge && !entry.modes.contains(mode));
            for &mode in entry.modes.iter().chain(&asked) {
                if self.env.is_opencl() {
                    self.require_of_opencl(mode);
                } else {
                    self.declare_vulkan_mode(id, mode);
                }
            }
            match entry.stage {
                Stage::Vertex => self.require_stores(func, "vertexPipelineStoresAndAtomics"),
                Stage::Fragment => {
                    self.require_stores(func, "fragmentStoresAndAtomics");
                    self.declare_fragment_modes(id, entry);
                }
                Stage::Compute => self.declare_workgroup_size(id, entry, &mut has_module_size),
            }
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn declare_vulkan_mode(&mut self, entry: Id, mode: Mode) {
        const QUADS: &str = "SPV_KHR_quad_control";
        const DERIVATIVES: &str = "SPV_KHR_compute_shader_derivatives";
        let mut extension = |name, capability: Option<Capability>, mode| {
            self.out.require_extension(name);
            capability.into_iter().for_each(|capability| self.out.require(capability));
            self.declare_mode(Op::ExecutionMode, entry, mode, Vec::new());
        };
        let (mode, capability, scalar) = match mode {
            // SPIR-V says these by the entry point's inputs and outputs.
            Mode::SampleShading | Mode::InvariantBuiltins | Mode::Merged(_) => return,
            Mode::MaximalReconvergence => {
                return extension(
                    "SPV_KHR_maximal_reconvergence",
                    None,
                    ExecutionMode::MaximallyReconvergesKHR,
                );
            }
            Mode::SubgroupUniformControlFlow => {
                return extension(
                    "SPV_KHR_subgroup_uniform_control_flow",
                    None,
                    ExecutionMode::SubgroupUniformControlFlowKHR,
                );
            }
            Mode::PostDepthCoverage => {
                return extension(
                    "SPV_KHR_post_depth_coverage",
                    Some(Capability::SampleMaskPostDepthCoverage),
                    ExecutionMode::PostDepthCoverage,
                );
            }
            Mode::FullQuads => {
                return extension(
                    QUADS,
                    Some(Capability::QuadControlKHR),
                    ExecutionMode::RequireFullQuadsKHR,
                );
            }
            Mode::QuadDerivatives => {
                return extension(QUADS, Some(Capability::QuadControlKHR), ExecutionMode::QuadDerivativesKHR);
            }
            Mode::DerivativeGroups(DerivativeGroup::Linear) => {
                return extension(
                    DERIVATIVES,
                    Some(Capability::ComputeDerivativeGroupLinearKHR),
                    ExecutionMode::DerivativeGroupLinearKHR,
                );
            }
            Mode::DerivativeGroups(DerivativeGroup::Quads) => {
                return extension(
                    DERIVATIVES,
                    Some(Capability::ComputeDerivativeGroupQuadsKHR),
                    ExecutionMode::DerivativeGroupQuadsKHR,
                );
            }
            Mode::PreserveSpecials(scalar) => {
                (ExecutionMode::SignedZeroInfNanPreserve, Capability::SignedZeroInfNanPreserve, scalar)
            }
            Mode::PreserveSubnormals(scalar) => {
                (ExecutionMode::DenormPreserve, Capability::DenormPreserve, scalar)
            }
            Mode::FlushSubnormals(scalar) => {
                (ExecutionMode::DenormFlushToZero, Capability::DenormFlushToZero, scalar)
            }
            Mode::RoundToEven(scalar) => {
                (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE, scalar)
            }
        };
        self.out.require(capability);
        self.require_extension_before(4, "SPV_KHR_float_controls");
        // Vulkan has a property for each capability and width, such as `shaderDenormPreserveFloat32`.
        self.out.device_features.insert(format!("shader{capability:?}Float{}", scalar.bits()).into());
        self.declare_mode(Op::ExecutionMode, entry, mode, operands![scalar.bits()]);
    }

    /// OpenCL has none of these modes, but most are how it works anyway, or how a device says that it does.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn require_of_opencl(&mut self, mode: Mode) {
        let need = match mode {
            Mode::PreserveSubnormals(Scalar::F16) if self.has_half_type => {
                "CL_DEVICE_HALF_FP_CONFIG.CL_FP_DENORM"
            }
            Mode::PreserveSubnormals(Scalar::F32) => "CL_DEVICE_SINGLE_FP_CONFIG.CL_FP_DENORM",
            Mode::RoundToEven(Scalar::F16) if self.has_half_type => {
                "CL_DEVICE_HALF_FP_CONFIG.CL_FP_ROUND_TO_NEAREST"
            }
            Mode::PreserveSubnormals(_)
            | Mode::RoundToEven(_)
            | Mode::PreserveSpecials(_)
            | Mode::SubgroupUniformControlFlow
            | Mode::InvariantBuiltins
            | Mode::Merged(_) => return,
            // `keep_exits_in_loops` sees to this in every kernel.
            Mode::MaximalReconvergence => return,
            // The verifier and `check` let no kernel have these.
            Mode::SampleShading
            | Mode::FlushSubnormals(_)
            | Mode::PostDepthCoverage
            | Mode::FullQuads
            | Mode::QuadDerivatives
            | Mode::DerivativeGroups(_) => return,
        };
        self.out.device_features.insert(need.into());
    }

    fn require_stores(&mut self, func: FuncId, feature: &'static str) {
        let is_writable =
            |id| self.access_of(&self.module.globals[id]).is_some_and(|access| access != Access::Read);
        if self.module.globals.ids().any(is_writable)
            && self.module.globals_used_by(func).into_iter().any(is_writable)
        {
            self.require_device_feature(feature);
        }
    }

    fn declare_mode(&mut self, op: Op, entry: Id, mode: ExecutionMode, values: Vec<Operand>) {
        self.out.execution_modes.effect(op, &[operands![entry, mode], values].concat());
    }

    fn declare_fragment_modes(&mut self, id: Id, entry: &EntryPoint) {
        let writes_depth = entry.outputs.contains(&Output::FragDepth);
        let modes = [
            (ExecutionMode::OriginUpperLeft, true),
            (ExecutionMode::EarlyFragmentTests, entry.early_fragment_tests),
            (ExecutionMode::DepthReplacing, writes_depth),
            (ExecutionMode::DepthGreater, entry.depth_write == DepthWrite::Greater),
            (ExecutionMode::DepthLess, entry.depth_write == DepthWrite::Less),
            (ExecutionMode::DepthUnchanged, entry.depth_write == DepthWrite::Unchanged),
        ];
        for (mode, _) in modes.into_iter().filter(|&(_, holds)| holds) {
            self.declare_mode(Op::ExecutionMode, id, mode, Vec::new());
        }
    }

    fn declare_workgroup_size(&mut self, id: Id, entry: &EntryPoint, has_module_size: &mut bool) {
        if let Some([x, y, z]) = entry.fixed_workgroup_size() {
            return self.declare_mode(Op::ExecutionMode, id, ExecutionMode::LocalSize, operands![x, y, z]);
        }
        let size = id_operands(&entry.workgroup_size.map(|extent| self.extent(extent)));
        if self.env == Env::Vulkan13 {
            self.require_device_feature("maintenance4");
            return self.declare_mode(Op::ExecutionModeId, id, ExecutionMode::LocalSizeId, size);
        }
        // The constant below takes the place of this, in every entry point.
        self.declare_mode(Op::ExecutionMode, id, ExecutionMode::LocalSize, operands![1u32, 1u32, 1u32]);
        if !std::mem::replace(has_module_size, true) {
            let ty = self.ty(Type::vector(Scalar::U32, 3));
            let size = self.out.declare(Op::SpecConstantComposite, Some(ty), size);
            self.out.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize.into()]);
        }
    }
}
