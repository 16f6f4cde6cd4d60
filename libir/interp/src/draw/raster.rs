//! Which pixels a triangle covers: those whose centres lie inside it, or on a top or a left edge.
//!
//! Corners snap to 1/256 of a pixel, and the rest is exact, so triangles that share an edge share no pixel and leave none.

use std::ops::Range;

use super::Face;

const SUBPIXELS: i64 = 256;
/// How far from the origin a corner may lie, in pixels, so that no product overflows.
const REACH: f64 = (1 << 20) as f64;

/// The nearest length that is a whole number of subpixels.
pub fn snap(pixels: f64) -> f64 {
    (pixels * SUBPIXELS as f64).round_ties_even() / SUBPIXELS as f64
}

pub struct Triangle {
    /// In subpixels from the top left, and clockwise.
    corners: [[i32; 2]; 3],
    pub face: Face,
    pub primitive: u32,
}

/// Two by two pixels, from an even column and row on.
#[derive(Clone, Copy)]
pub struct Quad {
    pub x: u32,
    pub y: u32,
    /// A bit for each of top left, top right, bottom left and bottom right.
    pub coverage: u8,
}

/// A rectangle of pixels.
#[derive(Clone)]
pub struct Area {
    pub columns: Range<u32>,
    pub rows: Range<u32>,
}

impl Quad {
    /// The column and the row of one of its four pixels.
    pub fn pixel(self, corner: usize) -> [u32; 2] {
        [self.x + (corner & 1) as u32, self.y + (corner >> 1) as u32]
    }
}

impl Triangle {
    /// `None` if it has no area once it is snapped.
    pub fn new(points: [[f64; 2]; 3], primitive: u32) -> Option<Triangle> {
        // No picture is this large. Only a clipped corner that rounding has thrown off lies further out.
        let subpixels = |pixels: f64| (snap(pixels.clamp(-REACH, REACH)) * SUBPIXELS as f64) as i32;
        let [a, b, c] = points.map(|point| point.map(subpixels));
        let [ab, ac] = [b, c].map(|end| [0, 1].map(|axis| i64::from(end[axis] - a[axis])));
        match (ab[0] * ac[1] - ab[1] * ac[0]).signum() {
            0 => None,
            1 => Some(Triangle { corners: [a, b, c], face: Face::Back, primitive }),
            _ => Some(Triangle { corners: [a, c, b], face: Face::Front, primitive }),
        }
    }

    pub fn facing_front(self) -> Triangle {
        Triangle { face: Face::Front, ..self }
    }

    /// The rows among `rows` in which it may cover a pixel.
    pub fn rows(&self, rows: Range<u32>) -> Range<u32> {
        let [a, b, c] = self.corners.map(|[_, y]| i64::from(y));
        // The first row whose centre is not above `y`.
        let row_from =
            |y: i64| (y + SUBPIXELS / 2 - 1).div_euclid(SUBPIXELS).clamp(rows.start.into(), rows.end.into());
        row_from(a.min(b).min(c)) as u32..row_from(a.max(b).max(c)) as u32
    }

    /// Visits the quads in which it covers a pixel of `area`, column by column, so that neighbours come together.
    pub fn quads<E>(&self, area: &Area, mut visit: impl FnMut(Quad) -> Result<(), E>) -> Result<(), E> {
        let rows = self.rows(area.rows.clone());
        let top = rows.start & !1;
        let span = |row| if rows.contains(&row) { self.columns(row, area.columns.clone()) } else { 0..0 };
        let spans: smallvec::SmallVec<[_; 16]> = (top..rows.end.next_multiple_of(2)).map(span).collect();
        let filled = spans.iter().filter(|span| !span.is_empty());
        let Some(left) = filled.clone().map(|span| span.start).min() else { return Ok(()) };
        let right = filled.map(|span| span.end).fold(left, u32::max);
        for x in (left & !1..right).step_by(2) {
            for (pair, y) in spans.chunks(2).zip((top..).step_by(2)) {
                let covers = |corner: usize| pair[corner >> 1].contains(&(x + (corner & 1) as u32));
                let coverage =
                    (0..4).fold(0, |coverage, corner| coverage | u8::from(covers(corner)) << corner);
                if coverage != 0 {
                    visit(Quad { x, y, coverage })?;
                }
            }
        }
        Ok(())
    }

    /// The pixels among `columns` that it covers in one of its [`rows`](Self::rows).
    fn columns(&self, row: u32, columns: Range<u32>) -> Range<u32> {
        let (mut start, mut end) = (i64::from(columns.start), i64::from(columns.end));
        let centre = i64::from(row) * SUBPIXELS + SUBPIXELS / 2;
        for at in 0..3 {
            let [[x0, y0], [x1, y1]] = [at, (at + 1) % 3].map(|corner| self.corners[corner].map(i64::from));
            let (dx, dy) = (x1 - x0, y1 - y0);
            // Column x is on the inner side of the edge where this exceeds `x * step`.
            let at_zero = dx * (centre - y0) - dy * (SUBPIXELS / 2 - x0);
            let step = dy * SUBPIXELS;
            match dy.signum() {
                // A left edge, which has the centres that lie on it.
                -1 => start = start.max(-at_zero.div_euclid(-step)),
                1 => end = end.min((at_zero - 1).div_euclid(step) + 1),
                // Its rows end at a level edge.
                _ => {}
            }
        }
        if start < end { start as u32..end as u32 } else { 0..0 }
    }
}
