//! Device functions, calls of them, and `vprintf`.

use std::fmt::{Display, Write};

use kiln_ir::{FormatId, FuncId, GlobalId, Scalar, Space, Type, Value};
use kiln_passes::runtime::{Printf, printf_format};
use smallvec::smallvec;

use super::abi::Slot;
use super::access::Root;
use super::inputs::{ComparisonInput, TextureInput};
use super::memory::{Address, StateSpace};
use super::unit::Unit;
use super::{Emitter, Operands};
use crate::arch::Version;
use crate::code::Class::{B32, B64, Pred};
use crate::code::{Class, Operand, compute, emit};

const VPRINTF: &str = ".extern .func (.param .b32 result) vprintf(.param .b64 param_0, .param .b64 param_1);";

/// An argument that the source does not write. These follow the others.
#[derive(Clone, Copy)]
enum Hidden {
    Address(GlobalId),
    Length(GlobalId),
    Texture(TextureInput),
    Comparison(ComparisonInput),
    Lanes,
}

/// Where an argument or a result lies.
struct Location {
    space: &'static str,
    base: String,
}

impl Unit<'_> {
    fn slot(&self, ty: Type) -> Slot {
        Slot::new(&self.module.types, &self.shapes, ty)
    }

    fn hidden_arguments(&self, func: FuncId) -> Vec<(Hidden, Class)> {
        let (inputs, mut hidden) = (&self.inputs[func], Vec::new());
        if inputs.is_linked {
            return hidden;
        }
        for &id in &inputs.memory {
            let global = &self.module.globals[id];
            hidden.push((Hidden::Address(id), if global.space == Space::Workgroup { B32 } else { B64 }));
            hidden.extend(self.module.types.runtime_array(global.ty).map(|_| (Hidden::Length(id), B32)));
        }
        hidden.extend(inputs.textures.iter().map(|&input| (Hidden::Texture(input), B64)));
        hidden.extend(inputs.comparisons.iter().map(|&input| (Hidden::Comparison(input), B32)));
        hidden.extend(inputs.needs_lanes.then_some((Hidden::Lanes, B32)));
        hidden
    }

    fn write_signature(&self, func: FuncId, out: &mut String) {
        let function = &self.module.functions[func];
        out.push_str(".func ");
        let (by_address, by_value): (Vec<_>, _) =
            function.result.map(|ty| self.slot(ty)).into_iter().partition(|slot| slot.is_indirect);
        by_value.iter().for_each(|slot| out.extend(["(", &slot.declaration("result"), ") "]));
        let own = by_address.into_iter().chain(function.params.iter().map(|&ty| self.slot(ty)));
        let slots = own.chain(self.hidden_arguments(func).into_iter().map(|(_, class)| Slot::word(class)));
        let declarations: Vec<String> =
            slots.zip(0..).map(|(slot, index)| slot.declaration(Operand::Parameter(index))).collect();
        let _ = write!(out, "{}({})", self.symbols.of(func), declarations.join(", "));
    }

    pub(super) fn declare_import(&self, func: FuncId, out: &mut String) {
        out.push_str(".extern ");
        self.write_signature(func, out);
        out.push_str(";\n");
    }
}

