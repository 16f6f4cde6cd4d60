//! A piece of NZSL from some scalars of `x` to some of `y`, and the point at which its derivative is taken.

use std::collections::BTreeSet;
use std::ops::Range;

/// The invocations of most kernels. They are one subgroup, and one quad, on every device.
pub const QUAD: usize = 4;

/// An output, an input, and the slope of the one in the other. Slopes that a Jacobian leaves out are zero.
pub type Slope = (usize, usize, f64);

pub struct Case {
    pub name: String,
    /// Reads from `x[src]` on, and writes from `y[dst]` on. `real` is their scalar, and `me` numbers the invocation.
    pub code: String,
    /// Whether each invocation has an equal share of the inputs and the outputs, at a `src` and a `dst` of its own.
    pub is_divided: bool,
    pub inputs: Vec<f64>,
    pub outputs: usize,
    /// `None` to take central differences on the interpreter.
    pub jacobian: Option<Vec<Slope>>,
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// One lane is a scalar.
    Lanes(usize),
    /// Columns and rows.
    Matrix(usize, usize),
}

pub const SCALAR: Shape = Shape::Lanes(1);

/// Where the scalars of an operand lie.
pub type Domain = Range<f64>;
pub const ANY: Domain = -2.0..2.0;
pub const UNIT: Domain = -0.8..0.8;
pub const POSITIVE: Domain = 0.5..2.5;

impl Shape {
    pub fn name(self) -> String {
        match self {
            Shape::Lanes(1) => "real".into(),
            Shape::Lanes(lanes) => format!("vec{lanes}[real]"),
            Shape::Matrix(columns, rows) if columns == rows => format!("mat{rows}[real]"),
            Shape::Matrix(columns, rows) => format!("mat{columns}x{rows}[real]"),
        }
    }

    /// What follows a value's name to give each of its scalars.
    fn paths(self) -> Vec<String> {
        match self {
            Shape::Lanes(1) => vec![String::new()],
            Shape::Lanes(lanes) => (0..lanes).map(|lane| format!("[{lane}]")).collect(),
            Shape::Matrix(columns, rows) => {
                (0..columns * rows).map(|at| format!("[{}][{}]", at / rows, at % rows)).collect()
            }
        }
    }
}

/// A number from each domain. Each is an odd multiple of 1/256, so it is exact in `f16`, and a step away from a kink at any
/// round number. They differ while the domain allows, so that none ties.
pub fn draw(domains: impl Iterator<Item = Domain>) -> Vec<f64> {
    let (mut rng, mut taken) = (fastrand::Rng::with_seed(7), BTreeSet::new());
    let number = |domain: Domain| {
        let range = (domain.start * 128.0) as i32..(domain.end * 128.0) as i32;
        let fresh = (0..100).map(|_| rng.i32(range.clone())).find(|&half| taken.insert(half));
        f64::from(2 * fresh.unwrap_or_else(|| rng.i32(range)) + 1) / 256.0
    };
    domains.map(number).collect()
}

impl Case {
    /// For code that finds its own way in the buffers.
    pub fn new(name: &str, inputs: usize, outputs: usize, code: &str) -> Case {
        let inputs = draw(std::iter::repeat_n(ANY, inputs));
        Case { name: name.into(), code: code.into(), is_divided: false, inputs, outputs, jacobian: None }
    }

    /// Each invocation of a quad has its own operands `a`, `b` and `c`. `code` is an expression, after any statements.
    pub fn of(code: &str, operands: &[(Shape, Domain)], result: Shape) -> Case {
        Case::among(QUAD, code, operands, result)
    }

