//! A kernel's parameters, the memory that it owns, and its builtins.

use super::staging::stages_much;
use std::collections::BTreeMap;
use std::fmt::Write;

use kiln_ir::codes::*;
use kiln_ir::reflect::{Entry, Kernel, Parameter, TensorMap};
use kiln_ir::{Body, Builtin, Diagnostic, EntryPoint, GlobalId, Layout, Local, Op, Scalar, Space, WarpOp};
use kiln_passes::analysis::{WIDEST_ACCESS, Writes};
use kiln_passes::speed::Magic;
use kiln_passes::tiles::STAGING_ALIGNMENT;
use smallvec::smallvec;

use super::access::Root;
use super::inputs::{ComparisonInput, TextureInput};
use super::memory::{Address, StateSpace};
use super::symbols::{private_name, spell};
use super::{Emitter, Operands, WARP_SIZE};
use crate::arch::{Arch, Version};
use crate::code::Class::{B32, B64, Pred};
use crate::code::{Operand, compute};

/// Workgroup memory past this has to be asked for at the launch.
pub const MOST_STATIC_SHARED_BYTES: u64 = 48 << 10;
const MOST_PARAMETER_BYTES: u64 = 32764;
const MOST_PARAMETER_BYTES_BEFORE_8_1: u64 = 4096;
/// So many threads can each have as many registers as an instruction can name.
const THREADS_WITH_ALL_REGISTERS: u64 = 256;
const AXES: [char; 3] = ['x', 'y', 'z'];

/// How many threads a block of this kernel has.
pub fn threads_of(entry: &EntryPoint) -> u32 {
    entry.fixed_workgroup_size().map_or(1, |size| size.iter().product())
}

/// The registers that each thread of so large a block can have, if that is fewer than an instruction can name.
pub fn register_limit(threads: u32) -> Option<u32> {
    // A multiprocessor has four files, each for a quarter of the warps, and hands out eight registers at a time.
    const REGISTERS_IN_A_FILE: u32 = 16384;
    let threads_in_a_file = threads.div_ceil(4 * WARP_SIZE) * WARP_SIZE;
    (u64::from(threads) > THREADS_WITH_ALL_REGISTERS).then(|| REGISTERS_IN_A_FILE / threads_in_a_file / 8 * 8)
}

#[derive(Default)]
struct ParameterList {
    described: Vec<Parameter>,
    /// Each declaration, and the comment that follows it.
    lines: Vec<(String, String)>,
    bytes: u64,
}

impl ParameterList {
    fn add(&mut self, parameter: Parameter, [size, align]: [u32; 2], comment: String) -> Operand {
        let name = Operand::Parameter(self.described.len() as u32);
        let declaration = match parameter {
            Parameter::Value { .. } | Parameter::TensorMap { .. } => {
                format!(".param .align {align} .b8 {name}[{size}]")
            }
            _ => format!(".param .u{} {name}", size * 8),
        };
        self.described.push(parameter);
        self.lines.push((declaration, comment));
        self.bytes = self.bytes.next_multiple_of(align.into()) + u64::from(size);
        name
    }
}

