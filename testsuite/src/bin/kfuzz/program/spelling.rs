//! The constructs that all three languages have, each in its own words.

use kiln_ir::Scalar;

use super::types::Type;
use super::{Generator, Language};

/// The generator writes the first of each pair whatever the language, since GLSL differs only in the name.
const GLSL_NAMES: [(&str, &str); 8] = [
    ("u32", "uint"),
    ("i32", "int"),
    ("f32", "float"),
    ("u64", "uint64_t"),
    ("i64", "int64_t"),
    ("f16", "float16_t"),
    ("reverseBits", "bitfieldReverse"),
    ("workgroupBarrier", "barrier"),
];

/// Gives `text` GLSL's names, and takes the `i` off its integer literals.
pub(super) fn in_glsl_words(text: &str) -> String {
    let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let mut renamed = String::new();
    for piece in text.split_inclusive(is_separator) {
        let (word, separator) = piece.split_at(piece.find(is_separator).unwrap_or(piece.len()));
        renamed += match GLSL_NAMES.iter().find(|(name, _)| *name == word) {
            Some((_, name)) => name,
            None if word.starts_with(|first: char| first.is_ascii_digit()) => word.trim_end_matches('i'),
            None => word,
        };
        renamed += separator;
    }
    renamed
}

impl Generator<'_> {
    pub(super) fn by_language<T>(&self, nzsl: T, wgsl: T, glsl: T) -> T {
        match self.language {
            Language::Nzsl => nzsl,
            Language::Wgsl => wgsl,
            Language::Glsl => glsl,
        }
    }

    pub(super) fn is_glsl(&self) -> bool {
        self.language == Language::Glsl
    }

    /// Declares a name that is not assigned again. It is never a constant, which a front end would fold.
    pub(super) fn fixed(&self, name: &str, ty: &Type, value: &str) -> String {
        let head = if self.is_glsl() { self.spell(ty) } else { "let".into() };
        format!("{head} {name} = {value};\n")
    }

    /// Declares a name that can be assigned.
    pub(super) fn mutable(&self, name: &str, ty: &Type, value: &str) -> String {
        format!("{} {name} = {value};\n", self.by_language("let", "var", &self.spell(ty)))
    }

    /// A parameter or a member.
    pub(super) fn typed(&self, name: &str, ty: &Type) -> String {
        let ty = self.spell(ty);
        if self.is_glsl() { format!("{ty} {name}") } else { format!("{name}: {ty}") }
    }

    /// The parameter `place`. NZSL passes it by `mode`, and WGSL by a pointer into `space`.
    pub(super) fn place_parameter(&self, mode: &str, space: &str, ty: &Type) -> String {
        let (typed, access) = (self.typed("place", ty), if space == "storage" { ", read_write" } else { "" });
        self.by_language(
            format!("{mode} {typed}"),
            format!("place: ptr<{space}, {}{access}>", self.spell(ty)),
            format!("{} {typed}", mode.replace("ref", "inout")),
        )
    }

    /// How the callee names that parameter's place.
    pub(super) fn passed_place(&self) -> &'static str {
        self.by_language("place", "(*place)", "place")
    }

    pub(super) fn place_argument(&self, mode: &str, place: &str) -> String {
        self.by_language(format!("{mode} {place}"), format!("&{place}"), place.into())
    }

    pub(super) fn function_text(
        &self,
        name: &str,
        parameters: &[String],
        result: Option<&Type>,
        body: &str,
    ) -> String {
        let (parameters, result) = (parameters.join(", "), result.map(|ty| self.spell(ty)));
        if self.is_glsl() {
            return format!("{} {name}({parameters}) {{\n{body}}}\n", result.as_deref().unwrap_or("void"));
        }
        let arrow = result.map(|ty| format!(" -> {ty}")).unwrap_or_default();
        format!("fn {name}({parameters}){arrow} {{\n{body}}}\n")
    }

    /// `stem`, made particular to a type.
    pub(super) fn name_for(&self, stem: &str, ty: &Type) -> String {
        format!("{stem}_{}", self.spell(ty).replace(|letter: char| !letter.is_ascii_alphanumeric(), ""))
    }

    /// Defines a function of values of type `ty` at its first use, and gives its name.
    pub(super) fn helper(
        &mut self,
        stem: &str,
        parameters: &[&str],
        ty: &Type,
        result: &Type,
        body: &str,
    ) -> String {
        let parameters: Vec<String> = parameters.iter().map(|name| self.typed(name, ty)).collect();
        let name = self.name_for(stem, if ty == &Type::U32 { result } else { ty });
        self.define(name, |generator, name| generator.function_text(name, &parameters, Some(result), body))
    }

    /// `condition` has `lanes`.
    pub(super) fn select(&self, condition: &str, lanes: u32, yes: &str, no: &str) -> String {
        let glsl = match lanes {
            1 => format!("({condition} ? {yes} : {no})"),
            _ => format!("mix({no}, {yes}, {condition})"),
        };
        self.by_language(
            format!("select({condition}, {yes}, {no})"),
            format!("select({no}, {yes}, {condition})"),
            glsl,
        )
    }

    /// Compares lane by lane.
    pub(super) fn compare(&self, left: &str, operator: &str, right: &str, lanes: u32) -> String {
        let function = match operator {
            _ if lanes == 1 || !self.is_glsl() => return format!("({left} {operator} {right})"),
            "<" => "lessThan",
            "<=" => "lessThanEqual",
            ">" => "greaterThan",
            ">=" => "greaterThanEqual",
            "==" => "equal",
            _ => "notEqual",
        };
        format!("{function}({left}, {right})")
    }

    /// One of WGSL's functions that count or find bits, on 32-bit lanes.
    pub(super) fn bit_function(&self, name: &str, scalar: Scalar, lanes: u32, value: &str) -> String {
        let [ty, words] = [scalar, Scalar::U32].map(|scalar| self.spell(&Type::Lanes(scalar, lanes)));
        match name {
            "countOneBits" if self.is_glsl() => format!("{ty}(bitCount({value}))"),
            "countLeadingZeros" if self.is_glsl() => format!("{ty}(31 - findMSB({words}({value})))"),
            "countTrailingZeros" if self.is_glsl() => format!("{ty}(min({words}(findLSB({value})), 32u))"),
            "firstLeadingBit" if self.is_glsl() => format!("{ty}(findMSB({value}))"),
            "firstTrailingBit" if self.is_glsl() => format!("{ty}(findLSB({value}))"),
            _ => format!("{name}({value})"),
        }
    }

    /// The dot product of vectors of integers, which GLSL lacks.
    pub(super) fn integer_dot(&mut self, scalar: Scalar, lanes: u32, left: &str, right: &str) -> String {
        let mut name = "dot".into();
        if self.is_glsl() {
            let body = format!("return {};\n", sum_of_products("a", "b", lanes));
            name =
                self.helper("dot", &["a", "b"], &Type::Lanes(scalar, lanes), &Type::Lanes(scalar, 1), &body);
        }
        format!("{name}({left}, {right})")
    }

    /// A loop with a counter of type `ty`.
    pub(super) fn range(&self, step: &str, ty: &Type, [start, end, by]: [&str; 3], body: &str) -> String {
        if self.language == Language::Nzsl {
            return format!("for {step} in {start} -> {end} : {by} {{\n{body}}}\n");
        }
        format!(
            "for ({} {step} < {end}; {step} += {by}) {{\n{body}}}\n",
            self.mutable(step, ty, start).trim_end()
        )
    }

    pub(super) fn length_of(&self, buffer: &str) -> String {
        self.by_language(
            format!("{buffer}.Size()"),
            format!("arrayLength(&{buffer})"),
            format!("u32({buffer}.length())"),
        )
    }

    /// A place as the operand of an atomic.
    pub(super) fn address(&self, place: &str) -> String {
        format!("{}{place}", self.by_language("", "&", ""))
    }
}

/// A dot product of two names, spelled out.
pub(super) fn sum_of_products(left: &str, right: &str, lanes: u32) -> String {
    let products: Vec<String> =
        "xyzw".chars().take(lanes as usize).map(|lane| format!("{left}.{lane} * {right}.{lane}")).collect();
    products.join(" + ")
}
