//! Runs the fragment stage on batches of quads: interpolates its inputs, and merges its outputs into the targets.
//!
//! A batch may hold quads of many triangles. They are merged in the order of their primitives.

use kiln_ir::reflect::Invocation;
use kiln_ir::{Builtin, Diagnostic, Interpolation, Location, Output, Planes, Scalar};

use super::primitives::{Primitive, Scene};
use super::raster::{Area, Quad, Triangle};
use super::stage::StageRunner;
use super::stray_nans::StrayNans;
use super::targets::Band;
use super::{Draw, Face};
use crate::Compare;
use crate::program::{Program, Varying};
use crate::state::{Mask, lanes};

pub struct Shader<'m, 'a> {
    pub runner: StageRunner<'m>,
    pub nans: StrayNans,
    draw: &'a Draw<'a>,
    scene: &'a Scene,
    timing: DepthTiming,
    /// Where each input is among the outputs of a vertex. One that the vertex stage lacks is zero.
    sources: Vec<Option<usize>>,
    /// One for each lane of the next batch, helpers included.
    batch: Vec<Fragment<'a>>,
    covered: Mask,
}

/// When the depth test is made.
#[derive(Clone, Copy, PartialEq)]
enum DepthTiming {
    /// Before the stage runs, which then cannot change the depth that is written.
    Early,
    Late,
    /// After the stage; but what would fail need not be shaded, since nothing could tell.
    LateWithCulling,
}

/// A primitive at the centre of one pixel.
struct Fragment<'a> {
    pixel: [u32; 2],
    primitive: &'a Primitive,
    face: Face,
    /// Each vertex's share, over its w.
    shares: [f64; 3],
    w: f64,
    depth: f32,
}

impl DepthTiming {
    fn new(program: &Program, draw: &Draw) -> DepthTiming {
        let writes_depth = program.outputs.iter().any(|output| output.slot == Output::FragDepth);
        // Under any other test, a fragment that fails now would also fail after those that wait in the batch.
        let may_pass_later = draw.depth_test == Compare::NotEqual;
        if program.early_fragment_tests {
            DepthTiming::Early
        } else if writes_depth || may_pass_later || !program.written.is_empty() || program.prints() {
            DepthTiming::Late
        } else {
            DepthTiming::LateWithCulling
        }
    }
}

impl<'m, 'a> Shader<'m, 'a> {
    pub fn new(runner: StageRunner<'m>, draw: &'a Draw<'a>, scene: &'a Scene) -> Self {
        let source = |input: &Varying| {
            let fits = |output: &Varying| {
                output.location() == input.location() && output.regs.len() >= input.regs.len()
            };
            scene.vertices.find(fits).next().map(|(place, _)| place)
        };
        Shader {
            timing: DepthTiming::new(runner.program, draw),
            sources: runner.program.inputs.iter().map(source).collect(),
            runner,
            nans: StrayNans::default(),
            draw,
            scene,
            batch: Vec::new(),
            covered: 0,
        }
    }

    /// Draws the part of these triangles that lies in `area`, which lies in `band`.
    pub fn shade(&mut self, band: &mut Band, area: &Area, triangles: &[u32]) -> Result<(), Diagnostic> {
        for triangle in triangles.iter().map(|&number| &self.scene.triangles[number as usize]) {
            triangle.quads(area, |quad| self.add(band, triangle, quad))?;
        }
        self.flush(band)
    }

