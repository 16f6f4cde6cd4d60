//! The text of one PTX function, with its registers and labels.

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

    /// A narrow integer fills a word with its sign or with zeros, and so do the bits of an 8-bit float.
    pub fn of(scalar: Scalar) -> Class {
        match scalar {
            Scalar::Bool => Class::Pred,
            _ if scalar.is_integer() && scalar.is_narrow() => Class::B32,
            _ => Class::with_bytes(scalar.bytes()),
        }
    }

    pub fn with_bytes(bytes: u32) -> Class {
        match bytes {
            2 => Class::B16,
            1 | 4 => Class::B32,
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
                f.write_str(PREFIXES[class as usize])?;
                f.write_str(itoa::Buffer::new().format(number))
            }
            Operand::I32(number) => f.write_str(itoa::Buffer::new().format(number)),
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
    /// Sets this register, which goes after the opcode.
    Sets(Class, u32),
    Effect,
    Jump(Label),
    /// A label, a brace or a directive that takes no semicolon.
    Verbatim,
    Dropped,
}

/// Text that comes in pieces of a few bytes, for which a call of `memcpy` would cost more than the copy.
#[derive(Default)]
struct Text(Vec<u8>);

impl Write for Text {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        match *piece.as_bytes() {
            [] => {}
            [a] => self.0.push(a),
            [a, b] => self.0.extend_from_slice(&[a, b]),
            [a, b, c] => self.0.extend_from_slice(&[a, b, c]),
            [a, b, c, d] => self.0.extend_from_slice(&[a, b, c, d]),
            ref longer => self.0.extend_from_slice(longer),
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Code {
    text: Text,
    /// Each line's start in `text`.
    lines: Vec<(usize, Kind)>,
    registers: [u32; 4],
    labels: u32,
}

/// Appends an instruction that has an effect.
macro_rules! emit {
    ($emitter:expr, $($text:tt)*) => { $emitter.code.effect(format_args!($($text)*)) };
}

/// Appends an instruction, written without its destination, and gives that new register.
macro_rules! compute {
    ($emitter:expr, $class:expr, $($text:tt)*) => { $emitter.code.compute($class, format_args!($($text)*)) };
}

pub(crate) use {compute, emit};

impl Code {
    /// With room for about so many instructions.
    pub fn with_capacity(lines: usize) -> Code {
        Code {
            text: Text(Vec::with_capacity(32 * lines)),
            lines: Vec::with_capacity(lines),
            ..Code::default()
        }
    }

    pub fn register(&mut self, class: Class) -> Operand {
        self.registers[class as usize] += 1;
        Operand::Register(class, self.registers[class as usize] - 1)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn compute(&mut self, class: Class, instruction: fmt::Arguments) -> Operand {
        self.line(Kind::Sets(class, self.registers[class as usize]), instruction);
        self.register(class)
    }

    pub fn effect(&mut self, instruction: fmt::Arguments) {
        self.line(Kind::Effect, instruction);
    }

    pub fn verbatim(&mut self, text: fmt::Arguments) {
        self.line(Kind::Verbatim, text);
    }

    pub fn assign(&mut self, to: Operand, from: Operand) {
        let Operand::Register(class, number) = to else { unreachable!("only a register can be set") };
        self.line(Kind::Sets(class, number), format_args!("mov.{class} {from}"));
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
    pub fn write_to(self, out: &mut String) {
        for (class, count) in Class::ALL.into_iter().zip(self.registers).filter(|&(_, count)| count > 0) {
            let _ = writeln!(out, "\t.reg .{class} {}<{count}>;", PREFIXES[class as usize]);
        }
        let all = str::from_utf8(&self.text.0).expect("whole strings");
        out.reserve(all.len() + 12 * self.lines.len());
        let mut digits = itoa::Buffer::new();
        for (position, &(start, kind)) in self.lines.iter().enumerate() {
            let mut text = &all[start..self.lines.get(position + 1).map_or(all.len(), |&(next, _)| next)];
            match kind {
                Kind::Dropped => continue,
                Kind::Verbatim => {
                    out.extend([text, "\n"]);
                    continue;
                }
                Kind::Sets(class, number) => {
                    let opcode = text.bytes().position(|byte| byte == b' ').expect("an opcode and operands");
                    out.push('\t');
                    out.push_str(&text[..=opcode]);
                    out.push_str(PREFIXES[class as usize]);
                    out.push_str(digits.format(number));
                    out.push(',');
                    text = &text[opcode..];
                }
                Kind::Effect | Kind::Jump(_) => out.push('\t'),
            }
            out.push_str(text);
            out.push_str(";\n");
        }
    }

    fn line(&mut self, kind: Kind, text: fmt::Arguments) {
        self.lines.push((self.text.0.len(), kind));
        let _ = self.text.write_fmt(text);
    }
}
