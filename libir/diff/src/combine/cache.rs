//! Sums in workgroup memory what all workgroups add to the same few places, such as the gradient of a parameter.
//!
//! A device takes the atomics on one cache line one at a time. So each workgroup adds its sums once, when it ends. Of
//! an array, the first elements are cached.

use kiln_ir::{
    Barrier, Body, Builder, Builtin, Exit, FuncId, Global, GlobalId, Length, Module, Op, Scalar, Space, Type,
    Value,
};
use kiln_passes::lower::extent_value;
use kiln_passes::runtime::words::when;

use super::row::{Addition, Part, Row, add_unless_zero, index, place};
use crate::tangent;

/// The room that one array gets, that all caches get, and that every device has.
const BYTES_OF_ONE: u64 = 1 << 10;
const BYTES_OF_ALL: u64 = 4 << 10;
const PORTABLE_BYTES: u64 = 16 << 10;
/// A workgroup of no more invocations is one subgroup on most devices.
const ONE_SUBGROUP: u32 = 32;

pub(super) struct Caches {
    free_bytes: u64,
    arrays: Vec<ArrayCache>,
    /// The places without a variable index, each of which has an element of this array.
    pool: Option<GlobalId>,
    pooled: Vec<Addition>,
}

struct ArrayCache {
    /// The path of the array.
    of: Addition,
    global: GlobalId,
    length: u32,
}

/// Builds additions, each of which has its position in the row.
type Add<'a> = &'a mut dyn FnMut(&mut Builder, &[(usize, Addition)]);

impl Caches {
    pub fn new(module: &Module, func: FuncId) -> Caches {
        let function = &module.functions[func];
        let size =
            function.entry.as_ref().map(|entry| entry.workgroup_size.map(|side| module.default_extent(side)));
        let mut returns = 0;
        function.body.iter().for_each(|body| {
            body.walk_regions(Body::ROOT, &mut |_, region| {
                returns += usize::from(matches!(region.exit, Exit::Return(_)))
            });
        });
        let ends_together = returns == 1
            && function.body.as_ref().is_some_and(|it| matches!(it[Body::ROOT].exit, Exit::Return(_)));
        let used = module.globals_used_by(func).into_iter().map(|id| &module.globals[id]);
        let taken: u64 =
            used.filter(|it| it.space == Space::Workgroup).map(|it| module.types.size(it.ty)).sum();
        let is_worth_it =
            ends_together && size.is_some_and(|size| size.iter().product::<u32>() > ONE_SUBGROUP);
        let free_bytes = if is_worth_it { BYTES_OF_ALL.min(PORTABLE_BYTES.saturating_sub(taken)) } else { 0 };
        Caches { free_bytes, arrays: Vec::new(), pool: None, pooled: Vec::new() }
    }

    /// Has `add` build the additions of `row`, to a cache where there is one.
    pub fn add(&mut self, b: &mut Builder, row: &Row, bases: &[Value], add: Add) {
        let (mut certain, mut cached, mut uncached) = (Vec::new(), Vec::new(), Vec::new());
        let mut are_cached = b.bool(true);
        for (position, addition) in row.additions.iter().enumerate() {
            let is_wanted = row.is_everyones
                && !row.is_read
                && row.scalar(b) == Type::F32
                && b.module.globals[addition.root].space.is_buffer();
            let variable =
                addition.parts.iter().position(|part| matches!(part, Part::Element { base: Some(_), .. }));
            match variable {
                None if is_wanted => {
                    certain.push((position, self.pool(b.module, addition).unwrap_or(addition.clone())))
                }
                Some(depth)
                    if is_wanted && let Some((root, length)) = self.array(b.module, addition, depth) =>
                {
                    let Part::Element { base, offset } = addition.parts[depth] else {
                        unreachable!("it is an element")
                    };
                    let index = index(b, bases, base, offset);
                    let is_cached = b.with_number(Op::Lt, index, length.into());
                    are_cached = b.op(Op::And, &[are_cached, is_cached]);
                    cached.push((
                        position,
                        Addition { root, parts: addition.parts[depth..].to_vec(), ..*addition },
                    ));
                    uncached.push((position, addition.clone()));
                }
                _ => certain.push((position, addition.clone())),
            }
        }
        add(b, &certain);
        if !cached.is_empty() {
            let [cached, uncached] = [cached, uncached].map(|additions| {
                b.region(|b| {
                    add(b, &additions);
                    Exit::DONE
                })
            });
            b.push_if(are_cached, cached, uncached);
        }
    }

