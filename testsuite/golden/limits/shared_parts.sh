#!/usr/bin/env bash
# Short programs whose parts are shared many times over: each compiles, or is refused, before it fills the memory.
# RUN: ./%s %t
set -eu
cd "$1"
ulimit -v 2000000

header='[nzsl_version("1.1"), feature(kiln)] module;'

{
  echo "$header struct S0 { a: f32 }"
  for i in $(seq 24); do echo "struct S$i { a: S$((i - 1)), b: S$((i - 1)) }"; done
  echo "external { [binding(0)] data: storage[S24] }"
  echo "[entry(compute), workgroup(1)] fn main() { data$(printf '.b%.0s' $(seq 24)).a = 1.0; }"
} > structs.nzsl
kiln structs.nzsl -o structs.spv && echo "structs that double 24 times compile"

# Each call permutes eight references, so that a target without pointers needs 8! copies of each function.
parameters=$(printf 'ref p%d: dyn_array[u32], ' 0 1 2 3 4 5 6 7)
pass() { printf 'ref p%d, ' "$@"; }
{
  echo "$header [auto_binding] external { $(printf 'p%d: storage[dyn_array[u32]], ' 0 1 2 3 4 5 6 7 | tr p b) }"
  echo "fn F0($parameters) { [unroll] for i in 0 -> 8 p0[i] += p7[i]; }"
  for i in $(seq 25); do
    echo "fn F$i($parameters) { F$((i - 1))($(pass 1 2 3 4 5 6 7 0)); F$((i - 1))($(pass 1 0 2 3 4 5 6 7)); }"
  done
  echo "[entry(compute), workgroup(1)] fn main() { F25($(pass 0 1 2 3 4 5 6 7 | tr p b)); }"
} | sed 's/, *)/)/g' > references.nzsl
for level in 0 2; do
  kiln references.nzsl -O$level --message-format short -o references.spv 2>&1 | sed -n '1s/^[^ ]* //p'
done
