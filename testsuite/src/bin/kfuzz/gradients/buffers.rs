//! The buffers of a differentiable program, as lists of numbers.

use std::collections::BTreeMap;

use fastrand::Rng;
use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;

use crate::program::GradientPlan;

/// The scalars of some buffers, by name.
pub type Numbers = BTreeMap<String, Vec<f64>>;

/// Where a buffer's scalars lie. Its gradient has the same layout.
pub struct Layout {
    scalars: Vec<(usize, Scalar)>,
    bytes: usize,
}

impl Layout {
    /// `length` counts the elements, if `ty` is a run-time array.
    pub fn new(ty: &DataType, length: u32) -> Layout {
        let bytes = match ty {
            DataType::Array { length: None, stride, .. } => (length * stride) as usize,
            _ => ty.size() as usize,
        };
        let mut layout = Layout { scalars: Vec::new(), bytes };
        layout.add(ty, 0, length);
        layout
    }

    fn add(&mut self, ty: &DataType, start: u32, open_length: u32) {
        match *ty {
            DataType::Scalar { scalar } => self.scalars.push((start as usize, scalar)),
            DataType::Vector { scalar, lanes } => {
                let offsets = (0..u32::from(lanes)).map(|lane| start + lane * scalar.bytes());
                self.scalars.extend(offsets.map(|offset| (offset as usize, scalar)));
            }
            DataType::Matrix { scalar, columns, rows, stride } => {
                for column in 0..u32::from(columns) {
                    self.add(&DataType::Vector { scalar, lanes: rows }, start + column * stride, 0);
                }
            }
            DataType::Array { ref element, length, stride } => {
                for index in 0..length.unwrap_or(open_length) {
                    self.add(element, start + index * stride, 0);
                }
            }
            DataType::Struct { ref members, .. } => {
                for member in members.iter() {
                    self.add(&member.ty, start + member.offset, 0);
                }
            }
            _ => unreachable!("a buffer holds only data"),
        }
    }

    /// Floats within ±1, and small integers.
    pub fn random_values(&self, rng: &mut Rng) -> Vec<f64> {
        let value = |&(_, scalar): &(usize, Scalar)| match scalar.is_float() {
            true => scalar.decode(scalar.encode(rng.f64() * 2.0 - 1.0)),
            false => rng.u32(..=GradientPlan::GREATEST_INTEGER).into(),
        };
        self.scalars.iter().map(value).collect()
    }

    /// Floats within ±1, and zero for each integer.
    pub fn random_direction(&self, rng: &mut Rng) -> Vec<f64> {
        self.floats_of(self.random_values(rng))
    }

    /// `numbers`, with zero for each integer.
    pub fn floats_of(&self, numbers: Vec<f64>) -> Vec<f64> {
        let masked =
            |(number, (_, scalar)): (f64, &(usize, Scalar))| if scalar.is_float() { number } else { 0.0 };
        numbers.into_iter().zip(&self.scalars).map(masked).collect()
    }

    pub fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.scalars.len()]
    }

    pub fn encode(&self, numbers: &[f64]) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes];
        for (&(offset, scalar), &number) in self.scalars.iter().zip(numbers) {
            let size = scalar.bytes() as usize;
            bytes[offset..][..size].copy_from_slice(&scalar.encode(number).to_le_bytes()[..size]);
        }
        bytes
    }

    pub fn decode(&self, bytes: &[u8]) -> Vec<f64> {
        let number = |&(offset, scalar): &(usize, Scalar)| {
            let own = bytes[offset..][..scalar.bytes() as usize].iter();
            scalar.decode(own.rev().fold(0, |high, &byte| high << 8 | u64::from(byte)))
        };
        self.scalars.iter().map(number).collect()
    }
}
