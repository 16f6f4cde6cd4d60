//! Builds a module from the wire types. Checks only what building needs; the verifier does the rest.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, ConstId, Diagnostic, DiagnosticCode, EntryPoint, Extent, Format, FuncId, Function, Global,
    GlobalId, Id, Length, Matrix, Member, Module, Name, Op, Override, OverrideId, OverrideKind, Pipe, PipeId,
    Qualifiers, Span, Struct, Type, TypeKind, Value, Values,
};
use rustc_hash::FxHashMap;

use super::literal;
use super::text::{Operation, Payload};
use super::wire::{self, Declared, Word};

pub type Reading<T> = Result<T, Diagnostic>;

/// The input, as the first source file. A word that borrows from it has a place.
#[derive(Clone, Copy, Default)]
pub struct Places<'a>(pub &'a str);

impl Places<'_> {
    pub fn of(self, word: &str) -> Span {
        let start = word.as_ptr().addr().wrapping_sub(self.0.as_ptr().addr());
        if start >= self.0.len() {
            return Span::NONE;
        }
        Span::new(Id::from_index(0), start..start + word.len())
    }

    pub fn error(self, word: &str, code: DiagnosticCode, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, message).at(self.of(word))
    }
}

/// What each label of one kind stands for.
pub struct Labelled<'w, T> {
    kind: &'static str,
    places: Places<'w>,
    pub items: FxHashMap<&'w str, T>,
}

impl<'w, T: Copy> Labelled<'w, T> {
    pub fn new(kind: &'static str, places: Places<'w>) -> Self {
        Labelled { kind, places, items: FxHashMap::default() }
    }

    pub fn declare(&mut self, label: &'w Word, item: T) -> Reading<()> {
        match self.items.insert(&label.0, item) {
            None => Ok(()),
            Some(_) => Err(self.places.error(
                &label.0,
                E0502,
                format!("{} `{}` is defined twice", self.kind, label.0),
            )),
        }
    }

    pub fn find(&self, label: &str) -> Reading<T> {
        self.items.get(label).copied().ok_or_else(|| {
            let error = self.places.error(label, E0503, format!("there is no {} `{label}` here", self.kind));
            suggest(error, label, self.items.keys().copied())
        })
    }
}

fn suggest<'k>(error: Diagnostic, word: &str, known: impl Iterator<Item = &'k str>) -> Diagnostic {
    match known.map(|other| (strsim::osa_distance(word, other), other)).min() {
        Some((distance, nearest)) if distance <= word.len() / 3 => {
            error.help(format!("did you mean `{nearest}`?"))
        }
        _ => error,
    }
}

/// A label without its suffix.
pub fn name_of(label: &Word) -> Name {
    let has_number = |(_, suffix): &(&str, &str)| suffix.parse::<u32>().is_ok();
    label.0.rsplit_once('#').filter(has_number).map_or(&*label.0, |(name, _)| name).into()
}

pub fn local_name_of(label: &Word) -> Option<Name> {
    let name = name_of(label);
    Some(name.strip_prefix('%').map_or_else(|| name.clone(), Name::from)).filter(|name| !name.is_empty())
}

pub struct Reader<'w> {
    pub module: Module,
    pub places: Places<'w>,
    /// Whether each item gets its place in the input, to show a fault there, and not the span that it holds.
    locates: bool,
    structs: Labelled<'w, Type>,
    constants: Labelled<'w, ConstId>,
    overrides: Labelled<'w, OverrideId>,
    globals: Labelled<'w, GlobalId>,
    pipes: Labelled<'w, PipeId>,
    functions: Labelled<'w, FuncId>,
}

fn numbered<'w, 'a: 'w, I: Id>(
    kind: &'static str,
    places: Places<'w>,
    labels: impl Iterator<Item = &'w Word<'a>>,
) -> Reading<Labelled<'w, I>> {
    let mut table = Labelled::new(kind, places);
    labels.enumerate().try_for_each(|(index, label)| table.declare(label, I::from_index(index)))?;
    Ok(table)
}

