//! Cuts primitives to the view volume, and to the planes of their clip distances.

use smallvec::SmallVec;

/// A vertex of a primitive, or a point that clipping has put between its vertices.
#[derive(Clone, Default)]
pub struct Corner {
    /// In clip space.
    pub position: [f64; 4],
    /// Its share of each vertex.
    pub weights: [f64; 3],
    pub clip_distances: SmallVec<[f64; 2]>,
}

pub type Polygon = SmallVec<[Corner; 4]>;

/// How many planes bound the view volume.
const SIDES: usize = 6;
/// The first of them that is no edge of the picture.
const NEAR: usize = 4;

impl Corner {
    /// Whether clipping keeps this as a point. One beside the picture stays, since its square may reach in.
    pub fn is_visible(&self) -> bool {
        (NEAR..self.planes()).all(|plane| self.distance(plane) >= 0.0)
    }

    fn planes(&self) -> usize {
        SIDES + self.clip_distances.len()
    }

    /// Negative outside. Together the sides leave nothing with a negative w.
    fn distance(&self, plane: usize) -> f64 {
        let [x, y, z, w] = self.position;
        match plane.checked_sub(SIDES) {
            None => [w - x, w + x, w - y, w + y, z, w - z][plane],
            Some(own) => self.clip_distances[own],
        }
    }

    /// Where the edge to `outside` meets a plane. Always going outwards gives both triangles at an edge the same point.
    fn towards(&self, outside: &Corner, plane: usize) -> Corner {
        let (near, far) = (self.distance(plane), outside.distance(plane));
        // Each share is worked out by itself, so that a far vertex does not swamp the near one.
        let (own, other) = (far / (far - near), near / (near - far));
        let mix = |a: f64, b: f64| a * own + b * other;
        Corner {
            position: std::array::from_fn(|at| mix(self.position[at], outside.position[at])),
            weights: std::array::from_fn(|at| mix(self.weights[at], outside.weights[at])),
            clip_distances: self
                .clip_distances
                .iter()
                .zip(&outside.clip_distances)
                .map(|(&a, &b)| mix(a, b))
                .collect(),
        }
    }
}

/// What is left of a convex polygon, by Sutherland and Hodgman's method.
pub fn clip_polygon(mut polygon: Polygon) -> Polygon {
    for plane in 0..polygon[0].planes() {
        let is_inside = |corner: &Corner| corner.distance(plane) >= 0.0;
        if polygon.iter().all(is_inside) {
            continue;
        }
        let mut kept = Polygon::new();
        for (at, from) in polygon.iter().enumerate() {
            let to = &polygon[(at + 1) % polygon.len()];
            match (is_inside(from), is_inside(to)) {
                (true, true) => kept.push(from.clone()),
                (true, false) => kept.extend([from.clone(), from.towards(to, plane)]),
                (false, true) => kept.push(to.towards(from, plane)),
                (false, false) => {}
            }
        }
        polygon = kept;
    }
    polygon
}

/// What is left of a line.
pub fn clip_line([mut from, mut to]: [Corner; 2]) -> Option<[Corner; 2]> {
    for plane in 0..from.planes() {
        match (from.distance(plane) >= 0.0, to.distance(plane) >= 0.0) {
            (true, true) => {}
            (true, false) => to = from.towards(&to, plane),
            (false, true) => from = to.towards(&from, plane),
            (false, false) => return None,
        }
    }
    Some([from, to])
}
