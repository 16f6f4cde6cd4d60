//! Spells a lowered module as SPIR-V.
//!
//! Types, constants and variables are declared at their first use, so the output does not depend on how the
//! IR numbers them. Pointers and handles make no code until they are used.

mod arithmetic;
mod assembly;
mod constants;
mod control_flow;
mod coop_matrices;
mod debug;
mod flexible_matrices;
mod fragments;
mod function;
mod globals;
mod halves;
mod interface;
mod kernel;
mod memory;
mod modes;
mod ops;
mod spelling;
mod subgroups;
mod synchronize;
mod textures;
mod types;

use kiln_ir::reflect::Reflection;
use kiln_ir::{
    Body, ConstId, Diagnostic, FuncId, GlobalId, Module, OverrideId, Qualifiers, Scalar, SideTable, Space,
    Stage, Type,
};
use rspirv::spirv::{AddressingModel, BuiltIn, Capability, MemoryModel, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Env, Options};
use assembly::{Assembly, Id};
use kiln_passes::analysis::communication::Synchronization;
pub use types::is_laid_out;

/// Adds the features, and each kernel's parameters, to `reflection`.
pub fn write(
    module: &Module,
    options: &Options,
    debug_info: bool,
    reflection: &mut Reflection,
) -> Result<Vec<u32>, Diagnostic> {
    let (env, no_body) = (options.env, Body::default());
    let mut writer = Writer::new(module, env, &no_body);
    writer.lines = debug_info.then(|| writer.declare_sources());
    writer.declare_interface();
    if env.is_opencl() {
        writer.plan_kernels(reflection);
    }
    // Imports come first, and a caller learns from its callees which variables it uses.
    let mut order = module.callees_first(module.roots());
    order.sort_by_key(|&id| module.functions[id].body.is_some());
    for func in order {
        writer.write_function(func);
    }
    let has_subgroups = writer.out.has(Capability::GroupNonUniform);
    writer.declare_entry_points(options.maximal_reconvergence && has_subgroups && !env.is_opencl());
    writer.declare_memory_model();
    writer.require_halves();
    reflection.features = writer.out.features();
    writer.out.finish(env.minor_version().max(if has_subgroups { 3 } else { 0 }))
}

struct Writer<'m> {
    module: &'m Module,
    env: Env,
    out: Assembly,
    /// Vulkan's own memory model, in which an access says who must see it. Cooperative matrices need it, and so
    /// do a volatile atomic in workgroup memory and a coherent access through an address, which GLSL's model cannot say.
    vulkan_memory_model: bool,
    synchronization: Synchronization,
    /// The resources through which invocations pass data to each other.
    communicates: SideTable<GlobalId, bool>,
    /// Whether any global has one.
    has_qualifiers: bool,
    /// Whether `f16` is only stored, so that values hold it as `f32`.
    widens_halves: bool,
    has_half_type: bool,
    demotes: bool,
    /// How many clip and cull distances a fragment stage reads.
    plane_counts: [u32; 2],
    lines: Option<debug::Lines>,
    types: FxHashMap<(Type, types::Form), Id>,
    constants: SideTable<ConstId, Option<Id>>,
    /// Indices and scopes are asked for too often to be interned each time.
    words: FxHashMap<u32, Id>,
    overrides: SideTable<OverrideId, Option<Id>>,
    globals: SideTable<GlobalId, Option<Id>>,
    /// For each array of buffers, the struct that one of them is.
    blocks: SideTable<GlobalId, Option<Id>>,
    /// The pointers into arrays of resources that may differ between invocations.
    non_uniform: FxHashSet<Id>,
    /// A fragment stage's are decorated otherwise.
    builtins: FxHashMap<(BuiltIn, bool), Id>,
    functions: SideTable<FuncId, function::Written>,
    /// The body that is being written, and how far that has come.
    body: &'m Body,
    current: function::Current,
}

