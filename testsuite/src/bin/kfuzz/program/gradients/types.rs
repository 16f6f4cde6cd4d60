//! The types that hold floats, and the paths to their parts. Aliases give each one name in both languages.

use super::{Context, Writer};
use crate::program::site::Site;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Real,
    Vector(u32),
    Matrix(u32),
    /// Four scalars.
    Row,
    /// Three vectors of three lanes.
    Trail,
    Body,
}

use Type::*;

/// Those of `Body`, but for the `u32` that ends it.
pub const MEMBERS: [(&str, Type); 4] =
    [("position", Vector(3)), ("mass", Real), ("weights", Row), ("frame", Matrix(2))];

impl Type {
    pub fn any(site: &mut Site) -> Type {
        let others = [Matrix(2), Matrix(3), Row, Row, Trail, Body];
        if site.chance(65) { Type::lanes(site) } else { site.pick(&others) }
    }

    /// A scalar or a vector.
    pub fn lanes(site: &mut Site) -> Type {
        site.weighted(&[(6, Real), (1, Vector(2)), (2, Vector(3)), (1, Vector(4))])
    }

    pub fn is_lanes(self) -> bool {
        matches!(self, Real | Vector(_))
    }

    pub fn name(self) -> String {
        match self {
            Real => "real".into(),
            Vector(lanes) => format!("real{lanes}"),
            Matrix(side) => format!("matrix{side}"),
            Row => "Row".into(),
            Trail => "Trail".into(),
            Body => "Body".into(),
        }
    }

    /// What an index gives, and how many there are.
    pub fn elements(self) -> Option<(Type, u32)> {
        match self {
            Vector(lanes) => Some((Real, lanes)),
            Matrix(side) => Some((Vector(side), side)),
            Row => Some((Real, 4)),
            Trail => Some((Vector(3), 3)),
            Real | Body => None,
        }
    }

    /// Whether it is `wanted`, or has a part or a swizzle that is.
    pub fn reaches(self, wanted: Type) -> bool {
        match (self, wanted) {
            _ if self == wanted => true,
            (Vector(lanes), Vector(fewer)) => fewer < lanes,
            (Body, _) => MEMBERS.iter().any(|(_, member)| member.reaches(wanted)),
            _ => self.elements().is_some_and(|(element, _)| element.reaches(wanted)),
        }
    }
}

impl Writer<'_, '_> {
    /// The part of `whole` that has the type `wanted`, which `ty` must reach. It is a place if `whole` is.
    pub(super) fn part(
        &mut self,
        site: &mut Site,
        context: &Context,
        whole: &str,
        ty: Type,
        wanted: Type,
    ) -> String {
        match (ty, wanted) {
            (Vector(lanes), Vector(count)) if count < lanes || site.chance(20) => {
                let mut letters: Vec<char> = "xyzw".chars().take(lanes as usize).collect();
                let pick = |_| letters.remove(site.number(1..=letters.len() as u32) as usize - 1);
                format!("{whole}.{}", (0..count).map(pick).collect::<String>())
            }
            _ if ty == wanted => whole.into(),
            (Vector(lanes), _) if site.chance(70) => {
                format!("{whole}.{}", site.pick(&["x", "y", "z", "w"][..lanes as usize]))
            }
            (Body, _) => {
                let members: Vec<_> = MEMBERS.into_iter().filter(|(_, ty)| ty.reaches(wanted)).collect();
                let (name, member) = site.pick(&members);
                self.part(site, context, &format!("{whole}.{name}"), member, wanted)
            }
            _ => {
                let (element, count) = ty.elements().expect("a type that reaches the other");
                let index = self.index(site, context, count);
                self.part(site, context, &format!("{whole}[{index}]"), element, wanted)
            }
        }
    }

    /// A scalar that depends on every float of `value`.
    pub(super) fn summary(value: &str, ty: Type) -> String {
        let parts: Vec<String> = match ty.elements() {
            _ if ty == Real => return value.into(),
            Some((Real, lanes)) if ty != Row => {
                let weights = ["0.4", "-0.3", "0.2", "0.1"][..lanes as usize].join(", ");
                return format!("dot({value}, {}({weights}))", ty.name());
            }
            Some((element, count)) => {
                (0..count).map(|index| Self::summary(&format!("{value}[{index}]"), element)).collect()
            }
            None => MEMBERS.iter().map(|&(name, ty)| Self::summary(&format!("{value}.{name}"), ty)).collect(),
        };
        let terms = parts.iter().zip([0.4, 0.3, 0.2, 0.1]).map(|(part, weight)| format!("{weight} * {part}"));
        format!("({})", terms.collect::<Vec<_>>().join(" + "))
    }
}
