//! `receiver.Method(..)` on arrays, cooperative matrices and pipes, and the way to the methods of textures.

use kiln_ir::codes::*;
use kiln_ir::{Op, PipeId, Space, Span};
use kiln_syntax::{Expr, Ident, Mode, suggest};

use super::Call;
use crate::code::passed_as;
use crate::resolver::{Res, Resolver, Stop};
use crate::term::{Term, Typed};
use crate::types::Ty;

impl<'a> Resolver<'a> {
    pub fn method(
        &mut self,
        receiver: Term,
        Ident(name, place): &'a Ident,
        args: &'a [Expr],
        span: Span,
    ) -> Res<Term> {
        let call = Call { name, args, span };
        if let Term::Pipe(id) = receiver {
            return self.pipe_method(id, call, *place);
        }
        let (receiver, ty) = self.with_type(receiver, span)?;
        if self.is_handle(ty) {
            let handle = self.read(receiver, span).and_then(|arg| self.concrete(&arg))?;
            return self.texture_method(handle, call, *place);
        }
        if self.as_coop(ty).is_some() && name == "Size" {
            call.exactly::<0>()?;
            let matrix = self.read(receiver, span).and_then(|arg| self.concrete(&arg))?;
            return Ok(self.run(Op::CoopLength, &[matrix.value], Ty::U32, call));
        }
        match (self.as_array(ty), receiver) {
            (Some((_, Some(length))), _) if name == "Size" => {
                call.exactly::<0>().map(|_| Typed::constant(self.b.u32(length), Ty::U32).into())
            }
            (Some(_), Term::Place(array)) if name == "Size" => {
                call.exactly::<0>()?;
                let contents = self.b.module.types.contents(self.b.pointee(array.pointer));
                if contents.handles || contents.buffer_array || self.space(array) == Space::Addressed {
                    let error = error!(E0203, *place, "only the host knows how long this array is");
                    return Err(error.help("pass its length in a buffer or a parameter").into());
                }
                Ok(self.run(Op::ArrayLength, &[array.pointer], Ty::U32, call))
            }
            (array, _) => Err(no_method(self.show(ty), name, *place, array.map(|_| "Size"))),
        }
    }

    fn pipe_method(&mut self, id: PipeId, call: Call<'a, '_>, place: Span) -> Res<Term> {
        let element = self.pipe_elements[id];
        match call.name {
            "Read" => call.exactly::<0>().map(|_| self.run(Op::PipeRead(id), &[], element, call)),
            "Write" | "TryWrite" => {
                let [value] = call.exactly()?;
                let value = self.value(value, Some(element))?.value;
                Ok(self.run(
                    if call.name == "Write" { Op::PipeWrite(id) } else { Op::PipeTryWrite(id) },
                    &[value],
                    Ty::BOOL,
                    call,
                ))
            }
            "TryRead" => {
                let [arg] = call.exactly()?;
                let (copy, target) =
                    self.copy_argument(Mode::Out, passed_as(arg, Mode::Out, "element")?, 0, call.args)?;
                if copy.ty != element {
                    fail!(E0300, arg.span(), "expected {}, found {}", self.show(element), self.show(copy.ty));
                }
                let result = self.run(Op::PipeTryRead(id), &[copy.pointer], Ty::BOOL, call);
                self.write_back(copy, target, arg.span());
                Ok(result)
            }
            name => Err(no_method("a pipe".into(), name, place, ["Read", "Write", "TryRead", "TryWrite"])),
        }
    }
}

pub fn no_method<'k>(
    owner: String,
    name: &str,
    span: Span,
    known: impl IntoIterator<Item = &'k str> + Clone,
) -> Stop {
    let error = suggest(error!(E0203, span, "{owner} has no method `{name}`"), name, known.clone());
    let listed = kiln_syntax::quoted_list(known, "and");
    if error.notes.is_empty() && !listed.is_empty() { error.note(format!("it has {listed}")) } else { error }
        .into()
}
