//! The source's types. The IR's will not do: structs are nominal here, and an enum is not its integer.

use indexmap::IndexMap;
use kiln_ir::codes::*;
use kiln_ir::{ConstId, CoopMatrix, Layout, Length, Member, Name, Scalar, Span, Type, TypeKind, limits};
use kiln_syntax::Expr;
use rustc_hash::FxBuildHasher;

use crate::builtins::Template;
use crate::declare::Interface;
use crate::resolver::{EnumId, Res, Resolver, StructId};
use crate::term::Term;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ty {
    /// A scalar, a vector, a matrix, a cooperative matrix, a texture or a sampler.
    Ir(Type),
    /// An index into [`Resolver::arrays`].
    Array(u32),
    Struct(StructId),
    Enum(EnumId),
}

pub struct StructDef {
    pub name: Name,
    pub span: Span,
    pub fields: IndexMap<Name, FieldDef, FxBuildHasher>,
    pub layout: Option<Layout>,
    pub tag: Option<Name>,
    /// Whether the host sees its bytes.
    pub is_shared: bool,
    /// A field with an error is left out, so a name that is not found may be its.
    pub is_incomplete: bool,
    pub ir: Type,
}

#[derive(Clone)]
pub struct FieldDef {
    pub ty: Ty,
    pub span: Span,
    pub tag: Option<Name>,
    pub interface: Interface,
    /// What becomes of it in an entry point whose interface it is left out of, for want of a location.
    pub left_out: Option<String>,
}

pub struct EnumDef<'a> {
    pub name: &'a str,
    pub scalar: Scalar,
    pub variants: IndexMap<&'a str, ConstId, FxBuildHasher>,
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Ty {
        Ty::Ir(ty)
    }
}

impl Ty {
    pub const BOOL: Ty = Ty::Ir(Type::BOOL);
    pub const I32: Ty = Ty::Ir(Type::I32);
    pub const U32: Ty = Ty::Ir(Type::U32);
    pub const F32: Ty = Ty::Ir(Type::F32);
    pub const ADDRESS: Ty = Ty::Ir(Type::ADDRESS);

    pub fn vector(scalar: Scalar, lanes: u8) -> Ty {
        Type::vector(scalar, lanes).into()
    }

    pub fn as_ir(self) -> Option<Type> {
        if let Ty::Ir(ty) = self { Some(ty) } else { None }
    }

    pub fn as_lanes(self) -> Option<(Scalar, u8)> {
        self.as_ir()?.as_lanes()
    }

    pub fn as_scalar(self) -> Option<Scalar> {
        self.as_ir()?.as_scalar()
    }
}

impl StructDef {
    pub fn new(name: Name, span: Span, layout: Option<Layout>) -> StructDef {
        let fields = IndexMap::default();
        StructDef {
            name,
            span,
            fields,
            layout,
            tag: None,
            is_shared: false,
            is_incomplete: false,
            ir: Type::BOOL,
        }
    }
}

impl FieldDef {
    pub fn new(ty: Ty, span: Span) -> FieldDef {
        FieldDef { ty, span, tag: None, interface: Interface::None, left_out: None }
    }
}

impl<'a> Resolver<'a> {
    /// Evaluates `expr` to a complete type.
    pub fn ty(&mut self, expr: &'a Expr) -> Res<Ty> {
        let term = self.term(expr)?;
        self.as_type(term, expr.span())
    }

    pub fn as_type(&self, term: Term, span: Span) -> Res<Ty> {
        match term {
            Term::Type(ty) => Ok(ty),
            Term::Template(Template::ArrayOf(element)) => {
                let help =
                    format!("write `array[{}, N]`; only a constructor may leave it out", self.spell(element));
                Err(error!(E0230, span, "this array needs a length").help(help).into())
            }
            other => Err(self.wrong_kind(&other, "a type", span).into()),
        }
    }

    /// The plain IR type.
    pub fn ir(&mut self, ty: Ty) -> Type {
        match ty {
            Ty::Ir(ty) => ty,
            Ty::Struct(id) => self.structs[id].ir,
            Ty::Enum(id) => self.enums[id].scalar.ty(),
            Ty::Array(index) => {
                let (element, length) = self.arrays[index as usize];
                let element = self.ir(element);
                self.b.module.types.array(element, length.map_or(Length::Runtime, Length::Fixed))
            }
        }
    }

    /// Without a length, a `dyn_array`.
    pub fn array_of(&mut self, element: Ty, length: Option<u32>) -> Ty {
        Ty::Array(self.arrays.insert_full((element, length)).0 as u32)
    }

    pub fn as_array(&self, ty: Ty) -> Option<(Ty, Option<u32>)> {
        if let Ty::Array(index) = ty { Some(self.arrays[index as usize]) } else { None }
    }

    pub fn as_coop(&self, ty: Ty) -> Option<CoopMatrix> {
        if let TypeKind::CoopMatrix(matrix) = self.b.module.types.kind(ty.as_ir()?) {
            Some(matrix)
        } else {
            None
        }
    }

    pub fn coop_type(&mut self, matrix: CoopMatrix) -> Ty {
        self.b.module.types.intern(TypeKind::CoopMatrix(matrix)).into()
    }

