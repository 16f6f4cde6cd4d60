#!/bin/bash
# Usage: compare.sh SCRATCH SHADER [KRUN FLAGS...]
# Draws SHADER from its original SPIR-V on vulkan, from Kiln's WGSL on webgpu, on cpu and on opengl. The pictures must
# agree within 2/255. SHADER is NZSL, or NAME.frag with NAME.vert beside it. The flags may name pattern.png and faces.png.
set -euo pipefail
scratch=$1 shader=$(realpath "$2") here=$(realpath "$(dirname "$0")")
shift 2
cd "$scratch"

krun "$here/pattern.wgsl" --device vulkan --draw 16x16 -o pattern.png
krun "$here/pattern.wgsl" --device vulkan --draw 8x48 -o faces.png

draw() {
    local picture=$1
    shift
    krun "$@" --draw 48x48 --save "color=$picture.bin"
    od -An -v -tu1 -w4 "$picture.bin" > "$picture.txt"
}

# A blank picture would agree with anything that draws nothing.
compare() {
    paste original.txt ported.txt | awk -v route="$1" '
        { colors += !seen[$1, $2, $3, $4]++ }
        { for (i = 1; i <= 4; i++) if ($i - $(i + 4) > 2 || $(i + 4) - $i > 2) wrong++ }
        END {
            print route ": " (colors < 100 ? "only " colors " colours" : wrong ? wrong " channels differ" : "the same picture")
            exit colors < 100 || wrong
        }'
}

if [[ $shader == *.nzsl ]]; then
    draw original "$shader" --device vulkan "$@"
    draw ported "$shader" --device webgpu "$@"
    compare "from NZSL"
    draw ported "$shader" --device cpu "$@"
    compare "on cpu"
    draw ported "$shader" --device opengl --glsl-version 300es "$@"
    compare "as GLSL ES 3.0"
    exit
fi

for stage in vert frag; do
    glslang -V --quiet "${shader%.frag}.$stage" -o "$stage.spv"
    spirv-opt -O --preserve-bindings --preserve-spec-constants "$stage.spv" -o "$stage.opt.spv"
done
spirv-link vert.spv frag.spv -o both.spv
draw original vert.spv frag.spv --device vulkan --code both.spv "$@"
draw ported vert.spv frag.spv --device webgpu "$@"
compare "from glslang's output"
draw ported vert.spv frag.spv --device cpu "$@"
compare "on cpu"
draw ported vert.spv frag.spv --device opengl "$@"
compare "on opengl"
draw ported vert.opt.spv frag.opt.spv --device webgpu "$@"
compare "from spirv-opt's output"