    pub fn among(invocations: usize, code: &str, operands: &[(Shape, Domain)], result: Shape) -> Case {
        let domains = operands.iter().flat_map(|(shape, domain)| vec![domain.clone(); shape.paths().len()]);
        let row: Vec<Domain> = domains.collect();
        let mut loads = (0..row.len()).map(|at| format!("x[src + {at}]"));
        let mut text = String::new();
        for ((shape, _), name) in operands.iter().zip(["a", "b", "c"]) {
            let scalars: Vec<String> = loads.by_ref().take(shape.paths().len()).collect();
            text += &format!("let {name} = {}({});\n", shape.name(), scalars.join(", "));
        }
        let (statements, expression) = code.split_at(code.rfind([';', '}']).map_or(0, |end| end + 1));
        text += &format!("{statements} let result: {} = {expression};\n", result.name());
        let paths = result.paths();
        for (at, path) in paths.iter().enumerate() {
            text += &format!("y[dst + {at}] = result{path};\n");
        }
        let shapes: Vec<String> = operands.iter().map(|(shape, _)| shape.name()).collect();
        Case {
            name: format!("`{code}` of {}", shapes.join(", ")),
            code: text,
            is_divided: true,
            inputs: draw(row.iter().cloned().cycle().take(row.len() * invocations)),
            outputs: paths.len() * invocations,
            jacobian: None,
        }
    }

    /// Operands and result have `lanes` lanes. `$T` in `code` is their type, and `$I` has as many `i32`.
    pub fn lane_by_lane(code: &str, domains: &[Domain], lanes: usize) -> Case {
        let shape = Shape::Lanes(lanes);
        let integers = if lanes == 1 { "i32".into() } else { format!("vec{lanes}[i32]") };
        let operands: Vec<_> = domains.iter().map(|domain| (shape, domain.clone())).collect();
        Case::of(&code.replace("$T", &shape.name()).replace("$I", &integers), &operands, shape)
    }

    /// Gives a case from `lane_by_lane` the central differences of `function`.
    pub fn with_slopes_of(self, function: fn(&[f64]) -> f64) -> Case {
        const STEP: f64 = 1e-6;
        let (lanes, operands) = (self.outputs / QUAD, self.inputs.len() / self.outputs);
        let mut jacobian = Vec::new();
        for output in 0..self.outputs {
            let input = |operand| (output / lanes * operands + operand) * lanes + output % lanes;
            for operand in 0..operands {
                let at = |step: f64| {
                    let mut point: Vec<f64> =
                        (0..operands).map(|operand| self.inputs[input(operand)]).collect();
                    point[operand] += step;
                    function(&point)
                };
                jacobian.push((output, input(operand), (at(STEP) - at(-STEP)) / (2.0 * STEP)));
            }
        }
        Case { jacobian: Some(jacobian), ..self }
    }

    /// On scalars. Each of up to four rows has the operands, and the slope in each.
    pub fn stated<const N: usize>(code: &str, rows: &[([f64; N], [f64; N])]) -> Case {
        assert!(rows.len() <= QUAD, "an invocation for each row of `{code}`");
        let rows = rows.iter().cycle().take(QUAD);
        let inputs = rows.clone().flat_map(|(operands, _)| *operands).collect();
        let slopes = rows.flat_map(|(_, slopes)| *slopes).enumerate();
        let jacobian = Some(slopes.map(|(input, slope)| (input / N, input, slope)).collect());
        Case { inputs, jacobian, ..Case::of(code, &vec![(SCALAR, ANY); N], SCALAR) }
    }

    /// The same code at another point.
    pub fn at(self, inputs: &[f64]) -> Case {
        assert_eq!(inputs.len(), self.inputs.len(), "the inputs of {}", self.name);
        Case { name: format!("{} at {inputs:?}", self.name), inputs: inputs.into(), ..self }
    }

    /// Each output is the least or the greatest of some inputs, and shares its gradient equally among these.
    pub fn with_ties(self, tied: &[&[usize]]) -> Case {
        let shares = |(output, inputs): (usize, &&[usize])| {
            Vec::from_iter(inputs.iter().map(|&input| (output, input, 1.0 / inputs.len() as f64)))
        };
        Case { jacobian: Some(tied.iter().enumerate().flat_map(shares).collect()), ..self }
    }
}
