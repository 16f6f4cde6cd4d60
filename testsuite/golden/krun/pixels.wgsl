// A PNG goes into an array, and comes out of one.
// RUN: krun %s --bind packed=data/rgb.png --bind colors=data/rgb.png --bind greys=data/grey16.png --show packed --show colors --show greys
// RUN: krun %s --bind packed=data/rgb.png --save packed=%t/same.png && krun %s --bind picture=%t/same.png --bind colors=data/rgb.png --show picture --show colors
// RUN: krun %s --bind 'greys=[0,0.2,2]' --texture greys=1x3 --save greys=%t/tall.png && krun %s --bind picture=%t/tall.png --show picture
// RUN: for f in '' '--texture greys=2x2'; do krun %s --bind greys=zeros:3 $f --save greys=%t/none.png; done
// RUN: krun %s --bind greys=data/rgb.png

@group(0) @binding(0) var<storage> packed: array<u32>;
@group(0) @binding(1) var<storage> colors: array<vec4f>;
@group(0) @binding(2) var<storage> greys: array<f32>;
@group(0) @binding(3) var picture: texture_2d<f32>;

@compute @workgroup_size(1) fn main() {}
