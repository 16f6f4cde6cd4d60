//! The text of one PTX function, with its registers and labels.
//!
//! The emitter computes freely; [`Code::write_to`] leaves out the pure lines whose results nothing uses.

use std::fmt::{self, Write};

use kiln_ir::Scalar;

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Pred,
    B16,
    B32,
    B64,
}

impl Class {
    const ALL: [Class; 4] = [Class::Pred, Class::B16, Class::B32, Class::B64];

    pub fn of(scalar: Scalar) -> Class {
        if scalar == Scalar::Bool { Class::Pred } else { Class::with_bytes(scalar.bytes()) }
    }

    pub fn with_bytes(bytes: u32) -> Class {
        match bytes {
            2 => Class::B16,
            4 => Class::B32,
            _ => Class::B64,
        }
    }
}

/// How the registers of each class start.
const PREFIXES: [&str; 4] = ["%p", "%h", "%r", "%d"];

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["pred", "b16", "b32", "b64"][*self as usize])
    }
}

/// Few instructions take a literal for a predicate or an `f16`, so those are always in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(Class, u32),
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    /// The name of the function's parameter at this position.
    Parameter(u32),
}

impl Operand {
    pub fn f32(number: f32) -> Operand {
        Operand::F32(number.to_bits())
    }

    pub fn class(self) -> Class {
        match self {
            Operand::Register(class, _) => class,
            Operand::I32(_) | Operand::F32(_) => Class::B32,
            Operand::I64(_) | Operand::F64(_) | Operand::Parameter(_) => Class::B64,
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Operand::Register(class, number) => {
                f.write_str(PREFIXES[class as usize]).and_then(|()| number.fmt(f))
            }
            Operand::I32(number) => number.fmt(f),
            // PTX reads a minus sign as an operator on a literal that must itself fit.
            Operand::I64(i64::MIN) => f.write_str("0x8000000000000000"),
            Operand::I64(number) => number.fmt(f),
            Operand::F32(bits) => write!(f, "0f{bits:08X}"),
            Operand::F64(bits) => write!(f, "0d{bits:016X}"),
            Operand::Parameter(position) => write!(f, "param_{position}"),
        }
    }
}

/// A vector operand: `{%r1, %r2}`.
#[derive(Clone, Copy)]
pub struct List<'a>(pub &'a [Operand]);

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, operand) in self.0.iter().enumerate() {
            f.write_str(if position == 0 { "{" } else { ", " })?;
            operand.fmt(f)?;
        }
        f.write_char('}')
    }
}

/// What comes before an instruction that runs under a condition.
#[derive(Clone, Copy)]
pub struct Guard(pub Option<Operand>);

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |condition| write!(f, "@{condition} "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Only sets the first register that it names.
    Pure,
    Effect,
    Jump(Label),
    /// A label, a brace or a directive that takes no semicolon.
    Verbatim,
    Dropped,
}

#[derive(Default)]
pub struct Code {
    text: String,
    /// Each line's start in `text`.
    lines: Vec<(usize, Kind)>,
    registers: [u32; 4],
    labels: u32,
}

/// Appends an instruction that has an effect.
macro_rules! emit {
    ($emitter:expr, $($text:tt)*) => { $emitter.code.effect(format_args!($($text)*)) };
}

/// Appends a pure instruction, written without its destination, and gives that new register.
macro_rules! compute {
    ($emitter:expr, $class:expr, $($text:tt)*) => { $emitter.code.compute($class, format_args!($($text)*)) };
}

pub(crate) use {compute, emit};