    /// Builds the end of the kernel.
    pub fn flush(&self, b: &mut Builder) {
        if self.arrays.is_empty() && self.pool.is_none() {
            return;
        }
        b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
        let own = b.builtin(Builtin::LocalInvocationIndex);
        let mut invocations = b.u32(1);
        for side in b.module.functions[b.func].entry.as_ref().expect("a kernel").workgroup_size {
            let side = extent_value(b, side);
            invocations = b.op(Op::Mul, &[invocations, side]);
        }
        for cache in &self.arrays {
            let (array, length) = (place(b, &cache.of, &[], &|_, _| None), b.u32(cache.length));
            b.for_range(own, length, invocations, |b, element| {
                let places = [cache.global.into(), array].map(|array| b.index(array, element));
                tangent::for_each_leaf(b, places, &mut |b, places| {
                    for lane in 0..b.pointee(places[0]).lanes() {
                        let [held, place] = places.map(|it| {
                            if b.pointee(it).is_vector() { b.part_pointer(it, lane.into()) } else { it }
                        });
                        move_sum(b, held, place);
                    }
                });
            });
        }
        let (Some(pool), is_first) = (self.pool, b.with_number(Op::Eq, own, 0.0)) else { return };
        when(b, is_first, |b| {
            for (slot, addition) in (0..).zip(&self.pooled) {
                let (held, place) =
                    (b.part_pointer(pool.into(), slot), place(b, addition, &[], &|_, _| None));
                move_sum(b, held, place);
            }
        });
    }

    fn pool(&mut self, module: &mut Module, addition: &Addition) -> Option<Addition> {
        let is_same = |other: &Addition| other.root == addition.root && other.parts == addition.parts;
        let slot = self.pooled.iter().position(is_same).unwrap_or(self.pooled.len());
        if slot == self.pooled.len() {
            self.free_bytes = self.free_bytes.checked_sub(Scalar::F32.bytes().into())?;
            self.pooled.push(addition.clone());
            let pool = cache_global(module, "gradient_sums", Type::F32, self.pooled.len() as u32);
            match self.pool {
                Some(id) => module.globals[id] = pool,
                None => self.pool = Some(module.globals.push(pool)),
            }
        }
        Some(Addition {
            root: self.pool?,
            parts: vec![Part::Element { base: None, offset: slot as u32 }],
            ..*addition
        })
    }

    /// The cache of the array that `addition` indexes at `depth`, and its length.
    fn array(&mut self, module: &mut Module, addition: &Addition, depth: usize) -> Option<(GlobalId, u32)> {
        let parts = &addition.parts[..depth];
        if let Some(cache) =
            self.arrays.iter().find(|cache| cache.of.root == addition.root && cache.of.parts == parts)
        {
            return Some((cache.global, cache.length));
        }
        let types = &module.types;
        let array = parts.iter().try_fold(module.globals[addition.root].ty, |ty, part| match *part {
            Part::Member(member) => types.part(ty, member).map(|(ty, _)| ty),
            Part::Element { .. } => types.element(ty).map(|(ty, _)| ty),
        })?;
        let element = types.plain(types.element(array)?.0);
        let is_plain = types.is_data(element) && types.contents(element).scalars().all(|it| it.bytes() == 4);
        let stride = u64::from(types.natural_stride(element)).max(1);
        let length = (BYTES_OF_ONE.min(self.free_bytes) / stride)
            .min(types.part_count(array).unwrap_or(u32::MAX).into());
        if !is_plain || length == 0 {
            return None;
        }
        self.free_bytes -= length * stride;
        let name = format!("{}_sums", module.globals[addition.root].name);
        let global = cache_global(module, &name, element, length as u32);
        let (global, of) = (module.globals.push(global), Addition { parts: parts.to_vec(), ..*addition });
        self.arrays.push(ArrayCache { of, global, length: length as u32 });
        Some((global, length as u32))
    }
}

fn cache_global(module: &mut Module, name: &str, element: Type, length: u32) -> Global {
    let ty = module.types.array(element, Length::Fixed(length));
    Global { init: Some(module.const_zero(ty).into()), ..Global::new(name, Space::Workgroup, ty) }
}

fn move_sum(b: &mut Builder, held: Value, place: Value) {
    let sum = b.load(held);
    add_unless_zero(b, sum, |_| place);
}