impl Emitter<'_, '_> {
    /// Writes the kernel's header, reads its parameters and sets up its memory.
    pub(super) fn begin_kernel(&mut self, entry: &mut Entry, out: &mut String) -> Result<(), Diagnostic> {
        self.locate(self.function.span);
        let mut parameters = ParameterList::default();
        let writes = Writes::new(self.module, self.func);
        for &resource in &entry.resources {
            self.take_resource(resource, &writes, &mut parameters);
        }
        for &resource in &entry.resources {
            self.take_comparisons(resource, &mut parameters);
        }
        let merged = self.function.entry.as_ref().and_then(EntryPoint::merged);
        let workgroups_per_block = merged.map_or([1; 3], |merged| merged.workgroups_per_block);
        for axis in (0..3).filter(|&axis| workgroups_per_block[axis] > 1) {
            let (parameter, comment) =
                (Parameter::WorkgroupCount { axis: axis as u8 }, format!("workgroups along {}", AXES[axis]));
            self.workgroup_counts[axis] = Some(parameters.add(parameter, [4, 4], comment));
        }
        let tensor_maps = self.take_tensor_maps(&mut parameters);
        let block = entry.kernel.as_ref().map_or(entry.workgroup_size, |kernel| kernel.block);
        self.check_parameter_bytes(parameters.bytes)?;
        let dynamic_shared_bytes = self.place_workgroup_memory()?;
        self.place_private_memory();
        self.find_existing_lanes(block);

        entry.symbol = self.unit.symbols.of(self.func).into();
        let _ = writeln!(out, ".visible .entry {}(", entry.symbol);
        for (position, (declaration, comment)) in parameters.lines.iter().enumerate() {
            let comma = if position + 1 < parameters.lines.len() { "," } else { "" };
            let _ = writeln!(out, "\t{declaration}{comma} // {comment}");
        }
        let [x, y, z] = block;
        let _ = writeln!(out, ")\n.reqntid {x}, {y}, {z}");
        // `ptxas` saves registers to fit more blocks, and cannot see that dynamic memory leaves no room for them.
        let blocks = Arch::MOST_SHARED_BYTES.checked_div(dynamic_shared_bytes.into());
        let has_no_room = blocks
            .is_some_and(|blocks| blocks == 1 || blocks * u64::from(x * y * z) <= THREADS_WITH_ALL_REGISTERS);
        let moves_registers =
            self.body.has_op(Body::ROOT, |op| matches!(op, Op::Warp(WarpOp::KeepRegisters { .. })));
        if has_no_room || moves_registers || stages_much(self.module, self.body) {
            out.push_str(".minnctapersm 1\n");
        }
        entry.kernel = Some(Kernel {
            parameters: parameters.described,
            block,
            workgroups_per_block,
            dynamic_shared_bytes,
            tensor_maps,
            text: 0..0,
        });
        Ok(())
    }

    fn take_resource(&mut self, resource: usize, writes: &Writes, parameters: &mut ParameterList) {
        let id = self.unit.resources[resource];
        let (global, types) = (&self.module.globals[id], &self.module.types);
        let name = spell(&global.name);
        match global.space {
            Space::Handle => {
                let used = self.unit.inputs[self.func].textures.iter().filter(|input| input.texture == id);
                for input @ TextureInput { element, sampler, .. } in used.copied().collect::<Vec<_>>() {
                    let sampler = sampler.and_then(|id| self.unit.resources.binary_search(&id).ok());
                    let slot = parameters.add(
                        Parameter::Texture { resource, element, sampler },
                        [8, 8],
                        name.clone(),
                    );
                    self.textures.insert(input, compute!(self, B64, "ld.param.u64 [{slot}]"));
                }
            }
            Space::PushConstant => {
                let size = types.size(global.ty).max(1) as u32;
                let align = types.align(global.ty, Layout::Std430).min(WIDEST_ACCESS);
                let slot = parameters.add(Parameter::Value { resource, size }, [size, align], name);
                self.roots[id] =
                    Some(Root { address: Address::new(StateSpace::Parameter, slot), length: None });
            }
            _ => {
                let slot = parameters.add(Parameter::Pointer { resource }, [8, 8], name.clone());
                // Views of one buffer then share what is computed of their addresses.
                let mut views =
                    self.module.views_with(id).filter(|&view| self.module.globals[view].space.is_buffer());
                let base = views
                    .find_map(|view| self.roots[view])
                    .map(|root| root.address.base)
                    .unwrap_or_else(|| {
                        let generic = compute!(self, B64, "ld.param.u64 [{slot}]");
                        compute!(self, B64, "cvta.to.global.u64 {generic}")
                    });
                let slot =
                    parameters.add(Parameter::ByteLength { resource }, [8, 8], format!("bytes in {name}"));
                let length =
                    self.demand.has_length(id).then(|| self.runtime_array_length(id, slot)).flatten();
                let space = self.buffer_space(id, writes.leaves_unchanged(self.module, id));
                self.roots[id] = Some(Root { address: Address::new(space, base), length });
            }
        }
    }

