//! `while`, `for`, and their unrolling.

use kiln_ir::codes::*;
use kiln_ir::{Exit, Op, Span, Type, Unroll, Value, Values};
use kiln_syntax::{Attribute, Expr, Ident, Jump, Sequence, Stmt};

use super::statements::Flow;
use crate::names::Role;
use crate::resolver::{Res, Resolver};
use crate::term::{Known, Place, Term, Typed};
use crate::types::Ty;

/// A loop around the statement at hand.
pub enum Loop {
    /// With the values that `continue` passes on, and whether a `break` leaves it.
    Rolled(Values, bool),
    Unrolled(Span),
}

/// The values that a `for` loop's counter takes.
#[derive(Clone, Copy)]
struct Range {
    start: Typed,
    end: Typed,
    step: Typed,
}

impl<'a> Resolver<'a> {
    pub(super) fn loop_jump(&mut self, jump: Jump, span: Span) -> Res<Exit> {
        let keyword = if jump == Jump::Break { "break" } else { "continue" };
        match self.frame.loops.last_mut() {
            None => fail!(E0365, span, "`{keyword}` is outside any loop"),
            Some(Loop::Unrolled(attribute)) => {
                let error = error!(E0365, span, "an unrolled loop cannot have a `{keyword}`");
                Err(error
                    .note_at(*attribute, "`unroll(hint)` leaves the choice to the optimiser, and allows it")
                    .into())
            }
            Some(Loop::Rolled(_, is_left)) if jump == Jump::Break => {
                *is_left = true;
                Ok(Exit::Break(Values::new()))
            }
            Some(Loop::Rolled(variables, _)) => Ok(Exit::Continue(variables.clone())),
        }
    }

    pub(super) fn while_loop(
        &mut self,
        attributes: &[Attribute],
        condition: &'a Expr,
        body: &'a Stmt,
        span: Span,
    ) -> Res<Flow> {
        let unroll = advice(attributes).map_err(|attribute| {
            error!(E0366, attribute, "a `while` loop cannot be unrolled")
                .help("write `unroll(hint)`, or use `for` with constant bounds")
        })?;
        let open = self.b.begin_region(&[]);
        let condition = self.condition(condition);
        let is_endless = self.b.module.as_bits(condition) == Some(1);
        if !is_endless {
            self.leave_unless(condition, span);
        }
        let (exit, is_left) = self.loop_body(Values::new(), |this| this.statement(body));
        let (body, continuing) = (self.b.end_region(open, exit), self.b.region(|_| Exit::DONE));
        self.at(span);
        self.b.push_loop(&[], body, continuing, &[], unroll);
        Ok((is_endless && !is_left).then_some(Exit::Unreachable))
    }

    pub(super) fn for_loop(
        &mut self,
        attributes: &[Attribute],
        name: &'a Ident,
        sequence: &'a Sequence,
        body: &'a Stmt,
        span: Span,
    ) -> Res<Flow> {
        let advice = advice(attributes);
        let (range, array) = match sequence {
            Sequence::Range(start, end, step) => {
                (self.range(start, end, step.as_ref(), advice.is_err())?, None)
            }
            Sequence::Elements(expr) => {
                let (array, length) = self.iterated_array(expr, advice.is_err())?;
                let [start, end, step] =
                    [0, length, 1].map(|number| Typed::constant(self.b.u32(number), Ty::U32));
                (Range { start, end, step }, Some(array))
            }
        };
        // One trip, given the counter.
        let trip = |this: &mut Self, counter: Term| {
            let variable = match &array {
                None => Ok(counter),
                Some(array) => this.element_copy(name, array.clone(), counter),
            };
            this.declare_local(name, variable, Role::Variable);
            this.statement(body)
        };
        match advice {
            Err(attribute) => self.unroll(range, attribute, trip),
            Ok(unroll) => {
                self.count(range, Some(name).filter(|_| array.is_none()), unroll, span, trip);
                Ok(None)
            }
        }
    }