    fn add(&mut self, band: &mut Band, triangle: &Triangle, quad: Quad) -> Result<(), Diagnostic> {
        let primitive = &self.scene.primitives[triangle.primitive as usize];
        let fragments =
            [0, 1, 2, 3].map(|corner| Fragment::new(primitive, triangle.face, quad.pixel(corner)));
        let mut coverage = Mask::from(quad.coverage);
        if self.timing != DepthTiming::Late {
            for corner in lanes(coverage) {
                let Fragment { pixel, depth, .. } = fragments[corner];
                if !band.passes_depth_test(self.draw, pixel, depth) {
                    coverage &= !(1 << corner);
                } else if self.timing == DepthTiming::Early {
                    band.write_depth(pixel, depth);
                }
            }
        }
        if coverage != 0 {
            self.covered |= coverage << self.batch.len();
            self.batch.extend(fragments);
        }
        if self.batch.len() == self.runner.width() { self.flush(band) } else { Ok(()) }
    }

    /// Shades the batch, and empties it.
    fn flush(&mut self, band: &mut Band) -> Result<(), Diagnostic> {
        if self.batch.is_empty() {
            return Ok(());
        }
        let batch = &self.batch;
        let vertices = &self.scene.vertices;
        let outputs_at = |slot: Output, index: usize, fragment: &Fragment| {
            let (place, _) = vertices.find(|output| output.slot == slot).nth(index)?;
            Some(fragment.primitive.vertices.map(|number| vertices.outputs(number)[place]))
        };
        self.runner.start(batch.iter().map(Fragment::invocation), |builtin, component, lane| {
            let picked = |slot| outputs_at(slot, 0, &batch[lane]).map_or(0, |values| values[0] as u32);
            match builtin {
                Builtin::Layer => picked(Output::Layer),
                Builtin::ViewportIndex => picked(Output::ViewportIndex),
                _ => batch[lane].builtin(builtin, component),
            }
        });
        self.runner.set_plane_distances(|planes, index, lane| {
            let slot = if planes == Planes::Clip { Output::ClipDistances } else { Output::CullDistances };
            let weights = batch[lane].shares.map(|share| share * batch[lane].w);
            outputs_at(slot, index, &batch[lane]).map_or(0, |values| mix(Scalar::F32, values, weights))
        });
        self.interpolate();
        let kept = self.runner.run(std::mem::take(&mut self.covered))?;
        lanes(kept).for_each(|lane| self.merge(band, lane));
        self.batch.clear();
        Ok(())
    }

    /// With one sample to a pixel, the centroid and the sample are at its centre.
    fn interpolate(&mut self) {
        let (program, vertices) = (self.runner.program, &self.scene.vertices);
        let registers = self.runner.registers();
        for (lane, fragment) in self.batch.iter().enumerate() {
            let outputs = fragment.primitive.vertices.map(|number| vertices.outputs(number));
            let perspective = fragment.shares.map(|share| share * fragment.w);
            let linear =
                [0, 1, 2].map(|vertex| fragment.shares[vertex] * f64::from(fragment.primitive.w[vertex]));
            for (input, &source) in program.inputs.iter().zip(&self.sources) {
                let (Output::Location(slot), Some(source)) = (input.slot, source) else { continue };
                let weights = if slot.interpolation == Interpolation::Linear { linear } else { perspective };
                let is_flat = slot.interpolation == Interpolation::Flat || !input.scalar.is_float();
                for (&reg, place) in input.regs.iter().zip(source..) {
                    let values = outputs.map(|scalars| scalars[place]);
                    registers.set(
                        reg,
                        lane,
                        if is_flat { values[0] } else { mix(input.scalar, values, weights) },
                    );
                }
            }
        }
    }

