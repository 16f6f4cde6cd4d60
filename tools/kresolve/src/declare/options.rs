//! Options: their values, and what the reflection says of them.

use kiln_ir::codes::*;
use kiln_ir::{ConstId, Diagnostic, OptionValue, SourceOption, Span, Type};
use kiln_syntax::{Expr, Ident, Language};

use crate::literal::Literal;
use crate::resolver::{ParsedDefine, Res, Resolver, Stop};
use crate::term::{Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub(super) fn option(&mut self, name: &'a Ident, ty: &'a Expr, default: Option<&'a Expr>) -> Res<Term> {
        let is_new = self.option_names.insert(&name.0);
        let ty = self.constant_type(ty)?;
        let default = default.map(|default| self.constant(default, Some(ty))).transpose();
        let known_default = default.as_ref().ok().and_then(|default| default.map(|(id, _)| id));
        let define = self.defines.iter().rfind(|(define, _)| define.name == name.0);
        let defined = define.map(|define| self.option_value(name, define, ty)).transpose();
        let value = defined.as_ref().ok().and_then(|defined| defined.or(known_default));
        let option = self.describe_option(name, ty, known_default, value);
        // Several modules may declare one option, which is listed again only if they disagree.
        if is_new || !self.options.contains(&option) {
            self.options.push(option);
        }
        default?;
        defined?;
        match value {
            Some(id) => Ok(Typed::constant(id, ty).into()),
            None if self.lists_options => Err(Stop(None)),
            None => {
                let help = format!("set it with `-D {}=VALUE`, or give it a default", name.0);
                Err(error!(E0222, name.1, "option `{}` has no value", name.0).help(help).into())
            }
        }
    }

    fn option_value(&mut self, name: &Ident, (define, parsed): &'a ParsedDefine, ty: Ty) -> Res<ConstId> {
        self.defined_value(parsed, ty).map_err(|Stop(cause)| {
            let (value, ty) = (define.expression(), self.show(ty));
            let error = error!(E0224, Span::NONE, "`-D {}={value}` gives no {ty}", define.name);
            let error = cause.iter().fold(error, |error, cause| error.note(&cause.message));
            error.note_at(name.1, "the option is declared here").into()
        })
    }

    /// The text of a `-D` belongs to no module, so every form of literal is open to it, and so are `1` for
    /// true and the bare name of an enum's variant.
    fn defined_value(&mut self, parsed: &'a Result<Expr, Vec<Diagnostic>>, ty: Ty) -> Res<ConstId> {
        let expr = parsed.as_ref().map_err(|errors| Stop(errors.first().cloned()))?;
        if let (Ty::Enum(id), Some(word)) = (ty, expr.word())
            && let Some(&variant) = self.enums[id].variants.get(word)
        {
            return Ok(variant);
        }
        let language = std::mem::replace(&mut self.frame.language, Language::FULL);
        let value = self.arg(expr).and_then(|arg| match arg.literal() {
            Some(&Literal::Int(bit @ (0 | 1), _)) if ty == Ty::BOOL => {
                Ok(self.b.module.const_bits(Type::BOOL, bit as u64))
            }
            _ => self.coerce(&arg, ty).and_then(|typed| self.as_constant(typed, arg.span)),
        });
        self.frame.language = language;
        value
    }

    fn describe_option(
        &mut self,
        name: &Ident,
        ty: Ty,
        default: Option<ConstId>,
        value: Option<ConstId>,
    ) -> SourceOption {
        let variants = match ty {
            Ty::Enum(id) => self.enums[id].variants.keys().map(|&variant| variant.into()).collect(),
            _ => Vec::new(),
        };
        SourceOption {
            name: name.0.clone(),
            ty: self.spell(ty).into(),
            variants,
            default: default.map(|id| self.describe_value(id, ty)),
            value: value.map(|id| self.describe_value(id, ty)),
        }
    }

    fn describe_value(&mut self, id: ConstId, ty: Ty) -> OptionValue {
        match ty {
            Ty::Enum(which)
                if let Some((name, _)) = self.enums[which].variants.iter().find(|(_, it)| **it == id) =>
            {
                OptionValue::Expression(name.to_string())
            }
            _ => match self.ir(ty).as_scalar().zip(self.b.module.as_bits(id.into())) {
                Some((scalar, bits)) => OptionValue::of_scalar(scalar, bits),
                None => OptionValue::Expression(self.constructor_of(id, ty)),
            },
        }
    }

    /// The expression that builds a vector, a matrix or an array.
    fn constructor_of(&mut self, id: ConstId, ty: Ty) -> String {
        let element = self.as_array(ty).map(|(element, _)| element);
        let mut parts = Vec::new();
        while let Some(part) = self.b.module.const_part(id, parts.len() as u32) {
            let ty = element.unwrap_or(self.b.module.constants[part].ty.into());
            parts.push(match (self.describe_value(part, ty), ty) {
                (OptionValue::Expression(variant), Ty::Enum(which)) => {
                    format!("{}.{variant}", self.enums[which].name)
                }
                (value, _) => value.to_string(),
            });
        }
        format!("{}({})", self.spell(ty), parts.join(", "))
    }
}
