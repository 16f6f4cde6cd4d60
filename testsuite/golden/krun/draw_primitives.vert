#version 450
// Which pixels each kind of primitive covers, and what they get. Each line is one draw on `cpu`, `vulkan` and `opengl`, which
// have point sizes and distances. OpenGL has its own rule for the ends of lines, and drops a point whose centre is outside.
// A position is given as (column, row, depth, w) in a picture of 4x4.
// RUN: printf '#version 450\nlayout(location = 0) MODE in float given; layout(location = 0) out float color; void main() { color = VALUE; }' > %t/template
// RUN: echo 'sed "s/MODE/$mode/; s/VALUE/${value:-given}/" %t/template > %t/a.frag; sed "s/^layout(location = 0) out/& $mode/" %s > %t/a.vert; for d in cpu vulkan opengl; do krun %t/a.vert %t/a.frag --device $d --draw 4x4 --texture 0=r16float --show 0 "$@"; done | sed "s/\.0\b//g" | uniq -c' > %t/draw
// Centres on the top and the left edge are inside. The diagonal is the left edge of the second triangle.
// RUN: mode=flat bash %t/draw --vertex 'at=[[0.5,0.5,0,1],[0.5,3.5,0,1],[3.5,0.5,0,1],[3.5,3.5,0,1]]' --vertex 'value=[1,2,3,4]' --topology triangle-strip --cull back
// An edge within 1/512 of a pixel snaps onto the centres.
// RUN: for x in 1.501 1.503; do mode=flat bash %t/draw --vertex "at=[[$x,0,0,1],[$x,4,0,1],[4,0,0,1]]" --vertex 'value=[1,2,3]'; done
// With w at 1 on the left and 3 on the right, the shares of the right are 1/22, 1/6, 5/14 and 7/10.
// RUN: for mode in smooth noperspective; do mode=$mode value='round(given)' bash %t/draw --vertex 'at=[[0,0,0,1],[0,1,0,1],[4,0,0,3],[4,1,0,3]]' --vertex 'value=[0,0,1848,1848]' --topology triangle-strip; done
// The near plane cuts off the first column, and the far plane the last. Then a vertex lies behind the eye.
// RUN: value=gl_FragCoord.z bash %t/draw --vertex 'at=[[0,0,-0.5,1],[0,2,-0.5,1],[4,0,1.5,1],[4,2,1.5,1]]' --vertex 'value=[0,0,0,0]' --topology triangle-strip
// RUN: value='gl_FrontFacing ? 1 : 2' bash %t/draw --vertex 'at=[[1,2,0.5,1],[3,2,0.5,1],[2,-30,0.5,-1]]' --vertex 'value=[0,0,0]'
// A value of 10 or more is clipped, and a primitive with only negative values is culled.
// RUN: bash %t/draw --vertex 'at=[[0,0,0,1],[0,8,0,1],[8,0,0,1],[0,0,0,1],[0,8,0,1],[8,0,0,1]]' --vertex 'value=[0,0,32,-1,-1,-1]'
// RUN: for t in lines line-strip; do mode=flat value='given + 10 * gl_PrimitiveID' bash %t/draw --vertex 'at=[[0,0.5,0,1],[3,0.5,0,1],[2.5,1,0,1],[2.5,9,0,1]]' --vertex 'value=[1,2,3,4]' --topology $t; done
// A point is as wide as its value, and may reach in from outside.
// RUN: value='gl_PointCoord.x + 4 * gl_PointCoord.y' bash %t/draw --vertex 'at=[[1,1,0,1],[5,5,0,1]]' --vertex 'value=[2,4]' --topology points
// Early tests spare the hidden instance its run.
// RUN: printf '#version 450\nlayout(early_fragment_tests) in; layout(binding = 0) buffer B { uint runs; }; void main() { atomicAdd(runs, 1); }' > %t/early.frag
// RUN: for d in cpu vulkan opengl; do krun %s %t/early.frag --device $d --draw 4x4 --vertex 'at=[[0,0,0,1],[0,8,0,1],[8,0,0,1]]' --vertex 'value=[0,0,0]' --instance-count 2 --depth-test --bind runs=0 --show runs; done

layout(location = 0) in vec4 at;
layout(location = 1) in float value;
layout(location = 0) out float given;
out float gl_ClipDistance[1];
out float gl_CullDistance[1];

void main()
{
    gl_Position = vec4(at.x / 2 - 1, 1 - at.y / 2, at.z, 1) * at.w;
    gl_PointSize = value;
    gl_ClipDistance[0] = value < 100 ? 10 - value : 10;
    gl_CullDistance[0] = value;
    given = value;
}
