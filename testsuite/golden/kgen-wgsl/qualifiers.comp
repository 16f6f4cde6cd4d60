// Only what is communicated through becomes atomic. A volatile place that cannot be atomic is refused.
// RUN: kiln %s -D CASE=0 --validate -o %t/a.wgsl --reflect %t/a.json && cat %t/a.wgsl && cd %t && tint-check --pipelines a.wgsl
// RUN: kiln %s -D CASE=1 --emit wgsl --message-format short
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 1) in;
layout(binding = 0) coherent buffer Mail { uint flag; uint only_written; uint only_read; float16_t small; } mail;
layout(binding = 1) volatile readonly buffer Signal { uint go; } signal;
layout(binding = 2) volatile buffer Narrow { float16_t level; } narrow;

void main() {
    if (gl_WorkGroupID.x == 0) {
        mail.flag = 1;
        return;
    }
    while (mail.flag == 0 || signal.go == 0) {}
    mail.only_written = mail.only_read;
    mail.small *= 2.0hf;
#if CASE == 1
    narrow.level *= 2.0hf;
#endif
}
