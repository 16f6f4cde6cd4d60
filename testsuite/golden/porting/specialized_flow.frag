// Specialisation constants steer a switch that falls through, with a discard and a derivative after it.
// RUN: ./compare.sh %t %s --clear 0.1,0.2,0.3,1
#version 450
layout(constant_id = 0) const int Bands = 3;
layout(constant_id = 1) const bool HasHoles = true;
const int Last = Bands * 2 - 1;
layout(location = 0) in vec2 point;
layout(location = 0) out vec4 color;

float rings(float radius) {
    for (int ring = 1; ring <= Last; ring++) {
        if (radius < float(ring) * 0.17) return float(ring) / float(Last);
    }
    return 0.0;
}

void main() {
    color = vec4(0.1, 0.1, 0.1, 1);
    switch (int(gl_FragCoord.x) / 4 % (Last + 1)) {
    case 0: color.r += 0.3;
    case 2: color.g += point.y * 0.3; break;
    default: color.b += 0.2;
    case 4: color.r += point.x * 0.4;
    }
    color.b += rings(length(point)) * 0.5 + abs(dFdx(point.x * point.y)) * 8.0;
    if (HasHoles && int(gl_FragCoord.y) % 7 == 3) discard;
}
