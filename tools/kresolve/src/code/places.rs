//! Reads and writes of memory.

use kiln_ir::codes::*;
use kiln_ir::{Access, Op, Space, Span, Value, Values};
use kiln_syntax::Expr;

use crate::resolver::{Res, Resolver};
use crate::term::{Part, Place, Term, Typed};

impl<'a> Resolver<'a> {
    pub fn space(&self, place: Place) -> Space {
        self.b.type_of(place.pointer).as_pointer().expect("a pointer").0
    }

    pub fn load(&mut self, place: Place, span: Span) -> Res<Typed> {
        self.check_readable(place, span)?;
        if !self.is_handle(place.ty) {
            self.check_value_type(place.ty, span)?;
        }
        self.at(span);
        let value = match place.part {
            None => self.b.load(place.pointer),
            // The other lanes may be unwritten, or another invocation's.
            Some(Part::Lanes(swizzle)) if self.space(place) == Space::Workgroup => {
                let (ty, b) = (self.ir(place.ty), &mut self.b);
                let pointers: Values =
                    swizzle.lanes().iter().map(|&lane| b.part_pointer(place.pointer, lane.into())).collect();
                let lanes: Values = pointers.into_iter().map(|pointer| b.load(pointer)).collect();
                b.construct(ty, &lanes)
            }
            Some(Part::Element(index)) => {
                let whole = self.b.load(place.pointer);
                self.b.op(Op::CoopExtract, &[whole, index])
            }
            Some(Part::Lanes(swizzle)) => {
                let whole = self.b.load(place.pointer);
                self.b.swizzle(whole, swizzle.lanes())
            }
        };
        Ok(Typed::at_run_time(value, place.ty))
    }

    /// Stores to a place that [`Self::assignable`] gave.
    pub fn store(&mut self, place: Place, value: Value, span: Span) {
        self.at(span);
        match place.part {
            None => self.b.store(place.pointer, value),
            Some(Part::Element(index)) => {
                let old = self.b.load(place.pointer);
                let new = self.b.op(Op::CoopInsert, &[old, index, value]);
                self.b.store(place.pointer, new);
            }
            Some(Part::Lanes(swizzle)) => {
                for (&lane, index) in swizzle.lanes().iter().zip(0..) {
                    let (pointer, part) =
                        (self.b.part_pointer(place.pointer, lane.into()), self.b.extract(value, index));
                    self.b.store(pointer, part);
                }
            }
        }
    }

    /// Evaluates `expr` to a place that can be written whole.
    pub fn assignable(&mut self, expr: &'a Expr) -> Res<Place> {
        let place = match self.term(expr)? {
            Term::Place(place) => place,
            Term::Operand(_) => {
                let error = error!(E0320, expr.span(), "this cannot be assigned to");
                return Err(error
                    .note("only a variable can, or a field, an element or distinct lanes of one")
                    .into());
            }
            other => return Err(self.wrong_kind(&other, "a variable", expr.span()).into()),
        };
        self.check_writable(place, expr.span())?;
        self.check_value_type(place.ty, expr.span())?;
        Ok(place)
    }

    pub fn check_writable(&self, place: Place, span: Span) -> Res<()> {
        self.check_one_buffer(place, span)?;
        match self.space(place) {
            space if space.is_writable() => Ok(()),
            space => fail!(E0321, span, "{} cannot be written", describe_space(space)),
        }
    }

    pub fn check_one_buffer(&self, place: Place, span: Span) -> Res<()> {
        if self.b.module.types.contents(self.b.pointee(place.pointer)).buffer_array {
            fail!(E0231, span, "an array of buffers can only be indexed");
        }
        Ok(())
    }

    pub fn check_readable(&self, place: Place, span: Span) -> Res<()> {
        self.check_one_buffer(place, span)?;
        match self.space(place) {
            space @ Space::Storage(Access::Write) => {
                fail!(E0321, span, "{} cannot be read", describe_space(space))
            }
            _ => Ok(()),
        }
    }
}

pub fn describe_space(space: Space) -> &'static str {
    match space {
        Space::Function | Space::Private => "a local variable",
        Space::Workgroup => "workgroup memory",
        Space::Uniform => "a uniform buffer",
        Space::Storage(Access::Read) => "a `readonly` buffer",
        Space::Storage(Access::Write) => "a `writeonly` buffer",
        Space::Storage(Access::ReadWrite) => "a storage buffer",
        Space::Addressed => "addressed memory",
        Space::PushConstant => "a push constant",
        Space::Handle => "the binding of a texture or a sampler",
    }
}
