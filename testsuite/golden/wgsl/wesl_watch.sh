#!/usr/bin/env bash
# A module is watched, even before its file exists.
# RUN: ./%s %t
set -eu
cd "$1"
module() { echo "const value = $1;" > new && mv new settings.wesl; }
verdict() {
  until [[ ${line-} == kiln:* ]]; do read -r -t 60 line <&3; done
  echo "$line"
  line=
}

echo '@group(0) @binding(0) var<storage, read_write> result: i32;
@compute @workgroup_size(1) fn main() { result = package::settings::value; }' > main.wesl
exec 3< <(exec kiln main.wesl -o out.wgsl --watch 2>&1)
trap 'kill $!' EXIT
verdict
for value in 12345 54321; do
  module $value
  verdict
  grep -o "= $value" out.wgsl
done
