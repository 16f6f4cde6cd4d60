#!/usr/bin/env bash
# An output whose folder is missing is written once the folder comes.
# RUN: ./%s %t
set -eu
cd "$1"
next() { until read -r line <&3 && [[ $line == kiln:* ]]; do :; done && echo "$line"; }

echo '@compute @workgroup_size(1) fn main() {}' > main.wgsl
exec 3< <(exec kiln main.wgsl -o later/out.spv --watch 2>&1)
trap 'kill $!' EXIT
next
mkdir later
next
spirv-val later/out.spv
