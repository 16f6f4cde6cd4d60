# The path tracer's light agrees across devices: rounding sends a few rays elsewhere, so the sums differ by under 1%.
# RUN: bash %s %t
# The filter passes a slow square wave, without its offset, and gives the same samples through roomy pipes in turn.
# RUN: for flags in --dataflow '--dataflow --device vulkan --capacity Centred=200 --capacity Smoothed=200'; do krun $CHECKOUT/pipelines/examples/signal_filter.nzsl $flags --bind "Samples=[$(seq 0 199 | awk '{ print 3 + int($1 / 20) % 2 }' | paste -sd,)]" --bind count=200 -D Decimation=20 --show Filtered | tr -d '[]' | tr , '\n' | xargs printf '%.3f '; echo; done
set -euo pipefail

render() {
    "$CHECKOUT/pipelines/examples/path_tracer.sh" "$scratch/$1.png" 48x32 2 --device "$1" --show film |
        tr -d '[]' | tr , '\n' > "$scratch/$1.film"
}

scratch=$1
render cpu
for device in ${2:-vulkan webgpu opencl opengl}; do
    render "$device"
    paste "$scratch/cpu.film" "$scratch/$device.film" | awk -v device="$device" '
        { light += $1; error += $1 > $2 ? $1 - $2 : $2 - $1 }
        END { print device, (light > 0 && error < light / 100) ? "agrees" : "differs by " error " in " light }'
done
