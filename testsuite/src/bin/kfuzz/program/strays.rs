//! Indices that may be out of range, for `--bounds safe`.
//!
//! A stray write is dropped. A stray read gives zero or some element of its array, so the program either sets the
//! value aside or asks only whether it is one of those. It never strays in a read of what others write, where the
//! element that it gets could be racing.

use kiln_ir::Scalar;

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind, Variable};

impl Generator<'_> {
    pub(super) fn stray(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        match site.number(0..=9) {
            0 => Some(self.stray_source_read(site, context)),
            1..=3 if context.has_effects => Some(self.stray_buffer_write(site, context)),
            _ => self.stray_in_variable(site, context),
        }
    }

    /// Writes, reads, or writes and then reads, at one index into an array, a matrix or a vector.
    fn stray_in_variable(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let wants_writable = site.chance(70);
        let mut variable = self.variable(site, |variable| {
            !variable.ty.parts().is_empty() && (variable.kind != Kind::ReadOnly || !wants_writable)
        })?;
        if site.chance(8) {
            let ty = Type::Array(Type::U32.into(), 5);
            variable = Variable { text: "weights".into(), ty, kind: Kind::ReadOnly, ..variable };
        }
        let mut containers = variable.ty.random_descent(site);
        containers.retain(|ty| !matches!(ty, Type::Struct(_) | Type::Lanes(_, 1)));
        let container = (!containers.is_empty()).then(|| site.pick(&containers))?;
        let (kind, parts) = (variable.kind, container.parts());
        let (whole, _) = self.descend(site, None, variable, |_, part| *part == container, &container);
        let (path, ty) = self.any_path(site, &parts[0]);

        let (index, count) = (self.fresh_name("stray"), parts.len() as u32);
        let mut text = self.any_index(site, context, &index, count);
        let place = format!("{whole}[{index}]{path}");
        if kind != Kind::ReadOnly {
            let is_lane = matches!(container, Type::Lanes(..));
            text += &self.stray_write(site, context, &place, &ty, is_lane);
        }
        let Type::Lanes(scalar, lanes) = ty else { return Some(text) };
        if kind != Kind::ReadOnly && site.chance(50) {
            return Some(text);
        }
        let seen = format!("{index}_seen");
        text += &self.fixed(&seen, &ty, &place);
        if lanes == 1 {
            let elements = (0..count).map(|position| format!(" || {seen} == {whole}[{position}]{path}"));
            let zero = self.literal(scalar, 1, 0);
            text += &format!("hash += u32({seen} == {zero}{});\n", elements.collect::<String>());
        }
        let kept =
            self.select(&format!("u32({index}) < {count}u"), 1, &seen, &self.literal(scalar, lanes, 1));
        Some(text + &self.declare(site, ty, Kind::ReadOnly, Some(&kept)))
    }

    /// Declares `name`, an index that is sometimes below `count`.
    fn any_index(&mut self, site: &mut Site, context: &Context, name: &str, count: u32) -> String {
        let scalar = site.pick(&[Scalar::U32, Scalar::I32]);
        let ty = Type::Lanes(scalar, 1);
        let value = match site.number(0..=5) {
            // Once the call is inlined, a back end meets a constant that its language may refuse.
            0 => {
                let number = site.pick(&[count.into(), i64::from(count) + 1, -1, 1 << 30, i32::MIN.into()]);
                self.opaque(&self.literal(scalar, 1, number), &ty)
            }
            1 => self.expression(site.child(), context, &ty, 1),
            _ => {
                let near = self.index(site, context, count + 2, 1);
                format!("{}({near}) - {}", scalar.name(), self.literal(scalar, 1, 1))
            }
        };
        self.fixed(name, &ty, &value)
    }

    /// The members and constant indices that lead to some part of a `ty`, and that part's type.
    fn any_path(&mut self, site: &mut Site, ty: &Type) -> (String, Type) {
        let descent = ty.random_descent(site);
        let part = site.pick(&descent);
        let whole = Variable { id: 0, text: String::new(), ty: ty.clone(), kind: Kind::Local };
        self.descend(site, None, whole, |_, reached| *reached == part, &part)
    }

    /// Assigns to `place`, there or in a callee. No pointer can name a vector's lane.
    fn stray_write(
        &mut self,
        site: &mut Site,
        context: &Context,
        place: &str,
        ty: &Type,
        is_lane: bool,
    ) -> String {
        let value = self.expression(site.child(), context, ty, 1);
        if is_lane || place.ends_with(['x', 'y', 'z', 'w']) || site.chance(60) {
            let is_integer = matches!(ty, Type::Lanes(scalar, _) if scalar.is_integer());
            return format!(
                "{place} {}= {value};\n",
                if is_integer { site.pick(&["", "", "+", "^"]) } else { "" }
            );
        }
        let space = match place.split(['[', '.']).next() {
            Some("dst" | "records") => "storage",
            Some("state") if self.plan.shares_state => "workgroup",
            Some("state") => "private",
            _ => "function",
        };
        let mode = site.pick(&["ref", "ref", "inout", "out"]);
        let name = self.define(self.name_for(&format!("poke_{mode}_{space}"), ty), |generator, name| {
            let parameters = [generator.typed("value", ty), generator.place_parameter(mode, space, ty)];
            generator.function_text(
                name,
                &parameters,
                None,
                &format!("{} = value;\n", generator.passed_place()),
            )
        });
        format!("{name}({value}, {});\n", self.place_argument(mode, place))
    }

    /// Writes to this invocation's own element of a buffer, or outside the buffer.
    fn stray_buffer_write(&mut self, site: &mut Site, context: &Context) -> String {
        let buffer = site.pick(&["dst", "dst", "records", "records", "cells", "totals"]);
        let (own, length) = match buffer {
            "dst" => (self.slot_index("me", "0u"), self.length_of(buffer)),
            "totals" => ("0u".into(), "8u".into()),
            _ => ("me".into(), self.length_of(buffer)),
        };
        // Times the element's size, the two in the middle wrap round to an address inside.
        let outside = site.pick(&[
            length.clone(),
            format!("{length} + me"),
            "me + 1073741824u".into(),
            "me + 2147483648u".into(),
            "~me".into(),
        ]);
        let (index, condition) = (self.fresh_name("stray"), self.condition(site, context));
        let text = self.fixed(&index, &Type::U32, &self.select(&condition, 1, &own, &outside));
        let place = format!("{buffer}[{index}]");
        text + &match buffer {
            "dst" => self.stray_write(site, context, &place, &Type::U32, false),
            "records" => {
                let (path, ty) = self.any_path(site, &self.plan.record());
                self.stray_write(site, context, &(place + &path), &ty, false)
            }
            _ => {
                let ty = if buffer == "cells" { Type::I32 } else { Type::U32 };
                format!(
                    "atomicAdd({}, {});\n",
                    self.address(&place),
                    self.expression(site.child(), context, &ty, 1)
                )
            }
        }
    }

    fn stray_source_read(&mut self, site: &mut Site, context: &Context) -> String {
        let (index, count) = (self.fresh_name("stray"), self.plan.source_words());
        let mut text = match site.chance(50) {
            true => self.fixed(&index, &Type::U32, &format!("me * {}u + 64u", site.pick(&[5, 8, 16]))),
            false => self.any_index(site, context, &index, count),
        };
        let seen = format!("{index}_seen");
        text += &self.fixed(&seen, &Type::U32, &format!("src[{index}]"));
        let kept = self.select(&format!("u32({index}) < {count}u"), 1, &seen, "1u");
        text + &self.declare(site, Type::U32, Kind::ReadOnly, Some(&kept))
    }
}
