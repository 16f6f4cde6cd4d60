// Waves under a low sun.
//   krun sea.glsl --lang shadertoy --draw 640x360 --bind iTime=2.5 -o sea.png

const vec3 SUN = normalize(vec3(0.3, 0.18, 1.0));

// The water's height at p, and its slope along x and z. Waves too fine for the distance fade out.
vec3 waves(vec2 p, float distance)
{
    vec3 sum = vec3(0.0);
    vec2 heading = vec2(0.6, 0.8);
    float frequency = 0.7, amplitude = 0.22;
    for (int i = 0; i < 9; i++) {
        float phase = dot(heading, p) * frequency + iTime * sqrt(frequency) * 1.5 + float(i);
        float crest = amplitude * exp(sin(phase) - 1.0) * exp(-0.012 * distance * frequency);
        sum += vec3(crest, crest * cos(phase) * frequency * heading);
        heading = mat2(-0.737, 0.675, -0.675, -0.737) * heading;
        frequency *= 1.42;
        amplitude *= 0.66;
    }
    return sum;
}

vec3 sky(vec3 ray)
{
    vec3 color = mix(vec3(0.95, 0.72, 0.52), vec3(0.12, 0.32, 0.68), smoothstep(-0.1, 0.45, ray.y));
    float nearSun = max(dot(ray, SUN), 0.0);
    return color + vec3(1.0, 0.8, 0.5) * (0.25 * pow(nearSun, 12.0) + pow(nearSun, 200.0));
}

vec3 water(vec3 eye, vec3 ray)
{
    // Each step moves part of the way to the height that it found.
    float distance = eye.y / -ray.y;
    for (int i = 0; i < 4; i++) {
        float height = waves(eye.xz + ray.xz * distance, distance).x;
        distance = mix(distance, (eye.y - height) / -ray.y, 0.5);
    }
    vec3 wave = waves(eye.xz + ray.xz * distance, distance);
    vec3 normal = normalize(vec3(-wave.y, 1.0, -wave.z));
    float fresnel = 0.03 + 0.97 * pow(clamp(1.0 + dot(normal, ray), 0.0, 1.0), 5.0);
    vec3 mirrored = reflect(ray, normal);
    mirrored.y = abs(mirrored.y);
    vec3 depths = vec3(0.0, 0.05, 0.1) + vec3(0.0, 0.22, 0.2) * wave.x;
    return mix(mix(depths, sky(mirrored), fresnel), sky(ray), 1.0 - exp(-0.008 * distance));
}

void mainImage(out vec4 fragColor, in vec2 fragCoord)
{
    vec2 uv = (2.0 * fragCoord - iResolution.xy) / iResolution.y;
    vec3 ray = normalize(vec3(uv.x, uv.y - 0.35, 2.0));
    vec3 color = ray.y < -0.002 ? water(vec3(0.0, 2.5, 0.0), ray) : sky(ray);
    fragColor = vec4(sqrt(color), 1.0);
}
