//! Types with `[..]`.

use kiln_ir::{Access, CoopMatrix, CoopRole, Scalar, Space, Span, Type, TypeKind, limits};
use kiln_syntax::Expr;

use super::{Template, choose};
use crate::resolver::{Res, Resolver};
use crate::term::{Term, in_range};
use crate::types::{Ty, too_large};

pub const ROLES: [(&str, CoopRole); 3] =
    [("a", CoopRole::A), ("b", CoopRole::B), ("acc", CoopRole::Accumulator)];

/// The most rows or columns of a cooperative matrix.
const LONGEST_SIDE: u32 = 256;

impl<'a> Resolver<'a> {
    pub fn apply_template(&mut self, template: Template, args: &'a [Expr], span: Span) -> Res<Term> {
        let ty = match (template, args) {
            (Template::Vector(lanes), [lane]) => {
                Ty::vector(self.scalar(lane, "a vector holds scalars", |_| true)?, lanes)
            }
            (Template::Matrix(columns, rows), [cell]) => {
                Type::matrix(self.scalar(cell, "a matrix holds floats", Scalar::is_float)?, columns, rows)
                    .into()
            }
            (Template::Array, [element]) => {
                return Ok(Term::Template(Template::ArrayOf(self.element_type(element)?)));
            }
            (Template::Array, [element, length]) => self.array_type(element, length, span)?,
            (Template::DynArray, [expr]) => {
                let element = self.element_type(expr)?;
                let ir = self.ir(element);
                if self.b.module.types.size(ir) == 0 {
                    fail!(
                        "E0233",
                        expr.span(),
                        "a `dyn_array` cannot hold {}, which has no size",
                        self.show(element)
                    );
                }
                self.array_of(element, None)
            }
            (Template::Buffer(space), [contents]) => return self.buffer_type(space, contents),
            (Template::Buffer(Space::Storage(_)), [contents, access]) => {
                let access = self.access(access)?;
                return self.buffer_type(Space::Storage(access), contents);
            }
            (Template::Image(shape), _) if let Some(ty) = self.image_type(shape, args)? => ty,
            (Template::CoopMatrix, [scalar, rows, columns, role]) => {
                let scalar = self.scalar(
                    scalar,
                    "a cooperative matrix holds `f16`, `f32`, `i32` or `u32`",
                    |scalar| scalar != Scalar::Bool && scalar.bytes() <= 4,
                )?;
                let rows = self.constant_in(rows, 1..=LONGEST_SIDE, "the number of rows")? as u16;
                let columns = self.constant_in(columns, 1..=LONGEST_SIDE, "the number of columns")? as u16;
                self.b
                    .module
                    .types
                    .intern(TypeKind::CoopMatrix(CoopMatrix::new(
                        scalar,
                        rows,
                        columns,
                        choose(role, &ROLES)?,
                    )))
                    .into()
            }
            _ => {
                let form = match template {
                    Template::Array | Template::ArrayOf(_) => "`[T, N]`",
                    Template::Buffer(Space::Storage(_)) => "`[T]` or `[T, access]`",
                    Template::Image(shape) if shape.is_storage() => "`[T, access]` or `[T, access, format]`",
                    Template::CoopMatrix => "`[T, Rows, Columns, role]`",
                    _ => "`[T]`",
                };
                fail!("E0232", span, "this type takes {form}");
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
            .ok_or_else(|| error!("E0233", expr.span(), "{rule}, not {}", self.show(ty)).into())
    }

    pub(super) fn access(&mut self, expr: &'a Expr) -> Res<Access> {
        let (id, _) = self.constant(expr, Some(Ty::U32))?;
        match self.integer(id.into()) {
            Some(0) => Ok(Access::Read),
            Some(1) => Ok(Access::ReadWrite),
            Some(2) => Ok(Access::Write),
            _ => fail!("E0233", expr.span(), "expected `readonly`, `readwrite` or `writeonly`"),
        }
    }

    fn element_type(&mut self, expr: &'a Expr) -> Res<Ty> {
        let ty = self.ty(expr)?;
        if self.contents(ty).runtime_array {
            fail!("E0233", expr.span(), "an array cannot hold {}, which has no fixed size", self.show(ty));
        }
        Ok(ty)
    }

    fn array_type(&mut self, element: &'a Expr, length: &'a Expr, span: Span) -> Res<Ty> {
        let (element, (count, _)) = (self.element_type(element)?, self.constant_integer(length)?);
        if count > limits::TYPE_BYTES.into() {
            return Err(too_large(span).into());
        }
        let ty =
            self.array_of(element, Some(in_range(count, 1..=u32::MAX, "an array's length", length.span())?));
        let ir = self.ir(ty);
        self.check_size(ir, span).map(|()| ty)
    }

    fn buffer_type(&mut self, space: Space, contents: &'a Expr) -> Res<Term> {
        let ty = self.ty(contents)?;
        if !matches!(ty, Ty::Struct(_)) {
            self.require_kiln(contents.span(), "a buffer that is no struct")?;
        }
        let held = self.contents(ty);
        if held.handles || held.coop_matrices {
            fail!("E0250", contents.span(), "a buffer cannot hold {}", self.show(ty));
        }
        if held.runtime_array && !matches!(space, Space::Storage(_)) {
            fail!("E0250", contents.span(), "only a `storage` buffer can hold a `dyn_array`");
        }
        Ok(Term::Buffer(space, ty))
    }
}
