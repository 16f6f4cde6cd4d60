// A Julia set, coloured by its smoothed escape time and an orbit trap.
//   krun fractal.glsl --lang shadertoy --draw 640x360 -o fractal.png

// Each step can double a rounding error, so there are few.
const int STEPS = 14;

void mainImage(out vec4 fragColor, in vec2 fragCoord)
{
    vec2 z = 1.05 * (2.0 * fragCoord - iResolution.xy) / iResolution.y;
    vec2 c = vec2(-0.78, 0.18) + 0.05 * vec2(sin(iTime), cos(iTime));
    float nearest = 4.0, glow = 0.0;
    for (int i = 0; i < STEPS && dot(z, z) < 256.0; i++) {
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        nearest = min(nearest, length(z - vec2(0.0, 0.3)));
        glow += exp(-0.5 * dot(z, z));
    }
    vec3 color = 0.5 + 0.5 * cos(0.55 * glow + vec3(3.2, 3.9, 4.6));
    fragColor = vec4(color + vec3(0.9, 0.6, 0.2) * exp(-9.0 * nearest), 1.0);
}
