//! `bufferView`, `bufferArrayView` and `bufferLength`.

use kiln_ir::{Layout, Length, Op, Space, Type, Value};

use super::Call;
use crate::errors::Result;
use crate::lower::placement::Parts;
use crate::lower::views::View;
use crate::lower::{Code, Operand, Phase, Reference};
use crate::types::Ty;

/// What a type asks of the bytes that are viewed as it.
struct Needs {
    align: u32,
    /// With one element in its run-time array.
    least: u64,
    /// The offset and the stride of that array.
    tail: Option<(u32, u32)>,
}

impl Code<'_> {
    pub(super) fn buffer_length(&mut self, call: &Call) -> Result<Operand> {
        let (view, ..) = self.buffer_argument(call, 1, "a pointer to a `buffer`")?;
        Ok(Operand { ty: Ty::U32, value: view.end, phase: Phase::Runtime, span: call.span })
    }

    pub(super) fn buffer_view(&mut self, ty: Ty, has_size: bool, call: &Call) -> Result<Operand> {
        let takes = if has_size {
            "a pointer to a `buffer`, an offset and a size"
        } else {
            "a pointer to a `buffer`, and an offset"
        };
        let (whole, space, bytes) = self.buffer_argument(call, 2 + usize::from(has_size), takes)?;
        let needs = self.needs(ty, space, call)?;
        let (offset, known_offset) = self.byte_count(call.args[1], "a view's offset")?;
        if !known_offset.unwrap_or(0).is_multiple_of(needs.align.into()) {
            fail!(
                INVALID,
                call.args[1].span,
                "the offset of {} is a multiple of {}",
                self.show(ty),
                needs.align
            );
        }
        let size = call.args.get(2).map(|&size| self.view_size(size, ty, &needs)).transpose()?;
        let known_end = known_offset.unwrap_or(0) + size.and_then(|(_, known)| known).unwrap_or(needs.least);
        if let Length::Fixed(bytes) = bytes
            && known_end > bytes.into()
        {
            fail!(INVALID, call.span, "this view needs {known_end} bytes, but the buffer has {bytes}");
        }

        self.b.span = call.span;
        let start = self.b.with_number(Op::And, offset, needs.align.wrapping_neg().into());
        let end = self.b.op(Op::Max, &[whole.end, start]);
        let room = self.b.op(Op::Sub, &[end, start]);
        let size = size.map_or(room, |(size, _)| size);
        let (is_inside, is_enough) =
            (self.b.op(Op::Le, &[size, room]), self.b.with_number(Op::Ge, size, needs.least as f64));
        let (fits, end) = (self.b.op(Op::And, &[is_inside, is_enough]), self.b.op(Op::Add, &[start, size]));
        let nothing = self.b.u32(0);
        let view = View {
            start: self.start_if(fits, start),
            end: self.b.op(Op::Select, &[fits, end, nothing]),
            ..whole
        };
        let value = self.view_pointer(view);
        Ok(Operand {
            ty: self.tables.types.pointer(space, ty),
            value,
            phase: Phase::Runtime,
            span: call.span,
        })
    }

    /// The first of `count` arguments: its view, its space and its size.
    fn buffer_argument(&mut self, call: &Call, count: usize, takes: &str) -> Result<(View, Space, Length)> {
        match call.args.first().and_then(|&first| self.pointee(first)) {
            Some(Reference { pointer, ty: Ty::Buffer(id), space, .. }) if call.args.len() == count => {
                Ok((self.view(pointer), space, self.tables.types.buffer_size(id)))
            }
            _ => Err(self.cannot_take(call, takes)),
        }
    }

    fn needs(&mut self, ty: Ty, space: Space, call: &Call) -> Result<Needs> {
        self.refuse_parts(ty, Parts { runtime_array: true, ..Parts::NONE }, "a view", call.span)?;
        self.check_pointee(ty, if space.is_buffer() { space } else { Space::Uniform }, call.span)?;
        let ir = self.ir(ty);
        let types = &self.b.module.types;
        let tail =
            types.runtime_array(ir).and_then(|(offset, array)| Some((offset, types.element(array)?.1)));
        let least = tail.map_or(types.size(ir), |(offset, stride)| u64::from(offset) + u64::from(stride));
        Ok(Needs { align: types.align(ir, Layout::Std430), least, tail })
    }

    /// The size of an array's view, cut to whole elements, and its value if it is constant.
    fn view_size(&mut self, size: Operand, ty: Ty, needs: &Needs) -> Result<(Value, Option<u64>)> {
        let Some((offset, stride)) = needs.tail else {
            fail!(
                MISMATCH,
                size.span,
                "{} has no array without a length, so it takes `bufferView`",
                self.show(ty)
            )
        };
        let (bytes, known) = self.byte_count(size, "a view's size")?;
        if known
            .is_some_and(|known| known < needs.least || !(known - needs.least).is_multiple_of(stride.into()))
        {
            fail!(
                INVALID,
                size.span,
                "the size of {} is {}, or more by a multiple of {stride}",
                self.show(ty),
                needs.least
            );
        }
        // What is less than the offset wraps here, but stays too small.
        let elements = self.b.with_number(Op::Sub, bytes, offset.into());
        let excess = self.b.with_number(Op::Rem, elements, stride.into());
        let excess = self.b.op(Op::Min, &[excess, bytes]);
        Ok((self.b.op(Op::Sub, &[bytes, excess]), known))
    }

    /// An offset or a size as a `u32`, and its value if it is constant.
    fn byte_count(&mut self, count: Operand, what: &str) -> Result<(Value, Option<u64>)> {
        let count = self.as_index(count, what)?;
        match self.constant_integer(count).map(u32::try_from) {
            Some(Ok(known)) => Ok((self.b.u32(known), Some(known.into()))),
            Some(Err(_)) => fail!(INVALID, count.span, "{what} cannot be negative"),
            None => Ok((self.b.bitcast(count.value, Type::U32), None)),
        }
    }
}
