//! Where each type may stand: what each address space holds, and what keeps a type from being a plain value.

use kiln_ir::{Access, Scalar, Space, Span};

use super::Code;
use crate::errors::Result;
use crate::types::{Ty, space_name};

/// What keeps a type from being constructible.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub atomics: bool,
    pub buffer: bool,
    pub runtime_array: bool,
    pub override_array: bool,
}

impl Parts {
    pub const NONE: Parts =
        Parts { atomics: false, buffer: false, runtime_array: false, override_array: false };
}

impl Code<'_> {
    /// Fails unless a variable in `space` can be a `ty`.
    pub(super) fn check_stored(&mut self, mut ty: Ty, space: Space, span: Span) -> Result<()> {
        let ir = self.ir(ty);
        let contents = self.b.module.types.contents(ir);
        if let (Ty::Array(id), Space::Uniform | Space::Storage(_)) = (ty, space)
            && contents.buffer_array
        {
            if contents.override_array {
                fail!(INVALID, span, "the length of an array of buffers cannot be an override");
            }
            ty = self.tables.types[id].element;
        }
        self.check_in_space(ty, space, matches!(space, Space::Storage(_)), span)
    }

    /// Fails unless a pointer into `space` can point at a `ty`. In a view, any buffer can hold an array without a length.
    pub(super) fn check_pointee(&mut self, ty: Ty, space: Space, span: Span) -> Result<()> {
        self.check_in_space(
            ty,
            space,
            matches!(space, Space::Storage(_) | Space::Uniform | Space::Workgroup),
            span,
        )
    }

    fn check_in_space(&mut self, ty: Ty, space: Space, runtime_array: bool, span: Span) -> Result<()> {
        let allowed = Parts {
            atomics: matches!(space, Space::Workgroup | Space::Storage(_)),
            buffer: matches!(space, Space::Workgroup | Space::Storage(_) | Space::Uniform),
            override_array: space == Space::Workgroup,
            runtime_array,
        };
        let holder = format_args!("`{}` memory", space_name(space));
        self.refuse_parts(ty, allowed, holder, span)?;
        let ir = self.ir(ty);
        if space.is_buffer() && self.b.module.types.contents(ir).has(Scalar::Bool) {
            return Err(error!(INVALID, span, "{holder} cannot hold a `bool`").help("use a `u32`").into());
        }
        if space == Space::Storage(Access::Read) && self.tables.types.has_atomics(ty) {
            strictly!(self.messages, span, "a buffer with an atomic must be `read_write`");
        }
        Ok(())
    }

    /// Fails if `ty` is or holds anything but plain data and what is `allowed`.
    pub(super) fn refuse_parts(
        &mut self,
        ty: Ty,
        allowed: Parts,
        holder: impl std::fmt::Display,
        span: Span,
    ) -> Result<()> {
        if ty.lane().is_some() {
            return Ok(());
        }
        let ir = self.ir(ty);
        let contents = self.b.module.types.contents(ir);
        let part = match () {
            () if matches!(ty, Ty::Pointer(_)) => "a pointer",
            () if matches!(ty, Ty::Buffer(_)) && !allowed.buffer => "a `buffer`",
            () if contents.handles => "a texture or a sampler",
            () if contents.buffer_array => "an array of buffers",
            () if contents.runtime_array && !allowed.runtime_array => "an array without a length",
            () if contents.override_array && !allowed.override_array => {
                "an array whose length is an override"
            }
            () if self.tables.types.has_atomics(ty) && !allowed.atomics => "an atomic",
            () => return Ok(()),
        };
        fail!(INVALID, span, "{holder} cannot hold {part}")
    }
}
