//! One op on one set of types, with its operands and what it must give for each.

use kiln_ir::{Op, Scalar, Type, Types};

/// Invocations in a kernel: each runs one row of every check.
pub const ROWS: usize = 192;

#[derive(Clone)]
pub struct Check {
    pub op: Op,
    pub operands: Vec<Type>,
    pub result: Type,
    /// Whether the last operand is a constant in the code, the same in every row.
    pub has_constant: bool,
    /// A second op, which takes the result of the first, and gives `result`.
    pub then: Option<(Op, Partner)>,
    /// At most [`ROWS`]; the kernel repeats them.
    pub rows: Vec<Row>,
}

/// What an op takes after its first operand.
#[derive(Clone, Copy, Debug)]
pub enum Partner {
    Nothing,
    /// This operand of the check.
    Operand(usize),
    Constant(i64),
}

#[derive(Clone)]
pub struct Row {
    /// The bits of every scalar of the operands.
    pub inputs: Vec<u64>,
    pub outputs: Vec<Expected>,
}

#[derive(Clone, Copy)]
pub enum Expected {
    Bits(u64),
    Near {
        value: f64,
        slack: f64,
    },
    /// These bits, where the target promises what NaN does.
    IfNanIsPromised(u64),
    /// Any, on every target.
    Nan,
}

/// How many scalars a scalar, vector or matrix has, and their type.
pub fn scalars(ty: Type) -> (usize, Scalar) {
    (Types::default().leaves(ty) as usize, ty.scalar().expect("a scalar, vector or matrix"))
}

/// Every way to pick one value from each list.
pub fn combinations<T: Copy>(lists: &[&[T]]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |heads, list| {
        heads.iter().flat_map(|head| list.iter().map(move |&value| [head, &[value][..]].concat())).collect()
    })
}

impl Check {
    pub fn new(op: Op, operands: &[Type], result: Type, mut rows: Vec<Row>) -> Check {
        assert!(!rows.is_empty(), "no row for {op:?}");
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        rows.truncate(ROWS);
        Check { op, operands: operands.into(), result, has_constant: false, then: None, rows }
    }

    /// Whether an operand or the result is made of one of these.
    pub fn uses(&self, wanted: &[Scalar]) -> bool {
        self.operands.iter().chain([&self.result]).any(|&ty| wanted.contains(&scalars(ty).1))
    }

    /// This check of scalars, and the same rows side by side in vectors of each width. The last `shared` operands
    /// stay scalars.
    pub fn and_on_vectors(self, shared: usize) -> [Check; 4] {
        [self.on_vectors(2, shared), self.on_vectors(3, shared), self.on_vectors(4, shared), self]
    }

    fn on_vectors(&self, lanes: usize, shared: usize) -> Check {
        let own = self.operands.len() - shared;
        let widen = |ty: Type| Type::vector(scalars(ty).1, lanes as u8);
        let side_by_side = |(index, row): (usize, &Row)| {
            let others = self.rows.iter().cycle().skip(index);
            let picked: Vec<&Row> =
                others.filter(|other| other.inputs[own..] == row.inputs[own..]).take(lanes).collect();
            let inputs = (0..own).flat_map(|operand| picked.iter().map(move |row| row.inputs[operand]));
            Row {
                inputs: inputs.chain(row.inputs[own..].iter().copied()).collect(),
                outputs: picked.iter().map(|row| row.outputs[0]).collect(),
            }
        };
        let mut operands = self.operands.clone();
        operands[..own].iter_mut().for_each(|ty| *ty = widen(*ty));
        let rows = self.rows.iter().enumerate().map(side_by_side).collect();
        Check { operands, result: widen(self.result), rows, ..*self }
    }

    /// A check for each value of the last operand, a scalar, with that value as a constant.
    pub fn with_constants(&self) -> Vec<Check> {
        let mut rows = self.rows.clone();
        rows.sort_by_key(|row| row.inputs.last().copied());
        let check = |rows: &[Row]| Check {
            has_constant: true,
            ..Check::new(self.op, &self.operands, self.result, rows.into())
        };
        rows.chunk_by(|a, b| a.inputs.last() == b.inputs.last()).map(check).collect()
    }

    /// Describes the first row whose results, given as the bits of each scalar, are wrong.
    pub fn first_fault(&self, results: &[Vec<u64>], promises_nan: bool) -> Option<String> {
        let scalar = scalars(self.result).1;
        let is_right = |expected, bits| match expected {
            Expected::Bits(expected) => bits == expected,
            Expected::IfNanIsPromised(expected) => bits == expected || !promises_nan,
            Expected::Nan => scalar.decode(bits).is_nan(),
            Expected::Near { value, slack } => (scalar.decode(bits) - value).abs() <= slack,
        };
        let mut wrong = self.rows.iter().zip(results).filter_map(|(row, found)| {
            let lane =
                row.outputs.iter().zip(found).position(|(&expected, &bits)| !is_right(expected, bits))?;
            Some((row, lane, found[lane]))
        });
        let (row, lane, found) = wrong.next()?;
        let kinds = self.operands.iter().flat_map(|&ty| vec![scalars(ty).1; scalars(ty).0]);
        let inputs: Vec<String> = kinds.zip(&row.inputs).map(|(scalar, &bits)| show(scalar, bits)).collect();
        let expected = match row.outputs[lane] {
            Expected::Bits(bits) | Expected::IfNanIsPromised(bits) => show(scalar, bits),
            Expected::Nan => "NaN".into(),
            Expected::Near { value, slack } => format!("{value:e} within {slack:.1e}"),
        };
        let [first, result] = [self.operands[0], self.result].map(|ty| Types::default().display(ty));
        let constant = if self.has_constant { ", the last a constant" } else { "" };
        let then =
            self.then.map_or(String::new(), |(op, partner)| format!(", then {op:?} with {partner:?},"));
        Some(format!(
            "{:?}{then} from {first} to {result} of ({}{constant}): scalar {lane} is {}, not {expected}; {} more rows are wrong",
            self.op,
            inputs.join(", "),
            show(scalar, found),
            wrong.count()
        ))
    }
}

fn show(scalar: Scalar, bits: u64) -> String {
    if scalar.is_float() { format!("{:e}", scalar.decode(bits)) } else { scalar.integer(bits).to_string() }
}
