#!/usr/bin/env bash
# Writes a vertex stage, and a fragment stage with an input that nothing writes.
#
# Given together, the input reads as zero. Compiled apart, they agree if the input is never read.
# RUN: bash %s %t 'tint + unfed' && cd %t && kiln a.vert a.frag -o both.wgsl --reflect both.json && grep 'location\|^const' both.wgsl && tint-check --pipelines both.wgsl
# RUN: bash %s %t tint && cd %t && for stage in vert frag; do kiln a.$stage -o $stage.wgsl --reflect $stage.json; done && tint-check --pipelines vert.wgsl+frag.wgsl
cat > "$1/a.vert" << EOF
#version 450
layout(location = 0) out vec4 tint;
void main() { tint = vec4(1); gl_Position = vec4(0); }
EOF
cat > "$1/a.frag" << EOF
#version 450
layout(location = 0) in vec4 tint;
layout(location = 3) flat in float unfed;
layout(location = 0) out vec4 color;
void main() { color = $2; }
EOF
