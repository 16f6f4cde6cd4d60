//! The kernel that runs a list of checks, and its two buffers of words.
//!
//! Each check has a run of `src` and one of `dst`, row after row. A 64-bit scalar takes two words, and an `f16`
//! travels as an `f32`. Any other narrow scalar has a word to itself.

use kiln_ir::{
    Access, Binding, Builder, Builtin, EntryPoint, Exit, Extent, Function, Global, Length, Module, Op,
    Scalar, Space, Stage, Type, Value,
};

use super::check::{Check, Partner, ROWS, scalars};

const TWO_WORDS: Type = Type::vector(Scalar::U32, 2);

fn words_in(scalar: Scalar) -> usize {
    scalar.bytes().div_ceil(4) as usize
}

fn words_of(types: &[Type]) -> usize {
    types.iter().map(|&ty| scalars(ty).0 * words_in(scalars(ty).1)).sum()
}

/// The words of `src`, and how many `dst` has.
pub fn buffers(checks: &[Check]) -> (Vec<u32>, usize) {
    let mut words = Vec::new();
    for check in checks {
        let kinds: Vec<Scalar> =
            check.operands.iter().flat_map(|&ty| vec![scalars(ty).1; scalars(ty).0]).collect();
        for (&bits, &scalar) in
            check.rows.iter().cycle().take(ROWS).flat_map(|row| row.inputs.iter().zip(&kinds))
        {
            let bits = if scalar == Scalar::F16 { Scalar::F32.encode(scalar.decode(bits)) } else { bits };
            words.extend(&[bits as u32, (bits >> 32) as u32][..words_in(scalar)]);
        }
    }
    (words, checks.iter().map(|check| words_of(&[check.result]) * ROWS).sum())
}

/// Each check, with the bits of each scalar of each row's result.
pub fn results<'c>(
    checks: &'c [Check],
    mut words: &[u32],
) -> impl Iterator<Item = (&'c Check, Vec<Vec<u64>>)> {
    checks.iter().map(move |check| {
        let (scalar, width) = (scalars(check.result).1, words_of(&[check.result]));
        let bits = |words: &[u32]| match (
            scalar,
            words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word)),
        ) {
            (Scalar::F16, wide) => scalar.encode(Scalar::F32.decode(wide)),
            (_, bits) if scalar.is_narrow() => bits & scalar.mask(),
            (_, bits) => bits,
        };
        let own = words.split_off(..width * ROWS).expect("a result for each row");
        (check, own.chunks(width).map(|row| row.chunks(words_in(scalar)).map(bits).collect()).collect())
    })
}

pub fn build(checks: &[Check]) -> Module {
    let mut module = Module::default();
    let (inputs, outputs) = buffers(checks);
    let [mut src, mut dst] = [("src", Access::Read, inputs.len(), 0), ("dst", Access::ReadWrite, outputs, 1)]
        .map(|(name, access, length, binding)| {
            let ty = module.types.array(Type::U32, Length::Fixed(length as u32));
            let binding = Some(Binding { set: 0, binding });
            let buffer =
                module.globals.push(Global { binding, ..Global::new(name, Space::Storage(access), ty) });
            Cursor { buffer: buffer.into(), start: 0, row: None, next: 0 }
        });
    let workgroup_size = [ROWS as u32, 1, 1].map(Extent::Fixed);
    let entry = Some(EntryPoint { workgroup_size, ..EntryPoint::new(Stage::Compute) });
    let func = module.functions.push(Function { entry, ..Function::new("run_checks", &[], None) });
    let mut b = Builder::new(&mut module, func);
    let row = b.builtin(Builtin::LocalInvocationIndex);
    for check in checks {
        src.begin_run(&mut b, row, words_of(&check.operands));
        dst.begin_run(&mut b, row, words_of(&[check.result]));
        let mut args: Vec<Value> = check.operands.iter().map(|&ty| src.read(&mut b, ty)).collect();
        if let (true, Some(last), Some(&bits)) =
            (check.has_constant, args.last_mut(), check.rows[0].inputs.last())
        {
            *last = b.bits(b.type_of(*last), bits);
        }
        let result = match check.then {
            None => b.typed(check.op, check.result, &args),
            Some((op, partner)) => {
                let mut operands = vec![b.op(check.op, &args)];
                operands.extend(match partner {
                    Partner::Nothing => None,
                    Partner::Operand(index) => Some(args[index]),
                    Partner::Constant(count) if matches!(op, Op::Shl | Op::Shr) => Some(b.u32(count as u32)),
                    Partner::Constant(number) => {
                        let ty = check.operands[0];
                        Some(b.bits(ty, number as u64 & scalars(ty).1.mask()))
                    }
                });
                b.typed(op, check.result, &operands)
            }
        };
        dst.write(&mut b, result);
    }
    b.finish(Exit::Return(None));
    module
}

/// Walks this invocation's row of the current run.
struct Cursor {
    buffer: Value,
    /// Where the next run starts.
    start: usize,
    row: Option<Value>,
    next: usize,
}

impl Cursor {
    fn begin_run(&mut self, b: &mut Builder, row: Value, width: usize) {
        let operands = [row, b.u32(width as u32)];
        self.row = Some(b.op(Op::Mul, &operands));
        self.next = self.start;
        self.start += width * ROWS;
    }

    fn word(&mut self, b: &mut Builder) -> Value {
        let operands = [self.row.expect("a run"), b.u32(self.next as u32)];
        self.next += 1;
        let index = b.op(Op::Add, &operands);
        b.index(self.buffer, index)
    }

    fn read(&mut self, b: &mut Builder, ty: Type) -> Value {
        if let (Some((part, _)), Some(count)) = (b.module.types.element(ty), b.module.types.part_count(ty)) {
            let parts: Vec<Value> = (0..count).map(|_| self.read(b, part)).collect();
            return b.construct(ty, &parts);
        }
        if words_of(&[ty]) == 2 {
            let words = self.read(b, TWO_WORDS);
            return b.bitcast(words, ty);
        }
        let pointer = self.word(b);
        let word = b.load(pointer);
        if scalars(ty).1.is_storage_float() {
            let bits = b.convert(word, scalars(ty).1.unsigned().ty());
            return b.bitcast(bits, ty);
        }
        let value = if scalars(ty).1.is_float() { b.bitcast(word, Type::F32) } else { word };
        b.convert(value, ty)
    }

    fn write(&mut self, b: &mut Builder, value: Value) {
        let ty = b.type_of(value);
        let value = match ty.as_scalar() {
            None => return b.parts(value).into_iter().for_each(|part| self.write(b, part)),
            Some(scalar) if words_in(scalar) == 2 => {
                let words = b.bitcast(value, TWO_WORDS);
                return self.write(b, words);
            }
            Some(scalar) if scalar.is_storage_float() => {
                let bits = b.bitcast(value, scalar.unsigned().ty());
                b.convert(bits, Type::U32)
            }
            Some(scalar) => b.convert(value, if scalar.is_float() { Type::F32 } else { Type::U32 }),
        };
        let (pointer, word) = (self.word(b), b.bitcast(value, Type::U32));
        b.store(pointer, word);
    }
}
