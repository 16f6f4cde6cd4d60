#!/usr/bin/env bash
# sort-keys.sh DEVICE COUNT WORKGROUPS FOLDER: sorts COUNT keys with the example, and shows the verdict.
set -euo pipefail
device=$1 count=$2 groups=$3 folder=$4

krun keys.nzsl --device "$device" --bind "given=zeros:$count" --launch "Make:$count/256" \
    --save "given=$folder/given.bin"
krun "$CHECKOUT/pipelines/examples/radix-sort.nzsl" --device "$device" --bind "keys=$folder/given.bin" \
    --bind "moved=zeros:$count" --bind "counts=zeros:$((groups * 16))" --bind shift=0 \
    --repeat 8 --launch "Count:$groups" --launch "Move:$groups" --swap keys,moved --set shift+=4 --end \
    --save "keys=$folder/sorted.bin"
krun keys.nzsl --device "$device" --bind "given=$folder/given.bin" --bind "sorted=$folder/sorted.bin" \
    --bind verdict=zeros:1 --launch "Check:$count/256" --show verdict