    pub fn is_handle(&self, ty: Ty) -> bool {
        ty.as_ir().is_some_and(|ty| self.b.module.types.as_texture(ty).is_some())
    }

    /// A vector's lane, a matrix's column or an array's element.
    pub fn element(&self, ty: Ty) -> Option<Ty> {
        match ty {
            Ty::Ir(ty) => self.b.module.types.element(ty).map(|(element, _)| element.into()),
            _ => self.as_array(ty).map(|(element, _)| element),
        }
    }

    /// `ty` itself, or what is inside all the arrays that it is.
    pub fn innermost(&self, mut ty: Ty) -> Ty {
        while let Some((element, _)) = self.as_array(ty) {
            ty = element;
        }
        ty
    }

    pub fn innermost_scalar(&self, ty: Ty) -> Option<Scalar> {
        let ty = self.innermost(ty);
        ty.as_ir()?.scalar().or_else(|| self.as_coop(ty).map(|matrix| matrix.scalar))
    }

    pub fn contents(&mut self, ty: Ty) -> kiln_ir::Contents {
        let ty = self.ir(ty);
        self.b.module.types.contents(ty)
    }

    /// The type as the source writes it.
    pub fn spell(&self, ty: Ty) -> String {
        match ty {
            Ty::Ir(ty) => self.b.module.types.display(ty),
            Ty::Struct(id) => self.structs[id].name.to_string(),
            Ty::Enum(id) => self.enums[id].name.into(),
            Ty::Array(index) => match self.arrays[index as usize] {
                (element, Some(length)) => format!("array[{}, {length}]", self.spell(element)),
                (element, None) => format!("dyn_array[{}]", self.spell(element)),
            },
        }
    }

    /// The type in a message.
    pub fn show(&self, ty: Ty) -> String {
        format!("`{}`", self.spell(ty))
    }

    pub fn add_struct(&mut self, definition: StructDef) -> Ty {
        let layout = definition.layout.unwrap_or(Layout::Std140);
        let id = self.structs.push(definition);
        self.lay_out(id, layout);
        Ty::Struct(id)
    }

    /// Records that the host sees the bytes of `ty`.
    pub fn share(&mut self, ty: Ty) {
        if let Ty::Struct(id) = self.innermost(ty)
            && !std::mem::replace(&mut self.structs[id].is_shared, true)
        {
            (0..self.structs[id].fields.len())
                .for_each(|index| self.share(self.structs[id].fields[index].ty));
        }
    }

    /// Once all items are declared: a struct without a layout is std140 in a buffer, but one that is in none
    /// needs no padding, and so matches the structs of other languages.
    pub fn settle_layouts(&mut self) {
        for id in self.structs.ids() {
            if !self.structs[id].is_shared {
                self.lay_out(id, self.structs[id].layout.unwrap_or(Layout::Std430));
            }
        }
        for (global, ty) in std::mem::take(&mut self.workgroup_variables) {
            self.b.module.globals[global].ty = self.ir(ty);
        }
    }

    /// Checks a new array or struct against the limits.
    pub fn check_size(&self, ir: Type, span: Span) -> Res<()> {
        let types = &self.b.module.types;
        if types.depth(ir) as usize > limits::NESTING {
            fail!(E0901, span, "this type is past the nesting depth limit of {}", limits::NESTING);
        }
        if types.size(ir).max(types.leaves(ir)) > limits::TYPE_BYTES {
            return Err(too_large(span).into());
        }
        Ok(())
    }

    /// Checks that a variable can hold a `ty`, and that one can be copied.
    pub fn check_value_type(&mut self, ty: Ty, span: Span) -> Res<()> {
        let ir = self.ir(ty);
        if ir.is_builtin() {
            return Ok(());
        }
        let contents = self.b.module.types.contents(ir);
        if contents.handles || contents.runtime_array {
            let reason = match contents.handles {
                true => "textures and samplers can only be used, indexed and passed to functions",
                false => "a `dyn_array` has no fixed size; index it where it is, or pass it by `ref`",
            };
            return Err(error!(E0231, span, "{} cannot be held or copied", self.show(ty))
                .note(reason)
                .into());
        }
        if self.b.module.types.leaves(ir) > limits::CONSTANT_ELEMENTS {
            let limit = limits::CONSTANT_ELEMENTS;
            fail!(E0902, span, "a value of {} is past the limit of {limit} elements", self.show(ty));
        }
        Ok(())
    }

    fn lay_out(&mut self, id: StructId, layout: Layout) {
        let members = (0..self.structs[id].fields.len()).map(|index| {
            let ty = self.ir(self.structs[id].fields[index].ty);
            let (name, field) = self.structs[id].fields.get_index(index).expect("a field");
            Member { tag: field.tag.clone(), ..Member::new(name.clone(), ty) }
        });
        let members = members.collect();
        let StructDef { name, tag, ir, .. } = &mut self.structs[id];
        *ir = self.b.module.types.lay_out_struct(name.clone(), members, layout, tag.clone());
    }
}

pub fn too_large(span: Span) -> kiln_ir::Diagnostic {
    error!(E0903, span, "this type is past the size limit of {} bytes", limits::TYPE_BYTES)
}
