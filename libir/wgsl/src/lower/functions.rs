//! A function's signature, and the frame of its body.

use std::rc::Rc;

use kiln_build::repair_scopes;
use kiln_ir::{Builder, Convention, FuncId, Space, Span, Stage, Value};

use super::attributes::Site;
use super::instances::Choice;
use super::placement::Parts;
use super::views::VIEW;
use super::{Code, Entity, Operand, Phase, Signature};
use crate::errors::{Fault, Result};
use crate::syntax::{Attribute, Field, Function};
use crate::types::Ty;

/// Of source, in ordinary code. Room for that many saves moving a body as it grows.
const BYTES_FOR_AN_INST: usize = 20;

impl<'a> Code<'a> {
    /// Gives nothing for an entry point, which cannot be named.
    pub(super) fn function(
        &mut self,
        function: &'a Function,
        attributes: &'a [Attribute],
        is_exported: bool,
    ) -> Result<Option<Entity>> {
        self.check_attributes(attributes, Site::Function)?;
        let params: Vec<_> = function.params.iter().map(|param| self.parameter_type(param)).collect();
        let params: Vec<_> = params.into_iter().map(|ty| self.messages.recover(ty)).collect();
        let result = self.result_type(function)?;
        let params: Vec<Ty> = params.into_iter().collect::<Option<_>>().ok_or(Fault::ECHO)?;
        let must_use = self.attribute(attributes, "must_use");
        if let (Some(attribute), None) = (must_use, result) {
            fail!(INVALID, attribute.span, "`@must_use` is for a function that returns a value");
        }
        if self.program.has_stage(self.decl) {
            return self.entry_point(function, attributes, &params, result).map(|()| None);
        }
        self.refuse_entry_attributes(function, attributes)?;

        let choice: Choice = params.iter().map(|&ty| self.is_only_viewed(ty).then_some(None)).collect();
        let ir_params: Vec<_> = params
            .iter()
            .zip(&choice)
            .map(|(&ty, view)| if view.is_some() { VIEW } else { self.ir(ty) })
            .collect();
        let mut header = kiln_ir::Function::new(self.ir_name(), &ir_params, result.map(|ty| self.ir(ty)));
        header.span = function.name.span;
        if is_exported && choice.iter().all(Option::is_none) {
            (header.link_name, header.convention) = (Some(header.name.clone()), Convention::Open);
        }
        let func = self.b.module.functions.push(header);
        let signature = Signature { decl: self.decl, func, params, result, must_use: must_use.is_some() };
        self.plain_body(func, function, &signature, &choice);
        Ok(Some(Entity::Function(Rc::new(signature))))
    }

    /// Whether only a view of a buffer can be a `ty`.
    fn is_only_viewed(&mut self, ty: Ty) -> bool {
        let Ty::Pointer(id) = ty else { return false };
        let (target, ir) = (self.tables.types[id], self.ir(ty));
        let is_open = self.b.module.types.contents(ir).runtime_array;
        matches!(target.pointee, Ty::Buffer(_)) || is_open && !matches!(target.space, Space::Storage(_))
    }

    /// Gives its body to a function that is no entry point.
    pub(super) fn plain_body(
        &mut self,
        func: FuncId,
        function: &Function,
        signature: &Signature,
        choice: &Choice,
    ) {
        self.body(func, function, &signature.params, signature.result, |code| {
            let params: Vec<_> = (0..choice.len()).map(|index| code.b.param(index)).collect();
            code.views.extend(params.iter().zip(choice).filter_map(|(&param, &view)| Some((param, view?))));
            params
        });
    }

    fn parameter_type(&mut self, param: &Field) -> Result<Ty> {
        self.check_attributes(&param.attributes, Site::Io)?;
        let ty = self.ty(param.ty)?;
        if !matches!(ty, Ty::Pointer(_)) && !ty.is_handle() {
            self.refuse_parts(ty, Parts::NONE, "a parameter", self.tree[param.ty].span)?;
        }
        Ok(ty)
    }

    fn result_type(&mut self, function: &Function) -> Result<Option<Ty>> {
        let Some((attributes, expr)) = &function.result else { return Ok(None) };
        self.check_attributes(attributes, Site::Io)?;
        let ty = self.ty(*expr)?;
        self.refuse_parts(ty, Parts::NONE, "a result", self.tree[*expr].span)?;
        Ok(Some(ty))
    }

    fn refuse_entry_attributes(&self, function: &Function, attributes: &[Attribute]) -> Result<()> {
        let own = attributes
            .iter()
            .filter(|it| !matches!(self.tree[it.name.symbol].as_str(), "must_use" | "diagnostic"));
        let of_params = function.params.iter().flat_map(|param| &param.attributes);
        let of_result = function.result.iter().flat_map(|(attributes, _)| attributes);
        let Some(stray) = own.chain(of_params).chain(of_result).next() else { return Ok(()) };
        Err(error!(INVALID, stray.span, "`@{}` is for entry points", self.tree[stray.name.symbol])
            .help("an entry point has `@vertex`, `@fragment` or `@compute`")
            .into())
    }

    /// Gives `func` its body. `arguments` starts that, and gives the value of each parameter of the source.
    pub(super) fn body(
        &mut self,
        func: FuncId,
        function: &Function,
        params: &[Ty],
        result: Option<Ty>,
        arguments: impl FnOnce(&mut Code) -> Vec<Value>,
    ) {
        let mut b = Builder::new(self.b.module, func);
        let expected = function.body.span.range().len() / BYTES_FOR_AN_INST;
        b.body.insts.reserve(expected);
        b.body.locals.reserve(expected);
        let mut code = Code::new(self.program, self.decl, self.tables, self.messages, b);
        for ((param, &ty), value) in function.params.iter().zip(params).zip(arguments(&mut code)) {
            code.b.name(value, self.tree[param.name.symbol].clone());
            let operand = Operand { ty, value, phase: Phase::Runtime, span: param.name.span };
            code.tables.locals[self.file][param.local] = Some(Entity::Value(operand));
        }
        let exit = code.function_block(function, result);
        let needs_repair = code.flow.strains_scopes && code.messages.errors == 0;
        code.b.finish(exit);
        if needs_repair {
            repair_scopes(self.b.module, func);
        }
    }

    /// Notes that `what` exists only in these stages.
    pub(super) fn restrict(&mut self, what: &'static str, span: Span, stages: &[Stage]) {
        for stage in [Stage::Vertex, Stage::Fragment, Stage::Compute] {
            if !stages.contains(&stage) {
                self.tables.misfits[self.decl][stage as usize].get_or_insert((what, span));
            }
        }
    }
}