    fn range(
        &mut self,
        start: &'a Expr,
        end: &'a Expr,
        step: Option<&'a Expr>,
        must_be_constant: bool,
    ) -> Res<Range> {
        let args =
            [start, end].into_iter().chain(step).map(|bound| self.arg(bound)).collect::<Res<Vec<_>>>()?;
        let typed = args.iter().find(|arg| arg.operand.ty().is_some());
        let ty = typed.and_then(|arg| arg.operand.ty()).unwrap_or(Ty::I32);
        let Some(scalar) = ty.as_scalar().filter(|scalar| scalar.is_integer()) else {
            fail!(E0367, typed.unwrap_or(&args[0]).span, "a range is of integers, not of {}", self.show(ty));
        };
        let mut bounds = [Typed::constant(self.b.bits(scalar.ty(), 1), ty); 3];
        for (bound, arg) in bounds.iter_mut().zip(&args) {
            *bound = self.coerce(arg, ty)?;
            // The counter of an outer unrolled loop will do.
            if must_be_constant && bound.known == Known::AtRunTime {
                return Err(crate::term::not_constant(arg.span)
                    .note("an unrolled loop needs constant bounds")
                    .into());
            }
        }
        let [start, end, step] = bounds;
        if let (Some(arg), Some(..0), false) = (args.get(2), self.integer(step.value), must_be_constant) {
            let message = "a negative step does not make a loop count down".into();
            self.warn(W0367, arg.span, message, "it runs while the counter is below the bound; use `while`");
        }
        Ok(Range { start, end, step })
    }

    /// The array as it is now, whatever the loop does to it, and its length.
    fn iterated_array(&mut self, expr: &'a Expr, is_unrolled: bool) -> Res<(Term, u32)> {
        // `0..n` reads as a member of `0.`.
        if matches!(expr, Expr::Member(base, ..) if matches!(**base, Expr::Float(..))) {
            fail!(E0367, expr.span(), "a range is written `for i in 0 -> count`");
        }
        let (term, span) = (self.term(expr)?, expr.span());
        let (ty, array) = match term {
            Term::Place(place)
                if !self.space(place).is_writable() || self.contents(place.ty).runtime_array =>
            {
                (place.ty, term)
            }
            _ => {
                let value = self.read(term, span).and_then(|arg| self.concrete(&arg))?;
                if is_unrolled || value.value.as_const().is_some() || self.is_handle(value.ty) {
                    (value.ty, value.into())
                } else {
                    let copy = self.b.var(self.b.type_of(value.value), Some(value.value));
                    (value.ty, Term::Place(Place::new(copy, value.ty)))
                }
            }
        };
        match self.as_array(ty) {
            Some((_, Some(length))) => Ok((array, length)),
            _ => {
                let error = error!(
                    E0367,
                    span,
                    "`for` runs over a range or an array of fixed size, not {}",
                    self.show(ty)
                );
                Err(error.help("a range is written `for i in 0 -> count`").into())
            }
        }
    }

    fn element_copy(&mut self, name: &Ident, array: Term, counter: Term) -> Res<Term> {
        let index = self.read(counter, name.1)?;
        let element = self.index(array, &index, name.1)?;
        let element = self.read(element, name.1).and_then(|arg| self.concrete(&arg))?;
        Ok(self.variable(name, element))
    }

