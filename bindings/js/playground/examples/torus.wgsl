// A torus that the vertex stage makes from its indices alone:
// 48 by 24 quads, of six vertices each.
struct View { size: vec2f, time: f32 }

struct Between {
    @builtin(position) position: vec4f,
    @location(0) normal: vec3f,
    @location(1) uv: vec2f,
}

@group(0) @binding(0) var<uniform> view: View;

override Thickness = 0.38;

const Turn = 6.2831853;
const Corners = array(vec2u(0, 0), vec2(1, 0), vec2(0, 1),
                      vec2(0, 1), vec2(1, 0), vec2(1, 1));

fn rotate(v: vec2f, angle: f32) -> vec2f {
    return mat2x2f(cos(angle), sin(angle), -sin(angle), cos(angle)) * v;
}

fn spin(v: vec3f) -> vec3f {
    let tilted = vec3(v.x, rotate(v.yz, 1 + 0.5 * view.time));
    return vec3(rotate(tilted.xy, 0.4 + 0.3 * view.time), tilted.z);
}

@vertex
fn place(@builtin(vertex_index) index: u32) -> Between {
    let quad = vec2(index / 6 % 48, index / 6 / 48);
    let uv = vec2f(quad + Corners[index % 6]) / vec2(48, 24);
    let outward = rotate(vec2(1, 0), Turn * uv.x);
    let section = rotate(vec2(1, 0), Turn * uv.y);
    let normal = vec3(outward * section.x, section.y);
    let point = spin(vec3(outward, 0) + Thickness * normal);
    let depth = point.z + 4;
    let xy = 2.5 * point.xy * vec2(view.size.y / view.size.x, 1);
    return Between(vec4(xy, depth - 1, depth), spin(normal), uv);
}

@fragment
fn shade(between: Between) -> @location(0) vec4f {
    let light = max(dot(normalize(between.normal), vec3(-0.4, 0.6, -0.7)), 0);
    let stripe = smoothstep(-0.2, 0.2, sin(Turn * dot(between.uv, vec2(9, 2))));
    let glaze = mix(vec3(0.9, 0.35, 0.12), vec3(1, 0.88, 0.7), stripe);
    return vec4(glaze * (0.15 + 0.85 * light) + 0.4 * pow(light, 40), 1);
}
