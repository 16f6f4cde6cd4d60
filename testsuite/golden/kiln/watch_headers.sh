#!/usr/bin/env bash
# A header is watched even if no compilation has yet got past it.
# RUN: ./%s %t
set -eu
cd "$1"
header() { echo "const int value = $1;" > new && mv new value.glsl; }
verdict() {
  until [[ ${line-} == kiln:* ]]; do read -r -t 60 line <&3; done
  echo "$line"
  line=
}

header broken
cat > main.comp <<'GLSL'
#version 450
#include "value.glsl"
layout(local_size_x = 1) in;
layout(binding = 0) buffer Result { int result; };
void main() { result = value; }
GLSL
exec 3< <(exec kiln main.comp -o out.wgsl --watch 2>&1)
trap 'kill $!' EXIT
verdict
header 12345
verdict
grep -o '= 12345' out.wgsl
