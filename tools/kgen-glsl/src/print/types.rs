//! Types and constants. Each struct and each table is declared when it is first named.

use std::fmt::Write;
use std::rc::Rc;

use kiln_ir::{ConstId, ConstantKind, Length, Name, Scalar, Type, TypeKind, Value};
use kiln_text::print::{Expression, Scope, Statement, f32_literal, table, u32_literal, write_block};

use super::Printer;
use super::names::identifier;
use crate::Glsl;

/// An array of zeros with more scalars than this is filled by a loop.
pub const MAX_SPELLED_ZEROS: u64 = 16;

impl Printer<'_> {
    /// As a constructor or a function's result has it: `float[4]`.
    pub fn ty(&mut self, ty: Type) -> String {
        let (element, lengths) = self.split_type(ty);
        element + &lengths
    }

    /// `float name[4]`.
    pub fn declaration(&mut self, ty: Type, name: &str) -> String {
        let (element, lengths) = self.split_type(ty);
        [&element, " ", name, &lengths].concat()
    }

    /// The innermost element, and the brackets of the arrays around it.
    fn split_type(&mut self, mut ty: Type) -> (String, String) {
        let mut lengths = String::new();
        let element = loop {
            match self.module.types.kind(ty) {
                TypeKind::Array { element, length, .. } => {
                    let count =
                        if let Length::Fixed(count) = length { count.to_string() } else { String::new() };
                    lengths.extend(["[", &count, "]"]);
                    ty = element;
                }
                TypeKind::Scalar(scalar) => break scalar_name(scalar).into(),
                TypeKind::Vector(scalar, lanes) => break format!("{}vec{lanes}", prefix(scalar)),
                TypeKind::Matrix(m) if m.columns == m.rows => {
                    break format!("{}mat{}", prefix(m.scalar), m.columns);
                }
                TypeKind::Matrix(m) => break format!("{}mat{}x{}", prefix(m.scalar), m.columns, m.rows),
                TypeKind::Struct(_) => break self.struct_name(ty).to_string(),
                TypeKind::Pointer(..) | TypeKind::Texture(_) | TypeKind::CombinedSampler(_) => {
                    unreachable!("no value of GLSL's")
                }
                TypeKind::Sampler { .. } | TypeKind::CoopMatrix(_) => unreachable!("lowered"),
            }
        };
        (element, lengths)
    }

    pub fn member_names(&mut self, ty: Type) -> Rc<[Name]> {
        let names = self.members.entry(ty).or_insert_with(|| {
            let (definition, mut scope) =
                (self.module.types.as_struct(ty).expect("a struct"), Scope::default());
            definition.members.iter().map(|member| scope.unique(identifier(&member.name))).collect()
        });
        names.clone()
    }

    /// A line for each member of a struct or a block, which must have one.
    pub fn member_declarations(&mut self, ty: Type) -> String {
        let (definition, mut text) = (self.module.types.as_struct(ty).expect("a struct"), String::new());
        for (member, name) in definition.members.iter().zip(self.member_names(ty).iter()) {
            _ = writeln!(text, "    {};", self.declaration(member.ty, name));
        }
        if text.is_empty() { "    uint unused;\n".into() } else { text }
    }

    fn struct_name(&mut self, ty: Type) -> Name {
        if let Some(name) = self.structs.get(&ty) {
            return name.clone();
        }
        let name = self.names.claim_type(&self.module.types.as_struct(ty).expect("a struct").name);
        let members = self.member_declarations(ty);
        self.type_declarations.push(format!("struct {name} {{\n{members}}};\n"));
        self.structs.insert(ty, name.clone());
        name
    }

    /// A value of `ty` from its parts.
    pub fn construct(&mut self, ty: Type, parts: &[Expression]) -> Expression {
        let unused = [Expression::atom("0u")];
        Expression::call(&self.ty(ty), if parts.is_empty() { &unused } else { parts })
    }

    pub fn constant(&mut self, id: ConstId) -> Expression {
        match self.module.constants[id].kind {
            ConstantKind::Zero => self.zero(self.module.constants[id].ty),
            _ => self.constant_expression(id),
        }
    }

    /// One that may go in the declaration of another, and so calls no function of ours.
    fn constant_expression(&mut self, id: ConstId) -> Expression {
        if let Some(known) = self.tables.get(&id) {
            return known.clone();
        }
        let module = self.module;
        let constant = &module.constants[id];
        let parts = match (&constant.kind, module.as_splat_bits(Value::Const(id))) {
            (ConstantKind::Scalar(bits), _) => {
                return literal(constant.ty.as_scalar().expect("a scalar"), *bits);
            }
            (ConstantKind::Parts(parts), Some(_)) => &parts[..1],
            (ConstantKind::Parts(parts), None) if !module.is_zero(id.into()) => parts,
            _ => return self.spelled_zero(constant.ty),
        };
        let parts: Vec<Expression> = parts.iter().map(|&part| self.constant_expression(part)).collect();
        if constant.ty.is_builtin() {
            return self.construct(constant.ty, &parts);
        }
        let stem = module.types.as_struct(constant.ty).map_or("table", |definition| &definition.name);
        let name = self.names.claim(&stem.to_uppercase());
        let (declaration, ty) =
            (format!("const {}", self.declaration(constant.ty, &name)), self.ty(constant.ty));
        self.constant_declarations += &table(&declaration, &ty, &parts, false);
        self.tables.insert(id, Expression::atom(name.as_str()));
        Expression::atom(name)
    }

    pub fn zero(&mut self, ty: Type) -> Expression {
        if self.module.types.leaves(ty) <= MAX_SPELLED_ZEROS {
            return self.spelled_zero(ty);
        }
        Expression::call(&self.zero_function(ty), &[])
    }

    fn spelled_zero(&mut self, ty: Type) -> Expression {
        let types = &self.module.types;
        let parts = match (types.plain(ty).scalar(), types.part_count(ty)) {
            (Some(scalar), None) => return literal(scalar, 0),
            (Some(scalar), _) => vec![literal(scalar, 0)],
            (None, count) => {
                let parts = (0..count.unwrap_or(0)).filter_map(|index| types.part(ty, index));
                parts.map(|(part, _)| self.spelled_zero(part)).collect()
            }
        };
        self.construct(ty, &parts)
    }

    /// A loop over `array`, which has the type `ty`.
    pub fn fill_with_zeros(&mut self, array: Expression, ty: Type, counter: &str) -> Statement {
        let types = &self.module.types;
        let ((element, _), count) = types.element(ty).zip(types.part_count(ty)).expect("an array");
        let store = [&array.index(&Expression::atom(counter)).text, " = ", &self.zero(element).text].concat();
        Statement::GuardedLoop {
            declaration: format!("int {counter} = 0"),
            condition: format!("{counter} < {count}"),
            update: Some(format!("{counter}++")),
            body: vec![Statement::Action(store)],
        }
    }

    fn zero_function(&mut self, ty: Type) -> Name {
        let types = &self.module.types;
        let ty = types.plain(ty);
        if let Some(name) = self.zeros.get(&ty) {
            return name.clone();
        }
        let spelled = self.ty(ty);
        let name = self.names.claim(format!("zero_{spelled}").trim_end_matches(']'));
        let body = match types.as_struct(ty) {
            Some(definition) => {
                let parts: Vec<Expression> =
                    definition.members.iter().map(|member| self.zero(member.ty)).collect();
                vec![Statement::Return(Some(self.construct(ty, &parts).text))]
            }
            None => {
                let [all, counter] = ["zeros", "i"].map(|wanted| self.names.claim(wanted));
                let fill = self.fill_with_zeros(Expression::atom(all.as_str()), ty, &counter);
                [&all, &counter].into_iter().for_each(|name| self.names.scope.release(name));
                vec![Statement::Line(self.declaration(ty, &all)), fill, Statement::Return(Some(all.into()))]
            }
        };
        let mut text = format!("{spelled} {name}() ");
        write_block::<Glsl>(&mut text, &body, 0);
        self.zero_functions.push(text + "\n");
        self.zeros.insert(ty, name.clone());
        name
    }
}

