#!/usr/bin/env bash
# The IR after each pass is a module that the next tool reads. Each of the passes for speed changes one of these.
# RUN: bash %s %t
set -euo pipefail
scratch=$1
kparse inputs/every_pass.nzsl | kresolve | kopt -b > "$scratch/module.kir"
passes=$(kgen-ptx --dump-after none 2>&1 | sed -n 's/.*possible values: \(.*\)\]/\1/p' | tr -d , || true)
kopt -O0 -t "$scratch/module.kir" > "$scratch/before.ron"
for pass in $passes; do
    kgen-ptx "$scratch/module.kir" --arch sm_80 --dump-after "$pass" | kopt -O0 -t > "$scratch/after.ron"
    if cmp -s "$scratch/before.ron" "$scratch/after.ron"; then echo "$pass"; else echo "$pass changes it"; fi
    mv "$scratch/after.ron" "$scratch/before.ron"
done
