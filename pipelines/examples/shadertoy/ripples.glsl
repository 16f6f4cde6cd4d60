// The picture in iChannel0, under raindrops.
//   krun ripples.glsl --lang shadertoy --draw 640x360 --bind iChannel0=picture.png -o ripples.png

// Three numbers from 0 to 1. Integer arithmetic is the same on every device, which fract(sin(x)) is not.
vec3 hash(uint seed)
{
    uvec3 v = (seed + 1u) * uvec3(0x9e3779b9u, 0x85ebca6bu, 0xc2b2ae35u);
    v = (v ^ (v >> 15)) * 0x2c1b3c6du;
    return vec3((v ^ (v >> 13)) >> 8) / 16777216.0;
}

void mainImage(out vec4 fragColor, in vec2 fragCoord)
{
    vec2 aspect = iResolution.xy / iResolution.y;
    vec2 p = fragCoord / iResolution.y, slope = vec2(0.0);
    for (uint drop = 0u; drop < 8u; drop++) {
        vec3 random = hash(drop);
        vec2 away = p - random.xy * aspect;
        float age = fract(0.3 * iTime + random.z);
        float ring = length(away) - 0.5 * age;
        slope += away / (length(away) + 0.01) * sin(50.0 * ring) * exp(-150.0 * ring * ring) * (1.0 - age);
    }
    // The picture fills the height and keeps its shape.
    vec2 size = max(iChannelResolution[0].xy, 1.0);
    vec2 uv = (p - 0.5 * aspect + 0.02 * slope) * vec2(size.y / size.x, 1.0) + 0.5;
    fragColor = vec4(textureLod(iChannel0, uv, 0.0).rgb + 0.15 * slope.y, 1.0);
}
