// The reader needs the value of a constant that sizes a varying. The IR remembers that, so no setting is ignored.
// RUN: kparse %s | kopt -b | kgen-spirv -o %t/a.spv
// RUN: kparse %s | kresolve -D Passed=3
// RUN: kparse %s | kresolve -D Passed=2 | kgen-spirv --validate --asm | grep -o 'OpTypeArray.*'
// RUN: kparse %s -D Passed=3 | kgen-spirv --validate --asm | grep -oE 'OpTypeArray.*|SpecId.*'
// RUN: glslang -V --quiet %s -o %t/in.spv; kiln %t/in.spv -D 0=0x4 --emit spirv --asm | grep -o 'OpTypeArray.*'
// RUN: kiln %s --emit wgsl --message-format short | grep override
#version 450
layout(constant_id = 0) const int Passed = 2;
layout(constant_id = 1) const float Kept = 4;
layout(location = 0) out float weights[Passed + 1];

void main() {
    weights[Passed] = Kept;
    gl_Position = vec4(Passed);
}
