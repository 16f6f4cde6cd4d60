//! Functions and calls.

use std::collections::BTreeSet;

use kiln_ir::{Body, ConstId, FuncId, GlobalId, Inline, Local, Op as IrOp, SideTable, Space, Type, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute, Op, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Writer;
use super::assembly::{Id, Words, id_operands, operands};
use super::control_flow::Target;

const MAX_PARAMETERS: usize = 255;

pub type Ids = SmallVec<[Id; 4]>;

/// What callers and entry points need to know of a function.
#[derive(Clone, Default)]
pub struct Written {
    pub id: Id,
    pub is_in_fragment_stage: bool,
    /// On OpenCL, whether it or a callee has a precise op.
    pub is_precise: bool,
    /// The module's variables that it or its callees use, and whether each is an input or an output.
    pub variables: BTreeSet<(Id, bool)>,
    /// On OpenCL, the globals that it takes as parameters after its own.
    pub carried: Vec<GlobalId>,
    /// How many storage floats a map hands it. They and its result are real ones, and not their bits.
    pub real_floats: usize,
}

#[derive(Default)]
pub struct Current {
    pub func: Option<FuncId>,
    parameters: Words,
    /// The code so far, cut where something is filled in later: the variables, or a loop's phis.
    pub pieces: Vec<Words>,
    code: Words,
    /// The label of the last block.
    pub block: Id,
    variables: Words,
    pub values: SideTable<Local, Id>,
    /// The blocks that the constructs around the current one may branch to.
    pub targets: Vec<Target>,
    /// A variable that holds each array or matrix value that is indexed at run time.
    pub spilled: SideTable<Local, Option<Id>>,
    /// Worked out when an index first chooses a handle.
    pub uniformity: Option<kiln_passes::analysis::Uniformity>,
    pub tables: FxHashMap<ConstId, Id>,
    /// For a widened value, the real halves that it was made from.
    pub halves: FxHashMap<Id, Id>,
    /// On OpenCL, what stands for each carried global.
    pub carried: FxHashMap<GlobalId, Ids>,
    /// Where the result goes, if it is not returned: an entry point's outputs, or a C caller's memory.
    pub outputs: Ids,
    /// The variable of each parameter of an entry point.
    pub inputs: Ids,
}

impl Writer<'_> {
    pub(super) fn write_function(&mut self, func: FuncId) {
        let function = &self.module.functions[func];
        let id = self.out.new_id();
        self.functions[func].id = id;
        self.current = Current { func: Some(func), ..Current::default() };
        self.out.span = function.span;
        self.name_function(id, func);

        let mut types = Vec::new();
        let own =
            if function.entry.is_some() { Ids::new() } else { self.declare_parameters(func, &mut types) };
        self.declare_carried(func, &mut types);
        self.out.limit(types.len(), MAX_PARAMETERS, "parameters of a function");
        let result = self.returned_type(func);
        types.insert(0, result);
        let signature = self.out.intern(Op::TypeFunction, None, id_operands(&types));
        let control = match function.inline {
            Inline::Auto => FunctionControl::NONE,
            Inline::Always => FunctionControl::INLINE,
            // Intel's CPU runtime can misread private memory in a call that it both vectorises and keeps.
            Inline::Never if self.env.is_opencl() && self.is_given_memory(func) => FunctionControl::NONE,
            Inline::Never => FunctionControl::DONT_INLINE,
        };
        let mut words = Words::default();
        words.push(Op::Function, Some(result), Some(id), &[control.into(), signature.into()]);

        if let Some(body) = &function.body {
            self.body = body;
            let first = self.out.new_id();
            self.begin_block(first);
            let gap = self.leave_gap();
            self.write_prologue(func, &own);
            self.write_body();
            self.current.pieces[gap] = std::mem::take(&mut self.current.variables);
        }
        let Current { parameters, pieces, code, .. } = std::mem::take(&mut self.current);
        words.extend([parameters].into_iter().chain(pieces).chain([code]));
        words.effect(Op::FunctionEnd, &[]);
        self.out.functions.push(words);
    }

    fn is_given_memory(&self, func: FuncId) -> bool {
        let function = &self.module.functions[func];
        let is_private = |&id: &GlobalId| self.module.globals[id].space == Space::Private;
        function.params.iter().chain(&function.result).any(|&ty| ty.is_pointer() || self.goes_in_memory(ty))
            || self.functions[func].carried.iter().any(is_private)
    }

    fn declare_parameters(&mut self, func: FuncId, types: &mut Vec<Id>) -> Ids {
        let function = &self.module.functions[func];
        if let Some(result) = function.result.filter(|&ty| self.goes_in_memory(ty)) {
            let pointer = self.copy_pointer_type(result);
            let id = self.parameter(pointer, Some(FunctionParameterAttribute::Sret), types);
            self.current.outputs.push(id);
        }
        let declare = |(index, &ty): (usize, &Type)| {
            let (type_id, attribute) = if let Some(real) = self.real_float_parameter(func, index) {
                (real, None)
            } else if self.goes_in_memory(ty) {
                (self.copy_pointer_type(ty), Some(FunctionParameterAttribute::ByVal))
            } else {
                (
                    self.ty(ty),
                    (ty == Type::BOOL && self.env.is_opencl()).then_some(FunctionParameterAttribute::Zext),
                )
            };
            self.parameter(type_id, attribute, types)
        };
        function.params.iter().enumerate().map(declare).collect()
    }

    pub(super) fn parameter(
        &mut self,
        ty: Id,
        attribute: Option<FunctionParameterAttribute>,
        types: &mut Vec<Id>,
    ) -> Id {
        let id = self.out.new_id();
        self.current.parameters.push(Op::FunctionParameter, Some(ty), Some(id), &[]);
        if let Some(attribute) = attribute {
            self.out.decorate(id, Decoration::FuncParamAttr, &[attribute.into()]);
        }
        types.push(ty);
        id
    }

    /// On OpenCL an aggregate is passed and returned through a pointer to a copy, as SPIR's ABI says. It crosses
    /// blocks that way too: OpenCL C makes no phi of one, and Intel's vectoriser crashes on it.
    pub(super) fn goes_in_memory(&self, ty: Type) -> bool {
        self.env.is_opencl() && ty.as_lanes().is_none() && self.module.types.is_data(ty)
    }

    fn copy_pointer_type(&mut self, ty: Type) -> Id {
        let ty = self.ty(ty);
        self.pointer_type(StorageClass::Function, ty)
    }

    fn returned_type(&mut self, func: FuncId) -> Id {
        let function = &self.module.functions[func];
        match function.result {
            Some(ty) if self.functions[func].real_floats > 0 => self.coop_element_type(self.scalar_in(ty)),
            Some(ty) if function.entry.is_none() && !self.goes_in_memory(ty) => self.ty(ty),
            _ => self.void_type(),
        }
    }

    /// Gives a variable to each value, other than a vector, that is indexed at run time.
    fn declare_spills(&mut self) {
        let body = self.body;
        if !body.may_have_op(|op| matches!(op, IrOp::ExtractDynamic)) {
            return;
        }
        body.walk(Body::ROOT, &mut |_, inst| {
            if let (Some(IrOp::ExtractDynamic), &[Value::Local(whole), _]) = (inst.op(), &inst.args[..])
                && !body[whole].ty.is_vector()
                && self.current.spilled[whole].is_none()
            {
                let ty = self.ty(body[whole].ty);
                self.current.spilled[whole] = Some(self.variable(ty, None));
            }
        });
    }

    fn write_prologue(&mut self, func: FuncId, parameters: &[Id]) {
        let body = self.body;
        self.declare_spills();
        match &self.module.functions[func].entry {
            Some(_) if self.env.is_opencl() => self.begin_kernel(func),
            Some(entry) => self.begin_entry_point(func, entry),
            None => {}
        }
        for (index, (&param, &id)) in body.params().iter().zip(parameters).enumerate() {
            let ty = body[param].ty;
            let id = match self.real_float_parameter(func, index) {
                Some(_) => self.op(Op::Bitcast, ty, &[id]),
                None if self.goes_in_memory(ty) => self.op(Op::Load, ty, &[id]),
                None => id,
            };
            self.define(param, id);
        }
    }

    pub(super) fn write_return(&mut self, result: Option<Value>) {
        let function = &self.module.functions[self.func()];
        match (result, &function.entry) {
            (Some(outputs), Some(entry)) => self.store_outputs(entry, outputs),
            (Some(result), None) => {
                let (scalar, mut result) = (self.scalar_in(self.type_of(result)), self.value(result));
                if self.functions[self.func()].real_floats > 0 {
                    result = self.coop_element(result, scalar);
                }
                match self.current.outputs.first() {
                    Some(&memory) => self.effect(Op::Store, operands![memory, result]),
                    None => return self.effect(Op::ReturnValue, operands![result]),
                }
            }
            (None, _) => {}
        }
        self.effect(Op::Return, Vec::new());
    }

    pub(super) fn write_call(&mut self, callee: FuncId, args: &[Value]) -> Id {
        let mut ids = vec![self.use_function(callee)];
        let result = self.module.functions[callee].result.filter(|&ty| self.goes_in_memory(ty));
        let result = result.map(|ty| (ty, self.copy_variable(ty)));
        ids.extend(result.map(|(_, memory)| memory));
        for &arg in args {
            let ty = self.type_of(arg);
            if self.goes_in_memory(ty) {
                let (copy, value) = (self.copy_variable(ty), self.value(arg));
                self.effect(Op::Store, operands![copy, value]);
                ids.push(copy);
            } else {
                ids.push(self.argument(arg));
            }
        }
        ids.extend(self.functions[callee].carried.iter().flat_map(|global| &self.current.carried[global]));
        let returned = self.returned_type(callee);
        let id = self.emit(Op::FunctionCall, returned, id_operands(&ids));
        result.map_or(id, |(ty, memory)| self.op(Op::Load, ty, &[memory]))
    }

    /// The id of `callee`, whose needs become those of this function.
    pub(super) fn use_function(&mut self, callee: FuncId) -> Id {
        let Written { id, variables, is_precise, .. } = self.functions[callee].clone();
        let caller = self.func();
        self.functions[caller].variables.extend(variables);
        self.functions[caller].is_precise |= is_precise;
        id
    }

    pub(super) fn copy_variable(&mut self, ty: Type) -> Id {
        let ty = self.ty(ty);
        self.variable(ty, None)
    }
}

