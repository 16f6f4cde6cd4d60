//! OpenCL's kernels and linkage.
//!
//! OpenCL has no variables for resources, and none that belong to one invocation. So a kernel takes its
//! resources as parameters and declares its private globals, and each function is handed those that it uses.

use kiln_ir::codes::*;
use kiln_ir::reflect::{Kernel, Parameter, Reflection};
use kiln_ir::{FuncId, GlobalId, Space, Type, TypeKind, Value};
use kiln_passes::analysis::{AccessPath, carried_globals};
use rspirv::spirv::{
    Capability, Decoration, FunctionParameterAttribute, LinkageType, MemoryAccess, Op, OpenclStd100Op,
    StorageClass,
};

use super::Writer;
use super::arithmetic::OPENCL_STD;
use super::assembly::{Id, operands, string};
use super::function::Ids;

impl Writer<'_> {
    /// Works out which globals each function is handed, and describes each kernel's parameters.
    pub(super) fn plan_kernels(&mut self, reflection: &mut Reflection) {
        let module = self.module;
        let carried = carried_globals(module, |global| global.space != Space::Workgroup);
        for func in module.functions.ids() {
            self.functions[func].carried = carried[func].iter().copied().collect();
        }
        let resources: Vec<GlobalId> =
            module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
        for ((func, ..), entry) in module.entry_points().zip(&mut reflection.entry_points) {
            let parameters =
                entry.resources.iter().flat_map(|&index| self.parameters_of(resources[index], index));
            let kernel = entry.kernel.get_or_insert(Kernel {
                parameters: Vec::new(),
                block: entry.workgroup_size,
                workgroups_per_block: [1; 3],
                dynamic_shared_bytes: 0,
                tensor_maps: Vec::new(),
                text: 0..0,
            });
            kernel.parameters = parameters.collect();
            let carried = &mut self.functions[func].carried;
            carried.retain(|&id| !module.globals[id].is_resource());
            carried.extend(entry.resources.iter().map(|&index| resources[index]));
        }
    }

    /// The parameters that stand for a resource, which the reflection lists at the index `resource`.
    fn parameters_of(&self, id: GlobalId, resource: usize) -> Vec<Parameter> {
        let (global, types) = (&self.module.globals[id], &self.module.types);
        match global.space {
            Space::PushConstant => {
                vec![Parameter::Value {
                    resource,
                    size: (types.size(global.ty) as u32).max(1).next_multiple_of(8),
                }]
            }
            Space::Handle => {
                let kind = types.kind(self.module.types.innermost_element(global.ty));
                let parts = |element| {
                    let texture = Parameter::Texture { resource, element, sampler: None };
                    let texture = (!matches!(kind, TypeKind::Sampler { .. })).then_some(texture);
                    let sampler = (!matches!(kind, TypeKind::Texture(_)))
                        .then_some(Parameter::Sampler { resource, element });
                    texture.into_iter().chain(sampler)
                };
                // More would be refused in any case, as too many parameters.
                (0..types.leaves(global.ty).min(256) as u32).flat_map(parts).collect()
            }
            _ if types.runtime_array(global.ty).is_some() => {
                vec![Parameter::Pointer { resource }, Parameter::ByteLength { resource }]
            }
            _ => vec![Parameter::Pointer { resource }],
        }
    }

    pub(super) fn declare_carried(&mut self, func: FuncId, types: &mut Vec<Id>) {
        use FunctionParameterAttribute::{ByVal, NoAlias, NoWrite};
        let is_kernel = self.module.functions[func].entry.is_some();
        for id in self.functions[func].carried.clone() {
            let global = &self.module.globals[id];
            if is_kernel && global.space == Space::Private {
                continue;
            }
            let mut ids = Ids::new();
            for parameter in self.parameters_of(id, 0) {
                let (ty, attribute) = match parameter {
                    Parameter::ByteLength { .. } => (self.ty(Type::U64), None),
                    Parameter::Sampler { .. } => (self.sampler_type(), None),
                    Parameter::Texture { .. } => {
                        let texture =
                            self.module.types.as_texture(self.module.types.innermost_element(global.ty));
                        (self.image_type(texture.expect("a texture")), None)
                    }
                    Parameter::Value { size, .. } if is_kernel => {
                        let word = self.ty(Type::U64);
                        let words = self.array_type(word, size / 8);
                        let block = self.out.intern(Op::TypeStruct, None, operands![words]);
                        (self.pointer_type(StorageClass::Function, block), Some(ByVal))
                    }
                    _ => {
                        let promise = if global.space.is_writable() { NoAlias } else { NoWrite };
                        // A runtime takes either promise to mean that no other invocation changes what it sees.
                        let is_shared = global.qualifiers.is_coherent()
                            || self.may_overlap(global)
                            || self.communicates[id];
                        (
                            self.ty(global.ty.pointer(global.space)),
                            (is_kernel && !is_shared).then_some(promise),
                        )
                    }
                };
                ids.push(self.parameter(ty, attribute, types));
            }
            self.out.name(ids[0], &global.name);
            self.current.carried.insert(id, ids);
        }
    }

    /// Declares the kernel's private globals, and makes its push constants bytes like any buffer's.
    pub(super) fn begin_kernel(&mut self, func: FuncId) {
        for id in self.functions[func].carried.clone() {
            let global = &self.module.globals[id];
            let pointer = match global.space {
                Space::Private => self.write_var(global.ty.pointer(Space::Function), None),
                Space::PushConstant => {
                    let block = self.use_global(id);
                    self.op(Op::Bitcast, global.ty.pointer(global.space), &[block])
                }
                // Intel's CPU runtime takes a kernel's only buffer to overlap nothing, unless its pointer escapes.
                _ if self.synchronization.follows_addresses && self.may_overlap(global) => {
                    let (start, cell) =
                        (self.use_global(id), self.write_var(Type::U64.pointer(Space::Function), None));
                    let number = self.op(Op::ConvertPtrToU, Type::U64, &[start]);
                    self.effect(Op::Store, operands![cell, number, MemoryAccess::VOLATILE]);
                    continue;
                }
                _ => continue,
            };
            self.current.carried.insert(id, [pointer][..].into());
        }
    }

    /// How many whole elements the buffer holds from the end of `path` on.
    pub(super) fn buffer_elements(&mut self, path: &AccessPath, stride: u32) -> Id {
        let Value::Global(buffer) = path.root else {
            self.out.refuse(E0711, || "on OpenCL, a pointer from a foreign caller has no length".into());
            return Id::default();
        };
        let operands =
            [self.current.carried[&buffer][1], self.bits(Type::U64, path.byte_offset(self.module).0)];
        let ty = self.ty(Type::U64);
        let bytes = self.extended(OPENCL_STD, OpenclStd100Op::u_sub_sat as u32, ty, &operands);
        let stride = self.bits(Type::U64, stride.max(1).into());
        let count = self.op(Op::UDiv, Type::U64, &[bytes, stride]);
        self.convert(count, Type::U64, Type::U32)
    }

    /// The parameters that stand for one element of a global of handles. Its indices are constants.
    pub(super) fn carried_handle(&self, global: GlobalId, path: &AccessPath) -> Ids {
        let types = &self.module.types;
        let element = path.indices().fold(0, |element, (step, index)| {
            let count = u64::from(types.part_count(step.whole).unwrap_or(1));
            element * count + self.module.as_bits(index).unwrap_or(0).min(count - 1)
        });
        let ty = self.module.types.innermost_element(self.module.globals[global].ty);
        let each = 1 + usize::from(matches!(types.kind(ty), TypeKind::CombinedSampler(_)));
        let ids = &self.current.carried[&global];
        ids.chunks(each).nth(element as usize).unwrap_or(&ids[..each]).into()
    }

    /// Names a function, and gives it its linkage.
    pub(super) fn name_function(&mut self, id: Id, func: FuncId) {
        let function = &self.module.functions[func];
        match &function.link_name {
            Some(symbol) if function.entry.is_none() => {
                let linkage = if function.body.is_some() { LinkageType::Export } else { LinkageType::Import };
                self.out.require(Capability::Linkage);
                self.out.decorate(id, Decoration::LinkageAttributes, &[string(symbol), linkage.into()]);
                self.out.name(id, symbol);
            }
            // A runtime takes the name for a symbol, which must be no other function's and no builtin's.
            _ if self.env.is_opencl() && function.entry.is_none() => {
                self.out.name(id, &format!("{}.{}", function.name, self.out.functions.len()));
            }
            _ => self.out.name(id, &function.name),
        }
    }
}
