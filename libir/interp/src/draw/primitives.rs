//! Joins vertices into points, lines and triangles, and turns what shows of each into triangles on the screen.
//!
//! Those only say which pixels are covered. Values are interpolated over the whole primitive, as it was before
//! clipping, so a vertex behind the eye is no special case.

use kiln_ir::{Diagnostic, Output};

use super::clip::{Corner, Polygon, clip_line, clip_polygon};
use super::raster::{Triangle, snap};
use super::vertices::{Vertices, as_float};
use super::{Draw, Face, MOST_BYTES, Topology, too_large};
use crate::program::Varying;

/// In pixels.
const WIDEST_POINT: f64 = 65536.0;

/// All that the rasteriser is given.
pub struct Scene {
    pub vertices: Vertices,
    pub primitives: Vec<Primitive>,
    /// In the order of their primitives.
    pub triangles: Vec<Triangle>,
    pub size: [u32; 2],
    places: Places,
}

pub struct Primitive {
    /// The provoking vertex is the first. A point or a line repeats its last.
    pub vertices: [u32; 3],
    /// Its number in its instance.
    pub index: u32,
    /// Each vertex's share in a point of the screen, over the vertex's w. Unlike the share, that is linear.
    pub shares: [Plane; 3],
    /// Of each vertex, in clip space.
    pub z: [f32; 3],
    pub w: [f32; 3],
    /// For a point, its left and top edges and its width.
    pub square: [f32; 3],
}

/// The coefficients of x, y and 1 in a function of the screen.
pub type Plane = [f64; 3];

/// Where the built-in outputs are among the scalars of a vertex.
struct Places {
    position: Option<usize>,
    point_size: Option<usize>,
    clip_distances: Vec<usize>,
    cull_distances: Vec<usize>,
}

impl Places {
    fn new(vertices: &Vertices) -> Places {
        let all = |slot| vertices.find(move |output| output.slot == slot).map(|(place, _)| place);
        let is_position = |output: &Varying| matches!(output.slot, Output::Position { .. });
        Places {
            position: vertices.find(is_position).map(|(place, _)| place).next(),
            point_size: all(Output::PointSize).next(),
            clip_distances: all(Output::ClipDistances).collect(),
            cull_distances: all(Output::CullDistances).collect(),
        }
    }
}

impl Topology {
    /// How many primitives so many vertices make.
    fn count(self, vertices: u32) -> u32 {
        match self {
            Topology::Points => vertices,
            Topology::Lines => vertices / 2,
            Topology::LineStrip => vertices.saturating_sub(1),
            Topology::Triangles => vertices / 3,
            Topology::TriangleStrip => vertices.saturating_sub(2),
        }
    }

    /// The positions in the draw of a primitive's vertices.
    fn positions(self, index: u32) -> [u32; 3] {
        match self {
            Topology::Points => [index; 3],
            Topology::Lines => [0, 1, 1].map(|further| 2 * index + further),
            Topology::LineStrip => [index, index + 1, index + 1],
            Topology::Triangles => [0, 1, 2].map(|further| 3 * index + further),
            // Every other one is turned over, so that all face one way.
            Topology::TriangleStrip => [index, index + 1 + index % 2, index + 2 - index % 2],
        }
    }
}

impl Scene {
    pub fn new(draw: &Draw, vertices: Vertices, size: [u32; 2]) -> Result<Scene, Diagnostic> {
        let places = Places::new(&vertices);
        let mut scene = Scene { vertices, primitives: Vec::new(), triangles: Vec::new(), size, places };
        let count = draw.topology.count(draw.vertices);
        for instance in 0..if count > 0 { draw.instances } else { 0 } {
            for index in 0..count {
                let positions = draw.topology.positions(index);
                scene.add(
                    draw,
                    index,
                    positions.map(|position| scene.vertices.number(draw, instance, position)),
                );
                if (size_of_val(&scene.primitives[..]) + size_of_val(&scene.triangles[..])) as u64
                    > MOST_BYTES
                {
                    return Err(too_large(draw, "their primitives"));
                }
            }
        }
        Ok(scene)
    }

    fn add(&mut self, draw: &Draw, index: u32, vertices: [u32; 3]) {
        let Some(corners) = self.corners(vertices) else { return };
        let [z, w] = [2, 3].map(|axis| corners.each_ref().map(|corner| corner.position[axis] as f32));
        let mut primitive =
            Primitive { vertices, index, shares: [[0.0; 3]; 3], z, w, square: [0.0, 0.0, 1.0] };
        let before = self.triangles.len();
        match (draw.topology, corners) {
            (Topology::Points, [corner, ..]) => self.add_point(&mut primitive, corner),
            (Topology::Lines | Topology::LineStrip, [from, to, _]) => {
                self.add_line(&mut primitive, [from, to])
            }
            (_, corners) => self.add_triangle(&mut primitive, corners, draw.cull),
        }
        if self.triangles.len() > before {
            self.primitives.push(primitive);
        }
    }

