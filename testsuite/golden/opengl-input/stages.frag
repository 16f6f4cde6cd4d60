// Two stages that declare other uniforms and varyings, in other orders, are matched by name.
// RUN: kiln stages.vert %s --emit json | python3 -B interface.py
// RUN: kiln stages.vert %s -o %t/a.wgsl --reflect %t/a.json && cd %t && tint-check --pipelines a.wgsl
// RUN: kparse stages.vert > %t/v.ron && kparse %s > %t/f.ron && klink %t/v.ron %t/f.ron | ksplit-samplers | kopt | kgen-wgsl | cmp - %t/a.wgsl
// RUN: bash draw.sh 'cpu vulkan webgpu opengl' stages.vert %s --draw 1x1 --vertex 'position=[[-1,-1],[3,-1],[-1,3]]' --vertex 'weight=[2,2,2]' --bind 'offset=[1,2]' --bind 'turn=[[0,1],[1,0]]' --bind gain=0.5 --bind 'camera=[1,1,0,0]' --bind 'heights=[[0.25]]' --bind 'albedo=[[4.0]]' --bind is_lit=true --bind 'steps[1]=8'
// Apart, the stages' resources keep clear of each other. Neither the optimiser nor a lost use moves anything.
// RUN: kiln stages.vert --emit json | python3 -B interface.py
// RUN: kiln %s --emit json | python3 -B interface.py | tee %t/declared
// RUN: kiln %s -D UNUSED --emit json | python3 -B interface.py | diff - %t/declared
// RUN: kiln %s -O2 --emit ir | kreflect | python3 -B interface.py | diff - %t/declared
// RUN: sed 's/float gain/vec2 gain/; s/in vec2 uv/in vec3 uv/' %s > %t/b.frag; cp stages.vert %t; cd %t; kiln stages.vert b.frag -D UNUSED --emit json --message-format short
// RUN: sed 's/float(level)/never_written/' %s > %t/c.frag; cd %t; kiln stages.vert c.frag --emit json --message-format short
// RUN: krun stages.vert %s --draw 1x1 --vertex 'position=[[0,0]]' --vertex 'weight=[2]' --message-format short
#version 300 es
precision highp float;
in float bands[2];
in float never_written;
flat in int level;
in vec2 uv;
uniform sampler2D albedo;
uniform float steps[2];
uniform bool is_lit;
uniform float gain;
uniform vec3 never_read;
out vec4 color;

void main() {
#ifndef UNUSED
    float light = is_lit ? steps[1] + steps[0] : -1.0;
    color = vec4(uv.x - 0.25 * uv.y, bands[0] + bands[1], float(level) * gain, light + texture(albedo, uv).x);
#endif
}
