// To name the sample's index turns sample shading on, even if the optimiser drops its value.
// RUN: kiln %s --emit spirv --validate --asm | grep -oE 'SampleRateShading|BuiltIn SampleId|OpLoad.*SampleID'
#version 450
layout(location = 0) out vec4 color;

void main() {
    int each = gl_SampleID;
    color = gl_FragCoord;
}
