#version 450
// A fault in a draw names its pixel or its vertex. A helper invocation may index out of range.
// RUN: echo 'krun %s --draw 3x20 --bind "values=[1,2,3]" --message-format short "$@"' > %t/draw
// RUN: for case in 0 1 2 3; do bash %t/draw -D Case=$case; done
// RUN: bash %t/draw -D Case=0 --bounds safe --draw 2x18 --texture 0=r32float --show 0 | tail -c 22
// RUN: bash %t/draw -D Case=4 --step-budget 100000
// Only the chosen pixel is shaded, unless a result is asked for.
// RUN: bash %t/draw -D Case=4 --step-budget 100000 --pixel 0,0
// RUN: bash %t/draw -D Case=4 --step-budget 100000 --pixel 0,0 -o %t/out.png
// The fourth column has only helpers.
// RUN: bash %t/draw -D Case=5 --draw 3x1 --texture 0=r32float --show 0
// RUN: bash %t/draw -D Case=6 --draw 3x1 --step-budget 100000
// RUN: printf '#version 450\nvoid main() { float xs[2] = float[](0, 1); gl_Position = vec4(xs[gl_VertexIndex]); }' > %t/short.vert && cd %t && krun short.vert $OLDPWD/%s --draw 1x1 --bind 'values=[1]' --message-format short
// RUN: for flag in --instance-count=4000000000 "--draw=65536x65536 --texture=0=r32float"; do bash %t/draw $flag; done

layout(constant_id = 0) const int Case = 0;
layout(binding = 0) readonly buffer Data { float values[]; };
layout(location = 0) out float color;

const float table[3] = float[](1, 2, 3);

void main()
{
    ivec2 at = ivec2(gl_FragCoord.xy);
    int index = at.y >= 17 && at.x > 0 ? 3 : 0;
    vec3 lanes = vec3(1);
    float own[3];
    if (Case == 0)
        color = values[index];
    if (Case == 1)
        color = table[index];
    if (Case == 2)
        lanes[index] = 1;
    if (Case == 3)
        own[index] = 1;
    while (Case == 4 && at == ivec2(1, 9))
        color += 1;
    if (Case >= 5)
    {
        while (Case == 6 && at.x == 3)
            color += 1;
        color = values[at.x] + dFdx(gl_FragCoord.x);
    }
}