    fn take_comparisons(&mut self, resource: usize, parameters: &mut ParameterList) {
        let id = self.unit.resources[resource];
        let used = self.unit.inputs[self.func].comparisons.iter().filter(|input| input.sampler == id);
        for input @ ComparisonInput { element, .. } in used.copied().collect::<Vec<_>>() {
            let comment = format!("settings of {}", spell(&self.module.globals[id].name));
            let slot = parameters.add(Parameter::Comparison { resource, element }, [4, 4], comment);
            self.comparisons.insert(input, compute!(self, B32, "ld.param.u32 [{slot}]"));
        }
    }

    /// Those that are still in use.
    fn take_tensor_maps(&mut self, parameters: &mut ParameterList) -> Vec<TensorMap> {
        let settings = self.unit.settings;
        let Some((_, all)) = settings.tensor_maps.iter().find(|(name, _)| *name == self.function.name) else {
            return Vec::new();
        };
        let mut used = BTreeMap::new();
        self.body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::Warp(WarpOp::CopyPanel { map, .. })) = inst.op() {
                used.extend(self.body.root(inst.args[2]).as_global().map(|buffer| (map, buffer)));
            }
        });
        for (map, (&number, buffer)) in used.iter().enumerate() {
            let resource = self.unit.resources.binary_search(buffer).expect("a buffer is a resource");
            let comment = format!("a tensor map of {}", spell(&self.module.globals[*buffer].name));
            let slot = parameters.add(
                Parameter::TensorMap { resource, map },
                [TensorMap::BYTES, TensorMap::ALIGNMENT],
                comment,
            );
            let address = self.generic_address(Address::new(StateSpace::Parameter, slot));
            self.tensor_maps.insert(number, address);
        }
        used.into_keys().map(|number| all[usize::from(number)].clone()).collect()
    }

    fn runtime_array_length(&mut self, id: GlobalId, byte_length: Operand) -> Option<Operand> {
        let shape = |buffer: GlobalId| {
            let (offset, array) = self.module.types.runtime_array(self.module.globals[buffer].ty)?;
            Some((offset, self.module.types.element(array)?.1))
        };
        let (offset, stride) = shape(id)?;
        let is_alike = |&view: &GlobalId| {
            self.module.globals[view].space.is_buffer() && shape(view) == Some((offset, stride))
        };
        if let Some(known) =
            self.module.views_with(id).filter(is_alike).find_map(|view| self.roots[view]?.length)
        {
            return Some(known);
        }
        let mut bytes = compute!(self, B64, "ld.param.u64 [{byte_length}]");
        if offset > 0 {
            bytes = compute!(self, B64, "sub.s64 {bytes}, {offset}");
            bytes = compute!(self, B64, "max.s64 {bytes}, 0");
        }
        let count = self.elements_in(bytes, stride.max(1));
        let [low, high] = [false, true].map(|is_high| self.half_of(count, is_high));
        let fits = compute!(self, Pred, "setp.eq.b32 {high}, 0");
        Some(self.select(fits, low, Operand::I32(-1)))
    }

    /// `bytes / stride`, in 64 bits.
    fn elements_in(&mut self, bytes: Operand, stride: u32) -> Operand {
        if stride.is_power_of_two() {
            return compute!(self, B64, "shr.u64 {bytes}, {}", stride.ilog2());
        }
        let Magic { factor, is_short, shift } = Magic::new(stride.into(), 64);
        let mut scaled = compute!(self, B64, "mul.hi.u64 {bytes}, {factor:#x}");
        if is_short {
            let rest = compute!(self, B64, "sub.u64 {bytes}, {scaled}");
            let half = compute!(self, B64, "shr.u64 {rest}, 1");
            scaled = compute!(self, B64, "add.u64 {half}, {scaled}");
        }
        compute!(self, B64, "shr.u64 {scaled}, {shift}")
    }

    fn check_parameter_bytes(&mut self, bytes: u64) -> Result<(), Diagnostic> {
        if bytes > MOST_PARAMETER_BYTES {
            let message = format!("the parameters of `{}` take {bytes} bytes", self.function.name);
            return Err(Diagnostic::error(E0772, message)
                .at(self.function.span)
                .note(format!("CUDA allows {MOST_PARAMETER_BYTES}"))
                .help("keep large push constants in a uniform buffer"));
        }
        if bytes > MOST_PARAMETER_BYTES_BEFORE_8_1 {
            self.unit.require(Version(8, 1));
        }
        Ok(())
    }

    fn globals_in(&self, space: Space) -> Vec<GlobalId> {
        let used = self.unit.inputs[self.func].memory.iter().copied();
        used.filter(|&id| self.module.globals[id].space == space).collect()
    }

    fn shared_bytes(&self, id: GlobalId) -> u64 {
        self.module.types.size(self.module.globals[id].ty).max(1).next_multiple_of(WIDEST_ACCESS.into())
    }

    /// The workgroup memory whose addresses the hardware swizzles.
    fn staged_globals(&self) -> Vec<GlobalId> {
        let mut staged = Vec::new();
        self.body.walk(Body::ROOT, &mut |_, inst| {
            let factors = match inst.op() {
                Some(Op::Warp(WarpOp::MultiplyStaged { .. })) => &inst.args[2..],
                Some(Op::Warp(WarpOp::CopyPanel { .. })) => &inst.args[..1],
                _ => &[],
            };
            staged.extend(factors.iter().filter_map(|&factor| self.body.root(factor).as_global()));
        });
        staged
    }

    /// Gives the bytes that the launch has to ask for.
    fn place_workgroup_memory(&mut self) -> Result<u32, Diagnostic> {
        let (mut globals, staged) = (self.globals_in(Space::Workgroup), self.staged_globals());
        // Each of those fills whole multiples of its alignment.
        globals.sort_by_key(|id| !staged.contains(id));
        let alignment = if staged.is_empty() { WIDEST_ACCESS } else { STAGING_ALIGNMENT };
        let total: u64 = globals.iter().map(|&id| self.shared_bytes(id)).sum();
        if total > Arch::MOST_SHARED_BYTES {
            let largest = globals
                .iter()
                .max_by_key(|&&id| self.shared_bytes(id))
                .map(|&id| self.module.globals[id].span);
            let message = format!("`{}` uses {total} bytes of workgroup memory", self.function.name);
            return Err(Diagnostic::error(E0771, message)
                .at(self.function.span)
                .note(format!("no NVIDIA GPU gives a workgroup more than {}", Arch::MOST_SHARED_BYTES))
                .note_at(largest.unwrap_or_default(), "this is the largest part"));
        }
        let mut dynamic_bytes = 0;
        for id in globals {
            if total <= MOST_STATIC_SHARED_BYTES && staged.is_empty()
                || self.unit.inputs[self.func].pinned.contains(&id)
            {
                self.place_statically(id);
                continue;
            }
            let name = if staged.is_empty() { "$dynamic_shared" } else { "$staging" };
            self.unit.declare(&format!(".extern .shared .align {alignment} .b8 {name}[];"));
            let start = compute!(self, B32, "mov.u32 {name}");
            let address = Address::new(StateSpace::Shared, start).at(dynamic_bytes as i64);
            self.roots[id] = Some(Root { address, length: None });
            dynamic_bytes += self.shared_bytes(id);
        }
        Ok(dynamic_bytes as u32)
    }

    /// Makes a variable of the file for some workgroup memory. `ptxas` gives it room in the kernels that use it.
    pub(super) fn place_statically(&mut self, id: GlobalId) {
        let name = private_name(&format!("shared_{}", self.module.globals[id].name), kiln_ir::Id::index(id));
        self.unit.declare(&format!(".shared .align 16 .b8 {name}[{}];", self.shared_bytes(id)));
        let base = compute!(self, B32, "mov.u32 {name}");
        self.roots[id] = Some(Root { address: Address::new(StateSpace::Shared, base), length: None });
    }

    fn place_private_memory(&mut self) {
        for id in self.globals_in(Space::Private) {
            let global = &self.module.globals[id];
            let address = self.new_variable(global.ty, global.init);
            self.roots[id] = Some(Root { address, length: None });
        }
    }

    /// The last warp of a block may lack some lanes.
    fn find_existing_lanes(&mut self, size: [u32; 3]) {
        let threads: u32 = size.iter().product();
        if !self.unit.inputs[self.func].needs_lanes {
            return;
        }
        let last_mask = Operand::I32(((1u32 << (threads % WARP_SIZE)) - 1) as i32);
        if threads < WARP_SIZE {
            self.lanes = last_mask;
        } else if !threads.is_multiple_of(WARP_SIZE) {
            let index = self.thread_index();
            let is_last = compute!(self, Pred, "setp.ge.u32 {index}, {}", threads / WARP_SIZE * WARP_SIZE);
            self.lanes = compute!(self, B32, "selp.b32 {last_mask}, -1, {is_last}");
        }
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, result: Local) -> Operands {
        let lane = |axis: usize| match builtin {
            _ if !self.demand.has_lane(result, axis) => Operand::I32(0),
            Builtin::LocalInvocationId => self.thread_id(axis),
            Builtin::WorkgroupId => compute!(self, B32, "mov.u32 %ctaid.{}", AXES[axis]),
            Builtin::WorkgroupCount => match self.workgroup_counts[axis] {
                Some(parameter) => compute!(self, B32, "ld.param.u32 [{parameter}]"),
                None => compute!(self, B32, "mov.u32 %nctaid.{}", AXES[axis]),
            },
            _ => {
                let block = compute!(self, B32, "mov.u32 %ctaid.{}", AXES[axis]);
                let (size, thread) = (self.block_size(axis), self.thread_id(axis));
                compute!(self, B32, "mad.lo.u32 {block}, {size}, {thread}")
            }
        };
        if builtin.ty().is_vector() {
            return (0..3).map(lane).collect();
        }
        smallvec![match builtin {
            Builtin::LocalInvocationIndex => self.thread_index(),

            Builtin::SubgroupInvocationIndex => self.lane_index(),
            Builtin::SubgroupIndex => {
                let index = self.thread_index();
                compute!(self, B32, "shr.u32 {index}, 5")
            }
            Builtin::SubgroupCount => {
                let [x, y, z] = [0, 1, 2].map(|axis| self.block_size(axis));
                let plane = compute!(self, B32, "mul.lo.u32 {x}, {y}");
                let rounded_up = compute!(self, B32, "mad.lo.u32 {plane}, {z}, 31");
                compute!(self, B32, "shr.u32 {rounded_up}, 5")
            }
            // The size of a subgroup has been folded, and other stages refused.
            _ => self.unspellable(Op::Builtin(builtin), Scalar::U32),
        }]
    }

    /// From the thread's index where that is cheap: `ptxas` then knows how the two are related.
    pub(super) fn lane_index(&mut self) -> Operand {
        match self.block_size(0) {
            Operand::I32(size) if size % WARP_SIZE as i32 == 0 => {
                let thread = self.thread_id(0);
                compute!(self, B32, "and.b32 {thread}, 31")
            }
            _ => compute!(self, B32, "mov.u32 %laneid"),
        }
    }

    fn block_size(&mut self, axis: usize) -> Operand {
        match self.function.entry.as_ref().and_then(|entry| entry.fixed_workgroup_size()) {
            Some(size) => Operand::I32(size[axis] as i32),
            None => compute!(self, B32, "mov.u32 %ntid.{}", AXES[axis]),
        }
    }

    fn thread_id(&mut self, axis: usize) -> Operand {
        match self.block_size(axis) {
            Operand::I32(1) => Operand::I32(0),
            _ => compute!(self, B32, "mov.u32 %tid.{}", AXES[axis]),
        }
    }

    fn thread_index(&mut self) -> Operand {
        (0..3).rev().fold(Operand::I32(0), |outer, axis| {
            let (size, thread) = (self.block_size(axis), self.thread_id(axis));
            if outer == Operand::I32(0) {
                thread
            } else {
                compute!(self, B32, "mad.lo.u32 {outer}, {size}, {thread}")
            }
        })
    }
}
