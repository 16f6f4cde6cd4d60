// A kernel that paints a texture, with noise from another module.
import package::noise::layered;

@group(0) @binding(0) var sky: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(1) var<uniform> time: f32;

@compute @workgroup_size(8, 8)
fn paint(@builtin(global_invocation_id) id: vec3u) {
    let uv = vec2f(id.xy) / f32(textureDimensions(sky).y);
    let density = layered(vec2(3, 5) * uv + vec2(0.15 * time, 0));

    @if(Dusk) {
        let air = mix(vec3(0.16, 0.12, 0.35), vec3(1, 0.5, 0.2), uv.y);
        let cloud = mix(vec3(1, 0.65, 0.5), vec3(0.3, 0.15, 0.3), density);
    } @else {
        let air = mix(vec3(0.15, 0.4, 0.8), vec3(0.6, 0.8, 0.95), uv.y);
        let cloud = mix(vec3(1.2), vec3(0.8, 0.83, 0.9), density);
    }
    let color = mix(air, cloud, smoothstep(0.42, 0.7, density));
    textureStore(sky, id.xy, vec4(color, 1));
}