/// Values, and the making of instructions.
impl Writer<'_> {
    pub(super) fn func(&self) -> FuncId {
        self.current.func.expect("a function is being written")
    }

    pub(super) fn define(&mut self, local: Local, id: Id) {
        self.current.values[local] = id;
        if let (Some(_), Some(name)) = (&self.lines, &self.body[local].name) {
            self.out.name(id, name);
        }
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    /// The id of data, or of a whole variable.
    #[inline]
    pub(super) fn value(&mut self, value: Value) -> Id {
        match value {
            Value::Local(local) => self.current.values[local],
            Value::Const(id) => self.constant_value(id),
            Value::Override(id) => self.override_constant(id),
            Value::Global(id) => self.use_global(id),
        }
    }

    pub(super) fn values(&mut self, values: &[Value]) -> Ids {
        let mut ids = Ids::new();
        for &value in values {
            ids.push(self.value(value));
        }
        ids
    }

    /// The id of data, a pointer or a handle.
    fn argument(&mut self, value: Value) -> Id {
        match self.type_of(value) {
            ty if self.module.types.contents(ty).handles => self.handle(value).id,
            ty if ty.is_pointer() => self.address(value),
            _ => self.value(value),
        }
    }

    pub(super) fn variable(&mut self, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer_type(StorageClass::Function, ty), self.out.new_id());
        let operands: Vec<_> =
            [StorageClass::Function.into()].into_iter().chain(initial.map(Into::into)).collect();
        self.current.variables.push(Op::Variable, Some(pointer), Some(id), &operands);
        id
    }

    pub(super) fn begin_block(&mut self, label: Id) {
        self.current.code.push(Op::Label, None, Some(label), &[]);
        self.current.block = label;
    }

    /// Gives the position of an empty piece, which stands here in the code.
    pub(super) fn leave_gap(&mut self) -> usize {
        self.current.pieces.extend([std::mem::take(&mut self.current.code), Words::default()]);
        self.current.pieces.len() - 1
    }

    fn push(&mut self, op: Op, ty: Option<Id>, result: Option<Id>, operands: &[Operand]) {
        self.out.limit_operands(operands.len());
        self.current.code.push(op, ty, result, operands);
    }

    /// An instruction without a result.
    pub(super) fn effect(&mut self, op: Op, operands: Vec<Operand>) {
        self.push(op, None, None, &operands);
    }

    pub(super) fn emit(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Id {
        let id = self.out.new_id();
        self.push(op, Some(ty), Some(id), &operands);
        id
    }

    pub(super) fn op_with(&mut self, op: Op, ty: Type, operands: Vec<Operand>) -> Id {
        let ty = self.ty(ty);
        self.emit(op, ty, operands)
    }

    pub(super) fn op(&mut self, op: Op, ty: Type, ids: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.emit_ids(op, ty, &[], ids)
    }

    pub(super) fn extended(&mut self, set: &'static str, number: u32, ty: Id, ids: &[Id]) -> Id {
        let set = self.out.instruction_set(set);
        self.emit_ids(Op::ExtInst, ty, &[set.into(), number], ids)
    }

    #[inline]
    fn emit_ids(&mut self, op: Op, ty: Id, head: &[u32], ids: &[Id]) -> Id {
        let id = self.out.new_id();
        self.out.limit_operands(head.len() + ids.len());
        self.current.code.push_ids(op, ty, id, head, ids);
        id
    }
}
