//! A draw on the interpreter.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use kiln_interp::{Attribute, Compare, Draw, Drawn, Face, Targets};
use kiln_ir::{FuncId, Module};
use kiln_passes::optimize::{self, run_passes};

use crate::driver::Pass;
use crate::job::{Cull, Job, Topology};

/// How long a draw takes before it shows its progress.
const PATIENCE: Duration = Duration::from_millis(500);

/// Does what a back end would for `--flip-y`, and moves variables to registers, where the interpreter is many times
/// faster. Unlike the optimiser's levels, these passes drop no access that may be at fault, and change no arithmetic.
pub fn prepare_to_draw(module: &mut Module, options: &kiln::Options) {
    use optimize::Pass::*;
    if options.target.flip_y {
        kiln_passes::lower::flip_y(module);
    }
    run_passes(module, &[SplitAggregates, PromoteVariables, InlineCalls]);
    // The originals of what was inlined would keep private globals in memory.
    let roots: Vec<FuncId> = module.roots().collect();
    optimize::keep_reachable_functions(module, roots);
    run_passes(module, &[LocalizeGlobals, SplitAggregates, PromoteVariables]);
}

/// Draws `pass` with the vertex and the fragment entry. A long draw has a progress bar, if stderr is a terminal.
pub fn draw(machine: &mut kiln_interp::Machine, entries: [FuncId; 2], pass: &mut Pass, job: &Job) -> Drawn {
    let mut attributes = Vec::new();
    for stream in &pass.streams {
        attributes.extend(stream.attributes.iter().map(|attribute| Attribute {
            location: attribute.location,
            bytes: stream.bytes.get(attribute.offset as usize..).unwrap_or_default(),
            stride: stream.stride,
            per_instance: stream.per_instance,
        }));
    }
    let (start, bar) = (Instant::now(), OnceLock::new());
    let progress = |done: usize, count: usize| {
        if start.elapsed() > PATIENCE {
            bar.get_or_init(|| progress_bar(count)).set_position(done as u64);
        }
    };
    let state = pass.state;
    let draw = Draw {
        vertex_entry: entries[0],
        fragment_entry: entries[1],
        attributes: &attributes,
        indices: pass.indices.as_deref(),
        vertices: pass.vertices,
        instances: pass.instances,
        topology: match state.topology {
            Topology::Points => kiln_interp::Topology::Points,
            Topology::Lines => kiln_interp::Topology::Lines,
            Topology::LineStrip => kiln_interp::Topology::LineStrip,
            Topology::Triangles => kiln_interp::Topology::Triangles,
            Topology::TriangleStrip => kiln_interp::Topology::TriangleStrip,
        },
        cull: match state.cull {
            Cull::None => None,
            Cull::Front => Some(Face::Front),
            Cull::Back => Some(Face::Back),
        },
        depth_test: state.depth_test.unwrap_or(Compare::Always),
        blend: state.blend,
        clear_color: state.clear,
        clear_depth: state.clear_depth(),
        pixel: job.draw.as_ref().and_then(|draw| draw.pixel),
        shades_only_pixel: job.results.is_empty() && job.timing.is_none(),
        progress: &progress,
    };
    let drawn = machine.draw(&draw, Targets { colors: &mut pass.colors, depth: &mut pass.depth });
    if let Some(bar) = bar.get() {
        bar.finish_and_clear();
    }
    drawn
}

fn progress_bar(count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("drawing {wide_bar} {percent:>3}%").expect("a valid template");
    ProgressBar::new(count as u64).with_style(style)
}
