// A map of hills. Derivatives light its slopes from the top left, and keep its contour lines a pixel wide.
//   krun contours.glsl --lang shadertoy --draw 640x360 -o contours.png

// From 0 to 1. Integer arithmetic is the same on every device, which fract(sin(x)) is not.
float hash(ivec2 cell)
{
    uint v = uint(cell.x) * 0x9e3779b9u ^ uint(cell.y) * 0x85ebca6bu;
    v = (v ^ (v >> 15)) * 0x2c1b3c6du;
    return float((v ^ (v >> 13)) >> 8) / 16777216.0;
}

float noise(vec2 p)
{
    ivec2 cell = ivec2(floor(p));
    vec2 t = smoothstep(0.0, 1.0, fract(p));
    return mix(mix(hash(cell), hash(cell + ivec2(1, 0)), t.x),
               mix(hash(cell + ivec2(0, 1)), hash(cell + ivec2(1, 1)), t.x), t.y);
}

// A device may take a derivative from either row or column of a 2x2 block of pixels. This gives each pixel of a
// block the same slopes, since the height is a sum of a function of x and one of y within it.
float blockwiseHeight(vec2 fragCoord)
{
    vec2 corner = 2.0 * floor(0.5 * fragCoord), within = fragCoord - corner;
    vec3 heights;
    for (int i = 0; i < 3; i++) {
        vec2 p = 2.5 * (corner + vec2(i == 1, i == 2)) / iResolution.y + vec2(0.1 * iTime, 3.0);
        heights[i] = 0.7 * noise(p) + 0.3 * noise(2.3 * p);
    }
    return heights.x + dot(heights.yz - heights.x, within);
}

void mainImage(out vec4 fragColor, in vec2 fragCoord)
{
    float height = blockwiseHeight(fragCoord);
    vec2 slope = vec2(dFdx(height), dFdy(height)) * iResolution.y;
    float light = dot(normalize(vec3(-0.3 * slope, 1.0)), normalize(vec3(-1.0, 1.0, 1.5)));
    float level = 12.0 * height;
    float line = 1.0 - smoothstep(0.0, fwidth(level) + 0.02, abs(fract(level) - 0.5));
    vec3 land = mix(vec3(0.25, 0.55, 0.3), vec3(0.95, 0.85, 0.65), height);
    fragColor = vec4(land * (0.45 + 0.65 * light) * (1.0 - 0.45 * line), 1.0);
}
