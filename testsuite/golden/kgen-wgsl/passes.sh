#!/usr/bin/env bash
# Every pass leaves IR that can be written out and read again.
# RUN: bash %s %t
set -euo pipefail
kparse stages.nzsl | kresolve 2> /dev/null | ksplit-samplers > "$1/stages.kir"
kparse "$CHECKOUT/testsuite/cases/webgpu/atomics.nzsl" | kresolve > "$1/atomics.kir"
for pass in $(kgen-wgsl --help | tr -d '\n' | grep -o 'possible values: drop_gradient_ops[^]]*' | cut -d: -f2 | tr -d ,); do
  for module in stages atomics; do
    kgen-wgsl "$1/$module.kir" --dump-after "$pass" -t > "$1/dump.ron"
    kopt -O0 "$1/dump.ron" > /dev/null
    if grep -q 'tag: ' "$1/dump.ron"; then echo "a tag, which is the host's text, in $module"; fi
  done
done
echo "the last pass is $pass"
