//! How exactly floats are computed: `NoContraction`, the fast-math modes, rounding and `RelaxedPrecision`.
//!
//! The IR has a flag for what may be fused or rearranged, and a mode of the entry point for the rest. So where
//! one instruction asks to keep NaN or to round to even, each entry point of the module gets that mode.

use kiln_ir::{Flags, Id as _, InstId, Mode, Scalar, Type, TypeKind};
use rspirv::spirv::{Decoration, FPFastMathMode, FPRoundingMode, Op as Opcode};

use super::binary::Inst;
use super::masks::Mask;
use super::memory::Item;
use super::{Code, unsupported};
use kiln_build::Result;

/// What a mask of fast-math modes leaves forbidden.
#[derive(Clone, Copy)]
pub struct Strictness {
    pub is_precise: bool,
    /// Infinities, NaN and the sign of zero.
    pub preserves_specials: bool,
}

impl Strictness {
    pub fn of(mask: u32) -> Result<Strictness> {
        use FPFastMathMode as Allowed;
        let algebra = Allowed::ALLOW_RECIP
            | Allowed::ALLOW_CONTRACT
            | Allowed::ALLOW_REASSOC
            | Allowed::ALLOW_TRANSFORM;
        let no_specials = Allowed::NOT_NAN | Allowed::NOT_INF | Allowed::NSZ;
        Mask::FastMath.admit(mask, (algebra | no_specials | Allowed::FAST).bits())?;
        let mask = Allowed::from_bits_retain(mask);
        let lacks = |bits| !mask.contains(bits) && !mask.contains(Allowed::FAST);
        Ok(Strictness { is_precise: lacks(algebra), preserves_specials: lacks(no_specials) })
    }
}

impl Code<'_, '_, '_> {
    /// Gives what `inst` asks for to the ops that were built for it, which start at `first`.
    pub(super) fn apply_precision(&mut self, inst: &Inst, first: usize) -> Result<()> {
        let outline = self.reader.outline;
        if self.precise_floats.is_empty() && !outline.is_decorated(inst.id) {
            return Ok(());
        }
        let fast_math =
            outline.number(inst.id, Decoration::FPFastMathMode).map(Strictness::of).transpose()?;
        let forbids_contraction = outline.has(inst.id, Decoration::NoContraction);
        for id in (first..self.b.body.insts.len()).map(InstId::from_index) {
            let result = self.result_of(id).and_then(|ty| self.float_in(ty));
            let is_precise = match fast_math {
                Some(own) => own.is_precise,
                None => result.is_some_and(|float| self.precise_floats.contains(&float)),
            };
            if is_precise || forbids_contraction {
                self.flag(id, Flags::PRECISE);
            }
            if fast_math.is_some_and(|own| own.preserves_specials) {
                let operands =
                    self.b.body[id].args.iter().filter_map(|&arg| self.float_in(self.b.type_of(arg)));
                let modes: Vec<_> = operands.chain(result).map(Mode::PreserveSpecials).collect();
                self.reader.shared_modes.extend(modes);
            }
        }
        if outline.has(inst.id, Decoration::RelaxedPrecision) {
            self.relax(inst, first);
        }
        outline.number(inst.id, Decoration::FPRoundingMode).map_or(Ok(()), |mode| self.round(inst, mode))
    }

    /// Only the op that gives the result is relaxed: the steps before it may need all their bits.
    fn relax(&mut self, inst: &Inst, first: usize) {
        let Some(&Item::Value(value)) = self.items.get(&inst.id) else { return };
        let Some(def) = value.as_local().and_then(|local| self.b.body[local].def) else { return };
        // An integer that changed its sign on the way would be extended from 16 bits by the wrong one.
        let is_alone = self.b.body.insts.len() == first + 1;
        if def.index() >= first && (is_alone || self.float_in(self.b.type_of(value)).is_some()) {
            self.flag(def, Flags::RELAXED_PRECISION);
        }
    }

    fn round(&mut self, inst: &Inst, mode: u32) -> Result<()> {
        let known = FPRoundingMode::from_u32(mode);
        if known == Some(FPRoundingMode::RTE) && inst.op == Opcode::FConvert {
            let float = self.float_in(self.value_type(inst.ty)?);
            self.reader.shared_modes.extend(float.map(Mode::RoundToEven));
            return Ok(());
        }
        let name = known.map_or(mode.to_string(), |known| format!("`{known:?}`"));
        Err(unsupported(format!("the rounding mode {name} on `Op{:?}`", inst.op)))
    }

    fn flag(&mut self, id: InstId, flags: Flags) {
        if let Some(op) = self.b.body[id].op() {
            let applicable = flags.applicable(op, self.result_of(id));
            self.b.body[id].flags |= applicable;
        }
    }

    fn result_of(&self, id: InstId) -> Option<Type> {
        self.b.body[id].results.first().map(|&result| self.b.body[result].ty)
    }

    fn float_in(&self, ty: Type) -> Option<Scalar> {
        let scalar = match self.b.module.types.kind(ty) {
            TypeKind::CoopMatrix(matrix) => Some(matrix.scalar),
            _ => ty.scalar(),
        };
        scalar.filter(|scalar| scalar.is_float())
    }
}
