// Cases that fall through, with the default among them; loops that test last; returns from inside both.
// src: 0 1 2 3 4 5 6 7
// dst: 19 60 60 522 346 40 9001 52 705 50709 1105 1005 30802 10703 10802 1200
#version 450
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Source { uint src[]; };
layout(binding = 1) buffer Target { uint dst[]; };

uint cascade(uint n) {
    uint trace = 1;
    for (uint trip = 0; trip < 3; trip++) {
        switch (n + trip) {
        case 5:
            trace = trace * 3 + 1;
        case 1:
        case 8:
            if (trip == 1) break;
            trace = trace * 3 + 2;
        default:
            if (n == 4) { if (trip == 2) continue; trace += 50; }
            trace *= 2;
        case 2:
            trace += 7;
            break;
        case 6:
            if (n == 6) return trace + 9000;
        case 7:
            trace ^= 21;
        }
        trace++;
    }
    return trace;
}

uint search(uint n, inout uint steps) {
    uint a = n, b = 1;
    do {
        uint older = a;
        a = b;
        b = older + 2;
        if (b % 3 == 0) continue;
        for (uint inner = 0;; inner++) {
            steps++;
            if (inner + b == 9) return a * 100 + b;
            if (inner > a % 3) break;
        }
    } while (a + b < 12 && steps != 5);
    return a + b;
}

void main() {
    uint id = gl_LocalInvocationIndex, steps = 0;
    dst[id] = cascade(src[id]);
    dst[8 + id] = search(src[id], steps) * 100 + steps;
}
