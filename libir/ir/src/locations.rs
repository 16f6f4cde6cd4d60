//! Which locations a varying takes, and what lies at one.

use smallvec::SmallVec;

use crate::{Body, FuncId, Interpolant, Length, Location, Module, Op, Scalar, Type, TypeKind, Types};

/// One scalar among the parameters of an entry point.
pub struct InputLane {
    pub parameter: usize,
    /// The parts that lead from the parameter to the scalar.
    pub path: SmallVec<[u32; 2]>,
    pub scalar: Scalar,
    /// The parameter's.
    pub location: Location,
}

impl Types {
    /// Saturates.
    pub fn location_count(&self, ty: Type) -> u32 {
        match self.kind(ty) {
            TypeKind::Matrix(matrix) => u32::from(matrix.columns) * self.location_count(matrix.column()),
            TypeKind::Array { element, length: Length::Fixed(count), .. } => {
                count.saturating_mul(self.location_count(element))
            }
            TypeKind::Struct(id) => self[id]
                .members
                .iter()
                .map(|member| self.location_count(member.ty))
                .fold(0, u32::saturating_add),
            _ => self.size(ty).div_ceil(16) as u32,
        }
    }

    /// The scalar or vector that takes the `location`th of those of `ty`, and the parts that lead to it.
    pub fn at_location(&self, mut ty: Type, mut location: u32) -> Option<(Type, SmallVec<[u32; 2]>)> {
        let mut path = SmallVec::new();
        while ty.as_lanes().is_none() {
            let mut parts =
                (0..self.part_count(ty)?).filter_map(|index| Some((index, self.part(ty, index)?.0)));
            let (index, part) = parts.find(|&(_, part)| {
                let rest = location.checked_sub(self.location_count(part));
                location = rest.unwrap_or(location);
                rest.is_none()
            })?;
            path.push(index);
            ty = part;
        }
        (location == 0).then_some((ty, path))
    }
}

impl Module {
    /// The parameters of `entry` that it or a callee interpolates anew.
    pub fn interpolated_inputs(&self, entry: FuncId) -> Vec<usize> {
        let mut found = Vec::new();
        for body in self.callees_first([entry]).into_iter().filter_map(|id| self.functions[id].body.as_ref())
        {
            body.walk(Body::ROOT, &mut |_, inst| {
                if let Some(Op::Interpolate(interpolant, _)) = inst.op() {
                    found.extend(self.input_at(entry, interpolant).map(|input| input.parameter));
                }
            });
        }
        found
    }

    pub fn input_at(&self, entry: FuncId, interpolant: Interpolant) -> Option<InputLane> {
        let function = &self.functions[entry];
        let mut inputs = function.entry.as_ref()?.inputs.iter().zip(&function.params).enumerate();
        inputs.find_map(|(parameter, (&location, &ty))| {
            let (ty, mut path) = self
                .types
                .at_location(ty, u32::from(interpolant.location).checked_sub(location.location)?)?;
            let (scalar, lanes) = ty.as_lanes().filter(|&(_, lanes)| interpolant.lane < lanes)?;
            path.extend((lanes > 1).then_some(interpolant.lane.into()));
            Some(InputLane { parameter, path, scalar, location })
        })
    }
}
