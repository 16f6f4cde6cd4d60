//! `base.name` and `base[index]`: on a place they give a place, and on a value a value.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Op, Scalar, ScalarKind, Span, Swizzle, Type};
use kiln_syntax::{Ident, suggest};

use crate::literal::Literal;
use crate::resolver::{Res, Resolver, Stop, StructId};
use crate::term::{Arg, Known, Operand, Part, Place, Term, Typed};
use crate::types::{FieldDef, Ty};

impl<'a> Resolver<'a> {
    pub(super) fn member(&mut self, base: Term, name: &'a Ident, span: Span) -> Res<Term> {
        let Ident(word, place) = name;
        let missing = |owner: String, noun: &str| error!(E0203, *place, "{owner} has no {noun} `{word}`");
        match base {
            Term::Module(id) => self.module_member(id, name),
            Term::Block(id) => match self.blocks[id].variables.get(word.as_str()) {
                Some((term, _)) => self.use_term(term.clone(), span),
                None => {
                    let block = &self.blocks[id];
                    Err(suggest(
                        missing(format!("`{}`", block.name), "variable"),
                        word,
                        block.variables.keys().copied(),
                    )
                    .into())
                }
            },
            Term::Type(ty @ Ty::Enum(id)) => match self.enums[id].variants.get(word.as_str()) {
                Some(&variant) => Ok(Typed::constant(variant, ty).into()),
                None => Err(suggest(
                    missing(self.show(ty), "variant"),
                    word,
                    self.enums[id].variants.keys().copied(),
                )
                .into()),
            },
            Term::Type(ty) => self.type_constant(ty, name),
            Term::Operand(Operand::Literal(ref literal)) if let Some(lanes) = literal.lanes() => {
                let picked = swizzle(name, lanes.len() as u8, || literal.describe())?;
                Ok(Literal::from_lanes(
                    picked.lanes().iter().map(|&lane| lanes[usize::from(lane)].clone()).collect(),
                )
                .into())
            }
            _ => match self.with_type(base, span)? {
                (base, ty @ Ty::Struct(id)) => match self.structs[id].fields.get_index_of(word) {
                    Some(index) => Ok(self.field(base, id, index, span)),
                    None if self.structs[id].is_incomplete => Err(Stop(None)),
                    None => Err(suggest(
                        missing(self.show(ty), "field"),
                        word,
                        self.structs[id].fields.keys().map(|name| name.as_str()),
                    )
                    .into()),
                },
                (base, ty) => match ty.as_lanes() {
                    Some((scalar, lanes)) => {
                        let picked = swizzle(name, lanes, || self.show(ty))?;
                        self.pick(base, picked, scalar, span)
                    }
                    None => Err(missing(self.show(ty), "field").into()),
                },
            },
        }
    }

