#!/usr/bin/env bash
# RUN: ./%s %t
set -eu
cd "$1"
mkdir lib
module() { echo "[nzsl_version(\"1.1\")] module Lib; [export] const Value = $1;" > lib/new && mv lib/new lib/Lib.nzsl; }
# Waits for the watcher's next verdict, and shows what the output then computes.
next() {
  until read -r line <&3 && [[ $line == kiln:* ]]; do :; done
  echo "$line: $(krun out.wgsl --bind result=0 --show result)"
}

module 1
cat > main.nzsl <<'NZSL'
[nzsl_version("1.1"), feature(kiln)] module;
import Value from Lib;
external { [binding(0)] result: storage[i32] }
[entry(compute), workgroup(1)] fn Main() { result = Value; }
NZSL
exec 3< <(exec kiln main.nzsl -M lib -o out.wgsl --watch 2>&1)
trap 'kill $!' EXIT
next
module 22
next
module broken
next
module 333
next
