#version 450
// Two stages may each declare what is at one binding, and then one value serves both.
// RUN: printf '#version 450\nlayout(binding = 0) uniform Look { float scale; uint shade; } look; layout(location = 0) out uint color; void main() { color = look.shade; }' > %t/look.frag
// RUN: for d in cpu vulkan opengl; do krun %s %t/look.frag --device $d --draw 2x1 --bind 'look={"scale":1.25,"shade":7}' --show 0; done

layout(binding = 0) uniform Shape { float scale; } shape;

void main()
{
    gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * vec2(shape.scale, 4) - 1, 0, 1);
}