    pub(super) fn index(&mut self, base: Term, index: &Arg, span: Span) -> Res<Term> {
        // An untyped array stays untyped under a literal index.
        if let (Term::Operand(Operand::Literal(Literal::Many(_, parts))), Some(&Literal::Int(at, _))) =
            (&base, index.literal())
            && let Some(part) = usize::try_from(at).ok().and_then(|at| parts.get(at))
        {
            return Ok(part.clone().into());
        }
        let (base, ty) = self.with_type(base, span)?;
        let is_natural = matches!(index.literal(), Some(Literal::Int(0.., _)));
        let at = if is_natural { self.made_of(index, Scalar::U32)? } else { self.concrete(index)? };
        let at = match at.ty.as_scalar() {
            Some(scalar) if scalar.is_integer() => self.convert(at, scalar.widened(), index.span),
            _ => at,
        };
        if at.ty != Ty::I32 && at.ty != Ty::U32 {
            fail!(
                E0322,
                index.span,
                "an index is an `i32` or a `u32`, not {}",
                self.describe(&index.operand)
            );
        }
        let number = self.integer(at.value);
        if let Ty::Struct(id) = ty {
            let position = number
                .filter(|_| at.known == Known::Constant)
                .and_then(|number| usize::try_from(number).ok());
            return match position.filter(|&position| position < self.structs[id].fields.len()) {
                Some(position) => Ok(self.field(base, id, position, span)),
                None => fail!(
                    E0322,
                    index.span,
                    "an index into {} is the constant number of one of its fields",
                    self.show(ty)
                ),
            };
        }
        if let Some(matrix) = self.as_coop(ty) {
            let (at, ty) = (self.convert(at, Scalar::U32, span), matrix.scalar.ty().into());
            return Ok(match base {
                Term::Place(place) => Term::Place(Place { ty, part: Some(Part::Element(at.value)), ..place }),
                _ => {
                    let whole = self.read(base, span).and_then(|arg| self.concrete(&arg))?;
                    self.at(span);
                    Typed::at_run_time(self.b.op(Op::CoopExtract, &[whole.value, at.value]), ty).into()
                }
            });
        }
        let Some(element) = self.element(ty) else {
            fail!(E0323, span, "{} cannot be indexed", self.show(ty))
        };
        let ir = self.ir(ty);
        let count = self.b.module.types.part_count(ir);
        let position = number
            .and_then(|number| u32::try_from(number).ok())
            .filter(|&position| count.is_none_or(|count| position < count));
        if let (Some(number), None, Known::Constant) = (number, position, at.known) {
            self.warn(
                W0324,
                index.span,
                format!("index {number} is outside {}", self.show(ty)),
                "what it gives depends on `--bounds`",
            );
        }
        self.at(span);
        Ok(match base {
            Term::Place(Place { pointer, part, .. }) => {
                let at =
                    if let Some(Part::Lanes(lanes)) = part { self.lane_behind(lanes, at, span) } else { at };
                Term::Place(Place::new(self.b.index(pointer, at.value), element))
            }
            _ => {
                let whole = self.read(base, span).and_then(|arg| self.concrete(&arg))?;
                match position {
                    Some(position) => Typed {
                        value: self.b.extract(whole.value, position),
                        ty: element,
                        known: whole.known.min(at.known),
                    },
                    None => self.compute(Op::ExtractDynamic, &[whole, at], span).retyped(element),
                }
                .folded()
                .into()
            }
        })
    }

    /// A place or a typed value, and its type.
    pub fn with_type(&mut self, term: Term, span: Span) -> Res<(Term, Ty)> {
        if let Term::Place(place) = term {
            return Ok((term, place.ty));
        }
        let typed = self.read(term, span).and_then(|arg| self.concrete(&arg))?;
        Ok((typed.into(), typed.ty))
    }

    fn field(&mut self, base: Term, id: StructId, index: usize, span: Span) -> Term {
        let field = &self.structs[id].fields[index];
        let (ty, interface, declared, used) = (field.ty, field.interface, field.span, self.locate(span));
        if let Some((name, FieldDef { left_out: Some(outcome), .. })) =
            self.structs[id].fields.get_index(index)
        {
            let warning =
                Diagnostic::warning(W0275, format!("`{name}` has no location, so {outcome}")).at(span);
            self.report(warning.note_at(declared, "give it `[location(..)]` or `[builtin(..)]` here"));
        }
        if let Some(builtin) = interface.builtin_name() {
            self.refuse_stages(|stage| {
                let error = || error!(E0274, declared, "a {} stage has no builtin `{builtin}`", stage.name());
                (!interface.exists_in(stage)).then(|| error().note_at(used, "the field is used here"))
            });
        }
        self.at(span);
        match base {
            Term::Place(place) => {
                Term::Place(Place::new(self.b.part_pointer(place.pointer, index as u32), ty))
            }
            Term::Operand(Operand::Typed(whole)) => {
                Typed { value: self.b.extract(whole.value, index as u32), ty, ..whole }.into()
            }
            other => other,
        }
    }

    fn pick(&mut self, base: Term, picked: Swizzle, scalar: Scalar, span: Span) -> Res<Term> {
        let lanes = picked.lanes();
        let ty = Ty::vector(scalar, lanes.len() as u8);
        let repeats = (1..lanes.len()).any(|later| lanes[..later].contains(&lanes[later]));
        self.at(span);
        if let (Term::Place(place), false) = (&base, repeats) {
            let through = |&lane: &u8| {
                if let Some(Part::Lanes(outer)) = place.part {
                    outer.lanes()[usize::from(lane)]
                } else {
                    lane
                }
            };
            return Ok(Term::Place(match lanes.iter().map(through).collect::<Vec<_>>()[..] {
                _ if place.ty.as_scalar().is_some() => *place,
                [lane] => Place::new(self.b.part_pointer(place.pointer, lane.into()), ty),
                ref lanes => {
                    Place { pointer: place.pointer, ty, part: Some(Part::Lanes(Swizzle::new(lanes))) }
                }
            }));
        }
        let whole = self.read(base, span).and_then(|arg| self.concrete(&arg))?;
        Ok(match (whole.ty.as_scalar(), lanes) {
            (None, [_, _, ..]) => self.compute(Op::Swizzle(picked), &[whole], span),
            _ => Typed { value: self.b.swizzle(whole.value, lanes), ty, ..whole },
        }
        .into())
    }

