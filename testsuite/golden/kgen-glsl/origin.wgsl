// Every version draws the interpreter's picture: the way up, the rows, derivatives, the facing, depths and the flat vertex.
// RUN: krun %s --draw 1x2 --depth-test --texture color=rgba16float --show color --show depth | tee %t/expected
// RUN: for version in 450 330 300es '450 --clip-depth minus-one-to-one'; do krun %s --device opengl --glsl-version $version --draw 1x2 --depth-test --texture color=rgba16float --show color --show depth | diff %t/expected -; done
// RUN: for stage in vert frag; do kiln %s --emit glsl --stage $stage; done > %t/both.glsl && sed -i 's/gl_FrontFacing/false/' %t/both.glsl && krun %s --device opengl --code %t/both.glsl --draw 1x2 --texture color=rgba16float --show color
struct Between { @builtin(position) at: vec4f, @location(0) up: f32, @location(1) @interpolate(flat) first: u32 }

@vertex fn place(@builtin(vertex_index) i: u32) -> Between {
    let xy = vec2f(f32(i & 1u), f32(i >> 1u)) * 4.0 - 1.0;
    return Between(vec4f(xy, 0.25, 1), xy.y, i + 10u);
}

@fragment fn shade(v: Between, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    return vec4f(v.up, v.at.y + v.at.z, dpdy(v.up), f32(v.first + u32(front)));
}
