#!/usr/bin/env bash
# Renders path_tracer.nzsl to a PNG. The flags at the end go to krun, such as `--device cuda`.
#
#   path_tracer.sh FILE.png [WIDTHxHEIGHT [RAYS_PER_PIXEL [FLAGS]]]
set -euo pipefail

picture=${1:?usage: path_tracer.sh FILE.png [WIDTHxHEIGHT [RAYS_PER_PIXEL [FLAGS]]]}
size=${2:-320x200}
passes=${3:-16}
pixels=$((${size%x*} * ${size#*x}))
tiles=${size%x*}/8,${size#*x}/8

# Each pass sends one ray through every pixel, and follows it to its fifth hit. A kernel gets as many invocations
# as its pipe has rays.
krun "$(dirname "$0")/path_tracer.nzsl" \
    --bind "picture=zeros:$size" --bind "film=zeros:$((3 * pixels))" --bind pass=0 \
    --capacity "Primary=$pixels" --capacity "Bounces=$pixels" --capacity "Hits=$pixels" --capacity "Shadows=$pixels" \
    --repeat "$passes" \
        --launch "Camera:$tiles" --launch Intersect:Primary/64 \
        --repeat 5 --launch Shade:Hits/64 --launch Illuminate:Shadows/64 --launch Intersect:Bounces/64 --end \
        --set pass+=1 \
    --end \
    --launch "Develop:$tiles" --save "picture=$picture" "${@:4}"
