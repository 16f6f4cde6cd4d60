//! The rules that turn a declaration into offsets and strides.

use crate::{Length, Matrix, Member, Name, Struct, Type, TypeKind, Types};

/// A rule for placing data in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Std140,
    /// The natural layout: that of plain types, and WGSL's.
    Std430,
    Scalar,
}

impl Member {
    /// A member for [`Types::lay_out_struct`] to place.
    pub fn new(name: impl Into<Name>, ty: Type) -> Member {
        Member { name: name.into(), ty, offset: 0, tag: None }
    }
}

impl Types {
    /// `ty` as `layout` stores it. Structs keep the layout that they have.
    pub fn stored(&mut self, ty: Type, layout: Layout) -> Type {
        match self.kind(ty) {
            TypeKind::Matrix(matrix) => self
                .intern(TypeKind::Matrix(Matrix { stride: self.stride(matrix.column(), layout), ..matrix })),
            TypeKind::Array { element, length, .. } => {
                let element = self.stored(element, layout);
                self.intern(TypeKind::Array { element, length, stride: self.stride(element, layout) })
            }
            _ => ty,
        }
    }

    /// Gives `members` their stored types and offsets, and interns the struct. Sizes saturate, so check the
    /// result against [`TYPE_BYTES`](crate::limits::TYPE_BYTES).
    pub fn lay_out_struct(
        &mut self,
        name: Name,
        mut members: Vec<Member>,
        layout: Layout,
        tag: Option<Name>,
    ) -> Type {
        let mut end = 0;
        let mut align = aggregate_align(1, layout);
        for member in &mut members {
            member.ty = self.stored(member.ty, layout);
            let member_align = self.align(member.ty, layout);
            member.offset = round_up(end, member_align);
            end = u64::from(member.offset) + self.size(member.ty);
            if self.as_struct(member.ty).is_some() {
                end = round_up(end, member_align).into();
            }
            align = align.max(member_align);
        }
        let size = if members.last().is_some_and(|last| self.is_runtime_array(last.ty)) {
            round_up(end, 1)
        } else {
            round_up(end, align)
        };
        self.intern_struct(Struct { name, members, size, align, tag })
    }

    /// `stride`, or the natural one if `element` has outgrown it.
    ///
    /// An array whose length is an override counts as empty until it has a value. This and [`Types::make_room`]
    /// then turn a natural layout into the natural one, and leave a declared layout alone where it has the room.
    pub(crate) fn widen_stride(&self, stride: u32, element: Type) -> u32 {
        if self.size(element) <= stride.into() { stride } else { self.natural_stride(element) }
    }

    /// Moves each member that the one before it has grown into, and extends the struct over its last.
    pub(crate) fn make_room(&self, definition: &mut Struct) {
        let mut end = 0;
        for member in &mut definition.members {
            if u64::from(member.offset) < end {
                member.offset = round_up(end, self.align(member.ty, Layout::Std430));
            }
            end = u64::from(member.offset).saturating_add(self.size(member.ty));
        }
        if end > definition.size.into() {
            let is_open = definition.members.last().is_some_and(|last| self.is_runtime_array(last.ty));
            definition.size = round_up(end, if is_open { 1 } else { definition.align });
        }
    }

    /// What `layout` asks an offset of `ty` to be a multiple of.
    pub fn align(&self, ty: Type, layout: Layout) -> u32 {
        match self.kind(ty) {
            TypeKind::Scalar(scalar) => scalar.bytes(),
            TypeKind::Vector(scalar, _) if layout == Layout::Scalar => scalar.bytes(),
            TypeKind::Vector(scalar, lanes) => scalar.bytes() * u32::from(lanes.next_power_of_two()),
            TypeKind::Matrix(matrix) => aggregate_align(self.align(matrix.column(), layout), layout),
            TypeKind::Array { element, .. } => aggregate_align(self.align(element, layout), layout),
            TypeKind::Struct(id) => aggregate_align(self[id].align, layout),
            TypeKind::CoopMatrix(matrix) => matrix.scalar.bytes(),
            _ => 1,
        }
    }

    pub fn natural_stride(&self, element: Type) -> u32 {
        self.stride(element, Layout::Std430)
    }

    /// The run-time array that ends a buffer of this type: its offset and its type.
    pub fn runtime_array(&self, ty: Type) -> Option<(u32, Type)> {
        let (offset, last) = match self.as_struct(ty) {
            Some(definition) => definition.members.last().map(|last| (last.offset, last.ty))?,
            None => (0, ty),
        };
        self.is_runtime_array(last).then_some((offset, last))
    }

    fn is_runtime_array(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Array { length: Length::Runtime, .. })
            && self.buffer_array_block(ty).is_none()
    }

    fn stride(&self, element: Type, layout: Layout) -> u32 {
        round_up(self.size(element), aggregate_align(self.align(element, layout), layout))
    }
}

fn aggregate_align(align: u32, layout: Layout) -> u32 {
    if layout == Layout::Std140 { align.max(16) } else { align }
}

fn round_up(bytes: u64, align: u32) -> u32 {
    bytes.checked_next_multiple_of(align.into()).and_then(|bytes| bytes.try_into().ok()).unwrap_or(u32::MAX)
}
