// WGSL evaluates a declaration whole when it makes the pipeline, so the division must not see the zero.
// dst: 1 2 4
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const uint Parts = 0;
layout(constant_id = 1) const float Far = 3.0e38;
const uint Length = Parts > 0u ? 64u / Parts : 1u;
shared uint cells[Length];
layout(std430, binding = 0) buffer Dst { uint dst[]; };

void main() {
    cells[dst[1]] = 2;
    dst[0] = Length;
    dst[1] = cells[0];
    float far = Far;
    dst[2] = uint(min(float(dst[2]) + 4.0, far * far));
}
