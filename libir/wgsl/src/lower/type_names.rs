//! From an expression to the type that it names.

use kiln_build::extent;
use kiln_ir::codes::*;
use kiln_ir::{
    Access, CoopMatrix, Extent, Length, Op, Override, Scalar, Space, Span, Texture, TextureClass, Value,
    limits,
};

use super::placement::Parts;
use super::{Code, Entity, Phase};
use crate::errors::{Fault, Result};
use crate::extensions::Extension;
use crate::predeclared::{Kind, Layers, TextureFamily, TypeName};
use crate::program::Meaning;
use crate::syntax::{ExprId, ExprKind, Lane};
use crate::types::Ty;

impl Code<'_> {
    pub(super) fn ty(&mut self, expr: ExprId) -> Result<Ty> {
        let span = self.tree[expr].span;
        if !matches!(self.tree[expr].kind, ExprKind::Name(_) | ExprKind::Path(_)) {
            fail!(INVALID, span, "expected a type");
        }
        match self.meanings[expr] {
            Meaning::Predeclared(name) if let Kind::Type(kind) = name.kind() => {
                self.instantiate(kind, name.name(), self.tree.template(expr), span)
            }
            _ => match self.entity(expr)? {
                Some(Entity::Type(ty)) => Ok(ty),
                _ => Err(self.misused(expr, "a type")),
            },
        }
    }

    fn instantiate(&mut self, kind: TypeName, name: &str, template: &[ExprId], span: Span) -> Result<Ty> {
        Ok(match (kind, template) {
            (TypeName::Scalar(scalar), []) => self.enabled(scalar, name, span)?.ty(),
            (TypeName::Vector(count, Some(scalar)), []) => {
                Ty::Lanes(self.enabled(scalar, name, span)?, count)
            }
            (TypeName::Matrix(columns, rows, Some(scalar)), []) => {
                Ty::Matrix(self.enabled(scalar, name, span)?, columns, rows)
            }
            (TypeName::Vector(count, None), &[lane]) => {
                Ty::Lanes(Lane::Of(self.scalar(lane, |_| true, "a vector holds scalars")?), count)
            }
            (TypeName::Matrix(columns, rows, None), &[lane]) => Ty::Matrix(
                Lane::Of(self.scalar(lane, Scalar::is_float, "a matrix holds floats")?),
                columns,
                rows,
            ),
            (TypeName::Atomic, &[lane]) => {
                let is_held = |scalar: Scalar| scalar.is_integer() || scalar == Scalar::F32;
                let scalar = self.scalar(lane, is_held, "an atomic holds an integer")?;
                if scalar == Scalar::F32 {
                    strictly!(self.messages, span, "only wgpu has atomic floats");
                }
                Ty::Atomic(scalar)
            }
            (TypeName::Array | TypeName::BindingArray, &[element] | &[element, _]) => {
                let element = self.element_type(element, kind)?;
                let length = template
                    .get(1)
                    .map_or(Ok(Length::Runtime), |&length| self.length(length, "an array's length"))?;
                if kind == TypeName::BindingArray && !element.is_handle() {
                    self.tables.types.buffer_array(self.b.module, element, length)
                } else {
                    self.array_of(element, length, span)?
                }
            }
            (TypeName::Pointer, &[space, pointee] | &[space, pointee, _]) => {
                let space = self.space(space, template.get(2).copied())?;
                let ty = self.ty(pointee)?;
                self.check_pointee(ty, space, self.tree[pointee].span)?;
                self.tables.types.pointer(space, ty)
            }
            (TypeName::Buffer, [] | [_]) => self.buffer(template.first().copied())?,
            (TypeName::Sampler { comparison }, []) => Ty::Sampler { comparison },
            (TypeName::Texture(family, dimension, layers), _)
                if let Some(class) = self.texture_class(family, template)? =>
            {
                let (arrayed, multisampled) = (layers == Layers::Arrayed, layers == Layers::Multisampled);
                let atomic = matches!(*template, [_, access] if self.is_atomic_access(access));
                Ty::Texture(Texture { dimension, class, arrayed, multisampled, atomic, attachment: None })
            }
            (TypeName::CoopMatrix(size), &[lane, role]) => {
                let scalar = self.scalar(lane, Scalar::is_float, "a cooperative matrix holds floats")?;
                let Some(Kind::Role(role)) = self.predeclared(role)? else {
                    return Err(self.misused(role, "`A`, `B` or `C`"));
                };
                Ty::CoopMatrix(CoopMatrix::new(scalar, size, size, role))
            }
            _ => match example_template(kind) {
                Some(example) => fail!(INVALID, span, "`{name}` is written as in `{name}<{example}>`"),
                None => fail!(INVALID, span, "`{name}` takes no template list"),
            },
        })
    }

    /// `what` is a type or a literal of `scalar`.
    #[inline]
    pub(super) fn enabled(&self, scalar: Scalar, what: &str, span: Span) -> Result<Lane> {
        if scalar == Scalar::F16 {
            self.program.extensions.require(Extension::F16, what, span)?;
        }
        Ok(Lane::Of(scalar))
    }

    fn scalar(&mut self, expr: ExprId, is_allowed: impl Fn(Scalar) -> bool, rule: &str) -> Result<Scalar> {
        match self.ty(expr)? {
            Ty::Lanes(Lane::Of(scalar), 1) if is_allowed(scalar) => Ok(scalar),
            other => fail!(INVALID, self.tree[expr].span, "{rule}, not {}", self.show(other)),
        }
    }

    /// `None` if the template list has the wrong length.
    fn texture_class(&mut self, family: TextureFamily, template: &[ExprId]) -> Result<Option<TextureClass>> {
        Ok(Some(match (family, template) {
            (TextureFamily::Depth, []) => TextureClass::Depth,
            (TextureFamily::External, []) => TextureClass::External,
            (TextureFamily::Sampled, &[texel]) => {
                let is_texel = |scalar| matches!(scalar, Scalar::F32 | Scalar::I32 | Scalar::U32);
                TextureClass::Sampled(self.scalar(
                    texel,
                    is_texel,
                    "a texture holds `f32`, `i32` or `u32`",
                )?)
            }
            (TextureFamily::Storage, &[format, access]) => {
                self.entity(format)?;
                let Meaning::Format(format) = self.meanings[format] else {
                    return Err(self.misused(format, "a texel format"));
                };
                let access = if self.is_atomic_access(access) {
                    strictly!(
                        self.messages,
                        self.tree[access].span,
                        "only wgpu has the access mode `atomic`"
                    );
                    Access::ReadWrite
                } else {
                    self.access(access)?
                };
                TextureClass::Storage(format.scalar(), access, Some(format))
            }
            _ => return Ok(None),
        }))
    }

    fn element_type(&mut self, expr: ExprId, array: TypeName) -> Result<Ty> {
        let (ty, span) = (self.ty(expr)?, self.tree[expr].span);
        if array == TypeName::BindingArray && !ty.is_handle() && !matches!(ty, Ty::Struct(_)) {
            fail!(
                INVALID,
                span,
                "a `binding_array` holds textures, samplers or structs, not {}",
                self.show(ty)
            );
        }
        if array == TypeName::Array && ty.is_handle() {
            strictly!(self.messages, span, "an array cannot hold a texture or a sampler");
        } else if array == TypeName::Array {
            let allowed = Parts { atomics: true, override_array: !self.messages.is_strict, ..Parts::NONE };
            self.refuse_parts(ty, allowed, "an array", span)?;
        }
        Ok(ty)
    }

    fn length(&mut self, expr: ExprId, what: &str) -> Result<Length> {
        let length = self.fixed(expr, Phase::Override, what)?;
        let length = self.as_index(length, what)?;
        let value = self.derived.derive(&mut self.b, length.value, &"length".into());
        match extent(self.b.module, value) {
            Some(Extent::Fixed(count)) => Ok(Length::Fixed(count)),
            Some(Extent::Override(id)) => Ok(Length::Override(id)),
            None => fail!(INVALID, length.span, "{what} is at least 1"),
        }
    }

    fn buffer(&mut self, size: Option<ExprId>) -> Result<Ty> {
        let span = size.map_or(Span::NONE, |size| self.tree[size].span);
        let bytes = size.map_or(Ok(Length::Runtime), |size| self.length(size, "a buffer's size"))?;
        let unit = if self.program.extensions.has(Extension::F16) { 2 } else { 4 };
        if matches!(bytes, Length::Fixed(bytes) if !bytes.is_multiple_of(unit)) {
            fail!(INVALID, span, "a buffer's size is a multiple of {unit}");
        }
        let ty = self.tables.types.buffer(self.b.module, bytes, |module| match bytes {
            Length::Fixed(bytes) => Length::Fixed(bytes.div_ceil(4)),
            Length::Override(id) => {
                let origin = Override { name: "words".into(), ..module.overrides[id].clone() };
                let [three, four] = [3.0, 4.0].map(|number| module.const_number(origin.ty, number).into());
                let padded = module.derive(&origin, Op::Add, origin.ty, &[Value::Override(id), three]);
                let words = module.derive(&origin, Op::Div, origin.ty, &[padded, four]);
                Length::Override(words.as_override().expect("it depends on one"))
            }
            Length::Runtime => Length::Runtime,
        });
        self.check_limits(ty, span).map(|()| ty)
    }

    pub(super) fn array_of(&mut self, element: Ty, length: Length, span: Span) -> Result<Ty> {
        let ty = self.tables.types.array(self.b.module, element, length);
        self.check_limits(ty, span).map(|()| ty)
    }

    pub(super) fn check_limits(&mut self, ty: Ty, span: Span) -> Result<()> {
        let ir = self.ir(ty);
        let (code, message) = if self.b.module.types.depth(ir) as usize > limits::NESTING {
            (E0901, format!("this type is past the nesting depth limit of {}", limits::NESTING))
        } else if self.b.module.types.size(ir) > limits::TYPE_BYTES {
            (E0903, format!("this is past the limit of {} bytes in a type", limits::TYPE_BYTES))
        } else {
            return Ok(());
        };
        Err(kiln_ir::Diagnostic::error(code, message).at(span).into())
    }

    /// An address space, with its access mode.
    pub(super) fn space(&mut self, space: ExprId, access: Option<ExprId>) -> Result<Space> {
        let Some(Kind::Space(found)) = self.predeclared(space)? else {
            return Err(self.misused(space, "an address space"));
        };
        let Some(expr) = access else { return Ok(found) };
        match (found, self.access(expr)?) {
            (Space::Storage(_), Access::Write) => {
                fail!(INVALID, self.tree[expr].span, "a buffer is `read` or `read_write`")
            }
            (Space::Storage(_), access) => Ok(Space::Storage(access)),
            _ => fail!(INVALID, self.tree[expr].span, "only `storage` takes an access mode"),
        }
    }

    fn access(&mut self, expr: ExprId) -> Result<Access> {
        match self.predeclared(expr)? {
            Some(Kind::Access(access)) => Ok(access),
            _ => Err(self.misused(expr, "an access mode")),
        }
    }

    /// wgpu's access mode for textures, which has the name of a type.
    fn is_atomic_access(&self, expr: ExprId) -> bool {
        matches!(self.predeclared(expr), Ok(Some(Kind::Type(TypeName::Atomic))))
            && self.tree.template(expr).is_empty()
    }

    /// What `expr` is, if it is a predeclared word.
    fn predeclared(&self, expr: ExprId) -> Result<Option<Kind>> {
        match (&self.tree[expr].kind, self.meanings[expr]) {
            (ExprKind::Name(_), Meaning::Predeclared(name)) => Ok(Some(name.kind())),
            (ExprKind::Name(_) | ExprKind::Path(_), Meaning::Unknown) => Err(Fault::ECHO),
            _ => Ok(None),
        }
    }
}

fn example_template(kind: TypeName) -> Option<&'static str> {
    Some(match kind {
        TypeName::Vector(_, None)
        | TypeName::Matrix(_, _, None)
        | TypeName::Texture(TextureFamily::Sampled, ..) => "f32",
        TypeName::Array => "f32, 4",
        TypeName::BindingArray => "sampler, 4",
        TypeName::Buffer => "256",
        TypeName::Atomic => "u32",
        TypeName::Pointer => "function, f32",
        TypeName::Texture(TextureFamily::Storage, ..) => "rgba8unorm, write",
        TypeName::CoopMatrix(_) => "f32, A",
        _ => return None,
    })
}
