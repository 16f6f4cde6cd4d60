//! Finds, for a stored type, a WGSL type that has every byte in the same place.
//!
//! WGSL fixes each type's alignment and stride, and can only add padding after a struct's member. So:
//!
//! | The source has | WGSL gets |
//! |---|---|
//! | a wider stride | an array of structs that pad one element |
//! | a matrix with another stride, a vector that is less aligned | an array of its parts |
//! | a gap before the first member | a padding member |
//! | `bool` | `u32` |
//! | an aggregate that a uniform buffer cannot hold there | its vectors and scalars, as members of the parent |
//! | the same, but large | the whole buffer as `array<vec4u, N>` |

use std::rc::Rc;

use kiln_ir::{Layout, Length, Member, Name, Scalar, Space, Struct, Type, TypeKind, Types};
use rustc_hash::FxHashMap;

use crate::places::AtomicPaths;

/// What a uniform buffer aligns arrays, their elements and nested structs to.
const UNIFORM_ALIGN: u32 = 16;
/// The most scalars that are spread into the members of a uniform buffer.
const MAX_SPREAD: u64 = 64;
/// Tint's limit on the members of a struct.
const MAX_MEMBERS: u64 = 16383;
/// More than any type asks for.
const ANY_ALIGN: u32 = 256;

/// How a stored type is held.
pub struct Form {
    pub ty: Type,
    pub shape: Shape,
    align: u32,
}

pub enum Shape {
    /// As it is, with all its parts.
    Same,
    /// A scalar or a vector, perhaps of another scalar.
    Lanes { atomic: bool },
    /// An array with an element for each part.
    Elements { element: Rc<Form>, padded: bool },
    /// A struct, with a slot for each member.
    Members(Vec<Slot>),
    /// A struct of the type's vectors and scalars.
    Spread,
    /// An array of `vec4u`.
    Words,
}

pub enum Slot {
    Member(u32, Rc<Form>),
    /// Its vectors and scalars, if it has any, are the members from this one on.
    Spread(u32),
}

/// The form of a whole global. `None` if it is too large for any.
pub fn form_of_global(
    types: &mut Types,
    ty: Type,
    space: Space,
    atomics: Option<&AtomicPaths>,
) -> Option<Rc<Form>> {
    if let Some(block) = types.buffer_array_block(ty) {
        let element = form_of_global(types, block, space, atomics.and_then(|paths| paths.0.get(&0)))?;
        return Some(Rc::new(form_of_buffers(types, ty, element)));
    }
    let mut layouter = Layouter { types, space, known: FxHashMap::default() };
    let form = match layouter.types.as_struct(ty) {
        // WGSL rounds a struct's size up to its alignment, which the host's buffer would then have to cover.
        Some(definition) if space != Space::Uniform && !layouter.types.contents(ty).runtime_array => {
            let limit = alignment_of(definition.size).max(definition.align);
            layouter.members(ty, limit, atomics)
        }
        Some(_) => layouter.members(ty, ANY_ALIGN, atomics),
        None => layouter.form(ty, ANY_ALIGN, atomics),
    };
    form.or_else(|| layouter.whole_fallback(ty))
}

/// The form of the array of buffers `ty`, each of which has the form `element`.
fn form_of_buffers(types: &mut Types, ty: Type, element: Rc<Form>) -> Form {
    let align = element.align;
    if matches!(element.shape, Shape::Same) {
        return Form { ty, shape: Shape::Same, align };
    }
    // Each buffer must be a struct, and an array of words is none.
    let padded = types.as_struct(element.ty).is_none();
    let mut block = element.ty;
    if padded {
        block = types.lay_out_struct("Words".into(), vec![Member::new("value", block)], Layout::Std430, None);
    }
    let length = types.part_count(ty).map_or(Length::Runtime, Length::Fixed);
    Form { ty: types.buffer_array(block, length), shape: Shape::Elements { element, padded }, align }
}

struct Layouter<'t> {
    types: &'t mut Types,
    space: Space,
    known: FxHashMap<(Type, u32), Option<Rc<Form>>>,
}

