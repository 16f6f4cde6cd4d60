// Steps with a constant after precise ones are precise too, up to the first that has none: five in all.
// RUN: kiln %s --emit spirv --asm --validate | grep -c NoContraction
#version 450
layout(binding = 0) buffer Values { float x; float y; float z; };

void main() {
    precise float whole = (x + 12582912.0) - 12582912.0;
    z = ((-whole * 3.0 + 0.125) + y) + 0.25;
}
