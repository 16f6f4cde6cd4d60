// Specialisation constants size arrays in every kind of memory, and those arrays are passed to functions. All stay
// constants in SPIR-V. WGSL cannot express them, and says so.
// RUN: ./set-late.sh %t %s vulkan 6 '' '-D N=1' '-D N=7 -D Rest=4' '-D N=-1 -D N=5'
// Kiln's own SPIR-V can be read again.
// RUN: kiln %t/open.spv -o %t/again.spv --validate && krun %t/again.spv -D N=7 -D Rest=4 --bind Dst=zeros:6 --show Dst
// RUN: kparse %s | kopt | kresolve -D N=7 -D Rest=4 | krun --bind dst=zeros:6 --show dst
// RUN: kiln %s -o %t/open.wgsl --message-format short
// RUN: krun %s --device webgpu --code %t/open.wgsl -D N=7 --bind dst=zeros:6 --show dst
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const int N = 3;
layout(constant_id = 1) const int Rest = 2;
layout(binding = 0) buffer Dst { int dst[]; };

struct Stack { bool is_open; vec3 items[N]; int top; };
shared Stack stacks[2];
int kept[N % Rest + 1];

void twice(inout int values[N]) {
    for (int i = 0; i < N; i++) values[i] *= 2;
}

int sum(int values[N]) {
    for (int i = 1; i < N; i++) values[0] += values[i];
    return values[0];
}

int top(const in Stack stack) {
    stacks[1].top = 0;
    return stack.top + int(stack.items[0].z) + int(stack.items[N - 1].y);
}

void main() {
    int values[N];
    for (int i = 0; i < N; i++) {
        values[i] = i + 1;
        stacks[1].items[i] = vec3(1, 10 * (i + 1), 3);
    }
    stacks[1].is_open = true;
    stacks[1].top = 500;
    stacks[0].top = 9;
    stacks[0].items[N - 1] = vec3(7);
    kept[kept.length() - 1] = 4;
    twice(values);
    dst[0] = sum(values);
    dst[1] = values[0];
    dst[2] = top(stacks[1]);
    dst[3] = stacks[0].top;
    dst[4] = kept.length();
    dst[5] = kept[N % Rest];
}
