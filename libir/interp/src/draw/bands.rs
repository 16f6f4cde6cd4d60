//! Shares the bands of the targets among threads. Nothing that a draw gives depends on how they are shared.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use kiln_ir::Diagnostic;
use kiln_ir::reflect::Invocation;

use super::fragments::Shader;
use super::primitives::Scene;
use super::raster::Area;
use super::stage::{StageRunner, as_kernel};
use super::targets::{BAND_ROWS, Band};
use super::{Draw, Findings, Targets};
use crate::Machine;
use crate::program::Program;
use crate::state::{Borrowed, Kernel};

struct Work<'a> {
    draw: &'a Draw<'a>,
    scene: &'a Scene,
    kernel: &'a [Kernel; 1],
    area: Area,
    /// The bands that nobody has taken, from the top down, each with the triangles that reach it.
    waiting: Mutex<std::vec::IntoIter<(Band<'a>, Vec<u32>)>>,
    done: AtomicUsize,
    count: usize,
}

/// A fault, with the row at which its band ends.
type Fault = (u32, Diagnostic);

/// Clears the targets, and runs the fragment stage on `scene`.
pub fn shade(
    machine: &mut Machine,
    draw: &Draw,
    program: &Arc<Program>,
    scene: &Scene,
    targets: &mut Targets,
    findings: &mut Findings,
) -> Result<(), Diagnostic> {
    let area = match draw.pixel.filter(|_| draw.shades_only_pixel) {
        Some([x, y]) => Area { columns: x..x + 1, rows: y..y + 1 },
        None => Area { columns: 0..scene.size[0], rows: 0..scene.size[1] },
    };
    let bands = bin(scene, targets.bands(), &area);
    let (kernel, count) = (&as_kernel(machine, program)?, bands.len());
    let work =
        Work { draw, scene, kernel, area, waiting: Mutex::new(bands.into_iter()), done: 0.into(), count };

    // Writes have an order, and so have the lines that fit and the tags of NaNs. One pixel's lines are all in one band.
    let is_ordered =
        !program.written.is_empty() || program.tracks_nans || program.prints() && draw.pixel.is_none();
    let threads =
        if is_ordered { 1 } else { std::thread::available_parallelism().map_or(1, usize::from).min(count) };
    if threads <= 1 {
        return work.take_bands(Borrowed::Exclusive(machine), findings).map_err(|(_, fault)| fault);
    }
    work.share(machine, threads, findings)
}

/// The bands that `area` reaches, each with its triangles.
fn bin<'a>(scene: &Scene, bands: Vec<Band<'a>>, area: &Area) -> Vec<(Band<'a>, Vec<u32>)> {
    let mut bins: Vec<_> = bands.into_iter().map(|band| (band, Vec::new())).collect();
    for (triangle, number) in scene.triangles.iter().zip(0..) {
        let rows = triangle.rows(area.rows.clone());
        if !rows.is_empty() {
            for band in rows.start / BAND_ROWS..rows.end.div_ceil(BAND_ROWS) {
                bins[band as usize].1.push(number);
            }
        }
    }
    bins.retain(|(band, _)| band.rows.start < area.rows.end && area.rows.start < band.rows.end);
    bins
}

impl<'a> Work<'a> {
    fn share(&self, machine: &Machine, threads: usize, findings: &mut Findings) -> Result<(), Diagnostic> {
        let take_bands = || {
            let mut own = Findings::default();
            let fault = self.take_bands(Borrowed::Shared(machine), &mut own).err();
            (own, fault)
        };
        let results = std::thread::scope(|scope| {
            // If the host has no thread to give, this one does the work.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, take_bands).ok();
            let others: Vec<_> = (1..threads).filter_map(spawn).collect();
            let mut results = vec![take_bands()];
            for other in others {
                results.push(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        });
        // Bands are taken in order, so all above a fault are done. Those below it may or may not be.
        let first_fault = results.iter().filter_map(|(_, fault)| fault.clone()).min_by_key(|&(end, _)| end);
        let is_below_fault = |y: u32| first_fault.as_ref().is_some_and(|&(end, _)| y >= end);
        for (mut own, _) in results {
            findings.in_fragments.merge(own.in_fragments);
            let first = own.printed.lines.first().and_then(|line| line.invocation);
            if !matches!(first, Some(Invocation::Fragment { y, .. }) if is_below_fault(y)) {
                findings.printed.lines.append(&mut own.printed.lines);
                findings.printed.dropped += own.printed.dropped;
                findings.printed.dropped_asserts += own.printed.dropped_asserts;
            }
        }
        first_fault.map_or(Ok(()), |(_, fault)| Err(fault))
    }

    /// Shades bands until none is left. A fault leaves none.
    fn take_bands(&self, machine: Borrowed, findings: &mut Findings) -> Result<(), Fault> {
        let mut shader = Shader::new(StageRunner::new(machine, self.kernel), self.draw, self.scene);
        shader.runner.swap_findings(findings);
        let shaded = std::iter::from_fn(|| self.waiting().next()).try_for_each(|(mut band, triangles)| {
            let rows = band.rows.start.max(self.area.rows.start)..band.rows.end.min(self.area.rows.end);
            band.clear(self.draw);
            let area = Area { rows, ..self.area.clone() };
            shader.shade(&mut band, &area, &triangles).map_err(|fault| (band.rows.end, fault))?;
            (self.draw.progress)(self.done.fetch_add(1, Ordering::Relaxed) + 1, self.count);
            Ok(())
        });
        if shaded.is_err() {
            *self.waiting() = Default::default();
        }
        shader.runner.swap_findings(findings);
        findings.in_fragments = shader.nans;
        shaded
    }

    fn waiting(&self) -> std::sync::MutexGuard<'_, std::vec::IntoIter<(Band<'a>, Vec<u32>)>> {
        self.waiting.lock().expect("nothing panics with the lock")
    }
}
