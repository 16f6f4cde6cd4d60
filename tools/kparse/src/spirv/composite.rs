//! Building vectors, matrices, arrays and structs, and taking them apart.

use kiln_ir::{Length, Op, Scalar, Type, TypeKind, Value, Values};
use rspirv::spirv::Op as Opcode;

use super::binary::{Id, Inst};
use super::{Code, damaged};
use kiln_build::{Checked, Result};

/// Marks a lane of a shuffle that nothing needs.
const UNDEFINED_LANE: u32 = u32::MAX;

impl Code<'_, '_, '_> {
    /// The result of `inst`, if it is one of these instructions.
    pub(super) fn composite(&mut self, inst: &Inst) -> Result<Option<Value>> {
        Ok(Some(match inst.op {
            Opcode::Undef => self.zero(inst)?,
            Opcode::CompositeConstruct => self.construct(inst)?,
            Opcode::CompositeConstructReplicateEXT => self.replicate(inst)?,
            Opcode::CompositeExtract => {
                let (mut value, mut ty) = (self.value(inst.word(0)?)?, self.type_id(inst.word(0)?)?);
                for &index in inst.rest(1) {
                    (value, ty) = (self.member(value, ty, index)?, self.reader.field(ty, index)?.ty);
                }
                value
            }
            Opcode::CompositeInsert => {
                let [part, whole] = self.values(inst)?;
                self.insert(whole, inst.ty, inst.rest(2), part)?
            }
            Opcode::VectorExtractDynamic => {
                let (vector, index) = (self.value(inst.word(0)?)?, self.index(inst.word(1)?)?);
                self.extract_dynamic(vector, index)?
            }
            Opcode::VectorInsertDynamic => self.insert_dynamic(inst)?,
            Opcode::VectorShuffle => self.shuffle(inst)?,
            Opcode::CopyLogical => {
                let [value] = self.values(inst)?;
                self.copy_logical(value, self.type_id(inst.word(0)?)?, inst.ty)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn construct(&mut self, inst: &Inst) -> Result<Value> {
        let parts = self.all_values(inst.operands)?;
        self.assemble(inst.ty, parts)
    }

    pub(super) fn replicate(&mut self, inst: &Inst) -> Result<Value> {
        let ([part], ty) = (self.values(inst)?, self.value_type(inst.ty)?);
        self.assemble(
            inst.ty,
            Values::from_elem(part, self.b.module.types.part_count(ty).unwrap_or(1) as usize),
        )
    }

    /// A value of the SPIR-V type `ty`, from its parts in SPIR-V's order.
    pub(super) fn assemble(&mut self, ty: Id, mut parts: Values) -> Result<Value> {
        let whole = self.value_type(ty)?;
        if let TypeKind::CoopMatrix(_) = self.b.module.types.kind(whole) {
            let is_zero = matches!(parts[..], [lane] if self.b.module.is_zero(lane));
            return if is_zero { Ok(self.b.zero(whole)) } else { self.b.make(Op::Splat, whole, &parts) };
        }
        if let Some(fields) =
            self.reader.fields.get(&ty).filter(|fields| fields.len() == parts.len()).cloned()
        {
            for (field, part) in fields.into_iter().zip(parts.clone()) {
                parts[field.index as usize] =
                    if field.is_transposed { self.transpose_all(part)? } else { part };
            }
        }
        match parts[..] {
            [first, ref others @ ..]
                if others.len() + 1 == usize::from(whole.lanes())
                    && others.iter().all(|&other| other == first)
                    && whole.is_vector() =>
            {
                Ok(self.b.spread(first, whole.lanes()))
            }
            _ => self.b.compose(whole, &parts),
        }
    }

    /// One part of a value of the SPIR-V type `ty`.
    pub(super) fn member(&mut self, whole: Value, ty: Id, index: u32) -> Result<Value> {
        let field = self.reader.field(ty, index)?;
        if self.b.module.types.as_coop_matrix(self.b.type_of(whole)).is_some() {
            let index = self.b.u32(index);
            return self.extract_dynamic(whole, index);
        }
        let part = self.b.part(whole, field.index)?;
        if field.is_transposed { self.transpose_all(part) } else { Ok(part) }
    }

    pub(super) fn extract_dynamic(&mut self, whole: Value, index: Value) -> Result<Value> {
        if self.b.module.types.as_coop_matrix(self.b.type_of(whole)).is_some() {
            let index = self.b.reinterpret(index, Type::U32)?;
            return self.b.apply(Op::CoopExtract, &[whole, index]);
        }
        let count = self.b.module.types.part_count(self.b.type_of(whole)).unwrap_or(0);
        match self.b.module.as_bits(index) {
            Some(index) if index < count.into() => self.b.part(whole, index as u32),
            _ => self.b.apply(Op::ExtractDynamic, &[whole, index]),
        }
    }

    /// Transposes a matrix, or each matrix of an array.
    pub(super) fn transpose_all(&mut self, value: Value) -> Result<Value> {
        let ty = self.b.type_of(value);
        let TypeKind::Array { length: length @ Length::Fixed(_), .. } = self.b.module.types.kind(ty) else {
            return self.b.apply(Op::Transpose, &[value]);
        };
        self.check_expansion(ty)?;
        let parts = self
            .b
            .parts(value)
            .into_iter()
            .map(|part| self.transpose_all(part))
            .collect::<Result<Values>>()?;
        let element = self.b.type_of(parts[0]);
        let ty = self.b.module.types.array(element, length);
        self.b.compose(ty, &parts)
    }

    fn insert(&mut self, whole: Value, ty: Id, path: &[u32], part: Value) -> Result<Value> {
        let Some((&index, rest)) = path.split_first() else { return Ok(part) };
        let field = self.reader.field(ty, index)?;
        let mut part = match rest {
            [] => part,
            _ => {
                let old = self.member(whole, ty, index)?;
                self.insert(old, field.ty, rest, part)?
            }
        };
        if field.is_transposed {
            part = self.transpose_all(part)?;
        }
        if self.b.module.types.as_coop_matrix(self.b.type_of(whole)).is_some() {
            let index = self.b.u32(index);
            return self.b.apply(Op::CoopInsert, &[whole, index, part]);
        }
        self.b.apply(Op::Insert(field.index), &[whole, part])
    }

    fn insert_dynamic(&mut self, inst: &Inst) -> Result<Value> {
        let ([vector, lane], index) = (self.values(inst)?, self.index(inst.word(2)?)?);
        let (lanes, index) = (self.b.lanes_of(vector)?.1, self.b.reinterpret(index, Type::U32)?);
        let positions: Values = (0..lanes).map(|position| self.b.u32(position.into())).collect();
        let positions = self.b.compose(Type::vector(Scalar::U32, lanes), &positions)?;
        let (index, lane) = (self.b.spread(index, lanes), self.b.spread(lane, lanes));
        let is_chosen = self.b.apply(Op::Eq, &[positions, index])?;
        self.b.apply(Op::Select, &[is_chosen, lane, vector])
    }

    fn shuffle(&mut self, inst: &Inst) -> Result<Value> {
        let ([first, second], ty) = (self.values(inst)?, self.value_type(inst.ty)?);
        let count = u32::from(self.b.lanes_of(first)?.1);
        let place = |&lane: &u32| match lane {
            UNDEFINED_LANE => (first, 0),
            lane if lane < count => (first, lane),
            lane => (second, lane - count),
        };
        let places: Vec<_> = inst.rest(2).iter().map(place).collect();
        if places.len() != usize::from(ty.lanes()) {
            return Err(damaged("a shuffle has the wrong number of lanes"));
        }
        if places.iter().all(|&(source, lane)| source == places[0].0 && lane < 4) {
            return self.b.pick(places[0].0, &places.iter().map(|&(_, lane)| lane as u8).collect::<Vec<_>>());
        }
        let lanes =
            places.into_iter().map(|(source, lane)| self.b.part(source, lane)).collect::<Result<Values>>()?;
        self.b.compose(ty, &lanes)
    }

    /// Copies between types that differ only in layout.
    fn copy_logical(&mut self, value: Value, from: Id, to: Id) -> Result<Value> {
        let ty = self.value_type(to)?;
        let mut innermost = ty;
        while let TypeKind::Array { element, .. } = self.b.module.types.kind(innermost) {
            innermost = element;
        }
        if from == to || self.b.module.types.as_struct(innermost).is_none() {
            return Ok(value);
        }
        self.check_expansion(ty)?;
        let mut parts = Values::new();
        for index in 0..self.b.module.types.part_count(ty).unwrap_or(0) {
            let part = self.member(value, from, index)?;
            parts.push(self.copy_logical(
                part,
                self.reader.field(from, index)?.ty,
                self.reader.field(to, index)?.ty,
            )?);
        }
        self.assemble(to, parts)
    }

    /// Makes sure that there is room to take a value of `ty` apart.
    fn check_expansion(&self, ty: Type) -> Result<()> {
        let needed = self.b.module.types.leaves(ty).saturating_add(self.b.body.insts.len() as u64);
        if needed > kiln_ir::limits::INSTS as u64 { Err(super::function::too_long()) } else { Ok(()) }
    }
}
