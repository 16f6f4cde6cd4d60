//! Expressions as text, with the parentheses that WGSL's grammar needs and no others. C's, and so GLSL's, needs fewer,
//! but reads these alike.

/// How an expression's outermost operator binds. WGSL has no order among shifts, the bitwise operators and
/// the logical ones: mixing them takes parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Primary,
    Unary,
    Product,
    Sum,
    Shift,
    Comparison,
    Chain(&'static str),
    Conditional,
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub text: String,
    precedence: Precedence,
    opposite: Opposite,
}

/// How to negate a condition without putting `!` before it.
#[derive(Clone, Copy, Debug)]
enum Opposite {
    Unknown,
    /// It is `!` and an operand of this precedence.
    Operand(Precedence),
    /// The operator at this offset has an exact opposite.
    Operator(usize),
}

const OPPOSITES: [(&str, &str); 6] =
    [("== ", "!= "), ("!= ", "== "), ("< ", ">= "), (">= ", "< "), ("> ", "<= "), ("<= ", "> ")];

impl Expression {
    /// A name or a literal.
    pub fn atom(text: impl Into<String>) -> Expression {
        let text = text.into();
        let precedence = if text.starts_with('-') { Precedence::Unary } else { Precedence::Primary };
        Expression::new(text, precedence)
    }

    pub fn call(callee: &str, arguments: &[Expression]) -> Expression {
        let length: usize = arguments.iter().map(|argument| argument.text.len() + 2).sum();
        let mut text = String::with_capacity(callee.len() + length + 2);
        text.extend([callee, "("]);
        for (index, argument) in arguments.iter().enumerate() {
            if index > 0 {
                text += ", ";
            }
            // `f(a < b, c > d)` would be read as a template list in WGSL.
            let opens_template = argument.precedence >= Precedence::Comparison
                && argument.text.contains(" < ")
                && arguments[index + 1..].iter().any(|later| later.text.contains(" >"));
            argument.write(&mut text, opens_template);
        }
        Expression::new(text + ")", Precedence::Primary)
    }

    pub fn unary(operator: char, operand: Expression) -> Expression {
        let mut text = String::from(operator);
        let doubles_minus = operator == '-' && operand.text.starts_with('-');
        operand.write(&mut text, operand.precedence > Precedence::Unary || doubles_minus);
        let opposite =
            if operator == '!' { Opposite::Operand(operand.precedence) } else { Opposite::Unknown };
        Expression { text, precedence: Precedence::Unary, opposite }
    }

    pub fn binary(left: Expression, operator: &'static str, right: Expression) -> Expression {
        use Precedence::*;
        let (precedence, loosest_left, loosest_right) = match operator {
            "*" | "/" | "%" => (Product, Product, Unary),
            "+" | "-" => (Sum, Sum, Product),
            "<<" | ">>" => (Shift, Unary, Unary),
            "&" | "|" | "^" => (Chain(operator), Unary, Unary),
            "&&" | "||" => (Chain(operator), Comparison, Comparison),
            // A bare shift is legal here, but `a < b >> c` holds a template list.
            _ => (Comparison, Sum, Sum),
        };
        let continues_chain = |side: &Expression| side.precedence == Chain(operator);
        let mut text = String::with_capacity(left.text.len() + right.text.len() + 8);
        left.write(&mut text, left.precedence > loosest_left && !continues_chain(&left));
        text.extend([" ", operator, " "]);
        right.write(&mut text, right.precedence > loosest_right && !continues_chain(&right));
        Expression::new(text, precedence)
    }

    /// A comparison of integers or bools, which unlike one of floats always has an opposite.
    pub fn total_comparison(left: Expression, operator: &'static str, right: Expression) -> Expression {
        let offset = left.text.len() + if left.precedence > Precedence::Sum { 3 } else { 1 };
        Expression { opposite: Opposite::Operator(offset), ..Expression::binary(left, operator, right) }
    }

    /// `condition ? if_true : if_false`.
    pub fn conditional(condition: Expression, if_true: Expression, if_false: Expression) -> Expression {
        let mut text = String::new();
        for (operand, separator) in [(condition, " ? "), (if_true, " : "), (if_false, "")] {
            operand.write(&mut text, operand.precedence == Precedence::Conditional);
            text += separator;
        }
        Expression::new(text, Precedence::Conditional)
    }

    pub fn member(self, name: &str) -> Expression {
        self.postfix([".", name, ""])
    }

    pub fn index(self, index: &Expression) -> Expression {
        self.postfix(["[", &index.text, "]"])
    }

    pub fn negated(mut self) -> Expression {
        match self.opposite {
            Opposite::Unknown => Expression::unary('!', self),
            Opposite::Operand(precedence) if precedence > Precedence::Unary => {
                Expression::new(self.text[2..self.text.len() - 1].into(), precedence)
            }
            Opposite::Operand(precedence) => Expression::new(self.text[1..].into(), precedence),
            Opposite::Operator(offset) => {
                let pair = OPPOSITES.iter().find(|(operator, _)| self.text[offset..].starts_with(operator));
                let (operator, opposite) = pair.expect("a comparison");
                self.text.replace_range(offset..offset + operator.len(), opposite);
                self
            }
        }
    }

    fn new(text: String, precedence: Precedence) -> Expression {
        Expression { text, precedence, opposite: Opposite::Unknown }
    }

    fn postfix(self, pieces: [&str; 3]) -> Expression {
        let mut text =
            if self.precedence == Precedence::Primary { self.text } else { format!("({})", self.text) };
        text.extend(pieces);
        Expression::new(text, Precedence::Primary)
    }

    fn write(&self, out: &mut String, parenthesized: bool) {
        if parenthesized { out.extend(["(", &self.text, ")"]) } else { out.push_str(&self.text) }
    }
}