impl<'w> Reader<'w> {
    pub fn build<'a, Code>(
        file: &'w wire::Module<'a, Code>,
        places: Places<'w>,
        locates: bool,
        code: impl Fn(&mut Self, &'w [Declared<'a>], &'w Code) -> Reading<Body>,
    ) -> Reading<Module> {
        let formats = file.formats.iter().cloned().collect();
        let mut reader = Reader {
            module: Module {
                sources: file.sources.clone(),
                options: file.options.clone(),
                formats,
                ..Module::default()
            },
            places,
            locates,
            structs: Labelled::new("struct", places),
            constants: Labelled::new("constant", places),
            overrides: numbered("override", places, file.overrides.iter().map(|item| &item.name))?,
            globals: numbered("global", places, file.globals.iter().map(|item| &item.name))?,
            pipes: numbered("pipe", places, file.pipes.iter().map(|item| &item.name))?,
            functions: numbered("function", places, file.functions.iter().map(|item| &item.name))?,
        };
        file.structs.iter().try_for_each(|item| reader.add_struct(item))?;
        file.constants.iter().try_for_each(|item| reader.add_constant(item))?;
        file.overrides.iter().try_for_each(|item| reader.add_override(item))?;
        file.globals.iter().try_for_each(|item| reader.add_global(item))?;
        file.pipes.iter().try_for_each(|item| reader.add_pipe(item))?;
        for item in &file.functions {
            let mut function = reader.signature(item)?;
            function.body =
                item.body.as_ref().map(|body| code(&mut reader, &item.params, body)).transpose()?;
            reader.module.functions.push(function);
        }
        Ok(reader.module)
    }

    /// The span of an item that holds `span`, and has `word` in it.
    pub fn span(&self, span: Span, word: &str) -> Span {
        if self.locates { self.places.of(word) } else { span }
    }

    /// `owner` is the label of what has this type.
    fn size_override(&self, label: &wire::Word) -> Reading<kiln_ir::OverrideId> {
        self.overrides.find(label.0.strip_prefix('?').unwrap_or(&label.0))
    }

    pub fn ty(&mut self, ty: &wire::Type, owner: &str) -> Reading<Type> {
        use wire::Type as Wire;
        let kind = match *ty {
            Wire::Vec2(scalar) => TypeKind::Vector(scalar, 2),
            Wire::Vec3(scalar) => TypeKind::Vector(scalar, 3),
            Wire::Vec4(scalar) => TypeKind::Vector(scalar, 4),
            Wire::Matrix(scalar, columns @ 2..=4, rows @ 2..=4, stride) if scalar.is_float() => {
                TypeKind::Matrix(Matrix { scalar, columns, rows, stride })
            }
            Wire::Matrix(..) => {
                return Err(self.places.error(
                    owner,
                    E0518,
                    "a matrix has 2 to 4 columns and rows of floats",
                ));
            }
            Wire::Array(ref element, count, stride) => TypeKind::Array {
                element: self.stored(element, owner)?,
                length: Length::Fixed(count),
                stride,
            },
            Wire::OverrideArray(ref element, ref count, stride) => {
                let length = Length::Override(self.size_override(count)?);
                TypeKind::Array { element: self.stored(element, owner)?, length, stride }
            }
            Wire::RuntimeArray(ref element, stride) => {
                TypeKind::Array { element: self.stored(element, owner)?, length: Length::Runtime, stride }
            }
            Wire::Struct(ref label) => return self.structs.find(&label.0),
            Wire::Ptr(space, ref pointee) => TypeKind::Pointer(space, self.stored(pointee, owner)?),
            Wire::Texture(texture) => TypeKind::Texture(texture),
            Wire::Sampler => TypeKind::Sampler { comparison: false },
            Wire::ComparisonSampler => TypeKind::Sampler { comparison: true },
            Wire::CombinedSampler(texture) => TypeKind::CombinedSampler(texture),
            Wire::CoopMatrix(matrix) => TypeKind::CoopMatrix(matrix),
            Wire::OverrideCoopMatrix(mut matrix, ref rows, ref columns)
            | Wire::Tile(mut matrix, ref rows, ref columns) => {
                if let Wire::Tile(..) = ty {
                    matrix.scope = kiln_ir::Scope::Workgroup;
                }
                for (id, label) in matrix.overrides.iter_mut().zip([rows, columns]) {
                    *id = label.as_ref().map(|label| self.size_override(label)).transpose()?;
                }
                TypeKind::CoopMatrix(matrix)
            }
            ref scalar => TypeKind::Scalar(scalar.as_scalar().expect("every other type is listed")),
        };
        Ok(self.module.types.intern(kind))
    }

    /// Any operand but a local.
    pub fn operand(&mut self, word: &str) -> Reading<Value> {
        match word.split_at_checked(1) {
            Some(("@", label)) => self.globals.find(label).map(Value::Global),
            Some(("?", label)) => self.overrides.find(label).map(Value::Override),
            Some(("$", label)) => self.constants.find(label).map(Value::Const),
            _ => literal::parse(&mut self.module, word).map(Value::Const).ok_or_else(|| {
                let error = self.places.error(word, E0504, format!("`{word}` is no constant"));
                error.help("write it with its type, as in `7u32`, `0.5f32`, `true` or `(1, 2)i32`")
            }),
        }
    }

    pub fn op(&mut self, operation: &Operation) -> Reading<Op> {
        let symbol = match &operation.payload {
            Payload::Plain(op) => return Ok(*op),
            Payload::Symbol(symbol) => &*symbol.0,
        };
        let mut format = || match Format::parse(symbol) {
            Ok(format) => Ok(self.module.formats.push(format)),
            Err(message) => Err(self.places.error(symbol, E0505, message)),
        };
        match operation.name {
            "Print" => format().map(Op::Print),
            "Assert" => format().map(Op::Assert),
            "PipeWrite" => self.pipes.find(symbol).map(Op::PipeWrite),
            "PipeRead" => self.pipes.find(symbol).map(Op::PipeRead),
            "PipeTryWrite" => self.pipes.find(symbol).map(Op::PipeTryWrite),
            "PipeTryRead" => self.pipes.find(symbol).map(Op::PipeTryRead),
            "CustomDerivative" => self.functions.find(symbol).map(Op::CustomDerivative),
            "CoopMap" => self.functions.find(symbol).map(Op::CoopMap),
            "CoopReduceRows" => self.functions.find(symbol).map(Op::CoopReduceRows),
            "CoopReduceColumns" => self.functions.find(symbol).map(Op::CoopReduceColumns),
            "CoopReduceBlocks" => self.functions.find(symbol).map(Op::CoopReduceBlocks),
            _ => self.functions.find(symbol).map(Op::Call),
        }
    }

    fn stored(&mut self, ty: &wire::Type, owner: &str) -> Reading<Type> {
        if let wire::Type::Ptr(..) = ty {
            return Err(self.places.error(owner, E0518, "a pointer cannot be stored"));
        }
        self.ty(ty, owner)
    }

    fn add_struct(&mut self, item: &'w wire::Struct) -> Reading<()> {
        let mut members = Vec::new();
        for member in &item.members {
            let ty = self.stored(&member.ty, &item.name.0)?;
            members.push(Member {
                name: member.name.clone(),
                ty,
                offset: member.offset,
                tag: member.tag.clone(),
            });
        }
        let (name, tag) = (name_of(&item.name), item.tag.clone());
        let ty = self.module.types.intern_struct(Struct {
            name,
            members,
            size: item.size,
            align: item.align,
            tag,
        });
        self.structs.declare(&item.name, ty)
    }

    fn add_constant(&mut self, item: &'w wire::Constant) -> Reading<()> {
        let ty = self.stored(&item.ty, &item.name.0)?;
        let mut parts = Vec::new();
        for (word, index) in item.parts.iter().zip(0..) {
            let expected = self.module.types.part(ty, index).map(|(part, _)| self.module.types.plain(part));
            let part = self
                .operand(&word.0)?
                .as_const()
                .filter(|&id| Some(self.module.constants[id].ty) == expected);
            parts.push(
                part.ok_or_else(|| self.places.error(&word.0, E0506, "this part does not fit its constant"))?,
            );
        }
        let id = match parts.len() as u32 {
            0 => self.module.const_zero(ty),
            count if Some(count) == self.module.types.part_count(ty) => self.module.const_parts(ty, &parts),
            _ => return Err(self.places.error(&item.name.0, E0506, "this constant lacks parts")),
        };
        self.constants.declare(&item.name, id)
    }

    fn add_override(&mut self, item: &wire::Override) -> Reading<()> {
        let default = item.default.as_ref().map(|word| self.operand(&word.0)).transpose()?;
        let places = self.places;
        let malformed = |rule| Err(places.error(&item.name.0, E0510, rule));
        let kind = match (&item.derived, &item.alias_of, item.fixed) {
            (None, None, None) => OverrideKind::Settable { id: item.id, default },
            (Some((op, args)), None, None) => {
                if default.is_some() || item.id.is_some() {
                    return malformed("a derived override has no id or default");
                }
                let args: Reading<Values> = args.iter().map(|word| self.operand(&word.0)).collect();
                OverrideKind::Derived(*op, args?)
            }
            (None, Some(of), None) => {
                let (None, Some(default)) = (item.id, default) else {
                    return malformed("an alias has a default, and no id");
                };
                OverrideKind::Alias {
                    of: self.overrides.find(of.0.strip_prefix('?').unwrap_or(&of.0))?,
                    default,
                }
            }
            (None, None, Some(fixed)) => {
                let (Some(id), Some(value)) = (item.id, default) else {
                    return malformed("a fixed override has an id and a default");
                };
                OverrideKind::Fixed { id, value, is_requested: fixed == wire::Fixed::ByRequest }
            }
            _ => return malformed("an override has at most one of `derived`, `alias_of` and `fixed`"),
        };
        let (ty, span) = (self.ty(&item.ty, &item.name.0)?, self.span(item.at, &item.name.0));
        self.module.overrides.push(Override { name: name_of(&item.name), ty, kind, span });
        Ok(())
    }

    fn add_global(&mut self, item: &wire::Global) -> Reading<()> {
        let global = Global {
            name: name_of(&item.name),
            space: item.space,
            ty: self.stored(&item.ty, &item.name.0)?,
            binding: item.binding,
            placement: item.placement,
            init: item.init.as_ref().map(|word| self.operand(&word.0)).transpose()?,
            qualifiers: Qualifiers {
                coherent: item.coherent,
                volatile: item.volatile,
                aliased: item.aliased,
                view: item.view,
                read_only: item.read_only,
            },
            role: item.role.clone(),
            tag: item.tag.clone(),
            block_tag: item.block_tag.clone(),
            span: self.span(item.at, &item.name.0),
        };
        self.module.globals.push(global);
        Ok(())
    }

    fn add_pipe(&mut self, item: &wire::Pipe) -> Reading<()> {
        let (element, span) = (self.ty(&item.element, &item.name.0)?, self.span(item.at, &item.name.0));
        self.module.pipes.push(Pipe {
            name: name_of(&item.name),
            element,
            properties: item.properties,
            span,
        });
        Ok(())
    }

    fn signature<Code>(&mut self, item: &wire::Function<Code>) -> Reading<Function> {
        Ok(Function {
            name: name_of(&item.name),
            params: item.params.iter().map(|(label, ty)| self.ty(ty, &label.0)).collect::<Reading<_>>()?,
            result: item.result.as_ref().map(|ty| self.ty(ty, &item.name.0)).transpose()?,
            body: None,
            entry: item.entry.as_ref().map(|entry| self.entry_point(entry)).transpose()?,
            link_name: item.link_name.clone(),
            convention: item.convention,
            effects: item.effects,
            inline: item.inline,
            span: self.span(item.at, &item.name.0),
        })
    }

    /// A number or an override. `rule` is the error for anything else.
    fn extent(&self, Word(word): &Word, rule: &str) -> Reading<Extent> {
        match (word.strip_prefix('?'), word.parse()) {
            (Some(label), _) => self.overrides.find(label).map(Extent::Override),
            (None, Ok(count)) => Ok(Extent::Fixed(count)),
            (None, Err(_)) => Err(self.places.error(word, E0531, rule)),
        }
    }

    fn entry_point(&self, item: &wire::EntryPoint) -> Reading<EntryPoint> {
        const RULE: &str = "a workgroup size is up to three numbers or overrides";
        let mut workgroup_size = [Extent::Fixed(1); 3];
        for (axis, word) in item.workgroup_size.iter().enumerate() {
            let size = workgroup_size.get_mut(axis).ok_or_else(|| self.places.error(&word.0, E0531, RULE))?;
            *size = self.extent(word, RULE)?;
        }
        let subgroup_size = item
            .subgroup_size
            .as_ref()
            .map(|word| self.extent(word, "a subgroup size is a number or an override"));
        Ok(EntryPoint {
            stage: item.stage,
            inputs: item.inputs.clone(),
            outputs: item.outputs.clone(),
            workgroup_size,
            subgroup_size: subgroup_size.transpose()?,
            depth_write: item.depth_write,
            early_fragment_tests: item.early_fragment_tests,
            modes: item.modes.clone(),
            named_varyings: item.named_varyings.clone(),
            static_uses: item
                .static_uses
                .iter()
                .map(|label| self.globals.find(&label.0))
                .collect::<Reading<_>>()?,
        })
    }
}
