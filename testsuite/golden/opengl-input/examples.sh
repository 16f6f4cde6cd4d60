# Each Shadertoy example draws the same on each device: within 2/255, in a picture of many colours.
# RUN: cd %t; bash "$CHECKOUT/testsuite/golden/opengl-input/examples.sh"
set -euo pipefail
devices=(vulkan webgpu cpu opengl)
examples=$CHECKOUT/pipelines/examples/shadertoy

krun "$examples/fractal.glsl" --lang shadertoy --draw 24x16 -o picture.png
for example in "$examples"/*.glsl; do
    for device in "${devices[@]}"; do
        krun "$example" --lang shadertoy --draw 32x18 --device "$device" --bind iTime=2.5 --bind iChannel0=picture.png -o pixels.bin
        od -An -v -tu1 -w4 pixels.bin > "$device.txt"
    done
    for device in "${devices[@]:1}"; do
        paste "${devices[0]}.txt" "$device.txt" | awk -v title="${example##*/} on $device" '
            { colors += !seen[$1, $2, $3]++ }
            { for (i = 1; i <= 4; i++) if ($i - $(i + 4) > 2 || $(i + 4) - $i > 2) wrong++ }
            END { print title ": " (colors < 100 ? "only " colors " colours" : wrong ? wrong " channels differ" : "the same") }'
    done
done
