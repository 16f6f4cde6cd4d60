#!/usr/bin/env bash
# Compiles the examples for three targets into FOLDER, runs a kernel on the interpreter and paints a picture.
set -euo pipefail
here=$(dirname "$0") out=${1:?usage: demo.sh FOLDER}
examples=$here/examples
mkdir -p "$out"

for example in saxpy julia; do
  "$here/to-spirv.sh" "$examples/$example.nzsl" > "$out/$example.spv"
  "$here/to-wgsl.sh" "$examples/$example.nzsl" > "$out/$example.wgsl"
  "$here/to-ptx.sh" "$examples/$example.nzsl" > "$out/$example.ptx"
done
for target in spv wgsl; do
  kiln "$examples/material/material.nzsl" -M "$examples/material/modules" -o "$out/material.$target"
done

printf '2 * [1, 2, 3] + [10, 20, 30] = '
krun "$examples/saxpy.nzsl" --bind a=2 --bind 'x=[1, 2, 3]' --bind 'y=[10, 20, 30]' --show y
krun "$examples/julia.nzsl" --launch Paint:40,23 --bind picture=zeros:640x360 --save "picture=$out/julia.png"
ls "$out"/{saxpy,julia,material}.*
