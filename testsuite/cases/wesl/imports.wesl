// Each form of import and of path. Both packages have a `scale`, and `dst` is declared in outputs.wgsl.
// args: -M optics=modules/lights -M modules -D Sides=5
// dst: 6 30 12 5 8 41 3

import optics::{beam::{scale, Beam as Ray}, beam};
import shapes::round::disc;
import package::outputs::dst;
import constants::Sides;
import absent::nothing_uses_this;

@compute @workgroup_size(1)
fn main() {
    dst[0] = scale(3);
    dst[1] = disc::scale(3);
    let beam = beam::widen(Ray(4));
    dst[2] = beam.width;
    dst[3] = Sides;
    dst[4] = array<u32, constants::Sides>(0, 0, 0, 0, 8)[4];
    dst[5] = shapes::first + 1;
    dst[6] = super::outputs::passed_on;
}
