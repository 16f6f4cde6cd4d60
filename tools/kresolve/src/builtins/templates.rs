//! Types with `[..]`.

use kiln_ir::codes::*;
use kiln_ir::{Access, Class, CoopMatrix, CoopRole, Scalar, Scope, Space, Span, Type, limits};
use kiln_syntax::Expr;

use super::{Template, choose};
use crate::resolver::{Res, Resolver};
use crate::term::{Buffers, Term, in_range};
use crate::types::{Ty, too_large};

pub const ROLES: [(&str, CoopRole); 3] =
    [("a", CoopRole::A), ("b", CoopRole::B), ("acc", CoopRole::Accumulator)];

/// The most rows or columns of a cooperative matrix.
fn longest_side(scope: Scope) -> u32 {
    if scope == Scope::Workgroup { 1024 } else { 256 }
}

impl<'a> Resolver<'a> {
    pub fn apply_template(&mut self, template: Template, args: &'a [Expr], span: Span) -> Res<Term> {
        let ty = match (template, args) {
            (Template::Vector(lanes), [lane]) => {
                Ty::vector(self.scalar(lane, "a vector holds scalars", |_| true)?, lanes)
            }
            (Template::Matrix(columns, rows), [cell]) => Type::matrix(
                self.scalar(cell, "a matrix holds `f16`, `f32` or `f64`", |it| Class::Float.admits(it))?,
                columns,
                rows,
            )
            .into(),
            (Template::Array, [element]) => {
                let term = self.term(element)?;
                return Ok(Term::Template(Template::ArrayOf(self.element_type(term, element)?)));
            }
            (Template::Array, [element, length]) => return self.array_term(element, Some(length), span),
            (Template::DynArray, [element]) => return self.array_term(element, None, span),
            (Template::Buffer(space), [contents]) => return self.buffer_type(space, contents),
            (Template::Buffer(Space::Storage(_)), [contents, access]) => {
                let access = self.access(access)?;
                return self.buffer_type(Space::Storage(access), contents);
            }
            (Template::Image(shape), _) if let Some(ty) = self.image_type(shape, args)? => ty,
            (Template::CoopMatrix(scope), [scalar, rows, columns, role]) => {
                let scalar =
                    self.scalar(scalar, "a cooperative matrix holds numbers of at most 32 bits", |scalar| {
                        scalar != Scalar::Bool && scalar.bytes() <= 4
                    })?;
                let rows = self.constant_in(rows, 1..=longest_side(scope), "the number of rows")? as u16;
                let columns =
                    self.constant_in(columns, 1..=longest_side(scope), "the number of columns")? as u16;
                self.coop_type(CoopMatrix {
                    scope,
                    ..CoopMatrix::new(scalar, rows, columns, choose(role, &ROLES)?)
                })
            }
            _ => {
                let form = match template {
                    Template::Array | Template::ArrayOf(_) => "`[T, N]`",
                    Template::Buffer(Space::Storage(_)) => "`[T]` or `[T, access]`",
                    Template::Image(shape) if shape.attachment.is_some() => "`[T, index]`",
                    Template::Image(shape) if shape.is_storage() => "`[T, access]` or `[T, access, format]`",
                    Template::CoopMatrix(_) => "`[T, Rows, Columns, role]`",
                    _ => "`[T]`",
                };
                fail!(E0232, span, "this type takes {form}");
            }
        };
        Ok(Term::Type(ty))
    }

    pub(super) fn scalar(
        &mut self,
        expr: &'a Expr,
        rule: &str,
        admits: impl Fn(Scalar) -> bool,
    ) -> Res<Scalar> {
        let ty = self.ty(expr)?;
        ty.as_scalar()
            .filter(|&scalar| admits(scalar))
            .ok_or_else(|| error!(E0233, expr.span(), "{rule}, not {}", self.show(ty)).into())
    }

    pub(super) fn access(&mut self, expr: &'a Expr) -> Res<Access> {
        let (id, _) = self.constant(expr, Some(Ty::U32))?;
        match self.integer(id.into()) {
            Some(0) => Ok(Access::Read),
            Some(1) => Ok(Access::ReadWrite),
            Some(2) => Ok(Access::Write),
            _ => fail!(E0233, expr.span(), "expected `readonly`, `readwrite` or `writeonly`"),
        }
    }

    fn element_type(&mut self, term: Term, expr: &'a Expr) -> Res<Ty> {
        let ty = self.as_type(term, expr.span())?;
        if self.contents(ty).runtime_array {
            fail!(E0233, expr.span(), "an array cannot hold {}, which has no fixed size", self.show(ty));
        }
        Ok(ty)
    }

    /// An array of data, of textures or of buffers. Without a length, a `dyn_array`.
    fn array_term(&mut self, expr: &'a Expr, length: Option<&'a Expr>, span: Span) -> Res<Term> {
        let (space, element) = match self.term(expr)? {
            Term::Buffer(Buffers { space, ty, is_array }) => {
                self.require_kiln(span, "an array of buffers")?;
                if is_array
                    || space == Space::PushConstant
                    || !matches!(ty, Ty::Struct(id) if !self.structs[id].fields.is_empty())
                {
                    fail!(
                        E0233,
                        expr.span(),
                        "an array of buffers holds `uniform` or `storage` buffers, each with a struct that has a field"
                    );
                }
                (Some(space), ty)
            }
            term => (None, self.element_type(term, expr)?),
        };
        let length = length.map(|length| self.array_length(length, span)).transpose()?;
        let ty = self.array_of(element, length);
        if let Some(space) = space {
            return Ok(Term::Buffer(Buffers { space, ty, is_array: true }));
        }
        let (whole, each) = (self.ir(ty), self.ir(element));
        match length {
            Some(_) => self.check_size(whole, span)?,
            None if self.is_handle(element) => self.require_kiln(span, "a `dyn_array` of textures")?,
            None if self.b.module.types.size(each) == 0 => fail!(
                E0233,
                expr.span(),
                "a `dyn_array` cannot hold {}, which has no size",
                self.show(element)
            ),
            None => {}
        }
        Ok(Term::Type(ty))
    }

    fn array_length(&mut self, length: &'a Expr, span: Span) -> Res<u32> {
        let (count, _) = self.constant_integer(length)?;
        if count > limits::TYPE_BYTES.into() {
            return Err(too_large(span).into());
        }
        in_range(count, 1..=u32::MAX, "an array's length", length.span())
    }

    fn buffer_type(&mut self, space: Space, contents: &'a Expr) -> Res<Term> {
        let ty = self.ty(contents)?;
        if !matches!(ty, Ty::Struct(_)) {
            self.require_kiln(contents.span(), "a buffer that is no struct")?;
        }
        let held = self.contents(ty);
        if held.handles || held.coop_matrices {
            fail!(E0250, contents.span(), "a buffer cannot hold {}", self.show(ty));
        }
        if held.runtime_array && !matches!(space, Space::Storage(_)) {
            fail!(E0250, contents.span(), "only a `storage` buffer can hold a `dyn_array`");
        }
        Ok(Term::Buffer(Buffers { space, ty, is_array: false }))
    }
}