    /// A counter that the body assigns lives in a variable; any other is a value that the loop carries.
    fn count(
        &mut self,
        range: Range,
        name: Option<&Ident>,
        unroll: Unroll,
        span: Span,
        trip: impl FnOnce(&mut Self, Term) -> Flow,
    ) {
        let Range { start, end, step } = range;
        let assigned = name.filter(|name| self.frame.usage.of_variable(name).is_assigned);
        let place = assigned.and_then(|name| {
            if let Term::Place(place) = self.variable(name, start) { Some(place) } else { None }
        });
        let initial = if place.is_some() { &[][..] } else { &[start.value] };
        let types: Vec<Type> = initial.iter().map(|&value| self.b.type_of(value)).collect();
        let current = |this: &mut Self, carried: &[Value]| match (place, name) {
            (Some(place), _) => this.b.load(place.pointer),
            (None, name) => this.b.name(carried[0], name.map_or("index".into(), |name| name.0.clone())),
        };

        self.at(span);
        let open = self.b.begin_region(&types);
        let counter = current(self, &open.values());
        let goes_on = self.b.op(Op::Lt, &[counter, end.value]);
        self.leave_unless(goes_on, span);
        let counter = place.map_or(Typed::at_run_time(counter, start.ty).into(), Term::Place);
        let (exit, _) = self.loop_body(open.values(), |this| trip(this, counter));
        let body = self.b.end_region(open, exit);

        self.at(span);
        let open = self.b.begin_region(&types);
        let counter = current(self, &open.values());
        let next = self.b.op(Op::Add, &[counter, step.value]);
        place.iter().for_each(|place| self.b.store(place.pointer, next));
        let continuing = self.b.end_region(open, Exit::yielding(&[next][..initial.len()]));
        self.b.push_loop(initial, body, continuing, &[], unroll);
    }

    fn unroll(&mut self, range: Range, attribute: Span, trip: impl Fn(&mut Self, Term) -> Flow) -> Res<Flow> {
        let [start, end, step] =
            [range.start, range.end, range.step].map(|bound| self.integer(bound.value).unwrap_or_default());
        if start >= end {
            return Ok(None);
        }
        if step <= 0 {
            let error = error!(
                E0904,
                attribute, "with a step of {step} this loop never ends, so it cannot be unrolled"
            );
            return Err(error
                .note(format!("it would pass the limit of {} instructions", kiln_ir::limits::INSTS))
                .into());
        }
        let trips = usize::try_from((end - start + step - 1) / step).unwrap_or(usize::MAX);
        let (ty, errors, spent) = (self.b.type_of(range.start.value), self.errors, self.spent());
        for done in 0..trips {
            // The trips so far foretell the rest, so a loop that cannot fit is refused before it is built.
            let each = (self.spent() - spent).checked_div(done).unwrap_or(1);
            self.afford(each.saturating_mul(trips - done), attribute)?;
            let counter =
                Typed::constant(self.b.bits(ty, (start + step * done as i128) as u64), range.start.ty)
                    .folded();
            self.frame.loops.push(Loop::Unrolled(attribute));
            let flow = self.scoped(|this| trip(this, counter.into()));
            self.frame.loops.pop();
            if flow.is_some() || self.errors > errors {
                return Ok(flow);
            }
        }
        Ok(None)
    }

    fn leave_unless(&mut self, condition: Value, span: Span) {
        self.at(span);
        self.b.if_else(condition, |_| Exit::DONE, |_| Exit::Break(Values::new()));
    }

    /// Gives the body's exit, and whether a `break` leaves the loop.
    fn loop_body(&mut self, variables: Values, fill: impl FnOnce(&mut Self) -> Flow) -> (Exit, bool) {
        self.frame.loops.push(Loop::Rolled(variables.clone(), false));
        let exit = self.scoped(fill).unwrap_or(Exit::Continue(variables));
        (exit, matches!(self.frame.loops.pop(), Some(Loop::Rolled(_, true))))
    }
}

/// What the optimiser is told of a loop, or the place of the attribute that unrolls it here and now.
fn advice(attributes: &[Attribute]) -> Result<Unroll, Span> {
    Attribute::find(attributes, "unroll").map_or(Ok(Unroll::Auto), |attribute| match attribute.word() {
        Some("hint") => Ok(Unroll::Hint),
        Some("never") => Ok(Unroll::Never),
        _ => Err(attribute.2),
    })
}