impl<'m> Writer<'m> {
    fn new(module: &'m Module, env: Env, no_body: &'m Body) -> Writer<'m> {
        let mut writer = Writer {
            module,
            env,
            out: Assembly::default(),
            vulkan_memory_model: false,
            synchronization: Synchronization::default(),
            communicates: SideTable::default(),
            has_qualifiers: module.globals.values().any(|global| global.qualifiers != Qualifiers::default()),
            widens_halves: false,
            has_half_type: false,
            demotes: false,
            plane_counts: [0; 2],
            lines: None,
            types: FxHashMap::default(),
            constants: SideTable::default(),
            words: FxHashMap::default(),
            overrides: SideTable::default(),
            globals: SideTable::default(),
            blocks: SideTable::default(),
            non_uniform: FxHashSet::default(),
            builtins: FxHashMap::default(),
            functions: SideTable::default(),
            body: no_body,
            current: function::Current::default(),
        };
        writer.survey();
        let fragment_stages = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Fragment);
        for func in module.callees_first(fragment_stages.map(|(func, ..)| func)) {
            writer.functions[func].is_in_fragment_stage = true;
        }
        writer
    }

    /// Settles what depends on all the module's code.
    fn survey(&mut self) {
        let module = self.module;
        let mut has_matrices = false;
        let mut has_volatile_shared_atomic = false;
        let mut has_coherent_address = false;
        let mut stores_halves = halves::interface_has_halves(module);
        for (_, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                let Some(op) = inst.op() else { return };
                self.synchronization.note(op);
                self.demotes |= matches!(op, kiln_ir::Op::Demote);
                match op {
                    kiln_ir::Op::Dereference(referent) => {
                        has_coherent_address |= referent.coherent || referent.volatile
                    }
                    kiln_ir::Op::PlaneDistance(planes, index) => {
                        let count = &mut self.plane_counts[planes as usize];
                        *count = (*count).max(u32::from(index) + 1);
                    }
                    _ => {}
                }
                if self.has_qualifiers && matches!(op, kiln_ir::Op::Atomic(..)) {
                    let is_shared = matches!(
                        module.type_of(body, inst.args[0]).as_pointer(),
                        Some((Space::Workgroup, _))
                    );
                    has_volatile_shared_atomic |=
                        is_shared && module.qualifiers_of(body, inst.args[0]).volatile;
                }
                // A flattened uniform buffer has its halves in words.
                stores_halves |=
                    op == kiln_ir::Op::Bitcast && body[inst.results[0]].ty.scalar() == Some(Scalar::F16);
                let mut values = inst.args.iter().copied().chain(inst.result().map(Into::into));
                has_matrices |= module.types.has_coop_matrices()
                    && values.any(|value| module.types.contents(module.type_of(body, value)).coop_matrices);
            });
        }
        if has_matrices {
            self.survey_maps();
        }
        has_coherent_address |= self.synchronization.orders_addressed_memory();
        self.vulkan_memory_model =
            !self.env.is_opencl() && (has_matrices || has_volatile_shared_atomic || has_coherent_address);
        self.communicates = self.synchronization.communicating_resources(module);
        let can_widen = !self.env.is_opencl()
            && !has_matrices
            && !module.has_op(|op| matches!(op, kiln_ir::Op::Interpolate(..)));
        self.widens_halves = stores_halves && can_widen && !halves::needs_float16(module);
    }

    fn declare_memory_model(&mut self) {
        let (addressing, model, capabilities): (_, _, &[_]) = if self.env.is_opencl() {
            (AddressingModel::Physical64, MemoryModel::OpenCL, &[Capability::Kernel, Capability::Addresses])
        } else if self.vulkan_memory_model {
            self.require_extension_before(5, "SPV_KHR_vulkan_memory_model");
            (
                AddressingModel::Logical,
                MemoryModel::Vulkan,
                &[Capability::Shader, Capability::VulkanMemoryModel],
            )
        } else {
            (AddressingModel::Logical, MemoryModel::GLSL450, &[Capability::Shader])
        };
        capabilities.iter().for_each(|&capability| self.out.require(capability));
        let is_physical = self.synchronization.follows_addresses && !self.env.is_opencl();
        if is_physical {
            self.out.require(Capability::PhysicalStorageBufferAddresses);
            self.require_extension_before(5, "SPV_KHR_physical_storage_buffer");
        }
        let addressing = if is_physical { AddressingModel::PhysicalStorageBuffer64 } else { addressing };
        if self.out.entry_points.is_empty() {
            self.out.require(Capability::Linkage);
        }
        self.out.memory_model.effect(Op::MemoryModel, &[addressing.into(), model.into()]);
    }

    /// Asks for an extension that SPIR-V 1.`minor_version` took in.
    fn require_extension_before(&mut self, minor_version: u8, name: &'static str) {
        if self.env.minor_version() < minor_version {
            self.out.require_extension(name);
        }
    }

    /// Asks for a Vulkan feature that no capability implies.
    fn require_device_feature(&mut self, name: &str) {
        if !self.env.is_opencl() {
            self.out.device_features.insert(name.to_owned().into());
        }
    }
}
