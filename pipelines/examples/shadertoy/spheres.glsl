// A ray-marched ball and ring on a floor, with soft shadows. Drag to turn: --bind 'iMouse=[200,0,0,0]'.
//   krun spheres.glsl --lang shadertoy --draw 640x360 -o spheres.png

#define STEPS 64

float smoothMin(float a, float b, float k)
{
    float h = max(k - abs(a - b), 0.0) / k;
    return min(a, b) - 0.25 * h * h * k;
}

float scene(vec3 p)
{
    float ball = length(p - vec3(0.0, 1.0 + 0.2 * sin(iTime), 0.0)) - 0.7;
    float ring = length(vec2(length(p.xz) - 1.1, p.y - 0.45)) - 0.25;
    return min(smoothMin(ball, ring, 0.6), p.y);
}

vec3 normalAt(vec3 p)
{
    const vec2 e = vec2(0.01, -0.01);
    return normalize(e.xyy * scene(p + e.xyy) + e.yyx * scene(p + e.yyx) + e.yxy * scene(p + e.yxy) +
                     e.xxx * scene(p + e.xxx));
}

float softShadow(vec3 p, vec3 light)
{
    float shade = 1.0;
    for (float t = 0.125; t < 3.0; t += 0.125)
        shade = min(shade, 4.0 * scene(p + light * t) / t);
    return smoothstep(0.0, 1.0, shade);
}

void mainImage(out vec4 fragColor, in vec2 fragCoord)
{
    vec2 uv = (2.0 * fragCoord - iResolution.xy) / iResolution.y;
    float angle = 0.6 + 6.2832 * iMouse.x / iResolution.x;
    vec3 eye = vec3(4.0 * sin(angle), 2.6, 4.0 * cos(angle));
    vec3 forward = normalize(vec3(0.0, 0.7, 0.0) - eye);
    vec3 right = normalize(cross(forward, vec3(0.0, 1.0, 0.0)));
    vec3 ray = normalize(mat3(right, cross(right, forward), forward) * vec3(uv, 2.6));

    float t = 0.0;
    for (int i = 0; i < STEPS && t < 30.0; i++) {
        float distance = scene(eye + ray * t);
        t += distance;
        if (distance < 0.0005)
            break;
    }

    vec3 p = eye + ray * t, normal = normalAt(p);
    vec3 light = normalize(vec3(-0.5, 0.8, 0.5));
    vec3 ground = vec3(0.45) + 0.12 * sin(2.0 * p.x) * sin(2.0 * p.z);
    vec3 albedo = mix(ground, vec3(0.85, 0.25, 0.1), smoothstep(0.05, 0.15, p.y));
    float sun = max(dot(normal, light), 0.0) * softShadow(p, light);
    vec3 color = albedo * (sun * vec3(1.0, 0.9, 0.75) + (0.6 + 0.4 * normal.y) * vec3(0.15, 0.2, 0.3));
    color += 0.4 * sun * pow(max(dot(reflect(ray, normal), light), 0.0), 24.0);
    color = mix(color, vec3(0.55, 0.65, 0.8), smoothstep(5.0, 18.0, t));
    fragColor = vec4(sqrt(color), 1.0);
}