impl Layouter<'_> {
    /// A form whose alignment is at most `limit`. `None` if this space has none.
    fn form(&mut self, ty: Type, limit: u32, atomics: Option<&AtomicPaths>) -> Option<Rc<Form>> {
        if atomics.is_some() {
            return self.work_out(ty, limit, atomics);
        }
        if !self.space.is_buffer() {
            return Some(Rc::new(Form { ty, shape: Shape::Same, align: 1 }));
        }
        if let Some(form) = self.known.get(&(ty, limit)) {
            return form.clone();
        }
        let form = self.work_out(ty, limit, None);
        self.known.insert((ty, limit), form.clone());
        form
    }

    fn work_out(&mut self, ty: Type, limit: u32, atomics: Option<&AtomicPaths>) -> Option<Rc<Form>> {
        let align = self.types.align(ty, Layout::Std430);
        let (ty, shape) = match (self.types.kind(ty), atomics) {
            (TypeKind::Scalar(scalar), Some(_)) => {
                (if scalar.is_integer() { ty } else { Type::U32 }, Shape::Lanes { atomic: true })
            }
            (TypeKind::Struct(id), _) => {
                let has_size = !self.types.contents(ty).runtime_array;
                let limit = if has_size { limit.min(alignment_of(self.types[id].size)) } else { limit };
                return self.members(ty, limit, atomics);
            }
            _ if atomics.is_some() || !ty.is_builtin() || align > limit && ty.as_scalar().is_none() => {
                return self.elements(ty, limit, atomics);
            }
            _ if ty.scalar() == Some(Scalar::Bool) => {
                (ty.with_scalar(Scalar::U32), Shape::Lanes { atomic: false })
            }
            _ => (ty, Shape::Same),
        };
        Some(Rc::new(Form { ty, shape, align }))
    }

    fn elements(&mut self, ty: Type, limit: u32, atomics: Option<&AtomicPaths>) -> Option<Rc<Form>> {
        let (part, stride) = self.types.element(ty)?;
        let is_allowed = match self.space {
            Space::Uniform => stride.is_multiple_of(UNIFORM_ALIGN) && limit >= UNIFORM_ALIGN,
            space => space != Space::PushConstant,
        };
        if !is_allowed {
            return None;
        }
        let element =
            self.form(part, limit.min(alignment_of(stride)), atomics.and_then(|paths| paths.0.get(&0)))?;
        let (align, size) = (element.align, self.types.size(element.ty) as u32);
        let padded = self.space.is_buffer() && size.next_multiple_of(align) != stride;
        let length = match self.types.kind(ty) {
            TypeKind::Array { .. } if !padded && matches!(element.shape, Shape::Same) => {
                return Some(Rc::new(Form { ty, shape: Shape::Same, align }));
            }
            TypeKind::Array { length, .. } => length,
            _ => Length::Fixed(self.types.part_count(ty)?),
        };
        let mut stored = element.ty;
        if padded {
            let members = vec![Member::new("value", stored)];
            stored = self.new_struct("Padded".into(), members, stride, align);
        }
        let ty = self.types.intern(TypeKind::Array { element: stored, length, stride });
        Some(Rc::new(Form { ty, shape: Shape::Elements { element, padded }, align }))
    }

    fn members(&mut self, ty: Type, limit: u32, atomics: Option<&AtomicPaths>) -> Option<Rc<Form>> {
        let definition = self.types.as_struct(ty)?.clone();
        let (mut members, mut slots) = (Vec::new(), Vec::new());
        let mut align = 1;
        for (index, member) in definition.members.iter().enumerate() {
            let is_empty = self.space.is_buffer() && is_empty(self.types, member.ty);
            if members.is_empty() && member.offset > 0 && self.space.is_buffer() && !is_empty {
                let padding = if limit.min(member.offset) < 4 { Scalar::F16 } else { Scalar::U32 };
                members.push(Member::new("padding", padding.ty()));
                align = padding.bytes();
            }
            let paths = atomics.and_then(|paths| paths.0.get(&(index as u32)));
            let limit = limit.min(alignment_of(member.offset));
            let room = definition.members.get(index + 1).map_or(u32::MAX, |next| next.offset - member.offset);
            let fits = !is_empty && self.fits_as_member(member.ty, limit, room);
            let first = members.len();
            match fits.then(|| self.form(member.ty, limit, paths)).flatten() {
                Some(form) => {
                    align = align.max(form.align);
                    members.push(Member { ty: form.ty, ..member.clone() });
                    slots.push(Slot::Member(first as u32, form));
                }
                None if is_empty || self.can_spread(member.ty) => {
                    align = align.max(self.spread(member, limit, &mut members));
                    slots.push(Slot::Spread(first as u32));
                }
                None => return None,
            }
        }
        let is_same =
            |slot: &Slot| matches!(slot, Slot::Member(_, form) if matches!(form.shape, Shape::Same));
        if members.len() == slots.len() && slots.iter().all(is_same) {
            return Some(Rc::new(Form { ty, shape: Shape::Same, align }));
        }
        let ty = self.new_struct(definition.name, members, definition.size, align);
        Some(Rc::new(Form { ty, shape: Shape::Members(slots), align }))
    }

    fn fits_as_member(&self, ty: Type, limit: u32, room: u32) -> bool {
        let is_nested_uniform = self.space == Space::Uniform && self.types.as_struct(ty).is_some();
        !is_nested_uniform
            || limit >= UNIFORM_ALIGN
                && u64::from(room) >= self.types.size(ty).next_multiple_of(UNIFORM_ALIGN.into())
    }

    fn can_spread(&self, ty: Type) -> bool {
        self.types.leaves(ty) <= if self.space == Space::Uniform { MAX_SPREAD } else { MAX_MEMBERS }
    }

    /// Appends the vectors and scalars of `member`, and gives the greatest of their alignments.
    fn spread(&mut self, member: &Member, limit: u32, members: &mut Vec<Member>) -> u32 {
        let Member { name, ty, offset, .. } = member;
        let align = self.types.align(*ty, Layout::Std430);
        if ty.as_scalar().is_some() || ty.is_vector() && align <= limit.min(alignment_of(*offset)) {
            let ty = if ty.scalar() == Some(Scalar::Bool) { ty.with_scalar(Scalar::U32) } else { *ty };
            members.push(Member { ty, ..member.clone() });
            return align;
        }
        let count = self.types.part_count(*ty).filter(|_| !is_empty(self.types, *ty)).unwrap_or(0);
        (0..count).fold(1, |align, index| {
            let (part, start) = self.types.part(*ty, index).expect("a part");
            let part = Member {
                offset: offset + start,
                ..Member::new(part_name(self.types, name, *ty, index), part)
            };
            align.max(self.spread(&part, limit, members))
        })
    }

    fn whole_fallback(&mut self, ty: Type) -> Option<Rc<Form>> {
        let size = self.types.size(ty) as u32;
        if self.types.as_struct(ty).is_none() && self.can_spread(ty) {
            let mut members = Vec::new();
            let align = self.spread(&Member::new("part", ty), ANY_ALIGN, &mut members);
            let ty = self.new_struct("Parts".into(), members, size, align);
            return Some(Rc::new(Form { ty, shape: Shape::Spread, align }));
        }
        let words =
            self.types.array(Type::vector(Scalar::U32, 4), Length::Fixed(size.div_ceil(UNIFORM_ALIGN)));
        (self.space == Space::Uniform)
            .then(|| Rc::new(Form { ty: words, shape: Shape::Words, align: UNIFORM_ALIGN }))
    }

    fn new_struct(&mut self, name: Name, members: Vec<Member>, size: u32, align: u32) -> Type {
        self.types.intern_struct(Struct { name, members, size, align, tag: None })
    }
}

/// A name for one part of `whole`, where that part stands alone.
pub fn part_name(types: &Types, whole: &str, ty: Type, index: u32) -> String {
    match types.as_struct(ty) {
        Some(definition) => format!("{whole}_{}", definition.members[index as usize].name),
        None => format!("{whole}_{index}"),
    }
}

/// Whether a type holds no scalar, as a struct without members does.
pub fn is_empty(types: &Types, ty: Type) -> bool {
    let contents = types.contents(ty);
    !contents.runtime_array && !Scalar::ALL.iter().any(|&scalar| contents.has(scalar))
}

/// The greatest power of two that divides an offset, a size or a stride.
fn alignment_of(bytes: u32) -> u32 {
    1 << (bytes | ANY_ALIGN).trailing_zeros()
}