fn scalar_name(scalar: Scalar) -> &'static str {
    ["bool", "int", "uint", "int64_t", "uint64_t", "float16_t", "float", "double"][scalar as usize]
}

/// What comes before `vec` or `mat`, and for an integer before `sampler` or `image`.
pub fn prefix(scalar: Scalar) -> &'static str {
    ["b", "i", "u", "i64", "u64", "f16", "", "d"][scalar as usize]
}

pub fn literal(scalar: Scalar, bits: u64) -> Expression {
    let number = scalar.decode(bits);
    Expression::atom(match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::I32 if bits as i32 == i32::MIN => "int(0x80000000u)".into(),
        Scalar::I32 => (bits as i32).to_string(),
        Scalar::U32 => u32_literal(bits),
        Scalar::I64 if bits as i64 == i64::MIN => "int64_t(0x8000000000000000ul)".into(),
        Scalar::I64 => format!("{}l", bits as i64),
        Scalar::U64 => format!("{bits}ul"),
        // A compiler may flush a literal that is not normal, and there is none for an infinity or a NaN.
        Scalar::F16 | Scalar::F32 if (number as f32).is_normal() || bits == 0 => f32_literal(number),
        Scalar::F16 | Scalar::F32 => format!("uintBitsToFloat({bits:#x}u)"),
        Scalar::F64 if number.is_normal() || bits == 0 => format!("{number:?}lf"),
        Scalar::F64 => format!("packDouble2x32(uvec2({:#x}u, {:#x}u))", bits as u32, bits >> 32),
        _ => unreachable!("`widen_scalars` leaves no {}", scalar.name()),
    })
}
