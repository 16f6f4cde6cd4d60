// Without `main`, the functions are exported: `in` by value even if it is written, `inout` by pointer even if not.
// RUN: kparse %s | grep -o 'params: .*link_name: "[^"]*"'
#version 450

float scale(float x, inout vec2 seen, out int count, const in float by) {
    x *= by;
    count = 1;
    return x + seen.x;
}

float half_of(float x) { return x / 2; }
int half_of(int x) { return x / 2; }