    /// Tests the fragment that a lane has shaded, and writes it.
    fn merge(&mut self, band: &mut Band, lane: usize) {
        let (outputs, fragment) = (&self.runner.program.outputs, &self.batch[lane]);
        let (registers, pixel) = (&*self.runner.registers(), fragment.pixel);
        let builtin = |slot| {
            let output = outputs.iter().find(|output| output.slot == slot)?;
            Some(registers.get(output.regs[0], lane) as u32)
        };
        if builtin(Output::SampleMask).is_some_and(|mask| mask & 1 == 0) {
            return;
        }
        let is_watched = self.draw.pixel.is_none_or(|watched| watched == pixel);
        if self.timing != DepthTiming::Early {
            let depth =
                builtin(Output::FragDepth).map_or(fragment.depth, |bits| as_depth(f32::from_bits(bits)));
            if !band.passes_depth_test(self.draw, pixel, depth) {
                // A depth that is no number may be why it fails.
                let depths = outputs.iter().filter(|output| is_watched && output.slot == Output::FragDepth);
                return self.nans.check(fragment.invocation(), depths, registers, lane);
            }
            band.write_depth(pixel, depth);
        }
        if is_watched {
            self.nans.check(fragment.invocation(), outputs.iter(), registers, lane);
        }
        for output in outputs {
            // Blending here has no use for a second source.
            let Output::Location(Location { location, blend_source: None | Some(0), .. }) = output.slot
            else {
                continue;
            };
            let is_float = output.scalar.is_float();
            let mut channels = [0, 0, 0, if is_float { 1f32.to_bits() } else { 1 }];
            for (channel, &reg) in channels.iter_mut().zip(&output.regs) {
                let bits = registers.get(reg, lane);
                *channel = if is_float { (output.scalar.decode(bits) as f32).to_bits() } else { bits as u32 };
            }
            band.write_color(self.draw, location, pixel, channels);
        }
    }
}

impl<'a> Fragment<'a> {
    fn new(primitive: &'a Primitive, face: Face, pixel: [u32; 2]) -> Self {
        let [x, y] = pixel.map(|coordinate| f64::from(coordinate) + 0.5);
        let shares =
            primitive.shares.map(|[along_x, along_y, constant]| along_x * x + along_y * y + constant);
        let depth: f64 = shares.iter().zip(primitive.z).map(|(share, z)| share * f64::from(z)).sum();
        let w = shares.iter().sum::<f64>().recip();
        Fragment { pixel, primitive, face, shares, w, depth: as_depth(depth as f32) }
    }

    fn invocation(&self) -> Invocation {
        Invocation::Fragment { x: self.pixel[0], y: self.pixel[1] }
    }

    fn builtin(&self, builtin: Builtin, component: usize) -> u32 {
        let centre = || self.pixel[component] as f32 + 0.5;
        match (builtin, component) {
            (Builtin::FragCoord, 0 | 1) => centre().to_bits(),
            (Builtin::FragCoord, 2) => self.depth.to_bits(),
            (Builtin::FragCoord, _) => (self.w.recip() as f32).to_bits(),
            (Builtin::PointCoord, _) => {
                let square = self.primitive.square;
                ((centre() - square[component]) / square[2]).to_bits()
            }
            (Builtin::FrontFacing, _) => (self.face == Face::Front).into(),
            (Builtin::PrimitiveIndex, _) => self.primitive.index,
            (Builtin::SampleMask, _) => 1,
            (Builtin::SamplePosition, _) => 0.5f32.to_bits(),
            // There is one sample, and one view.
            _ => 0,
        }
    }
}

/// Clamps to the range of depths. A NaN becomes 0.
fn as_depth(depth: f32) -> f32 {
    if depth > 0.0 { depth.min(1.0) } else { 0.0 }
}

/// Interpolates one float. A NaN among the vertices keeps its bits, and so its [tag](crate::nans).
#[inline]
fn mix(scalar: Scalar, values: [u64; 3], weights: [f64; 3]) -> u64 {
    let [first, second, third] = values.map(|bits| scalar.decode(bits));
    // From the differences, so that what all the vertices agree on stays exact.
    let mixed = first + (second - first) * weights[1] + (third - first) * weights[2];
    if !mixed.is_nan() {
        return scalar.encode(mixed);
    }
    if values == [values[0]; 3] {
        return values[0];
    }
    values.into_iter().find(|&bits| scalar.decode(bits).is_nan()).unwrap_or(crate::nans::tagged(scalar, None))
}
