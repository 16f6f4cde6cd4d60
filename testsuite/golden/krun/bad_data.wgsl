// Data of the wrong size, type or shape is an error that names the resource and what was expected.
// RUN: for v in '[[1,2]]' '[[1,2,"x"]]' '[[1,2,1e39]]' 7 '[1,' zeros:x zeros:2x2 zeros:99999999999999 data/columns.npy data/complex.npy data/rgb.png none.npy; do krun %s --bind "points=$v" --message-format short; done
// RUN: for v in '{"count":1}' '{"count":1,"far":2,"near":3}' '{"count":1,"far":2,"count":3}' '{"count":-1,"far":2}' '{"count":1.5,"far":2}' '[1,2]' zeros:3 data/rows.npy; do krun %s --bind "scene=$v" --message-format short; done
// RUN: head -c 20 /dev/zero > %t/a.bin; head -c 140 data/rows.npy > %t/a.npy; echo '[1' > %t/a.json; for b in points=%t/a.bin scene=%t/a.bin points=%t/a.npy points=%t/a.json; do krun %s --bind $b --message-format short; done
// RUN: krun %s --bind pints=1
// RUN: krun %s --bind scene.near=1
// RUN: krun %s --bind points=zeros:1 --bind 'points[1]=[0,0,0]'
// RUN: krun %s --bind points=zeros:1
// RUN: krun %s --bind points=zeros:1 --bind scene.count=1
// RUN: krun %s --bind points=zeros:1 --bind scene=zeros:1 --show unused
// RUN: krun %s --bind points=zeros:0 --bind scene=zeros:1 --device webgpu
// RUN: krun %s --bind points=zeros:0 --bind scene=zeros:1 --device vulkan --show points
// RUN: krun %s --save points=out.txt 2>&1 | head -1
// A run that fails, or cannot write one file, writes none.
// RUN: echo old > %t/p.json; krun %s --bind points=zeros:1 --bind scene=zeros:1 --save points=%t/p.json --save scene=%t/s.png; cat %t/p.json
// RUN: krun %s --bind points=zeros:1 --bind scene=zeros:1 --save points=%t/p.json --save scene=%t/no/s.bin 2>/dev/null; cat %t/p.json; ls -A %t

struct Scene { count: u32, far: f32 }

@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var<storage, read_write> points: array<vec3f>;
@group(0) @binding(2) var<storage> unused: u32;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < scene.count; i++) {
        points[i].z = scene.far;
    }
}
