//! Finds, for a stored type, a type of the language that has every byte in the same place.
//!
//! WGSL and GLSL fix each type's alignment and stride. WGSL can add padding after a struct's member, and GLSL only by
//! further members. So:
//!
//! | The source has | The code gets |
//! |---|---|
//! | a wider stride | an array of structs that pad one element |
//! | a matrix with another stride, a vector that is less aligned | an array of its parts |
//! | a gap before the first member; in GLSL, any gap | padding members |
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
/// The bytes of a padding member.
const WORD: u32 = 4;
/// More than any type asks for.
const ANY_ALIGN: u32 = 256;
/// A longer array is copied by a loop.
const MAX_UNROLLED: u32 = 8;
/// So is one with more scalars, since short arrays multiply when they nest.
const MAX_UNROLLED_SCALARS: u64 = 256;

/// How the language lays a buffer out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    Wgsl,
    /// WGSL's, but for what naga's writer or the language would place otherwise. So are the next two.
    ConstantBuffer,
    ByteAddressBuffer,
    Metal,
    /// A block of `std140` or `std430`. It is no value, so its form is never [`Shape::Same`] if it is a struct.
    Glsl(Layout),
}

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
    /// A struct, of which these members are the type's vectors and scalars.
    Spread(Vec<u32>),
    /// An array of `vec4u`.
    Words,
}

pub enum Slot {
    Member(u32, Rc<Form>),
    /// Its vectors and scalars, if it has any, are these members.
    Spread(Vec<u32>),
}

