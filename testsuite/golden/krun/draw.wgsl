// Every device draws the same picture: y points up, and the front is counter-clockwise. Each line is one draw on each.
// RUN: echo 'for d in cpu vulkan webgpu opengl; do krun %s --device $d --draw 4x2 --texture color=r32float "$@"; done | uniq -c' > %t/draw
// RUN: bash %t/draw --vertex '0=[[-1,0,0],[0,0,0],[-1,9,0]]' --vertex 'shade=[1,1,1]' --instance 'shift=[0]' --show color
// RUN: bash %t/draw --vertex '0=[[-1,0,0],[0,0,0],[-1,9,0]]' --vertex 'shade=[1,1,1]' --instance 'shift=[0]' --flip-y --clear 5,0,0,0 --show 0
// RUN: for c in front back; do bash %t/draw --vertex '0=[[-1,0,0],[0,0,0],[-1,9,0]]' --vertex 'shade=[1,1,1]' --instance 'shift=[0,1]' --cull $c --show color; done
// RUN: echo '[[-1,-1,0.25],[9,-1,0.25],[-1,0,0.25],[-1,-1,0.5],[3,-1,0.5],[-1,3,0.5]]' > %t/two.json
// RUN: for t in --depth-test --depth-test=greater --topology=triangles '--indices=[3,4,5,0,1,2]' --vertex-count=3; do bash %t/draw --vertex 0=%t/two.json --vertex '1=[1,1,1,2,2,2]' --instance '2=[0]' $t --show color; done
// RUN: bash %t/draw --vertex 0=%t/two.json --vertex '1=[1,1,1,2,2,2]' --instance '2=[0]' --depth-test --show depth
// RUN: bash %t/draw --vertex 0=%t/two.json --vertex '1=[1,1,1,2,2,2]' --instance '2=[0]' --show id
// RUN: bash %t/draw --vertex '0=[[-1,-1,0],[0,-1,0],[-1,1,0],[0,1,0]]' --vertex '1=[1,1,1,1]' --instance '2=[0,0]' --topology triangle-strip --blend --show color
// RUN: for d in cpu vulkan webgpu opengl; do krun %s --device $d --draw 40x30 --vertex 0=%t/two.json --vertex '1=[0,1,0,1,0,1]' --instance '2=[0]' -o %t/$d.png; done; cmp %t/vulkan.png %t/cpu.png && cmp %t/vulkan.png %t/webgpu.png && head -c 4 %t/vulkan.png | tail -c 3
// What does not fit:
// RUN: for f in --vertex=7=[1] --vertex=1=[1] --vertex=1=[[1]] --indices=[0,1,6] --instance-count=2 --vertex-entry=other --texture=id=r8unorm --draw=99999x1; do krun %s --device vulkan --draw 1x1 --vertex 0=%t/two.json --vertex '1=[1,1,1,2,2,2]' --instance '2=[0]' $f --message-format short 2>&1 | sed 's/limit is .*/limit is N/'; done
// RUN: krun %s --device vulkan --draw 1x1
// RUN: krun %s
// RUN: sed 's/paint(@location(0)/paint(@location(3)/' %s | krun --lang wgsl --device vulkan --draw 1x1

struct Between {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) shade: f32,
}

struct Pixel {
    @location(0) color: vec4f,
    @location(2) id: u32,
}

@vertex
fn place(@location(0) position: vec3f, @location(1) shade: f32, @location(2) shift: f32) -> Between {
    return Between(vec4(position + vec3(shift, 0, 0), 1), shade);
}

@fragment
fn paint(@location(0) @interpolate(flat) shade: f32, @builtin(position) at: vec4f) -> Pixel {
    return Pixel(vec4(shade, 0, 0, 0.5), u32(at.x) + 10 * u32(at.y));
}