impl Emitter<'_, '_> {
    /// Writes the function's header, and reads its parameters.
    pub(super) fn begin_device_function(&mut self, out: &mut String) {
        let is_linked = self.unit.inputs[self.func].is_linked;
        out.push_str(if is_linked { ".visible " } else { "" });
        self.unit.write_signature(self.func, out);
        out.push('\n');
        // Assembled for linking, a function knows nothing of the kernels that call it.
        if let Some(limit) = self.unit.register_limits[self.func] {
            self.unit.require(Version(8, 8));
            let _ = writeln!(out, ".local_maxnreg {limit}");
        }
        self.locate(self.function.span);
        let has_result_address = self.function.result.is_some_and(|ty| self.unit.slot(ty).is_indirect);
        let mut names = (has_result_address.into()..).map(Operand::Parameter);
        for (&param, name) in self.body.params().iter().zip(&mut names) {
            let ty = self.body[param].ty;
            let location = self.own_location(&self.unit.slot(ty), name);
            self.values[param] = self.read_value(ty, &location);
        }
        for ((hidden, class), name) in self.unit.hidden_arguments(self.func).into_iter().zip(names) {
            let word = compute!(self, class, "ld.param.{class} [{name}]");
            match hidden {
                Hidden::Address(id) => {
                    self.roots[id] = Some(Root { address: self.passed_address(id, word), length: None })
                }
                Hidden::Length(id) => self.roots[id] = Some(Root { length: Some(word), ..self.root(id) }),
                Hidden::Texture(input) => drop(self.textures.insert(input, word)),
                Hidden::Comparison(input) => drop(self.comparisons.insert(input, word)),
                Hidden::Lanes => self.lanes = word,
            }
        }
        if is_linked {
            self.unit.inputs[self.func].memory.clone().into_iter().for_each(|id| self.place_statically(id));
        }
        if is_linked && self.unit.inputs[self.func].needs_lanes {
            self.lanes = self.code.register(B32);
            emit!(self, "activemask.b32 {}", self.lanes);
        }
    }

    fn passed_address(&self, id: GlobalId, word: Operand) -> Address {
        match self.module.globals[id].space {
            Space::Workgroup => Address::new(StateSpace::Shared, word),
            Space::Private | Space::PushConstant => Address::unaligned(StateSpace::Generic, word),
            _ => Address::new(self.buffer_space(id, false), word),
        }
    }

    pub(super) fn set_result(&mut self, value: Value) {
        let (slot, scalars) = (self.unit.slot(self.type_of(value)), self.scalars_of(value));
        let name = if slot.is_indirect { Operand::Parameter(0).to_string() } else { "result".into() };
        let location = self.own_location(&slot, name);
        self.write_value(&slot, &location, &scalars);
    }

    /// Where the value is of one of this function's own slots.
    fn own_location(&mut self, slot: &Slot, name: impl Display) -> Location {
        match slot.is_indirect {
            true => Location { space: "", base: compute!(self, B64, "ld.param.b64 [{name}]").to_string() },
            false => Location { space: ".param", base: name.to_string() },
        }
    }

    /// Declares a slot of a call, with room for its value.
    fn declare_slot(&mut self, slot: &Slot, name: &str) -> Location {
        emit!(self, "{}", slot.declaration(name));
        if !slot.is_indirect {
            return Location { space: ".param", base: name.into() };
        }
        let room = self.local_memory(slot.size().into());
        let address = self.generic_address(room);
        emit!(self, "st.param.b64 [{name}], {address}");
        Location { space: ".local", base: room.base.to_string() }
    }

    pub(super) fn call(&mut self, callee: FuncId, args: &[Value]) -> Operands {
        let mut arguments: Vec<(Slot, Operands)> =
            args.iter().map(|&arg| (self.unit.slot(self.type_of(arg)), self.scalars_of(arg))).collect();
        for (hidden, class) in self.unit.hidden_arguments(callee) {
            let word = match hidden {
                Hidden::Address(id) => match self.root(id).address {
                    address if self.module.globals[id].space.is_shared() => self.flatten(address),
                    address => self.generic_address(address),
                },
                Hidden::Length(id) => {
                    self.root(id).length.expect("a run-time array has been given its length")
                }
                Hidden::Texture(input) => self.textures[&input],
                Hidden::Comparison(input) => self.comparisons[&input],
                Hidden::Lanes => self.lanes,
            };
            arguments.push((Slot::word(class), smallvec![word]));
        }
        let symbol = self.unit.symbols.of(callee).to_owned();
        self.call_symbol(&symbol, &arguments, self.module.functions[callee].result)
    }