impl Code {
    pub fn register(&mut self, class: Class) -> Operand {
        self.registers[class as usize] += 1;
        Operand::Register(class, self.registers[class as usize] - 1)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn compute(&mut self, class: Class, instruction: fmt::Arguments) -> Operand {
        let (start, result) = (self.text.len(), self.register(class));
        self.line(Kind::Pure, instruction);
        let end = self.text.len();
        let operands = start + self.text[start..].find(' ').expect("an opcode and operands");
        let _ = write!(self.text, " {result},");
        self.text.extend_from_within(operands..end);
        self.text.drain(operands..end);
        result
    }

    pub fn effect(&mut self, instruction: fmt::Arguments) {
        self.line(Kind::Effect, instruction);
    }

    pub fn verbatim(&mut self, text: fmt::Arguments) {
        self.line(Kind::Verbatim, text);
    }

    pub fn assign(&mut self, to: Operand, from: Operand) {
        self.line(Kind::Pure, format_args!("mov.{} {to}, {from}", to.class()));
    }

    /// A new register that holds `operand`.
    pub fn copy(&mut self, operand: Operand) -> Operand {
        let copy = self.register(operand.class());
        self.assign(copy, operand);
        copy
    }

    pub fn in_register(&mut self, operand: Operand) -> Operand {
        if matches!(operand, Operand::Register(..)) { operand } else { self.copy(operand) }
    }

    pub fn jump(&mut self, label: Label) {
        self.line(Kind::Jump(label), format_args!("bra {label}"));
    }

    /// Jumps if `condition` is `expected`.
    pub fn jump_if(&mut self, condition: Operand, expected: bool, label: Label) {
        self.effect(format_args!("@{}{condition} bra {label}", if expected { "" } else { "!" }));
    }

    pub fn place(&mut self, label: Label) {
        if let Some((_, kind)) = self.lines.last_mut().filter(|(_, kind)| *kind == Kind::Jump(label)) {
            *kind = Kind::Dropped;
        }
        self.verbatim(format_args!("{label}:"));
    }

    /// Writes the register declarations and the instructions.
    pub fn write_to(mut self, out: &mut String) {
        self.drop_unused();
        for (class, count) in Class::ALL.into_iter().zip(self.registers).filter(|&(_, count)| count > 0) {
            let _ = writeln!(out, "\t.reg .{class} {}<{count}>;", PREFIXES[class as usize]);
        }
        out.reserve(self.text.len() + 3 * self.lines.len());
        for (position, &(_, kind)) in self.lines.iter().enumerate() {
            match kind {
                Kind::Dropped => {}
                Kind::Verbatim => out.extend([self.text_of(position), "\n"]),
                _ => out.extend(["\t", self.text_of(position), ";\n"]),
            }
        }
    }

    fn line(&mut self, kind: Kind, text: fmt::Arguments) {
        self.lines.push((self.text.len(), kind));
        let _ = self.text.write_fmt(text);
    }

    fn text_of(&self, line: usize) -> &str {
        let end = self.lines.get(line + 1).map_or(self.text.len(), |&(start, _)| start);
        &self.text[self.lines[line].0..end]
    }

    fn drop_unused(&mut self) {
        let before = |class: usize| self.registers[..class].iter().sum::<u32>() as usize;
        let (firsts, total) = (std::array::from_fn(before), before(Class::ALL.len()));
        let named = registers_in(self.text.as_bytes(), firsts);
        let mut uses = vec![0u32; total];
        named.iter().for_each(|&(_, register)| uses[register] += 1);
        // A register may be set in several places, and none of those is a use.
        for (line, registers) in by_line(&mut self.lines, &named) {
            registers.first().filter(|_| *line == Kind::Pure).inspect(|(_, result)| uses[*result] -= 1);
        }
        for (line, registers) in by_line(&mut self.lines, &named) {
            if let (Kind::Pure, [(_, result), operands @ ..]) = (*line, registers)
                && uses[*result] == 0
            {
                operands.iter().for_each(|&(_, operand)| uses[operand] -= 1);
                *line = Kind::Dropped;
            }
        }
    }
}

/// A position in the text, and the register that is named there.
type Mention = (usize, usize);

/// Numbers the registers of each class from its entry in `firsts`. No name from the source holds a `%`.
fn registers_in(text: &[u8], firsts: [usize; 4]) -> Vec<Mention> {
    let mention = |start: usize| {
        let [letter, digits @ ..] = &text[start + 1..] else { return None };
        let class = PREFIXES.iter().position(|prefix| prefix.as_bytes()[1] == *letter)?;
        let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
        let number = digits.map(|digit| usize::from(digit - b'0')).reduce(|all, digit| all * 10 + digit)?;
        Some((start + 1, firsts[class] + number))
    };
    memchr::memchr_iter(b'%', text).filter_map(mention).collect()
}

/// Each line with its registers, from the last to the first.
fn by_line<'a>(
    lines: &'a mut [(usize, Kind)],
    mut named: &'a [Mention],
) -> impl Iterator<Item = (&'a mut Kind, &'a [Mention])> {
    lines.iter_mut().rev().map(move |(start, kind)| {
        let own;
        (named, own) =
            named.split_at(named.iter().rposition(|mention| mention.0 < *start).map_or(0, |last| last + 1));
        (kind, own)
    })
}
