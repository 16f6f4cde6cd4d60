//! One draw call, by the rules that Vulkan and WebGPU share: y points up, depth runs from 0 to 1, the front is
//! counter-clockwise, and a flat varying is the first vertex's.
//!
//! `vertices` shades every vertex. `primitives` joins them, has `clip` cut them to size, and leaves triangles for
//! `raster`. Threads then take the targets a band of rows at a time (`bands`), and in each `fragments` shades the
//! triangles' quads in order. Both stages run in batches (`stage`).

mod bands;
mod clip;
mod fragments;
mod primitives;
mod raster;
mod stage;
mod stray_nans;
mod targets;
mod vertices;

use std::sync::Arc;

use kiln_ir::codes::*;
use kiln_ir::reflect::Printed;
use kiln_ir::{Diagnostic, FuncId, Stage};

use crate::nans::Origins;
use crate::program::Program;
use crate::{Compare, Image, Machine};
use primitives::Scene;
use stray_nans::StrayNans;

/// What to draw, and how.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub vertex_entry: FuncId,
    pub fragment_entry: FuncId,
    /// One for each location that the vertex stage reads, with data for every vertex that is drawn.
    pub attributes: &'a [Attribute<'a>],
    pub indices: Option<&'a [u32]>,
    /// Or indices.
    pub vertices: u32,
    pub instances: u32,
    pub topology: Topology,
    /// The triangles to drop.
    pub cull: Option<Face>,
    pub depth_test: Compare,
    /// Whether float targets blend by the fragment's alpha.
    pub blend: bool,
    pub clear_color: [f32; 4],
    pub clear_depth: f32,
    /// The column and the row of the only pixel that prints, and whose NaNs are reported.
    pub pixel: Option<[u32; 2]>,
    /// Whether to shade only that pixel, which leaves the rest of the targets unspecified.
    pub shades_only_pixel: bool,
    /// Is told, from any thread, how many parts of the picture are done, and of how many.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

/// The scalar or the vector at one location of the vertex stage.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub location: u32,
    /// From the first value on.
    pub bytes: &'a [u8],
    pub stride: u32,
    pub per_instance: bool,
}

/// What the vertices make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    Points,
    Lines,
    LineStrip,
    Triangles,
    TriangleStrip,
}

/// The side of a triangle that shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Face {
    Front,
    Back,
}

/// What a draw clears and fills. All have one size, one level and one sample.
pub struct Targets<'a> {
    /// By location.
    pub colors: &'a mut [Option<Image>],
    pub depth: &'a mut Image,
}

/// What a draw has to tell.
#[derive(Debug, Default)]
pub struct Drawn {
    pub printed: Printed,
    /// For each stage, of the first NaN that reached an output.
    pub warnings: Vec<Diagnostic>,
    /// What stopped it early.
    pub fault: Option<Diagnostic>,
}

/// The code of the vertex stage, then of the fragment stage.
type Programs = [Arc<Program>; 2];

/// What one run of the pipeline finds, besides the picture.
#[derive(Default)]
struct Findings {
    printed: Printed,
    in_vertices: StrayNans,
    in_fragments: StrayNans,
    /// Empty unless the programs track NaNs.
    origins: Origins,
}

impl Machine {
    /// Clears `targets` and draws into them. Races are not looked for.
    pub fn draw(&mut self, draw: &Draw, targets: Targets) -> Drawn {
        let mut findings = Findings::default();
        let warnings = self.draw_and_explain(draw, targets, &mut findings);
        let mut printed = findings.printed;
        printed.lines.sort_by_key(|line| (line.invocation.is_none(), line.invocation));
        match warnings {
            Ok(warnings) => Drawn { printed, warnings, fault: None },
            Err(fault) => Drawn { printed, warnings: Vec::new(), fault: Some(fault) },
        }
    }

    fn draw_and_explain(
        &mut self,
        draw: &Draw,
        mut targets: Targets,
        findings: &mut Findings,
    ) -> Result<Vec<Diagnostic>, Diagnostic> {
        let programs = [
            self.program(draw.vertex_entry, Stage::Vertex)?,
            self.program(draw.fragment_entry, Stage::Fragment)?,
        ];
        let before = stray_nans::Snapshot::new(self, &programs);
        self.run_pipeline(draw, &programs, &mut targets, findings)?;
        Ok(stray_nans::explain(self, draw, &programs, &targets, before, findings))
    }

    fn run_pipeline(
        &mut self,
        draw: &Draw,
        [vertex, fragment]: &Programs,
        targets: &mut Targets,
        findings: &mut Findings,
    ) -> Result<(), Diagnostic> {
        let [width, height, _] = targets.depth.size;
        let vertices = vertices::shade(self, draw, vertex, findings)?;
        let scene = Scene::new(draw, vertices, [width, height])?;
        bands::shade(self, draw, fragment, &scene, targets, findings)
    }
}

/// The most memory that the vertices of a draw may take, and the most that its primitives may.
const MOST_BYTES: u64 = 2 << 30;

fn too_large(draw: &Draw, what: &str) -> Diagnostic {
    let message = format!("{} x {} vertices are too many for the interpreter", draw.instances, draw.vertices);
    Diagnostic::error(E0881, message).note(format!("it would need more than 2 GiB for {what}"))
}