    fn call_symbol(
        &mut self,
        symbol: &str,
        arguments: &[(Slot, Operands)],
        result: Option<Type>,
    ) -> Operands {
        self.code.verbatim(format_args!("\t{{"));
        let mut names: Vec<String> =
            (0..arguments.len()).map(|position| format!("$argument{position}")).collect();
        for ((slot, scalars), name) in arguments.iter().zip(&names) {
            let location = self.declare_slot(slot, name);
            self.write_value(slot, &location, scalars);
        }
        let slot = result.map(|ty| self.unit.slot(ty));
        let location = slot.as_ref().map(|slot| self.declare_slot(slot, "$result"));
        let mut returns = "";
        match slot {
            Some(Slot { is_indirect: true, .. }) => names.insert(0, "$result".into()),
            Some(_) => returns = "($result), ",
            None => {}
        }
        emit!(self, "call {returns}{symbol}, ({})", names.join(", "));
        let returned =
            result.zip(location).map_or(Operands::new(), |(ty, location)| self.read_value(ty, &location));
        self.code.verbatim(format_args!("\t}}"));
        returned
    }

    /// What goes into a slot, even for a large value.
    fn scalars_of(&mut self, value: Value) -> Operands {
        let ty = self.type_of(value);
        if ty.is_pointer() {
            let address = self.address(value);
            return smallvec![self.generic_address(address)];
        }
        if !self.is_large(ty) {
            return self.operands(value);
        }
        let copy = self.in_memory(value);
        self.load_leaves(copy, &self.leaves(ty), None)
    }

    fn write_value(&mut self, slot: &Slot, Location { space, base }: &Location, scalars: &[Operand]) {
        for (&leaf, &scalar) in slot.leaves.iter().zip(scalars) {
            let scalar = if leaf.scalar == Scalar::Bool { self.bool_to_word(scalar) } else { scalar };
            emit!(self, "st{space}.{} [{base}+{}], {scalar}", slot.access_type(leaf), leaf.offset);
        }
    }

    fn read_value(&mut self, ty: Type, Location { space, base }: &Location) -> Operands {
        let slot = self.unit.slot(ty);
        let read = |&leaf| {
            let (ty, class) = (slot.access_type(leaf), Class::of(leaf.scalar));
            let class = if class == Pred { B32 } else { class };
            let word = compute!(self, class, "ld{space}.{ty} [{base}+{}]", leaf.offset);
            if leaf.scalar != Scalar::Bool {
                return word;
            }
            let byte = compute!(self, B32, "and.b32 {word}, 255");
            compute!(self, Pred, "setp.ne.b32 {byte}, 0")
        };
        let scalars: Operands = slot.leaves.iter().map(read).collect();
        if !self.is_large(ty) {
            return scalars;
        }
        let copy = self.local_memory(self.module.types.size(ty));
        self.store_leaves(copy, &self.leaves(ty), &scalars, None);
        smallvec![self.generic_address(copy)]
    }

    /// `vprintf` takes its arguments in a block, promoted as in C, and each at its own alignment.
    pub(super) fn print(&mut self, format: FormatId, args: &[Value]) {
        let types: Vec<Type> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let mut text = printf_format(&self.module.formats[format], &types, Printf::Cuda).into_bytes();
        text.push(0);
        let table = self.unit.table(text);
        let text = compute!(self, B64, "cvta.global.u64 $table{table}");
        let (block, mut end) = (self.local_memory(8 * args.len() as u64), 0u32);
        for (&arg, ty) in args.iter().zip(types) {
            let scalar = ty.as_scalar().expect("a native print has scalars");
            let promoted = if scalar.is_float() { Scalar::F64 } else { scalar };
            let (value, start) = (self.operand(arg), end.next_multiple_of(promoted.bytes()));
            let value = self.convert(value, scalar, promoted);
            emit!(self, "st.local.{} {}, {value}", Class::of(promoted), block.at(start.into()));
            end = start + promoted.bytes();
        }
        let arguments = [text, self.generic_address(block)].map(|word| (Slot::word(B64), smallvec![word]));
        self.unit.declare(VPRINTF);
        self.call_symbol("vprintf", &arguments, Some(Type::I32));
    }
}