    /// `None` for a primitive that is nowhere, or that its cull distances drop.
    fn corners(&self, vertices: [u32; 3]) -> Option<[Corner; 3]> {
        let (places, outputs) = (&self.places, vertices.map(|number| self.vertices.outputs(number)));
        let is_culled = |&place: &usize| outputs.iter().all(|scalars| as_float(scalars[place]) < 0.0);
        let position = places.position.filter(|_| !places.cull_distances.iter().any(is_culled))?;
        let corners = [0, 1, 2].map(|own| Corner {
            position: std::array::from_fn(|axis| as_float(outputs[own][position + axis])),
            weights: std::array::from_fn(|vertex| f64::from(vertex == own)),
            clip_distances: places
                .clip_distances
                .iter()
                .map(|&place| as_float(outputs[own][place]))
                .collect(),
        });
        corners.iter().flat_map(|corner| corner.position).all(f64::is_finite).then_some(corners)
    }

    /// A square around the vertex.
    fn add_point(&mut self, primitive: &mut Primitive, corner: Corner) {
        let Some([x, y]) = self.project(&corner).filter(|_| corner.is_visible()) else { return };
        let outputs = self.vertices.outputs(primitive.vertices[0]);
        let width = self.places.point_size.map_or(1.0, |place| as_float(outputs[place]));
        let width = if width > 1.0 { width.min(WIDEST_POINT) } else { 1.0 };
        let [left, top] = [x, y].map(|centre| centre - width / 2.0);
        primitive.shares[0][2] = 1.0 / corner.position[3];
        primitive.square = [left, top, width].map(|length| length as f32);
        let [right, bottom] = [left + width, top + width];
        let [left, right] = [left, right].map(|x| x.clamp(0.0, self.size[0].into()));
        let [top, bottom] = [top, bottom].map(|y| y.clamp(0.0, self.size[1].into()));
        let square = [[left, top], [left, bottom], [right, bottom], [right, top]];
        self.add_rectangle(square);
    }

    /// A rectangle one pixel wide, as Vulkan's strict lines are. Values change only along it.
    fn add_line(&mut self, primitive: &mut Primitive, ends: [Corner; 2]) {
        let Some(ends) = clip_line(ends) else { return };
        let [Some([x0, y0]), Some([x1, y1])] = ends.each_ref().map(|end| self.project(end)) else { return };
        let (dx, dy) = (x1 - x0, y1 - y0);
        let square = dx * dx + dy * dy;
        if square == 0.0 {
            return;
        }
        let along = [dx, dy, -(dx * x0 + dy * y0)].map(|coefficient| coefficient / square);
        for (vertex, share) in primitive.shares.iter_mut().enumerate() {
            let [first, last] = ends.each_ref().map(|end| end.weights[vertex] / end.position[3]);
            *share = along.map(|coefficient| coefficient * (last - first));
            share[2] += first;
        }
        // The ends and the width snap apart, so that the sides stay parallel to the line.
        let [nx, ny] = [-dy, dx].map(|length| snap(0.5 * length / square.sqrt()));
        let [x0, y0, x1, y1] = [x0, y0, x1, y1].map(snap);
        self.add_rectangle([[x0 - nx, y0 - ny], [x0 + nx, y0 + ny], [x1 + nx, y1 + ny], [x1 - nx, y1 - ny]]);
    }

    fn add_triangle(&mut self, primitive: &mut Primitive, corners: [Corner; 3], cull: Option<Face>) {
        // The shares are the inverse of the matrix of the vertices, in homogeneous coordinates of the screen.
        let [half_width, half_height] = self.size.map(|extent| f64::from(extent) / 2.0);
        let columns = corners
            .each_ref()
            .map(|Corner { position: [x, y, _, w], .. }| [(w + x) * half_width, (w - y) * half_height, *w]);
        let cofactors = [0, 1, 2].map(|vertex| cross(columns[(vertex + 1) % 3], columns[(vertex + 2) % 3]));
        let determinant: f64 = (0..3).map(|axis| columns[0][axis] * cofactors[0][axis]).sum();
        if determinant == 0.0 {
            // Snapping may yet give it a pixel.
            primitive.shares[0][2] = 1.0 / columns[0][2];
        } else {
            primitive.shares = cofactors.map(|row| row.map(|cofactor| cofactor / determinant));
        }
        let polygon = clip_polygon(Polygon::from_iter(corners));
        let points: smallvec::SmallVec<[_; 8]> =
            polygon.iter().filter_map(|corner| self.project(corner)).collect();
        let triangles = fan(&points, self.primitives.len());
        self.triangles.extend(triangles.filter(|triangle| Some(triangle.face) != cull));
    }

    /// Where a corner is on the screen, in pixels from the top left. This rounds as a device does.
    fn project(&self, corner: &Corner) -> Option<[f64; 2]> {
        let [x, y, _, w] = corner.position.map(|coordinate| coordinate as f32);
        let [half_width, half_height] = self.size.map(|extent| extent as f32 / 2.0);
        let [x, y] = [x, y].map(|coordinate| coordinate * w.recip());
        let point = [x * half_width + half_width, half_height - y * half_height];
        (w > 0.0 && point.into_iter().all(f32::is_finite)).then(|| point.map(f64::from))
    }

    /// Covers a point or a line, which has only a front, for the next primitive.
    fn add_rectangle(&mut self, points: [[f64; 2]; 4]) {
        let triangles = fan(&points, self.primitives.len());
        self.triangles.extend(triangles.map(Triangle::facing_front));
    }
}

/// The triangles that cover a convex polygon.
fn fan(points: &[[f64; 2]], primitive: usize) -> impl Iterator<Item = Triangle> {
    let edges = points.windows(2).skip(1);
    edges.filter_map(move |edge| Triangle::new([points[0], edge[0], edge[1]], primitive as u32))
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
}