/// The form of a whole global. `None` if it is too large for any.
pub fn form_of_global(
    types: &mut Types,
    ty: Type,
    space: Space,
    rules: Rules,
    atomics: Option<&AtomicPaths>,
) -> Option<Rc<Form>> {
    if let Some(block) = types.buffer_array_block(ty) {
        let element = form_of_global(types, block, space, rules, atomics.and_then(|paths| paths.0.get(&0)))?;
        return Some(Rc::new(form_of_buffers(types, ty, element)));
    }
    let mut layouter = Layouter { types, space, rules, known: FxHashMap::default() };
    if rules.needs_words(layouter.types, ty) {
        return layouter.words(ty);
    }
    let form = match layouter.types.as_struct(ty) {
        Some(_) if layouter.pads() => layouter.block(ty, atomics),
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
    rules: Rules,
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
        let align = self.types.align(ty, self.layout());
        let has_own_stride = match self.types.kind(ty) {
            TypeKind::Matrix(_) => self.types.stored(ty, self.layout()) != ty || self.rules.splits_matrix(ty),
            _ => !ty.is_builtin(),
        };
        let (ty, shape) = match (self.types.kind(ty), atomics) {
            (TypeKind::Scalar(scalar), Some(_)) => {
                (if scalar.is_integer() { ty } else { Type::U32 }, Shape::Lanes { atomic: true })
            }
            (TypeKind::Struct(id), _) => {
                let has_size = !self.types.contents(ty).runtime_array;
                let limit = if has_size { limit.min(alignment_of(self.types[id].size)) } else { limit };
                return self.members(ty, limit, atomics);
            }
            _ if atomics.is_some() || has_own_stride || align > limit && ty.as_scalar().is_none() => {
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
            _ if self.aligns_aggregates() => stride.is_multiple_of(UNIFORM_ALIGN) && limit >= UNIFORM_ALIGN,
            space => space != Space::PushConstant,
        };
        if !is_allowed {
            return None;
        }
        let element =
            self.form(part, limit.min(alignment_of(stride)), atomics.and_then(|paths| paths.0.get(&0)))?;
        let (align, size) = (self.aggregate_align(element.align), self.types.size(element.ty) as u32);
        let has_gap = size.next_multiple_of(align) != stride || self.rules.filled(size) != size;
        let padded = self.space.is_buffer() && has_gap;
        // naga would copy it with a statement for each element.
        let needs_loop = self.rules == Rules::ByteAddressBuffer && is_long_array(self.types, ty);
        let length = match self.types.kind(ty) {
            TypeKind::Array { .. } if !padded && !needs_loop && matches!(element.shape, Shape::Same) => {
                return Some(Rc::new(Form { ty, shape: Shape::Same, align }));
            }
            TypeKind::Array { length, .. } => length,
            _ => Length::Fixed(self.types.part_count(ty)?),
        };
        let mut stored = element.ty;
        if padded {
            let mut members = Members::default();
            self.place(&mut members, Member::new("value", stored), element.align);
            stored = self.new_struct("Padded".into(), members, stride);
        }
        let ty = self.types.intern(TypeKind::Array { element: stored, length, stride });
        Some(Rc::new(Form { ty, shape: Shape::Elements { element, padded }, align }))
    }

    fn members(&mut self, ty: Type, limit: u32, atomics: Option<&AtomicPaths>) -> Option<Rc<Form>> {
        let (members, slots) = self.slots(ty, limit, atomics)?;
        let Struct { ref name, size, .. } = *self.types.as_struct(ty)?;
        let align = self.aggregate_align(members.align);
        let is_same =
            |slot: &Slot| matches!(slot, Slot::Member(_, form) if matches!(form.shape, Shape::Same));
        let is_short =
            self.pads() && members.end.next_multiple_of(align) < size || self.rules.filled(size) != size;
        if members.list.len() == slots.len() && slots.iter().all(is_same) && !is_short {
            return Some(Rc::new(Form { ty, shape: Shape::Same, align }));
        }
        let ty = self.new_struct(name.clone(), members, self.rules.filled(size));
        Some(Rc::new(Form { ty, shape: Shape::Members(slots), align }))
    }

    /// Nothing follows a block, so it needs no padding at its end.
    fn block(&mut self, ty: Type, atomics: Option<&AtomicPaths>) -> Option<Rc<Form>> {
        let (Members { list: members, align, .. }, slots) = self.slots(ty, ANY_ALIGN, atomics)?;
        let Struct { ref name, size, .. } = *self.types.as_struct(ty)?;
        let ty = self.types.intern_struct(Struct { name: name.clone(), members, size, align, tag: None });
        Some(Rc::new(Form { ty, shape: Shape::Members(slots), align }))
    }

    /// The members that hold the struct `ty`, and where each of its own is among them.
    fn slots(&mut self, ty: Type, limit: u32, atomics: Option<&AtomicPaths>) -> Option<(Members, Vec<Slot>)> {
        let definition = self.types.as_struct(ty)?.clone();
        let (mut members, mut slots) = (Members::default(), Vec::new());
        for (index, member) in definition.members.iter().enumerate() {
            let is_empty = self.space.is_buffer() && is_empty(self.types, member.ty);
            let has_leading_gap = members.list.is_empty() && member.offset > 0 && !is_empty;
            if has_leading_gap && self.space.is_buffer() && !self.pads() {
                let padding = if limit.min(member.offset) < 4 { Scalar::F16 } else { Scalar::U32 };
                self.place(&mut members, Member::new("padding", padding.ty()), padding.bytes());
            }
            let paths = atomics.and_then(|paths| paths.0.get(&(index as u32)));
            let room = definition.members.get(index + 1).map_or(u32::MAX, |next| next.offset - member.offset);
            let mut limit = limit.min(alignment_of(member.offset));
            if self.rules.splits_vector(member.ty, room) {
                limit = limit.min(member.ty.scalar().map_or(limit, Scalar::bytes));
            }
            let fits = !is_empty && self.fits_as_member(member.ty, limit, room);
            match fits.then(|| self.form(member.ty, limit, paths)).flatten() {
                Some(form) => {
                    let position =
                        self.place(&mut members, Member { ty: form.ty, ..member.clone() }, form.align);
                    slots.push(Slot::Member(position, form));
                }
                None if is_empty || self.can_spread(member.ty) => {
                    slots.push(Slot::Spread(self.spread(member, limit, &mut members)));
                }
                None => return None,
            }
        }
        Some((members, slots))
    }

    /// Appends a member that the language aligns to `align`, and gives its position.
    fn place(&mut self, members: &mut Members, member: Member, align: u32) -> u32 {
        if self.pads() && members.end.next_multiple_of(align) < member.offset {
            self.pad(members, member.offset, align);
        }
        let size = self.types.size(member.ty) as u32;
        let is_struct = self.types.as_struct(member.ty).is_some();
        members.end =
            member.offset.saturating_add(if is_struct { size.next_multiple_of(align) } else { size });
        members.align = members.align.max(align);
        members.list.push(member);
        members.list.len() as u32 - 1
    }

    /// Appends padding, until what is aligned to `align` would come at `offset`. It never raises the struct's alignment.
    fn pad(&mut self, members: &mut Members, offset: u32, align: u32) {
        let stride = self.aggregate_align(WORD);
        while members.end.next_multiple_of(align) < offset {
            let start = members.end.next_multiple_of(WORD);
            let count = (offset - start) / stride;
            let ty = match start.is_multiple_of(stride) && count > 1 {
                true => self.types.intern(TypeKind::Array {
                    element: Type::U32,
                    length: Length::Fixed(count),
                    stride,
                }),
                false => Type::U32,
            };
            members.list.push(Member { offset: start, ..Member::new(format!("padding_at_{start}"), ty) });
            members.end = start + self.types.size(ty) as u32;
            members.align = members.align.max(WORD);
        }
    }

    /// Whether gaps are filled with members.
    fn pads(&self) -> bool {
        matches!(self.rules, Rules::Glsl(_)) && self.space.is_buffer()
    }

    /// How the language spaces columns and elements.
    fn layout(&self) -> Layout {
        if let Rules::Glsl(layout) = self.rules { layout } else { Layout::Std430 }
    }

    /// Whether arrays, their elements and nested structs must lie at multiples of [`UNIFORM_ALIGN`].
    fn aligns_aggregates(&self) -> bool {
        self.space == Space::Uniform || self.layout() == Layout::Std140
    }

    /// The alignment that the language gives an array or a struct whose parts have `align`.
    fn aggregate_align(&self, align: u32) -> u32 {
        if self.layout() == Layout::Std140 { align.max(UNIFORM_ALIGN) } else { align }
    }

    fn fits_as_member(&self, ty: Type, limit: u32, room: u32) -> bool {
        let is_aligned_struct = self.aligns_aggregates() && self.types.as_struct(ty).is_some();
        !is_aligned_struct
            || limit >= UNIFORM_ALIGN
                && u64::from(room) >= self.types.size(ty).next_multiple_of(UNIFORM_ALIGN.into())
    }

    fn can_spread(&self, ty: Type) -> bool {
        let most = if self.space == Space::Uniform { MAX_SPREAD } else { MAX_MEMBERS };
        !self.types.contents(ty).runtime_array && self.types.leaves(ty) <= most
    }

    /// Appends the vectors and scalars of `member`, and gives their positions.
    fn spread(&mut self, member: &Member, limit: u32, members: &mut Members) -> Vec<u32> {
        let Member { name, ty, offset, .. } = member;
        let align = self.types.align(*ty, Layout::Std430);
        // What follows it is not known here.
        let is_whole = align <= limit.min(alignment_of(*offset)) && !self.rules.splits_vector(*ty, 0);
        if ty.as_scalar().is_some() || ty.is_vector() && is_whole {
            let ty = if ty.scalar() == Some(Scalar::Bool) { ty.with_scalar(Scalar::U32) } else { *ty };
            return vec![self.place(members, Member { ty, ..member.clone() }, align)];
        }
        let count = self.types.part_count(*ty).filter(|_| !is_empty(self.types, *ty)).unwrap_or(0);
        let mut positions = Vec::new();
        for index in 0..count {
            let (part, start) = self.types.part(*ty, index).expect("a part");
            let part = Member::new(part_name(self.types, name, *ty, index), part);
            positions.extend(self.spread(&Member { offset: offset + start, ..part }, limit, members));
        }
        positions
    }

    fn whole_fallback(&mut self, ty: Type) -> Option<Rc<Form>> {
        let size = self.types.size(ty) as u32;
        if self.types.as_struct(ty).is_none() && self.can_spread(ty) {
            let mut members = Members::default();
            let positions = self.spread(&Member::new("part", ty), ANY_ALIGN, &mut members);
            let align = members.align;
            let ty = self.new_struct("Parts".into(), members, size);
            return Some(Rc::new(Form { ty, shape: Shape::Spread(positions), align }));
        }
        self.words(ty)
    }

    fn words(&mut self, ty: Type) -> Option<Rc<Form>> {
        let size = self.types.size(ty) as u32;
        let words =
            self.types.array(Type::vector(Scalar::U32, 4), Length::Fixed(size.div_ceil(UNIFORM_ALIGN)));
        (self.space == Space::Uniform)
            .then(|| Rc::new(Form { ty: words, shape: Shape::Words, align: UNIFORM_ALIGN }))
    }

    fn new_struct(&mut self, name: Name, mut members: Members, size: u32) -> Type {
        if self.pads() {
            let align = self.aggregate_align(members.align.max(WORD));
            self.pad(&mut members, size, align);
        }
        let Members { list, align, .. } = members;
        self.types.intern_struct(Struct { name, members: list, size, align, tag: None })
    }
}

/// A struct in the making.
struct Members {
    list: Vec<Member>,
    /// The greatest of their alignments.
    align: u32,
    /// The first byte that the language could give to another member.
    end: u32,
}

impl Default for Members {
    fn default() -> Members {
        Members { list: Vec::new(), align: 1, end: 0 }
    }
}

/// A name for one part of `whole`, where that part stands alone.
pub fn part_name(types: &Types, whole: &str, ty: Type, index: u32) -> String {
    match types.as_struct(ty) {
        Some(definition) => format!("{whole}_{}", definition.members[index as usize].name),
        None => format!("{whole}_{index}"),
    }
}

/// Whether a copy of this type is made by a loop.
pub(super) fn is_long_array(types: &Types, ty: Type) -> bool {
    let is_long = |count| count > MAX_UNROLLED || count > 1 && types.leaves(ty) > MAX_UNROLLED_SCALARS;
    types.as_struct(ty).is_none() && types.part_count(ty).is_some_and(is_long)
}

/// Whether a type holds no scalar, as a struct without members does.
pub fn is_empty(types: &Types, ty: Type) -> bool {
    let contents = types.contents(ty);
    !contents.runtime_array && contents.scalars().next().is_none()
}

/// The greatest power of two that divides an offset, a size or a stride.
fn alignment_of(bytes: u32) -> u32 {
    1 << (bytes | ANY_ALIGN).trailing_zeros()
}
