#!/usr/bin/env bash
# Calls that double 40 times are too many to search for compensated sums, so every sum becomes precise.
# RUN: ./%s %t
set -eu
cd "$1"
program() {
  echo "@group(0) @binding(0) var<storage, read_write> data: array<f32>;"
  echo "fn step0(x: f32) -> f32 { return x + data[1]; }"
  for i in $(seq "$1"); do echo "fn step$i(x: f32) -> f32 { return step$((i - 1))(step$((i - 1))(x)); }"; done
  echo "@compute @workgroup_size(1) fn main() { data[0] = step$1(data[0]) - data[$2]; }"
}
for shape in "10 2" "10 0" "40 2"; do
  read -r depth taken_off <<< "$shape"
  program "$depth" "$taken_off" > calls.wgsl
  precise=$(kiln calls.wgsl -O0 --emit spirv | spirv-dis | grep -c NoContraction || true)
  echo "$depth levels, less data[$taken_off]: $precise precise steps"
done