    /// Which lane of a vector is the one at `at` in a swizzle of it. A stray index stays out of range.
    fn lane_behind(&mut self, swizzle: Swizzle, at: Typed, span: Span) -> Typed {
        const PAST_EVERY_VECTOR: u32 = 4;
        let words: Vec<u64> = swizzle.lanes().iter().map(|&lane| lane.into()).collect();
        let ty = Type::vector(Scalar::U32, words.len() as u8);
        let table = Typed::constant(self.b.module.const_from_words(ty, &words), ty.into());
        let [count, stray] = [words.len() as u32, PAST_EVERY_VECTOR]
            .map(|number| Typed::constant(self.b.u32(number), Ty::U32));
        let at = self.convert(at, Scalar::U32, span);
        let is_inside = self.compute(Op::Lt, &[at, count], span);
        let lane = self.compute(Op::ExtractDynamic, &[table, at], span);
        self.compute(Op::Select, &[is_inside, lane, stray], span)
    }

    /// `f32.Max` and the like.
    fn type_constant(&mut self, ty: Ty, Ident(name, span): &Ident) -> Res<Term> {
        const NAMES: [&str; 6] = ["Max", "Min", "Epsilon", "MinPositive", "Infinity", "NaN"];
        let bits = ty.as_scalar().and_then(|scalar| {
            let [max, epsilon, least] = match scalar.kind() {
                ScalarKind::Bool | ScalarKind::Address => return None,
                ScalarKind::Float(format) => [
                    scalar.decode(format.greatest()),
                    0.5f64.powi(format.fraction_bits as i32),
                    scalar.decode(1 << format.fraction_bits),
                ],
                _ => [f64::MAX; 3],
            };
            // Encoding an integer saturates, so the largest float gives its limits too.
            let values = [max, -max, epsilon, least, f64::INFINITY, f64::NAN];
            let position = NAMES
                .iter()
                .position(|known| name == known)
                .filter(|&position| scalar.is_float() || position < 2)?;
            let bits = scalar.encode(values[position]);
            // A format may have no infinity.
            (!scalar.is_float() || scalar.decode(bits).is_nan() == values[position].is_nan())
                .then_some((scalar, bits))
        });
        let Some((scalar, bits)) = bits else {
            return Err(suggest(
                error!(E0203, *span, "{} has no constant `{name}`", self.show(ty)),
                name,
                NAMES,
            )
            .into());
        };
        self.require_inference(*span, "a type's constant")?;
        Ok(Typed::constant(self.b.bits(scalar.ty(), bits), ty).into())
    }

    pub(super) fn require_inference(&self, span: Span, what: &str) -> Res<()> {
        if self.frame.language.infers {
            return Ok(());
        }
        Err(error!(E0133, span, "{what} is from NZSL 1.1").help("make the module's version \"1.1\"").into())
    }
}

fn swizzle(Ident(letters, span): &Ident, count: u8, owner: impl Fn() -> String) -> Res<Swizzle> {
    let lanes: Option<Vec<u8>> =
        letters.chars().map(|letter| "xyzwrgbastpq".find(letter).map(|at| at as u8 % 4)).collect();
    match lanes.filter(|lanes| (1..=4).contains(&lanes.len())) {
        Some(lanes) if lanes.iter().all(|&lane| lane < count) => Ok(Swizzle::new(&lanes)),
        Some(_) => fail!(E0325, *span, "`{letters}` names a lane that {} lacks", owner()),
        None => {
            let error = error!(E0325, *span, "{} has no field `{letters}`", owner());
            Err(error.note("a swizzle is one to four letters of `xyzw`, `rgba` or `stpq`").into())
        }
    }
}
