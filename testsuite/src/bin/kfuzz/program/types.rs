//! The types of generated programs, and how each language spells them.

use std::rc::Rc;

use kiln_ir::Scalar;

use super::site::Site;
use super::{Generator, Language};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// A scalar has one lane.
    Lanes(Scalar, u32),
    /// Of `f32`: columns and rows.
    Matrix(u32, u32),
    Array(Rc<Type>, u32),
    Struct(Rc<Struct>),
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    pub name: String,
    /// Named `m0`, `m1` and so on.
    pub members: Vec<Type>,
}

impl Type {
    pub const BOOL: Type = Type::Lanes(Scalar::Bool, 1);
    pub const U32: Type = Type::Lanes(Scalar::U32, 1);
    pub const I32: Type = Type::Lanes(Scalar::I32, 1);
    pub const F32: Type = Type::Lanes(Scalar::F32, 1);

    /// A type that a buffer can hold.
    pub fn storable(site: &mut Site, structs: &[Type], depth: u32) -> Type {
        let scalar = site.pick(&[Scalar::U32, Scalar::U32, Scalar::I32, Scalar::I32, Scalar::F32]);
        match site.number(0..=19) {
            0..=8 => Type::Lanes(scalar, 1),
            14 | 15 => Type::Matrix(site.number(2..=4), site.number(2..=4)),
            16..=18 if depth > 0 => {
                Type::Array(Type::storable(site, structs, depth - 1).into(), site.number(1..=4))
            }
            19 if !structs.is_empty() => site.pick(structs),
            _ => Type::Lanes(scalar, site.number(2..=4)),
        }
    }

    /// The lanes, columns, elements or members.
    pub fn parts(&self) -> Vec<Type> {
        match self {
            Type::Lanes(_, 1) => Vec::new(),
            &Type::Lanes(scalar, lanes) => vec![Type::Lanes(scalar, 1); lanes as usize],
            &Type::Matrix(columns, rows) => vec![Type::Lanes(Scalar::F32, rows); columns as usize],
            Type::Array(element, length) => vec![Type::clone(element); *length as usize],
            Type::Struct(definition) => definition.members.clone(),
        }
    }

    /// This type, one of its parts, one of that one's, and so on down to a scalar.
    pub fn random_descent(&self, site: &mut Site) -> Vec<Type> {
        let next =
            |ty: &Type| Some(ty.parts()).filter(|parts| !parts.is_empty()).map(|parts| site.pick(&parts));
        std::iter::successors(Some(self.clone()), next).collect()
    }

    /// Whether this is `wanted`, or has one at any depth.
    pub fn holds(&self, wanted: &Type) -> bool {
        self == wanted
            || match self {
                Type::Struct(definition) => definition.members.iter().any(|member| member.holds(wanted)),
                _ => self.parts().first().is_some_and(|part| part.holds(wanted)),
            }
    }
}

impl Generator<'_> {
    /// A type for a variable.
    pub(super) fn any_type(&self, site: &mut Site) -> Type {
        match site.number(0..=11) {
            0 => Type::Lanes(Scalar::Bool, site.pick(&[1, 1, 1, 2, 3])),
            1 => site.pick(&self.plan.structs),
            2 | 3 if self.plan.has_64_bits => {
                Type::Lanes(site.pick(&[Scalar::U64, Scalar::I64]), site.pick(&[1, 1, 2]))
            }
            _ => Type::storable(site, &self.plan.structs, 2),
        }
    }

    pub(super) fn spell(&self, ty: &Type) -> String {
        match ty {
            Type::Lanes(scalar, 1) => scalar.name().into(),
            &Type::Lanes(scalar, lanes) if self.is_glsl() => {
                let prefix = match scalar {
                    Scalar::F32 => "",
                    Scalar::Bool | Scalar::I32 | Scalar::U32 => &scalar.name()[..1],
                    _ => scalar.name(),
                };
                format!("{prefix}vec{lanes}")
            }
            Type::Matrix(columns, rows) if self.is_glsl() => format!("mat{columns}x{rows}"),
            // The outermost length comes first.
            Type::Array(element, length) if self.is_glsl() => {
                let mut spelled = self.spell(element);
                spelled.insert_str(spelled.find('[').unwrap_or(spelled.len()), &format!("[{length}]"));
                spelled
            }
            Type::Lanes(scalar, lanes) => self.generic(&format!("vec{lanes}"), scalar.name()),
            Type::Matrix(columns, rows) if columns == rows && self.language == Language::Nzsl => {
                format!("mat{rows}[f32]")
            }
            Type::Matrix(columns, rows) => self.generic(&format!("mat{columns}x{rows}"), "f32"),
            Type::Array(element, length) => {
                self.generic("array", &format!("{}, {length}", self.spell(element)))
            }
            Type::Struct(definition) => definition.name.clone(),
        }
    }

    pub(super) fn generic(&self, name: &str, parameters: &str) -> String {
        if self.language == Language::Nzsl {
            format!("{name}[{parameters}]")
        } else {
            format!("{name}<{parameters}>")
        }
    }

    pub(super) fn zero(&self, ty: &Type) -> String {
        if let &Type::Lanes(scalar, lanes) = ty {
            return self.literal(scalar, lanes, 0);
        }
        let parts: Vec<String> = ty.parts().iter().map(|part| self.zero(part)).collect();
        format!("{}({})", self.spell(ty), parts.join(", "))
    }

    /// `number`, cut to the type, in every lane.
    pub(super) fn literal(&self, scalar: Scalar, lanes: u32, number: i64) -> String {
        let lane = match scalar {
            Scalar::Bool => (number % 2 != 0).to_string(),
            Scalar::U32 => format!("{}u", number as u32),
            Scalar::I32 if number as i32 == i32::MIN => "(-2147483647i - 1i)".into(),
            Scalar::I32 if (number as i32) < 0 => format!("({}i)", number as i32),
            Scalar::I32 => format!("{}i", number as i32),
            Scalar::U64 => format!("u64({})", self.literal(Scalar::U32, 1, number)),
            Scalar::I64 => format!("i64({})", self.literal(Scalar::I32, 1, number)),
            _ if number < 0 => format!("({number}.0f)"),
            _ => format!("{number}.0f"),
        };
        if lanes == 1 { lane } else { format!("{}({lane})", self.spell(&Type::Lanes(scalar, lanes))) }
    }
}
