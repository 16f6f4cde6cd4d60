//! Float arithmetic that rounds, so that to fuse or reorder it changes the result.
//!
//! It stands only in functions from words to a word, where Kiln promises that each operation rounds once and in
//! order: those that are `precise`, and compensated sums.

use kiln_ir::Scalar;

use super::site::Site;
use super::spelling::sum_of_products;
use super::types::Type;
use super::{Context, Generator, Language};

/// The functions that follow from a program's seed are numbered from here, past those of `functions.rs`.
const FIRST_FUNCTION: u64 = 100;
const INPUTS: [&str; 3] = ["a", "b", "c"];
const CONSTANTS: [&str; 4] = ["0.1f", "3.3f", "0.7f", "17.9f"];

/// Each leaves the sum of the inputs in `sum`, and what its rounding lost in `lost`.
const COMPENSATIONS: [&[(&str, &str)]; 3] = [
    // Dekker's fast two-sum.
    &[("sum", "a + b"), ("lost", "b - (sum - a)")],
    // Knuth's two-sum.
    &[("sum", "a + b"), ("part", "sum - a"), ("lost", "(a - (sum - part)) + (b - part)")],
    // Two steps of Kahan's sum.
    &[
        ("first", "a + b"),
        ("next", "c - ((first - a) - b)"),
        ("sum", "first + next"),
        ("lost", "(sum - first) - next"),
    ],
];

impl Generator<'_> {
    /// A `u32` that holds the bits of a rounded result.
    pub(super) fn rounded_word(&mut self, site: &mut Site, context: &Context, depth: u32) -> String {
        let number = site.number(0..=3);
        let mut own = self.function_sites.child_at(FIRST_FUNCTION + u64::from(number));
        // WGSL cannot ask for precision.
        let name = if own.chance(60) && self.language != Language::Wgsl {
            self.define(format!("rounded{number}"), |generator, name| {
                generator.precise_function(&mut own, name)
            })
        } else {
            self.define(format!("compensated{number}"), |generator, name| {
                generator.compensated_sum(&mut own, name)
            })
        };
        let words = INPUTS.map(|_| self.expression(site.child(), context, &Type::U32, depth));
        format!("{name}({})", words.join(", "))
    }

    /// A chain of sums and products. Each product has an input or a constant in it, so that nothing underflows.
    fn precise_function(&mut self, site: &mut Site, name: &str) -> String {
        let lanes = site.pick(&[1, 1, 2, 3]);
        let ty = Type::Lanes(Scalar::F32, lanes);
        let (spelled, mut body) = (self.spell(&ty), self.float_inputs(lanes));
        let mut values: Vec<String> = INPUTS.map(String::from).into();
        for number in 0..site.number(1..=3) {
            let (last, other, input) = (&values[values.len() - 1], site.pick(&values), site.pick(&INPUTS));
            let [first, second] = [(); 2].map(|()| format!("{spelled}({})", site.pick(&CONSTANTS)));
            let sign = site.pick(&["+", "-"]);
            let value = match site.number(0..=7) {
                0 | 1 => format!("{last} * {input} {sign} {other}"),
                2 => format!("{other} * {first} {sign} {last} * {input}"),
                3 => format!("({last} + {first}) {sign} {second}"),
                4 => format!("({last} * {first}) * {second}"),
                5 => format!("{last} * {input} {sign} {other} * {input}"),
                // glslang does not mark a `dot` as precise.
                6 if lanes > 1 && self.is_glsl() => {
                    format!("{spelled}({})", sum_of_products(last, input, lanes))
                }
                6 if lanes > 1 => format!("{spelled}(dot({last}, {input}))"),
                _ => format!("({last} {sign} {input}) + {other}"),
            };
            let result = format!("t{number}");
            body += &format!("{}{}", self.by_language("", "", "precise "), self.fixed(&result, &ty, &value));
            values.push(result);
        }
        body += &format!("return {};\n", self.float_bits(&values[values.len() - 1], lanes));
        self.by_language("[precise]\n", "", "").to_owned() + &self.word_function(name, &body)
    }

    fn compensated_sum(&mut self, site: &mut Site, name: &str) -> String {
        let lanes = site.pick(&[1, 1, 2]);
        let (ty, mut body) = (Type::Lanes(Scalar::F32, lanes), self.float_inputs(lanes));
        if site.chance(30) {
            body += &self.mutable("sum", &ty, "a");
            body += &self.mutable("lost", &ty, &self.literal(Scalar::F32, lanes, 0));
            let term = self.select("(trip & 1u) == 0u", 1, "b", "c");
            let trip =
                self.fixed("term", &ty, &format!("{term} - lost")) + &self.fixed("next", &ty, "sum + term");
            let trip = trip + "lost = (next - sum) - term;\nsum = next;\n";
            body += &self.range(
                "trip",
                &Type::U32,
                ["0u", site.pick(&["3u", "2u + (word_a & 3u)"]), "1u"],
                &trip,
            );
        } else {
            body.extend(site.pick(&COMPENSATIONS).iter().map(|(name, value)| self.fixed(name, &ty, value)));
        }
        body += &format!(
            "return {} + 31u * {};\n",
            self.float_bits("sum", lanes),
            self.float_bits("lost", lanes)
        );
        self.word_function(name, &body)
    }

    fn word_function(&self, name: &str, body: &str) -> String {
        let parameters = INPUTS.map(|input| self.typed(&format!("word_{input}"), &Type::U32));
        self.function_text(name, &parameters, Some(&Type::U32), body)
    }

    /// Declares the inputs: floats of either sign from 1/8 to 2, whose every bit depends on their word.
    fn float_inputs(&mut self, lanes: u32) -> String {
        let cast = self.by_language("bitcast[f32]", "bitcast<f32>", "uintBitsToFloat");
        let body = format!("return {cast}((((word + 1u) * 2654435761u) & 2181038079u) | 1040187392u);\n");
        let (scrambled, ty) = (
            self.helper("scrambled", &["word"], &Type::U32, &Type::F32, &body),
            Type::Lanes(Scalar::F32, lanes),
        );
        let declare = |(input, salt): (&&str, u32)| {
            let parts: Vec<String> =
                (0..lanes).map(|lane| format!("{scrambled}(word_{input} ^ {}u)", salt * 4 + lane)).collect();
            self.fixed(input, &ty, &format!("{}({})", self.spell(&ty), parts.join(", ")))
        };
        INPUTS.iter().zip(0..).map(declare).collect()
    }

    /// A word made of every bit of `name`, but for the sign of a zero, which no device promises.
    fn float_bits(&mut self, name: &str, lanes: u32) -> String {
        let cast = self.by_language("bitcast[u32]", "bitcast<u32>", "floatBitsToUint");
        let body = format!("return {cast}(abs(number)) * 2u + u32(number < 0.0f);\n");
        let bits = self.helper("bits", &["number"], &Type::F32, &Type::U32, &body);
        if lanes == 1 {
            return format!("{bits}({name})");
        }
        let parts: Vec<String> =
            (0..lanes).map(|lane| format!("{bits}({name}[{lane}]) * {}u", 2 * lane + 1)).collect();
        format!("({})", parts.join(" + "))
    }
}
