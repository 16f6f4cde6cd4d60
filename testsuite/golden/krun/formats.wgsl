// Each kind of data reaches a buffer by its declared layout, and comes back.
// RUN: krun %s --launch idle --bind 'scene={"turn":[1,2,3,4],"tint":["NaN","-inf",0.1],"far":-9}' --show scene --show 'scene.turn[1]' --save scene=%t/s.bin && od -An -tx4 %t/s.bin
// RUN: krun %s --launch idle --bind scene=%t/s.bin --bind 'scene.tint[1]=1e-3' --save scene=%t/s.json --save scene=%t/s.npy && cat %t/s.json
// RUN: krun %s --launch idle --bind scene=%t/s.npy --show scene
// RUN: printf '\xef\xbb\xbf[[1, 2, 3],\r\n [4, 5, 6]]' > '%t/pöints.JSON' && krun %s --launch idle --bind 'points=%t/pöints.JSON' --show points
// RUN: for f in rows fortran_big_endian; do krun %s --launch idle --bind points=data/$f.npy --bind numbers=data/$f.npy --show points --show numbers; done
// RUN: krun %s --launch idle --bind points=data/rows.npy --save points=%t/p.npy --save points=%t/p.bin && head -c 70 %t/p.npy | tail -c 60 && echo && cmp <(tail -c 24 %t/p.npy) <(tail -c 24 data/rows.npy) && wc -c < %t/p.bin
// RUN: krun %s --launch idle --bind crowd.count=2 --bind crowd.bodies=data/records.npy --show crowd --save crowd=%t/c.npy
// RUN: krun %s --launch idle --bind crowd=%t/c.npy --show 'crowd.bodies[1].mass'
// RUN: krun %s --launch idle --bind crowd=zeros:1 --bind numbers=zeros:0 --bind scene=zeros:1 --show crowd --show numbers --show scene.far
// RUN: for d in cpu vulkan webgpu opencl; do krun %s --device $d --launch weigh --bind crowd.count=2 --bind crowd.bodies=data/records.npy --set 'crowd.bodies[0].mass=3' --launch weigh --show crowd.bodies; done

enable f16;

struct Scene { turn: mat2x2f, tint: vec3f, far: i32 }
struct Body { position: vec3f, id: u32, mass: f16 }
struct Crowd { count: u32, bodies: array<Body> }

@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var<storage> points: array<vec3f>;
@group(0) @binding(2) var<storage> numbers: array<f32>;
@group(0) @binding(3) var<storage, read_write> crowd: Crowd;

@compute @workgroup_size(1)
fn idle() {}

@compute @workgroup_size(1)
fn weigh() {
    for (var i = 0u; i < crowd.count; i++) {
        crowd.bodies[i].mass *= 2;
    }
}
